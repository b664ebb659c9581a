"""Which covariates a series gets, and whether the model has seen their like."""

import logging
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.data.record import Record
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.methods.facts import Facts
from cgan_jax.methods.hourly.dates import day_numbers
from cgan_jax.methods.series.rolling import Timeline

if TYPE_CHECKING:
    from cgan_jax.data.readers.reading import Source

MAX_OUTSIDE = 0.25  # of the hours
log = logging.getLogger("cgan_jax")


class Scenario(NamedTuple):
    tables: list[Record]  # the first that has a day gives it
    notes: list[str]
    is_complete: bool  # every date is in some table


def borrowed_in_words(covariates: Record) -> str:
    return f"Each member has the covariates ({listing(covariates.values)}) of one of the record's own years."


def of_dates(facts: Facts, dates: pd.DatetimeIndex, file: "Source | None") -> Scenario:
    """The file's covariates where it has the dates, and else the training's."""
    record = facts.record
    if (own := record.covariates) is None:
        if file is not None:
            raise UserError(
                "The model was trained without covariates, so ", Setting("covariate_file"), " does nothing."
            )
        return Scenario([], [], False)
    tables = [own] if file is None else [_read(file, own, record, facts.config.data, dates), own]
    days = dates[Timeline(facts).has_weather(day_numbers(dates), tables)]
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
    from cgan_jax.data.readers.reading import read_covariates  # only such a file needs the reader

    table = read_covariates(file, own, record.targets[0], options)
    if not dates.isin(table.days).any():
        first, last = table.days[[0, -1]]
        raise UserError(
            Setting("covariate_file"),
            f" runs from {first.date()} to {last.date()}, and has none of the dates asked for.",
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
        way_out = ("Check the units in ", Setting("covariate_file"), ", or make the scenario milder.")
        refusal = f"{found}. The model cannot tell what happens there. "
        raise UserError(refusal, *(way_out if from_file else ["Ask for other dates, or for a longer period."]))
    log.warning("%s. They count as its edge.", found)
