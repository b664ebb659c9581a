"""Do synthetic pollutants move together as real ones do?"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.evaluation.forest import forest_auc
from cgan_jax.evaluation.likeness import Trial, summaries
from cgan_jax.evaluation.samples import column_correlations

KEPT_ORDER = 0.1  # the most hours in which the record may break an order, and still be said to keep it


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


def orders(
    real: Float[np.ndarray, "pollutants n 24"],
    fake: Float[np.ndarray, "pollutants m 24"],
    units: Mapping[str, str | None],
) -> list[dict[str, Any]]:
    """For each pollutant: the nearest one that it stays `under`, and the shares of hours in which it does not."""
    names, found = list(units), []
    for own, name in enumerate(names):
        breaks = (real[own] > real).mean(axis=(1, 2))
        ceilings = [
            other
            for other in range(len(names))
            if units[names[other]] == units[name]
            and breaks[other] <= KEPT_ORDER
            and real[other].mean() > real[own].mean()
        ]
        if ceilings:
            other = min(ceilings, key=lambda k: real[k].mean())
            found.append(
                {"under": names[other], "above": (fake[own] > fake[other]).mean(), "real_above": breaks[other]}
            )
        else:
            found.append({})
    return found
