"""Draw a channel's long gaps, such as the rest of a campaign's year, from a regression on its neighbours.

The autoregression knows how errors last for days. Over months, the relation to the neighbours itself moves, and the
way to learn by how much is to refit it with each neighbour in the site's place, which only a regression makes cheap.
So a draw is the regression, damped in seasons that were not measured, plus that drift, plus autoregressive residuals.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.linalg import solve_banded
from scipy.special import ndtri, stdtrit

from cgan_jax.air.filling.autoregression import Autoregression, Conditional
from cgan_jax.air.filling.regression import YEAR_HOURS, Predictors, Regression, Roots

# Multiples of these, less their whole parts, fill the unit cube of four dimensions evenly (Roberts' sequence).
EVEN_STEPS = 1.1673039782614187 ** -np.arange(1.0, 5)
DAMPING_DOUBT = 0.6  # the standard deviation of the seasons' damping, as a share of it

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


class SeasonalDamping:
    """How far each hour's season lies beyond those of the `known` hours.

    In a campaign's weeks, a street's pollution rises and falls with the network's, since the same wind clears both.
    From summer to winter the network doubles, and the street's share does not. One season cannot show that.
    """

    def __init__(self, predictors: Predictors, known: Bool[np.ndarray, " hours"]) -> None:
        self._level = predictors.mean_level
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

    def __init__(self, campaign: "Campaign", predictors: Predictors) -> None:
        self._campaign = campaign
        self._years, starts = np.unique(predictors.hours.year, return_index=True)
        self._spans = [slice(start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]
        mean = predictors.scores.mean(axis=1)
        level = mean / mean.std()
        self._terms = np.array([np.ones(len(level)), level, np.maximum(level - 1, 0)]).T

        neighbours = predictors.scores.shape[1]
        candidates = range(min(STAND_INS, neighbours)) if neighbours > 1 else []
        self.stand_ins = [found for station in candidates if (found := self._stand_in(predictors, station))]
        self._spreads = np.array([self._spread(year) for year in range(len(self._years))])
        excess = sum(each.leftover - 1 for each in self.stand_ins) + TYPICAL_WEIGHT * TYPICAL_WANDER**2
        self._wander_size = np.sqrt(max(excess, 0) / (len(self.stand_ins) + TYPICAL_WEIGHT))
        # The stand-ins' error outside the site's hours, as a multiple of that inside.
        self.error_elsewhere = np.sqrt(np.mean([each.total for each in self.stand_ins])) if self.stand_ins else np.nan

    def draw(self, start: Float[np.ndarray, " 4"], steps: int, rng: np.random.Generator) -> Float[np.ndarray, " hours"]:
        """The error so many even `steps` from a uniform `start`. Independent draws would leave the range to luck."""
        shares = np.clip((start + steps * EVEN_STEPS) % 1, 0.002, 0.998)
        return self._curve(shares[:-1]) + self._campaign.seasonal_error(shares[-1]) + self._wander(rng)

    def _curve(self, shares: Float[np.ndarray, " terms"]) -> Float[np.ndarray, " hours"]:
        """The error that uniform draws stand for. The same draws serve every year, since a site's faults last."""
        draws = stdtrit(FREEDOM, shares) * ndtri(0.95) / stdtrit(FREEDOM, 0.95)  # with a normal's 90% range
        return self._campaign.regression.error * self._along(WIDENING * (self._spreads @ draws))

    def _wander(self, rng: np.random.Generator) -> Float[np.ndarray, " hours"]:
        """The error within a year. It is slow, so it widens the range without making days rougher."""
        memory = np.exp(-1 / WANDER_DAYS)
        steps = rng.standard_normal(len(self._campaign.gaps) // 24 + 1)
        steps[1:] *= np.sqrt(1 - memory**2)
        # Solves x(t) - memory x(t-1) = step(t). Importing scipy.signal for `lfilter` would take most of a second.
        at_midnight = solve_banded((1, 0), np.outer([1, -memory], np.ones(len(steps))), steps)
        wander = (at_midnight[:-1, None] + np.diff(at_midnight)[:, None] * np.arange(24) / 24).ravel()
        for span in self._spans:
            if (gaps := self._campaign.gaps[span]).any():  # the curves already hold the error of a year's mean
                wander[span] -= wander[span][gaps].mean()
        return self._campaign.regression.error * self._wander_size * wander

    def _along(self, curves: Float[np.ndarray, "years terms"]) -> Float[np.ndarray, " hours"]:
        return np.concatenate([self._terms[span] @ curve for span, curve in zip(self._spans, curves, strict=True)])

    def _stand_in(self, predictors: Predictors, station: int) -> StandIn | None:
        campaign = self._campaign
        roots = predictors.roots[:, station]
        inputs, covered = predictors.without(station)
        usable = covered & np.isfinite(roots)
        inside, outside = usable & campaign.known, usable & campaign.gaps
        if len(np.unique(predictors.weeks[inside])) < MIN_WEEKS or outside.sum() < MIN_HOURS:
            return None
        fitted = Regression.fit(inputs, np.where(inside, roots, np.nan), predictors.weeks, [campaign.regression.ridge])
        expected = campaign.seasons.damping(predictors.values[:, station]) * (inputs @ fitted.weights)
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
        campaign = self._campaign
        curves = np.array([each.curves[year] for each in self.stand_ins]).reshape(-1, TERMS)
        curves = curves[np.isfinite(curves).all(axis=1)]

        # A typical offset grows with the years since the campaign.
        measured_years = self._years[[campaign.known[each].any() for each in self._spans]]
        years_away = np.abs(self._years[year] - measured_years).min()
        typical = TYPICAL_CURVE**2
        typical[0] *= years_away + 1

        covariance = (curves.T @ curves + TYPICAL_WEIGHT * np.diag(typical)) / (len(curves) + TYPICAL_WEIGHT)
        variances, axes = np.linalg.eigh(covariance)
        return axes * np.sqrt(variances) @ axes.T


class Campaign:
    """A site that lacks the hours of its long `gaps`, as after a campaign. It is fitted where `site` has a value.

    It keeps no predictors, since those of many stations together would fill the memory.
    """

    def __init__(
        self, predictors: Predictors, site: Float[np.ndarray, " hours"], gaps: Bool[np.ndarray, " hours"]
    ) -> None:
        self.site, self.gaps = site, gaps
        self.known = np.isfinite(site) & (predictors.measuring > 0)
        self._roots = Roots.of(site)
        self._measured = np.where(self.known, self._roots.take(site), np.nan)
        self.regression = Regression.fit(predictors.matrix, self._measured, predictors.weeks)
        self.seasons = SeasonalDamping(predictors, self.known)
        self._damping = self.seasons.damping(site)
        self._expected = self._damping * (predictors.matrix @ self.regression.weights)

    def explained(self, predictors: Predictors) -> float:
        """The share of what the site's daily profile leaves that the neighbours explain, in weeks left out."""
        profile = Regression.fit(predictors.waves, self._measured, predictors.weeks)
        return 1 - (self.regression.error / profile.error) ** 2

    def station_weights(self, predictors: Predictors) -> Float[np.ndarray, " stations"]:
        """How far the site's roots move with each neighbour's: the regression's columns, reduced to one for each."""
        inputs = np.column_stack([predictors.scores, predictors.waves])[self.known]
        weights = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ self._expected[self.known])[0]
        return weights[: len(predictors.spreads)] / predictors.spreads

    def seasonal_error(self, share: float) -> Float[np.ndarray, " hours"]:
        """The error of the damping that a uniform draw stands for, in roots."""
        return self._expected * (self._damping - 1) * DAMPING_DOUBT * ndtri(share)

    def draw(self, rng: np.random.Generator, shift: np.ndarray | float = 0.0) -> Float[np.ndarray, " gaps"]:
        """The values in the gaps, with their roots moved by `shift`. They join the measured hours without a jump."""
        roots, error = self._expected + shift, self.regression.error
        misses = (self._measured - roots)[:, None] / error
        roots[~self.known] += error * (self._residuals.mean(misses) + self._residuals.noise(rng))
        return self._roots.undo(roots[self.gaps])

    @cached_property
    def _residuals(self) -> Conditional:
        residuals = pd.DataFrame(self.regression.residuals / self.regression.error)
        scores, missing = residuals.interpolate(limit_direction="both").to_numpy(), ~self.known[:, None]
        model = Autoregression.fit(scores, missing, waves=np.ones_like(scores), kinds=np.zeros(1, int))
        return Conditional(model, missing)
