"""Train runs in as few compiled programs as they allow: whatever some workdirs still lack, or in memory."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import joblib

from cgan_jax.config import OPTION, TrainConfig
from cgan_jax.errors import UserError
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.run import Run, TrainedRun
from cgan_jax.threads import in_threads
from cgan_jax.training import loop
from cgan_jax.training.devices import allow_open_files, local_chunk
from cgan_jax.training.epoch import Program, start, train_epoch
from cgan_jax.training.lift import Placement
from cgan_jax.training.progress import Callback, EpochCounter
from cgan_jax.training.runs import stored_method
from cgan_jax.training.workdir import Workdir, latest_epoch


class StoredRun(NamedTuple):
    """One run of one workdir."""

    workdir: Workdir
    number: int


class Chunk(NamedTuple):
    """Runs that train together. Chunks of one program have the same `slots`, so that it compiles once."""

    program: Program
    runs: Sequence[StoredRun]
    slots: int
    epochs_left: int
    twins: Mapping[StoredRun, Sequence[Workdir]]  # the variants that take a run's training, and only sample differently


def is_finished(run: StoredRun) -> bool:
    with contextlib.suppress(UserError, KeyError):  # a damaged file is made again from the checkpoint
        arrays = run.workdir.read_run(run.number)
        return arrays is not None and len(arrays["history"]) == run.workdir.config.train.epochs
    return False


def remove_outdated_outputs(workdirs: Sequence[Workdir]) -> None:
    """Before a training that is not scored: tables and pages would describe an earlier state of the runs."""
    for workdir in workdirs:
        if not all(is_finished(StoredRun(workdir, number)) for number in range(workdir.config.train.runs)):
            workdir.remove_outputs()


def plan(workdirs: Sequence[Workdir], chunk_size: Callable[[int], int] = local_chunk) -> list[Chunk]:
    """`chunk_size` says how many of so many runs should train at once, where the config does not."""
    groups: dict[tuple[Program, int, Hashable], list[StoredRun]] = defaultdict(list)
    twins: dict[StoredRun, list[Workdir]] = {}
    for workdir, *others in _by_training(workdirs):
        model, train = workdir.config.model, workdir.config.train
        program = Program(stored_method(workdir), train.steps, train.batch_size)
        terms = tuple(rate is None for rate in (model.penalty, model.averaging, train.decay))
        widths = workdir.job.pollutants, workdir.config.data.covariates  # of the examples
        for run in (StoredRun(workdir, number) for number in range(train.runs)):
            twins[run] = [other for other in others if not is_finished(StoredRun(other, run.number))]
            if twins[run] or not is_finished(run):
                left = train.epochs - latest_epoch(workdir.checkpoints(run.number))
                groups[program, left, (train.epochs, train.batching, terms, widths)].append(run)
    chunks = []
    for (program, left, _), runs in groups.items():
        if most := runs[0].workdir.config.train.chunk:
            size = min(most, len(runs))
        elif chunk_size is local_chunk:
            size = local_chunk(len(runs), partial(_traced_stored_epoch, program, runs[0].workdir))
        else:
            size = chunk_size(len(runs))
        for first in range(0, len(runs), size):
            members = runs[first : first + size]
            chunks.append(Chunk(program, members, size, left, {run: twins[run] for run in members}))
    return chunks


def traced_epoch(program: Program, run: Run) -> Any:
    """The jaxpr of one run's start and first epoch."""
    return jax.make_jaxpr(lambda run, epoch: train_epoch(program, run, start(program, run), epoch))(run, 1)


def _traced_stored_epoch(program: Program, workdir: Workdir) -> Any:
    return traced_epoch(program, *program.method.runs(workdir.read_dataset(), workdir.config, [0]))


def _by_training(workdirs: Sequence[Workdir]) -> list[list[Workdir]]:
    """Workdirs whose runs would train alike, with the one that has come furthest first."""
    return [
        sorted(same, key=lambda workdir: -latest_epoch(workdir.checkpoints(0)))
        for alike in _grouped(workdirs, _training_settings)
        for same in (_grouped(alike, _first_run) if len(alike) > 1 else [alike])
    ]


def _grouped(workdirs: Sequence[Workdir], key: Callable[[Workdir], str]) -> list[list[Workdir]]:
    groups = defaultdict(list)
    for workdir in workdirs:
        groups[key(workdir)].append(workdir)
    return list(groups.values())


def _training_settings(workdir: Workdir) -> str:
    """Where there is a digest of the training's code, it shows which options have a bearing on it."""
    job = workdir.job
    code = [digest for name, digest in job.code.items() if name.startswith("training")]
    sampling_only = ("model.calibrate", OPTION) if code else ("model.calibrate",)
    settings = {name: value for name, value in job.config.flat().items() if not name.startswith(sampling_only)}
    return repr((settings, code, job.fingerprint))


def _first_run(workdir: Workdir) -> str:
    """An option may also change the examples that a method makes for itself."""
    return joblib.hash(stored_method(workdir).runs(workdir.read_dataset(), workdir.config, [0]))


def train_chunks(chunks: Sequence[Chunk], progress: Callback | None = None) -> None:
    """Train and store their runs. It writes those runs' files alone, so other processes may train other chunks."""
    counter = EpochCounter(sum(len(chunk.runs) * chunk.epochs_left for chunk in chunks), progress)
    for chunk in chunks:
        allow_open_files(sum(1 + len(chunk.twins[run]) for run in chunk.runs))
        with contextlib.ExitStack() as locks:
            for run in chunk.runs:
                for workdir in (run.workdir, *chunk.twins[run]):
                    locks.enter_context(workdir.lock(run.number))
            _train_chunk(chunk, counter)


def _train_chunk(chunk: Chunk, counter: EpochCounter) -> None:
    settings = chunk.runs[0].workdir.config.train
    twins = [StoredRun(workdir, run.number) for run in chunk.runs for workdir in chunk.twins[run]]
    named, finishers = _prepared([*chunk.runs, *twins])
    placement = Placement.of(chunk.slots, settings.batching)
    trained = loop.train(chunk.program, placement, [named[run] for run in chunk.runs], settings.epochs, counter)
    outcomes = dict(zip(chunk.runs, trained, strict=True))
    for run in chunk.runs:
        for workdir in chunk.twins[run]:
            twin = StoredRun(workdir, run.number)
            outcomes[twin] = loop.adopt(outcomes[run], named[run], chunk.program, named[twin], stored_method(workdir))

    def store(run: StoredRun) -> None:
        finished = finishers[run.workdir](named[run].run, outcomes[run])
        run.workdir.write_run(run.number, finished.to_arrays())

    list(in_threads(store, outcomes))


def _prepared(runs: Sequence[StoredRun]) -> tuple[dict[StoredRun, loop.NamedRun], dict[Workdir, Callable]]:
    """Each run with its examples, and for each workdir what judges and calibrates its runs."""
    named, finishers = {}, {}
    for workdir in dict.fromkeys(run.workdir for run in runs):
        method, config, data = stored_method(workdir), workdir.config, workdir.read_dataset()
        finishers[workdir] = method.finisher(data, config)
        numbers = [run.number for run in runs if run.workdir is workdir]
        made = method.runs(data, config, [config.train.seed + number for number in numbers])
        for number, run in zip(numbers, made, strict=True):
            named[StoredRun(workdir, number)] = loop.NamedRun(
                run, number, workdir.path.name, workdir.checkpoints(number)
            )
    return named, finishers


def train_in_memory(
    method: BaseMethod, runs: Sequence[Run], settings: TrainConfig, progress: Callback | None = None
) -> list[TrainedRun]:
    """The runs after their last epoch, not yet calibrated."""
    program = Program(method, settings.steps, settings.batch_size)
    size = min(settings.chunk or local_chunk(len(runs), partial(traced_epoch, program, runs[0])), len(runs))
    placement = Placement.of(size, settings.batching)
    entries = [loop.NamedRun(run, number) for number, run in enumerate(runs)]
    counter, trained = EpochCounter(len(runs) * settings.epochs, progress), []
    for first in range(0, len(runs), size):
        trained += loop.train(program, placement, entries[first : first + size], settings.epochs, counter)
    return trained
