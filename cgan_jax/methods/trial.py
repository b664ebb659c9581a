"""Check a method with a user's parts against the protocol."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.protocol import Method
from cgan_jax.methods.run import Batch, Params, Run
from cgan_jax.methods.tracing import check_shape, code_digest, traced

FIELD = "model.method"
RESERVED = {"run", "epoch", "seconds", "rmse"}


def zero_batch(run: Run, rows: int) -> Batch:
    samples, conditions = run.examples
    return Batch(jnp.zeros((rows, samples.shape[1])), jnp.zeros((rows, conditions.shape[1])))


def try_method(method: Method, run: Run, batch_size: int) -> dict[str, str]:
    """Refuse a wrong signature or shape. Returns digests of the code, by which a later change of it is noticed."""
    key, batch = jax.random.key(0), zero_batch(run, batch_size)

    def init() -> Any:
        return method.init(key, zero_batch(run, 1), run.rates)

    def step() -> Any:
        return method.step(init(), key, batch._replace(noise=method.draw_noise(key, (batch_size,))), run.rates)

    def sample() -> Any:
        return method.sample(init().weights, key, batch.condition)

    state = traced(FIELD, "init(key, batch, rates)", init)
    weights = getattr(state, "weights", None)
    if not (isinstance(weights, dict) and jax.tree.leaves(weights) and _is_plain(weights)):
        raise UserError(Setting(FIELD), " must give a state whose `weights` are nested dicts of arrays, as in Flax.")
    if unfit := {str(leaf.dtype) for leaf in jax.tree.leaves(state) if not _can_be_stored(leaf.dtype)}:
        raise UserError(
            Setting(FIELD),
            f" keeps {min(unfit)} in its state. Keep float32 and whole numbers; each step is given its own key.",
        )
    _check_step(state, traced(FIELD, "step(state, key, batch, rates)", step))
    check_shape(FIELD, f"sample(weights, key, condition {list(batch.condition.shape)})", sample, batch.sample.shape)
    if "rmse" not in traced(FIELD, "watch(weights, run)", lambda: dict(method.watch(init().weights, run))):
        raise UserError(Setting(FIELD), " must keep in `watch` the figures of `super().watch`, which judge its health.")
    return code_digest("training", step) | sampling_digest(method, weights, batch.condition.shape[1])


def sampling_digest(method: Method, weights: Params, conditions: int) -> dict[str, str]:
    return code_digest("sampling", method.sample, weights, jax.random.key(0), jnp.zeros((7, conditions)))


def _can_be_stored(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _is_plain(tree: Any) -> bool:
    if isinstance(tree, dict):
        return all(isinstance(name, str) and "/" not in name and _is_plain(part) for name, part in tree.items())
    return hasattr(tree, "shape")


def _check_step(state: Any, result: Any) -> None:
    def layout(tree: Any) -> Any:
        return jax.tree.structure(tree), [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]

    if type(result) is not tuple or len(result) != 2 or layout(result[0]) != layout(state):
        raise UserError(Setting(FIELD), " must return from `step` a state like that of `init`, and a dict of figures.")
    figures = result[1]
    if not isinstance(figures, dict) or not all(getattr(value, "shape", None) == () for value in figures.values()):
        raise UserError(Setting(FIELD), " must return its figures from `step` as a dict of single numbers.")
    if taken := RESERVED & set(figures):
        raise UserError(Setting(FIELD), f" calls a figure {min(taken)}, which epochs.csv has already. Rename it.")
