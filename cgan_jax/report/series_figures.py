"""Figures along the calendar: coverage, continuous series, limit values and filled gaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates as mdates
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cgan_jax.evaluation.years import YearStatistics
from cgan_jax.filling.filling import Filling
from cgan_jax.limits.risk import Risk
from cgan_jax.records.names import pretty_unit
from cgan_jax.records.record import Record, by_day
from cgan_jax.report.style import NEUTRAL, REAL, SYNTHETIC, band, panels, png


def _date_axis(axes: Any) -> None:
    axis = axes.xaxis
    axis.set_major_formatter(mdates.ConciseDateFormatter(axis.get_major_locator()))


@png
def coverage(record: Record) -> Figure:
    figure, ((axes,),) = panels(1, 1, 1.9)
    measured, known = (by_day(h).mean(axis=1).resample("W").mean() for h in (record.measured, record.values.notna()))
    axes.fill_between(known.index, 0, measured, step="pre", color=REAL, linewidth=0, label="Measured")
    axes.fill_between(known.index, measured, known, step="pre", color=SYNTHETIC, linewidth=0, label="Filled")
    axes.set(ylabel="Hours in each week", ylim=(0, 1), xmargin=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _date_axis(axes)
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
    _date_axis(grid[1, 0])
    figure.supylabel(quantity, fontsize=9)
    return figure


@png
def risk(result: Risk, title: str) -> Figure:
    rows = -(-len(result.limits) // 3)
    figure, grid = panels(rows, 3, 0.9 + 2.2 * rows)
    for axes, limit in zip(grid.flat, result.limits.itertuples(), strict=False):
        values, yearly = result.members[limit.limit], limit.period == "year"
        step = max(1, np.ceil(np.ptp(values) / 25))
        bins = 20 if yearly else np.arange(values.min() - 0.5, values.max() + step, step)
        axes.hist(values, bins, color=SYNTHETIC, alpha=0.6, label="Synthetic years")
        real = result.real[(result.real["limit"] == limit.limit) & (result.real["outcome"] != "incomplete")]["value"]
        if len(real):
            axes.plot(real, np.zeros(len(real)), "^", color=REAL, clip_on=False, zorder=3, label="Valid real years")
        axes.axvline(
            limit.level if yearly else limit.allowed, color="black", linestyle="--", linewidth=1, label="Limit"
        )
        xlabel = (
            f"Yearly mean ({pretty_unit(result.unit)})" if yearly else f"{limit.period.title()}s above {limit.level:g}"
        )
        axes.set(title=f"{limit.limit}\nIn breach: {limit.chance}", xlabel=xlabel, ylabel="Years")
    for axes in grid.flat[len(result.limits) :]:
        axes.set_visible(False)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(
        f"{title}: years like the record's, not a forecast" + f" (scaled by {result.scale:g})" * (result.scale != 1)
    )
    return figure


@png
def filled(filling: Filling) -> Figure:
    figure = Figure((10, 5.6), layout="constrained")
    axes = figure.subplot_mosaic([["weeks", "weeks", "years"], ["join", "join", "join"]])
    site, table = filling.network.site, filling.years.sort_values("year")
    quantity = f"{filling.site.pollutant} ({pretty_unit(filling.site.unit)})"
    members = pd.concat([filling.member(number) for number in range(40)], axis=1, ignore_index=True)
    weekly = members.resample("W").mean()
    band(axes["weeks"], weekly.index, weekly.to_numpy().T, SYNTHETIC, "Filled, with the 90% range")
    measured = site.resample("W").mean().where(site.resample("W").count() > 84)
    axes["weeks"].plot(measured, ".", color=REAL, label="Measured")
    axes["weeks"].set(title=f"{filling.site.title}: weekly means", ylabel=quantity)

    axes["years"].vlines(table["year"], table["low"], table["high"], color=SYNTHETIC)
    axes["years"].plot(table["year"], table["mean"], "o", color=SYNTHETIC)
    axes["years"].plot(table["year"], table["usual_scaling"], "x", color=NEUTRAL, label="Usual scaling")
    axes["years"].set(title="Yearly mean and 90% interval")
    axes["years"].set_xlim(table["year"].min() - 0.6, table["year"].max() + 0.6)
    axes["years"].yaxis.set_visible(bool(table["mean"].count()))
    for year in table["year"][table["mean"].isna()]:
        axes["years"].text(year, 0.5, "incomplete", rotation=90, transform=axes["years"].get_xaxis_transform())
    axes["years"].xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    # The fortnight in which measured and filled hours are most evenly mixed.
    mixture = (site.notna().rolling(336).sum() * (site.isna() & members[0].notna()).rolling(336).sum()).fillna(0)
    around = slice(max(0, mixture.argmax() - 335), max(336, mixture.argmax() + 1))
    band(axes["join"], site.index[around], members.iloc[around].to_numpy().T, SYNTHETIC)
    axes["join"].plot(site.iloc[around], color=REAL)
    axes["join"].set(title="Where measured and filled hours meet", ylabel=quantity, xmargin=0)
    _date_axis(axes["weeks"])
    _date_axis(axes["join"])
    figure.legend(loc="outside lower center", ncols=3)
    return figure
