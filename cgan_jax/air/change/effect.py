"""An effect as a result: its numbers, its sentence, and its page."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.change.placebos import Change
from cgan_jax.air.change.result import StationResult, figures, pairs
from cgan_jax.air.change.site import covered
from cgan_jax.air.channel import MIN_CAPTURE, Channel
from cgan_jax.air.names import pretty_unit
from cgan_jax.errors import count_of, listing
from cgan_jax.output.tables import number
from cgan_jax.report import Figure, Section, Table

CAUSE = "This is a change, and not proof of its cause: all else that changed at the time is in it too."
BLIND_SPOTS = {
    "calendar": "The weather is left in, so an unusually windy or calm period can give a clear change by itself.",
    "covariates": "A covariate that the intervention itself changed, such as traffic, hides that part of the effect.",
    "network": "Control stations hide whatever they shared with the site.",
}
WEEKS = "Weekly means. Nothing from the dashed line on was learnt from, and each earlier week is from a fit without it."
RUNNING = "A lasting change bends the line at the date, and a clear one takes it out of the band."
PLACEBOS = (
    "A site drifts by itself, through its analyser, its traffic and weather that no one measured. So the same figure "
    "was worked out for periods before the date. The size of these placebos sets the interval."
)
STATIONS = (
    "Each control station was compared with the other controls in the same period. Where they scatter more than the "
    "site's own placebos, they widen its interval."
)
EXCEEDANCES = (
    "The expected counts are those of the measured hours with the change undone, as if every hour had changed by the "
    "same percentage. A negative number avoided means more exceedances than expected."
)
NORMALISED = (
    "A normalised mean is the ratio of measured to expected, times the mean of a usual year before the date. The "
    "seasons are gone from it, and so is all that the covariates or the control stations account for."
)


class CalendarChanges(NamedTuple):
    """Against what is usual for the time of year, and so with the weather in them."""

    site: Change
    controls: Change


@dataclass(frozen=True, eq=False, repr=False)
class Effect(StationResult, Change):
    """What changed from a date on, with its 90% interval and all that it rests on.

    Attributes:
        measured: The period's mean, over the hours that were compared.
        expected: What that mean would have been.
        change: Their difference, in the record's unit. Its 90% interval is `low` to `high`.
        change_percent: The same in per cent of `expected`. It is None if `measured` is below zero.
        low_percent: The lower end of its 90% interval.
        high_percent: The upper end.
        channel: The record's pollutant.
        since: The period's first day.
        until: The last day that was compared.
        method: "network" if there are control stations, or else "covariates" or "calendar".
        names: The `covariates` and the `controls` that were used.
        left_out: Sentences on what was given and not used.
        explained: Their share of the changes from day to day, in quarters that were left out. None by the calendar.
        hours: How many were compared in the period.
        days: The daily means, `measured` and `expected`, with their running difference.
        placebos: The same change at earlier dates, when nothing happened.
        station_placebos: Each control station's change against the others.
        calendar_changes: Where there are control stations, their change and the site's by the calendar.
        exceedances: For each limit, the counts `measured`, `expected` and `avoided`, the last from `low` to `high`.
        uncounted: Which limits were not counted, and why.
        years: Each year's mean, as `measured` and `normalised` to the weather and seasons of a usual year.
        months: The same for each month.
        notes: What was left out of the input, or assumed of it.
    """

    NAME, TABLES, HEADING = "effect", ("days", "months", "placebos"), "Change (%)"

    channel: Channel
    since: pd.Timestamp
    until: pd.Timestamp
    covariates: list[str]
    controls: list[str]
    left_out: tuple[str, ...]
    explained: float | None
    hours: int
    days: pd.DataFrame
    placebos: pd.DataFrame
    station_placebos: pd.DataFrame
    calendar_changes: CalendarChanges | None
    exceedances: pd.DataFrame
    years: pd.DataFrame
    months: pd.DataFrame
    notes: list[str]
    uncounted: tuple[str, ...] = ()

    @property
    def method(self) -> str:
        return "network" if self.controls else "covariates" if self.covariates else "calendar"

    @property
    def names(self) -> list[str]:
        return [*self.covariates, *self.controls]

    @property
    def controls_change_percent(self) -> float | None:
        """The control stations' own change, by the calendar."""
        return self.calendar_changes.controls.change_percent if self.calendar_changes else None

    @property
    def direction(self) -> str:
        return "" if not self.clear else "fall" if self.change < 0 else "rise"

    @property
    def percents(self) -> tuple[float, ...]:
        return tuple(each for each in (self.change_percent, self.low_percent, self.high_percent) if each is not None)

    @property
    def cells(self) -> dict[str, str]:
        return {"Measured": number(self.measured, self.expected), "Expected": number(self.expected)}

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        names = (*Change.__annotations__, "clear", "hours", "method", "names", "explained")
        numbers = {name: getattr(self, name) for name in names}
        numbers |= {"since": str(self.since.date()), "until": str(self.until.date()), "placebos": len(self.placebos)}
        if self.calendar_changes:
            for name in ("change_percent", "low_percent", "high_percent"):
                numbers[f"controls_{name}"] = getattr(self.calendar_changes.controls, name)
        return self._summary(numbers, "exceedances", "years", "months", "station_placebos")

    @property
    def sentence(self) -> str:
        """It names the first and last day that were compared, and claims nothing of a gap at either end."""
        first = self.days.loc[(self.days["date"] >= self.since) & (self.days["hours"] > 0), "date"].min()
        period = f"From {first.day} {first:%B %Y} to {self.until.day} {self.until:%B %Y}"
        sources = [f"the conditions ({listing(self.covariates, most=8)})"] if self.covariates else []
        sources += [count_of(len(self.controls), "control station")] if self.controls else []
        expected = f"expected from {' and '.join(sources) or 'the time of year'}"
        size, interval = self._worded(self, signed=not self.clear)
        answer = f"{self.channel.title} was {size} than {expected}"
        if not self.clear:
            answer = f"there was no clear change in {self.channel.title}: {size} against what was {expected}"
        answer += f", with a 90% interval of {interval}."
        if not (self.calendar_changes and self.calendar_changes.controls.clear):
            return f"{period}, {answer}"
        # Without this, a site that fell by less than its controls would seem to have risen.
        (site, _), (controls, sizes) = (self._worded(each, signed=False) for each in self.calendar_changes)
        return (
            f"{period}, the control stations themselves were {controls} than usual for the time of year ({sizes}), "
            f"and the site was {site}. Beyond that, {answer}"
        )

    def _worded(self, change: Change, signed: bool) -> tuple[str, str]:
        """As "-15%" and "-21 to -10%", or as "15% lower" and "10 to 21%"; in the unit where there is no percentage."""
        values: list[Any] = [change.change_percent, change.low_percent, change.high_percent]
        written, unit = _percent, "%"
        if change.change_percent is None:
            values = [change.change, change.low, change.high]
            written, unit = number, f" {pretty_unit(self.channel.unit)}"
        if signed:
            size, low, high = ("+" * (written(value) != "0" and value > 0) + written(value) for value in values)
            return f"{size}{unit}", f"{low} to {high}{unit}"
        size, (least, most) = written(abs(values[0])), map(written, sorted(map(abs, values[1:])))
        return f"{size}{unit} {'lower' if change.change < 0 else 'higher'}", f"{least} to {most}{unit}"

    @property
    def caveats(self) -> list[str]:
        lines = [f"{CAUSE} {BLIND_SPOTS[self.method]}", *self.left_out]
        days, placebo_days = (self.until - self.since).days + 1, self.placebos["days"].iloc[0]
        share = covered(self.days["measured"])[self.days["date"].between(self.since, self.until)].mean()
        if share < MIN_CAPTURE:
            lines.append(f"Only {share:.0%} of the period could be compared. The answer and the counts are of that.")
        if placebo_days < days:
            lines.append(
                f"The years before the date hold placebos of only {placebo_days} days, so their error is stretched to "
                f"the period's {days:,}. A shorter period would have a surer interval."
            )
        return lines

    @property
    def sections(self) -> list[Section]:
        unit, label = pretty_unit(self.channel.unit), self.channel.label
        weeks = Figure(lambda: figures().weeks(self.days, self.since, label), WEEKS)
        running = Figure(lambda: figures().running_difference(self.days, self.since, unit), RUNNING)
        placebos = Figure(
            lambda: figures().placebos(self.placebos, self.since, self.percents), "Each placebo, at its first day."
        )
        sections = [
            Section("Measured and expected", [weeks, self._key_numbers(), running]),
            Section("The same question when nothing happened", [PLACEBOS, placebos]),
        ]
        if len(self.station_placebos):
            caption = "The site with its 90% interval, and each control station as a placebo."
            figure = Figure(lambda: figures().station_placebos(self.station_placebos, self.percents), caption)
            sections.append(Section("The same question at the other stations", [STATIONS, figure]))
        if len(self.exceedances):
            sections.append(Section("Exceedances avoided", [EXCEEDANCES, self._exceedances_table()]))
        months = Figure(
            lambda: figures().months(self.months, self.since, label), "Monthly means, as measured and normalised."
        )
        return [*sections, Section("Normalised means", [NORMALISED, self.years_table(), months])]

    def _key_numbers(self) -> Table:
        unit = pretty_unit(self.channel.unit)
        measured, expected, change, low, high = (
            number(each, self.expected) for each in (self.measured, self.expected, self.change, self.low, self.high)
        )
        rows = {
            "Measured": f"{measured} ({unit}), the mean of {self.hours:,} hours",
            "Expected": f"{expected} in the same hours, at the level of the year before",
            "Change": f"{change}, with a 90% interval of {low} to {high} from {len(self.placebos)} placebo periods",
            "Expected from": listing(["the season", "the weekday", *self.names], most=40),
        }
        if self.explained is not None:
            rows["Explained"] = f"{self.explained:.0%} of the changes from day to day, in quarters that were left out"
        if self.calendar_changes:
            size, interval = self._worded(self.calendar_changes.controls, signed=True)
            rows["The controls' own change"] = f"{size} ({interval}) against what is usual for the time of year"
        return pairs(rows)

    def _exceedances_table(self) -> Table:
        """Standards that share a level share a row, since what they allow does not matter here."""
        rows, count = self.exceedances.drop_duplicates(["period", "level", "unit"]), "{:,}".format
        counted = rows["period"].map({"hour": "Hours", "day": "Days", "8h": "Days with 8 hours"})
        columns = {
            "Exceedances": counted + " above " + rows["level"].map("{:g} ".format) + rows["unit"].map(pretty_unit),
            "Measured": rows["measured"].map(count),
            "Expected": rows["expected"].map(count),
            "Avoided": rows["avoided"].map(count),
            "90% range": rows["low"].map(count) + " to " + rows["high"].map(count),
        }
        return Table(pd.DataFrame(columns), printed=True)


def _percent(value: float) -> str:
    """Whole, unless that would hide on which side of zero it lies."""
    return f"{value:,.0f}" if abs(value) >= 1 else f"{round(value, 2):z.1g}"
