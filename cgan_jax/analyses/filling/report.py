"""What `fill` shows: its check in words, its years and exceedances as tables, and a figure."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.analyses.filling.filling import Filling
from cgan_jax.errors import listing
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, band, date_axis, png
from cgan_jax.output.tables import number

ABOUT_EXCEEDANCES = (
    "A limit shows its period, level and (times allowed). Counts are of measured and filled hours together.\n"
    "The deciding value is the highest that is not allowed for: with 18 hours allowed, the 99.79th percentile."
)

MEMBERS = 40
WEEK_HOURS, FORTNIGHT_HOURS = 168, 336


def check_in_words(filling: Filling) -> list[str]:
    """How well the neighbours speak for the site, and for which seasons that is known."""
    check, stations = filling.check, filling.stations
    lines = [
        f"{stations.shape[1]} neighbours explain {filling.explained:.0%} of what the site's daily profile leaves: "
        f"{listing(stations)}.",
        f"On {check.hours:,} measured hours hidden in turn: RMSE {number(check.rmse)}, "
        f"bias {number(check.bias, check.rmse)}; {check.coverage:.0%} fell in the 90% range, which was "
        f"{number(check.width)} wide.",
    ]
    if not check.unseen_seasons:
        return lines
    *others, last = check.unseen_seasons
    unseen = f"{', '.join(others)} or {last}" if others else last
    lines.append(f"That check says nothing of {unseen}, in which the site was not measured for two weeks.")
    if math.isfinite(check.error_elsewhere):
        lines.append(
            f"Neighbours that were fitted on the same hours had {check.error_elsewhere:.1f} times the error in their "
            "other hours. The ranges below allow for that, but not for a change at the site itself."
        )
    else:
        lines.append("With too few neighbours to learn the error there, the ranges below assume a typical one.")
    return lines


def filled_years_table(years: pd.DataFrame) -> pd.DataFrame:
    interval = years["low"].map(number) + " to " + years["high"].map(number)
    columns = {
        "Year": years["year"].astype(str),
        "Mean": years["mean"].map(number),
        "90% interval": interval.mask(years["mean"].isna(), "incomplete"),
        "Usual scaling": years["usual_scaling"].map(number),
        "Mean as measured": years["measured_mean"].map(number),
        "Hours measured": years["measured_share"].map("{:.0%}".format),
        "Measured or filled": years["covered_share"].map("{:.0%}".format),
    }
    return pd.DataFrame(columns)


def exceedances_table(rows: pd.DataFrame) -> pd.DataFrame:
    count = "{:,}".format
    columns = {
        "Year": rows["year"].astype(str).mask(rows["year"].duplicated(), ""),
        "Limit": rows["limit"],
        "Times above": rows["count"].map(count),
        "90% range": rows["low"].map(count) + " to " + rows["high"].map(count),
        "Measured": rows["measured"].map(count),
        "Deciding value": rows["deciding_low"].map(number) + " to " + rows["deciding_high"].map(number),
        "Fillings in breach": rows["chance"].fillna("needs several years"),
    }
    return pd.DataFrame(columns)


@png
def filling_figure(filling: Filling) -> Figure:
    """Weekly means, yearly means, and a fortnight of hours."""
    figure = Figure((10, 5.6), layout="constrained")
    axes = figure.subplot_mosaic([["weeks", "weeks", "years"], ["join", "join", "join"]])
    site = filling.hours
    quantity = filling.site.label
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
