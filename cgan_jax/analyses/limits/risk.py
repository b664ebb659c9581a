"""The chance that a year like the record's breaks each limit, at one station or at each of a network."""

import json
import logging
import numbers
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.analyses.limits import report
from cgan_jax.analyses.limits.choice import Applied, Choice, OwnLimits
from cgan_jax.analyses.limits.counting import assess_channel, chances, identity, member_figures
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.analyses.limits.report import ANY, LIKELY, POSSIBLE, Answer, Finding, LimitReport, rows_of
from cgan_jax.data.channel import Channel
from cgan_jax.data.names import pretty_unit
from cgan_jax.data.record import Record
from cgan_jax.data.summary import remarks
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.output.files import write_outputs
from cgan_jax.training.workdir import Workdir

MIN_MEMBERS, MAX_MEMBERS = 10, 13_661  # five million days
MAX_SCALE = 10
CAVEAT = "These are years like those of the record, not a forecast."
WHY_CUTS_DIFFER = (
    "A measured year's cut, as in an assessment, is for that year's own level and weather. The cut for simulated "
    "years starts from the level that they assume and must hold in bad weather too, so it is often larger."
)
log = logging.getLogger("cgan_jax")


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
        from cgan_jax.analyses.limits import page  # only a page needs matplotlib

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
        from cgan_jax.analyses.limits import page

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


class RiskOptions(TypedDict, total=False):
    level_of: int | None
    scale: float
    standard: str | None
    limits: OwnLimits
    unit: str | None
    seed: int


class YearSource(Protocol):
    """What `risk_of` needs of a trained model."""

    @property
    def record(self) -> Record: ...

    @property
    def last_day(self) -> pd.Timestamp: ...

    def years(
        self, dates: pd.DatetimeIndex, members: int, level_of: int | None, seed: int
    ) -> Iterator[Float[np.ndarray, "pollutants dates 24"]]: ...

    def level_in_words(self, first_year: int, level_of: int | None) -> str: ...


@dataclass(frozen=True)
class Question:
    """What is asked of each model. `risk_of` explains the fields."""

    members: int
    choice: Choice
    level_of: int | None = None
    scale: float = 1.0
    unit: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, members: int, standard: str | None = None, limits: OwnLimits = None, **others: Any) -> "Question":
        if unknown := set(others) - set(RiskOptions.__annotations__):
            raise UserError(f"`risk` has no option {min(unknown)}. It takes {listing(RiskOptions.__annotations__)}.")
        return cls(members, Choice.of(standard, limits), **others)

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, 2**63 - 1)
        check_whole("members", self.members, MIN_MEMBERS, MAX_MEMBERS)
        if not isinstance(self.scale, numbers.Real) or not 0 < float(self.scale) <= MAX_SCALE:
            advice = f" must be above 0 and at most {MAX_SCALE}, not {self.scale}. For 20% lower, give 0.8."
            raise UserError(Setting("scale"), advice)


def risk_of(model: YearSource, members: int, **options: Unpack[RiskOptions]) -> Risk:
    """The chance that a year breaks each limit of each of the model's pollutants.

    Args:
        model: A trained model.
        members: How many synthetic years to judge.
        level_of: The year whose level on the record's trend they take. The default is the latest.
        scale: A scenario: 0.8 makes every hour 20% lower.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        unit: The record's unit, if it is unknown.
        seed: The same seed gives the same years.
    """
    question = Question.of(members, **options)
    return _as_risk(_simulate(model, question), [channel.quantity for channel in model.record.targets], question)


def risk_in(
    folder: str | PathLike[str], load: Callable[[Path], YearSource], members: int, **options: Unpack[RiskOptions]
) -> Risk:
    """`risk_of` a workdir, or of every workdir in a folder. There, one that cannot be used is `skipped`."""
    root = Workdir(folder)
    children = [] if root.exists else [path.parent for path in root.path.glob("*/config.json")]
    if not children:
        return risk_of(load(root.path), members, **options)

    question = Question.of(members, **options)
    simulated: list[_Simulated] = []
    pollutants, skipped = [], {}
    for number, path in enumerate(sorted(children, key=_natural_order), 1):
        log.info("%s (%d of %d)", path.name, number, len(children))
        try:
            model = load(path)
            simulated += [_told_apart(each, model.record, simulated, path.name) for each in _simulate(model, question)]
            pollutants += [channel.quantity for channel in model.record.targets]
        except UserError as error:
            skipped[path.name] = error
    if not simulated:
        name, cause = next(iter(skipped.items()))
        raise UserError(f"No workdir in {root.path} can be used. In {name}: ", *cause.args)
    question.choice.check(pollutants)
    return _as_risk(simulated, pollutants, question, skipped)


class _Simulated(NamedTuple):
    """One channel of one model, and what is kept of its members."""

    channel: Channel
    applied: Applied
    level: AssumedLevel
    figures: Float[np.ndarray, "members limits 2"]  # as `member_figures` gives them
    zone: str  # the station of the rows that it shares with the model's other stations


def _simulate(model: YearSource, question: Question) -> list[_Simulated]:
    """The channels that have limits."""
    choice, channels = question.choice, model.record.targets
    choice.check(channel.quantity for channel in channels)
    applied = {
        place: choice.applied_to(channel, question.unit)
        for place, channel in enumerate(channels)
        if choice.covers(channel.quantity)
    }
    # A limit that is averaged over three years needs three of each member.
    first_year, span = model.last_day.year + 1, max(limit.years for each in applied.values() for limit in each.limits)
    dates = pd.date_range(f"{first_year}-01-01", f"{first_year + span - 1}-12-31")
    new_years = np.flatnonzero(dates.is_year_start)[1:]
    means, figures = defaultdict(list), defaultdict(list)
    for member in model.years(dates, question.members, question.level_of, question.seed):
        for place, its in applied.items():
            days = its.factor * member[place]
            means[place].append(float(np.split(days, new_years)[0].mean()))
            figures[place].append(member_figures(days, new_years, its.limits, question.scale))
    assumption = model.level_in_words(first_year, question.level_of)
    simulated = []
    for place, its in applied.items():
        level = AssumedLevel(channels[place].title, assumption, float(np.mean(means[place])), its.unit)
        simulated.append(_Simulated(channels[place], its, level, np.array(figures[place]), ANY))
    return simulated


def _as_risk(
    simulated: Sequence[_Simulated],
    pollutants: Sequence[str],
    question: Question,
    skipped: dict[str, UserError] | None = None,
) -> Risk:
    """`pollutants` are all that the models have. Only a folder of workdirs has `skipped`."""
    rows, members = [], {}
    by_zone = defaultdict(list)
    for channel, applied, _, figures, zone in simulated:
        prefix = f"{channel.title}, " if len(simulated) > 1 else ""
        for limit, its_figures in zip(applied.limits, figures.swapaxes(0, 1), strict=True):
            rows.append(identity(channel) | chances(limit, its_figures, question.scale))
            members[prefix + limit.label] = its_figures[:, 0]
            by_zone[zone, limit].append(its_figures)
    of_stations = len(rows)
    # A zone is in breach if any of its stations is. Only one model's members share their weather, and so can tell.
    for (zone, limit), stations in by_zone.items():
        if len(stations) > 1:
            worst = np.max(stations, axis=0)
            names = {"station": zone, "station_name": None, "pollutant": limit.pollutant}
            rows.append(names | chances(limit, worst, question.scale))
            members[f"{limit.pollutant} at {zone} station, {limit.label}"] = worst[:, 0]
    table = pd.DataFrame(rows)
    real = [assess_channel(each.channel, each.applied.limits, each.applied.factor) for each in simulated]
    return Risk(
        stations=table[:of_stations],
        zones=table[of_stations:],
        real=pd.concat(real, ignore_index=True),
        members=pd.DataFrame(members),
        levels=[each.level for each in simulated],
        scale=question.scale,
        level_of=question.level_of,
        is_of_one_model=skipped is None,
        definitions=question.choice.in_order(limit for each in simulated for limit in each.applied.limits),
        notes=question.choice.notes(pollutants),
        remarks={each.channel.title: found for each in simulated if (found := remarks(each.channel))},
        skipped=skipped or {},
        credit=max(each.channel.origin.credit for each in simulated),
    )


def _told_apart(one: _Simulated, record: Record, others: Sequence[_Simulated], folder: str) -> _Simulated:
    """A channel that names no station, or one that another workdir has too, goes by its folder's name."""
    channel = one.channel
    if not channel.station or any(other.channel.title == channel.title for other in others):
        station = folder if record.station == channel.station else f"{channel.station} in {folder}"
        channel = replace(channel, station=station, origin=replace(channel.origin, station_name=None, synthetic=False))
    return one._replace(channel=channel, level=one.level._replace(title=channel.title), zone=f"{ANY} in {folder}")


def _natural_order(path: Path) -> str:
    """Station 8 before station 11."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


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
        subject = f"{named} of {report.count_of_stations(len(rows))} {'is' if named == 1 else 'are'}"
        sentence = f"{subject} {chance} {what}{scenario}."
        details += report.other_limits(likely, limit, count)
        if possible > named:
            details.append(f"The chance is more than one in ten at {report.count_of_stations(possible)}.")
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
