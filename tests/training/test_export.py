"""Without a GPU, the most that can be shown: each method's programs lower for one, free of the CPU's tricks."""

from functools import partial
from pathlib import Path

import jax
import jax.export
import numpy as np
import pytest
from stations import channel_of, hourly

from cgan_jax.air.hourly import rollout
from cgan_jax.air.hourly.conditions import DAY_FEATURES
from cgan_jax.air.model import Model
from cgan_jax.air.record import Record
from cgan_jax.config import load_config
from cgan_jax.method import Method
from cgan_jax.sampling import _block
from cgan_jax.train import Placement, Program, lifted_epoch, pack, state_shapes

KEY = np.zeros(2, np.uint32)


def lowered(function, *arguments, platform="cuda"):
    return jax.export.export(function, platforms=[platform])(*arguments).mlir_module()


@pytest.mark.parametrize(
    ("recipe", "runs"),
    [
        ("configs/default.py", 4),
        ("configs/no2.py", 4),
        ("configs/hourly.py", 4),
        ("examples/wgan_gp.py", 1),
        ("examples/gru.py", 2),
    ],
)
def test_the_lifted_epoch_and_the_sampler_lower_for_cuda_at_full_precision(recipe, runs, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    config = load_config(recipe)
    model = Model(config, Record.of(channel_of(hourly(400))))
    method, placement = model.method, Placement.of(runs, "vmap")
    program = Program(method, config.train.steps, config.train.batch_size)
    (run,) = model.start([0])
    state, (examples, bare) = state_shapes(method, run), pack([run])
    epoch = (
        lifted_epoch(program, placement),
        examples,
        np.int32(1),
        placement.stack(bare),
        placement.stacked_shapes(state),
    )
    if isinstance(method, Method):
        sampling = _block, method, True, run.transform, state.weights, KEY, np.zeros(512, np.int32), None
    else:
        days, weather = np.zeros((28, 16, DAY_FEATURES), "f"), np.zeros((28, 16, 24, 0), "f")
        memory = jax.eval_shape(partial(method.start, lanes=16), state.weights)
        sampling = rollout.segment, method, run.transform, state.weights, memory, KEY, days, weather

    for text in (lowered(*epoch), lowered(*sampling)):
        products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
        assert products
        assert all("HIGHEST" in line for line in products)
        assert "optimization_barrier" not in text
    if recipe == "configs/no2.py":
        assert "optimization_barrier" in lowered(*epoch, platform="cpu")
