"""What the network is told of the covariates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.data.channel import bridge
from cgan_jax.data.record import Record
from cgan_jax.methods.hourly.dates import DayNumbers, day_numbers

MEAN_HOURS = (6, 24, 96)
CHANNEL_FEATURES = 3 + len(MEAN_HOURS) + 1  # the last says whether the others are known
BRIDGED_HOURS = 3
SKEWED = 1.5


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
    return channels.where(np.broadcast_to(knees == 0, channels.shape), np.arcsinh(channels / np.where(knees, knees, 1)))


def fit_channels(covariates: Record | None, hours: pd.DatetimeIndex) -> Float[np.ndarray, "5 channels"]:
    """Each channel's knee, and then its mean, deviation, lowest and highest value at these hours."""
    if covariates is None:
        return np.zeros((5, 0), np.float32)
    channels = _channels(covariates).reindex(hours)
    plain = [name for name in covariates.values if name not in covariates.angles]
    is_speed = np.isin(channels.columns, [plain.index(covariates.speed)] if covariates.speed else [])
    is_skewed = (channels.min() >= 0) & ((channels.skew() > SKEWED) | is_speed)
    knees = np.where(is_skewed, 0.3 * channels.mean(), 0)
    bent = _bent(channels, knees)
    return np.array([knees, bent.mean(), bent.std().replace(0, 1), bent.min(), bent.max()], np.float32)


def _features(covariates: Record, fitted: Float[np.ndarray, "5 channels"]) -> Float[np.ndarray, "days 24 features"]:
    """Each channel now, an hour before and after, and as running means. All are zero where it is unknown."""
    knees, mean, deviation, lowest, highest = fitted
    scaled = (_bent(_channels(covariates), knees).clip(lowest, highest, axis=1) - mean) / deviation
    now = scaled.apply(bridge, longest=BRIDGED_HOURS)
    around = [now.shift(hours).fillna(now) for hours in (1, -1)]
    means = [now.ewm(span=hours).mean() for hours in MEAN_HOURS]
    features = np.stack([now, *around, *means, np.ones(now.shape)], axis=-1)
    known = now.notna().to_numpy()[..., None]
    return np.where(known, features, 0).astype(np.float32).reshape(len(now) // 24, 24, -1)


class WeatherTable:
    """The features of each day, from the first of some tables that has it."""

    def __init__(self, tables: Sequence[Record], fitted: Float[np.ndarray, "5 channels"]) -> None:
        unknown = np.zeros((1, 24, CHANNEL_FEATURES * fitted.shape[1]), np.float32)
        features = [_features(table, fitted)[table.values.index[::24].isin(table.days)] for table in tables]
        self._features = np.concatenate([*features, unknown])
        days = [day for table in tables for day in day_numbers(table.days)]
        distinct, rows = np.unique(days, return_index=True)
        self._days, self._rows = pd.Index(distinct), np.append(rows, -1)

    def at(self, days: DayNumbers) -> Float[np.ndarray, "*shape 24 features"]:
        return self._features[self._rows[self._days.get_indexer(days.ravel())].reshape(days.shape)]
