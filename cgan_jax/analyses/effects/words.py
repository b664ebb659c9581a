"""An effect in plain words, as tables of text, and as JSON."""

import json
from typing import Any

import pandas as pd

from cgan_jax.analyses.effects.change import Change
from cgan_jax.analyses.effects.estimate import CalendarChanges, Estimate
from cgan_jax.data.channel import MIN_CAPTURE
from cgan_jax.data.names import pretty_unit
from cgan_jax.errors import listing
from cgan_jax.output.tables import number


def sentence(effect: Estimate) -> str:
    """It names the first and last day that were compared, and claims nothing of a gap at either end."""
    compared = effect.days.loc[(effect.days["date"] >= effect.since) & (effect.days["hours"] > 0), "date"]
    period = f"From {_date(compared.min())} to {_date(effect.until)}"
    changes, title = effect.calendar_changes, effect.channel.title
    if changes and changes.controls.clear:
        return f"{period}, {_with_changed_controls(effect, changes)}"
    if not effect.clear:
        return (
            f"{period} there was no clear change in {title}: {_signed(effect.change_percent)}% against "
            f"what was expected from {_basis(effect)}, with a 90% interval of {_interval(effect)}."
        )
    return (
        f"{period}, {title} was {_difference(effect)} than expected from {_basis(effect)}, "
        f"with a 90% interval of {_sizes(effect)}."
    )


def _with_changed_controls(effect: Estimate, changes: CalendarChanges) -> str:
    """Their change comes first. Without it, a site that fell by less than they did would seem to have risen."""
    subject = "the control station itself was" if len(effect.names) == 1 else "the control stations themselves were"
    if effect.clear:
        against = f"{_difference(effect)} than expected from {_basis(effect)} ({_sizes(effect)})"
    else:
        against = f"no clear change against {_basis(effect)}: {_signed(effect.change_percent)}% ({_interval(effect)})"
    return (
        f"{subject} {_difference(changes.controls)} than usual for the time of year, with a 90% interval of "
        f"{_sizes(changes.controls)}. {effect.channel.title} was {_difference(changes.site)} than usual "
        f"({_interval(changes.site)}), which is {against}."
    )


def _basis(effect: Estimate) -> str:
    if effect.method == "covariates":
        return f"the conditions ({listing(effect.names, most=8)})"
    return "one control station" if len(effect.names) == 1 else f"{len(effect.names)} control stations"


def caveats(effect: Estimate) -> list[str]:
    if effect.method == "covariates":
        lines = [
            "This is a change beyond the weather, or whatever else the covariates describe, and not proof of its "
            "cause: all else that changed at the time is in it too.",
            "A covariate that the intervention itself changed, such as traffic, hides that part of the effect. Only a "
            "clear shift is found and left out.",
        ]
    else:
        lines = [
            "This compares the site with its control stations, which had the same weather. The difference is not "
            "proof of its cause: all else that changed at this site alone is in it too.",
            "Control stations hide whatever they shared: a change that reached them as well is missing from that "
            "comparison.",
        ]
    if effect.calendar_changes and effect.calendar_changes.controls.clear:
        lines.append(
            "The controls' own change may be the weather's, or an event's that reached them all. What was expected, "
            "and the exceedances avoided, take it as given."
        )
    lines += effect.left_out
    days, placebo_days = (effect.until - effect.since).days + 1, effect.placebos["days"].iloc[0]
    if effect.hours < MIN_CAPTURE * 24 * days:
        lines.append(
            f"Only {effect.hours / (24 * days):.0%} of the hours from {_date(effect.since)} to {_date(effect.until)} "
            "could be compared. The answer and the counts are of those hours, and the placebos have the same gaps."
        )
    if placebo_days < days:
        lines.append(
            f"The years before the date hold placebos of only {placebo_days} days, so their error is stretched to "
            f"the period's {days:,}. A shorter period would have a surer interval."
        )
    return lines


def summary(effect: Estimate) -> dict[str, Any]:
    """Plain values, ready for JSON."""
    place = {"pollutant": effect.channel.quantity, "station": effect.channel.station, "unit": effect.channel.unit}
    period = {"since": str(effect.since.date()), "until": str(effect.until.date()), "hours": effect.hours}
    change = {name: getattr(effect, name) for name in (*Change.__annotations__, "clear")} | {
        "sentence": sentence(effect)
    }
    basis = {
        "method": effect.method,
        "names": effect.names,
        "explained": effect.explained,
        "placebos": len(effect.placebos),
    }
    rows = {
        name: json.loads(getattr(effect, name).to_json(orient="records"))
        for name in ("exceedances", "years", "months", "station_placebos")
    }
    if effect.calendar_changes:
        own = effect.calendar_changes.controls
        basis |= {f"controls_{name}": getattr(own, name) for name in ("change_percent", "low_percent", "high_percent")}
    texts = {"notes": [*effect.notes, *map(str, effect.uncounted)], "caveats": caveats(effect)}
    return change | place | period | basis | rows | texts


def key_numbers(effect: Estimate) -> list[tuple[str, str]]:
    unit = pretty_unit(effect.channel.unit)
    change, low, high = (_signed_like(each, effect.expected) for each in (effect.change, effect.low, effect.high))
    stations = f", and {len(effect.station_placebos)} placebo stations" if len(effect.station_placebos) else ""
    lines = [
        ("Measured", f"{number(effect.measured, effect.expected)} ({unit}), the mean of {effect.hours:,} hours"),
        ("Expected", f"{number(effect.expected)} in the same hours, at the level of the year before"),
        ("Change", f"{change} ({low} to {high}), or {_signed(effect.change_percent)}% ({_interval(effect)})"),
        ("Interval", f"90%, from {len(effect.placebos)} placebo periods before the date{stations}"),
        ("Expected from", listing(effect.names, most=40)),
        ("They explain", f"{effect.explained:.0%} of the changes from day to day, in quarters that were left out"),
    ]
    if effect.calendar_changes:
        own = effect.calendar_changes.controls
        usual = "against what is usual for the time of year, with the weather left in"
        lines.append(("Their own change", f"{_signed(own.change_percent)}% ({_interval(own)}) {usual}"))
    return lines


def among_stations(effect: Estimate) -> str:
    sizes = effect.station_placebos["change_percent"].abs()
    as_large = (sizes >= abs(effect.change_percent)).sum()
    return f"Of the {len(sizes)}, {as_large or 'none'} rose or fell by as many per cent as the site."


def avoided_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Standards that share a level share a row, since what they allow does not matter here."""
    rows, count = rows.drop_duplicates(["period", "level", "unit"]), "{:,}".format
    counted = rows["period"].map({"hour": "Hours", "day": "Days", "8h": "Days with 8 hours"})
    columns = {
        "Exceedances": counted + " above " + rows["level"].map("{:g} ".format) + rows["unit"].map(pretty_unit),
        "Measured": rows["measured"].map(count),
        "Expected": rows["expected"].map(count),
        "Avoided": rows["avoided"].map(count),
        "90% range": rows["low"].map(count) + " to " + rows["high"].map(count),
        "Year before": rows["measured_before"].map(count) + " for " + rows["expected_before"].map(count) + " expected",
    }
    return pd.DataFrame(columns)


def normalised_table(effect: Estimate, rows: pd.DataFrame) -> pd.DataFrame:
    """Of the years or of the months."""
    columns = {
        rows.columns[0].capitalize(): rows.iloc[:, 0].astype(str),
        "Measured": rows["measured"].map(number),
        normalised_name(effect): rows["normalised"].map(number),
        "Hours compared": rows["capture"].map("{:.0%}".format),
    }
    return pd.DataFrame(columns)


def normalised_name(effect: Estimate) -> str:
    return "In usual weather" if effect.method == "covariates" else "With the controls as usual"


def _date(date: pd.Timestamp) -> str:
    return f"{date.day} {date:%B %Y}"


def _difference(change: Change) -> str:
    return f"{_percent(abs(change.change_percent))}% {'lower' if change.change < 0 else 'higher'}"


def _sizes(change: Change) -> str:
    """The interval of a clear change, without its sign."""
    least, most = sorted([abs(change.low_percent), abs(change.high_percent)])
    return f"{_percent(least)} to {_percent(most)}%"


def _interval(change: Change) -> str:
    return f"{_signed(change.low_percent)} to {_signed(change.high_percent)}%"


def _percent(value: float) -> str:
    """Whole, unless that would hide on which side of zero it lies."""
    return f"{value:,.0f}" if abs(value) >= 1 else f"{value:.1g}"


def _signed(percent: float) -> str:
    return f"+{_percent(percent)}" if percent > 0 else _percent(percent)


def _signed_like(value: float, like: float) -> str:
    return f"+{number(value, like)}" if value > 0 else number(value, like)
