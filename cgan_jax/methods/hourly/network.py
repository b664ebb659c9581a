"""The next hour of each channel, as a mixture of logistic distributions.

Within the network the batch is the last axis, so that a CPU's vectors span it however few a head's outputs are.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.hourly.past import FEATURES
from cgan_jax.methods.products import laid_out, product

COMPONENTS = 4
OUTPUTS = 3 * COMPONENTS
HEAD_WIDTH = 32
TOLD = 3  # numbers about each earlier channel
EARLIER_GAINS = np.repeat([1, 2], [OUTPUTS, HEAD_WIDTH])  # for a head's outputs, and its hidden units
TYPICAL_STEP = 0.25  # in deviations of the values


class Mixture(NamedTuple):
    """Of the step from the last hour's value."""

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


class Layer(nn.Module):
    """Flax's `Dense` and a SiLU, with the batch last."""

    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "inputs batch"]) -> Float[Array, "width batch"]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (len(x), self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        return nn.silu(product(kernel, x) + bias[:, None])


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
        self.first, self.second = Layer(self.width), Layer(self.width)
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
        anchor, values, lower, upper, known = map(_batch_last, (inputs.anchor, values, lower, upper, known))
        units, outputs = self._before_this_hour(inputs)
        if self.channels > 1:
            is_earlier = np.triu(np.ones((self.channels, self.channels), np.float32), 1)[:, None, :, None]
            units += _from_earlier(self.from_earlier * (is_earlier * EARLIER_GAINS), _told(values, anchor, known))
            outputs += _from_hidden(self._hidden_kernels(), units)
        likelihoods = Mixture.of(outputs + units[:, :OUTPUTS]).log_probability(lower - anchor, upper - anchor)
        return -(known * likelihoods).sum() / jnp.maximum(known.sum(), 1)

    def draw(self, inputs: HourInputs, noise: MixtureNoise) -> Float[Array, "batch channels"]:
        anchors = inputs.anchor.T
        units, outputs = self._before_this_hour(inputs)
        if self.channels == 1:
            return (anchors + Mixture.of(outputs + units).draw(noise)).T

        def channel(told: Array, head: tuple) -> tuple[Array, Array]:
            """`told` is zero for the channels that are still to come."""
            is_own, anchor, units, outputs, from_earlier, from_hidden, noise = head
            units += _from_earlier(from_earlier, told)
            outputs += _from_hidden(from_hidden, units)
            value = anchor + Mixture.of(outputs + units[:OUTPUTS]).draw(noise)
            return jnp.where(is_own[:, None, None], _told(value, anchor, jnp.ones_like(value)), told), value

        from_earlier = jnp.moveaxis(self.from_earlier * EARLIER_GAINS, 2, 0)
        heads = np.eye(self.channels, dtype=bool), anchors, units, outputs, from_earlier, self._hidden_kernels(), noise
        return jax.lax.scan(channel, jnp.zeros((self.channels, TOLD, len(inputs.anchor))), heads)[1].T

    def _hidden_kernels(self) -> Float[Array, "channels hidden outputs"]:
        has_earlier = np.arange(self.channels)[:, None, None] > 0
        return self.from_hidden * has_earlier

    def _before_this_hour(
        self, inputs: HourInputs
    ) -> tuple[Float[Array, "channels units batch"], Float[Array, "channels outputs batch"]]:
        """What the trunk gives each head's units, and what a channel's own past adds to its outputs."""
        joined = laid_out(jnp.hstack([inputs.past.reshape(len(inputs.past), -1), inputs.condition]).T)
        trunk = self.first(joined)
        trunk += self.second(trunk)
        units = product(self.from_trunk.reshape(self.width, -1), trunk).reshape(*self.bias.shape, -1)
        past = joined[: self.channels * FEATURES].reshape(self.channels, FEATURES, -1)
        return units + self.bias[..., None], product(self.from_past, past)


def _batch_last(x: Float[Array, "batch channels"]) -> Float[Array, "channels batch"]:
    """`x.T`, written to memory. XLA would fuse a plain transposition into each loop that reads it, and slow them."""
    return jnp.eye(x.shape[1]) @ x.T


def _from_earlier(
    kernel: Float[Array, "channels told *heads units"], told: Float[Array, "channels told batch"]
) -> Float[Array, "*heads units batch"]:
    flat = told.reshape(-1, told.shape[-1])
    return product(kernel.reshape(len(flat), -1), flat).reshape(*kernel.shape[2:], -1)


def _from_hidden(
    kernel: Float[Array, "*heads hidden outputs"], units: Float[Array, "*heads units batch"]
) -> Float[Array, "*heads outputs batch"]:
    return product(kernel, nn.silu(units[..., OUTPUTS:, :]))


def _told(values: Array, anchor: Array, known: Array) -> Float[Array, "*heads told batch"]:
    """What later channels are told of a value: its step and its level, or that it is unknown."""
    steps = jnp.clip((values - anchor) / TYPICAL_STEP, -8, 8) / 2
    return jnp.stack([known * steps, known * jnp.clip(values, -4, 4), known - 1], axis=-2)
