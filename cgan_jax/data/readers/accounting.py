"""Every path and every value of a condition ends as used, or as named with the reason why it is not."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from cgan_jax.data.channel import Channel
from cgan_jax.data.readers.containers.sources import Opened
from cgan_jax.data.readers.inventory import Inventory
from cgan_jax.errors import Setting, UserError, listing, suggestion

MOST_PATHS = 10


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
    read = {part.file for parts in inventory.parts.values() for part in parts} | set(inventory.unwanted_files)
    others = sorted(read - taken)
    return [f"Left out, files without {what}: {_paths(others)}"] if others else []


def _holds(path: Path, files: set[str]) -> bool:
    """A file in an archive is named as if the archive were a folder."""
    return any(Path(file).is_relative_to(path) for file in files)


def _paths(paths: Sequence[str | Path]) -> str:
    """In full, since it is a path's end that tells it from the others."""
    more = f" and {len(paths) - MOST_PATHS} more" if len(paths) > MOST_PATHS else ""
    return ", ".join(map(str, paths[:MOST_PATHS])) + more


def with_notes(channels: Sequence[Channel], notes: list[str]) -> list[Channel]:
    return [
        dataclasses.replace(channel, origin=dataclasses.replace(channel.origin, notes=[*channel.origin.notes, *notes]))
        for channel in channels
    ]
