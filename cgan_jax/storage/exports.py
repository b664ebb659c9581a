"""Tables out: CSV or Parquet by suffix, written piece by piece, and whole or not at all."""

import contextlib
import gzip
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from cgan_jax.errors import UserError
from cgan_jax.storage.files import whole_file


def check_destination(path: Path, inputs: Iterable[str | Path], command: str) -> None:
    """Refuse before the slow part. Only a table that `command` wrote, known by its headings, is replaced."""
    if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
        raise UserError(f"--out must end in .csv, .csv.gz or .parquet, and {path.name} does not.")
    stored = (
        {"record.parquet", "epochs.csv", "rmse.csv", "scores.csv"} if path.with_name("config.json").exists() else set()
    )
    if path.name in stored or (path.exists() and any(path.resolve().is_relative_to(Path(p).resolve()) for p in inputs)):
        raise UserError(f"--out would replace {path}, which is an input. Choose another name.")
    if path.is_file() and path.stat().st_size and _written_by(path) != command:
        raise UserError(f"--out would replace {path}, which this command did not write. Choose another name.")


def _written_by(path: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, EOFError):
        is_parquet = path.suffix.lower() == ".parquet"
        match pyarrow.parquet.read_schema(path).names if is_parquet else list(pd.read_csv(path, nrows=0)):
            case ["member", "date", _] | ["season", "day_type", "h00", *_]:
                return "sample"
            case ["member", "date", "measured", _]:
                return "fill"
            case ["date", _]:
                return "inspect"
    return None


def write_table(path: Path, pieces: Iterable[pd.DataFrame]) -> int:
    """Returns the number of rows. Headings and text cells are the product's own, so none needs quoting."""
    tables = (pa.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    first, rows = next(tables), 0
    with whole_file(path) as scratch, contextlib.ExitStack() as stack:
        file = stack.enter_context(scratch.open("wb"))
        if path.suffix.lower() == ".parquet":
            writer = pyarrow.parquet.ParquetWriter(file, first.schema)
        else:
            sink = (
                stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))
                if path.suffix.lower() == ".gz"
                else file
            )
            options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
            writer = pyarrow.csv.CSVWriter(sink, first.schema, write_options=options)
        with writer:
            for table in chain([first], tables):
                writer.write_table(table)
                rows += len(table)
    return rows
