"""The parts of benchmarks/gpu.py that a quick test can reach."""

import importlib
import json
from pathlib import Path

import jax
import numpy as np
import pytest

from cgan_jax import Arrays


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("gpu")


def test_the_candidates_that_change_the_arithmetic_agree_with_the_baseline_in_float64(gpu):
    from gpu_workload import Workload, networks, recipe

    config = recipe("configs/no2.py", {"model.width": 16, "train.steps": 20})
    workload = Workload(Arrays.of(np.random.default_rng(0).normal(size=(320, 24)), np.arange(320) % 8), config, 1)
    states = workload.start()

    def outcome(names):
        with gpu.combined(names).tracing():
            products = str(jax.make_jaxpr(workload.epoch())(*workload.inputs, states)).count("dot_general")
            return products, jax.tree.leaves(networks(workload.first_run_in_float64(states, {})))

    (before, expected), (after, found) = outcome([]), outcome(list(gpu.CANDIDATES))
    assert after < before  # or the candidate changed nothing
    for ours, theirs, start in zip(found, expected, jax.tree.leaves(networks(states)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)
        assert abs(ours - start[0]).max() > 1e-4


@pytest.mark.parametrize(
    ("speeds", "accuracy", "wins"),
    [([1.06, 0.99], "ok", True), ([1.04, 1.0], "ok", False), ([1.3, 0.97], "ok", False), ([1.3], "failed", False)],
)
def test_a_winner_is_accurate_gains_5_percent_and_loses_no_more_than_2(gpu, speeds, accuracy, wins):
    lines = [{"trial": "speed", "status": "ok", "speed": speed} for speed in speeds]
    lines.append({"trial": "accuracy", "status": accuracy})
    assert gpu.winners([line | {"candidates": ["concurrent"]} for line in lines]) == ["concurrent"] * wins


def test_the_verdict_gives_the_lead_over_pytorch_without_and_with_the_winners(gpu):
    lines = [
        {"trial": "rival", "status": "ok", "runs": 10, "speed": 0.5},
        {"trial": "speed", "status": "ok", "runs": 10, "speed": 1.25, "candidates": ["concurrent"]},
        {"trial": "accuracy", "status": "ok", "runs": 10, "candidates": ["concurrent"]},
    ]
    assert gpu.verdict(lines).endswith("10 runs: 2.00 times as fast as PyTorch, and 2.50 with the winners")
    assert gpu.verdict(lines[:2]).endswith("none\n   10 runs: 2.00 times as fast as PyTorch")


@pytest.mark.parametrize(
    ("program", "status", "reason"),
    [("import os; os._exit(3)", "failed", "code 3"), ("import time; time.sleep(60)", "unfinished", "time limit")],
)
def test_a_trial_that_crashes_or_hangs_still_leaves_its_line(gpu, program, status, reason, tmp_path, monkeypatch):
    (tmp_path / "trial.py").write_text(program)
    monkeypatch.setattr(gpu, "__file__", str(tmp_path / "trial.py"))
    monkeypatch.setattr(gpu, "PREPARING_SECONDS", 0.5 if status == "unfinished" else 60)
    monkeypatch.setattr(gpu, "TIMING_SECONDS", 0.5)
    gpu.Session(tmp_path / "results.jsonl", tmp_path, tiny=True).wave([{"trial": "rival", "runs": 1}])
    line = json.loads((tmp_path / "results.jsonl").read_text())
    assert line["status"] == status and reason in line["reason"]
