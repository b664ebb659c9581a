"""What the fillings say of each calendar year: its mean and its exceedances, with their 90% ranges."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri

from cgan_jax.air.channel import MIN_CAPTURE, Channel, calendar_years
from cgan_jax.air.limits.choice import Applied, Choice
from cgan_jax.air.limits.counting import chance_in_words
from cgan_jax.air.limits.limits import Limit, built_in_limits
from cgan_jax.errors import UserError, listing

Members = Float[np.ndarray, "members hours"]  # of one channel, with its measured hours
EXCEEDANCE_COLUMNS = (
    *("year", "limit", "standard", "period", "level", "unit", "allowed", "years", "measured", "count", "low", "high"),
    *("deciding", "deciding_low", "deciding_high", "probability", "chance"),
)


def counted_limits(channel: Channel, choice: Choice, among: Sequence[str] = ()) -> Applied:
    """The chosen limits on hours and days, with the reason for whatever is `omitted`.

    Limits that the user asked for must apply. Where the default ones cannot, the work goes on without counts.
    `among` names all the pollutants that the choice is for, if there are others.
    """
    is_default, pollutants = choice == Choice.of(), among or [channel.quantity]
    try:
        choice.check(pollutants)
        applied = choice.applied_to(channel) if choice.covers(channel.quantity) else Applied([], 1.0, "")
    except UserError as error:
        if not is_default:
            raise
        return Applied([], 1.0, channel.unit or "", (f"Exceedances are not counted. {error}",))
    counted = [limit for limit in applied.limits if limit.period != "year"]
    notes = choice.notes(pollutants)
    yearly = [limit for limit in applied.limits if limit.period == "year"]
    if named := [limit.label for limit in yearly if not counted or limit not in built_in_limits()]:
        notes.append(f"A limit on the yearly mean has no exceedances to count: {listing(named)}.")
    return applied._replace(limits=counted, omitted=tuple(notes))


def yearly_means(channel: Channel, members: Members) -> pd.DataFrame:
    """A row for each year that has any value."""
    member = pd.Series(members[0], channel.values.index)
    measured, covered = calendar_years(channel.values), calendar_years(member)
    draws = np.random.default_rng(0).permutation(ndtri((np.arange(len(members)) + 0.5) / len(members)))
    rows = []
    for year in covered.index[covered["capture"] > 0]:
        hours = member.index.get_loc(str(year))
        means = members[:, hours].mean(axis=1, where=np.isfinite(members[0, hours]))
        means += draws * (_error_from_gaps(member.iloc[hours]) if covered["capture"][year] < 1 else 0)
        low, high = np.quantile(means, [0.05, 0.95])
        shares = {"measured_share": measured["capture"][year], "covered_share": covered["capture"][year]}
        figures = {"year": year, "mean": means.mean(), "low": low, "high": high}
        rows.append(figures | shares | {"measured_mean": measured["mean"][year]})
    return pd.DataFrame(rows)


def _error_from_gaps(hours: pd.Series) -> float:
    """Of a year's mean, if each stretch of empty hours is as unknown as a week. NaN when they are too long to tell."""
    year = hours.index[0].year
    empty = hours.reindex(pd.date_range(f"{year}-01-01", f"{year}-12-31 23:00", freq="h", unit="s")).isna()
    stretches = empty.groupby(np.cumsum(~empty.to_numpy())).sum()
    share = float(np.linalg.norm(stretches) / len(empty))
    return share * hours.resample("W").mean().std() if share <= 1 - MIN_CAPTURE else np.nan


def usual_scaling(site: pd.Series, stations: pd.DataFrame, year: int) -> float:
    """The campaign's mean, times the neighbours' mean ratio of the whole year to the campaign's hours."""
    site, stations = site.loc[str(year)], stations.loc[str(year)]
    hours_of_year = 24 * pd.Timestamp(year, 12, 31).day_of_year
    valid = stations.loc[:, stations.count() >= MIN_CAPTURE * hours_of_year]
    return float(site.mean() * (valid.mean() / valid[site.notna()].mean()).mean())


def exceedances(channel: Channel, members: Members, counted: Applied) -> pd.DataFrame:
    """A row for each limit, in each year that has 85% of its hours."""
    covered, rows = calendar_years(pd.Series(members[0], channel.values.index)), []
    # Scattered gaps leave a mean nearly as it is, but every count too low.
    for year in covered.index[covered["valid"]]:
        hours = channel.values.index.get_loc(str(year))
        measured = counted.factor * channel.values.to_numpy()[hours].reshape(-1, 24)
        filled = counted.factor * members[:, hours].reshape(len(members), -1, 24)
        averages: dict[tuple, list[np.ndarray]] = {}  # which limits of one period and unit share
        for limit in counted.limits:
            if (kind := (limit.period, limit.unit)) not in averages:
                averages[kind] = [limit.averages(days) for days in filled]
            row = {"year": year, "measured": int(limit.statistic(measured)), **limit.columns()}
            rows.append(row | _judged(limit, averages[kind]))
    return pd.DataFrame(rows, columns=EXCEEDANCE_COLUMNS)


def _judged(limit: Limit, averages: Sequence[np.ndarray]) -> dict[str, object]:
    counts = np.array([limit.value(year) for year in averages])
    deciding = np.array([limit.deciding_value([year]) for year in averages])
    row: dict[str, object] = {}
    percentiles = np.quantile([counts, deciding], [0.05, 0.5, 0.95], axis=1, method="inverted_cdf")  # members' own
    row["low"], row["count"], row["high"] = percentiles[:, 0].astype(int)
    row["deciding_low"], row["deciding"], row["deciding_high"] = percentiles[:, 1]
    if limit.years == 1:  # one year cannot decide a limit that averages several
        breaches = int(np.sum(deciding >= limit.threshold))
        row["probability"], row["chance"] = breaches / len(deciding), chance_in_words(breaches, len(deciding))
    return row
