"""A ridge regression that is judged on weeks which it has not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

# Weeks left out of a campaign are like its others, so they would favour a weaker ridge than other seasons can bear.
RIDGES = (40.0, 120.0, 400.0, 1200.0, 4000.0)


class Regression(NamedTuple):
    weights: Float[np.ndarray, " columns"]
    ridge: float
    residuals: Float[np.ndarray, " hours"]  # each from the fit without its week; NaN where nothing was fitted
    error: float  # their root mean square

    @classmethod
    def fit(
        cls,
        inputs: Float[np.ndarray, "hours columns"],
        target: Float[np.ndarray, " hours"],
        weeks: Int[np.ndarray, " hours"],
        ridges: Sequence[float] = RIDGES,
    ) -> "Regression":
        """`target` is NaN at the hours to leave out. The ridge is the one that best predicts a week left out."""
        known = np.flatnonzero(np.isfinite(target))
        by_week = np.split(known, np.flatnonzero(np.diff(weeks[known])) + 1)
        blocks = [inputs[rows] for rows in by_week]
        grams = np.array([block.T @ block for block in blocks])
        moments = np.array([block.T @ target[rows] for block, rows in zip(blocks, by_week, strict=True)])

        def fitted(ridge: float) -> "Regression":
            gram = grams.sum(axis=0) + ridge * np.eye(inputs.shape[1])
            moment = moments.sum(axis=0)
            without_each_week = np.linalg.solve(gram - grams, (moment - moments)[..., None])[..., 0]
            residuals = np.full(len(target), np.nan)
            for rows, block, weights in zip(by_week, blocks, without_each_week, strict=True):
                residuals[rows] = target[rows] - block @ weights
            error = float(np.sqrt(np.mean(residuals[known] ** 2)))
            return cls(np.linalg.solve(gram, moment), ridge, residuals, error)

        return min(map(fitted, ridges), key=lambda regression: regression.error)
