"""Write files whole or not at all, and hold every output to the one rule for replacing files.

An output replaces only a file that the product wrote and that nobody has changed since. To know that, it keeps each
output's SHA-256 digest in a hidden folder beside it.
"""

import contextlib
import filecmp
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cgan_jax.errors import Setting, UserError

DIGESTS = ".cgan-jax"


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
        _digest_path(path).parent.mkdir(exist_ok=True)
        digest = _digest(scratch)
    write_file(_digest_path(path), digest)


def check_replaceable(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace a file of the user's. Commands also call it before their slow part."""
    for path in paths:
        if overwrite or not _would_be_lost(path):
            continue
        why = "has been changed since it was written" if was_written(path) else "is not known to be cgan-jax's own"
        raise UserError(f"{path} {why}. Move it, or replace it with ", Setting("overwrite", True), ".")


def was_written(path: Path) -> bool:
    """Whether an output has ever been written to this path."""
    return _digest_path(path).is_file()


def _would_be_lost(path: Path) -> bool:
    if not (os.path.isfile(path) and path.stat().st_size):  # noqa: PTH113, since Path's raises in a closed folder
        return False
    try:
        return _digest_path(path).read_bytes() != _digest(path)
    except OSError:
        return True


def _digest_path(path: Path) -> Path:
    return path.parent / DIGESTS / path.name


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
