"""Draw the missing hours of all channels together: slow curves, and the autoregression about them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.ndimage import gaussian_filter1d

from cgan_jax.air.calendar import harmonics
from cgan_jax.air.filling.autoregression import Autoregression, Conditional, Scores
from cgan_jax.air.filling.regression import YEAR_HOURS, Roots

ROUNDS = 4
LEVEL_DAYS, OFFSET_DAYS = (30.0,), (30.0, 4.0)  # the widths over which the slow curves are smoothed, each in turn
SPELL_DAYS = (4.0,)
WIDENING = 1.5  # smoothing hides a part of a curve's spread. Chosen on gaps planted in Madrid's 2015 and 2016
SHRINKAGE = 0.1  # with this share of the hours around it measured, a slow curve goes half way to them
HARMONIC_HOURS = 0.6 * YEAR_HOURS  # measured ones, for each harmonic of the yearly cycle
FIT_SEED = 0  # the fit is the same whatever the members' seed

Missing = Float[np.ndarray, " missing"]  # in the order of `values[missing]`


class JointModel:
    """Fitted by stochastic EM: fit to the completed table, draw its missing hours anew, and repeat.

    Args:
        values: Whole days, with NaN where an hour is missing.
        waves: The columns of the daily profile.
        kinds: The same number, from 0 up, for the channels of one quantity.
    """

    def __init__(
        self, values: Scores, waves: Float[np.ndarray, "hours waves"], kinds: Int[np.ndarray, " channels"]
    ) -> None:
        self.missing = missing = np.isnan(values)
        self.hours, self.channels = np.nonzero(missing)
        self._kinds, self._of_kind = kinds, np.eye(kinds.max() + 1)[kinds]
        scores = self._standardised(values)
        scores[missing] = self._straight_lines(scores)[missing]

        rng, means = np.random.default_rng(FIT_SEED), []
        self._variance = np.ones(len(scores))
        for _ in range(ROUNDS - 1):
            gaps, mean = self._fit(scores, waves)
            scores[missing] = mean + gaps.noise(rng)
            means.append(mean)
            del gaps  # or two factors would be in memory at once
        self._gaps, mean = self._fit(scores, waves)
        # Each fit owes a little to the luck of its draw, and the first to straight lines.
        self._mean = np.mean([*means[1:], mean], axis=0)

    def noise(self, rng: np.random.Generator) -> Missing:
        """How one draw differs from the mean, for `values`."""
        return self._gaps.noise(rng) + sum(curve.error(rng) for curve in self._curves)

    def values(self, noise: Missing | float = 0.0) -> Missing:
        """In the channels' own units. With no noise, these are the medians."""
        return self._roots.undo(self._centres + self.scales * (self._mean + noise))

    def _standardised(self, values: Scores) -> Scores:
        """Roots about each channel's own centre. A kind has one scale, so that its stations stay comparable."""
        transform = Roots.of(values)
        roots = transform.take(values)
        centres = np.nanmean(roots, axis=0)
        scales = np.sqrt(self._mean_of_kinds(np.nanvar(roots, axis=0)) + 1e-12)[self._kinds]
        self._roots = Roots(transform.origin[self.channels])
        self._centres, self.scales = centres[self.channels], scales[self.channels]
        return np.ascontiguousarray((roots - centres) / scales)

    def _mean_of_kinds(self, table: np.ndarray) -> np.ndarray:
        return table @ (self._of_kind / self._of_kind.sum(axis=0))

    def _straight_lines(self, scores: Scores) -> Scores:
        """The first guess: through each kind's mean, and through each channel's difference from it."""
        measuring = ~self.missing @ self._of_kind
        means = np.nan_to_num(scores) @ self._of_kind / np.where(measuring > 0, measuring, np.nan)
        level = _interpolated(means)[:, self._kinds]
        return level + _interpolated(scores - level)

    def _fit(self, scores: Scores, waves: np.ndarray) -> tuple[Conditional, Missing]:
        slow = self._fit_slow_curves(scores)
        quick = scores - slow
        model = Autoregression.fit(quick, self.missing, waves, self._kinds, self._variance)
        gaps, self._variance = Conditional(model, self.missing), model.variance
        return gaps, slow[self.missing] + gaps.mean(quick)

    def _fit_slow_curves(self, scores: Scores) -> Scores:
        """Each kind's level through the seasons, plus each channel's offset from its kind."""
        self._curves: list[SlowCurve] = []
        means, covered = self._mean_of_kinds(scores), ~self.missing @ self._of_kind > 0
        level = _yearly_cycles(means, covered)
        level += self._smooth(means - level, covered, self._kinds[self.channels], LEVEL_DAYS)
        # The weather's spells outlast the autoregression's memory. Their curve would not better the median, and so
        # serves only for its error, where a kind has no station left.
        self._smooth(means - level, covered, self._kinds[self.channels], SPELL_DAYS)
        apart = scores - means[:, self._kinds]
        usual = apart.mean(axis=0, where=~self.missing)
        return level[:, self._kinds] + usual + self._smooth(apart - usual, ~self.missing, self.channels, OFFSET_DAYS)

    def _smooth(self, table: np.ndarray, known: np.ndarray, columns: np.ndarray, widths: Sequence[float]) -> np.ndarray:
        """The sum of a curve of each width, each through what those before it leave."""
        left, shares = _daily(table * known), _daily(known)
        total = np.zeros_like(left)
        for days in widths:
            self._curves.append(SlowCurve(left - shares * total, known, shares, days, (self.hours, columns)))
            total += self._curves[-1].daily
        noons = 24 * np.arange(len(total)) + 11.5
        return np.column_stack([np.interp(np.arange(len(table)), noons, column) for column in total.T])


class SlowCurve:
    """A smooth curve through each column's known hours. It returns to zero in a gap much longer than its width.

    Args:
        sums: Each day's sum of its known hours, over 24.
        known: Which hours those are.
        shares: Each day's share of known hours.
        days: The width.
        places: The hours and columns at which `error` is wanted.
    """

    def __init__(
        self,
        sums: Float[np.ndarray, "days columns"],
        known: Bool[np.ndarray, "hours columns"],
        shares: Float[np.ndarray, "days columns"],
        days: float,
        places: tuple[np.ndarray, np.ndarray],
    ) -> None:
        sums, shares = (gaussian_filter1d(table, days, axis=0, mode="constant") for table in (sums, shares))
        self.daily = sums / (shares + SHRINKAGE)
        self._spread = WIDENING * np.sqrt(np.sum(sums**2 / (shares + 1e-9), axis=0) / shares.sum(axis=0))
        self._known, self._places, self._span = known, places, 2 * 24 * days

    def error(self, rng: np.random.Generator) -> Missing:
        """A draw of how the true curve strays from this one: not at all at a gap's edge, and most in its middle."""
        knots = rng.standard_normal((int(len(self._known) / self._span) + 2) * self._known.shape[1])
        place, from_before, from_after = self._between_knots
        return from_before * knots[place] + from_after * knots[place + self._known.shape[1]]

    @cached_property
    def _between_knots(self) -> tuple[np.ndarray, Missing, Missing]:
        hours, columns = self._places
        before, after = (np.exp(-2 * distance[hours, columns] / self._span) for distance in distances(self._known))
        # The variance of an Ornstein-Uhlenbeck process that is known at both ends.
        doubt = self._spread[columns] * np.sqrt((1 - before) * (1 - after) / (1 - before * after + 1e-12))
        knot, share = np.divmod(hours / self._span, 1)
        return knot.astype(int) * self._known.shape[1] + columns, doubt * np.sqrt(1 - share), doubt * np.sqrt(share)


def distances(known: Bool[np.ndarray, "hours columns"]) -> tuple[np.ndarray, np.ndarray]:
    """The hours since each column was last known, and until it next is. Infinite where it never was, or will be."""
    hours = np.arange(len(known))[:, None]
    last = np.maximum.accumulate(np.where(known, hours, -np.inf))
    following = np.minimum.accumulate(np.where(known, hours, np.inf)[::-1])[::-1]
    return hours - last, following - hours


def _daily(table: np.ndarray) -> np.ndarray:
    return table.reshape(-1, 24, table.shape[1]).mean(axis=1)


def _interpolated(table: np.ndarray) -> np.ndarray:
    return pd.DataFrame(table).interpolate(limit_direction="both").to_numpy()


def _yearly_cycles(table: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each column's mean and up to two harmonics, as far as its known hours can tell them."""
    turns, cycles = np.arange(len(table)) / (YEAR_HOURS + 6), []
    for column, rows in zip(table.T, known.T, strict=True):
        of_year = len(np.unique(np.flatnonzero(rows) % YEAR_HOURS))  # three summers say nothing of a winter
        count = min(2, int(rows.sum() // HARMONIC_HOURS)) if of_year >= HARMONIC_HOURS else 0
        waves = np.column_stack([np.ones(len(table)), harmonics(turns, count)])
        cycles.append(waves @ np.linalg.lstsq(waves[rows], column[rows])[0])
    return np.column_stack(cycles)
