"""A batch of runs on the devices, advanced by one compiled call an epoch."""

import functools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cgan_jax.methods.gan import run as gan
from cgan_jax.training.lift import Layout, unstack

HISTORY = ("loss_g", "loss_d", "rmse", "seconds")
initial_state = jax.jit(gan.init, static_argnums=0)


class Shared(NamedTuple):
    """What all runs see. It is an argument, so other data of the same shape needs no new compilation."""

    data: gan.Data
    evaluate: jax.tree_util.Partial  # takes a function from conditions to days, and returns a number


@functools.cache
def _epoch_program(recipe: gan.Recipe, layout: Layout) -> Any:
    def one_epoch(shared: Shared, run: gan.Run, state: gan.State) -> tuple[gan.State, Array]:
        state, losses = gan.epoch(recipe, run, shared.data, state)

        def generate(conditions: Array) -> Array:
            key = jax.random.key(0)  # the same noise at every epoch, so that the curve shows the weights alone
            return run.transform.from_roots(gan.generate_roots(recipe, run.transform, state.sampler, key, conditions))

        return state, jnp.stack([*losses, shared.evaluate(generate)])

    return layout.lift(one_epoch)


class Trainer:
    def __init__(
        self, recipe: gan.Recipe, layout: Layout, shared: Shared, runs: Sequence[gan.Run], states: Sequence[gan.State]
    ) -> None:
        self._count = len(runs)
        self._shared, self._runs, self._states = layout.share(shared), layout.stack(runs), layout.stack(states)
        self._epoch = _epoch_program(recipe, layout).lower(self._shared, self._runs, self._states).compile()

    def epoch(self) -> np.ndarray:
        """Train one epoch and wait for it. Returns a row of HISTORY for each run."""
        start = time.perf_counter()
        self._states, figures = self._epoch(self._shared, self._runs, self._states)
        figures = np.asarray(figures, float)[: self._count]
        return np.column_stack([figures, np.full(self._count, time.perf_counter() - start)])

    def states(self) -> list[gan.State]:
        return unstack(self._states, self._count)
