"""Text cells in bulk: batches of rows as columns, and a column as its distinct texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

Row = tuple[int, list[str]]  # the line's number, and its cells
BATCH_ROWS = 50_000
HEAD_ROWS = 100


class Cells(NamedTuple):
    """A column. Tables repeat their texts, so each distinct one is interpreted once."""

    places: Int[np.ndarray, " rows"]  # in `texts`
    texts: list[str]

    @classmethod
    def of(cls, *columns: pa.ChunkedArray) -> "Cells":
        """Several columns follow one another."""
        encoded = pa.concat_arrays([chunk for column in columns for chunk in column.chunks]).dictionary_encode()
        return cls(encoded.indices.to_numpy(), [text.strip() for text in encoded.dictionary.to_pylist()])

    def map(self, meaning: Callable[[str], Any], dtype: Any) -> np.ndarray:
        return np.array([meaning(text) for text in self.texts], dtype)[self.places]

    def take(self, rows: np.ndarray) -> "Cells":
        """Those rows, with only the texts that they have."""
        places, used = pd.factorize(self.places[rows])
        return Cells(places, [self.texts[place] for place in used.tolist()])

    def filled_down(self, above: str = "") -> "Cells":
        """As merged cells are meant: an empty one repeats that above it. `above` stands over the first row."""
        if "" not in self.texts:
            return self
        last_filled = np.maximum.accumulate(np.where(self.map(bool, bool), np.arange(len(self.places)), -1))
        places = np.where(last_filled < 0, len(self.texts), self.places[last_filled])
        return Cells(places, [*self.texts, above])

    def text(self, row: int) -> str:
        return self.texts[self.places[row]]


def combinations(columns: Sequence[Cells], rows: int) -> tuple[Int[np.ndarray, " rows"], list[tuple[str, ...]]]:
    """The distinct rows of some columns, in order of appearance, and each row's place among them."""
    places = np.zeros(rows, np.int64)
    for column in columns:
        places, _ = pd.factorize(places * len(column.texts) + column.places)
    examples = np.empty(places.max(initial=-1) + 1, np.int64)
    examples[places] = np.arange(rows)
    texts = [[column.texts[place] for place in column.places[examples].tolist()] for column in columns]
    return places, list(zip(*texts, strict=True)) if columns else [()]


class RowBatch(NamedTuple):
    """Some of a table's rows."""

    table: pa.Table  # of strings
    lines: Int[np.ndarray, " rows"]
    odd: list[Row]  # the rows with another number of cells

    @classmethod
    def of(cls, rows: Iterable[Row], width: int) -> "RowBatch":
        """A row with too few or too many cells is odd, since its values may have slid into other columns."""
        lines, regular, odd = [], [], []
        for line, cells in rows:
            if len(cells) >= width and not "".join(cells[width:]).strip():
                lines.append(line)
                regular.append(cells[:width])
            else:
                odd.append((line, cells))
        columns = zip(*regular, strict=True) if regular else [()] * width
        return cls(text_table([pa.array(column, pa.string()) for column in columns]), np.array(lines, int), odd)

    @classmethod
    def joined(cls, batches: Sequence["RowBatch"]) -> "RowBatch":
        """Their rows, in the order of the lines."""
        table = pa.concat_tables([batch.table for batch in batches])
        lines = np.concatenate([batch.lines for batch in batches])
        if (np.diff(lines) < 0).any():
            order = lines.argsort()
            table, lines = table.take(order), lines[order]
        return cls(table, lines, [row for batch in batches for row in batch.odd])

    def cells(self, *columns: int) -> Cells:
        return Cells.of(*(self.table.column(column) for column in columns))

    def where(self, keep: Bool[np.ndarray, " rows"]) -> "RowBatch":
        first, count = int(keep.argmax()) if len(keep) else 0, int(keep.sum())
        is_one_stretch = keep[first : first + count].all()  # as below a header; it needs no copy
        table = self.table.slice(first, count) if is_one_stretch else self.table.filter(keep)
        return RowBatch(table, self.lines[keep], self.odd)

    def rows(self) -> Iterator[Row]:
        """Regular and odd, without the empty ones."""
        batch = self.where(np.any([pc.not_equal(column, "").to_numpy() for column in self.table.columns], axis=0))
        regular = zip(*(column.to_pylist() for column in batch.table.columns), strict=True)
        return filled(merge(zip(batch.lines.tolist(), map(list, regular), strict=True), self.odd))


def text_table(columns: Sequence[pa.Array]) -> pa.Table:
    return pa.table(list(columns), names=[str(place) for place in range(len(columns))])


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


class Grid(NamedTuple):
    """A sheet of cells, not yet understood. It can be read once."""

    head: list[Row]  # the first rows that are not empty
    batches: Callable[[int], Iterator[RowBatch]]  # all rows, those of the head too, in a given number of columns
    separator: str = ""

    @classmethod
    def of(cls, rows: Iterable[Row], separator: str = "") -> "Grid":
        rest = filled(rows)
        head = list(islice(rest, HEAD_ROWS))

        def batches(width: int) -> Iterator[RowBatch]:
            yield RowBatch.of([*head, *islice(rest, BATCH_ROWS)], width)
            while more := list(islice(rest, BATCH_ROWS)):
                yield RowBatch.of(more, width)

        return cls(head, batches, separator)

    def rows(self) -> Iterator[Row]:
        """Every row that is not empty."""
        for batch in self.batches(max((len(cells) for _, cells in self.head), default=1)):
            yield from batch.rows()
