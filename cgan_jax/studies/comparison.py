"""`compare`: is one variant really better than another?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.rmse import real_rmse
from cgan_jax.evaluation.verdict import MAX_COPIED, MIN_NOVELTY
from cgan_jax.records.days import Days
from cgan_jax.records.names import pretty_unit
from cgan_jax.records.record import Record
from cgan_jax.records.summary import credit
from cgan_jax.report import run_figures, run_tables
from cgan_jax.report.style import render
from cgan_jax.storage.files import write_file
from cgan_jax.studies import statistics
from cgan_jax.studies.variants import Variant, read_variants

ALPHA = 0.05


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # a row for each variant and metric
    runs: pd.DataFrame  # a row for each variant and seed
    verdict: list[str]
    variants: dict[str, Variant]

    def write(self, folder: str | PathLike[str]) -> Path:
        """Write comparison.csv and comparison.html, and return the path of the page."""
        first = next(iter(self.variants.values())).workdir
        record = Record.from_stored(*first.read_record())
        figures = {"seeds": run_figures.seeds(self.runs, self.table)}
        if epochs := {name: variant.epochs for name, variant in self.variants.items() if len(variant.epochs)}:
            figures["curves"] = run_figures.curves(
                epochs, real_rmse(Days.of(record, first.config.data)), pretty_unit(record.unit)
            )
        by_metric = [
            (metric.meaning, run_tables.comparison_table(self.table, name)) for name, metric in METRICS.items()
        ]
        # A folder's name must not start a formula in a spreadsheet.
        names = {
            column: self.table[column].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
            for column in ("variant", "best")
        }
        write_file(Path(folder, "comparison.csv"), self.table.assign(**names).to_csv(index=False, lineterminator="\n"))
        facts = {"title": record.title, "verdict": self.verdict, "tables": by_metric, "credit": credit(record)}
        write_file(page := Path(folder, "comparison.html"), render("comparison.html", figures, **facts))
        return page


def check_metric(metric: str) -> None:
    if metric not in METRICS:
        raise UserError(f"--metric must be one of {listing(METRICS)}, not {metric}. Losses are never ranked.")


def compare(workdirs: str | PathLike[str] | Sequence[str | PathLike[str]], metric: str = "auc") -> Comparison:
    """Compare the variants of studies, or any workdirs of the same record. `metric` gives the verdict."""
    check_metric(metric)
    variants = read_variants([workdirs] if isinstance(workdirs, str | PathLike) else workdirs)
    runs = pd.concat({name: v.runs for name, v in variants.items()}, names=["variant"]).reset_index("variant")
    runs = runs.reset_index(drop=True)
    table = pd.concat([rank(runs, name) for name in METRICS], ignore_index=True)
    verdict = in_words(table, metric)
    if not all(variant.workdir.read_table("scores", ["held_out"])["held_out"].all() for variant in variants.values()):
        verdict.append("Judged in sample, which flatters copying. Hold weeks out with --config.data.folds=5.")
    return Comparison(table, runs, verdict, variants)


def rank(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each variant's figures for one metric, and whether it is clearly worse than the best."""
    ideal = METRICS[metric].ideal
    # An unbiased distance can fall below zero, which is no further from the ideal.
    distance = runs[metric] if ideal == 0 else (runs[metric] - ideal).abs()
    # A run that diverged counts as twice as bad as the worst that did not.
    distance = distance.mask(runs["diverged"], 2 * np.nan_to_num(distance.abs().max()) + 1e-9)
    groups = dict(list(runs.assign(distance=distance).groupby("variant", sort=False)))
    judged = {
        name: (g["distance"].dropna().to_numpy(), g["fold"][g["distance"].notna()].to_numpy())
        for name, g in groups.items()
    }
    best = min(
        groups, key=lambda name: np.nan_to_num(groups[name].groupby("fold")["distance"].mean().mean(), nan=np.inf)
    )
    pairs, rows = max(1, math.comb(len(groups), 2)), []
    for name, group in groups.items():
        healthy = group.dropna(subset=metric)
        row = {
            "variant": name,
            "metric": metric,
            "ideal": ideal,
            "runs": len(group),
            "diverged": group["diverged"].sum(),
        }
        row |= dict.fromkeys(("iqm", "low", "high", "worst", "beats_best", "p_value"), np.nan) | {"best": best}
        if len(healthy):
            values = healthy[metric].to_numpy()
            row["low"], row["high"] = statistics.iqm_interval(values, healthy["fold"].to_numpy())
            row["iqm"], row["worst"] = float(statistics.iqm(values)), values[healthy["distance"].argmax()]
        if name != best and np.intersect1d(judged[name][1], judged[best][1]).size:
            row["beats_best"] = statistics.probability_of_beating(*judged[name], *judged[best])
            gap, p_value = statistics.difference(*judged[best], *judged[name])
            row["p_value"] = (
                min(1.0, pairs * p_value) if gap > 0 else 1.0
            )  # any pair could have been picked: Bonferroni
        rows.append(row | {"clearly_worse": row["p_value"] < ALPHA})
    return pd.DataFrame(rows)


def in_words(table: pd.DataFrame, metric: str) -> list[str]:
    rows = table[table["metric"] == metric]
    best, worse = rows["best"].iloc[0], list(rows["variant"][rows["clearly_worse"]])
    tied = [name for name in rows["variant"] if name != best and name not in worse]
    if len(rows) == 1:
        return [f"There is only one variant, {best}, so nothing to compare."]
    if not worse:
        return [f"By {metric} there is no clear difference between the variants. More seeds would show a smaller one."]
    lines = [f"By {metric}, {best} is clearly better than {'; '.join(worse)}."]
    if tied:
        lines.append(f"There is no clear difference between it and {'; '.join(tied)}.")
    own = table[table["variant"] == best].set_index("metric")["iqm"]
    if own["novelty"] < MIN_NOVELTY or own["copied"] > MAX_COPIED:
        lines.append(f"But {best} copies its training days: see novelty and copied.")
    return lines
