"""Seed studies: intervals over seeds, and scores over training."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stations import TINY, same_runs

import cgan_jax
from cgan_jax.arrays import OVERLAP
from cgan_jax.errors import UserError
from cgan_jax.evaluation import figures, judge, metrics

DATA = cgan_jax.Arrays.of(np.random.default_rng(0).gamma(4, size=(200, 4)))


@pytest.fixture(scope="module", autouse=True)
def small_trials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "TREES", 4)
        patch.setattr(judge, "MIN_FAKES", 100)
        yield


def which(train, test, fake):
    return test.numbers.sum()


@pytest.mark.parametrize(("setting", "held_out"), [({"data.fold": 3}, True), ({"data.folds": 0}, False)])
def test_runs_that_are_judged_on_the_same_data_get_intervals_over_their_seeds(tmp_path, setting, held_out):
    overrides = TINY | {"train.runs": 3} | setting
    runs = cgan_jax.study(DATA, vary={"train.beta1": [0.4, 0.5]}, workdir=tmp_path, overrides=overrides, metrics=which)
    model, comparison = cgan_jax.load(tmp_path / "train.beta1=0.4"), cgan_jax.compare(tmp_path)
    tested = set(range(200)) - set(model.start([2])[0].rows) if held_out else range(200)
    assert set(runs["which"]) == {sum(tested)}
    row = comparison.table.query("metric == 'spread'").iloc[0]
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(runs["spread"][:3], 0).confidence_interval())
    assert set(comparison.table["over"]) == {"seeds"}
    for table in (repr(comparison), comparison.to_latex(), model.report.text()):
        assert "cover the seeds alone" in table


def test_a_fold_that_does_not_exist_is_refused():
    with pytest.raises(UserError, match=r"below `data\.folds`, which is 5"):
        cgan_jax.Config().override({"data.fold": 5})


def fit(folder, epochs, every=None, **options):
    overrides = TINY | {"train.epochs": epochs, "train.score_every": every}
    return cgan_jax.fit(DATA, workdir=folder, overrides=overrides, **options)


def test_a_kept_epoch_is_scored_and_sampled_as_a_model_that_was_trained_for_that_long(tmp_path, output):
    long, short = fit(tmp_path / "long", 5, every=2), fit(tmp_path / "short", 4)
    assert list(long.scores["epoch"].dropna()) == [2, 4, 5] * 2
    pd.testing.assert_frame_equal(*(each.scores.query("epoch == 4").reset_index(drop=True) for each in (long, short)))
    assert same_runs(cgan_jax.load(tmp_path / "long", epoch=4).runs, short.runs)
    output("sample", tmp_path / "long", "--epoch=4", f"--out={tmp_path}/made.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "made.npz")["samples"], short.sample(200))
    with pytest.raises(UserError, match="one of 2, 4, 5, not 3"):
        cgan_jax.load(tmp_path / "long", epoch=3)

    comparison = cgan_jax.compare([tmp_path / "long", tmp_path / "short"])
    assert list(comparison.runs["auc"][:2]) == list(long.scores.query("epoch == 5")["auc"])
    comparison.write(tmp_path)
    assert (tmp_path / "comparison-scores.png").exists()
    assert (tmp_path / "long/figures/scores.png").exists()
    drawn = figures.scores.__wrapped__(*comparison.report.figures[0].draw.args)
    assert [text.get_text() for text in drawn.legends[0].get_texts()] == ["long", "short", "Ideal"]
    with pytest.raises(UserError, match=r"a folder of them\. Give one, as .*long"):
        cgan_jax.load(tmp_path)


def test_turning_it_on_for_a_stored_workdir_trains_nothing_again_and_keeps_the_epochs_from_there_on(tmp_path):
    fit(tmp_path, 4, report=False)
    told = []
    model = fit(tmp_path, 7, every=2, report=False, progress=told.append)
    assert [each.runs[0].epoch for each in told] == [5, 6, 7]
    assert model.kept_epochs == [4, 6]


@pytest.mark.parametrize("stride", [1, 5, 12])
def test_overlapping_windows_are_found_in_any_order_and_chance_repeats_are_not(stride):
    rng = np.random.default_rng(0)
    windows = np.lib.stride_tricks.sliding_window_view(rng.normal(size=400 * stride).cumsum(), 24)[::stride]
    assert cgan_jax.Arrays.of(rng.permutation(windows)).notes == [OVERLAP]
    assert not cgan_jax.Arrays.of(windows[:: -(-24 // stride)]).notes
    assert not cgan_jax.Arrays.of(rng.integers(2, size=(2000, 24))).notes


def test_a_model_of_overlapping_windows_does_not_pass_for_one_that_never_saw_its_test_data(tmp_path):
    rng = np.random.default_rng(0)
    windows = rng.permutation(np.lib.stride_tricks.sliding_window_view(rng.normal(size=200), 4))
    cgan_jax.study(cgan_jax.Arrays.of(windows), vary={"train.beta1": [0.5]}, workdir=tmp_path, overrides=TINY)
    for said in (repr(cgan_jax.compare(tmp_path)), cgan_jax.load(tmp_path / "train.beta1=0.5").report.text()):
        assert OVERLAP in said
        assert "never saw" not in said


@pytest.mark.parametrize("drift", [0, 3])
def test_it_is_said_where_real_data_miss_an_ideal_too(tmp_path, drift):
    groups = np.arange(1000) // 200
    data = cgan_jax.Arrays.of(
        np.random.default_rng(0).normal(9, size=(1000, 4)) + drift * groups[:, None], groups=groups
    )
    cgan_jax.study(data, vary={"train.beta1": [0.5]}, workdir=tmp_path, overrides=TINY)
    for said in (repr(cgan_jax.compare(tmp_path)), cgan_jax.load(tmp_path / "train.beta1=0.5").report.text()):
        assert ("drawn again, miss the ideal of auc" in said) == bool(drift)


def test_a_variant_whose_runs_all_diverged_is_ranked_last(tmp_path):
    cgan_jax.study(DATA, vary={"train.learning_rate": [1e-3, 1e20, 1e21]}, workdir=tmp_path, overrides=TINY)
    comparison = cgan_jax.compare(tmp_path)
    assert list(comparison.table.query("metric == 'auc'")["diverged"]) == [0, 2, 2]
    assert "identically" not in repr(comparison)
    assert comparison.write(tmp_path).exists()


def test_an_epoch_that_was_kept_before_any_checkpoint_holds_the_workdir_for_its_job(tmp_path):
    def stop(progress):
        if progress.runs[0].epoch == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(tmp_path, 4, every=2, progress=stop)
    with pytest.raises(UserError, match="another job"):
        cgan_jax.fit(DATA, workdir=tmp_path, overrides=TINY | {"train.learning_rate": 0.05})
