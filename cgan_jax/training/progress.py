"""What a callback is told after every epoch."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple


class RunEpoch(NamedTuple):
    """One epoch of one run."""

    name: str  # of its workdir's folder, which in a study is the variant; empty for arrays
    run: int
    seed: int
    epoch: int  # from 1
    figures: dict[str, float]  # the columns of epochs.csv


class Progress(NamedTuple):
    done: int  # epochs, summed over runs
    total: int
    seconds_left: float
    runs: list[RunEpoch]  # those that have just trained an epoch


Callback = Callable[[Progress], None]


class Tally:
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
