import numpy as np
import pytest

from cgan_jax.config import Config, TrainConfig, load_config
from cgan_jax.errors import UserError


def test_text_takes_the_type_of_its_field():
    config = Config().override(
        {"train.epochs": "7", "model.whiten": "False", "model.penalty": "none", "data.station": 4}
    )
    assert (config.train.epochs, config.model.whiten, config.model.penalty, config.data.station) == (
        7,
        False,
        None,
        "4",
    )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("train.epoch", 1, "Did you mean train.epochs"),
        ("train.epochs", 0, "whole number from 1"),
        ("train.epochs", "2.5", "whole number"),
        ("train.learning_rate", "nan", "must be a number"),
        ("train.learning_rate", "-1", "must be a number"),
        ("train.runs", None, "whole number"),
        ("model.loss", "hinge", "one of relativistic, bce"),
        ("data.folds", 1, "hold every week out"),
        ("model.generator", "../mine.py", "module:Name"),
    ],
)
def test_impossible_settings_are_refused(name, value, message):
    with pytest.raises(UserError, match=message):
        Config().override({name: value})


def test_a_config_that_exists_wins_over_the_packaged_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config("configs/no2.py").train.epochs == 2000
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/no2.py").write_text("from cgan_jax import Config\nget_config = Config")
    assert load_config("configs/no2.py") == Config()


def test_numpys_scalars_are_valid_settings():
    given = {
        "train.runs": np.int64(3),
        "model.width": np.float64(64),
        "model.whiten": np.False_,
        "train.beta1": np.float32(0.5),
    }
    flat = Config().override(given).flat()
    assert [(flat[name], type(flat[name])) for name in given] == [(3, int), (64, int), (False, bool), (0.5, float)]
    assert type(Config(train=TrainConfig(runs=np.int32(3))).train.runs) is int
