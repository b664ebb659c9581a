"""What the network remembers of the hours before. Training and roll-outs share this code."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Bool, Float

from cgan_jax.air.hourly.examples import PastFeatures
from cgan_jax.transform import AnyArray

LAGS = (1, 2, 3, 4, 6, 8, 10, 12, 14, 23, 24)  # the middle ones let an evening know its morning
MEAN_HOURS = np.array([6, 24, 72, 240])
ROUGHNESS_HOURS = 12
STEP_GAIN = 3.0  # steps are smaller than levels
MEANS = slice(len(LAGS), len(LAGS) + len(MEAN_HOURS))  # their place among the features
FEATURES = MEANS.stop + 4
EXCESS_DECAY = 0.7  # an hour, of whatever lies beyond the learnt range
SETTLING_HOURS, LONG_GAP_HOURS = 12, 4  # after a gap this long, the past means nothing for so many hours
LEARNT_RANGE = 0.002, 0.998
SCAN_HOURS = 8192  # records are padded to a multiple of this, so that those of like length share a compilation

Values = Float[AnyArray, "*lanes channels"]
Features = Float[AnyArray, "*lanes channels features"]


class RecentHours(NamedTuple):
    """In scaled values. Over a gap the last value stands in, and the running means wait."""

    recent: Float[AnyArray, "*lanes channels 24"]  # latest first
    means: Float[AnyArray, "*lanes channels 4"]
    roughness: Values  # a running mean of the steps' size
    known: Values  # whether the last hour had a value

    @classmethod
    def blank(cls, *shape: int) -> "RecentHours":
        return cls(
            recent=np.zeros((*shape, max(LAGS)), np.float32),
            means=np.zeros((*shape, len(MEAN_HOURS)), np.float32),
            roughness=np.full(shape, 0.2, np.float32),
            known=np.ones(shape, np.float32),
        )

    def after(self, values: Values, known: Bool[Array, "*lanes channels"] | bool = True) -> "RecentHours":
        last = self.recent[..., 0]
        values = jnp.where(known, values, last)
        weight = jnp.broadcast_to(known, values.shape).astype(values.dtype)
        return RecentHours(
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


def tamed(features: Features, low: AnyArray, high: AnyArray) -> tuple[Array, Array]:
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


def before_each_hour(values: Float[np.ndarray, "hours channels"]) -> PastFeatures:
    """Each hour's anchors and tamed features, side by side, and the range that they were clipped to."""
    features = _features_before_each(np.pad(values, ((0, -len(values) % SCAN_HOURS), (0, 0))))
    usable = np.isfinite(values) & _settled(np.isfinite(values))
    seen = np.asarray(features)[: len(values)]
    ranges = [np.quantile(seen[usable[:, k], k], LEARNT_RANGE, axis=0) for k in range(values.shape[1])]
    low, high = np.array(ranges, np.float32).transpose(1, 0, 2)
    low[:, -1] = -1  # the mark of a gap stays
    anchor, clipped = (np.asarray(part)[: len(values)] for part in jax.jit(tamed)(features, low, high))
    return PastFeatures(np.hstack([anchor, clipped.reshape(len(values), -1)]), usable, {"low": low, "high": high})


@jax.jit
def _features_before_each(values: Float[Array, "hours channels"]) -> Features:
    def hour(before: RecentHours, now: Array) -> tuple[RecentHours, Features]:
        return before.after(now, jnp.isfinite(now)), before.features()

    return jax.lax.scan(hour, RecentHours.blank(values.shape[1]), values)[1]


def _settled(known: Bool[np.ndarray, "hours channels"]) -> Bool[np.ndarray, "hours channels"]:
    """The hours whose past is good enough to learn from."""
    before = pd.DataFrame(known, dtype=float).shift(1, fill_value=0)
    in_long_gap = before.rolling(LONG_GAP_HOURS, min_periods=1).max() == 0
    return ((before > 0) & (in_long_gap.rolling(SETTLING_HOURS, min_periods=1).max() == 0)).to_numpy()
