"""Workdirs and other tools' scores as variants that can be compared, or a refusal. No model is built."""

import json
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd

from cgan_jax.arrays import DIGEST
from cgan_jax.config import READING_FIELDS, Config
from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation.scores import SCORING, Rubric, last_epoch, of_worst_channels
from cgan_jax.workdir import FREE, Workdir, unfinished

FACTS = "folds.json"  # marks the folder of another tool's output
_NOT_SETTINGS = {"train.runs", "train.seed", "train.batching", *FREE, *READING_FIELDS}


class Variant(NamedTuple):
    """Its tables number each run by its seed."""

    path: Path
    recipe: dict[str, Any]  # equal for variants whose runs of one seed are the same run
    runs: pd.DataFrame  # each one's number in its workdir, seed and fold
    scores: pd.DataFrame
    epochs: pd.DataFrame  # of the healthy runs
    weights: str | None = None  # a digest of its first run's

    @property
    def outdated(self) -> bool:
        return bool((self.scores["scoring"] != SCORING).any())


def seeds_of(config: Config) -> pd.DataFrame:
    """A row for every run, with its seed and the fold that it is judged on."""
    seeds = range(config.train.seed, config.train.seed + config.train.runs)
    return pd.DataFrame({"run": range(len(seeds)), "seed": seeds, "fold": map(config.data.judged_fold, seeds)})


def run_scores(runs: pd.DataFrame, scores: pd.DataFrame, rubric: Rubric, by: str = "run") -> pd.DataFrame:
    """`runs` with their scores at the last epoch. One that diverged has none."""
    ours = last_epoch(scores[scores["source"] == "synthetic"]).astype({"run": int})
    worst = of_worst_channels(ours, rubric.metrics_in(ours), ["run"])
    return runs.assign(diverged=~runs[by].isin(ours["run"])).join(worst, on=by)


def read_facts(folder: Path) -> dict[str, Any]:
    """The number of `folds`, and the fingerprint of the `data`, of a workdir or of another tool's folder."""
    if (workdir := Workdir(folder)).exists:
        return {"folds": workdir.config.data.folds, "data": workdir.fingerprint}
    try:
        facts = json.loads((folder / FACTS).read_text("utf-8"))
        return {"folds": int(facts["folds"]), "data": dict(facts["data"])}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UserError(
            f"{folder / FACTS} is missing or damaged. Give a folder that `cgan-jax folds` wrote."
        ) from error


def comparable_folders(paths: Sequence[str | PathLike[str]]) -> list[Path]:
    """With each study's variants in its place."""
    folders = [folder for path in paths for folder in _folders(Path(path).expanduser().absolute())]
    if not folders:
        raise UserError("There is nothing to compare. Give folders that `train`, `study` or `folds` made.")
    first = read_facts(folders[0])
    for folder, facts in zip(folders, map(read_facts, folders), strict=True):
        if any(first["data"].get(name) != facts["data"].get(name) for name in (DIGEST, "network")):
            raise UserError(f"{folders[0]} and {folder} were trained on different data, so they cannot be compared.")
        if first["folds"] != facts["folds"]:
            raise UserError(
                f"{folders[0]} and {folder} held out different data ({first['folds']} and {facts['folds']} folds). "
                f"Train both with `data.folds={max(first['folds'], facts['folds'])}`."
            )
    return folders


def _folders(path: Path) -> list[Path]:
    if Workdir(path).exists or (path / FACTS).is_file():
        return [path]
    if study := [config.parent for config in path.glob("*/config.json")]:
        return sorted(study, key=lambda folder: _by_value(folder.name))
    raise UserError(f"{path} is neither a workdir nor a study. Give folders that `train`, `study` or `folds` made.")


def read_variants(
    folders: list[Path], rubric: Rubric, channel: str | None, labels: Mapping[str, str]
) -> dict[str, Variant]:
    """By label or name, on the folds that all have. Equal settings with a seed in common are one variant."""
    variants: dict[str, Variant] = {}
    for folder in folders:
        new = _read_workdir(Workdir(folder), rubric) if Workdir(folder).exists else _read_tool(folder, rubric)
        new = new._replace(scores=_of_channel(new.scores, channel))
        twins = [name for name, old in variants.items() if _overlap(old, new)]
        for name in twins:
            new = _merged(variants.pop(name), new)
        variants[twins[0] if twins else _name(folder, folders)] = new

    folds = set.intersection(*(set(variant.runs["fold"]) for variant in variants.values()))
    if not folds:
        raise UserError("The variants were judged on different folds. Train each with at least as many runs as folds.")
    return {
        label: each._replace(
            runs=each.runs[each.runs["fold"].isin(folds)], scores=each.scores[each.scores["fold"].isin(folds)]
        )
        for label, each in zip(_labels(variants, labels, rubric), variants.values(), strict=True)
    }


def _labels(variants: Mapping[str, Variant], given: Mapping[str, str], rubric: Rubric) -> list[str]:
    by_path = {variant.path.resolve(): name for name, variant in variants.items()}
    labels = {name: name for name in variants}
    for variant, label in given.items():
        name = variant if variant in variants else by_path.get(Path(variant).expanduser().resolve())
        if name is None:
            raise UserError(f"`labels` names {variant}, and the variants are {listing(variants)}.")
        labels[name] = str(label)
    shown = [*labels.values(), *rubric.baselines.values()]
    if twice := [label for label in shown if shown.count(label) > 1]:
        raise UserError(f"Two rows would be called {twice[0]}. Give each its own label with `labels`.")
    return list(labels.values())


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


def _read_workdir(workdir: Workdir, rubric: Rubric) -> Variant:
    config, train = workdir.config, workdir.config.train
    epochs = workdir.read_table("epochs")
    with workdir.reading("scores.csv") as path:
        scores = rubric.read(path)
    final = last_epoch(scores)
    if len(epochs) != train.runs * train.epochs or (final["epoch"].dropna() != train.epochs).any():
        raise unfinished(workdir.path)
    # A run whose rows were lost must not pass for one that diverged.
    rows = final["run"].value_counts()
    for run in range(train.runs):
        if rows.get(run, 0) != workdir.job.channels and not (workdir.read_run(run) or {}).get("diverged"):
            raise UserError(f"{path} lacks run {run}. Run `evaluate` on that workdir to remake it.")
    if not config.data.folds and (scores["scoring"] < 4).any():
        raise UserError(f"An earlier release judged each run of {workdir.path} on other data. Run `evaluate` on it.")

    # Flags for reading cannot matter here, since the data that were read are the same.
    recipe = {name: value for name, value in config.flat().items() if name not in _NOT_SETTINGS}
    recipe |= {"code": workdir.job.code, "data": workdir.fingerprint}
    weights = {name: array for name, array in (workdir.read_run(0) or {}).items() if name.startswith("weights/")}
    healthy = epochs[epochs["run"].isin(rows.index)]
    scores, healthy = (table.assign(run=table["run"] + train.seed) for table in (scores, healthy))
    return Variant(workdir.path, recipe, seeds_of(config), scores, healthy, joblib.hash(weights) if 0 in rows else None)


def _read_tool(folder: Path, rubric: Rubric) -> Variant:
    way_out = f"Score it with `evaluate`, giving its workdir and `synthetic={str(folder)!r}`."
    try:
        scores = rubric.read(folder / "scores.csv")
    except (OSError, ValueError, LookupError) as error:
        raise UserError(f"{folder} has no whole scores.csv. {way_out}") from error
    # The baselines' rows come last, so they show that no run's row was cut off.
    if (is_ours := scores["source"] == "synthetic").all():
        raise UserError(f"{folder / 'scores.csv'} is cut short. {way_out}")
    runs = scores.loc[is_ours, ["run", "run", "fold"]].set_axis(["run", "seed", "fold"], axis=1).drop_duplicates()
    return Variant(
        folder, {"scores": scores.to_csv()}, runs.astype(int), scores, pd.DataFrame(columns=["run", "epoch"])
    )


def _of_channel(scores: pd.DataFrame, channel: str | None) -> pd.DataFrame:
    def key(name: str) -> str:
        return re.sub(r"[\W_]", "", name).lower()

    names = [name for name in scores["channel"].unique() if name]  # the first release named none
    if channel is None or not names:
        return scores
    chosen = scores[scores["channel"].map(key) == key(channel)]
    if chosen.empty:
        raise UserError(f"There is no {channel} to compare by. Choose from {listing(names)}.")
    return chosen


def _overlap(a: Variant, b: Variant) -> bool:
    return a.recipe == b.recipe and a.runs["seed"].isin(b.runs["seed"]).any()


def _merged(old: Variant, new: Variant) -> Variant:
    """A run that both have comes from the one with today's metrics."""
    first, second = sorted([old, new], key=lambda variant: variant.outdated)
    runs = pd.concat([first.runs, second.runs], ignore_index=True).drop_duplicates("seed")
    more = second.scores[~second.scores["run"].isin(first.runs["seed"])]
    scores = pd.concat([first.scores, more], ignore_index=True)
    return first._replace(
        runs=runs,
        scores=scores.drop_duplicates(["source", "run", "epoch", "fold", "channel"]),
        epochs=pd.concat([first.epochs, second.epochs]).drop_duplicates(["run", "epoch"]),
    )
