"""Try a user's code on shapes alone, before any training, and tell one version of it from another."""

import hashlib
from collections.abc import Callable
from importlib import metadata
from typing import Any

import jax

from cgan_jax.errors import Setting, UserError


def traced(field: str, call: str, function: Callable[[], Any]) -> Any:
    """The shapes of what `function` returns. `call` describes it for the message."""
    try:
        return jax.eval_shape(function)
    except UserError:
        raise
    except Exception as error:  # the user's code may raise anything
        cause = str(error).strip().partition("\n")[0][:300]
        raise UserError(Setting(field), f" fails when called as {call}. {type(error).__name__}: {cause}") from error


def check_shape(field: str, call: str, function: Callable[[], Any], *allowed: tuple[int, ...]) -> None:
    shape = getattr(traced(field, call, function), "shape", None)
    if shape not in allowed:
        found = "no array" if shape is None else f"the shape {list(shape)}"
        wanted = f"the shape {list(allowed[0])}" if allowed[0] else "one number"
        raise UserError(Setting(field), f" gives {found} when called as {call}, and must give {wanted}.")


def code_digest(name: str, function: Callable[..., Any], *arguments: Any) -> dict[str, str]:
    """A digest of what `function` computes. Its key has the versions, since digests compare only under the same."""
    program = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()
    versions = f"jax {jax.__version__}, flax {metadata.version('flax')}, cgan-jax {metadata.version('cgan-jax')}"
    return {f"{name} under {versions}": hashlib.sha256(program.encode()).hexdigest()}
