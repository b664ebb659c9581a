"""A site's filled hours."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.filling.filling import Filling
from cgan_jax.report.style import NEUTRAL, REAL, SYNTHETIC, band, date_axis, png

MEMBERS = 40
WEEK_HOURS, FORTNIGHT_HOURS = 168, 336


@png
def filled(filling: Filling) -> Figure:
    """Weekly means, yearly means, and a fortnight of hours."""
    figure = Figure((10, 5.6), layout="constrained")
    axes = figure.subplot_mosaic([["weeks", "weeks", "years"], ["join", "join", "join"]])
    site = filling.network.site
    quantity = filling.site.quantity
    members = pd.DataFrame(np.array([filling.member(number) for number in range(MEMBERS)]).T, site.index)
    _weeks(axes["weeks"], site, members)
    axes["weeks"].set(title=f"{filling.site.title}: weekly means", ylabel=quantity)
    _years(axes["years"], filling.years.sort_values("year"))
    _join(axes["join"], site, members)
    axes["join"].set(title="Where measured and filled hours meet", ylabel=quantity, xmargin=0)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _weeks(axes: Axes, site: pd.Series, members: pd.DataFrame) -> None:
    weekly = members.resample("W").mean()
    band(axes, weekly.index, weekly.to_numpy().T, SYNTHETIC, "Filled, with the 90% range")
    measured = site.resample("W")
    axes.plot(measured.mean().where(measured.count() > WEEK_HOURS / 2), ".", color=REAL, label="Measured")
    date_axis(axes)


def _years(axes: Axes, table: pd.DataFrame) -> None:
    axes.vlines(table["year"], table["low"], table["high"], color=SYNTHETIC)
    axes.plot(table["year"], table["mean"], "o", color=SYNTHETIC)
    axes.plot(table["year"], table["usual_scaling"], "x", color=NEUTRAL, label="Usual scaling")
    axes.set(title="Yearly mean and 90% interval", xlim=(table["year"].min() - 0.6, table["year"].max() + 0.6))
    axes.yaxis.set_visible(bool(table["mean"].count()))
    for year in table["year"][table["mean"].isna()]:
        axes.text(year, 0.5, "incomplete", rotation=90, transform=axes.get_xaxis_transform())
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _join(axes: Axes, site: pd.Series, members: pd.DataFrame) -> None:
    """The fortnight in which measured and filled hours are most evenly mixed."""
    measured_hours = site.notna().rolling(FORTNIGHT_HOURS).sum()
    filled_hours = (site.isna() & members[0].notna()).rolling(FORTNIGHT_HOURS).sum()
    end = max(FORTNIGHT_HOURS, (measured_hours * filled_hours).fillna(0).argmax() + 1)
    around = slice(end - FORTNIGHT_HOURS, end)
    band(axes, site.index[around], members.iloc[around].to_numpy().T, SYNTHETIC)
    axes.plot(site.iloc[around], color=REAL)
    date_axis(axes)
