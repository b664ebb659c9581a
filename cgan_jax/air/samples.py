"""What is asked of a trained model, as tables: single days, or dated series with the covariates that they get."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import CLASSES, DAY_TYPES, HOUR_COLUMNS, SEASONS
from cgan_jax.air.hourly.conditions import WeatherYears
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology, day_numbers
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing

if TYPE_CHECKING:
    from cgan_jax.air.readers.reading import Source

PIECE_DAYS = 50_000
MAX_OUTSIDE = 0.25  # of the hours
log = logging.getLogger("cgan_jax")


class SampleTable(NamedTuple):
    pieces: Iterator[pd.DataFrame]
    notes: list[str]  # what was assumed


def classes_asked(season: str | None, day_type: str | None) -> np.ndarray:
    season, day_type = _one_of("season", season, SEASONS), _one_of("day_type", day_type, DAY_TYPES)
    return np.array([season in (None, its_season) and day_type in (None, its_type) for its_season, its_type in CLASSES])


def _one_of(setting: str, value: str | None, choices: Sequence[str]) -> str | None:
    if value is not None and str(value).lower() not in choices:
        raise UserError(f"`{setting}` must be one of {listing(choices)}, not {value}.")
    return value and value.lower()


def day_pieces(
    draw: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    record: Record,
    shares: np.ndarray,
    count: int,
    seed: int,
) -> Iterator[pd.DataFrame]:
    """`season,day_type,h00,...`. With several pollutants the hours are headed `no2_h00` and so on.

    A network's table has a row for each day and station, and numbers the days.
    """
    rng = np.random.default_rng(seed)
    # Evenly spaced draws give each class its share to within one day.
    spaced = (np.arange(count) + rng.random()) / count * shares.sum()
    labels = np.searchsorted(shares.cumsum(), spaced, "right").clip(max=np.flatnonzero(shares)[-1])
    columns, done = _pollutant_columns(record), 0
    headings = [f"{column}_{hour}" for column in columns for hour in HOUR_COLUMNS] if columns[1:] else HOUR_COLUMNS
    together = PIECE_DAYS // len(record.stations)
    for part in np.split(rng.permutation(labels), range(together, count, together)):
        places, days = pd.DataFrame(np.array(CLASSES)[part], columns=["season", "day_type"]), draw(part, rng)
        if record.is_network:
            places.insert(0, "day", done + places.index)
            places, days = _by_station(places, days, record)
        yield places.join(pd.DataFrame(np.hstack(list(days)), columns=headings))
        done += len(part)


def dated_pieces(members: Iterable[np.ndarray], record: Record, dates: pd.DatetimeIndex) -> Iterator[pd.DataFrame]:
    """`member,date`, then for a network `station`, and a column for each pollutant."""
    hours = pd.date_range(dates[0], periods=24 * len(dates), freq="h", unit="s").to_numpy()
    members, together, done = iter(members), max(1, PIECE_DAYS // 10 // len(dates) // len(record.stations)), 0
    while some := list(islice(members, together)):
        numbers = np.arange(done, done + len(some))
        places = pd.DataFrame({"member": numbers.repeat(len(hours)), "date": np.tile(hours, len(some))}, copy=False)
        values = np.stack(some, axis=1).reshape(len(record.targets), -1)
        if record.is_network:
            places, values = _by_station(places, values, record)
        columns = pd.DataFrame(dict(zip(_pollutant_columns(record), values, strict=True)), copy=False)
        yield pd.concat([places, columns], axis=1)
        done += len(some)


def _pollutant_columns(record: Record) -> list[str]:
    return list(dict.fromkeys(channel.column for channel in record.targets))


def _by_station(places: pd.DataFrame, values: np.ndarray, record: Record) -> tuple[pd.DataFrame, np.ndarray]:
    """Each row once for each station, and [channels, rows, ...] as [pollutants, those rows, ...].

    A pollutant is NaN at a station that does not measure it.
    """
    columns, stations = _pollutant_columns(record), record.stations
    table = np.full((len(columns), len(places), len(stations), *values.shape[2:]), np.nan)
    for channel, own in zip(record.targets, values, strict=True):
        table[columns.index(channel.column), :, stations.index(channel.station or "")] = own
    names = pd.Index(stations).take(np.tile(np.arange(len(stations)), len(places)))
    rows = places.take(places.index.repeat(len(stations))).reset_index(drop=True).assign(station=names)
    return rows, table.reshape(len(columns), -1, *values.shape[2:])


class Scenario(NamedTuple):
    tables: list[Record]  # the first that has a day gives it
    notes: list[str]
    is_complete: bool  # every date is in some table


def borrowed_in_words(covariates: Record) -> str:
    return f"Each member has the covariates ({listing(covariates.values)}) of one of the record's own years."


def of_dates(climatology: Climatology, dates: pd.DatetimeIndex, file: "Source | None") -> Scenario:
    """The file's covariates where it has the dates, and else the training's."""
    record = climatology.record
    if (own := record.covariates) is None:
        if file is not None:
            raise UserError("The model was trained without covariates, so `covariate_file` does nothing.")
        return Scenario([], [], False)
    tables = [own] if file is None else [_read(file, own, record, climatology.options, dates), own]
    days = dates[WeatherYears(climatology).has_weather(day_numbers(dates), tables)]
    if days.empty:
        return Scenario(tables, [borrowed_in_words(own)], False)

    given = pd.concat([_hours_of(table, table.days.intersection(days)) for table in tables])
    given = given[~given.index.duplicated()]
    notes = [f"{len(days):,} of {len(dates):,} days have their own covariates ({listing(given)})."]
    if len(days) < len(dates):
        notes.append("On the others, each member has those of one of the record's own years.")
    if file is not None:
        notes += [f"The file gives {dates.isin(tables[0].days).sum():,} of them.", *tables[0].notes]
    if lacking := 24 * len(days) - len(given.dropna()):
        notes.append(f"{lacking:,} hours lack some covariate, and have a wider range.")
    _check_range(record, own, given, from_file=file is not None)
    return Scenario(tables, notes, len(days) == len(dates))


def _hours_of(table: Record, days: pd.DatetimeIndex) -> pd.DataFrame:
    return table.values[table.values.index.normalize().isin(days)]


def _read(file: "Source", own: Record, record: Record, options: DataConfig, dates: pd.DatetimeIndex) -> Record:
    from cgan_jax.air.readers.covariates import read_covariates  # only such a file needs the reader

    table = read_covariates(file, own, record.targets[0], options)
    if not dates.isin(table.days).any():
        first, last = table.days[[0, -1]]
        raise UserError(
            f"`covariate_file` runs from {first.date()} to {last.date()}, and has none of the dates asked for."
        )
    return table


def _check_range(record: Record, own: Record, given: pd.DataFrame, from_file: bool) -> None:
    trained = record.hours[np.any([channel.values.notna() for channel in record.targets], axis=0)]
    learnt = own.values.reindex(trained).drop(columns=own.angles)
    outside = given[learnt.columns].lt(learnt.min()) | given[learnt.columns].gt(learnt.max())
    if not (count := int(outside.any(axis=1).sum())):
        return
    worst = outside.sum().idxmax()
    found = (
        f"{count:,} of {len(given):,} hours lie outside the range that was learnt, most of all in {worst} "
        f"({learnt[worst].min():g} to {learnt[worst].max():g})"
    )
    if count > MAX_OUTSIDE * len(given):
        milder = "Check the units in `covariate_file`, or make the scenario milder."
        way_out = milder if from_file else "Ask for other dates, or for a longer period."
        raise UserError(f"{found}. The model cannot tell what happens there. {way_out}")
    log.warning("%s. They count as its edge.", found)
