"""Decide what each column of a table is, and why. All that follows only applies this plan."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from cgan_jax.air import names
from cgan_jax.air.readers.cells import Batch, Row
from cgan_jax.air.readers.files import Unreadable
from cgan_jax.air.readers.header import LAYOUT_ROWS, Header
from cgan_jax.air.readers.labels import Context, Label, find_labels, is_generic
from cgan_jax.air.readers.long_table import Role
from cgan_jax.air.readers.numbers import is_missing, is_number
from cgan_jax.air.readers.times import has_time_of_day
from cgan_jax.air.readers.titles import Statement, Titles, said, statements
from cgan_jax.air.readers.vocabulary import WORDS
from cgan_jax.air.readers.wanted import Wanted
from cgan_jax.errors import UserError, listing

STATION_ROLES = "station_prefix", "station_code", "station", "station_hint"
UNUSED = "not used"
KEY_COLUMNS = 20  # a column that says what a row is, under an unknown heading, is looked for among the first
FOOTER_LINES = 30
_BY_HEADING = "by its heading"
_FILLERS = {"code", "name", "of", "measure", "de", "mesure", "control", "level", "indicator"}


class ValueColumn(NamedTuple):
    """A column of values; or, where a row is a day, its 24."""

    places: list[int]
    flags: list[list[int]]  # each as many columns as `places`
    units: list[int]  # the first has each row's unit
    label: Label = Label(0, "", "")


class Plan(NamedTuple):
    header: Header
    roles: dict[int, Role]  # by column; those of one role come best first
    values: list[ValueColumn]
    first_hour: int | None  # where a row is a day: 0 or 1
    conditions: dict[str, list[int]]  # the column of each of `where`; of several, each holds for its own values
    names_stations: bool  # by a column, by its headings, or by a title of its own
    places: list[int]  # other columns that may tell stations apart
    header_rows: list[Statement]
    titles: Titles
    marked: list[str]  # some cells with a point or a comma, which may show the decimal mark
    footer: list[Row]

    def columns(self, *roles: str) -> list[int]:
        return [column for role in roles for column, given in self.roles.items() if given.name == role]

    def with_footer(self, footer: list[Row]) -> "Plan":
        """The plan is complete once the table's last lines are known."""
        footer = footer[-FOOTER_LINES:]
        return self._replace(titles=self.titles._replace(footer=statements(footer, are_below=True)), footer=footer)

    def every_role(self) -> list[Role]:
        """Those of the columns, and then those of the titles, the header's other rows and the footer."""
        roles = [role for _, role in sorted(self.roles.items())]
        understood = self.header_rows + self.titles.above + self.titles.footer
        for line, cells in self.header.above + self.header.below + self.footer:
            text = f"{f'line {line}' if line else 'sheet'} '{' '.join(filter(None, cells))[:40]}'"
            own = [Role(text, each.role, each.value[:60]) for each in understood if each.line == line]
            roles += own or [Role(text, UNUSED, "it says nothing that is known")]
        return roles


def decide(file: str, header: Header, time: list[int], sample: Batch, wanted: Wanted) -> Plan:
    """What a table holds, told from its header and its first batch of rows. A column keeps the first role it gets."""
    columns = _Columns(header, sample)
    columns.give("time", time, "as asked" if wanted.options.time_column else "by its heading or cells")
    pollutant = columns.find_pollutant()
    if header.hours and len(time) in (1, 3) and not has_time_of_day(sample.cells(time[0]).texts):
        values, first_hour = [columns.find_hours()], min(header.hours)
        headings = {values[0].places[0]: "value"}
    else:
        values, first_hour = columns.find_values(wanted, pollutant), None
        unnamed = "column {}" if values[1:] else "value"
        headings = {at: header.headings[at] or unnamed.format(at + 1) for [at], *_ in values}

    has_stations, titles = columns.name_stations, Titles.of(header)
    context = Context(file, header, sample, titles, time[0], bool(pollutant), has_stations)
    labels, header_rows = find_labels(headings, context, wanted)
    if pollutant and all(label.quantity for label in labels):
        columns.roles[pollutant[0]] = Role(header.headings[pollutant[0]], UNUSED, "the headings name the quantities")
    values = [column._replace(label=label) for column, label in zip(values, labels, strict=True)]

    conditions = {name: found for name in wanted.conditions if (found := columns.of_condition(name))}
    inherited = set(said("station", titles.earlier)) - set(said("station", statements(header.above)))
    names_stations = has_stations or any(label.station and label.station[0] not in inherited for label in labels)
    places = {*header.columns("region", "coordinate"), *(() if names_stations else columns.like_stations())}
    places -= {column for found in conditions.values() for column in found}
    marked = sorted({cell for cells in header.sample[:30] for cell in cells[:30] if "." in cell or "," in cell})
    return Plan(
        header=replace(header, sample=header.sample[:LAYOUT_ROWS]),  # every table's plan is held
        roles=columns.roles,
        values=values,
        first_hour=first_hour,
        conditions=conditions,
        names_stations=names_stations,
        places=sorted(places),
        header_rows=header_rows,
        titles=titles,
        marked=marked,
        footer=[],
    )


class _Columns:
    """The roles given so far."""

    def __init__(self, header: Header, sample: Batch) -> None:
        self.header, self.headings, self.sample = header, header.headings, sample
        self.roles: dict[int, Role] = {}

    def give(self, role: str, columns: Iterable[int], reason: str) -> list[int]:
        """Returns those that had no role yet."""
        free = [column for column in dict.fromkeys(columns) if column not in self.roles]
        self.roles |= {column: Role(self.headings[column], role, reason) for column in free}
        return free

    def free(self) -> list[int]:
        return [column for column in range(len(self.headings)) if column not in self.roles]

    @property
    def name_stations(self) -> bool:
        return any(role.name in STATION_ROLES[1:] for role in self.roles.values())

    def find_pollutant(self) -> list[int]:
        """The column, if any, that has each row's quantity."""
        if named := [column for column in self.header.columns("pollutant") if column not in self.roles]:
            return self.give("pollutant", named[:1], _BY_HEADING)
        for column in [] if any(map(names.is_pollutant, self.headings)) else self.free()[:KEY_COLUMNS]:
            if self._names_pollutants(column):
                return self.give("pollutant", [column], "its cells name pollutants")
        return []

    def find_hours(self) -> ValueColumn:
        """Their flags are numbered as they are, or each after its hour, or for the whole day."""
        hours, numbered = self.header.hours, self.header.numbered("hour_flag_heading")
        places, flags = self.give("value", hours.values(), "one for each hour of the day"), []
        if numbered.keys() == hours.keys():
            flags = [numbered[hour] for hour in hours]
        elif len(numbered) > 12:
            raise UserError(f"only {len(numbered)} of its 24 hours have a column of flags. Export it again.")
        elif places == list(range(places[0], places[0] + 48, 2)) and places[-1] + 1 < len(self.headings):
            flags = [place + 1 for place in places]
        self.give("flag", flags, "one for each hour of the day")
        of_the_day, units = self._find_known()
        self.give(UNUSED, self.free(), "the values are in the hours' columns")
        return ValueColumn(places, [flags] if flags else [[column] * 24 for column in of_the_day], list(units))

    def find_values(self, wanted: Wanted, pollutant: list[int]) -> list[ValueColumn]:
        """A column that is asked for by name holds values, whatever it has."""
        header, value_column = self.header, wanted.options.value_column
        chosen = [header.named(value_column)] if value_column else []
        self.give("value", chosen, "as asked")
        self.give(UNUSED, filter(self._counts_rows, self.free()), "it counts the rows")
        asked = self.give("value", (at for name in wanted.names for at in header.matching(name)), "by its name")
        flags, units = self._find_known()
        generic = [*header.columns("value"), *(at for at, heading in enumerate(self.headings) if is_generic(heading))]
        if pollutant and generic:
            if generic[0] in header.columns("longer_mean") and not chosen:
                raise UserError(
                    f"its column {self.headings[generic[0]]} is {header.layout.name}'s mean over several hours, and "
                    "hourly concentrations are needed. Export it again with the raw concentrations."
                )
            asked += self.give("value", generic[:1], _BY_HEADING)
            self.give(UNUSED, self.free(), "a row has one value")
        others = self.give("value", filter(self._holds_values, self.free()), "it holds numbers or names a pollutant")
        self.give(UNUSED, self.free(), "it holds no numbers")
        places = every = sorted([*chosen, *asked, *others])
        if chosen:
            places = chosen + sorted({at for name in wanted.covariates for at in header.matching(name)} - {*chosen})
        if not places:
            raise Unreadable(f"none of its columns holds numbers ({listing(self.headings)}). Give `value_column`.")
        headings = [self.headings[column] for column in others]
        is_long = pollutant and self.name_stations and not any(names.find_pollutant(each)[0] for each in headings)
        if is_long and others[1:] and not (chosen or generic) and self._names_pollutants(pollutant[0]):
            raise UserError(
                f"it is unclear which column holds the values. Name it in `value_column`: {listing(headings)}."
            )
        flags_of, units_of = self._companions(flags, every), self._companions(units, every)
        return [ValueColumn([place], [[flag] for flag in flags_of[place]], units_of[place]) for place in places]

    def of_condition(self, name: str) -> list[int]:
        """The columns that a condition of `where` may mean. pandas adds a .1 to a repeated heading."""
        repeat = re.compile(rf"(?i){re.escape(name)}(\.\d+)?")
        found = sorted(
            {*self.header.matching(name), *(at for at, x in enumerate(self.headings) if repeat.fullmatch(x))}
        )
        if found[1:] and (self.header.hours or any(self.roles[at].name not in ("flag", "unit") for at in found)):
            raise UserError(f"{len(found)} of its columns are called {name}. Rename the one meant by `where`.")
        return found

    def like_stations(self) -> Iterator[int]:
        """Those headed as 'name' or 'monitoring point'. They may as well describe one station, and so name none."""
        for column, role in self.roles.items():
            words = set(names.words(role.text))
            is_only_that = bool(words) and words <= {*WORDS["place"], *WORDS["name"]}
            holds_text = role.name == UNUSED and not words.isdisjoint(WORDS["place"])
            if holds_text or (is_only_that and role.name in (UNUSED, "value")):
                yield column

    def _find_known(self) -> tuple[dict[int, str], dict[int, str]]:
        """Give the roles that a heading alone tells. Returns the flags and the units."""
        header = self.header
        for role in (*STATION_ROLES, "end", "period", "zone", "utc", "comment"):
            self.give(role, header.columns(role), _BY_HEADING)
        self.give(
            UNUSED, header.columns("time", "hour", "year", "month", "day", "minute"), "other columns give the time"
        )
        self.give(UNUSED, header.columns("no_value", "region", "coordinate"), "it describes the site or the instrument")
        self._with_role("ratification")  # ratified or not, every value counts
        return self._with_role("flag"), self._with_role("unit")

    def _with_role(self, role: str) -> dict[int, str]:
        """The columns that a role's name heads, as 'QC code' or 'NO2_unit', each with the rest of its heading."""
        role_names = tuple(self.header.layout.columns[role])
        stems = {at: stem for at in self.free() if (stem := _stem(self.headings[at], role_names)) is not None}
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
            side = 1 if alike[0] > values[0] else -1
            near = [column + side] if column + side in every else [column + side, column + 2 * side]
            return [other for other in near if other in alike][:1] if alike[1:] else alike

        return {at: own.get(at) or [other for alike in shared.values() for other in beside(at, alike)] for at in values}

    def _names_pollutants(self, column: int) -> bool:
        if is_number(first := self._first(column)) or is_missing(first):
            return False
        return any(names.is_pollutant(text) and text.lower() != "no" for text in self.sample.cells(column).texts[:50])

    def _counts_rows(self, column: int) -> bool:
        """Beijing's 'No' is not nitric oxide."""
        if names.key(self.headings[column]) not in ("", *WORDS["row_number"]):
            return False
        cells = self.sample.cells(column)
        return len(cells.texts) == len(cells.codes) and all(map(str.isdigit, cells.texts))

    def _holds_values(self, column: int) -> bool:
        if names.is_pollutant(heading := self.headings[column]) or is_number(self._first(column)):
            return True
        distinct = pc.unique(self.sample.table.column(column))[:1000].cast(pa.string()).fill_null("").to_pylist()
        # Among many stations, one may open only after the first batch.
        is_idle = bool(heading) and len(self.headings) > KEY_COLUMNS and all(map(is_missing, distinct))
        return is_idle or any(map(is_number, distinct))

    def _first(self, column: int) -> str:
        return str(self.sample.table.column(column)[0].as_py())


@functools.lru_cache(maxsize=2**14)
def _stem(heading: str, role_names: tuple[str, ...]) -> str | None:
    words = [word for word in names.words(names.without_brackets(heading)) if word not in _FILLERS]
    others = [word for word in words if word not in role_names]
    is_a_units_code = "unit" in role_names and "code" in names.words(heading)
    if others == words or is_a_units_code or "measured" in words or words[:2] == ["air", "quality"]:
        return None
    stem = " ".join(others)
    is_named = words[-1] in role_names or names.find_pollutant(stem)[0] or (words[0] in role_names and len(others) == 1)
    return stem if is_named else None
