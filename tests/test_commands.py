"""The real commands, from end to end."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import command
from stations import TINY, hourly

import cgan_jax
from cgan_jax.config import Config

STATION = "<script>alert(1)</script> [/bold] $x^$"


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
    assert done.stdout.index("Judged in sample") < done.stdout.index("The paper's RMSE")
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
        == len(list((paper[0] / "figures").glob("*.png")))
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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect missing.csv", "no file or folder missing.csv"),
        ("inspect mine.csv --out=mine.csv", "is an input"),
        ("inspect . --out=mine.csv", "is an input"),
        ("sample . --days=1 --out=mine.csv", "--overwrite"),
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


def test_the_python_in_the_readme_runs_quietly(tmp_path, monkeypatch, capfd):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text("utf-8"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cgan_jax.air.prepare.load_config", lambda _: Config().override(TINY))
    exec(code, names := {})
    assert (names["days"].shape, len(names["years"])) == ((100, 26), 20 * 8760)
    assert capfd.readouterr() == ("", "")


def test_absls_flags_work_before_and_after_the_command(tmp_path):
    (tmp_path / "flags").write_text("# a comment\n--from=2016\n--to=2016\n--json\n")
    done = command("--verbosity=-1", "inspect", "example", "--flagfile=flags", cwd=tmp_path)
    assert json.loads(done.stdout)["days"] == 366
    assert "Traceback" in command("inspect", "missing.csv", "--verbosity=1").stderr


def test_a_setting_is_a_keyword_in_python_and_a_flag_in_a_command(output):
    with pytest.raises(cgan_jax.UserError, match="`start`") as refusal:
        cgan_jax.read("example", start="x")
    assert refusal.value.settings == ["start"]
    with pytest.raises(cgan_jax.UserError, match="--from"):
        output("inspect", "example", "--from=x")
