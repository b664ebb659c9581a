"""Try a user's code on shapes alone, before any training, and take the digest by which an edit of it is noticed."""

import hashlib
import sysconfig
import traceback
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cgan_jax import __version__
from cgan_jax.errors import UserError
from cgan_jax.gan import Gan, in_training, initial_variables
from cgan_jax.method import Batch, Hyperparameters, Learner, Method, Params, takes_channels
from cgan_jax.train import Run, blank_batch
from cgan_jax.transform import Transform

FIELD = "model.method"
RESERVED = {"run", "epoch", "seconds", "rmse"}
ROWS = 7  # of a trial batch: unlike any other axis, so that a mixed-up one shows


def try_training(method: Learner, run: Run, batch_size: int) -> tuple[Params, dict[str, str]]:
    """Refuse a wrong signature or shape in `init` or `step`. Returns the weights' shapes, and the code's digest."""
    key = jax.random.key(0)
    traced(FIELD, "draw_noise(key, shape)", lambda: method.draw_noise(key, (batch_size,)))
    first, batch = (jax.tree.map(jnp.asarray, blank_batch(method, run, rows)) for rows in (1, batch_size))
    if run.rates.own_optimiser:
        _try_optimiser(run.rates)
    if isinstance(method, Gan):
        _try_networks(method, first, run.transform.channels)

    def step() -> Any:
        state = method.init(key, jax.tree.map(jnp.zeros_like, first), run.rates)
        return method.step(state, key, batch._replace(noise=method.draw_noise(key, (batch_size,))), run.rates)

    state = traced(FIELD, "init(key, batch, rates)", lambda: method.init(key, first, run.rates))
    _check_state(state)
    _check_step(state, traced(FIELD, "step(state, key, batch, rates)", step))
    return state.weights, code_digest("training", step)


def try_sampling(method: Method, weights: Params, transform: Transform) -> dict[str, str]:
    """Refuse a wrong signature or shape in `sample`. Returns the code's digest."""
    key, condition = jax.random.key(0), jnp.zeros((ROWS, transform.conditions))
    values, channels = transform.centre.shape[1], transform.channels
    shape = (ROWS, values // channels, channels) if takes_channels(type(method)) else (ROWS, values)
    call = f"sample(weights, key, condition {list(condition.shape)})"
    check_shape(FIELD, call, lambda: method.sample(jax.tree.map(jnp.zeros_like, weights), key, condition), shape)
    return code_digest("sampling", method.sample, weights, key, condition)


def _try_optimiser(rates: Hyperparameters) -> None:
    def update() -> Any:
        optimiser, weights = rates.optimiser, {"params": jnp.zeros((2, 2))}
        return optimiser.update(weights, optimiser.init(weights), weights)[0]

    traced("train.optimiser", "function(learning_rate).update(gradient, state, weights)", update)


def _try_networks(gan: Gan, batch: Batch, channels: int) -> None:
    """Say which of a user's networks and loss does not fit, and how."""
    noise = jnp.zeros((ROWS, gan.latent))
    sample = jnp.zeros((ROWS, batch.sample.shape[1]))
    judged = sample.reshape(ROWS, *gan.judged_shape)
    condition = jnp.zeros((ROWS, batch.condition.shape[1]))
    logits = jnp.zeros(ROWS)

    def output(network: nn.Module, x: Array) -> Array:
        key = jax.random.key(0)
        return in_training(network, initial_variables(network, key, x, condition), key, x, condition)[0]

    def sampled() -> Array:
        key = jax.random.key(0)
        try:
            return gan.sample(initial_variables(gan.generator, key, noise, condition), key, condition)
        except flax.errors.ModifyScopeVariableError as error:
            raise UserError(
                "`model.generator` changes its statistics even while it samples. Give it a parameter train, and write "
                "BatchNorm(use_running_average=not train)."
            ) from error

    call = f"(noise {list(noise.shape)}, condition {list(condition.shape)})"
    by_channel = [sample.reshape(ROWS, -1, channels).shape] * (channels > 1 or takes_channels(type(gan.generator)))
    check_shape("model.generator", call, lambda: output(gan.generator, noise), sample.shape, *by_channel)
    traced("model.generator", call, sampled)
    call = f"(sample {list(judged.shape)}, condition {list(condition.shape)})"
    check_shape("model.discriminator", call, lambda: output(gan.discriminator, judged), (ROWS,), (ROWS, 1))
    call = f"(real logits [{ROWS}], fake logits [{ROWS}])"
    check_shape("model.loss", f"discriminator{call}", lambda: gan.loss.discriminator(logits, logits), ())
    check_shape("model.loss", f"generator{call}", lambda: gan.loss.generator(logits, logits), ())


def _check_state(state: Any) -> None:
    weights = getattr(state, "weights", None)
    if not (isinstance(weights, dict) and jax.tree.leaves(weights) and _is_plain(weights)):
        raise UserError(f"`{FIELD}` must give a state whose weights are nested dicts of arrays, as in Flax.")
    for leaf in jax.tree.leaves(state):
        if not (isinstance(leaf.dtype, np.dtype) and leaf.dtype.kind in "fiub"):
            raise UserError(
                f"`{FIELD}` keeps {leaf.dtype} in its state. Keep float32 and whole numbers; each step is given its "
                "own key."
            )


def _is_plain(tree: Any) -> bool:
    if isinstance(tree, dict):
        return all(isinstance(name, str) and _is_plain(part) for name, part in tree.items())
    return hasattr(tree, "shape")


def _check_step(state: Any, result: Any) -> None:
    if type(result) is not tuple or len(result) != 2 or layout(result[0]) != layout(state):
        raise UserError(f"`{FIELD}` must return from `step()` a state like that of `init()`, and a dict of metrics.")
    figures = result[1]
    if not isinstance(figures, dict) or not all(getattr(value, "shape", None) == () for value in figures.values()):
        raise UserError(f"`{FIELD}` must return its metrics from `step()` as a dict of single numbers.")
    if taken := RESERVED & set(figures):
        raise UserError(f"`{FIELD}` calls a metric {min(taken)}, which epochs.csv has already. Rename it.")


def layout(tree: Any) -> Any:
    """What must stay the same from one turn of a loop to the next."""
    return jax.tree.structure(tree), [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]


def traced(field: str, call: str, function: Callable[[], Any]) -> Any:
    """The shapes of what `function` returns. `call` describes it for the message."""
    try:
        return jax.eval_shape(function)
    except UserError:
        raise
    except Exception as error:  # the user's code may raise anything
        cause = str(error).strip().partition("\n")[0][:300]
        problem = f"{type(error).__name__}{_own_line(error)}: {cause}"
        raise UserError(f"`{field}` fails when called as {call}. {problem}") from error


def _own_line(error: Exception) -> str:
    """The deepest place in the user's code, since a command shows no traceback."""
    libraries = [Path(__file__).parent, *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.suffix == ".py" and not any(map(file.is_relative_to, libraries)):
            return f" in {file.name}, line {frame.lineno}"
    return ""


def check_shape(field: str, call: str, function: Callable[[], Any], *allowed: tuple[int, ...]) -> None:
    shape = getattr(traced(field, call, function), "shape", None)
    if shape not in allowed:
        found = "no array" if shape is None else f"the shape {list(shape)}"
        wanted = f"the shape {list(allowed[0])}" if allowed[0] else "one number"
        raise UserError(f"`{field}` gives {found} when called as {call}, and must give {wanted}.")


def code_digest(name: str, function: Callable[..., Any], *arguments: Any) -> dict[str, str]:
    """A digest of what `function` computes. Its key has the versions, since digests compare only under the same."""
    program = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()
    versions = f"jax {jax.__version__}, flax {metadata.version('flax')}, cgan-jax {__version__}"
    return {f"{name} under {versions}": hashlib.sha256(program.encode()).hexdigest()}
