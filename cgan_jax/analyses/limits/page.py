"""What `assess` and `risk` write: a page with a chart and a table for each limit, and all the figures as CSV."""

import base64
import textwrap
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.analyses.limits.answers import LIKELY, POSSIBLE, WHY_CUTS_DIFFER, assessment_answers, risk_answers
from cgan_jax.analyses.limits.assessment import Assessment
from cgan_jax.analyses.limits.counting import BREACH, INCOMPLETE, MET, RULES
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.analyses.limits.risk import CAVEAT, Risk
from cgan_jax.analyses.limits.tables import (
    WHOLE_YEAR,
    average_text,
    capture_text,
    cut_text,
    figure_text,
    range_text,
    ranking_year,
    rows_of,
    value_text,
    with_places,
)
from cgan_jax.data.names import pretty_unit
from cgan_jax.errors import UserError, listing
from cgan_jax.output.files import write_outputs
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, render

AT_RISK = "at risk"
COLOURS = {BREACH: SYNTHETIC, AT_RISK: "#E69F00", MET: REAL, INCOMPLETE: NEUTRAL}
REAL_KEY = {BREACH: "Above the limit", MET: "Within it", INCOMPLETE: "Too few measurements"}
RISK_KEY = {BREACH: "Likely above", AT_RISK: "Chance over 1 in 10", MET: "Chance up to 1 in 10"}
PART_YEAR = "†"
TITLE_LETTERS, LABEL_LETTERS = 58, 26


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    kind: str  # a key of COLOURS
    span: tuple[float, float] | None = None


class Section(NamedTuple):
    limit: Limit
    result: str
    kind: str  # a key of COLOURS
    chart: str  # the address of an SVG image, which holds the image itself
    table: pd.DataFrame


def write_page(result: Assessment | Risk, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a result's page, which needs no other file, and its table beside it as CSV.

    Args:
        result: What `assess` or `risk` returned.
        path: The page, such as "madrid.html". The table is then madrid.csv.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".html":
        raise UserError(f"A page's name must end in .html, and {path.name} does not.")
    if isinstance(result, Risk):
        page, table = _risk_page(result), result.limits
    else:
        page, table = _assessment_page(result), result.table
    write_outputs({path.with_suffix(".csv"): _as_csv(table), path: page}, overwrite)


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
        "analyses/limits/assessment.html",
        assessment,
        lambda limit: measured_section(limit, rows_of(table, [limit])),
        title=f"Air quality against its limits: {_where(table['place'])}, {years}",
        answers=assessment_answers(assessment),
        years_for_2030=sorted({ranking_year(rows) for _, rows in for_2030.groupby("pollutant")}),
    )


def _risk_page(risk: Risk) -> str:
    table, real = with_places(risk.limits), with_places(risk.real)
    return _page(
        "analyses/limits/risk.html",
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


def measured_section(limit: Limit, rows: pd.DataFrame) -> Section:
    """The stations ranked in one year, beside all their years; or one station's years."""
    year = ranking_year(rows)
    latest = rows[rows["year"] == year]
    above, judged = (latest["outcome"] == BREACH).sum(), (latest["outcome"] != INCOMPLETE).sum()
    kind = MET if judged else INCOMPLETE
    if (rows.loc[rows["year"] >= year, "outcome"] == BREACH).any():
        kind = BREACH

    if rows["place"].nunique() == 1:
        missed, years_judged = (rows["outcome"] == BREACH).sum(), (rows["outcome"] != INCOMPLETE).sum()
        result = f"Above in {missed} of {years_judged} years judged" if years_judged else "Not judged"
        bars = [_real_bar(str(row.year), row) for row in rows.itertuples()]
        chart = _chart(limit, f"{rows['place'].iloc[0]}, by year", bars, REAL_KEY)
        return Section(limit, result, kind, chart, _years_of_one(limit, rows))

    result = f"{above} of {len(latest)} above in {year}" if judged else "Not judged"
    if 0 < judged < len(latest):
        result += f", and {len(latest) - judged} not judged"
    bars = sorted((_real_bar(row.place, row) for row in latest.itertuples()), key=lambda bar: -bar.value)
    table = _years_of_all(rows, [bar.label for bar in bars])
    facts = latest.set_index("place")
    cuts = map(cut_text, facts["reduction_percent"], facts["complete"])
    table[f"Cut for\n{year}"] = pd.Series(list(cuts), facts.index)
    table[f"Measured\nin {year}"] = facts["capture"].map(capture_text)
    chart = _chart(limit, f"Measured in {year}", bars, REAL_KEY)
    return Section(limit, result, kind, chart, table.fillna("").reset_index(names="Station"))


def risk_section(limit: Limit, rows: pd.DataFrame, real: pd.DataFrame) -> Section:
    """The stations ranked by their simulated years, beside their real ones; or one station's years of both kinds."""
    ranked = list(rows.sort_values("expected", ascending=False).itertuples())
    kind = _risk_kind(rows["probability"].max())
    if len(ranked) == 1:
        [row] = ranked
        result = f"Simulated years above: {row.chance}"
        bars = [*(_real_bar(str(each.year), each) for each in real.itertuples()), _simulated_bar("Simulated", row)]
        chart = _chart(
            limit,
            f"{row.place}: measured years, then the average simulated one with the range of 9 in 10",
            bars,
            RISK_KEY | REAL_KEY,
        )
        table = _years_of_one(limit, real)
        table.loc[len(table)] = ["Simulated", bars[-1].text, "", cut_text(row.reduction_percent)]
        table.loc[len(table)] = ["9 in 10", range_text(row), "", ""]
        return Section(limit, result, kind, chart, table)

    result = f"{(rows['probability'] > LIKELY).sum()} of {len(rows)} likely above"
    bars = [_simulated_bar(row.place, row) for row in ranked]
    table = _years_of_all(real, [row.place for row in ranked])
    table["Simulated\nyears above"] = [row.chance for row in ranked]
    table["Cut\nneeded"] = [cut_text(row.reduction_percent) for row in ranked]
    chart = _chart(limit, "The average simulated year, and the range of 9 in 10", bars, RISK_KEY)
    return Section(limit, result, kind, chart, table.reset_index(names="Station"))


def _years_of_one(limit: Limit, rows: pd.DataFrame) -> pd.DataFrame:
    lines = [
        (str(row.year), _cell(row), capture_text(row.capture), cut_text(row.reduction_percent, row.complete))
        for row in rows.itertuples()
    ]
    figure = f"Mean\n({pretty_unit(limit.unit)})" if limit.period == "year" else f"{limit.counted.capitalize()}\nabove"
    return pd.DataFrame(lines, columns=["Year", figure, "Hours\nmeasured", "Cut\nneeded"])


def _years_of_all(rows: pd.DataFrame, first: Sequence[str]) -> pd.DataFrame:
    """A column for each year, and a row for each station, beginning with `first`."""
    cells = rows.assign(cell=[_cell(row) for row in rows.itertuples()])
    table = cells.pivot(index="place", columns="year", values="cell").fillna("").rename(columns=str)
    return table.loc[list(dict.fromkeys([*first, *table.index]))]


def _footnote(row: Any) -> str:
    return PART_YEAR if row.capture < WHOLE_YEAR else ""


def _cell(row: Any) -> str:
    return value_text(row, _footnote(row))


def _real_bar(label: str, row: Any) -> Bar:
    if row.years > 1 and row.outcome != INCOMPLETE:
        return Bar(label, row.judged, average_text(row.judged, row.period), row.outcome)
    return Bar(label, row.value, figure_text(row.value, row.period) + _footnote(row), row.outcome)


def _simulated_bar(label: str, row: Any) -> Bar:
    text = average_text(row.expected, row.period)
    return Bar(label, row.expected, text, _risk_kind(row.probability), (row.low, row.high))


def _risk_kind(probability: float) -> str:
    if probability > LIKELY:
        return BREACH
    return AT_RISK if probability > POSSIBLE else MET


def _chart(limit: Limit, subtitle: str, bars: Sequence[Bar], key: dict[str, str]) -> str:
    """Drawn as SVG from a template: it stays sharp on a phone and in print, shows any script, and takes no time."""
    if limit.period == "year":
        title = f"{limit.pollutant}: yearly mean ({pretty_unit(limit.unit)})"
        line, line_text = limit.level, f"{limit.called}: {limit.amount}"
    else:
        title = f"{limit.pollutant}: {limit.counted} a year {limit.condition}"
        line, line_text = limit.allowed, f"{limit.called}: {limit.allowed or 'none'} allowed"
    if limit.years > 1:
        subtitle += f". Measured bars average up to {limit.years} valid years"
    if any(bar.kind == MET and bar.value > line for bar in bars):
        subtitle += ". Figures are rounded before they are judged"
    if any(bar.text.endswith(PART_YEAR) for bar in bars):
        subtitle += f". {PART_YEAR} Only a part of the year was measured"
    image = render(
        "analyses/limits/limit_chart.html",
        {},
        title=textwrap.wrap(title, TITLE_LETTERS),
        subtitle=textwrap.wrap(subtitle, TITLE_LETTERS + 10),
        bars=bars,
        letters=min(LABEL_LETTERS, max(len(bar.label) for bar in bars)),
        largest=max(line, *(max(bar.span or [0]) for bar in bars), *(bar.value for bar in bars)) or 1,
        line=line,
        line_text=line_text,
        colours=COLOURS,
        key={kind: text for kind, text in key.items() if any(bar.kind == kind for bar in bars)},
    )
    return "data:image/svg+xml;base64," + base64.b64encode(image.encode()).decode()
