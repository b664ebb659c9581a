"""One run of the hourly method as a source of series, and the dates and weather that it is rolled out over."""

import math
from collections.abc import Sequence
from functools import cached_property

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from cgan_jax.data.record import Record
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.calibration import QuantileMap
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.hourly.dates import DRIFT_WAVES, DayNumbers, Span, dates_of, day_features, day_numbers
from cgan_jax.methods.hourly.method import Hourly
from cgan_jax.methods.hourly.rollout import LANES, SEGMENT_DAYS, roll_out
from cgan_jax.methods.hourly.scaling import Scaling
from cgan_jax.methods.hourly.weather import WeatherTable
from cgan_jax.methods.run import Params, TrainedRun

WARM_UP_DAYS = SEGMENT_DAYS
NEAREST_FIRST = np.array(sorted(range(-7, 8), key=abs))

Series = Float[np.ndarray, "lanes pollutants days 24"]


class Timeline:
    def __init__(self, climatology: Climatology) -> None:
        self._climatology, self.span = climatology, climatology.span

    def features(self, days: DayNumbers, eras: DayNumbers) -> Float[np.ndarray, "*shape features"]:
        """Of `days`, with the site as it was on `eras`."""
        return day_features(days, self._climatology.calendar, self.span.drift(eras))

    def labels(self, days: DayNumbers) -> DayNumbers:
        """The classes of days within the span."""
        return self._labels[days - self.span.first]

    @cached_property
    def _labels(self) -> np.ndarray:
        return self._climatology.calendar.labels(dates_of(np.arange(self.span.first, self.span.last + 1)))

    def has_weather(self, days: DayNumbers, tables: Sequence[Record]) -> Bool[np.ndarray, " *shape"]:
        """A gap in the record's own weather counts too: it is generated as unknown, and not with another year's."""
        if not tables:
            return np.zeros(days.shape, bool)
        is_listed = np.isin(days, np.concatenate([day_numbers(table.days) for table in tables]))
        return is_listed | self._weather_span.holds(days)

    def borrowed(self, days: DayNumbers, turns: Int[np.ndarray, " *lanes"]) -> DayNumbers:
        """The same weekday and time of year in one of the record's years that have weather, which `turns` go through.

        Traffic follows the holidays too, so where only one of the two days is a holiday, the nearest like day lends.
        """
        span = self._weather_span
        lenders = span.on_weekdays_of(span.within(days, span.years[turns % len(span.years)]), days)
        working = self._climatology.calendar.labels(dates_of(days.ravel())).reshape(days.shape) % 2
        nearby = (lenders[..., None] + NEAREST_FIRST).clip(span.first, span.last)
        is_alike = self.labels(nearby) % 2 == working[..., None]
        return np.take_along_axis(nearby, is_alike.argmax(-1, keepdims=True), -1)[..., 0]

    def turns(self, members: Int[np.ndarray, " lanes"], runs: int) -> Int[np.ndarray, " lanes"]:
        """Members go through the years in order, and skip one whenever a run would meet the same years again."""
        return members + members // math.lcm(runs, len(self._weather_span.years))

    @cached_property
    def _weather_span(self) -> Span:
        if (covariates := self._climatology.record.covariates) is None:
            return self.span
        return Span(np.intersect1d(day_numbers(covariates.days), self.span.days))


class Roller:
    def __init__(self, method: BaseMethod, climatology: Climatology, run: TrainedRun) -> None:
        assert isinstance(method, Hourly)
        self._method, self._climatology, self._run, self._scaling = method, climatology, run, Scaling(**run.transform)
        self._on_device: tuple[Scaling, Params] = jax.device_put((self._scaling, run.weights))
        self._own = [climatology.record.covariates] if climatology.record.covariates else []
        self._tables: dict[tuple[Record, ...], WeatherTable] = {}

    def scaled(
        self,
        features: Float[np.ndarray, "days _ features"],
        weather_days: Int[np.ndarray, "days lanes"],
        rng: np.random.Generator,
        covariates: Sequence[Record] = (),
        kept: int = LANES,
    ) -> Series:
        """After a warm-up. The weather comes from the first of `covariates` that has the day, or else the record's."""
        tables = (*covariates, *self._own)
        if tables not in self._tables:
            self._tables[tables] = WeatherTable(tables, self._scaling.weather)
        features = np.broadcast_to(features, (len(features), LANES, features.shape[-1])).copy()
        features[..., -DRIFT_WAVES:] *= self._scaling.drifts
        warm_up = np.arange(-WARM_UP_DAYS, 0)
        features = np.concatenate([features[warm_up % min(7, len(features))], features])  # the weekdays before
        weather_days = np.concatenate([weather_days[0] + warm_up[:, None], weather_days])
        values = roll_out(self._method, *self._on_device, features, self._tables[tables], weather_days, rng, kept)
        return values[:, :, WARM_UP_DAYS:]

    def in_units(self, scaled: Series) -> Series:
        values = np.empty(scaled.shape)
        for k, floor in enumerate(self._climatology.floors):
            if fitted := self._run.calibration.get(f"pollutant-{k}"):
                values[:, k] = np.maximum(QuantileMap(**fitted).apply(scaled[:, k]), floor)
            else:
                unscaled = self._scaling.unscaled(scaled[:, k, ..., None])[..., k]
                values[:, k] = np.maximum(unscaled, max(floor, self._scaling.lowest[k]))
        return values

    def scale(self, values: Series) -> Series:
        return np.moveaxis(np.asarray(_scaled(self._scaling, np.moveaxis(values, 1, -1))), -1, 1)

    def as_recorded(self, scaled: Series) -> Series:
        return np.moveaxis(np.asarray(_as_recorded(self._scaling, np.moveaxis(scaled, 1, -1))), -1, 1)


_scaled, _as_recorded = jax.jit(Scaling.scaled), jax.jit(Scaling.as_recorded)
