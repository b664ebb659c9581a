"""What a callback is told after each epoch, and a callback that writes curves for TensorBoard."""

import time
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from cgan_jax.errors import UserError

FLUSH_SECONDS = 2


class RunEpoch(NamedTuple):
    """One epoch of one run.

    Attributes:
        name: Of the workdir's folder, which in a study is the variant; empty for arrays.
        run: The run's number, from 0.
        seed: The run's seed.
        epoch: The epoch's number, from 1.
        figures: The columns of `epochs.csv`, by name.
    """

    name: str
    run: int
    seed: int
    epoch: int
    figures: dict[str, float]


class Progress(NamedTuple):
    """What a `progress` callback is given after each epoch.

    Attributes:
        done: The epochs trained so far, added up over all runs.
        total: The epochs to train, likewise.
        seconds_left: An estimate, from the pace so far.
        runs: Those that have just trained an epoch, each with its `name`, `run`, `seed`, `epoch` and `figures`.
    """

    done: int
    total: int
    seconds_left: float
    runs: list[RunEpoch]


Callback = Callable[[Progress], None]


class EpochCounter:
    """Counts epochs over all chunks, and tells the callback."""

    def __init__(self, total: int, callback: Callback | None) -> None:
        self._total, self._callback, self._done, self._began = total, callback, 0, 0.0

    def add(self, runs: Sequence[RunEpoch]) -> None:
        self._began = self._began or time.monotonic() - runs[0].figures["seconds"]  # after the compilation
        self._done += len(runs)
        self._total = max(self._total, self._done)  # a damaged checkpoint costs some epochs again
        pace = (time.monotonic() - self._began) / self._done
        if self._callback:
            self._callback(Progress(self._done, self._total, pace * (self._total - self._done), list(runs)))


class TensorBoard:
    """A callback that writes each seed's curves.

    Args:
        folder: Gets `NAME/seed-K` for each run. Point TensorBoard at it.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError as error:
            raise UserError(
                "TensorBoard's curves need the extra `tensorboard`. In a checkout: pip install '.[tensorboard]'"
            ) from error
        self._folder, self._new_writer = Path(folder).expanduser(), SummaryWriter
        self._writers: dict[Path, Any] = {}

    def __call__(self, progress: Progress) -> None:
        folders = [self._folder / each.name / f"seed-{each.seed}" for each in progress.runs]
        self._close(set(self._writers) - set(folders))  # an earlier chunk's
        for folder, each in zip(folders, progress.runs, strict=True):
            if folder not in self._writers:
                self._writers[folder] = self._open(folder)
            for name, value in each.figures.items():
                self._writers[folder].add_scalar(name, value, each.epoch)
        if progress.done == progress.total:
            self._close(set(self._writers))

    def _open(self, folder: Path) -> Any:
        try:
            return self._new_writer(str(folder), flush_secs=FLUSH_SECONDS)
        except OSError as error:
            raise UserError(f"Cannot write {folder} ({error.strerror}). Choose another place.") from error

    def _close(self, folders: set[Path]) -> None:
        for folder in folders:
            self._writers.pop(folder).close()
