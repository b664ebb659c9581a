"""Put independent days in an order in which each follows from the last.

An autoregression, fitted on the training days, says how today's first hour and mean should rank within their class.
The nearest unused day of a freshly generated pool is taken. Every day is the generator's own, so nothing can run away.
Several members are chained side by side, from one pool.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from cgan_jax.air.calendar import Calendar, harmonics
from cgan_jax.air.days import Days
from cgan_jax.air.years.levels import Levels
from cgan_jax.errors import UserError

LANES = 16  # members that share a pool
CANDIDATES_A_DAY, MIN_CANDIDATES = 5, 1000  # for each member's day; for each class
WINDOW = 160  # the candidates that are looked at: those nearest in their first hour
FIRST_HOUR_WEIGHT = 9.0  # a miss in the first hour shows as a jump at midnight
MAX_MISS = 1.0  # if none of them comes this near, all are looked at
ANALOGUE_SHARE = 0.1
MEMORY = 3  # days
MIN_RUNS_OF_DAYS = 30
WARM_UP_DAYS = 10
LAST_HOUR_SHARE = 0.7  # about how far a day's last hour follows a lasting shift in its mean, both as normal scores

Lanes = Float[np.ndarray, " lanes"]
Draw = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # a day for each class label


def _scores(values: np.ndarray) -> np.ndarray:
    """Normal scores. Equal values share their mean rank."""
    return ndtri((pd.Series(values).rank().to_numpy() - 0.5) / len(values))


class Candidates(NamedTuple):
    """The days of one class in the order of their first hours, with the normal scores of those and of their means."""

    days: Float[np.ndarray, "days 24"]
    first_hours: Float[np.ndarray, " days"]
    first: Float[np.ndarray, " days"]
    mean: Float[np.ndarray, " days"]

    @classmethod
    def of(cls, days: Float[np.ndarray, "days 24"]) -> "Candidates":
        days = days[np.argsort(days[:, 0], kind="stable")]
        return cls(days, days[:, 0].copy(), _scores(days[:, 0]), _scores(days.mean(1)))

    def join(self, last_hours: np.ndarray) -> np.ndarray:
        """Yesterday's last hour, scored among today's first hours. This is what bridges a change of class."""
        return np.interp(last_hours, self.first_hours, self.first)


Pool = dict[int, Candidates]


def new_pool(draw: Draw, labels: np.ndarray, rng: np.random.Generator) -> Pool:
    present, counts = np.unique(labels, return_counts=True)
    sizes = np.maximum(LANES * CANDIDATES_A_DAY * counts, MIN_CANDIDATES)
    by_class = np.split(draw(np.repeat(present, sizes), rng), np.cumsum(sizes)[:-1])
    return dict(zip(present, map(Candidates.of, by_class), strict=True))


class _Picker:
    """Takes days from one class's candidates, and remembers which."""

    def __init__(self, candidates: Candidates) -> None:
        first = self._first = candidates.first
        self._midpoints = (first[1:] + first[:-1]) / 2
        self._tie_start = first.searchsorted(first)
        self._tie_size = first.searchsorted(first, "right") - self._tie_start
        self._mean, self._used = candidates.mean, np.zeros(len(first))
        self._windows = [sliding_window_view(each, WINDOW) for each in (first, self._mean, self._used)]

    def take(self, first: Lanes, mean: Lanes, chance: Lanes) -> Int[np.ndarray, " lanes"]:
        """For each lane, the candidate nearest to these scores. `chance` is uniform."""
        nearest = self._midpoints.searchsorted(first)
        # Among equal first hours, as at a detection limit, the window lies anywhere.
        centre = self._tie_start[nearest] + (chance * self._tie_size[nearest]).astype(int)
        starts = np.minimum(np.maximum(centre - WINDOW // 2, 0), len(self._first) - WINDOW)
        firsts, means, used = (window[starts] for window in self._windows)
        misses = _miss(firsts, means, used, first[:, None], mean[:, None])
        best = starts + misses.argmin(1)
        for lane, (day, miss) in enumerate(zip(best.tolist(), misses.min(1).tolist(), strict=True)):
            if self._used[day] or miss > MAX_MISS:  # another lane has just taken it, or the window is used up
                best[lane] = day = _miss(self._first, self._mean, self._used, first[lane], mean[lane]).argmin()
            self._used[day] = np.inf
        return best


def _miss(
    first: np.ndarray, mean: np.ndarray, used: np.ndarray, to_first: np.ndarray, to_mean: np.ndarray
) -> np.ndarray:
    return FIRST_HOUR_WEIGHT * (first - to_first) ** 2 + (mean - to_mean) ** 2 + used


def _cycle(dates: pd.DatetimeIndex, labels: np.ndarray) -> np.ndarray:
    """Waves for the course within a season, and the seasons themselves to cancel the step between two."""
    return np.column_stack([harmonics(dates.day_of_year / 365.25, 4), np.eye(4)[labels // 2]])


class ChainState(NamedTuple):
    """Where each lane stands at the end of a day."""

    last_hours: Lanes | None = None
    means: Float[np.ndarray, "lanes memory"] = np.zeros((LANES, MEMORY))  # scores, latest first


class Stretch(NamedTuple):
    days: Float[np.ndarray, "lanes dates 24"]
    end: ChainState
    mean_surprise: Float[np.ndarray, "lanes 2"]  # above their expectation


@dataclass(frozen=True)
class Chain:
    memory: np.ndarray  # [1 + MEMORY, 2]: the join and the last means, to today's first hour and mean
    cycle: np.ndarray  # [12, 2]
    joins: np.ndarray  # the record's, sorted
    surprises: np.ndarray  # [n, 2]: what the regression missed on those days

    @classmethod
    def fit(cls, days: Days, trend: Levels) -> "Chain":
        """The trend is regressed out, so that it is not taken for persistence."""
        levels = days.dates.year.map({year: trend.at(year) for year in set(days.dates.year)}).to_numpy()
        scores, join = np.empty((len(days), 2)), np.empty(len(days))
        last_hours = np.roll(days.values[:, -1], 1)
        for label in np.unique(days.labels):
            rows = days.labels == label
            scores[rows] = np.column_stack([_scores(days.values[rows, 0]), _scores(days.values[rows].mean(1))])
            join[rows] = Candidates.of(days.values[rows]).join(last_hours[rows])

        means = pd.Series(scores[:, 1], days.dates)
        before = pd.concat([means.shift(lag, "D").reindex(days.dates) for lag in range(1, MEMORY + 1)], axis=1)
        known = before.iloc[:, 0].notna().to_numpy()
        if known.sum() < MIN_RUNS_OF_DAYS and known.mean() < 0.8:
            raise UserError(
                f"Only {known.sum()} usable days follow another, and a dated series needs {MIN_RUNS_OF_DAYS}. Sample "
                "single days with `days`."
            )
        before = before.ffill(axis=1)  # over a gap, the nearest day stands in
        inputs = np.column_stack([join, before, _cycle(days.dates, days.labels), levels - levels.mean()])[known]
        # The ridge flattens a cycle that one year's weather alone would draw.
        ridge = np.diag([0.0] * (1 + MEMORY) + [20.0] * 8 + [1e-3] * 5)
        weights = np.linalg.lstsq(inputs.T @ inputs + ridge, inputs.T @ scores[known])[0]
        order = np.argsort(join[known], kind="stable")
        surprises = (scores[known] - inputs @ weights)[order]
        return cls(weights[: 1 + MEMORY], weights[1 + MEMORY : -1], join[known][order], surprises)

    def series(
        self, draw: Draw, dates: pd.DatetimeIndex, calendar: Calendar, shifts: Any, rng: np.random.Generator
    ) -> Float[np.ndarray, "lanes dates 24"]:
        """A year at a time, each from a pool of its own. `shifts` are [lanes, years], or one number for all."""
        years = dates.groupby(dates.year).values()
        past, series = ChainState(), list[np.ndarray]()
        for year, year_shifts in zip(years, np.broadcast_to(shifts, (LANES, len(years))).T, strict=True):
            labels = calendar.labels(year)
            pool = new_pool(draw, labels, rng)
            if not series:
                first_day = year[:1].repeat(WARM_UP_DAYS), labels[:1].repeat(WARM_UP_DAYS)
                past = self.follow(past, pool, *first_day, year_shifts, rng).end
            days, past, _ = self.follow(past, pool, year, labels, year_shifts, rng)
            series.append(days)
        return np.concatenate(series, axis=1)

    def follow(
        self,
        past: ChainState,
        pool: Pool,
        dates: pd.DatetimeIndex,
        labels: np.ndarray,
        shifts: Lanes,
        rng: np.random.Generator,
    ) -> Stretch:
        """The days after `past`. A lane's shift raises its means' scores by about that much."""
        # The first hour follows from the day before, so a shift need only push the mean.
        push = shifts * max(0.1, 1 - self.memory[1:, 1].sum() - LAST_HOUR_SHARE * self.memory[0, 1])
        expected = (_cycle(dates, labels) @ self.cycle)[:, None] + np.outer(push, [0, 1])
        reach = max(10, int(ANALOGUE_SHARE * len(self.joins) / 2))
        surprises = np.pad(self.surprises, ((reach, reach + 1), (0, 0)), "reflect")
        usual = sliding_window_view(surprises, 2 * reach + 1, axis=0).mean(-1)
        # Each night takes the surprise of a real one whose join ranks within `reach` of its own.
        analogues = rng.integers(2 * reach + 1, size=(len(dates), LANES))
        chances = rng.random((len(dates), LANES))
        pickers = {label: _Picker(candidates) for label, candidates in pool.items()}

        series = np.empty((LANES, len(dates), 24))
        nights = np.empty((len(dates), LANES), int)
        last_hours, means = past
        for day, label in enumerate(labels):
            today = pool[label]
            join = rng.standard_normal(LANES) if last_hours is None else today.join(last_hours)
            # The surprise is that of a real night like this one: midnight steps are far from normal.
            nights[day] = self.joins.searchsorted(join)
            surprise = surprises[nights[day] + analogues[day]]
            wanted = expected[day] + join[:, None] * self.memory[0] + means @ self.memory[1:] + surprise
            best = pickers[label].take(wanted[:, 0], wanted[:, 1], chances[day])
            series[:, day] = today.days[best]
            last_hours = series[:, day, -1]
            means = np.concatenate([today.mean[best, None], means[:, :-1]], axis=1)
        mean_surprise = (surprises[nights + analogues] - usual[nights]).mean(0)
        return Stretch(series, ChainState(last_hours, means), mean_surprise)
