"""Judge generators fold by fold, beside the baselines, and sum up with intervals."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cgan_jax.evaluation.baselines import BASELINES
from cgan_jax.evaluation.metrics import METRICS, Trial, class_energies
from cgan_jax.records.calendar import CLASSES
from cgan_jax.records.days import JUDGING_FOLDS, Days

CLASS_ENERGIES = [f"energy_{season}_{day_type}" for season, day_type in CLASSES]
SCORE_COLUMNS = ["source", "run", "epoch", "fold", "held_out", *METRICS, *CLASS_ENERGIES]
MIN_FAKES = 1500
MIN_FOLD_WEEKS = 3

Draw = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # a day for each label


class Judge:
    """Splits a record as its runs were trained on it, and scores days on each part."""

    def __init__(self, days: Days, folds: int, decimals: int, trained_on: Days | None = None) -> None:
        """With `trained_on`, the generator saw those days and no others."""
        self.days, self.folds, self.decimals, self.trained_on = days, folds, decimals, trained_on
        self.parts, scorable = folds or JUDGING_FOLDS, days[days.scorable]
        self.too_few = any(len(set(scorable.weeks[scorable.folds == k])) < MIN_FOLD_WEEKS for k in range(self.parts))
        unseen = trained_on is not None and not days.dates.isin(trained_on.dates).any()
        # Days rebuilt from neighbours were fitted on every measured week, so with them nothing is truly held out.
        self.held_out = unseen or (bool(folds) and not self.too_few and not days.rebuilt)

    def split(self, fold: int) -> tuple[Days, Days]:
        """A short campaign cannot spare a fold, so each one is then tested on all measured days."""
        days, inside = self.days, self.days.folds == fold
        train = self.trained_on or (days[~inside] if self.folds else days)
        return train, days[days.scorable & (inside | self.too_few) & np.isin(days.labels, train.labels)]

    def score(self, draw: Draw, fold: int, seed: int) -> dict[str, Any]:
        train, test = self.split(fold)
        labels = np.tile(test.labels, -(-MIN_FAKES // len(test)))
        rng = np.random.default_rng(seed)
        # The classifier's share is drawn on its own, so that a baseline repeats no day within it.
        fake = np.concatenate([draw(part, rng) for part in np.split(labels, [len(test)]) if len(part)])
        return self.measure(Trial(train, test, fake.round(self.decimals)), fold)

    def measure(self, trial: Trial, fold: int) -> dict[str, Any]:
        scores = {name: metric.measure(trial) for name, metric in METRICS.items()}
        by_class = {CLASS_ENERGIES[label]: value for label, value in class_energies(trial).items()}
        return {"fold": fold, "held_out": self.held_out} | scores | by_class

    def baselines(self, folds: Iterable[int]) -> list[dict[str, Any]]:
        return [
            {"source": name} | self.score(partial(baseline, self.split(fold)[0]), fold, fold)
            for fold in folds
            for name, baseline in BASELINES.items()
        ]


def as_table(rows: Iterable[dict]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows), columns=SCORE_COLUMNS).astype({"run": "Int64", "epoch": "Int64", "fold": int})
    return table.sort_values(["source", "run", "fold"], ascending=[False, True, True], ignore_index=True)


def summarise_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """By source and metric: the `mean` over folds, and the `margin` of its 95% interval."""
    folds = scores.groupby(["source", "fold"])[[*METRICS, *CLASS_ENERGIES]].mean().groupby("source")
    count = folds.count()
    margin = folds.std() / np.sqrt(count) * stats.t.ppf(0.975, count - 1)
    return pd.DataFrame({"mean": folds.mean().stack(), "margin": margin.stack()})
