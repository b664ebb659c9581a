"""Try a user's code on shapes alone, before any training, and tell one version of it from another."""

import hashlib
import sysconfig
import traceback
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from cgan_jax import __version__
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import BaseMethod, State
from cgan_jax.methods.run import Run

FIELD = "model.method"
RESERVED = {"run", "epoch", "seconds", "rmse"}


def try_method(method: BaseMethod, run: Run, batch_size: int) -> dict[str, str]:
    """Refuse a wrong signature or shape. Returns digests of the code, by which a later change of it is noticed."""
    state = traced(FIELD, "init(key, batch, rates)", lambda: _first_state(method, run, jax.random.key(0)))
    weights = getattr(state, "weights", None)
    if not (isinstance(weights, dict) and jax.tree.leaves(weights) and _is_plain(weights)):
        raise UserError(Setting(FIELD), " must give a state whose `weights` are nested dicts of arrays, as in Flax.")
    if unfit := {str(leaf.dtype) for leaf in jax.tree.leaves(state) if not _can_be_stored(leaf.dtype)}:
        raise UserError(
            Setting(FIELD),
            f" keeps {min(unfit)} in its state. Keep float32 and whole numbers; each step is given its own key.",
        )
    step = _first_step(method, run, batch_size)
    _check_step(state, traced(FIELD, "step(state, key, batch, rates)", step))
    method.try_sampling(run, weights)
    return code_digest("training", step) | method.sampling_digest(weights, run.transform._asdict())


def ignores_rate(method: BaseMethod, run: Run, batch_size: int, name: str) -> bool:
    """Whether a step computes the same with half of this one of the run's `Hyperparameters`."""
    halved = run._replace(rates=run.rates._replace(**{name: getattr(run.rates, name) / 2}))
    first, second = (code_digest("training", _first_step(method, each, batch_size)) for each in (run, halved))
    return first == second


def _first_state(method: BaseMethod, run: Run, key: Array) -> State:
    return method.init(key, method.zero_batch(run, 1), run.rates)


def _first_step(method: BaseMethod, run: Run, batch_size: int) -> Callable[[], Any]:
    key, batch = jax.random.key(0), method.zero_batch(run, batch_size)

    def step() -> Any:
        state = _first_state(method, run, key)
        return method.step(state, key, batch._replace(noise=method.draw_noise(key, (batch_size,))), run.rates)

    return step


def traced(field: str, call: str, function: Callable[[], Any]) -> Any:
    """The shapes of what `function` returns. `call` describes it for the message."""
    try:
        return jax.eval_shape(function)
    except UserError:
        raise
    except Exception as error:  # the user's code may raise anything
        cause = str(error).strip().partition("\n")[0][:300]
        problem = f"{type(error).__name__}{_own_line(error)}: {cause}"
        raise UserError(Setting(field), f" fails when called as {call}. {problem}") from error


def _own_line(error: Exception) -> str:
    """The deepest place in the user's code, since a command shows no traceback."""
    libraries = [Path(__file__).parents[1], *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))]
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
        raise UserError(Setting(field), f" gives {found} when called as {call}, and must give {wanted}.")


def code_digest(name: str, function: Callable[..., Any], *arguments: Any) -> dict[str, str]:
    """A digest of what `function` computes. Its key has the versions, since digests compare only under the same."""
    program = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()
    versions = f"jax {jax.__version__}, flax {metadata.version('flax')}, cgan-jax {__version__}"
    return {f"{name} under {versions}": hashlib.sha256(program.encode()).hexdigest()}


def _can_be_stored(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _is_plain(tree: Any) -> bool:
    if isinstance(tree, dict):
        return all(isinstance(name, str) and "/" not in name and _is_plain(part) for name, part in tree.items())
    return hasattr(tree, "shape")


def layout(tree: Any) -> Any:
    """What must stay the same from one step, or one hour, to the next."""
    return jax.tree.structure(tree), [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]


def _check_step(state: Any, result: Any) -> None:
    if type(result) is not tuple or len(result) != 2 or layout(result[0]) != layout(state):
        raise UserError(Setting(FIELD), " must return from `step` a state like that of `init`, and a dict of metrics.")
    metrics = result[1]
    if not isinstance(metrics, dict) or not all(getattr(value, "shape", None) == () for value in metrics.values()):
        raise UserError(Setting(FIELD), " must return its metrics from `step` as a dict of single numbers.")
    if taken := RESERVED & set(metrics):
        raise UserError(Setting(FIELD), f" calls a metric {min(taken)}, which epochs.csv has already. Rename it.")
