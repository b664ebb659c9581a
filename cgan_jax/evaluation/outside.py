"""Score another tool's synthetic data as the product scores its own."""

import dataclasses
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation.metrics import Trial
from cgan_jax.evaluation.scores import MIN_FAKES, Judge, as_table
from cgan_jax.readers.numbers import parse_numbers
from cgan_jax.readers.reading import Source, read_record, read_stations
from cgan_jax.readers.scanning import read_table
from cgan_jax.records.calendar import CLASS_NAMES, Calendar
from cgan_jax.records.days import Days
from cgan_jax.records.names import POLLUTANTS, pollutant_name, pretty_unit
from cgan_jax.records.record import Record, by_day

MIN_DAYS = 50


def score_files(
    real: Source, synthetic: str | PathLike[str], train: Source | None, options: DataConfig
) -> tuple[Record, pd.DataFrame]:
    """The real record, and rows as in `scores.csv`. Without `train`, the tool is taken to have trained on `real`."""
    record = read_record(real, options).fill_gaps(options.fill_hours)
    days = Days.of(record, options)
    whole_period = dataclasses.replace(options, start=None, end=None, pollutant=record.pollutant)
    trained_on = (
        None if train is None else Days.of(read_record(train, whole_period).fill_gaps(options.fill_hours), options)
    )
    fake, labels = _synthetic_days(Path(synthetic), record, whole_period)
    usable = days[np.isin(days.labels, labels)]
    if min(len(usable), len(fake), len(days if trained_on is None else trained_on)) < MIN_DAYS:
        raise UserError(
            f"Scoring needs {MIN_DAYS} complete days in each file, in classes that they share. "
            f"There are {len(usable)} such real days and {len(fake)} synthetic ones."
        )
    judge, rows = Judge(usable, 0, record.decimals, trained_on), []
    for fold in range(judge.parts):
        trial = _matched(*judge.split(fold), fake.round(record.decimals), labels, np.random.default_rng(fold))
        rows.append({"source": "synthetic"} | judge.measure(trial, fold))
    return record, as_table(rows + judge.baselines(range(judge.parts)))


def _matched(train: Days, test: Days, fake: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Trial:
    """Fakes in the test days' classes. None is used twice, since a repeat would give it away."""
    pools = {label: list(rng.permutation(np.flatnonzero(labels == label))) for label in np.unique(test.labels)}
    order = rng.permutation(len(test))
    rank = pd.Series(order).groupby(test.labels).rank().to_numpy()
    test = test[rank <= [len(pools[label]) for label in test.labels]]
    repeats = min(-(-MIN_FAKES // len(test)), *(len(pools[k]) // test.counts[k] for k in np.unique(test.labels)))
    return Trial(train, test, fake[[pools[label].pop() for label in np.tile(test.labels, repeats)]])


def _synthetic_days(path: Path, record: Record, options: DataConfig) -> tuple[np.ndarray, np.ndarray]:
    """From a table of days, or from a dated one with any number of members."""
    sheet = read_table(path)
    if len(columns := sheet.find(" ".join(["season daytype", *(f"h{hour:02}" for hour in range(24))]))) == 26:
        names = (sheet.body[columns[0]] + " " + sheet.body[columns[1]]).str.lower()
        if unknown := set(names) - set(CLASS_NAMES):
            raise UserError(
                f"{path} has the unknown classes {listing(sorted(unknown), 3)}. Use {listing(CLASS_NAMES)}."
            )
        days = np.column_stack([parse_numbers(sheet.body[column])[0] for column in columns[2:]])
        complete = np.isfinite(days).all(1)
        return days[complete], names.map(CLASS_NAMES.index).to_numpy(int)[complete]

    # Synthetic hours are on the clock of the record as it was read, whatever the flags declared about its files.
    named = record.pollutant in map(pollutant_name, sheet.headings)
    members = read_stations(
        path, DataConfig(pollutant=record.pollutant if named else None, date_order=options.date_order)
    )
    if (found := members[0].pollutant) in POLLUTANTS and found != record.pollutant:
        raise UserError(f"{path} holds {found}, and the real record {record.pollutant}. Choose with --pollutant.")
    if other := {member.unit for member in members} - {None, record.unit or members[0].unit}:
        raise UserError(
            f"{path} is in {listing(other)}, and the real record in {pretty_unit(record.unit)}. Convert one."
        )
    table = pd.concat([by_day(member.values).dropna() for member in members])
    return table.to_numpy(), Calendar.of(options).labels(table.index)
