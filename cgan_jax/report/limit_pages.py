"""What `assess` and `risk` write: a page for people who know nothing of models, and the table as CSV."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.errors import UserError, listing
from cgan_jax.limits.assessment import Assessment
from cgan_jax.limits.limits import Limit
from cgan_jax.limits.risk import CAVEAT, Risk
from cgan_jax.limits.validity import RULES
from cgan_jax.report.limit_answers import WHY_CUTS_DIFFER, assessment_answers, risk_answers
from cgan_jax.report.limit_sections import COLOURS, Section, measured_section, risk_section
from cgan_jax.report.limit_tables import WHOLE_YEAR, ranking_year, rows_of, with_places
from cgan_jax.report.marks import check_mark
from cgan_jax.report.style import render
from cgan_jax.storage.files import write_file

# By these, a page or a table is known to be one that may be replaced.
PAGE_MARK = "<!-- Written by cgan-jax -->"
TABLE_MARK = "station,station_name,pollutant,limit,standard,period,level,unit,allowed,years,"


def write_page(result: Assessment | Risk, path: str | PathLike[str]) -> None:
    """Write a result's page, which needs no other file, and its table beside it as CSV.

    Args:
        result: What `assess` or `risk` returned.
        path: The page, such as "madrid.html". The table is then madrid.csv. Only such files as these are replaced.
    """
    path = Path(path).expanduser()
    check_replaceable(path)
    if isinstance(result, Risk):
        page, table = _risk_page(result), result.limits
    else:
        page, table = _assessment_page(result), result.table
    write_file(path.with_suffix(".csv"), _as_csv(table))
    write_file(path, page)


def check_replaceable(page: Path) -> None:
    if page.suffix.lower() != ".html":
        raise UserError(f"A page's name must end in .html, and {page.name} does not.")
    check_mark(page, PAGE_MARK)
    check_mark(page.with_suffix(".csv"), TABLE_MARK)


def assumptions(risk: Risk) -> list[str]:
    """The levels of a result's years in as few lines as say it all, and the scenario."""
    titles: dict[str, list[str]] = {}
    for level in risk.levels:
        titles.setdefault(level.assumption, []).append(level.title)
    if len(risk.levels) == 1:
        lines = [risk.level]
    else:
        commonest, *others = sorted(titles, key=lambda assumption: -len(titles[assumption]))
        lines = [f"All but those below. {commonest}" if others else commonest]
        lines += [f"{listing(titles[assumption])}. {assumption}" for assumption in others]
    if risk.scale != 1:
        lines.append(f"Scenario: every hour is then scaled by {risk.scale:g}. Cuts are from the unscaled level.")
    return lines


def _assessment_page(assessment: Assessment) -> str:
    table = with_places(assessment.table)
    for_2030 = table[table["standard"].str.contains("2030")]
    first, last = table["year"].min(), table["year"].max()
    years = str(first) if first == last else f"{first} to {last}"
    return _page(
        "assessment.html",
        assessment,
        lambda limit: measured_section(limit, rows_of(table, [limit])),
        title=f"Air quality against its limits: {_where(table['place'])}, {years}",
        answers=assessment_answers(assessment),
        years_for_2030=sorted({ranking_year(rows) for _, rows in for_2030.groupby("pollutant")}),
    )


def _risk_page(risk: Risk) -> str:
    table, real = with_places(risk.limits), with_places(risk.real)
    return _page(
        "risk.html",
        risk,
        lambda limit: risk_section(limit, rows_of(table, [limit]), rows_of(real, [limit])),
        title=f"The chance of missing air quality limits: {_where(table['place'])}",
        answers=risk_answers(risk),
        assumptions=assumptions(risk),
        caveat=CAVEAT,
        why_cuts_differ=WHY_CUTS_DIFFER,
    )


def _page(template: str, result: Assessment | Risk, section_of: Callable[[Limit], Section], **facts: Any) -> str:
    sections: dict[str | None, list[Section]] = {}
    for limit in result.definitions:
        sections.setdefault(limit.pollutant, []).append(section_of(limit))
    return render(
        template,
        {},
        result=result,
        sections=sections,
        skipped=listing(result.skipped, 10),
        sources=sorted({limit.source for limit in result.definitions if limit.source}),
        colours=COLOURS,
        whole_year=f"{WHOLE_YEAR:.0%}",
        validity_rules=_validity_rules(result.definitions),
        mark=PAGE_MARK,
        **facts,
    )


def _validity_rules(limits: Iterable[Limit]) -> list[str]:
    """What a year needs to be judged: the usual rule, then each limit's that has another."""
    sentences = [f"A valid year needs {RULES['year'].needs}."]
    for limit in limits:
        if limit.validity != "year":
            sentences.append(f"For the {limit.called} for {limit.pollutant}, it needs {RULES[limit.validity].needs}.")
    return list(dict.fromkeys(sentences))


def _where(places: Iterable[str]) -> str:
    names = set(places)
    return names.pop().replace("The station", "one station") if len(names) == 1 else f"{len(names)} stations"


def _as_csv(table: pd.DataFrame) -> str:
    """A spreadsheet runs text that begins with = + - or @ as a formula, unless an apostrophe comes first."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    names = ["station", "station_name", "pollutant", "limit", "standard", "unit"]
    return table.assign(**{name: table[name].map(as_text) for name in names}).to_csv(index=False, lineterminator="\n")
