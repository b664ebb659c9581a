"""From what the user gave to the record and the recipe that are trained."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from cgan_jax.config import Config, load_config
from cgan_jax.errors import Setting, UserError
from cgan_jax.filling.filling import Filling
from cgan_jax.readers.reading import ReadingFlags, Source, read_joint
from cgan_jax.records.calendar import Calendar
from cgan_jax.records.days import check_trainable, days_of
from cgan_jax.records.joint import JointRecord
from cgan_jax.records.record import Record
from cgan_jax.records.steps import find_steps

Data: TypeAlias = Record | JointRecord | Source | None
Recipe: TypeAlias = Config | str | Path | None
HOURLY = "configs/hourly.py"
log = logging.getLogger("cgan_jax")


def read_with_recipe(data: Data, config: Recipe, overrides: Mapping[str, Any] | None) -> tuple[JointRecord, Config]:
    record = as_record(data, load_config(config).override(overrides or {}))
    settings = recipe_for(record, config, overrides)
    if config is None and settings.model.method == "hourly":
        log.info("The recipe is %s.", HOURLY)
    return record, settings


def recipe_for(data: JointRecord, config: Recipe, overrides: Mapping[str, Any] | None) -> Config:
    """Without a config, the default; or the hourly recipe, where the data or the method asks for it."""
    given = load_config(config).override(overrides or {})
    if config is None and (data.covariates or len(data.records) > 1 or given.model.method == "hourly"):
        return load_config(HOURLY).override(overrides or {})
    return given


def as_record(data: Data, config: Config) -> JointRecord:
    if not isinstance(data, Record | JointRecord):
        return read_joint(config.data.source if data is None else data, config.data)
    if given := [name for name in ReadingFlags.__annotations__ if getattr(config.data, name) is not None]:
        raise UserError(
            Setting(f"data.{given[0]}"),
            " applies when files are read, and this record is read already. Pass it to `read`.",
        )
    return as_joint(data)


def as_joint(data: Record | JointRecord) -> JointRecord:
    return data if isinstance(data, JointRecord) else JointRecord.of(data)


def prepare(data: Record | JointRecord, config: Config, network: Source | None = None) -> JointRecord:
    """The record as it is trained on, or a refusal."""
    data = as_joint(data)
    Calendar.of(config.data).check(data.hours)
    records = [record.as_measured() for record in data.records]
    if network is not None:
        if len(records) > 1:
            raise UserError(Setting("network"), " extends one pollutant at a time. Choose one, or leave it out.")
        records = [Filling(records[0], network, config.data).extended()]
    data = JointRecord.of(*(record.fill_gaps(config.data.fill_hours) for record in records), covariates=data.covariates)
    for record, days in zip(data.records, days_of(data, config.data), strict=True):
        try:
            check_trainable(days, config.data)
        except UserError as error:
            raise UserError(f"{record.pollutant}: " if len(records) > 1 else "", *error.args) from error
    return _with_steps_named(data)


def _with_steps_named(data: JointRecord) -> JointRecord:
    """A covariate's step is named in the notes. It stays in, since a real change in traffic is worth learning from."""
    if data.covariates is None:
        return data
    warnings = [
        f"{step}. If its instrument changed then, the model takes that for a change in the air: correct it, or train "
        "on one side of that date."
        for step in find_steps(data.covariates, data.hours)
    ]
    notes = tuple(dict.fromkeys([*data.covariates.notes, *warnings]))
    return dataclasses.replace(data, covariates=dataclasses.replace(data.covariates, notes=notes))
