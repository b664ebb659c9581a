"""How a site relates to its neighbours: the predictors, and the ridge regression on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.data.calendar import Calendar, week_numbers
from cgan_jax.data.channel import MIN_DAY_HOURS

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


class Relation:
    """Fitted on the hours at which `site` has a value. `expected`, `noise` and `measured` are in its `roots`."""

    def __init__(self, predictors: Predictors, site: Float[np.ndarray, " hours"]) -> None:
        self.predictors = predictors
        self.roots = Roots.of(site)
        self.measured = self.roots.take(site)
        self.known = np.isfinite(site) & predictors.covered
        self._target = np.where(self.known, self.measured, np.nan)
        self.regression = Regression.fit(predictors.matrix, self._target, predictors.weeks)
        self.expected = np.where(predictors.covered, predictors.matrix @ self.regression.weights, np.nan)
        self.thinning = self._thinning()
        self._widening = np.sqrt(self.thinning)

        now = self.regression.residuals
        before = np.roll(now, 1)
        self.memory = float(np.clip(np.nanmean(now * before) / self.regression.error**2, 0.01, 0.99))
        # Days are drawn as innovations and filtered again, so that one runs into the next without a jump.
        self._innovations = (now - self.memory * before).reshape(-1, 24)
        self._choose_donors(hours=self.known.reshape(-1, 24).sum(axis=1))

    def explained(self) -> float:
        """The share of what the site's daily profile leaves that the neighbours explain, in weeks left out."""
        profile = Regression.fit(self.predictors.waves, self._target, self.predictors.weeks)
        return 1 - (self.regression.error / profile.error) ** 2

    def noise(self, rng: np.random.Generator, hours: slice = slice(None)) -> Float[np.ndarray, " hours"]:
        """Residuals for the `hours` of whole days, each day's from a measured day of like level."""
        first_donors = self._first_donor[hours][::24]
        places = first_donors + rng.integers(self._choices, size=len(first_donors))
        drawn = self._innovations[self._donors[places]].ravel()
        # An hour that its day lacks, as at a nightly calibration, is no less uncertain than the others.
        lacking = np.isnan(drawn)
        drawn[lacking] = rng.choice(drawn[~lacking], lacking.sum())
        return self._widening[hours] * autoregress(drawn - drawn.mean(), self.memory)

    def _thinning(self) -> Float[np.ndarray, " hours"]:
        """How many times larger each hour's variance is than that of the fitted hours, through absent neighbours."""
        predictors = self.predictors
        # The regression's many columns are reduced to one weight for each station.
        inputs = np.column_stack([predictors.scores, predictors.waves])[self.known]
        weights = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ self.expected[self.known])[0]
        variance = predictors.imputation.variance(weights[: predictors.scores.shape[1]])
        return 1 + np.maximum(variance - variance[self.known].mean(), 0) / self.regression.error**2

    def _choose_donors(self, hours: Int[np.ndarray, " days"]) -> None:
        """Each day draws from the quarter of the measured days that are nearest to it in level."""
        levels = (self.predictors.matrix @ self.regression.weights).reshape(-1, 24).mean(axis=1)
        donors = np.flatnonzero(hours >= min(MIN_DAY_HOURS, hours.max()))
        self._donors = donors[np.argsort(levels[donors])]
        self._choices = min(len(donors), max(20, len(donors) // 4))
        ranks = np.searchsorted(levels[self._donors], levels)
        self._first_donor = np.clip(ranks - self._choices // 2, 0, len(donors) - self._choices).repeat(24)


def autoregress(innovations: Float[np.ndarray, " steps"], memory: float) -> Float[np.ndarray, " steps"]:
    """Each value is its innovation plus `memory` times the value before. scipy.signal would take a second to import."""
    from_zero = pd.Series(np.concatenate([[0], innovations / (1 - memory)]))
    return from_zero.ewm(alpha=1 - memory, adjust=False).mean().to_numpy()[1:]
