"""The chance that a year like the record's breaks each limit: the result, with its sentences and tables."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.limits import report
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import ANY, LIKELY, POSSIBLE, Answer, Finding, LimitReport, rows_of
from cgan_jax.air.names import count_of, pretty_unit
from cgan_jax.errors import listing
from cgan_jax.output.files import write_outputs
from cgan_jax.training.workdir import Workdir

CAVEAT = "These are years like those of the record, not a forecast."
WHY_CUTS_DIFFER = (
    "A measured year's cut, as in an assessment, is for that year's own level and weather. The cut for simulated "
    "years starts from the level that they assume and must hold in bad weather too, so it is often larger."
)


class AssumedLevel(NamedTuple):
    """What one channel's synthetic years assume."""

    title: str
    assumption: str  # a sentence: which year's level, or that there is no trend
    mean: float  # of the members, before any scaling
    unit: str

    def __str__(self) -> str:
        figure = np.format_float_positional(self.mean, 3, unique=False, fractional=False).rstrip(".")
        return f"{self.assumption} The years' mean is {figure} ({pretty_unit(self.unit)})."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Risk(LimitReport):
    """How a model's synthetic years stand against limits.

    Attributes:
        limits: A row for each station, pollutant and limit. A model of several stations adds the station "any".
        real: A row for each of the stations' real years too.
        members: Each synthetic year's count or mean, with a column for each row of `limits`.
        answers: The findings in sentences, the weightiest first.
        skipped: What could not be judged, and why.
    """

    stations: pd.DataFrame  # their rows of `limits`
    zones: pd.DataFrame  # its other rows, which are of each synthetic year's worst station
    real: pd.DataFrame
    members: pd.DataFrame
    levels: list[AssumedLevel]
    scale: float
    level_of: int | None
    is_of_one_model: bool

    @cached_property
    def limits(self) -> pd.DataFrame:
        return pd.concat([self.stations, self.zones], ignore_index=True) if len(self.zones) else self.stations

    @property
    def unit(self) -> str:
        """That of `level`, and of every limit that names no other."""
        return self.levels[0].unit

    @property
    def title(self) -> str:
        return "; ".join(level.title for level in self.levels)

    @property
    def level(self) -> str:
        """The level that the years assume, in words; a line for each channel if there are several."""
        if len(self.levels) == 1:
            return str(self.levels[0])
        return "\n".join(f"{level.title}. {level}" for level in self.levels)

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> dict[str, Path]:
        """Write risk.html, risk.csv and one model's histograms, and return their paths."""
        from cgan_jax.air.limits import page  # only a page needs matplotlib

        paths = risk_paths(folder, self.scale, self.level_of, self.is_of_one_model)
        files = self._files(paths["page"])
        if self.is_of_one_model:  # a network's figures are on its page
            title = "The worst station of each year" if len(self.zones) else self.title
            files[paths["figure"]] = page.histograms(
                self.definitions, self.limits, self.members, self.real, title, self.scale
            )
        write_outputs(files, overwrite)
        return paths

    @cached_property
    def answers(self) -> list[Answer]:
        """An answer for each pollutant and standard that needs a cut, the weightiest first; then the rest in one."""
        stations, zones = report.with_places(self.stations), report.with_places(self.zones)
        scenario = _scenario(self.scale)
        findings, safe = [], []
        for limits in report.by_standard(self.definitions):
            rows, zone_rows = rows_of(stations, limits), rows_of(zones, limits)
            at_risk = zone_rows[zone_rows["probability"] > POSSIBLE]
            found = [_zone_at_risk(own, limits, scenario) for _, own in at_risk.groupby("station")]
            if (rows["probability"] > POSSIBLE).any():
                found.append(_at_risk(rows, limits, scenario))
            findings += found
            safe += [] if found else limits
        answers = report.by_weight(findings)
        if safe:
            subject = "Every station" if stations["place"].nunique() > 1 else stations["place"].iloc[0]
            met = f"meets {report.names_of(safe)} in at least nine simulated years out of ten"
            answers.append(Answer(f"{subject} {met}{scenario}."))
        return answers

    @property
    def assumptions(self) -> list[str]:
        """The levels of the years in as few lines as say it all, and the scenario."""
        titles: dict[str, list[str]] = {}
        for level in self.levels:
            titles.setdefault(level.assumption, []).append(level.title)
        if len(self.levels) == 1:
            lines = [self.level]
        else:
            commonest, *others = sorted(titles, key=lambda assumption: -len(titles[assumption]))
            lines = [f"All but those below. {commonest}" if others else commonest]
            lines += [f"{listing(titles[assumption])}. {assumption}" for assumption in others]
        if self.scale != 1:
            lines.append(f"Scenario: every hour is then scaled by {self.scale:g}. Cuts are from the unscaled level.")
        return lines

    def caveats(self, spell: report.Spell = str) -> list[str]:
        return [CAVEAT, *self.assumptions, *self._notes, *self._skipped_lines(spell)]

    @property
    def _notes(self) -> list[str]:
        return [*report.remark_lines(self.remarks), *self.notes]

    def summary(self, spell: report.Spell = str) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "record": self.title,
            "unit": self.unit,
            "level": self.level,
            "scale": self.scale,
            "note": CAVEAT,
            "notes": self._notes,
            "skipped": {name: error.worded(spell) for name, error in self.skipped.items()},
            "limits": json.loads(self.limits.to_json(orient="records")),
            "real": json.loads(self.real.to_json(orient="records")),
        }

    def text(self, spell: report.Spell = str) -> report.Text:
        """The answers come last, where a terminal leaves them in view."""
        text: report.Text = [*self.assumptions, report.LEGEND]
        text += ["The cut in every hour would meet the limit in nine years out of ten.", WHY_CUTS_DIFFER, ""]
        if self.stations["station"].nunique(dropna=False) > 1:
            text.append("Synthetic years in breach, and the cut needed:")
            text += report.as_text(_network_tables(self.limits, self.definitions))
        else:
            for level, (_, rows) in zip(self.levels, self.limits.groupby("pollutant", sort=False), strict=True):
                text += [level.title, _table_of_one(rows)]
            text += ["The record's own years, from measured hours:", report.MARKS_LEGEND, ""]
            text += report.as_text(report.real_year_tables(self.real, self.definitions))
        if notes := [*self._notes, *self._skipped_lines(spell)]:
            text += [*notes, ""]
        return [*text, *map(str, self.answers), CAVEAT]

    def _page_and_table(self) -> tuple[str, pd.DataFrame]:
        from cgan_jax.air.limits import page

        tables = [report.with_places(table) for table in (self.stations, self.zones, self.real)]
        text = page.render_page(
            "risk.html",
            self,
            [page.risk_section(limit, *(rows_of(table, [limit]) for table in tables)) for limit in self.definitions],
            title=f"The chance of missing air quality limits: {page.where(tables[0]['place'])}",
            caveat=CAVEAT,
            why_cuts_differ=WHY_CUTS_DIFFER,
        )
        return text, self.limits


def risk_paths(folder: str | PathLike[str], scale: float, level_of: int | None, has_figure: bool) -> dict[str, Path]:
    """Those of `Risk.write`. A workdir keeps the figure with its others."""
    words = ["risk"]
    if scale != 1:
        words.append(f"scale-{scale:g}")
    if level_of:
        words.append(f"level-of-{level_of}")
    name, place = "-".join(words), Workdir(folder)
    paths = {"page": place.path / f"{name}.html", "table": place.path / f"{name}.csv"}
    if has_figure:
        paths["figure"] = place.figure(name) if place.exists else place.path / f"{name}.png"
    return paths


def _scenario(scale: float) -> str:
    """The end of a sentence: ", with every hour 20% lower"."""
    if scale == 1:
        return ""
    return f", with every hour {100 * abs(scale - 1):.4g}% {'lower' if scale < 1 else 'higher'}"


def _share(row: Any) -> str:
    return f"all {row['members']}" if row["probability"] == 1 else f"{row['breaches']} of {row['members']}"


def _cut_advice(row: Any, where: str, scenario: str) -> list[str]:
    if not (percent := row["reduction_percent"]):
        return []
    cut = f"{percent}% from the unscaled level" if scenario else f"{percent}%"
    return [f"A cut of {cut}{where} would meet it in nine years out of ten."]


def _zone_at_risk(rows: pd.DataFrame, limits: Sequence[Limit], scenario: str) -> Finding:
    row = rows.sort_values(["probability", "reduction_percent"]).iloc[-1]
    limit = next(limit for limit in limits if limit.label == row["limit"])
    subject = "At least one station" + row["station"].removeprefix(ANY)
    sentence = (
        f"{subject} is above the {limit.called} for {limit.pollutant} in {_share(row)} simulated years{scenario}."
    )
    details = [f"It allows {limit.wording}. A zone misses a limit if any of its stations does."]
    details += _cut_advice(row, " at every station", scenario)
    weight = (report.is_binding(limit), True, row["probability"], row["reduction_percent"])
    return Finding(weight, Answer(sentence, " ".join(details), limit))


def _at_risk(rows: pd.DataFrame, limits: Sequence[Limit], scenario: str) -> Finding:
    likely = rows[rows["probability"] > LIKELY]
    limit = report.telling_limit(likely if len(likely) else rows[rows["probability"] > POSSIBLE], limits)
    rows = rows_of(rows, [limit])
    worst = rows.sort_values(["reduction_percent", "probability"]).iloc[-1]
    count = int((rows["probability"] > LIKELY).sum())
    what = f"above the {limit.called} for {limit.pollutant}"
    details = [f"It allows {limit.wording}."]
    if len(rows) == 1:
        sentence = f"{worst['place']} is {what} in {_share(worst)} simulated years{scenario}."
    else:
        possible = int((rows["probability"] > POSSIBLE).sum())
        chance = "more likely than not to be" if count else "at risk of being"
        named = count or possible
        subject = f"{named} of {count_of(len(rows), 'station')} {'is' if named == 1 else 'are'}"
        sentence = f"{subject} {chance} {what}{scenario}."
        details += report.other_limits(likely, limit, count)
        if possible > named:
            details.append(f"The chance is more than one in ten at {count_of(possible, 'station')}.")
        elif not count:
            details.append("The chance there is between one in ten and one in two.")
    details += _cut_advice(worst, f" at {worst['place']}, the furthest above," if len(rows) > 1 else "", scenario)
    weight = (report.is_binding(limit), False, count, worst["reduction_percent"])
    return Finding(weight, Answer(sentence, " ".join(details), limit))


def _table_of_one(limits: pd.DataFrame) -> pd.DataFrame:
    """One channel's chances, with a row for each limit."""

    def line(row: Any) -> dict[str, str]:
        counted = "hours" if row.period == "hour" else "days"
        expected = report.average_text(row.expected, row.period)
        return {
            "Limit": row.limit,
            "Expected": f"mean {expected}" if row.period == "year" else f"{expected} {counted}",
            "5 to 95%": report.range_text(row),
            "In breach": row.chance,
            "Cut": report.cut_text(row.reduction_percent),
        }

    return pd.DataFrame(map(line, limits.itertuples()))


def _network_tables(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[report.Titled]:
    """A row for each station, those that need the largest cut first."""

    def chance_and_cut(row: Any) -> str:
        chance = f"{row.breaches}/{row.members}"
        return f"{chance}, cut {row.reduction_percent}%" if row.reduction_percent else chance

    for title, rows in report.column_groups(report.with_places(table), limits):
        order = rows.groupby("place")["reduction_percent"].max().sort_values(ascending=False, kind="stable").index
        yield title, report.side_by_side(rows, "place", chance_and_cut).loc[order].reset_index(names="Station")
