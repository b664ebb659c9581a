"""A text, Excel, Parquet or XML file, or a DataFrame, to grids of text cells."""

import datetime
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cgan_jax.data.readers.containers import delimited, madrid
from cgan_jax.data.readers.containers.cells import BATCH_ROWS, HEAD_ROWS, Batch, Grid, filled, text_table
from cgan_jax.data.readers.containers.files import File, TooLarge, Unreadable, joined
from cgan_jax.errors import Setting

MAX_CELLS = 200_000_000  # Parquet packs far more tightly than its size tells


def grids(file: File, encoding: str | None = None) -> list[Grid]:
    """One for each sheet; only a workbook has more than one."""
    first = next(file.blocks, b"")
    blocks = chain([first], file.blocks)
    if not first.strip():
        raise Unreadable("it is empty. Export or download it again.")
    if first.startswith(b"PAR1"):
        return [_in_frames(_parquet(joined(file.name, blocks)))]
    if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(joined(file.name, blocks))
    texts = delimited.decoded(blocks, encoding or delimited.encoding_of(first))
    text = next(texts, b"")
    start = text[:2000].lstrip().lower()
    if start.count(b"\0") > 5:
        raise Unreadable(
            "it is neither text, Excel nor Parquet. Save it as CSV in UTF-8, or give ", Setting("encoding"), "."
        )
    if b"<html" in start or start.startswith(b"<!doctype"):
        raise Unreadable("it is a web page, not data. Download it again with the site's export link.")
    texts = chain([text], texts)
    if start.startswith((b"<?xml", b"<datos")):
        return [Grid.of(madrid.xml_rows(joined(file.name, texts).decode()))]
    return [delimited.grid(map(madrid.with_commas, texts) if madrid.is_fixed_width(text) else texts)]


def frame_grid(frame: pd.DataFrame) -> Grid:
    """A DataFrame as the cells of a file, so that it is cleaned as files are."""
    return _in_frames(frame.iloc[start : start + BATCH_ROWS] for start in range(0, max(len(frame), 1), BATCH_ROWS))


def _in_frames(frames: Iterable[pd.DataFrame]) -> Grid:
    pieces = map(_with_index_as_columns, frames)
    first = next(pieces, pd.DataFrame())
    if first.empty:
        raise Unreadable("it has no rows. Export it again.")
    levels = range(first.columns.nlevels)
    header = [(level + 1, [str(name) for name in first.columns.get_level_values(level)]) for level in levels]

    def batches(width: int) -> Iterator[Batch]:
        yield Batch.of(header, width)
        line = len(header) + 1
        for frame in chain([first], pieces):
            yield _frame_batch(frame.iloc[:, :width], line)
            line += len(frame)

    top = _frame_batch(first.head(HEAD_ROWS), len(header) + 1)
    return Grid([*filled(header), *islice(top.rows(), HEAD_ROWS)], batches)


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if pd.api.types.is_integer_dtype(frame.index) else frame.reset_index(allow_duplicates=True)


def _frame_batch(frame: pd.DataFrame, first_line: int) -> Batch:
    columns = []
    for _, column in frame.items():
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufM"  # Arrow spells these faster
        cells = pa.array(column if is_plain else column.astype("str").where(column.notna(), ""))
        columns.append(cells.cast(pa.string()).fill_null(""))
    return Batch(text_table(columns), first_line + np.arange(len(frame)), [])


def _parquet(content: bytes) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise TooLarge(f"it has more than {MAX_CELLS:,} cells. Export fewer stations or columns.")
        for batch in file.iter_batches(BATCH_ROWS):
            # pandas would make an object of each decimal.
            kinds = [f.with_type(pa.string()) if pa.types.is_decimal(f.type) else f for f in batch.schema]
            yield batch.cast(pa.schema(kinds, batch.schema.metadata)).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise Unreadable("it is a damaged Parquet file. Download it again.") from error


def _workbook(content: bytes) -> list[Grid]:
    import python_calamine

    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except python_calamine.CalamineError as error:
        raise Unreadable(f"it is not a workbook that can be opened ({error}). Save it as CSV.") from error
    # A sheet's name is a title too, and may be all that tells the pollutant.
    named: list[list[Any]] = [[[name], *sheet] for name, sheet in zip(book.sheet_names, sheets, strict=True)]
    return [Grid.of(enumerate([_text(cell) for cell in row] for row in sheet)) for sheet in named]


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):  # Excel keeps 24:00 as a duration
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
