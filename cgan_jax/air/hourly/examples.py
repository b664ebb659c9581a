"""A record's hours as one run's examples: how they are scaled, and the stretches that a step learns from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Bool, Float

from cgan_jax.air.days import fixed_root
from cgan_jax.air.hourly.conditions import (
    CALENDAR_FEATURES,
    COVARIATE_FEATURES,
    CovariateFeatures,
    CovariateScaling,
    day_features,
    disturbed,
    fit_covariates,
    hourly_conditions,
    quick_uniform,
)
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology, day_numbers
from cgan_jax.config import Config
from cgan_jax.errors import UserError
from cgan_jax.method import Figures, Params
from cgan_jax.plugins import rates_of
from cgan_jax.tails import least_skewed_root, root_origin, signed_power
from cgan_jax.train import Run
from cgan_jax.transform import AnyArray

OPEN_END = 20.0  # deviations
DECAY_PASSES = 20
MIN_SHARED_DAYS = 50

Each = Float[np.ndarray, " channels"]
Values = Float[AnyArray, "*rows channels"]


class Scaling(NamedTuple):
    """How a run scales each channel: z = ((x - origin) ** (1 / root) - mean) / deviation.

    It is fitted on the run's training hours. Its functions take arrays whose last axis is the channels.
    """

    origin: Each
    root: Each
    mean: Each
    deviation: Each
    resolution: Each
    lowest: Each
    highest: Each
    drifts: np.ndarray = np.ones((), np.float32)  # 0 for a run that is not told where in the record a date lies
    weather: CovariateScaling = np.zeros((5, 0), np.float32)
    constants: Mapping[str, Any] = {}  # those of the method's `PastFeatures`

    @classmethod
    def fit(cls, measured: pd.DataFrame, fixed_roots: Sequence[float | None]) -> "Scaling":
        """`measured` has a column for each channel, and NaN at the hours not to learn from."""
        columns = []
        for (_, hours), given_root in zip(measured.items(), fixed_roots, strict=True):
            values = hours.dropna().to_numpy()
            origin, root = root_origin(values), given_root or least_skewed_root(values)
            roots = signed_power(values - origin, 1 / root)
            steps = hours.diff().abs()
            resolution = steps[steps > 0].quantile(0.02)  # the smallest step that is at all common
            columns.append([origin, root, roots.mean(), roots.std(), resolution, values.min(), values.max()])
        return cls(*np.array(columns, np.float32).T)

    def scaled(self, values: Values) -> Array:
        """From the record's units."""
        return (signed_power(jnp.asarray(values) - self.origin, 1 / self.root) - self.mean) / self.deviation

    def unscaled(self, scaled: Values) -> Array:
        """To the record's units."""
        return signed_power(jnp.asarray(scaled) * self.deviation + self.mean, self.root) + self.origin

    def as_recorded(self, scaled: Values) -> Array:
        """Scaled values as the instrument would have given them: rounded, and within the record's range."""
        rounded = self.lowest + self.resolution * jnp.round((self.unscaled(scaled) - self.lowest) / self.resolution)
        return self.scaled(jnp.clip(rounded, self.lowest, self.highest))

    @property
    def conditions(self) -> int:
        """The width of an hour's condition."""
        return CALENDAR_FEATURES + COVARIATE_FEATURES * self.weather.shape[1]


class Stretches(NamedTuple):
    """The batch of a `SeriesMethod`: stretches of consecutive hours, of which the last is known in some channel.

    Attributes:
        values: Scaled to a mean of 0 and a deviation of 1, and 0 where they are not known.
        known: 1 where a value may be learnt from. It is 0 in gaps and in the run's held-out weeks.
        lower, upper: The ends of the interval that the instrument rounds to the value, for a likelihood that
            respects rounding. The lowest value's interval is open below, as at a detection limit.
        condition: Each hour's calendar, and then its covariates.
        past: The method's own `past_features`, if it has any.
        noise: From the method's own `draw_noise`, if it has any.
    """

    values: Float[Array, "batch hours channels"]
    known: Float[Array, "batch hours channels"]
    lower: Float[Array, "batch hours channels"]
    upper: Float[Array, "batch hours channels"]
    condition: Float[Array, "batch hours conditions"]
    past: Float[Array, "batch hours features"]
    noise: Any = None

    @property
    def has_covariates(self) -> bool:
        """Whether `condition` holds more than the calendar."""
        return self.condition.shape[-1] > CALENDAR_FEATURES


class PastFeatures(NamedTuple):
    """What `SeriesMethod.past_features` works out once for a run, before its training.

    Attributes:
        features: For each hour, from the hours before it alone. They arrive as `batch.past`.
        usable: The values to learn from. All others count as gaps in `batch.known`.
        constants: Arrays by name, which are stored with the run, and reach `next_hour` as `scaling.constants`.
    """

    features: Float[np.ndarray, "hours features"]
    usable: Bool[np.ndarray, "hours channels"]
    constants: Mapping[str, np.ndarray] = {}


class Hours(NamedTuple):
    """The `Examples` of a method of series. But for `measured`, the fields are those of `Stretches`."""

    measured: Values  # in the record's units, and NaN where nothing may be learnt
    values: Values
    lower: Values
    upper: Values
    condition: Float[AnyArray, "hours conditions"]
    past: Float[AnyArray, "hours features"]

    def draw(self, method: Any, run: Run, key: Array, shape: tuple[int, int]) -> tuple[Array, Any]:
        """Only the stretches' ends, since a whole epoch's stretches may not fit in memory."""
        order_key, offset_key, noise_key = jax.random.split(key, 3)
        steps, batch = shape
        # Each place in the batch goes round its own share of the shuffled rows from a random start, with no sort.
        starts = (steps * quick_uniform(order_key, (batch,))).astype(int)
        order = steps * jnp.arange(batch) + (jnp.arange(steps)[:, None] + starts) % steps
        return run.rows_in(order, offset_key), method.draw_noise(noise_key, shape)

    def batch(self, method: Any, run: Run, key: Array, drawn: tuple[Array, Any]) -> Stretches:
        ends, noise = drawn
        hours = ends[:, None] + jnp.arange(1 - method.stretch, 1)
        taken = run.take(hours.clip(0))
        known = jnp.isfinite(taken.measured) & (hours >= 0)[..., None]
        values, condition = jnp.where(known, taken.values, 0), disturbed(taken.condition, key)
        return Stretches(values, known.astype(values.dtype), taken.lower, taken.upper, condition, taken.past, noise)

    def watch(self, method: Any, run: Run, weights: Params) -> Figures:
        return {}


@jax.jit
def _with_intervals(scaling: Scaling, values: Values) -> tuple[Array, Array, Array]:
    """Scaled values, and their `lower` and `upper` ends. All are finite, since the lowest value stands in a gap."""
    values = jnp.where(jnp.isfinite(values), values, scaling.lowest)
    lower, upper = scaling.scaled(values - scaling.resolution / 2), scaling.scaled(values + scaling.resolution / 2)
    lower = jnp.where(values <= scaling.lowest, lower - OPEN_END, jnp.minimum(lower, upper - 1e-4))
    return scaling.scaled(values), lower, upper


def check_overlap(record: Record) -> None:
    """What goes with what can be learnt only from hours that have both."""
    known = record.values.notna()
    pollutants = list(known)
    if record.covariates:
        covariates = record.covariates.values.reindex(record.hours).notna()
        known = pd.concat([known, covariates.add_prefix("the covariate ")], axis=1)
    shared_days = known.astype(int).T @ known[pollutants].astype(int) // 24
    first, second = shared_days.stack().idxmin()
    if first != second and (days := shared_days.loc[first, second]) < MIN_SHARED_DAYS:
        targets = "station" if record.is_network else "pollutant"
        raise UserError(
            f"Too little overlap: {first} and {second} share {days} days' worth of hours, and {MIN_SHARED_DAYS} are "
            "needed. Give files for the same period, or leave one out of "
            f"`{targets if first in pollutants else 'covariates'}`."
        )


def examples_of(
    climatology: Climatology,
    config: Config,
    shown: Bool[np.ndarray, " hours"],
    past_features: Callable[[np.ndarray], PastFeatures],
) -> tuple[Hours, Scaling]:
    """From the `shown` hours alone: the others are gaps, also in the past of those that are shown."""
    record = climatology.record
    roots = [fixed_root(channel, config.model) for channel in record.targets]
    scaling = Scaling.fit(record.to_frame().where(pd.Series(shown, record.hours), axis=0), roots)
    values = np.column_stack([channel.values.where(shown) for channel in record.targets]).astype(np.float32)
    scaled, lower, upper = _with_intervals(scaling, values)
    past = _checked_past(past_features, np.where(np.isfinite(values), scaled, np.nan))
    scaling = scaling._replace(
        weather=fit_covariates(record.covariates, record.hours[shown]),
        constants=past.constants,
    )
    days = day_numbers(record.hours[::24])[:, None]
    covariates = CovariateFeatures([record.covariates] if record.covariates else [], scaling.weather).at(days)
    conditions = np.asarray(hourly_conditions(day_features(climatology, days), covariates, scaling.drifts))[:, 0]
    hours = Hours(np.where(past.usable, values, np.nan), scaled, lower, upper, conditions, past.features)
    return jax.tree.map(lambda table: np.asarray(table, np.float32), hours), scaling


def _checked_past(past_features: Callable[[np.ndarray], PastFeatures], values: np.ndarray) -> PastFeatures:
    field, shape = "`model.method`", values.shape
    try:
        features, usable, constants = past_features(values)
    except Exception as error:  # the user's code may raise anything
        raise UserError(
            f"{field} fails when called as past_features(values). {type(error).__name__}: {error}"
        ) from error
    if np.shape(features)[:-1] != shape[:1] or np.shape(usable) != shape or not np.isfinite(features).all():
        raise UserError(
            f"{field} must give from `past_features()` finite features [{shape[0]}, any], and a mask {list(shape)}."
        )
    if not np.any(usable, axis=0).all():
        raise UserError(f"{field} leaves a channel with no usable hour in `past_features()`.")
    return PastFeatures(features, usable, {name: np.asarray(array) for name, array in constants.items()})


def run_on(examples: Hours, scaling: Scaling, config: Config, seed: int) -> Run:
    has_a_value = np.isfinite(np.asarray(examples.measured)).any(1)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(has_a_value))
    rates = rates_of(config, len(rows), DECAY_PASSES)
    return Run(np.uint32(seed), examples, rows.astype(np.int32), np.int32(len(rows)), scaling, rates)
