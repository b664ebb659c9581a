"""What headings, titles and footers say: each column's quantity, station, unit and averaging, and the clock."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from cgan_jax.air import names
from cgan_jax.air.readers.clocks import clock_in_words, clock_name, fixed_clock
from cgan_jax.air.readers.containers.cells import Row
from cgan_jax.air.readers.inventory import Request
from cgan_jax.air.readers.long_table import Conventions
from cgan_jax.air.readers.shapes.numbers import is_missing, is_number
from cgan_jax.air.readers.shapes.sheets import Header, Sheet, is_dated, is_unit, short_key
from cgan_jax.air.readers.vocabulary import CLOCKS, KNOWN_HEADINGS, PLAIN, WORDS, is_longer_than_an_hour, says
from cgan_jax.errors import UserError

_NEAR = 3  # rows above the headings, in which stations may stand without a label
_NAME_WORDS = 6
_BEFORE_A_CLOCK = r"(?:\b(?:times?|data|clock|(?:time)?zone)(?: are| is| in| given)*:? +|^)"
_UNIT_WORDS = {*PLAIN.columns["unit"], *WORDS["in_a_units_title"]}


class Label(NamedTuple):
    quantity: str  # as written; empty where a column gives it for each row
    station: tuple[str, ...] = ()  # its names, where the header gives them
    unit: str | None = None
    period: str = ""  # whatever may tell how it was averaged


class Statement(NamedTuple):
    """One thing that a title or a footer says."""

    line: int
    role: str
    value: str
    about: frozenset[str] = frozenset()  # the pollutants that it names, or 'all'


class Titles(NamedTuple):
    above: list[Statement]
    earlier: list[Statement]  # over the first table, in a stack of several
    footer: list[Statement]  # known only once the rows have been read
    header_rows: list[Statement]


class TableHead(NamedTuple):
    """What the labels are told from."""

    file: str
    header: Header
    titles: Titles
    time_column: int
    places: list[int]  # of the columns of values
    headings: list[str]  # theirs
    has_pollutant_column: bool
    has_station_column: bool


def read_titles(header: Header) -> Titles:
    """A table without titles of its own has those of the first."""
    return Titles(statements(header.above or header.earlier_titles), statements(header.earlier_titles), [], [])


def statements(rows: list[Row], are_below: bool = False) -> list[Statement]:
    found = []
    for line, cells in rows:
        text = " ".join(filter(None, map(str.strip, cells)))
        said = [*_of_time(text), *([] if are_below else _of_place(cells))]
        found += [Statement(line, role, value) for role, value in said]
        if not are_below and (pollutant := names.find_pollutant(text[:300])[0]):
            found.append(Statement(line, "pollutant", text[:300], frozenset([pollutant])))
        if not (are_below and any(map(is_number, cells))):  # a row of statistics
            found += _of_values(line, text[:300])
    return found


def check_interjections(sheet: Sheet) -> None:
    """A line among the values is passed over only if it can be neither a new title nor a new header."""
    header = sheet.header
    known = {_written(cells) for _, cells in header.above + header.below}
    beside_time = [column for column in range(len(header.headings)) if column not in sheet.time_columns]
    for line, cells in sheet.interjections:
        if _written(cells) in known or any(map(is_number, cells)):
            continue
        heads = {cell.strip() for column, cell in enumerate(cells) if column in beside_time and not is_missing(cell)}
        if len(heads - {""}) == len(beside_time) or any(map(is_unit, cells)) or statements([(line, cells)]):
            raise UserError(
                f"its line {line}, '{' '.join(_written(cells))[:60]}', may change what the values below it are. If it "
                f"does, put a header below it that calls the time {header.headings[sheet.time_columns[0]] or 'date'} "
                "and names each column; if not, delete it."
            )
        _refuse_a_name(line, cells)


def check_new_titles(header: Header) -> None:
    """Of a stacked table that names no station, and goes on with the series of one above it."""
    known = {_written(cells) for _, cells in header.earlier_titles + header.earlier_below}
    for line, cells in header.above + header.below:
        if _written(cells) not in known and not statements([(line, cells)]):
            _refuse_a_name(line, cells)


def _refuse_a_name(line: int, cells: list[str]) -> None:
    """A few words alone on a line may be a station's name, unless they are a remark, a date, a unit or values."""
    text, *others = _written(cells)
    said = set(re.findall(r"[^\W\d_]+", names.plain(text)))
    is_remark = len(text.split()) > _NAME_WORDS or not said.isdisjoint(WORDS["remark"]) or text.startswith("#")
    is_known = is_missing(text) or is_unit(text) or is_dated([text]) or said <= set(WORDS["calendar"])
    is_a_damaged_row = 2 * sum(map(str.isdigit, text)) > len(text) and not text[0].isalpha()
    if not (others or is_remark or is_known or is_a_damaged_row):
        raise UserError(
            f"its line {line}, '{text[:60]}', may name another station than that of the values above. If it does, "
            f"begin each station's rows with a line such as 'Station: {text[:60]}' and the header; if not, delete it."
        )


def _written(cells: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cells)))


def _of_time(text: str) -> Iterator[tuple[str, str]]:
    if clock := clock_in_words(text, _BEFORE_A_CLOCK):
        yield "clock", clock
    # 'Exported on 1 May at 10:15 CET' says nothing of the table's clock.
    for name in _abbreviations(re.sub(r"\d:\d\d(:\d\d)? ?([AP]M )?[A-Z]{3,4}\b", "", text)):
        yield "abbreviation", name
    if says("hour_ending", text) or says("hour_beginning", text):
        yield "stamp", "end" if says("hour_ending", text) else "start"


def _abbreviations(text: str) -> list[str]:
    known = " ".join(CLOCKS).split()
    return [name for name in re.findall(r"\b[A-Z]{3,4}\b", text.replace("_", " ")) if name in known]


def _of_place(cells: list[str]) -> Iterator[tuple[str, str]]:
    """As in 'Station: Park  Type: 1 hour'."""
    for label, _, rest in (cell.partition(":") for cell in cells if ":" in cell):
        name = re.split(r"\s{2}|\s+\w+:", rest.strip()[:300])[0]
        if name and names.key(label) in PLAIN.columns["station"]:
            yield "station", name


def _of_values(line: int, text: str) -> Iterator[Statement]:
    for clause in map(str.strip, re.split(r"\bexcept\b|;", text)):
        if says("aside", clause):
            continue
        pollutant, words = names.find_pollutant(clause)[0], set(names.words(clause))
        named = frozenset([pollutant] if pollutant else [])
        if (unit := names.unit_of_values(clause)) and (named or words & _UNIT_WORDS):
            yield Statement(line, "unit", unit, named or frozenset(words & {"all"}))
        if says("index", clause) or says("longer_mean", clause):
            named |= {names.pollutant_name(word) for word in clause.split() if names.is_pollutant(word)}
            yield Statement(line, "index" if says("index", clause) else "averaging", clause, named)


def _values(role: str, *groups: list[Statement]) -> list[str]:
    return [said.value for group in groups for said in group if said.role == role]


def conventions(header: Header, time_columns: list[int], titles: Titles) -> Conventions:
    """The time's heading binds the clock. A title, the network and an abbreviation, in this order, only imply one."""
    rows = [header.headings, *(cells for _, cells in header.below)]
    heading = " ".join(row[column] for row in rows for column in time_columns if row[column:])
    stated = _offset_in_seconds(header) or clock_in_words(heading)
    clocks = set(_values("clock", titles.above, titles.footer) or _values("clock", titles.earlier))
    abbreviations = {*_abbreviations(heading), *_values("abbreviation", *titles)}
    if {"GMT", "BST"} <= abbreviations:
        stated, clocks = None, set()
    loose = (clock_name(clock) for pair, clock in CLOCKS.items() if abbreviations >= set(pair.split()))
    implied = clocks.pop() if len(clocks) == 1 else header.layout.clock or (None if clocks else next(loose, None))
    words, said = set(names.words(heading)), _values("stamp", *titles)
    stamp = next((end for end in ("end", "start") if end in said or words & set(WORDS[end])), None)
    return Conventions(stated, implied, header.layout.stamp or stamp)


def _offset_in_seconds(header: Header) -> str | None:
    """Open-Meteo's one offset holds for the whole file, whatever the zone beside it says."""
    titles = [cells for _, cells in header.earlier_titles + header.above]
    for at, row in enumerate(titles):
        if "utc_offset_seconds" in row:
            column = row.index("utc_offset_seconds")
            written = [below[column] for below in titles[at + 1 :] if below[column:]]
            offsets = {int(text) for text in written if re.fullmatch(r"-?[0-4]?\d{1,4}", text)}
            if len(offsets) > 1:
                raise UserError("its places are on different clocks. Download one place at a time.")
            return fixed_clock(offsets.pop() / 60) if offsets else None
    return None


def unit_in_titles(titles: Titles, quantity: str, is_alone: bool) -> str | None:
    """That of a title about this quantity; or else of one about units, if it has no other quantity to mean."""
    for group in titles.above, titles.earlier, titles.footer:
        units = [said for said in group if said.role == "unit"]
        own = {said.value for said in units if quantity in said.about}
        of_all = {said.value for said in units if "all" in said.about and (is_alone or names.is_pollutant(quantity))}
        of_any = {said.value for said in units if is_alone and not said.about}
        if found := own or of_all | of_any:
            return found.pop() if len(found) == 1 else None
    return None


def averaging_in_titles(titles: Titles, pollutant: str, has_unit: bool) -> str:
    """The title, if any, by which this pollutant's values are longer means or an index."""
    for said in titles.above + titles.footer:
        if said.role == "index" and pollutant in said.about and not has_unit:
            return said.value
        if said.role == "averaging" and (pollutant in said.about or not said.about):
            return said.value
    return ""


def is_generic(heading: str) -> bool:
    """Whether a heading only says 'value'."""
    return names.key(re.sub(r"\s*[(\[].*", "", heading)) in PLAIN.columns["value"]


def find_labels(table: TableHead, request: Request) -> tuple[list[Label], list[Statement]]:
    """Each column's label, and what the header's other rows were taken for."""
    rows = _header_rows(table.header, table.places, table.time_column)
    labels = _from_the_header(table, rows)
    if request.value_column:
        labels[0] = _as_declared(labels[0], request)
    elif any(names.find_pollutant(label.quantity)[0] for label in labels):
        labels = _with_numbered_sensors(_with_stations_beside_pollutants(labels, table, request), request)
    elif not table.has_pollutant_column:
        labels = _with_the_files_pollutant(labels, table, request)
    if not (table.has_station_column or any(label.station for label in labels)):
        station = _values("station", table.titles.above, table.titles.earlier)[:1]
        labels = [label._replace(station=tuple(station)) for label in labels]
    return labels, [Statement(row.line, row.kind, "one for each column") for row in rows]


class _HeaderRow(NamedTuple):
    line: int
    kind: str
    cells: list[str]  # over the columns of values


def _header_rows(header: Header, places: list[int], time_column: int) -> list[_HeaderRow]:
    """A row is known by its label, such as 'Unit', or else by its cells. Any other row is a title."""
    found: dict[tuple[str, str], _HeaderRow] = {}  # a later row replaces one with the same label
    titles = header.earlier_titles + header.above
    first_near = max(len(titles) - _NEAR, len(header.earlier_titles))
    for at, (line, row) in enumerate([*titles, *header.below]):
        cells = (row + [""] * len(header.headings))[: len(header.headings)]
        labels = [column for column in range(places[0]) if short_key(cells[column]) in KNOWN_HEADINGS]
        label, start = (short_key(cells[labels[-1]]), labels[-1] + 1) if labels else ("", places[0])
        if not labels and time_column > places[-1] and short_key(cells[time_column]) in KNOWN_HEADINGS:
            label, cells[time_column] = short_key(cells[time_column]), ""  # the times, and so the labels, come last
        over = _spread(cells, start, places)
        is_a_row_of_labels = sum(short_key(cell) in KNOWN_HEADINGS for cell in set(cells[start:])) > 1
        is_aligned = not cells[time_column] or 2 * sum(bool(cells[place]) for place in places) > max(2, len(places))
        is_a_title = at < len(titles) and not label and (not is_aligned or not any(cells[1:]))
        if not any(over) or is_a_row_of_labels or is_a_title:
            continue
        is_bare = not cells[time_column] and not any(cells[: places[0]])
        kind = _kind(label, list(filter(None, over)), may_be_stations=is_bare and at >= first_near)
        if kind == "units" and at < len(header.earlier_titles):
            continue  # they stood over another table's columns
        if kind == "units" and at >= len(titles):
            over = [cells[place] for place in places]  # a quantity without a unit has not its neighbour's
        if kind:
            found[kind, label or str(at)] = _HeaderRow(line, kind, over)
    return list(found.values())


def _spread(cells: list[str], start: int, places: list[int]) -> list[str]:
    """The cells at these places, where a merged one is written over its first column only."""
    full = [""] * len(cells)
    for column in range(start, len(cells)):
        full[column] = cells[column] or full[column - 1]
    return [full[place] for place in places]


def _kind(label: str, cells: list[str], may_be_stations: bool) -> str | None:
    roles = PLAIN.columns
    if label in roles["station"] or label in roles["station_code"]:
        return "stations"
    if label in roles["unit"] or any(map(is_unit, cells)):
        return "units"
    if any(names.find_pollutant(cell)[0] for cell in cells):
        return "pollutants"
    if all(map(_is_period, cells)):
        return "periods"
    if may_be_stations and not label and not any(map(_is_weather, cells)):
        return "stations"
    return None


def _is_period(cell: str) -> bool:
    return says("hourly", cell) or is_longer_than_an_hour(cell)


def _is_weather(cell: str) -> bool:
    return any(word in WORDS["weather"] for word in names.words(cell))


def _from_the_header(table: TableHead, rows: list[_HeaderRow]) -> list[Label]:
    """Where a column or another row names the pollutants, the headings are free to name stations."""
    pollutants, stations, unit_rows, periods = (
        [row.cells for row in rows if row.kind == kind] for kind in ("pollutants", "stations", "units", "periods")
    )
    headings = table.headings
    is_long = any(map(is_generic, headings))
    if table.has_pollutant_column and (is_long or len(headings) == 1 or not table.has_station_column):
        # Beside a long table's values there may be covariates.
        quantities = [heading if is_long and not is_generic(heading) else "" for heading in headings]
        may_be_stations = len(headings) > 1
    elif not _count_pollutants(headings) and any(map(_count_pollutants, pollutants)):
        named = zip(max(pollutants, key=_count_pollutants), headings, strict=True)
        quantities = [heading if _is_weather(heading) or not cell else cell for cell, heading in named]
        may_be_stations = True
    else:
        quantities, may_be_stations = headings, False

    merged = _spread(table.header.headings, table.places[0], table.places)
    if quantities is not headings and all(map(_is_period, merged)):
        periods = [*periods, merged]
    elif may_be_stations and not (table.has_station_column or is_long) and not any(map(_names_a_pollutant, merged)):
        stations = [*stations, merged]
    stations = sorted(stations, key=lambda row: (-len(set(row)), len("".join(row))))  # codes come first

    labels = []
    for at, (quantity, heading) in enumerate(zip(quantities, headings, strict=True)):
        units = [names.unit_in_heading(quantity), names.unit_of_values(heading)]
        units += [names.unit_name(row[at].strip("()[]")) for row in unit_rows]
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


def _with_stations_beside_pollutants(labels: list[Label], table: TableHead, request: Request) -> list[Label]:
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


def _with_numbered_sensors(labels: list[Label], request: Request) -> list[Label]:
    """NO_2 is NO2 alone. Beside NO_1, or beside another spelling of NO2, it is the second sensor of NO."""
    headings = [names.without_brackets(label.quantity) for label in labels]
    for at, heading in enumerate(headings):
        stem, number = heading[:-2], heading[-1:]
        if not (
            re.fullmatch(r".+[ _.-]\d", heading) and names.is_pollutant(stem) and names.is_pollutant(stem + number)
        ):
            continue
        siblings = re.compile(rf"(?i){re.escape(stem)}([ _.-](?!{number})\d$|{number})")
        if any(map(siblings.match, headings)):
            sensor = f"{stem} sensor {number}"
            if heading in request.names:
                raise UserError(f"{heading} is ambiguous. Ask for {stem}{number} or for '{sensor}'.")
            labels[at] = labels[at]._replace(quantity=sensor)
    return labels


def _with_the_files_pollutant(labels: list[Label], table: TableHead, request: Request) -> list[Label]:
    """Where no heading names a pollutant, a title, the file's name or the user may. Then headings name stations."""
    headings = table.headings
    is_asked_for = any(request.names_column(heading, request.pollutants or ("",)) for heading in headings)
    if is_asked_for or 2 * sum(map(_is_weather, headings)) >= len(headings):
        return labels
    titles = [said for said in table.titles.earlier + table.titles.above if said.role == "pollutant"]
    title = titles[0].value if len({said.about for said in titles}) == 1 else None
    if table.has_station_column or (len(labels) == 1 and not request.names_station(headings[0])):
        source = title or request.unnamed
        holds_it, may_be_stations = [is_generic(heading) for heading in headings], False
    else:
        name = re.sub(r"(?<=\d{4})(?=\D)", " ", PurePath(table.file).stem)
        source = title or (name if _names_a_pollutant(name) else request.unnamed)
        holds_it = [not request.names_column(heading) and not _is_weather(heading) for heading in headings]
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
