"""One run of a conditional GAN, for every recipe."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import Metrics
from cgan_jax.methods.gan.networks import LOSSES, Discriminator, Generator, Loss, for_training
from cgan_jax.methods.run import Batch, Hyperparameters, Params
from cgan_jax.methods.tracing import check_shape
from cgan_jax.methods.windows.method import Method

ROWS = 7  # of a trial batch: unlike any other axis, so that a mixed-up one shows
# Adam's divisions and root become refined reciprocals. An infinity on the way may then give NaN.
FINITE_OPTIONS = {
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_division": False,
    "xla_cpu_fast_math_honor_infs": False,
    "xla_cpu_fast_math_honor_nans": True,
    "xla_cpu_fast_math_honor_functions": True,
}


class GanState(NamedTuple):
    generator: Params
    discriminator: Params
    generator_moments: Any
    discriminator_moments: Any
    average: Params | None

    @property
    def weights(self) -> Params:
        return self.generator if self.average is None else self.average


@dataclass(frozen=True)
class Gan(Method):
    generator: nn.Module
    discriminator: nn.Module
    loss: Loss
    noise: str
    latent: int
    length: int

    titles: ClassVar = {"loss_g": "Generator's loss", "loss_d": "Discriminator's loss"}

    def __post_init__(self) -> None:
        if type(self.generator) is Generator and self.generator.residual and self.latent < self.length:
            raise UserError(
                "A residual generator needs ",
                Setting("model.latent"),
                f" of at least {self.length}, one input for each value.",
            )

    @property
    def _is_built_in(self) -> bool:
        networks = type(self.generator), type(self.discriminator)
        return networks == (Generator, Discriminator) and self.loss in LOSSES.values()

    @property
    def cpu_options(self) -> dict[str, Any]:
        return FINITE_OPTIONS if self._is_built_in else {}

    def draw_noise(self, key: Array, shape: tuple[int, ...]) -> Array:
        if self.noise == "uniform":
            return jax.random.uniform(key, (*shape, self.latent), minval=-1, maxval=1)
        return jax.random.normal(key, (*shape, self.latent))

    def init(self, key: Array, batch: Batch, rates: Hyperparameters) -> GanState:
        if not self._is_built_in:
            _check_parts(self, batch)
        generator_key, discriminator_key = jax.random.split(key)
        generator = self.generator.init(generator_key, jnp.zeros((1, self.latent)), batch.condition)
        discriminator = self.discriminator.init(discriminator_key, batch.sample, batch.condition)
        moments = rates.optimiser.init
        average = None if rates.averaging is None else generator
        return GanState(generator, discriminator, moments(generator), moments(discriminator), average)

    def step(self, state: GanState, key: Array, batch: Batch, rates: Hyperparameters) -> tuple[GanState, Metrics]:
        """Update the discriminator, then the generator on the same fakes."""

        def make(weights: Params) -> Any:
            return for_training(self.generator).apply(weights, batch.noise, batch.condition)

        def judge(weights: Params, samples: Array, conditions: Array) -> Array:
            logits: Any = for_training(self.discriminator).apply(weights, samples, conditions)
            return logits.reshape(len(samples))

        def descend(weights: Params, moments: Any, gradient: Params) -> tuple[Params, Any]:
            updates, moments = rates.optimiser.update(gradient, moments)
            return optax.apply_updates(weights, updates), moments

        # One forward pass of the generator serves both updates.
        fake, pull_back = jax.vjp(make, state.generator)
        both = jnp.concatenate([batch.sample, fake])
        conditions = jnp.tile(batch.condition, (2, 1))

        def discriminator_loss(weights: Params) -> Array:
            logits, to_inputs = jax.vjp(lambda samples: judge(weights, samples, conditions), both)
            total = self.loss.discriminator(*jnp.split(logits, 2))
            if rates.penalty is not None:  # penalty / 2 * (R1 + R2): zero-centred, on real and on fake samples
                (slopes,) = to_inputs(jnp.ones_like(logits))
                total += rates.penalty * jnp.square(slopes).sum(1).mean()
            return total

        loss_d, gradient = jax.value_and_grad(discriminator_loss)(state.discriminator)
        discriminator, discriminator_moments = descend(state.discriminator, state.discriminator_moments, gradient)

        def generator_loss(fake: Array) -> Array:
            # Two calls, so that XLA drops the real samples' pass where the loss ignores it.
            real_logits = judge(discriminator, batch.sample, batch.condition)
            return self.loss.generator(real_logits, judge(discriminator, fake, batch.condition))

        loss_g, towards_real = jax.value_and_grad(generator_loss)(fake)
        generator, generator_moments = descend(state.generator, state.generator_moments, *pull_back(towards_real))

        average = state.average and rates.averaged(state.average, generator, generator_moments[0].count)
        state = GanState(generator, discriminator, generator_moments, discriminator_moments, average)
        return state, {"loss_g": loss_g, "loss_d": loss_d}

    def sample(self, weights: Params, key: Array, condition: Array) -> Any:
        return self.generator.apply(weights, self.draw_noise(key, (len(condition),)), condition)


def _check_parts(gan: Gan, batch: Batch) -> None:
    """Say which of a user's networks and loss does not fit, and how."""
    noise = jnp.zeros((ROWS, gan.latent))
    sample = jnp.zeros((ROWS, batch.sample.shape[1]))
    condition = jnp.zeros((ROWS, batch.condition.shape[1]))
    logits = jnp.zeros(ROWS)

    def output(part: str, network: nn.Module, x: Array) -> object:
        variables = network.init(jax.random.key(0), x, condition)
        if others := set(variables) - {"params"}:
            raise UserError(
                Setting(f"model.{part}"),
                f" keeps {min(others)} beside its parameters, which the GAN cannot update. "
                "Use LayerNorm in place of BatchNorm, or write a Method.",
            )
        return network.apply(variables, x, condition)

    call = f"(noise {list(noise.shape)}, condition {list(condition.shape)})"
    check_shape("model.generator", call, lambda: output("generator", gan.generator, noise), sample.shape)
    call = f"(sample {list(sample.shape)}, condition {list(condition.shape)})"
    shapes = (ROWS,), (ROWS, 1)
    check_shape("model.discriminator", call, lambda: output("discriminator", gan.discriminator, sample), *shapes)
    call = f"(real logits [{ROWS}], fake logits [{ROWS}])"
    check_shape("model.loss", f"discriminator{call}", lambda: gan.loss.discriminator(logits, logits), ())
    check_shape("model.loss", f"generator{call}", lambda: gan.loss.generator(logits, logits), ())
