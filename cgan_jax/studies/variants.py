"""Workdirs and other tools' scores as variants that can be compared, or a refusal. No model is built."""

import math
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.days import JUDGING_FOLDS
from cgan_jax.air.names import key, pollutant_name
from cgan_jax.air.readers.reading import READING_FIELDS
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.outside import FoldsFolder
from cgan_jax.evaluation.scores import SCORING, metrics_in, of_arrays, own_metrics_in, read_scores
from cgan_jax.evaluation.tables import SKILL_SOURCES, SOURCES
from cgan_jax.evaluation.verdict import worded
from cgan_jax.training.workdir import Workdir, unfinished

_NOT_SETTINGS = {"train.runs", "train.seed", "train.chunk", "train.batching"}
BASELINE_LABELS = {source: label for source, label in (SOURCES | SKILL_SOURCES).items() if source != "synthetic"}


class Variant(NamedTuple):
    path: Path
    recipe: dict[str, Any]  # equal for variants whose runs of one seed are the same run
    runs: pd.DataFrame  # a row of scores for each seed
    epochs: pd.DataFrame  # of the healthy runs, numbered by seed
    baselines: pd.DataFrame  # a row of scores for each baseline and fold
    own_metrics: dict[str, Metric]
    held_out: bool
    own_weeks: bool  # whether each fold was tested on weeks of its own
    outdated: bool  # scored by an earlier release
    of_arrays: bool

    @classmethod
    def of(
        cls, path: Path, recipe: dict[str, Any], runs: pd.DataFrame, epochs: pd.DataFrame, scores: pd.DataFrame
    ) -> "Variant":
        baselines = _worst(scores[scores["source"] != "synthetic"], ["source", "fold"]).reset_index()
        labels = {source: worded(label, of_arrays(scores)) for source, label in BASELINE_LABELS.items()}
        order = {source: place for place, source in enumerate(labels)}
        baselines = baselines.sort_values("source", key=lambda sources: sources.map(order), kind="stable")
        return cls(
            path,
            recipe,
            runs,
            epochs,
            baselines=baselines.assign(variant=baselines["source"].map(labels), diverged=False),
            own_metrics=own_metrics_in(scores),
            held_out=bool(scores["held_out"].all()),
            own_weeks=bool(scores["own_weeks"].all()),
            outdated=bool((scores["scoring"] != SCORING).any()),
            of_arrays=of_arrays(scores),
        )


def seeds_of(config: Config) -> pd.DataFrame:
    """A row for every run, with its seed and the fold that it is judged on."""
    runs = pd.DataFrame({"run": range(config.train.runs)})
    runs["seed"] = config.train.seed + runs["run"]
    runs["fold"] = runs["seed"] % (config.data.folds or JUDGING_FOLDS)
    return runs


def run_scores(config: Config, scores: pd.DataFrame) -> pd.DataFrame:
    """A row for every run. One that diverged has no scores, and one of several pollutants has its worst."""
    runs = seeds_of(config)
    worst = _worst(scores[scores["source"] == "synthetic"].astype({"run": int}), ["run"])
    runs["diverged"] = ~runs["run"].isin(worst.index)
    return runs.join(worst, on="run")


def _worst(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each metric at the pollutant where it is furthest from the ideal. A mean would let errors cancel."""
    columns = {}
    for name, metric in metrics_in(scores).items():
        ordered = scores.loc[metric.distance(scores[name]).sort_values().index].groupby(keys)[name]
        columns[name] = ordered.mean() if math.isnan(metric.ideal) else ordered.last()
    table = pd.DataFrame(columns)
    return table.dropna(axis=1, how="all") if of_arrays(scores) else table


def read_variants(
    paths: Sequence[str | PathLike[str]], pollutant: str | None, labels: Mapping[str, str]
) -> dict[str, Variant]:
    """By label or name. Equal settings with a seed in common are one variant, so that no run counts twice."""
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
    return {
        label: each._replace(
            runs=each.runs[each.runs["fold"].isin(folds)], baselines=each.baselines[each.baselines["fold"].isin(folds)]
        )
        for label, each in zip(_labels(variants, labels), variants.values(), strict=True)
    }


def _labels(variants: Mapping[str, Variant], given: Mapping[str, str]) -> list[str]:
    by_path = {variant.path.resolve(): name for name, variant in variants.items()}
    labels = {name: name for name in variants}
    for variant, label in given.items():
        name = variant if variant in variants else by_path.get(Path(variant).expanduser().resolve())
        if name is None:
            raise UserError(Setting("labels"), f" names {variant}, and the variants are {listing(variants)}.")
        labels[name] = str(label)
    shown = [*labels.values(), *{name for each in variants.values() for name in each.baselines["variant"]}]
    if twice := [label for label in shown if shown.count(label) > 1]:
        raise UserError(f"Two rows would be called {twice[0]}. Give each its own label with ", Setting("labels"), ".")
    return list(labels.values())


def _folders(path: Path) -> list[Workdir | FoldsFolder]:
    for folder in (Workdir(path), FoldsFolder(path)):
        if folder.exists:
            return [folder]
    if study := sorted(path.glob("*/config.json"), key=lambda config: _by_value(config.parent.name)):
        return [Workdir(config.parent) for config in study]
    raise UserError(f"{path} is neither a workdir nor a study. Give folders that `train`, `study` or `folds` made.")


def _by_value(name: str) -> list[str | float]:
    """A key that sorts width=64 before width=128."""
    parts = re.split(r"(?<==)(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)", name)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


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
    recipe |= {"code": workdir.job.code, "covariates": workdir.fingerprint.get("covariates")}
    chosen = _of_pollutant(scores, pollutant)
    epochs = healthy.assign(run=healthy["run"] + train.seed)
    return Variant.of(workdir.path, recipe, run_scores(config, chosen), epochs, chosen)


def _read_tool(folder: FoldsFolder, pollutant: str | None) -> Variant:
    way_out = ("Score it with `evaluate`, giving its workdir and ", Setting("synthetic", str(folder.path)), ".")
    try:
        scores = read_scores(folder.scores)
    except (OSError, ValueError, LookupError) as error:
        raise UserError(f"{folder.path} has no whole scores.csv. ", *way_out) from error
    # The baselines' rows come last, so they show that no run's row was cut off.
    if (scores["source"] == "synthetic").all():
        raise UserError(f"{folder.scores} is cut short. ", *way_out)
    chosen = _of_pollutant(scores, pollutant)
    own = chosen[chosen["source"] == "synthetic"].astype({"run": int})
    runs = own[["run", "fold"]].drop_duplicates().assign(seed=lambda table: table["run"], diverged=False)
    runs = runs[["run", "seed", "fold", "diverged"]].join(_worst(own, ["run"]), on="run")
    return Variant.of(folder.path, {"scores": own.to_csv()}, runs, pd.DataFrame(columns=["run", "epoch"]), chosen)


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
        runs=runs,
        epochs=epochs,
        baselines=pd.concat([first.baselines, second.baselines], ignore_index=True).drop_duplicates(["source", "fold"]),
        own_metrics=second.own_metrics | first.own_metrics,
        outdated=first.outdated or (second.outdated and len(runs) > len(first.runs)),
    )
