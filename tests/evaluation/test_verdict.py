import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cgan_jax.commands.evaluate import show_scores
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import SCORING, as_table, summarise_scores
from cgan_jax.evaluation.tables import ideal_in_words, scores_table
from cgan_jax.evaluation.verdict import SOUND, verdict

MANUAL = (Path(__file__).parents[2] / "docs/methods/evaluation.md").read_text("utf-8")
FACTS = {"held_out": True, "own_weeks": True, "scoring": SCORING, "pollutant": "no2", "days": 100, "exact_copies": 0}
IDEAL = {name: metric.ideal for name, metric in list(METRICS.items())[:16] if name != "conditioning"} | FACTS
IDEAL["augmentation"] = 0.9


def scores(**ours):
    """Five folds of a sound generator, but for the given figures: one for all folds, or one for each."""
    figures = {"auc": [0.56, 0.54, 0.57, 0.53, 0.55]} | ours
    rows = [
        IDEAL | {name: np.broadcast_to(value, 5)[fold] for name, value in figures.items()} | {"source": "synthetic"}
        for fold in range(5)
    ]
    rows += [IDEAL | {"source": "copula", "auc": 0.68} for _ in range(5)]
    return as_table(row | {"fold": k % 5} for k, row in enumerate(rows))


def test_intervals_are_students_over_folds():
    _, low, high = summarise_scores(scores()).loc[("synthetic", "auc")]
    expected = stats.ttest_1samp(scores().query("source == 'synthetic'")["auc"], 0).confidence_interval()
    assert (low, high) == pytest.approx(expected)


def test_a_sound_generator_is_good_for_every_use_that_was_tested():
    words = verdict(scores())
    assert "It is hard to tell" in words.headline
    assert "not copies" in words.headline
    assert (len(words.good_for), words.not_shown) == (6, [])


def test_the_verdict_follows_the_scores():
    assert "did worse" in verdict(scores()).remarks[0]
    assert "not do clearly better or worse" in verdict(scores(auc=[0.66, 0.7, 0.67, 0.69, 0.67])).remarks[0]
    assert "did better" in verdict(scores(auc=0.9)).remarks[0]
    assert "too close" in verdict(scores(novelty=0.4)).headline
    assert "in sample" in verdict(scores(held_out=False)).basis


def test_a_wide_interval_supports_no_claim_and_stays_within_the_metrics_range():
    two_folds = scores(auc=[0.53, 0.61, 0, 0, 0], copied=[0, 0.1, 0, 0, 0]).query("fold < 2")
    words, cells = verdict(two_folds), scores_table(two_folds).set_index("Metric")["Synthetic"]
    assert "hard to tell" not in words.headline
    assert "not copies" not in words.headline
    assert "standing in" in str(words.not_shown)
    assert (cells["auc"], cells["copied"]) == ("0.570 (0.062 to 1.000)", "0.050 (0.000 to 0.685)")


@pytest.mark.parametrize("without_intervals", [scores().query("fold == 0"), scores(own_weeks=False)])
def test_without_intervals_nothing_is_approved_and_none_is_announced(without_intervals, capsys):
    show_scores(without_intervals)
    assert "95%" not in capsys.readouterr().out
    assert summarise_scores(without_intervals)["low"].isna().all()
    assert verdict(without_intervals).good_for == []


@pytest.mark.parametrize("fault", [{"p99": 0.7}, {"spread": 1.3}, {"correlation": 0.3}])
def test_days_with_wrong_profiles_or_high_hours_cannot_stand_in_for_real_ones(fault):
    assert "standing in" in str(verdict(scores(**fault)).not_for)


def test_days_that_are_new_but_unlike_real_ones_are_not_good_to_add():
    words = verdict(scores(auc=0.88))
    assert "not copies" in words.headline
    assert "adding new days" in str(words.not_for)


def test_pollutants_that_break_the_records_order_are_not_good_together():
    together = {"dependence": 0.03, "joint_auc": 0.5, "under": "nox", "real_above": 0.01}
    assert "other pollutants" in str(verdict(scores(**together, above=0.02)).good_for)
    assert "other pollutants" in str(verdict(scores(**together, above=0.2)).not_for)


@pytest.mark.parametrize(("gain", "found"), [(0.01, "not_for"), (0.2, "good_for")])
def test_skill_counts_only_beyond_a_model_that_knows_the_clock(gain, found):
    clock = np.array([0.2, 0.3, 0.25, 0.4, 0.35])
    rows = scores(r2=clock + gain, cover=0.9, cover_day=0.9).to_dict("records")
    rows += [FACTS | {"source": "clock", "fold": fold, "r2": r2} for fold, r2 in enumerate(clock)]
    words = verdict(as_table(rows))
    assert "covariates are known" in str(getattr(words, found))
    assert "the calendar alone give 0.30" in words.remarks[-1]


def test_only_a_real_gain_is_good_for_a_forecaster_whatever_the_forecast_metric_says():
    assert "forecaster" in str(verdict(scores(augmentation=0.96, forecast=1.4)).good_for)
    assert "forecaster" in str(verdict(scores(augmentation=1.02, forecast=0.9)).not_for)
    assert "forecaster" not in str(verdict(scores(augmentation=np.nan)))
    assert "error by -4.0%" in str(verdict(scores(augmentation=0.96)).remarks)


@pytest.mark.parametrize(("by_copula", "is_blamed"), [(0.18, False), (0.08, True)])
def test_blends_are_a_generators_fault_only_beyond_the_copulas(by_copula, is_blamed):
    rows = scores(copied=0.2)
    rows.loc[rows["source"] == "copula", "copied"] = by_copula
    words = verdict(rows)
    assert ("too close" in words.headline) == is_blamed
    assert "adding new days" in str(words.not_for if is_blamed else words.not_shown)


def test_the_verdict_comes_before_the_scores(capsys):
    show_scores(scores())
    assert capsys.readouterr().out.startswith("no2: It is hard to tell")


def test_one_exact_copy_is_named():
    words = verdict(scores(copies=[0.01, 0, 0, 0, 0], exact_copies=[1, 0, 0, 0, 0]))
    assert "Copies of real days: 1 of 500, of which 1 exact." in words.headline
    assert "adding new days" in str(words.not_for)


def test_the_manual_lists_every_metric_with_its_ideal():
    rows = re.findall(r"(?m)^\| `([\w.]+)` \| ([\d.]+|low) \|", MANUAL)
    assert dict(rows) == {name: ideal_in_words(metric.ideal) for name, metric in METRICS.items()}


def test_the_manual_gives_every_bound_of_the_verdict():
    table = MANUAL.partition("| Use | Range |")[2].partition("\n\n")[0]
    for name, bounds in SOUND.items():
        (words,) = re.findall(rf"`{name}`([^;|]*)", table)
        stated = {abs(bound) for bound in bounds} - {0, 1, np.inf}
        assert stated <= set(map(float, re.findall(r"\d\.\d+", words))), name
