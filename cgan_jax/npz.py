"""`Arrays` in an `.npz` file."""

import contextlib
import io
import math
import zipfile
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from cgan_jax.arrays import NAMES, Arrays, check_shapes
from cgan_jax.errors import UserError, listing, suggestion

MAX_BYTES = 2**31  # of a file's arrays, once they are float64


def is_npz(source: object) -> bool:
    """Whether what the user gave as data is an `.npz` file, which cannot be joined with others."""
    paths = source if isinstance(source, list | tuple) else [source]
    found = [path for path in paths if isinstance(path, str | PathLike) and Path(path).suffix.lower() == ".npz"]
    if found and len(paths) > 1:
        raise UserError(f"{found[0]} cannot be read with other files. Put all the samples in one .npz file.")
    return bool(found)


def read_arrays(source: Any) -> Arrays:
    """From the path of an `.npz` file, or a list of one."""
    path = Path(source[0] if isinstance(source, list | tuple) else source).expanduser()
    shapes = _shapes_in(path)
    if "samples" not in shapes:
        raise UserError(f"{path} has no `samples`, only {listing(shapes)}. Save it with numpy.savez(f, samples=x).")
    with _blaming(path):
        check_shapes(shapes)
    arrays = read_npz(path)
    with _blaming(path):
        return Arrays.of(**arrays, title=path.name)


def read_npz(path: Path) -> dict[str, Any]:
    """Its arrays, which must all have one of NAMES. No pickle is ever loaded."""
    _shapes_in(path)
    return _read_members(path, npy.read_array)


def _shapes_in(path: Path) -> dict[str, tuple[int, ...]]:
    """From the headers alone. A small file may unpack to any size, so it is checked before it is unpacked."""
    headers = _read_members(path, _header)
    for name in headers:
        if name not in NAMES:
            hint = suggestion(name, NAMES) or " Rename it, or leave it out."
            raise UserError(f"{path} has an array `{name[:60]}`, and may have only {listing(NAMES)}.{hint}")
    size = sum(math.prod(shape) * max(dtype.itemsize, 8) for shape, _, dtype in headers.values())
    if size > MAX_BYTES:
        raise UserError(
            f"{path} would take {size / 2**30:,.1f} GiB, past the limit of {MAX_BYTES >> 30} GiB. Keep fewer samples."
        )
    return {name: shape for name, (shape, _, _) in headers.items()}


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    return npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)


def _read_members(path: Path, read: Callable[[IO[bytes]], Any]) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy"): read(archive.open(name)) for name in archive.namelist()}
    except Exception as error:  # zipfile, each decompressor and NumPy's parser have errors of their own
        raise UserError(
            f"Cannot read {path} as plain arrays. If it is damaged, copy it again. Otherwise save it with numpy.savez, "
            "with numbers or text and no Python objects: labels.astype(str) makes text."
        ) from error


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"In {path}: {error}") from error


def npz_bytes(arrays: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def to_npz(data: Arrays) -> bytes:
    """As `read_arrays` takes them."""
    arrays = {"samples": data.samples.reshape(-1, *data.shape), "labels": data.classes[data.labels]}
    arrays["groups"] = data.groups
    if data.conditions.size:
        arrays["conditions"] = data.conditions
    return npz_bytes(arrays)
