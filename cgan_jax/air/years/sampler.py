"""Sampling from a method of whole days: single days as they come, and series by chaining them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cgan_jax.air.years.chain import LANES, Chain, ChainState, new_pool
from cgan_jax.air.years.climatology import MEMBER_STREAM, PILOT_STREAM, Climatology, SeriesRequest, member_levels
from cgan_jax.method import Method
from cgan_jax.sampling import Sampler, TrainedRun, draw_pooled
from cgan_jax.threads import in_threads

PILOT_REACH = 0.7
PILOT_BLOCKS = 3, 8  # for one run, and for several: their users ask for more members, and so a surer level


class Response(NamedTuple):
    """Which shift of the chain gives which level, and how much years differ by its weather alone."""

    levels: np.ndarray
    shifts: np.ndarray
    weather: float


class DaySampler:
    def __init__(self, method: Method, climatology: Climatology, runs: Sequence[TrainedRun], first_seed: int) -> None:
        self._climatology = climatology
        self._held_out = [climatology.options.held_out_fold(first_seed + run.index) for run in runs]
        self._sources = [Sampler(method, run) for run in runs]

    def days(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return draw_pooled(self._sources, labels, rng)[None]

    def members(self, request: SeriesRequest) -> Iterator[np.ndarray]:
        response, blocks = self._response, -(-request.members // LANES)
        years = request.dates.year.unique()
        weather = np.array([[response.weather]])
        levels = member_levels(self._climatology, list(years), blocks * LANES, request.seed, request.level_of, weather)
        shifts = np.interp(levels[:, :, 0], response.levels, response.shifts).reshape(blocks, LANES, -1)

        def block(number: int) -> np.ndarray:
            rng = np.random.default_rng([request.seed, MEMBER_STREAM, number])
            return self._chain.series(self._clipped, request.dates, self._climatology.calendar, shifts[number], rng)

        members = chain.from_iterable(in_threads(block, range(blocks)))
        return (days[None] for days in islice(members, request.members))

    def _clipped(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.maximum(self.days(labels, rng)[0], self._climatology.floors[0])

    @cached_property
    def _chain(self) -> Chain:
        """Fitted on the days that any of these runs trained on, so that a run's series never saw its test weeks."""
        days, (levels,) = self._climatology.days, self._climatology.levels
        return Chain.fit(days[np.any([days.folds != fold for fold in self._held_out], axis=0)], levels)

    @cached_property
    def _response(self) -> Response:
        """From trial years."""
        climatology, rng = self._climatology, np.random.default_rng([0, PILOT_STREAM])
        dates = pd.date_range("2001", "2001-12-31")
        dates = dates[climatology.learnt[climatology.calendar.labels(dates)]]
        labels = climatology.calendar.labels(dates)
        blocks = PILOT_BLOCKS[len(self._sources) > 1]
        pools = [new_pool(self._clipped, labels, rng) for _ in range(0, blocks, 4)]
        shifts = PILOT_REACH * ndtri((np.arange(blocks * LANES) + 0.5) / (blocks * LANES))
        dealt = shifts.reshape(LANES, blocks).T  # lanes that share a pool have unlike shifts, as members do
        trials = [
            self._chain.follow(ChainState(), pools[number % len(pools)], dates, labels, lanes, rng)
            for number, lanes in enumerate(dealt)
        ]
        levels = climatology.levels[0].level_of(np.concatenate([trial.days.mean((1, 2)) for trial in trials]))
        # A cubic in the shift. The mean surprises explain most of the years' scatter, so they are fitted too.
        surprises = np.concatenate([trial.mean_surprise for trial in trials])
        inputs = np.column_stack([np.vander(dealt.ravel(), 4), surprises])
        cubic = np.linalg.lstsq(inputs, levels)[0][:4]
        weather = np.sqrt(np.mean((levels - np.polyval(cubic, dealt.ravel())) ** 2))
        return Response(np.maximum.accumulate(np.polyval(cubic, shifts)), shifts, float(weather))
