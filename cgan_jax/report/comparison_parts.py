"""A comparison of variants, as tables of text and as a figure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.output.pages import NEUTRAL, SYNTHETIC, panels, png
from cgan_jax.report.score_tables import with_interval


def overview_table(table: pd.DataFrame) -> pd.DataFrame:
    """The means, with a row for each variant, or for each metric where that is narrower."""
    cells = table.assign(text=[with_interval(row.metric, row.mean, np.nan, np.nan) for row in table.itertuples()])
    wide = cells.pivot(index="variant", columns="metric", values="text")
    wide = wide.loc[table["variant"].unique(), table["metric"].unique()]
    if len(wide) <= 4:
        return wide.T.rename_axis("Metric").reset_index(allow_duplicates=True)
    return wide.rename_axis("Variant").reset_index()


def comparison_table(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    def line(row: pd.Series) -> dict[str, str]:
        chance = "n/a" if np.isnan(row["beats_best"]) else f"{row['beats_best']:.0%}"
        return {
            "Variant": row["variant"],
            "Runs": str(row["runs"]),
            "Diverged": str(row["diverged"]),
            f"{metric}, ideal {METRICS[metric].ideal:g}": with_interval(metric, row["mean"], row["low"], row["high"]),
            "Worst run": with_interval(metric, row["worst"], np.nan, np.nan),
            "Beats the best": "best" if row["variant"] == row["best"] else chance,
            "p-value": "n/a" if np.isnan(row["p_value"]) else f"{row['p_value']:.2g}",
        }

    return pd.DataFrame([line(row) for _, row in table[table["metric"] == metric].iterrows()])


@png
def seeds(runs: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Every seed as a dot, under its variant's mean and interval."""
    variants, metrics = list(table["variant"].unique()), table["metric"].unique()
    rows = -(-len(metrics) // 3)
    figure, grid = panels(rows, 3, rows * (0.8 + 0.24 * len(variants)), sharey=True)
    places = runs["variant"].map(variants.index) + np.resize(np.linspace(-0.2, 0.2, 5), len(runs))
    for axes, name in zip(grid.flat, metrics, strict=False):
        summary = table[table["metric"] == name]
        axes.axvline(METRICS[name].ideal, color=NEUTRAL, linestyle="--", linewidth=0.8)
        axes.plot(runs[name], places, ".", color=SYNTHETIC, alpha=0.6, markersize=4)
        axes.hlines(range(len(variants)), summary["low"], summary["high"], color="black")
        axes.plot(summary["mean"], range(len(variants)), "|", color="black", markersize=8)
        axes.set(title=name, ylim=(len(variants) - 0.5, -0.5))
        axes.set_yticks(range(len(variants)), [variant[-40:] for variant in variants])
        axes.locator_params(axis="x", nbins=4)
    for axes in grid.flat[len(metrics) :]:
        axes.set_visible(False)
    return figure
