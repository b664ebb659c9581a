"""Draw a site's missing hours, and check the draws on measured weeks that are hidden from them.

A draw is the regression on the neighbours, damped in seasons that were not measured, plus whole days of residuals and a
drift: the error that a regression makes outside the weeks that it was fitted in.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.special import ndtri, stdtrit

from cgan_jax.analyses.filling.regression import YEAR_HOURS, Predictors, Regression, Relation, autoregress
from cgan_jax.data.calendar import SEASONS, Calendar

# Multiples of these, less their whole parts, fill the unit cube of four dimensions evenly (Roberts' sequence).
EVEN_STEPS = 1.1673039782614187 ** -np.arange(1.0, 5)
DAMPING_DOUBT = 0.6  # the standard deviation of the seasons' damping, as a share of it
MEMBER_STREAM, DRIFT_STREAM = 0, 3

SEASON_HOURS = 24 * 28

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

CHECK_MEMBERS, FOLDS = 60, 4
MIN_SEASON_HOURS = 24 * 14


class SeasonalDamping:
    """How far each hour's season lies beyond those of the `known` hours.

    In a campaign's weeks, a street's pollution rises and falls with the network's, since the same wind clears both.
    From summer to winter the network doubles, and the street's share does not. One season cannot show that.
    """

    def __init__(self, predictors: Predictors, known: Bool[np.ndarray, " hours"]) -> None:
        self._level = predictors.mean_level()
        self._known = known
        self._beyond = np.ones(len(known))
        level = pd.Series(self._level)
        monthly = level.rolling(SEASON_HOURS, center=True, min_periods=1).mean()
        if monthly.min() > 0:  # or else it is no amount, and has no shares
            season = (monthly / _whole_year_around(level)).fillna(1).to_numpy()
            self._beyond = season / np.clip(season, season[known].min(), season[known].max())

    def damping(self, station: Float[np.ndarray, " hours"]) -> Float[np.ndarray, " hours"]:
        """The factor for a station's expected cube roots that holds its excess over the network, if any, steady."""
        hours = self._known & np.isfinite(station)
        own, network = station[hours].mean(), self._level[hours].mean()
        local_share = 1 - network / own if own > network > 0 else 0.0
        return np.cbrt(1 - local_share + local_share / self._beyond)


def _whole_year_around(level: pd.Series) -> np.ndarray:
    """The mean of the nearest twelve months, so that a trend is not taken for a season."""
    window = min(YEAR_HOURS, len(level))
    ending = level.rolling(window, min_periods=1).mean().to_numpy()
    return ending[np.clip(np.arange(len(level)) + window // 2, window - 1, len(level) - 1)]


class StandIn(NamedTuple):
    """The misses of a neighbour that was fitted on the site's hours alone, in units of its hourly error there."""

    curves: Float[np.ndarray, "years terms"]  # NaN in a year that cannot tell
    leftover: float  # the variance about the curves
    total: float  # the mean square


class Drift:
    """Plausible errors of a relation at each hour, in its roots, learnt from neighbours that stand in for the site.

    A relation from clean weeks misses winter's episodes by a slope, and not only by an offset. So each year's error is
    a curve over the network's level: a constant, a slope, and a second slope above one standard deviation.
    """

    def __init__(self, relation: Relation, seasons: SeasonalDamping) -> None:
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


class GapSampler:
    """Fillings of the hours at which `site` is NaN. An hour that no neighbour covers stays so."""

    def __init__(self, predictors: Predictors, site: Float[np.ndarray, " hours"]) -> None:
        self.site = site
        self.relation = Relation(predictors, site)
        self._seasons = SeasonalDamping(predictors, self.relation.known)
        self._damping = self._seasons.damping(site)
        self._expected = self._damping * self.relation.expected
        self._bridge = AR1Bridge(self.relation.known, self.relation.memory)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.relation, self._seasons)

    def central(self, rng: np.random.Generator, shift: np.ndarray | float = 0.0) -> Float[np.ndarray, " hours"]:
        """As rough as a member, but with no drift, unless a `shift` of the roots is given."""
        roots = self._expected + shift + self.relation.noise(rng)
        roots += self._bridge.carry(self.relation.measured - roots)
        return np.where(np.isnan(self.site), self.relation.roots.undo(roots), self.site)

    def lasting_error(self, seed: int, number: int) -> Float[np.ndarray, " hours"]:
        """In roots. Independent draws would leave the range of a hundred members to luck."""
        start = np.random.default_rng([seed, DRIFT_STREAM]).random(len(EVEN_STEPS))
        shares = np.clip((start + number * EVEN_STEPS) % 1, 0.002, 0.998)
        of_seasons = self._expected * (self._damping - 1) * DAMPING_DOUBT * ndtri(shares[-1])
        return self.drift.curve(shares[:-1]) + of_seasons

    def member(self, seed: int, number: int) -> Float[np.ndarray, " hours"]:
        """It depends on the seed and its own number alone."""
        rng = np.random.default_rng([seed, MEMBER_STREAM, number])
        return self.central(rng, shift=self.lasting_error(seed, number) + self.drift.wander(rng))


class AR1Bridge:
    """Carries the misses at the `known` hours into each gap from both ends, as an AR(1) process would."""

    def __init__(self, known: np.ndarray, memory: float) -> None:
        self._known = np.flatnonzero(known)
        hours = np.arange(len(known))
        places = np.r_[-np.inf, self._known, np.inf]
        self._next = np.searchsorted(places, hours)
        left = memory ** (hours - places[self._next - 1])
        right = memory ** (places[self._next] - hours)
        both = 1 - (left * right) ** 2
        self._from_left = left * (1 - right**2) / both
        self._from_right = right * (1 - left**2) / both

    def carry(self, misses: Float[np.ndarray, " hours"]) -> Float[np.ndarray, " hours"]:
        ends = np.concatenate([[0], misses[self._known], [0]])
        return self._from_left * ends[self._next - 1] + self._from_right * ends[self._next]


class CrossValidation(NamedTuple):
    """The first five figures speak for the seasons that were measured, and not for the `unseen_seasons`."""

    hours: int
    rmse: float
    bias: float
    coverage: float  # of the 90% range
    width: float
    unseen_seasons: tuple[str, ...]  # with under two measured weeks
    error_elsewhere: float  # how many times larger the neighbours' error was outside the measured hours; or NaN


def cross_validate(sampler: GapSampler, calendar: Calendar, floor: float, rng: np.random.Generator) -> CrossValidation:
    """A quarter of the measured weeks is hidden at a time, in one block."""
    predictors, known = sampler.relation.predictors, sampler.relation.known
    weeks = np.unique(predictors.weeks[known])
    parts = []
    for block in np.array_split(weeks, min(FOLDS, len(weeks))):
        hidden = known & np.isin(predictors.weeks, block)
        blind = GapSampler(predictors, np.where(hidden, np.nan, sampler.site))
        members = np.maximum([blind.central(rng)[hidden] for _ in range(CHECK_MEMBERS)], floor)
        low, high = np.quantile(members, [0.05, 0.95], axis=0, method="weibull")
        parts.append([sampler.site[hidden], members.mean(axis=0), low, high])
    truth, guess, low, high = np.concatenate(parts, axis=1)

    season = np.repeat(calendar.labels(predictors.hours[::24]) // 2, 24)
    measured_hours = np.bincount(season[known], minlength=len(SEASONS))
    to_fill = np.unique(season[predictors.covered & ~known])
    return CrossValidation(
        hours=len(truth),
        rmse=float(np.sqrt(np.mean((guess - truth) ** 2))),
        bias=float(np.mean(guess - truth)),
        coverage=float(np.mean((low <= np.maximum(truth, floor)) & (truth <= high))),
        width=float(np.mean(high - low)),
        unseen_seasons=tuple(SEASONS[each] for each in to_fill if measured_hours[each] < MIN_SEASON_HOURS),
        error_elsewhere=sampler.drift.error_elsewhere,
    )
