"""A trained model's scores and report, and another tool on its folds."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of, trained

import cgan_jax
from cgan_jax import write_folds
from cgan_jax.air.days import days_of, hour_folds
from cgan_jax.air.evaluation.series import series_dates
from cgan_jax.air.model import Model
from cgan_jax.errors import UserError
from cgan_jax.evaluation import judge, metrics
from cgan_jax.evaluation.training import write_scores
from cgan_jax.workdir import Workdir

HOURS = hourly(400)


@pytest.fixture(scope="module", autouse=True)
def small_trials():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "TREES", 8)
        patch.setattr(judge, "MIN_FAKES", 300)
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    model = trained(tmp_path_factory.mktemp("ours"), HOURS, {"data.folds": 3, "train.runs": 3})
    write_scores([model], {})
    return model.workdir.path


@pytest.fixture
def model(finished, tmp_path):
    return cgan_jax.load(shutil.copytree(finished, tmp_path / "ours"))


def test_scores_that_were_cut_anywhere_are_remade(model):
    path = model.workdir.path / "scores.csv"
    whole, expected = path.read_text(), pd.read_csv(path)
    ends = [place + 1 for place, character in enumerate(whole) if character == "\n"]
    model = Model.load(Workdir(model.workdir.path, overwrite=True))
    for cut in (ends[2] + 40, ends[-2], len(whole) - 9):
        path.write_text(whole[:cut])
        write_scores([model], {})
        pd.testing.assert_frame_equal(pd.read_csv(path), expected)


def test_scores_that_still_hold_are_not_computed_again(model):
    model.workdir.write_table("scores", model.scores.assign(auc=0.123))
    assert set(write_scores([model], {})[0]["auc"]) == {0.123}


def test_a_run_whose_row_was_cut_off_does_not_pass_for_one_that_diverged(model):
    path = model.workdir.path / "scores.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:2]))
    with pytest.raises(UserError, match="lacks run 1"):
        cgan_jax.compare(model.workdir.path)


def test_the_first_releases_novelty_is_never_set_beside_todays(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[2] / "formats/format1/finished.zip") as archive:
        archive.extractall(tmp_path)
    comparison = cgan_jax.compare(tmp_path)
    assert list(comparison.runs["auc"]) == list(pd.read_csv(tmp_path / "scores.csv")["auc"][:2])
    assert "novelty" not in set(comparison.table["metric"])
    assert "An earlier release scored" in comparison.verdict[-1]
    with pytest.raises(UserError, match=r"no novelty.*earlier release"):
        cgan_jax.compare(tmp_path, metric="novelty")


def test_a_baselines_days_are_chained_as_the_models_are_and_the_report_says_whose_work_that_is(model):
    persistence = model.scores.groupby("source")["persistence"].mean()
    assert np.ptp(persistence) < 0.1  # left in no order, a baseline's would be near -0.7
    assert "how the package chains" in repr(cgan_jax.compare(model.workdir.path, metric="persistence"))
    assert "persistence" not in repr(cgan_jax.compare(model.workdir.path))


def test_the_order_of_a_runs_days_owes_nothing_to_the_weeks_that_it_is_scored_on(model):
    def series(changed_fold):
        days = model.data
        backwards = np.where((days.folds == changed_fold)[:, None], days.values[:, ::-1], days.values)
        changed = cgan_jax.load(model.workdir.path)
        changed.climatology.levels = model.climatology.levels
        changed.climatology.days = days.with_samples(backwards)
        return changed.sample(start="2021-03-01", end="2021-03-20", run=1)

    assert series(changed_fold=1).equals(series(changed_fold=-1))
    assert not series(changed_fold=2).equals(series(changed_fold=-1))


def test_scores_of_the_last_release_are_compared_as_they_are_and_renewed_by_training(model):
    current = model.scores
    model.workdir.write_table("scores", current.assign(scoring=2, persistence=0.5))
    comparison = cgan_jax.compare(model.workdir.path, metric="persistence")
    assert set(comparison.runs["persistence"]) == {0.5}
    assert "An earlier release scored" in comparison.verdict[-1]
    write_scores([model], {})
    pd.testing.assert_frame_equal(model.scores, current)


OWN = """
def rounds(train, test, fake):
    fake.values[:] = 0  # which must not reach the other metrics
    return len(fake) % len(test) + 7

rounds.ideal = 7

def peak(train, test, fake):
    return fake.values.max()
"""


def test_a_users_metric_is_scored_and_compared_and_the_workdir_names_no_code(model, tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    Path("my_metrics.py").write_text(OWN)
    before, path = model.scores, model.workdir.path
    assert "rounds" in output("evaluate", path, "--add-metric=my_metrics:rounds", "--add-metric=my_metrics:peak")
    assert set(model.scores["rounds"]) == {7}
    pd.testing.assert_frame_equal(model.scores[before.columns], before)
    assert not any(b"my_metrics" in file.read_bytes() for file in path.rglob("*") if file.is_file())

    said = output("compare", path, "--metric=rounds")
    assert "(7.00 to 7.00)" in said
    assert "peak" in (path / "comparison.tex").read_text()
    with pytest.raises(UserError, match=r"peak\.ideal = 0"):
        cgan_jax.compare(path, metric="peak")
    peaks = model.scores["peak"]
    pd.testing.assert_series_equal(write_scores([model], {}, anew=True)[0]["peak"], peaks)
    model.workdir.write_table("scores", model.scores[1:])  # as when a run has been added since
    assert "peak" not in write_scores([model], {})[0]


def test_a_stray_date_does_not_draw_the_series_away(model):
    stray = pd.concat([HOURS, hourly(2, start="2081-01-01")]).asfreq("h")
    assert list(series_dates(days_of(record_of(stray), model.config.data))) == list(HOURS.index[::24])


def test_the_folds_are_the_weeks_that_each_run_left_out(model, tmp_path):
    folder = write_folds(model.workdir.path, tmp_path / "tool")
    for run in range(3):
        train, test = (
            pd.read_csv(folder / f"fold-{run}/{part}.csv", parse_dates=["date"]) for part in ("train", "test")
        )
        held_out = hour_folds(model.record, model.config.data) == run
        assert list(test["date"]) == list(HOURS.index[held_out])
        assert list(pd.concat([train, test]).sort_values("date")["no2"]) == list(HOURS)
    with pytest.raises(UserError, match="holds something else"):
        write_folds(model.workdir.path, model.workdir.path)


def test_another_tool_is_ranked_beside_the_workdir(model, tmp_path, output):
    ours, tool = model.workdir.path, write_folds(model.workdir.path, tmp_path / "noisy")
    with pytest.raises(UserError, match="no output yet"):
        cgan_jax.evaluate(ours, synthetic=tool)
    for fold in range(3):
        (3 * hourly(400, seed=fold + 1)).to_csv(tool / f"fold-{fold}/output.csv")
    with pytest.raises(UserError, match=r"no whole scores\.csv"):
        cgan_jax.compare([ours, tool])
    assert "It is easy to tell" in output("evaluate", ours, f"--synthetic={tool}")
    assert "By auc, ours is clearly better than noisy." in output("compare", tool, ours)
    baselines = (
        pd.read_csv(each / "scores.csv").query("source == 'copula'")[["auc", "energy"]] for each in (ours, tool)
    )
    pd.testing.assert_frame_equal(*baselines)

    hourly(70).to_csv(tool / "fold-0/short.csv")
    with pytest.raises(UserError, match=r"short\.csv has fewer days"):
        cgan_jax.evaluate(ours, synthetic=tool)
