"""Which columns of a table hold the time."""

import functools
import re
from itertools import islice, zip_longest

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.readers.containers.files import Unreadable
from cgan_jax.readers.shapes.header import Header
from cgan_jax.readers.shapes.stamps import DATE_LIKE, has_time_of_day
from cgan_jax.readers.vocabulary import PATTERNS
from cgan_jax.records.names import plain

_BARE_TIME = re.compile(r"^\d\d?:\d\d(:\d\d)?$")
_SAMPLE_ROWS = 9


def find_time_columns(header: Header, rows: list[list[str]], named: str | None) -> list[int]:
    """One column; a date and a time; or a year, a month, a day, and perhaps an hour and a minute."""
    if named:
        return [header.named(name) for name in ([named] if named in header.headings else named.split(","))]
    if header.find(["d01", "d31"]) and len(header.headings) > 31:
        raise Unreadable("it holds daily means, a column for each day, and hourly values are needed. Export those.")
    rows = [cells for cells in rows if len(cells) >= len(header.headings)] or rows
    across = {*hour_columns(header).values()}
    candidates = [column for column in range(min(len(header.headings), 200)) if column not in across]
    cells = dict(enumerate(zip_longest(*rows, fillvalue="")))

    def mostly(pattern: re.Pattern[str], column: int) -> bool:
        written = list(islice(filter(None, map(str.strip, cells.get(column, ()))), _SAMPLE_ROWS))
        return 2 * sum(bool(pattern.search(cell)) for cell in written) > len(written)

    dated = [column for column in candidates if mostly(DATE_LIKE, column)]
    known = header.columns("time")
    parts = [header.column(role) for role in ("year", "month", "day", "hour", "minute")]
    if not {*dated} & {*known} and None not in parts[: 3 if across else 4]:
        return [column for column in parts if column is not None]
    choices = [column for column in known if column in dated] or (dated if len(dated) == 1 else known)
    if not choices:
        raise UserError(
            "it is unclear which column holds the time. Give ",
            Setting("time_column"),
            f", one of {listing(header.headings)}.",
        )
    # A column with the time of day wins over a bare date. Failing that, the time has a column of its own.
    timed = [column for column in choices if has_time_of_day(cells.get(column, ()))]
    if timed and dated:
        return timed[:1]
    hours = header.columns("hour") + [column for column in candidates if mostly(_BARE_TIME, column)]
    return [choices[0], *[column for column in hours if column != choices[0]][:1]]


def hour_columns(header: Header) -> dict[int, int]:
    """Where a row is a day: the column of each hour, from 0 to 23 or from 1 to 24. Empty for any other table."""
    columns = numbered_columns(header, "hour_heading")
    if list(columns) == [*range(1, 24), 0]:
        columns[24] = columns.pop(0)
    return dict(sorted(columns.items())) if sorted(columns) in ([*range(24)], [*range(1, 25)]) else {}


def numbered_columns(header: Header, kind: str) -> dict[int, int]:
    """The columns whose headings fit a pattern of the vocabulary, by the number in them."""
    numbers = (_number(kind, heading) for heading in header.headings)
    return {number: column for column, number in enumerate(numbers) if number is not None}


@functools.lru_cache(maxsize=2**14)
def _number(kind: str, heading: str) -> int | None:
    found = PATTERNS[kind].fullmatch(plain(heading).partition("//")[0].strip())
    if not found:
        return None
    number = int(found[found.lastindex or 0])
    if found[0].endswith(("am", "pm")):
        return number % 12 + (12 if found[0].endswith("pm") else 0)
    return number
