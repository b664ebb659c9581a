"""Between the data's unit and the space in which the networks work."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.arrays import Arrays
from cgan_jax.config import ModelConfig
from cgan_jax.tails import least_skewed_root, root_origin, signed_power

MIN_SPREAD = 0.1  # under any continuous conditions, relative to the usual spread
MAX_SCALE_RATIO = 30  # whitening would take a narrower column for a stuck one
MAX_OFFSET = 100  # deviations from zero

AnyArray = Array | np.ndarray
Samples = Float[AnyArray, "rows values"]  # a sample laid flat: all channels of its first step, then of its second
Conditions = Float[AnyArray, "rows conditions"]  # the class, one-hot, and then any continuous conditions


class Transform(NamedTuple):
    """Take a root, subtract a centre, multiply by a matrix. Recipes differ only in these numbers."""

    origin: np.ndarray  # this, `scale` and `root` are one number, or one for each of several channels
    scale: np.ndarray
    root: np.ndarray
    centre: Float[np.ndarray, "classes values"]
    whiten: Float[np.ndarray, "values values"]
    colour: Float[np.ndarray, "values values"]  # the inverse of `whiten`
    slope: Float[np.ndarray, "continuous values"] | None = None  # how the centre moves with continuous conditions
    growth: Float[np.ndarray, "continuous values"] | None = None  # and how the spread about it does

    @classmethod
    def fit(
        cls,
        samples: Float[np.ndarray, "rows length *channels"],
        labels: Int[np.ndarray, " rows"],
        classes: int,
        model: ModelConfig,
        continuous: Float[np.ndarray, "rows k"] | None = None,
    ) -> "Transform":
        """From one run's training samples."""
        channels = np.unstack(np.atleast_3d(samples), axis=2)
        each = [_rooted(channel, model.root, alone=len(channels) == 1) for channel in channels]
        origin, scale, root, by_channel = zip(*each, strict=True)
        roots = np.stack(by_channel, axis=2).reshape(len(samples), -1)
        level = np.tile([channel.mean() for channel in by_channel], samples.shape[1])
        variance = by_channel[0].var()  # which all channels share
        centre = np.tile(level, (classes, 1))
        slope = growth = None if continuous is None else np.zeros((continuous.shape[1], roots.shape[1]))
        if model.whiten:
            members = np.eye(classes, dtype=np.float32)[labels]
            if continuous is not None:
                slope = _slopes(members, continuous, roots)
                roots = roots - continuous @ slope
            centre += members.T @ (roots - level) / np.maximum(members.sum(0), 1)[:, None]
            departures = roots - centre[labels]
            if continuous is not None:
                sizes = np.sqrt(np.square(departures).reshape(len(samples), -1, len(channels)).mean(1))
                growth = np.tile(_slopes(members, continuous, sizes) / (sizes.mean(0) + 1e-9), samples.shape[1])
                departures /= np.maximum(1 + continuous @ growth, MIN_SPREAD)
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(departures.T)))
            # The floor keeps a filled or stuck column, which has no variance of its own, from being blown up.
            colour = axes * np.sqrt(np.maximum(variances, 1e-3 * variance)) @ axes.T
        else:
            colour = np.sqrt(variance) * np.eye(roots.shape[1])
        fields = *map(np.squeeze, (origin, scale, root)), centre, np.linalg.inv(colour), colour, slope, growth
        return cls._make(None if field is None else np.asarray(field, np.float32) for field in fields)

    @property
    def channels(self) -> int:
        return self.root.size

    @property
    def conditions(self) -> int:
        return len(self.centre) + (0 if self.slope is None else len(self.slope))

    def to_roots(self, samples: Samples) -> Array:
        shifted = (self._by_channel(samples) - self.origin) / self.scale
        return signed_power(shifted, 1 / self.root).reshape(samples.shape)

    def from_roots(self, roots: Samples) -> Array:
        return (signed_power(self._by_channel(roots), self.root) * self.scale + self.origin).reshape(roots.shape)

    def encode(self, samples: Samples, conditions: Conditions) -> Array:
        departures = self.to_roots(samples) - self._centres(conditions)
        if self.growth is not None:
            departures /= self._spreads(conditions)
        return departures @ self.whiten

    def decode_roots(self, codes: Samples, conditions: Conditions) -> Samples:
        """`codes` may also be [rows, length, channels]."""
        departures = codes.reshape(len(codes), -1) @ self.colour
        if self.growth is not None:
            departures *= self._spreads(conditions)
        return departures + self._centres(conditions)

    def decode(self, codes: Samples, conditions: Conditions) -> Array:
        return self.from_roots(self.decode_roots(codes, conditions))

    def moved(self, samples: Samples, old: Conditions, new: Conditions) -> Array:
        """Samples as they would be under other continuous conditions."""
        departures = (self.to_roots(samples) - self._centres(old)) / self._spreads(old)
        return self.from_roots(departures * self._spreads(new) + self._centres(new))

    def _centres(self, conditions: Conditions) -> Samples:
        return conditions @ (self.centre if self.slope is None else jnp.concatenate([self.centre, self.slope]))

    def _spreads(self, conditions: Conditions) -> Array:
        return jnp.maximum(1 + conditions[:, len(self.centre) :] @ jnp.asarray(self.growth), MIN_SPREAD)

    def _by_channel(self, samples: Samples) -> Array:
        return jnp.asarray(samples).reshape(*samples.shape[:-1], -1, *self.root.shape)


def _rooted(values: np.ndarray, root: float | None, alone: bool) -> tuple[float, float, float, np.ndarray]:
    """One channel's origin, scale and root, and its roots. Several channels all get roots with a deviation of 1."""
    origin, scale = root_origin(values), values.std()
    root = root or least_skewed_root(values)
    shifted = (values - origin) / scale
    roots = signed_power(shifted, 1 / root)
    spread = 1.0 if alone else roots.std()
    return origin, scale * spread**root, root, roots / spread


def _slopes(members: np.ndarray, continuous: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of a least-squares fit to the continuous conditions, with an intercept for each class."""
    return np.linalg.lstsq(np.hstack([members, continuous]), targets)[0][members.shape[1] :]


class Units(NamedTuple):
    """What brings arrays to a common scale, before any run sees them. Networks work in float32, and pool columns."""

    offset: Float[np.ndarray, "length channels"]
    scale: Float[np.ndarray, "length channels"]  # 0 for a constant
    floor: Float[np.ndarray, "length channels"]
    condition_means: Float[np.ndarray, " k"]
    condition_deviations: Float[np.ndarray, " k"]

    @classmethod
    def of(cls, data: Arrays) -> "Units":
        channels = np.unstack(data.samples, axis=2)
        offset, scale, floor = np.stack([_columns(channel, alone=len(channels) == 1) for channel in channels], axis=2)
        return cls(offset, scale, floor, data.conditions.mean(0), data.conditions.std(0))

    @classmethod
    def unchanged(cls, data: Arrays) -> "Units":
        shape = data.samples.shape[1:]
        return cls(np.zeros(shape), np.ones(shape), np.full(shape, -np.inf), np.zeros(0), np.ones(0))

    def standardised(self, samples: Float[np.ndarray, "n length channels"]) -> Float[np.ndarray, "n length channels"]:
        return (samples - self.offset) / np.where(self.scale > 0, self.scale, np.inf)

    def standardised_conditions(self, conditions: Any) -> Any:
        return (conditions - self.condition_means) / self.condition_deviations

    def restored(self, samples: Samples) -> Any:
        """As [rows, length, channels]."""
        return samples.reshape(-1, *self.scale.shape) * self.scale + self.offset


def _columns(values: Float[np.ndarray, "n length"], alone: bool) -> Float[np.ndarray, "3 length"]:
    """One channel's offset, scale and floor. Its columns are standardised one by one only where they must be."""
    deviations = np.where(np.ptp(values, axis=0) > 0, values.std(0), 0)
    narrowest = deviations.min(where=deviations > 0, initial=np.inf)
    if values.std() > MAX_SCALE_RATIO * narrowest or abs(values.mean()) > MAX_OFFSET * values.std():
        return np.stack([values.mean(0), deviations, np.where(values.min(0) >= 0, 0, -np.inf)])
    scale, floor = 1.0 if alone else values.std(), 0 if values.min() >= 0 else -np.inf
    return np.tile([[0], [scale], [floor]], values.shape[1])
