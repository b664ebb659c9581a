"""What every reader hands to the shared cleaning."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


class Channel(NamedTuple):
    """One quantity at one station, not yet cleaned."""

    layout: str
    station: str | None
    pollutant: str
    cells: pd.DataFrame  # by line: `file`, `time`, `offset`, `closing`, `value`, `unreadable`, `unit`, `valid`
    clock: str | None = None
    stamp: str | None = None


@dataclass
class Log:
    """What the files held, and what was left out of them."""

    present: set[tuple[str | None, str]] = field(default_factory=set)  # stations and pollutants
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def drop(self, reason: str, count: int) -> None:
        if count:
            self.dropped[reason] += int(count)

    def name(self, reason: str, places: list[str]) -> None:
        """Count what was dropped, and say where the first few are."""
        self.drop(reason, len(places))
        if places and len(self.notes) < 50:
            more = f" and {len(places) - 5} more" if len(places) > 5 else ""
            self.notes.append(f"Left out, {reason}: {', '.join(places[:5])}{more}")


# Asked of each station (with its other names) and pollutant, so that readers parse only what may be chosen.
Wanted = Callable[[tuple[str, ...], str], bool]
