"""Two generators without a network, to set every figure beside."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from cgan_jax.records.days import Days


def resampled(train: Days, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Training days drawn again, none twice before all have come once. Wholly realistic, and nothing new."""
    days = np.empty((len(labels), 24))
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(train.labels == label))
        days[labels == label] = train.values[np.resize(rows, (labels == label).sum())]
    return days


def copula(train: Days, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each class, every hour's own distribution, tied together by the correlation of their normal scores."""
    days = np.empty((len(labels), 24))
    for label in np.unique(labels):
        real = train.values[train.labels == label]
        scores = ndtri((rankdata(real, axis=0) - 0.5) / len(real))
        scores -= scores.mean(0)
        # Mixing the real scores with normal weights has their covariance, even when it is singular.
        mixed = rng.standard_normal(((labels == label).sum(), len(real))) @ scores
        levels = ndtr(mixed / np.maximum(np.linalg.norm(scores, axis=0), 1e-12))
        days[labels == label] = np.transpose([np.quantile(x, at) for x, at in zip(real.T, levels.T, strict=True)])
    return days


BASELINES = {"resampled": resampled, "copula": copula}
