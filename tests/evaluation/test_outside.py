import re

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of

import cgan_jax
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError
from cgan_jax.evaluation import judge, metrics

REAL, OTHER = hourly(730), hourly(730, seed=1)
HOURS = [f"h{hour:02}" for hour in range(24)]


@pytest.fixture(autouse=True)
def small_trials(monkeypatch):
    monkeypatch.setattr(judge, "MIN_FAKES", 100)
    monkeypatch.setattr(metrics, "TREES", 8)


def days(hours):
    return hours.to_numpy().reshape(-1, 24).copy()


def scored(real, synthetic, train=None, **options):
    overrides = {f"data.{name}": value for name, value in options.items()}
    return cgan_jax.evaluate(real=real, synthetic=synthetic, train=train, overrides=overrides)


def ours(scores):
    return scores[scores["source"] == "synthetic"]


@pytest.fixture
def judged(tmp_path, output):
    def judged(synthetic, *flags, real=REAL):
        real.to_csv(tmp_path / "real.csv")
        synthetic.to_csv(tmp_path / "tool.csv", index=isinstance(synthetic.index, pd.DatetimeIndex))
        return output("evaluate", f"--real={tmp_path}/real.csv", f"--synthetic={tmp_path}/tool.csv", *flags)

    return judged


def test_a_few_real_days_among_new_ones_are_counted(judged):
    mixed = days(OTHER)
    mixed[5::13] = days(REAL)[5::13]
    said = judged(pd.Series(mixed.ravel(), REAL.index, name="no2"))
    assert "Copies of real days: 56 of 730, of which 56 exact." in said
    assert "not copies" not in said


def test_days_shuffled_out_of_order_fail_as_a_series(judged):
    dates = REAL.index[::24]
    classes = pd.Series(range(730)).groupby([dates.month % 12 // 3, dates.day_of_week < 5])
    shuffled = days(OTHER)[classes.transform(np.random.default_rng(0).permutation)]
    assert re.search("runs of days +no ", judged(pd.Series(shuffled.ravel(), REAL.index, name="no2")))
    assert not re.search("runs of days +no ", judged(OTHER))


def test_holidays_need_their_region_and_a_file_that_gave_nothing_is_named(tmp_path, caplog):
    with pytest.raises(UserError, match="GB-ENG"):
        scored(REAL, OTHER, holidays="GB")
    REAL[: 24 * 70].to_csv(tmp_path / "no2.csv")
    REAL[: 24 * 70].rename("o3").to_csv(tmp_path / "ozone.csv")
    with caplog.at_level("INFO", "cgan_jax"):
        scored(tmp_path, OTHER, pollutant="no2", folds=2)
    assert "ozone.csv" in caplog.text


def test_every_real_day_is_scored_with_ten_folds():
    spoilt = REAL.copy()
    spoilt["2021-02-15":"2021-02-21"] *= 30  # the eighth week
    scores = ours(scored(spoilt, OTHER, folds=10))
    assert list(scores["fold"]) == list(range(10))
    assert (scores["p99.9"] < 0.3).sum() == 1


def test_copies_of_the_training_file_are_found_though_the_test_days_are_unseen():
    train = hourly(400, 1, "2015")
    scores = scored(REAL, train, train, folds=2)
    assert scores["held_out"].all()
    assert set(ours(scores)["copies"]) == {1}
    assert not scored(REAL, OTHER, REAL[: 24 * 400], folds=2)["held_out"].any()


def test_a_generator_that_sticks_answers_for_it_whatever_its_column_is_called():
    stuck = OTHER.rename("output")
    stuck["2021-03":"2021-08"] = 985
    assert ours(scored(REAL, stuck, folds=2))["p99"].min() > 4


def test_a_table_of_days_is_scored_in_its_own_classes(judged):
    halved = pd.DataFrame(days(REAL)[:59] / 2, columns=HOURS).assign(season="Winter", day_type="working")
    said = judged(halved)
    assert "It is easy to tell" in said
    assert "midnight" not in said


def test_unlabelled_days_score_alike_as_an_array_a_frame_and_a_file(tmp_path):
    frame = pd.DataFrame(days(OTHER), columns=HOURS)
    frame.to_csv(tmp_path / "days.csv", index=False)
    np.save(tmp_path / "days.npy", days(OTHER))
    expected = scored(record_of(REAL), days(OTHER), folds=2)
    assert ours(expected)["auc"].between(0.4, 0.6).all()
    for given in (frame, pd.DataFrame(days(OTHER)), tmp_path / "days.csv", tmp_path / "days.npy"):
        pd.testing.assert_frame_equal(scored(record_of(REAL), given, folds=2), expected)


@pytest.mark.parametrize("length", [1, 2, 50])
def test_arrays_of_any_length_show_swapped_labels_only_when_they_are_given(length):
    rng, labels = np.random.default_rng(0), np.resize(["cat", "dog", "eel"], 450)
    real, fake, train = rng.normal(size=(3, 450, length)) + 3 * (labels == "cat")[:, None]
    swapped = np.roll(labels, 1)
    honest = scored((real, labels), (fake, labels), (train, labels), folds=2)
    assert honest["held_out"].all()
    assert ours(honest)["auc"].mean() < 0.6
    assert ours(honest)["copies"].max() == 0
    assert ours(scored((real, labels), (fake, swapped), folds=2))["auc"].mean() > 0.75
    assert ours(scored((real, labels), fake, folds=2))["auc"].mean() < 0.6


def waves(seed, count=300):
    """Two channels, whose size is the condition."""
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(1, 3, (count, 1))
    angles = np.arange(12)[:, None] / 2 + rng.uniform(0, 7, (count, 1, 1)) + [0, 1]
    return sizes[:, :, None] * np.sin(angles) + rng.normal(0, 0.1, angles.shape), sizes


def test_samples_that_ignore_their_conditions_are_caught():
    samples, sizes = waves(1)
    honest, deaf = (ours(scored(waves(0), (samples, given), folds=2)) for given in (sizes, sizes[::-1]))
    assert honest["conditioning"].abs().max() < 0.1
    assert deaf["conditioning"].max() < -1
    with pytest.raises(UserError, match="0 conditions, and the real ones have 1"):
        scored(waves(0), samples)


def test_arrays_get_no_empty_column_and_no_word_about_days(tmp_path, output):
    for seed, name in enumerate(["real", "fake"]):
        samples, sizes = waves(seed)
        np.savez(tmp_path / name, samples=samples, conditions=sizes, groups=np.arange(300) // 150)
    scores = cgan_jax.evaluate(real=tmp_path / "real.npz", synthetic=tmp_path / "fake.npz")
    assert scores.notna().any().all()
    assert (set(scores["channel"]), set(scores["fold"])) == ({"channel_0", "channel_1"}, {0, 1})
    said = output("evaluate", f"--real={tmp_path}/real.npz", f"--synthetic={tmp_path}/fake.npz")
    assert "joint_auc" in said
    assert not re.findall(r"(?i)\b(?:day|daily|week|hour|date|pollutant|record)", said + " ".join(scores.columns))


def test_many_channels_get_a_row_each_and_a_number_of_pairs_that_is_linear(tmp_path, output):
    real, fake = np.random.default_rng(0).normal(size=(2, 100, 4, 6))
    fake[..., 5] += 9
    np.save(tmp_path / "real.npy", real)
    np.save(tmp_path / "fake.npy", fake)
    said = output(
        "evaluate", f"--real={tmp_path}/real.npy", f"--synthetic={tmp_path}/fake.npy", "--config.data.folds=2"
    )
    assert [float(auc) > 0.99 for auc in re.findall(r"channel_\d +([\d.]+)", said)] == [False] * 5 + [True]
    assert len(metrics.closest_pairs(np.random.default_rng(0).normal(size=(50, 4, 64)))) <= 3 * 64


def broken(train, test, fake):
    return fake.values


def spread(train, test, fake):
    return 1


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda train, test, fake: 1, "`def` gave a name"),
        (spread, "a use for the name spread"),
        (waves, "three arguments"),
        (broken, "broken gave no single number"),
        ("no_such_module:peak", "cannot be imported"),
        ("peak", "as module:name"),
    ],
)
def test_a_metric_that_cannot_serve_is_refused(metric, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.evaluate(real=days(REAL)[:60], synthetic=days(OTHER)[:60], metrics=[metric])


def pollutants(seed, apart=False):
    """PM10 is PM2.5 and a coarse part. Apart, each is right on its own, and they come from different weather."""
    fine, coarse = hourly(730, seed), hourly(730, seed, site=1) // 2
    return pd.DataFrame({"pm2.5": hourly(730, seed + 9) if apart else fine, "pm10": fine + coarse})


def test_pollutants_sampled_apart_are_caught_by_their_dependence_and_order():
    real = Record.of(*(channel_of(hours, pollutant=name.upper()) for name, hours in pollutants(0).items()))
    joint, apart = (
        scored(real, pollutants(1, apart), folds=3).query("pollutant == 'pm2.5'") for apart in (False, True)
    )
    assert ours(apart)["auc"].mean() < 0.6
    assert ours(apart)["joint_auc"].min() > 0.9
    assert ours(apart)["dependence"].min() > 0.5
    assert ours(joint)["dependence"].max() < 0.1
    broken = (pollutants(1, True).diff(axis=1)["pm10"] < 0).mean()
    assert tuple(ours(apart)[["above", "real_above"]].mean()) == pytest.approx((broken, 0))


@pytest.mark.parametrize(("small", "large", "under"), [("so2", "o3", []), ("no2", "nox", ["nox"])])
def test_only_a_known_part_is_held_to_stay_under_another_column(small, large, under):
    def table(seed):
        columns = {small: hourly(120, seed), large: 3 * hourly(120, seed)}
        return pd.concat([pd.DataFrame(days(v), columns=HOURS).add_prefix(f"{k}_") for k, v in columns.items()], axis=1)

    assert list(scored(table(0), table(1), folds=2)["under"].dropna().unique()) == under


@pytest.mark.parametrize(
    ("synthetic", "message"),
    [
        (np.ones((100, 12)), "samples of 12 values, and the real ones have 24"),
        (np.ones(2400), r"shape \[samples, length\]"),
        (days(OTHER)[:20], "needs 50 complete samples"),
        ((days(OTHER), [1, 2]), "one label for each"),
        ((days(OTHER), np.full(730, 99)), "in classes that they share"),
        ({"no2": 1}, "It needs `samples`"),
        ([[1, 2], [3]], "must be files, a table, an array"),
        (OTHER.rename("o3"), "hold O3, and the real record NO2"),
    ],
)
def test_data_that_cannot_be_compared_are_refused(synthetic, message):
    with pytest.raises(UserError, match=message):
        scored(record_of(REAL), synthetic)
