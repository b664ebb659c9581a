"""What a pollutant would have been at each hour, given the covariates, from runs that never saw that hour."""

import dataclasses
import logging

import numpy as np
from jaxtyping import Float, Int

from cgan_jax.config import Config
from cgan_jax.data.record import Record
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.climatology import MEMBER_STREAM, Climatology, day_numbers
from cgan_jax.methods.plugins import has_own_parts, series_method_of
from cgan_jax.methods.run import TrainedRun
from cgan_jax.methods.series.conditions import day_features
from cgan_jax.methods.series.examples import examples_of, run_on
from cgan_jax.methods.series.method import SeriesMethod
from cgan_jax.methods.series.rollout import LANES, RollOut
from cgan_jax.methods.tracing import try_method
from cgan_jax.threads import in_threads
from cgan_jax.training.chunks import train_in_memory
from cgan_jax.training.devices import devices

ATTEMPTS = 2
log = logging.getLogger("cgan_jax")


def out_of_fold(
    record: Record, config: Config, folds: Int[np.ndarray, " hours"], members: int, seed: int
) -> Float[np.ndarray, "members hours"]:
    """Train a method of series once for each fold, with no drift, and roll the runs out over all hours.

    Args:
        record: One pollutant, with covariates.
        config: The recipe of a method of series.
        folds: Each hour's fold, from 0; or -1 where nothing may be learnt, which is at the end.
        members: How many series. They come in blocks of 16 from each run.
        seed: For the training and the roll-outs.

    Returns:
        A fold's hours are from the run that left it out, and the other hours from all runs in turn.
    """
    devices()
    method = series_method_of(config)
    learnable = _without(record, folds < 0)
    method.check(learnable, config)
    climatology = Climatology(learnable, config)
    runs = _healthy_runs(method, climatology, folds, seed)
    days = day_numbers(record.hours[::24])
    features = day_features(climatology, days)[:, None]
    weather_days, tables = np.tile(days[:, None], LANES), [record.covariates] if record.covariates else []

    def rolled_out(fold: int) -> np.ndarray:
        roll_out, rng = RollOut(method, climatology, runs[fold]), np.random.default_rng([seed, MEMBER_STREAM, fold])
        blocks = [roll_out.scaled(features, weather_days, rng, tables) for _ in range(0, members, LANES)]
        return roll_out.in_units(np.concatenate(blocks)[:members]).reshape(members, -1)

    series = np.array(list(in_threads(rolled_out, range(len(runs)))))
    givers = np.where(folds >= 0, folds, np.arange(members)[:, None] % len(runs))
    return np.take_along_axis(series, givers[None], axis=0)[0]


def _healthy_runs(
    method: SeriesMethod, climatology: Climatology, folds: Int[np.ndarray, " hours"], seed: int
) -> dict[int, TrainedRun]:
    """One for each fold. No other run can stand in for a rejected one, so that fold is trained again."""
    config, count = climatology.config, folds.max() + 1
    shown = [(folds >= 0) & (folds != fold) for fold in range(count)]
    examples = [examples_of(climatology, hours, method.past_features, drift=False) for hours in shown]
    if has_own_parts(config):
        try_method(method, run_on(*examples[0], config, seed), config.train.batch_size)
    finish = method.finisher(climatology.record, config)
    finished: dict[int, TrainedRun] = {}
    lacking = list(range(count))
    for attempt in range(ATTEMPTS):
        runs = [run_on(*examples[fold], config, seed + fold + attempt * count) for fold in lacking]
        trained = zip(runs, train_in_memory(method, runs, config.train), strict=True)
        finished |= zip(lacking, in_threads(lambda pair: finish(*pair), trained), strict=True)
        lacking = [fold for fold in lacking if finished[fold].diverged]
        if not lacking:
            return finished
        log.info("%d of %d runs were rejected. %s", len(lacking), count, finished[lacking[0]].fault)
    run = finished[lacking[0]]
    way_out = ("Compare with control stations, in ", Setting("network"), ", and leave out ", Setting("covariates"))
    raise UserError(
        f"The model for {len(lacking)} of {count} folds was rejected under {ATTEMPTS} seeds. {run.fault} ",
        *(way_out if run.has_finite_losses else ("Lower ", Setting("train.learning_rate"))),
        ".",
    )


def _without(record: Record, hidden: np.ndarray) -> Record:
    """Neither the values nor the covariates of those hours."""
    (channel,), covariates = record.targets, record.covariates
    channel = dataclasses.replace(channel, values=channel.values.mask(hidden), measured=channel.measured & ~hidden)
    if covariates:
        known = covariates.values[covariates.values.index <= record.hours[~hidden][-1]]
        covariates = covariates.with_values(known.reindex(covariates.hours))
    return Record.of(channel, covariates=covariates)
