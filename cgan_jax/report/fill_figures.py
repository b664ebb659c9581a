"""A site's filled hours."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.filling.filling import Filling
from cgan_jax.records.names import pretty_unit
from cgan_jax.report.style import NEUTRAL, REAL, SYNTHETIC, band, date_axis, png


@png
def filled(filling: Filling) -> Figure:
    figure = Figure((10, 5.6), layout="constrained")
    axes = figure.subplot_mosaic([["weeks", "weeks", "years"], ["join", "join", "join"]])
    site, table = filling.network.site, filling.years.sort_values("year")
    quantity = f"{filling.site.pollutant} ({pretty_unit(filling.site.unit)})"
    members = pd.concat([filling.member(number) for number in range(40)], axis=1, ignore_index=True)
    weekly = members.resample("W").mean()
    band(axes["weeks"], weekly.index, weekly.to_numpy().T, SYNTHETIC, "Filled, with the 90% range")
    measured = site.resample("W").mean().where(site.resample("W").count() > 84)
    axes["weeks"].plot(measured, ".", color=REAL, label="Measured")
    axes["weeks"].set(title=f"{filling.site.title}: weekly means", ylabel=quantity)

    axes["years"].vlines(table["year"], table["low"], table["high"], color=SYNTHETIC)
    axes["years"].plot(table["year"], table["mean"], "o", color=SYNTHETIC)
    axes["years"].plot(table["year"], table["usual_scaling"], "x", color=NEUTRAL, label="Usual scaling")
    axes["years"].set(title="Yearly mean and 90% interval")
    axes["years"].set_xlim(table["year"].min() - 0.6, table["year"].max() + 0.6)
    axes["years"].yaxis.set_visible(bool(table["mean"].count()))
    for year in table["year"][table["mean"].isna()]:
        axes["years"].text(year, 0.5, "incomplete", rotation=90, transform=axes["years"].get_xaxis_transform())
    axes["years"].xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))

    # The fortnight in which measured and filled hours are most evenly mixed.
    mixture = (site.notna().rolling(336).sum() * (site.isna() & members[0].notna()).rolling(336).sum()).fillna(0)
    around = slice(max(0, mixture.argmax() - 335), max(336, mixture.argmax() + 1))
    band(axes["join"], site.index[around], members.iloc[around].to_numpy().T, SYNTHETIC)
    axes["join"].plot(site.iloc[around], color=REAL)
    axes["join"].set(title="Where measured and filled hours meet", ylabel=quantity, xmargin=0)
    date_axis(axes["weeks"])
    date_axis(axes["join"])
    figure.legend(loc="outside lower center", ncols=3)
    return figure
