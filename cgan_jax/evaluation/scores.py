"""The table of scores: its columns, how it is read back, and its means with their intervals."""

import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from cgan_jax.evaluation.metrics import Metric
from cgan_jax.output.tables import number

SCORING = 4  # raised when a run would get other scores, so that stored ones are known to be out of date
CHANGED_SINCE_FIRST = ["novelty", "copied"]
WITHDRAWN = ["forecast", "augmentation"]  # in the tables of earlier releases, where they are no user's metrics

LEADING = {"source": str, "run": "Int64", "epoch": "Int64", "fold": int, "held_out": bool}
TRAILING = {
    "searched": "Int64",
    "exact_copies": "Int64",
    "channel": str,
    "own_groups": bool,
    "overlap": "boolean",
    "scoring": int,
}
ROW_KEYS = ["source", "run", "epoch", "fold", "channel"]
IDEAL = "_ideal"  # ends the heading of the column that has the ideal of a user's metric

Row = dict[str, Any]
Unit = Literal["fold", "run"] | None  # what an interval is taken over


class Remark(NamedTuple):
    """What to say where a column of the scores is true."""

    column: str
    text: str
    metrics: Sequence[str] = ()  # those that it bears on, if not all


@dataclass(frozen=True)
class Rubric:
    """What a kind of data is scored by, and what its tables call things. verdict.py has that of arrays."""

    metrics: Mapping[str, Metric]
    baselines: Mapping[str, str]  # each one's label
    checks: Mapping[str, Callable[["Summary"], Any]]  # what a metric must show
    uses: Mapping[str, Sequence[str]]  # the checks that each use needs
    rivals: Mapping[str, str]  # the baselines to beat, each with the metric that decides
    samples: str = "samples"
    facts: Mapping[str, Any] = field(default_factory=dict)  # further columns, with their types
    headings: Mapping[str, str] = field(default_factory=dict)  # of columns that `scores.csv` calls otherwise
    remarks: Sequence[Remark] = ()

    @property
    def columns(self) -> dict[str, Any]:
        return LEADING | dict.fromkeys(self.metrics, float) | TRAILING | dict(self.facts)

    def is_free_name(self, name: str) -> bool:
        """Whether a user's metric may be called so. The last names are those of a comparison's runs."""
        taken = {*self.columns, *self.headings.values(), "variant", "seed", "diverged", "distance"}
        return name.isidentifier() and name not in taken and not name.endswith(IDEAL)

    def table(self, rows: Iterable[Row]) -> pd.DataFrame:
        """A row for each source, run, epoch, fold and channel. A metric that does not apply is empty."""
        rows = list(rows)
        own = dict.fromkeys(name for row in rows for name in row if self.is_free_name(name.removesuffix(IDEAL)))
        columns = self.columns | dict.fromkeys(own, float)
        table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
        return table.sort_values(ROW_KEYS[:4], ascending=[False, True, True, True], ignore_index=True)

    def written(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The table as users get it. That of plain arrays has no empty column."""
        if self.headings or scores.empty:  # as when every run diverged
            return scores.rename(columns=self.headings)
        return scores.dropna(axis=1, how="all")

    def read(self, path: Path) -> pd.DataFrame:
        """The whole lines of a `scores.csv`. The first release's loses the metrics that meant something else."""
        lines, _, _ = path.read_text("utf-8").rpartition("\n")
        table = pd.read_csv(io.StringIO(lines), dtype={self.headings.get("channel", "channel"): str})
        table = table.rename(columns={heading: name for name, heading in self.headings.items()})
        if "scoring" not in table:
            table = table.drop(columns=CHANGED_SINCE_FIRST).assign(channel="", own_groups=True, scoring=1)
        if (table["scoring"] < 4).any():
            table = table.drop(columns=WITHDRAWN, errors="ignore")
        return self.table(table.to_dict("records"))

    def own_metrics_in(self, scores: pd.DataFrame) -> dict[str, Metric]:
        """The user's metrics that a table has, without their functions."""
        names = filter(self.is_free_name, scores.columns)
        return {name: own_metric(scores[name + IDEAL].max() if name + IDEAL in scores else math.nan) for name in names}

    def remarks_on(self, scores: pd.DataFrame, metric: str | None = None) -> list[str]:
        """All that apply, or those that bear on one metric."""
        bearing = [each for each in self.remarks if metric is None or not each.metrics or metric in each.metrics]
        return [each.text for each in bearing if scores[each.column].any()]

    def metrics_in(self, scores: pd.DataFrame) -> dict[str, Metric]:
        """Those that apply, the user's among them."""
        metrics = {**self.metrics, **self.own_metrics_in(scores)}
        return {name: metric for name, metric in metrics.items() if scores[name].notna().any()}


def own_metric(ideal: float) -> Metric:
    return Metric(ideal, "A metric of your own", -math.inf, main=True, has_unit=True)


def last_epoch(scores: pd.DataFrame) -> pd.DataFrame:
    """With the rows that have no epoch: the baselines', and another tool's."""
    return scores[(scores["epoch"] == scores["epoch"].max()).fillna(True)]


def by_channel(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(scores.groupby("channel", sort=False)))


def of_worst_channels(rows: pd.DataFrame, metrics: Mapping[str, Metric], keys: list[str]) -> pd.DataFrame:
    """Each metric by `keys`, at the channel whose mean over the runs is furthest from the ideal.

    A mean over the channels would let their errors cancel, and so would a mean over each run's own worst.
    """
    means = last_epoch(rows).groupby("channel")[list(metrics)].mean()
    columns = {}
    for name, metric in metrics.items():
        distances = metric.distance(means[name]).dropna()
        own = rows if math.isnan(metric.ideal) or distances.empty else rows[rows["channel"] == distances.idxmax()]
        columns[name] = own.groupby(keys)[name].mean()
    return pd.DataFrame(columns, rows.groupby(keys).size().index)


class Estimate(NamedTuple):
    """A mean, with Student's 95% interval and the two-sided p-value of its being zero."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan

    @classmethod
    def of(cls, values: pd.Series, inflation: float = 0) -> "Estimate":
        """The mean of n values with the variance s² has the variance (1 / n + inflation) s²."""
        known = values.dropna().to_numpy(float)
        if len(known) < 2:
            return cls(known[0] if len(known) else math.nan)
        return cls._student(known.mean(), (1 / len(known) + inflation) * known.var(ddof=1), len(known) - 1)

    @classmethod
    def unpaired(cls, first: pd.Series, second: pd.Series) -> "Estimate":
        """Of the difference of two means, by Welch's test. A lone value is taken to vary as the other side's do."""
        sides = [each.dropna().to_numpy(float) for each in (first, second)]
        counts = np.array([len(each) for each in sides])
        if counts.min() == 0:
            return cls(math.nan)
        mean = sides[0].mean() - sides[1].mean()
        if counts.max() == 1:
            return cls(mean)
        if counts.min() == 1:
            return cls._student(mean, max(sides, key=len).var(ddof=1) * (1 / counts).sum(), int(counts.max()) - 1)
        shares = np.array([each.var(ddof=1) for each in sides]) / counts
        freedom = shares.sum() ** 2 / (shares**2 / (counts - 1)).sum() if shares.any() else 1
        return cls._student(mean, shares.sum(), freedom)

    @classmethod
    def _student(cls, mean: float, variance: float, freedom: float) -> "Estimate":
        error = math.sqrt(variance)
        margin = error * stdtrit(freedom, 0.975)
        p_value = 2 * stdtr(freedom, -abs(mean) / error) if error else float(mean == 0)
        return cls(mean, mean - margin, mean + margin, p_value)

    def within(self, metric: Metric) -> "Estimate":
        """With its interval cut to what the metric can be."""
        return self._replace(low=np.maximum(self.low, metric.least), high=np.minimum(self.high, metric.most))


class Design(NamedTuple):
    """How some runs were tested, and so what their intervals cover.

    Runs of one fold share their test data, so with several folds the fold is the unit. One fold's mean differs from
    another's by its data and by its seeds, so that interval covers both. With one fold, the run is the unit.
    """

    unit: Unit
    size: str  # the number of units, or its range over the variants
    folds: int  # that the data were dealt into

    @classmethod
    def of(cls, runs: pd.DataFrame, own_groups: bool, folds: int = 0) -> "Design":
        """Folds that were all tested on the same few samples would pass their agreement off as a narrow interval."""
        folds = folds or int(runs["fold"].max()) + 1
        unit: Unit = "run" if runs["fold"].nunique() == 1 else "fold" if own_groups else None
        counts = runs.groupby(runs.get("variant", lambda _: ""))[unit or "fold"].nunique()
        size = " to ".join(map(str, sorted({counts.min(), counts.max()})))
        return cls(unit if counts.max() > 1 else None, size, folds)

    def means(self, rows: pd.DataFrame, columns: Any) -> Any:
        """For each unit."""
        return rows[columns].groupby(rows[self.unit].fillna(-1) if self.unit else np.zeros(len(rows))).mean()

    def gap(self, first: pd.Series, second: pd.Series) -> Estimate:
        """Between two sets of `means`, paired where they can be.

        Folds share most of their training data, so the variance of their mean gains n_test / n_train times that of
        one fold (Nadeau and Bengio, 2003).
        """
        if self.unit == "fold":
            return Estimate.of(first - second, inflation=1 / (self.folds - 1))
        if first.index.equals(second.index):
            return Estimate.of(first - second)
        return Estimate.unpaired(first, second)

    @property
    def in_words(self) -> str:
        if self.unit == "fold":
            return f"Means over {self.size} folds. The 95% intervals cover both the choice of test data and the seeds."
        if self.unit == "run":
            return (
                f"Means over {self.size} seeds, all judged on the same data. The 95% intervals cover the seeds alone, "
                "and not the choice of test data."
            )
        return "There are no intervals: they take two runs or more, and test data enough for each fold."


class Summary:
    """One channel's scores at the last epoch, by source and metric."""

    def __init__(self, rows: pd.DataFrame, rubric: Rubric, folds: int = 0) -> None:
        """`folds` is the number that the data were dealt into, where the runs may not have reached the last."""
        self.rows, self.rubric = rows, rubric
        self.ours = rows[rows["source"] == "synthetic"]
        self.design = Design.of(self.ours, rows["own_groups"].all(), folds)
        self.metrics = rubric.metrics_in(self.ours)

    @cached_property
    def _means(self) -> dict[str, pd.DataFrame]:
        return {source: self.design.means(rows, list(self.metrics)) for source, rows in self.rows.groupby("source")}

    def _units(self, metric: str, source: str) -> pd.Series:
        return self._means[source][metric] if source in self._means and metric in self.metrics else pd.Series()

    def of(self, metric: str, source: str = "synthetic") -> Estimate:
        estimate = Estimate.of(self._units(metric, source))
        return estimate.within(self.metrics[metric]) if metric in self.metrics else estimate

    def gap(self, metric: str, baseline: str) -> Estimate:
        """Ours less the baseline's."""
        return self.design.gap(self._units(metric, "synthetic"), self._units(metric, baseline))


def digits_like(metric: Metric, estimate: Estimate) -> float:
    """What `number` takes to give three digits of a value with a unit, and three decimals of a ratio or a share."""
    if metric.has_unit:
        return np.nanmax([abs(estimate.mean), abs(estimate.high), 0])
    return max(abs(estimate.mean) / 10, 0.1)


def with_interval(metric: Metric, estimate: Estimate) -> str:
    mean, low, high = (number(value, digits_like(metric, estimate)) for value in estimate[:3])
    return f"{mean} ({low} to {high})" if math.isfinite(estimate.low) else mean


def ideal_in_words(ideal: float) -> str:
    return "not stated" if math.isnan(ideal) else {math.inf: "high", -math.inf: "low"}.get(ideal, f"{ideal:g}")
