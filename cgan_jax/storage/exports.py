"""Tables out: CSV or Parquet by suffix, written piece by piece, and whole or not at all."""

import contextlib
import filecmp
import gzip
import io
import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from cgan_jax.errors import Setting, UserError
from cgan_jax.records.calendar import CLASSES, HOUR_COLUMNS
from cgan_jax.records.joint import JointRecord
from cgan_jax.storage.files import whole_file

_CSV = pyarrow.csv.WriteOptions(quoting_style="none", include_header=False)  # Arrow would quote the headings
_WORKDIR_TABLES = re.compile(r"(record(-\d+)?|covariates)\.parquet|(epochs|rmse|scores)\.csv")
_DAY_HEADINGS = ["season", "day_type", *HOUR_COLUMNS]
_ROWS_TO_RECOGNISE = 2400


def check_destination(path: Path, inputs: Iterable[str | Path], command: str) -> None:
    """Refuse before the slow part. An earlier table of `command` may be replaced, and no other file."""
    check_name(path, inputs)
    if _has_content(path) and _written_by(path) != command:
        raise UserError(
            Setting("out"), f" would replace {path}, which this command did not write. Choose another name."
        )


def check_name(path: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse a name that gives no format, or that is one of the `inputs`, lies among them, or is a workdir's."""
    if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
        raise UserError(Setting("out"), f" must end in .csv, .csv.gz or .parquet, and {path.name} does not.")
    is_stored = _WORKDIR_TABLES.fullmatch(path.name) and path.with_name("config.json").exists()
    is_input = path.exists() and any(path.resolve().is_relative_to(Path(p).expanduser().resolve()) for p in inputs)
    if is_stored or is_input:
        raise UserError(Setting("out"), f" would replace {path}, which is an input. Choose another name.")


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _written_by(path: Path) -> str | None:
    """Headings are not enough, since users keep their own tables in these layouts: the rows must be as ours too."""
    try:
        table = _first_rows(path)
    except (OSError, ValueError, EOFError, StopIteration):
        return None
    if table is None or not table.num_rows:
        return None
    headings, rows = table.column_names, table.to_pandas()
    if headings[:2] == _DAY_HEADINGS[:2] and len(headings) >= len(_DAY_HEADINGS):
        classes = set(zip(rows.iloc[:, 0], rows.iloc[:, 1], strict=True))
        return "sample" if classes <= set(CLASSES) and rows.notna().all(axis=None) else None
    if headings[:2] != ["member", "date"] or len(headings) < 3 or not _is_whole_days(rows.iloc[:, 1]):
        return None
    if rows.iloc[0, 0] != 0:
        return None
    if headings[2] == "measured":
        return "fill"
    return "sample" if rows.notna().all(axis=None) else None


def _first_rows(path: Path) -> pa.Table | None:
    """None for a CSV that we would have spelt otherwise, as one that a spreadsheet or pandas has saved."""
    if path.suffix.lower() == ".parquet":
        with pyarrow.parquet.ParquetFile(path) as file:
            return pa.Table.from_batches([next(file.iter_batches(_ROWS_TO_RECOGNISE))])
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        content = b"".join(islice(stream, 1 + _ROWS_TO_RECOGNISE))
    content = re.sub(rb",-0(?=[,\n])", b",0", content)  # among whole numbers, its sign would not be read
    table = pyarrow.csv.read_csv(io.BytesIO(content))
    pyarrow.csv.write_csv(table, rewritten := io.BytesIO(), _CSV)
    return table if _heading_line(table) + rewritten.getvalue() == content else None


def _heading_line(table: pa.Table) -> bytes:
    return ",".join(table.column_names).encode() + b"\n"


def _is_whole_days(dates: pd.Series) -> bool:
    if not pd.api.types.is_datetime64_dtype(dates) or len(dates) % 24:
        return False
    hours = (dates - dates.dt.normalize()) / pd.Timedelta(hours=1)
    return bool((hours == np.arange(len(dates)) % 24).all())


def measured_table(data: JointRecord) -> pd.DataFrame:
    """`date`, and a column for each pollutant and covariate."""
    table = data.to_frame()
    if data.covariates:
        for name, hours in data.covariates.values.items():
            # No quoting is needed, and no spreadsheet takes it for a formula.
            heading = re.sub(r"[^\w.]+", "_", str(name)).strip("_.")
            table.insert(len(table.columns), heading, hours, allow_duplicates=True)
    return table.reset_index()


def write_table(path: Path, pieces: Iterable[pd.DataFrame], overwrite: bool = True) -> int:
    """Write a table, and return its number of rows.

    Args:
        path: Its suffix gives the format.
        pieces: The rows. Headings and text cells are the product's own, so none needs quoting.
        overwrite: Whether a file with other content may be replaced.
    """
    with whole_file(path) as scratch:
        with scratch.open("wb") as file:
            rows = _write(file, path.suffix.lower(), pieces)
        if not overwrite and _has_content(path) and not filecmp.cmp(scratch, path, shallow=False):
            raise UserError(
                f"{path} exists, with other content. Choose another name, or replace it with ",
                Setting("overwrite", True),
                ".",
            )
    return rows


def _write(file: IO[bytes], suffix: str, pieces: Iterable[pd.DataFrame]) -> int:
    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    first, rows = next(tables), 0
    with contextlib.ExitStack() as stack:
        sink = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0)) if suffix == ".gz" else file
        if suffix == ".parquet":
            writer = pyarrow.parquet.ParquetWriter(sink, first.schema)
        else:
            sink.write(_heading_line(first))
            writer = pyarrow.csv.CSVWriter(sink, first.schema, write_options=_CSV)
        with writer:
            for table in chain([first], tables):
                writer.write_table(table)
                rows += len(table)
    return rows
