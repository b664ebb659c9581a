"""The figures of a record's report: single days, continuous series, stations and covariates."""

import calendar

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cgan_jax.air.calendar import CLASS_NAMES
from cgan_jax.air.channel import Channel, by_day
from cgan_jax.air.days import Days
from cgan_jax.air.evaluation.series import HIGH_SHARE, year_statistics
from cgan_jax.air.record import Record
from cgan_jax.evaluation.copying import neighbours
from cgan_jax.evaluation.figures import SHOWN_SAMPLES, quantile_plot
from cgan_jax.evaluation.metrics import column_correlations
from cgan_jax.output.figures import REAL, SYNTHETIC, band, date_axis, panels, png, small_multiples

HOURS, HOUR_TICKS = np.arange(24), [0, 6, 12, 18]
SEARCHED_DAYS = 2000
SHOWN_STATION_DAYS = 28
SECTOR, BINS, MIN_BIN_HOURS = 45, 12, 24  # of a covariate: degrees of a direction, or equally full bins

Fakes = Float[np.ndarray, "fakes 24"]


def _sides(real: Days, fake: Fakes, label: int) -> list[tuple[str, np.ndarray, str]]:
    """A class's real and synthetic days, with their names and colours. They are equally many, as ranges need."""
    synthetic = fake[np.resize(real.labels, len(fake)) == label][: real.counts[label]]
    return [("Real", real.values[real.labels == label], REAL), ("Synthetic", synthetic, SYNTHETIC)]


def _day_panels(columns: int, quantity: str) -> tuple[Figure, np.ndarray]:
    figure, grid = small_multiples(2, columns, 4.4, "Hour of the day", quantity, sharey=True)
    grid[0, 0].set(xticks=HOUR_TICKS, xlim=(0, 23))
    grid[0, 0].locator_params(axis="y", nbins=4)
    return figure, grid


@png
def profiles(real: Days, fake: Fakes, quantity: str) -> Figure:
    """A column for each season, and a row for each type of day."""
    seasons = np.unique(real.labels // 2)
    figure, grid = _day_panels(len(seasons), quantity)
    for label in np.unique(real.labels).tolist():
        axes = grid[label % 2, np.searchsorted(seasons, label // 2)]
        axes.set_title(CLASS_NAMES[label].capitalize())
        for name, values, colour in _sides(real, fake, label):
            mean, deviation = values.mean(0), values.std(0)
            axes.fill_between(HOURS, mean - deviation, mean + deviation, color=colour, alpha=0.2, linewidth=0)
            axes.plot(HOURS, mean, color=colour, label=name)
            axes.plot(HOURS, np.quantile(values, [0, 1], axis=0).T, ":", color=colour, linewidth=0.9)
    figure.legend(*axes.get_legend_handles_labels(), loc="lower right", ncols=2, borderaxespad=0)
    return figure


@png
def days(real: Days, fake: Fakes, quantity: str) -> Figure:
    """Of the four commonest classes, real above synthetic."""
    labels = np.sort(np.argsort(-real.counts)[: min(4, np.count_nonzero(real.counts))]).tolist()
    (figure, grid), rng = _day_panels(len(labels), quantity), np.random.default_rng(0)
    for column, label in zip(grid.T, labels, strict=True):
        for axes, (name, values, colour) in zip(column, _sides(real, fake, label), strict=True):
            axes.plot(HOURS, rng.permutation(values)[:SHOWN_SAMPLES].T, color=colour, linewidth=0.9, alpha=0.8)
            axes.set_title(f"{CLASS_NAMES[label].capitalize()}, {name.lower()}")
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
    quantile_plot(quantiles, real.values, fake, quantity)
    for axes, days, name in zip(maps, (real.values, fake), ("real", "synthetic"), strict=True):
        image = axes.imshow(column_correlations(days), vmin=0, vmax=1, origin="lower")
        axes.set(title=f"Correlation of hours, {name}", xticks=HOUR_TICKS, yticks=HOUR_TICKS, xlabel="Hour")
    figure.colorbar(image, ax=maps, shrink=0.8, extend="min")
    return figure


@png
def closest(real: Days, fake: Fakes, quantity: str) -> Figure:
    figure, grid = small_multiples(1, 4, 2.5, "Hour of the day", quantity, sharey=False)
    fake = fake[np.random.default_rng(0).permutation(len(fake))[:SEARCHED_DAYS]]
    near = neighbours(Days.unchecked(fake, np.zeros(len(fake), int), [0]), real, np.asarray)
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


@png
def coverage(channel: Channel) -> Figure:
    figure, ((axes,),) = panels(1, 1, 1.9)
    measured, known = (by_day(h).mean(axis=1).resample("W").mean() for h in (channel.measured, channel.values.notna()))
    axes.fill_between(known.index, 0, measured, step="pre", color=REAL, linewidth=0, label="Measured")
    axes.fill_between(known.index, measured, known, step="pre", color=SYNTHETIC, linewidth=0, label="Filled")
    axes.set(ylabel="Hours in each week", ylim=(0, 1), xmargin=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    date_axis(axes)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@png
def years(hours: pd.Series, synthetic: pd.DataFrame, classes: np.ndarray, quantity: str) -> Figure:
    """`synthetic` has a column for each member, and `classes` are the days'."""
    threshold = float(by_day(hours).mean(axis=1).quantile(1 - HIGH_SHARE))
    real = year_statistics(hours, classes, threshold)
    members = [year_statistics(member, classes, threshold) for _, member in synthetic.items()]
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
        theirs = np.array([getattr(member, name).reindex(mine.index) for member in members])
        band(axes, mine.index, theirs, SYNTHETIC, "Synthetic")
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
    date_axis(grid[1, 0])
    figure.supylabel(quantity, fontsize=9)
    return figure


@png
def stations(real: pd.DataFrame, fake: pd.DataFrame, quantity: str) -> Figure:
    """Hours by station, in the fullest four weeks. A gap is white."""
    last = by_day(real.count(axis=1)).sum(axis=1).rolling(SHOWN_STATION_DAYS, min_periods=1).sum().iloc[::-1].idxmax()
    shown = slice(last - pd.Timedelta(days=SHOWN_STATION_DAYS - 1), last + pd.Timedelta(hours=23))
    real, fake = real.loc[shown], fake.loc[shown]
    figure, grid = panels(2, 1, 2.6 + 0.2 * min(real.shape[1], 24), sharex=True)
    low, high = np.nanquantile([real, fake], [0, 0.995])
    ticks = range(0, real.shape[1], -(-real.shape[1] // 24))
    for axes, hours, name in zip(grid.flat, (real, fake), ("Real", "Synthetic"), strict=True):
        image = axes.pcolormesh(hours.index, range(hours.shape[1]), hours.T, vmin=low, vmax=high, cmap="viridis")
        axes.set_yticks(ticks, [hours.columns[tick][:20] for tick in ticks], fontsize=7)
        axes.set(title=name, ylabel="Station")
        axes.invert_yaxis()
    date_axis(grid[1, 0])
    figure.colorbar(image, ax=grid, shrink=0.6, extend="max", label=quantity)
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
def response(covariates: Record, real: pd.Series, members: pd.DataFrame, quantity: str) -> Figure:
    """The mean at each level of each covariate, over the measured hours."""
    given = covariates.without_calms().reindex(real.dropna().index)
    values = pd.concat([real, members], axis=1, ignore_index=True).loc[given.index]
    columns = 3 if given.shape[1] in (5, 6, 9) else min(4, given.shape[1])
    rows = -(-given.shape[1] // columns)
    figure, grid = small_multiples(rows, columns, 0.4 + 2.2 * rows, "", f"Mean {quantity}", sharey=True)
    grid[0, 0].locator_params(axis="y", nbins=4)
    for axes, (name, covariate) in zip(grid.flat, given.items(), strict=False):
        is_angle = name in covariates.angles
        means = binned_means(covariate, values, is_angle)
        band(axes, means.index, means.to_numpy().T[1:], SYNTHETIC, "Synthetic")
        axes.plot(means[0], "o-", color=REAL, markersize=3, label="Real")
        unit = covariates.units[str(name)]
        axes.set_xlabel(f"{name} ({unit})" if unit and not is_angle else str(name))
        if is_angle:
            axes.set_xticks([0, 90, 180, 270], list("NESW"))
        else:
            axes.locator_params(axis="x", nbins=5)
    for axes in grid.flat[given.shape[1] :]:
        axes.set_visible(False)
    grid[0, 0].legend()
    return figure
