"""Put independent days in an order in which each follows from the last.

A small autoregression, fitted on the record, says how today's first hour and mean should rank within their class.
The nearest unused day of a freshly generated pool is taken. Every day is the generator's own, so nothing can run away.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from cgan_jax.errors import UserError
from cgan_jax.records.days import Days

CANDIDATES_A_DAY, MIN_CANDIDATES = 20, 600
FIRST_HOUR_WEIGHT = 9.0  # a miss in the first hour shows as a jump at midnight
ANALOGUE_SHARE = 0.1
MEMORY = 3  # days
MIN_RUNS_OF_DAYS = 30


def _scores(values: np.ndarray) -> np.ndarray:
    return ndtri((rankdata(values, axis=0) - 0.5) / len(values))


class Candidates(NamedTuple):
    """The days of one class, with the normal scores of their first hours and means."""

    days: np.ndarray
    first: np.ndarray
    mean: np.ndarray
    first_hours: np.ndarray  # sorted, for `join`
    first_scores: np.ndarray

    @classmethod
    def of(cls, days: np.ndarray) -> "Candidates":
        first, mean = _scores(days[:, 0]), _scores(days.mean(1))
        return cls(days, first, mean, np.sort(days[:, 0]), np.sort(first))

    def join(self, last_hour: np.ndarray | float) -> np.ndarray:
        """Yesterday's last hour, scored among today's first hours. This is what bridges a change of class."""
        return np.interp(last_hour, self.first_hours, self.first_scores)


Pool = dict[int, Candidates]


def new_pool(
    draw: Callable[[np.ndarray, np.random.Generator], np.ndarray], labels: np.ndarray, rng: np.random.Generator
) -> Pool:
    present, counts = np.unique(labels, return_counts=True)
    wanted = np.repeat(present, np.maximum(CANDIDATES_A_DAY * counts, MIN_CANDIDATES))
    days = draw(wanted, rng)
    return {label: Candidates.of(days[wanted == label]) for label in present}


def _cycle(dates: pd.DatetimeIndex, labels: np.ndarray) -> np.ndarray:
    """Waves for the course within a season, and the seasons themselves to cancel the step between two."""
    angles = 2 * np.pi * np.outer(dates.day_of_year / 365.25, [1, 2, 3, 4])
    return np.column_stack([np.sin(angles), np.cos(angles), np.eye(4)[labels // 2]])


@dataclass
class Past:
    """Where a series stands at the end of a day."""

    last_hour: float | None
    means: deque[float]  # scores, latest first

    @classmethod
    def blank(cls) -> "Past":
        return cls(None, deque([0.0] * MEMORY, MEMORY))


@dataclass(frozen=True)
class Chain:
    memory: np.ndarray  # [1 + MEMORY, 2]: the join and the last means, to today's first hour and mean
    cycle: np.ndarray  # [12, 2]
    joins: np.ndarray  # the record's, sorted
    surprises: np.ndarray  # [n, 2]: what the regression missed on those days

    @classmethod
    def fit(cls, days: Days, levels: np.ndarray) -> "Chain":
        """`levels` is the trend on each day. It is regressed out, so that it is not taken for persistence."""
        scores, join = np.empty((len(days), 2)), np.empty(len(days))
        for label in np.unique(days.labels):
            real, rows = Candidates.of(days.values[days.labels == label]), days.labels == label
            scores[rows] = np.column_stack([real.first, real.mean])
            join[rows] = real.join(np.roll(days.values[:, -1], 1)[rows])
        means = pd.Series(scores[:, 1], days.dates)
        before = np.column_stack([means.shift(lag, "D").reindex(days.dates) for lag in range(1, MEMORY + 1)])
        known = np.isfinite(before[:, 0])
        if known.sum() < MIN_RUNS_OF_DAYS and known.mean() < 0.8:
            raise UserError(
                f"Only {known.sum()} usable days follow another, and a dated series needs {MIN_RUNS_OF_DAYS}. "
                "Sample single days with --days."
            )
        before = pd.DataFrame(before).ffill(axis=1).to_numpy()  # over a gap, the nearest day stands in
        cycle = _cycle(days.dates, days.labels)
        inputs = np.column_stack([join, before, cycle, levels - levels.mean()])[known]
        # The ridge flattens a cycle that one year's weather alone would draw.
        ridge = np.diag([0.0] * (1 + MEMORY) + [20.0] * 8 + [1e-3] * 5)
        weights = np.linalg.lstsq(inputs.T @ inputs + ridge, inputs.T @ scores[known])[0]
        order = np.argsort(join[known], kind="stable")
        surprises = (scores[known] - inputs @ weights)[order]
        return cls(weights[: 1 + MEMORY], weights[1 + MEMORY : -1], join[known][order], surprises)

    def follow(
        self,
        past: Past,
        pool: Pool,
        dates: pd.DatetimeIndex,
        labels: np.ndarray,
        shift: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The days after `past`, which moves on with them. `shift` raises their means' scores by about that much."""
        # The first hour follows from the day before, so the shift need only push the mean.
        push = shift * max(0.1, 1 - self.memory[1:, 1].sum() - 0.7 * self.memory[0, 1])
        expected = _cycle(dates, labels) @ self.cycle + [0, push]
        reach = max(10, int(ANALOGUE_SHARE * len(self.joins) / 2))
        nudges = rng.integers(-reach, reach + 1, len(dates))
        used = {label: np.zeros(len(candidates.days)) for label, candidates in pool.items()}
        series, count = np.empty((len(dates), 24)), len(self.joins)
        for day, label in enumerate(labels):
            today = pool[label]
            join = rng.standard_normal() if past.last_hour is None else float(today.join(past.last_hour))
            # The surprise is that of a real night like this one: midnight steps are far from normal.
            analogue = int(self.joins.searchsorted(join) + nudges[day])
            analogue = abs(count - 1 - abs(count - 1 - abs(analogue)))  # reflected at both ends
            first, mean = expected[day] + np.dot([join, *past.means], self.memory) + self.surprises[analogue]
            best = np.argmin(FIRST_HOUR_WEIGHT * (today.first - first) ** 2 + (today.mean - mean) ** 2 + used[label])
            used[label][best], series[day] = np.inf, today.days[best]
            past.last_hour = series[day, -1]
            past.means.appendleft(today.mean[best])
        return series
