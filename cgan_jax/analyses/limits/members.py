"""How synthetic years stand against limits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import betaincinv

from cgan_jax.analyses.limits.limits import Days, Limit

SURE_SHARE = 0.9  # of the years, which the stated cut brings within the limit


class Tally(NamedTuple):
    """All that is kept of one member."""

    mean: float  # of its first year, unscaled
    values: list[float]  # that year's count or mean for each limit, scaled
    deciding: list[float]  # for each limit, unscaled, over as many years as the limit averages


def tally_member(days: Days, new_years: Sequence[int] | np.ndarray, limits: Sequence[Limit], scale: float) -> Tally:
    """`days` are in µg/m³, and `new_years` says at which of them the second and later years begin."""
    values, deciding = [], []
    for limit in limits:
        years = np.split(limit.averages(days), new_years)
        values.append(limit.value(scale * years[0]))
        deciding.append(limit.deciding_value(years[: limit.years]))
    first_year = np.split(days, new_years)[0]
    return Tally(float(first_year.mean()), values, deciding)


def summarise_members(
    tallies: Sequence[Tally], limits: Sequence[Limit], scale: float
) -> tuple[list[dict[str, object]], Float[np.ndarray, "members limits"]]:
    """A row for each limit, and each member's count or mean. The cut is from the unscaled level."""
    values = np.array([tally.values for tally in tallies])
    deciding = np.array([tally.deciding for tally in tallies])
    rows, members = [], len(tallies)
    for limit, its_values, its_deciding in zip(limits, values.T, deciding.T, strict=True):
        breaches = int(np.sum(scale * its_deciding >= limit.threshold))
        probability_low, probability_high = _interval(breaches, members)
        figures = {
            "expected": its_values.mean(),
            "low": np.quantile(its_values, 0.05),
            "high": np.quantile(its_values, 0.95),
            "breaches": breaches,
            "members": members,
            "chance": chance_in_words(breaches, members),
            "probability": breaches / members,
            "probability_low": probability_low,
            "probability_high": probability_high,
            "reduction_percent": limit.cut(np.quantile(its_deciding, SURE_SHARE, method="inverted_cdf")),
        }
        rows.append(limit.columns() | figures)
    return rows, values


def _interval(breaches: int, members: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for the chance of a breach. Importing scipy.stats for it would be slow."""
    low = betaincinv(breaches, members - breaches + 1, 0.025) if breaches else 0.0
    high = betaincinv(breaches + 1, members - breaches, 0.975) if breaches < members else 1.0
    return float(low), float(high)


def chance_in_words(breaches: int, members: int) -> str:
    """Never 0% or 100%, which no number of members can show."""
    if breaches in (0, members):
        return f"{'all' if breaches else 'none'} of {members}"
    percent = round(100 * breaches / members)
    return f"{breaches} of {members} ({percent}%)" if 0 < percent < 100 else f"{breaches} of {members}"
