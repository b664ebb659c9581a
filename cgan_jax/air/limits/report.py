"""What an `Assessment` and a `Risk` share: the order of their answers, their notes, and their measured years."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.limits.counting import BREACH, INCOMPLETE, MET, RULES
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.summary import as_sentence, common_notes, credit_line, remarks, shared_lines
from cgan_jax.errors import UserError, listing
from cgan_jax.output.tables import number
from cgan_jax.report import Result, Section, Table

ANY = "any"  # the station of the rows for a whole zone
WHOLE_YEAR = 0.95  # of the hours; calibration and maintenance take the rest
MARKS = {BREACH: "*", INCOMPLETE: "?", MET: ""}
ABOUT_LABELS = "A limit shows its period, its level in µg/m³ unless it names a unit, and (the times allowed)."
ABOUT_MARKS = f"* above the limit; ? incomplete, and so not judged; † from under {WHOLE_YEAR:.0%} of the year's hours."
ABOUT_COUNTING = (
    "Figures are rounded as the limit is written before they are compared, so a mean of 40.4 meets a limit of 40. "
    "Where a limit is judged on an average of valid years, that average follows the year's own figure in brackets. "
    "Nothing is deducted for natural sources, such as desert dust, or for winter sanding and salting.",
    "Capture is the share of a year's hours that were measured. A count from a part of a year (†) may be too low, and "
    "a mean too low or too high. An incomplete year (?) never meets a limit, but is above one (*) if what was measured "
    "already puts it there.",
)


class Answer(NamedTuple):
    sentence: str
    detail: str = ""
    limit: Limit | None = None  # that was missed, or is at risk

    def __str__(self) -> str:
        return f"{self.sentence} {self.detail}".strip()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LimitResult(Result):
    channels: list[Channel]  # that were judged
    definitions: list[Limit]  # of the limits in the tables
    notes: list[str]  # on what was not judged
    skipped: dict[str, UserError]

    @cached_property
    def reading(self) -> dict[str, list[str]]:
        """By channel, what the reader left out or assumed. Those with the most to say, as of a spike, come first."""
        found = sorted(((channel, remarks(channel)) for channel in self.channels), key=lambda pair: -len(pair[1]))
        lines = {}
        for channel, sentences in found:
            notes = [note for note in channel.origin.notes if note not in channel.origin.stuck_runs]
            lines[channel.title] = [" ".join(sentences)] if sentences else []
            lines[channel.title] += map(as_sentence, notes)
        return lines

    @property
    def _reading_lines(self) -> list[str]:
        """What holds for all the files comes first, as the one line that a terminal always shows."""
        common = common_notes(self.channels)
        own = [line for line in shared_lines(self.reading) if line not in common]
        return [" ".join(common), *own] if common else own

    @property
    def _closing_notes(self) -> list[str]:
        """What was not judged, with a line for each reason; and the credit that the data's licence asks for."""
        names = defaultdict(list)
        for name, error in self.skipped.items():
            names[str(error)].append(name)
        skipped = [f"Skipped {listing(its_names)}. {reason}" for reason, its_names in names.items()]
        return list(filter(None, [*self.notes, *skipped, credit_line(self.channels)]))


def write_page(result: LimitResult, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a result's page under a name of your choice, and its table beside it as CSV.

    Args:
        result: What `assess` or `risk` returned.
        path: The page, such as "madrid.html". The table is then madrid.csv.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".html":
        raise UserError(f"A page's name must end in .html, and {path.name} does not.")
    [table] = result.report.files.values()
    replace(result.report, files={f"{path.stem}.csv": table}).write(path, overwrite)


def by_standing(limits: Sequence[Limit], year: int) -> list[list[Limit]]:
    """The law that is in force in that year, then the law to come, then the guidelines; whichever there are."""
    law = [limit for limit in limits if limit.force != "guideline"]
    in_force = [limit for limit in law if limit.since <= year]
    to_come = [limit for limit in law if limit.since > year]
    guidelines = [limit for limit in limits if limit.force == "guideline"]
    return list(filter(None, [in_force, to_come, guidelines]))


def by_standard(limits: Sequence[Limit]) -> list[list[Limit]]:
    """The limits of each pollutant and standard."""
    groups = defaultdict(list)
    for limit in limits:
        groups[limit.pollutant, limit.standard].append(limit)
    return list(groups.values())


def telling_limit(missed: pd.DataFrame, limits: Sequence[Limit]) -> Limit:
    """Of the limits that were missed, the yearly mean, which people know best; or else the most widely missed."""
    counts = missed["limit"].value_counts()
    candidates = [limit for limit in limits if limit.label in counts]
    return max(candidates, key=lambda limit: (limit.period == "year", counts[limit.label]))


def leading_limits(answers: Sequence[Answer], limits: Sequence[Limit]) -> list[Limit]:
    """Those to show at length: what was missed of the first standard that was; or else the first yearly mean."""
    missed = [answer.limit for answer in answers if answer.limit]
    if not missed:
        return [max(limits, key=lambda limit: limit.period == "year")]
    return [limit for limit in dict.fromkeys(missed) if limit.standard == missed[0].standard]


def names_of(limits: Sequence[Limit]) -> str:
    """As in "the EU limits for SO2 and CO, and the EU target value for O3"."""
    pollutants = defaultdict(list)
    for limit in limits:
        pollutants[limit.called].append(str(limit.pollutant))
    phrases = []
    for called, names in pollutants.items():
        noun = f"{called}s" if len(names) > 1 else called
        phrases.append(f"the {noun} for {_joined(list(dict.fromkeys(names)), ' and ')}")
    return _joined(phrases, ", and ")


def _joined(words: Sequence[str], last: str) -> str:
    return last.join(filter(None, [", ".join(words[:-1]), words[-1]]))


def heading(limit: Limit) -> str:
    return f"The {limit.called} for {limit.pollutant} allows {limit.wording}."


def by_limit(table: pd.DataFrame, limits: Sequence[Limit]) -> dict[Limit, pd.DataFrame]:
    """Each limit's rows, with `place`: the station as a reader would call it, such as "Plaza de España (4)"."""
    table = table.assign(place=list(map(_place, table["station"].fillna(""), table["station_name"].fillna(""))))
    found = table.groupby(["pollutant", "limit"]).indices
    return {limit: table.iloc[found.get((limit.pollutant, limit.label), [])] for limit in limits}


def _place(station: str, name: str) -> str:
    if name and station and name != station:
        return f"{name} ({station})"
    if station == ANY:
        return "Any station"
    return f"Station {station}" if station.isdigit() else station or name or "The station"


def where(places: Iterable[str]) -> str:
    """For a page's title."""
    names = set(places)
    return names.pop().replace("The station", "one station") if len(names) == 1 else f"{len(names)} stations"


def figure_text(value: float, period: str) -> str:
    """A mean, or a count."""
    return number(value) if period == "year" else f"{value:,.0f}"


def average_text(value: float, period: str) -> str:
    """The same, averaged over years."""
    return number(value) if period == "year" else f"{value:,.1f}"


def year_text(row: Any) -> str:
    """A measured year's figure, with the average that it was judged on, and its marks."""
    text = figure_text(row.value, row.period) + ("†" if row.capture < WHOLE_YEAR else "")
    if row.years > 1 and row.outcome != INCOMPLETE:
        text += f" ({average_text(row.judged, row.period)})"
    return text + MARKS[row.outcome]


def capture_text(capture: float) -> str:
    """Rounded down, so that 84.96% does not look like enough."""
    return f"{math.floor(1000 * capture) / 10:g}%"


def cut_text(percent: Any, complete: bool = True) -> str:
    """An incomplete year shows only a part of the cut that it needs, or none of it."""
    if pd.isna(percent) or not (percent or complete):
        return "unknown"
    if not percent:
        return "none"
    return f"{percent}%" if complete else f"{percent}% or more"


def years_by_station(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """The columns of one limit's measured years: for each year, the figure of each place."""
    columns: dict[str, dict[str, str]] = {str(year): {} for year in sorted(set(rows["year"]))}
    for row in rows.itertuples():
        columns[str(row.year)][str(row.place)] = year_text(row)
    return columns


def station_table(columns: dict[str, dict[str, str]], first: Iterable[str]) -> pd.DataFrame:
    """A row for each place in the columns, beginning with those in `first`."""
    places = dict.fromkeys([*first, *(place for column in columns.values() for place in column)])
    rows = [[place, *(column.get(place, "") for column in columns.values())] for place in places]
    return pd.DataFrame(rows, columns=["Station", *columns])


def one_stations_years(real: dict[Limit, pd.DataFrame]) -> list[Table]:
    """A table for each pollutant, with a row for each year and a column for each limit."""
    tables: dict[str | None, dict[int, dict[str, str]]] = defaultdict(dict)
    for limit, rows in real.items():
        for row in rows.itertuples():
            start = {f"{limit.pollutant} in": str(row.year), "Capture": capture_text(row.capture)}
            tables[limit.pollutant].setdefault(row.year, start)[textwrap.fill(limit.label, 12)] = year_text(row)
    frames = [pd.DataFrame([years[year] for year in sorted(years)]).fillna("") for years in tables.values()]
    return [Table(frame, ABOUT_MARKS if frame is frames[-1] else "", printed=True) for frame in frames]


def how_to_read(limits: Sequence[Limit], *paragraphs: str) -> Section:
    rules = [f"A valid year needs {RULES['year'].needs}."]
    for limit in limits:
        if limit.validity != "year":
            rules.append(f"For the {limit.called} for {limit.pollutant}, it needs {RULES[limit.validity].needs}.")
    parts = [*paragraphs, *ABOUT_COUNTING, " ".join(dict.fromkeys(rules))]
    if sources := sorted({limit.source for limit in limits if limit.source}):
        parts.append(f"Limits: {'; '.join(sources)}.")
    return Section("How to read this", parts)
