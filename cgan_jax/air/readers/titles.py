"""What titles, footers and other lines of words say of a table: its station, pollutant, unit, averaging and clock."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cgan_jax.air import names
from cgan_jax.air.readers.cells import Row
from cgan_jax.air.readers.clocks import clock_in_words, clock_name, fixed_clock
from cgan_jax.air.readers.header import Header, is_dated, is_unit
from cgan_jax.air.readers.long_table import Timing
from cgan_jax.air.readers.numbers import is_missing, is_number
from cgan_jax.air.readers.vocabulary import CLOCKS, PLAIN, WORDS, says
from cgan_jax.errors import UserError

_NAME_WORDS = 6
_BEFORE_A_CLOCK = r"(?:\b(?:times?|data|clock|(?:time)?zone)(?: are| is| in| given)*:? +|^)"
_UNIT_WORDS = {*PLAIN.columns["unit"], *WORDS["in_a_units_title"]}


class Statement(NamedTuple):
    """One thing that a line says."""

    line: int
    role: str
    value: str
    about: frozenset[str] = frozenset()  # the pollutants that it names, or 'all'


class Titles(NamedTuple):
    above: list[Statement]  # a stacked table without titles has those of the first
    earlier: list[Statement]  # over the first table, in a stack of several
    footer: list[Statement]

    @classmethod
    def of(cls, header: Header) -> "Titles":
        return cls(statements(header.above or header.earlier), statements(header.earlier), footer=[])

    def unit(self, quantity: str, is_alone: bool) -> str | None:
        """That of a line about this quantity; or else of one about units, if it has no other quantity to mean."""
        for group in self:
            units = [said for said in group if said.role == "unit"]
            own = {said.value for said in units if quantity in said.about}
            of_all = {
                said.value for said in units if "all" in said.about and (is_alone or names.is_pollutant(quantity))
            }
            of_any = {said.value for said in units if is_alone and not said.about}
            if found := own or of_all | of_any:
                return found.pop() if len(found) == 1 else None
        return None

    def averaging(self, pollutant: str, has_unit: bool) -> str:
        """The words, if any, by which this pollutant's values are longer means or an index."""
        for said in self.above + self.footer:
            if said.role == "index" and pollutant in said.about and not has_unit:
                return said.value
            if said.role == "averaging" and (pollutant in said.about or not said.about):
                return said.value
        return ""


def statements(rows: Sequence[Row], are_below: bool = False) -> list[Statement]:
    found = []
    for line, cells in rows:
        text = " ".join(_written(cells))
        found += [Statement(line, role, value) for role, value in _of_time(text)]
        if not are_below:
            found += [Statement(line, "station", name) for name in _of_place(cells)]
            if pollutant := names.find_pollutant(text[:300])[0]:
                found.append(Statement(line, "pollutant", text[:300], frozenset([pollutant])))
        if not (are_below and any(map(is_number, cells))):  # a row of statistics
            found += _of_values(line, text[:300])
    return found


def said(role: str, *groups: list[Statement]) -> list[str]:
    return [statement.value for group in groups for statement in group if statement.role == role]


def timing_of(header: Header, time: list[int], titles: Titles) -> Timing:
    """The time's heading binds the clock. A title, the network and an abbreviation, in this order, only imply one."""
    rows = [header.headings, *(cells for _, cells in header.below)]
    heading = " ".join(row[column] for row in rows for column in time if row[column:])
    stated = _offset_in_seconds(header) or clock_in_words(heading)
    clocks = set(said("clock", titles.above, titles.footer) or said("clock", titles.earlier))
    abbreviations = {*_abbreviations(heading), *said("abbreviation", *titles)}
    if {"GMT", "BST"} <= abbreviations:
        stated, clocks = None, set()
    loose = (clock_name(clock) for pair, clock in CLOCKS.items() if abbreviations >= set(pair.split()))
    implied = clocks.pop() if len(clocks) == 1 else header.layout.clock or (None if clocks else next(loose, None))
    words, stamps = set(names.words(heading)), said("stamp", *titles)
    stamp = next((end for end in ("end", "start") if end in stamps or words & set(WORDS[end])), None)
    return Timing(stated, implied, header.layout.stamp or stamp)


def check_lines_among_values(rows: list[Row], header: Header, time: list[int]) -> None:
    """Such a line is passed over only if it can be neither a new title nor a new header."""
    known = {_written(cells) for _, cells in header.above + header.below}
    beside_time = [column for column in range(len(header.headings)) if column not in time]
    for line, cells in rows:
        if _written(cells) in known or any(map(is_number, cells)):
            continue
        heads = {cell.strip() for column, cell in enumerate(cells) if column in beside_time and not is_missing(cell)}
        if len(heads) == len(beside_time) or any(map(is_unit, cells)) or statements([(line, cells)]):
            raise UserError(
                f"its line {line}, '{' '.join(_written(cells))[:60]}', may change what the values below it are. If it "
                f"does, put a header below it that calls the time {header.headings[time[0]] or 'date'} and names each "
                "column; if not, delete it."
            )
        _refuse_a_name(line, cells)


def check_new_titles(header: Header, first: Header) -> None:
    """Of a stacked table that names no station, and goes on with the series of one above it."""
    known = {_written(cells) for _, cells in first.above + first.below}
    for line, cells in header.above + header.below:
        if _written(cells) not in known and not statements([(line, cells)]):
            _refuse_a_name(line, cells)


def _refuse_a_name(line: int, cells: list[str]) -> None:
    """A few words alone on a line may be a station's name, unless they are a remark, a date, a unit or values."""
    text, *others = _written(cells)
    words = set(re.findall(r"[^\W\d_]+", names.plain(text)))
    is_remark = len(text.split()) > _NAME_WORDS or not words.isdisjoint(WORDS["remark"]) or text.startswith("#")
    is_known = is_missing(text) or is_unit(text) or is_dated([text]) or words <= set(WORDS["calendar"])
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


def _of_place(cells: list[str]) -> Iterator[str]:
    """As in 'Station: Park  Type: 1 hour'."""
    for label, _, rest in (cell.partition(":") for cell in cells if ":" in cell):
        name = re.split(r"\s{2}|\s+\w+:", rest.strip()[:300])[0]
        if name and names.key(label) in PLAIN.columns["station"]:
            yield name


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


def _offset_in_seconds(header: Header) -> str | None:
    """Open-Meteo's one offset holds for the whole file, whatever the zone beside it says."""
    titles = [[cell.lower() for cell in cells] for _, cells in header.earlier + header.above]
    for at, row in enumerate(titles):
        if "utc_offset_seconds" in row:
            column = row.index("utc_offset_seconds")
            written = [below[column] for below in titles[at + 1 :] if below[column:]]
            offsets = {int(text) for text in written if re.fullmatch(r"-?[0-4]?\d{1,4}", text)}
            if len(offsets) > 1:
                raise UserError("its places are on different clocks. Download one place at a time.")
            return fixed_clock(offsets.pop() / 60) if offsets else None
    return None
