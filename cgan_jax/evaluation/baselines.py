"""Simple generators to set beside a model. Like a model, each is given the classes and conditions that are `wanted`."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from cgan_jax.arrays import Arrays

MAX_PAIRED = 500  # samples at once, since pairing them costs the cube of their number

Samples = Float[np.ndarray, "n values"]


class Resampled(NamedTuple):
    """Training samples drawn again, none twice before all have come once. Wholly realistic, and nothing new."""

    train: Arrays

    def draw(self, wanted: Arrays, rng: np.random.Generator) -> Samples:
        drawn = np.empty((len(wanted), self.train.values.shape[1]))
        for label in np.unique(wanted.labels):
            rows, own = rng.permutation(np.flatnonzero(self.train.labels == label)), wanted.labels == label
            rows = np.resize(rows, max(len(rows), own.sum()))
            if self.train.conditions.shape[1]:
                rows = rows[_nearest(wanted.conditions[own], self.train.conditions[rows])]
            drawn[own] = self.train.values[rows[: own.sum()]]
        return drawn


def _nearest(wanted: Float[np.ndarray, "n k"], offered: Float[np.ndarray, "more k"]) -> Int[np.ndarray, " n"]:
    """A row of `offered` for each of `wanted`, and none twice, so that the pairs lie close together."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    scales = np.where(np.ptp(offered, axis=0) > 0, offered.std(0), np.inf)
    chosen, shares = np.empty(len(wanted), int), -(-len(offered) // MAX_PAIRED)
    for share in range(shares):
        costs = cdist(wanted[share::shares] / scales, offered[share::shares] / scales, "sqeuclidean")
        chosen[share::shares] = share + shares * linear_sum_assignment(costs)[1]
    return chosen


class Copula:
    """For each class, every position's own distribution, tied together by the correlation of their normal scores.

    The scores' mean is linear in any continuous conditions.
    """

    def __init__(self, train: Arrays) -> None:
        self._length = train.values.shape[1]
        self._classes = {label: _ClassCopula(train[train.labels == label]) for label in np.unique(train.labels)}

    def draw(self, wanted: Arrays, rng: np.random.Generator) -> Samples:
        drawn = np.empty((len(wanted), self._length))
        for label in np.unique(wanted.labels):
            own = wanted.labels == label
            drawn[own] = self._classes[label].draw(wanted.conditions[own], rng)
        return drawn


class _ClassCopula:
    def __init__(self, real: Arrays) -> None:
        scores = ndtri((pd.DataFrame(real.values).rank().to_numpy() - 0.5) / len(real))
        scores -= scores.mean(0)
        self.ordered = np.sort(real.values, axis=0)
        self.deviations = np.maximum(scores.std(0), 1e-12)
        self.centre = real.conditions.mean(0)
        self.slopes = np.linalg.lstsq(real.conditions - self.centre, scores)[0]
        residuals = scores - (real.conditions - self.centre) @ self.slopes
        # A root of their covariance. Unlike Cholesky's, it exists even where that is singular.
        self.root = np.linalg.qr(residuals, mode="r") / np.sqrt(len(real))

    def draw(self, conditions: Float[np.ndarray, "n k"], rng: np.random.Generator) -> Samples:
        mixed = rng.standard_normal((len(conditions), len(self.root))) @ self.root
        levels = ndtr(((conditions - self.centre) @ self.slopes + mixed) / self.deviations)
        # Each position's quantile at its level, between the two real values around it
        share, below = np.modf(levels * (len(self.ordered) - 1))
        places = np.array([below, below + (share > 0)], int)
        lower, upper = self.ordered[places, np.arange(levels.shape[1])]
        return lower + share * (upper - lower)


Baseline = Resampled | Copula
BASELINES: dict[str, type[Baseline]] = {"resampled": Resampled, "copula": Copula}
