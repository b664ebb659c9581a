"""Between the record's units and the space in which the network works."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.run import AnyArray
from cgan_jax.methods.transform import least_skewed_root, root_origin, signed_power

OPEN_END = 20.0  # deviations

Each = Float[np.ndarray, " pollutants"]
Values = Float[AnyArray, "*rows pollutants"]


class Scaling(NamedTuple):
    """Shift, take a root, standardise. It also holds what else a run takes from its training hours."""

    origin: Each
    root: Each
    mean: Each
    deviation: Each
    resolution: Each
    lowest: Each
    highest: Each
    low: Float[np.ndarray, "pollutants features"] = np.zeros(0)  # the learnt range of the past's features
    high: Float[np.ndarray, "pollutants features"] = np.zeros(0)
    drifts: np.ndarray = np.ones((), np.float32)  # 0 for a run that is not told where in the record a date lies
    weather: Float[np.ndarray, "5 channels"] = np.zeros(0)  # see `weather.fit_channels`

    @classmethod
    def fit(cls, measured: pd.DataFrame, fixed_roots: Sequence[float | None]) -> "Scaling":
        """`measured` has a column for each pollutant, and NaN at the hours not to learn from."""
        columns = []
        for (_, hours), fixed_root in zip(measured.items(), fixed_roots, strict=True):
            values = hours.dropna().to_numpy()
            origin, root = root_origin(values), fixed_root or least_skewed_root(values)
            roots = np.sign(values - origin) * np.abs(values - origin) ** (1 / root)
            steps = hours.diff().abs()
            resolution = steps[steps > 0].quantile(0.02)  # the smallest step that is at all common
            columns.append([origin, root, roots.mean(), roots.std(), resolution, values.min(), values.max()])
        return cls(*np.array(columns, np.float32).T)

    def scaled(self, values: Values) -> Array:
        return (signed_power(values - self.origin, 1 / self.root) - self.mean) / self.deviation

    def unscaled(self, scaled: Values) -> Array:
        return signed_power(scaled * self.deviation + self.mean, self.root) + self.origin

    def as_recorded(self, scaled: Values) -> Array:
        """A generated value as the instrument would have given it, which is how the network knows its past."""
        rounded = self.lowest + self.resolution * jnp.round((self.unscaled(scaled) - self.lowest) / self.resolution)
        return self.scaled(jnp.clip(rounded, self.lowest, self.highest))

    def encode(self, samples: Values, conditions: AnyArray) -> Float[Array, "rows 4 pollutants"]:
        """Each value, the ends of the interval that rounds to it, and whether it is known.

        The lowest value's interval is open below, as at a detection limit.
        """
        known = jnp.isfinite(samples)
        values = jnp.where(known, samples, self.lowest)
        lower, upper = self.scaled(values - self.resolution / 2), self.scaled(values + self.resolution / 2)
        lower = jnp.where(values <= self.lowest, lower - OPEN_END, jnp.minimum(lower, upper - 1e-4))
        return jnp.stack([self.scaled(values), lower, upper, known], axis=1)
