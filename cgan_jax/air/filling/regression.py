"""How a site relates to its neighbours: the predictors, and the ridge regression on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.air.calendar import Calendar, harmonics, week_numbers
from cgan_jax.tails import root_origin

YEAR_HOURS = 24 * 365
FREE = 30.0  # a column scaled by this all but escapes the ridge

# Weeks left out of a campaign are like its others, so they would favour a weaker ridge than other seasons can bear.
RIDGES = (40.0, 120.0, 400.0, 1200.0, 4000.0)


class Roots(NamedTuple):
    """Cube roots above an `origin`, on which errors are about as large in clean hours as in episodes."""

    origin: np.ndarray

    @classmethod
    def of(cls, values: Float[np.ndarray, "hours ..."]) -> "Roots":
        return cls(np.apply_along_axis(lambda column: root_origin(column[np.isfinite(column)]), 0, values))

    def take(self, values: Any) -> Any:
        return np.cbrt(values - self.origin)

    def undo(self, roots: np.ndarray) -> np.ndarray:
        return roots * roots * roots + self.origin


class Predictors:
    """The columns of the regression, in `matrix`, for every hour of a network.

    Parameters:
        stations: a column for each neighbour, on every hour of whole days.
        completed: the same with estimates in its gaps.
        calendar: says which days are working days.
    """

    def __init__(
        self, stations: pd.DataFrame, completed: Float[np.ndarray, "hours stations"], calendar: Calendar
    ) -> None:
        self.values, self.hours = stations.to_numpy(), stations.index
        self.mean_level = completed.mean(axis=1)  # in the network's own unit, whichever stations were measuring
        self.weeks = week_numbers(self.hours)
        scale = Roots.of(self.values)
        self.roots = scale.take(self.values)
        self.spreads = np.nanstd(self.roots, axis=0)
        self.measuring = np.isfinite(self.values).sum(axis=1)
        self.scores = (scale.take(completed) - np.nanmean(self.roots, axis=0)) / self.spreads
        self.waves = daily_waves(self.hours, calendar)
        self._yearly = pd.DataFrame(self.scores).rolling(YEAR_HOURS, center=True, min_periods=1).mean().to_numpy()
        self.matrix = self._columns(self.scores, self._yearly, np.ones(len(stations), bool))

    def without(self, station: int) -> tuple[Float[np.ndarray, "hours columns"], Bool[np.ndarray, " hours"]]:
        """The matrix from which one neighbour is predicted by the others, and the hours that those cover."""
        covered = self.measuring > np.isfinite(self.roots[:, station])
        scores, yearly = np.delete(self.scores, station, axis=1), np.delete(self._yearly, station, axis=1)
        return self._columns(scores, yearly, covered), covered

    def _columns(self, scores: np.ndarray, yearly: np.ndarray, covered: np.ndarray) -> np.ndarray:
        """The stations; their mean, towards which the ridge pulls; and that mean an hour earlier, later and all day."""
        mean = pd.Series(scores.mean(axis=1)).where(covered)
        around = [mean.shift(1), mean.shift(-1), mean.rolling(25, center=True, min_periods=1).mean()]
        changes = np.column_stack([(other - mean).fillna(0) for other in around])
        level = mean.fillna(0).to_numpy()[:, None]
        # What sets a station apart from the rest for a year, such as a new instrument, says nothing about the site.
        apart = yearly - yearly.mean(axis=1, keepdims=True)
        slow_waves = self.waves[:, [1, 2, 5, 6]] / 3
        return np.column_stack([scores - apart, FREE * level, 2 * changes, level * slow_waves, self.waves])


def daily_waves(hours: pd.DatetimeIndex, calendar: Calendar) -> Float[np.ndarray, "hours waves"]:
    """Columns for a site's own daily profile, on working days and on others."""
    working = np.repeat(calendar.labels(hours[::24]) % 2, 24)
    waves = np.column_stack([harmonics(hours.hour / 24, 4), np.ones(len(working))])
    return np.column_stack([np.full(len(working), FREE), 3 * waves, 2 * waves * (working[:, None] - 0.7)])


class Regression(NamedTuple):
    weights: Float[np.ndarray, " columns"]
    ridge: float
    residuals: Float[np.ndarray, " hours"]  # each from the fit without its week; NaN where nothing was fitted
    error: float  # their root mean square

    @classmethod
    def fit(
        cls,
        inputs: Float[np.ndarray, "hours columns"],
        target: Float[np.ndarray, " hours"],
        weeks: Int[np.ndarray, " hours"],
        ridges: Sequence[float] = RIDGES,
    ) -> "Regression":
        """`target` is NaN at the hours to leave out. The ridge is the one that best predicts a week left out."""
        known = np.flatnonzero(np.isfinite(target))
        by_week = np.split(known, np.flatnonzero(np.diff(weeks[known])) + 1)
        blocks = [inputs[rows] for rows in by_week]
        grams = np.array([block.T @ block for block in blocks])
        moments = np.array([block.T @ target[rows] for block, rows in zip(blocks, by_week, strict=True)])

        def fitted(ridge: float) -> "Regression":
            gram = grams.sum(axis=0) + ridge * np.eye(inputs.shape[1])
            moment = moments.sum(axis=0)
            without_each_week = np.linalg.solve(gram - grams, (moment - moments)[..., None])[..., 0]
            residuals = np.full(len(target), np.nan)
            for rows, block, weights in zip(by_week, blocks, without_each_week, strict=True):
                residuals[rows] = target[rows] - block @ weights
            error = float(np.sqrt(np.mean(residuals[known] ** 2)))
            return cls(np.linalg.solve(gram, moment), ridge, residuals, error)

        return min(map(fitted, ridges), key=lambda regression: regression.error)
