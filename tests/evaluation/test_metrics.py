import numpy as np
import pandas as pd
import pytest
import scoringrules
from scipy import stats
from scipy.spatial import KDTree
from stations import hourly, record_of

from cgan_jax.config import DataConfig
from cgan_jax.evaluation import metrics
from cgan_jax.evaluation.baselines import copula, resampled
from cgan_jax.evaluation.metrics import METRICS, Trial
from cgan_jax.evaluation.scores import Judge, as_table, summarise_scores
from cgan_jax.evaluation.verdict import verdict
from cgan_jax.records.days import Days

TRAIN, TEST, OTHER = (
    Days.of(record_of(hourly(days, seed, start)), DataConfig())
    for days, seed, start in ((1461, 0, "2010"), (730, 1, "2021"), (2922, 2, "2030"))
)


def draw(source, seed=0, labels=TEST.labels):
    return resampled(source, labels, np.random.default_rng(seed))


HONEST, MEANS = draw(OTHER), TRAIN.profiles()[TEST.labels]
SOUND = {
    "auc": (0.4, 0.58),
    "energy": (-3, 4),
    "spread": (0.88, 1.12),
    "correlation": (0, 0.1),
    "p99": (0.88, 1.12),
    "p99.9": (0.8, 1.2),
    "novelty": (0.9, 1.1),
    "copied": (0.02, 0.1),
    "forecast": (0.97, 1.04),
    "rmse": (0.9, 1.1),
}
FAULTS = {
    "the class mean": (MEANS, ["auc", "energy", "spread", "rmse", "p99", "p99.9"]),
    "copies": (draw(TRAIN), ["novelty", "copied"]),
    "blends of two days": (0.7 * draw(TRAIN) + 0.3 * draw(TRAIN, 1), ["copied"]),
    "rescaled copies": (draw(TRAIN) * np.random.default_rng(0).uniform(0.6, 1.4, (len(TEST), 1)), ["copied"]),
    "shuffled hours": (np.random.default_rng(0).permuted(HONEST, axis=1), ["auc", "correlation", "forecast"]),
    "a halved spread": ((HONEST + MEANS) / 2, ["spread", "p99", "rmse"]),
    "swapped classes": (draw(OTHER, labels=TEST.labels ^ 1), ["energy", "auc"]),
}


def is_sound(name, fake):
    return SOUND[name][0] <= METRICS[name].measure(Trial(TRAIN, TEST, fake)) <= SOUND[name][1]


def test_new_days_of_the_same_station_pass_every_metric():
    assert [name for name in METRICS if not is_sound(name, HONEST)] == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_by_its_metrics(fault):
    fake, catching = FAULTS[fault]
    assert [name for name in catching if is_sound(name, fake)] == []


def test_energy_distance_agrees_with_scoringrules_and_scipy():
    x, y = TEST.values[:40], HONEST[:30]

    def score(observed, members):  # E|X - y| - E|X - X'| / 2
        ensemble = np.broadcast_to(members, (len(observed), *members.shape))
        return scoringrules.es_ensemble(observed, ensemble, estimator="fair", backend="numpy").mean()

    def own(days):  # E|X - X'| / 2
        return np.mean([score(days[[k]], np.delete(days, k, 0)) for k in range(len(days))])

    assert metrics.energy_distance(x, y) == pytest.approx(score(x, y) + score(y, x) - own(x) - own(y))
    a, b = np.random.default_rng(0).normal([[0], [1]], 1, (2, 2000))
    assert metrics.energy_distance(a[:, None], b[:, None]) == pytest.approx(stats.energy_distance(a, b) ** 2, abs=0.002)


def test_nearest_days_and_correlations_agree_with_scipy():
    np.testing.assert_allclose(metrics.nearest(HONEST, TRAIN.values), KDTree(TRAIN.values).query(HONEST)[0])
    assert metrics.hour_correlations(HONEST)[3, 9] == pytest.approx(stats.pearsonr(HONEST[:, 3], HONEST[:, 9])[0])


def test_in_sample_a_real_day_is_not_its_own_neighbour():
    assert 0.9 < metrics.novelty(Trial(TEST, TEST, HONEST)) < 1.1
    assert metrics.novelty(Trial(TEST, TEST, draw(TEST))) == 0


def test_the_copula_keeps_margins_and_rank_correlations():
    real, fake = TRAIN.values[TRAIN.labels == 1], copula(TRAIN, np.ones(5000, int), np.random.default_rng(0))
    assert stats.ks_2samp(real[:, 8], fake[:, 8]).statistic < 0.04
    np.testing.assert_allclose(stats.spearmanr(fake)[0], stats.spearmanr(real)[0], atol=0.1)


def test_the_judge_tests_every_day_once_and_never_on_a_training_week():
    splits = [Judge(TEST, 5, 0).split(fold) for fold in range(5)]
    assert sorted(np.concatenate([test.dates for _, test in splits])) == list(TEST.dates)
    assert not any(set(train.weeks) & set(test.weeks) for train, test in splits)
    assert (Judge(TEST, 5, 0).held_out, Judge(TEST, 0, 0).held_out) == (True, False)


def scores(held_out=True, **ours):
    ideal = {name: metric.ideal for name, metric in METRICS.items()} | {"held_out": held_out}
    wobble = [0.01, -0.01, 0.02, -0.02, 0]
    rows = [
        ideal | ours | {"source": "synthetic", "fold": k, "auc": ours.get("auc", 0.55) + wobble[k]} for k in range(5)
    ]
    return as_table(rows + [ideal | {"source": "copula", "fold": k, "auc": 0.68} for k in range(5)])


def test_intervals_are_students_over_folds():
    mean, margin = summarise_scores(scores()).loc[("synthetic", "auc")]
    expected = stats.ttest_1samp(scores().query("source == 'synthetic'")["auc"], 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(expected)
    assert pd.isna(summarise_scores(scores().query("fold == 0"))["margin"]).all()


def test_the_verdict_follows_the_scores():
    assert "did worse" in verdict(scores()).copula
    assert "did as well" in verdict(scores(auc=0.675)).copula
    assert "did better" in verdict(scores(auc=0.9)).copula
    assert "too close" in verdict(scores(novelty=0.4)).headline
    assert "in sample" in verdict(scores(held_out=False)).basis
    assert "99th" in str(verdict(scores()).good_for)
    assert "99th" in str(verdict(scores(p99=0.7)).not_for)
