"""What the header says of each column of values: its quantity, station, unit and averaging."""

import re
from collections import Counter, defaultdict
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from cgan_jax.air import names
from cgan_jax.air.readers.cells import Batch
from cgan_jax.air.readers.header import Header, is_unit, short_key
from cgan_jax.air.readers.numbers import is_number
from cgan_jax.air.readers.titles import Statement, Titles, said
from cgan_jax.air.readers.vocabulary import KNOWN_HEADINGS, PLAIN, WORDS, is_longer_than_an_hour, says
from cgan_jax.air.readers.wanted import Wanted, by_heading
from cgan_jax.errors import UserError, listing

_NEAR = 3  # rows above the headings, in which stations may stand without a label


class Label(NamedTuple):
    column: int
    heading: str
    quantity: str  # as written; empty where a column gives it for each row
    station: tuple[str, ...] = ()  # its names, where the header gives them
    unit: str | None = None
    period: str = ""  # whatever may tell how it was averaged


class Context(NamedTuple):
    """What the labels are told from, beside the headings."""

    file: str
    header: Header
    sample: Batch
    titles: Titles
    time_column: int
    has_pollutant_column: bool
    has_station_column: bool


def find_labels(headings: dict[int, str], table: Context, wanted: Wanted) -> tuple[list[Label], list[Statement]]:
    """The label of each column of values, and what the header's other rows were taken for."""
    rows = _header_rows(table.header, list(headings), table.time_column)
    labels = _from_the_header(headings, table, rows)
    first, asked = labels[0], wanted.options.pollutant
    if wanted.options.value_column:
        if first.quantity and asked and not _names_a_pollutant(first.quantity):  # the user says what it holds
            labels[0] = first._replace(quantity=asked, period=first.quantity)
    elif any(_names_a_pollutant(label.quantity) for label in labels):
        labels = _with_numbered_sensors(_with_stations_beside_pollutants(labels, table, wanted), wanted)
    elif not table.has_pollutant_column:
        labels = _with_the_files_pollutant(labels, table, wanted)
    is_asked_for = wanted.names_station(name for label in labels for name in label.station)
    if not is_asked_for and all(row.kind != "stations" for row in rows):
        labels = _without_doubtful_stations(labels, table.sample, wanted)
    if not (table.has_station_column or any(label.station for label in labels)):
        station = tuple(said("station", table.titles.above, table.titles.earlier)[:1])
        labels = [label._replace(station=station) for label in labels]
    return labels, [Statement(row.line, row.kind, "one for each column") for row in rows]


def is_generic(heading: str) -> bool:
    """Whether a heading only says 'value'."""
    return names.key(re.sub(r"\s*[(\[].*", "", heading)) in PLAIN.columns["value"]


class _HeaderRow(NamedTuple):
    line: int
    kind: str
    cells: list[str]  # over the columns of values


def _header_rows(header: Header, places: list[int], time: int) -> list[_HeaderRow]:
    """A row is known by its label, such as 'Unit', or else by its cells. Any other row is a title."""
    found: dict[tuple[str, str], _HeaderRow] = {}  # a later row replaces one with the same label
    titles = header.earlier + header.above
    for at, (line, row) in enumerate([*titles, *header.below]):
        cells = (row + [""] * len(header.headings))[: len(header.headings)]
        labelled = [column for column in range(places[0]) if short_key(cells[column]) in KNOWN_HEADINGS]
        label, start = (short_key(cells[labelled[-1]]), labelled[-1] + 1) if labelled else ("", places[0])
        if not labelled and time > places[-1] and short_key(cells[time]) in KNOWN_HEADINGS:
            label, cells[time] = short_key(cells[time]), ""  # the times, and so the labels, come last
        over = _spread(cells, start, places)
        is_a_row_of_labels = sum(short_key(cell) in KNOWN_HEADINGS for cell in set(cells[start:])) > 1
        is_aligned = not cells[time] or 2 * sum(bool(cells[place]) for place in places) > max(2, len(places))
        is_a_title = at < len(titles) and not label and not (is_aligned and any(cells[1:]))
        if not any(over) or is_a_row_of_labels or is_a_title:
            continue
        is_near = at >= max(len(titles) - _NEAR, len(header.earlier))
        is_bare = not (label or cells[time] or any(cells[: places[0]]))
        kind = _kind(label, list(filter(None, over)), may_be_stations=is_bare and is_near)
        if kind == "units" and at >= len(titles):
            over = [cells[place] for place in places]  # a quantity without a unit has not its neighbour's
        if kind and not (kind == "units" and at < len(header.earlier)):  # those stood over another table's columns
            found[kind, label or str(at)] = _HeaderRow(line, kind, over)
    return list(found.values())


def _spread(cells: list[str], start: int, places: list[int]) -> list[str]:
    """The cells at these places, where a merged one is written over its first column only."""
    full = [""] * len(cells)
    for column in range(start, len(cells)):
        full[column] = cells[column] or full[column - 1]
    return [full[place] for place in places]


def _kind(label: str, cells: list[str], may_be_stations: bool) -> str | None:
    if label in PLAIN.columns["station"] + PLAIN.columns["station_code"]:
        return "stations"
    if label in PLAIN.columns["unit"] or any(map(is_unit, cells)):
        return "units"
    if any(map(_names_a_pollutant, cells)):
        return "pollutants"
    if all(map(_is_period, cells)):
        return "periods"
    return "stations" if may_be_stations and not any(map(_is_weather, cells)) else None


def _from_the_header(columns: dict[int, str], table: Context, rows: list[_HeaderRow]) -> list[Label]:
    """Where a column or another row names the pollutants, the headings are free to name stations."""
    kinds = "pollutants", "stations", "units", "periods"
    pollutants, stations, units, periods = ([row.cells for row in rows if row.kind == kind] for kind in kinds)
    places, headings = list(columns), list(columns.values())
    is_long = any(map(is_generic, headings))
    if table.has_pollutant_column and (is_long or len(headings) == 1 or not table.has_station_column):
        quantities = [heading if is_long and not is_generic(heading) else "" for heading in headings]  # a covariate's
        may_be_stations = len(headings) > 1
    elif not _count_pollutants(headings) and any(map(_count_pollutants, pollutants)):
        named = zip(max(pollutants, key=_count_pollutants), headings, strict=True)
        quantities = [heading if _is_weather(heading) or not cell else cell for cell, heading in named]
        may_be_stations = True
    else:
        quantities, may_be_stations = headings, False

    merged = _spread(table.header.headings, places[0], places)
    if quantities is not headings and all(map(_is_period, merged)):
        periods.append(merged)
    elif may_be_stations and not (table.has_station_column or is_long or any(map(_names_a_pollutant, merged))):
        stations.append(merged)
    stations.sort(key=lambda row: (-len(set(row)), len("".join(row))))  # codes come first

    labels = []
    for at, (quantity, heading) in enumerate(zip(quantities, headings, strict=True)):
        stated = [names.unit_in_heading(quantity), names.unit_of_values(heading)]
        unit = next(filter(None, stated + [names.unit_name(row[at].strip("()[]")) for row in units]), None)
        period = [row[at] for row in periods] + ([heading] if not quantity and len(headings) == 1 else [])
        station = tuple(row[at] for row in stations if row[at])
        labels.append(Label(places[at], heading, quantity, station, unit, " ".join(period)))
    return labels


def _with_stations_beside_pollutants(labels: list[Label], table: Context, wanted: Wanted) -> list[Label]:
    """Headings such as 'Park NO2' and 'Road NO2' name stations, if one pollutant has several, or one is asked for."""
    if table.has_station_column or any(label.station for label in labels):
        return labels
    parted = [(pollutant, _place_name(rest)) for pollutant, rest in (names.find_pollutant(x.quantity) for x in labels)]
    places_of = Counter(pollutant for pollutant, place in set(parted) if place)
    if max(places_of.values(), default=0) < 2 and not wanted.names_station(place for _, place in parted if place):
        return labels
    return [
        label._replace(quantity=pollutant, station=(place,), period=label.quantity)
        if pollutant and place and not by_heading(wanted.names, label.quantity)
        else label
        for label, (pollutant, place) in zip(labels, parted, strict=True)
    ]


def _place_name(rest: str) -> str:
    """What a heading says beside its pollutant, if that can be a station."""
    words = rest.split()
    averaging = next((at for at, word in enumerate(words) if is_longer_than_an_hour(word) or says("index", word)), None)
    is_a_channel = (word.lower() in WORDS["channel"] or says("version", word) for word in words[:averaging])
    return "" if all(is_a_channel) else " ".join(words[:averaging])


def _with_numbered_sensors(labels: list[Label], wanted: Wanted) -> list[Label]:
    """NO_2 is NO2 alone. Beside NO_1, or beside another spelling of NO2, it is the second sensor of NO."""
    headings = [names.without_brackets(label.quantity) for label in labels]
    for at, heading in enumerate(headings):
        stem, number = heading[:-2], heading[-1:]
        is_either = re.fullmatch(r".+[ _.-]\d", heading) and _count_pollutants([stem, stem + number]) == 2
        if is_either and any(re.match(rf"(?i){re.escape(stem)}([ _.-](?!{number})\d$|{number})", x) for x in headings):
            if heading in wanted.names:
                raise UserError(f"{heading} is ambiguous. Ask for {stem}{number} or for '{stem} sensor {number}'.")
            labels[at] = labels[at]._replace(quantity=f"{stem} sensor {number}")
    return labels


def _with_the_files_pollutant(labels: list[Label], table: Context, wanted: Wanted) -> list[Label]:
    """Where no heading names a pollutant, a title, the file's name or the user may. Then headings name stations."""
    headings = [label.heading for label in labels]
    is_asked_for = any(by_heading(wanted.pollutants or (), heading) for heading in headings)
    if is_asked_for or 2 * sum(map(_is_weather, headings)) >= len(headings):
        return labels
    titles = [each for each in table.titles.earlier + table.titles.above if each.role == "pollutant"]
    title = titles[0].value if len({each.about for each in titles}) == 1 else None
    are_stations = not table.has_station_column and (len(labels) > 1 or wanted.names_station(headings))
    are_stations = are_stations and not any(map(is_generic, headings))
    file_name = re.sub(r"(?<=\d{4})(?=\D)", " ", PurePath(table.file).stem)
    if not (source := title or (file_name if are_stations and _names_a_pollutant(file_name) else wanted.unnamed)):
        return labels
    pollutant = names.find_pollutant(source)[0] or ""
    averaging = source if says("rolling", source) else ""  # an 'annual report' may well hold hours

    def relabelled(label: Label) -> Label:
        heading = label.heading
        is_another_quantity = by_heading(wanted.names, heading) or _is_weather(heading) or says("summary", heading)
        is_another_quantity |= bool(label.unit) and not names.concentration_unit(label.unit or "")
        if is_another_quantity if are_stations else not (is_generic(heading) or says("version", heading)):
            return label
        station = label.station or ((names.without_brackets(heading),) if are_stations else ())
        return label._replace(quantity=pollutant, station=station, period=f"{label.period} {averaging}")

    return list(map(relabelled, labels))


def _without_doubtful_stations(labels: list[Label], sample: Batch, wanted: Wanted) -> list[Label]:
    """Headings that nothing marks as stations' are none if they name versions, or never have values side by side."""
    by_quantity = defaultdict(list)
    for label in filter(lambda label: label.station, labels):
        by_quantity[label.quantity].append(label)
    for quantity, own in by_quantity.items():
        if len({label.station for label in own}) < 2:
            continue
        are_versions = all(says("version", label.station[0]) for label in own)
        holding, side_by_side = _with_values(own, sample)
        if not are_versions and (side_by_side or len(holding) < 2):
            continue
        is_one = len(holding) < 2 or (not side_by_side and len(wanted.stations) == 1 and wanted.options.station)
        if not is_one and (not quantity or wanted.takes(names.pollutant_name(quantity), quantity)):
            cause = "seem to be versions of one series" if side_by_side else "never have a value in the same row"
            join = "" if side_by_side else "; or join them as one station with `station='NAME'`"
            raise UserError(
                f"its columns {listing(label.heading for label in holding)} {cause}, so they are not taken for "
                f"stations. Take one, as in `value_column={holding[0].heading!r}`{join}. If they are stations, add a "
                "row to the header that begins with 'Station' and names each."
            )
        labels = [label._replace(station=()) if label in own else label for label in labels]
    return labels


def _with_values(labels: list[Label], sample: Batch) -> tuple[list[Label], bool]:
    """Those that hold values, up to the first that has one beside another's; and whether there is such a one."""
    holding, taken = [], np.zeros(len(sample.lines), bool)
    for label in labels:
        has_value = sample.cells(label.column).map(lambda text: is_number(text) and not text.startswith("-99"))
        if has_value.any():
            holding.append(label)
        if (taken & has_value).any():
            return holding, True
        taken |= has_value
    return holding, False


def _is_period(cell: str) -> bool:
    return says("hourly", cell) or is_longer_than_an_hour(cell)


def _is_weather(cell: str) -> bool:
    return any(word in WORDS["weather"] for word in names.words(cell))


def _count_pollutants(cells: list[str]) -> int:
    return sum(map(names.is_pollutant, cells))


def _names_a_pollutant(cell: str) -> bool:
    return names.find_pollutant(cell)[0] is not None
