"""Workdirs that commit 7e745cb made from the made-up data below, with their pages and figures taken out.

`expected.json` has what that commit sampled from them, and its losses after two more epochs.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from stations import hourly

import cgan_jax

STORED, ROOT = Path(__file__).with_name("format3"), Path(__file__).parents[2]
SETTINGS = {"train.steps": 20, "train.runs": 1, "model.width": 8}
JOBS = {
    "gan": ("site.csv", None),
    "hourly": ("site.csv", "configs/hourly.py"),
    "own": ("waves.npz", ROOT / "examples/wgan_gp.py"),
}


def fit(name, epochs, **options):
    hourly(380).to_csv("site.csv")
    np.savez("waves.npz", samples=np.random.default_rng(0).normal(size=(100, 6)).round(2), labels=np.arange(100) % 2)
    return cgan_jax.fit(*JOBS[name], overrides=SETTINGS | {"train.epochs": epochs}, **options)


def sampled(model, name):
    return model.sample([0, 1], seed=1) if name == "own" else model.sample(days=2, seed=1).iloc[:, 2:].to_numpy()


def losses(model):
    return model.history.drop(columns=["run", "epoch", "seconds"]).to_numpy()


@pytest.mark.parametrize("name", JOBS)
def test_a_stored_model_samples_is_compared_and_trains_on(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    expected = json.loads((STORED / "expected.json").read_text())[name]
    with zipfile.ZipFile(STORED / f"{name}.zip") as archive:
        archive.extractall("w")
    stored = cgan_jax.load("w")
    # Another processor may round a value the other way.
    np.testing.assert_allclose(sampled(stored, name), expected["samples"], atol=1e-3 if name == "own" else 1)
    assert "An earlier release scored" in cgan_jax.compare("w").verdict[-1]
    seconds = stored.history["seconds"].tolist()
    model = fit(name, epochs=4, workdir="w", report=False)
    assert model.history["seconds"].tolist()[:2] == seconds  # those epochs were not trained again
    np.testing.assert_allclose(losses(model), expected["losses"], rtol=2e-3, atol=1e-5)
