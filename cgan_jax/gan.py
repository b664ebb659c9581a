"""The conditional GAN of every recipe: its step, its two perceptrons, and its losses."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float

from cgan_jax.devices import FINITE_MATHS, laid_out
from cgan_jax.errors import UserError
from cgan_jax.method import Batch, Figures, Hyperparameters, Method, Params

LEAKY_SLOPE = 0.2


class GanState(NamedTuple):
    generator: Params
    discriminator: Params
    generator_moments: Any
    discriminator_moments: Any
    average: Params | None  # of the generator's weights
    steps: Array | None  # over which it was taken

    @property
    def weights(self) -> Params:
        return self.generator if self.average is None else self.average


@dataclass(frozen=True)
class Gan(Method):
    generator: nn.Module
    discriminator: nn.Module
    loss: "Loss"
    noise: str
    latent: int
    length: int
    judged_shape: tuple[int, ...] = (-1,)  # of a sample, as the discriminator takes it

    def __post_init__(self) -> None:
        if type(self.generator) is Generator and self.generator.residual and self.latent < self.length:
            raise UserError(
                f"A residual generator needs `model.latent` of at least {self.length}, one input for each value."
            )

    def draw_noise(self, key: Array, shape: tuple[int, ...]) -> Array:
        if self.noise == "uniform":
            return jax.random.uniform(key, (*shape, self.latent), minval=-1, maxval=1)
        return jax.random.normal(key, (*shape, self.latent))

    def init(self, key: Array, batch: Batch, rates: Hyperparameters) -> GanState:
        generator_key, discriminator_key = jax.random.split(key)
        generator = initial_variables(self.generator, generator_key, jnp.zeros((1, self.latent)), batch.condition)
        sample = batch.sample.reshape(1, *self.judged_shape)
        discriminator = initial_variables(self.discriminator, discriminator_key, sample, batch.condition)
        moments = rates.optimiser.init(_learnt(generator)), rates.discriminator_optimiser.init(_learnt(discriminator))
        if rates.averaging is None:
            return GanState(generator, discriminator, *moments, average=None, steps=None)
        return GanState(generator, discriminator, *moments, average=generator, steps=jnp.zeros((), jnp.int32))

    def step(self, state: GanState, key: Array, batch: Batch, rates: Hyperparameters) -> tuple[GanState, Figures]:
        """Update the discriminator, and then the generator on the same fakes.

        With a penalty g, the discriminator's loss gains g / 2 (R1 + R2), where R1 and R2 are the mean squared norms
        of its gradient at real and at fake samples (Mescheder et al., 2018).
        """
        making_key, judging_key = jax.random.split(key)  # for any dropout

        def make(weights: Params) -> tuple[Array, Params]:
            fake, others = in_training(
                self.generator, state.generator | weights, making_key, batch.noise, batch.condition
            )
            return fake.reshape(batch.sample.shape), others

        def judge(variables: Params, samples: Array) -> tuple[Array, Params]:
            conditions = jnp.tile(batch.condition, (len(samples) // len(batch.condition), 1))
            shaped = samples.reshape(len(samples), *self.judged_shape)
            logits, others = in_training(self.discriminator, variables, judging_key, shaped, conditions)
            return logits.reshape(len(samples)), others

        # One forward pass of the generator serves both updates.
        fake, pull_back, generator_others = jax.vjp(make, _learnt(state.generator), has_aux=True)
        both = jnp.concatenate([batch.sample, fake])

        def discriminator_loss(weights: Params) -> tuple[Array, Params]:
            logits, to_inputs, others = jax.vjp(partial(judge, state.discriminator | weights), both, has_aux=True)
            total = self.loss.discriminator(*jnp.split(logits, 2))
            if rates.penalty is not None:
                (slopes,) = to_inputs(jnp.ones_like(logits))
                total += rates.penalty * jnp.square(slopes).sum(1).mean()
            return total, others

        (loss_d, others), gradient = jax.value_and_grad(discriminator_loss, has_aux=True)(_learnt(state.discriminator))
        discriminator, discriminator_moments = _descend(
            rates.discriminator_optimiser, state.discriminator | others, state.discriminator_moments, gradient
        )

        def generator_loss(fake: Array) -> Array:
            if others:  # batch statistics must be of the same mixture as in the discriminator's own update
                logits, _ = judge(discriminator, jnp.concatenate([batch.sample, fake]))
                return self.loss.generator(*jnp.split(logits, 2))
            # Two calls, so that XLA drops the real samples' pass where the loss ignores it.
            return self.loss.generator(judge(discriminator, batch.sample)[0], judge(discriminator, fake)[0])

        loss_g, towards_real = jax.value_and_grad(generator_loss)(fake)
        generator, generator_moments = _descend(
            rates.optimiser, state.generator | generator_others, state.generator_moments, *pull_back(towards_real)
        )

        average = steps = None
        if state.steps is not None:
            steps = state.steps + 1
            average = generator | rates.averaged(_learnt(state.average), _learnt(generator), steps)
        state = GanState(generator, discriminator, generator_moments, discriminator_moments, average, steps)
        return state, {"loss_g": loss_g, "loss_d": loss_d}

    def sample(self, weights: Params, key: Array, condition: Array) -> Array:
        generator, mode = _in_mode(self.generator, train=False)
        noise, rngs = self.draw_noise(key, (len(condition),)), {"dropout": jax.random.fold_in(key, 1)}
        samples: Any = generator.apply(weights, noise, condition, rngs=rngs, **mode)
        return samples.reshape(len(condition), -1)

    @property
    def cpu_options(self) -> dict[str, Any]:
        """For XLA. Only the built-in parts are known never to pass through an infinity."""
        networks = type(self.generator), type(self.discriminator)
        is_built_in = networks == (Generator, Discriminator) and self.loss in LOSSES.values()
        return FINITE_MATHS if is_built_in else {}


def _descend(optimiser: Any, variables: Params, moments: Any, gradient: Params) -> tuple[Params, Any]:
    updates, moments = optimiser.update(gradient, moments, _learnt(variables))
    return variables | optax.apply_updates(_learnt(variables), updates), moments


def _learnt(variables: Params) -> Params:
    """Without a network's other collections, such as its batch statistics."""
    return {"params": variables["params"]}


def initial_variables(network: nn.Module, key: Array, x: Array, condition: Array) -> Params:
    network, mode = _in_mode(network, train=True)
    return network.init({"params": key, "dropout": jax.random.fold_in(key, 1)}, x, condition, **mode)


def in_training(network: nn.Module, variables: Params, key: Array, x: Array, condition: Array) -> tuple[Array, Params]:
    """A network's output, and its other collections as they are afterwards."""
    network, mode = _in_mode(network, train=True)
    others = [name for name in variables if name != "params"]
    return network.apply(variables, x, condition, rngs={"dropout": key}, mutable=others, **mode)


def _in_mode(network: nn.Module, train: bool) -> tuple[nn.Module, dict[str, Any]]:
    """The network, and the keywords of its call. It is told of training if it has a field or a parameter `train`."""
    if "train" in inspect.signature(type(network)).parameters:
        network = network.clone(train=train)
    return network, {"train": train} if "train" in inspect.signature(network.__call__).parameters else {}


# The networks


class Generator(nn.Module):
    width: int
    residual: bool
    length: int
    train: bool = False  # turns on the thin product, which takes neither `jvp` nor further axes

    @nn.compact
    def __call__(
        self, noise: Float[Array, "batch latent"], condition: Float[Array, "batch conditions"]
    ) -> Float[Array, "batch length"]:
        samples = _perceptron(noise, condition, self.width, self.length, self.train)
        # Whitened samples are nearly normal already, so the network need only learn the difference.
        return samples + noise[:, : self.length] if self.residual else samples


class Discriminator(nn.Module):
    width: int
    train: bool = False

    @nn.compact
    def __call__(
        self, sample: Float[Array, "batch length"], condition: Float[Array, "batch conditions"]
    ) -> Float[Array, " batch"]:
        """The logit that each sample is real."""
        return _perceptron(sample, condition, self.width, 1, self.train)[:, 0]


def _perceptron(x: Array, condition: Array, width: int, outputs: int, thin: bool) -> Array:
    x = jnp.concatenate([x, condition], axis=-1)
    x = nn.leaky_relu(_dense(x, width, "first", thin), LEAKY_SLOPE)
    x = nn.leaky_relu(_dense(x, width, "second", thin), LEAKY_SLOPE)
    return _dense(x, outputs, "last", thin)


def _dense(x: Array, features: int, name: str, thin: bool) -> Array:
    """A linear layer that starts as PyTorch's does: weights and biases uniform within 1/sqrt(inputs)."""
    bound = x.shape[-1] ** -0.5

    def uniform(key: Array, shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    product = _product if thin else None
    layer = nn.Dense(
        features, kernel_init=uniform, bias_init=uniform, param_dtype=x.dtype, dot_general=product, name=name
    )
    return layer(x)


# The losses, on the discriminator's logits


class Loss(NamedTuple):
    discriminator: Callable[[Array, Array], Array]
    generator: Callable[[Array, Array], Array]


def _bce_discriminator(real: Array, fake: Array) -> Array:
    """Binary cross-entropy, since -log(sigmoid(x)) = softplus(-x)."""
    return softplus(-real).mean() + softplus(fake).mean()


def _bce_generator(real: Array, fake: Array) -> Array:
    """The non-saturating form (Goodfellow et al., 2014)."""
    return softplus(-fake).mean()


def _relativistic_discriminator(real: Array, fake: Array) -> Array:
    """Each fake is ranked against a real sample of its class (Huang et al., 2024)."""
    return softplus(fake - real).mean()


def _relativistic_generator(real: Array, fake: Array) -> Array:
    return softplus(real - fake).mean()


LOSSES = {
    "bce": Loss(_bce_discriminator, _bce_generator),
    "relativistic": Loss(_relativistic_discriminator, _relativistic_generator),
}


# The rest is for speed on a CPU, and changes only rounding.


def softplus(x: Array) -> Array:
    """Below -80 its value and slope are nil, and the slope's formula would pass through an infinity."""
    return jax.nn.softplus(_floored(x))


@jax.custom_jvp
def _floored(x: Array) -> Array:
    return jnp.maximum(x, -80)


_floored.defjvps(lambda tangent, *_: tangent)  # the slope of `maximum` would change how every other slope is rounded


def _product(x: Array, weights: Array, *_: object, **__: object) -> Array:
    return _thin_product(x, weights) if 4 * len(x) <= max(weights.shape) else x @ weights


@jax.custom_vjp
def _thin_product(x: Array, weights: Array) -> Array:
    """`x @ weights` for an `x` of few rows.

    Autodiff's backward pass makes the CPU repack the transposed weights at every step. This one transposes the thin
    operands instead, and `laid_out` stops XLA from folding that back.
    """
    return x @ weights


def _thin_backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    x, weights = saved
    return laid_out(jnp.einsum("io,bo->ib", weights, slope)).T, laid_out(x.T) @ slope


_thin_product.defvjp(lambda x, weights: (_thin_product(x, weights), (x, weights)), _thin_backward)
