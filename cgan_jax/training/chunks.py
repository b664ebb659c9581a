"""Train whatever runs a list of workdirs still lacks, in as few compiled programs as they allow."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from cgan_jax.config import Config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.rmse import real_rmse, rmse_evaluator
from cgan_jax.methods.gan.run import Data, Rates, Recipe, Run
from cgan_jax.methods.gan.transform import fit_transform
from cgan_jax.records.calendar import CLASSES
from cgan_jax.records.days import Days, one_hot, training_rows
from cgan_jax.records.record import Record
from cgan_jax.sampling.generator import TrainedRun
from cgan_jax.storage.workdir import Workdir, latest_epoch
from cgan_jax.training import loop
from cgan_jax.training.lift import Layout, devices
from cgan_jax.training.trainer import HISTORY, Shared

CPU_CHUNK, ACCELERATOR_CHUNK = 16, 256  # runs on each device at once
DIVERGED_RMSE = 10  # times the real days'


class Task(NamedTuple):
    """One run of one workdir."""

    workdir: Workdir
    run: int


class Chunk(NamedTuple):
    """Runs that train together. Chunks of one program have the same `slots`, so that it compiles once."""

    tasks: Sequence[Task]
    slots: int
    epochs_left: int


class Progress(NamedTuple):
    done: int  # epochs, summed over runs
    total: int
    seconds_left: float
    loss_g: float
    loss_d: float
    rmse: float


def make_run(days: Days, config: Config, index: int) -> Run:
    seed = config.train.seed + index
    rows = training_rows(days, config.data, seed)
    capacity = len(CLASSES) * config.data.days_per_class if config.data.days_per_class else len(days)
    transform = fit_transform(days.values[rows], one_hot(days.labels[rows]), config.model)
    padded = np.resize(rows, capacity).astype(np.int32)
    return Run(np.uint32(seed), padded, np.int32(len(rows)), transform, Rates.of(config, len(set(rows))))


def make_shared(days: Days) -> Shared:
    return Shared(Data(days.values.astype(np.float32), one_hot(days.labels)), rmse_evaluator(days))


def is_finished(task: Task) -> bool:
    with contextlib.suppress(UserError, KeyError):  # a damaged file is made again from the checkpoint
        arrays = task.workdir.read_run(task.run)
        return arrays is not None and len(arrays["history"]) == task.workdir.config.train.epochs
    return False


def plan(workdirs: Sequence[Workdir]) -> list[Chunk]:
    groups = defaultdict(list)
    for workdir in workdirs:
        config = workdir.config
        program = Recipe.of(config), jax.tree.structure(Rates.of(config, 1)), config.data, config.train.batching
        for task in (Task(workdir, run) for run in range(config.train.runs)):
            if not is_finished(task):
                done = latest_epoch(workdir.checkpoints(task.run))
                groups[done, config.train.epochs, program].append(task)
    chunks = []
    for (done, epochs, _), tasks in groups.items():
        most = tasks[0].workdir.config.train.chunk
        size = min(most, len(tasks)) if most else even_chunk(len(tasks))
        chunks += [Chunk(tasks[k : k + size], size, epochs - done) for k in range(0, len(tasks), size)]
    return chunks


def even_chunk(runs: int) -> int:
    """A size that fills every device and leaves few slots spare in the last chunk."""
    count = len(devices())
    rounds, most = math.ceil(runs / count), CPU_CHUNK if devices()[0].platform == "cpu" else ACCELERATOR_CHUNK
    each = rounds if rounds <= most else min(range(most, most // 2, -1), key=lambda size: -rounds % size)
    return min(runs, each * count)


def train_chunks(chunks: Sequence[Chunk], progress: Callable[[Progress], None] | None) -> None:
    total, done, start = sum(len(chunk.tasks) * chunk.epochs_left for chunk in chunks), 0, None

    def on_epoch(rows: np.ndarray) -> None:
        nonlocal done, start
        start = start or time.monotonic() - rows[0, -1]  # after the compilation
        done += len(rows)
        finite = rows[np.isfinite(rows).all(1)]
        medians = np.median(finite, axis=0) if len(finite) else rows[0]
        if progress:
            progress(Progress(done, total, (time.monotonic() - start) * (total - done) / done, *medians[:3]))

    for chunk in chunks:
        train_chunk(chunk, on_epoch)


def train_chunk(chunk: Chunk, on_epoch: Callable[[np.ndarray], None] = lambda rows: None) -> None:
    """Train and store its runs. It writes their files alone, so other processes may train other chunks."""
    first = chunk.tasks[0].workdir
    recipe, settings = Recipe.of(first.config), first.config.train
    days = Days.of(Record.from_stored(*first.read_record()), first.config.data)
    layout = Layout.of(chunk.slots, settings.batching)
    with contextlib.ExitStack() as locks:
        for workdir, run in chunk.tasks:
            locks.enter_context(workdir.lock(run))
        jobs = [loop.Job(make_run(days, w.config, run), w.checkpoints(run)) for w, run in chunk.tasks]
        results = loop.train(recipe, layout, make_shared(days), jobs, settings.epochs, on_epoch)
        for (workdir, index), job, (state, history) in zip(chunk.tasks, jobs, results, strict=True):
            last = history[-1]
            healthy = np.isfinite(last).all() and last[HISTORY.index("rmse")] < DIVERGED_RMSE * real_rmse(days)
            trained = TrainedRun(index, recipe, history, not healthy, state.sampler, job.run.transform)
            if healthy and workdir.config.model.calibrate:
                trained = trained.calibrated(days[job.run.rows[: job.run.size]], int(job.run.seed))
            workdir.write_run(index, trained.to_arrays())
