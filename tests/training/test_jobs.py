from pathlib import Path

import numpy as np
import pytest
from stations import channel_of, hourly, same_runs, trained

from cgan_jax.air.model import Model
from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.errors import UserError
from cgan_jax.workdir import default_folder


def folder(days=10, **overrides):
    data = Record.of(channel_of(hourly(days), station="../.."))
    model = Model(Config(), data)
    return default_folder(model.job._replace(config=Config().override(overrides)), model.name)


def test_different_jobs_get_different_default_folders_and_a_longer_one_the_same():
    paths = [folder(), folder(11), folder(**{"train.seed": 1}), folder(**{"model.generator": "mine:Conv"})]
    assert len(set(paths)) == 4
    assert {path.parent for path in paths} == {Path("runs").absolute()}
    assert folder(**{"train.epochs": 999}) == paths[0]


def test_a_training_under_the_earlier_default_root_keeps_it_and_its_folder(tmp_path):
    def temperature(name, root, epochs):
        hours = np.log(hourly(120) / 40).round(2)
        return trained(tmp_path / name, hours, {"model.root": root, "train.epochs": epochs}, unit="°C", pollutant="t")

    assert folder(**{"model.root": 3}) == folder() != folder(**{"model.root": 2})
    temperature("earlier", 3, 1)
    assert same_runs(temperature("earlier", None, 2).runs, temperature("unbroken", 3, 2).runs)
    assert temperature("new", None, 1).runs[0].transform["root"] == 1
    with pytest.raises(UserError, match="root was None and is now 3"):
        temperature("new", 3, 2)


def test_a_new_training_is_refused_a_country_whose_holidays_need_a_region(tmp_path):
    with pytest.raises(UserError, match="GB alone lacks holidays"):
        trained(tmp_path / "new", hourly(120), {"data.holidays": "GB"})
    assert not (tmp_path / "new").exists()
