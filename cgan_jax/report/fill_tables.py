"""A filling as tables of text."""

import math

import pandas as pd

from cgan_jax.errors import listing
from cgan_jax.filling.filling import Filling
from cgan_jax.report.numbers import number

ABOUT_EXCEEDANCES = (
    "A limit shows its period, level and (times allowed). Counts are of measured and filled hours together.\n"
    "The deciding value is the highest that is not allowed for: with 18 hours allowed, the 99.79th percentile."
)


def check_in_words(filling: Filling) -> list[str]:
    """How well the neighbours speak for the site, and for which seasons that is known."""
    check, stations = filling.check, filling.network.stations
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
