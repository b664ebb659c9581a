"""The chance that a year like the record's latest breaks each limit: the result, and its report."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.limits import report
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import ABOUT_LABELS, ABOUT_MARKS, ANY, Answer, LimitResult
from cgan_jax.air.names import pretty_unit
from cgan_jax.errors import count_of, listing
from cgan_jax.report import Figure, Report, Section, Table

LIKELY, POSSIBLE = 0.5, 0.1  # chances of a breach
CAVEAT = "These are years like those of the record, not a forecast."
ABOUT_CUTS = "The cut in every hour, from the unscaled level, would meet the limit in nine years out of ten."
ABOUT_YEARS = (
    "A simulated year is made by a model that has learnt the station's measured hours. Many such years show how far "
    "chance, which is mostly weather, can move a year's result. All limits, also those that are not yet in force, are "
    "held against the level that is stated above. The rows and columns that name a year are measured.",
    "A measured year's cut, as in an assessment, is for that year's own level and weather. The cut for simulated "
    "years starts from the level that they assume and must hold in bad weather too, so it is often larger.",
)
ABOUT_ZONES = (
    "Any station stands for the whole zone, which misses a limit if one of its stations does. Its figures are those "
    "of each simulated year's worst station. The model simulates all stations together, so they share their weather."
)
ABOUT_HISTOGRAMS = "The years to the right of a dashed line are above the limit."


class AssumedLevel(NamedTuple):
    """What one channel's synthetic years assume."""

    title: str
    assumption: str  # a sentence on which months or year the level is that of
    mean: float  # of the members, before any scaling
    unit: str

    def __str__(self) -> str:
        figure = np.format_float_positional(self.mean, 3, unique=False, fractional=False).rstrip(".")
        return f"{self.assumption} The years' mean is {figure} ({pretty_unit(self.unit)})."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Risk(LimitResult):
    """How a model's synthetic years stand against limits.

    Attributes:
        limits: A row for each station, pollutant and limit. A model of several stations adds the station "any".
        real: A row for each of the stations' real years too.
        members: Each synthetic year's count or mean, with a column for each row of `limits`.
        answers: The findings in sentences. Those on the law in force come first.
        skipped: What could not be judged, and why.
    """

    limits: pd.DataFrame
    first_zone: int  # the row of `limits` at which those of "any" begin
    real: pd.DataFrame
    members: pd.DataFrame
    levels: list[AssumedLevel]
    scale: float
    level_of: int | None
    is_of_one_model: bool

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
        paths = risk_paths(folder, self.scale, self.level_of, self.is_of_one_model)
        files: dict[str, Any] = {paths["table"].name: self.limits}
        if self.is_of_one_model:
            files[str(paths["figure"].relative_to(paths["page"].parent))] = self._histograms.png
        replace(self.report, files=files).write(paths["page"], overwrite)
        return paths

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return {
            "record": self.title,
            "unit": self.levels[0].unit,
            "level": self.level,
            "scale": self.scale,
            "note": CAVEAT,
            "notes": [*self._reading_lines, *self.notes],
            "skipped": {name: str(error) for name, error in self.skipped.items()},
            "limits": json.loads(self.limits.to_json(orient="records")),
            "real": json.loads(self.real.to_json(orient="records")),
        }

    @cached_property
    def _standings(self) -> list[list[Limit]]:
        return report.by_standing(self.definitions, self.real["year"].max() + 1)

    def _by_limit(self, table: pd.DataFrame) -> dict[Limit, pd.DataFrame]:
        return report.by_limit(table, [limit for standing in self._standings for limit in standing])

    @cached_property
    def _stations(self) -> dict[Limit, pd.DataFrame]:
        """Each limit's stations, in the one order that sentences, tables and charts share."""
        return self._by_limit(self.limits[: self.first_zone].sort_values("expected", ascending=False, kind="stable"))

    @cached_property
    def _zones(self) -> dict[Limit, pd.DataFrame]:
        return self._by_limit(self.limits[self.first_zone :])

    @cached_property
    def _measured(self) -> dict[Limit, pd.DataFrame]:
        return self._by_limit(self.real)

    @cached_property
    def _places(self) -> set[str]:
        return {place for rows in self._stations.values() for place in rows["place"]}

    @cached_property
    def answers(self) -> list[Answer]:
        """For the law in force, and then for the rest: what is at risk, the likeliest first, and what is not."""
        answers = []
        for standing in self._standings:
            at_risk, safe = [], []
            for limits in report.by_standard(standing):
                found = list(self._at_risk(limits))
                at_risk += found
                safe += [] if found else limits
            answers += [answer for _, answer in sorted(at_risk, key=lambda pair: pair[0], reverse=True)]
            if safe:
                subject = min(self._places) if len(self._places) == 1 else "Every station"
                often = "in at least nine simulated years out of ten"
                answers.append(Answer(f"{subject} meets {report.names_of(safe)} {often}{self._scenario}."))
        return answers

    def _at_risk(self, limits: Sequence[Limit]) -> Iterator[tuple[tuple, Answer]]:
        """Of one pollutant and standard: an answer for each zone and one for the stations, with their weights."""
        is_limit = limits[0].force == "limit"
        zones = pd.concat([self._zones[limit] for limit in limits]).query(f"probability > {POSSIBLE}")
        for station, rows in zones.groupby("station"):
            row = rows.sort_values(["probability", "reduction_percent"]).iloc[-1]
            limit = next(limit for limit in limits if limit.label == row["limit"])
            subject = "At least one station" + str(station).removeprefix(ANY)
            yield (is_limit, True, row["probability"]), self._answer(limit, row, f"{subject} is", _in_years(row))

        stations = pd.concat([self._stations[limit] for limit in limits])
        chance = LIKELY if stations["probability"].max() > LIKELY else POSSIBLE
        if (missed := stations[stations["probability"] > chance]).empty:
            return
        limit = report.telling_limit(missed, limits)
        rows = self._stations[limit]
        worst, count = rows.iloc[0], (rows["probability"] > chance).sum()
        if len(rows) == 1:
            answer = self._answer(limit, worst, f"{worst['place']} is", _in_years(worst))
        else:
            subject = f"{count} of {count_of(len(rows), 'station')} {'is' if count == 1 else 'are'}"
            how_likely = "more likely than not to be" if chance == LIKELY else "at risk of being"
            answer = self._answer(limit, worst, f"{subject} {how_likely}")
        yield (is_limit, False, chance, count, worst["reduction_percent"]), answer

    def _answer(self, limit: Limit, worst: pd.Series, subject: str, how_often: str = "") -> Answer:
        sentence = f"{subject} above the {limit.called} for {limit.pollutant}{how_often}{self._scenario}."
        detail = f"It allows {limit.wording}."
        if cut := worst["reduction_percent"]:
            start = " from the unscaled level" if self._scenario else ""
            place = "" if how_often else f" at {worst['place']}, the highest,"
            detail += f" A cut of {cut}%{start}{place} would meet it in nine years out of ten."
        return Answer(sentence, detail, limit)

    @property
    def _scenario(self) -> str:
        """The end of a sentence: ", with every hour 20% lower"."""
        if self.scale == 1:
            return ""
        return f", with every hour {100 * abs(self.scale - 1):.4g}% {'lower' if self.scale < 1 else 'higher'}"

    @cached_property
    def report(self) -> Report:
        sections = self._one_station() if len(self._places) == 1 else self._network()
        about_zones = [ABOUT_ZONES] if self.first_zone < len(self.limits) else []
        return Report(
            title=f"The chance of missing air quality limits: {report.where(self._places)}",
            headline=[str(self.answers[0]), *(answer.sentence for answer in self.answers[1:])],
            sections=[*sections, report.how_to_read(self.definitions, *ABOUT_YEARS, *about_zones)],
            notes=[CAVEAT, *self._assumptions(), *self._closing_notes],
            reading=self._reading_lines,
            files={"risk.csv": self.limits},
        )

    def _assumptions(self) -> list[str]:
        """The levels of the years, in as few lines as say it all."""
        if len(self._places) == 1:
            return self.level.splitlines()
        titles = defaultdict(list)
        for level in self.levels:
            titles[level.assumption].append(level.title)
        commonest, *others = sorted(titles, key=lambda assumption: -len(titles[assumption]))
        lines = [f"All but those below. {commonest}" if others else commonest]
        return lines + [f"{listing(titles[assumption])}. {assumption}" for assumption in others]

    def _one_station(self) -> list[Section]:
        lines = [_name(limit) | _chances(*rows.itertuples()) for limit, rows in self._stations.items()]
        table = Table(pd.DataFrame(lines), f"{ABOUT_LABELS}\n{ABOUT_CUTS}", printed=True)
        measured = report.one_stations_years(self._measured)
        return [Section("Simulated years", [table, self._histograms]), Section("Measured years", measured)]

    def _network(self) -> list[Section]:
        lines = []
        for limit, rows in self._stations.items():
            line = _name(limit) | {"Likely above": f"{(rows['probability'] > LIKELY).sum()} of {len(rows)}"}
            line |= {zone.place: zone.chance for zone in self._zones[limit].itertuples()}
            worst = rows.iloc[0]
            lines.append(line | {"Highest": worst["place"]} | _chances(worst))
        summary = Table(pd.DataFrame(lines).fillna(""), f"{ABOUT_LABELS}\n{ABOUT_CUTS}", printed=True)
        sections = [Section("Every limit", [summary, self._histograms] if self.is_of_one_model else [summary])]

        leading = report.leading_limits(self.answers, list(self._stations))
        for limit, stations in self._stations.items():
            rows = pd.concat([self._zones[limit], stations])
            chances = pd.DataFrame(map(_chances, rows.itertuples()), rows["place"]).to_dict()
            columns = chances | report.years_by_station(self._measured[limit])
            caption = f"{report.heading(limit)}\n{ABOUT_MARKS}"
            table = Table(report.station_table(columns, rows["place"]), caption, printed=limit in leading)
            chart = Figure(partial(_draw, "simulated", limit, rows), "The simulated years, the highest station first.")
            sections.append(Section(f"{limit.pollutant}, {limit.label}", [chart, table] if table.printed else [table]))
        return sections

    @cached_property
    def _histograms(self) -> Figure:
        """Of the zone, where there is one."""
        panels = {}
        for limit, stations in self._stations.items():
            row = pd.concat([self._zones[limit], stations]).iloc[0]
            real = self._measured[limit].query("complete").groupby("year")["value"].max()
            panels[limit] = self.members.iloc[:, row.name].to_numpy(), real, row["chance"]
        subject = self.title if len(self._places) == 1 else "The worst station of each year"
        title = f"{subject}: years like the record's, not a forecast{self._scenario}"
        return Figure(partial(_draw, "histograms", title, panels), ABOUT_HISTOGRAMS)


def risk_paths(folder: str | PathLike[str], scale: float, level_of: int | None, has_figure: bool) -> dict[str, Path]:
    """Those of `Risk.write`. A workdir keeps the figure with its others."""
    name = "risk" + (f"-scale-{scale:g}" if scale != 1 else "") + (f"-level-of-{level_of}" if level_of else "")
    folder = Path(folder).expanduser()
    paths = {"page": folder / f"{name}.html", "table": folder / f"{name}.csv"}
    if has_figure:
        paths["figure"] = (folder / "figures" if is_workdir(folder) else folder) / f"{name}.png"
    return paths


def is_workdir(folder: str | PathLike[str]) -> bool:
    return Path(folder, "config.json").expanduser().is_file()


def _draw(name: str, *arguments: Any) -> bytes:
    from cgan_jax.air.limits import figures  # Matplotlib is slow to import

    return getattr(figures, name)(*arguments)


def _in_years(row: pd.Series) -> str:
    share = f"all {row['members']}" if row["probability"] == 1 else f"{row['breaches']} of {row['members']}"
    return f" in {share} simulated years"


def _name(limit: Limit) -> dict[str, str]:
    return {"Limit": f"{limit.pollutant}, {limit.label}"}


def _chances(row: Any) -> dict[str, str]:
    return {
        "Expected": report.average_text(row.expected, row.period),
        "5 to 95%": f"{report.figure_text(row.low, row.period)} to {report.figure_text(row.high, row.period)}",
        "In breach": row.chance,
        "Cut": report.cut_text(row.reduction_percent),
    }
