"""Every metric's name, ideal and range, and the metrics of single days. docs/methods/evaluation.md explains them.

To build a metric in, write a function of `(train, test, fake)` and give it a line in METRICS, at the end of this file.
`train` and `test` are a fold's real days, and `fake` has the test days' classes, in their order, once or several
times over. A user's own metrics have the same form, and come in through own_metrics.py.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.spatial.distance import cdist, pdist

from cgan_jax.air.days import Days
from cgan_jax.air.record import PartOfWhole

TREE_SEEDS = np.random.RandomState(0).randint(2**31 - 1, size=64)
MIN_LEAF = 4
PARTNERS = 3  # of each channel, in `joint_auc`: every pair would cost the square of a city's channels
MAX_FITTED = 2000  # samples, in `conditioning`

MetricFunction = Callable[[Days, Days, Days], float]


class Metric(NamedTuple):
    ideal: float  # infinite where more or less is always better, and NaN where a user has stated none
    meaning: str
    least: float = 0
    most: float = math.inf
    function: MetricFunction | None = None  # None where several metrics share their work
    unbiased: bool = False  # an estimate of a distance, which is no further from zero for falling below it

    def distance(self, values: pd.Series) -> pd.Series:
        """From the ideal, for ranking."""
        if math.isinf(self.ideal):
            return -np.sign(self.ideal) * values
        return values if self.unbiased else (values - self.ideal).abs()


def ratio(fake: float, real: float) -> float:
    return float(fake / real) if real else np.nan


def spread(train: Days, test: Days, fake: Days) -> float:
    return ratio(fake.values.std(0).mean(), test.values.std(0, ddof=1).mean())


def percentile(share: float, train: Days, test: Days, fake: Days) -> float:
    return ratio(np.quantile(fake.values, share), np.quantile(test.values, share))


def correlation(train: Days, test: Days, fake: Days) -> float:
    errors = column_correlations(fake.values) - column_correlations(test.values)
    pairs = errors[np.triu_indices(len(errors), 1)]
    return float(np.sqrt(np.mean(pairs**2))) if pairs.size else np.nan


def column_correlations(table: Float[np.ndarray, "n columns"]) -> Float[np.ndarray, "columns columns"]:
    """Pearson's, and zero for a column that never varies."""
    centred = table - table.mean(0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return scaled.T @ scaled


def forecast(train: Days, test: Days, fake: Days) -> float:
    """A linear forecast of a day's second half from its first half and its class."""
    half = test.values.shape[1] // 2
    scale = train.values.std() or 1
    classes = np.unique(test.labels)

    def inputs(days: Days) -> np.ndarray:
        return np.column_stack([days.values[:, :half] / scale, days.labels[:, None] == classes])

    def error(days: Days) -> float:
        weights = np.linalg.lstsq(inputs(days), days.values[:, half:])[0]
        misses = inputs(test) @ weights - test.values[:, half:]
        return float(np.sqrt(np.mean(misses**2)))

    return ratio(error(fake), error(train.in_classes_of(test)))


def rmse(train: Days, test: Days, fake: Days) -> float:
    """The paper's metric. A generator that has collapsed onto the mean scores 0, so real days give the right value."""
    profiles = pd.DataFrame(train.values).groupby(train.labels).mean()
    ours, theirs = (_profile_rmse(days.values, profiles.reindex(days.labels).to_numpy()) for days in (fake, test))
    return ratio(ours, theirs)


def _profile_rmse(days: np.ndarray, profiles: np.ndarray) -> float:
    """The mean over days of each day's RMSE."""
    return float(np.sqrt(np.square(days - profiles).mean(-1)).mean())


def class_rmse(days: np.ndarray, labels: np.ndarray, profiles: np.ndarray) -> dict[int, float]:
    return {int(k): _profile_rmse(days[labels == k], profiles[k]) for k in np.unique(labels)}


def real_rmse(days: Days) -> float:
    """The mean over classes, which is what the `rmse` of `epochs.csv` should come to for a faithful generator."""
    return float(np.mean(list(class_rmse(days.values, days.labels, days.profiles()).values())))


def conditioning(train: Days, test: Days, fake: Days) -> float:
    """A forest learns to read the conditions off real samples. Its R² on synthetic ones, less that on the test's."""
    if not train.conditions.shape[1]:
        return np.nan
    from sklearn.ensemble import ExtraTreesRegressor

    def features(days: Days) -> np.ndarray:
        return np.column_stack([days.values, _summaries(days.values), days.labels])

    train, scales = train.at_most(MAX_FITTED), train.conditions.std(0)
    scales = np.where(scales > 0, scales, 1)
    forest = ExtraTreesRegressor(32, min_samples_leaf=MIN_LEAF, max_features=0.3, random_state=0)
    forest.fit(features(train), np.squeeze(train.conditions / scales))

    def errors(days: Days) -> Float[np.ndarray, " k"]:
        guesses = forest.predict(features(days)).reshape(len(days), -1)
        return np.square(guesses - days.conditions / scales).mean(0)

    gains = errors(test) - errors(fake)
    return float(gains[abs(gains).argmax()])


def energy_distance(x: Float[np.ndarray, "n length"], y: Float[np.ndarray, "m length"]) -> float:
    """The unbiased estimate, so it can fall below zero."""
    return float(2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean())


def class_energies(test: Days, fake: Days) -> dict[int, float]:
    """For each class with two test days or more."""
    labels, counts = np.unique(test.labels, return_counts=True)
    return {
        int(label): energy_distance(test.values[test.labels == label], fake.values[fake.labels == label])
        for label in labels[counts > 1]
    }


def auc(train: Days, test: Days, fake: Days) -> float:
    roots = np.cbrt(_stacked(test, fake) / (train.values.std() or 1))
    features = [roots, np.diff(roots), _summaries(roots), _given(test, fake)]
    return _forest_auc(np.column_stack(features), test)


def _stacked(test: Days, fake: Days) -> Float[np.ndarray, "twice_test length"]:
    """The test days, and under them as many fakes."""
    return np.concatenate([test.values, fake.values[: len(test)]])


def _given(test: Days, fake: Days) -> Float[np.ndarray, "twice_test given"]:
    """The classes and the conditions of the `_stacked` days."""
    return np.column_stack([np.tile(test.labels, 2), np.concatenate([test.conditions, fake.conditions[: len(test)]])])


def _summaries(days: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n summaries"]:
    """Each day's level, and its roughness as far as its length allows."""
    steps = np.diff(days)
    views = [view for view in (days, abs(steps), abs(np.diff(steps))) if view.size]
    columns = [summary(view, axis=1) for view in views for summary in (np.mean, np.std, np.max)]
    return np.column_stack([*columns, days.min(1)])


def _forest_auc(features: Float[np.ndarray, "twice_n features"], test: Days) -> float:
    """How well a forest tells the first half of the rows from the second, in weeks that it was not fitted on."""
    # scikit-learn is slow to import, and `compare` needs only the table of metrics.
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GroupKFold

    weeks = test.weeks
    if not test.dated and not np.ptp(weeks):  # a fold of one group is cut into stretches, which overlap the least
        weeks = 5 * np.arange(len(test)) // len(test)
    if (count := len(np.unique(weeks))) < 2:
        return np.nan
    features = features.astype(np.float32)
    is_fake = np.repeat([0.0, 1.0], len(weeks))
    guesses = np.empty(len(features))
    for fitted, unseen in GroupKFold(min(5, count)).split(features, groups=np.tile(weeks, 2)):
        guesses[unseen] = votes(features[fitted], is_fake[fitted], features[unseen])
    return float(roc_auc_score(is_fake, guesses))


def votes(
    known: Float[np.ndarray, "n features"], is_fake: Float[np.ndarray, " n"], unseen: Float[np.ndarray, "m features"]
) -> Float[np.ndarray, " m"]:
    """What `ExtraTreesClassifier` answers for float32 features, in 40% of its time.

    Most of that class's time goes on checking and copying for each small tree, during which no other thread can run.
    On zeros and ones, a regression tree splits where a classifying one does.
    """
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    state = np.random.RandomState(0)
    tree = ExtraTreeRegressor(min_samples_leaf=MIN_LEAF, max_features="sqrt", random_state=state)
    known = np.asfortranarray(known)  # a split reads one feature of many rows
    grown = []
    with config_context(skip_parameter_validation=True):
        for seed in TREE_SEEDS:
            state.seed(seed)
            grown.append(tree.fit(known, is_fake, check_input=False).tree_)
    return np.mean([each.predict(unseen).ravel() for each in grown], axis=0)


def apart(days: Float[np.ndarray, "n side_by_side"], count: int) -> Float[np.ndarray, "pollutants n 24"]:
    """Undoes `together`."""
    return np.stack(np.split(days, count, axis=1))


def rank_correlations(days: Float[np.ndarray, "pollutants n 24"]) -> dict[str, np.ndarray]:
    """Between the pollutants, of the days' means and of their steps."""
    views = {"means": days.mean(2), "steps": np.diff(days).reshape(len(days), -1)}
    return {
        name: column_correlations(pd.DataFrame(view.T).rank().to_numpy()) for name, view in views.items() if view.size
    }


def dependence(train: Days, test: Days, fake: Days, count: int) -> list[dict[str, float]]:
    """For each of the `count` pollutants whose hours lie side by side in these days."""
    theirs, ours = (rank_correlations(apart(days.values, count)) for days in (test, fake))
    errors = np.max([abs(ours[name] - theirs[name]) for name in theirs], axis=0)
    np.fill_diagonal(errors, 0)
    joint_auc = _joint_auc(train, test, fake, count)
    return [{"dependence": float(error), "joint_auc": joint_auc} for error in errors.max(1)]


def _joint_auc(train: Days, test: Days, fake: Days, count: int) -> float:
    channels = apart(train.values, count)
    scales = channels.std(axis=(1, 2), keepdims=True)
    roots = np.cbrt(apart(_stacked(test, fake), count) / np.where(scales > 0, scales, 1))
    features = [_given(test, fake), *map(_summaries, roots)]
    for first, second in closest_pairs(channels):
        a, b = roots[first], roots[second]
        if a.shape[1] > 1:
            features += [_row_correlations(a, b), _row_correlations(np.diff(a), np.diff(b))]
        gap = a - b
        features += [gap.mean(1), gap.std(1), gap.min(1), gap.max(1)]
    return _forest_auc(np.column_stack(features), test)


def closest_pairs(channels: Float[np.ndarray, "channels n length"]) -> list[tuple[int, int]]:
    """Each channel with the PARTNERS that it is most correlated with. Of four channels, that is every pair."""
    closeness = abs(column_correlations(channels.reshape(len(channels), -1).T))
    np.fill_diagonal(closeness, -1)
    partners = np.argsort(-closeness, axis=1)[:, : min(PARTNERS, len(channels) - 1)].tolist()
    return sorted({(min(own, other), max(own, other)) for own, others in enumerate(partners) for other in others})


def _row_correlations(a: Float[np.ndarray, "n length"], b: Float[np.ndarray, "n length"]) -> Float[np.ndarray, " n"]:
    covariances = (a * b).mean(1) - a.mean(1) * b.mean(1)
    return covariances / (a.std(1) * b.std(1) + 1e-9)


def above_whole(days: Float[np.ndarray, "pollutants n 24"], pair: PartOfWhole) -> float:
    """The share of hours in which a part exceeds its whole."""
    return float((days[pair.part] > pair.factor * days[pair.whole]).mean())


# In the order of the tables. `energy` is from `class_energies`, and the three of copying are from copying.py.
METRICS = {
    "auc": Metric(0.5, "How well a classifier tells synthetic days from real ones; 1 is always", most=1, function=auc),
    "energy": Metric(
        0, "Distance between the real and synthetic distributions, in the record's unit", -math.inf, unbiased=True
    ),
    "spread": Metric(1, "Standard deviation at each hour, synthetic over real", function=spread),
    "correlation": Metric(0, "Typical error in the correlation between two hours", most=2, function=correlation),
    "p99": Metric(1, "99th percentile, synthetic over real", function=partial(percentile, 0.99)),
    "p99.9": Metric(1, "99.9th percentile, synthetic over real", function=partial(percentile, 0.999)),
    "novelty": Metric(1, "Distance to the nearest real day over that to the next, against unseen days; 0 is a copy"),
    "copied": Metric(0.05, "Share of days whose steps echo one real day more than 95% of unseen days' do", most=1),
    "copies": Metric(0, "Share of days that are a real day, exactly or nearly", most=1),
    "forecast": Metric(
        1, "Error in foreseeing a day's second half, learnt from synthetic days over real ones", function=forecast
    ),
    "rmse": Metric(1, "The paper's RMSE to the class's mean profile, over that of real days", function=rmse),
    # Of arrays with continuous conditions
    "conditioning": Metric(
        0,
        "How well the conditions can be read off a sample (R²), synthetic less real",
        -math.inf,
        function=conditioning,
    ),
    # Of dated series, from series.py and augmentation.py
    "persistence": Metric(0, "Correlation of one day's mean with the next's, synthetic less real", -2, 2),
    "midnight": Metric(1, "The step at midnight against the steps beside it, synthetic over real"),
    "spells": Metric(1, "Mean length of a run of high days, synthetic over real"),
    "augmentation": Metric(
        -math.inf, "A next-day forecaster's error with synthetic days added, over without; below 1 helps"
    ),
    # Of several pollutants, from `dependence`
    "dependence": Metric(0, "Largest error in the correlation with another pollutant", most=2),
    "joint_auc": Metric(0.5, "How well a classifier tells days by how the pollutants move together", most=1),
    # With covariates, from skill.py
    "r2": Metric(1, "Share of the hours' variance that the members' mean explains", -math.inf, 1),
    "crps": Metric(0, "Mean error of the members as a distribution (CRPS), in the record's unit"),
    "cover": Metric(0.9, "Share of measured hours inside the members' 90% range", most=1),
    "cover_day": Metric(0.9, "Share of measured daily means inside the members' 90% range", most=1),
}
SKILL = ["r2", "crps", "cover", "cover_day"]
