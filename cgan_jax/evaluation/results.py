"""A finished model's tables: `epochs.csv`, `rmse.csv` and `scores.csv`."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.evaluation.ensembles import Ensembles
from cgan_jax.evaluation.examination import Examination, Output
from cgan_jax.evaluation.parallel import Work, score_all
from cgan_jax.evaluation.run_results import epochs_table, rmse_table
from cgan_jax.evaluation.samples import Samples
from cgan_jax.evaluation.scores import SCORING, as_table, read_scores
from cgan_jax.sampling.model import Model


class Results(NamedTuple):
    epochs: pd.DataFrame
    rmse: pd.DataFrame
    scores: pd.DataFrame
    clipped: float  # the share of generated values below zero
    ensembles: Ensembles


def stored_scores(model: Model) -> pd.DataFrame:
    """The rows of `scores.csv` that are whole, and were scored as they would be today."""
    with contextlib.suppress(UserError), model.workdir.reading("scores.csv") as path:  # they can be computed again
        scores = read_scores(path)
        return scores[scores["scoring"] == SCORING]
    return as_table([])


def write_results(model: Model, known: pd.DataFrame) -> Results:
    """Write the tables. Scores in `known` that still hold are not computed again."""
    exam = Examination(model.data, model.config.data)
    ensembles = Ensembles(model, exam.dates)
    rmse, clipped = rmse_table(model)
    scores = score_all(_jobs(model, exam, ensembles, known))
    results = Results(epochs_table(model), rmse, scores, clipped, ensembles)
    for name in ("epochs", "rmse", "scores"):
        model.workdir.write_table(name, getattr(results, name))
    return results


def _jobs(model: Model, exam: Examination, ensembles: Ensembles, known: pd.DataFrame) -> Iterator[Work]:
    """Each run is judged on the fold that it left out. Its fold's baselines are scored while it generates."""
    train, judged = model.config.train, set()
    known = known.drop_duplicates(["source", "run", "fold", "pollutant"])

    def kept(wanted: pd.Series) -> Work | None:
        rows = known[wanted.fillna(False)].to_dict("records")
        return (lambda: rows) if len(rows) == len(model.records) else None

    def generated(run: int, fold: int) -> Work:
        rng, rounds = np.random.default_rng(train.seed + run), exam.judge.wanted(fold)
        days = np.concatenate([model.draw_joint(labels, rng, run) for labels in rounds], axis=1)
        pools = [Samples.undated(values, np.concatenate(rounds)) for values in days]
        series = ensembles.scored(run)
        output = Output(pools, exam.as_series(*series), series[0]) if series else Output(pools, pools, None)
        return partial(exam.score, output, fold, run, train.epochs)

    for run in model.healthy:
        fold = (train.seed + run.index) % exam.judge.parts
        for name in [] if fold in judged else exam.baselines:
            yield kept((known["source"] == name) & (known["fold"] == fold)) or partial(exam.baseline, name, fold)
        judged.add(fold)
        yield kept((known["run"] == run.index) & (known["epoch"] == train.epochs)) or generated(run.index, fold)
