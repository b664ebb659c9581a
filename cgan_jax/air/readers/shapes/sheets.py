"""A grid to its tables, each a header, the columns of its time, and batches of rows. Some grids stack several."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice, takewhile, zip_longest

import numpy as np
import pyarrow.compute as pc

from cgan_jax.air.names import concentration_unit, find_pollutant, is_pollutant, key, plain
from cgan_jax.air.readers.containers import formats
from cgan_jax.air.readers.containers.cells import Grid, Row, RowBatch
from cgan_jax.air.readers.containers.files import Unreadable
from cgan_jax.air.readers.shapes.numbers import is_missing, is_number
from cgan_jax.air.readers.shapes.stamps import DATE_LIKE, has_time_of_day
from cgan_jax.air.readers.vocabulary import LAYOUTS, PATTERNS, PLAIN, says
from cgan_jax.errors import Setting, UserError, listing

MAX_HEADER_ROWS = 12
MAX_DAMAGE = 0.2
MANY_LINES = 10_000  # after which a damaged file is refused without being read to its end
_SAMPLE_ROWS = 9
_TIME_NAMES = {name for layout in LAYOUTS for role in ("time", "year") for name in layout.columns[role]}
_TIME_NAMES |= {"season", "h00"}  # of a table of days
# No Western word has four such signs in a row, but Chinese, Cyrillic or Korean text read as Western does.
_GARBLED = re.compile("[\x80-\xff€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{4}")
_BARE_TIME = re.compile(r"^\d\d?:\d\d(:\d\d)?$")
# In the time's column, a cell may be a time if it has the digits of a date, and is no sentence.
_MAY_BE_TIME = r"\d{4}|^\W*\d[\W\d]*$|\d[-/.]\w+[-/.]\d|\d[- ]?[A-Za-z]{3,}[- ,]*\d|[a-z]{2} \d\d?,? \d"
_SENTENCE = r"^\W*(?:[[:alpha:]]{2,}[^[:alnum:]]+){2}[[:alpha:]]|(?:[[:alpha:]]{2,}[^[:alpha:]]+){4}[[:alpha:]]"
_NO_ROWS = "it has a header and no rows. Export it again."


class Header:
    """The rows above a table's first values."""

    def __init__(self, above: list[Row], main: Row, below: list[Row], sample: list[Row], separator: str = "") -> None:
        """`main` is the row that names the time, and `sample` the first rows of values."""
        self.headings = [" ".join(cell.split()) for cell in main[1]]
        self.above = [(line, [cell.strip() for cell in cells]) for line, cells in above]
        self.below = [(line, [cell.strip() for cell in cells]) for line, cells in below]
        self.earlier_titles: list[Row] = []  # those of the first table, in a stack of several
        self.earlier_below: list[Row] = []  # and its header's lower rows
        self.line, self.last_line = main[0], [main, *below][-1][0]
        widths = [_filled_width(cells) for _, cells in [main, *below]]
        dated = [place + 1 for _, cells in sample[:1] for place, cell in enumerate(cells) if is_dated([cell])]
        widths += dated[:1]  # the time's column may have no heading
        if separator != "," and not self.headings[-1]:  # so may the last, unless it could be a number's decimals
            widths += [_filled_width(cells[: len(self.headings)]) for _, cells in sample]
        self.headings = (self.headings + [""] * max(widths))[: max(widths)]
        self._places = defaultdict(list)
        for column, heading in enumerate(self.headings):
            self._places[short_key(heading)].append(column)
        top = " ".join(" ".join(cells) for _, cells in [*above, main, *below, *sample[:5]]).lower()
        self.layout = next(
            layout
            for layout in LAYOUTS
            if self._places.keys() >= set(layout.marks.split()) and re.search(layout.sign, top)
        )

    def find(self, names: Iterable[str]) -> list[int]:
        """The columns that have one of these names, best first."""
        return [column for name in names for column in self._places.get(name, ())]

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


class Sheet:
    """One table. Its `remarks`, `damaged` lines and count of `lines` are known once its batches have been read."""

    def __init__(self, grid: Grid, time_column: str | None) -> None:
        self.header: Header = find_header(grid, time_column)
        self.separator = grid.separator
        self.first_rows = [row for row in grid.head if row[0] > self.header.last_line]
        if not self.first_rows:
            raise Unreadable(_NO_ROWS)
        self.time_columns = _time_columns(self.header, [cells for _, cells in self.first_rows], time_column)
        self.lines = Counter({"of titles and header": len(grid.head) - len(self.first_rows)})
        self.remarks: list[Row] = []
        self.interjections: list[Row] = []  # the remarks with values both above and below them
        self.damaged: list[int] = []
        self._below: Iterator[Row] = iter(())
        self._batches = grid.batches(len(self.header.headings))

    def batches(self) -> Iterator[RowBatch]:
        """The rows of values, up to the next header."""
        count = last_line = 0
        for whole in self._batches:
            batch, remarks = self._without_remarks(whole)
            if (end := self._end(batch, remarks)) is not None:
                later = chain(whole.rows(), (row for more in self._batches for row in more.rows()))
                footer = self._set_aside(row for row in later if row[0] > end)
                batch, remarks = batch.where(batch.lines <= end), [row for row in remarks if row[0] <= end] + footer
            others = [row for row in remarks if not self._repeats_the_header(row[1])]
            self.lines["of titles and header"] += len(remarks) - len(others)
            self.remarks += others
            self.damaged += [line for line, cells in remarks if self._is_like_values(cells)]
            if len(self.damaged) > MANY_LINES:
                self._check_damage(count + len(batch.lines))
            if len(batch.lines):
                count, last_line = count + len(batch.lines), batch.lines[-1]
                yield batch
            if end is not None:
                break
        self._check_damage(count)
        if not count:
            raise Unreadable(_NO_ROWS)
        # Other lines among the values, as a logger writes them, are named too, however many they are.
        among = [row for row in self.remarks if row[0] < last_line]
        self.interjections = [row for row in among if not self._has_values(row[1])]
        self.damaged = sorted({*self.damaged, *(line for line, _ in among)})
        below = len(self.remarks) - len(self.damaged)
        self.lines.update({"of values": count, "damaged": len(self.damaged), "of the footer": below})

    def _without_remarks(self, batch: RowBatch) -> tuple[RowBatch, list[Row]]:
        is_body = batch.lines > self.header.last_line
        times = batch.table.column(self.time_columns[0])
        distinct = pc.unique(times)
        may_be_time, is_sentence = (pc.match_substring_regex(distinct, each) for each in (_MAY_BE_TIME, _SENTENCE))
        no_times = distinct.filter(pc.or_(pc.invert(may_be_time), is_sentence))
        undated = is_body & pc.is_in(times, no_times).to_numpy()
        remarks = [row for row in batch.odd if row[0] > self.header.last_line and any(map(str.strip, row[1]))]
        dated_above = []
        for line, cells in batch._replace(odd=[]).where(undated).rows() if undated.any() else ():
            date, *time = (cells[column].strip() for column in self.time_columns)
            if not date and re.search(r"\d", "".join(time)):  # the date may stand on each day's first row alone
                dated_above.append(line)
            else:
                remarks.append((line, cells))
        keep = is_body & (~undated | np.isin(batch.lines, dated_above))
        return batch._replace(odd=[]).where(keep), sorted(remarks)

    def _repeats_the_header(self, cells: list[str]) -> bool:
        headings = self.header.headings
        return [cell.strip().lstrip("\ufeff") for cell in cells[: len(headings)]] == headings

    def _is_header(self, cells: list[str]) -> bool:
        """It has this table's heading of the time; or only words, and one of them is known as a heading."""
        written = [cell.strip() for cell in cells if cell.strip()]
        if not (time_heading := self.header.headings[self.time_columns[0]]):
            if not "".join(cells[self.time_columns[0] :][:1]).strip():
                return has_no_values(cells)
        elif time_heading in written:
            return len(written) > 1 and not is_dated(cells)
        if len(written) < 2 or not has_no_values(cells):
            return False
        return any(
            short_key(cell) in _TIME_NAMES or is_pollutant(cell) or cell in self.header.headings for cell in written
        )

    def _end(self, batch: RowBatch, remarks: list[Row]) -> int | None:
        """The last line of this table's values, if another header follows. Files joined end to end just repeat it."""
        for _, group in groupby(remarks, lambda row: int(np.searchsorted(batch.lines, row[0]))):
            between = list(group)
            is_repeat = len(between) == 1 and self._repeats_the_header(between[0][1])
            if not is_repeat and any(self._is_header(cells) for _, cells in between):
                return between[0][0] - 1
        return None

    def _set_aside(self, rows: Iterator[Row]) -> list[Row]:
        """Keep the rows below for the next table; or return them as the footer, if no values follow."""
        words = []
        for row in rows:
            words.append(row)
            if self._has_values(row[1]):
                self._below = chain(words, rows)
                return []
        return words

    def tables_below(self) -> Iterator[list[Row]]:
        """The rows of each further table: its titles and header, its values and its footer."""
        table: list[Row] = []
        words: list[Row] = []
        for row in self._below:
            if not self._has_values(row[1]):
                words.append(row)
                continue
            if table and any(self._is_header(cells) for _, cells in words):
                yield table
                table = []
            table += [*words, row]
            words = []
        if table:
            yield table + words

    def _has_values(self, cells: list[str]) -> bool:
        """A title such as 'From,2019-01-01' has a date, and no number beside it."""
        return self._is_like_values(cells) or (is_dated(cells) and any(map(is_number, cells)))

    def _check_damage(self, count: int) -> None:
        if len(self.damaged) > max(3, MAX_DAMAGE * count):
            way_out = "Give every column a heading, and every row a cell under each."
            if self.separator == ",":
                way_out += " If decimals are marked with commas, separate the columns with semicolons."
            raise UserError(
                f"{len(self.damaged):,} rows do not have the header's {len(self.header.headings)} cells, the first on "
                f"line {self.damaged[0]}. {way_out}"
            )

    def _is_like_values(self, cells: list[str]) -> bool:
        times = cells[self.time_columns[0] :][:1]
        return any(is_number(time) or (is_dated([time]) and len(time.split()) < 4) for time in times)


def sheets(grid: Grid, time_column: str | None) -> Iterator[Sheet]:
    """Each one's batches must be read before the next is asked for."""
    first = Sheet(grid, time_column)
    yield first
    for rows in first.tables_below():
        for sheet in sheets(Grid.of(rows, grid.separator), time_column):
            sheet.header.earlier_titles, sheet.header.earlier_below = first.header.above, first.header.below
            yield sheet


@functools.lru_cache(maxsize=2**14)
def short_key(heading: str) -> str:
    """A heading's key, without a remark in brackets or a translation after two slashes."""
    return key(re.sub(r"(?<=.)(\s[(\[].*[)\]]|\s*//.*)$", "", heading))


def _filled_width(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def is_unit(cell: str) -> bool:
    return len(cell) < 40 and not find_pollutant(cell)[0] and bool(concentration_unit(cell) or says("other_unit", cell))


def is_dated(cells: list[str]) -> bool:
    return bool(DATE_LIKE.search("\n".join(cells[:40] + cells[40:][-10:])))


def has_no_values(cells: list[str]) -> bool:
    """Whether a row is all words, as those of a header are."""
    has_words = any(not is_missing(cell) for cell in cells)
    return has_words and not any(map(is_number, cells)) and not is_dated(cells)


def find_header(grid: Grid, time_column: str | None) -> Header:
    head = grid.head
    if headings := formats.madrid_header(head):
        first = next(at for at, (_, cells) in enumerate(head) if cells[0].strip().startswith("28"))
        return Header(head[:first], (head[first][0] - 1, headings), [], [])
    time_names = _TIME_NAMES | {key(name) for name in (time_column or "").split(",") if name}
    _check_legible(head)
    at = _main_row([cells for _, cells in head], time_names)
    valued = [line for line, cells in head[:at] if is_dated(cells[:1]) and any(map(is_number, cells[1:]))]
    if len(valued) > 1:
        raise UserError(f"it has values from line {valued[0]}, and no header above them. Add one such as date,no2.")
    end = at + 1
    while end < min(len(head) - 1, at + MAX_HEADER_ROWS) and _goes_on(head[end][1], head[at][1]):
        end += 1
    return Header(head[:at], head[at], head[at + 1 : end], head[end:], grid.separator)


def _check_legible(head: list[Row]) -> None:
    """Garbled headings may hide the time, the station and the pollutant, so any other refusal would miss the cause."""
    if all("".join(cells).isascii() for _, cells in head):
        return
    rows = list(takewhile(lambda cells: not is_dated(cells), (cells for _, cells in head)))
    widest = max(rows, key=lambda cells: sum(map(bool, cells)), default=[])
    garbled = sum(bool(_GARBLED.search(cell)) for cell in widest)
    if garbled > 1 and not any(find_pollutant(cell)[0] for cell in widest):
        raise Unreadable(
            "its headings are garbled, since it is not in UTF-8. Name its encoding, as in ",
            Setting("encoding", "gbk"),
            "; others are big5, cp932, cp949 and cp1251.",
        )


def _goes_on(cells: list[str], main: list[str]) -> bool:
    """A labelled row, such as one of station codes, may hold numbers."""
    is_labelled = any(short_key(cells[0]) in PLAIN.columns[role] for role in ("station", "station_code", "no_value"))
    return cells != main and (is_labelled or has_no_values(cells))


def _main_row(rows: list[list[str]], time_names: set[str]) -> int:
    """The widest row that names a time, or else the last above the dates that is not one of units."""
    named: list[tuple[int, bool, int]] = []
    above_dates, dated_in_a_row = None, 0
    for at, cells in enumerate(rows):
        width = sum(bool(cell.strip()) for cell in cells)
        if is_dated(cells):
            dated_in_a_row += width > 1
            if dated_in_a_row == min(3, len(rows) - 1) and at >= dated_in_a_row:
                above_dates = above_dates if above_dates is not None else at - dated_in_a_row
                if named and max(named)[0] >= width:
                    break
            continue
        dated_in_a_row = 0
        if named and at > named[-1][2] + 3 and (is_number(cells[0]) or sum(map(is_number, cells[:20])) > 3):
            break  # values whose date is a number, or is spread over columns
        keys = {short_key(cell.strip()) for cell in cells}
        if width > 1 and time_names & keys and not _is_unit_row(cells):
            # A title such as "Time zone,UTC" can be as wide as the header.
            named.append((width, "utc" not in keys, at))
    if named:
        return max(named)[2]
    for at in range(-1 if above_dates is None else above_dates, -1, -1):
        if not _is_unit_row(rows[at]) and not is_dated(rows[at]):
            return at
    raise Unreadable(
        "no header names a column of times and one of values. Add one such as date,no2, with a heading for every "
        "column. If it has one, name the heading of its times with ",
        Setting("time_column"),
        ".",
    )


def _is_unit_row(cells: list[str]) -> bool:
    bare = [cell for cell in map(str.strip, cells[1:20]) if cell]
    return 2 * sum(is_unit(cell) and not re.match(r".+[(\[]", cell) for cell in bare) > len(bare)


def _time_columns(header: Header, rows: list[list[str]], named: str | None) -> list[int]:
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
    parts = [next(iter(header.columns(role)), None) for role in ("year", "month", "day", "hour", "minute")]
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
