"""One pass over a source: each file to its grids, each grid to its tables, and each table to its segments."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from cgan_jax.air.readers.body import pieces, sort_remarks
from cgan_jax.air.readers.cells import Grid
from cgan_jax.air.readers.files import TooLarge, Unreadable, blamed, walk
from cgan_jax.air.readers.grids import frame_grid, grids
from cgan_jax.air.readers.header import Header, find_header, time_columns
from cgan_jax.air.readers.long_table import Account, Log, Names, Segment
from cgan_jax.air.readers.melting import melt
from cgan_jax.air.readers.plan import STATION_ROLES, Plan, decide
from cgan_jax.air.readers.selecting import Quantities, Selection, select
from cgan_jax.air.readers.titles import check_lines_among_values, check_new_titles
from cgan_jax.air.readers.vocabulary import says
from cgan_jax.air.readers.wanted import Wanted, by_heading
from cgan_jax.errors import UserError

FRAME = "the DataFrame"
MAX_VALUES = 100_000_000  # about 3 GB


class Table(NamedTuple):
    """Its plan is complete, and none of its values is converted yet."""

    file: str
    source: str  # as in `Account`
    plan: Plan
    selection: Selection
    lines: Counter[str]
    log: Log

    @property
    def station_heading(self) -> str:
        return next((self.plan.roles[column].text for column in self.plan.columns(*STATION_ROLES[1:])), "")


@dataclass(frozen=True)
class Contents:
    """What a source holds of what was wanted, and what else is there."""

    wanted: Wanted
    tables: list[Table]
    refused: dict[str, UserError]  # by file
    skipped: Log  # files and sheets that hold no table

    @cached_property
    def stations(self) -> list[Names | None]:
        """None stands for the tables that name none."""
        return list(dict.fromkeys(station for table in self.tables for station in table.selection.stations))

    @cached_property
    def log(self) -> Log:
        columns = dict.fromkeys(column for table in self.tables for column in table.selection.seen)
        conditions = Log(notes=[f"Only rows with {name}={self.wanted.conditions[name]} are read." for name in columns])
        return Log.joined([conditions, *(table.log for table in self.tables), self.skipped])

    def quantities(self, stations: Container) -> Quantities:
        offers = (offer for table in self.tables for group in table.selection.offers for offer in group)
        return Quantities(offer.quantity for offer in offers if offer.station in stations)

    def segments(self, names: Sequence[str], stations: Container) -> list[Segment]:
        """The long table of some quantities. Beside a direction it has the wind's speeds, which weight it."""
        segments = []
        for file, source, plan, selection, lines, _ in self.tables:
            layout, asked = plan.header.layout, list(names)
            if any(says("direction", name) or layout.calls(name, "direction") for name in names):
                speeds = {each.quantity.name for group in selection.offers for each in group}
                asked += [speed for speed in filter(layout.is_speed, speeds) if not by_heading(names, speed)]
            account = Account(file, plan.header.line, source, layout, plan.every_role(), lines, Counter())
            segments += melt(plan, selection, self.wanted, account, asked, stations)
        return segments


def scan(source: list[Path] | pd.DataFrame, wanted: Wanted) -> Contents:
    """A file that cannot be read is refused, and the others are still read. One without a table is skipped."""
    tables, refused, skipped, log, size = [], {}, {}, Log(), 0
    for file in [None] if isinstance(source, pd.DataFrame) else walk(source):
        name = file.name if file else FRAME
        try:
            own = _file(name, grids(file, wanted.options.encoding) if file else [frame_grid(source)], wanted, log)
            size += sum(len(table.selection.groups) * _values_in_a_row(table) for table in own)
            if size > MAX_VALUES:
                raise TooLarge(f"it takes the values read past the limit of {MAX_VALUES:,}. Choose fewer stations.")
            tables += own
        except TooLarge as error:
            raise blamed(name, error) from error
        except UserError as error:
            if isinstance(error, Unreadable) and file and not file.named:
                skipped[name] = error
            else:
                refused[name] = blamed(name, error)
    if skipped and not (tables or refused):
        raise blamed(*next(iter(skipped.items())))
    causes = [f"{name} ({str(error).split('. ')[0].rstrip('.')})" for name, error in skipped.items()]
    log.drop("files without hourly data", len(causes), causes, harmless=True)
    pa.default_memory_pool().release_unused()  # what parsing took, before the values need their own
    return Contents(wanted, tables, refused, log)


def _values_in_a_row(table: Table) -> int:
    return max(map(len, table.selection.offers), default=0) * len(table.plan.values[0].places)


def _file(name: str, book: list[Grid], wanted: Wanted, log: Log) -> list[Table]:
    tables, failures = [], []
    for grid in book:
        try:
            for table in _stack(name, grid, wanted, None, set()):
                tables.append(table)  # one by one, since a later one may fail
        except Unreadable as error:  # a workbook often has a sheet of notes
            failures.append((grid.sheet, error))
    if len(failures) == len(book):  # a file of which a part was taken cannot be skipped as if it held nothing
        raise UserError(str(failures[0][1])) if tables else failures[0][1]
    log.notes += [f"The sheet {sheet} of {name} was not read: {error}" for sheet, error in failures]
    return tables


def _stack(file: str, grid: Grid, wanted: Wanted, first: Header | None, above: set[tuple]) -> Iterator[Table]:
    """A grid's tables. `first` is the header of the stack's first, and `above` the series of those before."""
    header = find_header(grid, wanted.options.time_column, first)
    time = time_columns(header, wanted.options.time_column)
    rest = pieces(grid, header, time)
    top = [next(rest)]
    while not len(top[-1].values.lines):
        top.append(next(rest))
    plan = decide(file, header, time, top[-1].values, wanted)
    selection = select(chain(top, rest), plan, wanted)
    del top

    remarks = sort_remarks(selection.remarks, header, time[0], selection.rows.lines[-1])
    series = {(offer.station, offer.quantity.name) for offers in selection.offers for offer in offers}
    check_lines_among_values(remarks.among, header, time)
    if first and series & above and not plan.names_stations:
        check_new_titles(header, first)
    plan = plan.with_footer(remarks.footer)

    titles = sum(line <= header.last_line for line, _ in grid.head) + remarks.repeats
    lines = Counter({"of titles and header": titles, "of values": selection.total})
    lines.update({"damaged": len(remarks.damaged), "of the footer": len(remarks.footer)})
    log = Log()
    for reason, own in ("damaged lines", remarks.damaged), ("rows that name no quantity", selection.nameless):
        log.drop(reason, len(own), [f"{file} line {line}" for line in own])
    yield Table(file, f"{file}, sheet {grid.sheet}" if grid.sheet else file, plan, selection, lines, log)
    above |= series
    for below in selection.below:
        yield from _stack(file, below, wanted, first or header, above)
