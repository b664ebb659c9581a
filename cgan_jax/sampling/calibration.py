"""Correct what a generator of whole days gets slightly wrong: hourly means, the spread, and the quantiles."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from cgan_jax.sampling.quantiles import QuantileMap

Roots = Float[np.ndarray, "_ length"]
Labels = Int[np.ndarray, " _"]


class Calibration(NamedTuple):
    gain: Float[np.ndarray, "classes length"]
    offset: Float[np.ndarray, "classes length"]
    knots: np.ndarray  # this and the rest are a QuantileMap
    values: np.ndarray
    tail: np.ndarray

    @classmethod
    def fit(
        cls, real: np.ndarray, roots: Roots, labels: Labels, fake_roots: Roots, fake_labels: Labels, classes: int
    ) -> "Calibration":
        """From a run's training samples with their roots, and many generated roots in the same class shares."""
        means, variances = _moments(roots, labels, classes)
        fake_means, fake_variances = _moments(fake_roots, fake_labels, classes)
        # A factor for each class times one for each hour: a factor for every pair would follow the record's noise.
        by_class = variances.mean(1, keepdims=True) / fake_variances.mean(1, keepdims=True)
        by_hour = variances[labels].mean(0) / (by_class * fake_variances)[labels].mean(0)
        gain = np.sqrt(by_class * by_hour)
        offset = means - gain * fake_means
        adjusted = fake_roots * gain[fake_labels] + offset[fake_labels]
        return cls(gain, offset, *QuantileMap.fit(real, adjusted))

    def apply(self, roots: Roots, labels: Labels) -> np.ndarray:
        """Generated roots to the record's unit."""
        adjusted = roots * self.gain[labels] + self.offset[labels]
        return QuantileMap(self.knots, self.values, self.tail).apply(adjusted)


def _moments(roots: Roots, labels: Labels, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances, [classes, length]."""
    shares = np.eye(classes)[labels]
    shares /= np.maximum(shares.sum(0), 1)
    means = shares.T @ roots
    return means, shares.T @ (roots - means[labels]) ** 2 + 1e-12
