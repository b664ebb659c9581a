"""`study`: every combination of some settings, with many seeds each, trained and scored as one batch."""

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.air.readers.reading import READING_FIELDS
from cgan_jax.air.record import Record
from cgan_jax.arrays import Arrays
from cgan_jax.config import Config, GivenClass
from cgan_jax.errors import Setting, UserError
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.own_metrics import OwnMetrics, own_metrics
from cgan_jax.evaluation.results import stored_scores, write_results
from cgan_jax.methods.plugins import method_for, no_use_for, unused_settings
from cgan_jax.studies.slurm import Slurm
from cgan_jax.studies.variants import run_scores
from cgan_jax.training.arrays import model_in
from cgan_jax.training.chunks import plan, train_chunks
from cgan_jax.training.devices import local_chunk
from cgan_jax.training.jobs import Claim, Recipe, checked_job, claimed, prepare_dataset, read_dataset, recipe_for
from cgan_jax.training.progress import Callback
from cgan_jax.training.workdir import Workdir

MAX_VARIANTS = 200
MAX_RUNS = 20_000
# Variants must share their record and their held-out weeks, or they could not be compared.
FIXED = READING_FIELDS | {"data.folds", "train.runs", "train.chunk"}
log = logging.getLogger("cgan_jax")


def study(
    data: Any = None,
    config: Recipe = None,
    *,
    vary: Mapping[str, Sequence[Any]],
    workdir: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    slurm: Slurm | None = None,
    progress: Callback | None = None,
    overwrite: bool = False,
    metrics: OwnMetrics = (),
) -> pd.DataFrame:
    """Train and score every combination of some settings, each with the same seeds and folds.

    The same call resumes, and more seeds, epochs or values add only what is missing. `compare` then takes `workdir`.

    Args:
        data: As for `fit`.
        config: As for `fit`.
        vary: Fields with their values, as in `{"train.learning_rate": [1e-3, 2e-3]}`. Every combination is a variant.
        workdir: Gets a workdir for each variant.
        overrides: Fields to change for all variants.
        slurm: Train on a cluster, and not here.
        progress: Called with a `Progress` after every epoch that is trained here.
        overwrite: Also replace tables, pages and figures that were changed since they were written.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        A DataFrame with a row of settings and scores for each run.
    """
    own = own_metrics(metrics)
    dataset, base = read_dataset(data, config, overrides)
    variants = _variants(base, vary, lambda values: recipe_for(dataset, config, {**(overrides or {}), **values}))
    check_is_parent(Path(workdir))
    folders = {name: Workdir(Path(workdir, name), overwrite) for name in variants}
    if not all(folder.has_trained for folder in folders.values()):  # what an earlier release has begun may go on
        _check_used(vary, list(variants.values()), dataset)
    one_of_each = {each.data: each for each in variants.values()}
    prepared = {options: prepare_dataset(dataset, each) for options, each in one_of_each.items()}
    claims = {
        name: Claim(folders[name], checked_job(each, prepared[each.data]), prepared[each.data])
        for name, each in variants.items()
    }
    log.info("%d runs: %d variants by %d seeds", len(variants) * base.train.runs, len(variants), base.train.runs)
    for note in dataset.notes:
        log.info("%s", note)
    with claimed(list(claims.values())):
        train_together(list(folders.values()), Path(workdir), slurm, progress)
        tables = score_each(claims.values(), own)
    rows = []
    for (name, each), scores in zip(variants.items(), tables, strict=True):
        settings = {"variant": name} | {field: each.flat()[field] for field in vary}
        rows.append(pd.DataFrame([settings]).merge(run_scores(each, scores), how="cross"))
    return pd.concat(rows, ignore_index=True)


def _check_used(fields: Iterable[str], configs: Sequence[Config], data: Record | Arrays) -> None:
    """A field that no variant's method uses would give the same runs under several names."""
    unused = set.intersection(*(unused_settings(method_for(data, config), data) for config in configs))
    if ignored := sorted(unused.intersection(fields)):
        raise no_use_for(ignored[0], data, configs[0])


def _variants(
    base: Config, vary: Mapping[str, Sequence[Any]], config_with: Callable[[dict[str, Any]], Config]
) -> dict[str, Config]:
    """Named by their values, so that 1e-4 and 0.0001 are one."""
    if not vary:
        raise UserError("A study needs something to vary. Give ", Setting("vary"), " a field with a list of values.")
    for field, values in vary.items():
        base.override({field: base.flat().get(field)})  # refuses an unknown field
        if isinstance(values, str) or not isinstance(values, Sized) or not len(values) or "" in list(values):
            raise UserError("In ", Setting("vary"), f", {field} needs a list of values with none empty.")
        classes = {value for value in values if isinstance(value, type)}
        if len(set(map(GivenClass.of, classes))) < len(classes):
            raise UserError("In ", Setting("vary"), f", {field} has two classes of one name. Give each its own.")
        if field in FIXED:
            raise UserError(f"{field} must be the same for all variants. Set it with ", Setting(field), ".")
    count = math.prod(map(len, vary.values()))
    if count > MAX_VARIANTS or count * base.train.runs > MAX_RUNS:
        raise UserError(
            f"{count:,} variants by {base.train.runs:,} seeds are past the limit of {MAX_VARIANTS} variants and "
            f"{MAX_RUNS:,} runs. Split the study."
        )
    configs = [config_with(dict(zip(vary, values, strict=True))) for values in itertools.product(*vary.values())]
    variants = {",".join(f"{field}={each.flat()[field]}" for field in sorted(vary)): each for each in configs}
    if unfit := [name for name in variants if "/" in name or "\\" in name]:
        raise UserError(f"The variant {unfit[0]} names a folder, so its values may hold no slash.")
    return variants


def check_is_parent(folder: Path) -> None:
    if Workdir(folder).exists:
        raise UserError(f"{folder} is the workdir of one training. Give these trainings a folder of their own.")


def train_together(workdirs: Sequence[Workdir], folder: Path, slurm: Slurm | None, progress: Callback | None) -> None:
    """Train what the workdirs still lack. The caller has claimed them."""
    chunks = plan(workdirs, slurm.chunk_size if slurm else local_chunk)
    log.info("%d runs to train, in %d chunks", sum(len(chunk.runs) for chunk in chunks), len(chunks))
    if shared := sum(len(twins) for chunk in chunks for twins in chunk.twins.values()):
        log.info("%d more runs differ from those only in how they sample, and share their training", shared)
    if slurm:
        slurm.train(chunks, folder.expanduser() / "slurm")
    else:
        train_chunks(chunks, progress)


def score_each(claims: Iterable[Claim], own: Mapping[str, Metric]) -> list[pd.DataFrame]:
    """Write each workdir's scores, and return them."""
    log.info("Evaluating")
    tables = []
    baselines: dict[tuple, pd.DataFrame] = {}  # workdirs with the same days share them
    for workdir, job, _ in claims:
        model = model_in(workdir)
        days = job.config.data, job.fingerprint["hours"]
        scores = write_results(model, pd.concat([stored_scores(model), baselines.get(days)]), own).scores
        baselines[days] = scores[scores["source"] != "synthetic"]
        tables.append(scores)
    return tables
