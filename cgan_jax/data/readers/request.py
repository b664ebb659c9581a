"""What the user asked to have read."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from cgan_jax.config import DataConfig
from cgan_jax.data.names import (
    POLLUTANTS,
    find_pollutant,
    is_pollutant,
    key,
    pollutant_name,
    station_key,
    without_brackets,
)
from cgan_jax.data.readers.vocabulary import says
from cgan_jax.errors import Setting, UserError


def _split(text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in (text or "").split(",") if name.strip()))


def candidates(text: str | None) -> tuple[str, ...]:
    """A list's names, and its whole text, which may be one name with a comma in it."""
    return tuple(dict.fromkeys([*_split(text), text.strip()])) if text and text.strip() else ()


def meant(text: str | None, is_name: Callable[[str], bool]) -> tuple[str, ...]:
    """A list is split at commas, unless the whole text is a name."""
    return (text.strip(),) if text and is_name(text.strip()) else _split(text)


@dataclass(frozen=True)
class Request:
    options: DataConfig
    pollutants: tuple[str, ...] | None  # as typed; None for every known one
    covariates: tuple[str, ...] = ()
    stations: tuple[str, ...] = ()  # as typed; none for any
    single: bool = False  # whether only one station can be taken, so that a second need not be parsed
    unnamed: str | None = None  # the pollutant of tables that name none

    @property
    def names(self) -> tuple[str, ...]:
        return (*(self.pollutants or ()), *self.covariates)

    @property
    def value_column(self) -> str | None:
        return self.options.value_column

    @functools.cached_property
    def filters(self) -> dict[str, str]:
        """The text after each `COLUMN=` of `where`."""
        filters: dict[str, str] = {}
        for condition in self.options.where or ():
            column, equals, values = condition.partition("=")
            if not equals or not column.strip():
                raise UserError(Setting("where"), f" takes COLUMN=VALUE or COLUMN=V1,V2, and not {condition}.")
            filters[column.strip()] = ",".join(filter(None, [filters.get(column.strip()), values]))
        return filters

    def names_column(self, heading: str, among: tuple[str, ...] | None = None) -> bool:
        """Whether a column is asked for by its own heading, and not as a pollutant."""
        return any(self.is_heading(name, heading) for name in among or self.names if not is_pollutant(name))

    def names_station(self, *spellings: str) -> bool:
        return not self._station_keys.isdisjoint(map(station_key, spellings))

    @functools.cached_property
    def _station_keys(self) -> set[str]:
        return {station_key(name) for name in self.stations}

    def asked_as(self, quantity: str, heading: str) -> list[str]:
        """The names under which a quantity is wanted. `heading` is how the table writes it."""
        found = [name for name in self.names if _means(name, quantity, heading)]
        if self.pollutants is None and quantity in POLLUTANTS:
            found.append(quantity)
        return list(dict.fromkeys(found))

    def needs_as_weights(self, quantity: str) -> bool:
        """A direction is averaged by the wind's speed, whether or not that is asked for."""
        return says("speed", quantity) and any(says("direction", name) for name in self.covariates)

    @staticmethod
    def is_heading(name: str, heading: str) -> bool:
        if key(name) == key(heading):
            return find_pollutant(name)[0] == find_pollutant(heading)[0]  # without its point, PM1.0 would be PM10
        return not is_pollutant(name) and key(name) == key(without_brackets(heading))


@functools.lru_cache(maxsize=2**12)
def _means(name: str, quantity: str, heading: str) -> bool:
    is_the_pollutant = quantity in POLLUTANTS and pollutant_name(name) == quantity
    return is_the_pollutant or name.casefold() == quantity.casefold() or Request.is_heading(name, heading)
