"""Single days, real beside synthetic. `fake[i]` has the class of real day `i % len(real)`."""

import calendar
from statistics import NormalDist

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure

from cgan_jax.data.calendar import CLASS_NAMES
from cgan_jax.data.days import Days
from cgan_jax.evaluation.copying import neighbours
from cgan_jax.evaluation.metrics import column_correlations
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, panels, png, small_multiples

HOURS, HOUR_TICKS = np.arange(24), [0, 6, 12, 18]
SEARCHED_DAYS = 2000

Fakes = Float[np.ndarray, "fakes 24"]


def _by_class(real: Days, fake: Fakes, quantity: str) -> tuple[Figure, list[tuple]]:
    """A row for each season, with the real and the synthetic days of each class side by side."""
    seasons = np.unique(real.labels // 2)
    figure, grid = small_multiples(len(seasons), 4, 0.6 + 1.8 * len(seasons), "Hour of the day", quantity, sharey=True)
    grid[0, 0].set(xticks=HOUR_TICKS, xlim=(0, 23))
    grid[0, 0].locator_params(axis="y", nbins=4)
    cells, fake_labels = [], np.resize(real.labels, len(fake))
    for label in np.unique(real.labels):
        pair = grid[np.searchsorted(seasons, label // 2), 2 * (label % 2) :]
        sources = (
            ("real", real.values[real.labels == label], REAL),
            ("synthetic", fake[fake_labels == label], SYNTHETIC),
        )
        for axes, (name, days, colour) in zip(pair, sources, strict=False):
            axes.set_title(f"{CLASS_NAMES[label].capitalize()}, {name}")
            cells.append((axes, days[: real.counts[label]], colour))  # equally many, or the ranges would differ
    return figure, cells


@png
def profiles(real: Days, fake: Fakes, quantity: str) -> Figure:
    figure, cells = _by_class(real, fake, quantity)
    for axes, days, colour in cells:
        mean, deviation = days.mean(0), days.std(0)
        axes.fill_between(HOURS, days.min(0), days.max(0), color=colour, alpha=0.13, linewidth=0)
        axes.fill_between(HOURS, mean - deviation, mean + deviation, color=colour, alpha=0.3, linewidth=0)
        axes.plot(HOURS, mean, color=colour)
    return figure


@png
def sample_days(real: Days, fake: Fakes, quantity: str) -> Figure:
    figure, cells = _by_class(real, fake, quantity)
    rng = np.random.default_rng(0)
    for axes, days, colour in cells:
        axes.plot(HOURS, rng.permutation(days)[:6].T, color=colour, linewidth=0.9, alpha=0.8)
    return figure


@png
def variation(real: pd.DataFrame, fake: pd.DataFrame, quantity: str) -> Figure:
    """Both tables have a row for each date."""
    figure, ((hours, weekdays, months),) = panels(1, 3, 2.9, sharey=True)
    for days, colour, name in ((real, REAL, "Real"), (fake, SYNTHETIC, "Synthetic")):
        daily = days.mean(axis=1)
        hours.plot(days.mean(), color=colour, label=name)
        weekdays.plot(daily.groupby(days.index.day_of_week).mean(), "o-", color=colour, markersize=3)
        months.plot(daily.groupby(days.index.month).mean().reindex(range(1, 13)), "o-", color=colour, markersize=3)
    hours.set(xlabel="Hour of the day", ylabel=f"Mean {quantity}", xticks=HOUR_TICKS)
    weekdays.set_xticks(range(7), list(calendar.day_abbr))
    months.set_xticks(range(1, 13), list("JFMAMJJASOND"))
    hours.legend()
    return figure


@png
def distributions(real: Days, fake: Fakes, quantity: str) -> Figure:
    figure, ((quantiles, *maps),) = panels(1, 3, 3.1)
    highest = 3.09 if len(real) < 1000 else 3.72  # the normal scores of 99.9% and 99.99%
    levels = [NormalDist().cdf(score) for score in np.linspace(-3.09, highest, 70)]
    x, y = np.quantile(real.values, levels), np.quantile(fake, levels)
    quantiles.axline((x[0], x[0]), slope=1, color=NEUTRAL, linewidth=0.8)
    quantiles.plot(x, y, ".", color=SYNTHETIC)
    quantiles.set(title=f"Quantiles, up to {levels[-1]:.2%}", xlabel=f"Real {quantity}", ylabel="Synthetic")
    for axes, days, name in zip(maps, (real.values, fake), ("real", "synthetic"), strict=True):
        image = axes.imshow(column_correlations(days), vmin=0, vmax=1, origin="lower")
        axes.set(title=f"Correlation of hours, {name}", xticks=HOUR_TICKS, yticks=HOUR_TICKS, xlabel="Hour")
    figure.colorbar(image, ax=maps, shrink=0.8, extend="min")
    return figure


@png
def closest_pairs(real: Days, fake: Fakes, quantity: str) -> Figure:
    figure, grid = small_multiples(2, 4, 4.2, "Hour of the day", quantity, sharey=False)
    fake = fake[np.random.default_rng(0).permutation(len(fake))[:SEARCHED_DAYS]]
    near = neighbours(Days.undated(fake, np.zeros(len(fake), int)), real, np.asarray)
    # Relative to a day's own variation, or the quietest days would always win.
    deviations = fake.std(1)
    distances = np.divide(near.distances[:, 0], deviations, out=np.full(len(fake), np.inf), where=deviations > 0)
    for axes, row in zip(grid.flat, np.argsort(distances), strict=False):
        day, match = fake[row], near.rows[row, 0]
        axes.plot(real.values[match], color=REAL, label="Real")
        axes.plot(day, color=SYNTHETIC, label="Synthetic")
        axes.set(title=f"Nearest: {real.dates[match]:%Y-%m-%d}", xticks=HOUR_TICKS)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="lower right", ncols=2, borderaxespad=0)
    return figure
