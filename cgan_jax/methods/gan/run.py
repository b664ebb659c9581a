"""One run's `init`, `step` and `epoch`, for every recipe."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from cgan_jax.config import Config
from cgan_jax.methods.gan.losses import LOSSES
from cgan_jax.methods.gan.networks import HOURS, Discriminator, Generator
from cgan_jax.methods.gan.transform import Transform

Params = Any


class Recipe(NamedTuple):
    """The settings that are compiled in. Runs with equal recipes can train in one batch."""

    noise: str
    latent: int
    width: int
    residual: bool
    loss: str
    steps: int
    batch_size: int

    @classmethod
    def of(cls, config: Config) -> "Recipe":
        m, t = config.model, config.train
        return cls(m.noise, m.latent, m.width, m.residual, m.loss, t.steps, t.batch_size)

    @property
    def generator(self) -> Generator:
        return Generator(self.width, self.residual)

    @property
    def discriminator(self) -> Discriminator:
        return Discriminator(self.width)

    def draw_noise(self, key: Array, *shape: int) -> Array:
        if self.noise == "uniform":
            return jax.random.uniform(key, (*shape, self.latent), minval=-1, maxval=1)
        return jax.random.normal(key, (*shape, self.latent))


class Rates(NamedTuple):
    """The settings that are only numbers, so may differ within a batch. None leaves a term out of the program."""

    learning_rate: float
    beta1: float
    beta2: float
    penalty: float | None
    averaging: float | None
    decay_steps: float | None

    @classmethod
    def of(cls, config: Config, rows: int) -> "Rates":
        m, t = config.model, config.train
        decay_steps = t.decay and t.decay * rows**2 / t.batch_size  # the fewer the days, the sooner they are memorised
        return jax.tree.map(float, cls(t.learning_rate, t.beta1, t.beta2, m.penalty, m.averaging, decay_steps))

    @property
    def optimiser(self) -> optax.GradientTransformation:
        def decaying(count: Any) -> Any:
            # Its sum is finite, so a longer training settles down instead of learning the days by heart.
            return self.learning_rate / (1 + (count / self.decay_steps) ** 2)

        return optax.adam(self.learning_rate if self.decay_steps is None else decaying, self.beta1, self.beta2)


class Run(NamedTuple):
    """All that sets one run apart from another."""

    seed: np.uint32
    rows: np.ndarray  # its training days, shuffled, then padded to a length that all runs share
    size: np.int32  # how many rows come before the padding
    transform: Transform
    rates: Rates


class Data(NamedTuple):
    days: Array | np.ndarray  # [n, 24], in the record's unit
    conditions: Array | np.ndarray  # [n, conditions]


class Batch(NamedTuple):
    real: Array  # [batch, 24], encoded
    condition: Array  # [batch, conditions]
    noise: Array  # [batch, latent]


class State(NamedTuple):
    epoch: Array
    generator: Params
    discriminator: Params
    generator_moments: Any
    discriminator_moments: Any
    average: Params | None

    @property
    def sampler(self) -> Params:
        """The weights to generate with."""
        return self.generator if self.average is None else self.average


class Losses(NamedTuple):
    generator: Array
    discriminator: Array


def _keys(run: Run, epoch: Array | int, count: int) -> Array:
    """Keys follow from the seed and the epoch alone, which makes a resume exact. Epoch 0 is `init`."""
    return jax.random.split(jax.random.fold_in(jax.random.key(run.seed), epoch), count)


def init(recipe: Recipe, run: Run) -> State:
    generator_key, discriminator_key = _keys(run, 0, 2)
    condition = jnp.zeros((1, len(run.transform.centre)))
    generator = recipe.generator.init(generator_key, jnp.zeros((1, recipe.latent)), condition)
    discriminator = recipe.discriminator.init(discriminator_key, jnp.zeros((1, HOURS)), condition)
    moments = run.rates.optimiser.init
    average = None if run.rates.averaging is None else generator
    return State(jnp.int32(0), generator, discriminator, moments(generator), moments(discriminator), average)


def step(recipe: Recipe, rates: Rates, state: State, batch: Batch) -> tuple[State, Losses]:
    """Update the discriminator, then the generator on the same fakes."""
    loss = LOSSES[recipe.loss]
    make: Callable[..., Any] = recipe.generator.apply
    judge: Callable[..., Any] = recipe.discriminator.apply
    # One forward pass of the generator serves both updates.
    fake, pull_back = jax.vjp(lambda weights: make(weights, batch.noise, batch.condition), state.generator)
    both, conditions = jnp.concatenate([batch.real, fake]), jnp.tile(batch.condition, (2, 1))

    def discriminator_loss(weights: Params) -> Array:
        logits, to_inputs = jax.vjp(lambda days: judge(weights, days, conditions), both)
        total = loss.discriminator(*jnp.split(logits, 2))
        if rates.penalty is not None:  # penalty / 2 * (R1 + R2): zero-centred, on real and on fake days
            (slopes,) = to_inputs(jnp.ones_like(logits))
            total += rates.penalty * jnp.square(slopes).sum(1).mean()
        return total

    def descend(weights: Params, moments: Any, gradient: Params) -> tuple[Params, Any]:
        updates, moments = rates.optimiser.update(gradient, moments)
        return optax.apply_updates(weights, updates), moments

    loss_d, gradient = jax.value_and_grad(discriminator_loss)(state.discriminator)
    discriminator, discriminator_moments = descend(state.discriminator, state.discriminator_moments, gradient)

    def generator_loss(days: Array) -> Array:
        # Two calls, so that XLA drops the real days' pass where the loss ignores it.
        return loss.generator(*(judge(discriminator, x, batch.condition) for x in (batch.real, days)))

    loss_g, towards_real = jax.value_and_grad(generator_loss)(fake)
    generator, generator_moments = descend(state.generator, state.generator_moments, *pull_back(towards_real))

    average = None
    if rates.averaging is not None:
        # Early on the average is shorter, or a brief training would sample from the initial weights.
        share = jnp.maximum(1 - rates.averaging, 10 / (9 + generator_moments[0].count))
        average = optax.incremental_update(generator, state.average, share)
    state = State(state.epoch, generator, discriminator, generator_moments, discriminator_moments, average)
    return state, Losses(loss_g, loss_d)


def draw_batches(recipe: Recipe, run: Run, data: Data, epoch: Array) -> Batch:
    """An epoch's batches, [steps, batch, ...]. They use the run's rows as evenly as their number allows."""
    order_key, offset_key, noise_key = _keys(run, epoch, 3)
    shape = recipe.steps, recipe.batch_size
    order = jax.random.permutation(order_key, shape[0] * shape[1]).reshape(shape)
    rows = run.rows[(order + jax.random.randint(offset_key, (), 0, run.size)) % run.size]
    real = run.transform.encode(data.days, data.conditions)
    return Batch(real[rows], data.conditions[rows], recipe.draw_noise(noise_key, *shape))


def epoch(recipe: Recipe, run: Run, data: Data, state: State) -> tuple[State, Losses]:
    state = state._replace(epoch=state.epoch + 1)
    state, losses = jax.lax.scan(partial(step, recipe, run.rates), state, draw_batches(recipe, run, data, state.epoch))
    return state, jax.tree.map(jnp.mean, losses)


def generate_roots(recipe: Recipe, transform: Transform, weights: Params, key: Array, conditions: Array) -> Array:
    """A new day for each condition. `transform.from_roots` brings them to the record's unit."""
    codes: Any = recipe.generator.apply(weights, recipe.draw_noise(key, len(conditions)), conditions)
    return transform.decode_roots(codes, conditions)
