"""The table of scores: its columns, how it is read back, and its means with their intervals."""

import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from cgan_jax.data.calendar import CLASSES
from cgan_jax.evaluation.metrics import METRICS, Metric

SCORING = 3  # raised when a run would get other scores, so that stored ones are known to be out of date
CHANGED_SINCE_FIRST = ["novelty", "copied"]
CLASS_ENERGIES = [f"energy_{season}_{day_type}" for season, day_type in CLASSES]

Row = dict[str, Any]


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A row for each source, run, fold and pollutant. A metric that does not apply is empty."""
    columns = {
        "source": str,
        "run": "Int64",
        "epoch": "Int64",
        "fold": int,
        "held_out": bool,
        **dict.fromkeys([*METRICS, *CLASS_ENERGIES], float),
        "days": "Int64",
        "exact_copies": "Int64",
        "under": object,
        "above": float,
        "real_above": float,
        "pollutant": str,
        "own_weeks": bool,
        "scoring": int,
    }
    table = pd.DataFrame(list(rows), columns=list(columns)).astype(columns)
    return table.sort_values(["source", "run", "fold"], ascending=[False, True, True], ignore_index=True)


def read_scores(path: Path) -> pd.DataFrame:
    """The whole lines of a `scores.csv`. Those of the first release lose the metrics that meant something else."""
    lines, _, _ = path.read_text("utf-8").rpartition("\n")
    table = pd.read_csv(io.StringIO(lines), dtype={"pollutant": str, "under": str})
    if "scoring" not in table:
        table = table.drop(columns=CHANGED_SINCE_FIRST).assign(pollutant="", own_weeks=True, scoring=1)
    return as_table(table.to_dict("records"))


def by_pollutant(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(scores.groupby("pollutant", sort=False)))


class Estimate(NamedTuple):
    """A mean over folds, with Student's 95% interval and the two-sided p-value of its being zero.

    Runs of one fold share their test weeks, so the fold is the unit. One fold's mean differs from another's by its
    weeks and by its seeds, so the interval covers both, however many seeds there are.
    """

    mean: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan

    @classmethod
    def of(cls, folds: pd.Series) -> "Estimate":
        """From a value for each fold. One fold gives the mean alone."""
        mean, error, freedom = folds.mean(), folds.sem(), folds.count() - 1
        if freedom < 1:
            return cls(mean)
        margin = error * stdtrit(freedom, 0.975)
        p_value = 2 * stdtr(freedom, -abs(mean) / error) if error else float(mean == 0)
        return cls(mean, mean - margin, mean + margin, p_value)

    def within(self, metric: Metric) -> tuple[float, float, float]:
        """The mean, and its interval cut to what the metric can be."""
        return self.mean, np.maximum(self.low, metric.least), np.minimum(self.high, metric.most)


def by_weeks(scores: pd.DataFrame) -> pd.DataFrame:
    """Folds that were all tested on the same few weeks count as one, and so give no interval."""
    return scores if scores["own_weeks"].all() else scores.assign(fold=0)


def has_intervals(scores: pd.DataFrame) -> bool:
    return by_weeks(scores)["fold"].nunique() > 1


def fold_means(scores: pd.DataFrame, source: str) -> pd.DataFrame:
    """One source's mean of each metric in each fold, from one pollutant's rows."""
    rows = by_weeks(scores)[scores["source"] == source]
    return rows.groupby("fold")[[*METRICS, *CLASS_ENERGIES]].mean()


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """One pollutant's rows by source and metric: the `mean` over folds, and a 95% interval from `low` to `high`."""
    estimates = {
        (source, name): Estimate.of(folds).within(METRICS.get(name, METRICS["energy"]))
        for source in scores["source"].unique()
        for name, folds in fold_means(scores, source).items()
    }
    return pd.DataFrame(estimates, ["mean", "low", "high"]).T.sort_index()
