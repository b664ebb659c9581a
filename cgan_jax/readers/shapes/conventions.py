"""What a table's titles and footer say of its clock, the end of the hour that its times mark, its unit and means."""

import re

from cgan_jax.errors import UserError
from cgan_jax.readers.clocks import clock_name, fixed_clock, is_clock
from cgan_jax.readers.parts import Conventions
from cgan_jax.readers.shapes.numbers import is_number
from cgan_jax.readers.shapes.sheets import Sheet
from cgan_jax.readers.vocabulary import CLOCKS, PLAIN, WORDS, says
from cgan_jax.records.names import find_pollutant, is_pollutant, pollutant_name, unit_of_values, words

_OFFSET = r"(?:utc|gmt)(?:[+-]\d\d?(?::?\d\d)?)?"
_CLOCK = rf"{_OFFSET}(?![a-z])|[a-z]+/[a-z_]+(?:/[a-z_]+)?"
_REMARKS = 30  # the last ones, which are the footer


def conventions(sheet: Sheet) -> Conventions:
    """From the network, the time's heading, the titles and the footer."""
    header = sheet.header
    rows = [header.headings, *header.below]
    heading = " ".join(row[column] for row in rows for column in sheet.time_columns if row[column:])
    footer = [cells for _, cells in sheet.remarks[-_REMARKS:]]
    prose = "\n".join(" ".join(filter(None, cells)) for cells in [*header.titles, *footer])

    said = re.findall(rf"({_CLOCK})", _plain_offsets(heading))
    said += re.findall(
        rf"(?m)(?:\b(?:times?|data|clock|(?:time)?zone)(?: are| is| in| given)*:? +|^)({_CLOCK})", _plain_offsets(prose)
    )
    stated = _offset_in_seconds(header.titles) or next(map(clock_name, filter(is_clock, said)), None)
    abbreviations = set(re.findall(r"\b[A-Z]{3,4}\b", f"{heading}\n{_without_times(prose)}".replace("_", " ")))
    implied = next((clock_name(clock) for names, clock in CLOCKS.items() if abbreviations >= set(names.split())), None)
    if {"GMT", "BST"} <= abbreviations:
        stated = None

    stamp = None
    if set(words(heading)) & set(WORDS["end"]) or says("hour_ending", prose):
        stamp = "end"
    elif set(words(heading)) & set(WORDS["start"]) or says("hour_beginning", prose):
        stamp = "start"
    return Conventions(stated, header.layout.clock or implied, header.layout.stamp or stamp)


def unit_in_titles(sheet: Sheet, quantity: str, is_alone: bool) -> str | None:
    """That of a title about this quantity; or else of one about units, if it has no other quantity to mean."""
    unit_words = {*PLAIN.columns["unit"], *WORDS["in_a_units_title"]}
    for titles in sheet.header.above, sheet.header.earlier_titles, _sentences_below(sheet):
        own, general = set(), set()
        for clause in _clauses(titles):
            named, said = find_pollutant(clause)[0], set(words(clause))
            if named == quantity:
                own.add(unit_of_values(clause))
            elif not named and said & unit_words and (is_alone or ("all" in said and is_pollutant(quantity))):
                general.add(unit_of_values(clause))
        if units := own - {None} or general - {None}:
            return units.pop() if len(units) == 1 else None
    return None


def averaging_in_titles(sheet: Sheet, pollutant: str, has_unit: bool) -> str:
    """The title, if any, by which this pollutant's values are longer means or an index."""
    for clause in _clauses([*(sheet.header.above or sheet.header.earlier_titles), *_sentences_below(sheet)]):
        named = {find_pollutant(clause)[0], *(pollutant_name(word) for word in clause.split() if is_pollutant(word))}
        if says("index", clause):
            if pollutant in named and not has_unit:
                return clause
        elif says("longer_mean", clause) and (pollutant in named or named == {None}):
            return clause
    return ""


def _sentences_below(sheet: Sheet) -> list[list[str]]:
    """The footer, without its rows of statistics."""
    return [cells for _, cells in sheet.remarks[-_REMARKS:] if not any(map(is_number, cells))]


def _clauses(titles: list[list[str]]) -> list[str]:
    clauses = [clause for row in titles for clause in re.split(r"\bexcept\b|;", " ".join(row)[:300])]
    return [clause.strip() for clause in clauses if not says("aside", clause)]


def _plain_offsets(text: str) -> str:
    """In lower case, with 'UTC - 5 h' as 'utc-5'. Otherwise only its 'UTC' would be understood."""
    dashed = re.sub(r"[\u2010-\u2015\u2212]", "-", text.lower())
    return re.sub(r"(utc|gmt)[^\S\n]*([+-])[^\S\n]*(\d[\d:]*)(?: ?h(?:ours?|rs?)?\b)?", r"\1\2\3", dashed)


def _without_times(prose: str) -> str:
    """'Exported on 1 May at 10:15 CET' says nothing of the table's clock."""
    return re.sub(r"\d:\d\d(:\d\d)? ?([AP]M )?[A-Z]{3,4}\b", "", prose)


def _offset_in_seconds(titles: list[list[str]]) -> str | None:
    """Open-Meteo's one offset holds for the whole file, whatever the zone beside it says."""
    for at, row in enumerate(titles):
        if "utc_offset_seconds" in row:
            column = row.index("utc_offset_seconds")
            written = [below[column] for below in titles[at + 1 :] if below[column:]]
            offsets = {int(text) for text in written if re.fullmatch(r"-?[0-4]?\d{1,4}", text)}
            if len(offsets) > 1:
                raise UserError("its places are on different clocks. Download one place at a time.")
            return fixed_clock(offsets.pop() / 60) if offsets else None
    return None
