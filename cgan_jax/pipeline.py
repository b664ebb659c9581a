"""Read, train, evaluate, report: the one sequence that Python, the commands and studies share."""

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.filling.filling import SiteFilling, is_same_extension
from cgan_jax.air.names import count_of
from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.outside import score_folds, score_outside
from cgan_jax.evaluation.own_metrics import OwnMetrics, own_metrics
from cgan_jax.evaluation.report import write_report
from cgan_jax.evaluation.results import Results, stored_scores, write_results
from cgan_jax.evaluation.scores import as_table, as_written
from cgan_jax.methods.run import none_healthy
from cgan_jax.model import Model, open_model
from cgan_jax.training.chunks import plan, remove_outdated_outputs, train_chunks
from cgan_jax.training.jobs import Claim, Recipe, checked_job, claimed, default_workdir, prepare_dataset, read_dataset
from cgan_jax.training.progress import Callback
from cgan_jax.training.workdir import Workdir, unfinished

log = logging.getLogger("cgan_jax")


def fit(
    data: Any = None,
    config: Recipe = None,
    *,
    workdir: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    network: Any = None,
    progress: Callback | None = None,
    report: bool = True,
    overwrite: bool = False,
    metrics: OwnMetrics = (),
) -> Model | Any:
    """Train, evaluate and write the report. The same call resumes where it stopped.

    Args:
        data: What `read` gave, or what it takes; or `Arrays`, or an `.npz` file. By default, `data.source`.
        config: A `Config`, or a path such as "configs/no2.py".
        workdir: Where the result goes; by default a folder under `runs/`, named after the job.
        overrides: Fields to change, as in `{"train.epochs": 20}`.
        network: Stations from which the record is first extended.
        progress: Called with a `Progress` after every epoch.
        report: False skips the scoring and the page, which `evaluate` can make later.
        overwrite: Also replace tables, pages and figures that were changed since they were written.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        A `Model`, or for arrays an `ArrayRuns`.
    """
    own = own_metrics(metrics, report)
    dataset, settings = read_dataset(data, config, overrides)

    def extended(site: Channel) -> Channel:
        return SiteFilling.of(site, network, settings.data).extended()

    dataset = prepare_dataset(dataset, settings, None if network is None else extended)
    if network is not None and isinstance(dataset, Record):
        dataset = _with_stored_extension(dataset, settings, workdir)
    job = checked_job(settings, dataset)
    folder = Workdir(default_workdir(job, dataset).path if workdir is None else workdir, overwrite)
    with claimed([Claim(folder, job, dataset)]):
        extent = dataset.period if isinstance(dataset, Record) else dataset.summary
        log.info("%s, %s. Training %s in %s", dataset.title, extent, count_of(settings.train.runs, "run"), folder.path)
        for note in dataset.notes:
            log.info("%s", note)
        if not report:
            remove_outdated_outputs([folder])
        train_chunks(plan([folder]), progress)
        model = open_model(folder)
        if report:
            _finish(model, stored_scores(model), own)
        elif not model.healthy:
            raise none_healthy(model.runs)
    return model


def _with_stored_extension(record: Record, config: Config, workdir: str | PathLike[str] | None) -> Record:
    """A training goes on with the filled hours that it began with, even if `fill` would now give others."""
    new = record.target
    for folder in map(Workdir, sorted(Path("runs").glob("*")) if workdir is None else [workdir]):
        with contextlib.suppress(UserError):  # it is no workdir, or another job's
            if folder.fingerprint.get("hours") != new.fingerprint()["hours"]:
                continue
            stored = folder.read_data().target
            if stored.fingerprint() == new.fingerprint() or not is_same_extension(stored, new):
                continue
            origin = dataclasses.replace(stored.origin, network=new.origin.network)
            resumed = Record.of(dataclasses.replace(stored, origin=origin), covariates=record.covariates)
            job = checked_job(config, resumed)
            if not folder.obstacle(job) and (workdir or default_workdir(job, resumed).path == folder.path):
                log.info("The filled hours are those that %s has stored.", folder.path)
                return resumed
    return record


def train(record: Record, config: Config, workdir: str | PathLike[str]) -> Model:
    """`fit` without its evaluation and report, for scripts that train many models. `record` comes from `prepare`."""
    folder = Workdir(workdir)
    with claimed([Claim(folder, checked_job(config, record), record)]):
        train_chunks(plan([folder]))
    return Model(folder)


def evaluate(
    workdir: str | PathLike[str] | None = None,
    *,
    real: Any = None,
    synthetic: Any = None,
    train: Any = None,
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    metrics: OwnMetrics = (),
) -> pd.DataFrame:
    """Score a workdir's runs anew and rewrite its report, or score another tool's data.

    Args:
        workdir: A finished training. With `synthetic`, a folder that `write_folds` wrote and a tool has filled.
        real: In place of a workdir: files, a record, a DataFrame, an `.npz`, an array, or (array, labels).
        synthetic: The data to score, in any of those forms. Dated hours are scored as a series too.
        train: What the tool learnt from, if not `real`.
        overrides: Reading flags, the calendar and the folds, as in `{"data.station": 4}`.
        overwrite: Also replace tables, pages and figures that were changed since they were written.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        Rows as in `scores.csv`.
    """
    own = own_metrics(metrics)
    if workdir is None and real is not None and synthetic is not None:
        return as_written(score_outside(real, synthetic, train, Config().override(overrides or {}).data, own).scores)
    if workdir is None or real is not None or train is not None or overrides:
        raise UserError("Give a workdir, or ", Setting("real"), " and ", Setting("synthetic"), ".")
    if isinstance(synthetic, str | PathLike):
        return as_written(score_folds(workdir, synthetic, overwrite, own).scores)
    if synthetic is not None:
        raise UserError("Beside a workdir, ", Setting("synthetic"), " is a folder that `write_folds` wrote.")
    model = open_model(Workdir(workdir, overwrite))
    if not model.finished:
        raise unfinished(workdir)
    model.workdir.check_outputs()
    with model.workdir.lock():
        return as_written(_finish(model, as_table([]), own).scores)


def _finish(model: Model, known: pd.DataFrame, own: Mapping[str, Metric]) -> Results:
    log.info("Evaluating, and writing the report")
    results = write_results(model, known, own)
    if not model.healthy:
        raise none_healthy(model.runs)
    write_report(model, results)
    return results
