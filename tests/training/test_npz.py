"""Arrays in a workdir, and a method with settings of its own."""

from collections import namedtuple
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of, same_runs, trained

import cgan_jax
from cgan_jax.arrays import Arrays
from cgan_jax.errors import UserError
from cgan_jax.npz import read_arrays

RNG = np.random.default_rng(0)
SIZES = RNG.uniform(1, 3, (240, 1))
LABELS = np.tile(["up", "=down"], 120)
SIGNS = np.where(LABELS == "up", 1, -1)[:, None]
SAMPLES = np.stack([SIZES * np.arange(6), 100 + 20 * SIGNS * np.ones(6)], axis=2) + RNG.normal(0, 0.1, (240, 6, 2))
GROUPS = np.arange(240) // 4
BRIEF = {"train.steps": 5, "train.epochs": 2, "train.runs": 2, "data.folds": 2, "model.calibrate": False}
State = namedtuple("State", ["weights"])


@dataclass(frozen=True)
class Normal(cgan_jax.Method):
    length: int
    channels: int
    memory: float = 0.5  # bears on training
    spread: float = 1.0  # bears on sampling alone

    def init(self, key, batch, rates):
        assert batch.sample.shape == (1, self.length, self.channels)
        return State({"mean": batch.sample[0]})

    def step(self, state, key, batch, rates):
        mean = self.memory * state.weights["mean"] + (1 - self.memory) * batch.sample.mean(0)
        return State({"mean": mean}), {"size": jnp.abs(mean).mean()}

    def sample(self, weights, key, condition):
        return weights["mean"] + self.spread * jax.random.normal(key, (len(condition), self.length, self.channels))


OWN = BRIEF | {"model.method": Normal}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrays") / "ramps.npz"
    np.savez(path, samples=SAMPLES, labels=LABELS, conditions=SIZES, groups=GROUPS)
    return path


@pytest.fixture(scope="module")
def studied(file):
    """A study, and the runs that were really trained for it."""
    folder, seen = file.with_name("study"), set()
    vary = {"model.options.spread": ["1", "0"], "model.options.memory": [0.5, 0.9]}

    def note(now):
        seen.update((each.name, each.run) for each in now.runs)

    return folder, seen, cgan_jax.study(file, vary=vary, workdir=folder, overrides=OWN, progress=note)


def variant(folder, memory, spread):
    return folder / f"model.options.memory={memory},model.options.spread={spread}"


def test_variants_that_only_sample_differently_are_said_to_have_trained_identically(studied, file, tmp_path):
    folder, _, table = studied
    twins = "; ".join(variant(folder, 0.9, spread).name for spread in (0, 1))
    assert f"trained identically, and ended with the same weights: {twins}." in repr(cgan_jax.compare(folder))
    assert len(table) == 8
    twin = cgan_jax.load(variant(folder, 0.9, 0))
    settings = OWN | {"model.options.memory": 0.9, "model.options.spread": 0}
    alone = cgan_jax.fit(file, workdir=tmp_path, overrides=settings, report=False)
    assert np.array_equal(*(each.sample(LABELS, conditions=SIZES) for each in (twin, alone)))
    assert np.ptp(twin.sample(["up"] * 9, run=0, conditions=np.ones(9)), axis=0).max() == 0
    last = [each.history.query("epoch == 2")[["size", "rmse"]] for each in (twin, alone)]
    np.testing.assert_allclose(*last, rtol=1e-5)
    assert set(cgan_jax.compare(folder).runs["variant"]) >= set(table["variant"])


def test_an_npz_trains_resumes_is_scored_later_and_samples_through_the_commands(studied, file, tmp_path, output):
    name = f"{Normal.__module__}:Normal"
    flags = [f"--config.{field}={value}" for field, value in (OWN | {"model.method": name}).items()]
    flags += ["--config.model.options.memory", "0.9", f"--workdir={tmp_path / 'w'}", "--no-report"]
    output("train", file, *(flag.replace("epochs=2", "epochs=1") for flag in flags))
    output("train", file, *flags)
    model = cgan_jax.load(tmp_path / "w")
    assert same_runs(model.runs, cgan_jax.load(variant(studied[0], 0.9, 1)).runs)
    with pytest.raises(UserError, match="has not been scored"):
        output("compare", tmp_path / "w", studied[0])
    output("evaluate", tmp_path / "w")
    assert model.workdir.report.is_file()
    assert set(model.scores.query("source == 'synthetic'")["fold"]) == {0, 1}

    np.savez(tmp_path / "wanted.npz", labels=["up", "=down"], conditions=[[1.5], [2.5]])
    output("sample", tmp_path / "w", f"--like={tmp_path / 'wanted.npz'}", f"--out={tmp_path / 'made.npz'}")
    np.testing.assert_allclose(np.load(tmp_path / "made.npz")["samples"][:, -1], [[7.5, 120], [12.5, 80]], rtol=0.2)
    output("sample", tmp_path / "w", "--samples=300", f"--out={tmp_path / 'made.csv'}")
    table = pd.read_csv(tmp_path / "made.csv")
    assert (table.shape, set(table["label"])) == ((300, 14), {"up", "'=down"})
    assert table["t5_c0"].corr(table["condition_0"]) > 0.95
    with pytest.raises(UserError, match=r"memory was 0\.9 and is now unset"):
        cgan_jax.fit(file, workdir=tmp_path / "w", overrides=OWN)
    with pytest.raises(UserError, match="arrays, which have no dates"):
        output("risk", tmp_path / "w")


def test_a_run_sees_no_sample_of_a_held_out_group(file):
    data, config = read_arrays(file), cgan_jax.Config()
    runs = cgan_jax.ArrayRuns(config, data.dealt(5)).start(range(5))
    held_out = [set(GROUPS) - set(GROUPS[run.rows]) for run in runs]
    assert sorted(group for groups in held_out for group in groups) == list(range(60))
    assert [len(run.rows) for run in runs] == [192] * 5


def test_labels_that_come_in_turn_are_in_every_fold_and_overlapping_windows_are_noticed():
    windows = np.lib.stride_tricks.sliding_window_view(RNG.normal(size=109), 10)
    data = Arrays.of(windows, np.arange(100) % 5)
    assert (pd.crosstab(data.labels, data.dealt(5).folds) == 4).all(axis=None)
    assert "overlap" in data.notes[0]
    within = np.arange(100) % 20 <= 10  # the others cross into the next group
    assert not Arrays.of(windows[within], groups=np.flatnonzero(within) // 20).notes
    assert not Arrays.of(SAMPLES).notes


@pytest.mark.parametrize(
    ("arrays", "overrides", "message"),
    [
        ({"labels": LABELS.astype(object)}, {}, "no Python objects"),
        ({"label": LABELS}, {}, "Did you mean labels"),
        ({"conditions": SIZES[1:]}, {}, "a row for each of the 240"),
        ({"groups": GROUPS // 30}, {}, "5 folds need as many groups"),
        ({"labels": GROUPS == 0, "groups": GROUPS}, {}, "one fold alone: True"),
        ({}, {"model.method": "hourly"}, "needs dates, which arrays lack"),
        ({}, {"data.station": 4}, "no use for `data.station`"),
        ({}, {"model.options.depth": 4}, "does not take `model.options.depth`. It has none"),
        ({}, OWN | {"model.options.sprad": 4}, "Its options are memory, spread"),
        ({}, OWN | {"model.options.spread": "wide"}, "must be of the type float"),
        ({}, OWN | {"model.options.length": 3}, "does not take `model.options.length`"),
        ({}, OWN | {"model.width": 8}, "no use for `model.width`"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_anything_is_written(tmp_path, arrays, overrides, message):
    np.savez(tmp_path / "data.npz", samples=SAMPLES, **arrays)
    with pytest.raises(UserError, match=message):
        cgan_jax.fit(tmp_path / "data.npz", workdir=tmp_path / "w", overrides=overrides)
    assert not (tmp_path / "w").exists()


@pytest.mark.parametrize(("field", "values"), [("model.latent", [32, 64]), ("data.days_per_class", [420])])
def test_a_setting_that_the_hourly_method_ignores_is_neither_set_nor_swept(tmp_path, field, values):
    record = record_of(hourly(370))
    with pytest.raises(UserError, match=f"hourly on these data has no use for `{field}`"):
        cgan_jax.fit(record, "configs/hourly.py", workdir=tmp_path, overrides={field: values[-1]})
    with pytest.raises(UserError, match=f"hourly on these data has no use for `{field}`"):
        cgan_jax.study(record, "configs/hourly.py", vary={field: values[:1]}, workdir=tmp_path)


def test_a_stored_training_with_an_ignored_setting_trains_on(tmp_path, monkeypatch):
    settings = OWN | {"model.width": 8}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("cgan_jax.plugins.check_used", lambda *_: None)
        trained(tmp_path, hourly(120), settings)
    assert trained(tmp_path, hourly(120), settings | {"train.epochs": 3}).history["epoch"].max() == 3
