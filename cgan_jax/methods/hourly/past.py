"""What the network remembers of the hours before. Training and roll-outs share this code."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from cgan_jax.methods.run import AnyArray

LAGS = (1, 2, 3, 4, 6, 8, 10, 12, 14, 23, 24)  # the middle ones let an evening know its morning
MEAN_HOURS = np.array([6, 24, 72, 240])
ROUGHNESS_HOURS = 12
STEP_GAIN = 3.0  # steps are smaller than levels
MEANS = slice(len(LAGS), len(LAGS) + len(MEAN_HOURS))  # their place among the features
FEATURES = MEANS.stop + 4
EXCESS_DECAY = 0.7  # an hour, of whatever lies beyond the learnt range

Values = Float[AnyArray, "*lanes pollutants"]
Features = Float[AnyArray, "*lanes pollutants features"]


class Past(NamedTuple):
    """In scaled values. Over a gap the last value stands in, and the running means wait."""

    recent: Float[AnyArray, "*lanes pollutants 24"]  # latest first
    means: Float[AnyArray, "*lanes pollutants 4"]
    roughness: Values  # a running mean of the steps' size
    known: Values  # whether the last hour had a value

    @classmethod
    def blank(cls, *shape: int) -> "Past":
        return cls(
            recent=np.zeros((*shape, max(LAGS)), np.float32),
            means=np.zeros((*shape, len(MEAN_HOURS)), np.float32),
            roughness=np.full(shape, 0.2, np.float32),
            known=np.ones(shape, np.float32),
        )

    def after(self, values: Values, known: Bool[Array, "*lanes pollutants"] | bool = True) -> "Past":
        last = self.recent[..., 0]
        values = jnp.where(known, values, last)
        weight = jnp.broadcast_to(known, values.shape).astype(values.dtype)
        return Past(
            recent=jnp.concatenate([values[..., None], self.recent[..., :-1]], axis=-1),
            means=self.means + weight[..., None] * (values[..., None] - self.means) * (2 / (MEAN_HOURS + 1)),
            roughness=self.roughness + weight * (abs(values - last) - self.roughness) * (2 / (ROUGHNESS_HOURS + 1)),
            known=weight,
        )

    def features(self) -> Features:
        lags = [self.recent[..., lag - 1 : lag] for lag in LAGS]
        steps = self.recent[..., :2] - self.recent[..., 1:3]
        rest = STEP_GAIN * steps, STEP_GAIN * self.roughness[..., None], self.known[..., None] - 1
        return jnp.concatenate([*lags, self.means, *rest], axis=-1)


def tamed(features: Features, low: AnyArray, high: AnyArray) -> tuple[Values, Features]:
    """The value that the next one starts from, and the features clipped to the range that was learnt.

    Outside that range the network would be guessing, and a series could run away. So the excess just decays.
    """
    clipped = jnp.clip(features, low, high)
    anchor = clipped[..., 0] + EXCESS_DECAY * (features[..., 0] - clipped[..., 0])
    return anchor, clipped


def pull_back(features: Features, clipped: Features) -> Values:
    """While a running mean is outside the learnt range, half its excess is taken off the next value."""
    excess = (features - clipped)[..., MEANS]
    return (jnp.maximum(excess.max(-1), 0) + jnp.minimum(excess.min(-1), 0)) / 2
