"""Sampling from a method of whole days: single ones as they come, and series by chaining them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri

from cgan_jax.methods.protocol import Method
from cgan_jax.methods.run import Run
from cgan_jax.methods.trained import TrainedRun
from cgan_jax.sampling import labelled
from cgan_jax.sampling.chain import LANES, Chain, Past, new_pool
from cgan_jax.sampling.facts import Facts
from cgan_jax.sampling.sampler import SeriesRequest
from cgan_jax.sampling.series import MEMBER_STREAM, PILOT_STREAM, member_levels
from cgan_jax.threads import in_threads

PILOT_REACH = 0.7
PILOT_BLOCKS = 3, 8  # for one run, and for several: their users ask for more members, and so a surer level
WARM_UP_DAYS = 10


class Response(NamedTuple):
    """Which shift of the chain gives which level, and how much years differ by its weather alone."""

    levels: np.ndarray
    shifts: np.ndarray
    weather: float


class DaySampler:
    def __init__(self, method: Method, facts: Facts, runs: Sequence[TrainedRun]) -> None:
        self._facts, self._runs = facts, runs
        self._sources = [labelled.RunSource(method, run) for run in runs]

    @staticmethod
    def finish(method: Method, facts: Facts, run: Run, trained: TrainedRun) -> TrainedRun:
        return labelled.finish(method, run, trained, facts.config.model.calibrate)

    def days(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return labelled.draw_pooled(self._sources, labels, rng)[None]

    def members(self, request: SeriesRequest) -> Iterator[np.ndarray]:
        response, blocks = self._response, -(-request.members // LANES)
        years = request.dates.groupby(request.dates.year)
        parts = [(dates, self._facts.calendar.labels(dates)) for dates in years.values()]
        levels = member_levels(
            self._facts, list(years), blocks * LANES, request.seed, request.level_of, [response.weather]
        )
        shifts = np.interp(levels[:, :, 0], response.levels, response.shifts).reshape(blocks, LANES, -1)

        def block(number: int) -> np.ndarray:
            return self._chained(parts, shifts[number], np.random.default_rng([request.seed, MEMBER_STREAM, number]))

        members = chain.from_iterable(in_threads(block, range(blocks)))
        return (days[None] for days in islice(members, request.members))

    def _clipped(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.maximum(self.days(labels, rng)[0], self._facts.floors[0])

    def _chained(
        self,
        years: Sequence[tuple[pd.DatetimeIndex, np.ndarray]],
        shifts: Float[np.ndarray, "lanes years"],
        rng: np.random.Generator,
    ) -> Float[np.ndarray, "lanes dates 24"]:
        follow, past = self._chain.follow, Past()
        series: list[np.ndarray] = []
        for (dates, labels), year_shifts in zip(years, shifts.T, strict=True):
            pool = new_pool(self._clipped, labels, rng)
            if not series:
                first_day = dates[:1].repeat(WARM_UP_DAYS), labels[:1].repeat(WARM_UP_DAYS)
                past = follow(past, pool, *first_day, year_shifts, rng).end
            days, past, _ = follow(past, pool, dates, labels, year_shifts, rng)
            series.append(days)
        return np.concatenate(series, axis=1)

    @cached_property
    def _chain(self) -> Chain:
        return self._facts.chain(run.index for run in self._runs)

    @cached_property
    def _response(self) -> Response:
        """From trial years."""
        facts, rng = self._facts, np.random.default_rng([0, PILOT_STREAM])
        dates = pd.date_range("2001", "2001-12-31")
        dates = dates[facts.learnt[facts.calendar.labels(dates)]]
        labels = facts.calendar.labels(dates)
        blocks = PILOT_BLOCKS[len(self._sources) > 1]
        pools = [new_pool(self._clipped, labels, rng) for _ in range(0, blocks, 4)]
        shifts = PILOT_REACH * ndtri((np.arange(blocks * LANES) + 0.5) / (blocks * LANES))
        dealt = shifts.reshape(LANES, blocks).T  # lanes that share a pool have unlike shifts, as members do
        trials = [
            self._chain.follow(Past(), pools[number % len(pools)], dates, labels, lanes, rng)
            for number, lanes in enumerate(dealt)
        ]
        levels = facts.levels[0].level_of(np.concatenate([trial.days.mean((1, 2)) for trial in trials]))
        # A cubic in the shift. The years' luck averages zero and explains most of their scatter, so it is fitted too.
        inputs = np.column_stack([np.vander(dealt.ravel(), 4), np.concatenate([trial.luck for trial in trials])])
        cubic = np.linalg.lstsq(inputs, levels)[0][:4]
        weather = np.sqrt(np.mean((levels - np.polyval(cubic, dealt.ravel())) ** 2))
        return Response(np.maximum.accumulate(np.polyval(cubic, shifts)), shifts, float(weather))
