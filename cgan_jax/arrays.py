"""Samples without dates, with their labels, conditions and groups: from memory, or from an `.npz` file."""

import contextlib
import hashlib
import io
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from cgan_jax.air.names import count_of
from cgan_jax.errors import Setting, UserError, listing, suggestion

NAMES = ("samples", "labels", "conditions", "groups")
MIN_SAMPLES = 16
MAX_VALUES = 2048  # in a sample; whitening takes a square matrix of that size
MAX_BYTES = 2**31  # of a file's arrays, once they are float64
MAX_CLASSES = MAX_CONDITIONS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Arrays:
    """Samples without dates. `Arrays.of` makes them; `fit` and `study` take them in place of a record.

    Attributes:
        samples: [n, length, channels], with one channel where they were given as [n, length].
        labels: Each sample's place in `classes`. Without labels there is one class, 0.
        conditions: [n, k], with no columns where there are none.
        groups: Each sample's group, numbered from 0. Without groups, each sample is its own.
        shape: Of one sample, as it was given.
    """

    samples: Float[np.ndarray, "n length channels"]
    labels: Int[np.ndarray, " n"]
    classes: np.ndarray
    conditions: Float[np.ndarray, "n k"]
    groups: Int[np.ndarray, " n"]
    shape: tuple[int, ...]
    title: str = "arrays"

    @classmethod
    def of(
        cls, samples: Any, labels: Any = None, conditions: Any = None, groups: Any = None, title: str = "arrays"
    ) -> "Arrays":
        """Check the arrays, and hold them together.

        Args:
            samples: Finite numbers, [n, length] or [n, length, channels].
            labels: Each sample's class, as a number or a name.
            conditions: Finite numbers that each sample depends on, [n, k].
            groups: Samples with the same number or name always share a fold, as overlapping windows must.
            title: What reports call them.
        """
        values = _checked_samples(samples)
        count = len(values)
        places, classes = _numbered("labels", np.zeros(count, int) if labels is None else labels, count)
        if len(classes) > min(MAX_CLASSES, count // 2):
            raise UserError(
                f"`labels` has {len(classes):,} classes for {count:,} samples. There may be {MAX_CLASSES:,}, with "
                "several samples each. Give a continuous label as `conditions`."
            )
        given = np.zeros((count, 0)) if conditions is None else checked_conditions(conditions)
        if len(given) != count:
            raise UserError(f"`conditions` must have a row for each of the {count:,} samples, not {len(given):,}.")
        if len(constant := np.flatnonzero(np.ptp(given, axis=0) == 0)):
            raise UserError(f"Column {constant[0]} of `conditions` never varies, so it cannot be learnt. Leave it out.")
        members, _ = _numbered("groups", np.arange(count) if groups is None else groups, count)
        return cls(np.atleast_3d(values), places, classes, given, members, values.shape[1:], title)

    def __repr__(self) -> str:
        return f"Arrays({self.title}: {self.summary})"

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def summary(self) -> str:
        parts = [f"{len(self):,} samples of the shape {list(self.shape)}"]
        if len(self.classes) > 1:
            parts.append(f"{len(self.classes):,} classes")
        if count := self.conditions.shape[1]:
            parts.append(count_of(count, "continuous condition"))
        if self._has_groups:
            parts.append(f"{self.groups.max() + 1:,} groups")
        return ", ".join(parts)

    @property
    def notes(self) -> list[str]:
        """What the user should know before training."""
        if self._has_groups or not _overlap(self.samples):
            return []
        return ["Neighbouring samples overlap, so held-out scores will flatter. Give those that do the same `groups`."]

    @property
    def _has_groups(self) -> bool:
        return self.groups.max() + 1 < len(self)

    def folds(self, count: int) -> Int[np.ndarray, " n"]:
        """Each sample's fold. The groups are shuffled, sorted by class, and dealt in turn."""
        first_rows = np.unique(self.groups, return_index=True)[1]
        shuffled = np.random.default_rng(0).permutation(len(first_rows))
        order = shuffled[np.argsort(self.labels[first_rows][shuffled], kind="stable")]
        return (np.argsort(order) % count)[self.groups]

    def check_folds(self, count: int) -> None:
        """Every class must be left in training, whichever fold is held out."""
        way_out = "or hold nothing out with ", Setting("data.folds", 0), "."
        if (groups := self.groups.max() + 1) < count:
            raise UserError(f"{count} folds need as many groups, and there are {groups}. Split them, ", *way_out)
        spread = pd.Series(self.folds(count)).groupby(self.labels).nunique()
        if len(narrow := self.classes[spread.index[spread == 1]]):
            raise UserError(f"These classes lie in one fold alone: {listing(narrow, 5)}. Give them more, ", *way_out)

    def fingerprint(self) -> dict[str, Any]:
        """Equal for the same arrays, whatever file they came from. The digest has the key that a record's has."""
        hashed = hashlib.sha256(repr((self.samples.shape, self.classes.tolist())).encode())
        for array in (self.samples, self.labels, self.conditions, self.groups):
            hashed.update(array.astype(float).tobytes())
        return {"shape": list(self.shape), "conditions": self.conditions.shape[1], "hours": hashed.hexdigest()}

    def to_npz(self) -> bytes:
        """As `read_arrays` takes them."""
        arrays: dict[str, Any] = {
            "samples": self.samples.reshape(-1, *self.shape),
            "labels": self.classes[self.labels],
            "groups": self.groups,
        }
        if self.conditions.size:
            arrays["conditions"] = self.conditions
        return npz_bytes(arrays)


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
        _check_shapes(shapes)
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
        raise UserError(f"In {path}: ", *error.args) from error


def npz_bytes(arrays: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def checked_conditions(conditions: ArrayLike) -> Float[np.ndarray, "n k"]:
    values = _finite("conditions", conditions)
    _check_conditions_shape(values.shape)
    return values.reshape(len(values), -1)


def _check_shapes(shapes: Mapping[str, tuple[int, ...]]) -> None:
    _check_samples_shape(shapes["samples"])
    if "conditions" in shapes:
        _check_conditions_shape(shapes["conditions"])
    count = shapes["samples"][0]
    for name, shape in shapes.items():
        if shape[:1] != (count,):
            raise UserError(f"`{name}` must have a row for each of the {count:,} samples, not the shape {list(shape)}.")


def _check_conditions_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (1, 2) or 0 in shape or math.prod(shape[1:]) > MAX_CONDITIONS:
        raise UserError(f"`conditions` must be [n, k], with k from 1 to {MAX_CONDITIONS:,}, not {list(shape)}.")


def _check_samples_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3) or shape[0] < MIN_SAMPLES or not 1 <= math.prod(shape[1:]) <= MAX_VALUES:
        raise UserError(
            f"`samples` must be [n, length] or [n, length, channels], with n from {MIN_SAMPLES} and up to "
            f"{MAX_VALUES:,} values in a sample, not {list(shape)}."
        )


def _checked_samples(samples: ArrayLike) -> np.ndarray:
    values = _finite("samples", samples)
    _check_samples_shape(values.shape)
    for number, channel in enumerate(np.moveaxis(np.atleast_3d(values), 2, 0)):
        if not np.ptp(channel, axis=0).any():
            where = f" in channel {number}" if values.ndim == 3 else ""
            raise UserError(f"All samples are the same{where}, so there is nothing to learn.")
    return values


def _finite(name: str, given: ArrayLike) -> np.ndarray:
    try:
        values = np.asarray(given)
        if values.dtype.kind in "cmM":  # they would lose a part, or a unit, without a word
            raise TypeError(values.dtype)
        values = values.astype(float)
    except (TypeError, ValueError) as error:
        raise UserError(f"`{name}` must be real numbers, in rows of one length.") from error
    if not np.isfinite(values).all():
        raise UserError(f"`{name}` has values that are missing or infinite. Fill them, or drop those rows.")
    return values


def _numbered(name: str, given: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each one's place among the distinct values, and those values, sorted."""
    values = np.asarray(given)
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    if values.shape != (count,) or pd.isna(values).any():
        raise UserError(f"`{name}` must have one {name[:-1]} for each of the {count:,} samples, none missing.")
    places, distinct = pd.factorize(values, sort=True)
    return places, np.array(distinct.tolist()) if distinct.dtype == object else distinct


def _overlap(samples: np.ndarray) -> bool:
    """Whether most samples begin with the end of the one before, as windows cut from one series do."""
    earlier, later = samples[:-1][:50], samples[1:][:50]
    shifts = range(1, samples.shape[1] - 1)
    return any((earlier[:, shift:] == later[:, :-shift]).all((1, 2)).mean() > 0.9 for shift in shifts)
