"""The figures of the pages on effects and trends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgan_jax.air.anomalies import YEAR
from cgan_jax.air.change.change import Change
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, date_axis, png

MAX_INCHES = 180  # a browser shows no taller image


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
    axes.set_ylim(bottom=0)
    return _finish(figure, axes)


@png
def running_difference(days: pd.DataFrame, since: pd.Timestamp, unit: str) -> Figure:
    figure, axes = _dated_axes(since, f"Sum of daily differences ({unit})")
    days = days.set_index("date").dropna(subset="running").shift(freq="D")  # each sum is of a day's end
    axes.axhline(0, color=NEUTRAL, linewidth=0.6)
    low, high = days["running_low"], days["running_high"]
    axes.fill_between(days.index, low, high, color=SYNTHETIC, alpha=0.2, linewidth=0, label="By drift alone (90%)")
    axes.plot(days["running"], color=REAL, label="Measured less expected")
    return _finish(figure, axes)


@png
def placebos(table: pd.DataFrame, since: pd.Timestamp, change: Change) -> Figure:
    figure, axes = _dated_axes(since, "Change (%)")
    axes.axhline(0, color=NEUTRAL, linewidth=0.6)
    for year, rows in table.groupby("compared_with", sort=False):
        fill = "full" if year == "year before" else "none"
        label = f"Placebo, against the {year}"
        axes.plot(rows["start"], rows["change_percent"], "o", color=NEUTRAL, fillstyle=fill, markersize=3, label=label)
    axes.plot([since] * 2, [change.low_percent, change.high_percent], color=REAL, linewidth=3)
    axes.plot([since], [change.change_percent], "o", color=REAL, markersize=8, label="The change, with its interval")
    axes.set_xmargin(0.02)
    return _finish(figure, axes)


@png
def station_placebos(rows: pd.DataFrame, change: Change) -> Figure:
    figure = Figure((10, 1.2 + 0.16 * len(rows)), layout="constrained")
    axes = figure.add_subplot(xlabel="Change against the other stations (%)")
    axes.axvline(0, color=NEUTRAL, linewidth=0.6)
    places = range(1, len(rows) + 1)
    axes.hlines(places, 0, rows["change_percent"], color=NEUTRAL, linewidth=0.6)
    axes.plot(rows["change_percent"], places, "o", color=NEUTRAL, markersize=4)
    axes.plot([change.low_percent, change.high_percent], [0, 0], color=REAL, linewidth=3)
    axes.plot([change.change_percent], [0], "o", color=REAL, markersize=8)
    axes.set_yticks([0, *places], ["The site", *(str(name)[:30] for name in rows["station"])])
    axes.set_ylim(len(rows) + 0.8, -0.8)
    return figure


@png
def months(table: pd.DataFrame, since: pd.Timestamp, label: str, normalised_name: str) -> Figure:
    figure, axes = _dated_axes(since, label)
    _plot_months(axes, table, normalised_name)
    return _finish(figure, axes)


@png
def trend(table: pd.DataFrame, label: str, normalised_name: str, percents: tuple[float, float, float]) -> Figure:
    """`percents` are the slope and the ends of its interval. The lines cross at the months' geometric mean."""
    figure, axes = _dated_axes(None, label)
    used = _plot_months(axes, table, normalised_name).loc[lambda means: means > 0]
    years = ((used.index - used.index.mean()) / YEAR).to_numpy()
    line, low, high = (np.exp(np.log(used).mean()) * (1 + percent / 100) ** years for percent in percents)
    axes.fill_between(used.index, low, high, color="black", alpha=0.15, linewidth=0)
    axes.plot(used.index, line, color="black", linewidth=1, label=f"{percents[0]:+.1f}% a year")
    return _finish(figure, axes)


@png
def forest(rows: Sequence[tuple[str, float, float, float]], label: str) -> Figure:
    """Each row has a name, a percentage and the ends of its interval. The last is the mean."""
    names, percents, lows, highs = map(np.array, zip(*rows, strict=True))
    places = np.append(np.arange(len(rows) - 1), len(rows) - 0.5)
    clear = (lows > 0) | (highs < 0)
    figure = Figure((10, min(0.9 + 0.19 * len(rows), MAX_INCHES)), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylim=(places[-1] + 0.9, -0.8))
    axes.axvline(0, color=NEUTRAL, linewidth=0.6)
    axes.hlines(places[:-1], lows[:-1], highs[:-1], color=REAL, linewidth=1.2)
    fills = np.where(clear[:-1], REAL, "white")
    axes.scatter(percents[:-1], places[:-1], s=22, facecolors=fills, edgecolors=REAL, zorder=3)
    axes.hlines(places[-1], lows[-1], highs[-1], color=SYNTHETIC, linewidth=2.5)
    axes.plot(percents[-1], places[-1], "D", color=SYNTHETIC, markerfacecolor=SYNTHETIC if clear[-1] else "white")
    axes.set_yticks(places, [name if len(name) <= 40 else f"{name[:26]}…{name[-13:]}" for name in names])
    axes.get_yticklabels()[-1].set_fontweight("bold")
    return figure


def _plot_months(axes: Axes, table: pd.DataFrame, normalised_name: str) -> pd.Series:
    """Returns the normalised means, by the middle of their months."""
    table = table.set_index(pd.to_datetime(table["month"])).asfreq("MS").shift(14, freq="D")
    axes.plot(table["measured"].where(table["normalised"].notna()), color=REAL, linewidth=0.8, label="Measured")
    axes.plot(table["normalised"], ".-", color=SYNTHETIC, markersize=4, label=normalised_name)
    axes.set_ylim(bottom=0)
    return table["normalised"]


def _dated_axes(since: pd.Timestamp | None, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure((10, 3.2))
    figure.subplots_adjust(left=0.085, right=0.98, bottom=0.21, top=0.95)  # fitting them would take as long as drawing
    axes = figure.add_subplot(ylabel=ylabel, xmargin=0.005)
    if since is not None:
        axes.axvline(since, color="black", linewidth=0.8, linestyle="--", label=str(since.date()))
    return figure, axes


def _finish(figure: Figure, axes: Axes) -> Figure:
    date_axis(axes)
    figure.legend(loc="lower center", ncols=4)
    return figure
