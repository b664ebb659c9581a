"""Which columns of a table hold values, and of what: each one's quantity, station and unit."""

import re
from collections import Counter
from pathlib import PurePath
from typing import NamedTuple

import pyarrow.compute as pc

from cgan_jax.errors import Setting, listing
from cgan_jax.readers import flags
from cgan_jax.readers.cells import Batch
from cgan_jax.readers.files import Unreadable
from cgan_jax.readers.header import Header, is_unit, short_key
from cgan_jax.readers.numbers import is_missing, is_number
from cgan_jax.readers.request import Request
from cgan_jax.readers.sheets import Sheet
from cgan_jax.readers.time_columns import has_time_of_day, hour_columns, numbered_columns
from cgan_jax.readers.vocabulary import PLAIN, WORDS, says
from cgan_jax.records import names

_STATION_ROLES = "station", "station_code", "station_hint", "station_prefix"
_OTHER_ROLES = "time", "hour", "end", "year", "month", "day", "minute", "period", "zone", "utc", "comment", "no_value"
_LABELS = {name for role_names in PLAIN.columns.values() for name in role_names}


class ValueColumn(NamedTuple):
    """A column of values; or, where a row is a day, its 24."""

    places: list[int]
    heading: str
    quantity: str = ""  # as written; empty where a column gives it for each row
    station: tuple[str, ...] = ()  # its names, where the header gives them
    unit: str | None = None
    period: str = ""  # what a row of the header says of its averaging
    flags: tuple[list[int], ...] = ()  # each as many columns as `places`
    units: int | None = None  # the column that has each row's unit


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
        places = list(hours.values())
        units = next(iter(flags.with_role(header, "unit")), None)
        columns = [ValueColumn(places, "value", flags=_hour_flags(header, hours), units=units)]
        first_hour = min(hours)
    else:
        places, every = _places(sheet, sample, pollutant, request)
        flagging, units_of = flags.companions(header, "flag", every), flags.companions(header, "unit", every)
        columns = [
            ValueColumn(
                [place],
                header.headings[place] or "value",
                flags=tuple([column] for column in flagging[place]),
                units=next(iter(units_of[place]), None),
            )
            for place in places
        ]
        first_hour = None
    columns = _described(columns, sheet, pollutant)
    if pollutant is None:
        columns = _with_stations_from_headings(columns, file, header, request)
    return Values(
        _with_unit_from_titles(columns, header),
        pollutant if not all(column.quantity for column in columns) else None,
        first_hour,
    )


def _pollutant_column(sheet: Sheet, sample: Batch) -> int | None:
    """By its heading, or else by its cells."""
    header = sheet.header
    named = [column for column in header.columns("pollutant") if column not in sheet.time_columns]
    if named:
        return named[0]
    if any(names.pollutant_name(heading) in names.POLLUTANTS for heading in header.headings):
        return None
    for column, cell in enumerate(sheet.first_rows[0][1][: min(20, len(header.headings))]):
        if column not in sheet.time_columns and not is_number(cell) and not is_missing(cell):
            texts = sample.cells(column).texts[:50]
            if any(text.lower() != "no" and names.pollutant_name(text) in names.POLLUTANTS for text in texts):
                return column
    return None


def _hour_flags(header: Header, hours: dict[int, int]) -> tuple[list[int], ...]:
    numbered = numbered_columns(header, "hour_flag_heading")
    places = list(hours.values())
    if numbered.keys() == hours.keys():
        return ([numbered[hour] for hour in hours],)
    if places == list(range(places[0], places[0] + 48, 2)) and places[-1] + 1 < len(header.headings):
        return ([place + 1 for place in places],)
    return tuple([column] * 24 for column in flags.with_role(header, "flag"))


def _places(sheet: Sheet, sample: Batch, pollutant: int | None, request: Request) -> tuple[list[int], list[int]]:
    """The columns to offer, and all that hold values."""
    header = sheet.header
    taken = {*sheet.time_columns, pollutant, *header.columns(*_STATION_ROLES, *_OTHER_ROLES)}
    taken |= {*flags.with_role(header, "flag"), *flags.with_role(header, "unit")}
    asked = {column for name in request.names for column in header.matching(name)} - {*sheet.time_columns, pollutant}
    long = [column for column in header.columns("value") if pollutant is not None]
    long += [c for c, heading in enumerate(header.headings) if _is_generic(heading) and pollutant is not None]
    every = long[:1] or [
        column
        for column, heading in enumerate(header.headings)
        if not _counts_rows(heading, sample, column)
        and (column in asked or (column not in taken and _holds_values(heading, sample, column)))
    ]
    if request.value_column:
        chosen = header.named(request.value_column)
        places = [chosen, *sorted(asked.intersection(every) - {chosen} if request.covariates else ())]
    else:
        places = sorted({*every, *(asked if long else ())})
    if not places:
        raise Unreadable(
            f"none of its columns holds numbers ({listing(header.headings)}). Give ", Setting("value_column"), "."
        )
    return places, sorted({*every, *places})


def _counts_rows(heading: str, sample: Batch, column: int) -> bool:
    """Beijing's 'No' is not nitric oxide."""
    if names.key(heading) not in ("", *WORDS["row_number"]):
        return False
    cells = sample.cells(column)
    return len(cells.texts) == len(cells.places) and all(map(str.isdigit, cells.texts))


def _holds_values(heading: str, sample: Batch, column: int) -> bool:
    if names.pollutant_name(heading) in names.POLLUTANTS:
        return True
    cells = sample.table.column(column)
    return is_number(cells[0].as_py()) or any(map(is_number, pc.unique(cells)[:1000].to_pylist()))


def _is_generic(heading: str) -> bool:
    return names.key(re.sub(r"\s*[(\[].*", "", heading)) in PLAIN.columns["value"]


def _is_weather(heading: str) -> bool:
    return bool(set(names.words(heading)) & set(WORDS["weather"]))


def _described(columns: list[ValueColumn], sheet: Sheet, pollutant: int | None) -> list[ValueColumn]:
    """With what the header's rows say of each, whatever their order."""
    header = sheet.header
    said = _header_rows(header, [column.places[0] for column in columns], sheet.time_columns[0])
    own = [column.heading for column in columns]
    quantities = max([own, *said["pollutant"]], key=_count_pollutants) if not _count_pollutants(own) else own
    has_station_column = set(header.columns(*_STATION_ROLES)) - set(sheet.time_columns)
    in_a_column = pollutant is not None and (len(columns) == 1 or not has_station_column or _is_generic(own[0]))
    if in_a_column or quantities is not own:
        is_of_stations = (
            len(columns[0].places) == 1 and not has_station_column and (len(columns) > 1 or not in_a_column)
        )
        places = _spread(header.headings, columns[0].places[0], [column.places[0] for column in columns])
        if is_of_stations and not any(_is_generic(name) or names.find_pollutant(name)[0] for name in places):
            is_a_label = short_key(header.headings[sheet.time_columns[0]]) in PLAIN.columns["period"]
            said["station"] += [] if is_a_label or says("hourly", own[0]) else [places]
    stations = sorted(said["station"], key=lambda row: (-len(set(row)), len("".join(row))))  # codes come first
    described = []
    for at, column in enumerate(columns):
        quantity = quantities[at] if quantities[at] and not _is_weather(column.heading) else column.heading
        is_beside_a_long_table = in_a_column and any(map(_is_generic, own)) and not _is_generic(column.heading)
        units = [names.unit_in_heading(quantity), names.concentration_unit(column.heading)]
        units += [names.unit_name(row[at].strip("()[]")) for row in said["unit"]]
        described.append(
            column._replace(
                quantity="" if in_a_column and not is_beside_a_long_table else quantity,
                station=tuple(row[at] for row in stations if row[at]),
                unit=next(filter(None, units), None),
                period=" ".join([*(row[at] for row in said["period"]), column.heading if in_a_column else ""]),
            )
        )
    return described


def _count_pollutants(cells: list[str]) -> int:
    return sum(names.pollutant_name(cell) in names.POLLUTANTS for cell in cells)


def _header_rows(header: Header, places: list[int], time_column: int) -> dict[str, list[list[str]]]:
    """The header's other rows by what they give, each as its cells over the columns of values."""
    labelled: dict[tuple[str, str], list[str]] = {}
    rows = [*header.titles, *header.below]
    for at, row in enumerate(rows):
        cells = (row + [""] * len(header.headings))[: max(len(header.headings), 2)]
        label = next((short_key(cell) for cell in reversed(cells[: places[0]]) if short_key(cell) in _LABELS), "")
        start = min(places[0], 1 + next((c for c, cell in enumerate(cells) if short_key(cell) == label), places[0]))
        over = _spread(cells, start if label else places[0], places)
        if not any(over) or sum(short_key(cell) in _LABELS for cell in set(cells[start:])) > 1:
            continue
        is_near = (
            at >= max(len(header.titles) - 3, len(header.earlier_titles)) and not cells[time_column] and not cells[0]
        )
        kind = _kind(label, [cell for cell in over if cell], is_near or (at >= len(header.titles) and not cells[0]))
        if kind == "unit" and at >= len(header.titles):
            over = [cells[place] for place in places]  # a quantity without a unit has not its neighbour's
        if kind:
            labelled[kind, label or str(at)] = over
    kinds = "pollutant", "station", "unit", "period"
    return {kind: [cells for (each, _), cells in labelled.items() if each == kind] for kind in kinds}


def _spread(cells: list[str], start: int, places: list[int]) -> list[str]:
    """A merged cell is written over its first column only."""
    spread = [""] * len(cells)
    for column in range(start, len(cells)):
        spread[column] = cells[column] or spread[column - 1]
    return [spread[place] for place in places]


def _kind(label: str, cells: list[str], may_name_stations: bool) -> str | None:
    roles = PLAIN.columns
    if label in roles["station"] or label in roles["station_code"]:
        return "station"
    if label in roles["unit"] or any(map(is_unit, cells)):
        return "unit"
    if any(names.find_pollutant(cell)[0] for cell in cells):
        return "pollutant"
    if all(says("hourly", cell) or says("not_hourly", cell) for cell in cells):
        return "period"
    if may_name_stations and not label and not any(map(_is_weather, cells)):
        return "station"
    return None


def _with_stations_from_headings(
    columns: list[ValueColumn], file: str, header: Header, request: Request
) -> list[ValueColumn]:
    """Headings name stations beside their pollutant ('Park NO2'), or alone where only the file tells the pollutant."""
    free = [column for column in columns if not request.names_column(column.heading)]
    if request.value_column:
        return [_as_declared(columns[0], request), *columns[1:]]
    named = {column.heading: names.find_pollutant(column.quantity) for column in columns}
    if any(pollutant for pollutant, _ in named.values()):
        if header.columns(*_STATION_ROLES) or any(column.station for column in columns):
            return columns
        places = {heading: _place_name(rest) for heading, (pollutant, rest) in named.items() if pollutant}
        counts = Counter(pollutant for pollutant, _ in {(named[h][0], place) for h, place in places.items() if place})
        if max(counts.values(), default=0) < 2:
            return columns
        return [
            column._replace(quantity=named[column.heading][0] or "", station=(place,), period=column.heading)
            if (place := places.get(column.heading)) and not request.names_column(column.heading)
            else column
            for column in columns
        ]
    if (len(free) < len(columns) and not request.covariates) or 2 * sum(map(_is_weather, named)) >= len(named):
        return columns
    pollutant = _only_pollutant([" ".join(row) for row in header.titles])
    is_one_series = len(columns) == 1 and not request.names_station(columns[0].heading)
    if header.columns(*_STATION_ROLES) or is_one_series:
        pollutant = pollutant or request.unnamed
        generic = [column for column in columns if _is_generic(column.heading)]
        return [
            column._replace(quantity=pollutant) if pollutant and column in generic else column for column in columns
        ]
    pollutant = pollutant or _only_pollutant([re.sub(r"(?<=\d{4})(?=\D)", " ", PurePath(file).stem)]) or request.unnamed
    if not pollutant:
        return columns
    return [
        column._replace(quantity=pollutant, station=column.station or (names.without_brackets(column.heading),))
        if not request.names_column(column.heading) and not _is_weather(column.heading)
        else column
        for column in columns
    ]


def _as_declared(column: ValueColumn, request: Request) -> ValueColumn:
    """The user says what the column of values holds."""
    if names.pollutant_name(column.quantity) in names.POLLUTANTS or not request.options.pollutant:
        return column
    return column._replace(quantity=request.options.pollutant, period=column.heading)


def _place_name(rest: str) -> str:
    """What a heading says beside its pollutant, if that can be a station."""
    words = rest.split()
    while words and (says("not_hourly", words[-1]) or says("index", words[-1])):
        words.pop()
    if all(word.lower() in WORDS["channel"] or word in "01" for word in words):
        return ""
    return " ".join(words)


def _only_pollutant(texts: list[str]) -> str | None:
    found = {names.find_pollutant(text[:300])[0] for text in texts} - {None}
    return found.pop() if len(found) == 1 else None


def _with_unit_from_titles(columns: list[ValueColumn], header: Header) -> list[ValueColumn]:
    """Only where the table has one quantity."""
    if len({column.quantity for column in columns}) > 1:
        return columns
    titles = [" ".join(row) for row in header.titles]
    about_units = [
        title
        for title in titles
        if set(names.words(title)) & set(PLAIN.columns["unit"]) or names.find_pollutant(title[:300])[0]
    ]
    unit = names.concentration_unit(" ".join(about_units))
    return [column._replace(unit=column.unit or unit) for column in columns]
