import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cgan_jax.config import Config
from cgan_jax.evaluation.scores import SCORING, Estimate, as_table
from cgan_jax.studies.comparison import in_words, latex, rank
from cgan_jax.studies.variants import run_scores


def simulated(rng, seeds, shifts, own_weeks=0.0):
    """Folds differ far more than seeds do, as in real scores. By `own_weeks`, some weeks suit one variant better."""
    folds, weeks = np.arange(seeds) % 5, rng.normal(0.62, 0.03, 5)
    aucs = [(weeks + rng.normal(0, own_weeks, 5))[folds] + rng.normal(shift, 0.01, seeds) for shift in shifts]
    variants = np.repeat([str(k) for k in range(len(shifts))], seeds)
    table = {"auc": np.concatenate(aucs), "fold": np.tile(folds, len(shifts)), "variant": variants}
    return pd.DataFrame(table).assign(diverged=False)


def share_of_verdicts(seeds, shifts, trials, own_weeks=0.0):
    rng = np.random.default_rng(0)
    tables = (rank(simulated(rng, seeds, shifts, own_weeks), "auc") for _ in range(trials))
    return np.mean([table["clearly_worse"].any() for table in tables])


@pytest.mark.parametrize(("seeds", "variants"), [(40, 2), (8, 4)])
def test_equal_variants_seldom_get_a_verdict_though_some_weeks_suit_each(seeds, variants):
    assert share_of_verdicts(seeds, [0] * variants, 60, own_weeks=0.015) <= 0.1


def test_a_real_difference_is_found():
    assert share_of_verdicts(10, [0, 0.03], 30) > 0.9


def test_better_means_nearer_the_ideal_and_divergence_counts_against():
    runs = simulated(np.random.default_rng(0), 10, [0, 0]).assign(
        spread=np.repeat([1.3, 0.95], 10) + np.arange(20) / 1000
    )
    assert list(rank(runs, "spread")["clearly_worse"]) == [True, False]
    runs.loc[12:, ["auc", "diverged"]] = np.nan, True
    table = rank(runs, "auc")
    assert (list(table["clearly_worse"]), list(table["diverged"])) == ([False, True], [0, 8])


@pytest.mark.parametrize(("weeks", "luck"), [(0.03, 0.01), (0, 0.03)])
@pytest.mark.parametrize("seeds", [2, 5, 7, 10, 40])
def test_the_interval_covers_weeks_and_seeds_however_many_seeds_there_are(seeds, weeks, luck):
    rng, folds = np.random.default_rng(0), np.arange(seeds) % 5
    trials = pd.DataFrame(rng.normal(0.62, weeks, (5, 1000))[folds] + rng.normal(0, luck, (seeds, 1000)))
    estimates = [Estimate.of(means) for _, means in trials.groupby(folds).mean().items()]
    assert np.mean([each.low < 0.62 < each.high for each in estimates]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("seeds", [5, 7, 10])
def test_the_interval_and_the_p_value_are_students_over_the_folds_means(seeds):
    runs = simulated(np.random.default_rng(0), seeds, [0, 0.03])
    best, other = runs.pivot_table("auc", "variant", "fold").to_numpy()
    row = rank(runs, "auc").iloc[1]
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(other, 0).confidence_interval())
    assert row["p_value"] == pytest.approx(stats.ttest_rel(best, other).pvalue)


def test_many_seeds_of_one_fold_give_no_interval_and_no_verdict():
    runs = simulated(np.random.default_rng(0), 40, [0, 0.02]).query("fold == 0")
    table = rank(runs, "auc")
    best, other = runs["auc"].to_numpy().reshape(2, 8)
    assert table[["low", "high", "p_value"]].isna().all(axis=None)
    assert "cannot be ranked" in in_words(table, "auc")[0]
    assert table.loc[1, "beats_best"] == stats.mannwhitneyu(best, other).statistic / 64
    assert table.loc[1, "iqm"] == pytest.approx(np.sort(other)[2:6].mean())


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


def test_a_greek_letter_in_a_label_becomes_mathematics():
    assert latex("VAE β=0.1, ω_2") == r"VAE $\beta$=0.1, $\omega$\_2"
