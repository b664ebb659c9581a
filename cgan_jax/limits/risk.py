"""The chance that a year like the record's breaks each limit."""

import math
import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypedDict

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from cgan_jax.errors import UserError, check_whole
from cgan_jax.limits.limits import Limit, known_limits
from cgan_jax.records.names import POLLUTANTS, pretty_unit, to_micrograms, unit_name
from cgan_jax.records.record import Record, by_day, calendar_years

MAX_MEMBERS = 13_661  # five million days
CAVEAT = "These are years like those of the record, not a forecast."


@dataclass(frozen=True)
class Risk:
    limits: pd.DataFrame  # a row for each limit
    real: pd.DataFrame  # a row for each limit and real year
    members: pd.DataFrame  # each synthetic year's count or mean, with a column for each limit
    unit: str
    level: str
    scale: float


class RiskOptions(TypedDict, total=False):
    level_of: int | None
    scale: float
    limits: Sequence[str]
    unit: str | None
    seed: int


class YearSource(Protocol):
    """What `risk_of` needs of a trained model."""

    record: Record

    def series(
        self, dates: pd.DatetimeIndex, members: int, level_of: int | None, seed: int, run: int | None
    ) -> Iterator[np.ndarray]: ...

    def level_in_words(self, first_year: int, level_of: int | None, unit: str | None, factor: float) -> str: ...


def risk_of(
    model: YearSource,
    members: int,
    *,
    level_of: int | None = None,
    scale: float = 1.0,
    limits: Sequence[str] = (),
    unit: str | None = None,
    seed: int = 0,
) -> Risk:
    """The chance that a year breaks each of the pollutant's limits, and any `limits` such as "day:50:18"."""
    factor, limit_unit = conversion(model.record, unit)
    table = limits_for(model.record.pollutant, [limits] if isinstance(limits, str) else limits)
    check_whole("seed", seed, 0, 2**63 - 1)
    check_whole("members", members, 10, MAX_MEMBERS)
    if not isinstance(scale, numbers.Real) or not 0 < float(scale) <= 10:
        raise UserError(f"--scale must be above 0 and at most 10, not {scale}. For 20% lower, give 0.8.")
    year = model.record.values.index[-1].year + 1
    years = model.series(pd.date_range(f"{year}-01-01", f"{year}-12-31"), members, level_of, seed, None)
    summary, statistics = assess_members((factor * days for days in years), table, scale)
    level = model.level_in_words(year, level_of, limit_unit, factor)
    return Risk(summary, assess_record(model.record, table, factor), statistics, limit_unit, level, scale)


def conversion(record: Record, declared: str | None) -> tuple[float, str]:
    """The factor from the record's unit to that of the limits, and the latter."""
    declared = unit_name(declared or "")
    if record.unit and declared not in (None, record.unit):
        raise UserError(
            f"The record is in {pretty_unit(record.unit)}, not {declared}. --unit declares and never converts."
        )
    if not (unit := record.unit or declared):
        raise UserError(
            "The record's unit is unknown. Give --unit, such as --unit=ppb or --unit=ug/m3; no retraining is needed."
        )
    if (factor := to_micrograms(unit, record.pollutant)) is not None:
        return factor, "ug/m3"
    if record.pollutant in POLLUTANTS:
        raise UserError(f"{record.pollutant} in {unit} cannot be converted to µg/m³. Check --unit.")
    return 1.0, unit


def limits_for(pollutant: str, own: Sequence[str]) -> list[Limit]:
    if limits := list(dict.fromkeys([*known_limits(pollutant), *map(Limit.parse, own)])):
        return limits
    raise UserError(f"No limit is known for {pollutant}. Give one, such as --limit=day:50:18 or --limit=year:40.")


def assess_members(
    years: Iterable[np.ndarray], limits: Sequence[Limit], scale: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary of synthetic years, and each one's statistics. Reductions are from the unscaled level."""
    results = np.array([[(lim.statistic(scale * days), lim.deciding_value(days)) for lim in limits] for days in years])
    rows, count = [], len(results)
    for limit, (statistics, deciding) in zip(limits, results.transpose(1, 2, 0), strict=True):
        breaches = int(np.sum(scale * deciding >= limit.threshold))
        interval = binomtest(breaches, count).proportion_ci()
        ninth_of_ten = np.quantile(deciding, 0.9, method="inverted_cdf")
        reduction = math.floor(100 * (1 - limit.threshold / ninth_of_ten)) + 1 if ninth_of_ten >= limit.threshold else 0
        rows.append(
            _identity(limit)
            | {
                "expected": statistics.mean(),
                "low": np.quantile(statistics, 0.05),
                "high": np.quantile(statistics, 0.95),
            }
            | {"breaches": breaches, "members": count, "chance": chance_in_words(breaches, count)}
            | {"probability": breaches / count, "probability_low": interval.low, "probability_high": interval.high}
            | {"reduction_percent": reduction}
        )
    return pd.DataFrame(rows), pd.DataFrame(results[:, :, 0], columns=[row["limit"] for row in rows])


def assess_record(record: Record, limits: Sequence[Limit], factor: float) -> pd.DataFrame:
    """Every measured hour counts, and no filled one."""
    hours, rows = record.to_series() * factor, []
    for limit in limits:
        for year in calendar_years(hours).dropna().itertuples():
            days = by_day(hours.loc[str(year.Index)]).to_numpy()
            outcome = "breach" if limit.deciding_value(days) >= limit.threshold else "met"
            facts = {"year": year.Index, "capture": year.capture, "value": limit.statistic(days)}
            rows.append(_identity(limit) | facts | {"outcome": outcome if year.valid else "incomplete"})
    return pd.DataFrame(rows)


def _identity(limit: Limit) -> dict[str, object]:
    fields = {name: getattr(limit, name) for name in ("standard", "period", "level", "allowed")}
    return {"limit": f"{limit.standard}: {limit}"} | fields


def chance_in_words(breaches: int, members: int) -> str:
    """Never 0% or 100%, which no number of members can show."""
    if breaches in (0, members):
        return f"{'all' if breaches else 'none'} of {members}"
    percent = round(100 * breaches / members)
    return f"{breaches} of {members}" + (f" ({percent}%)" if 0 < percent < 100 else "")
