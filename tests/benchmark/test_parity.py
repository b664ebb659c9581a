"""From the same weights, batches and noise, JAX and both PyTorch baselines take the same twenty steps."""

import functools
import json
import subprocess
import sys

import jax
import numpy as np
import pytest
from stations import hourly, record_of

from cgan_jax.air.days import days_of
from cgan_jax.batches import runs_on
from cgan_jax.benchmark.race import step_flops
from cgan_jax.config import load_config
from cgan_jax.devices import FINITE_MATHS, compiler_options
from cgan_jax.method import Batch, Hyperparameters
from cgan_jax.plugins import build_method
from cgan_jax.train import blank_batch, epoch_key

PAPER, LAYERS = load_config("configs/no2.py"), ("first", "second", "last")

enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64  # it moved in jax 0.8


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs the extra `torch`")


def weights(state):
    networks = state.generator["params"], state.discriminator["params"]
    return [np.array(network[layer][part]) for network in networks for layer in LAYERS for part in ("kernel", "bias")]


@functools.cache
def in_jax(seed):
    rng, gan = np.random.default_rng(seed), build_method(PAPER, 24, 1)
    conditions = np.eye(8)[rng.integers(8, size=(20, 16))]
    batches = Batch(rng.standard_normal((20, 16, 24)), conditions, rng.uniform(-1, 1, (20, 16, 64)))
    (run,) = runs_on(days_of(record_of(hourly()), PAPER.data), PAPER, [seed])
    with enable_x64():
        start = gan.init(epoch_key(seed, 0), jax.tree.map(np.float64, blank_batch(gan, run, 1)), run.rates)
        steps = functools.partial(
            jax.lax.scan, lambda state, batch: gan.step(state, jax.random.key(0), batch, run.rates)
        )
        end, losses = jax.jit(steps, compiler_options=compiler_options("cpu", FINITE_MATHS))(start, batches)
        return batches, weights(start), weights(end), np.column_stack([losses["loss_g"], losses["loss_d"]])


def test_plain_pytorch(torch):
    from cgan_jax.benchmark.pytorch import PlainRun

    batches, start, end, losses = in_jax(0)
    model = PlainRun(PAPER, batches.sample[0], batches.condition[0], "cpu")
    parameters = [p.detach() for network in (model.generator, model.discriminator) for p in network.parameters()]
    for parameter, value in zip(parameters, start, strict=True):
        parameter.copy_(torch.tensor(value.T))
    found = [model.step(*map(torch.tensor, batch)).numpy() for batch in zip(*batches, strict=True)]
    np.testing.assert_allclose(found, losses, rtol=0, atol=1e-8)
    for parameter, before, after in zip(parameters, start, end, strict=True):
        np.testing.assert_allclose(parameter.numpy().T, after, rtol=0, atol=1e-8)
        assert abs(after - before).max() > 1e-4


def test_fastest_pytorch(torch):
    from cgan_jax.benchmark.pytorch import BatchedRuns

    batches, starts, ends, losses = zip(in_jax(0), in_jax(1), strict=True)
    stacked = [np.stack(parts, 1) for parts in zip(*batches, strict=True)]
    model = BatchedRuns(PAPER, stacked[0][0], stacked[1][0], "cpu")
    parameters = model.generator.values + model.discriminator.values
    for parameter, *values in zip(parameters, *starts, strict=True):
        parameter.copy_(torch.tensor(np.array(values)).view_as(parameter))
    found = [model.step(*map(torch.tensor, batch)).numpy() for batch in zip(*stacked, strict=True)]
    np.testing.assert_allclose(found, np.stack(losses, 1), rtol=0, atol=1e-8)
    for parameter, *values in zip(parameters, *ends, strict=True):
        np.testing.assert_allclose(parameter.numpy().ravel(), np.ravel(values), rtol=0, atol=1e-8)


def test_the_cpu_options_keep_adam_to_float32_precision():
    slopes = np.r_[0, np.geomspace(1e-30, 1e10, 4095)].astype(np.float32)
    adam = Hyperparameters(1.0, 0.5, 0.75, None, None, None).optimiser
    steps, _ = jax.jit(adam.update, compiler_options=compiler_options("cpu", FINITE_MATHS))(slopes, adam.init(slopes))
    np.testing.assert_allclose(steps, -slopes.astype(float) / (slopes.astype(float) + 1e-8), rtol=1e-6)


def test_the_count_of_operations_matches_pytorchs(torch):
    from torch.utils.flop_counter import FlopCounterMode

    from cgan_jax.benchmark.pytorch import BatchedRuns

    real, condition, noise = (np.zeros((1, 16, size)) for size in (24, 8, 64))
    with FlopCounterMode(display=False) as counter:
        BatchedRuns(PAPER, real, condition, "cpu").step(*map(torch.tensor, (real, condition, noise)))
    assert step_flops(PAPER) == counter.get_total_flops()


def test_the_command_times_all_three(torch, tmp_path):
    script = "from cgan_jax.benchmark import race; race.MIN_ROUNDS = race.MAX_ROUNDS = 1; "
    script += "from cgan_jax.main import main; main()"
    command = [sys.executable, "-P", "-c", script, "benchmark", "--runs=2", "--json", "--out=."]
    (tmp_path / "socket.py").write_text("raise SystemExit('A file of the current folder was run')")
    result = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    ours, plain, fastest = result["results"]
    assert [row["scaled_from_one_run"] for row in (ours, plain, fastest)] == [False, True, False]
    assert plain["over_jax"] == pytest.approx(plain["ms_per_run_step"] / ours["ms_per_run_step"])
    assert ours["ms_per_run_step"] == pytest.approx(1000 * ours["seconds_per_epoch"] / 2 / 210)
    assert (tmp_path / "benchmark-1.png").read_bytes().startswith(b"\x89PNG")
