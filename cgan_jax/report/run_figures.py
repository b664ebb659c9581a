"""Learning curves."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from cgan_jax.output.pages import REAL, SYNTHETIC, band, panels, png

NOT_FIGURES = ("run", "epoch", "seconds")
COLUMNS = 3


@png
def curves(
    variants: Mapping[str, pd.DataFrame], real_rmse: float, unit: str, titles: Mapping[str, str] | None = None
) -> Figure:
    """Each variant's rows of `epochs.csv`, as the median and the whole range over runs. Each figure has a panel."""
    names = list(dict.fromkeys(name for epochs in variants.values() for name in epochs if name not in NOT_FIGURES))
    titles = {**(titles or {}), "rmse": f"RMSE to the class's mean ({unit})"}
    rows = -(-len(names) // COLUMNS)
    figure, grid = panels(rows, min(len(names), COLUMNS), 0.5 + 2.5 * rows + 0.2 * (len(variants) // 2))
    legend: dict[str, Any] = {}
    for axes, column in zip(grid.flat, names, strict=False):
        lengths = []
        for place, (variant, epochs) in enumerate(variants.items()):
            if column in epochs:
                table = epochs.pivot(index="run", columns="epoch", values=column)
                colour = SYNTHETIC if len(variants) == 1 else f"C{place}"
                band(axes, table.columns, table.to_numpy(), colour, variant, cover=1)
                lengths.append(table.shape[1])
        if column == "rmse":
            axes.axhline(real_rmse, color=REAL if len(variants) == 1 else "black", linestyle="--", label="Real days")
        scale = "log" if max(lengths) > 4 * min(lengths) else "linear"
        axes.set(title=titles.get(column, column), xlabel="Epoch", xscale=scale)
        axes.xaxis.set_major_formatter("{x:g}")
        legend |= {str(line.get_label()): line for line in axes.lines}
    for axes in grid.flat[len(names) :]:
        axes.set_visible(False)
    figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=3)
    return figure
