"""Simple generators to set beside a model. Like a model, each is given the classes and conditions that are `wanted`."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from cgan_jax.data.days import Days

MAX_MIXED_DAYS = 1000
MAX_PAIRED = 500  # samples at once, since pairing them costs the cube of their number

Samples = Float[np.ndarray, "n length"]


def resampled(train: Days, wanted: Days, rng: np.random.Generator) -> Samples:
    """Training days drawn again, none twice before all have come once. Wholly realistic, and nothing new."""
    days = np.empty((len(wanted), train.values.shape[1]))
    for label in np.unique(wanted.labels):
        rows, own = rng.permutation(np.flatnonzero(train.labels == label)), wanted.labels == label
        rows = np.resize(rows, max(len(rows), own.sum()))
        if train.conditions.shape[1]:
            rows = rows[_nearest(wanted.conditions[own], train.conditions[rows])]
        days[own] = train.values[rows[: own.sum()]]
    return days


def _nearest(wanted: Float[np.ndarray, "n k"], offered: Float[np.ndarray, "more k"]) -> Int[np.ndarray, " n"]:
    """A row of `offered` for each of `wanted`, and none twice, so that the pairs lie close together."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    scales = np.where(np.ptp(offered, axis=0) > 0, offered.std(0), np.inf)
    chosen, shares = np.empty(len(wanted), int), -(-len(offered) // MAX_PAIRED)
    for share in range(shares):
        costs = cdist(wanted[share::shares] / scales, offered[share::shares] / scales, "sqeuclidean")
        chosen[share::shares] = share + shares * linear_sum_assignment(costs)[1]
    return chosen


def copula(train: Days, wanted: Days, rng: np.random.Generator) -> Samples:
    """For each class, every hour's own distribution, tied together by the correlation of their normal scores.

    The scores' mean is linear in any continuous conditions.
    """
    days = np.empty((len(wanted), train.values.shape[1]))
    for label in np.unique(wanted.labels):
        real, own = train[train.labels == label], wanted.labels == label
        scores = ndtri((pd.DataFrame(real.values).rank().to_numpy() - 0.5) / len(real))
        scores -= scores.mean(0)
        centre = real.conditions.mean(0)
        slopes = np.linalg.lstsq(real.conditions - centre, scores)[0]
        residuals = scores - (real.conditions - centre) @ slopes
        if len(residuals) > MAX_MIXED_DAYS:
            residuals = np.linalg.qr(residuals, mode="r")  # fewer rows with the same covariance
        # Mixing the real residuals with normal weights has their covariance, even when it is singular.
        mixed = rng.standard_normal((own.sum(), len(residuals))) @ residuals / np.sqrt(len(real))
        levels = ndtr(((wanted.conditions[own] - centre) @ slopes + mixed) / np.maximum(scores.std(0), 1e-12))
        shares = np.linspace(0, 1, len(real))
        hours = zip(levels.T, np.sort(real.values, axis=0).T, strict=True)
        days[own] = np.transpose([np.interp(level, shares, ordered) for level, ordered in hours])
    return days


BASELINES = {"resampled": resampled, "copula": copula}
