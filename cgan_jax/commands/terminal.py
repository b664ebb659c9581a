"""Results to stdout, progress to stderr. Users' text is never taken for markup."""

import contextlib
import datetime
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bar
from rich.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from cgan_jax.records.record import Record
    from cgan_jax.training.chunks import Progress

LOG_SECONDS = 20


def printable(text: object) -> str:
    """Without the control characters by which a file could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text))


def say(*lines: object) -> None:
    print(*map(printable, lines), sep="\n")


def _show(table: Table) -> None:
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160).print(table)


def show_table(frame: "pd.DataFrame") -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(printable(name), overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(printable, row))
    _show(table)


def show_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in pairs:
        table.add_row(label, printable(text))
    _show(table)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say_written(path: object, rows: int, record: "Record") -> None:
    from cgan_jax.records.names import pretty_unit

    say(
        f"Wrote {rows:,} rows to {path}: {record.title}; {pretty_unit(record.unit)}; clock {record.clock or 'unknown'}."
    )


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal; in a log, a line now and then."""
    console, due = Console(stderr=True), 0.0
    bar = Bar(
        BarColumn(15), TaskProgressColumn(), TextColumn("{task.description}"), console=console, refresh_per_second=2
    )
    task = bar.add_task("")

    def update(now: "Progress") -> None:
        nonlocal due
        left = datetime.timedelta(seconds=round(now.seconds_left))
        text = f"loss G {now.loss_g:.3g}, D {now.loss_d:.3g}; RMSE {now.rmse:.3g}; {left} left"
        if console.is_terminal:
            bar.update(task, completed=now.done, total=now.total, description=text)
            (bar.stop if now.done == now.total else bar.start)()
        elif time.monotonic() > due or now.done == now.total:
            print(f"{now.done / now.total:4.0%}  {text}", file=sys.stderr, flush=True)
            due = time.monotonic() + LOG_SECONDS

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
