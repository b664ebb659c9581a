"""Find a grid's header among its titles, and recognise the network."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.readers.containers import madrid
from cgan_jax.readers.containers.cells import Row
from cgan_jax.readers.containers.files import Unreadable
from cgan_jax.readers.shapes.numbers import is_missing, is_number
from cgan_jax.readers.shapes.stamps import DATE_LIKE
from cgan_jax.readers.vocabulary import LAYOUTS, PLAIN, says
from cgan_jax.records.names import concentration_unit, find_pollutant, key

_TIME_NAMES = {name for layout in LAYOUTS for role in ("time", "year") for name in layout.columns[role]}
_TIME_NAMES |= {"season", "h00"}  # of a table of days
# No Western word has four such signs in a row, but Chinese, Cyrillic or Korean text read as Western does.
_GARBLED = re.compile("[\x80-\xff€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{4}")
MAX_HEADER_ROWS = 12


class Header:
    """The rows above a table's first values."""

    def __init__(self, above: list[Row], main: Row, below: list[Row], sample: list[Row]) -> None:
        """`main` is the row that names the time, and `sample` the first rows of values."""
        self.headings = [" ".join(cell.split()) for cell in main[1]]
        self.above = [[cell.strip() for cell in cells] for _, cells in above]
        self.below = [[cell.strip() for cell in cells] for _, cells in below]
        self.earlier_titles: list[list[str]] = []  # those of the first table, in a stack of several
        self.last_line = [main, *below][-1][0]
        widest = max(map(_filled_width, [self.headings, *self.below]))
        dated = [place + 1 for _, cells in sample[:1] for place, cell in enumerate(cells) if is_dated([cell])]
        widest = max([widest, *dated[:1]])  # the time's column may have no heading
        self.headings = (self.headings + [""] * widest)[:widest]
        self._places = defaultdict(list)
        for column, heading in enumerate(self.headings):
            self._places[short_key(heading)].append(column)
        top = " ".join(" ".join(cells) for _, cells in [*above, main, *below, *sample[:5]]).lower()
        self.layout = next(
            layout
            for layout in LAYOUTS
            if self._places.keys() >= set(layout.marks.split()) and re.search(layout.sign, top)
        )

    @property
    def titles(self) -> list[list[str]]:
        return self.earlier_titles + self.above

    def find(self, names: Iterable[str]) -> list[int]:
        """The columns that have one of these names, best first."""
        return [column for name in names for column in self._places.get(name, ())]

    def columns(self, *roles: str) -> list[int]:
        """The columns that have one of these roles in the layout, best first."""
        return self.find(name for role in roles for name in self.layout.columns[role])

    def column(self, role: str) -> int | None:
        return next(iter(self.columns(role)), None)

    def matching(self, name: str) -> list[int]:
        """The columns that a user may mean by a name."""
        exact = [column for column, heading in enumerate(self.headings) if heading == name.strip()]
        loose = [column for column, heading in enumerate(self.headings) if key(heading) == key(name)]
        return exact or loose or self.find([key(name)])

    def named(self, name: str) -> int:
        if not (found := self.matching(name)):
            raise UserError(f"it has no column {name}. Its columns are {listing(self.headings)}.")
        return found[0]


@functools.lru_cache(maxsize=2**14)
def short_key(heading: str) -> str:
    """A heading's key, without a remark in brackets or a translation after two slashes."""
    return key(re.sub(r"(?<=.)(\s[(\[].*[)\]]|\s*//.*)$", "", heading))


def _filled_width(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def is_unit(cell: str) -> bool:
    return len(cell) < 40 and not find_pollutant(cell)[0] and bool(concentration_unit(cell) or says("other_unit", cell))


def is_dated(cells: list[str]) -> bool:
    return bool(DATE_LIKE.search("\n".join(cells[:40] + cells[40:][-10:])))


def has_no_values(cells: list[str]) -> bool:
    """Whether a row is all words, as those of a header are."""
    has_words = any(not is_missing(cell) for cell in cells)
    return has_words and not any(map(is_number, cells)) and not is_dated(cells)


def find_header(head: list[Row], time_column: str | None) -> Header:
    """The header of a table whose first rows are `head`."""
    if headings := madrid.header_for(head):
        first = next(at for at, (_, cells) in enumerate(head) if cells[0].strip().startswith("28"))
        return Header(head[:first], (head[first][0] - 1, headings), [], [])
    time_names = _TIME_NAMES | {key(name) for name in (time_column or "").split(",") if name}
    _check_legible(head)
    at = _main_row([cells for _, cells in head], time_names)
    end = at + 1
    while end < min(len(head) - 1, at + MAX_HEADER_ROWS) and _goes_on(head[end][1], head[at][1]):
        end += 1
    return Header(head[:at], head[at], head[at + 1 : end], head[end:])


def _check_legible(head: list[Row]) -> None:
    """Garbled headings may hide the time, the station and the pollutant, so any other refusal would miss the cause."""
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
        if named and sum(map(is_number, cells[:20])) > 3 and at > named[-1][2] + 3:
            break  # values whose date is spread over columns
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
        "no header names a column of times and one of values. Add one such as date,no2, separated by commas, "
        "semicolons or tabs, or give ",
        Setting("time_column"),
        " and ",
        Setting("value_column"),
        ".",
    )


def _is_unit_row(cells: list[str]) -> bool:
    bare = [cell for cell in map(str.strip, cells[1:20]) if cell]
    return 2 * sum(is_unit(cell) and not re.match(r".+[(\[]", cell) for cell in bare) > len(bare)
