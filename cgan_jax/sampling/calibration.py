"""Correct what a GAN gets slightly wrong: hourly means, the spread, and the far tail."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from cgan_jax.records.days import one_hot

KNOTS = 512
TAIL_SHARE = 0.001
TAIL_HOURS = 30  # fewer would not give the tail's scale


class Calibration(NamedTuple):
    gain: np.ndarray  # [classes, 24]
    offset: np.ndarray  # [classes, 24]
    knots: np.ndarray  # quantiles of the generated roots
    values: np.ndarray  # the same quantiles of the record
    tail: np.ndarray  # the mean excess over the tail's threshold, of roots and of values

    def apply(self, roots: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Generated roots, [n, 24], to the record's unit."""
        roots = roots * self.gain[labels] + self.offset[labels]
        beyond = np.maximum(roots - self.knots[-1], 0) / self.tail[0]
        return np.interp(roots, self.knots, self.values) + self.tail[1] * np.log1p(beyond)


def fit_calibration(
    days: np.ndarray,
    roots: np.ndarray,
    labels: np.ndarray,
    fake_roots: np.ndarray,
    fake_labels: np.ndarray,
) -> Calibration:
    """From a run's training days with their roots, and many generated roots in the same class shares."""
    (means, variances), (fake_means, fake_variances) = _moments(roots, labels), _moments(fake_roots, fake_labels)
    # A factor for each class times one for each hour: a factor for every pair would follow the record's noise.
    gain = variances.mean(1, keepdims=True) / fake_variances.mean(1, keepdims=True)
    gain = np.sqrt(gain * variances[labels].mean(0) / (gain * fake_variances)[labels].mean(0))
    offset = means - gain * fake_means
    adjusted = fake_roots * gain[fake_labels] + offset[fake_labels]

    reach = -ndtri(10 / adjusted.size)
    levels = ndtr(np.linspace(-reach, reach, KNOTS))
    values = np.quantile(days, levels)
    # The record's highest hours are too few to copy, so an exponential tail takes over. It has no upper end.
    share = max(TAIL_SHARE, TAIL_HOURS / days.size)
    (_, root_excess), (threshold, excess) = _tail(adjusted, share), _tail(days, share)
    in_tail = 1 - levels < share
    values[in_tail] = threshold + excess * np.log(share / (1 - levels[in_tail]))
    return Calibration(gain, offset, np.quantile(adjusted, levels), values, np.array([max(root_excess, 1e-9), excess]))


def _moments(roots: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances, [classes, 24]."""
    shares = one_hot(labels).astype(float)
    shares /= np.maximum(shares.sum(0), 1)
    means = shares.T @ roots
    return means, shares.T @ (roots - means[labels]) ** 2 + 1e-12


def _tail(values: np.ndarray, share: float) -> tuple[float, float]:
    """The threshold of the highest share of values, and their mean excess over it."""
    threshold = np.quantile(values, 1 - share)
    return float(threshold), float(np.maximum(values - threshold, 0).mean() / share)
