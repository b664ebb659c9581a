"""The stations of some files. One station's code joins its spellings."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cgan_jax.records.names import station_key


class Names(NamedTuple):
    """What one row or column calls its station."""

    main: str
    code: str = ""
    name: str = ""  # in words, beside a `main` that is a code
    others: tuple[str, ...] = ()  # by which it may be chosen too, such as its city


@dataclass(eq=False)
class Station:
    label: str
    code: str
    name: str | None
    spellings: set[str] = field(default_factory=set)


class Stations:
    def __init__(self) -> None:
        self._by_code: dict[str, Station] = {}
        self._by_main: dict[str, Station] = {}

    def find(self, names: Names) -> Station:
        """The station so called, which is new if none is."""
        code, main = station_key(names.code), station_key(names.main)
        namesake = self._by_main.get(main)
        station = self._by_code.get(code or main)
        if station is None and namesake and not (code and namesake.code):
            station = namesake
        if station is None:
            station = Station(names.code, code, names.main) if namesake else Station(names.main, code, None)
        elif not namesake and not station.label.isascii() and len(names.main) < len(station.label) and code:
            station.label = names.main  # a garbled accent takes more letters than a good one
        station.code, station.name = station.code or code, station.name or names.name or None
        station.spellings.update(filter(None, [names.main, names.code, names.name, *names.others]))
        self._by_main.setdefault(main, station)
        if code:
            self._by_code[code] = station
        return station


def in_order(labels: set[str]) -> list[str]:
    return sorted(labels, key=sorting_key)


def sorting_key(label: str) -> str:
    """Station 9 comes before 10."""
    return label.zfill(12) if label.isdigit() else label
