"""Members of a site's missing hours: the regression, plus whole days of residuals, plus a slow drift."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cgan_jax.errors import UserError
from cgan_jax.filling.neighbours import Network
from cgan_jax.filling.regression import Imputation, Regression, daily_waves, features
from cgan_jax.records.calendar import Calendar, week_numbers
from cgan_jax.records.record import MIN_DAY_HOURS

MIN_EXPLAINED = 0.2
MIN_DONOR_DAYS = 10
STAND_INS, REFITS = 24, 100
WANDER_HOURS = 24 * 21
# With few neighbours to learn the drift from, it leans on a typical one, in units of the hourly error.
TYPICAL_DRIFT, TYPICAL_WEIGHT = 0.35, 2


def _origin(values: np.ndarray) -> np.ndarray:
    """A cube root is steep at zero, so values are moved clear of it."""
    return np.minimum(np.nanquantile(values, 0.001, axis=0), 0) - 0.05 * np.nanstd(values, 0)


class Drift(NamedTuple):
    """How far a site strays from a relation fitted in other weeks: standard deviations, in roots."""

    yearly: np.ndarray  # of the mean of each hour's year
    weekly: float  # within a year, beyond the residuals


class Rebuilder:
    def __init__(self, network: Network, calendar: Calendar) -> None:
        hours, stations = network.site.index, network.stations.to_numpy()
        self.site, self.years, self.weeks = network.site.to_numpy(), hours.year.to_numpy(), week_numbers(hours)
        self.origin = _origin(self.site)
        self.roots, self.station_roots = np.cbrt(self.site - self.origin), np.cbrt(stations - _origin(stations))
        self.imputation = Imputation(self.station_roots)
        self.covered, self.scores = np.isfinite(stations).any(1), self.imputation.scores
        self.waves = daily_waves(np.repeat(calendar.labels(hours[::24]) % 2, 24))
        self.inputs = features(self.scores, self.covered, self.waves)
        self.known = np.isfinite(self.site) & self.covered
        self.regression = self._fit(self.inputs, self.roots, self.known)
        self.explained = 1 - (self.regression.error / self._fit(self.waves, self.roots, self.known).error) ** 2
        if not self.explained >= MIN_EXPLAINED:
            raise UserError(
                f"The neighbours explain {max(0, self.explained):.0%} of what the site's daily profile leaves, and "
                f"{MIN_EXPLAINED:.0%} is needed. Give nearer stations, on the site's clock."
            )
        if _donor_days(self.regression).sum() < MIN_DONOR_DAYS:
            raise UserError(
                f"The site needs {MIN_DONOR_DAYS} days with {MIN_DAY_HOURS} hours that neighbours measured too."
            )

    def _fit(self, inputs: np.ndarray, roots: np.ndarray, hours: np.ndarray) -> Regression:
        return Regression.fit(inputs, np.where(hours, roots, np.nan), self.weeks)

    @cached_property
    def unseen(self) -> np.ndarray:
        """Each hour's variance from absent neighbours, beyond that of the fitted hours, in squared hourly errors."""
        expected = self.inputs @ self.regression.weights()
        weights = np.linalg.lstsq(np.column_stack([self.scores, self.waves])[self.covered], expected[self.covered])[0]
        variance = self.imputation.variance(weights[: self.scores.shape[1]])
        return np.maximum(variance - variance[self.known].mean(), 0) / self.regression.error**2

    @cached_property
    def drift(self) -> Drift:
        """Each neighbour stands in for the site. It is fitted on the site's hours, and its others show the error."""
        years, biases, variances = np.unique(self.years), [], []
        for k in range(min(STAND_INS, self.scores.shape[1]) if self.scores.shape[1] > 1 else 0):
            roots, others = self.station_roots[:, k], np.isfinite(np.delete(self.station_roots, k, 1)).any(1)
            if len(set(self.weeks[self.known & others & np.isfinite(roots)])) < 3:
                continue
            inputs = features(np.delete(self.scores, k, 1), others, self.waves)
            fitted = self._fit(inputs, roots, self.known & others)
            missed = pd.Series((roots - inputs @ fitted.weights()) / fitted.error).where(others & ~self.known)
            by_year = missed.groupby(self.years)
            biases.append(by_year.mean().where(by_year.count() >= 24))
            variances.append((missed - by_year.transform("mean")).var())

        away = np.abs(years[:, None] - np.unique(self.years[self.known])).min(1)
        squares, excess = pd.DataFrame(biases, columns=years, dtype=float) ** 2, pd.Series(variances, dtype=float) - 1
        thinning = 1 + pd.Series(self.unseen).where(self.covered).groupby(self.years).mean().fillna(0).to_numpy()
        yearly, weekly = (
            (found.sum() + TYPICAL_WEIGHT * typical) / (found.count() + TYPICAL_WEIGHT)
            for found, typical in ((squares, TYPICAL_DRIFT**2 * (away + thinning)), (excess, TYPICAL_DRIFT**2))
        )
        # The stand-ins' errors include that of the fit, which each member draws for itself.
        error, rng = self.regression.error, np.random.default_rng(0)
        refits = np.cov([self.regression.weights(rng) for _ in range(REFITS)], rowvar=False)
        weekly -= np.sum(refits * np.cov(self.inputs[self.covered], rowvar=False)) / error**2
        return Drift(error * np.sqrt(yearly.to_numpy())[self.years - years[0]], error * np.sqrt(max(weekly, 0)))

    def central(self, rng: np.random.Generator) -> np.ndarray:
        """As rough as a member, but with the best fit and no drift."""
        return self._series(self.regression, self.inputs @ self.regression.weights(), self.roots, rng)

    def member(self, rng: np.random.Generator) -> np.ndarray:
        # The wander is slow, so it widens the range without making days rougher.
        memory = np.exp(-1 / WANDER_HOURS)
        steps = np.sqrt(1 - memory**2) * rng.standard_normal(len(self.site))
        wander, _ = lfilter([1], [1, -memory], steps, zi=rng.standard_normal(1))
        drift = self.drift.yearly * rng.standard_normal() + self.drift.weekly * wander
        return self._series(self.regression, self.inputs @ self.regression.weights(rng) + drift, self.roots, rng)

    def hidden_members(self, hidden: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Members of the `hidden` hours, [count, hours], from a fit that has not seen them."""
        fitted, roots = self._fit(self.inputs, self.roots, self.known & ~hidden), np.where(hidden, np.nan, self.roots)
        return np.array(
            [self._series(fitted, self.inputs @ fitted.weights(rng), roots, rng)[hidden] for _ in range(count)]
        )

    def _series(
        self, fitted: Regression, expected: np.ndarray, roots: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        noise, memory = _residual_days(fitted, expected, rng)
        simulated = np.where(self.covered, expected + np.sqrt(1 + self.unseen) * noise, np.nan)
        simulated += _bridge(roots - simulated, memory)
        return np.where(np.isfinite(roots), self.site, simulated**3 + self.origin)


def _donor_days(fitted: Regression) -> np.ndarray:
    return np.isfinite(fitted.residuals).reshape(-1, 24).sum(1) >= MIN_DAY_HOURS


def _residual_days(fitted: Regression, expected: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Residuals for every hour, each day's from a measured day of like level; and their hour-to-hour correlation."""
    now, before = fitted.residuals, np.roll(fitted.residuals, 1)
    memory = float(np.clip(np.nanmean(now * before) / fitted.error**2, 0.01, 0.99))
    # Days are drawn as innovations and filtered again, so that one runs into the next without a jump.
    innovations = (now - memory * before).reshape(-1, 24)
    levels, donors = expected.reshape(-1, 24).mean(1), np.flatnonzero(_donor_days(fitted))
    donors = donors[np.argsort(levels[donors])]
    window = min(len(donors), max(20, len(donors) // 4))
    lowest = np.clip(np.searchsorted(levels[donors], levels) - window // 2, 0, len(donors) - window)
    drawn = innovations[donors[lowest + rng.integers(window, size=len(levels))]].ravel()
    # An hour that its day lacks, as at a nightly calibration, is no less uncertain than the others.
    lacking = np.isnan(drawn)
    drawn[lacking] = rng.choice(drawn[~lacking], lacking.sum())
    return lfilter([1], [1, -memory], drawn - drawn.mean()), memory


def _bridge(misses: np.ndarray, memory: float) -> np.ndarray:
    """Carry the misses at the measured hours into each gap from both ends, as an AR(1) process would."""
    known, hours = np.flatnonzero(np.isfinite(misses)), np.arange(len(misses))
    places, values = np.r_[-np.inf, known, np.inf], np.r_[0, misses[known], 0]
    after = np.searchsorted(places, hours)
    left, right = memory ** (hours - places[after - 1]), memory ** (places[after] - hours)
    return (left * (1 - right**2) * values[after - 1] + right * (1 - left**2) * values[after]) / (
        1 - (left * right) ** 2
    )
