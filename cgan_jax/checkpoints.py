"""One run's Orbax checkpoints, from which its training goes on."""

import contextlib
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from cgan_jax.errors import UserError
from cgan_jax.workdir import saved_epochs

KEPT = 2  # Orbax prunes before the new one is surely on disk, so the one before must stay
log = logging.getLogger("cgan_jax")


class Checkpoint(NamedTuple):
    state: Any
    history: np.ndarray  # a row for each epoch


class Checkpoints(NamedTuple):
    folder: Path
    migrated: Callable[[dict[str, Any]], dict[str, Any]]  # stored arrays, under the names that they have today

    @property
    def epochs(self) -> list[int]:
        return saved_epochs(self.folder)

    def save(self, checkpoint: Checkpoint) -> None:
        from orbax.checkpoint import v1 as ocp  # slow to import

        epoch = len(checkpoint.history)
        arrays = _named(checkpoint.state) | {"history": checkpoint.history}
        policy = ocp.training.preservation_policies.LatestN(KEPT)
        try:
            with (
                _orbax_silenced(),
                ocp.training.Checkpointer(
                    self.folder, preservation_policy=policy, cleanup_tmp_directories=True
                ) as each,
            ):
                each.save(epoch, arrays, force=True, overwrite=True)
            _flush(self.folder / str(epoch))
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot write a checkpoint in {self.folder}. Make room, and run the same command again."
            ) from error

    def restore(self, like: Any) -> Checkpoint:
        """The latest that is whole, in the structure and shapes of `like`."""
        paths = [self.folder / str(epoch) for epoch in reversed(self.epochs)]
        for place, path in enumerate(paths):
            if checkpoint := self._load(path, like):
                for damaged in paths[:place]:
                    log.warning("The checkpoint %s is damaged, so training goes on from the one before.", damaged)
                    shutil.rmtree(damaged)
                return checkpoint
        raise UserError(
            f"The checkpoint {paths[0]} is damaged. Restore it, or delete {self.folder} to train that run anew."
        )

    def _load(self, path: Path, like: Any) -> Checkpoint | None:
        from orbax.checkpoint import v1 as ocp

        try:
            with _orbax_silenced():
                stored = ocp.load(path)
            if _named(like).keys() - stored.keys():
                stored = self.migrated(stored)
            leaves = [np.asarray(stored[name]).reshape(leaf.shape) for name, leaf in _named(like).items()]
            return Checkpoint(jax.tree.unflatten(jax.tree.structure(like), leaves), np.asarray(stored["history"]))
        except Exception:  # Orbax and TensorStore raise many kinds
            return None


def _named(state: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="-").replace("/", "-"): leaf for path, leaf in leaves}


def _flush(checkpoint: Path) -> None:
    """Orbax does not fsync."""
    for path in [*checkpoint.rglob("*"), checkpoint, checkpoint.parent]:
        if path.is_file() or os.name == "posix":  # Windows cannot open a folder
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextlib.contextmanager
def _orbax_silenced() -> Iterator[None]:
    """It logs a traceback for each failure that it also raises."""
    loggers = [logging.getLogger(name) for name in ("absl", "asyncio", "concurrent.futures")]
    before = [logger.disabled for logger in loggers]
    for logger in loggers:
        logger.disabled = True
    try:
        yield
    finally:
        for logger, disabled in zip(loggers, before, strict=True):
            logger.disabled = disabled
