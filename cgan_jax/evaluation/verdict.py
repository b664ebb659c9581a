"""The scores as a report. A claim is made only where the whole of its 95% interval supports it."""

import math
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

import pandas as pd

from cgan_jax.arrays import OVERLAP
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import (
    Design,
    Estimate,
    Remark,
    Rubric,
    Summary,
    by_channel,
    ideal_in_words,
    last_epoch,
    with_interval,
)
from cgan_jax.report import Report, Section, Table

CHANCE_AUC, GOOD_AUC, POOR_AUC = 0.55, 0.65, 0.8
MIN_NOVELTY, MAX_COPIED, MAX_NEAR_COPIES = 0.85, 0.15, 0.001
MAX_ERROR = 0.1  # of the mean, the spread and the high values
MAX_DETAILED = 4  # more channels get a row each, and no tables of their own
HELD_OUT = "Judged on data that the generator never saw."
IN_SAMPLE = "Judged in sample: the generator saw the data that it is compared with, which flatters copying."
NEVER = "No score shows that they are good for other places, or for conditions that the data do not hold."


class Support(IntEnum):
    """Where an interval lies, against the sound range. Several together are as good as their least."""

    OUTSIDE = 0
    UNCLEAR = 1
    INSIDE = 2

    @classmethod
    def of(cls, estimate: Estimate, least: float, most: float) -> "Support":
        if least <= estimate.low and estimate.high <= most:
            return cls.INSIDE
        return cls.OUTSIDE if estimate.high < least or estimate.low > most else cls.UNCLEAR


ANSWERS = {Support.INSIDE: "yes", Support.UNCLEAR: "not shown either way", Support.OUTSIDE: "no"}


class Scored(NamedTuple):
    scores: pd.DataFrame  # as `scores.csv` has them
    report: Report


def within(metric: str, least: float, most: float) -> Callable[[Summary], Support]:
    return lambda scores: Support.of(scores.of(metric), least, most)


def small_error(metric: str, most: float, margin: float) -> Callable[[Summary], Support]:
    """Such an error is never zero on few samples, so it may also lie a margin above that of real ones drawn again."""
    return lambda scores: Support.of(scores.of(metric), 0, max(most, scores.of(metric, "resampled").mean + margin))


def most_copied(by_copula: float) -> float:
    """Whatever is fitted on few samples gives blends of them. Only well above the copula is that a method's fault."""
    return max(MAX_COPIED, by_copula + 0.05)


def _few_blends(scores: Summary) -> Support:
    copied = scores.of("copied")
    if copied.low > most_copied(scores.of("copied", "copula").mean):
        return Support.OUTSIDE
    return Support.INSIDE if copied.high <= MAX_COPIED else Support.UNCLEAR


def _copies(scores: Summary) -> tuple[int, int, int]:
    """How many samples were searched, how many of them are copies, and how many exact ones."""
    rows = scores.ours
    return rows["searched"].sum(), round((rows["copies"] * rows["searched"]).sum()), rows["exact_copies"].sum()


def _no_copies(scores: Summary) -> Support:
    """A copy needs no interval."""
    searched, found, exact = _copies(scores)
    return Support.OUTSIDE if exact or found > MAX_NEAR_COPIES * searched else Support.INSIDE


ORIGINAL = ["novelty", "copied", "copies"]
ARRAYS = Rubric(
    METRICS,
    baselines={"copula": "Gaussian copula", "resampled": "Samples drawn again"},
    checks={
        "auc": within("auc", 0, GOOD_AUC),
        "bias": within("bias", -MAX_ERROR, MAX_ERROR),
        "spread": within("spread", 1 - MAX_ERROR, 1 + MAX_ERROR),
        "correlation": small_error("correlation", 0.1, margin=0.05),
        "p99": within("p99", 1 - MAX_ERROR, 1 + MAX_ERROR),
        "conditioning": within("conditioning", -0.1, 0.1),
        "novelty": within("novelty", MIN_NOVELTY, math.inf),
        "copied": _few_blends,
        "copies": _no_copies,
        "dependence": small_error("dependence", 0.15, margin=0.08),
        "joint_auc": within("joint_auc", 0, GOOD_AUC),
    },
    uses={
        "Standing in for real samples, one at a time": ["auc", "bias", "spread", "correlation", "p99"],
        "Studying mean profiles, and how much samples differ": ["bias", "spread", "correlation"],
        "Studying high values, up to the 99th percentile": ["p99"],
        "Generating for given conditions": ["conditioning"],
        "Adding new samples to the real ones": ["auc", *ORIGINAL],
        "Studying how the channels move together": ["dependence", "joint_auc"],
    },
    rivals={"copula": "auc"},
    remarks=[Remark("overlap", OVERLAP)],
)


def uses(scores: Summary) -> dict[str, Support]:
    """Those that any of the scores bear on."""
    checks, needs = scores.rubric.checks, scores.rubric.uses
    tested = [use for use in needs if scores.metrics.keys() & needs[use]]
    return {use: min(checks[name](scores) for name in needs[use]) for use in tested}


def headline(scores: Summary) -> str:
    sentences = [_likeness(scores), _originality(scores), *(_against(scores, rival) for rival in scores.rubric.rivals)]
    return " ".join(filter(None, sentences))


def _likeness(scores: Summary) -> str:
    auc, samples = scores.of("auc"), scores.rubric.samples
    if math.isnan(auc.mean):
        return f"There are too few {samples} to set a classifier on them."
    interval = f" ({auc.low:.2f} to {auc.high:.2f})" if math.isfinite(auc.low) else ""
    figure = f"an AUC of {auc.mean:.2f}{interval}, where 0.5 is chance"
    shown = {
        "hard": auc.high <= GOOD_AUC,
        "easy": auc.low > POOR_AUC,
        "often possible": auc.low > GOOD_AUC,
        "sometimes possible": auc.low > CHANCE_AUC,
    }
    if how := next((words for words, holds in shown.items() if holds), None):
        return f"It is {how} to tell these synthetic {samples} from real ones: {figure}."
    return f"These scores cannot show how like real {samples} the synthetic ones are: {figure}."


def _originality(scores: Summary) -> str:
    (searched, found, exact), samples = _copies(scores), scores.rubric.samples
    if found:
        return f"Copies of real {samples}: {found:,} of {searched:,}, of which {exact:,} exact."
    return {
        Support.INSIDE: "They are not copies.",
        Support.UNCLEAR: f"None of {searched:,} is a plain copy." if searched else "",
        Support.OUTSIDE: f"They lie too close to the {samples} trained on.",
    }[min(scores.rubric.checks[name](scores) for name in ORIGINAL)]


def _against(scores: Summary, baseline: str) -> str:
    """By a metric in which lower is better."""
    metric, label = scores.rubric.rivals[baseline], scores.rubric.baselines[baseline]
    gap = scores.gap(metric, baseline)
    if math.isnan(gap.low):
        return ""
    how = "did better" if gap.low > 0 else "did worse" if gap.high < 0 else "did not do clearly better or worse"
    return f"The baseline ({label}) {how}: {metric} {scores.of(metric, baseline).mean:.3g}."


def scores_report(
    scores: pd.DataFrame, rubric: Rubric, title: str, titles: Mapping[str, str] | None = None, folds: int = 0
) -> Report:
    """The verdict, and the scores behind it. `titles` are the channels', by their names."""
    final = last_epoch(scores)
    channels = {
        (titles or {}).get(name, name): Summary(rows, rubric, folds) for name, rows in by_channel(final).items()
    }
    *_, last = channels.values()
    caption = basis_of(final, last.design)
    notes = [*rubric.remarks_on(final), *unreachable(final)]
    if len(channels) > MAX_DETAILED:
        worst = least_real(channels)
        sentences = [
            f"Of {len(channels)} channels, {worst} is the least like the real one. {headline(channels[worst])}"
        ]
        tables = [Table(_counts_table(channels), NEVER, printed=True), Table(_channels_table(channels), caption, True)]
        return Report(title, sentences, [Section("Scores", tables), _all_metrics({worst: channels[worst]})], notes)
    named = {name: "" if name == "value" else f"{name}: " for name in channels}
    sentences = [named[name] + headline(each) for name, each in channels.items()]
    tables = [Table(_uses_table(channels), NEVER, printed=True)]
    tables += [
        Table(
            _scores_table(each, name if len(channels) > 1 else "Metric", main=True),
            caption if each is last else "",
            True,
        )
        for name, each in channels.items()
    ]
    return Report(title, sentences, [Section("Scores", tables), _all_metrics(channels)], notes)


def unreachable(scores: pd.DataFrame) -> list[str]:
    """Where even real samples miss an ideal on held-out ones, a model is not to blame for missing it too."""
    redrawn = scores[(scores["source"] == "resampled") & scores["held_out"]]
    margins = {"auc": GOOD_AUC - 0.5, "bias": MAX_ERROR, "spread": MAX_ERROR}
    errors = {name: METRICS[name].distance(redrawn[name]).groupby(redrawn["channel"]).mean().max() for name in margins}
    missed = [f"{name} by {errors[name]:.2f}" for name, margin in margins.items() if errors[name] > margin]
    if not missed:
        return []
    return [
        f"Even real data, drawn again, miss the ideal of {', '.join(missed)}. The folds differ from each other, as "
        "they do if the data drift or are few, so read the scores beside that baseline's."
    ]


def basis_of(scores: pd.DataFrame, design: Design) -> str:
    return f"{HELD_OUT if scores['held_out'].all() else IN_SAMPLE} {design.in_words}"


def least_real(channels: Mapping[str, Summary]) -> str:
    return str(pd.Series({name: each.of("auc").mean for name, each in channels.items()}).fillna(0).idxmax())


def _all_metrics(channels: Mapping[str, Summary]) -> Section:
    tables = [
        Table(_scores_table(each, "Metric" if name == "value" else name, main=False)) for name, each in channels.items()
    ]
    return Section("Every metric", ["The baselines are fitted on the same data as the model.", *tables])


def _uses_table(channels: Mapping[str, Summary]) -> pd.DataFrame:
    answers = {name if len(channels) > 1 else "Answer": uses(each) for name, each in channels.items()}
    table = pd.DataFrame(answers, dtype=object).map(lambda support: ANSWERS.get(support, "n/a"))
    needs = next(iter(channels.values())).rubric.uses
    table.insert(len(answers), "Judged by", [", ".join(needs[use]) for use in table.index], allow_duplicates=True)
    return table.rename_axis("Good for").reset_index(allow_duplicates=True)


def _counts_table(channels: Mapping[str, Summary]) -> pd.DataFrame:
    """For each use, the number of channels with each answer."""
    answers = pd.DataFrame([uses(each) for each in channels.values()])
    counts = {words.capitalize(): (answers == support).sum().astype(str) for support, words in ANSWERS.items()}
    return pd.DataFrame(counts).rename_axis("Channels that are good for").reset_index()


def _channels_table(channels: Mapping[str, Summary]) -> pd.DataFrame:
    """The main metrics' means. The first has its interval."""
    rows = []
    for name, scores in channels.items():
        main = {name: metric for name, metric in scores.metrics.items() if metric.main}
        cells = {name: with_interval(metric, Estimate(scores.of(name).mean)) for name, metric in main.items()}
        cells["auc"] = with_interval(METRICS["auc"], scores.of("auc"))
        rows.append({"Channel": name, **cells, "Copies": f"{_copies(scores)[1]:,}"})
    return pd.DataFrame(rows).fillna("n/a")


def _scores_table(scores: Summary, title: str, main: bool) -> pd.DataFrame:
    """Where it has every metric, each interval goes under its mean, to make room for their meanings."""
    sources = {"synthetic": "Synthetic", **scores.rubric.baselines}
    rows = []
    for name, metric in scores.metrics.items():
        if metric.main or not main:
            estimates = {label: scores.of(name, source) for source, label in sources.items()}
            cells = {
                label: with_interval(metric, each) for label, each in estimates.items() if math.isfinite(each.mean)
            }
            if not main:
                cells = {label: cell.replace(" (", "\n(") for label, cell in cells.items()}
            rows.append({"Metric": name, "Ideal": ideal_in_words(metric.ideal), **cells, "Meaning": metric.meaning})
    table = pd.DataFrame(rows, columns=["Metric", "Ideal", *sources.values(), *([] if main else ["Meaning"])])
    return table.dropna(axis=1, how="all").fillna("").rename(columns={"Metric": title})
