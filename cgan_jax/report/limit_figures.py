"""Years against limit values."""

import numpy as np
from matplotlib.figure import Figure

from cgan_jax.limits.risk import Risk
from cgan_jax.records.names import pretty_unit
from cgan_jax.report.style import REAL, SYNTHETIC, panels, png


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
