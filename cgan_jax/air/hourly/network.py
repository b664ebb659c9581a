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

from cgan_jax.air.hourly.past import FEATURES
from cgan_jax.air.hourly.products import product
from cgan_jax.devices import laid_out
from cgan_jax.method import Params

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


class Layer(NamedTuple):
    kernel: Float[Array, "outputs inputs"]
    bias: Float[Array, " outputs"]

    def __call__(self, x: Float[Array, "inputs batch"]) -> Float[Array, "outputs batch"]:
        return product(self.kernel, x) + self.bias[:, None]


class Network(NamedTuple):
    """One trunk, and a head for each channel, which also sees this hour's channels before its own.

    The heads' weights are stacked, so the program is as long for 64 channels as for five. A head's units are its
    outputs, and then a hidden layer that adds to them. The first head, which has no earlier channel, does without it.
    """

    first: Layer
    second: Layer
    to_units: Layer
    from_past: Float[Array, "channels outputs features"]
    from_earlier: Float[Array, "channels units channels*told"] | None = None  # these two need several channels
    from_hidden: Float[Array, "channels outputs hidden"] | None = None

    def loss(self, inputs: HourInputs, values: Array, lower: Array, upper: Array, known: Array) -> Float[Array, ""]:
        """The mean negative log-likelihood of the values that are known. All four are [batch, channels]."""
        anchor, values, lower, upper, known = map(_batch_last, (inputs.anchor, values, lower, upper, known))
        units, outputs = self._before_this_hour(inputs)
        if self.from_earlier is not None and self.from_hidden is not None:
            told = _told(values, anchor, known).reshape(-1, len(inputs.anchor))
            units += product(self.from_earlier.reshape(-1, len(told)), told).reshape(units.shape)
            units, hidden = jnp.split(units, [OUTPUTS], axis=1)
            outputs += product(self.from_hidden, nn.silu(hidden))
        likelihoods = Mixture.of(outputs + units).log_probability(lower - anchor, upper - anchor)
        return -(known * likelihoods).sum() / jnp.maximum(known.sum(), 1)

    def draw(self, inputs: HourInputs, noise: MixtureNoise) -> Float[Array, "batch channels"]:
        batch, channels = inputs.anchor.shape
        units, outputs = self._before_this_hour(inputs)
        if channels == 1:
            return inputs.anchor + Mixture.of(outputs + units).draw(noise).T

        def channel(told: Array, head: tuple) -> tuple[Array, Array]:
            """`told` is zero for the channels that are still to come."""
            is_own, anchor, units, outputs, from_earlier, from_hidden, noise = head
            units += product(from_earlier, told.reshape(-1, batch))
            outputs += product(from_hidden, nn.silu(units[OUTPUTS:]))
            value = anchor + Mixture.of(outputs + units[:OUTPUTS]).draw(noise)
            return jnp.where(is_own[:, None, None], _told(value, anchor, jnp.ones_like(value)), told), value

        is_own = np.eye(channels, dtype=bool)
        heads = is_own, inputs.anchor.T, units, outputs, self.from_earlier, self.from_hidden, noise
        return jax.lax.scan(channel, jnp.zeros((channels, TOLD, batch)), heads)[1].T

    def _before_this_hour(
        self, inputs: HourInputs
    ) -> tuple[Float[Array, "channels units batch"], Float[Array, "channels outputs batch"]]:
        """What the trunk gives each head's units, and what a channel's own past adds to its outputs."""
        batch, channels = inputs.anchor.shape
        joined = laid_out(jnp.hstack([inputs.past.reshape(batch, -1), inputs.condition]).T)
        trunk = nn.silu(self.first(joined))
        trunk += nn.silu(self.second(trunk))
        past = joined[: channels * FEATURES].reshape(channels, FEATURES, batch)
        return self.to_units(trunk).reshape(channels, -1, batch), product(self.from_past, past)

    @classmethod
    def of(cls, weights: Params) -> "Network":
        """From the weights as they are stored, which is with the inputs first."""
        stored = weights["params"]
        first, second = (Layer(stored[name]["kernel"].T, stored[name]["bias"]) for name in ("first", "second"))
        channels, units = stored["bias"].shape
        to_units = Layer(stored["from_trunk"].reshape(-1, channels * units).T, stored["bias"].ravel())
        alone = cls(first, second, to_units, stored["from_past"].mT)
        if channels == 1:
            return alone
        is_earlier = np.triu(np.ones((channels, channels), np.float32), 1)
        from_earlier = stored["from_earlier"] * (is_earlier[:, None, :, None] * EARLIER_GAINS)
        from_earlier = from_earlier.reshape(-1, channels * units).T.reshape(channels, units, -1)
        from_hidden = stored["from_hidden"] * (np.arange(channels) > 0)[:, None, None]
        return alone._replace(from_earlier=from_earlier, from_hidden=from_hidden.mT)


def initial_weights(key: Array, width: int, channels: int, conditions: int) -> Params:
    """LeCun's scale for the trunk and the heads' hidden units, and zero for all that gives the outputs."""
    units = OUTPUTS + HEAD_WIDTH * (channels > 1)
    keys = iter(jax.random.split(key, 4))

    def layer(inputs: int) -> Params:
        return {"kernel": nn.initializers.lecun_normal()(next(keys), (inputs, width)), "bias": jnp.zeros(width)}

    def to_heads(*inputs: int) -> Array:
        scales = (np.arange(units) >= OUTPUTS) / np.sqrt(width + TOLD * np.arange(channels)[:, None])
        return jax.random.normal(next(keys), (*inputs, channels, units)) * scales

    stored = {
        "first": layer(channels * FEATURES + conditions),
        "second": layer(width),
        "bias": jnp.zeros((channels, units)),
        "from_trunk": to_heads(width),
        "from_past": jnp.zeros((channels, FEATURES, OUTPUTS)),
    }
    if channels > 1:
        stored["from_earlier"] = to_heads(channels, TOLD)
        stored["from_hidden"] = jnp.zeros((channels, HEAD_WIDTH, OUTPUTS))
    return {"params": stored}


def _batch_last(x: Float[Array, "batch channels"]) -> Float[Array, "channels batch"]:
    """`x.T`, written to memory. XLA would fuse a plain transposition into each loop that reads it, and slow them."""
    return jnp.eye(x.shape[1]) @ x.T


def _told(values: Array, anchor: Array, known: Array) -> Float[Array, "*heads told batch"]:
    """What later channels are told of a value: its step and its level, or that it is unknown."""
    steps = jnp.clip((values - anchor) / TYPICAL_STEP, -8, 8) / 2
    return jnp.stack([known * steps, known * jnp.clip(values, -4, 4), known - 1], axis=-2)
