import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from stations import TINY, hourly, same_runs, trained

from cgan_jax import devices, load
from cgan_jax.errors import UserError
from cgan_jax.workdir import Workdir, saved_epochs

HOURS = hourly(400)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("unbroken"), HOURS, {"train.runs": 3, "train.epochs": 6})


@pytest.fixture
def copy(unbroken, tmp_path):
    return Path(shutil.copytree(unbroken.workdir.path, tmp_path / "copy"))


def test_more_epochs_and_runs_end_as_an_unbroken_training(unbroken, tmp_path):
    trained(tmp_path, HOURS)
    assert same_runs(trained(tmp_path, HOURS, {"train.runs": 3, "train.epochs": 6}).runs, unbroken.runs)


def test_a_run_depends_on_its_seed_and_not_on_its_neighbours_or_chunk(unbroken, tmp_path):
    alone = trained(tmp_path, HOURS, {"train.seed": 1, "train.epochs": 6, "train.chunk": 1})
    assert same_runs(alone.runs, unbroken.runs[1:])
    assert not same_runs(alone.runs, unbroken.runs[:2])


@pytest.mark.parametrize("config", [None, "configs/no2.py"])
def test_vmap_and_map_agree_over_twenty_steps(tmp_path, config):
    settings = {"train.epochs": 1, "train.runs": 3, "model.width": 64}
    a, b = (trained(tmp_path / way, HOURS, settings | {"train.batching": way}, config) for way in ("map", "vmap"))
    for x, y in zip(a.runs, b.runs, strict=True):
        np.testing.assert_allclose(x.history[:, :3], y.history[:, :3], rtol=1e-4)
        jax.tree.map(lambda p, q: np.testing.assert_allclose(p, q, atol=1e-4), x.weights, y.weights)


STOPPED = """
import os, sys
from stations import hourly, trained
from cgan_jax import train
train.CHECKPOINT_SECONDS, train.CHECKPOINT_SHARE = {every}, 1e9
calls, epoch = [], train.Trainer.epoch
def signalled(self, number):
    calls.append(1)
    if len(calls) == 3:
        os.kill(os.getpid(), {signal})
    return epoch(self, number)
train.Trainer.epoch = signalled
trained(sys.argv[1], hourly(400), {{"train.runs": 3, "train.epochs": 6}})
"""


@pytest.mark.parametrize(
    ("number", "every", "devices", "saved"),
    [(signal.SIGINT, 1000, 1, "3"), (signal.SIGTERM, 1000, 4, "3"), (signal.SIGKILL, 0, 2, "2")],
)
def test_a_stopped_training_resumes_exactly_even_on_other_devices(unbroken, tmp_path, number, every, devices, saved):
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "JAX_NUM_CPU_DEVICES": str(devices)}
    script = "import signal; signal.signal(2, signal.default_int_handler)" + STOPPED.format(
        every=every, signal=int(number)
    )
    process = subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, capture_output=True, text=True)
    assert process.returncode == -number, process.stderr
    assert Workdir(tmp_path).latest_epoch(2) == int(saved)
    with pytest.raises(UserError, match="has not finished"):
        load(tmp_path)
    assert same_runs(trained(tmp_path, HOURS, {"train.runs": 3, "train.epochs": 6}).runs, unbroken.runs)


@pytest.mark.parametrize(
    ("hours", "change", "message"),
    [
        (HOURS, {"train.learning_rate": 0.5}, r"train.learning_rate was \S+ and is now 0.5"),
        (HOURS, {"train.epochs": 5}, "train.epochs was 6 and is now 5"),
        (HOURS + 1, {}, "the data differ"),
    ],
)
def test_another_job_is_refused_and_changes_nothing(copy, hours, change, message):
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    with pytest.raises(UserError, match=message):
        trained(copy, hours, {"train.runs": 3, "train.epochs": 6} | change)
    assert before == {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}


@pytest.mark.parametrize("run", [None, 1])
def test_a_second_holder_is_refused(copy, run):
    with Workdir(copy).lock(run), pytest.raises(UserError, match="Another process"):
        trained(copy, HOURS, {"train.runs": 3, "train.epochs": 7})


def test_a_folder_of_other_files_and_an_unwritable_one_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="not empty"):
        trained(tmp_path, HOURS)
    with pytest.raises(UserError, match="Cannot write"):
        trained(tmp_path / "notes.txt/inside", HOURS)


@pytest.mark.parametrize("name", ["model/run-1.npz", "record.parquet", "model/record.json"])
def test_a_damaged_file_is_named_and_made_again(unbroken, copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:50])
    with pytest.raises(UserError, match=f"{name} is missing or damaged"):
        load(copy)
    assert same_runs(trained(copy, HOURS, {"train.runs": 3, "train.epochs": 6}).runs, unbroken.runs)


def test_a_damaged_checkpoint_is_named_and_the_model_is_kept(copy):
    for path in (copy / "checkpoints/run-0").rglob("manifest.ocdbt"):
        path.write_bytes(b"damaged")
    with pytest.raises(UserError, match="run-0/6 is damaged"):
        trained(copy, HOURS, {"train.runs": 3, "train.epochs": 7})
    assert len(load(copy).sample(days=5)) == 5


def test_a_target_that_was_never_trained_towards_can_be_lowered_again(unbroken, copy):
    Workdir(copy).write_job(unbroken.job._replace(config=unbroken.config.override({"train.runs": 900})))
    assert trained(copy, HOURS, {"train.runs": 3, "train.epochs": 6}).finished


def test_a_later_format_is_refused(copy):
    (copy / "config.json").write_text((copy / "config.json").read_text().replace('"format": 4', '"format": 5'))
    with pytest.raises(UserError, match="has format 5"):
        load(copy)


def test_training_learns_the_classes_from_the_papers_blank_start(tmp_path):
    model = trained(
        tmp_path, HOURS, TINY | {"model.width": 64, "train.steps": 210, "train.epochs": 50}, "configs/no2.py"
    )
    means = model.draw_joint(np.repeat(np.arange(8), 500), np.random.default_rng(0)).reshape(8, 500, 24).mean(1)
    assert np.corrcoef(means.ravel(), model.data.profiles().ravel())[0, 1] > 0.9


def test_a_checkpoint_torn_by_a_loss_of_power_leaves_the_one_before(unbroken, tmp_path):
    for epochs in (2, 3, 4):
        trained(tmp_path, HOURS, {"train.runs": 3, "train.epochs": epochs})
    assert saved_epochs(tmp_path / "checkpoints/run-1") == [3, 4]
    for path in (tmp_path / "checkpoints/run-1/4").rglob("*"):
        if path.is_file():
            path.write_bytes(b"")
    assert same_runs(trained(tmp_path, HOURS, {"train.runs": 3, "train.epochs": 6}).runs, unbroken.runs)


def test_settings_past_the_memory_are_refused_and_smaller_ones_may_take_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("cgan_jax.devices.memory_bytes", lambda used: 20e9)
    huge = {"train.steps": 10_000, "train.batch_size": 1024, "model.latent": 1024}
    with pytest.raises(UserError, match=r"needs \d+ GB, and there are 20. Lower `train.steps`"):
        trained(tmp_path, HOURS, huge)
    assert trained(tmp_path, HOURS).finished


def test_an_option_that_the_compiler_does_not_know_is_left_out(monkeypatch):
    known = devices.compiler_options("cpu", {})
    monkeypatch.setitem(devices.CPU_OPTIONS, "xla_cpu_dropped_option", True)
    assert devices.compiler_options("cpu", {}) == known
    assert devices.compiler_options("cpu", {"xla_cpu_enable_fast_math": True, "xla_cpu_dropped_option": 1}) == known
    assert "xla_disable_hlo_passes" in known


def test_loading_and_sampling_change_no_setting_and_training_no_variable(unbroken):
    script = """
import os, sys, jax, cgan_jax
before = dict(os.environ), dict(jax.config.values)
cgan_jax.load(sys.argv[1]).sample(days=1)
assert (dict(os.environ), {name: jax.config.values[name] for name in before[1]}) == before
from cgan_jax.devices import devices
devices()
assert "PJRT_NPROC" not in os.environ
"""
    subprocess.run([sys.executable, "-c", script, unbroken.workdir.path], check=True)


@pytest.mark.parametrize(("stats", "limit"), [(None, np.inf), ({}, np.inf), ({"bytes_limit": 8}, 16)])
def test_a_gpu_whose_allocator_gives_no_limit_is_not_held_to_one(stats, limit):
    card = SimpleNamespace(platform="gpu", memory_stats=lambda: stats)
    assert devices.memory_bytes([card, card]) == limit
