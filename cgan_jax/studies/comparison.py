"""`compare`: whether one variant is really better than another, with its tables and its page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import trim_mean

from cgan_jax.data.days import days_of
from cgan_jax.data.names import pretty_unit
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.evaluation import figures
from cgan_jax.evaluation.metrics import METRICS, real_rmse
from cgan_jax.evaluation.scores import Estimate
from cgan_jax.evaluation.tables import with_interval
from cgan_jax.evaluation.verdict import MAX_COPIED, MAX_NEAR_COPIES, MIN_NOVELTY
from cgan_jax.output.files import write_outputs
from cgan_jax.output.pages import NEUTRAL, SYNTHETIC, panels, png, render
from cgan_jax.studies.variants import Variant, distances, read_variants
from cgan_jax.training.workdir import Workdir

ALPHA = 0.05


def overview_table(table: pd.DataFrame) -> pd.DataFrame:
    """The means, with a row for each variant, or for each metric where that is narrower."""
    cells = table.assign(text=[with_interval(row.metric, row.mean, np.nan, np.nan) for row in table.itertuples()])
    wide = cells.pivot(index="variant", columns="metric", values="text")
    wide = wide.loc[table["variant"].unique(), table["metric"].unique()]
    if len(wide) <= 4:
        return wide.T.rename_axis("Metric").reset_index(allow_duplicates=True)
    return wide.rename_axis("Variant").reset_index()


def comparison_table(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    def line(row: pd.Series) -> dict[str, str]:
        chance = "n/a" if np.isnan(row["beats_best"]) else f"{row['beats_best']:.0%}"
        return {
            "Variant": row["variant"],
            "Runs": str(row["runs"]),
            "Diverged": str(row["diverged"]),
            f"{metric}, ideal {METRICS[metric].ideal:g}": with_interval(metric, row["mean"], row["low"], row["high"]),
            "Worst run": with_interval(metric, row["worst"], np.nan, np.nan),
            "Beats the best": "best" if row["variant"] == row["best"] else chance,
            "p-value": "n/a" if np.isnan(row["p_value"]) else f"{row['p_value']:.2g}",
        }

    return pd.DataFrame([line(row) for _, row in table[table["metric"] == metric].iterrows()])


@png
def seeds(runs: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Every seed as a dot, under its variant's mean and interval."""
    variants, metrics = list(table["variant"].unique()), table["metric"].unique()
    rows = -(-len(metrics) // 3)
    figure, grid = panels(rows, 3, rows * (0.8 + 0.24 * len(variants)), sharey=True)
    places = runs["variant"].map(variants.index) + np.resize(np.linspace(-0.2, 0.2, 5), len(runs))
    for axes, name in zip(grid.flat, metrics, strict=False):
        summary = table[table["metric"] == name]
        axes.axvline(METRICS[name].ideal, color=NEUTRAL, linestyle="--", linewidth=0.8)
        axes.plot(runs[name], places, ".", color=SYNTHETIC, alpha=0.6, markersize=4)
        axes.hlines(range(len(variants)), summary["low"], summary["high"], color="black")
        axes.plot(summary["mean"], range(len(variants)), "|", color="black", markersize=8)
        axes.set(title=name, ylim=(len(variants) - 0.5, -0.5))
        axes.set_yticks(range(len(variants)), [variant[-40:] for variant in variants])
        axes.locator_params(axis="x", nbins=4)
    for axes in grid.flat[len(metrics) :]:
        axes.set_visible(False)
    return figure


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        table: A row for each variant and metric.
        runs: A row for each variant and seed.
        verdict: Sentences.
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    verdict: list[str]
    variants: dict[str, Variant]

    @property
    def basis(self) -> str:
        """What the intervals and p-values cover."""
        if (folds := self.table["folds"].max()) < 2:
            return "Means over runs. All were tested on the same weeks, so there are no intervals and no p-values."
        return (
            f"Means over {folds} folds of whole weeks. The 95% intervals and the p-values are from Student's t across "
            "the folds, so they cover both the weeks and the seeds."
        )

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write comparison.csv and the page, whose path it returns. `overwrite` lets them replace files of your own."""
        images = {"seeds": seeds(self.runs, self.table)}
        title, source = "the same weeks", ""
        if epochs := {name: variant.epochs for name, variant in self.variants.items() if len(variant.epochs)}:
            workdir = Workdir(self.variants[next(iter(epochs))].path)
            record = workdir.read_data()
            title, source = record.title, record.targets[0].origin.credit
            rmse = real_rmse(days_of(record, workdir.config.data)[0])
            images["curves"] = figures.curves(epochs, rmse, pretty_unit(record.targets[0].unit))
        tables = [
            (name, METRICS[name].meaning, comparison_table(self.table, name)) for name in self.table["metric"].unique()
        ]
        # A folder's name must not start a formula in a spreadsheet.
        names = {
            column: self.table[column].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
            for column in ("variant", "best")
        }
        folder = Path(folder).expanduser()
        table = self.table.assign(**names).to_csv(index=False, lineterminator="\n")
        page = folder / "comparison.html"
        words = {"title": title, "verdict": self.verdict, "basis": self.basis, "credit": source}
        html = render("studies/comparison.html", images, tables=tables, **words)
        write_outputs({folder / "comparison.csv": table, page: html}, overwrite)
        return page


def check_metric(metric: str) -> None:
    if metric not in METRICS:
        raise UserError(
            Setting("metric"), f" must be one of {listing(METRICS)}, not {metric}. Losses are never ranked."
        )


def compare(
    workdirs: str | PathLike[str] | Sequence[str | PathLike[str]], metric: str = "auc", pollutant: str | None = None
) -> Comparison:
    """Compare variants that were judged on the same weeks of the same record, whatever their methods.

    Args:
        workdirs: Studies, workdirs, or folders of folds whose tool `evaluate` has scored.
        metric: The one that gives the verdict.
        pollutant: Of several, the one to compare by. Without it, each run counts with its worst for each metric.
    """
    check_metric(metric)
    variants = read_variants([workdirs] if isinstance(workdirs, str | PathLike) else workdirs, pollutant)
    runs = pd.concat({name: each.runs for name, each in variants.items()}, names=["variant"])
    runs = runs.reset_index("variant").reset_index(drop=True)
    outdated = [name for name, each in variants.items() if each.outdated]
    renew = (
        f"An earlier release scored {listing(outdated, 5)}: some metrics may be missing, "
        "and series of chained days were not held out. `evaluate` scores them anew."
    )
    # A variant whose runs all diverged has no scores, and is ranked last. Any other needs scores to be ranked.
    lacking = runs.loc[~runs["diverged"]].groupby("variant")[metric].count().loc[lambda counts: counts == 0].index
    if len(lacking):
        raise UserError(
            f"There is no {metric} for {listing(lacking, 5)}. ", renew if outdated else "Choose another metric."
        )

    # Folds that were all tested on the same few weeks count as one.
    by_weeks = runs if all(each.own_weeks for each in variants.values()) else runs.assign(fold=0)
    table = pd.concat([rank(by_weeks, name) for name in METRICS if name == metric or runs[name].notna().any()])
    table = table.reset_index(drop=True)
    verdict = in_words(table, metric)
    if pollutant is None and runs["dependence"].notna().any():
        verdict.append("Each run counts with its worst pollutant.")
    if not all(variant.held_out for variant in variants.values()):
        verdict.append("Judged in sample, which flatters copying. Hold weeks out by setting data.folds to 5.")
    if outdated:
        verdict.append(renew)
    return Comparison(table, runs, verdict, variants)


def rank(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each variant's summary of one metric, and whether it is clearly worse than the best."""
    distance = distances(runs[metric], metric)
    # A run that diverged counts as twice as bad as the worst that did not.
    distance = distance.mask(runs["diverged"], 2 * np.nan_to_num(distance.abs().max()) + 1e-9)
    groups = dict(list(runs.assign(distance=distance).groupby("variant", sort=False)))
    means = pd.Series({name: group.groupby("fold")["distance"].mean().mean() for name, group in groups.items()})
    best = means.fillna(np.inf).idxmin()
    pairs = max(1, math.comb(len(groups), 2))

    rows = []
    for name, group in groups.items():
        row = {"variant": name, "metric": metric, "ideal": METRICS[metric].ideal, "runs": len(group)}
        row |= {"diverged": group["diverged"].sum()} | _summary(group.dropna(subset=metric), metric)
        chance, p_value = (np.nan, np.nan) if name == best else _against(group, groups[best])
        p_value = np.minimum(1, pairs * p_value)  # any pair could have been picked: Bonferroni
        rows.append(row | {"beats_best": chance, "p_value": p_value, "best": best, "clearly_worse": p_value < ALPHA})
    return pd.DataFrame(rows)


def _summary(healthy: pd.DataFrame, metric: str) -> dict[str, Any]:
    folds = healthy.groupby("fold")[metric].mean()
    mean, low, high = Estimate.of(folds).within(METRICS[metric])
    summary = {"folds": len(folds), "mean": mean, "low": low, "high": high}
    if healthy.empty:
        return summary | {"iqm": np.nan, "worst": np.nan}
    values = healthy[metric].to_numpy()
    return summary | {"iqm": trim_mean(values, 0.25), "worst": values[healthy["distance"].argmax()]}


def _against(runs: pd.DataFrame, best: pd.DataFrame) -> tuple[float, float]:
    """The probability that a run beats one of the best variant in its fold, and the p-value of their difference."""
    own, other = (each[["fold", "distance"]].dropna() for each in (runs, best))
    pairs = own.merge(other, on="fold", suffixes=("", "_best"))
    gaps = pairs["distance"] - pairs["distance_best"]
    wins = (gaps < 0) + 0.5 * (gaps == 0)
    gap = Estimate.of(gaps.groupby(pairs["fold"]).mean())
    # A variant that lacks some folds may be the nearer in those that both have.
    p_value = 1.0 if gap.high < 0 else gap.p_value
    return wins.groupby(pairs["fold"]).mean().mean(), p_value


def in_words(table: pd.DataFrame, metric: str) -> list[str]:
    rows = table[table["metric"] == metric]
    best, worse = rows["best"].iloc[0], list(rows["variant"][rows["clearly_worse"]])
    tied = [name for name in rows["variant"] if name != best and name not in worse]
    if len(rows) == 1:
        return [f"There is only one variant, {best}, so nothing to compare."]
    if rows["p_value"].isna().all():
        return [f"By {metric} the variants cannot be ranked: that takes runs in two folds with weeks of their own."]
    if not worse:
        return [f"By {metric} there is no clear difference between the variants. More folds may show a small one."]
    lines = [f"By {metric}, {best} is clearly better than {'; '.join(worse)}."]
    if tied:
        lines.append(f"There is no clear difference between it and {'; '.join(tied)}.")
    own = table[table["variant"] == best].set_index("metric")["mean"].reindex(["novelty", "copied", "copies"])
    if own["novelty"] < MIN_NOVELTY or own["copied"] > MAX_COPIED or own["copies"] > MAX_NEAR_COPIES:
        lines.append(f"But {best} copies its training days: see novelty, copied and copies.")
    return lines
