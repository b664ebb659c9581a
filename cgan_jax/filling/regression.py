"""A site's hours from its neighbours' same hours: a ridge regression on cube roots, fitted week by week."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# Weeks left out of a campaign are like its others, so they would favour a weaker ridge than other seasons can bear.
RIDGES = (40.0, 120.0, 400.0, 1200.0, 4000.0)
DRIFT_HOURS = 24 * 365
FREE = 30.0  # a column scaled by this all but escapes the ridge


class Imputation:
    """`scores` are the standardised stations, with each gap at its expected value from those that were measuring."""

    def __init__(self, stations: np.ndarray) -> None:
        variances, axes = np.linalg.eigh(pd.DataFrame(stations).corr(min_periods=100).fillna(0))
        precision = axes / np.maximum(variances, 0.03) @ axes.T  # pairwise estimates need not fit together
        gaps = np.isnan(stations)
        alike = pd.Series(0, range(len(gaps))).groupby(list(map(bytes, np.packbits(gaps, 1)))).indices.values()
        self._precision, self._patterns = precision, [(np.asarray(rows), gaps[rows[0]]) for rows in alike]
        self.scores = (stations - np.nanmean(stations, 0)) / np.nanstd(stations, 0)
        for rows, absent in self._patterns:
            weights = -np.linalg.solve(precision[np.ix_(absent, absent)], precision[np.ix_(absent, ~absent)])
            self.scores[np.ix_(rows, absent)] = self.scores[np.ix_(rows, ~absent)] @ weights.T

    def variance(self, weights: np.ndarray) -> np.ndarray:
        """For each hour, the variance of `scores @ weights` that comes from its absent stations."""
        variance = np.zeros(len(self.scores))
        for rows, absent in self._patterns:
            variance[rows] = weights[absent] @ np.linalg.solve(self._precision[np.ix_(absent, absent)], weights[absent])
        return variance


def daily_waves(working: np.ndarray) -> np.ndarray:
    """Columns for a site's own daily profile, on working days and on others. `working` has a value for each hour."""
    angles = 2 * np.pi * np.outer(np.arange(len(working)) % 24 / 24, [1, 2, 3, 4])
    waves = np.column_stack([np.sin(angles), np.cos(angles), np.ones(len(working))])
    return np.column_stack([np.full(len(working), FREE), 3 * waves, 2 * waves * (working[:, None] - 0.7)])


def features(scores: np.ndarray, covered: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """The stations; their mean, towards which the ridge pulls; and that mean an hour earlier, later and all day."""
    mean = pd.Series(scores.mean(1)).where(covered)
    around = [mean.shift(1), mean.shift(-1), mean.rolling(25, center=True, min_periods=1).mean()]
    changes = np.column_stack([(other - mean).fillna(0) for other in around])
    level = mean.fillna(0).to_numpy()[:, None]
    # What sets a station apart from the rest for a year, such as a new instrument, says nothing about the site.
    drifts = pd.DataFrame(scores).sub(mean, axis=0).rolling(DRIFT_HOURS, center=True, min_periods=1).mean().fillna(0)
    return np.column_stack([scores - drifts, FREE * level, 2 * changes, level * waves[:, [1, 2, 5, 6]] / 3, waves])


@dataclass(frozen=True)
class Regression:
    grams: np.ndarray  # [weeks, features, features]
    moments: np.ndarray  # [weeks, features]
    ridge: float
    residuals: np.ndarray  # for each hour, from the fit without its week; NaN where it was not fitted

    @classmethod
    def fit(cls, inputs: np.ndarray, target: np.ndarray, weeks: np.ndarray) -> "Regression":
        """`target` is NaN at the hours to leave out. The ridge is the one that best predicts a week left out."""
        known = np.flatnonzero(np.isfinite(target))
        groups = np.split(known, np.flatnonzero(np.diff(weeks[known])) + 1)
        grams = np.array([inputs[rows].T @ inputs[rows] for rows in groups])
        moments = np.array([inputs[rows].T @ target[rows] for rows in groups])

        def left_out(ridge: float) -> "Regression":
            matrices = grams.sum(0) - grams + ridge * np.eye(inputs.shape[1])
            weights = np.linalg.solve(matrices, (moments.sum(0) - moments)[..., None])[..., 0]
            residuals = np.full(len(target), np.nan)
            for rows, without in zip(groups, weights, strict=True):
                residuals[rows] = target[rows] - inputs[rows] @ without
            return cls(grams, moments, ridge, residuals)

        return min(map(left_out, RIDGES), key=lambda fitted: fitted.error)

    @property
    def error(self) -> float:
        return float(np.sqrt(np.nanmean(self.residuals**2)))

    def weights(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """The fit; or with `rng`, one that other weeks might have given (a Bayesian bootstrap)."""
        shares = np.ones(len(self.grams)) if rng is None else rng.exponential(size=len(self.grams))
        matrix = np.tensordot(shares, self.grams, 1) + self.ridge * np.eye(self.grams.shape[1])
        return np.linalg.solve(matrix, shares @ self.moments)
