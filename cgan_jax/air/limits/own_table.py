"""A user's own table of limits, as text, Excel, Parquet or a DataFrame.

Such a table is small and decides verdicts, so a cell is a comment, is understood in full, or is refused by line.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from itertools import islice, zip_longest
from os import PathLike
from pathlib import Path

import pandas as pd

from cgan_jax.air.limits.counting import RULES
from cgan_jax.air.limits.limits import FORCES, MICROGRAMS, Limit
from cgan_jax.air.names import concentration_unit, plain, pollutant_name
from cgan_jax.air.readers.cells import Row
from cgan_jax.air.readers.files import walk
from cgan_jax.air.readers.grids import frame_grid, grids
from cgan_jax.errors import UserError, listing

MAX_ROWS = 1000
REQUIRED = {"pollutant", "period", "level"}
PLAIN_FORM = "A plain table starts with pollutant,period,level,unit,allowed and has rows such as NO2,hour,200,ug/m3,18."

# These patterns must match the whole of a cell's `_spelling`.
_UNIT = r"([umn]|micro|milli)g(rams?)?(per)?(m3|cubicmet(er|re))|pp(b|m|hm)v?|partsper[bm]illion"
_A_YEAR = r"((per|a|each)?(calendar)?year)?"
_HEADINGS = {
    "pollutant": r"(pollutant|species|parameter|substance|component)s?(name)?",
    "period": r"(averag(e|ing)|time|reference)?period|averag(e|ing)(time)?",
    "level": rf"(limit|level|value|threshold|concentration|objective)+((in)?({_UNIT}))?",
    "unit": r"(limit|level)?units?",
    "allowed": rf"(max(imum)?|(number|no)of)*(allowed|allowable|permitted|exceed[ae]nces?|times)+{_A_YEAR}",
    "years": r"(averaged?|averaging|judged)?(over)?years(averaged)?",
    "standard": r"standard(name)?|name",
    "called": r"called",
    "force": r"(legal)?force",
    "validity": r"validity",
    "since": r"since",
    "source": r"(source|reference)s?",
}
_COMMENT_HEADINGS = r"legal(basis|reference)|law|legislation|regulation|directive|citation|url|link|readin"
_NOTE_HEADINGS = r"(note|comment|remark)s?|description|purpose"
_ROW_NUMBER_HEADINGS = r"|#|id|no|row|index|unnamed0"
_PERIODS = {
    "8h": r"(max(imum)?|highest|daily|running|rolling)*(8|eight)(h|hrs?|hours?|hourly)(running|rolling)?|mda8",
    "hour": r"(1|one)?(h|hr|hour|hourly)",
    "day": r"(1|one)?(d|day|daily)|24(h|hrs?|hours?|hourly)",
    "year": r"(1|one|calendar)?(y|yr|year|yearly|annual)",
}
_BLANK = r"|[–—]|na|nan|none|null"
_CITED_NUMBER = re.compile(r"\b(annex|article|table|section|schedule|part|page) [\d.]+|\b(19|20)\d\d\b[\d/-]*")


def read_limits(table: str | PathLike[str] | pd.DataFrame) -> list[Limit]:
    """A limit for each row under the headings pollutant, period and level. A mistake names its line.

    The columns unit, allowed, years, standard, called, force, since, validity and source are optional, as are comments.
    """
    if isinstance(table, pd.DataFrame):
        name, standard = "the table of limits", "own"
        sheets = iter([frame_grid(table.map(_as_typed)).rows()])
    else:
        name, standard = str(table), Path(table).name.partition(".")[0]
        sheets = _sheets(Path(table).expanduser())
    try:
        limits = [limit for rows in sheets for limit in _limits_in(rows, standard)]
    except UserError as error:
        raise UserError(f"In {name}, {error}") from error
    if not limits:
        raise UserError(f"There are no limits in {name}. {PLAIN_FORM}")
    return limits


def _as_typed(cell: object) -> object:
    """A float column shows 40 as 40.0, which would claim a decimal that nobody wrote."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else cell


def _sheets(path: Path) -> Iterator[Iterator[Row]]:
    if not path.is_file():
        raise UserError("there is no such file. Give a table's path, or a limit as PERIOD:LEVEL[:TIMES_ALLOWED].")
    for file in walk([path]):
        yield from (grid.rows() for grid in grids(file))


def _limits_in(rows: Iterable[Row], standard: str) -> Iterator[Limit]:
    """Each line is the headings, a comment or a limit."""
    first_rows = list(islice(rows, MAX_ROWS + 1))
    headings: list[str] = []
    above: Limit | None = None
    levels: dict[int, str] = {}
    for line, cells in first_rows:
        cells = [" ".join(cell.split()) for cell in cells]
        filled = [cell for cell in cells if cell]
        text = ", ".join(filled)
        try:
            if set(map(_field_of, cells)) >= REQUIRED:
                headings, above = cells, None
            elif line == 0 or re.match(r"#|sources?:|sep=.?$|$", text, re.IGNORECASE):  # line 0 is a sheet's name
                continue
            elif len(filled) == 1:
                raise UserError(
                    f"'{text[:60]}' is neither the headings nor a whole limit. Write what it says into each row that "
                    "it is about, or start it with # if it only comments."
                )
            elif not headings:
                raise UserError(f"'{text[:60]}' is not the headings, which must come first.")
            else:
                fields = _fields(headings, cells)
                levels[line] = fields["level"]
                above = _limit(fields, above, standard)
                yield above
        except UserError as error:
            raise UserError(f"line {line}: {error}\n{PLAIN_FORM}") from error
    if len(first_rows) > MAX_ROWS:
        raise UserError(f"there are more than {MAX_ROWS:,} rows. Keep the limits that you need.")
    _check_not_padded(levels)


def _check_not_padded(levels: dict[int, str]) -> None:
    """A level's decimals set the rounding, and a program that saves a column gives decimals to all of it."""
    if len(levels) < 2 or not all(re.fullmatch(r"\d+[.,]\d+", level) for level in levels.values()):
        return
    for line, level in levels.items():
        if whole := re.fullmatch(r"(\d+)[.,]0+", level):
            raise UserError(
                f"line {line}: the level {level} is stricter than {whole[1]}, and a program may have added its zero. "
                f"Write {whole[1]}; or, if the law has that zero, write the unit after it in the same cell."
                f"\n{PLAIN_FORM}"
            )


def _spelling(text: str) -> str:
    """Without case, spaces and the punctuation that means nothing. Signs such as %, * and < stay."""
    return re.sub(r"[\s_()\[\]/:^·-]|[.,](?!\d)", "", plain(text))


def _is(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, _spelling(text)))


def _field_of(heading: str) -> str | None:
    return next((field for field, pattern in _HEADINGS.items() if _is(pattern, heading)), None)


def _fields(headings: list[str], cells: list[str]) -> dict[str, str]:
    """A row's cells by field, and the unit in the level's heading. Any other cell must be a mere comment."""
    if any(cells[len(headings) :]):
        raise UserError("there are more cells than headings. Write decimals with a point, and put text in quotes.")
    known = [_field_of(heading) for heading in headings]
    fields = dict.fromkeys([*_HEADINGS, "notes"], "")
    for place, (heading, cell) in enumerate(zip_longest(headings, cells[: len(headings)], fillvalue="")):
        if (field := known[place]) and known.count(field) > 1:
            raise UserError(f"two columns could hold the {field}. Remove one.")
        if field:
            fields[field] = cell
        elif _is(_NOTE_HEADINGS, heading):
            fields["notes"] += f" {cell}"
        elif not (_is(_BLANK, cell) or _is(_COMMENT_HEADINGS, heading)):
            _check_other_column(heading, cell, is_first=not any(known[:place]))
    return fields | {"heading's unit": concentration_unit(headings[known.index("level")]) or ""}


def _check_other_column(heading: str, cell: str, is_first: bool) -> None:
    if re.search("percentile|quantile", _spelling(heading)):
        raise UserError("percentiles are not supported. Give the exceedances that are allowed a year.")
    if not (is_first and cell.isdigit() and _is(_ROW_NUMBER_HEADINGS, heading)):
        raise UserError(
            f"the column '{heading}', which holds '{cell[:60]}', is not understood. Name it unit, allowed, years or "
            "standard; or notes, if it only comments."
        )


def _limit(fields: dict[str, str], above: Limit | None, standard: str) -> Limit:
    """A merged cell is blank below its first row, so a blank pollutant or standard is that of the row `above`."""
    pollutant = _pollutant(fields["pollutant"]) or (above.pollutant if above else None)
    if not pollutant:
        raise UserError("no pollutant is named. Add it.")
    standard = fields["standard"] or (above.standard if above else standard)
    period = _period(fields["period"])
    if period != "year" and not fields["allowed"] and re.search(r"\b\d", _CITED_NUMBER.sub("", plain(fields["notes"]))):
        raise UserError("a note holds a number, and notes are never applied. Fill in allowed, with 0 if none is.")
    level, unit_beside = _level(fields["level"])
    counted = "hours?" if period == "hour" else "days?"
    allowed = _count(fields, "allowed", rf"(times?|{counted})?{_A_YEAR}", default=0)
    years = _count(fields, "years", "(years?)?", default=1)
    force = _one_of(FORCES, fields, "force")
    limit = Limit.parse(f"{period}:{level}:{allowed}:{years}", standard)._replace(
        pollutant=pollutant,
        unit=_unit(unit_beside, fields["unit"]) or fields["heading's unit"] or None,
        called=fields["called"] or f"{'given' if standard == 'own' else standard} {force}",
        source=fields["source"],
        force=force,
        validity=_one_of(RULES, fields, "validity"),
        since=_count(fields, "since", "", default=0),
    )
    if above:
        _check_blanks(limit, fields, above)
    return limit


def _check_blanks(limit: Limit, fields: dict[str, str], above: Limit) -> None:
    """A blank may mean the default, or be merged with the cell above. Where those differ, neither is guessed."""
    is_merged = not fields["pollutant"]
    doubts = {
        "unit": limit.unit is None and above.unit not in (None, MICROGRAMS),
        "allowed": is_merged and not fields["allowed"] and above.allowed > 0 and limit.period != "year",
        "years": is_merged and not fields["years"] and above.years > 1,
    }
    for field, is_doubtful in doubts.items():
        if is_doubtful:
            raise UserError(f"{field} is blank, which could mean the default or that of the row above. Fill it in.")


def _pollutant(cell: str) -> str:
    """Brackets may only name it again, as in "Nitrogen dioxide (NO2)"."""
    name = pollutant_name(cell)
    in_brackets = re.findall(r"[(\[](.*?)[)\]]", cell)
    if concentration_unit(cell) or any(pollutant_name(text) != name for text in in_brackets):
        raise UserError(f"'{cell}' is more than a pollutant's name. Write the name alone, and any unit under unit.")
    return name


def _period(cell: str) -> str:
    for period, pattern in _PERIODS.items():
        if _is(f"({pattern})(mean|average|avg)?", cell):
            return period
    raise UserError(f"the period '{cell}' is not hour, 8h, day or year. Mend it, or remove the row.")


def _level(cell: str) -> tuple[str, str]:
    """The number with a decimal point, and any text that follows it."""
    if re.fullmatch(r"\d([.,]\d+)?e[+-]?\d\d?", cell, re.IGNORECASE):  # a spreadsheet's 1.00E+04
        return f"{Decimal(cell.replace(',', '.')).normalize():f}", ""
    found = re.fullmatch(r"(\d+(?:[ '’]\d{3})*(?:[.,]\d+)?) ?([^\W\d].*)?", cell)
    if not found:
        raise UserError(f"the level '{cell}' is not a number. Write it as 40 or 3.4.")
    number = re.sub(r"[ '’]", "", found[1])
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
        raise UserError(f"the level {cell} could have decimals or a thousands separator. Write it as 10000 or 10.5.")
    return number.replace(",", "."), found[2] or ""


def _unit(*texts: str) -> str | None:
    """The one unit that a row states, beside its level or in a cell of its own."""
    units = set()
    for text in texts:
        if _is(_UNIT, text) and (unit := concentration_unit(text)):
            units.add(unit)
        elif not _is(_BLANK, text):
            raise UserError(f"the unit '{text}' is not ug/m3, mg/m3, ng/m3, ppb or ppm. Write one of those alone.")
    if len(units) > 1:
        raise UserError(f"the level has two units, {' and '.join(sorted(units))}. Keep one.")
    return units.pop() if units else None


def _count(fields: dict[str, str], field: str, words: str, default: int) -> int:
    """A whole number, which only those `words` may follow."""
    if _is(_BLANK, fields[field]):
        return default
    found = re.fullmatch(r"(\d{1,4})(?:[.,]0{1,2})?(\D*)", fields[field])
    if not found or not _is(words, found[2]):
        raise UserError(f"{field} must be a whole number, not '{fields[field]}'.")
    return int(found[1])


def _one_of(choices: Collection[str], fields: dict[str, str], field: str) -> str:
    choice = fields[field].lower() or Limit._field_defaults[field]
    if choice not in choices:
        raise UserError(f"the {field} '{fields[field]}' is not one of {listing(choices)}.")
    return choice
