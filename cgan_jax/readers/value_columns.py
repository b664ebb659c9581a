"""Which columns of a sheet hold values, and which hold their flags and units."""

import re

import pandas as pd

from cgan_jax.errors import listing
from cgan_jax.readers.files import Unreadable
from cgan_jax.readers.sheet import Sheet
from cgan_jax.records import names

_ROW_NUMBERS = {"", "no", "n", "nr", "id", "index", "row", "x", "unnamed0"}
_NEVER_VALUES = "year month day hour minute latitude longitude lat lon"
_FILLERS = {"code", "name", "of", "measure", "de", "mesure"}
_HOUR_OF_DAY = re.compile(r"((?:h|hr|hour|hora)?\d\d?(?:00)?h?)\1?")


def find_quantities(sheet: Sheet, time_columns: list[int], named: str | None) -> dict[int, pd.Series]:
    """The columns of values, and for each the quantity on every row."""
    layout, body = sheet.layout, sheet.body
    pollutant = sheet.first(layout.pollutant)
    bare = sheet._replace(headings=[names.pollutant_name(heading) for heading in sheet.headings])
    hours_across = sum(bool(_HOUR_OF_DAY.fullmatch(names.key(heading))) for heading in sheet.headings) >= 24
    if hours_across and len(time_columns) == 1 and not body[time_columns[0]].str.contains(r"[1-9]\d?:\d\d").any():
        raise Unreadable("it has a column for each hour of the day. Give it a row for each hour, as date,no2.")
    if named:
        columns = [sheet.named(named)]
    elif pollutant is not None and (long := bare.find(layout.value)):
        columns = long[:1]
    else:
        columns = [column for column in value_columns(sheet) if column not in time_columns]
    if not columns:
        raise Unreadable(f"none of its columns holds numbers ({listing(sheet.headings)}). Give --value-column.")
    if pollutant is not None and len(columns) == 1:
        return {columns[0]: body[pollutant]}
    return {column: pd.Series(sheet.headings[column] or "value", body.index) for column in columns}


def value_columns(sheet: Sheet) -> list[int]:
    layout = sheet.layout
    taken = {*sheet.find(f"{layout.station} {layout.hour} {layout.time} {_NEVER_VALUES}")}
    taken |= {*_with_role(sheet, f"{layout.flag} {layout.unit}")}
    return [column for column in sheet.body if column not in taken and _holds_values(sheet, column)]


def _holds_values(sheet: Sheet, column: int) -> bool:
    cells, heading = sheet.body[column], sheet.headings[column]
    if names.key(heading) in _ROW_NUMBERS and cells.is_unique and cells.str.isdigit().all():
        return False  # Beijing's "No" counts rows, and is not nitric oxide
    is_pollutant = names.pollutant_name(heading) in names.POLLUTANTS
    return is_pollutant or bool(cells.str.fullmatch(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?").any())


def is_twin(sheet: Sheet, column: int) -> bool:
    """Two differing headings for one pollutant, as in two units, keep their full names so that one can be chosen."""
    mine = sheet.headings[column]
    return any(h != mine and names.pollutant_name(h) == names.pollutant_name(mine) for h in sheet.headings)


def _with_role(sheet: Sheet, role: str) -> list[int]:
    """The columns that one of a role's names heads, as in 'Data status', 'QC code', 'NO2_unit' or 'flag_no2'."""

    def has(heading: str, name: str) -> bool:
        words = [word for word in names.words(heading) if word not in _FILLERS]
        others = names.pollutant_name(" ".join(word for word in words if word != name))
        if name not in words or names.pollutant_name(heading) in names.POLLUTANTS:
            return False
        return len(words) == 1 or (name != "measured" and (words[-1] == name or others in names.POLLUTANTS))

    found = [column for name in role.split() for column, heading in enumerate(sheet.headings) if has(heading, name)]
    return list(dict.fromkeys(found + sheet.find(role)))


def companion(sheet: Sheet, column: int, role: str, values: list[int]) -> int | None:
    """A value's flag or unit column: one named after it, the table's only one, or the one beside it."""

    def owner(candidate: int) -> int | None:
        stem = names.pollutant_name(
            " ".join(w for w in names.words(sheet.headings[candidate]) if w not in role.split())
        )
        return next((c for c in values if names.key(names.pollutant_name(sheet.headings[c])) == names.key(stem)), None)

    candidates = _with_role(sheet, role)
    shared = [c for c in candidates if owner(c) is None]
    same = [c for c in shared if names.words(sheet.headings[c]) == names.words(sheet.headings[shared[0]])]
    if own := [c for c in candidates if owner(c) == column]:
        return own[0]
    if len(same) < 2:
        return next(iter(same), None)
    side = 1 if same[0] > values[0] else -1
    return next((c for c in same if 0 < side * (c - column) <= 2), None)
