"""What the user asked to have read, and the stations and quantities that the files turn out to hold."""

import copy
import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cgan_jax.air.names import (
    POLLUTANTS,
    find_pollutant,
    is_pollutant,
    key,
    pollutant_name,
    station_key,
    without_brackets,
)
from cgan_jax.air.readers.containers.files import TooLarge
from cgan_jax.air.readers.long_table import Log, Segment
from cgan_jax.air.readers.vocabulary import says
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError

MAX_VALUES = 100_000_000  # about 3 GB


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
    takes_days: bool = False  # whether a pollutant's daily means will do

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


class StationNames(NamedTuple):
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

    def is_called(self, name: str | None) -> bool:
        return bool(name) and station_key(name or "") in map(station_key, self.spellings)


class StationIndex:
    """One station's code joins its spellings."""

    def __init__(self) -> None:
        self._by_code: dict[str, Station] = {}
        self._by_main: dict[str, Station] = {}

    def find(self, names: StationNames) -> Station:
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


class ChannelKey(NamedTuple):
    """One quantity at one station."""

    station: Station | None
    name: str  # as it was asked for


class Quantity(NamedTuple):
    name: str  # the pollutant, or else the heading
    heading: str
    objection: UserError | None = None  # why it is not taken for the pollutant
    by_heading: bool = False  # whether it may still be chosen by its heading
    is_daily: bool = False  # the objection is only that it holds daily means


class Inventory:
    def __init__(self, request: Request, stations: StationIndex) -> None:
        self.request, self.stations, self.log = request, stations, Log()
        self.segments: dict[ChannelKey, list[Segment]] = defaultdict(list)
        self.failures: dict[ChannelKey, UserError] = {}
        self.objections: dict[ChannelKey, UserError] = {}  # they count only where a channel has no segments
        self.refused_files: dict[str, UserError] = {}
        self.unwanted_files: list[str] = []
        self.taken_files: set[str] = set()  # those whose segments were cleaned
        self.used_files: set[str] = set()  # those of them that have a row within the period
        self.size = 0  # the values in `segments`
        self.station_heading = ""  # of the last column that named a station
        self.quantities: dict[Station | None, set[str]] = defaultdict(set)
        self.having: dict[str, dict[Station | None, None]] = defaultdict(dict)  # by name, in order of appearance
        self.passed_over: set[Station] = set()
        self.filtered: dict[str, set[str]] = defaultdict(set)  # the columns of `where`, with some of their values
        self.matched: dict[str, set[str]] = defaultdict(set)  # by column of `where`, the typed values that a row had

    def offer(self, station: Station | None, quantity: Quantity) -> list[ChannelKey]:
        """Take note of a quantity at a station, and return the keys under which its values are wanted."""
        request, offered = self.request, self.quantities[station]
        if quantity.is_daily and request.takes_days:
            quantity = quantity._replace(objection=None)
        if not quantity.objection or quantity.by_heading:
            offered.add(quantity.heading if quantity.objection else quantity.name)
        if not self.is_chosen(station):
            self.passed_over.add(station)  # type: ignore[arg-type]
            return []
        keys = []
        for name in request.asked_as(quantity.name, quantity.heading) or self._as_the_only_one(quantity):
            if quantity.objection and not (quantity.by_heading and request.is_heading(name, quantity.heading)):
                self.objections[ChannelKey(station, name)] = quantity.objection
                continue
            self.having[name][station] = None
            first = next(filter(None, self.having[name]), None)
            if (
                not request.single
                or station in (None, first)
                or name in request.covariates
                or self.is_preferred(station)
            ):
                keys.append(ChannelKey(station, name))
        if not keys and request.needs_as_weights(quantity.name):
            return [ChannelKey(station, quantity.name)]
        return keys

    def _as_the_only_one(self, quantity: Quantity) -> list[str]:
        """Where none was named, the first pollutant is kept in case it is the only one, to save a second pass."""
        if self.request.options.pollutant or quantity.name not in POLLUTANTS or not self.request.pollutants:
            return []
        is_first = all(name == quantity.name or name in self.request.covariates for name in self.having)
        return [quantity.name] if is_first else []

    def narrowed(self, request: Request) -> "Inventory":
        """As if only the stations of this request had been asked for."""
        narrow = copy.copy(self)
        narrow.request, narrow.taken_files, narrow.used_files = request, set(), set()
        narrow.having = {name: dict.fromkeys(filter(narrow.is_chosen, at)) for name, at in self.having.items()}
        vars(narrow).pop("offered", None)
        return narrow

    def make_room(self, values: int) -> None:
        self.size += values
        if self.size > MAX_VALUES:
            raise TooLarge(
                f"it takes the values read past the limit of {MAX_VALUES:,}. Choose fewer stations or files."
            )

    def is_chosen(self, station: Station | None) -> bool:
        return not (station and self.request.stations) or self.request.names_station(*station.spellings)

    def is_preferred(self, station: Station | None) -> bool:
        return bool(station and station.is_called(self.request.options.preferred_station))

    @functools.cached_property
    def offered(self) -> list[str]:
        """The quantities of the chosen stations, once all files have been read."""
        return sorted({name for station, names in self.quantities.items() if self.is_chosen(station) for name in names})

    @functools.cached_property
    def labels(self) -> list[str]:
        return in_order({station.label for station in self.quantities if station})
