"""The record that a workdir keeps: a Parquet file for each channel, which stands by itself, and the facts about it."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError
from cgan_jax.output.files import write_file
from cgan_jax.workdir import Workdir


def store_record(workdir: Workdir, record: Record) -> None:
    for number, channel in enumerate(record.targets):
        _write_pair(workdir, _name(number), *channel.to_stored())
    if covariates := record.covariates:
        facts = {name: getattr(covariates, name) for name in ("units", "angles", "speed", "notes")}
        _write_pair(workdir, "covariates", covariates.values.rename_axis("date").reset_index(), facts)


def stored_record(workdir: Workdir) -> Record:
    if workdir.holds_arrays:
        raise UserError(f"{workdir.path} was trained on arrays, which have no dates. Give the workdir of a record.")
    channels = []
    for name in map(_name, range(workdir.job.channels)):
        table, facts = _read_pair(workdir, name)
        with workdir.reading(f"{name}.parquet"):
            channels.append(Channel.from_stored(table, facts))
    if "covariates" not in workdir.fingerprint:
        return Record(tuple(channels))
    table, facts = _read_pair(workdir, "covariates")
    with workdir.reading("covariates.parquet"):
        values = table.set_index(table.pop("date").astype("datetime64[s]"))
        return Record.of(*channels, covariates=Record.of_covariates(values, **facts))


def _name(number: int) -> str:
    return f"record-{number + 1}" if number else "record"


def _write_pair(workdir: Workdir, name: str, table: pd.DataFrame, facts: Mapping[str, Any]) -> None:
    write_file(workdir.path / f"{name}.parquet", table.to_parquet(index=False))
    write_file(workdir.path / "model" / f"{name}.json", json.dumps(facts, indent=2))


def _read_pair(workdir: Workdir, name: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    with workdir.reading(f"{name}.parquet") as path:
        table = pd.read_parquet(path)
    with workdir.reading(f"model/{name}.json") as path:
        return table, json.loads(path.read_text("utf-8"))
