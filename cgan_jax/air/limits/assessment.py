"""`assess`: every station's measured years against the limits, with no training."""

import json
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
from cgan_jax.air.limits.choice import Choice, OwnLimits
from cgan_jax.air.limits.counting import INCOMPLETE, as_table, year_rows
from cgan_jax.air.limits.findings import Findings
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import Answer, LimitResult, where
from cgan_jax.air.names import POLLUTANTS, find_pollutant
from cgan_jax.air.readers.reading import ReadingFlags, Source, Subject, as_options, check_no_flags, read_files
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.report import Report

PAGE, TABLE = "assessment.html", "assessment.csv"
log = logging.getLogger("cgan_jax")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(LimitResult):
    """How measured years stand against limits.

    Attributes:
        table: A row for each station, pollutant, limit and year.
        answers: The findings in sentences. Those on the law in force come first.
        skipped: What could not be assessed, and why.
    """

    table: pd.DataFrame
    without_hours: list[Limit]  # that daily means left unjudged somewhere

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> dict[str, Path]:
        """Write assessment.html and assessment.csv, and return their paths. `overwrite` replaces files of your own."""
        page = self.report.write(Path(folder).expanduser() / PAGE, overwrite)
        return {"page": page, "table": page.with_name(TABLE)}

    def summary(self) -> list[dict[str, Any]]:
        """The rows of `table`, ready for JSON. Their `notes` say what the reader left out or assumed."""
        notes = {(channel.station, channel.quantity): self.reading[channel.title] for channel in self.channels}
        rows = json.loads(self.table.to_json(orient="records"))
        return [row | {"notes": notes[row["station"], row["pollutant"]]} for row in rows]

    @cached_property
    def _findings(self) -> Findings:
        return Findings(self.table, self.definitions, self.without_hours)

    @cached_property
    def answers(self) -> list[Answer]:
        return list(self._findings.answers())

    @cached_property
    def report(self) -> Report:
        years = " to ".join(dict.fromkeys(self.table["year"].agg(["min", "max"]).astype(str)))
        return Report(
            title=f"Air quality against its limits: {where(self._findings.places)}, {years}",
            headline=[str(self.answers[0]), *(answer.sentence for answer in self.answers[1:])],
            sections=self._findings.sections(self.answers),
            notes=self._closing_notes,
            reading=self._reading_lines,
            files={TABLE: self.table},
        )


def assess(
    source: Source | Record | Sequence[Record],
    *,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Assessment:
    """Judge each measured year of every station and pollutant against each limit.

    Args:
        source: Records, or what `read` takes; daily means will do.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        flags: The reading flags of `read`. `station` and `pollutant` narrow the assessment.

    Returns:
        An `Assessment`. What cannot be assessed is named in a warning.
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
    channels, refused = read_files(source, reading, takes_days=True).channels()
    for name in asked if channels else []:
        refused.pop(Subject(name), None)
    assessment = _assess_channels(channels, refused, choice)
    notes = [*assessment.notes, *_unread(channels, refused, options)]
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
    skipped = {str(subject): error for subject, error in refused.items()}
    rows, judged, definitions, without_hours = [], [], [], defaultdict(list)
    for channel in channels:
        if not choice.covers(channel.quantity):
            continue
        try:
            applied = choice.applied_to(channel, unit)
        except UserError as error:
            skipped[channel.title] = error
            continue
        if not (its_rows := list(year_rows(channel, applied.limits, applied.factor))):
            problem = "It has only daily means, and its limits are on hours or on 8 hours. Give its hourly values."
            skipped[channel.title] = UserError(problem)
            continue
        rows += its_rows
        judged.append(channel)
        labels = {row["limit"] for row in its_rows}
        for limit in applied.limits:
            if limit.label in labels:
                definitions.append(limit)
            if limit.needs_hours and (place := _lacking_hours(channel, limit, its_rows)):
                without_hours[limit].append(place)
    if not rows:
        name, cause = next(iter(skipped.items()))
        raise UserError(f"Cannot assess {name}. {cause}")
    return Assessment(
        table=as_table(rows),
        channels=judged,
        definitions=choice.in_order(definitions),
        notes=[*choice.notes(pollutants), *_without_hours_notes(without_hours)],
        without_hours=list(without_hours),
        skipped=skipped,
    )


def _lacking_hours(channel: Channel, limit: Limit, rows: Sequence[dict[str, Any]]) -> str:
    """Where daily means leave a limit on hours unjudged: at the channel, or in some of its years."""
    judged = {row["year"] for row in rows if row["limit"] == limit.label and row["outcome"] != INCOMPLETE}
    if not (years := sorted(set(channel.daily.year) - judged)):
        return ""
    return f"{channel.title} (in {listing(years)})" if judged else channel.title


def _without_hours_notes(places: Mapping[Limit, list[str]]) -> Iterator[str]:
    limits = defaultdict(list)
    for limit, its_places in places.items():
        limits[listing(its_places, 10)].append(f"the {limit.called} of {limit.wording}")
    for names, its_limits in limits.items():
        yield f"Not judged for {names}, since daily means do not show the hours: {'; '.join(its_limits)}."
