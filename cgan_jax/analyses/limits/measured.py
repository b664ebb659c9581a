"""How a record's own years stand against limits. Every measured hour counts, and no filled one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.analyses.limits.limits import Averages, Days, Limit
from cgan_jax.analyses.limits.validity import RULES, Coverage
from cgan_jax.data.anomalies import describe_spikes
from cgan_jax.data.channel import Channel
from cgan_jax.data.summary import left_out

BREACH, MET, INCOMPLETE = "breach", "met", "incomplete"


class _Year(NamedTuple):
    averages: Averages
    capture: float  # the share of the year's hours that were measured
    complete: bool  # by the limit's rule of validity


def assess_channel(channel: Channel, limits: Sequence[Limit], factor: float) -> pd.DataFrame:
    """A row for each limit and each year with a measured hour. `factor` takes the record's values to µg/m³."""
    return as_table(year_rows(channel, limits, factor))


def as_table(rows: Iterable[dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"reduction_percent": "Int64"})


def year_rows(channel: Channel, limits: Sequence[Limit], factor: float) -> Iterator[dict[str, object]]:
    """The rows of `assess_channel`. A country has thousands of records, and a table for each would be slow."""
    days, dates = _whole_years(channel)
    days *= factor
    is_amount = channel.is_amount
    for limit in limits:
        years = dict(_years(limit, days, dates))
        for number, year in years.items():
            earlier = [years[each] for each in range(number - limit.years + 1, number) if each in years]
            value = limit.value(year.averages)
            facts = {"year": number, "capture": year.capture, "complete": year.complete, "value": value}
            yield identity(channel) | limit.columns() | facts | _judgement(limit, year, earlier, is_amount)


def identity(channel: Channel) -> dict[str, str | None]:
    """How a table's row names a record."""
    return {"station": channel.station, "station_name": channel.origin.station_name, "pollutant": channel.quantity}


def remarks(channel: Channel) -> list[str]:
    """What a reader of its counts should know: the hours that were left out or filled, and spikes."""
    sentences = [*left_out(channel), describe_spikes(channel.to_series())]
    if channel.origin.neighbours:
        share = channel.measured.sum() / channel.values.count()
        sentences.append(f"{share:.0%} of its hours were measured; the rest were filled from neighbouring stations.")
    return [sentence for sentence in sentences if sentence]


def _whole_years(channel: Channel) -> tuple[Days, pd.DatetimeIndex]:
    """Its measured hours from a 1 January to a 31 December, and their dates."""
    first, last = channel.values.index[[0, -1]]
    dates = pd.DatetimeIndex(np.arange(f"{first.year}", f"{last.year + 1}", dtype="datetime64[D]"))
    measured = channel.to_series().to_numpy().reshape(-1, 24)
    days = np.full((len(dates), 24), np.nan)
    start = first.day_of_year - 1
    days[start : start + len(measured)] = measured
    return days, dates


def _years(limit: Limit, days: Days, dates: pd.DatetimeIndex) -> Iterator[tuple[int, _Year]]:
    # Averaged before the years are split, since New Year's first 8-hour means begin the evening before.
    averages = limit.averages(days)
    years, months = dates.year.to_numpy(), dates.month.to_numpy()
    for year in range(years[0], years[-1] + 1):
        part = slice(*np.searchsorted(years, [year, year + 1]))
        coverage = Coverage(np.isfinite(days[part]), np.isfinite(averages[part]), months[part])
        if capture := coverage.hours.mean():
            yield year, _Year(averages[part], capture, RULES[limit.validity].is_met(coverage))


def _judgement(limit: Limit, year: _Year, earlier: list[_Year], is_amount: bool) -> dict[str, object]:
    """An incomplete year is never met, but what is known may put it in breach."""
    judged = _years_to_judge(limit, year, earlier, is_amount)
    deciding = limit.deciding_value(judged) if judged else -np.inf
    is_breach = deciding >= limit.threshold
    if not is_breach and not year.complete:
        return {"outcome": INCOMPLETE, "reduction_percent": None, "judged": np.nan, "years_judged": 0}
    return {
        "outcome": BREACH if is_breach else MET,
        "reduction_percent": limit.cut(deciding),
        "judged": np.mean([limit.value(each) for each in judged]),
        "years_judged": len(judged),
    }


def _years_to_judge(limit: Limit, year: _Year, earlier: list[_Year], is_amount: bool) -> list[Averages]:
    """An average takes in complete years only. A single year is taken to have no pollution in its missing hours."""
    if year.complete or limit.years > 1:
        return [each.averages for each in [*earlier, year] if each.complete]
    if limit.period != "year":
        return [year.averages]
    return [year.averages * year.capture] if is_amount else []
