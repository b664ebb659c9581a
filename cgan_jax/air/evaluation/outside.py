"""Score another tool's days or hours: records, dated members, or tables of days."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import CLASS_NAMES, HOUR_COLUMNS, Calendar
from cgan_jax.air.channel import Channel, by_day
from cgan_jax.air.days import Days, days_of, scorable
from cgan_jax.air.evaluation.judge import DAYS, DayJudge
from cgan_jax.air.names import POLLUTANTS, pollutant_name, pretty_unit
from cgan_jax.air.readers.missing import out_of_reach
from cgan_jax.air.readers.reading import Source, read_files, read_record
from cgan_jax.air.readers.text_table import headings_of, read_table
from cgan_jax.air.record import WHOLES, PartOfWhole, Record
from cgan_jax.arrays import Arrays
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation.judge import Entrant, Task
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.outside import arrays_in, arrays_of, is_array, judge_of, outside_tasks
from cgan_jax.evaluation.verdict import Scored, scores_report

_TIME_COLUMNS = {"date", "time", "year", "hour"}
log = logging.getLogger("cgan_jax")


class Side(NamedTuple):
    days: Arrays  # `Days`, where they have dates
    records: Sequence[Record] = ()  # that they came from: the real one, or a synthetic one for each member
    members: Sequence[Days] = ()  # the same days, for each synthetic member


def score_days(given: Mapping[str, Any], options: DataConfig, own: Mapping[str, Metric]) -> Scored:
    """`given` has `real`, `synthetic` and perhaps `train`. Synthetic hours are also scored as series."""
    if options.covariates:
        raise UserError(
            "Skill is scored on a workdir's folds: write them out with `cgan-jax folds`, or leave `covariates` out."
        )
    Calendar.of(options).check_region()
    real = _real_side(given["real"], "real", options)
    record = real.records[0] if real.records else None
    pollutants = ",".join(channel.quantity for channel in record.targets) if record else options.pollutant
    whole_period = replace(options, start=None, end=None, pollutant=pollutants)
    fake = synthetic_side(given["synthetic"], record, whole_period)
    sides = {"real": real.days, "synthetic": fake.days}
    more: dict[str, Any] = {"parts": _parts_of_wholes(real.days.names)}
    if record:
        more = {"parts": record.parts_of_wholes, "decimals": [channel.decimals for channel in record.targets]}
    if "train" in given:
        sides["train"] = _real_side(given["train"], "train", whole_period).days
        if isinstance(sides["train"], Days) and record:
            more["held_out"] = not np.isin(real.days.numbers, sides["train"].numbers).any()
    judge, fakes = judge_of(DayJudge, sides, options.folds, own, **more)

    def tasks() -> Iterator[Task]:
        yield from outside_tasks(judge, fakes)
        for fold in range(judge.folds) if fake.members else ():
            yield from judge.series_tasks(Entrant("synthetic", fold), fake.members)

    scores = judge.table(tasks())
    return Scored(DAYS.written(scores), scores_report(scores, DAYS, real.days.title, record.titles if record else {}))


def _parts_of_wholes(names: Sequence[str]) -> list[PartOfWhole]:
    """A table of days states no units, so its pollutants are compared as they stand."""
    places = {pollutant_name(name): place for place, name in enumerate(names)}
    wholes = {part: [places[whole] for whole in WHOLES.get(part, []) if whole in places] for part in places}
    return [PartOfWhole(places[part], found[0], 1.0) for part, found in wholes.items() if found]


def _real_side(data: Any, setting: str, options: DataConfig) -> Side:
    """A record's days, with its short gaps bridged as for training; or samples without dates."""
    if (undated := _undated(data, setting, [])) is not None:
        return Side(undated)
    record = data if isinstance(data, Record) else read_record(data, options)
    for note in record.notes:
        log.info("%s", note)
    Calendar.of(options).check(record.hours)
    record = Record.of(*(channel.fill_gaps(options.fill_hours) for channel in record.targets))
    return Side(scorable(days_of(record, options), record), [record])


def synthetic_side(data: Any, real: Record | None, options: DataConfig) -> Side:
    """The real record's pollutants, from any number of dated members or from samples without dates."""
    channels = real.targets if real else ()
    if (undated := _undated(data, "synthetic", [channel.column for channel in channels])) is not None:
        return Side(undated)
    records = [data] if isinstance(data, Record) else _read_members(data, channels, options)
    count = len(channels or records[0].targets)
    if any(len(record.targets) != count for record in records):
        raise UserError(f"Each member of `synthetic` must have all {count} of the real quantities.")
    for place, channel in enumerate(channels):
        _check_alike([record.targets[place] for record in records], channel)
    members = [_whole_days(record, Calendar.of(options)) for record in records]
    return Side(members[0].followed_by(*members[1:]), records, members)


def _whole_days(member: Record, calendar: Calendar) -> Days:
    hours = np.stack([by_day(channel.values).to_numpy() for channel in member.targets], axis=2)
    is_whole = np.isfinite(hours).all(1).any(1)
    dates = member.hours[::24][is_whole]
    calendar.check(dates)
    return Days.on(dates, hours[is_whole], calendar)


def _read_members(data: Source, channels: tuple[Channel, ...], options: DataConfig) -> list[Record]:
    # Synthetic hours are on the clock of the record as it was read, whatever was declared about its files.
    plain = DataConfig(date_order=options.date_order)
    pollutants = ",".join(channel.quantity for channel in channels) or options.pollutant
    try:
        return _members(data, dataclasses.replace(plain, pollutant=pollutants))
    except UserError as error:
        if len(channels) > 1 or "pollutant" not in error.settings:
            raise
        return _members(data, plain)  # a tool may call its one column anything


@out_of_reach(
    vars(DataConfig()).keys() - {"pollutant", "date_order"},
    "No reading flag reaches synthetic data, so write them as `sample` does: member, date, and the values.",
)
def _members(data: Source, options: DataConfig) -> list[Record]:
    channels = read_files(data, options, use="synthetic").usable()
    for note in dict.fromkeys(note for channel in channels for note in channel.origin.notes):
        log.warning("In the synthetic data: %s", note)
    members = [Record.of(*own) for _, own in groupby(channels, lambda channel: channel.station)]
    if len({len(member.targets) for member in members}) > 1:
        raise UserError("Not every member has values of every pollutant. Check the file.")
    return members


def _check_alike(members: Sequence[Channel], channel: Channel) -> None:
    if (found := members[0].quantity) in POLLUTANTS and found != channel.quantity:
        raise UserError(
            f"The synthetic data hold {found}, and the real record {channel.quantity}. Choose with `pollutant`."
        )
    if other := {member.unit for member in members} - {None, channel.unit or members[0].unit}:
        raise UserError(
            f"The synthetic data are in {listing(other)}, and the real record in {pretty_unit(channel.unit)}. "
            "Convert one."
        )


def _undated(data: Any, setting: str, columns: list[str]) -> Arrays | None:
    """None for data that have dates."""
    if isinstance(data, list | tuple) and len(data) == 1 and isinstance(data[0], str | PathLike):
        data = data[0]
    if is_array(data):
        return _in_calendar(arrays_in(data, setting))
    if isinstance(data, str | PathLike) and _has_day_headings(Path(data).expanduser()):
        table = read_table(Path(data).expanduser(), is_numeric=lambda heading: heading.lower()[-3:] in HOUR_COLUMNS)
        data = table.rename(columns=str.lower)
    return _from_frame(data, setting, columns) if isinstance(data, pd.DataFrame) else None


def _in_calendar(data: Arrays) -> Arrays:
    """Labels that are all classes of day, by name or by place, are numbered as a record's are."""
    for known in (CLASS_NAMES, range(len(CLASS_NAMES))):
        places = pd.Index(known, dtype=object).get_indexer(data.classes.astype(object))
        if (places >= 0).all():
            return replace(data, labels=places[data.labels], classes=np.array(CLASS_NAMES))
    return data


def _has_day_headings(path: Path) -> bool:
    with contextlib.suppress(UserError):  # the record's reader knows more layouts, and says what is wrong
        return _is_day_table([heading.lower() for heading in headings_of(path)])
    return False


def _is_day_table(headings: list[str]) -> bool:
    return set(HOUR_COLUMNS) <= {heading[-3:] for heading in headings} and not _TIME_COLUMNS & set(headings)


def _from_frame(table: pd.DataFrame, setting: str, columns: list[str]) -> Arrays | None:
    table = table.rename(columns=lambda heading: str(heading).lower())
    labels = table.pop("label") if "label" in table else None
    if not _is_day_table(list(table)):
        has_times = isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) or _TIME_COLUMNS & set(table)
        is_numeric = all(map(pd.api.types.is_numeric_dtype, table.dtypes))
        return _in_calendar(arrays_of(setting, table, labels)) if is_numeric and not has_times else None
    if "season" in table and "day_type" in table:
        labels = (table["season"].astype(str) + " " + table["day_type"].astype(str)).str.lower()
        if unknown := sorted(set(labels) - set(CLASS_NAMES)):
            raise UserError(f"`{setting}` has the unknown classes {listing(unknown, 3)}. Use {listing(CLASS_NAMES)}.")
    pollutants = _by_pollutant(table, setting, columns)
    days = arrays_of(setting, np.stack(list(pollutants.values()), axis=2), labels)
    return _in_calendar(replace(days, names=tuple(pollutants)))


def _by_pollutant(table: pd.DataFrame, setting: str, columns: list[str]) -> dict[str, pd.DataFrame]:
    """From `h00` and so on for one pollutant, or `no2_h00` and so on for several."""
    if set(HOUR_COLUMNS) <= set(table):
        return {"value": table[HOUR_COLUMNS]}
    names = columns or [heading.removesuffix("_h00") for heading in table if re.fullmatch(r"\w[\w.]*_h00", heading)]
    headings = {name: [f"{name}_{hour}" for hour in HOUR_COLUMNS] for name in names}
    if lacking := [
        heading for hours in headings.values() or [HOUR_COLUMNS] for heading in hours if heading not in table
    ]:
        raise UserError(f"`{setting}` lacks the columns {listing(lacking, 3)}.")
    return {name: table[hours] for name, hours in headings.items()}
