"""Are synthetic days, taken one at a time, like real test days?"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist, pdist

from cgan_jax.evaluation.forest import forest_auc
from cgan_jax.evaluation.rmse import profile_rmse
from cgan_jax.evaluation.samples import Samples, column_correlations, ratio


class Trial(NamedTuple):
    """`fake` has the test days' classes, in their order, once or several times over."""

    train: Samples
    test: Samples
    fake: Samples

    def first_round(self) -> Float[np.ndarray, "twice_test length"]:
        """The test days, and under them as many fakes."""
        return np.concatenate([self.test.values, self.fake.values[: len(self.test)]])


def likeness(trial: Trial) -> dict[str, float]:
    fake, real = trial.fake.values, trial.test.values
    return {
        "auc": auc(trial),
        "spread": ratio(fake.std(0).mean(), real.std(0, ddof=1).mean()),
        "correlation": correlation(trial),
        "p99": ratio(np.quantile(fake, 0.99), np.quantile(real, 0.99)),
        "p99.9": ratio(np.quantile(fake, 0.999), np.quantile(real, 0.999)),
        "forecast": forecast(trial),
        "rmse": rmse(trial),
    }


def auc(trial: Trial) -> float:
    roots = np.cbrt(trial.first_round() / (trial.train.values.std() or 1))
    features = [roots, np.diff(roots), summaries(roots), np.tile(trial.test.labels, 2)]
    return forest_auc(np.column_stack(features), trial.test.weeks)


def summaries(days: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n summaries"]:
    """Each day's level, and its roughness as far as its length allows."""
    steps = np.diff(days)
    views = [view for view in (days, abs(steps), abs(np.diff(steps))) if view.size]
    figures = [summary(view, axis=1) for view in views for summary in (np.mean, np.std, np.max)]
    return np.column_stack([*figures, days.min(1)])


def energy_distance(x: Float[np.ndarray, "n length"], y: Float[np.ndarray, "m length"]) -> float:
    """The unbiased estimate, so it can fall below zero."""
    return float(2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean())


def class_energies(trial: Trial) -> dict[int, float]:
    """For each class with two test days or more."""
    test, fake = trial.test, trial.fake
    labels, counts = np.unique(test.labels, return_counts=True)
    return {
        int(label): energy_distance(test.values[test.labels == label], fake.values[fake.labels == label])
        for label in labels[counts > 1]
    }


def correlation(trial: Trial) -> float:
    errors = column_correlations(trial.fake.values) - column_correlations(trial.test.values)
    pairs = errors[np.triu_indices(len(errors), 1)]
    return float(np.sqrt(np.mean(pairs**2))) if pairs.size else np.nan


def forecast(trial: Trial) -> float:
    """A linear forecast of a day's second half from its first half and its class."""
    half = trial.test.values.shape[1] // 2
    scale = trial.train.values.std() or 1
    classes = np.unique(trial.test.labels)

    def inputs(days: Samples) -> np.ndarray:
        return np.column_stack([days.values[:, :half] / scale, days.labels[:, None] == classes])

    def error(days: Samples) -> float:
        weights = np.linalg.lstsq(inputs(days), days.values[:, half:])[0]
        misses = inputs(trial.test) @ weights - trial.test.values[:, half:]
        return float(np.sqrt(np.mean(misses**2)))

    return ratio(error(trial.fake), error(trial.train.in_classes_of(trial.test)))


def rmse(trial: Trial) -> float:
    fake, real = (profile_rmse(days.values, trial.train.class_means(days.labels)) for days in (trial.fake, trial.test))
    return ratio(fake, real)
