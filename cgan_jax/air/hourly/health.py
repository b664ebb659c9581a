"""Judge a trained run by whether its long roll-outs stay like the record, and calibrate it on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from cgan_jax.air.hourly.conditions import WeatherYears, day_features
from cgan_jax.air.hourly.examples import Scaling
from cgan_jax.air.hourly.rollout import RollOut, Series
from cgan_jax.air.hourly.series import LANES, SeriesMethod
from cgan_jax.air.years.climatology import PILOT_STREAM, Climatology, day_numbers
from cgan_jax.calibration import QuantileMap
from cgan_jax.sampling import TrainedRun
from cgan_jax.train import Run

TRIAL_DAYS = 364
MAX_DRIFT = 0.75  # of a year's mean, in deviations of the hours
MAX_RATIO = 1.6  # of the deviation and of the mean step, either way
STUCK_HOURS, STUCK_RATIO = 14 * 24, 5  # one value for longer than this, and than so many times the record's longest
MONTH_HOURS = 30 * 24
RARE = 0.05  # of the hours, at either end

Lanes = Float[np.ndarray, "lanes hours"]


def finish(
    method: SeriesMethod, climatology: Climatology, run: Run, trained: TrainedRun, calibrate: bool
) -> TrainedRun:
    """A good loss does not show whether a series runs away, so each lane tries one of the record's years."""
    record, span, roll_out = climatology.record, climatology.span, RollOut(method, climatology, trained)
    rng = np.random.default_rng([int(run.seed), PILOT_STREAM])
    years = span.years[np.linspace(0, len(span.years), LANES, endpoint=False).astype(int)]
    days = span.within(np.arange(TRIAL_DAYS)[:, None], years)
    borrowed = WeatherYears(climatology).borrowed(days, rng.permutation(LANES))
    scaled = roll_out.scaled(day_features(climatology, days), borrowed, rng)
    if not np.isfinite(scaled).all():
        return trained.rejected("Its series are not finite.")

    real = run.examples.measured.reshape(-1, 24, len(record.targets))
    real = real[days - day_numbers(record.hours[:1])].transpose(1, 3, 0, 2)
    compared = roll_out.by_channel(Scaling.as_recorded, scaled), roll_out.by_channel(Scaling.scaled, real)
    if failed := failed_check(*compared, list(record.values)):
        trained = trained.rejected(failed)  # it is calibrated all the same, so that the user can look at it
    calibration: dict = {"years": years}
    if calibrate:
        known, hours = np.isfinite(real), np.isfinite(run.examples.measured).sum(0)
        for k, count in enumerate(hours):
            fitted = QuantileMap.fit(real[:, k][known[:, k]].astype(float), scaled[:, k][known[:, k]], count)
            calibration[f"pollutant-{k}"] = fitted._asdict()
    values = RollOut(method, climatology, replace(trained, calibration=calibration)).in_units(scaled)
    return replace(trained, calibration=calibration | {"means": values.mean((2, 3))})


def failed_check(generated: Series, real: Series, names: Sequence[str]) -> str:
    """A sentence on the first column that drifts, sticks or is otherwise unlike the record; empty if there is none.

    Both are scaled, and `real` is NaN where it has no value.
    """
    for name, fake, true in zip(names, generated.swapaxes(0, 1), real.swapaxes(0, 1), strict=True):
        fake, true = np.where(np.isfinite(true), fake, np.nan).reshape(len(fake), -1), true.reshape(len(true), -1)
        for check in (_drift, _standstill, _spread, _roughness):
            if found := check(fake, true):
                return f"{name} fails the check of its {found}."
    return ""


def _drift(fake: Lanes, true: Lanes) -> str:
    """Nothing foretells when a stepwise column steps, so a year may be off by as much as the record's months are."""
    compared = np.isfinite(true).sum(1) >= MONTH_HOURS
    drift = abs(np.nanmean(fake[compared] - true[compared], axis=1)).max(initial=0)
    months = true[:, : true.shape[1] // MONTH_HOURS * MONTH_HOURS].reshape(-1, MONTH_HOURS)
    monthly_means = np.nanmean(months[np.isfinite(months).any(1)], axis=1)
    if drift > max(MAX_DRIFT, 2 * monthly_means.std()):
        return f"level: a generated year's mean is off by {drift:.2f} standard deviations"
    return ""


def _standstill(fake: Lanes, true: Lanes) -> str:
    if (hours := _longest_standstill(fake)) > max(STUCK_HOURS, STUCK_RATIO * _longest_standstill(true)):
        return f"movement: it repeats one value for {hours:,} hours"
    return ""


def _spread(fake: Lanes, true: Lanes) -> str:
    """A rare excursion may make up most of the record's variance, and a sound series need not repeat it."""
    usual = true.clip(*np.nanquantile(true, [RARE, 1 - RARE]))
    if np.nanstd(usual) / MAX_RATIO < np.nanstd(fake) < np.nanstd(true) * MAX_RATIO:
        return ""
    return f"spread: its standard deviation is {np.nanstd(fake) / np.nanstd(true):.2f} times the record's"


def _roughness(fake: Lanes, true: Lanes) -> str:
    ratio = np.nanmean(abs(np.diff(fake))) / np.nanmean(abs(np.diff(true)))
    if 1 / MAX_RATIO < ratio < MAX_RATIO:
        return ""
    return f"roughness: its mean step from hour to hour is {ratio:.2f} times the record's"


def _longest_standstill(lanes: Lanes) -> int:
    """In hours that have a value."""
    values = lanes[np.isfinite(lanes)]
    changes = np.flatnonzero(np.diff(values, prepend=np.inf, append=np.inf))
    return int(np.diff(changes).max())
