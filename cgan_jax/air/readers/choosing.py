"""Go through the files once, find what was asked for or say what is there instead, and name what was not used."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd

from cgan_jax.air.names import POLLUTANTS, is_pollutant, pollutant_name
from cgan_jax.air.readers.containers.cells import Grid
from cgan_jax.air.readers.containers.files import Opened, TooLarge, Unreadable, blaming, walk
from cgan_jax.air.readers.containers.formats import frame_grid, grids
from cgan_jax.air.readers.inventory import ChannelKey, Inventory, Request, Station, StationIndex, in_order, meant
from cgan_jax.air.readers.long_table import Segment
from cgan_jax.air.readers.shapes.melting import read_sheet
from cgan_jax.air.readers.shapes.sheets import sheets
from cgan_jax.errors import Setting, UserError, listing, suggestion

FRAME = "the DataFrame"

MOST_PATHS = 10


def scan(source: list[Path] | pd.DataFrame, request: Request) -> Inventory:
    """What the source holds. A file that cannot be read goes to `refused_files`, and the others are still read."""
    stations = StationIndex()
    inventory = _scan(source, Inventory(request, stations))
    if any(map(inventory.is_chosen, inventory.passed_over)):  # its rows began under another spelling
        inventory = _scan(source, Inventory(request, stations))
    return inventory


def _scan(source: list[Path] | pd.DataFrame, inventory: Inventory) -> Inventory:
    if isinstance(source, pd.DataFrame):
        with blaming(FRAME):
            _read_grids(FRAME, [frame_grid(source)], inventory)
        return inventory
    skipped = []
    for file in walk(source):
        try:
            with blaming(file.name):
                if not _read_grids(file.name, grids(file, inventory.request.options.encoding), inventory):
                    inventory.unwanted_files.append(file.name)
        except TooLarge:
            raise
        except UserError as error:
            if isinstance(error, Unreadable) and not file.named:
                skipped.append((file.name, error))
            else:
                inventory.refused_files[file.name] = error
    if skipped and not inventory.quantities and not inventory.refused_files:
        raise skipped[0][1]
    causes = [cause_of(error).removeprefix("Cannot read ") for _, error in skipped]
    inventory.log.name("files without hourly data", causes, harmless=True)
    return inventory


def _read_grids(name: str, book: list[Grid], inventory: Inventory) -> int:
    """Returns the number of channels that were wanted."""
    failures, idle, wanted = {}, [], 0
    for number, grid in enumerate(book, 1):
        above: set[ChannelKey] = set()
        try:
            for sheet in sheets(grid, inventory.request.options.time_column):
                channels = read_sheet(name, sheet, inventory, above)
                wanted, above = wanted + len(channels), above | channels
                if not channels:
                    idle.append(f"sheet {number} " * (len(book) > 1) + f"line {sheet.header.line}")
        except Unreadable as error:  # a workbook often has a sheet of notes
            failures[number] = error
    if len(failures) == len(book):
        # A file of which a part was taken cannot be skipped as if it held nothing.
        raise UserError(*failures[1].args) if wanted else failures[1]
    if wanted and idle:
        inventory.log.note(f"Tables of {name} with nothing that was asked for: {listing(idle, 5)}.")
    for number, failure in failures.items():
        inventory.log.note(f"Sheet {number} of {name} was not read: {cause_of(failure).rstrip('.')}.")
    return wanted


def cause_of(error: UserError) -> str:
    """Its first sentence, without the advice."""
    return str(error).split(". ")[0]


class SeveralStations(UserError):
    """The files have several stations, and none was chosen."""


@contextlib.contextmanager
def out_of_reach(settings: Collection[str], way_out: str) -> Iterator[None]:
    """For files that some flags do not reach: a refusal that proposes one keeps its cause, and gets this way out."""
    try:
        yield
    except UserError as error:
        if set(error.settings).isdisjoint(settings):
            raise
        cause = cause_of(error).removesuffix(".")
        raise UserError(f"{cause}. {way_out}") from error


@contextlib.contextmanager
def beside_the_record() -> Iterator[None]:
    """The flags that name columns are the record's, and reach neither its covariates' files nor its network's."""
    way_out = "Give this file one column of whole times, headed 'date', and head each column of values with its name."
    with out_of_reach(("time_column", "value_column"), way_out):
        yield


def take_inventory(source: Opened, request: Request) -> Inventory:
    """Where the pollutant is not found by name, it may be the only quantity, or that of tables which name none."""
    inventory = scan(source.tables, request)
    is_found = any(name in inventory.having for name in request.pollutants or POLLUTANTS)
    if is_found or inventory.refused_files:
        return inventory
    typed = source.options.pollutant
    others = tuple(name for name in inventory.offered if name not in request.covariates)
    if not typed and len(others) == 1:
        request = dataclasses.replace(request, pollutants=others)
        if others[0] not in inventory.having:
            return scan(source.tables, request)
        inventory.request = request
    elif typed and is_pollutant(typed) and not inventory.objections:
        again = scan(source.tables, dataclasses.replace(request, unnamed=pollutant_name(typed)))
        if again.segments or len(again.labels) > len(inventory.labels):
            return again
    return inventory


def pollutants_meant(inventory: Inventory) -> tuple[str, ...]:
    request = inventory.request
    if request.options.pollutant:
        return meant(request.options.pollutant, inventory.having.__contains__)
    return request.pollutants or tuple(name for name in POLLUTANTS if name in inventory.having)


def check_files(inventory: Inventory) -> None:
    for error in inventory.refused_files.values():
        raise error


def one_station(inventory: Inventory, pollutants: tuple[str, ...]) -> Station | None:
    """The station that has the pollutants. None where the files name none."""
    having = {station for name in pollutants for station in inventory.having.get(name, ())}
    named = [station for station in having if station]
    named = [station for station in named if inventory.is_preferred(station)][:1] or named
    is_all_open = not (having or inventory.request.stations or inventory.request.options.pollutant)
    if len(named) > 1 or (is_all_open and len(inventory.labels) > 1 and POLLUTANTS.keys() & inventory.offered):
        labels = listing(distinct_labels(named) or inventory.labels)
        raise SeveralStations("There are several stations. Choose one with ", Setting("station"), f": {labels}.")
    if named and None in having and not inventory.request.stations:
        raise UserError(
            f"Some files name no station. If all are of {named[0].label}, say so with ",
            Setting("station", named[0].label),
            ".",
        )
    return next(iter(named), None)


def distinct_labels(stations: list[Station]) -> list[str]:
    """Namesakes go by their codes, since their name would choose both again."""
    namesakes = {one for one in stations if sum(other.is_called(one.label) for other in stations) > 1}
    return in_order({one.code if one in namesakes and one.code else one.label for one in stations})


def segments_of(inventory: Inventory, name: str, *stations: Station | None) -> list[Segment]:
    """A quantity's segments at these stations. If there are none, the error says why."""
    keys = [ChannelKey(station, name) for station in dict.fromkeys(stations)]
    for key in keys:
        if key in inventory.failures:
            raise inventory.failures[key]
    if segments := [segment for key in keys for segment in inventory.segments.get(key, ())]:
        return segments
    raise not_found(inventory, name, next(filter(None, stations), None))


def not_found(inventory: Inventory, name: str | None, station: Station | None = None) -> UserError:
    request = inventory.request
    for key, objection in inventory.objections.items():
        is_about_it = name in (None, key.name) or not (request.options.pollutant or inventory.offered)
        if is_about_it and (station is None or key.station in (None, station)):
            return objection
    if not inventory.quantities:
        return UserError("There are no hourly values in the files. Check the path.")
    if not any(map(inventory.is_chosen, inventory.quantities)):
        return UserError(f"There is no station {request.options.station}. ", *_choice("station", inventory.labels))
    offered = (
        sorted(inventory.quantities[station] | inventory.quantities.get(None, set())) if station else inventory.offered
    )
    label = station.label if station else request.options.station
    at = f" at station {label}" if label and inventory.labels else ""
    if name in request.covariates:
        learnt = {pollutant_name(each) for each in request.pollutants or ()}
        return UserError(
            f"There is no {name}{at}. ", *_choice("covariates", [each for each in offered if each not in learnt])
        )
    problem = (
        f"There is no {name}" if request.options.pollutant else "It is unclear which of several quantities to take"
    )
    way_out = _choice("pollutant", offered)
    if not inventory.labels and len(offered) > 1 and not POLLUTANTS.keys() & offered and not request.options.pollutant:
        way_out += (" If these are stations, name their pollutant there.",)
    return UserError(f"{problem}{at}. ", *way_out)


def _choice(setting: str, names: list[str]) -> tuple[str | Setting, ...]:
    if len(names) == 1:
        return "There is only ", names[0], ". Take it with ", Setting(setting, names[0]), "."
    if not names:
        return ("Nothing else there is an hourly quantity either. Check the files.",)
    choose = "Choose with " if setting == "covariates" else "Choose one with "
    return choose, Setting(setting), f": {listing(names, 60)}."


def check_filters(*inventories: Inventory) -> None:
    """A condition of `where` holds for the tables that have its column. A value that no row has is a mistake."""
    for column in inventories[0].request.filters:
        having = [inventory for inventory in inventories if column in inventory.filtered]
        if not having:
            raise UserError(Setting("where"), f" names the column {column}, which no table has. Check its spelling.")
        for value in _unmatched(column, having):
            raise _no_row(column, value, having)
        for inventory in having:
            _check_some_row(column, inventory)


def note_filters(inventory: Inventory) -> None:
    """For files that share the conditions with others, and so need not have every column or value."""
    for column in inventory.request.filters.keys() & inventory.filtered.keys():
        _check_some_row(column, inventory)
        for value in _unmatched(column, [inventory]):
            inventory.log.note(f"No row has {column}={value}.")


def _unmatched(column: str, inventories: Sequence[Inventory]) -> Iterator[str]:
    text = inventories[0].request.filters[column]
    matched = {value for inventory in inventories for value in inventory.matched[column]}
    if text not in matched:  # which may be one value with a comma in it
        yield from (value for value in text.split(",") if value not in matched and value.strip())


def _check_some_row(column: str, inventory: Inventory) -> None:
    if not inventory.matched[column]:
        raise _no_row(column, inventory.request.filters[column], [inventory])


def _no_row(column: str, value: str, inventories: Sequence[Inventory]) -> UserError:
    known = sorted({text for inventory in inventories for text in inventory.filtered[column]})
    problem = f"No row has {column}={value.strip()}.{suggestion(value.strip(), known)}"
    return UserError(f"{problem} Give ", Setting("where"), f" one of {listing(known, 12)}.")


def unused_paths(opened: Opened, inventory: Inventory, what: str) -> list[str]:
    """Notes on the paths of which no row is taken, once the records are made.

    Args:
        opened: The source.
        inventory: What it holds.
        what: The quantities and stations that were wanted, in words.
    """
    notes = other_files(inventory, inventory.taken_files, what)
    outside = inventory.taken_files - inventory.used_files
    idle = [path for path in opened.given if _holds(path, outside) and not _holds(path, inventory.used_files)]
    return [*notes, f"Left out, with no hourly value in the period: {_paths(idle)}"] if idle else notes


def other_files(inventory: Inventory, taken: set[str], what: str) -> list[str]:
    """A note on the files that were read, and have nothing of what was taken."""
    read = {segment.file for segments in inventory.segments.values() for segment in segments} | set(
        inventory.unwanted_files
    )
    others = sorted(read - taken)
    return [f"Left out, files without {what}: {_paths(others)}"] if others else []


def _holds(path: Path, files: set[str]) -> bool:
    """A file in an archive is named as if the archive were a folder."""
    return any(Path(file).is_relative_to(path) for file in files)


def _paths(paths: Sequence[str | Path]) -> str:
    """In full, since it is a path's end that tells it from the others."""
    more = f" and {len(paths) - MOST_PATHS} more" if len(paths) > MOST_PATHS else ""
    return ", ".join(map(str, paths[:MOST_PATHS])) + more
