"""A site's relation to its control stations.

`fill`'s joint model cannot serve here. It bridges a gap from both of its ends, which would carry the change back into
the time before the date, and it would need a fit for every site of a network. So an absent station is estimated from
the same hour alone. The site's residuals are those of whole measured days, whose peaks the counts of exceedances need.
"""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.channel import MIN_DAY_HOURS
from cgan_jax.air.filling.regression import Predictors, Regression, Roots, autoregress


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


class ControlPredictors(Predictors):
    """The first `learnt_hours` owe nothing to the hours after them."""

    def __init__(self, stations: pd.DataFrame, calendar: Calendar, learnt_hours: int | None = None) -> None:
        values, learnt = stations.to_numpy(), slice(learnt_hours)
        scale = Roots.of(values[learnt])
        self.imputation = Imputation(scale.take(values), learnt)
        covered = np.isfinite(values).any(axis=1, keepdims=True)
        completed = np.where(covered, scale.undo(self.imputation.completed()), np.nan)
        super().__init__(stations, completed, calendar, learnt_hours)


class Relation:
    """Fitted on the hours at which `site` has a value. `expected`, `noise` and `measured` are in its `roots`."""

    def __init__(self, predictors: ControlPredictors, site: Float[np.ndarray, " hours"]) -> None:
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
        variance = self.predictors.imputation.variance(self.predictors.station_weights(self.expected, self.known))
        return 1 + np.maximum(variance - variance[self.known].mean(), 0) / self.regression.error**2

    def _choose_donors(self, hours: Int[np.ndarray, " days"]) -> None:
        """Each day draws from the quarter of the measured days that are nearest to it in level."""
        levels = (self.predictors.matrix @ self.regression.weights).reshape(-1, 24).mean(axis=1)
        donors = np.flatnonzero(hours >= min(MIN_DAY_HOURS, hours.max()))
        self._donors = donors[np.argsort(levels[donors])]
        self._choices = min(len(donors), max(20, len(donors) // 4))
        ranks = np.searchsorted(levels[self._donors], levels)
        self._first_donor = np.clip(ranks - self._choices // 2, 0, len(donors) - self._choices).repeat(24)
