"""Two generators without a network, to set every figure beside."""

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from cgan_jax.evaluation.samples import Samples

MAX_MIXED_DAYS = 1000


def resampled(train: Samples, labels: Int[np.ndarray, " n"], rng: np.random.Generator) -> Float[np.ndarray, "n length"]:
    """Training days drawn again, none twice before all have come once. Wholly realistic, and nothing new."""
    days = np.empty((len(labels), train.values.shape[1]))
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(train.labels == label))
        days[labels == label] = train.values[np.resize(rows, (labels == label).sum())]
    return days


def copula(train: Samples, labels: Int[np.ndarray, " n"], rng: np.random.Generator) -> Float[np.ndarray, "n length"]:
    """For each class, every hour's own distribution, tied together by the correlation of their normal scores."""
    days = np.empty((len(labels), train.values.shape[1]))
    for label in np.unique(labels):
        real = train.values[train.labels == label]
        scores = ndtri((rankdata(real, axis=0) - 0.5) / len(real))
        scores -= scores.mean(0)
        if len(scores) > MAX_MIXED_DAYS:
            scores = np.linalg.qr(scores, mode="r")  # fewer rows with the same covariance
        # Mixing the real scores with normal weights has their covariance, even when it is singular.
        mixed = rng.standard_normal(((labels == label).sum(), len(scores))) @ scores
        levels = ndtr(mixed / np.maximum(np.linalg.norm(scores, axis=0), 1e-12))
        shares = np.linspace(0, 1, len(real))
        hours = zip(levels.T, np.sort(real, axis=0).T, strict=True)
        days[labels == label] = np.transpose([np.interp(level, shares, ordered) for level, ordered in hours])
    return days


BASELINES = {"resampled": resampled, "copula": copula}
