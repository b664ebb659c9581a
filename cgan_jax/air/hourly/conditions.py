"""What a method of series is told of each hour: the calendar, and the covariates, which other dates borrow."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Bool, Float, Int

from cgan_jax.air.calendar import harmonics
from cgan_jax.air.channel import bridge
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import YEAR_DAYS, Climatology, DayNumbers, Span, dates_of, day_numbers

HOUR_FEATURES = np.column_stack([np.eye(24), harmonics(np.arange(24) / 24, 2)]).astype(np.float32)
DRIFT_WAVES = 4
DAY_FEATURES = 7 + 1 + 4 + DRIFT_WAVES
CALENDAR_FEATURES = DAY_FEATURES + HOUR_FEATURES.shape[1]

MEAN_HOURS = (6, 24, 96)
COVARIATE_FEATURES = 3 + len(MEAN_HOURS) + 1  # the last says whether the others are known
BRIDGED_HOURS = 3
SKEWED = 1.5
# Without noise a network learns to recognise a date by its weather, and its ranges come out too narrow.
COVARIATE_NOISE = 0.15
# It also practises without the covariates, all of them or one, since some hours will lack them.
ALL_HIDDEN, ONE_HIDDEN = 0.05, 0.02
NOISE_PLACES = 2**16  # several times a training's steps
NEAREST_FIRST = np.array(sorted(range(-7, 8), key=abs))

CovariateScaling = Float[np.ndarray, "5 covariates"]  # each one's knee, mean, deviation, lowest and highest value


def day_features(
    climatology: Climatology, days: DayNumbers, eras: DayNumbers | None = None
) -> Float[np.ndarray, "*shape features"]:
    """The weekday, whether people work, the time of year, and the site's drift as it was on `eras`, or on `days`."""
    distinct, places = np.unique(days, return_inverse=True)
    dates = dates_of(distinct)
    working = climatology.calendar.labels(dates) % 2
    table = np.column_stack([np.eye(7)[dates.day_of_week], working, harmonics(dates.day_of_year / YEAR_DAYS, 2)])
    drift = _drift(climatology.span, days if eras is None else eras)
    return np.concatenate([table[places.reshape(days.shape)], drift], axis=-1, dtype=np.float32)


def _drift(span: Span, days: DayNumbers) -> Float[np.ndarray, "*shape waves"]:
    """Slow waves over the span, by which a network follows a site's drift. There is one for each year."""
    waves = np.arange(1, DRIFT_WAVES + 1)
    position = np.searchsorted(span.days, days) / len(span.days)
    return np.cos(np.pi * position[..., None] * waves) * (waves <= len(span.days) / YEAR_DAYS - 0.5)


@jax.jit
def hourly_conditions(
    days: Float[Array, "days lanes day_features"], covariates: Float[Array, "days lanes 24 features"], drifts: Array
) -> Float[Array, "hours lanes conditions"]:
    """The features of the day, of the hour and of the covariates, side by side. `drifts` of 0 hides the drift."""
    count, lanes, _ = days.shape
    parts = (
        days.at[..., -DRIFT_WAVES:].multiply(drifts).repeat(24, axis=0),
        jnp.tile(HOUR_FEATURES[:, None], (count, lanes, 1)),
        covariates.transpose(0, 2, 1, 3).reshape(24 * count, lanes, covariates.shape[-1]),
    )
    return jnp.concatenate(parts, axis=-1)


def quick_uniform(key: Array, shape: tuple[int, ...], stream: int = 0) -> Float[Array, " *shape"]:
    """Noise between 0 and 1, for training: a stretch of a fixed table, from a place that the key gives.

    On a CPU, each of JAX's own draws is a loop that is slow to compile and to run. Each stream has its own table.
    """
    size = math.prod(shape)
    table = np.random.default_rng(stream).random(NOISE_PLACES + size, np.float32)
    place = jax.random.key_data(key)[0] % NOISE_PLACES
    return jax.lax.dynamic_slice_in_dim(table, place, size).reshape(shape)


def jitter(key: Array, shape: tuple[int, ...], stream: int = 0) -> Float[Array, " *shape"]:
    """With a mean of 0 and a deviation of 1."""
    return 12**0.5 * (quick_uniform(key, shape, stream) - 0.5)


def disturbed(conditions: Float[Array, "batch hours conditions"], key: Array) -> Array:
    """For training. A stretch has one error for all its hours, so that a recurrent network cannot average it out."""
    calendar, flat = jnp.split(conditions, [CALENDAR_FEATURES], axis=-1)
    if not flat.size:
        return calendar
    covariates = flat.reshape(*flat.shape[:2], -1, COVARIATE_FEATURES)
    batch, _, count, _ = covariates.shape
    chance = quick_uniform(key, (batch, 1, 1 + count), stream=1)
    shown = (chance[..., :1] > ALL_HIDDEN) & (chance[..., 1:] > ONE_HIDDEN) & (covariates[..., -1] > 0)
    deviations = np.append(np.full(COVARIATE_FEATURES - 1, COVARIATE_NOISE), 0)
    covariates += deviations * jitter(key, (batch, 1, count, COVARIATE_FEATURES), stream=2)
    return jnp.concatenate([calendar, (covariates * shown[..., None]).reshape(flat.shape)], axis=-1)


def _channels(covariates: Record) -> pd.DataFrame:
    """A direction becomes its east and north parts, which count for more in a stronger wind."""
    values = covariates.values
    strength = np.sqrt(values[covariates.speed].clip(lower=0)) if covariates.speed else pd.Series(1.0, values.index)
    channels = [column for name, column in values.items() if name not in covariates.angles]
    for name in covariates.angles:
        radians = np.radians(values[name].mask(strength == 0, 0))  # a calm often has no direction
        channels += [(strength * np.sin(radians)), (strength * np.cos(radians))]
    return pd.concat(channels, axis=1, ignore_index=True)


def _bent(channels: pd.DataFrame, knees: np.ndarray) -> pd.DataFrame:
    """Like a logarithm above the knee. A knee of 0 leaves a channel as it is."""
    bent = np.where(knees == 0, channels, np.arcsinh(channels / np.where(knees, knees, 1)))
    return pd.DataFrame(bent, channels.index)


def fit_covariates(covariates: Record | None, hours: pd.DatetimeIndex) -> CovariateScaling:
    """From these hours."""
    if covariates is None:
        return np.zeros((5, 0), np.float32)
    channels = _channels(covariates).reindex(hours)
    plain = [name for name in covariates.values if name not in covariates.angles]
    is_speed = np.isin(channels.columns, [plain.index(covariates.speed)] if covariates.speed else [])
    is_skewed = (channels.min() >= 0) & ((channels.skew() > SKEWED) | is_speed)
    knees = np.where(is_skewed, 0.3 * channels.mean(), 0)
    bent = _bent(channels, knees)
    return np.array([knees, bent.mean(), bent.std().replace(0, 1), bent.min(), bent.max()], np.float32)


def _features(covariates: Record, fitted: CovariateScaling) -> Float[np.ndarray, "days 24 features"]:
    """Each channel now, an hour before and after, and as running means. All are zero where it is unknown."""
    knees, mean, deviation, lowest, highest = fitted
    scaled = (_bent(_channels(covariates), knees).to_numpy().clip(lowest, highest) - mean) / deviation
    now = pd.DataFrame(scaled).apply(lambda hours: bridge(hours, BRIDGED_HOURS) if hours.hasnans else hours)
    around = [now.shift(hours).fillna(now) for hours in (1, -1)]
    means = [now.ewm(span=hours).mean() for hours in MEAN_HOURS]
    features = np.stack([now, *around, *means, np.ones(now.shape)], axis=-1, dtype=np.float32)
    known = now.notna().to_numpy()[..., None]
    return np.where(known, features, 0).reshape(len(now) // 24, 24, -1)


class CovariateFeatures:
    """The features of each day, from the first of some tables that has it."""

    def __init__(self, tables: Sequence[Record], fitted: CovariateScaling) -> None:
        unknown = np.zeros((1, 24, COVARIATE_FEATURES * fitted.shape[1]), np.float32)
        features = [_features(table, fitted)[table.values.index[::24].isin(table.days)] for table in tables]
        self._features = np.concatenate([*features, unknown])
        days = [day for table in tables for day in day_numbers(table.days)]
        distinct, rows = np.unique(days, return_index=True)
        self._days, self._rows = pd.Index(distinct), np.append(rows, -1)

    def at(self, days: DayNumbers) -> Float[np.ndarray, "*shape 24 features"]:
        return self._features[self._rows[self._days.get_indexer(days.ravel())].reshape(days.shape)]


class WeatherYears:
    """The record's years that have covariates, from which other dates borrow theirs."""

    def __init__(self, climatology: Climatology) -> None:
        self._calendar, self._span = climatology.calendar, climatology.span
        if covariates := climatology.record.covariates:
            self._span = Span(np.intersect1d(day_numbers(covariates.days), self._span.days))
        self._is_working = self._calendar.labels(dates_of(np.arange(self._span.first, self._span.last + 1))) % 2

    def has_weather(self, days: DayNumbers, tables: Sequence[Record]) -> Bool[np.ndarray, " *shape"]:
        """A gap in the record's own weather counts too: it is generated as unknown, and not with another year's."""
        if not tables:
            return np.zeros(days.shape, bool)
        is_listed = np.isin(days, np.concatenate([day_numbers(table.days) for table in tables]))
        return is_listed | self._span.holds(days)

    def borrowed(self, days: DayNumbers, turns: Int[np.ndarray, " *lanes"]) -> DayNumbers:
        """The same weekday and time of year in one of the record's years that have weather, which `turns` go through.

        Traffic follows the holidays too, so where only one of the two days is a holiday, the nearest like day lends.
        """
        span = self._span
        lenders = span.on_weekdays_of(span.within(days, span.years[turns % len(span.years)]), days)
        working = self._calendar.labels(dates_of(days.ravel())).reshape(days.shape) % 2
        nearby = (lenders[..., None] + NEAREST_FIRST).clip(span.first, span.last)
        is_alike = self._is_working[nearby - span.first] == working[..., None]
        return np.take_along_axis(nearby, is_alike.argmax(-1, keepdims=True), -1)[..., 0]

    def turns(self, members: Int[np.ndarray, " lanes"], runs: int) -> Int[np.ndarray, " lanes"]:
        """Members go through the years in order, and skip one whenever a run would meet the same years again."""
        return members + members // math.lcm(runs, len(self._span.years))
