"""Live curves for TensorBoard."""

from os import PathLike
from pathlib import Path
from typing import Any

from cgan_jax.errors import UserError
from cgan_jax.training.progress import Progress

FLUSH_SECONDS = 2


class TensorBoard:
    """A callback that writes each seed's curves.

    Args:
        folder: Gets `NAME/seed-K` for each run. Point TensorBoard at it.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError as error:
            raise UserError(
                "TensorBoard's curves need the extra `tensorboard`. In a checkout: pip install '.[tensorboard]'"
            ) from error
        self._folder, self._new_writer = Path(folder).expanduser(), SummaryWriter
        self._writers: dict[Path, Any] = {}

    def __call__(self, progress: Progress) -> None:
        folders = [self._folder / each.name / f"seed-{each.seed}" for each in progress.runs]
        self._close(set(self._writers) - set(folders))  # an earlier chunk's
        for folder, each in zip(folders, progress.runs, strict=True):
            if folder not in self._writers:
                self._writers[folder] = self._open(folder)
            for name, value in each.figures.items():
                self._writers[folder].add_scalar(name, value, each.epoch)
        if progress.done == progress.total:
            self._close(set(self._writers))

    def _open(self, folder: Path) -> Any:
        try:
            return self._new_writer(str(folder), flush_secs=FLUSH_SECONDS)
        except OSError as error:
            raise UserError(f"Cannot write {folder} ({error.strerror}). Choose another place.") from error

    def _close(self, folders: set[Path]) -> None:
        for folder in folders:
            self._writers.pop(folder).close()
