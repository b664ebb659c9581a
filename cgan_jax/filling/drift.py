"""How wrong a relation is outside the weeks that it was fitted in, learnt from neighbours that stand in for the site.

A relation from clean weeks misses winter's episodes by a slope, and not only by an offset. So each year's error is a
curve over the network's level: a constant, a slope, and a second slope above one standard deviation.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from cgan_jax.filling.regression import Regression
from cgan_jax.filling.relation import Relation, autoregress
from cgan_jax.filling.seasons import Seasons

STAND_INS = 24
TERMS = 3
MIN_WEEKS, MIN_HOURS = 3, 24  # that a stand-in needs inside the site's hours, and outside them
CURVE_RIDGE = 48.0  # in hours: a curve that rests on a few of them stays near zero
WANDER_DAYS = 21
# Now and then a site changes more than any neighbour did, as through roadworks, so the curves have Student's tails.
FREEDOM = 5
# The second slope also answers for a site's own peaks, which no curve follows. Chosen on Madrid's 2015 to 2018.
WIDENING = np.array([0.92, 0.92, 1.5])
# With few stand-ins, the spread leans on a typical one, which has the weight of so many. The unit is the hourly error.
TYPICAL_CURVE, TYPICAL_WANDER, TYPICAL_WEIGHT = np.array([0.35, 0.2, 0.3]), 0.45, 2


class StandIn(NamedTuple):
    """The misses of a neighbour that was fitted on the site's hours alone, in units of its hourly error there."""

    curves: Float[np.ndarray, "years terms"]  # NaN in a year that cannot tell
    leftover: float  # the variance about the curves
    total: float  # the mean square


class Drift:
    """Plausible errors of a relation at each hour, in its roots."""

    def __init__(self, relation: Relation, seasons: Seasons) -> None:
        self._relation, self._seasons = relation, seasons
        predictors = relation.predictors
        self._years, starts = np.unique(predictors.hours.year, return_index=True)
        self._spans = [slice(start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]
        self._filled = predictors.covered & ~relation.known
        mean = predictors.scores.mean(axis=1)
        level = mean / mean[predictors.covered].std()
        self._terms = np.array([np.ones(len(level)), level, np.maximum(level - 1, 0)]).T

        neighbours = predictors.scores.shape[1]
        candidates = range(min(STAND_INS, neighbours)) if neighbours > 1 else []
        self.stand_ins = [found for found in map(self._stand_in, candidates) if found is not None]
        self._spreads = np.array([self._spread(year) for year in range(len(self._years))])
        excess = sum(each.leftover - 1 for each in self.stand_ins) + TYPICAL_WEIGHT * TYPICAL_WANDER**2
        self._wander_size = np.sqrt(max(excess, 0) / (len(self.stand_ins) + TYPICAL_WEIGHT))

    @property
    def error_elsewhere(self) -> float:
        """The stand-ins' error outside the site's hours, as a multiple of that inside. NaN if there are none."""
        return float(np.sqrt(np.mean([each.total for each in self.stand_ins]))) if self.stand_ins else np.nan

    def curve(self, shares: Float[np.ndarray, " terms"]) -> Float[np.ndarray, " hours"]:
        """The error that uniform draws stand for. The same draws serve every year, since a site's faults last."""
        draws = stdtrit(FREEDOM, shares) * ndtri(0.95) / stdtrit(FREEDOM, 0.95)  # with a normal's 90% range
        return self._relation.regression.error * self._along(WIDENING * (self._spreads @ draws))

    def wander(self, rng: np.random.Generator) -> Float[np.ndarray, " hours"]:
        """The error within a year. It is slow, so it widens the range without making days rougher."""
        memory = np.exp(-1 / WANDER_DAYS)
        steps = rng.standard_normal(len(self._filled) // 24 + 1)
        steps[1:] *= np.sqrt(1 - memory**2)
        at_midnight = autoregress(steps, memory)
        wander = (at_midnight[:-1, None] + np.diff(at_midnight)[:, None] * np.arange(24) / 24).ravel()
        for span in self._spans:
            if self._filled[span].any():  # the curves already hold the error of a year's mean
                wander[span] -= wander[span][self._filled[span]].mean()
        return self._relation.regression.error * self._wander_size * wander

    def _along(self, curves: Float[np.ndarray, "years terms"]) -> Float[np.ndarray, " hours"]:
        return np.concatenate([self._terms[span] @ curve for span, curve in zip(self._spans, curves, strict=True)])

    def _stand_in(self, station: int) -> StandIn | None:
        relation, predictors = self._relation, self._relation.predictors
        roots = predictors.roots[:, station]
        inputs, covered = predictors.without(station)
        usable = covered & np.isfinite(roots)
        inside, outside = usable & relation.known, usable & ~relation.known
        if len(np.unique(predictors.weeks[inside])) < MIN_WEEKS or outside.sum() < MIN_HOURS:
            return None
        fitted = Regression.fit(inputs, np.where(inside, roots, np.nan), predictors.weeks, [relation.regression.ridge])
        expected = self._seasons.damping(predictors.values[:, station]) * (inputs @ fitted.weights)
        misses = (roots - expected) / fitted.error

        curves = np.full((len(self._years), TERMS), np.nan)
        for year, span in enumerate(self._spans):
            terms, missed = self._terms[span][outside[span]], misses[span][outside[span]]
            if len(missed) >= MIN_HOURS:
                curves[year] = np.linalg.solve(terms.T @ terms + CURVE_RIDGE * np.eye(TERMS), terms.T @ missed)
        leftovers = misses - self._along(np.nan_to_num(curves))
        return StandIn(curves, np.mean(leftovers[outside] ** 2), np.mean(misses[outside] ** 2))

    def _spread(self, year: int) -> Float[np.ndarray, "terms terms"]:
        """The square root of the covariance of one year's curves about zero: an error may have either sign."""
        relation, span = self._relation, self._spans[year]
        curves = np.array([each.curves[year] for each in self.stand_ins]).reshape(-1, TERMS)
        curves = curves[np.isfinite(curves).all(axis=1)]

        # A typical offset grows with the years since the campaign, and where neighbours are absent.
        measured_years = self._years[[relation.known[each].any() for each in self._spans]]
        years_away = np.abs(self._years[year] - measured_years).min()
        thinning = relation.thinning[span][relation.predictors.covered[span]]
        typical = TYPICAL_CURVE**2
        typical[0] *= years_away + (thinning.mean() if len(thinning) else 1)

        covariance = (curves.T @ curves + TYPICAL_WEIGHT * np.diag(typical)) / (len(curves) + TYPICAL_WEIGHT)
        variances, axes = np.linalg.eigh(covariance)
        return axes * np.sqrt(variances) @ axes.T
