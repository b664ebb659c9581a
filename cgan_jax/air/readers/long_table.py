"""The long table to which every shape is brought, and the log of what is left out of it.

Its rows are kept in segments, each one quantity at one station in one table, so that what they share is held once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cgan_jax.air.readers.vocabulary import Layout
from cgan_jax.errors import UserError, count_of, listing

HOUR, DAY = 3600, 86400  # seconds
DEGREES = "°"  # the unit of an angle
MAX_NOTES = 50
NOT_HOURLY = "means over more than an hour"
DAILY_ADVICE = "`assess`, `trend` and `effect` take daily means. For this, export hourly data."


class Flag:
    """What a cell holds. Those before EMPTY are measurements. NumPy would widen an array to meet an enum."""

    MEASURED = 0
    BELOW_LIMIT = 1
    QUALIFIED = 2
    DOUBTFUL = 3  # the file's flag has no known meaning
    COMPASS = 4
    EMPTY = 5
    UNREADABLE = 6
    INVALID = 7


class Values(NamedTuple):
    """Rows of the long table, as columns."""

    time: np.ndarray  # seconds since 1970
    offset: np.ndarray  # minutes east of UTC; NaN where it is unknown
    step: np.ndarray  # the seconds that the value stands for
    value: np.ndarray
    flag: np.ndarray
    # Where several segments are joined:
    segment: np.ndarray = np.zeros(0, int)  # the place of its own
    speed: np.ndarray = np.zeros(0)  # of the wind, beside a direction; NaN where it is unknown

    @classmethod
    def joined(cls, pieces: Iterable["Values"]) -> "Values":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def take(self, rows: np.ndarray) -> "Values":
        if rows.dtype == bool and rows.all():
            return self
        return Values(*(column[rows] if len(column) else column for column in self))

    @property
    def measured(self) -> np.ndarray:
        return self.flag < Flag.EMPTY


NO_VALUES = Values(*(np.zeros(0, kind) for kind in ("i8", "f4", "i4", "f8", "i1")))


@dataclass
class Log:
    """What was left out, and what else the user should know, in whole sentences. `Origin` explains the fields."""

    dropped: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def joined(cls, logs: Iterable["Log"]) -> "Log":
        whole = cls()
        for log in filter(lambda log: log.dropped or log.notes, logs):
            whole.dropped += log.dropped
            whole.lost += log.lost
            whole.notes += log.notes
        whole.notes = list(dict.fromkeys(whole.notes))
        if (more := len(whole.notes) - MAX_NOTES) > 0:
            whole.notes[MAX_NOTES:] = [f"Further notes, not shown: {more:,}. Read fewer files to see them."]
        return whole

    def drop(self, reason: str, count: int | np.integer, places: Sequence[str] = (), harmless: bool = False) -> None:
        """It is `harmless` if no number is lost that a user could have taken for a measurement of the period."""
        if count:
            self.dropped[reason] += int(count)
        if count and not harmless:
            self.lost[reason] += int(count)
        if places:
            self.notes.append(f"Left out, {reason}: {first_few(places)}.")


def first_few(places: Sequence[object], most: int = 5) -> str:
    """Each in full, since it is a path's end that tells it from the others."""
    return ", ".join(map(str, places[:most])) + (f" and {len(places) - most:,} more" if places[most:] else "")


class Names(NamedTuple):
    """What one row or column calls its station."""

    main: str
    code: str = ""
    name: str = ""  # in words, beside a `main` that is a code
    others: tuple[str, ...] = ()  # by which it may be chosen too, such as its city

    @property
    def spellings(self) -> set[str]:
        return {self.main, self.code, self.name, *self.others} - {""}


class Timing(NamedTuple):
    """What a table says or shows of its times."""

    stated_clock: str | None = None
    implied_clock: str | None = None  # by a title, by the network, or by an abbreviation that people use loosely
    stamp: str | None = None
    closing: float = 0.0  # the share of its midnights that are written 24:00
    first: int = 0  # its first and last time of day, in seconds
    last: int = 0


class Role(NamedTuple):
    """What a column or a title was taken for."""

    text: str
    name: str
    reason: str  # for a title, what it was understood to say


class Account(NamedTuple):
    """What was decided of a table, and where all that it holds went."""

    file: str
    line: int  # of its headings
    source: str  # the file, and its sheet if it has several
    layout: Layout
    roles: list[Role]
    lines: Counter[str]  # every line that is not empty, by its kind
    values: Counter[str]  # every cell in a column of values, by its fate


class Segment(NamedTuple):
    """One quantity at one station in one table. Its times are as they are written."""

    table: Account
    station: Names | None
    name: str  # as it was asked for
    quantity: str
    log: Log
    unit: str | None = None
    timing: Timing = Timing()
    values: Values = NO_VALUES
    places: frozenset[tuple[str, str]] = frozenset()  # the headings and texts of other columns that may tell stations
    objection: UserError | None = None  # why it is not that quantity's hours, as another segment may be
    failure: UserError | None = None  # why it cannot be read

    @property
    def is_empty(self) -> bool:
        return not (self.objection or self.failure) and bool((self.values.flag == Flag.EMPTY).all())


def explain(segments: Sequence[Segment]) -> list[str]:
    """Lines of text on the roles in the first of some segments' tables, and on the lines and values in all of them."""
    tables = list({id(segment.table): segment.table for segment in segments}.values())
    alike = defaultdict(list)
    for role in tables[0].roles:
        alike[role.name.replace("_", " "), role.reason].append(role.text or "(no heading)")
    text = [f"{listing(texts, 6)}: {name} ({reason})" for (name, reason), texts in alike.items()]
    if len(tables) > 1:
        text.append(f"That is the first of {len(tables):,} tables. In all of them:")
    for what, tallies in ("line", [each.lines for each in tables]), ("value", [each.values for each in tables]):
        total = sum(tallies, Counter[str]())
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in total.most_common())
        text.append(f"{count_of(total.total(), what)}: {kinds}")
    return text
