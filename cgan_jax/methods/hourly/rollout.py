"""Generate series hour by hour: several lanes of one run side by side, four weeks a call."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.methods.hourly import past
from cgan_jax.methods.hourly.condition import Condition
from cgan_jax.methods.hourly.dates import HOUR_FEATURES
from cgan_jax.methods.hourly.method import Hourly
from cgan_jax.methods.hourly.network import Noise
from cgan_jax.methods.hourly.scaling import Scaling
from cgan_jax.methods.hourly.weather import WeatherTable
from cgan_jax.methods.run import Params

LANES = 16
SEGMENT_DAYS = 28  # one shape, so one compilation whatever the dates


@partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")  # as in training
def segment(
    method: Hourly,
    scaling: Scaling,
    weights: Params,
    before: past.Past,
    key: Array,
    days: Float[Array, "days lanes day_features"],
    weather: Float[Array, "days lanes 24 weather_features"],
) -> tuple[past.Past, Float[Array, "lanes pollutants days 24"]]:
    count, lanes, _ = days.shape

    def hour(before: past.Past, given: tuple[Noise, Array, Array, Array]) -> tuple[past.Past, Array]:
        noise, *known = given
        features = before.features()
        anchor, clipped = past.tamed(features, scaling.low, scaling.high)
        values = method.next_hour(weights, noise, Condition(anchor, clipped, *known))
        values -= past.pull_back(features, clipped)
        return before.after(scaling.as_recorded(values)), values

    given = (
        Noise.draw(jax.random.wrap_key_data(key), (24 * count, lanes, method.pollutants)),
        days.repeat(24, axis=0),
        jnp.tile(HOUR_FEATURES[:, None], (count, lanes, 1)),
        weather.transpose(0, 2, 1, 3).reshape(24 * count, lanes, weather.shape[-1]),
    )
    after, values = jax.lax.scan(hour, before, given)
    return after, values.transpose(1, 2, 0).reshape(lanes, method.pollutants, count, 24)


def roll_out(
    method: Hourly,
    scaling: Scaling,
    weights: Params,
    days: Float[np.ndarray, "days lanes day_features"],
    weather: WeatherTable,
    weather_days: Int[np.ndarray, "days lanes"],
    rng: np.random.Generator,
    kept: int = LANES,
) -> Float[np.ndarray, "kept pollutants days 24"]:
    """Scaled values for the first `kept` lanes, from a blank past. Lanes take the weather of `weather_days`."""
    state, parts = past.Past.blank(LANES, method.pollutants), []
    for first in range(0, len(days), SEGMENT_DAYS):
        rows = np.arange(first, first + SEGMENT_DAYS).clip(max=len(days) - 1)
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        state, values = segment(method, scaling, weights, state, key, days[rows], weather.at(weather_days[rows]))
        parts.append(np.asarray(values)[:kept].copy())
    return np.concatenate(parts, axis=2)[:, :, : len(days)]
