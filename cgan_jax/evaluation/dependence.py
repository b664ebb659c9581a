"""Do synthetic pollutants move together as real ones do?"""

from itertools import combinations

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.evaluation.forest import forest_auc
from cgan_jax.evaluation.likeness import Trial, summaries
from cgan_jax.evaluation.samples import column_correlations
from cgan_jax.records.joint import PartOfWhole


def by_pollutant(days: Float[np.ndarray, "n side_by_side"], count: int) -> Float[np.ndarray, "pollutants n 24"]:
    return np.stack(np.split(days, count, axis=1))


def correlations(days: Float[np.ndarray, "pollutants n 24"]) -> dict[str, Float[np.ndarray, "pollutants pollutants"]]:
    """Rank correlations between the pollutants, over days and within them."""
    views = {"daily means": days.mean(2), "hourly steps": np.diff(days).reshape(len(days), -1)}
    return {name: column_correlations(pd.DataFrame(view.T).rank().to_numpy()) for name, view in views.items()}


def dependence(trial: Trial, count: int) -> list[dict[str, float]]:
    """For each of the `count` pollutants whose days lie side by side in the trial."""
    real, fake = (correlations(by_pollutant(days.values, count)) for days in (trial.test, trial.fake))
    errors = np.max([abs(fake[name] - real[name]) for name in real], axis=0)
    np.fill_diagonal(errors, 0)
    auc = _joint_auc(trial, count)
    return [{"dependence": float(error), "joint_auc": auc} for error in errors.max(1)]


def _joint_auc(trial: Trial, count: int) -> float:
    scales = by_pollutant(trial.train.values, count).std(axis=(1, 2), keepdims=True)
    roots = np.cbrt(by_pollutant(trial.first_round(), count) / np.where(scales > 0, scales, 1))
    features = [np.tile(trial.test.labels, 2), *map(summaries, roots)]
    for a, b in combinations(roots, 2):
        gap = a - b
        features += [_row_correlations(a, b), _row_correlations(np.diff(a), np.diff(b))]
        features += [gap.mean(1), gap.std(1), gap.min(1), gap.max(1)]
    return forest_auc(np.column_stack(features), trial.test.weeks)


def _row_correlations(a: Float[np.ndarray, "n length"], b: Float[np.ndarray, "n length"]) -> Float[np.ndarray, " n"]:
    covariances = (a * b).mean(1) - a.mean(1) * b.mean(1)
    return covariances / (a.std(1) * b.std(1) + 1e-9)


def above_whole(days: Float[np.ndarray, "pollutants n 24"], pair: PartOfWhole) -> float:
    """The share of hours in which a part exceeds its whole."""
    return float((days[pair.part] > pair.factor * days[pair.whole]).mean())
