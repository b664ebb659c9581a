"""`trend`: which way a record is going, once the weather and the seasons are taken out."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cgan_jax.air.anomalies import find_steps
from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.normalising import expected_days, normalised, weather_columns
from cgan_jax.air.change.periods import MIN_SHARE, YEAR_DAYS
from cgan_jax.air.change.result import NetworkResult, StationResult
from cgan_jax.air.change.sites import Sites, mean_channel, measured_amount, network_mean, with_flags
from cgan_jax.air.change.slope import InstrumentChange, Slope
from cgan_jax.air.channel import MIN_CAPTURE, MIN_DAY_HOURS, Channel, by_day, daily_means, whole_days
from cgan_jax.air.limits.choice import Choice, OwnLimits
from cgan_jax.air.limits.limits import Limit, built_in_limits
from cgan_jax.air.names import count_of, pretty_unit
from cgan_jax.air.readers.reading import ReadingFlags, Source
from cgan_jax.air.record import Record
from cgan_jax.air.summary import remarks
from cgan_jax.config import Config, load_config
from cgan_jax.errors import UserError, listing
from cgan_jax.output.tables import number

TARGET_YEAR = 2030
MIN_SPAN_MONTHS = 24
MIN_REPEATS = 8  # months whose month of the year has come before. Only they can tell a slope from the seasons
FALL_COLUMNS = ("limit", "standard", "period", "level", "unit", "allowed", "wording", "latest", "needed_fall_percent")


@dataclass(frozen=True, eq=False, repr=False)
class Trend(StationResult):
    """A slope in per cent a year, with its 90% interval and the monthly series that it runs through.

    Attributes:
        channel: The record's pollutant.
        slope_percent: The change in per cent a year, in the usual weather and with the seasons taken out.
        low_percent: The lower end of its 90% interval.
        high_percent: The upper end.
        seasonal_slope_percent: The slope of the same months with the weather left in. No covariate can move it.
        serial_correlation: Of one month's distance from the line with the next one's.
        instrument_error: The standard error, in points, that a hidden change of a covariate's instrument adds.
        names: The covariates that were taken out.
        years: Each year's mean, as `measured` and `normalised`.
        months: The same for each month.
        left_out: Sentences on the covariates and days that were not used, or are in doubt.
        limits: For each limit, its `latest` value and the `needed_fall_percent` a year that meets it in 2030.
        uncounted: Which limits have no row, and why.
        notes: What the reader had to say.
    """

    NAME, TABLES, HEADING = "trend", ("months",), "Trend (% a year)"

    channel: Channel
    slope_percent: float
    low_percent: float
    high_percent: float
    seasonal_slope_percent: float
    serial_correlation: float
    instrument_error: float
    names: list[str]
    years: pd.DataFrame
    months: pd.DataFrame
    left_out: tuple[str, ...] = ()
    limits: pd.DataFrame = dataclasses.field(default_factory=lambda: pd.DataFrame(columns=FALL_COLUMNS))
    uncounted: tuple[UserError, ...] = ()
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def percent(self) -> float:
        return self.slope_percent

    @property
    def clear(self) -> bool:
        """Whether the interval excludes zero."""
        return not self.low_percent <= 0 <= self.high_percent

    def summary(self) -> dict[str, Any]:
        names = ("slope_percent", "low_percent", "high_percent", "clear", "seasonal_slope_percent")
        others = ("serial_correlation", "instrument_error", "names", "outlook")
        numbers = {name: getattr(self, name) for name in (*names, *others)}
        used = _used(self.months).index
        numbers |= {"method": "covariates" if self.names else "calendar", "first": str(used[0]), "last": str(used[-1])}
        return self._summary(numbers, "limits", "years", "months")

    @property
    def sentence(self) -> str:
        used = _used(self.months).index.strftime("%B %Y")
        period, title = f"From {used[0]} to {used[-1]}", self.channel.title
        basis = "in the usual weather" if self.names else "with only the seasons taken out"
        if not self.clear:
            return (
                f"{period} there was no clear trend in {title} {basis}: {self.slope_percent:+.1f}% a year, with a 90% "
                f"interval of {self._interval}."
            )
        least, most = sorted([abs(self.low_percent), abs(self.high_percent)])
        return (
            f"{period}, {title} {'fell' if self.slope_percent < 0 else 'rose'} by {abs(self.slope_percent):.1f}% a "
            f"year {basis}, with a 90% interval of {least:.1f} to {most:.1f}%."
        )

    @property
    def outlook(self) -> str:
        """The fall that the first of `limits` needs, beside the one observed. Empty without a limit."""
        if self.limits.empty:
            return ""
        row = self.limits.iloc[0]
        if not row["needed_fall_percent"]:
            return f"The latest twelve months already meet {row['wording']}, at their normalised level."
        change = f"{'fall' if self.slope_percent < 0 else 'rise'} of {abs(self.slope_percent):.1f}% a year"
        observed = f"a {change} was observed" if self.clear else f"no clear trend was observed ({self._interval})"
        return (
            f"To meet {row['wording']} in {TARGET_YEAR} takes a fall of {row['needed_fall_percent']:.1f}% a year, "
            f"where {observed}. This is no forecast."
        )

    @property
    def caveats(self) -> list[str]:
        if self.names:
            basis = (
                "The seasons are taken out, and the weather as far as the covariates describe it. The slope and its "
                "interval allow for a slight change in a covariate's instrument."
            )
        else:
            basis = "Without covariates only the seasons are taken out. A run of windy or calm years is in the slope."
        cause = "A trend does not name its cause: a new analyser or a lockdown is in it too."
        return [f"{basis} {cause}", *self.left_out]

    @property
    def key_numbers(self) -> list[tuple[str, str]]:
        months = f"{len(_used(self.months))} months, with a serial correlation of {self.serial_correlation:.2f}"
        lines = [
            ("Trend", f"{self.slope_percent:+.1f}% a year ({self._interval})"),
            ("Interval", f"90%, from {months}"),
        ]
        if self.names:
            lines.append(("Taken out", listing(["the seasons", *self.names], most=40)))
            lines.append(("With the weather left in", f"{self.seasonal_slope_percent:+.1f}% a year"))
        if self.outlook:
            lines.append((f"By {TARGET_YEAR}", self.outlook))
        return lines

    @property
    def _interval(self) -> str:
        return f"{self.low_percent:+.1f} to {self.high_percent:+.1f}%"

    @property
    def normalised_name(self) -> str:
        return "In usual weather" if self.names else "Without the seasons"

    def limits_table(self) -> pd.DataFrame:
        rows = self.limits
        columns = {
            "Limit": rows["limit"],
            "Latest twelve months": [
                f"{number(value)} {pretty_unit(unit)}" for value, unit in zip(rows["latest"], rows["unit"], strict=True)
            ],
            f"Needed by {TARGET_YEAR}": rows["needed_fall_percent"].map(_needed),
            "Observed": f"{self.slope_percent:+.1f}% a year",
        }
        return pd.DataFrame(columns)

    def cells(self) -> dict[str, str]:
        return {f"Needed for {row.limit}": _needed(row.needed_fall_percent) for row in self.limits[:1].itertuples()}

    def picture(self) -> tuple[bytes, str]:
        from cgan_jax.air.change import figures  # only a page needs matplotlib

        slopes = self.slope_percent, self.low_percent, self.high_percent
        image = figures.trend(self.months, self.channel.label, self.normalised_name, slopes)
        return image, "Monthly means, and the trend. The band is the 90% interval of its slope, and not of the months."

    def page(self) -> str:
        from cgan_jax.output.pages import render

        image, caption = self.picture()
        facts = {"trend": self, "caption": caption, "year": TARGET_YEAR, "credit": self.channel.origin.credit}
        return render("air/change/trend.html", {"months": image}, **facts)


def trend(
    data: Record | Source,
    *,
    config: Config | str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Trend | NetworkResult[Trend]:
    """The slope of a record in per cent a year, in the usual weather and with the seasons taken out.

    Args:
        data: A record of one pollutant, or what `read` takes; daily means will do. It needs two years.
        config: A recipe, of which the reading flags and the calendar are used.
        overrides: Changes to its fields, as in `{"data.holidays": "GB-ENG"}`.
        standard: Say what fall this standard alone needs.
        limits: Further limits such as "year:30", or a table of them.
        **flags: The reading flags. Without `covariates` only the seasons are taken out. `station` may be "all".

    Returns:
        The slope with its 90% interval, its tables, and `write(folder)` for its page. For several stations, one for
        each in `stations`, and their `mean`.
    """
    choice = Choice.of(standard, limits)
    settings = load_config(config).override(with_flags(overrides, flags))
    calendar = Calendar.of(settings.data)
    calendar.check_region()
    sites = Sites.read(data, settings, takes_days=True)

    trends, days = {}, {}
    for label, record in sites.records.items():
        with sites.skipping(label):
            trends[label], days[label] = _at_station(record, calendar, choice)
    if not sites.is_network:
        return next(iter(trends.values()))

    mean = pd.DataFrame({name: network_mean([own[name] for own in days.values()]) for name in ("measured", "expected")})
    mean["hours"] = pd.concat([own["hours"] for own in days.values()], axis=1, sort=True).max(axis=1)
    hourly = mean["measured"].reindex(whole_days(mean).index, method="ffill", limit=23)
    channel = mean_channel(hourly, [each.channel for each in trends.values()])
    names = list(dict.fromkeys(name for each in trends.values() for name in each.names))
    instrument_error = np.mean([each.instrument_error for each in trends.values()])  # they may share one mast
    return NetworkResult(trends, _through(mean, channel, names, float(instrument_error)), sites.skipped)


def _at_station(record: Record, calendar: Calendar, choice: Choice) -> tuple[Trend, pd.DataFrame]:
    """Its trend, and the days that it rests on."""
    channel = measured_amount(record)
    calendar.check(channel.values.index)
    hours = by_day(channel.to_series())
    measured = pd.Series(daily_means(hours.to_numpy()), hours.index)
    covariates, left_out = _usable(record.covariates, channel.values.index)
    weather = weather_columns(covariates, channel.values.index) if covariates else {}
    has_weather = np.isfinite(np.column_stack([np.zeros(len(hours)), *weather.values()])).all(axis=1)
    notes = [*remarks(channel), *(record.covariates.notes if record.covariates else ())]
    if (hours.notna().any(axis=1) & measured.isna()).any():
        notes.append(f"Days with under {MIN_DAY_HOURS} measured hours are left out.")
    if lacking := np.ceil(100 * measured[~has_weather].count() / max(measured.count(), 1)):
        left_out.append(f"Measured days that lack a covariate are left out: {lacking:.0f}% of them.")

    days = pd.DataFrame({"measured": measured.where(has_weather)})
    days["hours"] = hours.count(axis=1).where(days["measured"].notna(), 0)
    _check_months(days["measured"].dropna().index.to_period("M").unique())
    days["expected"], effects = expected_days(days["measured"], weather, calendar)
    days["expected"], instrument_error = _without_instrument_changes(days, effects, covariates)

    found = _through(days, channel, list(weather), instrument_error)
    falls, uncounted = _needed_falls(channel, days, found.months, choice)
    return dataclasses.replace(found, left_out=tuple(left_out), limits=falls, uncounted=uncounted, notes=notes), days


def _usable(covariates: Record | None, hours: pd.DatetimeIndex) -> tuple[Record | None, list[str]]:
    """Without those that would make a trend of their own or cost most of the days, and a sentence on each."""
    if covariates is None:
        return None, []
    days = covariates.values.reindex(hours).resample("D").count().gt(0).sum()
    reasons = {
        name: f"{name} is known on too few of the record's days, and is left out."
        for name, count in days.items()
        if count <= MIN_SHARE * days.max()
    }
    drifts = []
    for step in find_steps(covariates, hours):
        if step.is_gradual:
            drifts.append(f"{step.covariate} drifts steadily. It is taken for weather: leave it out if that is wear.")
        else:
            reasons[step.covariate] = f"{step}, and is left out: a new instrument would be taken for a trend."
    kept = covariates.values.drop(columns=list(reasons))
    return covariates.with_values(kept) if kept.shape[1] else None, [*reasons.values(), *drifts]


def _without_instrument_changes(
    days: pd.DataFrame, effects: pd.DataFrame, covariates: Record | None
) -> tuple[pd.Series, float]:
    """The expected days, less what slight changes of instrument may have added; and the slope's error from those."""
    if covariates is None:
        return days["expected"], 0.0
    used = _used(normalised(days.rename_axis("date").reset_index())[1])
    _check_months(used.index)
    shift, variance = pd.Series(0.0, used.index), 0.0
    for name, effect in effects.groupby(effects.index.to_period("M")).mean().loc[used.index].items():
        change = InstrumentChange.weigh(effect, np.log(used["normalised"]) + shift, is_speed=name == covariates.speed)
        shift, variance = shift + change.shift, variance + change.slope_error**2
    by_day = np.interp(days.index.to_period("M").asi8, used.index.asi8, shift - shift.mean())
    return days["expected"] / np.exp(by_day), 100 * float(np.sqrt(variance))


def _through(days: pd.DataFrame, channel: Channel, names: list[str], instrument_error: float) -> Trend:
    years, months = normalised(days.rename_axis("date").reset_index())
    used = _used(months)
    _check_months(used.index)
    slope, seasonal = Slope.through(used["normalised"], instrument_error / 100), Slope.through(used["measured"])
    (estimate, low, high), seasonal_percent = slope.percents(), seasonal.percents()[0]
    return Trend(channel, estimate, low, high, seasonal_percent, slope.memory, instrument_error, names, years, months)


def _used(months: pd.DataFrame) -> pd.DataFrame:
    """The months that the slope is fitted to, by period."""
    used = months[months["normalised"] > 0]
    return used.set_index(pd.PeriodIndex(used["month"], freq="M"))


def _check_months(months: pd.PeriodIndex) -> None:
    span = (months[-1] - months[0]).n + 1 if len(months) else 0
    if span < MIN_SPAN_MONTHS or months.month.duplicated().sum() < MIN_REPEATS:
        raise UserError(
            f"Only {count_of(len(months), 'month has', 'months have')} enough days, with any covariates, within a "
            f"span of {span}. A trend can be told from the seasons only in two years or more. Give more data."
        )


def _needed_falls(
    channel: Channel, days: pd.DataFrame, months: pd.DataFrame, choice: Choice
) -> tuple[pd.DataFrame, tuple[UserError, ...]]:
    """For each limit, the steady yearly fall from the latest twelve months that would meet it in the target year.

    Limits that the user asked for must apply. Where the default ones cannot, the trend stands without them.
    """
    no_rows = pd.DataFrame(columns=FALL_COLUMNS)
    try:
        choice.check([channel.quantity])
        applied = choice.applied_to(channel)
    except UserError as error:
        if choice != Choice.of():
            raise
        return no_rows, (UserError("The trend is not set beside a limit. ", *error.args),)
    used = _used(months)
    latest = used[used.index > used.index[-1] - 12]
    end = used.index[-1].end_time
    years_left = TARGET_YEAR + 1 - (end.year + end.month / 12)
    if years_left < 1:
        return no_rows, (UserError(f"The record reaches {TARGET_YEAR}, so `assess` can judge its limits."),)

    level = applied.factor * latest["normalised"].mean()
    hours = by_day(channel.to_series()).loc[:end].to_numpy()[-YEAR_DAYS:]
    hours = hours * level / np.nanmean(hours)
    has_days = days["hours"].loc[:end].iloc[-YEAR_DAYS:].sum() >= MIN_CAPTURE * 24 * YEAR_DAYS
    has_hours = has_days and not len(channel.daily)
    can_count = {"year": True, "day": has_days, "8h": has_hours, "hour": has_hours}

    rows = []
    for limit in sorted(applied.limits, key=_prominence):
        if can_count[limit.period]:
            value = limit.deciding_value([limit.averages(hours)])
            fall = 100 * (1 - (limit.level / value) ** (1 / years_left)) if value >= limit.threshold else 0.0
            wording = f"the {limit.called} ({limit.wording})"
            rows.append(limit.columns() | {"wording": wording, "latest": value, "needed_fall_percent": fall})
    reasons = choice.notes([channel.quantity])
    if omitted := [limit.label for limit in applied.limits if not can_count[limit.period]]:
        reasons.append(f"The latest twelve months lack the days or hours to count for {listing(omitted)}.")
    return pd.DataFrame(rows, columns=FALL_COLUMNS), tuple(map(UserError, reasons))


def _prominence(limit: Limit) -> tuple[bool, bool, bool]:
    """The user's own limits come first, then those that begin in the target year; and of each, the yearly mean."""
    return limit in built_in_limits(), str(TARGET_YEAR) not in limit.standard, limit.period != "year"


def _needed(fall: float) -> str:
    return f"-{fall:.1f}% a year" if fall else "met"
