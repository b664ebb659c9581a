"""How long each value stands for: an hour, a part of one, or a whole day."""

import numpy as np
import pandas as pd

from cgan_jax.air.readers.files import Unreadable
from cgan_jax.air.readers.long_table import DAY, HOUR, Values

UNKNOWN, OTHER = 0, -1  # what a row may say of its step, beside DAY
LONGEST_SAMPLING_GAP = 6 * DAY  # values a week or more apart are likelier the means of weeks or months
MIN_DAYS_AMONG_HOURS = 9  # as a month has of every third day


def daily_means(values: Values, is_said: bool, are_dates: bool) -> np.ndarray:
    """Which values stand for a whole day.

    Args:
        values: A segment's, with what each row says of its step.
        is_said: Whether a heading or a title calls them daily.
        are_dates: Whether the table writes no time of day.
    """
    by_row = (values.step == DAY).any()
    chosen = values.step == (DAY if by_row else UNKNOWN)
    if not (by_row or is_said):
        chosen &= _among_midnights(values)
    if not chosen.any():
        return chosen
    measured = values.time[chosen & values.measured]
    # Among hourly rows, a few values a day apart may be all that is left of an hourly series.
    times = measured if len(measured) >= MIN_DAYS_AMONG_HOURS else values.time[chosen]
    distinct, repeats = np.unique(times, return_counts=True)
    gap = np.median(np.diff(distinct)) if len(distinct) > 1 else DAY
    # One time alone may be an hour's, and 24 rows for each date are hours whose column was not found.
    has_dates = len(measured) > 0 and (len(distinct) > 1 or are_dates) and np.median(repeats) < 24
    return chosen & (gap >= 0.9 * DAY and (by_row or is_said or (has_dates and gap <= LONGEST_SAMPLING_GAP)))


def _among_midnights(values: Values) -> np.ndarray:
    """All, if every value is at a midnight; or else those of such months, as before an analyser replaced a filter."""
    times = values.time[values.measured]
    at_midnight = times % DAY == 0
    if at_midnight.all() or not (at_midnight[1:] & at_midnight[:-1]).any():
        return at_midnight.all()
    month = times.astype("M8[s]").astype("M8[M]")
    months, counts = np.unique(month[at_midnight], return_counts=True)
    months = np.setdiff1d(months[counts >= MIN_DAYS_AMONG_HOURS], month[~at_midnight])
    return np.isin(values.time.astype("M8[s]").astype("M8[M]"), months)


def steps_of(values: Values) -> np.ndarray | int:
    """Of values that are no daily means. Lines without a value, as a logger writes them, do not set the step."""
    times, measured = values.time, values.time[values.measured]
    step = _usual_gap(measured if len(measured) >= 10 else times)
    if HOUR < step < DAY:  # perhaps an hourly record with many gaps
        step = _usual_gap(times)
    if step == DAY and np.median(np.unique(times, return_counts=True)[1]) == 24:
        raise Unreadable(
            "it has 24 rows for each date, and no known column of hours. Name both, as in `time_column='DATE,HOUR'`."
        )
    if step == DAY:
        raise Unreadable(
            "it holds daily values that are not known to be means, and hourly or finer ones are needed. If they are "
            "means, give them a heading such as 'PM10 daily mean'."
        )
    if step > HOUR:
        raise Unreadable(
            f"it holds values {step / HOUR:g} hours apart, and hourly or finer ones are needed. Export hourly data "
            "with the time of day."
        )
    if not (times % HOUR).any():
        return HOUR
    # A logger's step may change. A day whose gaps are nearly all alike has its own.
    distinct = np.unique(measured)
    gaps, days = pd.Series(np.diff(distinct)), distinct[1:] // DAY
    alike = (gaps / gaps.groupby(days).transform("median")).between(0.9, 1.1).groupby(days).agg(["mean", "size"])
    own = gaps.groupby(days).median()[(alike["mean"] > 0.8) & (alike["size"] >= 20)]
    own = own[~own.between(0.9 * step, 1.1 * step)].map(_whole_hour)
    return own.reindex(times // DAY, fill_value=step).to_numpy(int)


def _usual_gap(times: np.ndarray) -> int:
    gaps = np.diff(np.sort(times))
    gaps = gaps[gaps > 0]
    if not len(gaps) or 2 * (gaps == HOUR).sum() > len(gaps):
        return HOUR
    rounded, counts = np.unique((gaps / 10).round(), return_counts=True)
    return _whole_hour(np.median(gaps[(gaps / 10).round() == rounded[counts.argmax()]]))


def _whole_hour(gap: float) -> int:
    return HOUR if 0.9 * HOUR < gap < 1.1 * HOUR else round(gap)
