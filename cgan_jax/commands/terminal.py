"""Results to stdout, progress to stderr. Users' text is never taken for markup."""

import contextlib
import json
import logging
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cgan_jax.commands import flags
from cgan_jax.errors import UserError

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

    from cgan_jax.air.channel import Channel
    from cgan_jax.report import Report

T = TypeVar("T")


def printable(text: object) -> str:
    """Without the control characters by which a file could steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text))


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def say(*lines: object) -> None:
    print(*map(printable, lines), sep="\n")


def _show(table: "Table") -> None:
    from rich.console import Console  # the help starts sooner without rich

    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160).print(table)


def show_table(frame: "pd.DataFrame") -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(printable(name), overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(printable, row))
    _show(table)


def show(*blocks: "str | pd.DataFrame") -> None:
    """Lines of text, and tables between them."""
    for block in blocks:
        if isinstance(block, str):
            say(block)
        else:
            show_table(block)


def show_report(report: "Report") -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 160
    print(flags.respelled(report.text(width)))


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
        aside(f"The page was not written. {error.worded(flags.Parser().spell)} Name a folder with --out.")
    else:
        yield written


def show_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in pairs:
        table.add_row(label, printable(text))
    _show(table)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say_written(path: object, rows: int, *channels: "Channel") -> None:
    from cgan_jax.air.names import count_of, pretty_unit
    from cgan_jax.air.record import Record

    units = ", ".join({channel.quantity: pretty_unit(channel.unit) for channel in channels}.values())
    count = count_of(rows, "row")
    say(f"Wrote {count} to {path}: {Record(channels).title}; {units}; clock {channels[0].clock or 'unknown'}.")
