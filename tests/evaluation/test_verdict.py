import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cgan_jax.air.evaluation.judge import DAYS
from cgan_jax.evaluation.scores import SCORING, Summary, ideal_in_words
from cgan_jax.evaluation.verdict import Support, scores_report, uses

MANUAL = (Path(__file__).parents[2] / "docs/methods/evaluation.md").read_text("utf-8")
FACTS = {"held_out": True, "own_groups": True, "scoring": SCORING, "channel": "no2", "searched": 100, "exact_copies": 0}
OF_OTHER_DATA = {"conditioning", "dependence", "joint_auc", "r2", "crps", "cover", "cover_day"}
IDEAL = {name: metric.ideal for name, metric in DAYS.metrics.items() if name not in OF_OTHER_DATA} | FACTS


def scores(**ours):
    """Five folds of a sound generator, but for the given figures: one for all folds, or one for each."""
    figures = {"auc": [0.56, 0.54, 0.57, 0.53, 0.55]} | ours
    rows = [
        IDEAL | {name: np.broadcast_to(value, 5)[fold] for name, value in figures.items()} | {"source": "synthetic"}
        for fold in range(5)
    ]
    rows += [IDEAL | {"source": "copula", "auc": 0.68} for _ in range(5)]
    return DAYS.table(row | {"fold": k % 5} for k, row in enumerate(rows))


def said(rows):
    return scores_report(rows, DAYS, "").text()


def good_for(rows, words):
    (support,) = (support for use, support in uses(Summary(rows, DAYS)).items() if words in use)
    return {Support.INSIDE: True, Support.UNCLEAR: None, Support.OUTSIDE: False}[support]


def test_intervals_are_students_over_folds():
    _, low, high, _ = Summary(scores(), DAYS).of("auc")
    expected = stats.ttest_1samp(scores().query("source == 'synthetic'")["auc"], 0).confidence_interval()
    assert (low, high) == pytest.approx(expected)
    assert "cover both the choice of test data and the seeds" in said(scores())


def test_runs_of_one_fold_get_intervals_over_their_seeds():
    rows = scores().iloc[:6].assign(fold=2, run=[0, 1, 2, 3, 4, None])
    assert Summary(rows, DAYS).of("auc")[:3] == pytest.approx(Summary(scores(), DAYS).of("auc")[:3])
    assert "cover the seeds alone" in said(rows)
    assert "did worse" in said(rows)


def test_a_sound_generator_is_good_for_every_use_that_was_tested():
    assert said(scores()).startswith("no2: It is hard to tell")
    assert "not copies" in said(scores())
    assert list(uses(Summary(scores(), DAYS)).values()) == [Support.INSIDE] * 5


def test_the_verdict_follows_the_scores():
    assert "did worse" in said(scores())
    assert "not do clearly better or worse" in said(scores(auc=[0.66, 0.7, 0.67, 0.69, 0.67]))
    assert "did better" in said(scores(auc=0.9))
    assert "too close" in said(scores(novelty=0.4))
    assert "in sample" in said(scores(held_out=False))


def test_a_wide_interval_supports_no_claim_and_stays_within_the_metrics_range():
    two_folds = scores(auc=[0.53, 0.61, 0, 0, 0], copied=[0, 0.2, 0, 0, 0]).query("fold < 2")
    assert "hard to tell" not in said(two_folds)
    assert "not copies" not in said(two_folds)
    assert good_for(two_folds, "Standing in") is None
    assert "0.570 (0.062 to 1.000)" in said(two_folds)


@pytest.mark.parametrize("without_intervals", [scores().query("fold == 0"), scores(own_groups=False)])
def test_without_intervals_nothing_is_approved_and_none_is_announced(without_intervals):
    assert "95%" not in said(without_intervals)
    assert set(uses(Summary(without_intervals, DAYS)).values()) == {Support.UNCLEAR}


@pytest.mark.parametrize("fault", [{"p99": 0.7}, {"spread": 1.3}, {"correlation": 0.3}])
def test_days_with_wrong_profiles_or_high_hours_cannot_stand_in_for_real_ones(fault):
    assert good_for(scores(**fault), "Standing in") is False


def test_days_that_are_new_but_unlike_real_ones_are_not_good_to_add():
    assert "not copies" in said(scores(auc=0.88))
    assert good_for(scores(auc=0.88), "Adding new") is False


@pytest.mark.parametrize(("above", "is_good"), [(0.02, True), (0.2, False)])
def test_pollutants_that_break_the_records_order_are_not_good_together(above, is_good):
    rows = scores(dependence=0.03, joint_auc=0.5, under="nox", real_above=0.01, above=above)
    assert good_for(rows, "move together") is is_good


@pytest.mark.parametrize(("gain", "is_good"), [(0.01, False), (0.2, True)])
def test_skill_counts_only_beyond_a_model_that_knows_the_clock(gain, is_good):
    clock = np.array([0.2, 0.3, 0.25, 0.4, 0.35])
    rows = scores(r2=clock + gain, cover=0.9, cover_day=0.9).to_dict("records")
    rows += [FACTS | {"source": "clock", "fold": fold, "r2": r2} for fold, r2 in enumerate(clock)]
    assert good_for(DAYS.table(rows), "covariates are known") is is_good


@pytest.mark.parametrize(("by_copula", "is_blamed"), [(0.18, False), (0.08, True)])
def test_blends_are_a_generators_fault_only_beyond_the_copulas(by_copula, is_blamed):
    rows = scores(copied=0.2)
    rows.loc[rows["source"] == "copula", "copied"] = by_copula
    assert ("too close" in said(rows)) == is_blamed
    assert good_for(rows, "Adding new") is (False if is_blamed else None)


def test_one_exact_copy_is_named():
    rows = scores(copies=[0.01, 0, 0, 0, 0], exact_copies=[1, 0, 0, 0, 0])
    assert "Copies of real days: 1 of 500, of which 1 exact." in said(rows)
    assert good_for(rows, "Adding new") is False


def test_the_manual_lists_every_metric_with_its_ideal():
    rows = re.findall(r"(?m)^\| `([\w.]+)` \| ([\d.]+|low) \|", MANUAL)
    assert dict(rows) == {name: ideal_in_words(metric.ideal) for name, metric in DAYS.metrics.items()}
