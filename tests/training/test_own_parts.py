"""A researcher's own networks, loss and method."""

import shutil
import sys
from collections import namedtuple
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from commands import command
from stations import TINY, TINY_FLAGS, hourly, record_of, same_runs, trained

import cgan_jax
from cgan_jax.errors import UserError

ROOT, HOURS = Path(__file__).parents[2], hourly(200)
MINE = """
import pathlib
import flax.linen as nn
pathlib.Path("was-run").touch()

class Conv(nn.Module):
    width: int

    @nn.compact
    def __call__(self, noise, condition):
        x = nn.Dense(24 * 2)(noise).reshape(-1, 24, 2) + nn.Dense(2)(condition)[:, None]
        return nn.Conv(1, (3,))(nn.relu(nn.Conv(self.width, (3,))(x)))[..., 0]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with the user's module, as the current one."""
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    sys.modules.pop("mine", None)


def test_an_own_generator_is_studied_by_name_and_sampled_in_another_process(project, output):
    HOURS.to_csv("mine.csv")
    said = output("study", "mine.csv", "--vary=model.generator=perceptron,mine:Conv", "--workdir=s", *TINY_FLAGS)
    assert "model.generator=mine:Conv" in said
    assert cgan_jax.load("s/model.generator=mine:Conv").params[1]["params"]["Conv_1"]["kernel"].shape == (3, 2, 16)
    done = command("sample", "s/model.generator=mine:Conv", "--days=3", "--out=days.csv", cwd=project)
    assert done.returncode == 0, done.stderr


def test_code_that_came_with_a_workdir_is_never_run_and_changed_code_is_noticed(project, monkeypatch):
    settings = {"model.generator": "mine:Conv"}
    trained("download/w", HOURS, settings)
    for place in ("download", "download/w"):
        shutil.copy(project / "mine.py", project / place)
        sys.modules.pop("mine", None)
        with monkeypatch.context() as patch:
            patch.chdir(project / place)
            patch.syspath_prepend(".")
            model = cgan_jax.load(project / "download/w")
            assert len(model.params) == 2
            with pytest.raises(UserError, match="may have come with it"):
                model.sample(days=1)
        assert not (project / place / "was-run").exists()

    (project / "mine.py").write_text(MINE.replace("nn.relu", "nn.tanh"))
    with pytest.raises(UserError, match="has changed since"):
        cgan_jax.load("download/w").sample(days=1)
    with pytest.raises(UserError, match="code of your own model has changed"):
        trained("download/w", HOURS, settings)

    config = project / "download/w/config.json"
    config.write_text(config.read_text().replace("mine:Conv", "this:s"))
    with pytest.raises(UserError, match="no model"):
        cgan_jax.load("download/w").sample(days=1)


class Linear(nn.Module):
    @nn.compact
    def __call__(self, x, condition):
        return nn.Dense(1)(jnp.concatenate([x, condition], 1))


class Constant:
    def discriminator(self, real, fake):
        return 0 * real.mean() + 7

    def generator(self, real, fake):
        return 0 * fake.mean() + 5


class Mismatched(nn.Module):
    def __call__(self, noise, condition):
        return noise + condition


class NoCondition(nn.Module):
    def __call__(self, noise):
        return noise


class NeedsDepth(Linear):
    depth: int


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, noise, condition):
        return nn.BatchNorm(use_running_average=False)(noise[:, :24])


class NoFigures(cgan_jax.Method):
    def init(self, key, batch, rates):
        return {"weights": jnp.zeros(3)}

    step = sample = init


class Mean(cgan_jax.Method):
    State = namedtuple("State", ["weights", "other"])

    def init(self, key, batch, rates):
        return self.State({"mean": batch.sample[0]}, jnp.zeros(()))

    def step(self, state, key, batch, rates):
        return state._replace(weights={"mean": batch.sample.mean(0)}), {}

    def sample(self, weights, key, condition):
        return weights["mean"] + 0 * condition[:, :1]


class KeepsAKey(Mean):
    def init(self, key, batch, rates):
        return super().init(key, batch, rates)._replace(other=key)


class Unfinished(cgan_jax.Method):
    init, step = Mean.init, Mean.step


def test_classes_from_a_notebook_are_the_ones_that_train(tmp_path):
    model = trained(tmp_path, HOURS, {"model.discriminator": Linear, "model.loss": Constant, "model.penalty": None})
    assert set(zip(model.history["loss_g"], model.history["loss_d"], strict=True)) == {(5, 7)}


@pytest.mark.parametrize(
    ("field", "part", "message"),
    [
        ("generator", Linear, r"gives the shape \[7, 1\].*must give the shape \[7, 24\]"),
        ("generator", NoCondition, r"fails when called as \(noise \[7, 32\], condition \[7, 8\]\)"),
        ("generator", Mismatched, r"TypeError in test_own_parts\.py, line \d+: add got incompatible shapes"),
        ("generator", Normalised, "even while it samples"),
        ("generator", Constant, "subclass of a flax.linen.Module"),
        ("generator", "absent:Conv", "cannot be imported"),
        ("generator", "absent.py:Conv", "Write absent:Conv"),
        ("discriminator", NeedsDepth, "cannot be built.*depth"),
        ("loss", Linear, "discriminator.real, fake. and generator"),
        ("method", NoFigures, "a state whose weights"),
        ("method", KeepsAKey, "keeps key<.*> in its state"),
        ("method", Unfinished, "must define sample"),
    ],
)
def test_a_part_that_does_not_fit_is_refused_before_anything_is_written(tmp_path, field, part, message):
    with pytest.raises(UserError, match=message) as refusal:
        trained(tmp_path, HOURS, {f"model.{field}": part})
    assert refusal.value.settings == [f"model.{field}"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("values", "message"),
    [(Linear, "a list of values"), ([Linear, type("Linear", (Linear,), {"__module__": __name__})], "one name")],
)
def test_a_study_needs_a_list_of_classes_that_can_be_told_apart(tmp_path, values, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.study(record_of(HOURS), vary={"model.discriminator": values}, workdir=tmp_path)


def test_the_example_method_gets_resume_scores_and_a_comparison(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    config, small = "examples/wgan_gp.py", {"model.width": 4}
    trained(tmp_path / "s/wgan", HOURS, small | {"train.epochs": 1}, config)
    cgan_jax.study(record_of(HOURS), vary={"model.width": [16]}, workdir=tmp_path / "s", overrides=TINY)
    model = cgan_jax.fit(record_of(HOURS), config, workdir=tmp_path / "s/wgan", overrides=TINY | small)
    assert same_runs(model.runs, trained(tmp_path / "unbroken", HOURS, small, config).runs)
    assert list(model.history) == ["run", "epoch", "wasserstein", "rmse", "seconds"]
    assert np.isfinite(model.scores.query("source == 'synthetic'")["auc"]).sum() == 2
    comparison = cgan_jax.compare(tmp_path / "s")
    assert set(comparison.runs["variant"]) == {"wgan", "model.width=16"}
    assert comparison.write(tmp_path).exists()
