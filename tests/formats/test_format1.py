"""Workdirs and figures that commit ad58970 made from the example record, with its pages and figures taken out."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stations import untrained

import cgan_jax
from cgan_jax.air.prepare import as_record, prepare
from cgan_jax.config import load_config
from cgan_jax.workdir import default_folder

STORED = Path(__file__).with_name("format1")
EXPECTED = json.loads((STORED / "expected.json").read_text())
SETTINGS = {"model.width": 16, "train.steps": 20, "train.runs": 2, "data.start": "2017", "data.end": "2019"}


def unpacked(name, folder):
    with zipfile.ZipFile(STORED / f"{name}.zip") as archive:
        archive.extractall(folder)
    return folder


def trained(folder, config=None):
    return cgan_jax.fit("example", config, workdir=folder, overrides=SETTINGS | {"train.epochs": 5}, report=False)


def assert_released_losses(model, recipe):
    # Processors round differently, and a hundred steps amplify that a little.
    np.testing.assert_allclose([run.history[:, :3] for run in model.runs], EXPECTED[recipe], rtol=2e-3)


@pytest.mark.parametrize(("recipe", "config"), [("default", None), ("paper", "configs/no2.py")])
def test_the_same_seeds_give_the_released_losses(tmp_path, recipe, config):
    assert_released_losses(trained(tmp_path, config), recipe)


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_stored_training_goes_on_as_an_unbroken_one(tmp_path, name):
    assert_released_losses(trained(unpacked(name, tmp_path)), "default")


def test_a_stored_model_samples_the_same_days(tmp_path):
    days = cgan_jax.load(unpacked("finished", tmp_path)).sample(days=4, seed=1)
    np.testing.assert_array_equal(days.iloc[:, 2:], EXPECTED["days"])


def test_a_stored_model_is_compared_and_evaluated(tmp_path):
    folder = unpacked("finished", tmp_path)
    scores, epochs = pd.read_csv(folder / "scores.csv"), pd.read_csv(folder / "epochs.csv")
    assert len(cgan_jax.compare(folder).runs) == 2
    spread, is_copula = cgan_jax.evaluate(folder)["spread"], scores["source"] == "copula"
    np.testing.assert_allclose(spread[~is_copula], scores["spread"][~is_copula], rtol=1e-3)
    np.testing.assert_allclose(spread[is_copula], scores["spread"][is_copula], rtol=0.05)  # it makes other draws now
    pd.testing.assert_frame_equal(pd.read_csv(folder / "epochs.csv"), epochs)


def test_a_job_keeps_its_released_default_folder():
    config = load_config().override(SETTINGS)
    model = untrained(as_record("example", config.data), config)
    assert default_folder(model.job, model.name).name == "no2-example-0eb658ee"


def test_a_stored_config_never_takes_todays_default_for_a_field_that_it_lacks(tmp_path):
    path = unpacked("finished", tmp_path) / "config.json"
    path.write_text(path.read_text().replace('"whiten": true,', ""))
    with pytest.raises(cgan_jax.UserError, match=r"config\.json is missing or damaged"):
        cgan_jax.load(tmp_path)


def test_a_stored_record_from_years_without_known_holidays_opens_though_a_new_one_is_refused(tmp_path):
    path = unpacked("finished", tmp_path) / "config.json"
    path.write_text(path.read_text().replace('"holidays": null', '"holidays": "GW"'))  # known from 2023
    model = cgan_jax.load(tmp_path)
    assert len(model.sample(start="2018-01-01", end="2018-01-02")) == 48
    with pytest.raises(cgan_jax.UserError, match="not in 2017"):
        prepare(model.record, model.config.data)
