"""A grid's rows below a header: those of values, the remarks among them, and any further tables stacked below."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgan_jax.air.names import is_pollutant
from cgan_jax.air.readers.cells import Batch, Grid, Row
from cgan_jax.air.readers.files import Unreadable
from cgan_jax.air.readers.header import TIME_NAMES, Header, is_all_words, is_dated, short_key
from cgan_jax.air.readers.numbers import is_number
from cgan_jax.errors import UserError

MAX_DAMAGE = 0.2
MANY_LINES = 10_000  # after which a damaged file is refused without being read to its end
# In the time's column, a cell may be a time if it has the digits of a date, and is no sentence.
_MAY_BE_TIME = r"\d{4}|^\W*\d[\W\d]*$|\d[-/.]\w+[-/.]\d|\d[- ]?[A-Za-z]{3,}[- ,]*\d|[a-z]{2} \d\d?,? \d"
_SENTENCE = r"^\W*(?:[[:alpha:]]{2,}[^[:alnum:]]+){2}[[:alpha:]]|(?:[[:alpha:]]{2,}[^[:alpha:]]+){4}[[:alpha:]]"


class Piece(NamedTuple):
    """A stretch of a table."""

    values: Batch
    remarks: list[Row]  # every other line that is not empty
    below: Iterator[Grid] = iter(())  # after its last: the tables that follow


class Remarks(NamedTuple):
    """A table's lines that hold no values, by their kind."""

    repeats: int  # of the header, as in files that were joined end to end
    damaged: list[int]  # those among the values, and those that look like values
    among: list[Row]  # the words among the values
    footer: list[Row]


def pieces(grid: Grid, header: Header, time: list[int]) -> Iterator[Piece]:
    """A table's rows, up to the next header."""
    batches = grid.batches(len(header.headings))
    count, damaged = 0, []
    for whole in batches:
        piece = _parted(whole, header, time)
        if (end := _end(piece, header, time[0])) is not None:
            later = (row for batch in chain([whole], batches) for row in batch.rows() if row[0] > end)
            footer, below = _tables_in(later, header, time[0])
            remarks = [row for row in piece.remarks if row[0] <= end] + footer
            stack = (Grid.of(rows, grid.separator, grid.sheet) for rows in below)
            piece = Piece(piece.values.where(piece.values.lines <= end), remarks, stack)
        count += len(piece.values.lines)
        damaged += [line for line, cells in piece.remarks if _is_like_values(cells, time[0])]
        if len(damaged) > MANY_LINES:
            _check_damage(damaged, count, header)
        yield piece
        if end is not None:
            break
    _check_damage(damaged, count, header)
    if not count:
        raise Unreadable("it has a header and no rows. Export it again.")


def sort_remarks(remarks: Sequence[Row], header: Header, time: int, last_line: int) -> Remarks:
    """`last_line` is that of the table's last values."""
    others = [row for row in remarks if not _repeats(row[1], header)]
    damaged = [line for line, cells in others if line < last_line or _is_like_values(cells, time)]
    among = [(line, cells) for line, cells in others if line < last_line and not _has_values(cells, time)]
    footer = [(line, cells) for line, cells in others if line > last_line and not _is_like_values(cells, time)]
    return Remarks(len(remarks) - len(others), damaged, among, footer)


def _parted(batch: Batch, header: Header, time: list[int]) -> Piece:
    is_body, times = batch.lines > header.last_line, batch.table.column(time[0])
    if pa.types.is_string(times.type):
        distinct = pc.unique(times)
        may_be_time, is_sentence = (pc.match_substring_regex(distinct, each) for each in (_MAY_BE_TIME, _SENTENCE))
        undated = pc.is_in(times, distinct.filter(pc.or_(pc.invert(may_be_time), is_sentence))).to_numpy()
    else:
        undated = times.is_null().to_numpy()
    undated = undated & is_body
    if undated.any() and time[1:]:  # the date may stand on each day's first row alone
        undated &= batch.cells(time[0]).map(bool) | ~batch.cells(time[1]).map(lambda text: any(map(str.isdigit, text)))
    odd = [row for row in batch.odd if row[0] > header.last_line]
    remarks = list(batch.where(undated)._replace(odd=odd).rows()) if odd or undated.any() else []
    return Piece(batch.where(is_body & ~undated), remarks)


def _end(piece: Piece, header: Header, time: int) -> int | None:
    """The last line of this table, if another header follows. Files joined end to end just repeat this one."""
    for _, group in groupby(piece.remarks, lambda row: int(np.searchsorted(piece.values.lines, row[0]))):
        between = list(group)
        is_repeat = len(between) == 1 and _repeats(between[0][1], header)
        if not is_repeat and any(_is_header(cells, header, time) for _, cells in between):
            return between[0][0] - 1
    return None


def _tables_in(rows: Iterator[Row], header: Header, time: int) -> tuple[list[Row], Iterator[list[Row]]]:
    """These rows as a footer, if they have no values; or else as tables, each with its titles and header."""
    stretches = (list(group) for _, group in groupby(rows, lambda row: _has_values(row[1], time)))
    words, values = next(stretches), next(stretches, None)

    def tables() -> Iterator[list[Row]]:
        table = words + (values or [])
        for stretch in stretches:
            below = [] if _has_values(stretch[0][1], time) else next(stretches, [])
            if below and any(_is_header(cells, header, time) for _, cells in stretch):
                yield table
                table = []
            table += stretch + below
        yield table

    return ([], tables()) if values else (words, iter(()))


def _repeats(cells: list[str], header: Header) -> bool:
    return [cell.strip().lstrip("\ufeff") for cell in cells[: len(header.headings)]] == header.headings


def _is_header(cells: list[str], header: Header, time: int) -> bool:
    """It has this table's heading of the time; or only words, and one of them is known as a heading."""
    written = [cell.strip() for cell in cells if cell.strip()]
    if header.headings[time] in written:
        return len(written) > 1 and not is_dated(cells)
    if not header.headings[time] and not "".join(cells[time : time + 1]).strip():
        return is_all_words(cells)
    is_known = (short_key(cell) in TIME_NAMES or is_pollutant(cell) or cell in header.headings for cell in written)
    return len(written) > 1 and is_all_words(cells) and any(is_known)


def _is_like_values(cells: list[str], time: int) -> bool:
    return any(is_number(cell) or (is_dated([cell]) and len(cell.split()) < 4) for cell in cells[time : time + 1])


def _has_values(cells: list[str], time: int) -> bool:
    """A title such as 'From,2019-01-01' has a date, and no number beside it."""
    return _is_like_values(cells, time) or (is_dated(cells) and any(map(is_number, cells)))


def _check_damage(damaged: list[int], count: int, header: Header) -> None:
    if len(damaged) > max(3, MAX_DAMAGE * count):
        way_out = "Give every column a heading, and every row a cell under each."
        if header.separator == ",":
            way_out += " If decimals are marked with commas, separate the columns with semicolons."
        raise UserError(
            f"{len(damaged):,} rows do not have the header's {len(header.headings)} cells, the first on line "
            f"{damaged[0]}. {way_out}"
        )
