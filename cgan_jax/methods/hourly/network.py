"""The next hour of each pollutant, as a mixture of logistic distributions."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.hourly.condition import Condition
from cgan_jax.methods.run import AnyArray

COMPONENTS = 4
HEAD_WIDTH = 32
TYPICAL_STEP = 0.25  # in deviations of the values


class Mixture(NamedTuple):
    """Of the step from the last hour's value."""

    logits: Float[Array, "batch components"]
    centres: Float[Array, "batch components"]
    scales: Float[Array, "batch components"]

    def log_probability(self, lower: Float[Array, " batch"], upper: Float[Array, " batch"]) -> Float[Array, " batch"]:
        """Of an interval. A density would let whole numbers collapse the scales."""
        a, b = ((end[:, None] - self.centres) / self.scales for end in (lower, upper))
        # sigmoid(b) - sigmoid(a) is the product of these three, none of which loses precision.
        inside = nn.log_sigmoid(b) + nn.log_sigmoid(-a) + jnp.log(-jnp.expm1((lower - upper)[:, None] / self.scales))
        return nn.logsumexp(nn.log_softmax(self.logits) + inside, axis=1)

    def draw(self, noise: "Noise") -> Float[Array, " batch"]:
        chosen = (self.logits + noise.gumbel).argmax(1, keepdims=True) == jnp.arange(COMPONENTS)
        return (self.centres + self.scales * noise.logistic[:, None]).sum(1, where=chosen)


class Noise(NamedTuple):
    gumbel: Float[Array, "*shape components"]  # picks the component
    logistic: Float[Array, " *shape"]

    @classmethod
    def draw(cls, key: Array, shape: tuple[int, ...]) -> "Noise":
        first, second = jax.random.split(key)
        return cls(jax.random.gumbel(first, (*shape, COMPONENTS)), jax.random.logistic(second, shape))


class Head(nn.Module):
    @nn.compact
    def __call__(self, hidden: Array, past: AnyArray, earlier: Array) -> Mixture:
        """`earlier` tells of this hour's pollutants before this one, and is empty for the first."""
        zeros = nn.initializers.zeros
        if earlier.size:
            seen = nn.silu(nn.Dense(HEAD_WIDTH, name="earlier")(jnp.concatenate([hidden, 2 * earlier], axis=1)))
            hidden = jnp.concatenate([hidden, seen], axis=1)
        inputs = jnp.concatenate([hidden, past, earlier], axis=1)
        logits, centres, sizes = jnp.split(nn.Dense(3 * COMPONENTS, kernel_init=zeros, name="out")(inputs), 3, axis=1)
        unlike = jnp.linspace(-1.5, 0, COMPONENTS)  # or the components would stay equal for ever
        scales = TYPICAL_STEP * (0.01 + nn.softplus(sizes + unlike))
        return Mixture(logits, TYPICAL_STEP * centres, scales)


class Network(nn.Module):
    """One trunk, and a head for each pollutant."""

    width: int
    pollutants: int

    def setup(self) -> None:
        self.first, self.second = nn.Dense(self.width), nn.Dense(self.width)
        self.heads = [Head() for _ in range(self.pollutants)]

    def _trunk(self, inputs: Array) -> Array:
        hidden = nn.silu(self.first(inputs))
        return hidden + nn.silu(self.second(hidden))

    def __call__(self, condition: Condition, encoded: Float[Array, "batch 4 pollutants"]) -> Float[Array, ""]:
        """The mean negative log-likelihood of the values that are known."""
        values, lower, upper, known = encoded.transpose(1, 0, 2)
        hidden, anchor = self._trunk(condition.inputs()), condition.anchor
        total = jnp.zeros(())
        for k, head in enumerate(self.heads):
            mixture = head(hidden, condition.past[:, k], _told(values[:, :k], anchor[:, :k], known[:, :k]))
            total -= known[:, k] @ mixture.log_probability(lower[:, k] - anchor[:, k], upper[:, k] - anchor[:, k])
        return total / jnp.maximum(known.sum(), 1)

    def draw(self, condition: Condition, noise: Noise) -> Float[Array, "batch pollutants"]:
        hidden, anchor = self._trunk(condition.inputs()), condition.anchor
        values = jnp.zeros((len(anchor), 0))
        for k, head in enumerate(self.heads):
            mixture = head(hidden, condition.past[:, k], _told(values, anchor[:, :k], jnp.ones_like(values)))
            value = anchor[:, k] + mixture.draw(Noise(noise.gumbel[:, k], noise.logistic[:, k]))
            values = jnp.column_stack([values, value])
        return values


def _told(values: AnyArray, anchor: AnyArray, known: Array) -> Array:
    """Earlier pollutants' steps and values this hour, where they are known."""
    steps = jnp.clip((values - anchor) / TYPICAL_STEP, -8, 8) / 2
    return jnp.concatenate([known * steps, known * jnp.clip(values, -4, 4), known - 1], axis=1)
