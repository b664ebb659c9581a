"""The next hour of each channel, as a mixture of logistic distributions."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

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

    def draw(self, noise: "MixtureNoise") -> Float[Array, " batch"]:
        chosen = (self.logits + noise.gumbel).argmax(1, keepdims=True) == jnp.arange(COMPONENTS)
        return (self.centres + self.scales * noise.logistic[:, None]).sum(1, where=chosen)


class MixtureNoise(NamedTuple):
    gumbel: Float[Array, "*shape components"]  # picks the component
    logistic: Float[Array, " *shape"]

    @classmethod
    def draw(cls, key: Array, shape: tuple[int, ...]) -> "MixtureNoise":
        first, second = jax.random.split(key)
        return cls(jax.random.gumbel(first, (*shape, COMPONENTS)), jax.random.logistic(second, shape))


class Head(nn.Module):
    @nn.compact
    def __call__(self, hidden: Array, past: Array, earlier: Array) -> Mixture:
        """`earlier` tells of this hour's channels before this one, and is empty for the first."""
        zeros = nn.initializers.zeros
        if earlier.size:
            seen = nn.silu(nn.Dense(HEAD_WIDTH, name="earlier")(jnp.concatenate([hidden, 2 * earlier], axis=1)))
            hidden = jnp.concatenate([hidden, seen], axis=1)
        inputs = jnp.concatenate([hidden, past, earlier], axis=1)
        logits, centres, sizes = jnp.split(nn.Dense(3 * COMPONENTS, kernel_init=zeros, name="out")(inputs), 3, axis=1)
        unlike = jnp.linspace(-1.5, 0, COMPONENTS)  # or the components would stay equal for ever
        scales = TYPICAL_STEP * (0.01 + nn.softplus(sizes + unlike))
        return Mixture(logits, TYPICAL_STEP * centres, scales)


class HourInputs(NamedTuple):
    """All that the network is given for one hour."""

    anchor: Float[Array, "batch channels"]  # the values from which the mixtures' steps start
    past: Float[Array, "batch channels features"]
    condition: Float[Array, "batch conditions"]


class NextHourNetwork(nn.Module):
    """One trunk, and a head for each channel."""

    width: int
    channels: int

    def setup(self) -> None:
        self.first, self.second = nn.Dense(self.width), nn.Dense(self.width)
        self.heads = [Head() for _ in range(self.channels)]

    def _trunk(self, inputs: HourInputs) -> Array:
        joined = jnp.concatenate([inputs.past.reshape(len(inputs.past), -1), inputs.condition], axis=1)
        hidden = nn.silu(self.first(joined))
        return hidden + nn.silu(self.second(hidden))

    def __call__(self, inputs: HourInputs, values: Array, lower: Array, upper: Array, known: Array) -> Float[Array, ""]:
        """The mean negative log-likelihood of the values that are known. All four are [batch, channels]."""
        hidden, anchor = self._trunk(inputs), inputs.anchor
        total = jnp.zeros(())
        for k, head in enumerate(self.heads):
            mixture = head(hidden, inputs.past[:, k], _told(values[:, :k], anchor[:, :k], known[:, :k]))
            total -= known[:, k] @ mixture.log_probability(lower[:, k] - anchor[:, k], upper[:, k] - anchor[:, k])
        return total / jnp.maximum(known.sum(), 1)

    def draw(self, inputs: HourInputs, noise: MixtureNoise) -> Float[Array, "batch channels"]:
        hidden, anchor = self._trunk(inputs), inputs.anchor
        values = jnp.zeros((len(anchor), 0))
        for k, head in enumerate(self.heads):
            mixture = head(hidden, inputs.past[:, k], _told(values, anchor[:, :k], jnp.ones_like(values)))
            value = anchor[:, k] + mixture.draw(MixtureNoise(noise.gumbel[:, k], noise.logistic[:, k]))
            values = jnp.column_stack([values, value])
        return values


def _told(values: Array, anchor: Array, known: Array) -> Array:
    """Earlier channels' steps and values this hour, where they are known."""
    steps = jnp.clip((values - anchor) / TYPICAL_STEP, -8, 8) / 2
    return jnp.concatenate([known * steps, known * jnp.clip(values, -4, 4), known - 1], axis=1)
