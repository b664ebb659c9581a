"""All that the network is given for one hour."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.methods.hourly import past
from cgan_jax.methods.hourly.dates import DAY_FEATURES, HOUR_FEATURES
from cgan_jax.methods.hourly.weather import CHANNEL_FEATURES
from cgan_jax.methods.run import AnyArray

# Without noise the network learns to recognise a date by its slow features, and its ranges come out too narrow.
MEANS_NOISE, WEATHER_NOISE = 0.15, 0.15
# It also practises without the weather, all of it or a part, since some hours will lack it.
ALL_HIDDEN, ONE_HIDDEN = 0.05, 0.02


class Condition(NamedTuple):
    anchor: Float[AnyArray, "batch pollutants"]
    past: Float[AnyArray, "batch pollutants features"]
    day: Float[AnyArray, "batch day_features"]
    hour: Float[AnyArray, "batch hour_features"]
    weather: Float[AnyArray, "batch weather_features"]

    def to_matrix(self) -> Float[np.ndarray, "batch conditions"]:
        return np.concatenate([self.anchor, *self._inputs()], axis=1, dtype=np.float32)

    @classmethod
    def from_matrix(cls, matrix: Array, pollutants: int) -> "Condition":
        widths = pollutants, pollutants * past.FEATURES, DAY_FEATURES, HOUR_FEATURES.shape[1]
        anchor, features, *rest = jnp.split(matrix, np.cumsum(widths), axis=1)
        return cls(anchor, features.reshape(len(matrix), pollutants, -1), *rest)

    def inputs(self) -> Array:
        return jnp.concatenate(self._inputs(), axis=1)

    def _inputs(self) -> list[AnyArray]:
        return [self.past.reshape(len(self.past), -1), self.day, self.hour, self.weather]

    def disturbed(self, key: Array) -> "Condition":
        """For training."""
        means_key, weather_key, hiding_key = jax.random.split(key, 3)
        features = jnp.asarray(self.past)
        features = features.at[..., past.MEANS].add(MEANS_NOISE * _noise(means_key, features[..., past.MEANS].shape))
        if not self.weather.size:
            return self._replace(past=features)
        channels = jnp.reshape(self.weather, (len(features), -1, CHANNEL_FEATURES))
        channels = channels.at[..., :-1].add(WEATHER_NOISE * _noise(weather_key, channels[..., :-1].shape))
        chance = jax.random.uniform(hiding_key, (len(channels), 1 + channels.shape[1]))
        shown = (chance[:, :1] > ALL_HIDDEN) & (chance[:, 1:] > ONE_HIDDEN) & (channels[..., -1] > 0)
        return self._replace(past=features, weather=(channels * shown[..., None]).reshape(self.weather.shape))


def _noise(key: Array, shape: tuple[int, ...]) -> Array:
    """Of deviation 1. Uniform noise serves, and is quicker to draw than normal."""
    return jax.random.uniform(key, shape, minval=-(3**0.5), maxval=3**0.5)
