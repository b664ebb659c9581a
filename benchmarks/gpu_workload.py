"""The epoch that `fit` compiles, for so many runs at once. Only this file reaches into the engine."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from cgan_jax import Arrays, Config
from cgan_jax.config import load_config
from cgan_jax.model import ArrayRuns
from cgan_jax.train import Placement, Program, blank_batch, epoch_inputs, lifted_epoch, pack, start


def recipe(path: str, overrides: dict[str, Any]) -> Config:
    return load_config(path).override(overrides)


class Workload:
    """Runs under `vmap`, as on a GPU."""

    def __init__(self, data: Arrays, config: Config, count: int) -> None:
        model = ArrayRuns(config, data)
        self._program = Program(model.method, config.train.steps, config.train.batch_size)
        self._placement = Placement.of(count, "vmap")
        self._each = model.start(range(count))
        examples, bare = pack(self._each)
        shared = self._placement.share((examples, np.int32(1)))
        self.inputs = *shared, self._placement.stack(bare)

    def start(self) -> Any:
        """Every run's state before training."""
        method, first = self._program.method, self._each[0]
        blank = blank_batch(method, first, 1)
        seeds = np.array([run.seed for run in self._each])
        return jax.jit(jax.vmap(lambda seed: start(method, seed, blank, first.rates)))(seeds)

    def epoch(self) -> Callable[..., Any]:
        """`epoch(*inputs, states)` gives the states and figures. It is a new function, so it is traced anew."""
        lifted = lifted_epoch(self._program, self._placement).__wrapped__
        return lambda *arguments: lifted(*arguments)

    def first_run_in_float64(self, states: Any, options: Mapping[str, Any]) -> Any:
        """The first run's state after the same epoch, from the same batches and noise, by plain steps."""
        run = self._each[0]

        def step(state: Any, drawn: Any) -> Any:
            key, batch = drawn
            return self._program.method.step(state, key, batch, run.rates)

        def widened(array: Any) -> Any:
            return np.asarray(array, np.float64 if array.dtype == np.float32 else None)

        with jax.default_matmul_precision("highest"):
            keys, batches = jax.jit(epoch_inputs, static_argnums=0)(self._program, run, np.int32(1))
        state = jax.tree.map(lambda array: widened(array)[0], states)
        steps = jax.jit(lambda state, drawn: jax.lax.scan(step, state, drawn)[0], compiler_options=dict(options))
        with jax.enable_x64():
            return jax.device_get(steps(state, (keys, jax.tree.map(widened, batches))))


def networks(state: Any) -> Any:
    """A GAN's weights, without Adam's moments."""
    return state.generator, state.discriminator


def pytorch_epoch(config: Config, days: np.ndarray, conditions: np.ndarray, count: int) -> Callable[[], object]:
    """An epoch of the fastest PyTorch, on the device that JAX has."""
    import torch

    from cgan_jax.benchmark.pytorch import BatchedRuns

    torch.set_float32_matmul_precision("highest")
    days, conditions = (np.repeat(array[None], count, axis=0).astype(np.float32) for array in (days, conditions))
    return BatchedRuns(config, days, conditions, "cpu" if jax.default_backend() == "cpu" else "cuda").epoch
