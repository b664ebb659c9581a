"""Between the record's unit and the space in which the networks work."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from cgan_jax.config import ModelConfig


class Transform(NamedTuple):
    """Take a root, subtract a centre, multiply by a matrix. Recipes differ only in these numbers."""

    origin: np.ndarray
    scale: np.ndarray
    root: np.ndarray
    centre: np.ndarray  # [conditions, 24]
    whiten: np.ndarray  # [24, 24]
    colour: np.ndarray  # the inverse of `whiten`

    def to_roots(self, days: ArrayLike) -> Array:
        return _signed_power((jnp.asarray(days) - self.origin) / self.scale, 1 / self.root)

    def from_roots(self, roots: ArrayLike) -> Array:
        return _signed_power(roots, self.root) * self.scale + self.origin

    def encode(self, days: ArrayLike, condition: Array | np.ndarray) -> Array:
        return (self.to_roots(days) - condition @ self.centre) @ self.whiten

    def decode_roots(self, codes: Array, condition: Array) -> Array:
        return codes @ self.colour + condition @ self.centre


def _signed_power(x: ArrayLike, exponent: ArrayLike) -> Array:
    return jnp.sign(x) * jnp.abs(x) ** exponent


def fit_transform(days: np.ndarray, conditions: np.ndarray, model: ModelConfig) -> Transform:
    """From one run's training days, [n, 24], and their one-hot conditions."""
    scale = days.std()
    # A root is steep at zero, so zeros and small negatives are moved clear of it.
    origin = min(np.quantile(days, 0.001) - 0.02 * scale, 0.0)
    shifted = (days - origin) / scale
    roots = np.sign(shifted) * np.abs(shifted) ** (1 / model.root)
    centre = np.full((conditions.shape[1], days.shape[1]), roots.mean())
    if model.whiten:
        centre += conditions.T @ (roots - roots.mean()) / np.maximum(conditions.sum(0), 1)[:, None]
        variances, axes = np.linalg.eigh(np.cov((roots - conditions @ centre).T))
        # The floor keeps a filled or stuck hour, which has no variance of its own, from being blown up.
        colour = axes * np.sqrt(np.maximum(variances, 1e-3 * roots.var())) @ axes.T
    else:
        colour = roots.std() * np.eye(days.shape[1])
    fields = origin, scale, model.root, centre, np.linalg.inv(colour), colour
    return Transform(*(np.asarray(field, np.float32) for field in fields))
