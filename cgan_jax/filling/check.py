"""How a filling does on measured weeks that are hidden from it."""

from typing import NamedTuple

import numpy as np

from cgan_jax.filling.rebuilding import Rebuilder
from cgan_jax.records.calendar import SEASONS, Calendar

MEMBERS, PARTS = 60, 4
MIN_SEASON_HOURS = 24 * 14


class Check(NamedTuple):
    """The first five figures speak for the seasons that were measured, and not for the `unseen_seasons`."""

    hours: int
    rmse: float
    bias: float
    coverage: float  # of the 90% range
    width: float
    unseen_seasons: tuple[str, ...]  # with under two measured weeks
    error_elsewhere: float  # how many times larger the neighbours' error was outside the measured hours; or NaN


def self_check(rebuilder: Rebuilder, calendar: Calendar, floor: float, rng: np.random.Generator) -> Check:
    """A quarter of the measured weeks is hidden at a time, in one block."""
    predictors, known = rebuilder.relation.predictors, rebuilder.relation.known
    weeks = np.unique(predictors.weeks[known])
    parts = []
    for block in np.array_split(weeks, min(PARTS, len(weeks))):
        hidden = known & np.isin(predictors.weeks, block)
        blind = Rebuilder(predictors, np.where(hidden, np.nan, rebuilder.site))
        members = np.maximum([blind.central(rng)[hidden] for _ in range(MEMBERS)], floor)
        low, high = np.quantile(members, [0.05, 0.95], axis=0, method="weibull")
        parts.append([rebuilder.site[hidden], members.mean(axis=0), low, high])
    truth, guess, low, high = np.concatenate(parts, axis=1)

    season = np.repeat(calendar.labels(predictors.hours[::24]) // 2, 24)
    measured_hours = np.bincount(season[known], minlength=len(SEASONS))
    to_fill = np.unique(season[predictors.covered & ~known])
    return Check(
        hours=len(truth),
        rmse=float(np.sqrt(np.mean((guess - truth) ** 2))),
        bias=float(np.mean(guess - truth)),
        coverage=float(np.mean((low <= np.maximum(truth, floor)) & (truth <= high))),
        width=float(np.mean(high - low)),
        unseen_seasons=tuple(SEASONS[each] for each in to_fill if measured_hours[each] < MIN_SEASON_HOURS),
        error_elsewhere=rebuilder.drift.error_elsewhere,
    )
