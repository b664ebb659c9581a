"""How a record's own years stand against limits. Every measured hour counts, and no filled one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.limits.limits import Averages, Limit
from cgan_jax.records.record import MIN_CAPTURE, Record, calendar_years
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
    hours = record.to_series() * factor
    captures = calendar_years(hours).dropna()["capture"]
    is_amount = record.floor == 0
    rows = []
    for limit in limits:
        years = dict(_years(limit, hours, captures))
        for number, year in years.items():
            earlier = [years[each] for each in range(number - limit.years + 1, number) if each in years]
            value = limit.value(year.averages)
            facts = {"year": number, "capture": year.capture, "complete": year.complete, "value": value}
            rows.append(identity(record) | limit.columns() | facts | _judgement(limit, year, earlier, is_amount))
    return pd.DataFrame(rows).astype({"reduction_percent": "Int64"})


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


def _years(limit: Limit, hours: pd.Series, captures: pd.Series) -> Iterator[tuple[int, _Year]]:
    # Averaged before the years are split, since New Year's first 8-hour means begin the evening before.
    averages, dates = limit.averages(hours.to_numpy().reshape(-1, 24)), hours.index[::24]
    years, months = dates.year.to_numpy(), dates.month.to_numpy()
    for year, capture in captures.items():
        part = slice(*np.searchsorted(years, [year, year + 1]))
        valid_share_by_day = np.isfinite(averages[part]).mean(axis=1)
        valid_share = valid_share_by_day.sum() / pd.Timestamp(year, 12, 31).day_of_year
        complete = min(capture, valid_share) >= MIN_CAPTURE
        if limit.pollutant == "O3" and limit.period == "8h":
            days_by_month = np.bincount(months[part], valid_share_by_day, minlength=13)
            complete &= np.sum(days_by_month[SUMMER_MONTHS] >= MIN_MONTH_DAYS) >= MIN_SUMMER_MONTHS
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
