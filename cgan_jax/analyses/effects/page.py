"""What `effect` writes: a page with its figures, its numbers as JSON, and its longer tables as CSV."""

import json
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgan_jax.analyses.effects import words
from cgan_jax.analyses.effects.estimate import Estimate
from cgan_jax.data.names import pretty_unit
from cgan_jax.data.summary import credit
from cgan_jax.output.files import write_outputs
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, date_axis, png, render

PAGE, SUMMARY = "effect.html", "effect.json"
TABLES = {name: f"effect-{name}.csv" for name in ("days", "months", "placebos")}  # they hold no text of the user's
FILES = PAGE, SUMMARY, *TABLES.values()


def write(effect: Estimate, folder: Path, overwrite: bool) -> None:
    contents = {PAGE: html(effect), SUMMARY: json.dumps(words.summary(effect), indent=2)}
    for table, name in TABLES.items():
        contents[name] = getattr(effect, table).to_csv(index=False, float_format="%.6g", lineterminator="\n")
    write_outputs({folder / name: content for name, content in contents.items()}, overwrite)


def html(effect: Estimate) -> str:
    """The page, which needs no other file."""
    figures = {
        "weeks": _measured_and_expected(effect),
        "running": _running_difference(effect),
        "placebos": _placebos(effect),
        "months": _months(effect),
    }
    if len(effect.station_placebos):
        figures["stations"] = _station_placebos(effect)
    return render("analyses/effects/effect.html", figures, effect=effect, words=words, credit=credit(effect.channel))


@png
def _measured_and_expected(effect: Estimate) -> Figure:
    figure, axes = _dated_axes(effect, effect.channel.label)
    days = effect.days.set_index("date").loc[effect.since - pd.Timedelta(weeks=52) :]
    # Weeks are counted from the date, so that none straddles it.
    sums = days[["measured", "expected"]].mul(days["hours"], axis=0).assign(hours=days["hours"]).resample("7D").sum()
    weeks = sums.div(sums["hours"], axis=0)[sums["hours"] > 0].reindex(sums.index).shift(freq="84h")
    axes.fill_between(weeks.index, weeks["measured"], weeks["expected"], color=NEUTRAL, alpha=0.15, linewidth=0)
    axes.plot(weeks["expected"], color=SYNTHETIC, label="Expected")
    axes.plot(weeks["measured"], color=REAL, label="Measured")
    axes.set_ylim(bottom=0)
    return _finish(figure, axes)


@png
def _running_difference(effect: Estimate) -> Figure:
    figure, axes = _dated_axes(effect, f"Sum of daily differences ({pretty_unit(effect.channel.unit)})")
    days = effect.days.set_index("date").dropna(subset="running").shift(freq="D")  # each sum is of a day's end
    axes.axhline(0, color=NEUTRAL, linewidth=0.6)
    low, high = days["running_low"], days["running_high"]
    axes.fill_between(days.index, low, high, color=SYNTHETIC, alpha=0.2, linewidth=0, label="By drift alone (90%)")
    axes.plot(days["running"], color=REAL, label="Measured less expected")
    return _finish(figure, axes)


@png
def _placebos(effect: Estimate) -> Figure:
    figure, axes = _dated_axes(effect, "Change (%)")
    axes.axhline(0, color=NEUTRAL, linewidth=0.6)
    for year, rows in effect.placebos.groupby("compared_with", sort=False):
        fill = "full" if year == "year before" else "none"
        label = f"Placebo, against the {year}"
        axes.plot(rows["start"], rows["change_percent"], "o", color=NEUTRAL, fillstyle=fill, markersize=3, label=label)
    axes.plot([effect.since] * 2, [effect.low_percent, effect.high_percent], color=REAL, linewidth=3)
    axes.plot(
        [effect.since], [effect.change_percent], "o", color=REAL, markersize=8, label="The change, with its interval"
    )
    axes.set_xmargin(0.02)
    return _finish(figure, axes)


@png
def _station_placebos(effect: Estimate) -> Figure:
    rows = effect.station_placebos
    figure = Figure((10, 1.2 + 0.16 * len(rows)), layout="constrained")
    axes = figure.add_subplot(xlabel="Change against the other stations (%)")
    axes.axvline(0, color=NEUTRAL, linewidth=0.6)
    places = range(1, len(rows) + 1)
    axes.hlines(places, 0, rows["change_percent"], color=NEUTRAL, linewidth=0.6)
    axes.plot(rows["change_percent"], places, "o", color=NEUTRAL, markersize=4)
    axes.plot([effect.low_percent, effect.high_percent], [0, 0], color=REAL, linewidth=3)
    axes.plot([effect.change_percent], [0], "o", color=REAL, markersize=8)
    axes.set_yticks([0, *places], ["The site", *(str(name)[:30] for name in rows["station"])])
    axes.set_ylim(len(rows) + 0.8, -0.8)
    return figure


@png
def _months(effect: Estimate) -> Figure:
    figure, axes = _dated_axes(effect, effect.channel.label)
    table = effect.months.set_index(pd.to_datetime(effect.months["month"])).asfreq("MS").shift(14, freq="D")
    measured = table["measured"].where(table["normalised"].notna())
    axes.plot(measured, color=REAL, linewidth=0.8, label="Measured")
    axes.plot(table["normalised"], color=SYNTHETIC, label=words.normalised_name(effect))
    axes.set_ylim(bottom=0)
    return _finish(figure, axes)


def _dated_axes(effect: Estimate, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure((10, 3.2), layout="constrained")
    axes = figure.add_subplot(ylabel=ylabel, xmargin=0.005)
    axes.axvline(effect.since, color="black", linewidth=0.8, linestyle="--", label=str(effect.since.date()))
    return figure, axes


def _finish(figure: Figure, axes: Axes) -> Figure:
    date_axis(axes)
    figure.legend(loc="outside lower center", ncols=4)
    return figure
