"""The scores in plain words. A claim is made only where the whole of its 95% interval supports it."""

import math
import re
from enum import IntEnum
from typing import NamedTuple

import pandas as pd

from cgan_jax.air.names import pollutant_name
from cgan_jax.evaluation.scores import fold_gap, of_arrays, summarise_scores

CHANCE_AUC, GOOD_AUC, POOR_AUC = 0.55, 0.65, 0.8
MIN_NOVELTY, MAX_COPIED, MAX_NEAR_COPIES = 0.85, 0.15, 0.001
MAX_EXTRA_BREAKS = 0.05  # the share of hours, beyond the record's own, in which a part may exceed its whole
SOUND = {
    "auc": (0, GOOD_AUC),
    "spread": (0.9, 1.1),
    "correlation": (0, 0.1),
    "p99": (0.9, 1.1),
    "conditioning": (-0.1, 0.1),
    "augmentation": (0, 0.99),
    "novelty": (MIN_NOVELTY, math.inf),
    "copied": (0, MAX_COPIED),
    "persistence": (-0.15, 0.15),
    "midnight": (0.75, 1.33),
    "spells": (0.67, 1.5),  # five years hold so few spells that their own mean length is uncertain by a fifth
    "dependence": (0, 0.15),
    "joint_auc": (0, GOOD_AUC),
    "r2": (0.05, math.inf),  # above the clock's: a daily profile explains much, and needs no covariate
    "cover": (0.8, 0.97),
    "cover_day": (0.8, 0.97),
}
# These errors are never zero on a few weeks, so they may also lie this far above those of real days drawn again.
ABOVE_REDRAWN = {"correlation": 0.05, "dependence": 0.08}
# Whatever is fitted on a few weeks gives blends of their days. Only this far above the copula is that a method's fault.
COPIED_ABOVE_COPULA = 0.05

NEW = "adding new days to the record's"
SERIES = "studying episodes and other runs of days"
JOINT = "studying how it moves with the other pollutants or stations"
USES = {
    "standing in for real days, one at a time": ["auc", "spread", "correlation", "p99"],
    "studying daily profiles and how much days differ": ["spread", "correlation"],
    "studying high hours, up to the 99th percentile": ["p99"],
    "generating for given conditions": ["conditioning"],
    "training a better next-day forecaster, beside the real days": ["augmentation"],
    NEW: ["auc", "novelty", "copied"],
    SERIES: ["persistence", "midnight", "spells"],
    JOINT: ["dependence", "joint_auc"],
    "giving a range for hours whose covariates are known": ["r2", "cover", "cover_day"],
}
# Faults that no single day shows. They lead the verdict.
FLAWS = {
    SERIES: "As a series this is unlike the record: days do not follow on as real ones do",
    JOINT: "It does not move with the other pollutants or stations as it does in the record",
}
# The same sentences serve for arrays, with other nouns. The longer phrases come first.
ARRAY_WORDS = {
    "other sites, or conditions that the record does not hold": "conditions that the data do not hold",
    "pollutants or stations": "channels",
    "whole weeks": "samples",
    "These weeks": "These folds",
    "to the record's": "to the real ones",
    "The weeks": "The samples",
    "weeks": "samples",
    "daily profiles": "mean profiles",
    "the record's": "the data's",
    "the record": "the data",
    "high hours": "high values",
    "hours": "positions",
    "hour": "position",
    "days": "samples",
    "Days": "Samples",
    "day": "sample",
    "pollutants": "channels",
    "pollutant": "channel",
}


def worded(text: str, arrays: bool) -> str:
    """One of the product's own sentences, in words that suit what was scored."""
    return re.sub(rf"\b({'|'.join(ARRAY_WORDS)})\b", lambda found: ARRAY_WORDS[found[0]], text) if arrays else text


class Support(IntEnum):
    """Where an interval lies, against the sound range. Several together are as good as their least."""

    OUTSIDE = 0
    UNCLEAR = 1
    INSIDE = 2


class Verdict(NamedTuple):
    headline: str
    basis: str
    good_for: list[str]
    not_shown: list[str]
    not_for: list[str]
    remarks: list[str]

    @property
    def uses(self) -> list[tuple[str, str]]:
        """The three lists as labelled sentences."""
        lists = {
            "Good for": self.good_for or ["nothing that these scores can show"],
            "Not shown either way": self.not_shown,
            "Not for": self.not_for,
        }
        return [(label, "; ".join(uses) + ".") for label, uses in lists.items() if uses]

    @property
    def lines(self) -> list[str]:
        return [self.headline, self.basis, *(f"{label}: {uses}" for label, uses in self.uses), *self.remarks]


def verdict(scores: pd.DataFrame) -> Verdict:
    """From one pollutant's rows of scores."""
    summary = summarise_scores(scores)
    ours, own_rows = summary.loc["synthetic"], scores[scores["source"] == "synthetic"]
    metrics = {name: _support(scores, summary, name) for name in SOUND}
    measured = set(ours["mean"].dropna().index)
    tested = {use: names for use, names in USES.items() if measured.intersection(names)}
    uses = {use: min(metrics[name] for name in names) for use, names in tested.items()}
    copies = Copies.of(own_rows)
    original = Support.OUTSIDE if copies.too_many else min(metrics["novelty"], metrics["copied"])
    if original == Support.OUTSIDE:
        uses[NEW] = Support.OUTSIDE
    if (own_rows["above"] - own_rows["real_above"]).mean() > MAX_EXTRA_BREAKS:
        uses[JOINT] = Support.OUTSIDE

    flaws = []
    for use, sentence in FLAWS.items():
        if failed := [f"{name} {ours.loc[name, 'mean']:.2f}" for name in USES[use] if metrics[name] == Support.OUTSIDE]:
            flaws.append(f"{sentence} ({', '.join(failed)}).")
    likeness = f"Single days score {_auc_in_words(ours.loc['auc'])}." if flaws else _likeness(ours.loc["auc"])
    headline = " ".join([*flaws, likeness, _originality(copies, original)]).strip()

    never = ["other sites, or conditions that the record does not hold"]
    arrays = of_arrays(scores)
    if not arrays and (math.isnan(ours.loc["r2", "mean"]) or metrics["r2"] == Support.OUTSIDE):
        never.insert(0, "forecasting a particular date")
    good, unclear, bad = ([use for use in uses if uses[use] == support] for support in reversed(Support))
    remarks = [
        _against(scores, summary, "copula", "auc", "A Gaussian copula, a much simpler method,", original),
        _against(scores, summary, "boosted", "crps", "Boosted trees, given the same covariates,", original),
        _blends(summary),
        _augmentation(ours.loc["augmentation"]),
        _against_clock(summary),
        _order(own_rows),
    ]
    lists = ([worded(text, arrays) for text in texts if text] for texts in (good, unclear, bad + never, remarks))
    return Verdict(worded(headline, arrays), worded(_basis(scores), arrays), *lists)


def _support(scores: pd.DataFrame, summary: pd.DataFrame, name: str) -> Support:
    least, most = SOUND[name]
    if name in ABOVE_REDRAWN:
        most = max(most, summary["mean"].get(("resampled", name), math.nan) + ABOVE_REDRAWN[name])
    _, low, high = summary.loc[("synthetic", name)]
    if name == "r2":
        _, low, high, _ = fold_gap(scores, name, "synthetic", "clock")
    if least <= low and high <= most:
        return Support.INSIDE
    if name == "copied":
        most = most_copied(summary["mean"].get(("copula", name), math.nan))
    return Support.OUTSIDE if high < least or low > most else Support.UNCLEAR


def most_copied(by_copula: float) -> float:
    """The `copied` beyond which a generator is at fault, and not the shortness of its record."""
    return max(MAX_COPIED, by_copula + COPIED_ABOVE_COPULA)


class Copies(NamedTuple):
    days: int
    found: int
    exact: int

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Copies":
        return cls(
            int(rows["days"].sum()), round((rows["copies"] * rows["days"]).sum()), int(rows["exact_copies"].sum())
        )

    @property
    def too_many(self) -> bool:
        return self.exact > 0 or self.found > MAX_NEAR_COPIES * self.days


def _auc_in_words(auc: pd.Series) -> str:
    interval = f" ({auc['low']:.2f} to {auc['high']:.2f})" if math.isfinite(auc["low"]) else ""
    return f"an AUC of {auc['mean']:.2f}{interval}, where 0.5 is chance"


def _likeness(auc: pd.Series) -> str:
    if math.isnan(auc["mean"]):
        return "There are too few days to set a classifier on them."
    if auc["high"] <= GOOD_AUC:
        how = "hard"
    elif auc["low"] > POOR_AUC:
        how = "easy"
    elif auc["low"] > GOOD_AUC:
        how = "often possible"
    elif auc["low"] > CHANCE_AUC:
        how = "sometimes possible"
    else:
        return f"These weeks cannot show how like real days the synthetic ones are: {_auc_in_words(auc)}."
    return f"It is {how} to tell these synthetic days from real ones: {_auc_in_words(auc)}."


def _originality(copies: Copies, original: Support) -> str:
    if copies.found:
        return f"Copies of real days: {copies.found:,} of {copies.days:,}, of which {copies.exact:,} exact."
    if original == Support.INSIDE:
        return "They are not copies."
    if original == Support.OUTSIDE:
        return "They lie too close to the days trained on."
    return f"None of {copies.days:,} is a plain copy." if copies.days else ""


def _basis(scores: pd.DataFrame) -> str:
    if scores["held_out"].all():
        basis = "Judged on whole weeks that the generator never saw."
    else:
        basis = "Judged in sample: the generator saw the days that it is compared with, so the scores may flatter it."
    if not scores["own_weeks"].all():
        return f"{basis} The weeks are too few to give intervals."
    if scores["fold"].nunique() == 1:
        return f"{basis} One fold gives no intervals: that takes two runs or more."
    return basis


def _against(
    scores: pd.DataFrame, summary: pd.DataFrame, source: str, metric: str, subject: str, original: Support
) -> str:
    """By a metric in which lower is better."""
    gap = fold_gap(scores, metric, source, "synthetic")
    if math.isnan(gap.mean):
        return ""
    own, other = (summary["mean"][name, metric] for name in ("synthetic", source))
    digits = ".2f" if metric == "auc" else ".3g"
    values = f"({metric.upper()} {other:{digits}} against {own:{digits}})"
    if math.isnan(gap.low):
        return f"{subject} cannot be ranked against it without intervals {values}."
    if gap.low <= 0 <= gap.high:
        return f"{subject} did not do clearly better or worse {values}."
    if gap.mean < 0:
        return f"{subject} did better {values}."
    if original == Support.OUTSIDE:
        return f"{subject} did worse {values}, but copying makes that an empty win."
    return f"{subject} did worse {values}."


def _blends(summary: pd.DataFrame) -> str:
    own, copula = (summary["mean"].get((source, "copied"), math.nan) for source in ("synthetic", "copula"))
    if not MAX_COPIED < own <= most_copied(copula):
        return ""
    return (
        f"Many of its days echo a real one, but so do the copula's (copied {own:.2f} and {copula:.2f}): "
        "there are too few days to learn from."
    )


def _augmentation(ratio: pd.Series) -> str:
    if math.isnan(ratio["mean"]):
        return ""
    mean, low, high = ratio - 1
    interval = f" ({low:+.1%} to {high:+.1%})" if math.isfinite(low) else ""
    return f"Added to the real days, they change a next-day forecaster's error by {mean:+.1%}{interval}."


def _against_clock(summary: pd.DataFrame) -> str:
    own, clock = (summary["mean"].get((source, "r2"), math.nan) for source in ("synthetic", "clock"))
    if math.isnan(own + clock):
        return ""
    return f"With the covariates its R² is {own:.2f}, where the clock and the calendar alone give {clock:.2f}."


def _order(rows: pd.DataFrame) -> str:
    rows = rows.dropna(subset="under")
    if rows.empty:
        return ""
    lower, upper = rows[["pollutant", "under"]].iloc[0].map(pollutant_name)
    fake, real = rows[["above", "real_above"]].mean()
    return f"{lower} is above {upper} in {fake:.2%} of the synthetic hours, and in {real:.2%} of the real ones."
