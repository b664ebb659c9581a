"""The report of a filling: how it was checked, its years and its exceedances."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.record import Record
from cgan_jax.air.summary import as_sentence, credit_line, left_out, shared_lines
from cgan_jax.output.tables import number
from cgan_jax.report import Figure, Report, Section, Table

if TYPE_CHECKING:
    from cgan_jax.air.filling.filling import Filling

SUFFIXES = (".html", ".png", ".check.csv", ".years.csv", ".exceedances.csv")  # of the files beside the table
ABOUT_FILLING = (
    "A filled hour is an estimate, and does not count towards the data capture that a law asks for. The ranges assume "
    "that a gap has nothing to do with the air in it, which is untrue where an analyser fails because of a peak."
)
ABOUT_MAP = "Where hours were filled. A channel is white where it stays empty, as before its first measurement."
ABOUT_HOURS = "Where measured and filled hours meet. The line is the members' median, and the band holds 90% of them."
ABOUT_CHECK = (
    "Measured hours were hidden, the model was fitted again without them, and its estimates were compared with them. "
    "An honest 90% range holds about nine in ten. RMSE is the root mean square error, and bias is the mean error."
)
ABOUT_SEASONS = (
    "The check says nothing of a season with under two measured weeks. The error elsewhere is that of neighbours which "
    "were fitted on the same hours, as a multiple of their error within them. The ranges allow for it, or for a "
    "typical one where it is n/a, but not for a change at the site itself."
)
ABOUT_YEARS = "A year that lacks two months on end gets no mean, and one with under 85% of its hours no counts."
ABOUT_SCALING = " The usual scaling needs measured hours in the year, and neighbours with 85% of theirs."
ABOUT_EXCEEDANCES = (
    "A limit shows its period, level and (times allowed). Above counts measured and filled hours together.\n"
    "The deciding value is the highest that is not allowed for: with 18 hours allowed, the 99.79th percentile.\n"
    "In breach says in how many of the fillings the limit is broken."
)


def report_of(filling: "Filling", table: str) -> Report:
    """Its files are named after the `table` of hours."""
    channels, years, exceedances = filling.channels, filling.years, filling.exceedances
    checks = filling.checks.assign(unseen_seasons=filling.checks["unseen_seasons"].map(", ".join))
    _, picture, *names = (table + suffix for suffix in SUFFIXES)
    sections = [
        Section("The gaps", [ABOUT_FILLING, *_figures(filling, picture)]),
        Section("The self-check", [ABOUT_CHECK, _checks_table(checks, filling)]),
        Section("Yearly means", [_years_table(years, channels)]),
    ]
    if len(exceedances):
        sections.append(Section("Exceedances", [_exceedances_table(exceedances, channels)]))
    if credit := credit_line(filling.record.targets):
        sections.append(Section("Source", [credit]))
    coverage = np.average(checks["coverage"], weights=checks["hours"])
    tested = f"Of {checks['hours'].sum():,} measured hours hidden as a check, {coverage:.0%} fell in the 90% range."
    return Report(
        title=f"{Record(channels).title}, with the gaps filled",
        headline=[filling.summary, tested],
        sections=sections,
        notes=filling.omitted,
        reading=reading_notes(filling.record.targets),
        files=dict(zip(names, (checks, years, exceedances), strict=True)),
    )


def reading_notes(channels: Sequence[Channel]) -> list[str]:
    """What the reader left out or assumed, said once, after the channels that it is about."""
    lines = {channel.title: [*left_out(channel), *map(as_sentence, channel.origin.notes)] for channel in channels}
    return shared_lines(lines)


def _figures(filling: "Filling", file: str) -> list[Figure]:
    def drawn(name: str) -> bytes:
        from cgan_jax.air.filling import figures  # Matplotlib is slow to import

        return getattr(figures, name)(filling)

    if len(filling.channels) == 1:
        return [Figure(lambda: drawn("one_channel"), ABOUT_HOURS, file)]
    return [Figure(lambda: drawn("map_of_gaps"), ABOUT_MAP), Figure(lambda: drawn("each_channel"), ABOUT_HOURS, file)]


def _named(rows: pd.DataFrame, channels: Sequence[Channel], columns: dict[str, object]) -> pd.DataFrame:
    """The columns, after the station and the pollutant where there are several."""
    names: dict[str, object] = {}
    if len({channel.station for channel in channels}) > 1:
        names["Station"] = rows["station"].fillna("site")
    if len({channel.quantity for channel in channels}) > 1:
        names["Pollutant"] = rows["pollutant"]
    return pd.DataFrame(names | columns)


def _span(low: pd.Series, high: pd.Series, text: Callable[[float], str]) -> pd.Series:
    low, high = low.map(text), high.map(text)
    return low.where(low == high, low + " to " + high)


def _checks_table(rows: pd.DataFrame, filling: "Filling") -> Table:
    columns = {
        "Unit": [pretty_unit(channel.unit) for channel in filling.channels],
        "Hours filled": filling.filled.sum().map("{:,}".format),
        "Hidden": rows["hours"].map("{:,}".format),
        "RMSE": rows["rmse"].map(number),
        "Bias": rows["bias"].combine(rows["rmse"], number),
        "In 90% range": rows["coverage"].map("{:.0%}".format),
        "Width": rows["width"].map(number),
    }
    if has_unseen := any(rows["unseen_seasons"]):
        columns["Seasons not checked"] = rows["unseen_seasons"]
        columns["Error elsewhere"] = rows["error_elsewhere"].map(number)
    return Table(_named(rows, filling.channels, columns), ABOUT_SEASONS if has_unseen else "", printed=True)


def _years_table(rows: pd.DataFrame, channels: Sequence[Channel]) -> Table:
    units = {channel.quantity: pretty_unit(channel.unit) for channel in channels}
    columns = {
        "Year": rows["year"].astype(str),
        "Unit": rows["pollutant"].map(units) if "pollutant" in rows else pretty_unit(channels[0].unit),
        "Mean": rows["mean"].map(number),
        "90% interval": _span(rows["low"], rows["high"], number).mask(rows["mean"].isna(), "incomplete"),
        "Mean as measured": rows["measured_mean"].map(number),
        "Hours measured": rows["measured_share"].map("{:.0%}".format),
        "Measured or filled": rows["covered_share"].map("{:.0%}".format),
    }
    if has_scaling := "usual_scaling" in rows:
        columns["Usual scaling"] = rows["usual_scaling"].map(number)
    return Table(_named(rows, channels, columns), ABOUT_YEARS + (ABOUT_SCALING if has_scaling else ""), printed=True)


def _exceedances_table(rows: pd.DataFrame, channels: Sequence[Channel]) -> Table:
    """That of many channels is too long for a terminal."""
    count, deciding = "{:,}".format, _span(rows["deciding_low"], rows["deciding_high"], number)
    columns = {
        "Year": rows["year"].astype(str),
        "Limit": rows["limit"],
        "In breach": rows["chance"].fillna("needs several years"),
        "Above": rows["count"].map(count),
        "90% range": _span(rows["low"], rows["high"], count),
        "Measured": rows["measured"].map(count),
        "Deciding value": deciding + " " + rows["unit"].map(pretty_unit),
    }
    return Table(_named(rows, channels, columns), ABOUT_EXCEEDANCES, printed=len(channels) == 1)
