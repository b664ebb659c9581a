"""One made-up record, and ways to write it as a table."""

import pandas as pd
from stations import hourly

HOURS = hourly(20, start="2021-03-01") + 0.25
HOUR = pd.Timedelta(hours=1)


def lines(header, row, hours=HOURS):
    """A row an hour."""
    return "\n".join([header, *(row(time, value) for time, value in hours.items())]) + "\n"


def days(header, row):
    """A row a day."""
    by_day = HOURS.groupby(HOURS.index.normalize())
    return "\n".join([header, *(row(day, values.tolist()) for day, values in by_day)]) + "\n"


def across(form, items, separator=","):
    return separator.join(form.format(item) for item in items)


CLEAN = lines("date,no2", lambda t, v: f"{t},{v}")
