"""Between the record's unit and the space in which the networks work."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from cgan_jax.config import ModelConfig
from cgan_jax.data.channel import Channel
from cgan_jax.methods.run import AnyArray

POLLUTANT_ROOT = 3.0

Samples = Float[AnyArray, "rows length"]
OneHot = Float[AnyArray, "rows classes"]


class Transform(NamedTuple):
    """Take a root, subtract a centre, multiply by a matrix. Recipes differ only in these numbers."""

    origin: np.ndarray
    scale: np.ndarray
    root: np.ndarray
    centre: Float[np.ndarray, "classes length"]
    whiten: Float[np.ndarray, "length length"]
    colour: Float[np.ndarray, "length length"]  # the inverse of `whiten`

    @classmethod
    def fit(
        cls, samples: np.ndarray, labels: Int[np.ndarray, " rows"], classes: int, model: ModelConfig
    ) -> "Transform":
        """From one run's training samples."""
        scale = samples.std()
        origin = root_origin(samples)
        shifted = (samples - origin) / scale
        root = model.root or least_skewed_root(samples)
        roots = np.sign(shifted) * np.abs(shifted) ** (1 / root)
        centre = np.full((classes, samples.shape[1]), roots.mean())
        if model.whiten:
            members = np.eye(classes, dtype=np.float32)[labels]
            centre += members.T @ (roots - roots.mean()) / np.maximum(members.sum(0), 1)[:, None]
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((roots - centre[labels]).T)))
            # The floor keeps a filled or stuck hour, which has no variance of its own, from being blown up.
            colour = axes * np.sqrt(np.maximum(variances, 1e-3 * roots.var())) @ axes.T
        else:
            colour = roots.std() * np.eye(samples.shape[1])
        fields = origin, scale, root, centre, np.linalg.inv(colour), colour
        return cls(*(np.asarray(field, np.float32) for field in fields))

    def to_roots(self, samples: Samples) -> Array:
        return signed_power((jnp.asarray(samples) - self.origin) / self.scale, 1 / self.root)

    def from_roots(self, roots: Samples) -> Array:
        return signed_power(roots, self.root) * self.scale + self.origin

    def encode(self, samples: Samples, conditions: OneHot) -> Array:
        return (self.to_roots(samples) - conditions @ self.centre) @ self.whiten

    def decode_roots(self, codes: Samples, conditions: OneHot) -> Samples:
        return codes @ self.colour + conditions @ self.centre

    def decode(self, codes: Samples, conditions: OneHot) -> Array:
        return self.from_roots(self.decode_roots(codes, conditions))


def fixed_root(channel: Channel, model: ModelConfig) -> float | None:
    """The user's root, or a pollutant's. None leaves the choice to the values that a run learns from."""
    return model.root or (POLLUTANT_ROOT if channel.is_pollutant else None)


def least_skewed_root(values: np.ndarray) -> float:
    """A cube root evens out a long upper tail, but would give any other column a long lower one."""

    def skew(x: np.ndarray) -> float:
        return abs(np.mean((x - x.mean()) ** 3)) / x.std() ** 3

    return POLLUTANT_ROOT if skew(np.cbrt(values - root_origin(values))) < skew(values) else 1.0


def root_origin(values: np.ndarray) -> float:
    """A root is steep at zero, so zeros and small negatives are moved clear of it."""
    return min(np.quantile(values, 0.001) - 0.02 * values.std(), 0.0)


def signed_power(x: ArrayLike, exponent: ArrayLike) -> Array:
    return jnp.sign(x) * jnp.abs(x) ** exponent
