"""The classifier that tries to tell synthetic samples from real ones."""

import numpy as np
from jaxtyping import Float, Int
from sklearn import config_context
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold
from sklearn.tree import ExtraTreeRegressor

TREE_SEEDS = np.random.RandomState(0).randint(2**31 - 1, size=64)
MIN_LEAF = 4


def forest_auc(features: Float[np.ndarray, "twice_n features"], weeks: Int[np.ndarray, " n"]) -> float:
    """How well a forest tells the first half of the rows from the second, in weeks that it was not fitted on."""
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
    state = np.random.RandomState(0)
    tree = ExtraTreeRegressor(min_samples_leaf=MIN_LEAF, max_features="sqrt", random_state=state)
    known = np.asfortranarray(known)  # a split reads one feature of many rows
    total = np.zeros(len(unseen))
    with config_context(skip_parameter_validation=True):
        for seed in TREE_SEEDS:
            state.seed(seed)
            total += tree.fit(known, is_fake, check_input=False).tree_.predict(unseen).ravel()
    return total / len(TREE_SEEDS)
