"""Seed studies: intervals over seeds, and scores over training."""

import numpy as np
import pytest
from scipy import stats
from stations import TINY

import cgan_jax
from cgan_jax.errors import UserError
from cgan_jax.evaluation import judge, metrics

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
