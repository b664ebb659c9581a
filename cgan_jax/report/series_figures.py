"""Figures along the calendar: coverage and continuous series."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cgan_jax.data.channel import Channel, by_day
from cgan_jax.evaluation.series import YearStatistics
from cgan_jax.output.pages import REAL, SYNTHETIC, band, date_axis, panels, png


@png
def coverage(channel: Channel) -> Figure:
    figure, ((axes,),) = panels(1, 1, 1.9)
    measured, known = (by_day(h).mean(axis=1).resample("W").mean() for h in (channel.measured, channel.values.notna()))
    axes.fill_between(known.index, 0, measured, step="pre", color=REAL, linewidth=0, label="Measured")
    axes.fill_between(known.index, measured, known, step="pre", color=SYNTHETIC, linewidth=0, label="Filled")
    axes.set(ylabel="Hours in each week", ylim=(0, 1), xmargin=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    date_axis(axes)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@png
def years(real: YearStatistics, members: Sequence[YearStatistics], threshold: float, quantity: str) -> Figure:
    figure, grid = panels(2, 3, 5.6)
    labels = {
        "persistence": ("Persistence of daily means", "Lag in days", "Correlation"),
        "episodes": (f"Episodes of daily means above {threshold:.3g}", "Lasting at least, in days", "Episodes a year"),
        "months": ("Annual cycle", "Month", quantity),
        "means": ("Yearly mean", "Year", quantity),
        "peaks": ("Yearly 99.79th percentile", "Year", quantity),
    }
    for axes, (name, (title, xlabel, ylabel)) in zip(grid.flat, labels.items(), strict=False):
        mine = getattr(real, name)
        band(
            axes, mine.index, np.array([getattr(m, name).reindex(mine.index) for m in members]), SYNTHETIC, "Synthetic"
        )
        axes.plot(mine, "o-", color=REAL, markersize=3, label="Real")
        axes.set(title=title, xlabel=xlabel, ylabel=ylabel)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if mine.empty:
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "No year has 85% of its hours", ha="center", transform=axes.transAxes)
    steps = grid[1, 2]
    steps.plot(np.linspace(0.9, 1.1, len(members)), [m.midnight for m in members], ".", color=SYNTHETIC)
    steps.plot([0], [real.midnight], "o", color=REAL)
    steps.set(title="Mean step at midnight", ylabel=quantity, xlim=(-0.6, 1.6))
    steps.set_ylim(0, 1.15 * steps.get_ylim()[1])
    steps.set_xticks([0, 1], ["Real", "Synthetic"])
    grid[0, 0].legend()
    return figure


@png
def month(real: pd.Series, fake: pd.Series, quantity: str) -> Figure:
    figure, grid = panels(2, 1, 3.8, sharex=True, sharey=True)
    for axes, hours, colour, name in zip(
        grid.flat, (real, fake), (REAL, SYNTHETIC), ("Real", "Synthetic"), strict=True
    ):
        axes.plot(hours, color=colour, linewidth=0.9)
        axes.set(title=name, xmargin=0)
    date_axis(grid[1, 0])
    figure.supylabel(quantity, fontsize=9)
    return figure
