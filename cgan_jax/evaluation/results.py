"""A finished model's tables: `epochs.csv`, `rmse.csv` and `scores.csv`."""

import contextlib
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.evaluation.rmse import class_rmse
from cgan_jax.evaluation.scores import SCORE_COLUMNS, Judge, as_table
from cgan_jax.records.calendar import CLASSES
from cgan_jax.sampling.model import Model
from cgan_jax.training.trainer import HISTORY

RMSE_DAYS = 1000  # of each class, from each run


class Results(NamedTuple):
    epochs: pd.DataFrame
    rmse: pd.DataFrame
    scores: pd.DataFrame
    clipped: float  # the share of generated values below zero


def epochs_table(model: Model) -> pd.DataFrame:
    tables = {run.index: pd.DataFrame(run.history, range(1, len(run.history) + 1), HISTORY) for run in model.runs}
    return pd.concat(tables, names=["run", "epoch"]).reset_index()


def _rmse_table(model: Model) -> tuple[pd.DataFrame, float]:
    days, floor, rows, clipped = model.days, model.record.floor, [], []
    labels, profiles = np.repeat(np.unique(days.labels), RMSE_DAYS), days.profiles()
    real = class_rmse(days.values, days.labels, profiles)
    for run in model.healthy:
        raw = run.draw(labels, np.random.default_rng(model.config.train.seed + run.index))
        clipped.append((raw < floor).mean())
        for label, value in class_rmse(np.maximum(raw, floor), labels, profiles).items():
            rows.append((run.index, *CLASSES[label], value, real[label]))
    return pd.DataFrame(rows, columns=["run", "season", "day_type", "rmse", "real_rmse"]), float(np.mean(clipped or 0))


def _scores_table(model: Model, known: pd.DataFrame) -> pd.DataFrame:
    """Each run is judged on the fold that it left out. Rows in `known` that still hold are not computed again."""
    judge, train = Judge(model.days, model.config.data.folds, model.record.decimals), model.config.train
    current = known["run"].isin([run.index for run in model.healthy]) & (known["epoch"] == train.epochs)
    rows = known[current.fillna(False) | (known["source"] != "synthetic")].to_dict("records")
    for run in model.healthy:
        if run.index not in set(known["run"][current.fillna(False)]):
            seed = train.seed + run.index
            scores = judge.score(partial(model.draw, run=run.index), seed % judge.parts, seed)
            rows.append({"source": "synthetic", "run": run.index, "epoch": train.epochs} | scores)
    judged = {row["fold"] for row in rows if row["source"] != "synthetic"}
    return as_table(rows + judge.baselines(sorted({row["fold"] for row in rows} - judged)))


def stored_scores(model: Model) -> pd.DataFrame:
    with contextlib.suppress(UserError, ValueError):  # they can be computed again
        return as_table(model.workdir.read_table("scores", SCORE_COLUMNS).to_dict("records"))
    return as_table([])


def write_results(model: Model, known: pd.DataFrame) -> Results:
    rmse, clipped = _rmse_table(model)
    results = Results(epochs_table(model), rmse, _scores_table(model, known), clipped)
    for name in ("epochs", "rmse", "scores"):
        model.workdir.write_table(name, getattr(results, name))
    return results
