"""Read, train, evaluate, report: the one sequence that Python, the commands and studies share."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.config import Config, load_config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.results import Results, stored_scores, write_results
from cgan_jax.evaluation.scores import as_table
from cgan_jax.filling.filling import Filling
from cgan_jax.readers.reading import ReadingFlags, Source, read_record
from cgan_jax.records.days import Days, check_trainable
from cgan_jax.records.record import Record
from cgan_jax.report.page import write_report
from cgan_jax.sampling.model import Model, load
from cgan_jax.storage.migration import naming_fields
from cgan_jax.storage.workdir import GROWING, Workdir
from cgan_jax.training.chunks import Progress, plan, train_chunks

log = logging.getLogger("cgan_jax")


def fit(
    data: Record | Source | None = None,
    config: Config | str | Path | None = None,
    *,
    workdir: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    network: Source | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Model:
    """Train on a record or on files, then evaluate and write the report. The same call resumes where it stopped.

    `config` is a path such as "configs/no2.py", and `overrides` changes its fields, as in `{"train.epochs": 20}`.
    With `network`, the record is first extended from those stations.
    """
    settings = load_config(config).override(overrides or {})
    record = prepare(as_record(data, settings), settings, network)
    folder = default_workdir(settings, record) if workdir is None else Workdir(workdir)
    with claimed([(folder, settings, record)]):
        log.info("%s, %s. Training %d runs in %s", record.title, record.period, settings.train.runs, folder.path)
        for note in record.origin.notes:
            log.info("%s", note)
        train_chunks(plan([folder]), progress)
        model = Model(folder)
        _finish(model, stored_scores(model))
    return model


def train(record: Record, config: Config, workdir: str | PathLike[str]) -> Model:
    """`fit` without its evaluation and report, for scripts that train many models. `record` comes from `prepare`."""
    folder = Workdir(workdir)
    with claimed([(folder, config, record)]):
        train_chunks(plan([folder]), None)
    return Model(folder)


def evaluate(workdir: str | PathLike[str]) -> pd.DataFrame:
    """Judge a workdir's runs anew, rewrite its tables and report, and return the rows of `scores.csv`."""
    model = load(workdir)
    if not model.finished:
        raise UserError(f"Training in {workdir} has not finished. Run the same command again to resume it.")
    with model.workdir.lock():
        return _finish(model, as_table([])).scores


def _finish(model: Model, known: pd.DataFrame) -> Results:
    log.info("Evaluating, and writing the report")
    results = write_results(model, known)
    if not model.healthy:
        raise UserError(
            f"Every run diverged; {model.workdir.path / 'epochs.csv'} has their losses. "
            "Train in a new workdir with a lower train.learning_rate."
        )
    write_report(model, results)
    return results


def as_record(data: Record | Source | None, config: Config) -> Record:
    if not isinstance(data, Record):
        return read_record(config.data.source if data is None else data, config.data)
    if given := [name for name in ReadingFlags.__annotations__ if getattr(config.data, name) is not None]:
        raise UserError(
            f"data.{given[0]} applies when files are read, and this record is read already. Pass it to `read`."
        )
    return data


def prepare(record: Record, config: Config, network: Source | None = None) -> Record:
    """The record as it is trained on, or a refusal."""
    record = record.as_measured() if network is None else Filling(record.as_measured(), network, config.data).extended()
    record = record.fill_gaps(config.data.fill_hours)
    check_trainable(Days.of(record, config.data), config.data)
    return record


@contextlib.contextmanager
def claimed(jobs: Sequence[tuple[Workdir, Config, Record]]) -> Iterator[None]:
    """Hold the workdirs, with their configs and records written. If one holds another job, none is changed."""
    with contextlib.ExitStack() as locks:
        for workdir, config, record in jobs:
            workdir.check(config, record.fingerprint())
        for workdir, config, record in jobs:
            locks.enter_context(workdir.lock())
            Workdir(workdir.path).check(config, record.fingerprint())  # another process may just have finished
            workdir.write_config(config, record.fingerprint())
            workdir.write_record(*record.to_stored())
        yield


def default_workdir(config: Config, record: Record) -> Workdir:
    """Named after the job, so that the same command finds it again, and a longer one continues it."""
    job = {name: value for name, value in naming_fields(config.flat()).items() if name not in (*GROWING, "train.chunk")}
    digest = hashlib.sha256(repr((job, record.fingerprint())).encode()).hexdigest()[:8]
    place = "example" if record.origin.synthetic else record.station or ""
    name = re.sub(r"[^a-z0-9.]+", "-", f"{record.column[:20]} {place[:30]} {digest}".lower()).strip("-.")
    usual = Workdir(Path("runs", name))
    shorter = Workdir(Path("runs", f"{name}-{config.train.runs}x{config.train.epochs}"))
    return shorter if shorter.exists or usual.obstacle(config, record.fingerprint()) else usual
