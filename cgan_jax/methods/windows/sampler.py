"""Samples from finished runs of a method of windows: single ones as they come, and series by chaining them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float, Int
from scipy.special import ndtri

from cgan_jax.air.days import held_out_fold
from cgan_jax.methods.base import SeriesRequest
from cgan_jax.methods.calibration import Calibration
from cgan_jax.methods.climatology import MEMBER_STREAM, PILOT_STREAM, Climatology, member_levels
from cgan_jax.methods.run import Params, Run, TrainedRun
from cgan_jax.methods.transform import Transform
from cgan_jax.methods.windows.chain import LANES, Chain, ChainState, new_pool
from cgan_jax.threads import in_threads

BLOCK = 512  # samples a call: one shape, so one compilation
CALIBRATION_SAMPLES = 32_768
DIVERGED_RMSE = 10  # times the deviation of the real values

Labels = Int[np.ndarray, " rows"]
Samples = Float[np.ndarray, "rows values"]
Continuous = Float[np.ndarray, "rows k"] | None  # standardised conditions

PILOT_REACH = 0.7
PILOT_BLOCKS = 3, 8  # for one run, and for several: their users ask for more members, and so a surer level
WARM_UP_DAYS = 10


class Generates(Protocol):
    def sample(self, weights: Params, key: Array, condition: Array) -> Array: ...


@partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")  # as in training
def _block(
    method: Generates,
    as_roots: bool,
    transform: Transform,
    weights: Params,
    key: Array,
    labels: Array,
    continuous: Array | None = None,
) -> Array:
    conditions = jax.nn.one_hot(labels, len(transform.centre))
    if continuous is not None:
        conditions = jnp.hstack([conditions, continuous])
    codes = method.sample(weights, jax.random.wrap_key_data(key), conditions)
    if as_roots:
        return jnp.asarray(transform.decode_roots(codes, _average(conditions, transform)))
    return transform.decode(codes, conditions)


def _average(conditions: Array, transform: Transform) -> Array:
    """With any continuous conditions at their means. Calibrating there leaves their effect as it was learnt."""
    return conditions if transform.slope is None else conditions.at[:, len(transform.centre) :].set(0)


@partial(jax.jit, static_argnames="to_average")
@jax.default_matmul_precision("highest")
def _moved(transform: Transform, samples: Array, labels: Array, continuous: Array, to_average: bool) -> Array:
    """From their own continuous conditions to average ones, or back."""
    own = jnp.hstack([jax.nn.one_hot(labels, len(transform.centre)), continuous])
    average = _average(own, transform)
    return transform.moved(samples, own, average) if to_average else transform.moved(samples, average, own)


class RunSource:
    """One run as a source of samples."""

    def __init__(self, method: Generates, run: TrainedRun) -> None:
        self._method = method
        self._transform, self._weights = jax.device_put((Transform(**run.transform), run.weights))
        stored = run.calibration if self._transform.channels > 1 else {"0": run.calibration}
        self._calibrations = [Calibration(**stored[str(k)]) for k in range(len(stored)) if run.calibration]

    def generate(self, labels: Labels, rng: np.random.Generator, as_roots: bool, continuous: Continuous) -> Samples:
        blocks = _blocks(len(labels))
        keys = rng.integers(2**32, size=(len(blocks), 2), dtype=np.uint32)
        block = partial(_block, self._method, as_roots, self._transform, self._weights)
        parts = [
            block(key, labels[rows].astype(np.int32), _take(continuous, rows))
            for key, rows in zip(keys, blocks, strict=True)
        ]
        return np.concatenate(parts, dtype=float)[: len(labels)]

    def draw(self, labels: Labels, rng: np.random.Generator, continuous: Continuous = None) -> Samples:
        """In the unit that it was trained in, neither clipped nor rounded."""
        samples = self.generate(labels, rng, bool(self._calibrations), continuous)
        for calibration, channel in zip(self._calibrations, _channels(self._transform), strict=False):
            samples[channel] = calibration.apply(samples[channel], labels)
        if continuous is None or not self._calibrations:
            return samples
        parts = [
            _moved(self._transform, samples[rows], labels[rows], continuous[rows], to_average=False)
            for rows in _blocks(len(labels))
        ]
        return np.concatenate(parts, dtype=float)[: len(labels)]


def _blocks(count: int) -> Int[np.ndarray, "blocks BLOCK"]:
    return np.resize(np.arange(count), (-(-count // BLOCK), BLOCK))


def _take(continuous: Continuous, rows: np.ndarray) -> Continuous:
    return None if continuous is None else continuous[rows].astype(np.float32)


def _channels(transform: Transform) -> list[tuple[slice, slice]]:
    """Where each channel lies in flat samples."""
    return [np.s_[:, first :: transform.channels] for first in range(transform.channels)]


def draw_pooled(
    sources: Sequence[RunSource], labels: Labels, rng: np.random.Generator, continuous: Continuous = None
) -> Samples:
    """Each sample comes from a run picked at random."""
    picked = rng.integers(len(sources), size=len(labels))
    parts = np.concatenate(
        [sources[k].draw(labels[picked == k], rng, _take(continuous, picked == k)) for k in np.unique(picked).tolist()]
    )
    samples = np.empty_like(parts)
    samples[np.argsort(picked, kind="stable")] = parts
    return samples


def finish(method: Generates, run: Run, trained: TrainedRun, calibrate: bool) -> TrainedRun:
    """Judge whether a run is healthy, and calibrate it on its own rows."""
    real = np.asarray(run.examples.samples[run.rows], float)
    if trained.diverged:
        return trained
    ratio = trained.history[-1, trained.figures.index("rmse")] / _deviation(real, run.transform)
    if ratio >= DIVERGED_RMSE:
        return trained.rejected(
            f"Its RMSE is {ratio:,.0f} times the data's standard deviation, so it needs a lower learning rate."
        )
    return replace(trained, calibration=_calibration(method, run, trained, real)) if calibrate else trained


def _deviation(samples: Samples, transform: Transform) -> float:
    return float(np.mean([samples[channel].std() for channel in _channels(transform)]))


def _calibration(method: Generates, run: Run, trained: TrainedRun, real: Samples) -> dict[str, Any]:
    """As it is stored: one calibration, or one for each of several channels under its number."""
    classes = len(run.transform.centre)
    members, continuous = np.hsplit(np.asarray(run.examples.conditions)[run.rows], [classes])
    labels = members.argmax(1)
    rows = np.resize(np.arange(len(labels)), max(CALIBRATION_SAMPLES, len(labels)))
    rng = np.random.default_rng([int(run.seed), 1])
    fake_roots = RunSource(method, trained).generate(
        labels[rows], rng, True, continuous[rows] if continuous.size else None
    )
    if continuous.size:
        real = np.asarray(_moved(run.transform, real, labels, continuous, to_average=True), float)
        roots = np.asarray(run.transform.to_roots(real), float)
    else:
        roots = np.asarray(jax.jit(Transform.to_roots)(run.transform, run.examples.samples), float)[run.rows]
    fitted = [
        Calibration.fit(real[channel], roots[channel], labels, fake_roots[channel], labels[rows], classes)._asdict()
        for channel in _channels(run.transform)
    ]
    return fitted[0] if len(fitted) == 1 else {str(number): each for number, each in enumerate(fitted)}


class Response(NamedTuple):
    """Which shift of the chain gives which level, and how much years differ by its weather alone."""

    levels: np.ndarray
    shifts: np.ndarray
    weather: float


class DaySampler:
    def __init__(self, method: Generates, climatology: Climatology, runs: Sequence[TrainedRun]) -> None:
        self._climatology, self._runs = climatology, runs
        self._sources = [RunSource(method, run) for run in runs]

    def days(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return draw_pooled(self._sources, labels, rng)[None]

    def members(self, request: SeriesRequest) -> Iterator[np.ndarray]:
        response, blocks = self._response, -(-request.members // LANES)
        years = request.dates.groupby(request.dates.year)
        parts = [(dates, self._climatology.calendar.labels(dates)) for dates in years.values()]
        weather = np.array([[response.weather]])
        levels = member_levels(self._climatology, list(years), blocks * LANES, request.seed, request.level_of, weather)
        shifts = np.interp(levels[:, :, 0], response.levels, response.shifts).reshape(blocks, LANES, -1)

        def block(number: int) -> np.ndarray:
            return self._chained(parts, shifts[number], np.random.default_rng([request.seed, MEMBER_STREAM, number]))

        members = chain.from_iterable(in_threads(block, range(blocks)))
        return (days[None] for days in islice(members, request.members))

    def _clipped(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.maximum(self.days(labels, rng)[0], self._climatology.floors[0])

    def _chained(
        self,
        years: Sequence[tuple[pd.DatetimeIndex, np.ndarray]],
        shifts: Float[np.ndarray, "lanes years"],
        rng: np.random.Generator,
    ) -> Float[np.ndarray, "lanes dates 24"]:
        follow, past = self._chain.follow, ChainState()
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
        """Fitted on the days that any of these runs trained on, so that a run's series never saw its test weeks."""
        config, (days,), (levels,) = self._climatology.config, self._climatology.days, self._climatology.levels
        held_out = [held_out_fold(config.data, config.train.seed + run.index) for run in self._runs]
        days = days[np.any([days.folds != fold for fold in held_out], axis=0)]
        return Chain.fit(days, days.dates.year.map({year: levels.at(year) for year in set(days.dates.year)}).to_numpy())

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
        # A cubic in the shift. The years' luck averages zero and explains most of their scatter, so it is fitted too.
        inputs = np.column_stack([np.vander(dealt.ravel(), 4), np.concatenate([trial.luck for trial in trials])])
        cubic = np.linalg.lstsq(inputs, levels)[0][:4]
        weather = np.sqrt(np.mean((levels - np.polyval(cubic, dealt.ravel())) ** 2))
        return Response(np.maximum.accumulate(np.polyval(cubic, shifts)), shifts, float(weather))
