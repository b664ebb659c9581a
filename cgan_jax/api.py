"""What users call. It is the one place that hands files to air/, and their days to the engine.

Each function imports what it needs: `fit_arrays` loads no scoring, `compare` no JAX, and arrays nothing of air/.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from cgan_jax.arrays import Arrays
from cgan_jax.config import Config, DataConfig, Overrides, Recipe, load_config
from cgan_jax.errors import UserError
from cgan_jax.npz import is_npz, read_arrays
from cgan_jax.progress import Callback
from cgan_jax.workdir import Workdir, default_folder, unfinished

if TYPE_CHECKING:
    from cgan_jax.air.limits.risk import Risk
    from cgan_jax.air.limits.simulation import RiskOptions
    from cgan_jax.evaluation.metrics import Metric
    from cgan_jax.evaluation.own_metrics import OwnMetrics
    from cgan_jax.evaluation.scores import Rubric
    from cgan_jax.evaluation.verdict import Scored
    from cgan_jax.model import ArrayRuns
    from cgan_jax.studies.comparison import Comparison
    from cgan_jax.studies.slurm import Slurm

log = logging.getLogger("cgan_jax")


def fit(
    data: Any = None,
    config: Recipe = None,
    *,
    workdir: str | PathLike[str] | None = None,
    overrides: Overrides = None,
    network: Any = None,
    progress: Callback | None = None,
    report: bool = True,
    overwrite: bool = False,
    metrics: "OwnMetrics" = (),
) -> Any:
    """Train, evaluate and write the report. The same call resumes where it stopped.

    Args:
        data: What `read` gave, or what it takes; or `Arrays`, or an `.npz` file. By default, `data.source`.
        config: A `Config`, or a path such as "configs/no2.py".
        workdir: Where the result goes; by default a folder under `runs/`, named after the job.
        overrides: Fields to change, as in `{"train.epochs": 20}`.
        network: Stations from which the record is first extended.
        progress: Called with a `Progress` after every epoch.
        report: False skips the scoring and the page, which `evaluate` can make later.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        A `Model`, or for arrays an `ArrayRuns`.
    """
    from cgan_jax.jobs import run_jobs

    if network is None:
        model = _models_of(data, config, overrides)({})
    else:
        model = _extended_model(data, config, overrides, network, workdir)
    own = _own_metrics(metrics, model.rubric, report) if metrics else {}
    model.workdir = Workdir(default_folder(model.job, model.name) if workdir is None else workdir, overwrite)
    run_jobs([model], progress, then=(lambda _: _score_and_report(model, own)) if report else None)
    model.check_healthy()
    return model


def fit_arrays(
    samples: Any,
    labels: Any = None,
    config: Recipe = None,
    *,
    conditions: Any = None,
    overrides: Overrides = None,
    progress: Callback | None = None,
) -> "ArrayRuns":
    """Train `train.runs` seeds on all the samples. Nothing is held out, and nothing is written; for that, use `fit`.

    Args:
        samples: Finite numbers, [n, length] or [n, length, channels].
        labels: Each sample's class, as numbers or names. Without them there is one class, 0.
        config: A recipe, such as "configs/no2.py". Its `data` section does not apply.
        conditions: Numbers that each sample depends on, [n, k].
        overrides: Fields to change, as in `{"train.epochs": 20}`.
        progress: Called with a `Progress` after every epoch.

    Returns:
        `ArrayRuns`.
    """
    from cgan_jax.jobs import array_runs, run_jobs

    no_folds = {"data.folds": 0, "data.fold": None}
    model = array_runs(Arrays.of(samples, labels, conditions), config, {**(overrides or {}), **no_folds})
    run_jobs([model], progress)
    for run in model.runs:
        if run.diverged:
            log.warning("Run %d is left out. %s", run.index, run.fault)
    return model


def load(workdir: str | PathLike[str], epoch: int | None = None) -> Any:
    """Open a trained model. No code that came with the workdir is run.

    Args:
        workdir: A folder that `fit` or `cgan-jax train` made, or a variant of a study.
        epoch: Take the runs as they were at this epoch, which `train.score_every` kept.

    Returns:
        A `Model`, or for arrays an `ArrayRuns`.
    """
    model = _opened(Workdir(workdir))
    if epoch is not None:
        model = model.at_epoch(epoch)
    if not model.runs:
        raise unfinished(workdir)
    if epoch in model.stored.kept_epochs and (lacking := model.config.train.runs - len(model.runs)):
        log.warning("%d runs of %s were not kept at epoch %d.", lacking, workdir, epoch)
    elif not model.finished:
        log.warning("Training in %s is unfinished, so its runs are used as they last finished.", workdir)
    return model


def evaluate(
    workdir: str | PathLike[str] | None = None,
    *,
    real: Any = None,
    synthetic: Any = None,
    train: Any = None,
    overrides: Overrides = None,
    overwrite: bool = False,
    metrics: "OwnMetrics" = (),
) -> pd.DataFrame:
    """Score a workdir's runs anew and rewrite its report, or score another tool's data.

    Args:
        workdir: A finished training. With `synthetic`, a folder that `write_folds` wrote and a tool has filled.
        real: In place of a workdir: files, a record, a DataFrame, an `.npz`, an array, or (array, labels).
        synthetic: The data to score, in any of those forms. Dated hours are scored as a series too.
        train: What the tool learnt from, if not `real`.
        overrides: Reading flags, the calendar and the folds, as in `{"data.station": 4}`.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        Rows as in `scores.csv`.
    """
    if workdir is None and real is not None and synthetic is not None:
        return score_outside(real, synthetic, train, Config().override(overrides or {}).data, metrics).scores
    if workdir is None or real is not None or train is not None or overrides:
        raise UserError("Give a workdir, or `real` and `synthetic`.")
    return score_workdir(workdir, synthetic, overwrite, metrics).scores


def score_workdir(workdir: str | PathLike[str], synthetic: Any, overwrite: bool, metrics: "OwnMetrics") -> "Scored":
    from cgan_jax.evaluation.verdict import Scored

    if isinstance(synthetic, str | PathLike):
        from cgan_jax.air.evaluation.folds import score_folds

        return score_folds(workdir, synthetic, overwrite, _own_metrics(metrics, rubric_of(arrays=False)))
    if synthetic is not None:
        raise UserError("Beside a workdir, `synthetic` is a folder that `write_folds` wrote.")
    model = _opened(Workdir(workdir, overwrite))
    own = _own_metrics(metrics, model.rubric)
    if not model.finished:
        raise unfinished(workdir)
    model.stored.check_outputs()
    with model.stored.lock():
        return Scored(model.rubric.written(_score_and_report(model, own, anew=True)), model.report)


def score_outside(real: Any, synthetic: Any, train: Any, options: DataConfig, metrics: "OwnMetrics") -> "Scored":
    from cgan_jax.evaluation.outside import is_array, score_arrays

    given = {"real": real, "synthetic": synthetic} | ({} if train is None else {"train": train})
    if all(map(is_array, given.values())):
        return score_arrays(given, options.folds, _own_metrics(metrics, rubric_of(arrays=True)))
    from cgan_jax.air.evaluation.outside import score_days

    return score_days(given, options, _own_metrics(metrics, rubric_of(arrays=False)))


def study(
    data: Any = None,
    config: Recipe = None,
    *,
    vary: Mapping[str, Sequence[Any]],
    workdir: str | PathLike[str],
    overrides: Overrides = None,
    slurm: "Slurm | None" = None,
    progress: Callback | None = None,
    overwrite: bool = False,
    metrics: "OwnMetrics" = (),
) -> pd.DataFrame:
    """Train and score every combination of some settings, each with the same seeds and folds.

    The same call resumes. `compare` then takes `workdir`.

    Args:
        data: What `read` gave, or what it takes; or `Arrays`, or an `.npz` file. By default, `data.source`.
        config: A `Config`, or a path such as "configs/no2.py".
        vary: Fields with their values, as in `{"train.learning_rate": [1e-3, 2e-3]}`.
        workdir: Gets a workdir for each variant.
        overrides: Fields to change for all variants.
        slurm: Train on a cluster, without calls of `progress`.
        progress: Called with a `Progress` after every epoch.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        A DataFrame with a row of settings and scores for each run.
    """
    from cgan_jax.studies.sweep import sweep

    return sweep(_models_of(data, config, overrides), vary, Path(workdir), overwrite, metrics, progress, slurm)


def compare(
    workdirs: str | PathLike[str] | Sequence[str | PathLike[str]],
    metric: str = "auc",
    pollutant: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> "Comparison":
    """Compare variants that were judged on the same data, whatever their methods.

    Args:
        workdirs: Studies, workdirs, or folders of folds whose tool `evaluate` has scored.
        metric: The one that gives the verdict. It may be one of your own that all of them were scored by.
        pollutant: Of several pollutants or channels, the one to compare by. By default, each metric's worst.
        labels: Short labels for the variants, by their names or paths, as in `{"model.width=64": "Narrow"}`.

    Returns:
        A `Comparison`.
    """
    from cgan_jax.studies.comparison import comparison_of
    from cgan_jax.studies.variants import comparable_folders, read_facts, read_variants

    folders = comparable_folders([workdirs] if isinstance(workdirs, str | PathLike) else workdirs)
    facts, first = read_facts(folders[0]), Workdir(folders[0])
    arrays, about = first.exists and first.holds_arrays, ["the same data"]
    if arrays:
        about = [first.read_arrays().title]
    else:
        from cgan_jax.air.names import pollutant_name
        from cgan_jax.air.stored import stored_record

        pollutant = pollutant and pollutant_name(pollutant)
        if first.exists:
            record = stored_record(first)
            about = [record.title, record.targets[0].origin.credit]
    variants = read_variants(folders, rubric_of(arrays), pollutant, labels or {})
    return comparison_of(variants, rubric_of(arrays), metric, facts["folds"], about, pollutant)


def risk(folder: str | PathLike[str], members: int = 200, **options: "Unpack[RiskOptions]") -> "Risk":
    """The chance that a year breaks each limit: the share of a model's synthetic years that do.

    Args:
        folder: A workdir, or a folder with one for each station.
        members: How many synthetic years to judge.
        level_of: The year whose mean they take. The default is the mean of the latest twelve months.
        scale: A scenario: 0.8 makes every hour 20% lower.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        unit: The record's unit, if it is unknown.
        seed: The same seed gives the same result.

    Returns:
        A `Risk`.
    """
    from cgan_jax.air.limits.simulation import risk_in

    def of_a_record(path: Path) -> Any:
        if Workdir(path).holds_arrays:
            raise UserError(f"{path} was trained on arrays, which have no dates. Give the workdir of a record.")
        return load(path)

    return risk_in(folder, of_a_record, members, **options)


# Arrays, or a record


def holds_arrays(data: Any, options: DataConfig) -> bool:
    return isinstance(data, Arrays) or is_npz(options.source if data is None else data)


def rubric_of(arrays: bool) -> "Rubric":
    if arrays:
        from cgan_jax.evaluation.verdict import ARRAYS

        return ARRAYS
    from cgan_jax.air.evaluation.judge import DAYS

    return DAYS


def _models_of(data: Any, config: Recipe, overrides: Overrides) -> Callable[[Mapping[str, Any]], "ArrayRuns"]:
    """Reads the data once, and gives a function from further overrides to an untrained model of them."""
    options = load_config(config).override(overrides or {}).data
    if not holds_arrays(data, options):
        from cgan_jax.air.prepare import as_record, models_of

        return models_of(as_record(data, options), config, overrides)
    from cgan_jax.jobs import array_runs

    arrays = data if isinstance(data, Arrays) else read_arrays(options.source if data is None else data)
    return lambda changes: array_runs(arrays, config, {**(overrides or {}), **changes})


def _extended_model(data: Any, config: Recipe, overrides: Overrides, network: Any, workdir: Any) -> "ArrayRuns":
    options = load_config(config).override(overrides or {}).data
    if holds_arrays(data, options):
        raise UserError("`network` extends a station's record, and these are arrays. Leave it out.")
    from cgan_jax.air.prepare import as_record, extended_model

    return extended_model(as_record(data, options), config, overrides, network, workdir)


def _opened(workdir: Workdir) -> "ArrayRuns":
    if workdir.holds_arrays:
        from cgan_jax.model import ArrayRuns

        return ArrayRuns.load(workdir)
    from cgan_jax.air.model import Model

    return Model.load(workdir)


def are_several_stations(source: Any, options: DataConfig) -> bool:
    """Whether each is to be trained on its own. One station's name may hold a comma too."""
    if options.joint or not (options.all_stations or "," in (options.station or "")):
        return False
    if options.all_stations:
        return True
    from cgan_jax.air.readers.reading import read_files

    return len(read_files(source, options).asked_stations) > 1


def is_data(path: Path, options: DataConfig) -> bool:
    """Whether the reader would take a file that it finds in a folder."""
    from cgan_jax.air.readers.files import Unreadable
    from cgan_jax.air.readers.reading import read_files

    try:
        read_files([path], DataConfig(time_column=options.time_column, encoding=options.encoding))
    except UserError as error:
        return not isinstance(error, Unreadable)
    return True


def days_in(source: Any, options: DataConfig) -> Arrays:
    """One station's complete days, for the benchmark."""
    from cgan_jax.air.days import check_trainable, days_of
    from cgan_jax.air.readers.reading import read_record
    from cgan_jax.air.record import Record

    record = read_record(source, options)
    if len(record.targets) > 1:
        raise UserError(f"The benchmark takes one pollutant, as in `pollutant={record.targets[0].quantity!r}`.")
    for note in [*record.notes, *(["Covariates have no use here, and are left out."] if record.covariates else [])]:
        log.info("%s", note)
    days = days_of(Record(record.targets), options)
    check_trainable(days, options)
    return days


def _own_metrics(metrics: "OwnMetrics", rubric: "Rubric", report: bool = True) -> dict[str, "Metric"]:
    from cgan_jax.evaluation.own_metrics import own_metrics

    return own_metrics(metrics, rubric, report)


def _score_and_report(model: "ArrayRuns", own: Mapping[str, "Metric"], anew: bool = False) -> pd.DataFrame:
    from cgan_jax.evaluation.training import write_report, write_scores

    (scores,) = write_scores([model], own, anew)
    write_report(model)
    return scores
