"""The host loop: resume a chunk of runs, train it to its last epoch, and keep it safe on the way."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from cgan_jax.methods.run import Run, TrainedRun
from cgan_jax.training import checkpoints
from cgan_jax.training.epoch import Program
from cgan_jax.training.lift import Placement
from cgan_jax.training.progress import RunEpoch, Tally
from cgan_jax.training.trainer import Trainer, state_shapes

CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.02  # of the time, on a disk too slow for the interval above


class Entry(NamedTuple):
    """A run, with what it is called and where it is kept."""

    run: Run
    number: int
    name: str = ""
    checkpoints: Path | None = None


def train(
    program: Program, placement: Placement, entries: Sequence[Entry], epochs: int, tally: Tally
) -> list[TrainedRun]:
    """Each run after its last epoch, not yet calibrated."""
    shapes = state_shapes(program, entries[0].run)
    resumed = [checkpoints.restore(entry.checkpoints, shapes) if entry.checkpoints else None for entry in entries]
    reached = [len(each.history) if each else 0 for each in resumed]
    outcomes: dict[int, TrainedRun] = {}
    for done in sorted(set(reached)):  # they differ only where a checkpoint was damaged
        places = [place for place, epoch in enumerate(reached) if epoch == done]
        pasts = [past for place in places if (past := resumed[place])]
        group = _train_together(program, placement, [entries[place] for place in places], pasts, epochs, tally)
        outcomes.update(zip(places, group, strict=True))
    return [outcomes[place] for place in range(len(entries))]


def _train_together(
    program: Program,
    placement: Placement,
    entries: Sequence[Entry],
    pasts: Sequence[checkpoints.Checkpoint],
    epochs: int,
    tally: Tally,
) -> list[TrainedRun]:
    trainer = Trainer(program, placement, [entry.run for entry in entries], [past.state for past in pasts] or None)
    history = np.zeros((len(entries), epochs, len(trainer.figures)))
    done = len(pasts[0].history) if pasts else 0
    if pasts:
        history[:, :done] = [past.history for past in pasts]
    due = time.monotonic() + CHECKPOINT_SECONDS
    for epoch in range(done + 1, epochs + 1):
        with _signals_held() as stopping:
            history[:, epoch - 1] = trainer.epoch(epoch)
            if stopping or epoch == epochs or time.monotonic() > due:
                began = time.monotonic()
                _save(entries, trainer, history[:, :epoch])
                due = time.monotonic() + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / CHECKPOINT_SHARE)
        rows = [dict(zip(trainer.figures, row.tolist(), strict=True)) for row in history[:, epoch - 1]]
        tally.add(
            [RunEpoch(e.name, e.number, int(e.run.seed), epoch, row) for e, row in zip(entries, rows, strict=True)]
        )
    return [
        TrainedRun(
            index=entry.number,
            history=rows,
            figures=trainer.figures,
            weights=state.weights,
            transform=entry.run.transform._asdict(),
            diverged=not np.isfinite(rows[-1]).all(),
        )
        for entry, state, rows in zip(entries, trainer.states(), history, strict=True)
    ]


def _save(entries: Sequence[Entry], trainer: Trainer, history: Float[np.ndarray, "runs epochs figures"]) -> None:
    for entry, state, rows in zip(entries, trainer.states(), history, strict=True):
        if entry.checkpoints:
            checkpoints.save(entry.checkpoints, checkpoints.Checkpoint(state, rows))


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
