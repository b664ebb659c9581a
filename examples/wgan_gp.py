"""A convolutional WGAN-GP (Gulrajani et al., 2017) as a method of one's own.

From the repository's root:

    cgan-jax train example --config=examples/wgan_gp.py
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from cgan_jax import Batch, Config, Hyperparameters, Method

CRITIC_STEPS = 4


def along_time(series: Array, condition: Array, width: int) -> Array:
    """Two convolutions over [batch, length, channels], which also see the class and the hour."""
    hour = nn.Embed(series.shape[1], width)(jnp.arange(series.shape[1]))
    hidden = nn.Conv(width, (3,))(series) + nn.Dense(width)(condition)[:, None] + hour
    return nn.leaky_relu(nn.Conv(width, (3,))(nn.leaky_relu(hidden, 0.2)), 0.2)


class Generator(nn.Module):
    width: int

    @nn.compact
    def __call__(self, noise: Array, condition: Array) -> Array:
        # Samples arrive whitened, so plain noise is a good start.
        return noise[..., 0] + nn.Dense(1)(along_time(noise, condition, self.width))[..., 0]


class Critic(nn.Module):
    width: int

    @nn.compact
    def __call__(self, sample: Array, condition: Array) -> Array:
        hidden = along_time(sample[..., None], condition, self.width)
        return nn.Dense(1)(hidden.reshape(len(sample), -1))[:, 0]


class State(NamedTuple):
    weights: Any  # the generator's, which `sample` is given
    critic: Any
    moments: Any
    critic_moments: Any


@dataclass(frozen=True)
class WganGp(Method):
    width: int  # the config's model.width
    length: int  # the number of values in a sample

    def init(self, key: Array, batch: Batch, rates: Hyperparameters) -> State:
        first, second = jax.random.split(key)
        weights = Generator(self.width).init(first, jnp.zeros((1, self.length, 2)), batch.condition)
        critic = Critic(self.width).init(second, batch.sample, batch.condition)
        return State(weights, critic, rates.optimiser.init(weights), rates.discriminator_optimiser.init(critic))

    def sample(self, weights: Any, key: Array, condition: Array) -> Any:
        noise = jax.random.normal(key, (len(condition), self.length, 2))
        return Generator(self.width).apply(weights, noise, condition)

    def step(self, state: State, key: Array, batch: Batch, rates: Hyperparameters) -> tuple[State, dict[str, Array]]:
        """Each critic step takes its share of the batch. Then the generator takes one step."""
        judge: Any = Critic(self.width).apply

        def critic_loss(critic: Any, key: Array, real: Array, condition: Array) -> tuple[Array, Array]:
            noise_key, mixing_key = jax.random.split(key)
            fake = self.sample(state.weights, noise_key, condition)
            between = fake + jax.random.uniform(mixing_key, (len(real), 1)) * (real - fake)
            slopes = jax.grad(lambda x: judge(critic, x, condition).sum())(between)
            penalty = jnp.mean((optax.safe_norm(slopes, 1e-6, axis=1) - 1) ** 2)
            distance = judge(critic, real, condition).mean() - judge(critic, fake, condition).mean()
            weight = 0 if rates.penalty is None else rates.penalty
            return weight * penalty - distance, distance

        def critic_step(state: State, share: tuple[Array, Array, Array]) -> tuple[State, Array]:
            gradient, distance = jax.grad(critic_loss, has_aux=True)(state.critic, *share)
            updates, moments = rates.discriminator_optimiser.update(gradient, state.critic_moments, state.critic)
            return state._replace(critic=optax.apply_updates(state.critic, updates), critic_moments=moments), distance

        keys = jax.random.split(key, CRITIC_STEPS + 1)
        reals, conditions = (x.reshape(CRITIC_STEPS, -1, x.shape[1]) for x in (batch.sample, batch.condition))
        state, distances = jax.lax.scan(critic_step, state, (keys[1:], reals, conditions))

        def generator_loss(weights: Any) -> Array:
            return -judge(state.critic, self.sample(weights, keys[0], conditions[0]), conditions[0]).mean()

        gradient = jax.grad(generator_loss)(state.weights)
        updates, moments = rates.optimiser.update(gradient, state.moments, state.weights)
        state = state._replace(weights=optax.apply_updates(state.weights, updates), moments=moments)
        return state, {"wasserstein": distances.mean()}


def get_config() -> Config:
    model = {"model.method": f"{__name__}:WganGp", "model.width": 16, "model.penalty": 10, "model.averaging": None}
    return Config().override(model | {"train.batch_size": 32 * CRITIC_STEPS, "train.epochs": 12})
