"""A user's own table of limits, as text, Excel, Parquet or a DataFrame."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from os import PathLike
from pathlib import Path

import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.limits.limits import Limit
from cgan_jax.readers.containers import formats
from cgan_jax.readers.containers.cells import Row
from cgan_jax.readers.containers.files import walk
from cgan_jax.records.names import POLLUTANTS, concentration_unit, key, pollutant_name

MAX_ROWS = 1000
REQUIRED = ("pollutant", "period", "level")
# Tried in this order, so that "limit unit" is a unit and "exceedances allowed per year" no period.
_HEADINGS = {
    "allowed": r".*(allow|permit|exceedance).*|times",
    "years": r"(averaged?|averaging|judged)?(over)?years(averaged)?",
    "unit": r"(limit|level)?units?",
    "source": r"source|reference",
    "pollutant": r"(pollutant|species|parameter|substance|component)s?(name)?",
    "period": r".*period|averag(e|ing)(time)?",
    "level": r"(limit|level|value|threshold|concentration|objective)+(in)?([umn]gm3|pp[bm])?",
    "standard": r"standard(name)?|name",
}
_PERIODS = {
    "8h": r"(max(imum)?|highest|daily|running|rolling)*(8|eight)(h|hrs?|hours?|hourly)|mda8",
    "hour": r"(1|one)?(h|hr|hour|hourly)",
    "day": r"(1|one)?(d|day|daily)|24(h|hrs?|hours?|hourly)",
    "year": r"(1|one|calendar)?(y|yr|year|yearly|annual)",
}
_BLANKS = ("", "na", "nan", "none", "null")


def read_limits(table: str | PathLike[str] | pd.DataFrame) -> list[Limit]:
    """A limit for each row under the headings pollutant, period and level.

    The columns unit, allowed, years, standard and source are optional. A mistake names its line.
    """
    if isinstance(table, pd.DataFrame):
        name, standard = "the table of limits", "own"
        grids = iter([formats.frame_grid(table.map(_as_typed)).rows()])
    else:
        name, standard = str(table), Path(table).name.partition(".")[0]
        grids = _grids(Path(table).expanduser())
    try:
        limits = [limit for rows in grids for limit in _limits_in(rows, standard)]
    except UserError as error:
        raise UserError(f"In {name}, ", *error.args) from error
    if not limits:
        raise UserError(
            f"There are no limits in {name}. It needs the headings pollutant,period,level,unit,allowed "
            "and rows such as NO2,hour,200,ug/m3,18."
        )
    return limits


def _as_typed(cell: object) -> object:
    """A float column shows 40 as 40.0, which would claim a decimal that nobody wrote."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else cell


def _grids(path: Path) -> Iterator[Iterator[Row]]:
    if not path.is_file():
        raise UserError("there is no such file. Give a table's path, or a limit as PERIOD:LEVEL[:TIMES_ALLOWED].")
    for file in walk([path]):
        yield from (grid.rows() for grid in formats.grids(file))


def _limits_in(rows: Iterable[Row], standard: str) -> Iterator[Limit]:
    """Titles above the headings, notes in a single cell and sheets without the headings are passed over."""
    first_rows = list(islice(rows, MAX_ROWS + 1))
    headings: list[str] = []
    above = {"pollutant": "", "standard": standard}  # a merged cell is blank below its first row
    for line, cells in first_rows:
        cells = [" ".join(cell.split()) for cell in cells]
        filled = [cell for cell in cells if cell]
        if set(REQUIRED) <= set(map(_field_of, cells)):
            headings = cells
        elif not headings or not filled or filled[0].startswith("#"):
            continue
        elif len(filled) > 1:
            try:
                fields = _fields(headings, cells)
                above |= {name: fields[name] for name in above if fields[name]}
                yield _limit(fields | above)
            except UserError as error:
                raise UserError(f"line {line}: ", *error.args) from error
        elif pollutant_name(filled[0]) in POLLUTANTS:
            above["pollutant"] = filled[0]
    if headings and len(first_rows) > MAX_ROWS:
        raise UserError(f"there are more than {MAX_ROWS:,} rows. Keep the limits that you need.")


def _field_of(heading: str) -> str | None:
    name = key(re.sub(r"[(\[].*", "", heading))
    return next((field for field, pattern in _HEADINGS.items() if re.fullmatch(pattern, name)), None)


def _fields(headings: list[str], cells: list[str]) -> dict[str, str]:
    """A row's cells by field. What could be a part of the limit is never dropped."""
    if any(cells[len(headings) :]):
        raise UserError("there are more cells than headings. Write decimals with a point, and put text in quotes.")
    known = [_field_of(heading) for heading in headings]
    fields = dict.fromkeys(_HEADINGS, "")
    for heading, field, cell in zip(headings, known, cells, strict=False):
        if field and known.count(field) > 1:
            raise UserError(f"two columns could hold the {field}. Remove or rename {heading}.")
        if field:
            fields[field] = cell if key(cell) not in _BLANKS or cell == "NO" else ""
        elif "unit" not in known and len(cell) < 10 and concentration_unit(cell):
            raise UserError(f"the column {heading} holds a unit. Name it unit.")
        elif "allowed" not in known and cell.isdigit() and any(known[: headings.index(heading)]):
            raise UserError(f"the column {heading} holds a number. Name it allowed or years, or remove it.")
    fields["unit"] = fields["unit"] or concentration_unit(headings[known.index("level")]) or ""
    return fields


def _limit(fields: dict[str, str]) -> Limit:
    if not fields["pollutant"]:
        raise UserError("no pollutant is named. Add it.")
    level, unit_beside = _level(fields["level"])
    unit_text = unit_beside or fields["unit"]
    unit = concentration_unit(unit_text)
    if unit_text and not unit:
        raise UserError(f"the unit {unit_text} is not ug/m3, mg/m3, ng/m3, ppb or ppm. Mend it, or leave it out.")
    allowed, years = _count(fields, "allowed", default=0), _count(fields, "years", default=1)
    standard = fields["standard"]
    called = "given limit" if standard == "own" else f"{standard} limit"
    return Limit.parse(f"{_period(fields['period'])}:{level}:{allowed}:{years}", standard)._replace(
        unit=unit, pollutant=pollutant_name(fields["pollutant"]), called=called, source=fields["source"]
    )


def _period(cell: str) -> str:
    name = re.sub(r"(running|rolling)?(mean|average|avg)$", "", key(cell))
    for period, pattern in _PERIODS.items():
        if re.fullmatch(pattern, name) and (period == "8h" or not re.search("running|rolling", key(cell))):
            return period
    raise UserError(f"the period '{cell}' is not hour, 8h, day or year. Mend it, or remove the row.")


def _level(cell: str) -> tuple[str, str]:
    """The number with a decimal point, and any unit that follows it."""
    if re.fullmatch(r"\d([.,]\d+)?e[+-]?\d\d?", cell, re.IGNORECASE):  # a spreadsheet's 1.00E+04
        return f"{Decimal(cell.replace(',', '.')).normalize():f}", ""
    found = re.fullmatch(r"(\d[\d '’]*(?:[.,]\d+)?) ?([^\d.,].*)?", cell)
    if not found:
        raise UserError(f"the level '{cell}' is not a number. Write it as 40 or 3.4.")
    number = re.sub(r"[ '’]", "", found[1])
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
        raise UserError(f"the level {cell} could have decimals or a thousands separator. Write it as 10000 or 10.5.")
    return number.replace(",", "."), found[2] or ""


def _count(fields: dict[str, str], field: str, default: int) -> int:
    if not fields[field]:
        return default
    if found := re.fullmatch(r"(\d{1,4})(?:[.,]0{1,2})? ?(?:times?|days?|hours?|years?)?", fields[field]):
        return int(found[1])
    raise UserError(f"{field} must be a whole number, not '{fields[field]}'.")
