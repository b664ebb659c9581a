"""The host loop: resume a chunk of runs, train it to its last epoch, and keep it safe on the way."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cgan_jax.methods.gan.run import Recipe, Run, State
from cgan_jax.storage import checkpoints
from cgan_jax.storage.workdir import latest_epoch
from cgan_jax.training.lift import Layout
from cgan_jax.training.trainer import HISTORY, Shared, Trainer, initial_state

CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.02  # of the time, on a disk too slow for the interval above


class Job(NamedTuple):
    run: Run
    checkpoints: Path


def train(
    recipe: Recipe,
    layout: Layout,
    shared: Shared,
    jobs: Sequence[Job],
    epochs: int,
    on_epoch: Callable[[np.ndarray], None],
) -> list[tuple[State, np.ndarray]]:
    """Each job's last state and whole history. All jobs must stand at the same epoch."""
    states, past = zip(*(_resume(recipe, job) for job in jobs), strict=True)
    if (done := len(past[0])) >= epochs:
        return list(zip(states, past, strict=True))
    history = np.zeros((len(jobs), epochs, len(HISTORY)))
    history[:, :done] = past
    trainer = Trainer(recipe, layout, shared, [job.run for job in jobs], states)
    due = time.monotonic() + CHECKPOINT_SECONDS
    for epoch in range(done + 1, epochs + 1):
        with _signals_held() as stopping:
            history[:, epoch - 1] = trainer.epoch()
            on_epoch(history[:, epoch - 1])
            if stopping or epoch == epochs or time.monotonic() > due:
                start = time.monotonic()
                for job, state, rows in zip(jobs, trainer.states(), history, strict=True):
                    checkpoints.save(job.checkpoints, state, rows[:epoch])
                due = time.monotonic() + max(CHECKPOINT_SECONDS, (time.monotonic() - start) / CHECKPOINT_SHARE)
    return list(zip(trainer.states(), history, strict=True))


def _resume(recipe: Recipe, job: Job) -> tuple[State, np.ndarray]:
    fresh = initial_state(recipe, job.run)
    if latest_epoch(job.checkpoints):
        return checkpoints.restore(job.checkpoints, fresh)
    return fresh, np.zeros((0, len(HISTORY)))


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
