import shutil

import jax
import pandas as pd
import pytest
from stations import TINY, hourly, record_of, same_runs, trained

import cgan_jax
from cgan_jax.errors import UserError
from cgan_jax.main import run
from cgan_jax.studies.slurm import Slurm
from cgan_jax.workdir import Workdir

HOURS = hourly(400)
# Plain scaling and no calibration, so that a generator that does not learn is a bad one.
SETTINGS = TINY | {"train.runs": 4, "train.epochs": 40, "data.folds": 4, "model.whiten": False, "model.width": 24}
SETTINGS |= {"model.calibrate": False, "train.steps": 50, "train.chunk": 6, "train.decay": 100}
RATES = {"train.learning_rate": ["2e-3", "1e-12", "1e12"]}
GOOD, CRIPPLED, DIVERGED = (f"train.learning_rate={float(rate)}" for rate in RATES["train.learning_rate"])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, compiled = tmp_path_factory.mktemp("study"), []

    def count(event, seconds, **facts):
        if event.endswith("backend_compile_duration"):
            compiled.append(facts["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(count)
    runs = cgan_jax.study(record_of(HOURS), vary=RATES, workdir=folder, overrides=SETTINGS)
    return folder, runs, list(compiled)


def test_all_rates_chunks_and_epochs_share_one_compilation(finished):
    assert sum("on_device" in name for name in finished[2]) == 1


def test_a_run_that_diverges_is_reported_and_its_neighbours_go_on(finished, tmp_path):
    folder, runs, _ = finished
    assert runs.groupby("variant")["diverged"].sum().to_dict() == {GOOD: 0, CRIPPLED: 0, DIVERGED: 4}
    assert same_runs(
        cgan_jax.load(folder / GOOD).runs, trained(tmp_path, HOURS, SETTINGS | {"train.learning_rate": 2e-3}).runs
    )
    with pytest.raises(UserError, match="Every run diverged"):
        cgan_jax.load(folder / DIVERGED).sample(days=1)


def test_a_diverged_run_is_left_out_of_samples(finished, tmp_path):
    folder = shutil.copytree(finished[0] / GOOD, tmp_path / "mixed")
    shutil.copy(finished[0] / DIVERGED / "model/run-1.npz", folder / "model")
    assert cgan_jax.load(folder).sample(days=500).iloc[:, 2:].stack().between(0, 2000).all()
    with pytest.raises(UserError, match=r"Run 1 diverged.*0, 2, 3"):
        cgan_jax.load(folder).sample(days=1, run=1)


def test_a_crippled_variant_loses(finished, capsys):
    folder = finished[0]
    assert (
        cgan_jax.compare([folder / GOOD, folder / CRIPPLED]).verdict[0]
        == f"By auc, {GOOD} is clearly better than {CRIPPLED}."
    )
    run(["compare", str(folder)])
    assert "is clearly better" in capsys.readouterr().out
    assert pd.read_csv(folder / "comparison.csv").groupby("baseline").size().tolist() == [3 * 14, 2 * 14]
    assert (folder / "comparison.html").read_text("utf-8").count("data:image/png") == 2


def test_a_papers_table_has_labels_as_text_and_the_baselines_as_rows(finished, tmp_path, output):
    folder, label = finished[0], r"=50% & \input{x}_1"
    said = output("compare", folder, "--label", GOOD, label, "--label", folder / CRIPPLED, "Slow", f"--out={tmp_path}")
    assert said.startswith(f"By auc, {label} is clearly better than")
    table = pd.read_csv(tmp_path / "comparison.csv").query("metric == 'auc'").set_index("variant")["mean"]
    copula = pd.read_csv(folder / GOOD / "scores.csv").query("source == 'copula'")["auc"].mean()
    assert table["Gaussian copula"] == pytest.approx(copula)
    latex = (tmp_path / "comparison.tex").read_text()
    assert r"{=50\% \& \textbackslash{}input\{x\}\_1} & $\mathbf{" + f"{table[chr(39) + label]:.3f}}}$" in latex
    assert f"{{Gaussian copula}} & ${copula:.3f}$" in latex
    assert "4 of 12 runs that diverged" in latex


@pytest.mark.parametrize(
    ("labels", "message"), [({"nobody": "A"}, "the variants are"), ({GOOD: "A", CRIPPLED: "A"}, "called A")]
)
def test_labels_that_would_mislead_are_refused(finished, labels, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.compare(finished[0], labels=labels)


def test_a_comparison_shows_itself_briefly(finished):
    comparison = cgan_jax.compare(finished[0], labels={GOOD: "<b>"})
    assert len(comparison.report.tables) == 1
    assert len(repr(comparison).splitlines()) < 20
    assert list(comparison.variants) == [CRIPPLED, "<b>", DIVERGED]  # by their rates, and not by the alphabet
    assert "<b>" not in comparison._repr_html_()
    assert "Gaussian copula" in comparison._repr_html_()


def test_a_run_that_appears_twice_counts_once(finished, tmp_path):
    copy = shutil.copytree(finished[0] / GOOD, tmp_path / "copy")
    assert len(cgan_jax.compare([finished[0], copy, copy]).runs) == 12


@pytest.mark.parametrize(
    ("hours", "change", "message"),
    [(HOURS + 1, {}, "different data"), (HOURS, {"data.folds": 5}, "held out different data")],
)
def test_workdirs_that_are_not_comparable_are_refused(finished, tmp_path, hours, change, message):
    trained(tmp_path, hours, {"data.folds": 4} | change)
    with pytest.raises(UserError, match=message):
        cgan_jax.compare([finished[0], tmp_path])


def test_more_seeds_add_only_what_is_missing(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "more")
    told = []
    runs = cgan_jax.study(
        record_of(HOURS),
        vary={"train.learning_rate": [0.002]},
        workdir=folder,
        overrides=SETTINGS | {"train.runs": 5},
        progress=told.append,
    )
    assert {each.run for progress in told for each in progress.runs} == {4}
    pd.testing.assert_frame_equal(runs[:4], finished[1][:4])


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"train.lerning_rate": [1]}, "Did you mean"),
        ({"model.width": [8, 0]}, "`model.width` must be"),
        ({"model.width": []}, "needs a list"),
        ({"data.station": ["4", "8"]}, "the same for all"),
        ({"model.width": range(1, 10**6)}, "past the limit"),
        ({}, "something to vary"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(tmp_path, vary, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.study(record_of(HOURS), vary=vary, workdir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_failed_cluster_job_is_named_and_only_it_is_repeated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "random.py").write_text("raise SystemExit('A file of the current folder was run')")

    def study():
        settings = TINY | {"train.runs": 1, "train.chunk": 1}  # two jobs of one program
        return cgan_jax.study(
            record_of(HOURS),
            vary={"train.beta1": [0.4, 0.5]},
            workdir=tmp_path / "s",
            overrides=settings,
            slurm=Slurm(cluster="local"),
        )

    folders = [Workdir(tmp_path / f"s/train.beta1={beta}") for beta in (0.4, 0.5)]
    with (
        folders[1].lock(0),
        pytest.raises(UserError, match=r"(?s)Failed: job \d+ \(train.beta1=0.5 run 0\)\..*Another process"),
    ):
        study()
    assert [folder.is_finished(0) for folder in folders] == [True, False]
    assert len(study()) == 2
    assert same_runs(cgan_jax.load(folders[1].path).runs, trained(tmp_path / "here", HOURS, {"train.runs": 1}).runs)
