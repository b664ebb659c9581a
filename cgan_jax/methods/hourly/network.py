"""The next hour of each channel, as a mixture of logistic distributions."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.hourly.past import FEATURES
from cgan_jax.methods.products import dense_product, product, product_transposed

COMPONENTS = 4
OUTPUTS = 3 * COMPONENTS
HEAD_WIDTH = 32
TOLD = 3  # numbers about each earlier channel
EARLIER_GAINS = np.repeat([1, 2], [OUTPUTS, HEAD_WIDTH])  # for a head's outputs, and its hidden units
TYPICAL_STEP = 0.25  # in deviations of the values


class Mixture(NamedTuple):
    """Of the step from the last hour's value. The batch comes last, so that a CPU's vectors span it."""

    logits: Float[Array, "*heads components batch"]
    centres: Float[Array, "*heads components batch"]
    scales: Float[Array, "*heads components batch"]

    @classmethod
    def of(cls, outputs: Float[Array, "*heads outputs batch"]) -> "Mixture":
        logits, centres, sizes = jnp.split(outputs, 3, axis=-2)
        unlike = np.linspace(-1.5, 0, COMPONENTS)[:, None]  # or the components would stay equal for ever
        return cls(logits, TYPICAL_STEP * centres, TYPICAL_STEP * (0.01 + nn.softplus(sizes + unlike)))

    def log_probability(self, lower: Float[Array, "*heads batch"], upper: Float[Array, "*heads batch"]) -> Array:
        """Of an interval. A density would let whole numbers collapse the scales."""
        lower, upper, sharpness = lower[..., None, :], upper[..., None, :], 1 / self.scales
        a, b = (self.centres - lower) * sharpness, (upper - self.centres) * sharpness
        # A logistic gives the interval sigmoid(a) * sigmoid(b) * (1 - exp(-a - b)), which loses no precision.
        (exponent_a, rest_a), (exponent_b, rest_b) = _sigmoid_parts(a), _sigmoid_parts(b)
        factors = -jnp.expm1((lower - upper) * sharpness) / (rest_a * rest_b)
        return _log_sum(self.logits + exponent_a + exponent_b, factors) - _log_sum(self.logits, 1.0)

    def draw(self, noise: "MixtureNoise") -> Float[Array, "*heads batch"]:
        chosen = (self.logits + noise.gumbel).argmax(-2, keepdims=True) == jnp.arange(COMPONENTS)[:, None]
        return (self.centres + self.scales * noise.logistic[..., None, :]).sum(-2, where=chosen)


def _sigmoid_parts(x: Array) -> tuple[Array, Array]:
    """sigmoid(x) is exp(first) / second. The second lies between 1 and 2, so only the first needs care in a tail."""
    exponent = jnp.minimum(x, 0)
    return exponent, 1 + jnp.exp(2 * exponent - x)


def _log_sum(exponents: Array, factors: Array | float) -> Array:
    """log(sum(factors * exp(exponents))) over the components."""
    top = jax.lax.stop_gradient(exponents).max(-2)
    return top + jnp.log((factors * jnp.exp(exponents - top[..., None, :])).sum(-2))


class MixtureNoise(NamedTuple):
    gumbel: Float[Array, "*heads components batch"]  # picks the component
    logistic: Float[Array, "*heads batch"]

    @classmethod
    def draw(cls, key: Array, shape: tuple[int, ...]) -> "MixtureNoise":
        """`shape` ends with the batch and the channels."""
        first, second = jax.random.split(key)
        gumbel = jax.random.gumbel(first, (*shape, COMPONENTS))
        return cls(jnp.moveaxis(gumbel, -3, -1), jax.random.logistic(second, shape).mT)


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
        self.first, self.second = (nn.Dense(self.width, dot_general=dense_product) for _ in range(2))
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
        anchor, (units, from_past) = inputs.anchor, self._before_this_hour(inputs)
        if self.channels > 1:
            is_earlier = np.triu(np.ones((self.channels, self.channels), np.float32), 1)[:, None, :, None]
            units += _contracted(_told(values, anchor, known), self.from_earlier * (is_earlier * EARLIER_GAINS))
        mixture = _mixture(units.swapaxes(0, 1), self._to_outputs(), from_past)
        likelihoods = mixture.log_probability((lower - anchor).T, (upper - anchor).T)
        return -(known.T * likelihoods).sum() / jnp.maximum(known.sum(), 1)

    def draw(self, inputs: HourInputs, noise: MixtureNoise) -> Float[Array, "batch channels"]:
        anchor, (units, from_past) = inputs.anchor, self._before_this_hour(inputs)
        if self.channels == 1:
            return anchor + Mixture.of(units.transpose(1, 2, 0) + from_past).draw(noise).T

        from_earlier, to_outputs = jnp.asarray(self.from_earlier), self._to_outputs()

        def channel(told: Array, k: Array) -> tuple[Array, Array]:
            """`told` is zero for the channels that are still to come."""
            heard = jnp.tensordot(told, from_earlier[:, :, k]) * EARLIER_GAINS
            mixture = _mixture(units[:, k] + heard, to_outputs[k], from_past[k])
            value = anchor[:, k] + mixture.draw(MixtureNoise(noise.gumbel[k], noise.logistic[k]))
            return told.at[:, k].set(_told(value, anchor[:, k], jnp.ones_like(value))), value

        return jax.lax.scan(channel, jnp.zeros((*anchor.shape, TOLD)), jnp.arange(self.channels))[1].T

    def _to_outputs(self) -> Float[Array, "channels units outputs"]:
        """The outputs pass as they are, and the hidden units add to them."""
        passing = jnp.tile(jnp.eye(OUTPUTS), (self.channels, 1, 1))
        if self.channels == 1:
            return passing
        has_earlier = np.arange(self.channels)[:, None, None] > 0
        return jnp.concatenate([passing, self.from_hidden * has_earlier], axis=1)

    def _before_this_hour(
        self, inputs: HourInputs
    ) -> tuple[Float[Array, "batch channels units"], Float[Array, "channels outputs batch"]]:
        """What the trunk gives each head's units, and what a channel's own past adds to its outputs."""
        joined = jnp.concatenate([inputs.past.reshape(len(inputs.past), -1), inputs.condition], axis=1)
        trunk = nn.silu(self.first(joined))
        trunk += nn.silu(self.second(trunk))
        from_past = product_transposed(inputs.past.swapaxes(0, 1), self.from_past)
        return _contracted(trunk, self.from_trunk) + self.bias, from_past


def _contracted(x: Float[Array, "batch ..."], kernel: Float[Array, "... channels units"]) -> Array:
    flat = x.reshape(len(x), -1)
    return product(flat, kernel.reshape(flat.shape[1], -1)).reshape(len(x), *kernel.shape[-2:])


def _mixture(units: Float[Array, "*heads batch units"], to_outputs: Array, from_past: Array) -> Mixture:
    activated = jnp.where(np.arange(units.shape[-1]) < OUTPUTS, units, nn.silu(units))
    return Mixture.of(product_transposed(activated, to_outputs) + from_past)


def _told(values: Array, anchor: Array, known: Array) -> Float[Array, "*shape told"]:
    """What later channels are told of a value: its step and its level, or that it is unknown."""
    steps = jnp.clip((values - anchor) / TYPICAL_STEP, -8, 8) / 2
    return jnp.stack([known * steps, known * jnp.clip(values, -4, 4), known - 1], axis=-1)
