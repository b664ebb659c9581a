"""A training as tables of text."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from cgan_jax.output.tables import number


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
