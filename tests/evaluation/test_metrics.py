import numpy as np
import pytest
import scoringrules
from scipy import stats
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesClassifier
from stations import hourly, record_of

from cgan_jax.air import days
from cgan_jax.air.evaluation.series import continuity, nights
from cgan_jax.arrays import Arrays
from cgan_jax.config import DataConfig
from cgan_jax.evaluation import copying, metrics
from cgan_jax.evaluation.baselines import Copula, Resampled
from cgan_jax.evaluation.judge import Judge, matched
from cgan_jax.evaluation.metrics import column_correlations


def days_of(hours):
    return days.days_of(record_of(hours), DataConfig())


def undated(values, labels, conditions=None):
    return Arrays.unchecked(values, labels, range(8), conditions)


TRAIN, TEST, OTHER = (
    days_of(hourly(count, seed, start))
    for count, seed, start in ((1461, 0, "2010"), (730, 1, "2021"), (2922, 2, "2030"))
)
ORIGINALS = copying.Originals(TRAIN, TEST, 0)


def of_classes(labels):
    return undated(np.empty((len(labels), 0)), labels)


def draw(source, seed=0, labels=TEST.labels):
    return Resampled(source).draw(of_classes(labels), np.random.default_rng(seed))


def in_test_classes(values):
    return undated(values, TEST.labels)


HONEST, MEANS = draw(OTHER), TRAIN.profiles()[TEST.labels]
SOUND = {
    "auc": (0.4, 0.58),
    "energy": (-3, 4),
    "bias": (-0.1, 0.1),
    "spread": (0.88, 1.12),
    "correlation": (0, 0.1),
    "p99": (0.88, 1.12),
    "p99.9": (0.8, 1.2),
    "novelty": (0.95, 1.05),
    "copied": (0.02, 0.1),
    "copies": (0, 0),
    "rmse": (0.9, 1.1),
}
COPYING = {"novelty", "copied", "copies"}
FAULTS = {
    "the class mean": (MEANS, {"auc", "energy", "spread", "rmse", "p99", "p99.9"}),
    "copies": (draw(TRAIN), COPYING),
    "blends of two days": (0.7 * draw(TRAIN) + 0.3 * draw(TRAIN, 1), {"novelty", "copied"}),
    "rescaled copies": (draw(TRAIN) * np.random.default_rng(0).uniform(0.6, 1.4, (len(TEST), 1)), COPYING),
    "shuffled hours": (np.random.default_rng(0).permuted(HONEST, axis=1), {"auc", "correlation"}),
    "a halved spread": ((HONEST + MEANS) / 2, {"spread", "p99", "rmse"}),
    "too low a level": (HONEST - 10, {"bias"}),
    "swapped classes": (draw(OTHER, labels=TEST.labels ^ 1), {"energy", "auc"}),
}


def unsound(values):
    fake = in_test_classes(values)
    scores = {name: metric.function(TRAIN, TEST, fake) for name, metric in metrics.METRICS.items() if metric.function}
    scores |= ORIGINALS.measure(fake)
    return {name for name, (low, high) in SOUND.items() if not low <= scores[name] <= high}


def test_new_days_of_the_same_station_pass_every_metric():
    assert unsound(HONEST) == set()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_by_its_metrics(fault):
    fake, catching = FAULTS[fault]
    assert unsound(fake) >= catching


@pytest.mark.parametrize("shrunk", [0.64 * HONEST, (HONEST + MEANS) / 2])
def test_shrinking_new_days_is_not_taken_for_copying(shrunk):
    scores = ORIGINALS.measure(in_test_classes(shrunk.round()))
    assert scores["novelty"] == pytest.approx(1, abs=0.03)
    assert scores["copied"] < 0.1
    assert scores["copies"] == 0


@pytest.mark.parametrize(("mean", "expected"), [(10, -0.05), (-10, -0.05), (0, -0.25), (0.01, -0.25)])
def test_bias_is_a_share_of_the_mean_or_for_data_about_zero_of_the_deviation(mean, expected):
    real = undated(mean + np.tile([[2.0, -2.0], [-2.0, 2.0]], (50, 1)), np.zeros(100, int))
    assert metrics.bias(real, real, real.with_samples(real.samples - 0.5)) == pytest.approx(expected)


def test_exact_and_near_copies_are_counted_one_by_one():
    mixed = HONEST.copy()
    mixed[:40] = TRAIN.values[:40]
    mixed[40:60] = TRAIN.values[40:60] + np.random.default_rng(0).integers(-1, 2, (20, 24))
    scores = ORIGINALS.measure(in_test_classes(mixed))
    assert scores["exact_copies"] == 40
    assert 58 <= round(scores["copies"] * scores["searched"]) <= 60  # noise can hide the copy of a very quiet day


def test_days_that_recur_at_a_detection_limit_are_not_copies():
    known, unseen, new = (days_of((hourly(1461, seed) / 110).round()) for seed in range(3))
    assert len({*map(bytes, known.values)} & {*map(bytes, new.values)}) > 20
    assert copying.Originals(known, unseen, 0).measure(new)["copies"] == 0


def test_in_sample_a_real_day_is_not_its_own_neighbour():
    originals = copying.Originals(TEST, TEST, 0)
    assert originals.measure(in_test_classes(HONEST))["novelty"] == pytest.approx(1, abs=0.03)
    assert originals.measure(TEST)["novelty"] == 0


def test_a_series_is_told_from_its_own_days_out_of_order():
    real = nights([TRAIN])
    assert continuity(real, nights([OTHER])) == pytest.approx({"persistence": 0, "midnight": 1, "spells": 1}, abs=0.1)
    shuffled = OTHER.with_samples(draw(OTHER, labels=OTHER.labels))
    scores = continuity(real, nights([shuffled]))
    assert scores["persistence"] == pytest.approx(-real["anomaly"].corr(real["anomaly_next"]), abs=0.08)
    assert scores["midnight"] > 1.5
    assert scores["spells"] < 0.75


def test_a_trend_does_not_pass_for_persistence_and_members_do_not_meet():
    trending = days_of(hourly(2922, 3, trend=-0.15))
    shuffled = trending.with_samples(draw(OTHER, labels=trending.labels))
    shuffled.samples[:] *= np.exp(-0.15 * np.arange(2922) / 365)[:, None, None]
    assert continuity(nights([trending]), nights([shuffled]))["persistence"] < -0.6
    assert len(nights([TEST, TEST])) == 2 * (len(TEST) - 1)


def test_energy_distance_agrees_with_scoringrules_and_scipy():
    x, y = TEST.values[:40], HONEST[:30]

    def score(observed, members):  # E|X - y| - E|X - X'| / 2
        ensemble = np.broadcast_to(members, (len(observed), *members.shape))
        return scoringrules.es_ensemble(observed, ensemble, estimator="fair").mean()

    def own(days):  # E|X - X'| / 2
        return np.mean([score(days[[k]], np.delete(days, k, 0)) for k in range(len(days))])

    def energy(*sides):
        return metrics.energy(None, *(undated(each, np.zeros(len(each), int)) for each in sides))

    assert energy(x, y) == pytest.approx(score(x, y) + score(y, x) - own(x) - own(y))
    a, b = np.random.default_rng(0).normal([[0], [1]], 1, (2, 2000))
    assert energy(a[:, None], b[:, None]) == pytest.approx(stats.energy_distance(a, b) ** 2, abs=0.002)


def test_nearest_days_and_correlations_agree_with_scipy():
    found = copying.neighbours(in_test_classes(HONEST), TRAIN, np.asarray)
    np.testing.assert_allclose(found.distances, KDTree(TRAIN.values).query(HONEST, 2)[0])
    assert column_correlations(HONEST)[3, 9] == pytest.approx(stats.pearsonr(HONEST[:, 3], HONEST[:, 9])[0])


def test_the_forest_votes_as_scikit_learns_does():
    known, unseen = np.random.default_rng(0).normal(size=(2, 400, 20)).astype(np.float32)
    is_fake = known[:, 0] + known[:, 1] * known[:, 2] > 0
    expected = ExtraTreesClassifier(64, min_samples_leaf=4, random_state=0).fit(known, is_fake).predict_proba(unseen)
    # A tie between two splits may fall either way.
    np.testing.assert_allclose(metrics.votes(known, is_fake.astype(float), unseen), expected[:, 1], atol=0.05)


@pytest.mark.parametrize("train", [TRAIN[TRAIN.labels == 1], undated(TRAIN.values, np.ones(len(TRAIN), int))])
def test_the_copula_keeps_margins_and_rank_correlations(train):
    fake = Copula(train).draw(of_classes(np.ones(5000, int)), np.random.default_rng(0))
    assert stats.ks_2samp(train.values[:, 8], fake[:, 8]).statistic < 0.04
    np.testing.assert_allclose(stats.spearmanr(fake)[0], stats.spearmanr(train.values)[0], atol=0.1)


@pytest.mark.parametrize("baseline", [Copula, Resampled])
def test_the_baselines_follow_the_conditions_that_are_wanted(baseline):
    rng = np.random.default_rng(0)
    given = rng.normal(size=(1200, 2)) * [1, 1000]
    train = undated(given[:, :1] + rng.normal(0, 0.3, (1200, 4)), np.zeros(1200, int), given)
    wanted = train[given[:, 0] > 0.5].at_most(100)
    fake = baseline(train).draw(wanted, rng)
    misses = fake - wanted.conditions[:, :1]
    assert (misses.mean(), misses.std()) == pytest.approx((0, 0.3), abs=0.08)
    assert len(np.unique(fake, axis=0)) == len(fake)


def test_the_folds_test_every_day_once_and_never_on_a_training_week():
    hours = hourly(730)
    judge = Judge.of_training(days_of(hours), DataConfig(), {})
    splits = [judge.splits(fold)[0] for fold in range(5)]
    assert sorted(date for _, test in splits for date in test.dates) == list(hours.index[::24])
    assert not any(set(train.weeks) & set(test.weeks) for train, test in splits)
    assert judge.held_out
    assert not Judge.of_training(days_of(hours), DataConfig(folds=0), {}).held_out


def test_no_fake_is_used_twice_and_each_has_its_test_days_class():
    test, fake = matched(TEST, OTHER[:300])
    assert 200 < len(test) == len(set(fake.numbers)) <= 300
    np.testing.assert_array_equal(fake.labels, test.labels)
