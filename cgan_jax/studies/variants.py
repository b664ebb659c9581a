"""Workdirs and other tools' scores as variants that can be compared, or a refusal. No model is built."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.config import Config
from cgan_jax.data.days import JUDGING_FOLDS
from cgan_jax.data.names import key, pollutant_name
from cgan_jax.data.readers.reading import READING_FIELDS
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.evaluation.folds import FoldsFolder
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import SCORING, read_scores
from cgan_jax.training.workdir import Workdir, unfinished

_NOT_SETTINGS = {"train.runs", "train.seed", "train.chunk", "train.batching"}


class Variant(NamedTuple):
    path: Path
    recipe: dict[str, Any]  # equal for variants whose runs of one seed are the same run
    runs: pd.DataFrame  # a row of scores for each seed
    epochs: pd.DataFrame  # of the healthy runs, numbered by seed
    held_out: bool
    own_weeks: bool  # whether each fold was tested on weeks of its own
    outdated: bool  # scored by an earlier release


def distances(values: pd.Series, metric: str) -> pd.Series:
    """From the ideal. An unbiased distance can fall below zero, which is no further from it."""
    ideal = METRICS[metric].ideal
    return values if ideal == 0 and metric != "persistence" else (values - ideal).abs()


def run_scores(config: Config, scores: pd.DataFrame) -> pd.DataFrame:
    """A row for every run. One that diverged has no scores, and one of several pollutants has its worst."""
    runs = pd.DataFrame({"run": range(config.train.runs)})
    runs["seed"] = config.train.seed + runs["run"]
    runs["fold"] = runs["seed"] % (config.data.folds or JUDGING_FOLDS)
    worst = _worst(scores)
    runs["diverged"] = ~runs["run"].isin(worst.index)
    return runs.join(worst, on="run")


def _worst(scores: pd.DataFrame) -> pd.DataFrame:
    """By run, each metric at the pollutant where it is furthest from the ideal. A mean would let errors cancel."""
    own = scores[scores["source"] == "synthetic"].astype({"run": int})
    ordered = {name: own.loc[distances(own[name], name).sort_values().index] for name in METRICS}
    return pd.DataFrame({name: rows.groupby("run")[name].last() for name, rows in ordered.items()})


def read_variants(paths: Sequence[str | PathLike[str]], pollutant: str | None = None) -> dict[str, Variant]:
    """By name. Equal settings with a seed in common are one variant, so that no run counts twice."""
    folders = [folder for path in paths for folder in _folders(Path(path).expanduser().absolute())]
    if not folders:
        raise UserError("There is nothing to compare. Give folders that `train`, `study` or `folds` made.")
    for folder in folders:
        _check_comparable(folders[0], folder)
    variants: dict[str, Variant] = {}
    for folder in folders:
        new = _read_workdir(folder, pollutant) if isinstance(folder, Workdir) else _read_tool(folder, pollutant)
        twins = [name for name, old in variants.items() if _overlap(old, new)]
        for name in twins:
            new = _merged(variants.pop(name), new)
        variants[twins[0] if twins else _name(folder.path, [each.path for each in folders])] = new

    folds = set.intersection(*(set(variant.runs["fold"]) for variant in variants.values()))
    if not folds:
        raise UserError("The variants were judged on different weeks. Train each with at least as many runs as folds.")
    return {name: each._replace(runs=each.runs[each.runs["fold"].isin(folds)]) for name, each in variants.items()}


def _folders(path: Path) -> list[Workdir | FoldsFolder]:
    for folder in (Workdir(path), FoldsFolder(path)):
        if folder.exists:
            return [folder]
    if study := sorted(path.glob("*/config.json")):
        return [Workdir(config.parent) for config in study]
    raise UserError(f"{path} is neither a workdir nor a study. Give folders that `train`, `study` or `folds` made.")


def _name(path: Path, paths: list[Path]) -> str:
    """The last part of a path, or as much more as tells it from the others."""
    for count in (1, 2):
        if not any(other != path and other.parts[-count:] == path.parts[-count:] for other in paths):
            return "/".join(path.parts[-count:])
    return str(path)


def _terms(folder: Workdir | FoldsFolder) -> tuple[Mapping[str, Any], int]:
    """The fingerprint of the data, and the number of folds."""
    if isinstance(folder, Workdir):
        return folder.fingerprint, folder.config.data.folds
    facts = folder.read_facts()
    return facts["data"], facts["folds"]


def _check_comparable(first: Workdir | FoldsFolder, other: Workdir | FoldsFolder) -> None:
    (data, folds), (other_data, other_folds) = _terms(first), _terms(other)
    if any(data.get(name) != other_data.get(name) for name in ("hours", "network")):
        raise UserError(f"{first.path} and {other.path} were trained on different data, so they cannot be compared.")
    if folds != other_folds:
        raise UserError(
            f"{first.path} and {other.path} held out different weeks ({folds} and {other_folds} folds). "
            "Train both with ",
            Setting("data.folds", max(folds, other_folds)),
            ".",
        )


def _read_workdir(workdir: Workdir, pollutant: str | None) -> Variant:
    config, train = workdir.config, workdir.config.train
    epochs = workdir.read_table("epochs")
    with workdir.reading("scores.csv") as path:
        scores = read_scores(path)
    if len(epochs) != train.runs * train.epochs or (scores["epoch"].dropna() != train.epochs).any():
        raise unfinished(workdir.path)
    # A run whose rows were lost must not pass for one that diverged.
    rows = scores["run"].value_counts()
    for run in range(train.runs):
        if rows.get(run, 0) != workdir.job.pollutants and not (workdir.read_run(run) or {}).get("diverged"):
            raise UserError(f"{path} lacks run {run}. Run `evaluate` on that workdir to remake it.")

    healthy = epochs[epochs["run"].isin(rows.index)]
    # Flags for reading cannot matter here, since the hours that were read are the same.
    recipe = {name: value for name, value in config.flat().items() if name not in _NOT_SETTINGS | READING_FIELDS}
    return Variant(
        workdir.path,
        recipe=recipe | {"code": workdir.job.code, "covariates": workdir.fingerprint.get("covariates")},
        runs=run_scores(config, _of_pollutant(scores, pollutant)),
        epochs=healthy.assign(run=healthy["run"] + train.seed),
        held_out=bool(scores["held_out"].all()),
        own_weeks=bool(scores["own_weeks"].all()),
        outdated=bool((scores["scoring"] != SCORING).any()),
    )


def _read_tool(folder: FoldsFolder, pollutant: str | None) -> Variant:
    way_out = ("Score it with `evaluate`, giving its workdir and ", Setting("synthetic", str(folder.path)), ".")
    try:
        scores = read_scores(folder.scores)
    except (OSError, ValueError, LookupError) as error:
        raise UserError(f"{folder.path} has no whole scores.csv. ", *way_out) from error
    own = _of_pollutant(scores[scores["source"] == "synthetic"], pollutant)
    # The baselines' rows come last, so they show that no run's row was cut off.
    if (scores["source"] == "synthetic").all():
        raise UserError(f"{folder.scores} is cut short. ", *way_out)
    runs = own[["run", "fold"]].drop_duplicates().astype(int).assign(seed=lambda table: table["run"], diverged=False)
    return Variant(
        folder.path,
        recipe={"scores": own.to_csv()},
        runs=runs[["run", "seed", "fold", "diverged"]].join(_worst(own), on="run"),
        epochs=pd.DataFrame(columns=["run", "epoch"]),
        held_out=bool(scores["held_out"].all()),
        own_weeks=bool(scores["own_weeks"].all()),
        outdated=bool((scores["scoring"] != SCORING).any()),
    )


def _of_pollutant(scores: pd.DataFrame, pollutant: str | None) -> pd.DataFrame:
    names = [name for name in scores["pollutant"].unique() if name]  # the first release named none
    if pollutant is None or not names:
        return scores
    chosen = scores[scores["pollutant"].map(key) == key(pollutant_name(pollutant))]
    if chosen.empty:
        raise UserError(Setting("pollutant"), f" must be one of {listing(names)}, not {pollutant}.")
    return chosen


def _overlap(a: Variant, b: Variant) -> bool:
    return a.recipe == b.recipe and a.runs["seed"].isin(b.runs["seed"]).any()


def _merged(old: Variant, new: Variant) -> Variant:
    """A run that both have comes from the one with today's metrics."""
    first, second = sorted([old, new], key=lambda variant: variant.outdated)
    runs = pd.concat([first.runs, second.runs], ignore_index=True).drop_duplicates("seed")
    epochs = pd.concat([first.epochs, second.epochs]).drop_duplicates(["run", "epoch"])
    return first._replace(
        runs=runs, epochs=epochs, outdated=first.outdated or (second.outdated and len(runs) > len(first.runs))
    )
