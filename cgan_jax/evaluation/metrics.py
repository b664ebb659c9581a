"""Each metric compares synthetic days with real test days. docs/evaluation.md explains them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from cgan_jax.evaluation.rmse import profile_rmse
from cgan_jax.records.days import Days, one_hot


class Trial(NamedTuple):
    """`fake[i]` has the class of test day `i % len(test)`, and there are at least as many fakes as test days."""

    train: Days
    test: Days
    fake: np.ndarray

    @property
    def fake_labels(self) -> np.ndarray:
        return np.resize(self.test.labels, len(self.fake))


def auc(trial: Trial) -> float:
    """How well a forest tells a test day from a fake one, in weeks that it was not fitted on."""
    test, weeks = trial.test, np.tile(trial.test.weeks, 2)
    if len(set(weeks)) < 2:
        return np.nan
    roots = np.cbrt(np.concatenate([test.values, trial.fake[: len(test)]]) / trial.train.values.std())
    steps = np.diff(roots)
    summaries = [f(x, axis=1) for x in (roots, abs(steps), abs(np.diff(steps))) for f in (np.mean, np.std, np.max)]
    features = np.column_stack([roots, steps, *summaries, roots.min(1), np.tile(test.labels, 2)])
    is_fake = np.arange(len(roots)) >= len(test)
    forest = ExtraTreesClassifier(64, min_samples_leaf=4, random_state=0)
    folds = GroupKFold(min(5, len(set(weeks))))
    guesses = cross_val_predict(forest, features, is_fake, groups=weeks, cv=folds, method="predict_proba")
    return float(roc_auc_score(is_fake, guesses[:, 1]))


def energy_distance(x: np.ndarray, y: np.ndarray) -> float:
    """The unbiased estimate, so it can fall below zero."""
    return float(2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean()) if min(len(x), len(y)) > 1 else np.nan


def class_energies(trial: Trial) -> dict[int, float]:
    test = trial.test
    pairs = {
        int(k): (test.values[test.labels == k], trial.fake[trial.fake_labels == k]) for k in np.unique(test.labels)
    }
    return {label: energy_distance(*pair) for label, pair in pairs.items() if len(pair[0]) > 1}


def energy(trial: Trial) -> float:
    return float(np.mean(list(class_energies(trial).values()) or np.nan))


def spread(trial: Trial) -> float:
    return _ratio(trial.fake.std(0).mean(), trial.test.values.std(0, ddof=1).mean())


def hour_correlations(days: np.ndarray) -> np.ndarray:
    centred = days - days.mean(0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return scaled.T @ scaled


def correlation(trial: Trial) -> float:
    gaps = hour_correlations(trial.fake) - hour_correlations(trial.test.values)
    return float(np.sqrt(np.mean(gaps[np.triu_indices(24, 1)] ** 2)))


def _quantile_ratio(level: float) -> Callable[[Trial], float]:
    return lambda trial: _ratio(np.quantile(trial.fake, level), np.quantile(trial.test.values, level))


def nearest(days: np.ndarray, train: np.ndarray, apart: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
    """Each day's distance to the nearest training day. `apart` gives both their weeks, and bars a day's own."""
    found = []
    for start in range(0, len(days), 500):
        distances = cdist(days[start : start + 500], train)
        if apart is not None:
            distances[apart[0][start : start + 500, None] == apart[1]] = np.inf
        found.append(distances.min(1))
    return np.concatenate(found)


def _nearest_both(trial: Trial, view: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    train = view(trial.train.values)
    return nearest(view(trial.fake), train), nearest(
        view(trial.test.values), train, (trial.test.weeks, trial.train.weeks)
    )


def novelty(trial: Trial) -> float:
    fake, real = _nearest_both(trial, lambda days: days)
    return _ratio(np.median(fake), np.median(real))


def _shapes(days: np.ndarray) -> np.ndarray:
    """Hour-to-hour steps at unit length, which are blind to a day's level and scale."""
    steps = np.diff(np.cbrt(days))
    steps -= steps.mean(1, keepdims=True)
    return steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-300)


def copied(trial: Trial) -> float:
    fake, real = _nearest_both(trial, _shapes)
    # A flat day, as at a detection limit, has no shape to copy.
    fake, real = fake[np.ptp(trial.fake, axis=1) > 0], real[np.ptp(trial.test.values, axis=1) > 0]
    return float((fake <= np.quantile(real, 0.05)).mean()) if len(fake) and len(real) else np.nan


def forecast(trial: Trial) -> float:
    """A linear forecast of a day's last twelve hours from its first twelve and its class."""

    def inputs(days: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.column_stack([days[:, :12] / trial.train.values.std(), one_hot(labels)])

    def error(days: np.ndarray, labels: np.ndarray) -> float:
        model = LinearRegression().fit(inputs(days, labels), days[:, 12:])
        guess = model.predict(inputs(trial.test.values, trial.test.labels))
        return float(np.sqrt(np.mean((guess - trial.test.values[:, 12:]) ** 2)))

    return _ratio(error(trial.fake, trial.fake_labels), error(trial.train.values, trial.train.labels))


def rmse(trial: Trial) -> float:
    profiles, test = trial.train.profiles(), trial.test
    return _ratio(
        profile_rmse(trial.fake, profiles[trial.fake_labels]), profile_rmse(test.values, profiles[test.labels])
    )


def _ratio(fake: float, real: float) -> float:
    return float(fake / real) if real else np.nan


class Metric(NamedTuple):
    measure: Callable[[Trial], float]
    ideal: float
    meaning: str


METRICS = {
    "auc": Metric(auc, 0.5, "How well a classifier tells synthetic days from real ones; 1 is always"),
    "energy": Metric(energy, 0, "Distance between the real and synthetic distributions, in the record's unit"),
    "spread": Metric(spread, 1, "Standard deviation at each hour, synthetic over real"),
    "correlation": Metric(correlation, 0, "Typical error in the correlation between two hours"),
    "p99": Metric(_quantile_ratio(0.99), 1, "99th percentile, synthetic over real"),
    "p99.9": Metric(_quantile_ratio(0.999), 1, "99.9th percentile, synthetic over real"),
    "novelty": Metric(novelty, 1, "Distance to the nearest training day, over that of unseen real days; 0 is a copy"),
    "copied": Metric(copied, 0.05, "Share of days nearer in shape to a training day than 95% of unseen real days are"),
    "forecast": Metric(forecast, 1, "Error of a forecaster trained on synthetic days, over one trained on real days"),
    "rmse": Metric(rmse, 1, "The paper's RMSE to the class's mean profile, over that of real days"),
}
