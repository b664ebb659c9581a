"""A file's first table as it stands, whatever its columns mean."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from cgan_jax.air.readers.cells import Batch
from cgan_jax.air.readers.files import blamed, walk
from cgan_jax.air.readers.grids import grids
from cgan_jax.air.readers.header import find_header
from cgan_jax.air.readers.numbers import read_numbers
from cgan_jax.errors import UserError


def headings_of(path: Path) -> list[str]:
    """A folder has none."""
    return next((find_header(grids(file)[0]).headings for file in walk([path] if path.is_file() else [])), [])


def read_table(path: Path, is_numeric: Callable[[str], bool]) -> pd.DataFrame:
    """The cells by line and heading: numbers under the headings that are `is_numeric`, and text under the others."""
    files = walk([path])
    try:
        header = find_header(grid := grids(next(files))[0])
        batch = Batch.of((row for row in grid.rows() if row[0] > header.last_line), len(header.headings))
        columns = {
            heading: read_numbers(batch, [at])[0] if is_numeric(heading) else batch.cells(at).map(str, object)
            for at, heading in enumerate(header.headings)
        }
    except UserError as error:
        raise blamed(str(path), error) from error
    return pd.DataFrame(columns, batch.lines)
