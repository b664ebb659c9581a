"""Limit values as tables of text. None has more than a few limits side by side, so that all fit 80 columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from cgan_jax.analyses.limits.counting import BREACH, INCOMPLETE, MET
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.output.tables import number

LIMITS_A_TABLE = 3
MARKS = {BREACH: "*", INCOMPLETE: "?", MET: ""}
WHOLE_YEAR = 0.95  # of the hours; calibration and maintenance take the rest
Titled = tuple[str, pd.DataFrame]


def with_places(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `place`, the station as a reader would call it: "Plaza de España (4)"."""
    stations = zip(table["station"].fillna(""), table["station_name"].fillna(""), strict=True)
    return table.assign(place=[_place(station, name) for station, name in stations])


def _place(station: str, name: str) -> str:
    if name and station and name != station:
        return f"{name} ({station})"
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


def risk_table(limits: pd.DataFrame) -> pd.DataFrame:
    """One record's chances, with a row for each limit."""

    def line(row: Any) -> dict[str, str]:
        counted = "hours" if row.period == "hour" else "days"
        expected = average_text(row.expected, row.period)
        return {
            "Limit": row.limit,
            "Expected": f"mean {expected}" if row.period == "year" else f"{expected} {counted}",
            "5 to 95%": range_text(row),
            "In breach": row.chance,
            "Cut": cut_text(row.reduction_percent),
        }

    return pd.DataFrame(map(line, limits.itertuples()))


def network_risk_tables(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Titled]:
    """A row for each station, those that need the largest cut first."""

    def chance_and_cut(row: Any) -> str:
        chance = f"{row.breaches}/{row.members}"
        return f"{chance}, cut {row.reduction_percent}%" if row.reduction_percent else chance

    for title, rows in _blocks(with_places(table), limits):
        order = rows.groupby("place")["reduction_percent"].max().sort_values(ascending=False, kind="stable").index
        yield title, _side_by_side(rows, "place", chance_and_cut).loc[order].reset_index(names="Station")


def real_year_tables(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Titled]:
    """One station's years, with a row for each."""
    for title, rows in _blocks(table, limits):
        yield title, _real_table(rows, "year").reset_index(names="Year")


def ranked_tables(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Titled]:
    """The stations in one year, those that needed the largest cut first."""
    for title, rows in _blocks(with_places(table), limits):
        year = ranking_year(rows)
        ended = ended_before(rows, year).copy()
        ended["place"] = [f"{row.place}, in {row.year}" for row in ended.itertuples()]
        rows = pd.concat([rows[rows["year"] == year], ended])
        ranks = rows.groupby("place").agg(cut=("reduction_percent", "max"), value=("value", "last"))
        order = ranks.sort_values(["cut", "value"], ascending=False).index
        yield f"{title}, in {year}", _real_table(rows, "place").loc[order].reset_index(names="Station")


def _real_table(rows: pd.DataFrame, by: str) -> pd.DataFrame:
    table = _side_by_side(rows, by, value_text)
    table.insert(0, "Capture", rows.groupby(by)["capture"].first().map(capture_text))
    cuts = rows.groupby(by).agg(percent=("reduction_percent", "max"), complete=("complete", "all"))
    table["Cut"] = pd.Series([cut_text(*cut) for cut in cuts.itertuples(index=False)], cuts.index)
    return table


def _blocks(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[Titled]:
    """The rows of a few limits of one pollutant and standard, with the `heading` of each one's column."""
    for group in by_standard(limits):
        for start in range(0, len(group), LIMITS_A_TABLE):
            block = group[start : start + LIMITS_A_TABLE]
            rows = rows_of(table, block)
            headings = rows["limit"].map({limit.label: str(limit) for limit in block})
            yield f"{block[0].pollutant}, {block[0].standard}", rows.assign(heading=headings)


def _side_by_side(rows: pd.DataFrame, by: str, cell: Callable[[Any], str]) -> pd.DataFrame:
    cells = rows.assign(cell=[cell(row) for row in rows.itertuples()])
    return cells.pivot(index=by, columns="heading", values="cell")[rows["heading"].unique()].fillna("")
