"""What an `Assessment` and a `Risk` share: how they are shown and written, and their phrases, figures and tables.

No table has more than a few limits side by side, so that all fit 80 columns.
"""

import abc
import html
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.limits.counting import BREACH, INCOMPLETE, MET
from cgan_jax.air.limits.limits import Limit
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.output.files import write_outputs
from cgan_jax.output.tables import as_csv, number

LIKELY, POSSIBLE = 0.5, 0.1  # chances of a breach
WHOLE_YEAR = 0.95  # of the hours; calibration and maintenance take the rest
ANY = "any"  # the station of the rows for a whole zone
LIMITS_A_TABLE = 3
MARKS = {BREACH: "*", INCOMPLETE: "?", MET: ""}
LEGEND = "A limit is its period and level, in µg/m³ unless it says otherwise, with the times allowed in brackets."
MARKS_LEGEND = (
    "* in breach; ? incomplete, and so not judged; in brackets, the average of years that a limit is judged on."
)

Titled = tuple[str, pd.DataFrame]
Text = list[str | pd.DataFrame]  # lines, with tables between them
Spell = Callable[[Setting], str]  # how a message names a setting: as a keyword, or as a command's flag


class Answer(NamedTuple):
    sentence: str
    detail: str = ""
    limit: Limit | None = None  # that the sentence is about, if it is about one

    def __str__(self) -> str:
        return f"{self.sentence} {self.detail}".strip()


class Finding(NamedTuple):
    """An answer about one pollutant and standard, with what makes it weigh more than another."""

    weight: tuple[float, ...]
    answer: Answer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LimitReport(abc.ABC):
    definitions: list[Limit]  # of the limits in the tables
    notes: list[str]  # on what was not judged
    remarks: dict[str, list[str]]  # by channel: the hours that were left out, and spikes
    skipped: dict[str, UserError]  # what could not be judged, and why
    credit: str

    @property
    @abc.abstractmethod
    def answers(self) -> list[Answer]:
        """The findings in sentences, the weightiest first."""

    @abc.abstractmethod
    def caveats(self, spell: Spell = str) -> list[str]:
        """What a reader of the answers must know."""

    @abc.abstractmethod
    def _page_and_table(self) -> tuple[str, pd.DataFrame]: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.answers[0].sentence})"

    def _repr_html_(self) -> str:
        lines = [f"<b>{html.escape(answer.sentence)}</b> {html.escape(answer.detail)}" for answer in self.answers]
        return "".join(f"<p>{line}</p>" for line in [*lines, *map(html.escape, [*self.caveats(), self.credit])])

    def _files(self, page: Path) -> dict[Path, str | bytes]:
        text, table = self._page_and_table()
        return {page.with_suffix(".csv"): as_csv(table), page: text}

    def _skipped_lines(self, spell: Spell) -> list[str]:
        """A line for each reason, with all that it applies to."""
        names: dict[str, list[str]] = {}
        for name, error in self.skipped.items():
            names.setdefault(error.worded(spell), []).append(name)
        return [f"Skipped {listing(its_names)}. {reason}" for reason, its_names in names.items()]


def write_page(result: LimitReport, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a result's page under a name of your choice, and its table beside it as CSV.

    Args:
        result: What `assess` or `risk` returned.
        path: The page, such as "madrid.html". The table is then madrid.csv.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".html":
        raise UserError(f"A page's name must end in .html, and {path.name} does not.")
    write_outputs(result._files(path), overwrite)


def remark_lines(remarks: Mapping[str, list[str]]) -> list[str]:
    return [f"{name}. {' '.join(sentences)}" for name, sentences in remarks.items()]


def as_text(tables: Iterable[Titled]) -> Text:
    return [block for titled in tables for block in titled]


def other_limits(missed: pd.DataFrame, limit: Limit, count: int) -> list[str]:
    """A station may meet the limit that a sentence is about, and miss another."""
    anywhere = missed["place"].nunique()
    if anywhere <= count:
        return []
    return [f"Counting the standard's other limits for {limit.pollutant}, that makes {anywhere} stations."]


def telling_limit(missed: pd.DataFrame, limits: Sequence[Limit]) -> Limit:
    """Of the limits that were missed, the yearly mean, which people know best; or else the most widely missed."""
    counts = missed["limit"].value_counts()
    candidates = [limit for limit in limits if limit.label in counts]
    return max(candidates, key=lambda limit: (limit.period == "year", counts[limit.label]))


def is_binding(limit: Limit) -> bool:
    return limit.force != "guideline"


def by_weight(findings: Sequence[Finding]) -> list[Answer]:
    return [finding.answer for finding in sorted(findings, key=lambda finding: finding.weight, reverse=True)]


def names_of(limits: Sequence[Limit]) -> str:
    """As in "the EU limits for SO2 and CO, and the WHO guidelines for CO"."""
    pollutants: dict[str, list[str]] = {}
    for limit in limits:
        pollutants.setdefault(limit.called, []).append(str(limit.pollutant))
    phrases = []
    for called, names in pollutants.items():
        noun = f"{called}s" if len(names) > 1 else called
        phrases.append(f"the {noun} for {_joined(list(dict.fromkeys(names)), ' and ')}")
    return _joined(phrases, ", and ")


def _joined(words: Sequence[str], last: str) -> str:
    return last.join(filter(None, [", ".join(words[:-1]), words[-1]]))


def with_places(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `place`, the station as a reader would call it: "Plaza de España (4)"."""
    stations = zip(table["station"].fillna(""), table["station_name"].fillna(""), strict=True)
    return table.assign(place=[_place(station, name) for station, name in stations])


def _place(station: str, name: str) -> str:
    if name and station and name != station:
        return f"{name} ({station})"
    if station == ANY:
        return "Any station"
    return f"Station {station}" if station.isdigit() else station or name or "The station"


def rows_of(table: pd.DataFrame, limits: Sequence[Limit]) -> pd.DataFrame:
    """Those of these limits, which are of one pollutant."""
    return table[(table["pollutant"] == limits[0].pollutant) & table["limit"].isin([each.label for each in limits])]


def by_standard(limits: Sequence[Limit]) -> list[list[Limit]]:
    """The limits of each pollutant and standard."""
    groups: dict[tuple[str | None, str], list[Limit]] = {}
    for limit in limits:
        groups.setdefault((limit.pollutant, limit.standard), []).append(limit)
    return list(groups.values())


def ranking_year(rows: pd.DataFrame) -> int:
    """The latest year that is complete at half of its stations, or at any; failing that, the fullest."""
    complete_share = rows["complete"].groupby(rows["year"]).mean()
    for enough in (complete_share >= 0.5, complete_share > 0):
        if enough.any():
            return int(enough[enough].index[-1])
    return int(rows.groupby("year")["capture"].sum().idxmax())


def ended_before(rows: pd.DataFrame, year: int) -> pd.DataFrame:
    """The last year's rows of each station whose record stops before `year`."""
    last_year = rows.groupby("place")["year"].transform("max")
    return rows[(rows["year"] == last_year) & (last_year < year)]


def figure_text(value: float, period: str) -> str:
    """A mean, or a count."""
    return number(value) if period == "year" else f"{value:,.0f}"


def average_text(value: float, period: str) -> str:
    """The same, averaged over years."""
    return number(value) if period == "year" else f"{value:,.1f}"


def value_text(row: Any, footnote: str = "") -> str:
    """A real year's figure, with the average of years that was judged, and the outcome's mark."""
    text = figure_text(row.value, row.period) + footnote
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


def range_text(row: Any) -> str:
    return f"{figure_text(row.low, row.period)} to {figure_text(row.high, row.period)}"


def real_year_tables(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Titled]:
    """One station's years, with a row for each."""
    for title, rows in column_groups(table, limits):
        yield title, real_table(rows, "year").reset_index(names="Year")


def real_table(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    table = side_by_side(rows, by, value_text)
    table.insert(0, "Capture", rows.groupby(by)["capture"].first().map(capture_text))
    cuts = rows.groupby(by).agg(percent=("reduction_percent", "max"), complete=("complete", "all"))
    table["Cut"] = pd.Series([cut_text(*cut) for cut in cuts.itertuples(index=False)], cuts.index)
    return table


def column_groups(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Titled]:
    """The rows of a few limits of one pollutant and standard, with the `heading` of each one's column."""
    for group in by_standard(limits):
        for start in range(0, len(group), LIMITS_A_TABLE):
            block = group[start : start + LIMITS_A_TABLE]
            rows = rows_of(table, block)
            headings = rows["limit"].map({limit.label: str(limit) for limit in block})
            yield f"{block[0].pollutant}, {block[0].standard}", rows.assign(heading=headings)


def side_by_side(rows: pd.DataFrame, by: str, cell: Callable[[Any], str]) -> pd.DataFrame:
    cells = rows.assign(cell=[cell(row) for row in rows.itertuples()])
    return cells.pivot(index=by, columns="heading", values="cell")[rows["heading"].unique()].fillna("")
