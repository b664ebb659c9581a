"""Bars of stations or years against a limit, and histograms of synthetic years.

Their margins are fixed, since fitting them would double the time.
"""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.air.limits.counting import BREACH, INCOMPLETE, MET
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import year_text
from cgan_jax.air.names import pretty_unit
from cgan_jax.output.figures import NEUTRAL, REAL, SYNTHETIC, png

OUTCOMES = {
    BREACH: (SYNTHETIC, "Above the limit"),
    MET: (REAL, "Within it"),
    INCOMPLETE: (NEUTRAL, "Too few measurements"),
}
MOST_BARS, LABEL_LETTERS = 40, 30
BAR_INCHES, PANEL_INCHES = 0.2, 2.2


@png
def measured(limit: Limit, rows: pd.DataFrame) -> Figure:
    """A bar for each row's `figure`, by its `place`."""
    figure, rows = _bars(limit, rows)
    [axes] = figure.axes
    for place, row in enumerate(rows.itertuples()):
        axes.text(1, place, year_text(row), va="center", transform=axes.get_yaxis_transform())
    for outcome, (colour, meaning) in OUTCOMES.items():
        if len(places := np.flatnonzero(rows["outcome"] == outcome)):
            axes.barh(places, rows["figure"].iloc[places], 0.7, color=colour, label=meaning)
    figure.legend(loc="lower center", ncols=4)
    return figure


@png
def simulated(limit: Limit, rows: pd.DataFrame) -> Figure:
    """Each place's average synthetic year, and their range."""
    figure, rows = _bars(limit, rows)
    [axes] = figure.axes
    axes.hlines(range(len(rows)), rows["low"], rows["high"], SYNTHETIC, label="Nine years in ten")
    axes.plot(rows["expected"], range(len(rows)), "o", color=SYNTHETIC, label="The average year")
    figure.legend(loc="lower center", ncols=3)
    return figure


def _bars(limit: Limit, rows: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    """Axes with the limit and a line for each row's place; and the rows that they have room for."""
    shown = rows[:MOST_BARS]
    height = 1.1 + BAR_INCHES * max(len(shown), 1)
    figure = Figure((8, height))
    labels = [place if len(place) <= LABEL_LETTERS else place[: LABEL_LETTERS - 1] + "…" for place in shown["place"]]
    left = 0.04 + 0.0095 * max(map(len, labels), default=0)
    axes = figure.add_axes((left, 0.7 / height, 0.88 - left, 1 - 1.1 / height))
    for row, label in enumerate(labels):  # ticks are slow to draw
        axes.text(-0.01, row, label, ha="right", va="center", transform=axes.get_yaxis_transform())
    axes.set(yticks=[], ylim=(len(shown) - 0.3, -0.7))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=limit.period != "year"))
    if limit.period == "year":
        title, line = f"{limit.pollutant}: yearly mean ({pretty_unit(limit.unit)})", limit.level
    else:
        title, line = f"{limit.pollutant}: {limit.counted} a year {limit.condition}", limit.allowed
    axes.axvline(line, color="black", linestyle="--", linewidth=1, label=f"The {limit.called}: {line:g}")
    axes.set_title(title if len(shown) == len(rows) else f"{title}; the first {len(shown)} of {len(rows)}", loc="left")
    return figure, shown


@png
def histograms(title: str, panels: Mapping[Limit, tuple[np.ndarray, Sequence[float], str]]) -> Figure:
    """A panel has the synthetic years' counts or means, the real ones, and the chance of a breach in words."""
    rows = -(-len(panels) // 3)
    height = 0.9 + PANEL_INCHES * rows
    figure = Figure((10, height))
    margins = {"left": 0.03, "right": 0.97, "top": 1 - 1.15 / height, "bottom": 0.85 / height}
    grid = figure.add_gridspec(rows, 3, hspace=1.1, wspace=0.15, **margins)
    for place, (limit, (members, real, chance)) in enumerate(panels.items()):
        axes, is_yearly = figure.add_subplot(grid[place]), limit.period == "year"
        counts, edges = np.histogram(members, 20 if is_yearly else _whole_bins(members))
        axes.stairs(counts, edges, fill=True, color=SYNTHETIC, alpha=0.6, label="Synthetic years")
        axes.plot(real, np.zeros(len(real)), "^", color=REAL, clip_on=False, zorder=3, label="Real years")
        line = limit.level if is_yearly else limit.allowed + 0.5
        axes.axvline(line, color="black", linestyle="--", linewidth=1, label="Limit")
        axes.set_title(f"{limit.pollutant}, {limit.called}\n{textwrap.fill(limit.wording, 48)}\nIn breach: {chance}")
        axes.set_xlabel(f"Yearly mean ({pretty_unit(limit.unit)})" if is_yearly else f"{limit.counted.title()} above")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=not is_yearly))
        axes.set_ylim(bottom=0)
        if not is_yearly:
            axes.set_xlim(right=max(axes.get_xlim()[1], 5))
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="lower center", ncols=3)
    figure.suptitle(title, y=1 - 0.1 / height)
    return figure


def _whole_bins(counts: np.ndarray) -> np.ndarray:
    """Edges that no whole count straddles."""
    step = max(1, np.ceil(np.ptp(counts) / 25))
    return np.arange(counts.min() - 0.5, counts.max() + step, step)
