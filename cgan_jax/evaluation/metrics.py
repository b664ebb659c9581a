"""Every metric's name, ideal and function. docs/methods/evaluation.md explains them.

To build a metric in, write a function of `(train, test, fake)` and give it a line in METRICS, at the end of this file.
`train` and `test` are one channel of a fold's real samples, and `fake` has the test samples' classes, in their order,
once or several times over. A user's own metrics have the same form, and come in through own_metrics.py.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.spatial.distance import cdist, pdist

from cgan_jax.arrays import Arrays

TREES, MIN_LEAF, FOREST_FOLDS = 64, 4, 5
PARTNERS = 3  # of each channel, in `joint_auc`: every pair would cost the square of their number
MAX_FITTED = 2000  # samples, in `conditioning`

MetricFunction = Callable[[Arrays, Arrays, Arrays], float]
Channels = Float[np.ndarray, "n length channels"]


class Metric(NamedTuple):
    ideal: float  # infinite where more or less is always better, and NaN where a user has stated none
    meaning: str
    least: float = 0
    most: float = math.inf
    function: MetricFunction | None = None  # None where several metrics share their work
    main: bool = False  # in the default tables
    has_unit: bool = False  # that of the data, or a user's own
    unbiased: bool = False  # an estimate of a distance, which is no further from zero for falling below it

    def distance(self, values: Any) -> Any:
        """From the ideal, for ranking."""
        if math.isinf(self.ideal):
            return -np.sign(self.ideal) * values
        return values if self.unbiased else abs(values - self.ideal)


def ratio(fake: float, real: float) -> float:
    return float(fake / real) if real else np.nan


def bias(train: Arrays, test: Arrays, fake: Arrays) -> float:
    """The error of the mean, over the real mean. That is no scale for data about zero, which take their deviation."""
    low, high = np.quantile(train.values, [0.05, 0.95])
    scale = test.values.std() if low < 0 < high else abs(test.values.mean())
    return ratio(fake.values.mean() - test.values.mean(), scale)


def spread(train: Arrays, test: Arrays, fake: Arrays) -> float:
    return ratio(fake.values.std(0).mean(), test.values.std(0, ddof=1).mean())


def percentile(share: float, train: Arrays, test: Arrays, fake: Arrays) -> float:
    return ratio(np.quantile(fake.values, share), np.quantile(test.values, share))


def correlation(train: Arrays, test: Arrays, fake: Arrays) -> float:
    errors = column_correlations(fake.values) - column_correlations(test.values)
    pairs = errors[np.triu_indices(len(errors), 1)]
    return float(np.sqrt(np.mean(pairs**2))) if pairs.size else np.nan


def column_correlations(table: Float[np.ndarray, "n columns"]) -> Float[np.ndarray, "columns columns"]:
    """Pearson's, and zero for a column that never varies."""
    centred = table - table.mean(0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return scaled.T @ scaled


def rmse(train: Arrays, test: Arrays, fake: Arrays) -> float:
    """The paper's metric. A generator that has collapsed onto the mean scores 0, so the real value is right."""
    profiles = train.profiles()
    ours, theirs = (sample_rmse(each.values, profiles[each.labels]).mean() for each in (fake, test))
    return ratio(ours, theirs)


def sample_rmse(samples: Float[np.ndarray, "n length"], profiles: np.ndarray) -> Float[np.ndarray, " n"]:
    return np.sqrt(np.square(samples - profiles).mean(-1))


def energy(train: Arrays, test: Arrays, fake: Arrays) -> float:
    """The mean over the classes with two test samples or more."""
    energies = [class_energy(label, train, test, fake) for label in np.flatnonzero(test.counts > 1).tolist()]
    return float(np.mean(energies)) if energies else np.nan


def class_energy(label: int, train: Arrays, test: Arrays, fake: Arrays) -> float:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'| (Székely and Rizzo, 2013). It is unbiased, so it can fall below zero."""
    x, y = test.values[test.labels == label], fake.values[fake.labels == label]
    return float(2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean()) if len(x) > 1 else np.nan


def conditioning(train: Arrays, test: Arrays, fake: Arrays) -> float:
    """A forest learns to read the conditions off real samples. Its R² on synthetic ones, less that on the test's."""
    if not train.conditions.shape[1]:
        return np.nan
    from sklearn.ensemble import ExtraTreesRegressor

    def features(data: Arrays) -> np.ndarray:
        return np.column_stack([data.values, _summaries(data.values), data.labels])

    train, scales = train.at_most(MAX_FITTED), train.conditions.std(0)
    scales = np.where(scales > 0, scales, 1)
    forest = ExtraTreesRegressor(32, min_samples_leaf=MIN_LEAF, max_features=0.3, random_state=0)
    forest.fit(features(train), np.squeeze(train.conditions / scales))

    def errors(data: Arrays) -> Float[np.ndarray, " k"]:
        guesses = forest.predict(features(data)).reshape(len(data), -1)
        return np.square(guesses - data.conditions / scales).mean(0)

    gains = errors(test) - errors(fake)
    return float(gains[abs(gains).argmax()])


def auc(train: Arrays, test: Arrays, fake: Arrays) -> float:
    """A classifier two-sample test (Lopez-Paz and Oquab, 2017)."""
    both = test.followed_by(fake[: len(test)])
    roots = np.cbrt(both.values / (train.values.std() or 1))
    return _forest_auc([roots, np.diff(roots), _summaries(roots), both.labels, both.conditions], test.groups)


def _summaries(samples: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n summaries"]:
    """Each sample's level, and its roughness as far as its length allows."""
    steps = np.diff(samples)
    views = [view for view in (samples, abs(steps), abs(np.diff(steps))) if view.size]
    columns = [summary(view, axis=1) for view in views for summary in (np.mean, np.std, np.max)]
    return np.column_stack([*columns, samples.min(1)])


def _forest_auc(columns: list[np.ndarray], groups: np.ndarray) -> float:
    """How well a forest tells the first half of the rows from the second, in groups that it was not fitted on."""
    from sklearn.metrics import roc_auc_score  # slow to import, and `compare` needs only the table of metrics
    from sklearn.model_selection import GroupKFold

    if not np.ptp(groups):  # a fold of one group is cut into stretches, which overlap the least
        groups = FOREST_FOLDS * np.arange(len(groups)) // len(groups)
    features = np.column_stack(columns).astype(np.float32)
    is_fake = np.repeat([0.0, 1.0], len(groups))
    guesses = np.empty(len(features))
    splitter = GroupKFold(min(FOREST_FOLDS, len(np.unique(groups))))
    for fitted, unseen in splitter.split(features, groups=np.tile(groups, 2)):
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
    seeds = state.randint(2**31 - 1, size=TREES)
    tree = ExtraTreeRegressor(min_samples_leaf=MIN_LEAF, max_features="sqrt", random_state=state)
    known = np.asfortranarray(known)  # a split reads one feature of many rows
    grown = []
    with config_context(skip_parameter_validation=True):
        for seed in seeds:
            state.seed(seed)
            grown.append(tree.fit(known, is_fake, check_input=False).tree_)
    return np.mean([each.predict(unseen).ravel() for each in grown], axis=0)


# Of several channels together


def rank_correlations(samples: Channels) -> dict[str, Float[np.ndarray, "channels channels"]]:
    """Between the channels, of the samples' means and of their steps."""
    views = {"means": samples.mean(1), "steps": np.diff(samples, axis=1).reshape(-1, samples.shape[2])}
    return {
        name: column_correlations(pd.DataFrame(view).rank().to_numpy()) for name, view in views.items() if view.size
    }


def dependence(test: Arrays, fake: Arrays) -> Float[np.ndarray, " channels"]:
    theirs, ours = rank_correlations(test.samples), rank_correlations(fake.samples)
    errors = np.max([abs(ours[name] - theirs[name]) for name in theirs], axis=0)
    np.fill_diagonal(errors, 0)
    return errors.max(1)


def joint_auc(train: Arrays, test: Arrays, fake: Arrays) -> float:
    both, scales = test.followed_by(fake[: len(test)]), train.samples.std(axis=(0, 1))
    roots = np.unstack(np.cbrt(both.samples / np.where(scales > 0, scales, 1)), axis=2)
    features = [both.labels, both.conditions, *map(_summaries, roots)]
    for first, second in closest_pairs(train.samples):
        a, b = roots[first], roots[second]
        if a.shape[1] > 1:
            features += [_row_correlations(a, b), _row_correlations(np.diff(a), np.diff(b))]
        gap = a - b
        features += [gap.mean(1), gap.std(1), gap.min(1), gap.max(1)]
    return _forest_auc(features, test.groups)


def closest_pairs(samples: Channels) -> list[tuple[int, int]]:
    """Each channel with the PARTNERS that it is most correlated with. Of four channels, that is every pair."""
    count = samples.shape[2]
    closeness = abs(column_correlations(samples.reshape(-1, count)))
    np.fill_diagonal(closeness, -1)
    partners = np.argsort(-closeness, axis=1)[:, : min(PARTNERS, count - 1)].tolist()
    return sorted({(min(own, other), max(own, other)) for own, others in enumerate(partners) for other in others})


def _row_correlations(a: Float[np.ndarray, "n length"], b: Float[np.ndarray, "n length"]) -> Float[np.ndarray, " n"]:
    covariances = (a * b).mean(1) - a.mean(1) * b.mean(1)
    return covariances / (a.std(1) * b.std(1) + 1e-9)


# In the order of the tables. The three of copying are from copying.py.
METRICS = {
    "auc": Metric(0.5, "How well a classifier tells synthetic from real; 1 is always", most=1, function=auc, main=True),
    "energy": Metric(
        0,
        "Distance between the real and synthetic distributions, in the data's unit",
        least=-math.inf,
        function=energy,
        main=True,
        has_unit=True,
        unbiased=True,
    ),
    "bias": Metric(0, "Error of the mean, as a share of the real mean", -math.inf, function=bias, main=True),
    "spread": Metric(1, "Standard deviation at each position, synthetic over real", function=spread, main=True),
    "correlation": Metric(0, "Typical error in the correlation between two positions", most=2, function=correlation),
    "p99": Metric(1, "99th percentile, synthetic over real", function=partial(percentile, 0.99)),
    "p99.9": Metric(1, "99.9th percentile, synthetic over real", function=partial(percentile, 0.999)),
    "novelty": Metric(1, "Distance from the real samples, against that of unseen ones; 0 is a copy", main=True),
    "copied": Metric(0.05, "Share whose steps echo one real sample more than 95% of unseen samples' do", most=1),
    "copies": Metric(0, "Share that are a real sample, exactly or nearly", most=1),
    "rmse": Metric(1, "The paper's RMSE to the class's mean profile, synthetic over real", function=rmse),
    "conditioning": Metric(
        0,
        "How well the conditions can be read off a sample (R²), synthetic less real",
        least=-math.inf,
        function=conditioning,
        main=True,
    ),
    "dependence": Metric(0, "Largest error in the correlation with another channel", most=2),
    "joint_auc": Metric(0.5, "How well a classifier tells by how the channels move together", most=1, main=True),
}
