"""A researcher's own method of series: the manual's, the example, and faulty ones."""

import ast
import re
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of, same_runs, trained, weather

import cgan_jax
from cgan_jax.air.days import hour_folds
from cgan_jax.air.model import Model
from cgan_jax.config import load_config
from cgan_jax.dry_run import try_training
from cgan_jax.errors import UserError

ROOT, HOURS = Path(__file__).parents[3], hourly(200)
RECIPE = "configs/hourly.py"
MANUAL = {"__name__": __name__}
GUIDE = (ROOT / "docs/guides/own-series-method.md").read_text("utf-8")
exec(re.search(r"```python\n(.*?)```", GUIDE, re.S)[1], MANUAL)
Linear = MANUAL["Linear"]


def test_the_manuals_method_learns_two_pollutants_and_a_covariate_through_gaps(tmp_path):
    rng = np.random.default_rng(0)
    cars, first, second = (weather(len(HOURS), memory, rng) for memory in (0.95, 0.8, 0.6))
    table = pd.DataFrame({"no2": 100 + 20 * cars + 5 * first, "o3": 80 + 10 * second, "cars": cars}, HOURS.index)
    table.loc[(table.index.day % 4 == 0) & (table.index.hour % 4 == 0), "o3"] = np.nan
    record = cgan_jax.read(table.round(1), pollutant="no2,o3", covariates="cars", unit="ug/m3")
    settings = {"model.method": Linear, "model.root": 1, "data.fill_hours": 0, "train.runs": 1, "train.epochs": 8}
    model = cgan_jax.fit(record, workdir=tmp_path, overrides=settings, report=False)
    series = model.sample(start="2021-01", end="2021-06", members=4)
    assert series["o3"].autocorr() == pytest.approx(0.6, abs=0.05)
    assert series.groupby("date")["no2"].mean().corr(table["no2"]) > 0.9


def test_a_stretch_is_consecutive_hours_with_gaps_and_held_out_weeks_masked():
    hours, config = HOURS.mask(HOURS.index.hour == 5), load_config(RECIPE)
    record, method = record_of(hours), Linear(channels=1, stretch=200)
    (run,) = Model(config.override({"model.method": Linear}), record).start([1])
    batch = run.examples.batch(method, run, jax.random.key(0), (np.array([30, 400]), None))
    shown = hours.where(hour_folds(record, config.data) != 1).reset_index(drop=True)
    expected = np.array([shown.reindex(range(end - 199, end + 1)) for end in (30, 400)])
    values = np.where(batch.known, run.transform.unscaled(batch.values), np.nan)
    np.testing.assert_allclose(values[..., 0], expected, rtol=1e-4)
    assert not batch.values[batch.known == 0].any()
    assert list(batch.condition[1, :, 16:40].argmax(1)) == list(np.arange(201, 401) % 24)


def test_the_example_trains_resumes_samples_and_is_compared_outside_the_project(tmp_path, monkeypatch, output):
    shutil.copy(ROOT / "examples/gru.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "gru", raising=False)
    small = {"model.width": 8, "model.options.stretch": 12, "train.steps": 200, "train.learning_rate": 0.01}
    trained("s/gru", HOURS, small | {"train.epochs": 1}, "gru.py")
    resumed = trained("s/gru", HOURS, small, "gru.py")
    assert same_runs(resumed.runs, trained("unbroken", HOURS, small, "gru.py").runs)
    assert resumed.config.model.method == "gru:Gru"

    output("sample", "s/gru", "--start=2030-01-01", "--end=2030-03-31", "--out=series.csv")
    assert pd.read_csv("series.csv")["no2"].autocorr() == pytest.approx(HOURS.autocorr(), abs=0.06)
    cgan_jax.evaluate("s/gru")
    assert np.isfinite(cgan_jax.compare("s").runs["auc"]).sum() == 2

    Path("gru.py").write_text(Path("gru.py").read_text().replace("random.logistic", "random.normal"))
    del sys.modules["gru"]
    with pytest.raises(UserError, match="has changed since"):
        cgan_jax.load("s/gru").sample(days=1)


def test_the_example_is_short_and_uses_only_public_names():
    source = (ROOT / "examples/gru.py").read_text("utf-8")
    modules = [node.module for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    assert len(source.splitlines()) < 100
    assert not [module for module in modules if module.startswith("cgan_jax")]
    assert set(re.findall(r"cgan_jax\.(\w+)", source)) <= set(cgan_jax.__all__)


def test_an_empty_subclass_of_the_built_in_method_runs_the_same_programs():
    class Mine(cgan_jax.Hourly):
        pass

    config, record = load_config(RECIPE).override({"model.method": Mine}), record_of(HOURS)
    mine, built_in = Model(config, record), Model(load_config(RECIPE), record)
    _, code = try_training(built_in.method, *built_in.start([0]), config.train.batch_size)
    assert code.items() < mine.job.code.items()


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"start": lambda self, weights: 0}, r"fails when called as start\(weights, lanes\)"),
        ({"next_hour": lambda self, weights, memory, key, condition: 0}, r"next_hour\(.*condition \[16, 44\], scaling"),
        ({"next_hour": lambda self, weights, memory, *rest: memory}, "a memory with the shapes and types"),
        ({"next_hour": lambda self, weights, memory, *rest: (memory[:1], memory)}, "a memory with the shapes"),
        ({"next_hour": lambda self, weights, memory, *rest: (memory, memory[:, 0])}, r"\[16\].*must give \[16, 2\]"),
        ({"hour_noise": lambda self, key, hours, lanes: jax.random.split(key, lanes)}, "called as hour_noise"),
        ({"past_features": lambda self, values: cgan_jax.PastFeatures(values, values > 0)}, "finite features"),
        ({"past_features": lambda self: None}, "called as past_features"),
        ({"step": lambda self, state, key, batch, rates: batch.sample}, r"called as step.*sample"),
        ({"__init__": lambda self, channels: Linear.__init__(self, channels, 0)}, "a stretch of"),
    ],
)
def test_a_method_that_does_not_fit_is_refused_before_anything_is_written(tmp_path, faults, message):
    record = cgan_jax.Record.of(channel_of(HOURS), channel_of(HOURS, pollutant="O3"))
    with pytest.raises(UserError, match=message) as refusal:
        cgan_jax.fit(record, workdir=tmp_path, overrides={"model.method": type("Faulty", (Linear,), faults)})
    assert refusal.value.settings == ["model.method"]
    assert not list(tmp_path.iterdir())
