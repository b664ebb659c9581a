"""Tables out, as CSV or Parquet by suffix and piece by piece; and numbers as they are printed."""

import gzip
import math
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from cgan_jax.errors import UserError
from cgan_jax.output.files import check_place_for_data, output_file


def check_name(path: Path) -> None:
    """Refuse, before the slow part, a name that gives no format or that `write_table` would refuse."""
    if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
        raise UserError(f"`out` must end in .csv, .csv.gz or .parquet, and {path.name} does not.")
    check_place_for_data(path)


def as_text(cell: object) -> object:
    """A spreadsheet runs text that begins with = + - or @ as a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def as_csv(table: pd.DataFrame, float_format: str | None = None) -> str:
    """A result's table, in which users' text stays text."""
    guarded = _guarded(table).rename(columns=as_text)
    return guarded.to_csv(index=False, float_format=float_format, lineterminator="\n")


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    """With each cell of text as `as_text` gives it."""
    guarded = table.copy(deep=False)
    for name in _text_columns(table):
        changed = {cell: as_text(cell) for cell in table[name].dropna().unique() if as_text(cell) != cell}
        if changed:
            guarded[name] = table[name].astype(object).replace(changed)
    return guarded


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name, kind in table.dtypes.items() if kind.kind in "OU"]


def write_table(path: Path, pieces: Iterable[pd.DataFrame], overwrite: bool = False) -> int:
    """Write a table, and return its number of rows.

    Args:
        path: Its suffix gives the format.
        pieces: The rows. Users' text, such as a label, stays text in a CSV.
        overwrite: Whether a file of the user's may be replaced.
    """
    check_place_for_data(path)
    with output_file(path, overwrite) as scratch, scratch.open("wb") as file:
        return _write(file, path.suffix.lower(), pieces)


def _write(file: IO[bytes], suffix: str, pieces: Iterable[pd.DataFrame]) -> int:
    if suffix == ".parquet":
        return _write_parquet(file, pieces)
    if suffix != ".gz":
        return _write_csv(file, pieces)
    with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped:
        return _write_csv(zipped, pieces)


def _write_parquet(file: IO[bytes], pieces: Iterable[pd.DataFrame]) -> int:
    tables = map(_as_arrow, pieces)
    first, rows = next(tables), 0
    # A piece's least and greatest value let a reader skip it. Those of a categorical are slow to find, and skip none.
    ranged = [field.name for field in first.schema if not pa.types.is_dictionary(field.type)]
    with pyarrow.parquet.ParquetWriter(file, first.schema, write_statistics=ranged) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows


def _write_csv(file: IO[bytes] | gzip.GzipFile, pieces: Iterable[pd.DataFrame]) -> int:
    rows = 0
    for place, piece in enumerate(pieces):
        if not place:
            file.write(as_csv(piece.head(0)).encode())  # Arrow would quote every heading
        cells = (cell for name in _text_columns(piece) for cell in piece[name].unique())
        needs_quotes = any(re.search(r'[,"\r\n]', str(cell)) for cell in cells)
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
        pyarrow.csv.write_csv(_as_arrow(_guarded(piece)), file, options)
        rows += len(piece)
    return rows


def _as_arrow(piece: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(piece, preserve_index=False, nthreads=1)  # starting threads would take longer


def number(value: float, like: float | None = None) -> str:
    """Three significant digits of `like`, or of the value itself."""
    if not math.isfinite(value):
        return "n/a"
    size = abs(like if like is not None and math.isfinite(like) else value) or 1
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(size)))}f}"
