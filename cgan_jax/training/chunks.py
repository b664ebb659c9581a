"""Train runs in as few compiled programs as they allow: whatever some workdirs still lack, or in memory."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

from cgan_jax.config import TrainConfig
from cgan_jax.errors import UserError
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.plugins import method_of
from cgan_jax.methods.run import Run, TrainedRun
from cgan_jax.threads import in_threads
from cgan_jax.training import loop
from cgan_jax.training.devices import local_chunk
from cgan_jax.training.epoch import Program
from cgan_jax.training.lift import Placement
from cgan_jax.training.progress import Callback, Tally
from cgan_jax.training.workdir import Workdir, latest_epoch


class RunOf(NamedTuple):
    """One run of one workdir."""

    workdir: Workdir
    number: int


class Chunk(NamedTuple):
    """Runs that train together. Chunks of one program have the same `slots`, so that it compiles once."""

    program: Program
    runs: Sequence[RunOf]
    slots: int
    epochs_left: int


def is_finished(run: RunOf) -> bool:
    with contextlib.suppress(UserError, KeyError):  # a damaged file is made again from the checkpoint
        arrays = run.workdir.read_run(run.number)
        return arrays is not None and len(arrays["history"]) == run.workdir.config.train.epochs
    return False


def plan(workdirs: Sequence[Workdir], chunk_size: Callable[[int], int] = local_chunk) -> list[Chunk]:
    """`chunk_size` says how many of so many runs should train at once, where the config does not."""
    groups: dict[tuple[Program, int, Hashable], list[RunOf]] = defaultdict(list)
    for workdir in workdirs:
        model, train = workdir.config.model, workdir.config.train
        method = method_of(workdir.config, pollutants=workdir.job.pollutants, stored_in=workdir.path)
        program = Program(method, train.steps, train.batch_size)
        terms = tuple(rate is None for rate in (model.penalty, model.averaging, train.decay))
        covariates = workdir.config.data.covariates  # they set the width of the examples
        for run in (RunOf(workdir, number) for number in range(train.runs)):
            if not is_finished(run):
                left = train.epochs - latest_epoch(workdir.checkpoints(run.number))
                groups[program, left, (train.epochs, train.batching, terms, covariates)].append(run)
    chunks = []
    for (program, left, _), runs in groups.items():
        most = runs[0].workdir.config.train.chunk
        size = min(most, len(runs)) if most else chunk_size(len(runs))
        chunks += [Chunk(program, runs[first : first + size], size, left) for first in range(0, len(runs), size)]
    return chunks


def train_chunks(chunks: Sequence[Chunk], progress: Callback | None = None) -> None:
    """Train and store their runs. It writes those runs' files alone, so other processes may train other chunks."""
    tally = Tally(sum(len(chunk.runs) * chunk.epochs_left for chunk in chunks), progress)
    for chunk in chunks:
        with contextlib.ExitStack() as locks:
            for workdir, number in chunk.runs:
                locks.enter_context(workdir.lock(number))
            _train_chunk(chunk, tally)


def _train_chunk(chunk: Chunk, tally: Tally) -> None:
    method, settings = chunk.program.method, chunk.runs[0].workdir.config.train
    placement = Placement.of(chunk.slots, settings.batching)
    entries, finishers = [], {}
    for workdir, runs in groupby(chunk.runs, key=lambda run: run.workdir):
        numbers, config = [run.number for run in runs], workdir.config
        record = workdir.read_data()
        finishers[workdir] = method.finisher(record, config)
        made = method.runs(record, config, [config.train.seed + number for number in numbers])
        for number, run in zip(numbers, made, strict=True):
            entries.append(loop.Entry(run, number, workdir.path.name, workdir.checkpoints(number)))
    outcomes = loop.train(chunk.program, placement, entries, settings.epochs, tally)

    def store(place: int) -> None:
        workdir, number = chunk.runs[place]
        trained = finishers[workdir](entries[place].run, outcomes[place])
        workdir.write_run(number, trained.to_arrays())

    list(in_threads(store, range(len(entries))))


def train_in_memory(
    method: BaseMethod, runs: Sequence[Run], settings: TrainConfig, progress: Callback | None = None
) -> list[TrainedRun]:
    """The runs after their last epoch, not yet calibrated."""
    size = min(settings.chunk or local_chunk(len(runs)), len(runs))
    program, placement = Program(method, settings.steps, settings.batch_size), Placement.of(size, settings.batching)
    entries = [loop.Entry(run, number) for number, run in enumerate(runs)]
    tally, trained = Tally(len(runs) * settings.epochs, progress), []
    for first in range(0, len(runs), size):
        trained += loop.train(program, placement, entries[first : first + size], settings.epochs, tally)
    return trained
