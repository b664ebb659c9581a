"""A finished model's tables: `epochs.csv`, `rmse.csv` and `scores.csv`."""

import contextlib
from functools import partial
from typing import NamedTuple

import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.evaluation.run_results import epochs_table, rmse_table
from cgan_jax.evaluation.scores import SCORE_COLUMNS, Judge, as_table
from cgan_jax.sampling.model import Model


class Results(NamedTuple):
    epochs: pd.DataFrame
    rmse: pd.DataFrame
    scores: pd.DataFrame
    clipped: float  # the share of generated values below zero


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
    rmse, clipped = rmse_table(model)
    results = Results(epochs_table(model), rmse, _scores_table(model, known), clipped)
    for name in ("epochs", "rmse", "scores"):
        model.workdir.write_table(name, getattr(results, name))
    return results
