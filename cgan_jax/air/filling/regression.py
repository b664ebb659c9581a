"""How a site relates to its neighbours: the predictors, and the ridge regression on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.air.calendar import Calendar, harmonics, week_numbers

YEAR_HOURS = 24 * 365
FREE = 30.0  # a column scaled by this all but escapes the ridge

# Weeks left out of a campaign are like its others, so they would favour a weaker ridge than other seasons can bear.
RIDGES = (40.0, 120.0, 400.0, 1200.0, 4000.0)


class Roots(NamedTuple):
    """Cube roots above an `origin`, on which errors are about as large in clean hours as in episodes."""

    origin: np.ndarray

    @classmethod
    def of(cls, values: Float[np.ndarray, "hours ..."]) -> "Roots":
        """A cube root is steep at zero, so the origin lies clear below the values."""
        lowest = np.minimum(np.nanquantile(values, 0.001, axis=0), 0)
        return cls(lowest - 0.05 * np.nanstd(values, axis=0))

    def take(self, values: Any) -> Any:
        return np.cbrt(values - self.origin)

    def undo(self, roots: np.ndarray) -> np.ndarray:
        return roots * roots * roots + self.origin


class Predictors:
    """The columns of the regression, in `matrix`, for every hour of a network.

    Parameters:
        stations: a column for each neighbour, on every hour of whole days.
        completed: the same with estimates in its gaps. An hour that stays empty is not `covered`.
        calendar: says which days are working days.
        learnt_hours: if given, that many first rows owe nothing to the hours after them.
    """

    def __init__(
        self,
        stations: pd.DataFrame,
        completed: Float[np.ndarray, "hours stations"],
        calendar: Calendar,
        learnt_hours: int | None = None,
    ) -> None:
        learnt = slice(learnt_hours)
        self.values, self._completed = stations.to_numpy(), completed
        self.hours = stations.index
        self.weeks = week_numbers(self.hours)
        scale = Roots.of(self.values[learnt])
        self.roots = scale.take(self.values)
        self.spreads = np.nanstd(self.roots[learnt], axis=0)
        self.measuring = np.isfinite(self.values).sum(axis=1)
        self.covered = np.isfinite(completed).all(axis=1)
        self.scores = np.nan_to_num((scale.take(completed) - np.nanmean(self.roots[learnt], axis=0)) / self.spreads)
        self.waves = daily_waves(self.hours, calendar)
        self._yearly = _running_mean(self.scores, self.covered, YEAR_HOURS)
        self.matrix = self._columns(self.scores, self._yearly, self.covered)
        if learnt_hours is not None:
            scores, covered = self.scores[learnt], self.covered[learnt]
            self.matrix[learnt] = self._columns(scores, _running_mean(scores, covered, YEAR_HOURS), covered)

    def mean_level(self) -> Float[np.ndarray, " hours"]:
        """The network's mean in its own unit, whichever stations were measuring. NaN where none was."""
        return self._completed.mean(axis=1)

    def station_weights(
        self, expected: Float[np.ndarray, " hours"], known: Bool[np.ndarray, " hours"]
    ) -> Float[np.ndarray, " stations"]:
        """A regression's many columns, reduced to one weight for each neighbour's `scores`."""
        inputs = np.column_stack([self.scores, self.waves])[known]
        return np.linalg.lstsq(inputs.T @ inputs, inputs.T @ expected[known])[0][: len(self.spreads)]

    def without(self, station: int) -> tuple[Float[np.ndarray, "hours columns"], Bool[np.ndarray, " hours"]]:
        """The matrix from which one neighbour is predicted by the others, and the hours that those cover."""
        covered = self.measuring > np.isfinite(self.roots[:, station])
        scores, yearly = np.delete(self.scores, station, axis=1), np.delete(self._yearly, station, axis=1)
        return self._columns(scores, yearly, covered), covered

    def _columns(self, scores: np.ndarray, yearly: np.ndarray, covered: np.ndarray) -> np.ndarray:
        """The stations; their mean, towards which the ridge pulls; and that mean an hour earlier, later and all day."""
        waves = self.waves[: len(scores)]
        mean = pd.Series(scores.mean(axis=1)).where(covered)
        around = [mean.shift(1), mean.shift(-1), mean.rolling(25, center=True, min_periods=1).mean()]
        changes = np.column_stack([(other - mean).fillna(0) for other in around])
        level = mean.fillna(0).to_numpy()[:, None]
        # What sets a station apart from the rest for a year, such as a new instrument, says nothing about the site.
        apart = yearly - yearly.mean(axis=1, keepdims=True)
        slow_waves = waves[:, [1, 2, 5, 6]] / 3
        return np.column_stack([scores - apart, FREE * level, 2 * changes, level * slow_waves, waves])


def _running_mean(scores: np.ndarray, covered: np.ndarray, hours: int) -> np.ndarray:
    table = pd.DataFrame(np.where(covered[:, None], scores, np.nan))
    return table.rolling(hours, center=True, min_periods=1).mean().fillna(0).to_numpy()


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


def autoregress(innovations: Float[np.ndarray, " steps"], memory: float) -> Float[np.ndarray, " steps"]:
    """Each value is its innovation plus `memory` times the value before. scipy.signal would take a second to import."""
    from_zero = pd.Series(np.concatenate([[0], innovations / (1 - memory)]))
    return from_zero.ewm(alpha=1 - memory, adjust=False).mean().to_numpy()[1:]
