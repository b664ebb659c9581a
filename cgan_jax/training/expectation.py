"""What a pollutant would have been at each hour, given the covariates, from runs that never saw that hour."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from jaxtyping import Bool, Float, Int

from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.climatology import MEMBER_STREAM, Climatology, day_numbers
from cgan_jax.methods.plugins import has_own_parts, series_method_of
from cgan_jax.methods.run import Run, TrainedRun
from cgan_jax.methods.series.conditions import day_features
from cgan_jax.methods.series.examples import examples_of, run_on
from cgan_jax.methods.series.method import SeriesMethod
from cgan_jax.methods.series.rollout import LANES, SEGMENT_DAYS, RollOut
from cgan_jax.methods.tracing import try_method
from cgan_jax.threads import in_threads
from cgan_jax.training.chunks import train_in_memory
from cgan_jax.training.devices import devices

ATTEMPTS = 2
RECORDS_AT_ONCE = 24  # their examples are in memory together
log = logging.getLogger("cgan_jax")


def out_of_fold(
    records: Sequence[Record], config: Config, folds: Sequence[Int[np.ndarray, " hours"]], members: int, seed: int
) -> Iterator[Float[np.ndarray, "members hours"] | UserError]:
    """Train a method of series once for each fold of each record, with no drift, and generate all hours from them.

    Args:
        records: Each has one pollutant, with covariates. Their runs train together.
        config: The recipe of a method of series.
        folds: For each record, each hour's fold, from 0; or -1 where nothing may be learnt, which is at the end.
        members: How many series.
        seed: For the training and the roll-outs.

    Returns:
        For each record in turn, its members or why it has none. A fold's hours are from the run that left it out, and
        at the other hours each run gives an equal share of the members.
    """
    devices()
    method = series_method_of(config)

    def batch_from(first: int) -> Iterator[np.ndarray | UserError]:
        part = slice(first, first + RECORDS_AT_ONCE)
        fits = [_FoldRuns(method, record, config, own) for record, own in zip(records[part], folds[part], strict=True)]
        for attempt in range(ATTEMPTS):
            _train_lacking(method, fits, config, seed, attempt)
        return (fit.refusal or fit.rolled_out(members, seed) for fit in fits)

    return chain.from_iterable(map(batch_from, range(0, len(records), RECORDS_AT_ONCE)))


class _FoldRuns:
    """One record's runs, one for each fold. No other can stand in for a rejected one, so that fold is trained again."""

    def __init__(self, method: SeriesMethod, record: Record, config: Config, folds: Int[np.ndarray, " hours"]) -> None:
        self.method, self.record, self.folds = method, record, folds
        self.count = folds.max() + 1
        self.finished: dict[int, TrainedRun] = {}
        self._unfit: UserError | None = None
        learnable = _without(record, folds < 0)
        try:
            method.check(learnable, config)
            self.climatology = Climatology(learnable, config)
            self.finish = method.finisher(learnable, config)
        except UserError as error:
            self._unfit = error

    @property
    def lacking(self) -> list[int]:
        healthy = [fold for fold, run in self.finished.items() if not run.diverged]
        return [] if self._unfit else [fold for fold in range(self.count) if fold not in healthy]

    def new_run(self, fold: int, seed: int) -> Run:
        shown = (self.folds >= 0) & (self.folds != fold)
        examples = examples_of(self.climatology, shown, self.method.past_features, drift=False)
        return run_on(*examples, self.climatology.config, seed)

    @property
    def refusal(self) -> UserError | None:
        if not self.lacking:
            return self._unfit
        run = self.finished[self.lacking[0]]
        way_out = ("Compare with control stations, in ", Setting("network"), ", and leave out ", Setting("covariates"))
        return UserError(
            f"The model for {len(self.lacking)} of {self.count} folds was rejected under {ATTEMPTS} seeds. ",
            f"{run.fault} ",
            *(way_out if run.has_finite_losses else ("Lower ", Setting("train.learning_rate"))),
            ".",
        )

    def rolled_out(self, members: int, seed: int) -> Float[np.ndarray, "members hours"]:
        givers = np.where(self.folds >= 0, self.folds, np.arange(members)[:, None] * self.count // members)
        days = day_numbers(self.record.hours[::24])
        features = day_features(self.climatology, days)[:, None]
        tables = [self.record.covariates] if self.record.covariates else []
        roll_outs = [RollOut(self.method, self.climatology, self.finished[fold]) for fold in range(self.count)]
        series = np.empty(givers.shape)

        def give(fold: int, first: int) -> None:
            """A run generates only the days that a block of members takes from it, each stretch after a warm-up."""
            block, roll_out = slice(first, first + LANES), roll_outs[fold]
            is_given = (givers[block] == fold).reshape(-1, len(days), 24)
            rows = np.flatnonzero(_with_warm_up(is_given.any((0, 2))))
            rng = np.random.default_rng([seed, MEMBER_STREAM, fold, first])
            scaled = roll_out.scaled(features[rows], np.tile(days[rows, None], LANES), rng, tables, len(is_given))
            series[block][givers[block] == fold] = roll_out.in_units(scaled)[:, 0][is_given[:, rows]]

        shares = [(fold, first) for first in range(0, members, LANES) for fold in np.unique(givers[first:][:LANES])]
        list(in_threads(lambda share: give(*share), shares))
        return series


def _with_warm_up(wanted: Bool[np.ndarray, " days"]) -> Bool[np.ndarray, " days"]:
    """Those days, and the ones shortly before them."""
    return np.convolve(wanted, np.ones(SEGMENT_DAYS + 1))[SEGMENT_DAYS:] > 0


def _train_lacking(method: SeriesMethod, fits: Sequence[_FoldRuns], config: Config, seed: int, attempt: int) -> None:
    """Runs whose records have equally many covariates share one compiled program."""
    by_width = defaultdict(list)
    for fit in fits:
        for fold in fit.lacking:
            run = fit.new_run(fold, seed + fold + attempt * fit.count)
            by_width[run.transform.conditions].append((fit, fold, run))
    for group in by_width.values():
        owners, folds, runs = zip(*group, strict=True)
        if attempt:
            log.info("%d runs were rejected. %s", len(runs), owners[0].finished[folds[0]].fault)
        elif has_own_parts(config):
            try_method(method, runs[0], config.train.batch_size)
        trained = zip(owners, runs, train_in_memory(method, runs, config.train), strict=True)
        judged = in_threads(lambda each: each[0].finish(*each[1:]), trained)
        for fit, fold, run in zip(owners, folds, judged, strict=True):
            fit.finished[fold] = run


def _without(record: Record, hidden: np.ndarray) -> Record:
    """Neither the values nor the covariates of those hours."""
    (channel,), covariates = record.targets, record.covariates
    channel = dataclasses.replace(channel, values=channel.values.mask(hidden), measured=channel.measured & ~hidden)
    if covariates:
        known = covariates.values[covariates.values.index <= record.hours[~hidden][-1]]
        covariates = covariates.with_values(known.reindex(covariates.hours))
    return Record.of(channel, covariates=covariates)
