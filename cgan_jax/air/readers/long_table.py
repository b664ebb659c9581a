"""The long table to which every shape is brought, and the log of what is left out of it."""

import enum
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from cgan_jax.air.names import count_of
from cgan_jax.air.readers.vocabulary import Layout
from cgan_jax.errors import listing

HOUR, DAY = 3600, 86400  # seconds
DEGREES = "°"  # the unit of an angle
MAX_NOTES = 50


class State(enum.IntEnum):
    """What a cell of values holds. The first four are measurements."""

    MEASURED = 0
    BELOW_LIMIT = 1
    QUALIFIED = 2
    FLAG_UNKNOWN = 3
    EMPTY = 4
    UNREADABLE = 5
    FLAGGED = 6
    NOT_HOURLY = 7


# `time` is as written, and `offset` its minutes east of UTC, or NaN. `daily` is set where the row says so.
CELL = np.dtype(
    [("time", "M8[s]"), ("value", "f8"), ("offset", "f4"), ("line", "i4"), ("state", "i1"), ("daily", "?")], align=True
)
DAILY_ADVICE = "`assess`, `trend` and `effect` take daily means. For this, export hourly data."


class Conventions(NamedTuple):
    stated_clock: str | None
    implied_clock: str | None  # by the network, or by an abbreviation that people use loosely
    stamp: str | None


class Midnights(NamedTuple):
    """What a table's times show of the end of the hour that they mark."""

    closing: float  # the share of its midnights that are written 24:00
    first: int  # its first and last time of day, in seconds
    last: int


class Role(NamedTuple):
    """What a column or a title was taken for."""

    text: str
    name: str
    reason: str  # for a title, what it was understood to say


class Account(NamedTuple):
    """What was decided of a table, and where all that it holds went."""

    roles: list[Role]
    lines: Counter[str]  # every line that is not empty, by its kind
    values: Counter[str]  # every cell in a column of values, by its fate


class Segment(NamedTuple):
    """One quantity at one station in one table, not yet cleaned."""

    file: str
    layout: Layout
    quantity: str
    unit: str | None
    cells: np.ndarray  # of CELL
    conventions: Conventions = Conventions(None, None, None)
    midnights: Midnights = Midnights(0.0, 0, 0)
    is_wind_speed: bool = False
    account: Account | None = None  # of its table
    is_daily: bool = False  # each value stands for a whole day
    places: frozenset[tuple[str, str]] = frozenset()  # the headings and texts of its columns that may name stations


def is_empty(segments: list[Segment]) -> bool:
    return all((segment.cells["state"] == State.EMPTY).all() for segment in segments)


def explain(segments: list[Segment]) -> list[str]:
    """Lines of text on the roles in the first of some segments' tables, and on the lines and values in all of them."""
    accounts = list({id(segment.account): segment.account for segment in segments if segment.account}.values())
    if not accounts:
        return []
    alike = defaultdict(list)
    for role in accounts[0].roles:
        alike[role.name.replace("_", " "), role.reason].append(role.text or "(no heading)")
    text = [f"{listing(texts, 6)}: {name} ({reason})" for (name, reason), texts in alike.items()]
    if len(accounts) > 1:
        text.append(f"That is the first of {len(accounts):,} tables. In all of them:")
    for what, tallies in ("line", [each.lines for each in accounts]), ("value", [each.values for each in accounts]):
        total = sum(tallies, Counter[str]())
        text.append(
            f"{count_of(total.total(), what)}: " + ", ".join(f"{n:,} {kind}" for kind, n in total.most_common())
        )
    return text


@dataclass
class Log:
    """What was left out, and what else the user should know. `Origin` explains the fields."""

    dropped: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)
    stuck_runs: list[str] = field(default_factory=list)
    _notes: dict[str, None] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        shown, more = list(islice(self._notes, MAX_NOTES)), len(self._notes) - MAX_NOTES
        return [*shown, f"Further notes, not shown: {more:,}. Read fewer files to see them."] if more > 0 else shown

    def drop(self, reason: str, count: int, harmless: bool = False) -> None:
        """It is `harmless` if no number is lost that a user could have taken for a measurement of the period."""
        if count:
            self.dropped[reason] += int(count)
        if count and not harmless:
            self.lost[reason] += int(count)

    def note(self, text: str) -> None:
        self._notes[text] = None

    def name(self, reason: str, places: list[str], count: int = 0, harmless: bool = False) -> None:
        """Count what was dropped, by default one in each place, and say where the first few are."""
        self.drop(reason, count or len(places), harmless)
        if places:
            more = f" and {len(places) - 5} more" if len(places) > 5 else ""
            self.note(f"Left out, {reason}: {', '.join(places[:5])}{more}")
