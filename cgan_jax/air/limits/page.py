"""The page of an assessment or a risk, with a chart and a table for each limit; and the histograms of a risk."""

import base64
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.air.limits import report
from cgan_jax.air.limits.counting import BREACH, INCOMPLETE, MET, RULES
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import LIKELY, POSSIBLE, WHOLE_YEAR, average_text, capture_text, cut_text
from cgan_jax.air.names import count_of, pretty_unit
from cgan_jax.errors import listing
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, png, render

AT_RISK = "at risk"
COLOURS = {BREACH: SYNTHETIC, AT_RISK: "#E69F00", MET: REAL, INCOMPLETE: NEUTRAL}
REAL_KEY = {BREACH: "Above the limit", MET: "Within it", INCOMPLETE: "Too few measurements"}
RISK_KEY = {BREACH: "Likely above", AT_RISK: "Chance over 1 in 10", MET: "Chance up to 1 in 10"}
PART_YEAR = "†"
TITLE_LETTERS, LABEL_LETTERS = 58, 26
PANEL_INCHES, TOP_INCHES, BOTTOM_INCHES = 2.2, 1.15, 0.85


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


def render_page(template: str, result: report.LimitReport, limit_sections: Sequence[Section], **facts: Any) -> str:
    sections: dict[str | None, list[Section]] = {}
    for section in limit_sections:
        sections.setdefault(section.limit.pollutant, []).append(section)
    return render(
        f"air/limits/{template}",
        {},
        result=result,
        answers=result.answers,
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


def where(places: Iterable[str]) -> str:
    names = set(places)
    return names.pop().replace("The station", "one station") if len(names) == 1 else f"{len(names)} stations"


def measured_section(limit: Limit, rows: pd.DataFrame) -> Section:
    """The stations ranked in one year, beside all their years; or one station's years."""
    year = report.ranking_year(rows)
    latest = rows[rows["year"] == year]
    above, judged = (latest["outcome"] == BREACH).sum(), (latest["outcome"] != INCOMPLETE).sum()
    kind = MET if judged else INCOMPLETE
    if (rows.loc[rows["year"] >= year, "outcome"] == BREACH).any():
        kind = BREACH

    if rows["place"].nunique() == 1:
        missed, years_judged = (rows["outcome"] == BREACH).sum(), (rows["outcome"] != INCOMPLETE).sum()
        result = f"Above in {missed} of {count_of(years_judged, 'year')} judged" if years_judged else "Not judged"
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


def risk_section(limit: Limit, rows: pd.DataFrame, zones: pd.DataFrame, real: pd.DataFrame) -> Section:
    """The stations ranked by their simulated years, beside their real ones; or one station's years of both kinds."""
    ranked = list(rows.sort_values("expected", ascending=False).itertuples())
    kind = _risk_kind(max([*rows["probability"], *zones["probability"]]))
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
        table.loc[len(table)] = ["9 in 10", report.range_text(row), "", ""]
        return Section(limit, result, kind, chart, table)

    result = f"{(rows['probability'] > LIKELY).sum()} of {len(rows)} likely above"
    result += "".join(f". {row.place} above: {row.chance}" for row in zones.itertuples())
    ranked = [*zones.itertuples(), *ranked]
    bars = [_simulated_bar(row.place, row) for row in ranked]
    table = _years_of_all(real, [row.place for row in ranked])
    table["Simulated\nyears above"] = [row.chance for row in ranked]
    table["Cut\nneeded"] = [cut_text(row.reduction_percent) for row in ranked]
    subtitle = "The average simulated year, and the range of 9 in 10"
    if len(zones):
        subtitle += ". For any station, that is each year's worst"
    chart = _chart(limit, subtitle, bars, RISK_KEY)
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
    return table.reindex(list(dict.fromkeys([*first, *table.index])), fill_value="")


def _footnote(row: Any) -> str:
    return PART_YEAR if row.capture < WHOLE_YEAR else ""


def _cell(row: Any) -> str:
    return report.value_text(row, _footnote(row))


def _real_bar(label: str, row: Any) -> Bar:
    if row.years > 1 and row.outcome != INCOMPLETE:
        return Bar(label, row.judged, average_text(row.judged, row.period), row.outcome)
    return Bar(label, row.value, report.figure_text(row.value, row.period) + _footnote(row), row.outcome)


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
        "air/limits/limit_chart.html",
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


@png
def histograms(
    limits: Sequence[Limit], chances: pd.DataFrame, members: pd.DataFrame, real: pd.DataFrame, title: str, scale: float
) -> Figure:
    """One for each limit of a station or a zone. The layout is fixed, since fitting one would double the time."""
    rows = -(-len(limits) // 3)
    height = TOP_INCHES + BOTTOM_INCHES + PANEL_INCHES * rows - 1.1
    figure = Figure((10, height))
    top, bottom = 1 - TOP_INCHES / height, BOTTOM_INCHES / height
    grid = figure.add_gridspec(rows, 3, left=0.03, right=0.97, top=top, bottom=bottom, hspace=1.1, wspace=0.15)
    for place, limit in enumerate(limits):
        axes = figure.add_subplot(grid[place])
        row = report.rows_of(chances, [limit]).iloc[-1]  # a zone's follows those of its stations
        values = members.iloc[:, row.name]
        axes.stairs(
            *_histogram(values.to_numpy(), limit), fill=True, color=SYNTHETIC, alpha=0.6, label="Synthetic years"
        )
        judged = report.rows_of(real[real["outcome"] != INCOMPLETE], [limit]).groupby("year")["value"].max()
        axes.plot(judged, np.zeros(len(judged)), "^", color=REAL, clip_on=False, zorder=3, label="Real years")
        yearly = limit.period == "year"
        axes.axvline(
            limit.level if yearly else limit.allowed + 0.5, color="black", linestyle="--", linewidth=1, label="Limit"
        )
        heading = f"{limit.pollutant}, {limit.called}\n{textwrap.fill(limit.wording, 46)}"
        axes.set_title(f"{heading}\nIn breach: {row['chance']}", y=1)
        axes.set_xlabel(f"Yearly mean ({pretty_unit(limit.unit)})" if yearly else f"{limit.counted.title()} above")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=not yearly))
        axes.set_ylim(bottom=0)
        if not yearly:
            axes.set_xlim(right=max(axes.get_xlim()[1], 5))
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="lower center", ncols=3)
    scenario = f" (scaled by {scale:g})" if scale != 1 else ""
    figure.suptitle(f"{title}: years like the record's, not a forecast{scenario}", y=1 - 0.1 / height)
    return figure


def _histogram(values: np.ndarray, limit: Limit) -> tuple[np.ndarray, np.ndarray]:
    if limit.period == "year":
        return np.histogram(values, 20)
    step = max(1, np.ceil(np.ptp(values) / 25))  # whole counts never straddle an edge
    return np.histogram(values, np.arange(values.min() - 0.5, values.max() + step, step))
