"""How a pollutant moves with the others, and with its covariates."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure

from cgan_jax.data.record import Record
from cgan_jax.output.pages import REAL, SYNTHETIC, band, panels, png

SECTOR, BINS, MIN_BIN_HOURS = 45, 12, 24

Correlations = Mapping[str, Float[np.ndarray, "pollutants pollutants"]]


@png
def dependence(real: Correlations, fake: Correlations, names: Sequence[str]) -> Figure:
    """Each kind of correlation, real beside synthetic."""
    figure, grid = panels(1, 4, 2.8) if len(names) <= 4 else panels(2, 2, 9.5)
    tables = [
        (f"{kind.capitalize()}, {source}", matrices[kind])
        for kind in real
        for source, matrices in (("real", real), ("synthetic", fake))
    ]
    ticks, labels = range(len(names)), [name[:14] for name in names]
    for axes, (title, matrix) in zip(grid.flat, tables, strict=True):
        axes.imshow(np.where(np.eye(len(names)), np.nan, matrix), cmap="PuOr_r", vmin=-1, vmax=1)
        for (row, column), value in np.ndenumerate(matrix):
            if row != column:
                colour = "white" if abs(value) > 0.65 else "black"
                size = 9 if len(names) <= 8 else 7
                axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=size)
        axes.set_title(title)
        axes.set_xticks(ticks, labels, rotation=0 if max(map(len, labels)) * len(names) < 24 else 60)
        axes.set_yticks(ticks, labels)
    return figure


def binned_means(covariate: pd.Series, values: pd.DataFrame, is_angle: bool) -> pd.DataFrame:
    """Each column's mean in each sector of an angle, or in each twelfth of the hours, under the covariate's mean."""
    if is_angle:
        places = (covariate / SECTOR).round() * SECTOR % 360
    else:
        edges = np.unique(covariate.quantile(np.linspace(0, 1, BINS + 1)[1:-1]))
        bins = pd.Series(np.searchsorted(edges, covariate), covariate.index).where(covariate.notna())
        places = covariate.groupby(bins).transform("mean")
    groups = values.groupby(places)
    return groups.mean()[groups.size() >= MIN_BIN_HOURS]


@png
def responses(covariates: Record, real: pd.Series, members: pd.DataFrame, quantity: str) -> Figure:
    """The mean at each level of each covariate, over the measured hours."""
    given = covariates.without_calms().reindex(real.dropna().index)
    values = pd.concat([real, members], axis=1, ignore_index=True).loc[given.index]
    columns = 3 if given.shape[1] in (5, 6, 9) else min(4, given.shape[1])
    rows = -(-given.shape[1] // columns)
    figure, grid = panels(rows, columns, 0.3 + 2.5 * rows, sharey=True)
    for axes, (name, covariate) in zip(grid.flat, given.items(), strict=False):
        is_angle = name in covariates.angles
        means = binned_means(covariate, values, is_angle)
        band(axes, means.index, means.to_numpy().T[1:], SYNTHETIC, "Synthetic")
        axes.plot(means[0], "o-", color=REAL, markersize=3, label="Real")
        unit = covariates.units[str(name)]
        axes.set_xlabel(f"{name} ({unit})" if unit and not is_angle else str(name))
        if is_angle:
            axes.set_xticks([0, 90, 180, 270], list("NESW"))
    for axes in grid.flat[given.shape[1] :]:
        axes.set_visible(False)
    figure.supylabel(f"Mean {quantity}", fontsize=9)
    grid[0, 0].legend()
    return figure
