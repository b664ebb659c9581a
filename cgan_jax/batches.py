"""Arrays as the examples of runs: each run's rows and transform, and the batches that a `Method` gets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.arrays import Arrays
from cgan_jax.config import Config
from cgan_jax.method import Batch, Figures, Method, Params, takes_channels
from cgan_jax.plugins import rates_of
from cgan_jax.train import Run
from cgan_jax.transform import Transform

WATCHED = 32  # samples of each class, after every epoch


class Samples(NamedTuple):
    """The usual `Examples`: whole samples, laid flat and not yet transformed."""

    values: Float[Any, "rows values"]
    conditions: Float[Any, "rows conditions"]  # the class, one-hot, and then any continuous conditions

    def draw(self, method: Method, run: Run, key: Array, shape: tuple[int, int]) -> Batch:
        order_key, offset_key, noise_key = jax.random.split(key, 3)
        order = jax.random.permutation(order_key, shape[0] * shape[1]).reshape(shape)
        rows = run.rows_in(order, offset_key)
        values, conditions = run.take(slice(None))
        samples = run.transform.encode(values, conditions)[rows]
        if takes_channels(type(method)):
            samples = samples.reshape(*shape, -1, run.transform.channels)
        return Batch(samples, conditions[rows], method.draw_noise(noise_key, shape))

    def batch(self, method: Method, run: Run, key: Array, drawn: Batch) -> Batch:
        return drawn

    def watch(self, method: Method, run: Run, weights: Params) -> Figures:
        """The paper's metric: the RMSE of generated samples to their class's mean, averaged over the classes."""
        own, classes = run.take(slice(None)), len(run.transform.centre)
        members = own.conditions[:, :classes]
        counts = members.sum(0)
        profiles = members.T @ own.values / jnp.maximum(counts, 1)[:, None]
        conditions = wanted = jnp.eye(classes).repeat(WATCHED, axis=0)
        if run.transform.slope is not None:
            rows = run.rows[jnp.arange(len(wanted)) % run.size]
            conditions = jnp.hstack([wanted, own.conditions[rows, classes:]])
        key = jax.random.key(0)  # the same noise at every epoch, so that the curve shows the weights alone
        generated = run.transform.decode(method.sample(weights, key, conditions), conditions)
        # Not `wanted @ profiles`, which XLA merges with another product and cannot compile for 1,000 runs on a GPU.
        errors = jnp.sqrt(jnp.square(generated - profiles.repeat(WATCHED, axis=0)).mean(1))
        return {"rmse": errors.reshape(-1, WATCHED).mean(1).mean(where=counts > 0)}


def runs_on(data: Arrays, config: Config, seeds: Sequence[int]) -> list[Run]:
    """A run for each seed. Its transform sees its own rows alone."""
    classes = len(data.classes)
    conditions = np.hstack([np.eye(classes)[data.labels], data.conditions]).astype(np.float32)
    examples = Samples(data.values.astype(np.float32), conditions)

    def run(seed: int) -> Run:
        rows = data.training_rows(config.data, seed)
        continuous = conditions[rows, classes:] if data.conditions.size else None
        transform = Transform.fit(data.samples[rows], data.labels[rows], classes, config.model, continuous)
        count = len(np.unique(rows))
        rates = rates_of(config, count, passes=count)  # the fewer the samples, the sooner they are memorised
        return Run(np.uint32(seed), examples, rows.astype(np.int32), np.int32(len(rows)), transform, rates)

    return [run(seed) for seed in seeds]
