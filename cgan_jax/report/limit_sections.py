"""A page's part on one limit: its result in a few words, a chart of bars and a table."""

import base64
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.limits.limits import Limit
from cgan_jax.limits.measured import BREACH, INCOMPLETE, MET
from cgan_jax.records.names import pretty_unit
from cgan_jax.report.limit_answers import LIKELY, POSSIBLE
from cgan_jax.report.limit_tables import (
    WHOLE_YEAR,
    average_text,
    capture_text,
    cut_text,
    figure_text,
    range_text,
    ranking_year,
    value_text,
)
from cgan_jax.report.style import NEUTRAL, REAL, SYNTHETIC, render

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
        "limit_chart.html",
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
