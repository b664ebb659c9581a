"""The table of scores: its columns, how it is read back, and its means with their intervals."""

import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from cgan_jax.air.calendar import CLASSES
from cgan_jax.evaluation.metrics import METRICS, Metric

SCORING = 3  # raised when a run would get other scores, so that stored ones are known to be out of date
CHANGED_SINCE_FIRST = ["novelty", "copied"]
CLASS_ENERGIES = [f"energy_{season}_{day_type}" for season, day_type in CLASSES]

LEADING_COLUMNS = {"source": str, "run": "Int64", "epoch": "Int64", "fold": int, "held_out": bool}
TRAILING_COLUMNS = {
    "days": "Int64",
    "exact_copies": "Int64",
    "under": object,
    "above": float,
    "real_above": float,
    "pollutant": str,
    "own_weeks": bool,
    "scoring": int,
    "of_arrays": bool,  # it is not written: the headings below tell it
}
ROW_KEYS = ["source", "run", "epoch", "fold", "pollutant"]
ARRAY_HEADINGS = {"pollutant": "channel", "own_weeks": "own_groups", "days": "searched"}
IDEAL = "_ideal"  # ends the heading of the column that has the ideal of a user's metric

Row = dict[str, Any]


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A row for each source, run, fold and pollutant. A metric that does not apply is empty."""
    rows = [{"of_arrays": False} | row for row in rows]
    own = dict.fromkeys(name for row in rows for name in row if is_free_name(name.removesuffix(IDEAL)))
    metrics = dict.fromkeys([*METRICS, *CLASS_ENERGIES], float)
    columns = LEADING_COLUMNS | metrics | TRAILING_COLUMNS | dict.fromkeys(own, float)
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    return table.sort_values(["source", "run", "fold"], ascending=[False, True, True], ignore_index=True)


def as_written(scores: pd.DataFrame) -> pd.DataFrame:
    """The table as users get it. That of arrays has no column about days, and none that is empty."""
    table = scores.drop(columns="of_arrays")
    return table.dropna(axis=1, how="all").rename(columns=ARRAY_HEADINGS) if of_arrays(scores) else table


def from_written(table: pd.DataFrame) -> pd.DataFrame:
    """Undoes `as_written`. The first release's table loses the metrics that meant something else."""
    if "scoring" not in table:
        table = table.drop(columns=CHANGED_SINCE_FIRST).assign(pollutant="", own_weeks=True, scoring=1)
    if "channel" in table:
        table = table.rename(columns={ours: name for name, ours in ARRAY_HEADINGS.items()}).assign(of_arrays=True)
    return as_table(table.to_dict("records"))


def read_scores(path: Path) -> pd.DataFrame:
    """The whole lines of a `scores.csv`."""
    lines, _, _ = path.read_text("utf-8").rpartition("\n")
    return from_written(pd.read_csv(io.StringIO(lines), dtype={"pollutant": str, "channel": str, "under": str}))


def of_arrays(scores: pd.DataFrame) -> bool:
    return bool(scores["of_arrays"].any())


def is_free_name(name: str) -> bool:
    """Whether a user's metric may be called so. The last names are those of a comparison's runs."""
    taken = {*LEADING_COLUMNS, *METRICS, *CLASS_ENERGIES, *TRAILING_COLUMNS, *ARRAY_HEADINGS.values()}
    taken |= {"variant", "station", "seed", "diverged", "distance"}
    return name.isidentifier() and name not in taken and not name.endswith(IDEAL)


def own_metric(ideal: float) -> Metric:
    return Metric(ideal, "A metric of your own", -math.inf)


def own_metrics_in(scores: pd.DataFrame) -> dict[str, Metric]:
    """The user's metrics that a table has, without their functions."""
    names = filter(is_free_name, scores.columns)
    return {name: own_metric(scores[name + IDEAL].max() if name + IDEAL in scores else math.nan) for name in names}


def metrics_in(scores: pd.DataFrame) -> dict[str, Metric]:
    return METRICS | own_metrics_in(scores)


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
    def of(cls, folds: ArrayLike) -> "Estimate":
        """From a value for each fold, or NaN. One fold gives the mean alone."""
        values = np.asarray(folds, float)
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return cls(values[0] if len(values) else math.nan)
        mean, error, freedom = values.mean(), values.std(ddof=1) / math.sqrt(len(values)), len(values) - 1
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


def fold_gap(scores: pd.DataFrame, metric: str, source: str, other: str) -> Estimate:
    """One source's metric less another's, paired by fold, since both are judged on the same weeks."""
    values, folds = scores[metric], by_weeks(scores)["fold"]
    first, second = (values.where(scores["source"] == name).groupby(folds).mean() for name in (source, other))
    return Estimate.of(first - second)


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """One pollutant's rows by source and metric: the `mean` over folds, and a 95% interval from `low` to `high`."""
    metrics = metrics_in(scores) | dict.fromkeys(CLASS_ENERGIES, METRICS["energy"])
    names = sorted(metrics)
    values = pd.DataFrame(scores[names].to_numpy(float), scores.index)  # as one block, which is averaged at once
    fold_means = values.groupby([scores["source"], by_weeks(scores)["fold"]]).mean()
    sources = fold_means.index.unique("source")
    estimates = [
        Estimate.of(folds).within(metrics[name])
        for source in sources
        for name, folds in zip(names, fold_means.loc[source].to_numpy().T, strict=True)
    ]
    return pd.DataFrame(estimates, pd.MultiIndex.from_product([sources, names]), ["mean", "low", "high"])
