"""`compare`: whether one variant is really better than another, as sentences, tables, LaTeX and a page."""

import html
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cgan_jax.air.days import days_of
from cgan_jax.air.names import pretty_unit
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.evaluation import figures
from cgan_jax.evaluation.metrics import METRICS, Metric, real_rmse
from cgan_jax.evaluation.scores import Estimate
from cgan_jax.evaluation.tables import MAIN_METRICS, Block, digits_like, ideal_in_words, with_interval
from cgan_jax.evaluation.verdict import MAX_NEAR_COPIES, MIN_NOVELTY, most_copied, worded
from cgan_jax.output.files import write_outputs
from cgan_jax.output.pages import NEUTRAL, SYNTHETIC, panels, png, render
from cgan_jax.output.tables import as_csv, number
from cgan_jax.studies.variants import BASELINE_LABELS, Variant, read_variants
from cgan_jax.training.workdir import Workdir

ALPHA = 0.05
BY_THE_WORST = "Each run counts with its worst pollutant."
IN_SAMPLE = "Judged in sample, which flatters copying. Hold weeks out by setting data.folds to 5."
MAX_SIDE_BY_SIDE = 4  # variants, in the table of means
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}"} | {sign: "\\" + sign for sign in "&%$#_{}"}
# pdfLaTeX has Greek letters only as mathematics.
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LATEX |= {letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes:
        table: A row for each variant and metric, with the `mean` over folds and its 95% interval, `low` to `high`.
        baselines: The same for the baselines. They are fitted on the same days, and are not ranked.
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

    def __repr__(self) -> str:
        names = listing(self.variants, 4)
        return f"Comparison({len(self.runs):,} runs of {names}. {self.verdict[0][:200]})"

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(block)}</p>" if isinstance(block, str) else block.to_html(index=False)
            for block in self.summary()
        )

    @property
    def basis(self) -> str:
        """What the intervals and p-values cover."""
        if (folds := self.table["folds"].max()) < 2:
            return self._worded(
                "Means over runs. All were tested on the same weeks, so there are no intervals and no p-values."
            )
        return self._worded(
            f"Means over {folds} folds of whole weeks. The 95% intervals and the p-values are from Student's t across "
            "the folds, so they cover both the weeks and the seeds."
        )

    def summary(self) -> Iterator[Block]:
        """The verdict, every metric's means, and the ranking by the one that gave the verdict."""
        yield from [*self.verdict, "", self.basis, self._means(), self._ranking(self.metric)]

    def to_latex(self, metrics: Sequence[str] | None = None) -> str:
        """A table for a paper, which needs the packages booktabs and graphicx.

        Args:
            metrics: Its columns. By default the verdict's metric, the main ones, and your own.
        """
        rows = self._rows.set_index(["metric", "variant"])
        known = list(self.table["metric"].unique())
        if unknown := [name for name in metrics or () if name not in known]:
            raise UserError(Setting("metrics"), f" must be among {listing(known)}, and {unknown[0]} is not.")
        usual = [self.metric, *MAIN_METRICS, *(name for name in known if name not in METRICS)]
        names = [name for name in dict.fromkeys(metrics or usual) if name in known]

        def lines(variants: Sequence[str]) -> Iterator[str]:
            for variant in variants:
                cells = [_latex_cells(name, rows.loc[name], variant) for name in names]
                means, intervals = zip(*cells, strict=True)
                # The braces keep a label that begins with [ or * from joining the line break before it.
                yield " & ".join(["{" + latex(variant) + "}", *means]) + r" \\"
                if any(intervals):
                    yield " & ".join(["", *intervals]) + r" \\[2pt]"

        baselines = self.baselines[self.baselines["metric"].isin(names)]["variant"].unique().tolist()
        ideals = [ideal_in_words(self.metrics[name].ideal) for name in names]
        return "\n".join(
            [
                r"% Needs \usepackage{booktabs} and \usepackage{graphicx}.",
                r"\begin{table}",
                r"\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
                r"\caption{" + latex(self._caption()) + "}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                r"\begin{tabular}{l" + "c" * len(names) + "}",
                r"\toprule",
                " & ".join(["", *map(latex, names)]) + r" \\",
                " & ".join(["Ideal", *ideals]) + r" \\",
                r"\midrule",
                *lines(list(self.variants)),
                *([r"\midrule", *lines(baselines)] if baselines else []),
                r"\bottomrule",
                r"\end{tabular}}",
                r"\end{table}",
                "",
            ]
        )

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write comparison.csv, comparison.tex and the page, whose path it returns.

        Args:
            folder: Where they go.
            overwrite: Also replace files of your own.
        """
        page = Path(folder).expanduser() / "comparison.html"
        table = self._rows.assign(baseline=~self._rows["variant"].isin(list(self.variants)))
        contents = {page.with_suffix(".csv"): as_csv(table), page.with_suffix(".tex"): self.to_latex()}
        write_outputs(contents | {page: self._page()}, overwrite)
        return page

    @property
    def _rows(self) -> pd.DataFrame:
        return pd.concat([self.table, self.baselines], ignore_index=True)

    def _worded(self, text: str) -> str:
        return worded(text, any(variant.of_arrays for variant in self.variants.values()))

    def _caption(self) -> str:
        folds = self.table["folds"].max()
        sentences = [f"Means over {folds} folds, with 95% intervals." if folds > 1 else "Means over runs."]
        if folds > 1 and len(self.variants) > 1:
            sentences.append("Bold: clearly nearer the ideal than every other variant (paired t-test, Bonferroni).")
            sentences.append("The baselines are not ranked.")
        if not all(variant.held_out for variant in self.variants.values()):
            sentences.append("Judged in sample.")
        if diverged := self.runs["diverged"].sum():
            sentences.append(f"The means leave out the {diverged} of {len(self.runs)} runs that diverged.")
        if (worst := self._worded(BY_THE_WORST)) in self.verdict:
            sentences.append(worst)
        return " ".join(sentences)

    def _means(self) -> pd.DataFrame:
        """A row for each variant and baseline, or for each metric where that is narrower."""
        rows = self._rows
        cells = rows.assign(text=[with_interval(row.metric, row.mean) for row in rows.itertuples()])
        wide = cells.pivot(index="variant", columns="metric", values="text").fillna("n/a")
        wide = wide.loc[rows["variant"].unique(), rows["metric"].unique()].rename_axis(index=None, columns=None)
        if len(self.variants) <= MAX_SIDE_BY_SIDE:
            return wide.T.rename_axis("Metric").reset_index(allow_duplicates=True)
        return wide.rename_axis("Variant").reset_index()

    def _ranking(self, metric: str) -> pd.DataFrame:
        heading = f"{metric}, ideal {ideal_in_words(self.metrics[metric].ideal)}"

        def line(row: pd.Series) -> dict[str, str]:
            chance = "n/a" if np.isnan(row["beats_best"]) else f"{row['beats_best']:.0%}"
            return {
                "Variant": row["variant"],
                "Runs": str(row["runs"]),
                "Diverged": str(row["diverged"]),
                heading: with_interval(metric, row["mean"], row["low"], row["high"]),
                "Worst run": with_interval(metric, row["worst"]),
                "Beats the best": "best" if row["variant"] == row["best"] else chance,
                "p-value": "n/a" if np.isnan(row["p_value"]) else f"{row['p_value']:.2g}",
            }

        return pd.DataFrame([line(row) for _, row in self._rows.iterrows() if row["metric"] == metric])

    def _page(self) -> str:
        images = {"seeds": seeds(self.runs, self._rows)}
        title, source = self._worded("the same weeks"), ""
        if epochs := {name: variant.epochs for name, variant in self.variants.items() if len(variant.epochs)}:
            first, paper = self.variants[next(iter(epochs))], None
            if not first.of_arrays:
                workdir = Workdir(first.path)
                record = workdir.read_data()
                title, source = record.title, record.targets[0].origin.credit
                # The methods watch the paper's metric on the first target.
                paper = real_rmse(days_of(record, workdir.config.data)[0]), pretty_unit(record.targets[0].unit)
            images["curves"] = figures.curves(epochs, {}, paper)
        tables = [
            (name, self._worded(self.metrics[name].meaning), self._ranking(name))
            for name in self.table["metric"].unique()
        ]
        words = {"title": title, "verdict": self.verdict, "basis": self.basis, "credit": source}
        return render("studies/comparison.html", images, tables=tables, **words)


def compare(
    workdirs: str | PathLike[str] | Sequence[str | PathLike[str]],
    metric: str = "auc",
    pollutant: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> Comparison:
    """Compare variants that were judged on the same weeks of the same record, whatever their methods.

    The runs of a fold are averaged. Over K folds with the mean m and the standard deviation s, the 95% interval is
    m ± t(0.975, K - 1) s / √K. Each variant's distance from the metric's ideal is tested against the best one's by a
    paired t-test over the folds, with Bonferroni's correction for the number of pairs.

    Args:
        workdirs: Studies, workdirs, or folders of folds whose tool `evaluate` has scored.
        metric: The one that gives the verdict. It may be one of your own that all of them were scored by.
        pollutant: Of several, the one to compare by. Without it, each run counts with its worst for each metric.
        labels: Short labels for the variants, by their names or paths, as in `{"model.width=64": "Narrow"}`.

    Returns:
        A `Comparison`, with its verdict, its tables and `to_latex`.
    """
    variants = read_variants([workdirs] if isinstance(workdirs, str | PathLike) else workdirs, pollutant, labels or {})
    metrics = _metrics_of(variants)
    check_metric(metric, metrics)
    runs = pd.concat({name: each.runs for name, each in variants.items()}, names=["variant"])
    runs = runs.reset_index("variant").reset_index(drop=True)
    outdated = [name for name, each in variants.items() if each.outdated]
    renew = (
        f"An earlier release scored {listing(outdated, 5)}: some metrics may be missing, "
        "and series of chained days were not held out. `evaluate` scores them anew."
    )
    # A variant whose runs all diverged has no scores, and is ranked last. Any other needs scores to be ranked.
    runs[metric] = runs.get(metric, np.nan)
    lacking = runs.loc[~runs["diverged"]].groupby("variant")[metric].count().loc[lambda counts: counts == 0].index
    if len(lacking):
        way_out = "Choose another metric." if metric in METRICS else "Give it to `evaluate` for those too."
        raise UserError(f"There is no {metric} for {listing(lacking, 5)}. ", renew if outdated else way_out)

    names = [name for name in metrics if name == metric or (name in runs and runs[name].notna().any())]
    # The variant with the most of them lends the baselines, which all share.
    baselines = max((each.baselines for each in variants.values()), key=lambda rows: rows.count().sum())
    folds = {} if all(each.own_weeks for each in variants.values()) else {"fold": 0}  # the same few weeks count once
    table = pd.concat([rank(runs.assign(**folds), name, metrics) for name in names], ignore_index=True)
    beside = _unranked(baselines.assign(**folds), names, metrics).reindex(columns=table.columns)

    verdict = in_words(table, metric, beside)
    arrays = any(each.of_arrays for each in variants.values())
    if pollutant is None and "dependence" in names:
        verdict.append(worded(BY_THE_WORST, arrays))
    if not all(variant.held_out for variant in variants.values()):
        verdict.append(worded(IN_SAMPLE, arrays))
    if outdated:
        verdict.append(renew)
    return Comparison(table, beside, runs, verdict, metric, metrics, variants)


def check_metric(metric: str, own: Mapping[str, Metric] | None = None) -> None:
    """Refuse a metric that cannot give a verdict."""
    metrics = METRICS | dict(own or {})
    if metric not in metrics:
        raise UserError(
            Setting("metric"), f" must be one of {listing(metrics)}, not {metric}. Losses are never ranked."
        )
    if math.isnan(metrics[metric].ideal):
        raise UserError(f"To rank by {metric}, state its best value, as `{metric}.ideal = 0`, and score by it again.")


def _metrics_of(variants: Mapping[str, Variant]) -> dict[str, Metric]:
    metrics = dict(METRICS)
    for variant in variants.values():
        for name, own in variant.own_metrics.items():
            if not np.array_equal(metrics.setdefault(name, own).ideal, own.ideal, equal_nan=True):
                raise UserError(f"The variants' metrics {name} have different ideals. Score all by the same function.")
    return metrics


def rank(runs: pd.DataFrame, metric: str, metrics: Mapping[str, Metric] = METRICS) -> pd.DataFrame:
    """Each variant's summary of one metric, and whether it is clearly worse than the best."""
    distance = metrics[metric].distance(runs[metric])
    is_ranked = not math.isnan(metrics[metric].ideal)
    if is_ranked:  # a run that diverged counts as twice as bad as the worst that did not
        distance = distance.mask(runs["diverged"], 2 * np.nan_to_num(distance.abs().max()) + 1e-9)
    groups = dict(list(runs.assign(distance=distance).groupby("variant", sort=False)))
    means = pd.Series({name: group.groupby("fold")["distance"].mean().mean() for name, group in groups.items()})
    best = means.fillna(np.inf).idxmin() if is_ranked else None
    pairs = max(1, math.comb(len(groups), 2))

    rows = []
    for name, group in groups.items():
        chance, p_value = (np.nan, np.nan) if best in (name, None) else _against(group, groups[best])
        p_value = np.minimum(1, pairs * p_value)  # any pair could have been picked: Bonferroni
        ranking = {"beats_best": chance, "p_value": p_value, "best": best, "clearly_worse": p_value < ALPHA}
        rows.append({"variant": name} | _summary(group, metric, metrics[metric]) | ranking)
    return pd.DataFrame(rows)


def _unranked(baselines: pd.DataFrame, names: Sequence[str], metrics: Mapping[str, Metric]) -> pd.DataFrame:
    rows = [
        {"variant": label} | _summary(folds, name, metrics[name]) | {"clearly_worse": False}
        for name in names
        for label, folds in baselines.groupby("variant", sort=False)
        if name in folds and folds[name].notna().any()
    ]
    return pd.DataFrame(rows)


def _summary(runs: pd.DataFrame, name: str, metric: Metric) -> dict[str, Any]:
    healthy = runs.dropna(subset=name)
    folds = healthy.groupby("fold")[name].mean()
    mean, low, high = Estimate.of(folds).within(metric)
    distances = metric.distance(healthy[name]).dropna()
    return {
        "metric": name,
        "ideal": metric.ideal,
        "runs": len(runs),
        "diverged": runs["diverged"].sum(),
        "folds": len(folds),
        "mean": mean,
        "low": low,
        "high": high,
        "iqm": interquartile_mean(healthy[name]),
        "worst": healthy[name][distances.idxmax()] if len(distances) else np.nan,
    }


def interquartile_mean(values: pd.Series) -> float:
    """The mean of the middle half. SciPy's `trim_mean` gives the same, but is slow to import."""
    quarter = len(values) // 4
    return values.sort_values().iloc[quarter : len(values) - quarter].mean()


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


def in_words(table: pd.DataFrame, metric: str, baselines: pd.DataFrame | None = None) -> list[str]:
    rows = table[table["metric"] == metric]
    best, worse = rows["best"].iloc[0], list(rows["variant"][rows["clearly_worse"]])
    tied = [name for name in rows["variant"] if name != best and name not in worse]
    if len(rows) == 1:
        return [f"There is only one variant, {best}, so nothing to compare."]
    if rows["p_value"].isna().all():
        return [f"By {metric} the variants cannot be ranked: that takes runs in two folds with tests of their own."]
    if not worse:
        return [f"By {metric} there is no clear difference between the variants. More folds may show one."]
    lines = [f"By {metric}, {best} is clearly better than {'; '.join(worse)}."]
    if tied:
        lines.append(f"There is no clear difference between it and {'; '.join(tied)}.")
    means = pd.concat([table, baselines]).set_index(["variant", "metric"])["mean"]
    novelty, copied, copies = (means.get((best, name), math.nan) for name in ("novelty", "copied", "copies"))
    by_copula = means.get((BASELINE_LABELS["copula"], "copied"), math.nan)
    if novelty < MIN_NOVELTY or copied > most_copied(by_copula) or copies > MAX_NEAR_COPIES:
        lines.append(f"But {best} copies what it was trained on: see novelty, copied and copies.")
    return lines


def latex(text: str) -> str:
    """Text that stays text."""
    return "".join(_LATEX.get(sign, sign) for sign in re.sub(r"[\x00-\x1f\x7f]", " ", text))


def _latex_cells(metric: str, rows: pd.DataFrame, variant: str) -> tuple[str, str]:
    """A mean, and the interval that goes under it. `rows` are one metric's, by variant."""
    if variant not in rows.index or math.isnan((row := rows.loc[variant])["mean"]):
        return "--", ""
    like = digits_like(metric, rows["mean"].abs().median(), math.nan)  # the same digits all down a column
    mean, low, high = (number(row[name], like).replace(",", "{,}") for name in ("mean", "low", "high"))
    rivals = rows[rows["best"] == variant].drop(variant, errors="ignore")
    is_clear = len(rivals) and rivals["clearly_worse"].all()
    interval = rf"{{\scriptsize $[{low}, {high}]$}}" if math.isfinite(row["low"]) else ""
    return rf"$\mathbf{{{mean}}}$" if is_clear else f"${mean}$", interval


@png
def seeds(runs: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Every seed as a dot, under its variant's mean and interval. The baselines have those alone."""
    variants, metrics = list(table["variant"].unique()), table["metric"].unique()
    rows = -(-len(metrics) // 3)
    figure, grid = panels(rows, 3, rows * (0.8 + 0.24 * len(variants)), sharey=True)
    places = runs["variant"].map(variants.index) + np.resize(np.linspace(-0.2, 0.2, 5), len(runs))
    for axes, name in zip(grid.flat, metrics, strict=False):
        summary = table[table["metric"] == name]
        lines = summary["variant"].map(variants.index)
        ideal = 1 if name == "augmentation" else summary["ideal"].iloc[0]  # there, 1 is no change
        if math.isfinite(ideal):
            axes.axvline(ideal, color=NEUTRAL, linestyle="--", linewidth=0.8)
        axes.plot(runs[name], places, ".", color=SYNTHETIC, alpha=0.6, markersize=4)
        axes.hlines(lines, summary["low"], summary["high"], color="black")
        axes.plot(summary["mean"], lines, "|", color="black", markersize=8)
        axes.set(title=name, ylim=(len(variants) - 0.5, -0.5))
        axes.set_yticks(range(len(variants)), [variant[-40:] for variant in variants])
        axes.locator_params(axis="x", nbins=4)
    for axes in grid.flat[len(metrics) :]:
        axes.set_visible(False)
    return figure
