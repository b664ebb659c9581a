"""Which quantities and rows are to be taken from the files. It is all that is chosen before they are read."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cgan_jax.air.names import (
    POLLUTANTS,
    find_pollutant,
    is_pollutant,
    key,
    pollutant_name,
    station_key,
    without_brackets,
)
from cgan_jax.air.readers.long_table import Names
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError


@dataclass(frozen=True)
class Wanted:
    options: DataConfig
    pollutants: tuple[str, ...] | None  # as typed; None for any quantity
    covariates: tuple[str, ...] = ()
    stations: tuple[str, ...] = ()  # as typed; none for all
    unnamed: str | None = None  # the pollutant of tables that name none

    @property
    def names(self) -> tuple[str, ...]:
        return (*(self.pollutants or ()), *self.covariates)

    @functools.cached_property
    def conditions(self) -> dict[str, str]:
        """The text after each `COLUMN=` of `where`."""
        conditions: dict[str, str] = {}
        for condition in self.options.where or ():
            column, equals, values = condition.partition("=")
            if not equals or not column.strip():
                raise UserError(f"`where` takes COLUMN=VALUE or COLUMN=V1,V2, and not {condition}.")
            conditions[column.strip()] = ",".join(filter(None, [conditions.get(column.strip()), values]))
        return conditions

    def meets(self, column: str, cell: str) -> bool:
        """A condition's whole text may be one value with a comma in it."""
        text = self.conditions[column]
        return comparable(cell) in map(comparable, [text, *text.split(",")])

    def names_station(self, spellings: Iterable[str]) -> bool:
        """Loosely, so that no row of the station is missed."""
        return not self._station_keys.isdisjoint(map(station_key, spellings))

    def may_be_at(self, station: Names | None) -> bool:
        return not (station and self.stations) or self.names_station(station.spellings)

    @functools.cached_property
    def _station_keys(self) -> set[str]:
        return set(map(station_key, self.stations))

    def takes(self, quantity: str, heading: str) -> bool:
        return self.pollutants is None or any(means(name, quantity, heading) for name in self.names)


def candidates(text: str | None) -> tuple[str, ...]:
    """A list's names, and its whole text, which may be one name with a comma in it."""
    return tuple(dict.fromkeys([*_split(text), text.strip()])) if text and text.strip() else ()


def meant(text: str | None, is_name: Callable[[str], object]) -> tuple[str, ...]:
    """A list is split at commas, unless the whole text is a name."""
    return (text.strip(),) if text and is_name(text.strip()) else _split(text)


def _split(text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in (text or "").split(",") if name.strip()))


@functools.lru_cache(maxsize=2**14)
def comparable(text: str) -> str:
    """Without case, and without the zeros that a spreadsheet drops from a whole number or adds to it."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return whole[1] if (whole := re.fullmatch(r"0*(\d+)(?:[.,]0+)?", text)) else text


def is_heading(name: str, heading: str) -> bool:
    if key(name) == key(heading):
        return find_pollutant(name)[0] == find_pollutant(heading)[0]  # without its point, PM1.0 would be PM10
    return not is_pollutant(name) and key(name) == key(without_brackets(heading))


def by_heading(names: Iterable[str], heading: str) -> bool:
    """Whether a column is asked for by its own heading, and not as a pollutant."""
    return any(is_heading(name, heading) for name in names if not is_pollutant(name))


@functools.lru_cache(maxsize=2**12)
def means(name: str, quantity: str, heading: str) -> bool:
    """Whether a user's name stands for a quantity, which a table writes as `heading`."""
    is_the_pollutant = quantity in POLLUTANTS and pollutant_name(name) == quantity
    return is_the_pollutant or name.casefold() == quantity.casefold() or is_heading(name, heading)
