"""The spread of synthetic years against limit values."""

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.analyses.limits.counting import INCOMPLETE
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.analyses.limits.risk import Risk
from cgan_jax.analyses.limits.tables import rows_of
from cgan_jax.data.names import pretty_unit
from cgan_jax.output.pages import REAL, SYNTHETIC, png

PANEL_INCHES, TOP_INCHES, BOTTOM_INCHES = 2.2, 1.15, 0.85


@png
def risk(result: Risk, title: str) -> Figure:
    """A histogram for each limit of one station. The layout is fixed, since fitting one would double the time."""
    rows = -(-len(result.definitions) // 3)
    height = TOP_INCHES + BOTTOM_INCHES + PANEL_INCHES * rows - 1.1
    figure = Figure((10, height))
    top, bottom = 1 - TOP_INCHES / height, BOTTOM_INCHES / height
    grid = figure.add_gridspec(rows, 3, left=0.03, right=0.97, top=top, bottom=bottom, hspace=1.1, wspace=0.15)
    for place, limit in enumerate(result.definitions):
        axes = figure.add_subplot(grid[place])
        chances, real = rows_of(result.limits, [limit]), rows_of(result.real, [limit])
        values = result.members.iloc[:, chances.index[0]]
        axes.stairs(
            *_histogram(values.to_numpy(), limit), fill=True, color=SYNTHETIC, alpha=0.6, label="Synthetic years"
        )
        judged = real.loc[real["outcome"] != INCOMPLETE, "value"]
        axes.plot(judged, np.zeros(len(judged)), "^", color=REAL, clip_on=False, zorder=3, label="Real years")
        yearly = limit.period == "year"
        axes.axvline(
            limit.level if yearly else limit.allowed + 0.5, color="black", linestyle="--", linewidth=1, label="Limit"
        )
        heading = f"{limit.pollutant}, {limit.called}\n{textwrap.fill(limit.wording, 46)}"
        axes.set_title(f"{heading}\nIn breach: {chances['chance'].iloc[0]}", y=1)
        axes.set_xlabel(f"Yearly mean ({pretty_unit(limit.unit)})" if yearly else f"{limit.counted.title()} above")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=not yearly))
        axes.set_ylim(bottom=0)
        if not yearly:
            axes.set_xlim(right=max(axes.get_xlim()[1], 5))
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="lower center", ncols=3)
    scenario = f" (scaled by {result.scale:g})" if result.scale != 1 else ""
    figure.suptitle(f"{title}: years like the record's, not a forecast{scenario}", y=1 - 0.1 / height)
    return figure


def _histogram(values: np.ndarray, limit: Limit) -> tuple[np.ndarray, np.ndarray]:
    if limit.period == "year":
        return np.histogram(values, 20)
    step = max(1, np.ceil(np.ptp(values) / 25))  # whole counts never straddle an edge
    return np.histogram(values, np.arange(values.min() - 0.5, values.max() + step, step))
