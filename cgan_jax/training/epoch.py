"""One run's start and one epoch of it, for any method."""

from collections import OrderedDict
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from cgan_jax.methods.base import BaseMethod, Metrics, State
from cgan_jax.methods.run import Run


class Program(NamedTuple):
    """All that is compiled in. Runs with equal programs can train in one batch."""

    method: BaseMethod
    steps: int
    batch_size: int


def _key(run: Run, epoch: Array | int) -> Array:
    """Keys follow from the seed and the epoch alone, which makes a resume exact. Epoch 0 is the start."""
    return jax.random.fold_in(jax.random.key(run.seed), epoch)


def start(program: Program, run: Run) -> State:
    return program.method.init(_key(run, 0), program.method.zero_batch(run, 1), run.rates)


def draw_batches(program: Program, run: Run, epoch: Array) -> tuple[Array, Any]:
    """An epoch's keys and batches, [steps, ...]. They use the run's rows as evenly as their number allows."""
    order_key, offset_key, noise_key = jax.random.split(_key(run, epoch), 3)
    order = program.method.draw_order(order_key, program.steps, program.batch_size)
    offset = jax.random.randint(offset_key, (), 0, run.size)
    rows = run.rows[(order + offset) % run.size]
    batches = program.method.draw_batches(run, rows, noise_key)
    return jax.random.split(jax.random.fold_in(_key(run, epoch), 3), program.steps), batches


def train_epoch(program: Program, run: Run, state: State, epoch: Array) -> tuple[State, Metrics]:
    """The state after epoch number `epoch`, which starts at 1, and that epoch's figures."""

    def step(state: State, drawn: tuple[Array, Any]) -> tuple[State, Metrics]:
        state, figures = program.method.step_on(state, *drawn, run)
        return state, OrderedDict(figures)  # JAX would sort a plain dict

    state, figures = jax.lax.scan(step, state, draw_batches(program, run, epoch))
    means = jax.tree.map(jnp.mean, figures)
    return state, means | program.method.watch(state.weights, run)
