"""The figures of the pages on effects and trends."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgan_jax.analyses.effects.change import Change
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, date_axis, png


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
    table = table.set_index(pd.to_datetime(table["month"])).asfreq("MS").shift(14, freq="D")
    measured = table["measured"].where(table["normalised"].notna())
    axes.plot(measured, color=REAL, linewidth=0.8, label="Measured")
    axes.plot(table["normalised"], color=SYNTHETIC, label=normalised_name)
    axes.set_ylim(bottom=0)
    return _finish(figure, axes)


def _dated_axes(since: pd.Timestamp, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure((10, 3.2), layout="constrained")
    axes = figure.add_subplot(ylabel=ylabel, xmargin=0.005)
    axes.axvline(since, color="black", linewidth=0.8, linestyle="--", label=str(since.date()))
    return figure, axes


def _finish(figure: Figure, axes: Axes) -> Figure:
    date_axis(axes)
    figure.legend(loc="outside lower center", ncols=4)
    return figure
