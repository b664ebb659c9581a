"""What `evaluate` is given, as samples: records, dated members, tables of days, or arrays."""

import contextlib
import dataclasses
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cgan_jax.air.calendar import CLASS_NAMES, HOUR_COLUMNS, Calendar
from cgan_jax.air.channel import Channel, by_day
from cgan_jax.air.days import Days
from cgan_jax.air.names import POLLUTANTS, count_of, pretty_unit
from cgan_jax.air.readers.reading import Source, read_members, read_record
from cgan_jax.air.readers.text_table import headings_of, parse_numbers, read_table
from cgan_jax.air.record import Record
from cgan_jax.arrays import NAMES, Arrays, read_npz
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.evaluation.scoring import channel_names

MIN_DAYS, MAX_LENGTH = 50, 2000
_TIME_COLUMNS = {"date", "time", "year", "hour"}
log = logging.getLogger("cgan_jax")

Data: TypeAlias = Source | Record | Arrays | ArrayLike | tuple[ArrayLike, ArrayLike] | Mapping[str, ArrayLike]


class Dataset(NamedTuple):
    days: list[Days]  # of each pollutant
    names: Sequence[str]
    labelled: bool = True
    calendar: bool = True  # whether the labels are the eight classes
    of_arrays: bool = False  # not days, as far as anything says
    channels: tuple[Channel, ...] = ()  # where the data are a station's hours
    members: tuple[Record, ...] = ()  # where they are synthetic hours


def real_side(data: Any, setting: str, options: DataConfig) -> Dataset:
    """A record's days, with its short gaps bridged as for training; or samples without dates."""
    if undated := _undated(data, setting, []):
        return undated
    record = data if isinstance(data, Record) else read_record(data, options)
    for note in record.notes:
        log.info("%s", note)
    Calendar.of(options).check(record.hours)
    channels = tuple(channel.fill_gaps(options.fill_hours) for channel in record.targets)
    days = [Days.of(channel, options) for channel in channels]
    return Dataset([each[each.scorable] for each in days], record.columns, channels=channels)


def synthetic_side(data: Any, channels: tuple[Channel, ...], options: DataConfig) -> Dataset:
    """The pollutants of `channels`, from any number of dated members or from samples without dates."""
    if undated := _undated(data, "synthetic", [channel.column for channel in channels]):
        return undated
    members = [data] if isinstance(data, Record) else _read_members(data, channels, options)
    count, calendar = len(channels or members[0].targets), Calendar.of(options)
    if any(len(member.targets) != count for member in members):
        raise UserError("Each member of ", Setting("synthetic"), f" must have all {count} of the real quantities.")
    by_pollutant = list(zip(*(member.targets for member in members), strict=True))
    for fakes, channel in zip(by_pollutant, channels, strict=False):
        _check_alike(fakes, channel)
    samples = [Days.of_members([_whole_days(fake, calendar) for fake in fakes]) for fakes in by_pollutant]
    return Dataset(samples, members[0].columns, members=tuple(members))


def _whole_days(member: Channel, calendar: Calendar) -> Days:
    days = by_day(member.values).dropna()
    calendar.check(days.index)
    return Days.on(days.index, days.to_numpy(), calendar)


def _read_members(data: Source, channels: tuple[Channel, ...], options: DataConfig) -> list[Record]:
    # Synthetic hours are on the clock of the record as it was read, whatever was declared about its files.
    plain = DataConfig(date_order=options.date_order)
    pollutants = ",".join(channel.quantity for channel in channels) or options.pollutant
    try:
        return read_members(data, dataclasses.replace(plain, pollutant=pollutants))
    except UserError as error:
        if len(channels) > 1 or "pollutant" not in error.settings:
            raise
        return read_members(data, plain)  # a tool may call its one column anything


def _check_alike(members: Sequence[Channel], channel: Channel) -> None:
    if (found := members[0].quantity) in POLLUTANTS and found != channel.quantity:
        raise UserError(
            f"The synthetic data hold {found}, and the real record {channel.quantity}. Choose with ",
            Setting("pollutant"),
            ".",
        )
    if other := {member.unit for member in members} - {None, channel.unit or members[0].unit}:
        raise UserError(
            f"The synthetic data are in {listing(other)}, and the real record in {pretty_unit(channel.unit)}. "
            "Convert one."
        )


def _undated(data: Any, setting: str, columns: list[str]) -> Dataset | None:
    """None for data that have dates."""
    if isinstance(data, str | PathLike):
        return _from_file(Path(data).expanduser(), setting, columns)
    if isinstance(data, pd.DataFrame):
        return _from_frame(data, setting, columns)
    if isinstance(data, Record | pd.Series):
        return None
    if isinstance(data, list | tuple) and data and isinstance(data[0], str | PathLike):
        return _undated(data[0], setting, columns) if len(data) == 1 else None
    if isinstance(data, Arrays):
        labels = data.classes[data.labels] if len(data.classes) > 1 else None
        return _from_arrays(setting, data.samples, labels, data.conditions, data.groups)
    if isinstance(data, Mapping) and "samples" in data:
        if unknown := set(data) - set(NAMES):
            raise UserError(Setting(setting), f" has {listing(unknown)}, and may have only {listing(NAMES)}.")
        return _from_arrays(setting, **data)
    if isinstance(data, tuple) and len(data) == 2:
        samples, given = data
        return _from_arrays(setting, samples, **{"conditions" if np.ndim(given) == 2 else "labels": given})
    return _from_arrays(setting, data)


def _from_file(path: Path, setting: str, columns: list[str]) -> Dataset | None:
    if path.suffix.lower() == ".npz":
        if "samples" not in (arrays := read_npz(path)):
            raise UserError(f"{path} has no `samples`. Save it with numpy.savez(f, samples=x).")
        return _from_arrays(setting, **arrays)
    if path.suffix.lower() == ".npy":
        try:
            values = np.lib.format.open_memmap(path, "r")  # so that its shape is checked before it is read
        except Exception as error:  # NumPy's parser of headers has errors of many kinds
            raise UserError(f"Cannot read {path} as an array of numbers. Save it with numpy.save.") from error
        return _from_arrays(setting, values)
    if not _has_day_headings(path):
        return None
    table = read_table(path).rename(columns=str.lower)
    numbers = {name: parse_numbers(table[name]) for name in table if name[-3:] in HOUR_COLUMNS}
    return _from_frame(table.assign(**numbers), setting, columns)


def _has_day_headings(path: Path) -> bool:
    with contextlib.suppress(UserError):  # the record's reader knows more layouts, and says what is wrong
        return _is_day_table([heading.lower() for heading in headings_of(path)])
    return False


def _is_day_table(headings: list[str]) -> bool:
    return set(HOUR_COLUMNS) <= {heading[-3:] for heading in headings} and not _TIME_COLUMNS & set(headings)


def _from_frame(table: pd.DataFrame, setting: str, columns: list[str]) -> Dataset | None:
    table = table.rename(columns=lambda heading: str(heading).lower())
    labels = table.pop("label") if "label" in table else None
    if not _is_day_table(list(table)):
        has_times = isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) or _TIME_COLUMNS & set(table)
        is_numeric = all(map(pd.api.types.is_numeric_dtype, table.dtypes))
        return _from_arrays(setting, table, labels) if is_numeric and not has_times else None

    if "season" in table and "day_type" in table:
        labels = (table["season"].astype(str) + " " + table["day_type"].astype(str)).str.lower()
        if unknown := set(labels) - set(CLASS_NAMES):
            problem = f" has the unknown classes {listing(sorted(unknown), 3)}. Use {listing(CLASS_NAMES)}."
            raise UserError(Setting(setting), problem)
    pollutants = _by_pollutant(table, setting, columns)
    days = _from_arrays(setting, np.stack(list(pollutants.values()), axis=2), labels)
    return days._replace(names=list(pollutants), of_arrays=False)


def _by_pollutant(table: pd.DataFrame, setting: str, columns: list[str]) -> dict[str, pd.DataFrame]:
    """From `h00` and so on for one pollutant, or `no2_h00` and so on for several."""
    if set(HOUR_COLUMNS) <= set(table):
        return {"value": table[HOUR_COLUMNS]}
    names = columns or [heading.removesuffix("_h00") for heading in table if re.fullmatch(r"\w[\w.]*_h00", heading)]
    headings = {name: [f"{name}_{hour}" for hour in HOUR_COLUMNS] for name in names}
    if lacking := [
        heading for hours in headings.values() or [HOUR_COLUMNS] for heading in hours if heading not in table
    ]:
        raise UserError(Setting(setting), f" lacks the columns {listing(lacking, 3)}.")
    return {name: table[hours] for name, hours in headings.items()}


def _from_arrays(setting: str, samples: Any, labels: Any = None, conditions: Any = None, groups: Any = None) -> Dataset:
    """Samples with a missing value are left out, as incomplete days are."""
    values = samples if isinstance(samples, np.ndarray) else _numbers(samples, setting)  # converted once it is checked
    if values.ndim not in (2, 3) or not 1 <= values.shape[1] <= MAX_LENGTH or 0 in values.shape[2:]:
        raise UserError(
            Setting(setting),
            " must have the shape [samples, length] or [samples, length, channels], "
            f"with a length of at most {MAX_LENGTH:,}, not {list(values.shape)}.",
        )
    values = _numbers(values, setting)
    count = len(values)
    names = np.zeros(count, int) if labels is None else _one_for_each(labels, count, "label", setting)
    calendar = labels is not None and set(names.tolist()) <= set(CLASS_NAMES)
    if calendar:
        names = pd.Index(CLASS_NAMES).get_indexer(names)
    if groups is not None:
        groups = pd.factorize(_one_for_each(groups, count, "group", setting), sort=True)[0]
    if conditions is not None:
        conditions = _numbers(conditions, setting)
        if conditions.ndim not in (1, 2) or len(conditions) != count or not np.isfinite(conditions).all():
            raise UserError(
                Setting(setting), f" has {count_of(count, 'sample')}, and needs a row of finite conditions for each."
            )
        conditions = np.column_stack([conditions])
    channels = [
        Days.undated(channel, names, conditions, groups)[np.isfinite(channel).all(1)]
        for channel in np.moveaxis(np.atleast_3d(values), 2, 0)
    ]
    return Dataset(channels, channel_names(len(channels)), labels is not None, calendar, of_arrays=True)


def _numbers(data: Any, setting: str) -> np.ndarray:
    try:
        return np.asarray(data, float)
    except (TypeError, ValueError) as error:
        raise UserError(
            Setting(setting), " must be files, a table, an array of numbers, or (array, labels)."
        ) from error


def _one_for_each(given: Any, count: int, what: str, setting: str) -> np.ndarray:
    names = np.asarray(given)
    if names.shape != (count,) or pd.isna(names).any():
        raise UserError(Setting(setting), f" has {count_of(count, 'sample')}, and needs one {what} for each.")
    return names


def check_like_real(side: Sequence[Days], real: Sequence[Days], setting: str) -> None:
    if len(side) != len(real):
        raise UserError(Setting(setting), f" has {len(side)} of the {len(real)} real quantities.")
    length, wanted = side[0].values.shape[1], real[0].values.shape[1]
    if length != wanted:
        raise UserError(
            Setting(setting), f" has samples of {count_of(length, 'value')}, and the real ones have {wanted}."
        )
    given, wanted = side[0].conditions.shape[1], real[0].conditions.shape[1]
    if given != wanted:
        raise UserError(
            Setting(setting), f" has {count_of(given, 'condition')} for each sample, and the real data have {wanted}."
        )
    if (count := min(map(len, side))) < MIN_DAYS:
        raise UserError(f"Scoring needs {MIN_DAYS} complete days or samples, and ", Setting(setting), f" has {count}.")


def in_common_classes(sides: list[Dataset]) -> list[Dataset]:
    """With labels numbered alike. Where one side has none, all samples are of one class."""
    if not all(side.labelled for side in sides):
        return [_relabelled(side, lambda labels: np.zeros(len(labels), int)) for side in sides]
    if sides[0].calendar and all(np.isin(each.labels, range(8)).all() for side in sides for each in side.days):
        return [_relabelled(side, lambda labels: labels.astype(int))._replace(calendar=True) for side in sides]
    classes = pd.Index(np.concatenate([each.labels.astype(object) for side in sides for each in side.days])).unique()
    return [_relabelled(side, lambda labels: classes.get_indexer(labels.astype(object))) for side in sides]


def _relabelled(side: Dataset, numbered: Callable[[np.ndarray], np.ndarray]) -> Dataset:
    samples = [dataclasses.replace(each, labels=numbered(each.labels)) for each in side.days]
    return side._replace(days=samples, calendar=False)
