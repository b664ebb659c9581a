"""The table of scores: its columns, how it is read back, and its means with their intervals."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.records.calendar import CLASSES
from cgan_jax.records.record import Record

SCORING = 2  # raised when a metric changes its meaning, so that old and new figures never meet
CHANGED_SINCE_FIRST = ["novelty", "copied"]
CLASS_ENERGIES = [f"energy_{season}_{day_type}" for season, day_type in CLASSES]
_TYPES = {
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
SCORE_COLUMNS = list(_TYPES)

Row = dict[str, Any]


class Scored(NamedTuple):
    scores: pd.DataFrame  # rows as in `scores.csv`
    records: tuple[Record, ...]  # none where the real data have no dates


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """A row for each source, run, fold and pollutant. A figure that does not apply is empty."""
    table = pd.DataFrame(list(rows), columns=SCORE_COLUMNS).astype(_TYPES)
    return table.sort_values(["source", "run", "fold"], ascending=[False, True, True], ignore_index=True)


def read_scores(path: Path) -> pd.DataFrame:
    """The whole lines of a `scores.csv`. Those of the first release lose the figures that meant something else."""
    lines, _, _ = path.read_text("utf-8").rpartition("\n")
    table = pd.read_csv(io.StringIO(lines), dtype={"pollutant": str, "under": str})
    if "scoring" not in table:
        table = table.drop(columns=CHANGED_SINCE_FIRST).assign(pollutant="", own_weeks=True, scoring=1)
    return as_table(table.to_dict("records"))


def by_pollutant(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(scores.groupby("pollutant", sort=False)))


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """One pollutant's rows by source and metric: the `mean` over folds, and a 95% interval from `low` to `high`.

    The interval is Student's, cut to what the metric can be. Folds that share their weeks give none.
    """
    figures = scores.melt(["source", "fold"], [*METRICS, *CLASS_ENERGIES], var_name="metric")
    folds = figures.groupby(["source", "metric", "fold"])["value"].mean().groupby(["source", "metric"])
    mean, margin = folds.mean(), folds.sem() * stdtrit(folds.count() - 1, 0.975)
    if not scores["own_weeks"].all():
        margin *= np.nan
    metrics = [METRICS.get(name, METRICS["energy"]) for _, name in mean.index]
    low = np.maximum(mean - margin, [metric.least for metric in metrics])
    high = np.minimum(mean + margin, [metric.most for metric in metrics])
    return pd.DataFrame({"mean": mean, "low": low, "high": high})
