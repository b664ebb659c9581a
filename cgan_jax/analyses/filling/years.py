"""What the fillings say of each calendar year: its mean and its exceedances, with their 90% ranges."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cgan_jax.analyses.limits.choice import Applied, Choice
from cgan_jax.analyses.limits.counting import Tally, chance_in_words, tally_member
from cgan_jax.analyses.limits.limits import Limit, built_in_limits
from cgan_jax.data.channel import MIN_CAPTURE, Channel, by_day, calendar_years
from cgan_jax.errors import UserError, listing

EXCEEDANCE_COLUMNS = (
    *("year", "limit", "standard", "period", "level", "unit", "allowed", "years", "measured", "count", "low", "high"),
    *("deciding", "deciding_low", "deciding_high", "probability", "chance"),
)


def counted_limits(channel: Channel, choice: Choice) -> Applied:
    """The chosen limits on hours and days, with the reason for whatever is `omitted`.

    Limits that the user asked for must apply. Where the default ones cannot, the work goes on without counts.
    """
    is_default = choice == Choice.of()
    try:
        choice.check([channel.quantity])
        applied = choice.applied_to(channel)
    except UserError as error:
        if not is_default:
            raise
        return Applied([], 1.0, channel.unit or "", (UserError("Exceedances are not counted. ", *error.args),))
    counted = [limit for limit in applied.limits if limit.period != "year"]
    notes = choice.notes([channel.quantity])
    yearly = [limit for limit in applied.limits if limit.period == "year"]
    if named := [limit.label for limit in yearly if not counted or limit not in built_in_limits()]:
        notes.append(f"A limit on the yearly mean has no exceedances to count: {listing(named)}.")
    return applied._replace(limits=counted, omitted=tuple(map(UserError, notes)))


def tally_years(members: Iterable[np.ndarray], hours: pd.DatetimeIndex, limits: Sequence[Limit]) -> list[list[Tally]]:
    """For each year from the first of `hours` to the last, a tally of each member."""
    new_years = np.flatnonzero(np.diff(hours.year[::24])) + 1
    by_member = [[_tally(days, limits) for days in np.split(each.reshape(-1, 24), new_years)] for each in members]
    return [list(year) for year in zip(*by_member, strict=True)]


def _tally(days: np.ndarray, limits: Sequence[Limit]) -> Tally:
    known = days[np.isfinite(days)]
    return tally_member(days, [], limits, scale=1.0)._replace(mean=known.mean() if len(known) else np.nan)


def yearly_means(site: pd.Series, stations: pd.DataFrame, member: pd.Series, means: pd.DataFrame) -> pd.DataFrame:
    """A row for each year that has any value, the one with the most measured hours first.

    Parameters:
        site: as it was measured.
        stations: its neighbours.
        member: any one filling, for its gaps.
        means: of the hours that have a value, with a row for each member and a column for each year.
    """
    measured = calendar_years(site)
    gap_errors = member.groupby(member.index.year).apply(_error_from_gaps)
    draws = np.random.default_rng(0).permutation(ndtri((np.arange(len(means)) + 0.5) / len(means)))
    means = means + np.outer(draws, gap_errors)
    columns = {
        "mean": means.mean(),
        "low": means.quantile(0.05),
        "high": means.quantile(0.95),
        "measured_share": measured["capture"],
        "covered_share": calendar_years(member)["capture"],
        "measured_mean": measured["mean"],
        "usual_scaling": pd.Series({year: _usual_scaling(site, stations, year) for year in measured.index}),
    }
    table = pd.DataFrame(columns).query("covered_share > 0")
    first = table["measured_share"].idxmax()
    return table.loc[[first, *table.index.drop(first)]].rename_axis("year").reset_index()


def _error_from_gaps(hours: pd.Series) -> float:
    """Of a year's mean, if each stretch of empty hours is as unknown as a week. NaN when they are too long to tell."""
    year = hours.index[0].year
    empty = hours.reindex(pd.date_range(f"{year}-01-01", f"{year}-12-31 23:00", freq="h", unit="s")).isna()
    stretches = empty.groupby(np.cumsum(~empty.to_numpy())).sum()
    share = float(np.linalg.norm(stretches) / len(empty))
    return share * hours.resample("W").mean().std() if share <= 1 - MIN_CAPTURE else np.nan


def _usual_scaling(site: pd.Series, stations: pd.DataFrame, year: int) -> float:
    """The campaign's mean, times the neighbours' mean ratio of the whole year to the campaign's hours."""
    site, stations = site.loc[str(year)], stations.loc[str(year)]
    hours_of_year = 24 * pd.Timestamp(year, 12, 31).day_of_year
    valid = stations.loc[:, stations.count() >= MIN_CAPTURE * hours_of_year]
    return float(site.mean() * (valid.mean() / valid[site.notna()].mean()).mean())


def exceedance_rows(measured: pd.Series, tallies: Sequence[Tally], limits: Sequence[Limit]) -> list[dict[str, object]]:
    """A row for each limit, from one year's `measured` hours and the tallies of its members."""
    counts = np.array([tally.values for tally in tallies]).T
    deciding = np.array([tally.deciding for tally in tallies]).T
    rows = []
    for limit, its_counts, its_deciding in zip(limits, counts, deciding, strict=True):
        row = {"year": measured.index[0].year, **limit.columns()}
        row["measured"] = int(limit.statistic(by_day(measured).to_numpy()))
        row["low"], row["count"], row["high"] = _range(its_counts).astype(int)
        row["deciding_low"], row["deciding"], row["deciding_high"] = _range(its_deciding)
        if limit.years == 1:  # one year cannot decide a limit that averages several
            breaches = int(np.sum(its_deciding >= limit.threshold))
            row["probability"], row["chance"] = breaches / len(tallies), chance_in_words(breaches, len(tallies))
        rows.append(row)
    return rows


def _range(members: np.ndarray) -> np.ndarray:
    """The 5th, 50th and 95th percentiles, each of them a member's own value."""
    return np.quantile(members, [0.05, 0.5, 0.95], method="inverted_cdf")
