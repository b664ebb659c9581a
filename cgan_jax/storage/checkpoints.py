"""A run's Orbax checkpoint: its state, and its history so far."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from cgan_jax.errors import UserError
from cgan_jax.storage.workdir import latest_epoch


def save(folder: Path, state: Any, history: np.ndarray) -> None:
    path = folder / str(len(history))
    try:
        ocp.save(path, _named(state) | {"history": history}, overwrite=True)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write the checkpoint {path}. Make room, and run the same command again.") from error
    for older in set(folder.iterdir()) - {path}:
        shutil.rmtree(older, ignore_errors=True)


def restore(folder: Path, like: Any) -> tuple[Any, np.ndarray]:
    path = folder / str(latest_epoch(folder))
    try:
        stored = ocp.load(path)
        leaves = [np.asarray(stored[name]).reshape(leaf.shape) for name, leaf in _named(like).items()]
        return jax.tree.unflatten(jax.tree.structure(like), leaves), np.asarray(stored["history"])
    except Exception as error:  # Orbax and TensorStore raise many kinds
        raise UserError(
            f"The checkpoint {path} is damaged. Restore it, or delete {folder} to train that run anew."
        ) from error


def _named(state: Any) -> dict[str, np.ndarray]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in jax.tree.leaves_with_path(state)
    }
