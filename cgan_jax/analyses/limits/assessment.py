"""`assess`: every station's measured years against the limits, with no training."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack, cast

import pandas as pd

from cgan_jax.analyses.limits.choice import Choice, OwnLimits
from cgan_jax.analyses.limits.counting import as_table, year_rows
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.config import DataConfig
from cgan_jax.data.channel import Channel
from cgan_jax.data.names import POLLUTANTS
from cgan_jax.data.readers.reading import ReadingFlags, Source, Subject, as_options, read_everything
from cgan_jax.data.record import Record
from cgan_jax.data.summary import common_notes, remarks
from cgan_jax.errors import Setting, UserError, listing

log = logging.getLogger("cgan_jax")


@dataclass(frozen=True)
class Assessment:
    table: pd.DataFrame  # a row for each station, pollutant, limit and year
    definitions: list[Limit]  # of the limits in the table
    notes: list[str]  # on what was not judged
    remarks: dict[str, list[str]]  # by record: the hours that were left out, and spikes
    skipped: dict[str, UserError]  # the records that could not be assessed, and why
    credit: str
    routine: list[str]  # the channels whose only remark is a count of what was left out


def assess(
    source: Source | Record | Sequence[Record],
    *,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Assessment:
    """Judge each measured year of every station and pollutant against each limit.

    Args:
        source: Files, folders, zips or a DataFrame, as for `read`; or records that are read already.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        flags: The reading flags of `read`. `station` and `pollutant` narrow the assessment.

    Returns:
        The `table`, with what was `skipped`. A record that cannot be assessed is also named in a warning.
    """
    choice, options = Choice.of(standard, limits), as_options(flags)
    if channels := _channels_of(source):
        for name in set(flags) - {"unit"}:
            raise UserError(Setting(name), " applies when files are read, and these are records. Pass it to `read`.")
        assessment = assess_channels(channels, {}, choice, options.unit)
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
    if options.pollutant or set(named) <= set(POLLUTANTS):
        record, refused = read_everything(source, options)
    else:
        # A quantity such as H2S is read only when it is asked for. That the files lack one of them is no failure.
        record, refused = read_everything(source, replace(options, pollutant=",".join(named)))
        refused = {
            about: error for about, error in refused.items() if about not in map(Subject, named) or not record.channels
        }
    channels = record.channels
    assessment = assess_channels(channels, refused, choice)
    notes = [
        *assessment.notes,
        *_unread(channels, refused, options),
        *common_notes(channels),
    ]
    if options.covariates or options.covariate_file:
        notes.append("Covariates have no use in an assessment, and are left out.")
    return replace(assessment, notes=notes)


def _unread(channels: Sequence[Channel], refused: Mapping[Subject, UserError], options: DataConfig) -> list[str]:
    """Notes on the files' quantities that have neither a record nor a refusal."""
    known = {channel.quantity for channel in channels} | {subject.quantity for subject in refused}
    reasons: dict[str, list[str]] = defaultdict(list)
    for name in channels[0].origin.pollutants:
        if name in known:
            continue
        if options.pollutant:
            reasons["they were not asked for"].append(name)
        elif name in POLLUTANTS:
            reasons["they have no values, or no chosen standard has a limit for them"].append(name)
        else:
            reasons["they are not known as pollutants, and no limit names them"].append(name)
    return [f"Not judged, since {reason}: {listing(names, len(names))}." for reason, names in reasons.items()]


def assess_channels(
    channels: Sequence[Channel], refused: Mapping[Subject, UserError], choice: Choice, unit: str | None = None
) -> Assessment:
    """`refused` are those that could not be read. If nothing can be assessed, the first cause is raised."""
    pollutants = [channel.quantity for channel in channels]
    if channels and (not refused or any(map(choice.covers, pollutants))):
        choice.check(pollutants)
    rows: list[dict[str, object]] = []
    definitions, remarks_by_record, skipped = [], {}, {str(subject): error for subject, error in refused.items()}
    for channel in channels:
        if not choice.covers(channel.quantity):
            continue
        try:
            applied = choice.applied_to(channel, unit)
        except UserError as error:
            skipped[channel.title] = error
            continue
        rows += year_rows(channel, applied.limits, applied.factor)
        definitions += applied.limits
        if found := remarks(channel):
            remarks_by_record[channel.title] = found
    if not rows:
        name, cause = next(iter(skipped.items()))
        raise UserError(f"Cannot assess {name}. ", *cause.args)
    return Assessment(
        table=as_table(rows),
        definitions=choice.in_order(definitions),
        notes=choice.notes(pollutants),
        remarks=remarks_by_record,
        routine=[
            each.title for each in channels if each.origin.lost and len(remarks_by_record.get(each.title, [])) == 1
        ],
        skipped=skipped,
        credit=max(channel.origin.credit for channel in channels),
    )
