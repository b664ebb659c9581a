"""The paper's metric: the RMSE between a day and its class's mean profile.

A generator that has collapsed onto the mean scores 0, so the right value is the real days' own.
"""

import numpy as np

from cgan_jax.records.days import Days


def profile_rmse(days: np.ndarray, profiles: np.ndarray) -> float:
    """The mean over days of each day's RMSE."""
    return float(np.sqrt(np.square(days - profiles).mean(-1)).mean())


def class_rmse(days: np.ndarray, labels: np.ndarray, profiles: np.ndarray) -> dict[int, float]:
    return {int(k): float(profile_rmse(days[labels == k], profiles[k])) for k in np.unique(labels)}


def real_rmse(days: Days) -> float:
    """The mean over classes, which is what the `rmse` of `epochs.csv` should come to for a faithful generator."""
    return float(np.mean(list(class_rmse(days.values, days.labels, days.profiles()).values())))
