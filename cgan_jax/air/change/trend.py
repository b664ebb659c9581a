"""`trend`: which way a record is going, once the weather and the seasons are taken out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.network import ReadingFlags, Source, Stations, with_flags
from cgan_jax.air.change.periods import YEAR_DAYS
from cgan_jax.air.change.regression import UNPENALISED, calendar_columns, fit
from cgan_jax.air.change.result import NetworkResult, StationResult, figures, pairs
from cgan_jax.air.change.site import Site, mean_site, normalised
from cgan_jax.air.change.slope import Slope, find_steps
from cgan_jax.air.channel import Channel
from cgan_jax.air.record import Record
from cgan_jax.config import Config, load_config
from cgan_jax.errors import UserError, count_of, listing
from cgan_jax.report import Figure, Section

MIN_SPAN_MONTHS = 24
MIN_REPEATS = 8  # months whose month of the year has come before. Only they can tell a slope from the seasons
MAX_BELOW_ZERO = 0.05  # of the months. Leaving out more would bend the line
CAPTION = "Monthly means, and the line through them. The band is the 90% interval of its slope, and not of the months."
NORMALISED = (
    "A normalised mean is the ratio of measured to expected, times the mean of a usual year. It needs half of the "
    "days, or half of a sampler's turns. To judge a year against a limit, use the command assess."
)


@dataclass(frozen=True, eq=False, repr=False)
class Trend(StationResult):
    """A slope in per cent a year, with its 90% interval and the monthly series that it runs through.

    Attributes:
        channel: The record's pollutant.
        slope_percent: The change in per cent a year, without the weather, the seasons and any step.
        low_percent: The lower end of its 90% interval.
        high_percent: The upper end.
        steps: The size in per cent of each step in the record, by its month. There are at most two, the larger first.
        step_date: The first month after the larger step, such as "2020-03", or None. With a step, `clear` is false.
        step_percent: That step's size, or None.
        seasonal_slope_percent: The slope of the same months with the weather left in.
        serial_correlation: Of one month's distance from the line with the next one's.
        names: The covariates that were taken out.
        years: Each year's mean, as `measured` and `normalised`.
        months: The same for each month.
        left_out: Sentences on the covariates, days and months that were not used, or are in doubt.
        notes: What was left out of the input, or assumed of it.
    """

    NAME, TABLES, HEADING = "trend", ("months",), "Trend (% a year)"

    channel: Channel
    slope_percent: float
    low_percent: float
    high_percent: float
    steps: dict[str, float]
    seasonal_slope_percent: float
    serial_correlation: float
    names: list[str]
    years: pd.DataFrame
    months: pd.DataFrame
    left_out: tuple[str, ...]
    notes: list[str]

    @property
    def step_date(self) -> str | None:
        return next(iter(self.steps), None)

    @property
    def step_percent(self) -> float | None:
        return next(iter(self.steps.values()), None)

    @property
    def clear(self) -> bool:
        """Whether the interval excludes zero, in a record without a step."""
        return not self.steps and not self.low_percent <= 0 <= self.high_percent

    @property
    def direction(self) -> str:
        return "" if not self.clear else "fall" if self.slope_percent < 0 else "rise"

    @property
    def percents(self) -> tuple[float, ...]:
        return self.slope_percent, self.low_percent, self.high_percent

    @property
    def cells(self) -> dict[str, str]:
        return {"Step": ", ".join(f"{size:+,.0f}% in {month}" for month, size in self.steps.items())}

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        names = ("slope_percent", "low_percent", "high_percent", "clear", "step_date", "step_percent")
        others = ("steps", "seasonal_slope_percent", "serial_correlation", "names")
        numbers = {name: getattr(self, name) for name in (*names, *others)}
        used = _used(self.months).index
        numbers |= {"method": "covariates" if self.names else "calendar", "first": str(used[0]), "last": str(used[-1])}
        return self._summary(numbers, "years", "months")

    @property
    def sentence(self) -> str:
        """The answer in plain words."""
        used = _used(self.months).index.strftime("%B %Y")
        period, title = f"{used[0]} to {used[-1]}", self.channel.title
        basis = f"in the usual weather ({listing(self.names, 8)})" if self.names else "with only the seasons taken out"
        slope = (
            f"{self.slope_percent:+z.1f}% a year, with a 90% interval of {self.low_percent:+z.1f} to "
            f"{self.high_percent:+z.1f}%."
        )
        if self.steps:
            steps = (f"{size:+,.0f}% in about {pd.Timestamp(month):%B %Y}" for month, size in self.steps.items())
            return (
                f"A step of {' with another of '.join(steps)} breaks the record of {title}, so no one trend "
                f"describes {period}. Beside it, and {basis}, the slope is {slope}"
            )
        if not self.clear:
            return f"From {period} there was no clear trend in {title} {basis}: {slope}"
        least, most = sorted([abs(self.low_percent), abs(self.high_percent)])
        return (
            f"From {period}, {title} {'fell' if self.slope_percent < 0 else 'rose'} by {abs(self.slope_percent):.1f}% "
            f"a year {basis}, with a 90% interval of {least:.1f} to {most:.1f}%."
        )

    @property
    def caveats(self) -> list[str]:
        lines = []
        if self.steps:
            lines.append(
                "A step may be an event, a new analyser or, without covariates, a spell of unusual weather. For the "
                "trend on one side of it, read only that time."
            )
        if not self.names:
            lines.append("Without covariates, a run of windy or calm years is in the slope.")
        return [*lines, *self.left_out]

    @property
    def sections(self) -> list[Section]:
        figure = Figure(lambda: figures().trend(self.months, self.channel.label, self.percents, self.steps), CAPTION)
        rows = {
            "Months": f"{len(_used(self.months))}, with a serial correlation of {self.serial_correlation:.2f}",
            "Taken out": listing(["the season", "the weekday", *self.names], most=40),
        }
        if self.names:
            rows["Slope with the weather left in"] = f"{self.seasonal_slope_percent:+z.1f}% a year"
        return [
            Section("The trend", [figure, pairs(rows), "A trend shows that the air changed, and not why."]),
            Section("Each year", [NORMALISED, self.years_table(printed=True)]),
        ]


def trend(
    data: Record | Source,
    *,
    config: Config | str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    **flags: Unpack[ReadingFlags],
) -> Trend | NetworkResult[Trend]:
    """The slope of a record in per cent a year, in the usual weather and with the seasons taken out.

    Args:
        data: A record of one pollutant, or what `read` takes; daily means will do. It needs two years.
        config: A recipe, of which the reading flags and the calendar are used.
        overrides: Changes to its fields, as in `{"data.holidays": "GB-ENG"}`.
        **flags: The reading flags. Without `covariates` only the seasons are taken out. `station` may be "all".

    Returns:
        A `Trend`, or for several stations a `NetworkResult`.
    """
    options = load_config(config).override(with_flags(overrides, flags)).data
    calendar = Calendar.of(options)
    calendar.check_region()
    whole = slice(None)
    stations = Stations(data, options)
    sites = stations.sites(lambda site, covariates: site.with_weather(covariates, whole, spans=[whole]))
    return stations.answer(sites, lambda site: _trend(site, calendar), lambda sites: _trend(mean_site(sites), calendar))


def _trend(site: Site, calendar: Calendar) -> Trend:
    calendar.check(site.days.index)
    _check_months(site.days["measured"].dropna().index.to_period("M").unique())
    if not site.days["measured"].mean() > 0:
        raise UserError(f"{site.channel.quantity} has no mean above zero, so it has no trend in per cent.")
    years, months = normalised(site.days.assign(expected=_expected(site, calendar)))
    used, left_out = _used(months), list(site.left_out)
    if len(sparse := months.loc[months["normalised"].isna(), "month"]):
        left_out.append(f"Left out, months with too few days: {listing(sparse, 12)}.")
    if len(negative := months.loc[months["normalised"] <= 0, "month"]):
        if len(negative) > MAX_BELOW_ZERO * len(months):
            raise UserError(
                f"{count_of(len(negative), 'month has', 'months have')} no mean above zero ({listing(negative, 6)}), "
                "so there is no trend in per cent. Check the analyser's zero, or choose a time with `start` and `end`."
            )
        left_out.append(f"Left out, months with no mean above zero: {listing(negative, 12)}.")
    _check_months(used.index)

    line = Slope.through(used["normalised"], find_steps(used["normalised"]))
    slope, low, high = line.percents()
    steps = {str(month): 100 * float(np.expm1(size)) for month, size in line.steps.items()}
    return Trend(
        channel=site.channel,
        slope_percent=slope,
        low_percent=low,
        high_percent=high,
        steps=steps,
        seasonal_slope_percent=Slope.through(used["measured"], list(line.steps)).percents()[0],
        serial_correlation=line.memory,
        names=list(site.weather),
        years=years,
        months=months,
        left_out=tuple(left_out),
        notes=list(site.notes),
    )


def _expected(site: Site, calendar: Calendar) -> np.ndarray:
    """Each daily mean as its calendar and weather would have it, had the site's own level stood still.

    The level is fitted too, with a knot each year, and then held. So a trend is never put down to a covariate that
    happened to drift the same way.
    """
    measured, days = site.days["measured"].to_numpy(), np.arange(len(site.days))
    known = np.isfinite(measured)
    first, last = days[known][[0, -1]]
    knots = np.linspace(first, last, 1 + (last - first) // YEAR_DAYS)
    level = np.column_stack([UNPENALISED * np.interp(days, knots, peak) for peak in np.eye(len(knots))])
    conditions = np.column_stack([calendar_columns(site.days.index, calendar), *site.weather_columns])
    weights = fit(np.column_stack([conditions, level]), measured, known)
    factors = np.where(known, np.exp(conditions @ weights[: conditions.shape[1]]), np.nan)
    return factors * np.nanmean(measured) / np.nanmean(factors)


def _used(months: pd.DataFrame) -> pd.DataFrame:
    """Those that the line runs through, by their periods."""
    used = months[months["normalised"] > 0]
    return used.set_index(pd.PeriodIndex(used["month"], freq="M"))


def _check_months(months: pd.PeriodIndex) -> None:
    span = (months[-1] - months[0]).n + 1 if len(months) else 0
    if span < MIN_SPAN_MONTHS or months.month.duplicated().sum() < MIN_REPEATS:
        raise UserError(
            f"Only {count_of(len(months), 'month has', 'months have')} enough days, with any covariates, within a "
            f"span of {span}. A trend can be told from the seasons only in two years or more. Give more data."
        )
