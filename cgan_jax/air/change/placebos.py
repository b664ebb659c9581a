"""The change after a date, and its interval from placebo dates.

A site drifts against any expectation. So the change is the ratio of measured to expected after the date, over that
ratio in the year before. The same figure at dates when nothing happened shows how large it comes out by drift alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from cgan_jax.air.change.periods import MIN_DAYS_BEFORE, QUARTER_DAYS, YEAR_DAYS, Periods
from cgan_jax.air.change.regression import LEAST_SHARE
from cgan_jax.air.change.site import MIN_SHARE, covered
from cgan_jax.errors import UserError

MIN_ROOM_DAYS = 182  # over which the placebos' first days must spread
MIN_PLACEBOS = 13
ROUNDING = 1e-6  # the least error of a logarithm, so that a constant record has no clear change


@dataclass(frozen=True, eq=False)
class Change:
    """Means in the record's unit. `low` to `high` is the 90% interval of the change.

    A mean below zero, as an analyser's noise can give, has no change in per cent.
    """

    measured: float
    expected: float
    change: float
    low: float
    high: float
    change_percent: float | None
    low_percent: float | None
    high_percent: float | None

    @property
    def clear(self) -> bool:
        """Whether the interval excludes zero."""
        return not self.low <= 0 <= self.high


class PlaceboTest:
    """Of `days` that have a `measured` and an `expected` mean, and the `hours` behind them.

    `others` has the like ratios of control stations, from the date up to each later day.
    """

    def __init__(self, days: pd.DataFrame, periods: Periods, others: pd.DataFrame | None = None) -> None:
        self.periods, self._others = periods, others
        sums = days[["measured", "expected"]].mul(days["hours"], axis=0).fillna(0).to_numpy().T
        is_covered = covered(days["measured"])
        self._learnt = np.vstack([sums, is_covered])[:, periods.learnt]
        self._learnt_days = max(MIN_DAYS_BEFORE, int(is_covered[periods.learnt].sum()))
        self._covered_after = is_covered[periods.after]
        self._years = self._ratios(np.ones(YEAR_DAYS))
        hours = days["hours"].to_numpy()[periods.after]
        self._means_after = sums[:, periods.after].sum(axis=1) / hours.sum()
        self.days = int(np.flatnonzero(hours)[-1]) + 1  # from the date to the last day that has a mean
        self.level = float(self._years[-1])  # measured over expected, in the year before

    def change(self) -> Change:
        measured, expected = self._means_after * [1, self.level]
        expectations = expected * np.exp(self.margin(self.days) * np.array([0, 1, -1]))
        changes = measured - expectations
        percents = (100 * changes / expectations).tolist() if measured >= 0 else [None] * 3
        return Change(float(measured), float(expected), *changes.tolist(), *percents)

    def margin(self, days: int) -> float:
        """Half the 90% interval of the logarithm of the ratio, for the first `days` after the date."""
        ratios, placebo_days = self._placebos(days)[2], self._placebo_days(days)
        if len(ratios) < MIN_PLACEBOS:
            raise UserError(
                f"The years before {self.periods.since.date()} have too many gaps for the placebo dates that give "
                "the interval. Give more of them."
            )
        # About zero, not about their mean: a trend that was under way is no effect either.
        error = np.sqrt(np.mean(np.log(ratios) ** 2))
        # A period longer than any placebo lies further from its year before, and a trend's error grows as that does.
        error *= (YEAR_DAYS + days) / (YEAR_DAYS + placebo_days)
        # Small placebos were partly luck, if the control stations scatter more. That then counts as much as they do.
        error = max(error, np.sqrt((error**2 + self._scatter_of_others(days) ** 2) / 2), ROUNDING)
        # Placebos that overlap, or lie in one quarter, share most of their error.
        freedom = self._learnt_days / max(placebo_days, QUARTER_DAYS)
        return float(error * stdtrit(freedom, 0.95))

    def table(self) -> pd.DataFrame:
        """The placebos of the whole period."""
        starts, is_late, ratios = self._placebos(self.days)
        columns = {
            "start": self.periods.dates[self.periods.learnt][starts],
            "days": self._placebo_days(self.days),
            "compared_with": np.where(is_late, "year before", "year after"),
            "change_percent": 100 * (ratios - 1),
        }
        return pd.DataFrame(columns)

    def _placebos(self, days: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first `days` after the date, with their gaps, moved to every earlier week.

        Each is set against the year before it and the year after it, since a drift has no direction.

        Returns:
            Each placebo's first day, whether it is against the year before, and its ratio.
        """
        placebo_days = self._placebo_days(days)
        weights = np.bincount(np.arange(days) * placebo_days // days, self._covered_after[:days])
        forwards, backwards = self._ratios(weights), self._ratios(weights[::-1])
        late = np.arange(len(forwards) - 1, YEAR_DAYS - 1, -7)[::-1]
        early = np.arange(0, len(forwards) - YEAR_DAYS, 7)
        years = self._years[np.append(late - YEAR_DAYS, early + placebo_days)]
        ratios = np.append(forwards[late], backwards[early]) / years
        known = np.isfinite(ratios)
        return np.append(late, early)[known], (np.arange(len(ratios)) < len(late))[known], ratios[known]

    def _scatter_of_others(self, days: int) -> float:
        """As a standard deviation, from a median that one new analyser cannot move."""
        if self._others is None:
            return 0.0
        ratios = self._others.to_numpy()[days - 1]
        ratios = np.maximum(ratios[~np.isnan(ratios)], LEAST_SHARE)
        return float(np.median(np.abs(np.log(ratios))) / ndtri(0.75)) if len(ratios) else 0.0

    def _ratios(self, weights: Float[np.ndarray, " days"]) -> Float[np.ndarray, " starts"]:
        """Measured over expected in a span of weighted days, from each learnt day on. NaN with too few days."""
        measured, expected, days = (np.correlate(sums, weights) for sums in self._learnt)
        enough = (days >= MIN_SHARE * weights.sum()) & (expected > 0)
        return np.maximum(measured / np.where(enough, expected, np.nan), LEAST_SHARE)

    def _placebo_days(self, days: int) -> int:
        """As long as the period itself, if that leaves half a year of dates to try."""
        return min(days, self._learnt_days - YEAR_DAYS - MIN_ROOM_DAYS)
