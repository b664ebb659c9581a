"""Figures across runs: learning curves, and the variants of a study."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from cgan_jax.report.style import REAL, SYNTHETIC, band, panels, png


@png
def curves(variants: Mapping[str, pd.DataFrame], real_rmse: float, unit: str) -> Figure:
    """Each variant's rows of `epochs.csv`, as the median and the whole range over runs."""
    figure, (row,) = panels(1, 3, 3.0 + 0.2 * (len(variants) // 2), sharex=True)
    titles = {
        "loss_g": "Generator's loss",
        "loss_d": "Discriminator's loss",
        "rmse": f"RMSE to the class's mean ({unit})",
    }
    lengths = [epochs["epoch"].max() for epochs in variants.values()]
    for axes, (column, title) in zip(row, titles.items(), strict=True):
        for k, (name, epochs) in enumerate(variants.items()):
            table = epochs.pivot(index="run", columns="epoch", values=column)
            band(axes, table.columns, table.to_numpy(), SYNTHETIC if len(variants) == 1 else f"C{k}", name, cover=1)
        axes.set(title=title, xlabel="Epoch", xscale="log" if max(lengths) > 4 * min(lengths) else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
    row[2].axhline(real_rmse, color=REAL if len(variants) == 1 else "black", linestyle="--", label="Real days")
    figure.legend(*row[2].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
