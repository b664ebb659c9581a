"""A record's hours as examples for one run."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Bool, Float

from cgan_jax.config import Config
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.record import Record
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.hourly import past
from cgan_jax.methods.hourly.condition import Condition
from cgan_jax.methods.hourly.dates import HOUR_FEATURES, Span, day_features, day_numbers
from cgan_jax.methods.hourly.scaling import Scaling
from cgan_jax.methods.hourly.weather import WeatherTable, fit_channels
from cgan_jax.methods.run import Examples, Hyperparameters, Run
from cgan_jax.methods.transform import fixed_root

SETTLING_HOURS, LONG_GAP_HOURS = 12, 4  # after a gap this long, the past means nothing for so many hours
LEARNT_RANGE = 0.002, 0.998
DECAY_PASSES = 20
MIN_SHARED_DAYS = 50
SCAN_HOURS = 8192  # records are padded to a multiple of this, so that those of like length share a compilation


def record_span(record: Record) -> Span:
    has_value = np.any([channel.values.notna().to_numpy() for channel in record.targets], axis=0)
    return Span(day_numbers(record.hours[::24])[has_value.reshape(-1, 24).any(1)])


def check_overlap(record: Record) -> None:
    """What goes with what can be learnt only from hours that have both."""
    known = pd.DataFrame({channel.quantity: channel.values.notna() for channel in record.targets})
    pollutants = list(known)
    if record.covariates:
        covariates = record.covariates.values.reindex(record.hours).notna()
        known = pd.concat([known, covariates.add_prefix("the covariate ")], axis=1)
    shared_days = known.astype(int).T @ known[pollutants].astype(int) // 24
    first, second = shared_days.stack().idxmin()
    if first != second and (days := shared_days.loc[first, second]) < MIN_SHARED_DAYS:
        raise UserError(
            f"Too little overlap: {first} and {second} share {days} days' worth of hours, and {MIN_SHARED_DAYS} are "
            "needed. Give files for the same period, or leave one out of ",
            Setting("pollutant" if first in pollutants else "covariates"),
            ".",
        )


def examples_of(
    record: Record, config: Config, shown: Bool[np.ndarray, " hours"], drift: bool = True
) -> tuple[Examples, Scaling]:
    """From the `shown` hours alone: the others are gaps, also in the past of those that are shown."""
    values = np.column_stack([channel.values.where(shown) for channel in record.targets])
    roots = [fixed_root(channel, config.model) for channel in record.targets]
    scaling = Scaling.fit(record.to_frame().where(pd.Series(shown, record.hours), axis=0), roots)
    padded = np.pad(values, ((0, -len(values) % SCAN_HOURS), (0, 0))).astype(np.float32)
    features = _features_before_each(padded, scaling)
    targets = np.where(_settled(np.isfinite(values)), values, np.nan).astype(np.float32)

    seen = np.asarray(features)[: len(values)]
    ranges = [np.quantile(seen[np.isfinite(targets[:, k]), k], LEARNT_RANGE, axis=0) for k in range(values.shape[1])]
    low, high = np.array(ranges, np.float32).transpose(1, 0, 2)
    low[:, -1] = -1  # the mark of a gap stays
    channels = fit_channels(record.covariates, record.hours[shown])
    scaling = scaling._replace(low=low, high=high, drifts=np.array(drift, np.float32), weather=channels)
    anchor, clipped = (np.asarray(part)[: len(values)] for part in jax.jit(past.tamed)(features, low, high))

    days = day_numbers(record.hours[::24])
    by_day = day_features(days, Calendar.of(config.data), record_span(record).drift(days) * drift)
    hours = np.tile(HOUR_FEATURES, (len(days), 1))
    weather = WeatherTable([record.covariates] if record.covariates else [], scaling.weather).at(days)
    condition = Condition(anchor, clipped, by_day.repeat(24, axis=0), hours, np.concatenate(weather))
    return Examples(targets, condition.to_matrix()), scaling


def run_on(examples: Examples, scaling: Scaling, config: Config, seed: int) -> Run:
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(examples.samples).any(1)))
    rates = Hyperparameters.of(config, len(rows), DECAY_PASSES)
    return Run(np.uint32(seed), examples, rows.astype(np.int32), np.int32(len(rows)), scaling, rates)


@jax.jit
def _features_before_each(values: Float[Array, "hours pollutants"], scaling: Scaling) -> past.Features:
    def hour(before: past.Past, now: Array) -> tuple[past.Past, past.Features]:
        return before.after(now, jnp.isfinite(now)), before.features()

    return jax.lax.scan(hour, past.Past.blank(values.shape[1]), scaling.scaled(values))[1]


def _settled(known: Bool[np.ndarray, "hours pollutants"]) -> Bool[np.ndarray, "hours pollutants"]:
    """The hours whose past is good enough to learn from."""
    before = pd.DataFrame(known, dtype=float).shift(1, fill_value=0)
    in_long_gap = before.rolling(LONG_GAP_HOURS, min_periods=1).max() == 0
    return ((before > 0) & (in_long_gap.rolling(SETTLING_HOURS, min_periods=1).max() == 0)).to_numpy()
