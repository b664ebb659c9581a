"""Workdirs that commit 77ba31f made from the made-up files below, with their pages and figures taken out.

`expected.json` has what that commit sampled from them, and its losses after two more epochs.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stations import hourly

import cgan_jax

STORED = Path(__file__).with_name("format2")
SETTINGS = {"model.width": 16, "train.steps": 20, "train.runs": 1, "data.unit": "ug/m3"}
JOBS = {
    "gan": {"data": "site.csv"},
    "hourly": {"data": "site.csv", "overrides": {"data.pollutant": "no2,o3", "data.covariates": "temp"}},
    "filled": {"data": "campaign.csv", "network": "network.csv"},
}


def write_files():
    days = 380
    temperature = (hourly(days, seed=2) / 4).round(1)
    site = pd.DataFrame({"no2": hourly(days), "o3": hourly(days, seed=1), "temp": temperature})
    site.to_csv("site.csv")
    site["no2"].iloc[: 24 * 70].to_csv("campaign.csv")
    neighbours = {f"S{site}": hourly(days, site=site) for site in (1, 2, 3)}
    pd.concat(neighbours, names=["site"]).to_csv("network.csv")


def fit(name, epochs, workdir=None):
    job = JOBS[name]
    overrides = SETTINGS | job.get("overrides", {}) | {"train.epochs": epochs}
    return cgan_jax.fit(job["data"], workdir=workdir, overrides=overrides, network=job.get("network"))


def losses(model):
    return model.history.filter(like="loss").to_numpy()


@pytest.fixture(params=JOBS)
def stored(request, tmp_path, monkeypatch):
    """A job's name and what is expected of it. Its workdir lies where the release put it by default."""
    monkeypatch.chdir(tmp_path)
    expected = json.loads((STORED / "expected.json").read_text())[request.param]
    with zipfile.ZipFile(STORED / f"{request.param}.zip") as archive:
        archive.extractall(expected["workdir"])
    return request.param, expected


def test_a_stored_model_samples_the_same_days_and_is_compared(stored):
    _, expected = stored
    model = cgan_jax.load(expected["workdir"])
    days = model.sample(days=3, seed=1).iloc[:, 2:]
    np.testing.assert_allclose(days, expected["days"], atol=1)  # another processor may round a value the other way
    assert len(model.sample(start="2030-01-01", end="2030-01-02", members=2)) == 2 * 48
    assert len(cgan_jax.compare(expected["workdir"]).runs) == 1


def test_the_same_call_finds_a_stored_training_and_trains_on(stored):
    name, expected = stored
    write_files()
    seconds = cgan_jax.load(expected["workdir"]).history["seconds"].tolist()
    model = fit(name, epochs=5)
    assert model.workdir.path == Path(expected["workdir"]).absolute()
    assert model.history["seconds"].tolist()[:3] == seconds  # those epochs were not trained again
    np.testing.assert_allclose(losses(model), expected["losses"], rtol=2e-3)
