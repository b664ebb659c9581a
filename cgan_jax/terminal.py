"""Results to stdout, progress to stderr. Users' text is never taken for markup."""

import contextlib
import datetime
import json
import logging
import math
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cgan_jax import flags
from cgan_jax.errors import UserError, printable

if TYPE_CHECKING:
    import pandas as pd

    from cgan_jax.progress import Callback, Progress
    from cgan_jax.report import Report

LOG_SECONDS = 20
T = TypeVar("T")


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(flags.respelled(record.getMessage()))


def say(*lines: object) -> None:
    print(*map(printable, lines), sep="\n")


def show_table(rows: "pd.DataFrame") -> None:
    from cgan_jax.report import Table

    print(Table(rows).text(_width()))


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 160


def show_report(report: "Report") -> None:
    print(flags.respelled(report.text(_width())))


def aside(*lines: str) -> None:
    """To stderr, where they do not get in the way of JSON."""
    for line in lines:
        print(printable(flags.respelled(line)), file=sys.stderr)


@contextlib.contextmanager
def after_writing(write: Callable[[], T], out: Path | None) -> Iterator[T | None]:
    """Gives what `write` returns, or None: a result is printed even where its files cannot be written.

    A place that the user chose with `out` must work. The default one may be read-only.
    """
    try:
        written = write()
    except UserError as error:
        yield None
        if out:
            raise
        aside(f"The page was not written. {error} Name a folder with --out.")
    else:
        yield written


def show_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    from rich.console import Console  # the help starts sooner without rich
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in pairs:
        table.add_row(label, printable(text))
    Console(markup=False, emoji=False, highlight=False, width=_width()).print(table)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


@contextlib.contextmanager
def progress_shown(tensorboard: str | None) -> Iterator["Callback"]:
    """A bar on a terminal; in a log, a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn
    from rich.progress import Progress as Bar

    from cgan_jax.progress import TensorBoard

    console, due = Console(stderr=True), 0.0
    columns = BarColumn(15), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Bar(*columns, console=console, refresh_per_second=2)
    task = bar.add_task("")
    board = TensorBoard(tensorboard) if tensorboard else None

    def update(now: "Progress") -> None:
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


def _in_words(now: "Progress") -> str:
    """Each figure's median over the runs that have not diverged."""
    sound = [run.figures for run in now.runs if all(map(math.isfinite, run.figures.values()))] or [now.runs[0].figures]
    medians = [
        f"{name} {statistics.median(each[name] for each in sound):.3g}" for name in sound[0] if name != "seconds"
    ]
    return printable(f"{', '.join(medians)}; {datetime.timedelta(seconds=round(now.seconds_left))} left")
