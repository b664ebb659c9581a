"""Sampling from a method of series: members by rolling it out, steered to their levels, and days cut from series."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.air.hourly.conditions import WeatherYears, day_features
from cgan_jax.air.hourly.rollout import RollOut, Series
from cgan_jax.air.hourly.series import LANES, SeriesMethod
from cgan_jax.air.years.climatology import (
    MEMBER_STREAM,
    Climatology,
    SeriesRequest,
    dates_of,
    day_numbers,
    member_levels,
    years_of,
)
from cgan_jax.errors import UserError
from cgan_jax.sampling import TrainedRun
from cgan_jax.threads import in_threads

CUT_DAYS = 84  # the length of the series from which single days are cut


class SeriesPlan(NamedTuple):
    """What all blocks of one request share."""

    days: Int[np.ndarray, " dates"]
    year_numbers: Int[np.ndarray, " dates"]  # from 0
    features: Float[np.ndarray, "dates features"]
    has_weather: Bool[np.ndarray, " dates"]  # else a member borrows that of one of the record's years
    is_steered: Bool[np.ndarray, "pollutants dates"]
    factors: Float[np.ndarray, "members years pollutants"]


class SeriesSampler:
    def __init__(self, method: SeriesMethod, climatology: Climatology, runs: Sequence[TrainedRun]) -> None:
        for run in runs:
            if not run.calibration:
                raise UserError(f"Run {run.index} cannot be sampled. {run.fault}")
        self._climatology, self._runs, self._weather = climatology, runs, WeatherYears(climatology)
        self._roll_outs = [RollOut(method, climatology, run) for run in runs]

    def days(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        days = np.empty((len(self._climatology.floors), len(labels), 24))
        picked, streams = rng.integers(len(self._roll_outs), size=len(labels)), rng.spawn(len(self._roll_outs))

        def cut(run: int) -> None:
            days[:, picked == run] = self._cut_days(self._roll_outs[run], labels[picked == run], streams[run])

        list(in_threads(cut, np.unique(picked).tolist()))
        return days

    def _cut_days(self, roll_out: RollOut, labels: Int[np.ndarray, " days"], rng: np.random.Generator) -> np.ndarray:
        """Stretches start evenly over the record, so each of its dates is as likely as another of its class."""
        climatology, span = self._climatology, self._climatology.span
        stretches = span.wrapped(span.days[:, None] + np.arange(CUT_DAYS))
        classes = climatology.calendar.labels(dates_of(np.arange(span.first, span.last + 1)))[stretches - span.first]
        days = np.empty((len(self._climatology.floors), len(labels), 24))
        wanted = {label: list(np.flatnonzero(labels == label)) for label in np.unique(labels)}
        while lacking := [label for label, rows in wanted.items() if rows]:
            useful = np.flatnonzero(np.isin(classes, lacking).any(1))
            starts = useful[((np.arange(LANES) + rng.random(LANES)) / LANES * len(useful)).astype(int)]
            dates = stretches[starts].T
            values = roll_out.in_units(roll_out.scaled(day_features(climatology, dates), dates, rng))
            for label in lacking:
                lane, day = rng.permutation(np.argwhere(classes[starts] == label))[: len(wanted[label])].T
                rows, wanted[label] = wanted[label][: len(lane)], wanted[label][len(lane) :]
                days[:, rows] = values[lane, :, day].transpose(1, 0, 2)
        return days

    def members(self, request: SeriesRequest) -> Iterator[np.ndarray]:
        """Members are dealt to the runs in turn, and each run rolls out its share a block of lanes at a time."""
        runs = len(self._roll_outs)
        firsts = [first for first in range(request.members) if first % (runs * LANES) < runs]
        blocks = in_threads(partial(self._block, request, self._plan(request)), firsts)
        for done in range(0, request.members, runs * LANES):
            group = list(islice(blocks, runs))
            for place in range(min(runs * LANES, request.members - done)):
                yield group[place % runs][place // runs]

    def _plan(self, request: SeriesRequest) -> SeriesPlan:
        span, days = self._climatology.span, day_numbers(request.dates)
        has_weather = self._weather.has_weather(days, request.covariates)
        # Within the record, its weather or else its own course sets a year's level where no trend does.
        is_known = span.holds(days) & (request.level_of is None)
        is_steered = [~(is_known & (has_weather | each.trend.empty)) for each in self._climatology.levels]
        return SeriesPlan(
            days=days,
            year_numbers=years_of(days) - years_of(days[0]),
            features=day_features(self._climatology, days, eras=span.within(days, request.level_of)),
            has_weather=has_weather,
            is_steered=np.array(is_steered),
            factors=self._factors(request, np.unique(years_of(days))),
        )

    def _block(self, request: SeriesRequest, plan: SeriesPlan, first: int) -> Series:
        """Member `first`, and the next ones of its run."""
        runs, days = len(self._roll_outs), plan.days[:, None]
        roll_out, numbers = self._roll_outs[first % runs], first + runs * np.arange(LANES)
        kept = numbers[numbers < request.members]

        turns = self._weather.turns(numbers, runs) + request.seed % 1000 + plan.year_numbers[:, None]
        weather_days = np.where(plan.has_weather[:, None], days, self._weather.borrowed(days, turns))
        rng = np.random.default_rng([request.seed, MEMBER_STREAM, first])
        scaled = roll_out.scaled(plan.features[:, None], weather_days, rng, request.covariates, len(kept))

        factors = plan.factors[kept][:, plan.year_numbers].transpose(0, 2, 1)
        steering = np.where(plan.is_steered, factors, 1)[..., None]
        bases = np.array([each.base for each in self._climatology.levels])[:, None, None]
        return bases + (roll_out.in_units(scaled) - bases) * steering

    def _factors(self, request: SeriesRequest, years: np.ndarray) -> Float[np.ndarray, "members years pollutants"]:
        """What takes a year from the level that the network gives it to the member's own."""
        natural, weather = self._trial_levels
        targets = member_levels(
            self._climatology, list(years), request.members, request.seed, request.level_of, weather
        )
        eras = np.full(len(years), request.level_of) if request.level_of else years
        return np.exp(targets - np.transpose([np.interp(eras, natural.index, natural[k]) for k in natural]))

    @cached_property
    def _trial_levels(self) -> tuple[pd.DataFrame, Float[np.ndarray, "trials pollutants"]]:
        """The trial years' level by year and pollutant, and their departures as `member_levels` wants them."""
        years = np.concatenate([run.calibration["years"] for run in self._runs])
        means = np.concatenate([run.calibration["means"] for run in self._runs])
        levels = pd.DataFrame({k: each.level_of(means[:, k]) for k, each in enumerate(self._climatology.levels)})
        natural = levels.groupby(years).mean()
        departures = levels.to_numpy() - natural.loc[years].to_numpy()
        return natural, departures / np.sqrt(max(len(levels) - len(natural), 1))
