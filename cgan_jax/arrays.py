"""The one container of samples, with their labels, conditions, groups and folds."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from cgan_jax.config import JUDGING_FOLDS, NO_FOLD, DataConfig
from cgan_jax.errors import UserError, count_of, listing

NAMES = ("samples", "labels", "conditions", "groups")
DIGEST = "hours"  # the key of a fingerprint under which workdirs keep their data's digest
MIN_SAMPLES = 16
MAX_VALUES = 2048  # in a sample; whitening takes a square matrix of that size
MAX_CLASSES = MAX_CONDITIONS = 1024
PROBES, PROBED_STEPS, MAX_OVERLAPPING = 500, 8, 0.15  # so many samples' first steps, and the share of those
OVERLAP = (
    "Samples of different folds overlap, as windows cut from one series do, so the scores flatter every method. "
    "Give samples that overlap the same `groups`."
)
_BY_ROW = ("samples", "labels", "conditions", "groups", "numbers", "folds")


@dataclass(frozen=True, eq=False, repr=False)
class Arrays:
    """Labelled samples of one shape. `Arrays.of` makes them; `fit` and `study` take them in place of a record.

    Attributes:
        samples: [n, length, channels], with one channel where they were given as [n, length].
        values: The same laid flat, [n, length * channels]. A metric is given one channel at a time.
        labels: Each sample's place in `classes`. Without labels there is one class, 0.
        conditions: [n, k], with no columns where there are none.
        groups: Samples of one group are held out together. Without groups, each sample is its own.
        numbers: Each sample's own number, which it keeps in any selection.
        shape: Of one sample, as it was given.
    """

    samples: Float[np.ndarray, "n length channels"]  # in scoring, a sample that lacks a channel is NaN there
    labels: Int[np.ndarray, " n"]
    conditions: Float[np.ndarray, "n k"]
    groups: Int[np.ndarray, " n"]
    numbers: Int[np.ndarray, " n"]
    folds: Int[np.ndarray, " n"]
    classes: np.ndarray
    names: tuple[str, ...]  # of the channels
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
        return replace(cls.unchecked(values, places, classes, given, members), title=title)

    @classmethod
    def unchecked(
        cls, samples: np.ndarray, labels: np.ndarray, classes: Any, conditions: Any = None, groups: Any = None
    ) -> Self:
        """From arrays that are as the attributes are. No sample is in a fold yet."""
        count, channels = len(samples), np.atleast_3d(samples).shape[2]
        return cls(
            np.atleast_3d(samples),
            labels,
            conditions=np.empty((count, 0)) if conditions is None else conditions,
            groups=np.arange(count) if groups is None else groups,
            numbers=np.arange(count),
            folds=np.full(count, NO_FOLD),
            classes=np.asarray(classes),
            names=("value",) if channels == 1 else tuple(f"channel_{place}" for place in range(channels)),
            shape=samples.shape[1:],
        )

    def __repr__(self) -> str:
        return f"Arrays({self.title}: {self.summary})"

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def values(self) -> Float[np.ndarray, "n values"]:
        return self.samples.reshape(len(self), self.samples.shape[1] * self.samples.shape[2])

    @property
    def weeks(self) -> Int[np.ndarray, " n"]:
        """The groups, as they are called where the samples are days."""
        return self.groups

    @property
    def counts(self) -> Int[np.ndarray, " classes"]:
        return np.bincount(self.labels, minlength=len(self.classes))

    def profiles(self) -> Float[np.ndarray, "classes values"]:
        """Each class's mean sample; zero for a class without any."""
        return np.eye(len(self.classes))[self.labels].T @ self.values / np.maximum(self.counts, 1)[:, None]

    # Selections

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def followed_by(self, *others: "Arrays") -> Self:
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in (self, *others)]) for name in _BY_ROW
        }
        return replace(self, **columns)

    def with_samples(self, samples: np.ndarray) -> Self:
        return replace(self, samples=samples.reshape(self.samples.shape))

    def channel(self, place: int) -> Self:
        """One channel alone, of the samples that have it."""
        alone = replace(self, samples=self.samples[:, :, place, None], names=(self.names[place],), shape=self.shape[:1])
        return alone.complete()

    def channels(self) -> list[Self]:
        return [self.channel(place) for place in range(len(self.names))]

    def complete(self) -> Self:
        return self[np.isfinite(self.samples).all((1, 2))]

    def in_classes_of(self, other: "Arrays") -> Self:
        return self[np.isin(self.labels, other.labels)]

    def at_most(self, count: int) -> Self:
        """Evenly spaced samples, where there are more than `count`."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).astype(int)]

    def rounded(self, decimals: Sequence[int | None]) -> Self:
        """Each channel to its own number of decimals, if it has one."""
        channels = zip(np.unstack(self.samples, axis=2), decimals, strict=True)
        return self.with_samples(np.stack([x if digits is None else x.round(digits) for x, digits in channels], axis=2))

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
        is_tested = self.dealt(JUDGING_FOLDS).folds == 0
        return [OVERLAP] if overlap(self.samples[is_tested], self.samples[~is_tested]) else []

    @property
    def _has_groups(self) -> bool:
        return self.groups.max() + 1 < len(self)

    # Folds

    def dealt(self, count: int) -> Self:
        """With their folds. The groups are shuffled, sorted by class, and dealt in turn."""
        first_rows = np.unique(self.groups, return_index=True)[1]
        shuffled = np.random.default_rng(0).permutation(len(first_rows))
        order = shuffled[np.argsort(self.labels[first_rows][shuffled], kind="stable")]
        return replace(self, folds=(np.argsort(order) % count)[self.groups])

    def in_no_fold(self) -> Self:
        return replace(self, folds=np.full(len(self), NO_FOLD))

    def check_folds(self, count: int) -> None:
        """Every class must be left in training, whichever fold is held out."""
        way_out = "or hold nothing out with `data.folds=0`."
        if (groups := self.groups.max() + 1) < count:
            raise UserError(f"{count} folds need as many groups, and there are {groups}. Split them, {way_out}")
        spread = pd.Series(self.folds).groupby(self.labels).nunique()
        if len(narrow := self.classes[spread.index[spread == 1]]):
            raise UserError(f"These classes lie in one fold alone: {listing(narrow, 5)}. Give them more, {way_out}")

    def training_rows(self, config: DataConfig, seed: int) -> Int[np.ndarray, " rows"]:
        """A run's rows, shuffled: all but its fold's, and with `days_per_class` an even draw from each class."""
        rng = np.random.default_rng(seed)
        rows = np.flatnonzero(self.folds != config.held_out_fold(seed))
        if config.days_per_class:
            by_class = (rng.permutation(rows[self.labels[rows] == label]) for label in range(len(self.classes)))
            rows = np.concatenate([np.resize(members, config.days_per_class) for members in by_class])
        return rng.permutation(rows)

    def fingerprint(self) -> dict[str, Any]:
        """Equal for the same arrays, whatever file they came from."""
        hashed = hashlib.sha256(repr((self.samples.shape, self.classes.tolist())).encode())
        for array in (self.samples, self.labels, self.conditions, self.groups):
            hashed.update(array.astype(float).tobytes())
        return {"shape": list(self.shape), "conditions": self.conditions.shape[1], DIGEST: hashed.hexdigest()}


def checked_conditions(conditions: ArrayLike) -> Float[np.ndarray, "n k"]:
    values = _finite("conditions", conditions)
    _check_conditions_shape(values.shape)
    return values.reshape(len(values), -1)


def check_shapes(shapes: Mapping[str, tuple[int, ...]]) -> None:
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


def overlap(samples: np.ndarray, others: np.ndarray) -> bool:
    """Whether many samples begin somewhere inside one of the others, as windows cut from one series do.

    Their beginnings are also looked for backwards, which shows how often one is found by chance.
    """
    length = samples.shape[1]
    size = min(PROBED_STEPS, max(2, length // 2))
    if length <= size or not len(samples) or not len(others):
        return False
    weights = np.random.default_rng(0).random(size)

    def digests(series: np.ndarray) -> Any:
        """Of each stretch of `size` steps."""
        count = series.shape[1] - size + 1
        return sum(weight * series[:, step : step + count] for step, weight in enumerate(weights))

    beginnings = samples[:: -(-len(samples) // PROBES), :size, 0]
    inside = pd.Series(digests(others[:, 1:, 0]).ravel())
    forwards, backwards = (digests(each).ravel() for each in (beginnings, beginnings[:, ::-1]))
    found = inside[inside.isin([*forwards, *backwards])]
    return np.isin(forwards, found).mean() - np.isin(backwards, found).mean() > MAX_OVERLAPPING
