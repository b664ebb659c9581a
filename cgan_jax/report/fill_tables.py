"""A filling as tables of text."""

import pandas as pd

from cgan_jax.report.numbers import number


def filled_years_table(years: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "Year": years["year"].astype(str),
        "Mean": years["mean"].map(number),
        "90% interval": (years["low"].map(number) + " to " + years["high"].map(number)).mask(
            years["mean"].isna(), "incomplete"
        ),
        "Usual scaling": years["usual_scaling"].map(number),
        "Mean as measured": years["measured_mean"].map(number),
        "Hours measured": years["measured_share"].map("{:.0%}".format),
        "Measured or filled": years["covered_share"].map("{:.0%}".format),
    }
    return pd.DataFrame(columns)
