"""Scores and runs as tables of text, for the terminal and the report."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from cgan_jax.data.calendar import CLASS_NAMES
from cgan_jax.evaluation.metrics import METRICS, SKILL
from cgan_jax.evaluation.scores import CLASS_ENERGIES, summarise_scores
from cgan_jax.output.tables import number

SOURCES = {"synthetic": "Synthetic", "copula": "Gaussian copula", "resampled": "Days drawn again"}
SKILL_SOURCES = {"synthetic": "Synthetic", "boosted": "Boosted trees", "clock": "Clock alone"}


def with_interval(metric: str, mean: float, low: float, high: float) -> str:
    """Three digits of a value in the record's unit, and three decimals of a ratio or a share."""
    in_unit = metric.startswith(("energy", "crps"))
    like = max(abs(mean), abs(high) if math.isfinite(high) else 0) if in_unit else max(abs(mean) / 10, 0.1)
    interval = f" ({number(low, like)} to {number(high, like)})" if math.isfinite(low) else ""
    return number(mean, like) + interval


def _by_source(scores: pd.DataFrame, names: list[str], sources: dict[str, str]) -> pd.DataFrame:
    """Without the metrics that do not apply."""
    summary = summarise_scores(scores).dropna(subset="mean")
    cells = pd.Series({key: with_interval(key[1], *estimate) for key, estimate in summary.iterrows()}).unstack(0)
    table = cells.reindex(index=names, columns=list(sources)).dropna(subset="synthetic")
    return table.astype(object).fillna("n/a").rename(columns=sources)


def _with_ideals(table: pd.DataFrame) -> pd.DataFrame:
    table.insert(0, "Ideal", [f"{METRICS[name].ideal:g}" for name in table.index])
    return table.rename_axis("Metric").reset_index()


def scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    return _with_ideals(_by_source(scores, [name for name in METRICS if name not in SKILL], SOURCES))


def skill_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Empty without covariates."""
    return _with_ideals(_by_source(scores, SKILL, SKILL_SOURCES))


def with_meanings(table: pd.DataFrame) -> pd.DataFrame:
    """For a page, where each interval goes under its mean to make room."""
    return table.map(lambda cell: cell.replace(" (", "\n(")).assign(
        Meaning=[METRICS[name].meaning for name in table["Metric"]]
    )


def class_energy_table(scores: pd.DataFrame) -> pd.DataFrame:
    table = _by_source(scores, CLASS_ENERGIES, SOURCES)
    return table.rename(index=dict(zip(CLASS_ENERGIES, CLASS_NAMES, strict=True))).rename_axis("Class").reset_index()


def rmse_table(rmse: pd.DataFrame) -> pd.DataFrame:
    by_class = rmse.assign(Class=rmse["season"] + " " + rmse["day_type"])
    overall = rmse.groupby("run")[["rmse", "real_rmse"]].mean().assign(Class="all classes")
    groups = pd.concat([by_class, overall]).groupby("Class", sort=False)
    table = groups["rmse"].agg(Min="min", Median="median", Mean="mean", Deviation="std", Max="max")
    table.insert(0, "Real days", groups["real_rmse"].mean())
    return table.map(number, like=rmse["real_rmse"].mean()).reset_index()


def last_epoch_table(epochs: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    last = epochs[epochs["epoch"] == epochs["epoch"].max()].drop(columns=["run", "epoch", "seconds"])
    table = last.agg(["min", "median", "mean", "std", "max"]).T.map(number)
    table = table.set_axis(["Min", "Median", "Mean", "Deviation", "Max"], axis=1)
    return table.rename(index=titles).rename_axis("In the last epoch").reset_index()


def computing_time(epochs: pd.DataFrame) -> str:
    # Runs that trained together share each epoch's time, which counts once.
    seconds = epochs.drop_duplicates(["epoch", "seconds"])["seconds"]
    return (
        f"{epochs['run'].nunique()} runs of {epochs['epoch'].max():,} epochs trained in {number(seconds.sum())} s, "
        f"without compilation; the median epoch took {number(seconds.median())} s."
    )


def stations_table(runs: pd.DataFrame, folders: Mapping[str, Path]) -> pd.DataFrame:
    """Means over each station's healthy runs."""
    stations = runs.groupby("station", sort=False)
    columns = {
        "Folder": pd.Series({station: folder.name for station, folder in folders.items()}),
        "Runs": stations["run"].nunique(),
        "Diverged": stations["diverged"].sum(),
    }
    scores = stations[["auc", "spread", "p99"]].mean().map(number, like=0.5)
    return pd.DataFrame(columns).join(scores).rename_axis("Station").reset_index()
