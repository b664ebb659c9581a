"""A training's progress on stderr."""

import contextlib
import datetime
import math
import statistics
import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bar

from cgan_jax.commands.terminal import printable
from cgan_jax.training.progress import Callback, Progress, TensorBoard

LOG_SECONDS = 20


@contextlib.contextmanager
def shown(tensorboard: str | None) -> Iterator[Callback]:
    """A bar on a terminal; in a log, a line now and then."""
    console, due = Console(stderr=True), 0.0
    columns = BarColumn(15), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Bar(*columns, console=console, refresh_per_second=2)
    task = bar.add_task("")
    board = TensorBoard(tensorboard) if tensorboard else None

    def update(now: Progress) -> None:
        nonlocal due
        if board:
            board(now)
        if console.is_terminal:
            bar.update(task, completed=now.done, total=now.total, description=_in_words(now))
            (bar.stop if now.done == now.total else bar.start)()
        elif time.monotonic() > due or now.done == now.total:
            print(f"{now.done / now.total:4.0%}  {_in_words(now)}", file=sys.stderr, flush=True)
            due = time.monotonic() + LOG_SECONDS

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _in_words(now: Progress) -> str:
    """Each figure's median over the runs that have not diverged."""
    sound = [run.figures for run in now.runs if all(map(math.isfinite, run.figures.values()))] or [now.runs[0].figures]
    medians = [
        f"{name} {statistics.median(each[name] for each in sound):.3g}" for name in sound[0] if name != "seconds"
    ]
    return printable(f"{', '.join(medians)}; {datetime.timedelta(seconds=round(now.seconds_left))} left")
