"""How measured years and synthetic ones stand against limits. Every measured hour counts, and no filled one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.air.channel import MIN_CAPTURE, Channel
from cgan_jax.air.limits.limits import Averages, Days, Limit

SUMMER_MONTHS = range(4, 10)
DAYTIME = slice(8, 20)  # the hours from 08:00 to 20:00

BREACH, MET, INCOMPLETE = "breach", "met", "incomplete"

SURE_SHARE = 0.9  # of the years, which the stated cut brings within the limit


class Coverage(NamedTuple):
    """What is known of each day of one whole calendar year."""

    hours: Bool[np.ndarray, "days 24"]  # that were measured
    averages: Bool[np.ndarray, "days averages"]  # of the limit's period, that had enough hours
    months: Int[np.ndarray, " days"]

    def during(self, days: Bool[np.ndarray, " days"]) -> "Coverage":
        return Coverage(self.hours[days], self.averages[days], self.months[days])

    def summer_and_winter(self) -> tuple["Coverage", "Coverage"]:
        is_summer = np.isin(self.months, SUMMER_MONTHS)
        return self.during(is_summer), self.during(~is_summer)


class Rule(NamedTuple):
    is_met: Callable[[Coverage], bool]
    needs: str  # in a sentence, after "a year needs"


def _enough_overall(period: Coverage) -> bool:
    return bool(min(period.hours.mean(), period.averages.mean()) >= MIN_CAPTURE)


def _enough_in_each_season(year: Coverage) -> bool:
    return all(map(_enough_overall, year.summer_and_winter()))


def _enough_for_ozone_2008(year: Coverage) -> bool:
    """Directive 2008/50: the data capture of Annex I, and the criteria of Annex VII for a year's count."""
    summer, winter = year.summer_and_winter()
    months = [year.during(year.months == month) for month in SUMMER_MONTHS]
    valid_months = sum(month.averages.sum() >= 27 and month.hours[:, DAYTIME].mean() >= 0.9 for month in months)
    return bool(summer.hours.mean() >= 0.9 and winter.hours.mean() >= 0.75 and valid_months >= 5)


RULES = {
    "year": Rule(
        _enough_overall, f"{MIN_CAPTURE:.0%} of its hours, and of its daily values where the limit is on those"
    ),
    "seasons": Rule(
        _enough_in_each_season,
        f"{MIN_CAPTURE:.0%} of its hours and daily values both in April to September and in the other months",
    ),
    "ozone-2008": Rule(
        _enough_for_ozone_2008,
        "90% of the hours of April to September and 75% of the others; and five of those six summer months each need "
        "27 daily values and 90% of the hours from 08:00 to 20:00",
    ),
}


class _Year(NamedTuple):
    averages: Averages
    capture: float  # the share of the year's hours that were measured
    complete: bool  # by the limit's rule of validity


def assess_channel(channel: Channel, limits: Sequence[Limit], factor: float) -> pd.DataFrame:
    """A row for each limit and each year with a measured hour. `factor` takes the channel's values to µg/m³."""
    return as_table(year_rows(channel, limits, factor))


def as_table(rows: Iterable[dict[str, object]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"reduction_percent": "Int64"})


def year_rows(channel: Channel, limits: Sequence[Limit], factor: float) -> Iterator[dict[str, object]]:
    """The rows of `assess_channel`. A country has thousands of channels, and a table for each would be slow."""
    days, dates = _whole_years(channel)
    days *= factor
    is_amount = channel.is_amount
    # A daily mean says nothing of its hours, so for a limit on those its day was not measured.
    hourly = np.where(dates.isin(channel.daily)[:, None], np.nan, days) if len(channel.daily) else days
    for limit in limits:
        years = dict(_years(limit, hourly if limit.needs_hours else days, dates))
        for number, year in years.items():
            earlier = [years[each] for each in range(number - limit.years + 1, number) if each in years]
            value = limit.value(year.averages)
            facts = {"year": number, "capture": year.capture, "complete": year.complete, "value": value}
            yield identity(channel) | limit.columns() | facts | _judgement(limit, year, earlier, is_amount)


def identity(channel: Channel) -> dict[str, Any]:
    """How a table's row names a channel."""
    return {"station": channel.station, "station_name": channel.origin.station_name, "pollutant": channel.quantity}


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
        its_days = slice(*np.searchsorted(years, [year, year + 1]))
        coverage = Coverage(np.isfinite(days[its_days]), np.isfinite(averages[its_days]), months[its_days])
        if capture := coverage.hours.mean():
            yield year, _Year(averages[its_days], capture, RULES[limit.validity].is_met(coverage))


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


def member_figures(
    days: Days, new_years: Sequence[int] | np.ndarray, limits: Sequence[Limit], scale: float
) -> Float[np.ndarray, "limits 2"]:
    """All that is kept of a member: its first year's count or mean, scaled; and the deciding value, unscaled.

    `days` are in µg/m³, and `new_years` says at which of them the second and later years begin.
    """
    figures = []
    for limit in limits:
        years = np.split(limit.averages(days), new_years)
        figures.append([limit.value(scale * years[0]), limit.deciding_value(years[: limit.years])])
    return np.array(figures)


def chances(limit: Limit, figures: Float[np.ndarray, "members 2"], scale: float) -> dict[str, Any]:
    """A limit's row, from the `member_figures` of each member. The cut is from the unscaled level."""
    (values, deciding), members = figures.T, len(figures)
    breaches = int(np.sum(scale * deciding >= limit.threshold))
    probability_low, probability_high = _interval(breaches, members)
    return limit.columns() | {
        "expected": values.mean(),
        "low": np.quantile(values, 0.05),
        "high": np.quantile(values, 0.95),
        "breaches": breaches,
        "members": members,
        "chance": chance_in_words(breaches, members),
        "probability": breaches / members,
        "probability_low": probability_low,
        "probability_high": probability_high,
        "reduction_percent": limit.cut(np.quantile(deciding, SURE_SHARE, method="inverted_cdf")),
    }


def _interval(breaches: int, members: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for the chance of a breach. Importing scipy.stats for it would be slow."""
    from scipy.special import betaincinv  # `assess` needs no SciPy

    low = betaincinv(breaches, members - breaches + 1, 0.025) if breaches else 0.0
    high = betaincinv(breaches + 1, members - breaches, 0.975) if breaches < members else 1.0
    return float(low), float(high)


def chance_in_words(breaches: int, members: int) -> str:
    """Never 0% or 100%, which no number of members can show."""
    if breaches in (0, members):
        return f"{'all' if breaches else 'none'} of {members}"
    percent = round(100 * breaches / members)
    return f"{breaches} of {members} ({percent}%)" if 0 < percent < 100 else f"{breaches} of {members}"
