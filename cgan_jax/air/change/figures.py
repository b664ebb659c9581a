"""The figures of the pages on effects and trends."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgan_jax.air.anomalies import YEAR
from cgan_jax.output.figures import NEUTRAL, REAL, SYNTHETIC, date_axis, png

MAX_INCHES = 180  # a browser shows no taller image

Percents = tuple[float, ...]  # an estimate and the ends of its interval, or nothing


@png
def weeks(days: pd.DataFrame, since: pd.Timestamp, label: str) -> Figure:
    figure, axes = _dated_axes(since, label)
    days = days.set_index("date").loc[since - pd.Timedelta(weeks=52) :]
    # Weeks are counted from the date, so that none straddles it.
    sums = days[["measured", "expected"]].mul(days["hours"], axis=0).assign(hours=days["hours"]).resample("7D").sum()
    weeks = sums.div(sums["hours"], axis=0)[sums["hours"] > 0].reindex(sums.index).shift(freq="84h")
    axes.fill_between(weeks.index, weeks["measured"], weeks["expected"], color=NEUTRAL, alpha=0.15, linewidth=0)
    axes.plot(weeks["expected"], color=SYNTHETIC, label="Expected")
    axes.plot(weeks["measured"], color=REAL, label="Measured")
    return _finish(figure, axes)


@png
def running_difference(days: pd.DataFrame, since: pd.Timestamp, unit: str) -> Figure:
    figure, axes = _dated_axes(since, f"Sum of daily differences ({unit})")
    days = days.set_index("date").dropna(subset="running").shift(freq="D")  # each sum is of a day's end
    low, high = days["running_low"], days["running_high"]
    axes.fill_between(days.index, low, high, color=SYNTHETIC, alpha=0.2, linewidth=0, label="By drift alone (90%)")
    axes.plot(days["running"], color=REAL, label="Measured less expected")
    return _finish(figure, axes)


@png
def placebos(table: pd.DataFrame, since: pd.Timestamp, change: Percents) -> Figure:
    figure, axes = _dated_axes(since, "Change (%)")
    for year, rows in table.groupby("compared_with", sort=False):
        fill = "full" if year == "year before" else "none"
        label = f"Placebo, against the {year}"
        axes.plot(rows["start"], rows["change_percent"], "o", color=NEUTRAL, fillstyle=fill, markersize=3, label=label)
    if change:
        axes.plot([since] * 2, change[1:], color=REAL, linewidth=3)
        axes.plot([since], change[:1], "o", color=REAL, markersize=8, label="The change, with its interval")
    axes.set_xmargin(0.02)
    return _finish(figure, axes)


@png
def station_placebos(rows: pd.DataFrame, change: Percents) -> Figure:
    figure = Figure((10, min(1.2 + 0.16 * len(rows), MAX_INCHES)), layout="constrained")
    axes = figure.add_subplot(xlabel="Change against the other stations (%)")
    axes.axvline(0, color=NEUTRAL, linewidth=0.6)
    places = range(1, len(rows) + 1)
    axes.hlines(places, 0, rows["change_percent"], color=NEUTRAL, linewidth=0.6)
    axes.plot(rows["change_percent"], places, "o", color=NEUTRAL, markersize=4)
    if change:
        axes.plot(change[1:], [0, 0], color=REAL, linewidth=3)
        axes.plot(change[:1], [0], "o", color=REAL, markersize=8)
    axes.set_yticks([0, *places], ["The site", *(str(name)[:30] for name in rows["station"])])
    axes.set_ylim(len(rows) + 0.8, -0.8)
    return figure


@png
def months(table: pd.DataFrame, since: pd.Timestamp, label: str) -> Figure:
    figure, axes = _dated_axes(since, label)
    _plot_months(axes, table)
    return _finish(figure, axes)


@png
def trend(table: pd.DataFrame, label: str, slope: Percents, steps: Mapping[str, float]) -> Figure:
    """The lines of the interval's ends cross that of the slope in the middle of each stretch between steps."""
    figure, axes = _dated_axes(None, label)
    used = _plot_months(axes, table).loc[lambda means: means > 0]
    dates = pd.to_datetime(sorted(steps))
    for _, side in used.groupby(dates.searchsorted(used.index)):
        years = ((side.index - side.index.mean()) / YEAR).to_numpy()
        line, low, high = (np.exp(np.log(side).mean()) * (1 + percent / 100) ** years for percent in slope)
        axes.fill_between(side.index, low, high, color="black", alpha=0.15, linewidth=0)
        (drawn,) = axes.plot(side.index, line, color="black", linewidth=1)
    drawn.set_label(f"{slope[0]:+z.1f}% a year")
    for month, size in steps.items():
        axes.axvline(pd.Timestamp(month), color="black", linewidth=0.8, linestyle="--", label=f"Step of {size:+,.0f}%")
    return _finish(figure, axes)


@png
def forest(rows: Sequence[tuple[str, Percents, bool]], label: str, has_mean: bool) -> Figure:
    """Each row has a name, a change, and whether that is clear. The last may be the mean."""
    figure = Figure((10, min(0.9 + 0.19 * len(rows), MAX_INCHES)), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylim=(len(rows) - 0.2, -0.8))
    axes.axvline(0, color=NEUTRAL, linewidth=0.6)
    for place, (_, change, is_clear) in enumerate(rows):
        colour, marker = (SYNTHETIC, "D") if has_mean and place == len(rows) - 1 else (REAL, "o")
        if change:
            axes.plot(change[1:], [place, place], color=colour)
            axes.plot(change[0], place, marker, color=colour, ms=5, markerfacecolor=colour if is_clear else "white")
    names = [name if len(name) <= 40 else f"{name[:26]}…{name[-13:]}" for name, _, _ in rows]
    axes.set_yticks(range(len(rows)), names)
    return figure


def _plot_months(axes: Axes, table: pd.DataFrame) -> pd.Series:
    """Returns the normalised means, by the middle of their months."""
    table = table.set_index(pd.to_datetime(table["month"])).asfreq("MS").shift(14, freq="D")
    axes.plot(table["measured"].where(table["normalised"].notna()), color=REAL, linewidth=0.8, label="Measured")
    axes.plot(table["normalised"], ".-", color=SYNTHETIC, markersize=4, label="Normalised")
    return table["normalised"]


def _dated_axes(since: pd.Timestamp | None, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure((10, 3.2))
    figure.subplots_adjust(left=0.085, right=0.98, bottom=0.21, top=0.95)  # fitting them would take as long as drawing
    axes = figure.add_subplot(ylabel=ylabel, xmargin=0.005)
    if since is not None:
        axes.axvline(since, color="black", linewidth=0.8, linestyle="--", label=str(since.date()))
    return figure, axes


def _finish(figure: Figure, axes: Axes) -> Figure:
    axes.axhline(0, color=NEUTRAL, linewidth=0.6)
    date_axis(axes)
    figure.legend(loc="lower center", ncols=5)
    return figure
