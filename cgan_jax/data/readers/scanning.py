"""Go through files once, keeping the parts that may be chosen."""

from pathlib import Path

import pandas as pd

from cgan_jax.data.readers.containers.cells import Grid
from cgan_jax.data.readers.containers.files import TooLarge, Unreadable, blaming, walk
from cgan_jax.data.readers.containers.formats import frame_grid, grids
from cgan_jax.data.readers.inventory import Inventory, Stations
from cgan_jax.data.readers.request import Request
from cgan_jax.data.readers.shapes.melting import read_sheet
from cgan_jax.data.readers.shapes.sheets import sheets
from cgan_jax.errors import UserError, listing

FRAME = "the DataFrame"


def scan(source: list[Path] | pd.DataFrame, request: Request) -> Inventory:
    """What the source holds. A file that cannot be read goes to `refused_files`, and the others are still read."""
    stations = Stations()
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
    causes = [_cause(error).removeprefix("Cannot read ") for _, error in skipped]
    inventory.log.name("files without hourly data", causes)
    return inventory


def _read_grids(name: str, book: list[Grid], inventory: Inventory) -> int:
    """Returns the number of channels that were wanted."""
    failures, idle, wanted = {}, [], 0
    for number, grid in enumerate(book, 1):
        try:
            for sheet in sheets(grid, inventory.request.options.time_column):
                wanted += (channels := read_sheet(name, sheet, inventory))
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
        inventory.log.note(f"Sheet {number} of {name} was not read: {_cause(failure).rstrip('.')}.")
    return wanted


def _cause(error: UserError) -> str:
    """Its first sentence, without the advice."""
    return str(error).split(". ")[0]
