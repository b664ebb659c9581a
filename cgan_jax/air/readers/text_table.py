"""Any one table as text, whatever its columns mean."""

from pathlib import Path

import pandas as pd

from cgan_jax.air.readers.containers.cells import Cells, RowBatch
from cgan_jax.air.readers.containers.files import Unreadable, blaming, walk
from cgan_jax.air.readers.containers.formats import grids
from cgan_jax.air.readers.shapes.numbers import Marks, read_numbers
from cgan_jax.air.readers.shapes.sheets import find_header


def headings_of(path: Path) -> list[str]:
    """Those of a file's first table. A folder has none."""
    for file in walk([path] if path.is_file() else []):
        return find_header(grids(file)[0], None).headings
    return []


def read_table(path: Path) -> pd.DataFrame:
    """The cells by line number and heading."""
    with blaming(str(path)):
        for file in walk([path]):
            grid = grids(file)[0]
            header = find_header(grid, None)
            batch = RowBatch.joined(list(grid.batches(len(header.headings))))
            body = batch.table.to_pandas().set_axis(batch.lines).loc[header.last_line + 1 :]
            body = body.apply(lambda column: column.str.strip())
            return body[(body != "").any(axis=1)].set_axis(header.headings, axis=1)
        raise Unreadable("it cannot be opened.")


def parse_numbers(cells: pd.Series) -> pd.Series:
    places, texts = cells.factorize()
    return pd.Series(read_numbers(Cells(places, list(texts)), Marks()).values, cells.index)
