"""The figures of a filling."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.air.filling.years import Members
from cgan_jax.air.names import pretty_unit
from cgan_jax.output.figures import REAL, SYNTHETIC, band, date_axis, panels, png

if TYPE_CHECKING:
    from cgan_jax.air.filling.filling import Filling

WEEK_HOURS = 168


@png
def one_channel(filling: "Filling") -> Figure:
    """Weekly means, and a fortnight of hours."""
    figure, ((weeks,), (hours,)) = panels(2, 1, height=5.6)
    (channel,), members = filling.channels, filling.members_of(0)
    weekly, measured = pd.DataFrame(members.T, channel.values.index).resample("W").mean(), channel.values.resample("W")
    band(weeks, weekly.index, weekly.to_numpy().T, SYNTHETIC)
    weeks.plot(measured.mean().where(measured.count() > WEEK_HOURS / 2), ".", color=REAL)
    weeks.set(title=f"{channel.title}: weekly means", ylabel=channel.label)
    date_axis(weeks)
    _join(hours, channel.values, members, 2 * WEEK_HOURS)
    hours.set(title="A fortnight's hours", ylabel=channel.label)
    figure.legend(*hours.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


@png
def each_channel(filling: "Filling") -> Figure:
    """A week of hours for each channel with a gap. Its margins are fixed, since fitting them is slow."""
    places = np.flatnonzero(filling.filled.any()).tolist() or [0]
    columns = 3 if len(places) > 6 else 1
    rows = math.ceil(len(places) / columns)
    height = 1.45 * rows + 0.6
    figure = Figure((10, height))
    margins = {"left": 0.07, "right": 0.98, "bottom": 0.7 / height, "top": 1 - 0.3 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.75, wspace=0.22, **margins)
    for panel, place in enumerate(places):
        axes, channel = figure.add_subplot(grid[panel]), filling.channels[place]
        _join(axes, channel.values, filling.members_of(place), WEEK_HOURS)
        axes.set(title=_short(channel.title), ylabel=pretty_unit(channel.unit))
        axes.yaxis.set_major_locator(MaxNLocator(3))
    figure.legend(*axes.get_legend_handles_labels(), loc="lower center", ncols=2)
    return figure


@png
def map_of_gaps(filling: "Filling") -> Figure:
    """A row for each channel, and a stripe for each day: by its share of filled hours, or white if it is empty."""
    hours, count = filling.record.hours, len(filling.channels)
    filled = filling.filled.to_numpy().T.reshape(count, -1, 24).mean(axis=2)
    measured = np.array([channel.measured for channel in filling.channels]).reshape(count, -1, 24).any(axis=2)
    figure = Figure((10, 0.9 + 0.17 * max(count, 6)), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(
        np.where(measured | (filled > 0), 24 * filled, np.nan),
        LinearSegmentedColormap.from_list("filled", ["#DCEAF3", SYNTHETIC]),
        vmin=0,
        vmax=24,
        aspect="auto",
        interpolation="nearest",
        extent=(date2num(hours[0]), date2num(hours[-1]), count - 0.5, -0.5),
    )
    axes.set_yticks(range(count), [_short(channel.title) for channel in filling.channels])
    axes.xaxis_date()
    date_axis(axes)
    figure.colorbar(image, label="Hours filled in the day", ticks=[0, 12, 24], pad=0.01)
    return figure


def _short(title: str) -> str:
    return title if len(title) <= 42 else title[:41] + "…"


def _join(axes: Axes, site: pd.Series, members: Members, length: int) -> None:
    """The stretch of so many hours in which measured and filled ones are most evenly mixed."""
    measured_hours = site.notna().rolling(length, min_periods=1).sum()
    filled_hours = (site.isna() & np.isfinite(members[0])).rolling(length, min_periods=1).sum()
    mixed = (measured_hours * (filled_hours + 0.5)).to_numpy()
    best = np.flatnonzero(mixed == mixed.max())
    first_run = best[best - best[0] == np.arange(len(best))]  # whose middle centres a short gap
    end = max(length, int(first_run[len(first_run) // 2]) + 1)
    around = slice(end - length, end)
    band(axes, site.index[around], members[:, around], SYNTHETIC, "Filled, with the 90% range")
    axes.plot(site.iloc[around], color=REAL, label="Measured")
    axes.margins(x=0)
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=length // 40))
    date_axis(axes)
