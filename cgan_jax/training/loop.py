"""The host loop: resume a chunk of runs, train it to its last epoch, and keep it safe in Orbax checkpoints."""

import contextlib
import logging
import os
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from cgan_jax.errors import UserError
from cgan_jax.methods.base import BaseMethod, Metrics
from cgan_jax.methods.run import Params, Run, TrainedRun
from cgan_jax.training.epoch import Program
from cgan_jax.training.lift import Placement
from cgan_jax.training.migration import with_stacked_heads
from cgan_jax.training.progress import EpochCounter, RunEpoch
from cgan_jax.training.trainer import Trainer, state_shapes
from cgan_jax.training.workdir import saved_epochs

KEPT = 2  # Orbax prunes before the new one is surely on disk, so the one before must stay
log = logging.getLogger("cgan_jax")

CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.02  # of the time, on a disk too slow for the interval above


class Checkpoint(NamedTuple):
    state: Any
    history: np.ndarray  # a row for each epoch


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    from orbax.checkpoint import v1 as ocp  # slow to import

    epoch = len(checkpoint.history)
    arrays = _named(checkpoint.state) | {"history": checkpoint.history}
    retention = ocp.training.preservation_policies.LatestN(KEPT)
    try:
        with (
            _orbax_silenced(),
            ocp.training.Checkpointer(folder, preservation_policy=retention, cleanup_tmp_directories=True) as keeper,
        ):
            keeper.save(epoch, arrays, force=True, overwrite=True)
        _flush(folder / str(epoch))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write a checkpoint in {folder}. Make room, and run the same command again.") from error


def restore_checkpoint(folder: Path, like: Any) -> Checkpoint | None:
    """The latest checkpoint that is whole, in the structure and shapes of `like`; None if there was never one."""
    paths = [folder / str(epoch) for epoch in reversed(saved_epochs(folder))]
    for place, path in enumerate(paths):
        if checkpoint := _load(path, like):
            for damaged in paths[:place]:
                log.warning("The checkpoint %s is damaged, so training goes on from the one before.", damaged)
                shutil.rmtree(damaged)
            return checkpoint
    if paths:
        raise UserError(f"The checkpoint {paths[0]} is damaged. Restore it, or delete {folder} to train that run anew.")
    return None


def _load(path: Path, like: Any) -> Checkpoint | None:
    from orbax.checkpoint import v1 as ocp

    try:
        with _orbax_silenced():
            stored = ocp.load(path)
        if _named(like).keys() - stored.keys():
            stored = with_stacked_heads(stored)
        leaves = [np.asarray(stored[name]).reshape(leaf.shape) for name, leaf in _named(like).items()]
        return Checkpoint(jax.tree.unflatten(jax.tree.structure(like), leaves), np.asarray(stored["history"]))
    except Exception:  # Orbax and TensorStore raise many kinds
        return None


def _named(state: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def _flush(checkpoint: Path) -> None:
    """Orbax does not fsync."""
    for path in [*checkpoint.rglob("*"), checkpoint, checkpoint.parent]:
        if path.is_file() or os.name == "posix":  # Windows cannot open a folder
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextlib.contextmanager
def _orbax_silenced() -> Iterator[None]:
    """It logs a traceback for each failure that it also raises."""
    loggers = [logging.getLogger(name) for name in ("absl", "asyncio", "concurrent.futures")]
    before = [logger.disabled for logger in loggers]
    for logger in loggers:
        logger.disabled = True
    try:
        yield
    finally:
        for logger, disabled in zip(loggers, before, strict=True):
            logger.disabled = disabled


class NamedRun(NamedTuple):
    """A run, with what it is called and where it is kept."""

    run: Run
    number: int
    name: str = ""
    checkpoints: Path | None = None

    def reached(self, epoch: int, metrics: dict[str, float]) -> RunEpoch:
        return RunEpoch(self.name, self.number, int(self.run.seed), epoch, metrics)


def train(
    program: Program, placement: Placement, runs: Sequence[NamedRun], epochs: int, counter: EpochCounter
) -> list[TrainedRun]:
    """Each run after its last epoch, not yet calibrated."""
    shapes = state_shapes(program, runs[0].run)
    resumed = [restore_checkpoint(each.checkpoints, shapes) if each.checkpoints else None for each in runs]
    reached = [len(each.history) if each else 0 for each in resumed]
    outcomes: dict[int, TrainedRun] = {}
    for done in sorted(set(reached)):  # they differ only where a checkpoint was damaged
        places = [place for place, epoch in enumerate(reached) if epoch == done]
        pasts = [past for place in places if (past := resumed[place])]
        group = _train_together(program, placement, [runs[place] for place in places], pasts, epochs, counter)
        outcomes.update(zip(places, group, strict=True))
    return [outcomes[place] for place in range(len(runs))]


def _train_together(
    program: Program,
    placement: Placement,
    runs: Sequence[NamedRun],
    pasts: Sequence[Checkpoint],
    epochs: int,
    counter: EpochCounter,
) -> list[TrainedRun]:
    trainer = Trainer(program, placement, [each.run for each in runs], [past.state for past in pasts] or None)
    history = np.zeros((len(runs), epochs, len(trainer.figures)))
    done = len(pasts[0].history) if pasts else 0
    if pasts:
        history[:, :done] = [past.history for past in pasts]
    due = time.monotonic() + CHECKPOINT_SECONDS
    for epoch in range(done + 1, epochs + 1):
        with _signals_held() as stopping:
            history[:, epoch - 1] = trainer.epoch(epoch)
            if stopping or epoch == epochs or time.monotonic() > due:
                began = time.monotonic()
                _save(runs, trainer, history[:, :epoch])
                due = time.monotonic() + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / CHECKPOINT_SHARE)
        rows = [dict(zip(trainer.figures, row.tolist(), strict=True)) for row in history[:, epoch - 1]]
        counter.add([each.reached(epoch, row) for each, row in zip(runs, rows, strict=True)])
    return [
        TrainedRun(
            index=each.number,
            history=rows,
            figures=trainer.figures,
            weights=state.weights,
            transform={name: part for name, part in each.run.transform._asdict().items() if part is not None},
            diverged=not np.isfinite(rows[-1]).all(),
        )
        for each, state, rows in zip(runs, trainer.states(), history, strict=True)
    ]


def adopt(
    trained: TrainedRun, source: NamedRun, source_program: Program, twin: NamedRun, method: BaseMethod
) -> TrainedRun:
    """The run and checkpoint of a variant whose training is the same as that of `source`, without training it."""
    assert source.checkpoints and twin.checkpoints
    shapes, history = state_shapes(source_program, source.run), trained.history.copy()
    checkpoint = restore_checkpoint(source.checkpoints, shapes)
    assert checkpoint  # the last epoch is always saved
    if method != source_program.method:  # what is watched comes from samples, and only the last weights are left
        for name, value in _watch(method, trained.weights, twin.run).items():
            history[:, trained.figures.index(name)] = np.nan
            history[-1, trained.figures.index(name)] = value
    if earlier := restore_checkpoint(twin.checkpoints, shapes):
        history[: len(earlier.history)] = earlier.history
    save_checkpoint(twin.checkpoints, checkpoint._replace(history=history))
    return replace(trained, history=history, diverged=not np.isfinite(history[-1]).all())


@partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")  # as in training
def _watch(method: BaseMethod, weights: Params, run: Run) -> Metrics:
    return method.watch(weights, run)


def _save(runs: Sequence[NamedRun], trainer: Trainer, history: Float[np.ndarray, "runs epochs figures"]) -> None:
    for each, state, rows in zip(runs, trainer.states(), history, strict=True):
        if each.checkpoints:
            save_checkpoint(each.checkpoints, Checkpoint(state, rows))


@contextlib.contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM wait until the block ends, and then do what they would have done."""
    caught: list[int] = []
    held = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in held}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for pending in caught[:1]:
        signal.raise_signal(pending)
