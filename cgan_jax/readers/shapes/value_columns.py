"""Which columns of a table hold values, and which go with them."""

from typing import NamedTuple

import pyarrow.compute as pc

from cgan_jax.errors import Setting, listing
from cgan_jax.readers.containers.cells import Batch
from cgan_jax.readers.containers.files import Unreadable
from cgan_jax.readers.request import Request
from cgan_jax.readers.shapes import flags
from cgan_jax.readers.shapes.header import Header
from cgan_jax.readers.shapes.labels import STATION_ROLES, Label, Table, find_labels, is_generic
from cgan_jax.readers.shapes.numbers import is_missing, is_number
from cgan_jax.readers.shapes.sheets import Sheet
from cgan_jax.readers.shapes.stamps import has_time_of_day
from cgan_jax.readers.shapes.time_columns import hour_columns, numbered_columns
from cgan_jax.readers.vocabulary import WORDS
from cgan_jax.records import names

_OTHER_ROLES = "time", "hour", "end", "year", "month", "day", "minute", "period", "zone", "utc", "comment", "no_value"
_KEY_COLUMNS = 20  # a pollutant's column without a known heading is looked for among the first


class ValueColumn(NamedTuple):
    """A column of values; or, where a row is a day, its 24."""

    places: list[int]
    flags: list[list[int]]  # each as many columns as `places`
    units: int | None  # the column that has each row's unit
    label: Label = Label("")


class Values(NamedTuple):
    columns: list[ValueColumn]
    pollutant: int | None  # the column that has each row's quantity
    first_hour: int | None  # where a row is a day: 0 or 1


def find_values(file: str, sheet: Sheet, sample: Batch, request: Request) -> Values:
    """What a table holds, told from its header and its first batch of rows."""
    header = sheet.header
    pollutant = _pollutant_column(sheet, sample)
    hours = hour_columns(header)
    if hours and len(sheet.time_columns) in (1, 3) and not has_time_of_day(sample.cells(sheet.time_columns[0]).texts):
        units = next(iter(flags.with_role(header, "unit")), None)
        columns = [ValueColumn(list(hours.values()), _hour_flags(header, hours), units)]
        headings, first_hour = ["value"], min(hours)
    else:
        places, every = _places(sheet, sample, pollutant, request)
        flags_of, units_of = flags.companions(header, "flag", every), flags.companions(header, "unit", every)
        columns = [
            ValueColumn([place], [[flag] for flag in flags_of[place]], next(iter(units_of[place]), None))
            for place in places
        ]
        headings = [header.headings[place] or (f"column {place + 1}" if places[1:] else "value") for place in places]
        first_hour = None

    has_stations = any(column not in sheet.time_columns for column in header.columns(*STATION_ROLES))
    firsts = [column.places[0] for column in columns]
    table = Table(file, header, sheet.time_columns[0], firsts, headings, pollutant is not None, has_stations)
    labels = find_labels(table, request)
    columns = [column._replace(label=label) for column, label in zip(columns, labels, strict=True)]
    return Values(columns, None if all(label.quantity for label in labels) else pollutant, first_hour)


def _pollutant_column(sheet: Sheet, sample: Batch) -> int | None:
    """By its heading, or else by its cells."""
    header = sheet.header
    if named := [column for column in header.columns("pollutant") if column not in sheet.time_columns]:
        return named[0]
    if any(map(names.is_pollutant, header.headings)):
        return None
    for column in range(min(_KEY_COLUMNS, len(header.headings))):
        first = sample.table.column(column)[0].as_py()
        is_text = column not in sheet.time_columns and not is_number(first) and not is_missing(first)
        if is_text and any(
            names.is_pollutant(text) and text.lower() != "no" for text in sample.cells(column).texts[:50]
        ):
            return column
    return None


def _hour_flags(header: Header, hours: dict[int, int]) -> list[list[int]]:
    """Numbered as the hours are, or each after its hour, or for the whole day."""
    numbered = numbered_columns(header, "hour_flag_heading")
    places = list(hours.values())
    if numbered.keys() == hours.keys():
        return [[numbered[hour] for hour in hours]]
    if places == list(range(places[0], places[0] + 48, 2)) and places[-1] + 1 < len(header.headings):
        return [[place + 1 for place in places]]
    return [[column] * 24 for column in flags.with_role(header, "flag")]


def _places(sheet: Sheet, sample: Batch, pollutant: int | None, request: Request) -> tuple[list[int], list[int]]:
    """The columns to offer, and all that hold values. One that is asked for by name holds values, whatever it has."""
    header = sheet.header
    asked = {column for name in request.names for column in header.matching(name)} - {*sheet.time_columns, pollutant}
    long = [*header.columns("value"), *(at for at, heading in enumerate(header.headings) if is_generic(heading))]
    if pollutant is not None and long:
        every = sorted({long[0], *asked})
    else:
        taken = {*sheet.time_columns, pollutant, *header.columns(*STATION_ROLES, *_OTHER_ROLES)}
        taken |= {*flags.with_role(header, "flag"), *flags.with_role(header, "unit")}
        every = [
            column
            for column, heading in enumerate(header.headings)
            if not _counts_rows(heading, sample, column)
            and (column in asked or (column not in taken and _holds_values(heading, sample, column)))
        ]
    if request.value_column:
        chosen = header.named(request.value_column)
        covariates = {column for name in request.covariates for column in header.matching(name)}
        return [chosen, *sorted(covariates - {chosen})], sorted({chosen, *covariates, *every})
    if not every:
        raise Unreadable(
            f"none of its columns holds numbers ({listing(header.headings)}). Give ", Setting("value_column"), "."
        )
    return every, every


def _counts_rows(heading: str, sample: Batch, column: int) -> bool:
    """Beijing's 'No' is not nitric oxide."""
    if names.key(heading) not in ("", *WORDS["row_number"]):
        return False
    cells = sample.cells(column)
    return len(cells.texts) == len(cells.places) and all(map(str.isdigit, cells.texts))


def _holds_values(heading: str, sample: Batch, column: int) -> bool:
    cells = sample.table.column(column)
    if names.is_pollutant(heading) or is_number(cells[0].as_py()):
        return True
    distinct = pc.unique(cells)[:1000].to_pylist()
    # Among many stations, one may open only after the first batch.
    is_idle = bool(heading) and sample.table.num_columns > _KEY_COLUMNS and all(map(is_missing, distinct))
    return is_idle or any(map(is_number, distinct))
