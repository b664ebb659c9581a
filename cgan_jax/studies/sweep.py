"""A study: every combination of some settings, with many seeds each, trained and scored as one batch."""

import itertools
import logging
import math
from collections.abc import Callable, Mapping, Sequence, Sized
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.config import READING_FIELDS, Config, GivenClass
from cgan_jax.errors import UserError
from cgan_jax.evaluation.own_metrics import OwnMetrics, own_metrics
from cgan_jax.evaluation.training import write_scores
from cgan_jax.jobs import Cluster, run_jobs
from cgan_jax.model import ArrayRuns
from cgan_jax.plugins import no_use_for
from cgan_jax.progress import Callback
from cgan_jax.studies.variants import run_scores, seeds_of
from cgan_jax.workdir import FREE, Workdir

MAX_VARIANTS = 200
MAX_RUNS = 20_000
# Variants must share their data and their folds, or they could not be compared.
FIXED = {*READING_FIELDS, *FREE, "data.folds", "data.fold", "train.runs"}
log = logging.getLogger("cgan_jax")


def sweep(
    model_with: Callable[[Mapping[str, Any]], ArrayRuns],
    vary: Mapping[str, Sequence[Any]],
    folder: Path,
    overwrite: bool,
    metrics: OwnMetrics,
    progress: Callback | None,
    cluster: Cluster | None,
) -> pd.DataFrame:
    """`model_with` gives the model with some fields changed. Returns a row of settings and scores for each run."""
    base = model_with({})
    own = own_metrics(metrics, base.rubric)
    _check_varied(base.config, vary)
    check_is_parent(folder)
    models = {}
    for values in itertools.product(*vary.values()):
        model = model_with(dict(zip(vary, values, strict=True)))
        name = ",".join(f"{field}={model.config.flat()[field]}" for field in sorted(vary))  # 1e-4 and 0.0001 are one
        if "/" in name or "\\" in name:
            raise UserError(f"The variant {name} names a folder, so its values may hold no slash.")
        model.workdir, models[name] = Workdir(folder / name, overwrite), model
    if not all(model.stored.has_trained for model in models.values()):  # what an earlier release has begun may go on
        _check_used(vary, list(models.values()))

    seeds = base.config.train.runs
    for line in (f"{len(models) * seeds} runs: {len(models)} variants by {seeds} seeds", *base.about[1:]):
        log.info("%s", line)
    tables = run_jobs(list(models.values()), progress, cluster, then=partial(write_scores, own=own))
    rows = []
    for (name, model), scores in zip(models.items(), tables, strict=True):
        settings = {"variant": name} | {field: model.config.flat()[field] for field in vary}
        rows.append(pd.DataFrame([settings]).merge(run_scores(seeds_of(model.config), scores, model.rubric), "cross"))
    return pd.concat(rows, ignore_index=True)


def _check_varied(base: Config, vary: Mapping[str, Sequence[Any]]) -> None:
    if not vary:
        raise UserError("A study needs something to vary. Give `vary` a field with a list of values.")
    for field, values in vary.items():
        base.override({field: base.flat().get(field)})  # refuses an unknown field
        if isinstance(values, str) or not isinstance(values, Sized) or not len(values) or "" in list(values):
            raise UserError(f"In `vary`, {field} needs a list of values with none empty.")
        classes = {value for value in values if hasattr(value, "__qualname__")}
        if len(set(map(GivenClass.of, classes))) < len(classes):
            raise UserError(f"In `vary`, {field} has two classes of one name. Give each its own.")
        if field in FIXED:
            raise UserError(f"{field} must be the same for all variants. Set it with `{field}`.")
    count = math.prod(map(len, vary.values()))
    if count > MAX_VARIANTS or count * base.train.runs > MAX_RUNS:
        raise UserError(
            f"{count:,} variants by {base.train.runs:,} seeds are past the limit of {MAX_VARIANTS} variants and "
            f"{MAX_RUNS:,} runs. Split the study."
        )


def _check_used(vary: Mapping[str, Any], models: Sequence[ArrayRuns]) -> None:
    """A field that no variant's method uses would give the same runs under several names."""
    for model in models:
        model.check_trainable()
    if ignored := sorted(set(vary).intersection(*(model.unused_settings() for model in models))):
        raise no_use_for(ignored[0], models[0].config)


def check_is_parent(folder: Path) -> None:
    if Workdir(folder).exists:
        raise UserError(f"{folder} is the workdir of one training. Give these trainings a folder of their own.")
