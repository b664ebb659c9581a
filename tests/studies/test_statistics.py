import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cgan_jax.config import Config
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import SCORING, Design, Estimate
from cgan_jax.evaluation.verdict import ARRAYS
from cgan_jax.studies import comparison
from cgan_jax.studies.latex import latex
from cgan_jax.studies.variants import run_scores, seeds_of


def rank(runs, metric):
    return comparison.rank(runs, metric, METRICS[metric], Design.of(runs, own_groups=True, folds=5))


def simulated(rng, seeds, shifts, own_weeks=0.0):
    """Folds differ far more than seeds do, as in real scores. By `own_weeks`, some weeks suit one variant better."""
    folds, weeks = np.arange(seeds) % 5, rng.normal(0.62, 0.03, 5)
    aucs = [(weeks + rng.normal(0, own_weeks, 5))[folds] + rng.normal(shift, 0.01, seeds) for shift in shifts]
    variants = np.repeat([str(k) for k in range(len(shifts))], seeds)
    table = {"auc": np.concatenate(aucs), "fold": np.tile(folds, len(shifts)), "variant": variants}
    return pd.DataFrame(table).assign(run=np.tile(range(seeds), len(shifts)), diverged=False)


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
    # Nadeau and Bengio's variance is 1/5 + 1/4 of a fold's, where the plain test takes 1/5.
    plain = stats.ttest_rel(best, other).statistic
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(plain) / np.sqrt(1 + 5 / 4), 4))


def test_folds_that_share_their_training_data_give_no_more_false_verdicts_than_they_should():
    """Nadeau and Bengio's model: the folds' differences are correlated by the share of the data that each tests on."""
    correlation = 0.2 + 0.8 * np.eye(5)
    gaps = np.random.default_rng(0).multivariate_normal(np.zeros(5), correlation, 2000)
    design, zero = Design("fold", "5", 5), pd.Series(np.zeros(5))
    assert np.mean([design.gap(pd.Series(each), zero).p_value < 0.05 for each in gaps]) < 0.06
    assert np.mean(stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05) > 0.1


def test_runs_of_one_fold_are_tested_over_their_seeds():
    runs = simulated(np.random.default_rng(0), 40, [0, 0.02]).query("fold == 0")
    table = rank(runs, "auc")
    best, other = runs["auc"].to_numpy().reshape(2, 8)
    assert set(table["over"]) == {"seeds"}
    assert tuple(table.loc[1, ["low", "high"]]) == pytest.approx(stats.ttest_1samp(other, 0).confidence_interval())
    assert table.loc[1, "p_value"] == pytest.approx(stats.ttest_rel(best, other).pvalue)
    assert "over 8 seeds" in Design.of(runs.assign(run=range(16)), own_groups=True).in_words
    other_seeds = rank(runs.assign(run=range(16)), "auc")
    assert other_seeds.loc[1, "p_value"] == pytest.approx(stats.ttest_ind(best, other, equal_var=False).pvalue)
    assert table.loc[1, "beats_best"] == stats.mannwhitneyu(best, other).statistic / 64
    assert table.loc[1, "iqm"] == pytest.approx(np.sort(other)[2:6].mean())


def test_no_interval_reaches_beyond_what_its_metric_can_be():
    runs = pd.DataFrame({"variant": "a", "run": [0, 1], "fold": [0, 1], "auc": [0.7, 0.99], "diverged": False})
    assert tuple(rank(runs, "auc").loc[0, ["low", "high"]]) == (0, 1)


def test_each_channel_is_averaged_over_the_runs_before_the_worst_is_taken():
    """In turn, one channel is 1.5 times too wide and the other half as wide. Their errors must not cancel."""
    facts = {"source": "synthetic", "epoch": 1, "fold": 0, "held_out": True, "own_groups": True, "scoring": SCORING}
    spreads = {"wide": [1.52, 1.46], "narrow": [0.51, 0.49]}
    rows = [facts | {"channel": name, "run": run, "spread": spreads[name][run]} for name in spreads for run in (0, 1)]
    runs = run_scores(seeds_of(Config().override({"train.runs": 3})), ARRAYS.table(rows), ARRAYS)
    assert list(runs["spread"][:2]) == spreads["narrow"]
    assert list(runs["diverged"]) == [False, False, True]


def test_a_greek_letter_in_a_label_becomes_mathematics():
    assert latex("VAE β=0.1, ω_2") == r"VAE $\beta$=0.1, $\omega$\_2"
