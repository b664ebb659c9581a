import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cgan_jax.config import Config
from cgan_jax.evaluation.scores import SCORING, as_table
from cgan_jax.studies import statistics
from cgan_jax.studies.comparison import rank
from cgan_jax.studies.variants import run_scores


def simulated(rng, seeds, shifts):
    """Folds differ far more than seeds do, as they do in real scores."""
    folds, weeks = np.arange(seeds) % 5, rng.normal(0.62, 0.03, 5)
    variants = [pd.DataFrame({"auc": weeks[folds] + rng.normal(shift, 0.01, seeds), "fold": folds}) for shift in shifts]
    return pd.concat([v.assign(variant=str(k), diverged=False) for k, v in enumerate(variants)], ignore_index=True)


def share_of_verdicts(seeds, shifts, trials):
    rng = np.random.default_rng(0)
    return np.mean([rank(simulated(rng, seeds, shifts), "auc")["clearly_worse"].any() for _ in range(trials)])


@pytest.mark.parametrize(("seeds", "variants"), [(10, 2), (8, 4)])
def test_equal_variants_get_a_false_verdict_about_one_time_in_twenty(seeds, variants, monkeypatch):
    monkeypatch.setattr(statistics, "iqm_interval", lambda *_: (0, 1))  # the verdict does not use the interval
    assert 0.02 <= share_of_verdicts(seeds, [0] * variants, 400) <= 0.08


def test_a_real_difference_is_found():
    assert share_of_verdicts(10, [0, 0.025], 30) > 0.9


def test_better_means_nearer_the_ideal_and_divergence_counts_against():
    runs = simulated(np.random.default_rng(0), 10, [0, 0]).assign(
        spread=np.repeat([1.3, 0.95], 10) + np.arange(20) / 1000
    )
    assert list(rank(runs, "spread")["clearly_worse"]) == [True, False]
    runs.loc[12:, ["auc", "diverged"]] = np.nan, True
    table = rank(runs, "auc")
    assert (list(table["clearly_worse"]), list(table["diverged"])) == ([False, True], [0, 8])


def test_the_interval_covers_the_truth_with_two_runs_a_fold():
    rng, folds = np.random.default_rng(0), np.arange(10) % 5
    intervals = [statistics.iqm_interval(rng.normal(0.3 * (folds - 2)), folds) for _ in range(300)]
    assert 0.9 <= np.mean([low < 0 < high for low, high in intervals]) <= 0.99


def test_the_statistics_agree_with_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 8))
    one, own = np.zeros(8), np.arange(8)
    assert statistics.iqm(np.array([100, 1, 2, 3, 4, -50, 0, 9])) == 2.5
    assert statistics.difference(a, one, b, one)[1] == pytest.approx(stats.ttest_ind(a, b).pvalue)
    assert statistics.difference(a, own, b, own)[1] == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert statistics.probability_of_beating(a, one, b, one) == stats.mannwhitneyu(b, a).statistic / 64


def test_no_interval_reaches_beyond_what_its_metric_can_be():
    runs = pd.DataFrame({"variant": "a", "fold": [0, 1], "auc": [0.7, 0.99], "diverged": False})
    assert tuple(rank(runs, "auc").loc[0, ["low", "high"]]) == (0, 1)


def test_a_run_of_several_pollutants_counts_with_its_worst_so_that_errors_cannot_cancel():
    facts = {"source": "synthetic", "run": 0, "fold": 0, "held_out": True, "own_weeks": True, "scoring": SCORING}
    rows = [
        facts | {"pollutant": "no2", "spread": 0.7, "persistence": -0.3, "energy": -2},
        facts | {"pollutant": "o3", "spread": 1.2, "persistence": 0.1, "energy": 1},
    ]
    runs = run_scores(Config().override({"train.runs": 2}), as_table(rows))
    assert list(runs.loc[0, ["spread", "persistence", "energy"]]) == [0.7, -0.3, 1]
    assert list(runs["diverged"]) == [False, True]
