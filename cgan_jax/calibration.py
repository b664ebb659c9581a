"""After training, give a run's samples the means, variances and quantiles of its training data."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from cgan_jax.tails import spike_fence, tail_share

KNOTS = 512
UNTRUSTED_SHARE = 0.2  # of the tail's values: the highest count only as high as the next

Roots = Float[np.ndarray, "_ length"]
Labels = Int[np.ndarray, " _"]


class QuantileMap(NamedTuple):
    knots: Float[np.ndarray, " knots"]  # quantiles of the generated values
    values: Float[np.ndarray, " knots"]  # the same quantiles of the real ones
    tail: Float[np.ndarray, " 2"]  # the scale of the generated tail, and of the real one

    @classmethod
    def fit(cls, real: np.ndarray, generated: np.ndarray, distinct: int | None = None) -> "QuantileMap":
        """`distinct` is the number of distinct values, where `real` repeats them."""
        real = np.sort(real[real <= spike_fence(real, distinct)])
        generated = np.sort(generated, axis=None)
        reach = -NormalDist().inv_cdf(10 / generated.size)
        levels = np.array([NormalDist().cdf(score) for score in np.linspace(-reach, reach, KNOTS).tolist()])
        values = _quantiles(real, levels)

        # The highest real values are too few to copy, so an exponential tail takes over.
        share = tail_share(distinct or real.size)
        threshold, scale = _tail(real, share)
        in_tail = 1 - levels < share
        values[in_tail] = threshold + scale * np.log(share / (1 - levels[in_tail]))
        _, generated_scale = _tail(generated, share)
        return cls(_quantiles(generated, levels), values, np.array([max(generated_scale, 1e-9), scale]))

    def apply(self, generated: Float[np.ndarray, " *shape"]) -> Float[np.ndarray, " *shape"]:
        mapped = np.interp(generated, self.knots, self.values)
        beyond = generated > self.knots[-1]
        mapped[beyond] += self.tail[1] * np.log1p((generated[beyond] - self.knots[-1]) / self.tail[0])
        return mapped


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`np.quantile` of sorted values, without its pass over them all."""
    share, below = np.modf(levels * (len(ordered) - 1))
    lower, upper = ordered[np.array([below, below + (share > 0)], int)]
    return lower + share * (upper - lower)


def _tail(ordered: np.ndarray, share: float) -> tuple[float, float]:
    """The threshold of the highest share of values, and the scale of an exponential above it.

    The scale is the maximum-likelihood estimate with the very highest values censored, so their size cannot move it.
    """
    threshold, ceiling = _quantiles(ordered, 1 - share * np.array([1, UNTRUSTED_SHARE]))
    highest = ordered[ordered.searchsorted(threshold) :]
    mean_excess = (np.minimum(highest, ceiling) - threshold).sum() / (share * len(ordered))
    return float(threshold), float(mean_excess / (1 - UNTRUSTED_SHARE))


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
        # A factor for each class times one for each position: a factor for every pair would follow the noise.
        by_class = variances.mean(1, keepdims=True) / fake_variances.mean(1, keepdims=True)
        by_position = variances[labels].mean(0) / (by_class * fake_variances)[labels].mean(0)
        gain = np.sqrt(by_class * by_position)
        offset = means - gain * fake_means
        adjusted = fake_roots * gain[fake_labels] + offset[fake_labels]
        return cls(gain, offset, *QuantileMap.fit(real, adjusted))

    def apply(self, roots: Roots, labels: Labels) -> np.ndarray:
        """Generated roots to the data's unit."""
        adjusted = roots * self.gain[labels] + self.offset[labels]
        return QuantileMap(self.knots, self.values, self.tail).apply(adjusted)


def _moments(roots: Roots, labels: Labels, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances, [classes, length]."""
    shares = np.eye(classes)[labels]
    shares /= np.maximum(shares.sum(0), 1)
    means = shares.T @ roots
    return means, np.maximum(shares.T @ roots**2 - means**2, 0) + 1e-12
