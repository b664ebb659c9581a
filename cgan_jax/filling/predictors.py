"""What a site's hours are predicted from: its neighbours' same hours, and the calendar."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.data.calendar import Calendar, week_numbers

YEAR_HOURS = 24 * 365
FREE = 30.0  # a column scaled by this all but escapes the ridge


class Roots(NamedTuple):
    """Cube roots above an `origin`, on which errors are about as large in clean hours as in episodes."""

    origin: np.ndarray

    @classmethod
    def of(cls, values: Float[np.ndarray, "hours ..."]) -> "Roots":
        """A cube root is steep at zero, so the origin lies clear below the values."""
        lowest = np.minimum(np.nanquantile(values, 0.001, axis=0), 0)
        return cls(lowest - 0.05 * np.nanstd(values, axis=0))

    def take(self, values: np.ndarray) -> np.ndarray:
        return np.cbrt(values - self.origin)

    def undo(self, roots: np.ndarray) -> np.ndarray:
        return roots * roots * roots + self.origin


class Imputation:
    """`scores` are the standardised stations, with each gap at its expected value from those that were measuring."""

    def __init__(self, stations: Float[np.ndarray, "hours stations"], learnt: slice) -> None:
        correlations = pd.DataFrame(stations[learnt]).corr(min_periods=100).fillna(0)
        variances, axes = np.linalg.eigh(correlations)
        self._precision = axes / np.maximum(variances, 0.03) @ axes.T  # pairwise estimates need not fit together
        self._patterns = _gap_patterns(np.isnan(stations))
        self._centres, self._scales = np.nanmean(stations[learnt], axis=0), np.nanstd(stations[learnt], axis=0)
        self.scores = (stations - self._centres) / self._scales
        for rows, absent in self._patterns:
            of_absent = self._precision[absent]
            weights = -np.linalg.solve(of_absent[:, absent], of_absent[:, ~absent])
            self.scores[np.ix_(rows, absent)] = self.scores[np.ix_(rows, ~absent)] @ weights.T

    def completed(self) -> Float[np.ndarray, "hours stations"]:
        return self._centres + self._scales * self.scores

    def variance(self, weights: Float[np.ndarray, " stations"]) -> Float[np.ndarray, " hours"]:
        """For each hour, the variance of `scores @ weights` that comes from its absent stations."""
        variance = np.zeros(len(self.scores))
        for rows, absent in self._patterns:
            variance[rows] = weights[absent] @ np.linalg.solve(self._precision[absent][:, absent], weights[absent])
        return variance


def _gap_patterns(gaps: Bool[np.ndarray, "hours stations"]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each set of stations that were absent together, after the hours in which they were."""
    codes = gaps @ (1 << np.arange(gaps.shape[1]))
    alike = pd.Series(codes).groupby(codes).indices
    return [(rows, gaps[rows[0]]) for code, rows in alike.items() if code]


class Predictors:
    """The columns of the regression, in `matrix`, for every hour of a network.

    Parameters:
        stations: a column for each neighbour, on every hour of whole days.
        calendar: says which days are working days.
        learnt_hours: if given, that many first rows owe nothing to the hours after them.
    """

    def __init__(self, stations: pd.DataFrame, calendar: Calendar, learnt_hours: int | None = None) -> None:
        learnt = slice(learnt_hours)
        self.values = stations.to_numpy()
        self.hours = stations.index
        self.weeks = week_numbers(self.hours)
        self._scale = Roots.of(self.values[learnt])
        self.roots = self._scale.take(self.values)
        self.measuring = np.isfinite(self.values).sum(axis=1)
        self.covered = self.measuring > 0
        self.imputation = Imputation(self.roots, learnt)
        self.scores = self.imputation.scores
        self.waves = _daily_waves(working=np.repeat(calendar.labels(self.hours[::24]) % 2, 24))
        self._yearly = _running_mean(self.scores, self.covered, YEAR_HOURS)
        self.matrix = self._columns(self.scores, self._yearly, self.covered)
        if learnt_hours is not None:
            scores, covered = self.scores[learnt], self.covered[learnt]
            self.matrix[learnt] = self._columns(scores, _running_mean(scores, covered, YEAR_HOURS), covered)

    def mean_level(self) -> Float[np.ndarray, " hours"]:
        """The network's mean in its own unit, whichever stations were measuring. NaN where none was."""
        completed = self._scale.undo(self.imputation.completed())
        return np.where(self.covered, completed.mean(axis=1), np.nan)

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


def _daily_waves(working: np.ndarray) -> np.ndarray:
    """Columns for a site's own daily profile, on working days and on others. `working` has a value for each hour."""
    angles = 2 * np.pi * np.outer(np.arange(len(working)) % 24 / 24, [1, 2, 3, 4])
    waves = np.column_stack([np.sin(angles), np.cos(angles), np.ones(len(working))])
    return np.column_stack([np.full(len(working), FREE), 3 * waves, 2 * waves * (working[:, None] - 0.7)])
