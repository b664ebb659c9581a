"""The real commands, from end to end."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stations import TINY, TINY_FLAGS, hourly, record_of

import cgan_jax
from cgan_jax import pipeline
from cgan_jax.config import Config
from cgan_jax.evaluation.outside import score_files
from cgan_jax.main import run

STATION = "<script>alert(1)</script> [/bold] $x^$"


def command(*arguments, cwd=None, python=()):
    line = [sys.executable, *python, "-m", "cgan_jax.main", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd)


@pytest.fixture
def output(capsys):
    def output(*arguments):
        run([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return output


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The paper's config, briefly, on a user's file, from outside the checkout; then moved."""
    folder = tmp_path_factory.mktemp("paper")
    hourly(400).reset_index().assign(site=STATION, unit="ppb").to_csv(folder / "mine.csv", index=False)
    done = command(
        "mine.csv", "--config=configs/no2.py", "--config.train.epochs=2", "--config.train.runs", "2", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    (workdir,) = (folder / "runs").iterdir()
    return Path(shutil.move(workdir, folder / "moved")), done


def test_training_writes_the_whole_workdir(paper):
    workdir, done = paper
    epochs, rmse = pd.read_csv(workdir / "epochs.csv"), pd.read_csv(workdir / "rmse.csv")
    assert (list(epochs), len(epochs)) == (["run", "epoch", "loss_g", "loss_d", "rmse", "seconds"], 4)
    assert (list(rmse), len(rmse)) == (["run", "season", "day_type", "rmse", "real_rmse"], 16)
    np.testing.assert_allclose(rmse.groupby("run")["rmse"].mean(), epochs.query("epoch == 2")["rmse"], rtol=0.1)
    assert list(pd.read_parquet(workdir / "record.parquet")) == ["date", "no2", "measured", "unit", "clock"]
    assert "Judged in sample" in done.stdout
    assert "left" in done.stderr
    assert "Warning" not in done.stderr


def test_the_page_stands_alone_and_a_stations_name_stays_text(paper):
    page = (paper[0] / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; [/bold] $x^$" in page
    assert STATION in paper[1].stdout
    assert (
        len(re.findall('src="data:image/png', page))
        == page.count("src=")
        == len(list((paper[0] / "figures").glob("[!r]*")))
    )


def test_evaluate_repeats_the_scores(paper, output):
    before = (paper[0] / "scores.csv").read_text()
    (paper[0] / "scores.csv").unlink()
    assert "Gaussian copula" in output("evaluate", paper[0])
    assert (paper[0] / "scores.csv").read_text() == before


def test_sample_writes_what_python_returns_and_nothing_negative(paper, output, tmp_path):
    assert "ppb; clock unknown" in output("sample", paper[0], "--days=2000", "--seed=3", f"--out={tmp_path}/days.csv")
    days = pd.read_csv(tmp_path / "days.csv")
    pd.testing.assert_frame_equal(days, cgan_jax.load(paper[0]).sample(days=2000, seed=3), check_dtype=False)
    assert days.iloc[:, 2:].min(axis=None) >= 0
    said = output(
        "sample", paper[0], "--start=2030-01-01", "--end=2030-01-02", "--members=2", f"--out={tmp_path}/s.csv"
    )
    assert "variation between years is unknown" in said
    assert re.match(r"member,date,no2\n0,2030-01-01 00:00:00,\d+\n", (tmp_path / "s.csv").read_text())


def test_risk_as_json_and_as_a_table(paper, output, tmp_path):
    result = json.loads(output("risk", paper[0], "--members=10", "--limit=year:500", "--json"))
    assert result["limits"][-1]["chance"] == "none of 10"
    assert result["real"][-2]["value"] == pytest.approx(1.9125 * hourly(400)["2021"].mean())
    assert float(re.search(r"([\d.]+) \(µg", result["level"])[1]) == pytest.approx(
        result["real"][-2]["value"], rel=0.05
    )
    assert Path(result["figure"]).exists()
    assert re.search(r"(?s)incomplete.*not a forecast", output("risk", paper[0], "--members=10", f"--out={tmp_path}"))
    assert (tmp_path / "risk.png").exists()


def test_another_tools_days_and_series_are_scored(tmp_path, output):
    for name, seed, start in (("real", 0, "2021"), ("train", 1, "2015")):
        hourly(400, seed, start).to_csv(tmp_path / f"{name}.csv")
    record, scores = score_files(tmp_path / "real.csv", tmp_path / "train.csv", tmp_path / "train.csv", Config().data)
    assert scores["held_out"].all()
    assert set(scores.query("source == 'synthetic'")["novelty"]) == {0}
    halved = pd.DataFrame(record.values.to_numpy().reshape(-1, 24)[:59] / 2, columns=[f"h{h:02}" for h in range(24)])
    halved.assign(season="Winter", day_type="working").to_csv(tmp_path / "days.csv", index=False)
    assert "It is easy to tell" in output("evaluate", f"--real={tmp_path}/real.csv", f"--synthetic={tmp_path}/days.csv")


@pytest.mark.filterwarnings("error::UserWarning")  # a figure whose layout collapses only warns
def test_a_campaign_is_filled_and_trained_on_with_its_network(tmp_path, output):
    (tmp_path / "network").mkdir()
    for site in (1, 2):
        hourly(365, site=site).to_csv(tmp_path / f"network/{site}.csv")
    hourly(365)["2021-03-01":"2021-04-25"].to_csv(tmp_path / "site.csv")
    inputs = tmp_path / "site.csv", f"--network={tmp_path}/network"
    assert "2 neighbours" in output("fill", *inputs, f"--out={tmp_path}/filled.parquet", "--members=2")
    assert pd.read_parquet(tmp_path / "filled.parquet")["no2"].count() == 2 * 8760
    output("train", *inputs, f"--workdir={tmp_path}/w", *TINY_FLAGS)
    with pytest.raises(cgan_jax.UserError, match="did not write"):
        output("sample", tmp_path / "w", "--days=1", f"--out={tmp_path}/filled.parquet")
    assert "incomplete" in output("risk", tmp_path / "w", "--unit=ppb", "--members=10")
    assert "Only 15.3% of the hours" in (tmp_path / "w/report.html").read_text("utf-8")
    summer = cgan_jax.load(tmp_path / "w").sample(days=2000, season="summer").iloc[:, 2:]
    assert summer.mean(axis=None) == pytest.approx(hourly(365)["2021-06":"2021-08"].mean(), rel=0.1)


def test_inspect_starts_without_jax_and_its_table_reads_back(tmp_path):
    done = command("inspect", "example", "--json", f"--out={tmp_path}/record.csv", python=["-X", "importtime"])
    assert not re.search(r"\| +jax$", done.stderr, re.MULTILINE)
    assert json.loads(done.stdout)["synthetic"]
    assert cgan_jax.read(tmp_path / "record.csv").to_series().equals(cgan_jax.read("example").to_series())
    assert not re.search(r"\| +(jax|pandas)$", command("--help", python=["-X", "importtime"]).stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect missing.csv", "no file or folder missing.csv"),
        ("inspect mine.csv --out=mine.csv", "is an input"),
        ("inspect . --out=mine.csv", "is an input"),
        ("sample . --days=1 --out=mine.csv", "did not write"),
        ("--config.train.epoch=3", "Did you mean train.epochs?"),
        ("--config=nothing.py", "no config file"),
        ("--statoin=4", "Did you mean --station?"),
        ("sample .", "--out"),
        ("benchmark --runs=0", "--runs must"),
    ],
)
def test_a_mistake_gets_one_line_and_status_two(tmp_path, arguments, message):
    (tmp_path / "mine.csv").write_text("kept")
    done = command(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_different_jobs_get_different_default_folders():
    record = record_of(hourly(10), station="../..")
    jobs = [(Config(), record), (Config().override({"train.seed": 1}), record), (Config(), record_of(hourly(11)))]
    paths = [pipeline.default_workdir(*job).path for job in jobs]
    assert len(set(paths)) == 3
    assert {path.parent for path in paths} == {Path("runs").absolute()}
    assert pipeline.default_workdir(Config().override({"train.epochs": 999}), record).path == paths[0]


def test_the_python_in_the_readme_runs_quietly(tmp_path, monkeypatch, capfd):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text("utf-8"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pipeline, "load_config", lambda _: Config().override(TINY))
    exec(code, names := {})
    assert (names["days"].shape, len(names["years"])) == ((100, 26), 20 * 8760)
    assert capfd.readouterr() == ("", "")
