"""The scores, the report and the comparison of a workdir of arrays."""

import re

import numpy as np
import pytest
from stations import TINY

import cgan_jax
from cgan_jax.arrays import Arrays
from cgan_jax.evaluation import judge, metrics

ABOUT_DAYS = r"(?i)\b(?:day|daily|week|hour|pollutant)"


def mismatch(train, test, fake):
    """0 if the fakes were made for the test samples' conditions, and no group is on both sides."""
    return abs(fake.conditions[: len(test)] - test.conditions).max() + len(set(train.weeks) & set(test.weeks))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng = np.random.default_rng(0)
    data = Arrays.of(rng.normal(size=(120, 4, 5)), np.arange(120) % 2, rng.random((120, 1)), np.arange(120) // 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "TREES", 4)
        patch.setattr(judge, "MIN_FAKES", 100)
        folder = tmp_path_factory.mktemp("arrays")
        return cgan_jax.fit(data, workdir=folder, overrides=TINY | {"data.folds": 2}, metrics=mismatch)


def test_each_run_is_scored_on_the_groups_that_it_left_out(model):
    assert model.scores.notna().any().all()
    assert model.scores["held_out"].all()
    assert list(model.scores["mismatch"]) == [0] * 30


def test_the_report_of_many_channels_has_a_row_for_each_and_draws_the_worst(model):
    page = re.sub(r"base64,[^\"]+", "", model.workdir.report.read_text("utf-8"))
    worst = model.scores.query("source == 'synthetic'").groupby("channel")["auc"].mean().idxmax()
    drawn = {path.stem for path in model.workdir.path.glob("figures/*.png")}
    assert drawn == {"curves", "dependence", f"samples-{worst}"}
    assert len(re.findall(r"<tr><td>channel_\d", page)) == 5
    assert not re.findall(ABOUT_DAYS, page)


def test_their_comparison_speaks_of_samples(model, tmp_path):
    comparison = cgan_jax.compare(model.workdir.path)
    page = re.sub(r"base64,[^\"]+", "", comparison.write(tmp_path).read_text("utf-8"))
    assert comparison.runs.notna().any().all()
    assert not re.findall(ABOUT_DAYS, page + comparison.to_latex())
