"""Generate series hour by hour: several lanes of one run side by side, four weeks a call."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.air.hourly.conditions import CovariateFeatures, hourly_conditions
from cgan_jax.air.hourly.examples import Scaling
from cgan_jax.air.hourly.series import LANES, Memory, SeriesMethod
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology
from cgan_jax.calibration import QuantileMap
from cgan_jax.devices import QUICKLY_COMPILED
from cgan_jax.method import Params
from cgan_jax.sampling import TrainedRun

SEGMENT_DAYS = 28  # one shape, so one compilation whatever the dates

Series = Float[np.ndarray, "lanes channels days 24"]


@partial(jax.jit, static_argnums=0, compiler_options=QUICKLY_COMPILED)
@jax.default_matmul_precision("highest")
def _start(method: SeriesMethod, weights: Params) -> Memory:
    return method.start(weights, LANES)


@partial(jax.jit, static_argnums=0, compiler_options=QUICKLY_COMPILED)
@jax.default_matmul_precision("highest")  # as in training
def segment(
    method: SeriesMethod,
    scaling: Scaling,
    weights: Params,
    memory: Memory,
    key: Array,
    days: Float[Array, "days lanes day_features"],
    covariates: Float[Array, "days lanes 24 features"],
) -> tuple[Memory, Float[Array, "lanes channels days 24"]]:
    count, lanes, _ = days.shape

    def hour(memory: Memory, given: tuple[Any, Array]) -> tuple[Memory, Array]:
        return method.next_hour(weights, memory, *given, scaling)

    noise = method.hour_noise(jax.random.wrap_key_data(key), 24 * count, lanes)
    memory, values = jax.lax.scan(hour, memory, (noise, hourly_conditions(days, covariates, scaling.drifts)))
    return memory, values.transpose(1, 2, 0).reshape(lanes, -1, count, 24)


class RollOut:
    """One run as a source of series."""

    def __init__(self, method: SeriesMethod, climatology: Climatology, run: TrainedRun) -> None:
        self._method, self._floors, self._calibration = method, climatology.floors, run.calibration
        stored: dict[str, Any] = run.transform
        self.scaling = Scaling(**stored)
        self._on_device, self._weights = jax.device_put((self.scaling, run.weights))
        self._own = [climatology.record.covariates] if climatology.record.covariates else []
        self._covariates: dict[tuple[Record, ...], CovariateFeatures] = {}

    def scaled(
        self,
        days: Float[np.ndarray, "days _ day_features"],
        weather_days: Int[np.ndarray, "days lanes"],
        rng: np.random.Generator,
        covariates: Sequence[Record] = (),
        kept: int = LANES,
    ) -> Series:
        """The first `kept` lanes, after a segment of warm-up.

        The covariates are those of `weather_days`, from the first of `covariates` that has them, or else the record's.
        """
        tables = (*covariates, *self._own)
        if tables not in self._covariates:
            self._covariates[tables] = CovariateFeatures(tables, self.scaling.weather)
        warm_up = np.arange(-SEGMENT_DAYS, 0)
        days = np.concatenate([days[warm_up % min(7, len(days))], days])  # the weekdays before
        days = np.broadcast_to(days, (len(days), LANES, days.shape[-1]))
        weather_days = np.concatenate([weather_days[0] + warm_up[:, None], weather_days])

        memory, parts = _start(self._method, self._weights), []
        for first in range(0, len(days), SEGMENT_DAYS):
            rows = np.arange(first, first + SEGMENT_DAYS).clip(max=len(days) - 1)
            key = rng.integers(2**32, size=2, dtype=np.uint32)
            given = days[rows], self._covariates[tables].at(weather_days[rows])
            memory, values = segment(self._method, self._on_device, self._weights, memory, key, *given)
            parts.append(np.asarray(values)[:kept].copy())
        return np.concatenate(parts, axis=2)[:, :, SEGMENT_DAYS : len(days)]

    def in_units(self, scaled: Series) -> Series:
        """Through the run's calibration, where it has one."""
        floors = np.array(self._floors)[:, None, None]
        if "pollutant-0" not in self._calibration:
            lowest = np.maximum(floors, self.scaling.lowest[:, None, None])
            return np.maximum(self.by_channel(Scaling.unscaled, scaled), lowest)
        maps = [QuantileMap(**self._calibration[f"pollutant-{k}"]) for k in range(len(floors))]
        return np.maximum(np.stack([each.apply(scaled[:, k]) for k, each in enumerate(maps)], axis=1), floors)

    def by_channel(self, function: Any, series: Series) -> Series:
        """Apply one of `Scaling`'s functions."""
        return np.moveaxis(np.asarray(jax.jit(function)(self.scaling, np.moveaxis(series, 1, -1))), -1, 1)
