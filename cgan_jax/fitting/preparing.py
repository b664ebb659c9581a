"""From what the user gave to the record and the recipe that are trained."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from cgan_jax.analyses.filling.filling import Filling
from cgan_jax.config import Config, load_config
from cgan_jax.data.anomalies import find_steps
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.days import check_trainable, days_of
from cgan_jax.data.readers.reading import ReadingFlags, Source, read_record
from cgan_jax.data.record import Record
from cgan_jax.errors import Setting, UserError

Data: TypeAlias = Record | Source | None
Recipe: TypeAlias = Config | str | Path | None
HOURLY = "configs/hourly.py"
log = logging.getLogger("cgan_jax")


def read_with_recipe(data: Data, config: Recipe, overrides: Mapping[str, Any] | None) -> tuple[Record, Config]:
    record = as_record(data, load_config(config).override(overrides or {}))
    settings = recipe_for(record, config, overrides)
    if config is None and settings.model.method == "hourly":
        log.info("The recipe is %s.", HOURLY)
    return record, settings


def recipe_for(record: Record, config: Recipe, overrides: Mapping[str, Any] | None) -> Config:
    """Without a config, the default; or the hourly recipe, where the data or the method asks for it."""
    given = load_config(config).override(overrides or {})
    if config is None and (record.covariates or len(record.targets) > 1 or given.model.method == "hourly"):
        return load_config(HOURLY).override(overrides or {})
    return given


def as_record(data: Data, config: Config) -> Record:
    if not isinstance(data, Record):
        return read_record(config.data.source if data is None else data, config.data)
    if given := [name for name in ReadingFlags.__annotations__ if getattr(config.data, name) is not None]:
        raise UserError(
            Setting(f"data.{given[0]}"),
            " applies when files are read, and this record is read already. Pass it to `read`.",
        )
    return data


def prepare(record: Record, config: Config, network: Source | None = None) -> Record:
    """The record as it is trained on, or a refusal."""
    Calendar.of(config.data).check(record.hours)
    channels = [channel.as_measured() for channel in record.targets]
    if network is not None:
        if len(channels) > 1:
            raise UserError(Setting("network"), " extends one pollutant at a time. Choose one, or leave it out.")
        channels = [Filling(channels[0], network, config.data).extended()]
    record = Record.of(
        *(channel.fill_gaps(config.data.fill_hours) for channel in channels), covariates=record.covariates
    )
    for channel, days in zip(record.targets, days_of(record, config.data), strict=True):
        try:
            check_trainable(days, config.data)
        except UserError as error:
            raise UserError(f"{channel.quantity}: " if len(channels) > 1 else "", *error.args) from error
    return _with_steps_named(record)


def _with_steps_named(record: Record) -> Record:
    """A covariate's step is named in the notes. It stays in, since a real change in traffic is worth learning from."""
    if record.covariates is None:
        return record
    warnings = [
        f"{step}. If its instrument changed then, the model takes that for a change in the air: correct it, or train "
        "on one side of that date."
        for step in find_steps(record.covariates, record.hours)
    ]
    covariates = record.covariates
    return record.with_covariates(covariates.with_values(covariates.values, [*covariates.notes, *warnings]))
