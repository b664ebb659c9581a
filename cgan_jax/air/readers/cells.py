"""Cells in bulk: a grid, a batch of its rows as Arrow columns, and a column as its distinct texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

Row = tuple[int, list[str]]  # the line's number, and its cells
BATCH_ROWS = 50_000
HEAD_ROWS = 100


class Cells(NamedTuple):
    """A column. Tables repeat their texts, so each distinct one is interpreted once."""

    codes: np.ndarray  # each row's place in `texts`
    texts: list[str]

    def map(self, meaning: Callable[[str], Any], dtype: Any = bool) -> np.ndarray:
        return np.array([meaning(text) for text in self.texts], dtype)[self.codes]

    def distinct(self, rows: np.ndarray) -> list[str]:
        return [self.texts[code] for code in pd.unique(self.codes[rows]).tolist()]

    def filled_down(self, above: str = "") -> "Cells":
        """As merged cells are meant: an empty one repeats that above it. `above` stands over the first row."""
        if "" not in self.texts:
            return self
        last = np.maximum.accumulate(np.where(self.map(bool), np.arange(len(self.codes)), -1))
        return Cells(np.where(last < 0, len(self.texts), self.codes[last].astype(int)), [*self.texts, above])


def combinations(columns: Sequence[Cells], rows: int) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's place among the distinct rows of some columns, and those, in order of appearance."""
    codes = np.zeros(rows, np.int64)
    for column in columns:
        if len(column.texts) > 1:
            codes, _ = pd.factorize(codes * len(column.texts) + column.codes)
    examples = np.empty(codes.max(initial=-1) + 1, np.int64)
    examples[codes] = np.arange(rows)
    texts = [[column.texts[code] for code in column.codes[examples].tolist()] for column in columns]
    return codes.astype(np.int32), list(zip(*texts, strict=True)) if columns else [()]


class Batch(NamedTuple):
    """Some rows. A column is of text, unless its source has typed it as numbers or times."""

    table: pa.Table
    lines: np.ndarray
    odd: Sequence[Row] = ()  # rows with too few or too many cells, whose values may have slid into other columns

    @classmethod
    def of(cls, rows: Iterable[Row], width: int) -> "Batch":
        lines, regular, odd = [], [], []
        for line, cells in rows:
            if len(cells) == width or filled_width(cells) <= width < len(cells):
                lines.append(line)
                regular.append(cells[:width])
            else:
                odd.append((line, cells))
        columns = zip(*regular, strict=True) if regular else [()] * width
        return cls(as_table([pa.array(column, pa.string()) for column in columns]), np.array(lines, int), odd)

    def cells(self, *columns: int) -> Cells:
        """Several columns follow one another."""
        chunks = [chunk for column in columns for chunk in self.table.column(column).chunks]
        stored = [_stored(chunk) for chunk in chunks]
        if len({each.type for each in stored}) != 1:
            stored = [each.cast(pa.string()) for each in stored] or [pa.array([], pa.string())]
        coded = pa.concat_arrays(stored).dictionary_encode("encode")
        codes = coded.indices.to_numpy().astype(np.min_scalar_type(-len(coded.dictionary) - 1))
        pieces = zip(chunks, np.split(codes, np.cumsum(list(map(len, stored[:-1])), dtype=int)), strict=False)
        codes = np.concatenate([codes[:0], *(_for_each_row(chunk, own) for chunk, own in pieces)])
        return Cells(codes, [text.strip() for text in _texts(coded.dictionary)])

    def where(self, keep: np.ndarray) -> "Batch":
        first, count = int(keep.argmax()) if len(keep) else 0, int(keep.sum())
        is_one_stretch = keep[first : first + count].all()  # as below a header; it needs no copy
        return Batch(self.table.slice(first, count) if is_one_stretch else self.table.filter(keep), self.lines[keep])

    def rows(self) -> Iterator[Row]:
        """Regular and odd, without the empty ones."""
        regular = map(list, zip(*map(_texts, self.table.columns), strict=True))
        return filled(merge(zip(self.lines.tolist(), regular, strict=True), self.odd))


class Grid(NamedTuple):
    """A sheet of cells, not yet understood. It can be read once."""

    head: list[Row]  # the first rows that are not empty
    batches: Callable[[int], Iterator[Batch]]  # all rows, in a given number of columns
    separator: str = ""
    sheet: str = ""  # its name, in a workbook of several

    @classmethod
    def of(cls, rows: Iterable[Row], separator: str = "", sheet: str = "") -> "Grid":
        rest = filled(rows)
        head = list(islice(rest, HEAD_ROWS))

        def batches(width: int) -> Iterator[Batch]:
            yield Batch.of([*head, *islice(rest, BATCH_ROWS)], width)
            while more := list(islice(rest, BATCH_ROWS)):
                yield Batch.of(more, width)

        return cls(head, batches, separator, sheet)

    def rows(self) -> Iterator[Row]:
        """Every row that is not empty."""
        for batch in self.batches(max((len(cells) for _, cells in self.head), default=1)):
            yield from batch.rows()


def as_table(columns: Sequence[pa.Array]) -> pa.Table:
    return pa.table(list(columns), names=[str(place) for place in range(len(columns))])


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


def filled_width(cells: list[str]) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _stored(chunk: pa.Array) -> pa.Array:
    """Its distinct cells, its runs, or else its cells."""
    if isinstance(chunk, pa.DictionaryArray):
        return chunk.dictionary
    return chunk.values if isinstance(chunk, pa.RunEndEncodedArray) else chunk


def _for_each_row(chunk: pa.Array, codes: np.ndarray) -> np.ndarray:
    """From the codes of what it stores."""
    if isinstance(chunk, pa.DictionaryArray):
        return codes[chunk.indices.to_numpy()]
    if isinstance(chunk, pa.RunEndEncodedArray):
        return codes.repeat(np.diff(chunk.run_ends.to_numpy(), prepend=0))
    return codes


def _texts(cells: pa.Array) -> list[str]:
    return [text or "" for text in cells.cast(pa.string()).to_pylist()]
