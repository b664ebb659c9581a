"""How a record's own years stand against limits. Every measured hour counts, and no filled one."""

import calendar
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.limits.limits import Averages, Days, Limit
from cgan_jax.records.record import MIN_CAPTURE, Record
from cgan_jax.records.spikes import describe_spikes
from cgan_jax.records.summary import left_out

BREACH, MET, INCOMPLETE = "breach", "met", "incomplete"
# Annex VII of Directive 2008/50: a year's count for ozone needs five summer months with 27 days each.
SUMMER_MONTHS, MIN_SUMMER_MONTHS, MIN_MONTH_DAYS = range(4, 10), 5, 27


class _Year(NamedTuple):
    averages: Averages
    capture: float  # the share of the year's hours that were measured
    complete: bool


def assess_record(record: Record, limits: Sequence[Limit], factor: float) -> pd.DataFrame:
    """A row for each limit and each year with a measured hour. `factor` takes the record's values to µg/m³."""
    return as_table(year_rows(record, limits, factor))


def as_table(rows: Iterable[dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"reduction_percent": "Int64"})


def year_rows(record: Record, limits: Sequence[Limit], factor: float) -> Iterator[dict[str, object]]:
    """The rows of `assess_record`. A country has thousands of records, and a table for each would be slow."""
    days = factor * record.to_series().to_numpy().reshape(-1, 24)
    dates = record.values.index[::24]
    is_amount = record.floor == 0
    for limit in limits:
        years = dict(_years(limit, days, dates))
        for number, year in years.items():
            earlier = [years[each] for each in range(number - limit.years + 1, number) if each in years]
            value = limit.value(year.averages)
            facts = {"year": number, "capture": year.capture, "complete": year.complete, "value": value}
            yield identity(record) | limit.columns() | facts | _judgement(limit, year, earlier, is_amount)


def identity(record: Record) -> dict[str, str | None]:
    """How a table's row names a record."""
    return {"station": record.station, "station_name": record.origin.station_name, "pollutant": record.pollutant}


def remarks(record: Record) -> list[str]:
    """What a reader of its counts should know: the hours that were left out or filled, and spikes."""
    sentences = [*left_out(record), describe_spikes(record.to_series())]
    if record.origin.neighbours:
        share = record.measured.sum() / record.values.count()
        sentences.append(f"{share:.0%} of its hours were measured; the rest were filled from neighbouring stations.")
    return [sentence for sentence in sentences if sentence]


def _years(limit: Limit, days: Days, dates: pd.DatetimeIndex) -> Iterator[tuple[int, _Year]]:
    # Averaged before the years are split, since New Year's first 8-hour means begin the evening before.
    averages = limit.averages(days)
    years = dates.year.to_numpy()
    for year in range(years[0], years[-1] + 1):
        part = slice(*np.searchsorted(years, [year, year + 1]))
        length = 366 if calendar.isleap(year) else 365
        capture = np.isfinite(days[part]).sum() / (24 * length)
        valid = np.isfinite(averages[part])
        complete = min(capture, valid.sum() / (valid.shape[1] * length)) >= MIN_CAPTURE
        if complete and limit.pollutant == "O3" and limit.period == "8h":
            days_by_month = np.bincount(dates[part].month, valid[:, 0], minlength=13)
            complete = np.sum(days_by_month[SUMMER_MONTHS] >= MIN_MONTH_DAYS) >= MIN_SUMMER_MONTHS
        if capture:
            yield year, _Year(averages[part], capture, bool(complete))


def _judgement(limit: Limit, year: _Year, earlier: list[_Year], is_amount: bool) -> dict[str, object]:
    """An incomplete year is never met. It is a breach if it would be one whatever its missing hours held.

    Of the `earlier` years that the limit averages, incomplete ones are left out unless they make the average worse.
    """
    judged = [each for each in earlier if each.complete] + [year]
    options = [[_at_least(limit, each) for each in years] for years in (judged, [*earlier, year])]
    averages = max(options, key=lambda years: np.mean([limit.value(each) for each in years]))
    deciding = max(map(limit.deciding_value, options))
    certain = year.complete or is_amount or limit.period != "year"
    if deciding >= limit.threshold and certain:
        outcome = BREACH
    elif year.complete:
        outcome = MET
    else:
        return {"outcome": INCOMPLETE, "reduction_percent": None, "judged": np.nan, "years_judged": 0}
    return {
        "outcome": outcome,
        "reduction_percent": limit.cut(deciding),
        "judged": np.mean([limit.value(each) for each in averages]),
        "years_judged": len(averages),
    }


def _at_least(limit: Limit, year: _Year) -> Averages:
    """The year as it would be with no pollution in its missing hours. A count already is that."""
    if limit.period == "year" and not year.complete:
        return year.averages * year.capture
    return year.averages
