"""The change after a date, and its interval from placebo dates.

A site drifts against any expectation. So the change is the ratio of measured to expected after the date, over that
ratio in the year before. The same figure at dates when nothing happened shows how large it comes out by drift alone.
So does the same figure at control stations, in the period itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from cgan_jax.air.change.periods import MIN_DAYS_BEFORE, MIN_SHARE, QUARTER_DAYS, YEAR_DAYS, Periods
from cgan_jax.errors import UserError

MIN_ROOM_DAYS = 182  # over which the placebos' first days must spread
MIN_PLACEBOS = 13
SLOW_WEATHER = 1.33  # the placebos' error over that of an AR(1) process, on average in twelve records


class LogRatioError(NamedTuple):
    """Of the logarithm of a ratio: Student's t, since a few years hold only a few independent placebos."""

    scale: float
    freedom: float

    def quantile(self, share: float | np.ndarray) -> np.ndarray:
        return self.scale * stdtrit(self.freedom, share)


class PlaceboTest:
    """The change at dates when nothing happened, from daily totals of the hours that are measured and expected.

    `controls` are the like tests of stations where nothing happened. `has_weather` says that the expectation knows
    nothing of the weather, which is then part of the error.
    """

    def __init__(
        self,
        measured: Float[np.ndarray, " hours"],
        expected: Float[np.ndarray, " hours"],
        periods: Periods,
        controls: Sequence["PlaceboTest"] = (),
        has_weather: bool = False,
    ) -> None:
        self._controls = controls
        self._has_weather = has_weather
        self.periods = periods
        both = np.isfinite(measured + expected)
        totals = np.where(both, [measured, expected, both], 0).reshape(3, -1, 24).sum(axis=2)
        self._first = periods.learnt.start // 24
        self._learnt = totals[:, self._first : periods.day]
        self._learnt_days = max(MIN_DAYS_BEFORE, int(both[periods.learnt].sum()) // 24)
        self._after = totals[:2, periods.day :]
        self._captures_after = totals[2, periods.day :] / 24
        self._years = self._ratios(np.ones(YEAR_DAYS))

    @property
    def level(self) -> float:
        """Measured over expected, in the year before the date."""
        return float(self._years[-1])

    @property
    def days(self) -> int:
        """From the date to the last day that has an hour."""
        return int(np.flatnonzero(self._captures_after)[-1]) + 1

    def ratio(self, days: int) -> float:
        """Measured over expected in the first `days` after the date, over the year before's. NaN if there is none."""
        measured, expected = self._after[:, :days].sum(axis=1)
        return float(measured / expected / self.level) if measured > 0 and expected > 0 else np.nan

    def change(self) -> "Change":
        """Over all hours after the date."""
        measured, expected = self._after.sum(axis=1) / (24 * self._captures_after.sum())
        return Change.of(measured, self.level * expected, self.error(self.days))

    def placebos(self, days: int) -> pd.DataFrame:
        """The first `days` after the date, moved to every earlier week, against the year before and the year after.

        They keep their gaps. The year after doubles the cases, and is as fair: a drift has no direction.
        """
        placebo_days = self._placebo_days(days)
        squeezed = np.bincount(np.arange(days) * placebo_days // days, self._captures_after[:days])
        weights = squeezed * placebo_days / days
        periods, mirrored = self._ratios(weights), self._ratios(weights[::-1])
        late = np.arange(len(periods) - 1, YEAR_DAYS - 1, -7)[::-1]
        early = np.arange(0, len(periods) - YEAR_DAYS, 7)
        starts = np.concatenate([late, early])
        years = np.concatenate([late - YEAR_DAYS, early + placebo_days])
        columns = {
            "start": self.periods.hours[24 * (self._first + starts)],
            "days": placebo_days,
            "compared_with": np.where(years < starts, "year before", "year after"),
            "ratio": np.concatenate([periods[late], mirrored[early]]) / self._years[years],
        }
        return pd.DataFrame(columns).dropna(ignore_index=True)

    def error(self, days: int) -> LogRatioError:
        """Of the change over the first `days` after the date."""
        placebos, placebo_days = self.placebos(days), self._placebo_days(days)
        if len(placebos) < MIN_PLACEBOS:
            raise UserError(
                f"The years before {self.periods.since.date()} have too many gaps for the placebo dates that give "
                "the interval. Give more of them."
            )
        # About zero, not about their mean: a trend that was under way is no effect either.
        scale = np.sqrt(np.mean(np.log(placebos["ratio"]) ** 2))
        # A period longer than any placebo lies further from its year before, and a trend's error grows as that does.
        stretch = (YEAR_DAYS + days) / (YEAR_DAYS + placebo_days)
        # Placebos that overlap, or lie in one quarter, share most of their error.
        freedom = self._learnt_days / max(placebo_days, QUARTER_DAYS)
        own = float(scale * stretch)
        # Small placebos were partly luck, if other evidence gives a larger error. That then counts as much as they do.
        other = self._weather_error(days) if self._has_weather else self._controls_error(days)
        return LogRatioError(max(own, float(np.sqrt((own**2 + other**2) / 2))), freedom)

    def _weather_error(self, days: int) -> float:
        """What the days' own scatter and persistence give, as an AR(1) process.

        A few years hold each season only a few times. If those happened to be alike, the placebos are too small. The
        days are many, and show what the weather can do.
        """
        measured, expected, hours = self._learnt
        usable = (hours >= MIN_SHARE * 24) & (expected > 0)
        ratios = pd.Series(measured / np.where(usable, expected, np.nan))
        scatter = ratios.std() / ratios.mean()
        if not scatter > 1e-9:
            return 0.0
        memory = max(0.0, ratios.autocorr())
        period = self._captures_after[:days]
        contrast = np.concatenate([np.full(YEAR_DAYS, -1 / YEAR_DAYS), period / period.sum()])
        lags = np.abs(np.arange(1 - len(contrast), len(contrast)))
        return float(SLOW_WEATHER * scatter * np.sqrt(np.correlate(contrast, contrast, "full") @ memory**lags))

    def _controls_error(self, days: int) -> float:
        """How far the controls stray from each other in the period. One new analyser cannot move their median."""
        ratios = [ratio for control in self._controls if np.isfinite(ratio := control.ratio(days))]
        return float(np.median(np.abs(np.log(ratios))) / ndtri(0.75)) if ratios else 0.0

    def _ratios(self, weights: Float[np.ndarray, " days"]) -> Float[np.ndarray, " starts"]:
        """Measured over expected in a span of weighted days, from each learnt day on. NaN with too few hours."""
        measured, expected, hours = (np.correlate(totals, weights) for totals in self._learnt)
        enough = (hours >= MIN_SHARE * 24 * weights.sum()) & (expected > 0) & (measured > 0)
        return measured / np.where(enough, expected, np.nan)

    def _placebo_days(self, days: int) -> int:
        """As long as the period itself, if that leaves half a year of dates to try."""
        return min(days, self._learnt_days - YEAR_DAYS - MIN_ROOM_DAYS)


@dataclass(frozen=True, eq=False)
class Change:
    """Means in the record's unit. `low` to `high` is the 90% interval of the change."""

    measured: float
    expected: float
    change: float
    low: float
    high: float
    change_percent: float
    low_percent: float
    high_percent: float

    @classmethod
    def of(cls, measured: float, expected: float, error: LogRatioError) -> "Change":
        expectations = expected * np.exp(error.quantile(np.array([0.5, 0.95, 0.05])))
        changes = measured - expectations
        return cls(float(measured), float(expected), *changes.tolist(), *(100 * changes / expectations).tolist())

    @property
    def clear(self) -> bool:
        """Whether the interval excludes zero."""
        return not self.low <= 0 <= self.high

    @property
    def difference(self) -> str:
        return f"{_percent(abs(self.change_percent))}% {'lower' if self.change < 0 else 'higher'}"

    @property
    def interval(self) -> str:
        return f"{signed(self.low_percent)} to {signed(self.high_percent)}%"

    @property
    def sizes(self) -> str:
        """The interval of a clear change, without its sign."""
        least, most = sorted([abs(self.low_percent), abs(self.high_percent)])
        return f"{_percent(least)} to {_percent(most)}%"


def _percent(value: float) -> str:
    """Whole, unless that would hide on which side of zero it lies."""
    return f"{value:,.0f}" if abs(value) >= 1 else f"{value:.1g}"


def signed(value: float) -> str:
    return f"+{_percent(value)}" if value > 0 else _percent(value)
