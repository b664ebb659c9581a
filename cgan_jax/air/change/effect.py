"""An effect as a result: its numbers, its words, and its page."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.change.change import Change, signed
from cgan_jax.air.change.result import StationResult, long_date
from cgan_jax.air.channel import MIN_CAPTURE, Channel
from cgan_jax.air.names import pretty_unit
from cgan_jax.errors import UserError, listing
from cgan_jax.output.tables import number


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
        change_percent: The same in per cent of `expected`.
        low_percent: The lower end of its 90% interval.
        high_percent: The upper end.
        channel: The record's pollutant.
        since: The period's first day.
        until: The last day that was compared.
        method: "calendar", "covariates" or "network".
        names: The covariates or the control stations.
        left_out: Sentences on those that were given and not used.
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
        notes: What the reader had to say.
    """

    NAME, TABLES, HEADING = "effect", ("days", "months", "placebos"), "Change (%)"

    channel: Channel
    since: pd.Timestamp
    until: pd.Timestamp
    method: str
    names: list[str]
    left_out: tuple[str, ...]
    explained: float | None
    hours: int
    days: pd.DataFrame
    placebos: pd.DataFrame
    station_placebos: pd.DataFrame
    calendar_changes: CalendarChanges | None
    exceedances: pd.DataFrame
    uncounted: tuple[UserError, ...]
    years: pd.DataFrame
    months: pd.DataFrame
    notes: list[str]

    @property
    def controls_change_percent(self) -> float | None:
        """The control stations' own change, by the calendar."""
        return self.calendar_changes.controls.change_percent if self.calendar_changes else None

    @property
    def percent(self) -> float:
        return self.change_percent

    def summary(self) -> dict[str, Any]:
        names = (*Change.__annotations__, "clear", "hours", "method", "names", "explained")
        numbers = {name: getattr(self, name) for name in names}
        numbers |= {"since": str(self.since.date()), "until": str(self.until.date()), "placebos": len(self.placebos)}
        if self.calendar_changes:
            for name in ("change_percent", "low_percent", "high_percent"):
                numbers[f"controls_{name}"] = getattr(self.calendar_changes.controls, name)
        return self._summary(numbers, "exceedances", "years", "months", "station_placebos")

    def picture(self) -> tuple[bytes, str]:
        from cgan_jax.air.change import figures  # only a page needs matplotlib

        caption = (
            "Weekly means. Nothing from the dashed line on was learnt from, and each week before it comes from a fit "
            "that left its quarter out."
        )
        return figures.weeks(self.days, self.since, self.channel.label), caption

    def page(self) -> str:
        from cgan_jax.air.change import figures
        from cgan_jax.output.pages import render

        weeks, caption = self.picture()
        drawn = {
            "weeks": weeks,
            "running": figures.running_difference(self.days, self.since, pretty_unit(self.channel.unit)),
            "placebos": figures.placebos(self.placebos, self.since, self),
            "months": figures.months(self.months, self.since, self.channel.label, self.normalised_name),
        }
        if len(self.station_placebos):
            drawn["stations"] = figures.station_placebos(self.station_placebos, self)
        return render("air/change/effect.html", drawn, effect=self, caption=caption)

    def cells(self) -> dict[str, str]:
        return {"Measured": number(self.measured, self.expected), "Expected": number(self.expected)}

    @property
    def sentence(self) -> str:
        """It names the first and last day that were compared, and claims nothing of a gap at either end."""
        compared = self.days.loc[(self.days["date"] >= self.since) & (self.days["hours"] > 0), "date"]
        period = f"From {long_date(compared.min())} to {long_date(self.until)}"
        changes, title = self.calendar_changes, self.channel.title
        if changes and changes.controls.clear:
            return f"{period}, {self._with_changed_controls(changes)}"
        if not self.clear:
            return (
                f"{period} there was no clear change in {title}: {signed(self.change_percent)}% against "
                f"what was expected from {self._basis}, with a 90% interval of {self.interval}."
            )
        return (
            f"{period}, {title} was {self.difference} than expected from {self._basis}, "
            f"with a 90% interval of {self.sizes}."
        )

    def _with_changed_controls(self, changes: CalendarChanges) -> str:
        """Their change comes first. Without it, a site that fell by less than they did would seem to have risen."""
        subject = "the control station itself was" if len(self.names) == 1 else "the control stations themselves were"
        if self.clear:
            against = f"{self.difference} than expected from {self._basis} ({self.sizes})"
        else:
            against = f"no clear change against {self._basis}: {signed(self.change_percent)}% ({self.interval})"
        return (
            f"{subject} {changes.controls.difference} than usual for the time of year, with a 90% interval of "
            f"{changes.controls.sizes}. {self.channel.title} was {changes.site.difference} than usual "
            f"({changes.site.interval}), which is {against}."
        )

    @property
    def _basis(self) -> str:
        if self.method == "calendar":
            return "the time of year"
        if self.method == "covariates":
            return f"the conditions ({listing(self.names, most=8)})"
        return "one control station" if len(self.names) == 1 else f"{len(self.names)} control stations"

    @property
    def caveats(self) -> list[str]:
        if self.method == "calendar":
            lines = [
                "This compares with what is usual for the season, the weekday and the hour. The weather is left in, "
                "and is part of the error: an unusually windy or calm period can give a clear change by itself.",
                "It is not proof of a cause: all else that changed at the time is in it too.",
            ]
        elif self.method == "covariates":
            lines = [
                "This is a change beyond the weather, or whatever else the covariates describe, and not proof of its "
                "cause: all else that changed at the time is in it too.",
                "A covariate that the intervention itself changed, such as traffic, hides that part of the effect. "
                "Only a clear shift is found and left out.",
            ]
        else:
            lines = [
                "This compares the site with its control stations, which had the same weather. The difference is not "
                "proof of its cause: all else that changed at this site alone is in it too.",
                "Control stations hide whatever they shared: a change that reached them as well is missing from that "
                "comparison.",
            ]
        if self.calendar_changes and self.calendar_changes.controls.clear:
            lines.append(
                "The controls' own change may be the weather's, or an event's that reached them all. What was "
                "expected, and the exceedances avoided, take it as given."
            )
        lines += self.left_out
        days, placebo_days = (self.until - self.since).days + 1, self.placebos["days"].iloc[0]
        if self.hours < MIN_CAPTURE * 24 * days:
            lines.append(
                f"Only {self.hours / (24 * days):.0%} of the hours from {long_date(self.since)} to "
                f"{long_date(self.until)} could be compared. The answer and the counts are of those hours, and the "
                "placebos have the same gaps."
            )
        if placebo_days < days:
            lines.append(
                f"The years before the date hold placebos of only {placebo_days} days, so their error is stretched to "
                f"the period's {days:,}. A shorter period would have a surer interval."
            )
        return lines

    @property
    def key_numbers(self) -> list[tuple[str, str]]:
        unit = pretty_unit(self.channel.unit)
        change, low, high = (_signed_like(each, self.expected) for each in (self.change, self.low, self.high))
        stations = f", and {len(self.station_placebos)} placebo stations" if len(self.station_placebos) else ""
        lines = [
            ("Measured", f"{number(self.measured, self.expected)} ({unit}), the mean of {self.hours:,} hours"),
            ("Expected", f"{number(self.expected)} in the same hours, at the level of the year before"),
            ("Change", f"{change} ({low} to {high}), or {signed(self.change_percent)}% ({self.interval})"),
            ("Interval", f"90%, from {len(self.placebos)} placebo periods before the date{stations}"),
            ("Expected from", listing(self.names, most=40) or "the season, the weekday and the hour"),
        ]
        if self.explained is not None:
            share = f"{self.explained:.0%} of the changes from day to day, in quarters that were left out"
            lines.append(("They explain", share))
        if self.calendar_changes:
            own = self.calendar_changes.controls
            usual = "against what is usual for the time of year, with the weather left in"
            lines.append(("Their own change", f"{signed(own.change_percent)}% ({own.interval}) {usual}"))
        return lines

    @property
    def among_stations(self) -> str:
        sizes = self.station_placebos["change_percent"].abs()
        as_large = (sizes >= abs(self.change_percent)).sum()
        return f"Of the {len(sizes)}, {as_large or 'none'} rose or fell by as many per cent as the site."

    def limits_table(self) -> pd.DataFrame:
        """Standards that share a level share a row, since what they allow does not matter here."""
        rows, count = self.exceedances.drop_duplicates(["period", "level", "unit"]), "{:,}".format
        if rows.empty:
            return rows
        counted = rows["period"].map({"hour": "Hours", "day": "Days", "8h": "Days with 8 hours"})
        columns = {
            "Exceedances": counted + " above " + rows["level"].map("{:g} ".format) + rows["unit"].map(pretty_unit),
            "Measured": rows["measured"].map(count),
            "Expected": rows["expected"].map(count),
            "Avoided": rows["avoided"].map(count),
            "90% range": rows["low"].map(count) + " to " + rows["high"].map(count),
            "Year before": rows["measured_before"].map(count)
            + " for "
            + rows["expected_before"].map(count)
            + " expected",
        }
        return pd.DataFrame(columns)

    @property
    def normalised_name(self) -> str:
        names = {"covariates": "In usual weather", "network": "With the controls as usual"}
        return names.get(self.method, "Without the seasons")


def _signed_like(value: float, like: float) -> str:
    return f"+{number(value, like)}" if value > 0 else number(value, like)
