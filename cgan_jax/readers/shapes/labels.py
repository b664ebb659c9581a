"""What each column of values holds: its quantity, station, unit and averaging, from wherever the table says so."""

import re
from collections import Counter
from pathlib import PurePath
from typing import NamedTuple

from cgan_jax.readers.request import Request
from cgan_jax.readers.shapes.header import Header
from cgan_jax.readers.shapes.header_rows import header_rows, is_period, is_weather, spread
from cgan_jax.readers.vocabulary import PLAIN, WORDS, is_longer_than_an_hour, says
from cgan_jax.records import names

STATION_ROLES = "station_prefix", "station_code", "station", "station_hint"


class Label(NamedTuple):
    quantity: str  # as written; empty where a column gives it for each row
    station: tuple[str, ...] = ()  # its names, where the header gives them
    unit: str | None = None
    period: str = ""  # whatever may tell how it was averaged


class Table(NamedTuple):
    """What the labels are told from."""

    file: str
    header: Header
    time_column: int
    places: list[int]  # of the columns of values
    headings: list[str]  # theirs
    has_pollutant_column: bool
    has_station_column: bool


def is_generic(heading: str) -> bool:
    """Whether a heading only says 'value'."""
    return names.key(re.sub(r"\s*[(\[].*", "", heading)) in PLAIN.columns["value"]


def find_labels(table: Table, request: Request) -> list[Label]:
    labels = _from_the_header(table)
    if request.value_column:
        labels[0] = _as_declared(labels[0], request)
    elif any(names.find_pollutant(label.quantity)[0] for label in labels):
        labels = _with_stations_beside_pollutants(labels, table, request)
    elif not table.has_pollutant_column:
        labels = _with_the_files_pollutant(labels, table, request)
    if table.has_station_column or any(label.station for label in labels):
        return labels
    station = _station_in_titles(table.header.above) or _station_in_titles(table.header.earlier_titles)
    return [label._replace(station=station) for label in labels]


def _station_in_titles(titles: list[list[str]]) -> tuple[str, ...]:
    """As in 'Station: Park  Type: 1 hour'."""
    for cell in (cell for row in titles for cell in row):
        label, _, rest = cell.partition(":")
        name = re.split(r"\s{2}|\s+\w+:", rest.strip()[:300])[0]
        if name and names.key(label) in PLAIN.columns["station"]:
            return (name,)
    return ()


def _from_the_header(table: Table) -> list[Label]:
    """Where a column or another row names the pollutants, the headings are free to name stations."""
    rows, headings = header_rows(table.header, table.places, table.time_column), table.headings
    is_long = any(map(is_generic, headings))
    if table.has_pollutant_column and (is_long or len(headings) == 1 or not table.has_station_column):
        # Beside a long table's values there may be covariates.
        quantities = [heading if is_long and not is_generic(heading) else "" for heading in headings]
        may_be_stations = len(headings) > 1
    elif not _count_pollutants(headings) and any(map(_count_pollutants, rows.pollutants)):
        named = zip(max(rows.pollutants, key=_count_pollutants), headings, strict=True)
        quantities = [heading if is_weather(heading) or not cell else cell for cell, heading in named]
        may_be_stations = True
    else:
        quantities, may_be_stations = headings, False

    stations, periods = rows.stations, rows.periods
    merged = spread(table.header.headings, table.places[0], table.places)
    if quantities is not headings and all(map(is_period, merged)):
        periods = [*periods, merged]
    elif may_be_stations and not (table.has_station_column or is_long) and not any(map(_names_a_pollutant, merged)):
        stations = [*stations, merged]
    stations = sorted(stations, key=lambda row: (-len(set(row)), len("".join(row))))  # codes come first

    labels = []
    for at, (quantity, heading) in enumerate(zip(quantities, headings, strict=True)):
        units = [names.unit_in_heading(quantity), names.unit_of_values(heading)]
        units += [names.unit_name(row[at].strip("()[]")) for row in rows.units]
        said = [row[at] for row in periods] + ([heading] if not quantity and len(headings) == 1 else [])
        station = tuple(row[at] for row in stations if row[at])
        labels.append(Label(quantity, station, next(filter(None, units), None), " ".join(said)))
    return labels


def _count_pollutants(cells: list[str]) -> int:
    return sum(map(names.is_pollutant, cells))


def _names_a_pollutant(cell: str) -> bool:
    return names.find_pollutant(cell)[0] is not None


def _as_declared(label: Label, request: Request) -> Label:
    """The user says what the chosen column holds."""
    if not label.quantity or _names_a_pollutant(label.quantity) or not request.options.pollutant:
        return label
    return label._replace(quantity=request.options.pollutant, period=label.quantity)


def _with_stations_beside_pollutants(labels: list[Label], table: Table, request: Request) -> list[Label]:
    """Headings such as 'Park NO2' and 'Road NO2' name stations, if one pollutant has several, or one is asked for."""
    if table.has_station_column or any(label.station for label in labels):
        return labels
    parted = [names.find_pollutant(label.quantity) for label in labels]
    parted = [(pollutant, _place_name(rest)) for pollutant, rest in parted]
    places_of = Counter(pollutant for pollutant, place in set(parted) if place)
    is_asked_for = request.names_station(*(place for _, place in parted if place))
    if max(places_of.values(), default=0) < 2 and not is_asked_for:
        return labels
    return [
        label._replace(quantity=pollutant, station=(place,), period=label.quantity)
        if pollutant and place and not request.names_column(label.quantity)
        else label
        for label, (pollutant, place) in zip(labels, parted, strict=True)
    ]


def _place_name(rest: str) -> str:
    """What a heading says beside its pollutant, if that can be a station."""
    words = rest.split()
    averaging = next((at for at, word in enumerate(words) if is_longer_than_an_hour(word) or says("index", word)), None)
    words = words[:averaging]
    if all(word.lower() in WORDS["channel"] or word in ("0", "1") for word in words):
        return ""
    return " ".join(words)


def _with_the_files_pollutant(labels: list[Label], table: Table, request: Request) -> list[Label]:
    """Where no heading names a pollutant, a title, the file's name or the user may. Then headings name stations."""
    headings = table.headings
    is_asked_for = any(request.names_column(heading, request.pollutants or ("",)) for heading in headings)
    if is_asked_for or 2 * sum(map(is_weather, headings)) >= len(headings):
        return labels
    title = _title_with_a_pollutant([" ".join(row) for row in table.header.titles])
    if table.has_station_column or (len(labels) == 1 and not request.names_station(headings[0])):
        source = title or request.unnamed
        holds_it, may_be_stations = [is_generic(heading) for heading in headings], False
    else:
        name = re.sub(r"(?<=\d{4})(?=\D)", " ", PurePath(table.file).stem)
        source = title or _title_with_a_pollutant([name]) or request.unnamed
        holds_it = [not request.names_column(heading) and not is_weather(heading) for heading in headings]
        may_be_stations = True
    if not source:
        return labels
    pollutant = names.find_pollutant(source)[0] or ""
    averaging = source if says("rolling", source) else ""  # an 'annual report' may well hold hours
    return [
        label._replace(
            quantity=pollutant,
            station=label.station or ((names.without_brackets(heading),) if may_be_stations else ()),
            period=f"{label.period} {averaging}",
        )
        if holds
        else label
        for label, heading, holds in zip(labels, headings, holds_it, strict=True)
    ]


def _title_with_a_pollutant(titles: list[str]) -> str | None:
    """None unless all agree."""
    by_pollutant = {names.find_pollutant(title[:300])[0]: title[:300] for title in reversed(titles)}
    by_pollutant.pop(None, None)
    return by_pollutant.popitem()[1] if len(by_pollutant) == 1 else None
