"""`assess`: every station's measured years against the limits, with no training."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.limits import report
from cgan_jax.air.limits.choice import Choice, OwnLimits
from cgan_jax.air.limits.counting import BREACH, INCOMPLETE, as_table, year_rows
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import Answer, Finding, LimitReport, rows_of
from cgan_jax.air.names import POLLUTANTS, count_of, find_pollutant
from cgan_jax.air.readers.reading import ReadingFlags, Source, Subject, as_options, check_no_flags, read_everything
from cgan_jax.air.record import Record
from cgan_jax.air.summary import common_notes, credit_line, remarks
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.output.files import write_outputs

PAGE, TABLE = "assessment.html", "assessment.csv"
MOST_REMARKS = 12
log = logging.getLogger("cgan_jax")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(LimitReport):
    """How measured years stand against limits.

    Attributes:
        table: A row for each station, pollutant, limit and year.
        answers: The findings in sentences, the weightiest first.
        skipped: What could not be assessed, and why.
    """

    table: pd.DataFrame
    routine: list[str]  # the channels whose only remark is a count of what was left out
    without_hours: dict[Limit, list[str]]  # the channels whose daily means cannot be held against a limit

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> dict[str, Path]:
        """Write assessment.html and assessment.csv, and return their paths. `overwrite` replaces files of your own."""
        page = Path(folder).expanduser() / PAGE
        write_outputs(self._files(page), overwrite)
        return {"page": page, "table": page.with_name(TABLE)}

    @cached_property
    def answers(self) -> list[Answer]:
        return _answers(report.with_places(self.table), self.definitions, list(self.without_hours))

    def caveats(self, spell: report.Spell = str) -> list[str]:
        return [*self._without_hours_lines(), *self.notes, *self._skipped_lines(spell)]

    def remark_lines(self) -> list[str]:
        """Nearly every channel has some invalid hours. Of many, only those with more to say are named."""
        if len(self.remarks) <= MOST_REMARKS:
            return report.remark_lines(self.remarks)
        notable = {name: remarks for name, remarks in self.remarks.items() if name not in self.routine}
        return [*report.remark_lines(notable), f"The page says what was left out of {len(self.routine)} more records."]

    def text(self, spell: report.Spell = str) -> report.Text:
        """The answers come last, where a terminal leaves them in view."""
        tables_of = _ranked_tables if self.table["station"].nunique(dropna=False) > 1 else report.real_year_tables
        text: report.Text = [*self.remark_lines(), ""] if self.remarks else []
        text += report.as_text(tables_of(self.table, self.definitions))
        text += [
            report.LEGEND,
            report.MARKS_LEGEND,
            "The cut in every hour would have met all the limits in its row.",
            "",
        ]
        if caveats := self.caveats(spell):
            text += [*caveats, ""]
        return [*text, *map(str, self.answers), self.credit]

    def _without_hours_lines(self) -> list[str]:
        limits = defaultdict(list)
        for limit, titles in self.without_hours.items():
            limits[listing(titles, 10)].append(f"the {limit.called} of {limit.wording}")
        return [
            f"Not judged for {titles}, since daily means do not show the hours: {'; '.join(its_limits)}."
            for titles, its_limits in limits.items()
        ]

    def _page_and_table(self) -> tuple[str, pd.DataFrame]:
        from cgan_jax.air.limits import page  # only a page needs matplotlib

        table = report.with_places(self.table)
        for_2030 = table[table["standard"].str.contains("2030")]
        first, last = table["year"].min(), table["year"].max()
        years = str(first) if first == last else f"{first} to {last}"
        text = page.render_page(
            "assessment.html",
            self,
            [page.measured_section(limit, rows_of(table, [limit])) for limit in self.definitions],
            title=f"Air quality against its limits: {page.where(table['place'])}, {years}",
            years_for_2030=sorted({report.ranking_year(rows) for _, rows in for_2030.groupby("pollutant")}),
            without_hours=self._without_hours_lines(),
        )
        return text, self.table


def assess(
    source: Source | Record | Sequence[Record],
    *,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Assessment:
    """Judge each measured year of every station and pollutant against each limit.

    Args:
        source: Files, folders, zips or a DataFrame, as for `read`; or records that are read already. Daily
            means will do, for the limits on days and years.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        flags: The reading flags of `read`. `station` and `pollutant` narrow the assessment.

    Returns:
        The `table`, with what was `skipped`. What cannot be assessed is also named in a warning.
    """
    choice, options = Choice.of(standard, limits), as_options(flags)
    if channels := _channels_of(source):
        check_no_flags(options, but=["unit"])
        assessment = _assess_channels(channels, {}, choice, options.unit)
    else:
        assessment = assess_source(cast(Source, source), options, choice)
    for name, error in assessment.skipped.items():
        log.warning("Skipped %s. %s", name, error)
    return assessment


def _channels_of(source: object) -> Sequence[Channel]:
    """Empty if the source has yet to be read."""
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    is_read = all(isinstance(item, Record) for item in items)
    return [channel for record in items for channel in record.targets] if is_read else []


def assess_source(source: Source, options: DataConfig, choice: Choice) -> Assessment:
    """Whatever the files hold and is not judged is named, in `notes` or in `skipped`."""
    named = list(dict.fromkeys(limit.pollutant for limit in choice.limits if limit.pollutant))
    # A quantity such as H2S is read only when it is asked for. That the files lack one of them is no failure.
    asked = [] if options.pollutant or set(named) <= set(POLLUTANTS) else named
    reading = replace(options, pollutant=",".join(asked)) if asked else options
    record, refused = read_everything(source, reading, takes_days=True)
    for name in asked if record.channels else []:
        refused.pop(Subject(name), None)
    channels = record.channels
    assessment = _assess_channels(channels, refused, choice)
    notes = [
        *assessment.notes,
        *_unread(channels, refused, options),
        *common_notes(channels),
    ]
    if options.covariates or options.covariate_file:
        notes.append("Covariates have no use in an assessment, and are left out.")
    return replace(assessment, notes=notes)


def _unread(channels: Sequence[Channel], refused: Mapping[Subject, UserError], options: DataConfig) -> list[str]:
    """Notes on the files' quantities that have neither a channel nor a refusal."""
    known = {channel.quantity for channel in channels} | {subject.quantity for subject in refused}
    reasons: dict[str, list[str]] = defaultdict(list)
    for name in channels[0].origin.pollutants:
        if name in known:
            continue
        if options.pollutant:
            reasons["they were not asked for"].append(name)
        elif name in POLLUTANTS:
            reasons["they have no values, or no chosen standard has a limit for them"].append(name)
        elif (pollutant := find_pollutant(name)[0]) and pollutant in known:
            reasons["other values were taken for their pollutant"].append(name)
        else:
            reasons["they are not known as pollutants, and no limit names them"].append(name)
    return [f"Not judged, since {reason}: {listing(names, len(names))}." for reason, names in reasons.items()]


def _assess_channels(
    channels: Sequence[Channel], refused: Mapping[Subject, UserError], choice: Choice, unit: str | None = None
) -> Assessment:
    """`refused` are those that could not be read. If nothing can be assessed, the first cause is raised."""
    pollutants = [channel.quantity for channel in channels]
    if channels and (not refused or any(map(choice.covers, pollutants))):
        choice.check(pollutants)
    rows: list[dict[str, object]] = []
    skipped = {str(subject): error for subject, error in refused.items()}
    definitions, without_hours, said, routine = [], defaultdict(list), {}, []
    for channel in channels:
        if not choice.covers(channel.quantity):
            continue
        try:
            applied = choice.applied_to(channel, unit)
        except UserError as error:
            skipped[channel.title] = error
            continue
        its_rows = list(year_rows(channel, applied.limits, applied.factor))
        if not its_rows:
            problem = "It has only daily means, and its limits are on hours or on 8 hours. Give its hourly values."
            skipped[channel.title] = UserError(problem)
            continue
        rows += its_rows
        judged = {row["limit"] for row in its_rows}
        definitions += [limit for limit in applied.limits if limit.label in judged]
        for limit in applied.limits:
            if limit.needs_hours and (where := _lacking_hours(channel, limit, its_rows)):
                without_hours[limit].append(where)
        if found := remarks(channel):
            said[channel.title] = found
        if channel.origin.lost and len(found) == 1:
            routine.append(channel.title)
    if not rows:
        name, cause = next(iter(skipped.items()))
        raise UserError(f"Cannot assess {name}. ", *cause.args)
    return Assessment(
        table=as_table(rows),
        definitions=choice.in_order(definitions),
        notes=choice.notes(pollutants),
        remarks=said,
        routine=routine,
        without_hours=dict(without_hours),
        skipped=skipped,
        credit=credit_line(channels),
    )


def _lacking_hours(channel: Channel, limit: Limit, rows: Sequence[dict[str, Any]]) -> str:
    """Where daily means leave a limit on hours unjudged: at the channel, or in some of its years."""
    judged = {row["year"] for row in rows if row["limit"] == limit.label and row["outcome"] != INCOMPLETE}
    if not (years := sorted(set(channel.daily.year) - judged)):
        return ""
    return f"{channel.title} (in {listing(years)})" if judged else channel.title


def _answers(table: pd.DataFrame, definitions: Sequence[Limit], without_hours: Sequence[Limit]) -> list[Answer]:
    """An answer for each pollutant and standard that was missed, the weightiest first; then the rest in one."""
    findings = []
    met: dict[int, list[Limit]] = {}
    unjudged: list[Limit] = []
    for limits in report.by_standard(definitions):
        rows = rows_of(table, limits)
        year = report.ranking_year(rows)
        latest = rows[rows["year"] == year]
        # A later year, though incomplete, may be in breach already. An average of years would only repeat itself.
        later = rows[(rows["year"] > year) & (rows["complete"] | (rows["years"] == 1))]
        missed_years = sorted(set(pd.concat([latest, later]).query(f"outcome == '{BREACH}'")["year"]))
        findings += [_missed(rows, limits, each, is_main=each == year) for each in missed_years]
        findings += _missed_before_closing(rows, limits[0], year)
        if year in missed_years:
            continue
        if (latest["outcome"] != INCOMPLETE).groupby(latest["limit"]).any().all():
            met.setdefault(year, []).extend(limits)
        else:
            unjudged += limits

    answers = report.by_weight(findings)
    if unjudged:
        sentence = f"There are too few measurements to judge {report.names_of(unjudged)}."
        answers.append(Answer(sentence, "That is not the same as a pass."))
    is_alone = table["place"].nunique() == 1
    subject = table["place"].iloc[0] if is_alone else "Every station that can be judged"
    partial = {(limit.pollutant, limit.standard) for limit in without_hours}
    for year in sorted(met, reverse=True):
        rows = pd.concat(rows_of(table, limits) for limits in report.by_standard(met[year]))
        details = [*_partly_measured(rows, year, is_alone), *_not_judged(rows, year)]
        is_partial = any((limit.pollutant, limit.standard) in partial for limit in met[year])
        how_far = ", as far as daily means can show" if is_partial else ""
        answers.append(Answer(f"{subject} met {report.names_of(met[year])} in {year}{how_far}.", " ".join(details)))
    return answers


def _missed(all_years: pd.DataFrame, limits: Sequence[Limit], year: int, is_main: bool) -> Finding:
    rows = all_years[all_years["year"] == year]
    breaches = rows[rows["outcome"] == BREACH]
    limit = report.telling_limit(breaches, limits)
    above = rows_of(breaches, [limit])
    worst = above.loc[above["reduction_percent"].idxmax()]
    what = f"above the {limit.called} for {limit.pollutant} in {year}"
    details = [f"It allows {limit.wording}."]
    if all_years["place"].nunique() == 1:
        sentence = f"{worst['place']} was {what}."
        details += [_measured(worst, limit), f"Meeting it needed a cut of {_cut(worst)}."]
        for other in limits:
            if other != limit and len(row := rows_of(breaches, [other])):
                details.append(f"The limit of {other.wording} was missed too. {_measured(row.iloc[0], other)}")
        details += _partly_measured(above, year, is_alone=True)
    else:
        verb = "was" if len(above) == 1 else "were"
        sentence = f"{len(above)} of {count_of(rows['place'].nunique(), 'station')} {verb} {what}."
        details += report.other_limits(breaches, limit, len(above))
        details.append(f"{worst['place']} was furthest above, and needed a cut of {_cut(worst)}.")
        details += _partly_measured(rows_of(rows, [limit]), year, is_alone=False)
        details += _not_judged(rows_of(all_years, [limit]), year)
    weight = (report.is_binding(limit), is_main, len(above), worst["reduction_percent"])
    return Finding(weight, Answer(sentence, " ".join(details), limit))


def _partly_measured(rows: pd.DataFrame, year: int, is_alone: bool) -> list[str]:
    """Which of the year's outcomes rest on only a part of it."""
    judged = rows[(rows["year"] == year) & (rows["outcome"] != INCOMPLETE)]
    captures = judged[judged["capture"] < report.WHOLE_YEAR].groupby("place")["capture"].min().sort_values()
    if captures.empty:
        return []
    if is_alone:
        return [f"Only {report.capture_text(captures.iloc[0])} of the hours of {year} were measured."]
    places = listing((f"{report.capture_text(capture)} at {place}" for place, capture in captures.items()), most=3)
    return [f"Only a part of {year} was measured: {places}."]


def _not_judged(rows: pd.DataFrame, year: int) -> list[str]:
    """How many of these rows' stations lack an outcome in the year, for one limit or more."""
    outcomes = rows[rows["year"] == year]
    incomplete = outcomes.loc[outcomes["outcome"] == INCOMPLETE, "place"]
    places = set(incomplete) | (set(rows["place"]) - set(outcomes["place"]))
    return [f"Too few measurements in {year} to judge: {count_of(len(places), 'station')}."] if places else []


def _missed_before_closing(rows: pd.DataFrame, limit: Limit, year: int) -> list[Finding]:
    """A station that has no place in the year's ranking is not thereby in the clear."""
    breaches = report.ended_before(rows, year).query(f"outcome == '{BREACH}'").drop_duplicates("place")
    if breaches.empty:
        return []
    names = listing(f"{row.place} in {row.year}" for row in breaches.itertuples())
    missed = f"the {limit.called}s for {limit.pollutant}"
    sentence = f"Records that end before {year} missed {missed} in their last year: {names}."
    return [Finding((report.is_binding(limit), False, len(breaches)), Answer(sentence))]


def _measured(row: Any, limit: Limit) -> str:
    if limit.years > 1:
        years = "the one valid year" if row["years_judged"] == 1 else f"{row['years_judged']} valid years"
        return f"The average of {years} was {report.average_text(row['judged'], limit.period)}."
    figure = report.figure_text(row["value"], limit.period)
    return f"The mean was {figure}." if limit.period == "year" else f"The count was {figure}."


def _cut(row: Any) -> str:
    percent = f"{row['reduction_percent']}%"
    if row["years"] > 1 and not row["complete"]:
        return f"{percent}, judged on earlier years alone"
    return percent if row["complete"] else f"at least {percent}, from the part of the year that was measured"


def _ranked_tables(table: pd.DataFrame, limits: Sequence[Limit]) -> Iterator[report.Titled]:
    """The stations in one year, those that needed the largest cut first."""
    for title, rows in report.column_groups(report.with_places(table), limits):
        year = report.ranking_year(rows)
        ended = report.ended_before(rows, year).copy()
        ended["place"] = [f"{row.place}, in {row.year}" for row in ended.itertuples()]
        rows = pd.concat([rows[rows["year"] == year], ended])
        ranks = rows.groupby("place").agg(cut=("reduction_percent", "max"), value=("value", "last"))
        order = ranks.sort_values(["cut", "value"], ascending=False).index
        yield f"{title}, in {year}", report.real_table(rows, "place").loc[order].reset_index(names="Station")
