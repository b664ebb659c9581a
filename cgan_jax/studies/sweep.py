"""`study`: every combination of some settings, with many seeds each, trained as one batch."""

import itertools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.config import Config, DataConfig, load_config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.results import stored_scores, write_results
from cgan_jax.pipeline import as_record, claimed, prepare
from cgan_jax.readers.reading import READING_FIELDS, Source
from cgan_jax.records.record import Record
from cgan_jax.sampling.model import Model
from cgan_jax.storage.workdir import Workdir
from cgan_jax.studies.slurm import Slurm
from cgan_jax.studies.variants import run_scores
from cgan_jax.training.chunks import Progress, plan, train_chunks

MAX_VARIANTS, MAX_RUNS = 200, 20_000
# Variants must share their record and their held-out weeks, or they could not be compared.
FIXED = READING_FIELDS | {"data.folds", "train.runs", "train.chunk"}
log = logging.getLogger("cgan_jax")


def study(
    data: Record | Source | None = None,
    config: Config | str | Path | None = None,
    *,
    vary: Mapping[str, Sequence[Any]],
    workdir: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    slurm: Slurm | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> pd.DataFrame:
    """Train what `workdir` still lacks, and return a row of settings and scores for each run.

    `vary` maps fields to their values, as in `{"train.learning_rate": [1e-3, 2e-3]}`.
    """
    base = load_config(config).override(overrides or {})
    variants = _variants(base, vary)
    if Workdir(workdir).exists:
        raise UserError(f"{workdir} is the workdir of one training. Give the study a folder of its own.")
    log.info("%d runs: %d variants by %d seeds", len(variants) * base.train.runs, len(variants), base.train.runs)
    record = as_record(data, base)
    records = {each.data: each for each in variants.values()}
    prepared = {options: prepare(record, each) for options, each in records.items()}
    folders = {name: Workdir(Path(workdir, name)) for name in variants}

    tables = []
    baselines: dict[DataConfig, pd.DataFrame] = {}  # variants with the same days share them
    with claimed([(folders[name], each, prepared[each.data]) for name, each in variants.items()]):
        chunks = plan(list(folders.values()))
        log.info("%d runs to train, in %d chunks", sum(len(chunk.tasks) for chunk in chunks), len(chunks))
        if slurm:
            slurm.train(chunks, Path(workdir, "slurm"))
        else:
            train_chunks(chunks, progress)
        log.info("Evaluating")
        for name, each in variants.items():
            model = Model(folders[name])
            known = pd.concat([stored_scores(model), baselines.get(each.data)]).drop_duplicates(
                ["source", "run", "fold"]
            )
            scores = write_results(model, known).scores
            baselines[each.data] = scores[scores["source"] != "synthetic"]
            settings = {"variant": name} | {field: each.flat()[field] for field in vary}
            tables.append(pd.DataFrame([settings]).merge(run_scores(each, scores), how="cross"))
    return pd.concat(tables, ignore_index=True)


def _variants(base: Config, vary: Mapping[str, Sequence[Any]]) -> dict[str, Config]:
    """Named by their values, so that 1e-4 and 0.0001 are one."""
    if not vary:
        raise UserError("A study needs something to vary, such as --vary=train.learning_rate=1e-3,2e-3.")
    for field, values in vary.items():
        base.override({field: base.flat().get(field)})  # refuses an unknown field
        if isinstance(values, str) or not len(values) or "" in list(values):
            raise UserError(f"{field} needs a list of values with none empty, as in --vary={field}=A,B.")
        if field in FIXED:
            raise UserError(f"{field} must be the same for all variants. Set it with --config.{field}.")
    count = math.prod(map(len, vary.values()))
    if count > MAX_VARIANTS or count * base.train.runs > MAX_RUNS:
        raise UserError(
            f"{count:,} variants by {base.train.runs:,} seeds are past the limit of {MAX_VARIANTS} variants and "
            f"{MAX_RUNS:,} runs. Split the study."
        )
    configs = [base.override(dict(zip(vary, values, strict=True))) for values in itertools.product(*vary.values())]
    return {",".join(f"{field}={each.flat()[field]}" for field in sorted(vary)): each for each in configs}
