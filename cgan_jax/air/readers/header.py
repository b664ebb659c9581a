"""Find a table's header among a grid's first rows, and the columns of its time."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, takewhile, zip_longest

from cgan_jax.air.names import concentration_unit, find_pollutant, key, plain
from cgan_jax.air.readers import madrid
from cgan_jax.air.readers.cells import Grid, Row, filled_width
from cgan_jax.air.readers.files import Unreadable
from cgan_jax.air.readers.numbers import is_missing, is_number
from cgan_jax.air.readers.times import DATE_LIKE, has_time_of_day
from cgan_jax.air.readers.vocabulary import LAYOUTS, PATTERNS, PLAIN, Layout, says
from cgan_jax.errors import UserError, listing

MAX_HEADER_ROWS = 12
LAYOUT_ROWS = 5  # of values, in which a network's sign is looked for
TIME_NAMES = {name for layout in LAYOUTS for role in ("time", "year") for name in layout.columns[role]}
TIME_NAMES |= {"season", "h00"}  # of a table of days
# No Western word has four such signs in a row, but Chinese, Cyrillic or Korean text read as Western does.
_GARBLED = re.compile("[\x80-\xff€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{4}")
_BARE_TIME = re.compile(r"^\d\d?:\d\d(:\d\d)?$")


@dataclass(frozen=True)
class Header:
    """The rows above a table's first values."""

    above: list[Row]
    line: int  # of the headings: the row that names the time
    headings: list[str]
    below: list[Row]
    sample: list[list[str]]  # the first rows of values
    separator: str
    first: "Header | None" = None  # that of the first table, in a stack of several

    @property
    def last_line(self) -> int:
        return self.below[-1][0] if self.below else self.line

    @property
    def earlier(self) -> list[Row]:
        """The titles of the first table, which may hold for those below it."""
        return self.first.above if self.first else []

    @functools.cached_property
    def layout(self) -> Layout:
        rows = [*(cells for _, cells in self.above), self.headings, *(cells for _, cells in self.below)]
        top = " ".join(" ".join(cells) for cells in rows + self.sample[:LAYOUT_ROWS]).lower()
        return next(
            each for each in LAYOUTS if self._keys.keys() >= {*each.marks.split()} and re.search(each.sign, top)
        )

    @functools.cached_property
    def _keys(self) -> dict[str, list[int]]:
        columns = defaultdict(list)
        for column, heading in enumerate(self.headings):
            columns[short_key(heading)].append(column)
        return columns

    @functools.cached_property
    def hours(self) -> dict[int, int]:
        """Where a row is a day: the column of each hour, from 0 to 23 or from 1 to 24. Empty for any other table."""
        columns = self.numbered("hour_heading")
        if list(columns) == [*range(1, 24), 0]:
            columns[24] = columns.pop(0)
        return dict(sorted(columns.items())) if sorted(columns) in ([*range(24)], [*range(1, 25)]) else {}

    def numbered(self, kind: str) -> dict[int, int]:
        """The columns whose headings fit a pattern of the vocabulary, by the number in them."""
        numbers = (_number(kind, heading) for heading in self.headings)
        return {number: column for column, number in enumerate(numbers) if number is not None}

    def find(self, keys: Iterable[str]) -> list[int]:
        return [column for each in keys for column in self._keys.get(each, ())]

    def columns(self, *roles: str) -> list[int]:
        """The columns that have one of these roles in the layout, best first."""
        return self.find(name for role in roles for name in self.layout.columns[role])

    def matching(self, name: str) -> list[int]:
        """The columns that a user may mean by a name."""
        exact = [column for column, heading in enumerate(self.headings) if heading == name.strip()]
        loose = [column for column, heading in enumerate(self.headings) if key(heading) == key(name)]
        return exact or loose or self.find([key(name)])

    def named(self, name: str) -> int:
        if not (found := self.matching(name)):
            raise UserError(f"it has no column {name}. Its columns are {listing(self.headings)}.")
        return found[0]


def find_header(grid: Grid, time_column: str | None = None, first: Header | None = None) -> Header:
    head = [(line, list(map(str.strip, cells))) for line, cells in grid.head]
    rows = [cells for _, cells in head]
    if headings := madrid.headings(head):
        at = next(at for at, cells in enumerate(rows) if cells[0].startswith("28"))
        return Header(head[:at], head[at][0] - 1, headings, [], rows[at:], grid.separator)
    _check_legible(rows)
    at = _main_row(rows, TIME_NAMES | {key(name) for name in (time_column or "").split(",") if name})
    valued = [line for line, cells in head[:at] if is_dated(cells[:1]) and any(map(is_number, cells[1:]))]
    if len(valued) > 1:
        raise UserError(f"it has values from line {valued[0]}, and no header above them. Add one such as date,no2.")
    end = at + 1
    while end < min(len(head) - 1, at + MAX_HEADER_ROWS) and rows[end] != rows[at] and _goes_on(rows[end]):
        end += 1
    if not rows[end:]:
        raise Unreadable("it has a header and no rows. Export it again.")
    widths = [filled_width(cells) for cells in rows[at:end]]
    widths += islice(
        (column for column, cell in enumerate(rows[end], 1) if is_dated([cell])), 1
    )  # it may lack a heading
    if grid.separator != "," and not rows[at][-1]:  # so may the last, unless it could be a number's decimals
        widths += [filled_width(cells[: len(rows[at])]) for cells in rows[end:]]
    headings = [" ".join(cell.split()) for cell in rows[at] + [""] * max(widths)][: max(widths)]
    return Header(head[:at], head[at][0], headings, head[at + 1 : end], rows[end:], grid.separator, first)


def time_columns(header: Header, named: str | None) -> list[int]:
    """One column; a date and a time; or a year, a month, a day, and perhaps an hour and a minute."""
    if named:
        return [header.named(name) for name in ([named] if named in header.headings else named.split(","))]
    if header.find(["d01", "d31"]) and len(header.headings) > 31:
        raise Unreadable("it holds daily means, a column for each day. Export hourly values, or a row for each day.")
    rows = [cells for cells in header.sample if len(cells) >= len(header.headings)] or header.sample
    cells = dict(enumerate(islice(zip_longest(*rows, fillvalue=""), min(len(header.headings), 200))))

    def mostly(pattern: re.Pattern[str]) -> list[int]:
        firsts = {at: list(islice(filter(None, cells[at]), 9)) for at in cells if at not in header.hours.values()}
        return [at for at, own in firsts.items() if 2 * sum(bool(pattern.search(cell)) for cell in own) > len(own)]

    dated, known = mostly(DATE_LIKE), header.columns("time")
    parts = [next(iter(header.columns(role)), None) for role in ("year", "month", "day", "hour", "minute")]
    if not {*dated} & {*known} and None not in parts[: 3 if header.hours else 4]:
        return [column for column in parts if column is not None]
    choices = [column for column in known if column in dated] or (dated if len(dated) == 1 else known)
    if not choices:
        raise UserError(
            f"it is unclear which column holds the time. Name it in `time_column`: {listing(header.headings)}."
        )
    # A column with the time of day wins over a bare date. Failing that, the time has a column of its own.
    if dated and (timed := [column for column in choices if has_time_of_day(cells.get(column, ()))]):
        return timed[:1]
    hours = [column for column in header.columns("hour") + mostly(_BARE_TIME) if column != choices[0]]
    return [choices[0], *hours[:1]]


@functools.lru_cache(maxsize=2**14)
def short_key(heading: str) -> str:
    """A heading's key, without a remark in brackets or a translation after two slashes."""
    return key(re.sub(r"(?<=.)(\s[(\[].*[)\]]|\s*//.*)$", "", heading))


def is_unit(cell: str) -> bool:
    return len(cell) < 40 and not find_pollutant(cell)[0] and bool(concentration_unit(cell) or says("other_unit", cell))


def is_dated(cells: list[str]) -> bool:
    return bool(DATE_LIKE.search("\n".join(cells[:40] + cells[40:][-10:])))


def is_all_words(cells: list[str]) -> bool:
    return not (all(map(is_missing, cells)) or any(map(is_number, cells)) or is_dated(cells))


def _goes_on(cells: list[str]) -> bool:
    """Whether a row is the header's too. A labelled one, as of station codes, may hold numbers."""
    labels = (name for role in ("station", "station_code", "coordinate", "no_value") for name in PLAIN.columns[role])
    return short_key(cells[0]) in labels or is_all_words(cells)


def _check_legible(rows: list[list[str]]) -> None:
    """Garbled headings may hide the time, the station and the pollutant, so any other refusal would miss the cause."""
    if all("".join(cells).isascii() for cells in rows):
        return
    widest = max(takewhile(lambda cells: not is_dated(cells), rows), key=lambda row: sum(map(bool, row)), default=[])
    if sum(bool(_GARBLED.search(cell)) for cell in widest) > 1 and not any(find_pollutant(cell)[0] for cell in widest):
        raise Unreadable(
            "its headings are garbled, since it is not in UTF-8. Name its encoding, as in `encoding='gbk'`; others are "
            "big5, cp932, cp949 and cp1251."
        )


def _main_row(rows: list[list[str]], time_names: set[str]) -> int:
    """The widest row that names a time, or else the last above the dates that is not one of units."""
    named: list[tuple[int, bool, int]] = []
    above_dates, dated_in_a_row = -1, 0
    for at, cells in enumerate(rows):
        width = sum(map(bool, cells))
        if is_dated(cells):
            dated_in_a_row += width > 1
            if dated_in_a_row == min(3, len(rows) - 1) and at >= dated_in_a_row:
                above_dates = above_dates if above_dates >= 0 else at - dated_in_a_row
                if named and max(named)[0] >= width:
                    break
            continue
        dated_in_a_row = 0
        if named and at > named[-1][2] + 3 and (is_number(cells[0]) or sum(map(is_number, cells[:20])) > 3):
            break  # values whose date is a number, or is spread over columns
        keys = set(map(short_key, cells))
        if width > 1 and time_names & keys and not _is_unit_row(cells):
            named.append((width, "utc" not in keys, at))  # a title such as "Time zone,UTC" can be as wide
    if named:
        return max(named)[2]
    for at in range(above_dates, -1, -1):
        if not _is_unit_row(rows[at]) and not is_dated(rows[at]):
            return at
    raise Unreadable(
        "no header names a column of times and one of values. Add one such as date,no2, with a heading for every "
        "column. If it has one, name the heading of its times with `time_column`."
    )


def _is_unit_row(cells: list[str]) -> bool:
    written = list(filter(None, cells[1:20]))
    return 2 * sum(is_unit(cell) and not re.match(r".+[(\[]", cell) for cell in written) > len(written)


@functools.lru_cache(maxsize=2**14)
def _number(kind: str, heading: str) -> int | None:
    if not (found := PATTERNS[kind].fullmatch(plain(heading).partition("//")[0].strip())):
        return None
    number = int(found[found.lastindex or 0])
    return number % 12 + 12 * found[0].endswith("pm") if found[0].endswith(("am", "pm")) else number
