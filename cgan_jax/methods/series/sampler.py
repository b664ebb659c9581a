"""Sampling from a method of single hours: series by rolling it out, and days cut from such series."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.errors import UserError
from cgan_jax.methods.base import BaseMethod, SeriesRequest
from cgan_jax.methods.calibration import QuantileMap
from cgan_jax.methods.climatology import MEMBER_STREAM, PILOT_STREAM, Climatology, member_levels
from cgan_jax.methods.hourly.dates import day_numbers, years_of
from cgan_jax.methods.hourly.rollout import LANES
from cgan_jax.methods.run import Run, TrainedRun
from cgan_jax.methods.series.health import failed_check
from cgan_jax.methods.series.rolling import Roller, Series, Timeline
from cgan_jax.threads import in_threads

TRIAL_DAYS = 364
CUT_DAYS = 84  # the length of the series from which single days are cut


class Course(NamedTuple):
    """What all blocks of one request share."""

    days: Int[np.ndarray, " dates"]
    year_numbers: Int[np.ndarray, " dates"]  # from 0
    features: Float[np.ndarray, "dates features"]
    has_weather: Bool[np.ndarray, " dates"]  # else a member borrows that of one of the record's years
    is_steered: Bool[np.ndarray, "pollutants dates"]
    factors: Float[np.ndarray, "members years pollutants"]


class HourSampler:
    def __init__(self, method: BaseMethod, climatology: Climatology, runs: Sequence[TrainedRun]) -> None:
        for run in runs:
            if not run.calibration:
                raise UserError(f"Run {run.index} cannot be sampled. {run.fault}")
        self._climatology, self._runs, self._timeline = climatology, runs, Timeline(climatology)
        self._rollers = [Roller(method, climatology, run) for run in runs]

    @staticmethod
    def finish(method: BaseMethod, climatology: Climatology, run: Run, trained: TrainedRun) -> TrainedRun:
        """A good loss does not show whether a series runs away, so each lane tries one of the record's years."""
        if trained.diverged:
            return trained
        timeline, roller = Timeline(climatology), Roller(method, climatology, trained)
        span, rng = timeline.span, np.random.default_rng([int(run.seed), PILOT_STREAM])
        years = span.years[np.linspace(0, len(span.years), LANES, endpoint=False).astype(int)]
        days = span.within(np.arange(TRIAL_DAYS)[:, None], years)
        borrowed = timeline.borrowed(days, rng.permutation(LANES))
        scaled = roller.scaled(timeline.features(days, days), borrowed, rng)

        real = np.asarray(run.examples.samples).reshape(-1, 24, len(climatology.floors))
        real = real[days - day_numbers(climatology.record.hours[:1])].transpose(1, 3, 0, 2)
        if not np.isfinite(scaled).all():
            return trained.rejected("Its series are not finite.")
        names = [channel.quantity for channel in climatology.record.targets]
        if failed := failed_check(roller.as_recorded(scaled), roller.scale(real), names):
            trained = trained.rejected(failed)  # it is calibrated all the same, so that the user can look at it
        calibration: dict = {"years": years}
        if climatology.config.model.calibrate:
            known, hours = np.isfinite(real), np.isfinite(run.examples.samples).sum(0)
            for k, count in enumerate(hours):
                fitted = QuantileMap.fit(real[:, k][known[:, k]].astype(float), scaled[:, k][known[:, k]], count)
                calibration[f"pollutant-{k}"] = fitted._asdict()
        values = Roller(method, climatology, replace(trained, calibration=calibration)).in_units(scaled)
        return replace(trained, calibration=calibration | {"means": values.mean((2, 3))})

    def days(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        days = np.empty((len(self._climatology.floors), len(labels), 24))
        picked, streams = rng.integers(len(self._rollers), size=len(labels)), rng.spawn(len(self._rollers))

        def cut(run: int) -> None:
            days[:, picked == run] = self._cut_days(self._rollers[run], labels[picked == run], streams[run])

        list(in_threads(cut, np.unique(picked)))
        return days

    def _cut_days(self, roller: Roller, labels: Int[np.ndarray, " days"], rng: np.random.Generator) -> np.ndarray:
        """Stretches start evenly over the record, so each of its dates is as likely as another of its class."""
        timeline, span = self._timeline, self._timeline.span
        stretches = span.wrapped(span.days[:, None] + np.arange(CUT_DAYS))
        classes = timeline.labels(stretches)
        days = np.empty((len(self._climatology.floors), len(labels), 24))
        wanted = {label: list(np.flatnonzero(labels == label)) for label in np.unique(labels)}
        while lacking := [label for label, rows in wanted.items() if rows]:
            useful = np.flatnonzero(np.isin(classes, lacking).any(1))
            starts = useful[((np.arange(LANES) + rng.random(LANES)) / LANES * len(useful)).astype(int)]
            dates = stretches[starts].T
            values = roller.in_units(roller.scaled(timeline.features(dates, dates), dates, rng))
            for label in lacking:
                lane, day = rng.permutation(np.argwhere(classes[starts] == label))[: len(wanted[label])].T
                rows, wanted[label] = wanted[label][: len(lane)], wanted[label][len(lane) :]
                days[:, rows] = values[lane, :, day].transpose(1, 0, 2)
        return days

    def members(self, request: SeriesRequest) -> Iterator[np.ndarray]:
        """Members are dealt to the runs in turn, and each run rolls out its share a block of lanes at a time."""
        runs = len(self._rollers)
        firsts = [first for first in range(request.members) if first % (runs * LANES) < runs]
        blocks = in_threads(partial(self._block, request, self._course(request)), firsts)
        for done in range(0, request.members, runs * LANES):
            group = list(islice(blocks, runs))
            for place in range(min(runs * LANES, request.members - done)):
                yield group[place % runs][place // runs]

    def _course(self, request: SeriesRequest) -> Course:
        timeline, days = self._timeline, day_numbers(request.dates)
        has_weather = timeline.has_weather(days, request.covariates)
        # Within the record, its weather or else its own course sets a year's level where no trend does.
        is_known = timeline.span.holds(days) & (request.level_of is None)
        is_steered = [~(is_known & (has_weather | each.trend.empty)) for each in self._climatology.levels]
        return Course(
            days=days,
            year_numbers=years_of(days) - years_of(days[0]),
            features=timeline.features(days, eras=timeline.span.within(days, request.level_of)),
            has_weather=has_weather,
            is_steered=np.array(is_steered),
            factors=self._factors(request, np.unique(years_of(days))),
        )

    def _block(self, request: SeriesRequest, course: Course, first: int) -> Series:
        """Member `first`, and the next ones of its run."""
        runs, days = len(self._rollers), course.days[:, None]
        roller, numbers = self._rollers[first % runs], first + runs * np.arange(LANES)
        kept = numbers[numbers < request.members]

        turns = self._timeline.turns(numbers, runs) + request.seed % 1000 + course.year_numbers[:, None]
        weather_days = np.where(course.has_weather[:, None], days, self._timeline.borrowed(days, turns))
        rng = np.random.default_rng([request.seed, MEMBER_STREAM, first])
        scaled = roller.scaled(course.features[:, None], weather_days, rng, request.covariates, len(kept))

        factors = course.factors[kept][:, course.year_numbers].transpose(0, 2, 1)
        steering = np.where(course.is_steered, factors, 1)[..., None]
        bases = np.array([each.base for each in self._climatology.levels])[:, None, None]
        return bases + (roller.in_units(scaled) - bases) * steering

    def _factors(self, request: SeriesRequest, years: np.ndarray) -> Float[np.ndarray, "members years pollutants"]:
        """What takes a year from the level that the network gives it to the member's own."""
        natural, weather = self._trial_levels
        targets = member_levels(
            self._climatology, list(years), request.members, request.seed, request.level_of, weather
        )
        eras = np.full(len(years), request.level_of) if request.level_of else years
        return np.exp(targets - np.transpose([np.interp(eras, natural.index, natural[k]) for k in natural]))

    @cached_property
    def _trial_levels(self) -> tuple[pd.DataFrame, list[float]]:
        """The level of the trial years by year and pollutant, and their scatter about it."""
        years = np.concatenate([run.calibration["years"] for run in self._runs])
        means = np.concatenate([run.calibration["means"] for run in self._runs])
        levels = pd.DataFrame({k: each.level_of(means[:, k]) for k, each in enumerate(self._climatology.levels)})
        natural = levels.groupby(years).mean()
        squares = (levels - natural.loc[years].to_numpy()).pow(2).sum()
        return natural, list(np.sqrt(squares / max(len(levels) - len(natural), 1)))
