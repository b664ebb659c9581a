"""A grid to its tables, each a header and batches of rows. Most grids have one; some stack several."""

import re
from collections.abc import Iterator
from itertools import chain, groupby

import numpy as np
import pyarrow.compute as pc

from cgan_jax.errors import UserError
from cgan_jax.readers.containers.cells import Batch, Grid, Row
from cgan_jax.readers.containers.files import Unreadable
from cgan_jax.readers.shapes.header import Header, find_header, has_no_values, is_dated
from cgan_jax.readers.shapes.numbers import is_number
from cgan_jax.readers.shapes.time_columns import find_time_columns

# In the time's column: no digit, or a sentence.
_NO_TIME = r"^\D*$|^\W*(?:[[:alpha:]]{2,}[^[:alnum:]]+){2}[[:alpha:]]|(?:[[:alpha:]]{2,}[^[:alpha:]]+){4}[[:alpha:]]"
_NO_ROWS = "it has a header and no rows. Export it again."
MAX_DAMAGE = 0.2
MANY_LINES = 10_000  # after which a damaged file is refused without being read to its end


class Sheet:
    """One table. Its `remarks` and `damaged` lines are known once its batches have been read."""

    def __init__(self, grid: Grid, time_column: str | None) -> None:
        self.header: Header = find_header(grid.head, time_column)
        self.separator = grid.separator
        self.first_rows = [row for row in grid.head if row[0] > self.header.last_line]
        if not self.first_rows:
            raise Unreadable(_NO_ROWS)
        self.time_columns = find_time_columns(self.header, [cells for _, cells in self.first_rows], time_column)
        self.remarks: list[Row] = []
        self.damaged: list[int] = []
        self._below: Iterator[Row] = iter(())
        self._batches = grid.batches(len(self.header.headings))

    def batches(self) -> Iterator[Batch]:
        """The rows of values, up to the next header."""
        count = last_line = 0
        for whole in self._batches:
            batch, remarks = self._without_remarks(whole)
            if (end := self._end(batch, remarks)) is not None:
                later = chain(whole.rows(), (row for more in self._batches for row in more.rows()))
                self._below = (row for row in later if row[0] > end)
                batch, remarks = batch.where(batch.lines <= end), [row for row in remarks if row[0] <= end]
            self.remarks += [row for row in remarks if not self._repeats_the_header(row[1])]
            self.damaged += [line for line, cells in remarks if self._is_like_values(cells)]
            if len(self.damaged) > MANY_LINES:
                self._check_damage(count + len(batch.lines))
            if len(batch.lines):
                count, last_line = count + len(batch.lines), batch.lines[-1]
                yield batch
            if end is not None:
                break
        self._check_damage(count)
        if not count:
            raise Unreadable(_NO_ROWS)
        # Other lines among the values, as a logger writes them, are named too, but never make it refuse the file.
        among = [line for line, cells in self.remarks if line < last_line and re.search(r"\d", "".join(cells))]
        self.damaged = sorted({*self.damaged, *among})

    def _without_remarks(self, batch: Batch) -> tuple[Batch, list[Row]]:
        is_body = batch.lines > self.header.last_line
        times = batch.table.column(self.time_columns[0])
        distinct = pc.unique(times)
        no_times = distinct.filter(pc.match_substring_regex(distinct, _NO_TIME))
        undated = is_body & pc.is_in(times, no_times).to_numpy()
        remarks = [row for row in batch.odd if row[0] > self.header.last_line and any(map(str.strip, row[1]))]
        dated_above = []
        for line, cells in batch._replace(odd=[]).where(undated).rows() if undated.any() else ():
            date, *time = (cells[column].strip() for column in self.time_columns)
            if not date and re.search(r"\d", "".join(time)):  # the date may stand on each day's first row alone
                dated_above.append(line)
            else:
                remarks.append((line, cells))
        keep = is_body & (~undated | np.isin(batch.lines, dated_above))
        return batch._replace(odd=[]).where(keep), sorted(remarks)

    def _repeats_the_header(self, cells: list[str]) -> bool:
        headings = self.header.headings
        return [cell.strip().lstrip("\ufeff") for cell in cells[: len(headings)]] == headings

    def _is_header(self, cells: list[str]) -> bool:
        if time_heading := self.header.headings[self.time_columns[0]]:
            return time_heading in map(str.strip, cells) and sum(map(bool, cells)) > 1 and not is_dated(cells)
        return not "".join(cells[self.time_columns[0] :][:1]).strip() and has_no_values(cells)

    def _end(self, batch: Batch, remarks: list[Row]) -> int | None:
        """The last line of this table's values, if another header follows. Files joined end to end just repeat it."""
        for _, group in groupby(remarks, lambda row: np.searchsorted(batch.lines, row[0])):
            between = list(group)
            is_repeat = len(between) == 1 and self._repeats_the_header(between[0][1])
            if not is_repeat and any(self._is_header(cells) for _, cells in between):
                return between[0][0] - 1
        return None

    def tables_below(self) -> Iterator[list[Row]]:
        """The rows of each further table: its titles and header, and its values."""
        table: list[Row] = []
        for are_values, group in groupby(self._below, lambda row: self._has_values(row[1])):
            rows = list(group)
            if not are_values and any(self._is_header(cells) for _, cells in rows):
                yield from [table] if table else []
                table = []
            table += rows
        if any(self._has_values(cells) for _, cells in table):
            yield table

    def _has_values(self, cells: list[str]) -> bool:
        """A title such as 'From,2019-01-01' has a date, and no number beside it."""
        return self._is_like_values(cells) or (is_dated(cells) and any(map(is_number, cells)))

    def _check_damage(self, count: int) -> None:
        if len(self.damaged) > max(3, MAX_DAMAGE * count):
            raise UserError(
                f"{len(self.damaged):,} rows do not have the header's {len(self.header.headings)} cells, the first on "
                f"line {self.damaged[0]}. If decimals are marked with commas, separate the columns with semicolons."
            )

    def _is_like_values(self, cells: list[str]) -> bool:
        times = cells[self.time_columns[0] :][:1]
        return any(is_number(time) or (is_dated([time]) and len(time.split()) < 4) for time in times)


def sheets(grid: Grid, time_column: str | None) -> Iterator[Sheet]:
    """Each one's batches must be read before the next is asked for."""
    first = Sheet(grid, time_column)
    yield first
    for rows in first.tables_below():
        sheet = Sheet(Grid.of(rows, grid.separator), time_column)
        sheet.header.earlier_titles = first.header.above
        yield sheet
