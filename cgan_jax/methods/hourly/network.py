"""The next hour of each channel, as a mixture of logistic distributions."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.hourly.past import FEATURES

COMPONENTS = 4
OUTPUTS = 3 * COMPONENTS
HEAD_WIDTH = 32
TOLD = 3  # numbers about each earlier channel
TYPICAL_STEP = 0.25  # in deviations of the values


class Mixture(NamedTuple):
    """Of the step from the last hour's value."""

    logits: Float[Array, "*shape components"]
    centres: Float[Array, "*shape components"]
    scales: Float[Array, "*shape components"]

    @classmethod
    def of(cls, outputs: Float[Array, "*shape outputs"]) -> "Mixture":
        logits, centres, sizes = jnp.split(outputs, 3, axis=-1)
        unlike = jnp.linspace(-1.5, 0, COMPONENTS)  # or the components would stay equal for ever
        return cls(logits, TYPICAL_STEP * centres, TYPICAL_STEP * (0.01 + nn.softplus(sizes + unlike)))

    def log_probability(self, lower: Float[Array, " *shape"], upper: Float[Array, " *shape"]) -> Array:
        """Of an interval. A density would let whole numbers collapse the scales."""
        a, b = ((end[..., None] - self.centres) / self.scales for end in (lower, upper))
        # sigmoid(b) - sigmoid(a) is the product of these three, none of which loses precision.
        inside = nn.log_sigmoid(b) + nn.log_sigmoid(-a) + jnp.log(-jnp.expm1((lower - upper)[..., None] / self.scales))
        return nn.logsumexp(nn.log_softmax(self.logits) + inside, axis=-1)

    def draw(self, noise: "MixtureNoise") -> Float[Array, " *shape"]:
        chosen = (self.logits + noise.gumbel).argmax(-1, keepdims=True) == jnp.arange(COMPONENTS)
        return (self.centres + self.scales * noise.logistic[..., None]).sum(-1, where=chosen)


class MixtureNoise(NamedTuple):
    gumbel: Float[Array, "*shape components"]  # picks the component
    logistic: Float[Array, " *shape"]

    @classmethod
    def draw(cls, key: Array, shape: tuple[int, ...]) -> "MixtureNoise":
        first, second = jax.random.split(key)
        return cls(jax.random.gumbel(first, (*shape, COMPONENTS)), jax.random.logistic(second, shape))


class HourInputs(NamedTuple):
    """All that the network is given for one hour."""

    anchor: Float[Array, "batch channels"]  # the values from which the mixtures' steps start
    past: Float[Array, "batch channels features"]
    condition: Float[Array, "batch conditions"]


class NextHourNetwork(nn.Module):
    """One trunk, and a head for each channel, which also sees this hour's channels before its own.

    The heads' weights are stacked, so the program is as long for 64 channels as for five. A head's units are its
    outputs, and then a hidden layer that adds to them. The first head, which has no earlier channel, does without it.
    """

    width: int
    channels: int

    def setup(self) -> None:
        count, zeros = self.channels, nn.initializers.zeros
        units = OUTPUTS + HEAD_WIDTH * (count > 1)
        self.first, self.second = nn.Dense(self.width), nn.Dense(self.width)
        self.bias = self.param("bias", zeros, (count, units))
        self.from_trunk = self.param("from_trunk", self._head_kernel, (self.width, count, units))
        self.from_past = self.param("from_past", zeros, (count, FEATURES, OUTPUTS))
        if count > 1:
            self.from_earlier = self.param("from_earlier", self._head_kernel, (count, TOLD, count, units))
            self.from_hidden = self.param("from_hidden", zeros, (count, HEAD_WIDTH, OUTPUTS))

    def _head_kernel(self, key: Array, shape: tuple[int, ...]) -> Array:
        """LeCun's scale for the hidden units, and zero for the outputs."""
        inputs = self.width + TOLD * np.arange(self.channels)[:, None]
        return jax.random.normal(key, shape) * (np.arange(shape[-1]) >= OUTPUTS) / np.sqrt(inputs)

    def __call__(self, inputs: HourInputs, values: Array, lower: Array, upper: Array, known: Array) -> Float[Array, ""]:
        """The mean negative log-likelihood of the values that are known. All four are [batch, channels]."""
        anchor, (outputs, hidden) = inputs.anchor, self._before_this_hour(inputs)
        if self.channels > 1:
            is_earlier = np.triu(np.ones((self.channels, self.channels), np.float32), 1)[:, None, :, None]
            heard = jnp.tensordot(_told(values, anchor, known), self.from_earlier * is_earlier)
            heads = jax.vmap(_head, in_axes=(1, 1, 1, 0, 0), out_axes=1)
            outputs = heads(outputs, hidden, heard, self.from_hidden, jnp.arange(self.channels))
        likelihoods = Mixture.of(outputs).log_probability(lower - anchor, upper - anchor)
        return -(known * likelihoods).sum() / jnp.maximum(known.sum(), 1)

    def draw(self, inputs: HourInputs, noise: MixtureNoise) -> Float[Array, "batch channels"]:
        anchor, (outputs, hidden) = inputs.anchor, self._before_this_hour(inputs)
        if self.channels == 1:
            return anchor + Mixture.of(outputs).draw(noise)

        from_earlier, from_hidden = jnp.asarray(self.from_earlier), jnp.asarray(self.from_hidden)

        def channel(told: Array, k: Array) -> tuple[Array, Array]:
            """`told` is zero for the channels that are still to come."""
            heard = jnp.tensordot(told, from_earlier[:, :, k])
            mixture = Mixture.of(_head(outputs[:, k], hidden[:, k], heard, from_hidden[k], k))
            value = anchor[:, k] + mixture.draw(MixtureNoise(noise.gumbel[:, k], noise.logistic[:, k]))
            return told.at[:, k].set(_told(value, anchor[:, k], jnp.ones_like(value))), value

        return jax.lax.scan(channel, jnp.zeros((*anchor.shape, TOLD)), jnp.arange(self.channels))[1].T

    def _before_this_hour(self, inputs: HourInputs) -> tuple[Array, Array]:
        """What the past and the conditions give each head's outputs and hidden units, both [batch, channels, _]."""
        joined = jnp.concatenate([inputs.past.reshape(len(inputs.past), -1), inputs.condition], axis=1)
        trunk = nn.silu(self.first(joined))
        trunk += nn.silu(self.second(trunk))
        outputs, hidden = jnp.split(jnp.tensordot(trunk, self.from_trunk, 1) + self.bias, [OUTPUTS], axis=-1)
        return outputs + jnp.einsum("bcf,cfo->bco", inputs.past, self.from_past), hidden


def _head(outputs: Array, hidden: Array, heard: Array, from_hidden: Array, place: Array) -> Array:
    """One head's outputs, once its units have `heard` from the earlier channels."""
    hidden = nn.silu(hidden + 2 * heard[:, OUTPUTS:])
    return outputs + heard[:, :OUTPUTS] + hidden @ (from_hidden * (place > 0))


def _told(values: Array, anchor: Array, known: Array) -> Float[Array, "*shape told"]:
    """What later channels are told of a value: its step and its level, or that it is unknown."""
    steps = jnp.clip((values - anchor) / TYPICAL_STEP, -8, 8) / 2
    return jnp.stack([known * steps, known * jnp.clip(values, -4, 4), known - 1], axis=-1)
