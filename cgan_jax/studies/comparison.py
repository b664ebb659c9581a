"""Whether one variant is really better than another."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation import figures
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.scores import Design, Estimate, Rubric, ideal_in_words, of_worst_channels, with_interval
from cgan_jax.evaluation.verdict import MAX_NEAR_COPIES, MIN_NOVELTY, basis_of, most_copied, unreachable
from cgan_jax.report import Figure, Report, Result, Section, Table
from cgan_jax.studies.latex import latex_table
from cgan_jax.studies.variants import Variant, run_scores

ALPHA = 0.05
BY_THE_WORST = "Each metric is that of the variant's worst channel, judged by its mean over the runs."
RANKING = (
    "The p-value is that of the variant's distance from the ideal against the best one's, corrected for the number of "
    "pairs. The baselines are not ranked."
)


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """What `compare` found.

    Attributes:
        table: A row for each variant and metric, with the `mean` and its 95% interval, `low` to `high`.
            `over` says whether that is over the folds or over the seeds.
        baselines: The same for the baselines. They are fitted on the same data, and are not ranked.
        runs: A row for each variant and seed.
        verdict: The result in sentences.
        metric: The one that gave the verdict.
    """

    table: pd.DataFrame
    baselines: pd.DataFrame
    runs: pd.DataFrame
    verdict: list[str]
    metric: str
    metrics: dict[str, Metric]
    variants: dict[str, Variant]
    basis: str  # what the runs were judged on, and what the intervals cover
    about: Sequence[str]  # the data's title, and any credit

    def to_latex(self, metrics: Sequence[str] | None = None) -> str:
        """A table for a paper, which needs the packages booktabs and graphicx.

        Args:
            metrics: Its columns. By default the verdict's metric, the main ones, and your own.
        """
        if unknown := [name for name in metrics or () if name not in self.metrics]:
            raise UserError(f"`metrics` must be among {listing(self.metrics)}, and {unknown[0]} is not.")
        caption = self.basis
        if self.table["p_value"].notna().any():
            caption += " Bold: clearly nearer the ideal than every other variant. The baselines are not ranked."
        if diverged := self.runs["diverged"].sum():
            caption += f" The means leave out the {diverged} of {len(self.runs)} runs that diverged."
        shown = {name: self.metrics[name] for name in metrics or self._main}
        return latex_table(self.table, self.baselines, shown, caption)

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write comparison.csv, comparison.tex and the page, whose path it returns.

        Args:
            folder: Where they go.
            overwrite: Also replace files of your own.
        """
        return self.report.write(Path(folder).expanduser() / "comparison.html", overwrite)

    @property
    def report(self) -> Report:
        rows = pd.concat([self.table.assign(baseline=False), self.baselines.assign(baseline=True)], ignore_index=True)
        main = rows.set_index("metric").loc[self._main].reset_index()
        meanings = " ".join(f"{name}: {self.metrics[name].meaning}." for name in self._main)
        parts: list[Any] = [
            Table(self._one_table(main), f"{self.basis} {RANKING}", printed=True),
            meanings,
            *self._figures(main),
        ]
        files = {"comparison.csv": rows, "comparison.tex": self.to_latex()}
        title, *credit = self.about
        return Report(
            f"Variants compared on {title}", self.verdict, [Section("Scores", [*parts, *credit])], files=files
        )

    @property
    def _main(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *(name for name, metric in self.metrics.items() if metric.main)]))

    def _one_table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row for each variant and baseline, with each interval under its mean."""
        lines: dict[str, dict[str, str]] = defaultdict(dict)
        for row in rows.to_dict("records"):
            label = re.sub(r",(?=(?:data|model|train)\.)", ",\n", row["variant"])  # a line for each varied field
            line, metric = lines[label], self.metrics[row["metric"]]
            if row["metric"] == self.metric and not row["baseline"]:
                line["Runs"] = f"{row['runs']}" + (f"\n{row['diverged']} diverged" if row["diverged"] else "")
                line["p-value"] = "" if math.isnan(row["p_value"]) else f"{row['p_value']:.2g}"
                if row["variant"] == row["best"] and len(self.variants) > 1:
                    line["p-value"] = "best"
            cell = with_interval(metric, Estimate(row["mean"], row["low"], row["high"])).replace(" (", "\n(")
            line[f"{row['metric']}\nideal {ideal_in_words(metric.ideal)}"] = cell
        return pd.DataFrame.from_dict(lines, "index").loc[list(lines)].fillna("").rename_axis("Variant").reset_index()

    def _figures(self, main: pd.DataFrame) -> Iterator[Figure]:
        scores = {name: variant.scores for name, variant in self.variants.items()}
        yield from figures.over_training(scores, self.metrics, "comparison-scores")
        caption = "Each dot is one seed. The black mark is the mean with any interval, and the dashed line the ideal."
        yield Figure(partial(figures.seeds, self.runs, main), caption)
        if epochs := {name: variant.epochs for name, variant in self.variants.items() if len(variant.epochs)}:
            caption = "Median and range over the healthy runs. A lower loss is not a better generator."
            yield Figure(partial(figures.curves, epochs), caption)


def comparison_of(
    variants: dict[str, Variant], rubric: Rubric, metric: str, folds: int, about: Sequence[str], channel: str | None
) -> Comparison:
    scores = pd.concat([variant.scores for variant in variants.values()], ignore_index=True)
    known = {**rubric.metrics, **_own_metrics(variants, rubric)}
    check_metric(metric, known)
    by_variant = {name: run_scores(each.runs, each.scores, rubric, by="seed") for name, each in variants.items()}
    runs = pd.concat(by_variant, names=["variant"]).reset_index("variant").reset_index(drop=True)
    outdated = [name for name, each in variants.items() if each.outdated]
    renew = f"An earlier release scored {listing(outdated, 5)}, so some metrics are missing. `evaluate` scores anew."

    # A variant whose runs all diverged has no scores, and is ranked last. Any other needs scores to be ranked.
    runs[metric] = runs.get(metric, np.nan)
    counts = runs.loc[~runs["diverged"]].groupby("variant")[metric].count()
    if len(lacking := counts.index[counts == 0]):
        way_out = "Choose another metric." if metric in rubric.metrics else "Give it to `evaluate` for those too."
        raise UserError(f"There is no {metric} for {listing(lacking, 5)}. {renew if outdated else way_out}")

    metrics = {name: each for name, each in known.items() if name in runs}
    by_seed = runs.assign(run=runs["seed"])
    design = Design.of(by_seed, scores["own_groups"].all(), folds)
    table = pd.concat([rank(by_seed, name, each, design) for name, each in metrics.items()], ignore_index=True)
    baselines = _baselines(variants, rubric, metrics, design).reindex(columns=table.columns)

    verdict = [*in_words(table, metric, design, _twins(variants)), *_copying(table, baselines, metric, rubric)]
    verdict += [*rubric.remarks_on(scores, metric), *unreachable(scores), *([renew] if outdated else [])]
    basis = basis_of(scores, design)
    if channel:
        basis += f" The scores are those of {channel} alone."
    elif len(set(scores["channel"]) - {""}) > 1:
        basis += f" {BY_THE_WORST}"
    return Comparison(table, baselines, runs, verdict, metric, metrics, variants, basis, about)


def check_metric(metric: str, known: Mapping[str, Metric]) -> None:
    """Refuse a metric that cannot give a verdict."""
    if metric not in known:
        raise UserError(f"`metric` must be one of {listing(known)}, not {metric}. Losses are never ranked.")
    if math.isnan(known[metric].ideal):
        raise UserError(f"To rank by {metric}, state its best value, as `{metric}.ideal = 0`, and score by it again.")


def _own_metrics(variants: Mapping[str, Variant], rubric: Rubric) -> dict[str, Metric]:
    metrics: dict[str, Metric] = {}
    for variant in variants.values():
        for name, own in rubric.own_metrics_in(variant.scores).items():
            if not np.array_equal(metrics.setdefault(name, own).ideal, own.ideal, equal_nan=True):
                raise UserError(f"The variants' metrics {name} have different ideals. Score all by the same function.")
    return metrics


def rank(runs: pd.DataFrame, name: str, metric: Metric, design: Design) -> pd.DataFrame:
    """Each variant's summary of one metric, and whether it is clearly worse than the best."""
    distance, is_ranked = metric.distance(runs[name]), not math.isnan(metric.ideal)
    if is_ranked:  # a run that diverged counts as twice as bad as the worst that did not
        distance = distance.mask(runs["diverged"], 2 * np.nan_to_num(distance.abs().max()) + 1e-9)
    groups = dict(list(runs.assign(distance=distance).groupby("variant", sort=False)))
    means = {variant: design.means(group, "distance").dropna() for variant, group in groups.items()}
    best = (
        pd.Series({variant: each.mean() for variant, each in means.items()}).fillna(np.inf).idxmin()
        if is_ranked
        else None
    )
    pairs = max(1, math.comb(len(groups), 2))

    rows = []
    for variant, group in groups.items():
        chance = p_value = np.nan
        if best is not None and variant != best:
            chance, gap = _beats(group, groups[best]), design.gap(means[variant], means[best])
            # A variant that lacks some folds may be the nearer in those that both have.
            p_value = 1 if gap.high < 0 else np.minimum(1, pairs * gap.p_value)  # any pair could have been picked
        ranking = {"beats_best": chance, "p_value": p_value, "best": best, "clearly_worse": p_value < ALPHA}
        rows.append({"variant": variant} | _summary(group, name, metric, design) | ranking)
    return pd.DataFrame(rows)


def _beats(runs: pd.DataFrame, best: pd.DataFrame) -> float:
    """The probability that a run is nearer the ideal than one of the best variant in its fold."""
    chances = []
    for fold, own in runs.dropna(subset="distance").groupby("fold")["distance"]:
        if len(others := np.sort(best.loc[best["fold"] == fold, "distance"].dropna())):
            nearer = (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / 2  # a tie counts half
            chances.append(1 - nearer.mean() / len(others))
    return float(np.mean(chances)) if chances else np.nan


def _baselines(
    variants: Mapping[str, Variant], rubric: Rubric, metrics: Mapping[str, Metric], design: Design
) -> pd.DataFrame:
    """All variants share them, so the one with the most lends them."""
    tables = (each.scores[each.scores["source"] != "synthetic"] for each in variants.values())
    scores, rows = max(tables, key=lambda table: table.count().sum()), []
    for source, label in rubric.baselines.items():
        own = scores[scores["source"] == source]
        measured = {name: metric for name, metric in metrics.items() if name in own and own[name].notna().any()}
        folds = of_worst_channels(own, measured, ["fold"]).reset_index().assign(run=0, diverged=False)
        rows += [{"variant": label} | _summary(folds, name, metric, design) for name, metric in measured.items()]
    return pd.DataFrame(rows).assign(clearly_worse=False)


def _summary(runs: pd.DataFrame, name: str, metric: Metric, design: Design) -> dict[str, Any]:
    healthy = runs.dropna(subset=name)
    mean, low, high, _ = Estimate.of(design.means(healthy, name)).within(metric)
    values, distances = healthy[name].sort_values(), metric.distance(healthy[name]).dropna()
    return {
        "metric": name,
        "ideal": metric.ideal,
        "runs": len(runs),
        "diverged": runs["diverged"].sum(),
        "folds": healthy["fold"].nunique() if design.unit else 1,
        "over": {"fold": "folds", "run": "seeds", None: ""}[design.unit],
        "mean": mean,
        "low": low,
        "high": high,
        "iqm": values.iloc[len(values) // 4 : len(values) - len(values) // 4].mean(),
        "worst": values[distances.idxmax()] if len(distances) else np.nan,
    }


def _twins(variants: Mapping[str, Variant]) -> list[list[str]]:
    """Those whose first runs ended with the same weights."""
    by_weights = defaultdict(list)
    for name, variant in variants.items():
        by_weights[variant.weights or name].append(name)
    return [names for names in by_weights.values() if len(names) > 1]


def in_words(table: pd.DataFrame, metric: str, design: Design, twins: Sequence[Sequence[str]] = ()) -> list[str]:
    rows = table[table["metric"] == metric]
    best, worse = rows["best"].iloc[0], list(rows["variant"][rows["clearly_worse"]])
    tied = [name for name in rows["variant"] if name != best and name not in worse]
    same = [
        f"These variants trained identically, and ended with the same weights: {'; '.join(each)}." for each in twins
    ]
    if len(rows) == 1:
        return [f"There is only one variant, {best}, so nothing to compare."]
    if rows["mean"].nunique() == 1 and [len(each) for each in twins] == [len(rows)]:
        return [*same, "The method makes no use of what they differ in."]
    if rows["p_value"].isna().all():
        return [f"By {metric} the variants cannot be ranked without intervals.", *same]
    if not worse:
        more = "folds" if design.unit == "fold" else "seeds"
        return [f"By {metric} there is no clear difference between the variants. More {more} may show one.", *same]
    others = [f"There is no clear difference between it and {'; '.join(tied)}."] if tied else []
    return [f"By {metric}, {best} is clearly better than {'; '.join(worse)}.", *others, *same]


def _copying(table: pd.DataFrame, baselines: pd.DataFrame, metric: str, rubric: Rubric) -> list[str]:
    """Copies look perfectly real, so a win by them is empty."""
    rows = table[table["metric"] == metric]
    best, means = rows["best"].iloc[0], pd.concat([table, baselines]).set_index(["variant", "metric"])["mean"]
    novelty, copied, copies = (means.get((best, name), math.nan) for name in ("novelty", "copied", "copies"))
    by_copula = means.get((rubric.baselines["copula"], "copied"), math.nan)
    is_copier = novelty < MIN_NOVELTY or copied > most_copied(by_copula) or copies > MAX_NEAR_COPIES
    warning = f"But {best} copies what it was trained on: see novelty, copied and copies."
    return [warning] if is_copier and rows["clearly_worse"].any() else []
