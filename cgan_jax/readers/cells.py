"""The bytes of a text, Excel, Parquet or XML file to numbered rows of text cells."""

import csv
import datetime
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine
from bs4.dammit import UnicodeDammit

from cgan_jax.errors import UserError
from cgan_jax.readers.files import Unreadable

Row = tuple[int, list[str]]  # the line's number, and its cells
MAX_CELLS = 200_000_000  # Parquet packs far more tightly than its size tells


def sheets(content: bytes) -> list[Iterator[Row]]:
    """The rows of each sheet; only a workbook has more than one."""
    if not content.strip():
        raise Unreadable("it is empty. Export or download it again.")
    if content.startswith(b"PAR1"):
        return [_parquet(content)]
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(content)
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
    if text is None or (start := text[:2000].lstrip().lower()).count("\0") > 5:
        raise Unreadable("it is neither text, Excel nor Parquet. Save it as CSV in UTF-8.")
    if "<html" in start or start.startswith("<!doctype"):
        raise Unreadable("it is a web page, not data. Download it again with the site's export link.")
    if start.startswith(("<?xml", "<datos")):
        return [_xml(text)]
    return [_delimited(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"))]


def frame_rows(frame: pd.DataFrame, first: int = 1) -> Iterator[Row]:
    """A DataFrame as the rows of a file, so that it is cleaned as files are."""
    if not isinstance(frame.index, pd.RangeIndex) and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    header = [str(name) for name in frame.columns]
    columns = [column.astype("str").fillna("").tolist() for _, column in frame.items()]
    return enumerate(chain([header], map(list, zip(*columns, strict=True))), first)


def _delimited(lines: Iterator[str]) -> Iterator[Row]:
    # A stray quotation mark must not swallow the lines after it.
    lines = (line.replace('"', "'") if line.count('"') % 2 else line for line in lines)
    head = list(islice(lines, 200))
    sample = [line for line in head if line.strip()][-50:]
    try:
        # The comma comes last, since beside another separator it marks decimals.
        fitting = (d for d in "\t;|" if 2 * sum(len(row) > 1 for row in csv.reader(sample, delimiter=d)) > len(sample))
        yield from enumerate(csv.reader(chain(head, lines), delimiter=next(fitting, ","), skipinitialspace=True), 1)
    except csv.Error as error:
        raise Unreadable(f"it is not a table ({error}). Save it as CSV.") from error


def _parquet(content: bytes) -> Iterator[Row]:
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
            raise UserError(f"it has more than {MAX_CELLS:,} cells. Export fewer stations or columns.")
        done = 0
        for batch in file.iter_batches():
            yield from islice(frame_rows(batch.to_pandas(), done + 1), done > 0, None)
            done += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise Unreadable("it is a damaged Parquet file. Download it again.") from error


def _workbook(content: bytes) -> list[Iterator[Row]]:
    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        grids = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except python_calamine.CalamineError as error:
        raise Unreadable(f"it is not a workbook that can be opened ({error}). Save it as CSV.") from error
    return [enumerate(([_text(cell) for cell in row] for row in grid), 1) for grid in grids]


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):  # Excel keeps 24:00 as a duration
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _xml(text: str) -> Iterator[Row]:
    """Madrid's flat records as rows. A parser would be slower, and would stop at the first damaged one."""
    line = 1
    for number, record in enumerate(text.split("<Dato_Horario>")):
        if number:
            yield line, re.findall(r"<\w+(?:>([^<]*)</| ?/>)", record) or ["damaged"]
        line += record.count("\n")
