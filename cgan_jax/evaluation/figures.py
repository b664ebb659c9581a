"""The figures of any training: its samples, their dependence, and its curves."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure

from cgan_jax import report
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.scores import of_worst_channels
from cgan_jax.output.figures import NEUTRAL, REAL, SYNTHETIC, band, panels, png

SHOWN_SAMPLES = 6
MAX_NUMBERED = 8  # channels, for the correlations to be written into their squares
OVER_TRAINING = (
    "The scores at the epochs that were kept: median and range over the runs, of each metric's worst channel. "
    "Rankings take the last epoch, since to pick the best one on the test data would flatter it."
)
TITLES = {"loss_g": "Generator's loss", "loss_d": "Discriminator's loss", "rmse": "RMSE to the class's mean"}

Correlations = Mapping[str, Float[np.ndarray, "channels channels"]]


def quantile_plot(axes: Any, real: np.ndarray, fake: np.ndarray, quantity: str) -> None:
    highest = 3.09 if len(real) < 1000 else 3.72  # the normal scores of 99.9% and 99.99%
    levels = [NormalDist().cdf(score) for score in np.linspace(-3.09, highest, 70)]
    x, y = np.quantile(real, levels), np.quantile(fake, levels)
    axes.axline((x[0], x[0]), slope=1, color=NEUTRAL, linewidth=0.8)
    axes.plot(x, y, ".", color=SYNTHETIC)
    axes.set(title=f"Quantiles, up to {levels[-1]:.2%}", xlabel=f"Real {quantity}", ylabel="Synthetic")


@png
def samples(real: Float[np.ndarray, "n length"], fake: Float[np.ndarray, "n length"]) -> Figure:
    """Each row of `fake` has the label and the conditions of that row of `real`."""
    figure, (examples, (ranges, quantiles)) = panels(2, 2, 5.4)
    examples[1].sharey(examples[0])
    sources = ("Real", real, REAL), ("Synthetic", fake, SYNTHETIC)
    for axes, (name, rows, colour) in zip(examples, sources, strict=True):
        axes.plot(rows[:SHOWN_SAMPLES].T, ".-" if rows.shape[1] < 8 else "-", color=colour, linewidth=0.9)
        axes.set(title=name, xlabel="Position")
        band(ranges, np.arange(rows.shape[1]), rows, colour, name)
    ranges.set(title="Median, and 5 to 95%", xlabel="Position")
    ranges.legend()
    quantile_plot(quantiles, real, fake, "values")
    return figure


@png
def dependence(real: Correlations, fake: Correlations, names: Sequence[str]) -> Figure:
    """Each kind of correlation, real beside synthetic."""
    figure, grid = panels(1, 2 * len(real), 2.8) if len(names) <= 4 else panels(len(real), 2, 4.75 * len(real))
    tables = [
        (f"{kind.capitalize()}, {source}", matrices[kind])
        for kind in real
        for source, matrices in (("real", real), ("synthetic", fake))
    ]
    ticks = range(0, len(names), -(-len(names) // 32))
    labels = [names[tick][-14:] for tick in ticks]
    for axes, (title, matrix) in zip(grid.flat, tables, strict=True):
        image = axes.imshow(np.where(np.eye(len(names)), np.nan, matrix), cmap="PuOr_r", vmin=-1, vmax=1)
        for (row, column), value in np.ndenumerate(matrix if len(names) <= MAX_NUMBERED else []):
            if row != column:
                colour = "white" if abs(value) > 0.65 else "black"
                axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour)
        axes.set_title(title)
        axes.set_xticks(ticks, labels, rotation=0 if max(map(len, labels)) * len(labels) < 24 else 90)
        axes.set_yticks(ticks, labels)
    if len(names) > MAX_NUMBERED:
        figure.colorbar(image, ax=grid, shrink=0.4)
    return figure


@png
def curves(variants: Mapping[str, pd.DataFrame], real_rmse: float | None = None) -> Figure:
    """A panel for each figure of `epochs.csv`."""
    columns = dict.fromkeys(name for epochs in variants.values() for name in epochs)
    titles = {name: TITLES.get(name, name) for name in columns if name not in ("run", "epoch", "seconds")}
    return _over_epochs(variants, titles, {"rmse": real_rmse} if real_rmse else {}, "Real data")


def over_training(
    variants: Mapping[str, pd.DataFrame], metrics: Mapping[str, Metric], file: str
) -> list[report.Figure]:
    """The main metrics against the epoch, and then the others; or nothing, where no earlier epoch was scored."""
    if all(rows["epoch"].nunique() < 2 for rows in variants.values()):
        return []
    main = {name: metric for name, metric in metrics.items() if metric.main}
    others = {name: metric for name, metric in metrics.items() if not metric.main}
    return [
        report.Figure(partial(scores, variants, main), OVER_TRAINING, f"{file}.png"),
        report.Figure(partial(scores, variants, others), "The other metrics.", f"{file}-others.png"),
    ]


@png
def scores(variants: Mapping[str, pd.DataFrame], metrics: Mapping[str, Metric]) -> Figure:
    """A panel for each metric, from each variant's rows of `scores.csv`."""
    tables = {}
    for variant, rows in variants.items():
        ours = rows.dropna(subset="epoch")
        measured = {name: metric for name, metric in metrics.items() if name in ours and ours[name].notna().any()}
        tables[variant] = of_worst_channels(ours, measured, ["run", "epoch"]).reset_index()
    names = {name: name for name in metrics if any(name in table for table in tables.values())}
    return _over_epochs(tables, names, {name: metrics[name].ideal for name in names}, "Ideal")


def _over_epochs(
    variants: Mapping[str, pd.DataFrame], titles: Mapping[str, str], marks: Mapping[str, float], marked: str
) -> Figure:
    """Each variant's median and whole range over runs, for the columns with `titles`. `marks` are dashed lines."""
    columns = min(len(titles), 3 if len(titles) <= 6 else 5)
    rows = -(-len(titles) // columns)
    figure, grid = panels(rows, columns, 0.5 + 7.5 / max(columns, 3) * rows + 0.2 * (len(variants) // 2))
    legend: dict[str, Any] = {}
    for axes, (column, title) in zip(grid.flat, titles.items(), strict=False):
        lengths = []
        for place, (variant, epochs) in enumerate(variants.items()):
            if column in epochs:
                table = epochs.pivot(index="run", columns="epoch", values=column)
                colour = SYNTHETIC if len(variants) == 1 else f"C{place}"
                band(axes, table.columns.to_numpy(int), table.to_numpy(float), colour, variant, cover=1)
                if table.shape[1] == 1:  # a line and a band need two epochs
                    axes.lines[-1].set_marker("o")
                    axes.vlines(table.columns, table.min(), table.max(), colour, alpha=0.5)
                lengths.append(table.columns.max())
        if np.isfinite(marks.get(column, np.nan)):
            axes.axhline(marks[column], color="black", linestyle="--", linewidth=0.8, label=marked)
        axes.set(title=title, xlabel="Epoch", xscale="log" if max(lengths) > 4 * min(lengths) else "linear")
        if axes.get_xscale() == "linear":
            axes.locator_params(axis="x", integer=True, nbins=5)
        axes.xaxis.set_major_formatter("{x:g}")
        legend |= {str(line.get_label()): line for line in axes.lines}
    for axes in grid.flat[len(titles) :]:
        axes.set_visible(False)
    figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=3)
    return figure


@png
def seeds(runs: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Every seed as a dot, under its variant's mean and interval. `table` has the rows of `comparison.csv`."""
    variants, metrics = list(table["variant"].unique()), table["metric"].unique()
    rows = -(-len(metrics) // 3)
    figure, grid = panels(rows, 3, rows * (0.8 + 0.24 * len(variants)), sharey=True)
    places = runs["variant"].map(variants.index) + np.resize(np.linspace(-0.2, 0.2, 5), len(runs))
    for axes, name in zip(grid.flat, metrics, strict=False):
        summary = table[table["metric"] == name]
        lines = summary["variant"].map(variants.index)
        if np.isfinite(ideal := summary["ideal"].iloc[0]):
            axes.axvline(ideal, color=NEUTRAL, linestyle="--", linewidth=0.8)
        axes.plot(runs[name], places, ".", color=SYNTHETIC, alpha=0.6, markersize=4)
        axes.hlines(lines, summary["low"], summary["high"], color="black")
        axes.plot(summary["mean"], lines, "|", color="black", markersize=8)
        axes.set(title=name, ylim=(len(variants) - 0.5, -0.5))
        axes.set_yticks(range(len(variants)), [variant[-40:] for variant in variants])
        axes.locator_params(axis="x", nbins=4)
    for axes in grid.flat[len(metrics) :]:
        axes.set_visible(False)
    return figure
