"""The classes that the guide to one's own method prints do train and sample."""

import re
from pathlib import Path

import numpy as np
import pytest

import cgan_jax

GUIDE = (Path(__file__).parents[1] / "docs/guides/own-method.md").read_text("utf-8")
MANUAL = {"__name__": __name__}
for block in re.findall(r"```python\n(.*?)```", GUIDE, re.S):
    if "\nclass " in block or "def warmed_up" in block:
        exec(block, MANUAL)


@pytest.mark.parametrize(
    "parts",
    [
        {"model.generator": MANUAL["Conv"], "model.loss": MANUAL["Hinge"]},
        {"model.method": MANUAL["Flow"], "train.optimiser": MANUAL["warmed_up"]},
    ],
    ids=["networks", "method"],
)
def test_the_guides_classes_train_and_sample(parts):
    samples = np.random.default_rng(0).normal(size=(64, 24))
    brief = {"train.runs": 1, "train.epochs": 2, "train.steps": 5, "model.width": 16, "model.calibrate": False}
    runs = cgan_jax.fit_arrays(samples, overrides=parts | brief)
    made = runs.sample(100)
    assert made.shape == (100, 24)
    assert 0.5 < made.std() < 3
