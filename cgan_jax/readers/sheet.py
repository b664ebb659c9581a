"""Rows of cells to a table: find the header under any titles, and recognise the network."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import pandas as pd

from cgan_jax.errors import UserError, listing
from cgan_jax.readers.cells import Row
from cgan_jax.readers.channel import Log
from cgan_jax.readers.files import Unreadable
from cgan_jax.readers.layouts import LAYOUTS, Layout
from cgan_jax.readers.stamps import DATE_LIKE
from cgan_jax.records.names import concentration_unit, key

_TIME_NAMES = {name for layout in LAYOUTS for name in layout.time.split()} | {"year", "season"}


class Sheet(NamedTuple):
    layout: Layout
    titles: list[list[str]]  # the rows above the header
    headings: list[str]
    body: pd.DataFrame  # text, by line number and column position

    def find(self, names: str) -> list[int]:
        """The columns that have one of these names, best first."""
        keys = [key(re.sub(r" \(.*\)$", "", heading)) for heading in self.headings]
        return [column for name in names.split() for column, found in enumerate(keys) if found == name]

    def first(self, names: str) -> int | None:
        return next(iter(self.find(names)), None)

    def named(self, name: str) -> int:
        """The column that the user asked for."""
        exact = [column for column, heading in enumerate(self.headings) if heading == name.strip()]
        if not (found := exact or self.find(key(name))):
            raise UserError(f"it has no column {name}. Its columns are {listing(self.headings)}.")
        return found[0]


def read_sheet(file: str, head: list[Row], rest: Iterator[Row], time_column: str | None, log: Log) -> Sheet:
    at = _header_row(head, _TIME_NAMES | {key(name) for name in (time_column or "").split(",") if name})
    header = [cell.strip() for cell in head[at][1]]
    while not header[-1]:
        header.pop()
    headings, data = header, head[at + 1 :]
    if data and not any(map(DATE_LIKE.search, data[0][1])) and _is_unit_row(data[0][1]):
        units, data = data[0][1] + [""] * len(header), data[1:]
        headings = [
            f"{h} ({u})" if concentration_unit(u) or re.search("(?i)end|utc|gmt", u) else h
            for h, u in zip(header, units, strict=False)
        ]

    keys, top = {key(heading) for heading in headings}, " ".join(" ".join(cells) for _, cells in head).lower()
    layout = next(each for each in LAYOUTS if keys >= set(each.marks.split()) and re.search(each.sign, top))
    return Sheet(layout, [cells for _, cells in head[:at]], headings, _body(file, header, chain(data, rest), log))


def _is_unit_row(cells: list[str]) -> bool:
    return any(map(concentration_unit, cells)) and not any(cell.strip().isdigit() for cell in cells)


def _header_row(head: list[Row], time_names: set[str]) -> int:
    """The widest row that names a time, or else the row above the first date."""
    dated = [any(DATE_LIKE.search(cell) for cell in cells) for _, cells in head]
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    named = [i for i, (_, cells) in enumerate(head) if not dated[i] and time_names & set(map(key, cells))]
    above = [i for i in range(len(head) - 2) if not dated[i] and dated[i + 1] and dated[i + 2] and widths[i + 1] > 1]
    if candidates := [i for i in named if widths[i] > 1] or above[:1]:
        # A title such as "Time zone,UTC" can be as wide as the header, and a row of units as near to the data.
        return max(candidates, key=lambda i: (widths[i], "utc" not in map(key, head[i][1]), any(dated[i + 1 : i + 2])))
    raise Unreadable(
        "no header names a column of times and one of values. Add one such as date,no2, separated by commas, "
        "semicolons or tabs, or give --time-column and --value-column."
    )


def _body(file: str, header: list[str], rows: Iterator[Row], log: Log) -> pd.DataFrame:
    """A row with too few or too many cells is skipped, since its values may have slid into other columns."""
    width, blocks, damaged = len(header), [], []
    while block := list(islice(rows, 50_000)):
        kept = {}
        for line, cells in block:
            if len(cells) >= width and not "".join(cells[width:]).strip():
                if cells[0] != header[0] or not header[0]:
                    kept[line] = cells[:width]
                elif [cell.strip() for cell in cells[:width]] != header:  # files joined end to end repeat it
                    raise UserError(
                        f"line {line} is another header, with other columns. Give the parts as separate files."
                    )
            elif re.search(r"\d", "".join(cells)):  # a footer has no digits
                damaged.append(f"{file} line {line}")
        blocks.append(pd.DataFrame(list(kept.values()), list(kept), range(width), dtype="str"))
    if len(damaged) > max(3, 0.2 * sum(map(len, blocks))):
        raise UserError(
            f"{len(damaged):,} rows do not have the header's {width} cells, "
            f"the first on {damaged[0].removeprefix(file + ' ')}. "
            "If decimals are marked with commas, separate the columns with semicolons."
        )
    log.name("damaged lines", damaged)
    if not sum(map(len, blocks)):
        raise Unreadable("it has a header and no rows. Export it again.")
    return pd.concat(blocks).apply(lambda column: column.str.strip())
