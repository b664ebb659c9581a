"""The host loop: resume a chunk of runs, train it to its last epoch, and keep it safe on the way."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from cgan_jax.methods.base import BaseMethod, Metrics
from cgan_jax.methods.run import Params, Run, TrainedRun
from cgan_jax.training import checkpoints
from cgan_jax.training.epoch import Program
from cgan_jax.training.lift import Placement
from cgan_jax.training.progress import EpochCounter, RunEpoch
from cgan_jax.training.trainer import Trainer, state_shapes

CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.02  # of the time, on a disk too slow for the interval above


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
    resumed = [checkpoints.restore(each.checkpoints, shapes) if each.checkpoints else None for each in runs]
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
    pasts: Sequence[checkpoints.Checkpoint],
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
    checkpoint = checkpoints.restore(source.checkpoints, shapes)
    assert checkpoint  # the last epoch is always saved
    if method != source_program.method:  # what is watched comes from samples, and only the last weights are left
        for name, value in _watch(method, trained.weights, twin.run).items():
            history[:, trained.figures.index(name)] = np.nan
            history[-1, trained.figures.index(name)] = value
    if earlier := checkpoints.restore(twin.checkpoints, shapes):
        history[: len(earlier.history)] = earlier.history
    checkpoints.save(twin.checkpoints, checkpoint._replace(history=history))
    return replace(trained, history=history, diverged=not np.isfinite(history[-1]).all())


@partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")  # as in training
def _watch(method: BaseMethod, weights: Params, run: Run) -> Metrics:
    return method.watch(weights, run)


def _save(runs: Sequence[NamedRun], trainer: Trainer, history: Float[np.ndarray, "runs epochs figures"]) -> None:
    for each, state, rows in zip(runs, trainer.states(), history, strict=True):
        if each.checkpoints:
            checkpoints.save(each.checkpoints, checkpoints.Checkpoint(state, rows))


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
