"""Write files whole or not at all, and hold every output to the one rule for replacing files.

An output replaces only a file that the product wrote and that nobody has changed since. To know that, it keeps each
output's SHA-256 digest in a hidden folder beside it. With `overwrite` it replaces any file but a command's input.
"""

import contextlib
import filecmp
import hashlib
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cgan_jax.errors import UserError

DIGESTS = ".cgan-jax"
_OF_A_WORKDIR = re.compile(
    r"(record(-\d+)?|covariates)\.parquet|(epochs|rmse|scores)\.csv|arrays\.npz|model/(epoch-\d+/)?run-\d+\.npz"
)


class Inputs(NamedTuple):
    """The files and folders that a command reads. `is_data` says whether a file in such a folder is read."""

    paths: Sequence[Path]
    is_data: Callable[[Path], bool]

    def name(self, file: Path) -> bool:
        return any(_same_file(file, path) for path in self.paths)

    def hold(self, file: Path) -> bool:
        return any(_same_file(file, found) for path in self.paths for found in path.rglob("*"))


_protected: list[Inputs] = []


@contextlib.contextmanager
def protecting(inputs: Inputs) -> Iterator[None]:
    """Meanwhile no output replaces one of these, by whatever link or spelling it is reached."""
    _protected.append(inputs)
    try:
        yield
    finally:
        _protected.pop()


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it is complete."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:  # or a loss of power could leave an empty file in the old one's place
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path} ({error.strerror or error}). Choose another place, or make room."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_file(path: Path, content: str | bytes) -> None:
    """For the product's own state, such as a workdir's weights. What users read goes through `write_outputs`."""
    with whole_file(path) as scratch:
        scratch.write_bytes(_as_bytes(content))


def write_outputs(contents: Mapping[Path, str | bytes], overwrite: bool) -> None:
    """Write files that belong together. If one may not be replaced, none is written."""
    check_replaceable(contents, overwrite)
    for path, content in contents.items():
        with output_file(path, overwrite) as scratch:
            scratch.write_bytes(_as_bytes(content))


@contextlib.contextmanager
def output_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """`whole_file` for an output. To write what is there already loses nothing, and is always allowed."""
    with whole_file(path) as scratch:
        yield scratch
        if not (path.is_file() and filecmp.cmp(scratch, path, shallow=False)):
            check_replaceable([path], overwrite)
        # The digests go first, with the old file's among them: after a kill, either file is known to be ours.
        ours = [scratch, path] if _is_ours(path) else [scratch]
        write_file(_digest_path(path), b"\n".join(map(_digest, ours)))


def check_replaceable(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace an input, or a file of the user's. Commands also call it before their slow part."""
    for path in paths:
        if not os.path.isfile(path):  # noqa: PTH113, since Path's raises in a closed folder
            continue
        if any(_is_input(path, inputs) for inputs in _protected):
            raise _replaces_an_input(path)
        if overwrite or not path.stat().st_size or _is_ours(path):
            continue
        why = "has been changed since it was written" if was_written(path) else "is not known to be cgan-jax's own"
        raise UserError(f"{path} {why}. Move it, or replace it with `overwrite=True`.")


def check_place_for_data(path: Path) -> None:
    """Data can be read again, so they replace no file in a folder of inputs, and none of a workdir's."""
    real = Path(os.path.realpath(path))
    workdirs = [folder for folder in real.parents[:2] if os.path.isfile(folder / "config.json")]  # noqa: PTH113
    is_stored = any(_OF_A_WORKDIR.fullmatch(real.relative_to(folder).as_posix()) for folder in workdirs)
    is_read = os.path.isfile(path) and any(each.name(path) or each.hold(path) for each in _protected)  # noqa: PTH113
    if is_stored or is_read:
        raise _replaces_an_input(path)


def was_written(path: Path) -> bool:
    """Whether an output has ever been written to this path."""
    return _digest_path(path).is_file()


def _is_ours(path: Path) -> bool:
    try:
        digests = _digest_path(path).read_bytes().split()
        return _digest(path) in digests
    except OSError:
        return False


def _is_input(path: Path, inputs: Inputs) -> bool:
    """An earlier result that lies in a folder of inputs is not one of them."""
    return inputs.name(path) or (not was_written(path) and inputs.hold(path) and inputs.is_data(path))


def _replaces_an_input(path: Path) -> UserError:
    return UserError(f"An output would replace {path}, which is an input. Choose another name with `out`, or move it.")


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False


def _digest_path(path: Path) -> Path:
    return path.parent / DIGESTS / path.name


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
