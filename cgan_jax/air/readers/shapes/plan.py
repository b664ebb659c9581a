"""Decide once what each column of a table is, and why. All that follows only applies this plan."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow.compute as pc

from cgan_jax.air import names
from cgan_jax.air.readers.containers.cells import RowBatch
from cgan_jax.air.readers.containers.files import Unreadable
from cgan_jax.air.readers.inventory import Request
from cgan_jax.air.readers.long_table import Role
from cgan_jax.air.readers.shapes.labels import (
    Label,
    TableHead,
    Titles,
    find_labels,
    is_generic,
    read_titles,
    statements,
)
from cgan_jax.air.readers.shapes.numbers import is_missing, is_number
from cgan_jax.air.readers.shapes.sheets import Header, Sheet, hour_columns, numbered_columns
from cgan_jax.air.readers.shapes.stamps import has_time_of_day
from cgan_jax.air.readers.vocabulary import WORDS
from cgan_jax.errors import Setting, UserError, listing

STATION_ROLES = "station_prefix", "station_code", "station", "station_hint"
UNUSED = "not used"
_BY_HEADING = "by its heading"
_KEY_COLUMNS = 20  # a pollutant's column without a known heading is looked for among the first
_FILLERS = {"code", "name", "of", "measure", "de", "mesure", "control", "level", "indicator"}


class ValueColumn(NamedTuple):
    """A column of values; or, where a row is a day, its 24."""

    places: list[int]
    flags: list[list[int]]  # each as many columns as `places`
    units: list[int]  # the first has each row's unit
    label: Label = Label("")


class Plan(NamedTuple):
    roles: dict[int, Role]  # by column; those of one role come best first
    values: list[ValueColumn]
    first_hour: int | None  # where a row is a day: 0 or 1
    conditions: dict[str, list[int]]  # the column of each of `where`; of several, each holds for its own values
    titles: Titles
    names_stations: bool  # by a column, by its headings, or by a title of its own
    possible_stations: list[int]  # where it names none: the columns whose headings may mean the same

    def columns(self, role: str) -> list[int]:
        return [column for column, given in self.roles.items() if given.name == role]


def decide(file: str, sheet: Sheet, sample: RowBatch, request: Request) -> Plan:
    """What a table holds, told from its header and its first batch of rows. A column keeps the first role it gets."""
    header, columns = sheet.header, _Columns(sheet.header, sample)
    columns.give("time", sheet.time_columns, "as asked" if request.options.time_column else "by its heading or cells")
    pollutant = columns.find_pollutant()
    hours = hour_columns(header)
    if hours and len(sheet.time_columns) in (1, 3) and not has_time_of_day(sample.cells(sheet.time_columns[0]).texts):
        values, headings, first_hour = [columns.find_hours(hours)], ["value"], min(hours)
    else:
        values, first_hour = columns.find_values(request, is_long=bool(pollutant)), None
        unnamed = "column {}" if values[1:] else "value"
        headings = [header.headings[column.places[0]] or unnamed.format(column.places[0] + 1) for column in values]

    has_stations = any(role.name in STATION_ROLES for role in columns.roles.values())
    places, titles = [column.places[0] for column in values], read_titles(header)
    table = TableHead(file, header, titles, sheet.time_columns[0], places, headings, bool(pollutant), has_stations)
    labels, header_rows = find_labels(table, request)
    if all(label.quantity for label in labels):
        for column in pollutant:
            columns.roles[column] = Role(header.headings[column], UNUSED, "the headings name the quantities")
    values = [column._replace(label=label) for column, label in zip(values, labels, strict=True)]
    conditions = {name: found for name in request.filters if (found := columns.of_condition(name, bool(hours)))}
    inherited = {(said.value,) for said in titles.earlier} - {(said.value,) for said in statements(header.above)}
    names_stations = has_stations or any(label.station and label.station not in inherited for label in labels)
    answered = {column for found in conditions.values() for column in found}
    possible = [] if names_stations else [column for column in columns.like_stations() if column not in answered]
    titles = titles._replace(header_rows=header_rows)
    return Plan(columns.roles, values, first_hour, conditions, titles, names_stations, possible)


class _Columns:
    """The roles given so far."""

    def __init__(self, header: Header, sample: RowBatch) -> None:
        self.header, self.headings, self.sample = header, header.headings, sample
        self.roles: dict[int, Role] = {}

    def give(self, role: str, columns: Iterable[int], reason: str) -> list[int]:
        """Returns those that had no role yet."""
        free = [column for column in dict.fromkeys(columns) if column not in self.roles]
        self.roles |= {column: Role(self.headings[column], role, reason) for column in free}
        return free

    def free(self) -> list[int]:
        return [column for column in range(len(self.headings)) if column not in self.roles]

    def find_pollutant(self) -> list[int]:
        """The column, if any, that has each row's quantity."""
        if named := [column for column in self.header.columns("pollutant") if column not in self.roles]:
            return self.give("pollutant", named[:1], _BY_HEADING)
        for column in [] if any(map(names.is_pollutant, self.headings)) else self.free()[:_KEY_COLUMNS]:
            first = self.sample.table.column(column)[0].as_py()
            texts = [] if is_number(first) or is_missing(first) else self.sample.cells(column).texts[:50]
            if any(names.is_pollutant(text) and text.lower() != "no" for text in texts):
                return self.give("pollutant", [column], "its cells name pollutants")
        return []

    def find_hours(self, hours: dict[int, int]) -> ValueColumn:
        """Their flags are numbered as they are, or each after its hour, or for the whole day."""
        places = self.give("value", hours.values(), "one for each hour of the day")
        numbered = numbered_columns(self.header, "hour_flag_heading")
        flags = []
        if numbered.keys() == hours.keys():
            flags = [numbered[hour] for hour in hours]
        elif places == list(range(places[0], places[0] + 48, 2)) and places[-1] + 1 < len(self.headings):
            flags = [place + 1 for place in places]
        self.give("flag", flags, "one for each hour of the day")
        of_the_day, units = self._find_known()
        self.give(UNUSED, self.free(), "the values are in the hours' columns")
        return ValueColumn(places, [flags] if flags else [[column] * 24 for column in of_the_day], list(units))

    def find_values(self, request: Request, is_long: bool) -> list[ValueColumn]:
        """A column that is asked for by name holds values, whatever it has."""
        header = self.header
        chosen = [header.named(request.value_column)] if request.value_column else []
        self.give("value", chosen, "as asked")
        self.give(UNUSED, filter(self._counts_rows, self.free()), "it counts the rows")
        every = self.give(
            "value", (column for name in request.names for column in header.matching(name)), "by its name"
        )
        flags, units = self._find_known()
        generic = [*header.columns("value"), *(at for at, heading in enumerate(self.headings) if is_generic(heading))]
        if is_long and generic:
            if generic[0] in header.columns("longer_mean") and not chosen:
                raise UserError(
                    f"its column {self.headings[generic[0]]} is {header.layout.name}'s mean over several hours, and "
                    "hourly concentrations are needed. Export it again with the raw concentrations."
                )
            every += self.give("value", generic[:1], _BY_HEADING)
            self.give(UNUSED, self.free(), "a row has one value")
        every += self.give("value", filter(self._holds_values, self.free()), "it holds numbers or names a pollutant")
        self.give(UNUSED, self.free(), "it holds no numbers")
        places = every = sorted([*chosen, *every])
        if chosen:
            covariates = {column for name in request.covariates for column in header.matching(name)}
            places = chosen + sorted(covariates - {*chosen})
        if not places:
            raise Unreadable(
                f"none of its columns holds numbers ({listing(self.headings)}). Give ", Setting("value_column"), "."
            )
        flags_of, units_of = self._companions(flags, every), self._companions(units, every)
        return [ValueColumn([place], [[flag] for flag in flags_of[place]], units_of[place]) for place in places]

    def _find_known(self) -> tuple[dict[int, str], dict[int, str]]:
        """Give the roles that a heading alone tells. Returns the flags and the units."""
        header = self.header
        for role in (*STATION_ROLES, "end", "period", "zone", "utc", "comment"):
            self.give(role, header.columns(role), _BY_HEADING)
        times = header.columns("time", "hour", "year", "month", "day", "minute")
        self.give(UNUSED, times, "other columns give the time")
        self.give(UNUSED, header.columns("no_value"), "it describes the site or the instrument")
        self._with_role("ratification")  # ratified or not, every value counts
        return self._with_role("flag"), self._with_role("unit")

    def _with_role(self, role: str) -> dict[int, str]:
        """The columns that a role's name heads, as 'QC code' or 'NO2_unit', each with the rest of its heading."""
        role_names = tuple(self.header.layout.columns[role])
        stems = {
            column: stem for column in self.free() if (stem := _stem(self.headings[column], role_names)) is not None
        }
        stems |= dict.fromkeys(self.header.columns(role), "")
        return {column: stems[column] for column in self.give(role, stems, _BY_HEADING)}

    def _companions(self, stems: dict[int, str], values: list[int]) -> dict[int, list[int]]:
        """Each value's flag or unit columns: those named after it, or else the table's own, or the one beside it."""
        owners = {names.key(names.pollutant_name(self.headings[column])): column for column in reversed(values)}
        owners |= {names.key(self.headings[column]): column for column in reversed(values)}
        own: dict[int, list[int]] = defaultdict(list)
        shared: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for column, stem in stems.items():
            owner = owners.get(names.key(stem), owners.get(names.key(names.pollutant_name(stem))))
            if stem and owner is not None:
                own[owner].append(column)
            elif not names.find_pollutant(stem)[0] or len(values) == 1:
                shared[tuple(names.words(self.headings[column]))].append(column)

        every = set(values)

        def beside(column: int, alike: list[int]) -> list[int]:
            if len(alike) == 1:
                return alike
            side = 1 if alike[0] > values[0] else -1
            near = [column + side] if column + side in every else [column + side, column + 2 * side]
            return [other for other in near if other in alike][:1]

        return {
            column: own.get(column) or [other for alike in shared.values() for other in beside(column, alike)]
            for column in values
        }

    def of_condition(self, name: str, has_hours: bool) -> list[int]:
        """The columns that a condition of `where` may mean. pandas adds a .1 to a repeated heading."""
        repeats = [
            at for at, heading in enumerate(self.headings) if re.fullmatch(rf"(?i){re.escape(name)}(\.\d+)?", heading)
        ]
        found = sorted({*self.header.matching(name), *repeats})
        if len(found) > 1 and (has_hours or any(self.roles[column].name not in ("flag", "unit") for column in found)):
            raise UserError(
                f"{len(found)} of its columns are called {name}. Rename the one meant by ", Setting("where"), "."
            )
        return found

    def like_stations(self) -> Iterator[int]:
        """Those headed as 'name' or 'monitoring point'. They may as well describe one station, and so name none."""
        for column, role in self.roles.items():
            words = set(names.words(role.text))
            is_only_that = bool(words) and words <= {*WORDS["place"], *WORDS["name"]}
            holds_text = role.name == UNUSED and not words.isdisjoint(WORDS["place"])
            if holds_text or (is_only_that and role.name in (UNUSED, "value")):
                yield column

    def _counts_rows(self, column: int) -> bool:
        """Beijing's 'No' is not nitric oxide."""
        if names.key(self.headings[column]) not in ("", *WORDS["row_number"]):
            return False
        cells = self.sample.cells(column)
        return len(cells.texts) == len(cells.places) and all(map(str.isdigit, cells.texts))

    def _holds_values(self, column: int) -> bool:
        heading, cells = self.headings[column], self.sample.table.column(column)
        if names.is_pollutant(heading) or is_number(cells[0].as_py()):
            return True
        distinct = pc.unique(cells)[:1000].to_pylist()
        # Among many stations, one may open only after the first batch.
        is_idle = bool(heading) and len(self.headings) > _KEY_COLUMNS and all(map(is_missing, distinct))
        return is_idle or any(map(is_number, distinct))


@functools.lru_cache(maxsize=2**14)
def _stem(heading: str, role_names: tuple[str, ...]) -> str | None:
    words = [word for word in names.words(names.without_brackets(heading)) if word not in _FILLERS]
    others = [word for word in words if word not in role_names]
    is_a_units_code = "unit" in role_names and "code" in names.words(heading)
    if others == words or is_a_units_code or "measured" in words or words[:2] == ["air", "quality"]:
        return None
    stem = " ".join(others)
    if words[-1] in role_names or names.find_pollutant(stem)[0] or (words[0] in role_names and len(others) == 1):
        return stem
    return None
