"""Time ten seeds of a user's method through cgan-jax, and in a plain jitted loop over seeds. Run it on a quiet machine.

Usage: python scripts/seeds.py [--runs=10] [--epochs=20] [--rounds=3]

Both sides take the same steps of the same flow-matching method, on batches of the same size. The product also fits each
run's transform, watches its samples after every epoch, and calibrates it. The first round includes compilation.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jax import Array

import cgan_jax
from cgan_jax import Batch, Hyperparameters
from cgan_jax.devices import devices

STEPS, BATCH_SIZE = 250, 128


class Velocity(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: Array, moment: Array, condition: Array) -> Array:
        hidden = nn.silu(nn.Dense(self.width)(jnp.hstack([x, moment, condition])))
        return nn.Dense(x.shape[1])(nn.silu(nn.Dense(self.width)(hidden)))


class State(NamedTuple):
    weights: Any
    moments: Any


@dataclass(frozen=True)
class Flow(cgan_jax.Method):
    width: int
    length: int
    solver_steps: int = 8

    def init(self, key: Array, batch: Batch, rates: Hyperparameters) -> State:
        weights = Velocity(self.width).init(key, batch.sample, jnp.zeros((1, 1)), batch.condition)
        return State(weights, rates.optimiser.init(weights))

    def step(self, state: State, key: Array, batch: Batch, rates: Hyperparameters) -> tuple[State, dict[str, Array]]:
        noise_key, moment_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, batch.sample.shape)
        moment = jax.random.uniform(moment_key, (len(noise), 1))

        def loss(weights: Any) -> Array:
            between = noise + moment * (batch.sample - noise)
            velocity: Any = Velocity(self.width).apply(weights, between, moment, batch.condition)
            return jnp.square(velocity - (batch.sample - noise)).mean()

        value, gradient = jax.value_and_grad(loss)(state.weights)
        updates, moments = rates.optimiser.update(gradient, state.moments)
        return State(optax.apply_updates(state.weights, updates), moments), {"loss": value}

    def sample(self, weights: Any, key: Array, condition: Array) -> Array:
        def advance(step: Array, x: Array) -> Array:
            moment = jnp.full((len(x), 1), step / self.solver_steps)
            velocity: Any = Velocity(self.width).apply(weights, x, moment, condition)
            return x + velocity / self.solver_steps

        return jax.lax.fori_loop(0, self.solver_steps, advance, jax.random.normal(key, (len(condition), self.length)))


def plain_loop(samples: np.ndarray, runs: int, epochs: int) -> Callable[[], object]:
    """What a researcher would write: one jitted epoch, called for one seed after another."""
    method, rates = Flow(128, samples.shape[1]), Hyperparameters(1e-3, 0.5, 0.99, None, None, None)
    data = jnp.asarray((samples - samples.mean(0)) / samples.std(0))
    init = jax.jit(lambda key: method.init(key, Batch(data[:1], jnp.ones((1, 1))), rates))

    def step(state: State, key: Array) -> tuple[State, dict[str, Array]]:
        rows_key, key = jax.random.split(key)
        rows = jax.random.randint(rows_key, (BATCH_SIZE,), 0, len(data))
        return method.step(state, key, Batch(data[rows], jnp.ones((BATCH_SIZE, 1))), rates)

    @jax.jit
    def epoch(state: State, key: Array) -> State:
        return jax.lax.scan(step, state, jax.random.split(key, STEPS))[0]

    def train(seed: int) -> State:
        first, *keys = jax.random.split(jax.random.key(seed), 1 + epochs)
        state = init(first)
        for key in keys:
            state = epoch(state, key)
        return jax.block_until_ready(state)

    return lambda: [train(seed) for seed in range(runs)]


def product(samples: np.ndarray, runs: int, epochs: int) -> Callable[[], object]:
    sizes = {"train.runs": runs, "train.epochs": epochs, "train.steps": STEPS, "train.batch_size": BATCH_SIZE}
    return lambda: cgan_jax.fit_arrays(samples, overrides=sizes | {"model.method": Flow, "train.decay": None})


def seconds(train: Callable[[], object]) -> float:
    began = time.perf_counter()
    train()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"{len(devices())} x {devices()[0].device_kind}; {args.runs} seeds of {args.epochs * STEPS:,} steps")
    samples = np.random.default_rng(0).gamma(2, size=(2000, 24)).cumsum(1)
    sides = {side.__name__: side(samples, args.runs, args.epochs) for side in (plain_loop, product)}
    table = pd.DataFrame([{name: seconds(train) for name, train in sides.items()} for _ in range(args.rounds)])
    table["ratio"] = table["product"] / table["plain_loop"]
    print(table.rename_axis("round").round(2).to_string())


if __name__ == "__main__":
    main()
