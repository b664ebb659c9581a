"""Run a list of jobs: hold their workdirs, and train what they lack in as few compiled programs as they allow."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from cgan_jax.arrays import Arrays
from cgan_jax.checkpoints import Checkpoints
from cgan_jax.config import Overrides, Recipe, load_config
from cgan_jax.devices import allow_open_files, devices, local_chunk
from cgan_jax.errors import count_of
from cgan_jax.model import ArrayRuns
from cgan_jax.plugins import rates_of, with_room_for
from cgan_jax.progress import Callback, EpochCounter, RunEpoch
from cgan_jax.sampling import TrainedRun
from cgan_jax.threads import in_threads
from cgan_jax.train import Placement, Program, Reached, Run, traced_epoch, train

log = logging.getLogger("cgan_jax")


class Chunk(NamedTuple):
    """Runs that train together. Chunks of one program have the same `slots`, so that it compiles once."""

    runs: Sequence[tuple[ArrayRuns, int]]  # each one's model, and its number there
    slots: int
    epochs_left: int


class Cluster(Protocol):
    def chunk_size(self, runs: int) -> int: ...

    def train(self, chunks: Sequence[Chunk]) -> None: ...


def array_runs(data: Arrays, config: Recipe, overrides: Overrides) -> ArrayRuns:
    """A job on arrays, not yet trained."""
    devices()  # before a user's module is imported, which may start JAX, so that training gets every core
    given = load_config(config).override(overrides or {})
    settings = with_room_for(data.samples[0].size, given).override(overrides or {})
    return ArrayRuns(settings, data.dealt(settings.data.fold_count))


def run_jobs(
    models: Sequence[ArrayRuns],
    progress: Callback | None = None,
    cluster: Cluster | None = None,
    then: Callable[[Sequence[ArrayRuns]], Any] | None = None,
) -> Any:
    """Train the models, here or on a cluster. The same call resumes.

    `then` is called on them while their workdirs are still held, to score them, and its result is returned.
    """
    with _claimed(models):
        chunks = plan(models, cluster)
        if len(models) == 1 and models[0].workdir:
            (what, *notes), runs = models[0].about, count_of(models[0].config.train.runs, "run")
            for line in (f"{what}. Training {runs} in {models[0].workdir.path}", *notes):
                log.info("%s", line)
        elif len(models) > 1:
            runs = count_of(sum(len(chunk.runs) for chunk in chunks), "run")
            log.info("%s to train, in %s", runs, count_of(len(chunks), "chunk"))
        if then is None:  # tables and pages would describe an earlier state of the runs
            for workdir in {model.workdir for chunk in chunks for model, _ in chunk.runs if model.workdir}:
                workdir.remove_outputs()
        if cluster:
            cluster.train(chunks)
        else:
            train_chunks(chunks, progress)
        return then(models) if then else None


@contextlib.contextmanager
def _claimed(models: Sequence[ArrayRuns]) -> Iterator[None]:
    """Hold the workdirs, with their configs and data written. If one holds another job, none is changed."""
    for model in models:
        job = model.job
        if model.workdir:
            model.workdir.check(job)
            model.workdir.check_outputs()
        if not (model.workdir and model.workdir.has_trained):
            model.check_settings()
    with contextlib.ExitStack() as locks:
        for model in models:
            if model.workdir:
                locks.enter_context(model.workdir.claim(model.job))
                model.config = model.workdir.config
                model.write_data()
        yield


def plan(models: Sequence[ArrayRuns], cluster: Cluster | None = None) -> list[Chunk]:
    """What the models still lack."""
    alike: dict[Any, list[tuple[ArrayRuns, int]]] = defaultdict(list)
    for model in models:
        settings, workdir = model.config.train, model.workdir
        terms = jax.tree.structure(rates_of(model.config, 1, 1))  # which rates are off, and which optimiser
        kind = _program(model), settings.epochs, settings.batching, settings.score_every, terms
        for number in range(settings.runs):
            if not (workdir and workdir.is_finished(number)):
                left = settings.epochs - (workdir.latest_epoch(number) if workdir else 0)
                alike[left, kind].append((model, number))
    chunks = []
    for (left, _), runs in alike.items():
        size = min(_chunk_size(runs[0][0], len(runs), cluster), len(runs))
        chunks += [Chunk(runs[first : first + size], size, left) for first in range(0, len(runs), size)]
    return chunks


def _chunk_size(model: ArrayRuns, runs: int, cluster: Cluster | None) -> int:
    if model.config.train.chunk:
        return model.config.train.chunk
    if cluster:
        return cluster.chunk_size(runs)
    return local_chunk(runs, lambda: traced_epoch(_program(model), *model.start([0])))


def _program(model: ArrayRuns) -> Program:
    settings = model.config.train
    return Program(model.method, settings.steps, settings.batch_size, own_optimiser=settings.optimiser != "adam")


def train_chunks(chunks: Sequence[Chunk], progress: Callback | None = None) -> None:
    """Train and keep their runs. It writes those runs' files alone, so other processes may train other chunks."""
    counter = EpochCounter(sum(len(chunk.runs) * chunk.epochs_left for chunk in chunks), progress)
    for chunk in chunks:
        allow_open_files(len(chunk.runs))
        with contextlib.ExitStack() as locks:
            for model, number in chunk.runs:
                if model.workdir:
                    locks.enter_context(model.workdir.lock(number))
                    model.keep_earlier_end(number)
            _train_chunk(chunk, counter)


def _train_chunk(chunk: Chunk, counter: EpochCounter) -> None:
    first = chunk.runs[0][0]
    runs: list[Run] = []
    for model in dict.fromkeys(model for model, _ in chunk.runs):
        runs += model.start([model.config.train.seed + number for owner, number in chunk.runs if owner is model])
    checkpoints = [
        Checkpoints(model.workdir.checkpoints(number), model.migrated) if model.workdir else None
        for model, number in chunk.runs
    ]

    def told(reached: Reached) -> RunEpoch:
        model, number = chunk.runs[reached.place]
        figures = dict(zip(reached.figures, reached.history[-1].tolist(), strict=True))
        name = model.workdir.path.name if model.workdir else ""
        return RunEpoch(name, number, int(runs[reached.place].seed), len(reached.history), figures)

    def keep_one(reached: Reached) -> None:
        (model, number), run = chunk.runs[reached.place], runs[reached.place]
        transform = {name: part for name, part in run.transform._asdict().items() if part is not None}
        diverged = not np.isfinite(reached.history[-1]).all()
        trained = TrainedRun(number, reached.history, reached.figures, reached.weights, transform, diverged)
        model.keep(trained if diverged else model.finish(run, trained))

    def after_epoch(reached: list[Reached]) -> None:
        counter.add([told(each) for each in reached])

    def keep(reached: list[Reached]) -> None:
        list(in_threads(keep_one, reached))

    epochs, placement = first.config.train.epochs, Placement.of(chunk.slots, first.config.train.batching)
    kept_epochs = set(filter(first.keeps, range(1, epochs)))
    train(_program(first), placement, runs, epochs, checkpoints, after_epoch, kept_epochs, keep)
