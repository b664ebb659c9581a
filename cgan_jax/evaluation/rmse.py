"""The paper's metric: the RMSE between a day and its class's mean profile.

A generator that has collapsed onto the mean scores 0, so the right value is the real days' own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array
from jax.tree_util import Partial

from cgan_jax.records.days import Days, one_hot

WATCHED_DAYS = 32  # of each class, after every epoch


def profile_rmse(days: Any, profiles: Any) -> Any:
    """The mean over days of each day's RMSE, for NumPy or JAX arrays."""
    return (((days - profiles) ** 2).mean(-1) ** 0.5).mean()


def class_rmse(days: np.ndarray, labels: np.ndarray, profiles: np.ndarray) -> dict[int, float]:
    return {int(k): float(profile_rmse(days[labels == k], profiles[k])) for k in np.unique(labels)}


def real_rmse(days: Days) -> float:
    """The mean over classes, which is what `rmse_evaluator` should give for a faithful generator."""
    return float(np.mean(list(class_rmse(days.values, days.labels, days.profiles()).values())))


def rmse_evaluator(days: Days) -> Partial:
    """A function of a generator, for the training loop."""
    labels = np.repeat(np.unique(days.labels), WATCHED_DAYS)
    return Partial(_generated_rmse, one_hot(labels), days.profiles()[labels].astype(np.float32))


def _generated_rmse(conditions: Array, profiles: Array, generate: Callable[[Array], Array]) -> Array:
    return profile_rmse(generate(conditions), profiles)
