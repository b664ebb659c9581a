"""Workdirs as variants that can be compared, or a refusal."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cgan_jax.config import Config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import SCORE_COLUMNS
from cgan_jax.readers.reading import READING_FIELDS
from cgan_jax.records.days import JUDGING_FOLDS
from cgan_jax.storage.workdir import Workdir

_NOT_SETTINGS = ("train.runs", "train.seed", "train.chunk", "train.batching")


class Variant(NamedTuple):
    workdir: Workdir
    runs: pd.DataFrame  # a row of scores for each seed
    epochs: pd.DataFrame  # of the healthy runs, numbered by seed


def run_scores(config: Config, scores: pd.DataFrame) -> pd.DataFrame:
    """A row for every run. One that diverged has no scores."""
    runs = pd.DataFrame({"run": range(config.train.runs)})
    runs["seed"] = config.train.seed + runs["run"]
    runs["fold"] = runs["seed"] % (config.data.folds or JUDGING_FOLDS)
    own = scores[scores["source"] == "synthetic"].astype({"run": int})
    runs["diverged"] = ~runs["run"].isin(own["run"])
    return runs.merge(own[["run", *METRICS]], "left", on="run").astype(dict.fromkeys(METRICS, float))


def read_variants(paths: Sequence[str | PathLike[str]]) -> dict[str, Variant]:
    """Equal settings with a seed in common are one variant, so that no run counts twice."""
    workdirs = [workdir for path in paths for workdir in _workdirs(Path(path))]
    names = [workdir.path.name for workdir in workdirs]
    variants: dict[str, Variant] = {}
    for workdir in workdirs:
        _check_comparable(workdirs[0], workdir)
        new = _read(workdir)
        twins = [name for name, old in variants.items() if _overlap(old, new)]
        for old in map(variants.pop, twins):
            runs = pd.concat([old.runs, new.runs], ignore_index=True).drop_duplicates("seed")
            new = Variant(old.workdir, runs, pd.concat([old.epochs, new.epochs]).drop_duplicates(["run", "epoch"]))
        name = workdir.path.name if names.count(workdir.path.name) == 1 else "/".join(workdir.path.parts[-2:])
        variants[twins[0] if twins else str(workdir.path) if name in variants else name] = new

    if not (folds := set.intersection(*(set(variant.runs["fold"]) for variant in variants.values()))):
        raise UserError("The variants were judged on different weeks. Train each with at least as many runs as folds.")
    return {name: v._replace(runs=v.runs[v.runs["fold"].isin(folds)]) for name, v in variants.items()}


def _workdirs(path: Path) -> list[Workdir]:
    if (
        found := [Workdir(path)]
        if Workdir(path).exists
        else [Workdir(p.parent) for p in sorted(path.glob("*/config.json"))]
    ):
        return found
    raise UserError(f"{path} is neither a workdir nor a study. Give folders that `train` or `study` made.")


def _check_comparable(first: Workdir, other: Workdir) -> None:
    if any(first.fingerprint[name] != other.fingerprint[name] for name in ("hours", "network")):
        raise UserError(f"{first.path} and {other.path} were trained on different data, so they cannot be compared.")
    if (a := first.config.data.folds) != (b := other.config.data.folds):
        raise UserError(
            f"{first.path} and {other.path} held out different weeks (data.folds {a} and {b}). "
            f"Train both with --config.data.folds={max(a, b)}."
        )


def _read(workdir: Workdir) -> Variant:
    train = workdir.config.train
    epochs = workdir.read_table("epochs", ["run", "epoch", "loss_g", "loss_d", "rmse"])
    scores = workdir.read_table("scores", SCORE_COLUMNS)
    if len(epochs) != train.runs * train.epochs or (scores["epoch"].dropna() != train.epochs).any():
        raise UserError(f"Training in {workdir.path} has not finished. Run the same command again to resume it.")
    healthy = epochs[epochs["run"].isin(scores["run"])]
    return Variant(workdir, run_scores(workdir.config, scores), healthy.assign(run=healthy["run"] + train.seed))


def _overlap(a: Variant, b: Variant) -> bool:
    mine, theirs = a.workdir.config.flat(), b.workdir.config.flat()
    # Flags for reading cannot matter here, since the hours that were read are the same.
    settings = [name for name in mine if name not in _NOT_SETTINGS and name not in READING_FIELDS]
    return all(mine[name] == theirs[name] for name in settings) and a.runs["seed"].isin(b.runs["seed"]).any()
