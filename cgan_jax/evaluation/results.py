"""A finished model's tables: `epochs.csv`, `rmse.csv` and `scores.csv`."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import CLASSES
from cgan_jax.air.days import Days
from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation.metrics import Metric, class_rmse
from cgan_jax.evaluation.scores import IDEAL, ROW_KEYS, SCORING, as_table, as_written, own_metrics_in, read_scores
from cgan_jax.evaluation.scoring import NO_METRICS, Fold, Generated, array_folds, score, training_folds
from cgan_jax.evaluation.series import series_dates
from cgan_jax.evaluation.skill import Members
from cgan_jax.methods.run import TrainedRun
from cgan_jax.threads import in_threads
from cgan_jax.training.arrays import ArrayModel
from cgan_jax.training.model import TrainedModel
from cgan_jax.training.runs import StoredRuns

MEMBERS = 16
MIN_YEAR_DAYS = 300
RMSE_DAYS = 1000  # of each class, from each run
RMSE_COLUMNS = ["run", "season", "day_type", "rmse", "real_rmse"]
log = logging.getLogger("cgan_jax")


class Results(NamedTuple):
    epochs: pd.DataFrame
    rmse: pd.DataFrame
    scores: pd.DataFrame
    clipped: float  # the share of generated values below zero
    ensembles: "Ensembles | None"  # arrays have no series


def stored_scores(model: StoredRuns) -> pd.DataFrame:
    """The rows of `scores.csv` that are whole, and were scored as they would be today."""
    with contextlib.suppress(UserError), model.workdir.reading("scores.csv") as path:  # they can be computed again
        scores = read_scores(path)
        return scores[scores["scoring"] == SCORING]
    return as_table([])


def write_results(
    model: TrainedModel | ArrayModel, known: pd.DataFrame, own: Mapping[str, Metric] = NO_METRICS
) -> Results:
    """Write the tables. Scores in `known` that still hold are not computed again. `own` are the user's metrics."""
    if isinstance(model, ArrayModel):
        ensembles, rmse, clipped = None, pd.DataFrame(columns=RMSE_COLUMNS), 0.0
        folds = array_folds(model.data, model.config.data, own)
        scores = _score_runs(model, folds, partial(_generated_samples, model), known)
    else:
        ensembles, (rmse, clipped) = Ensembles(model), _rmse_table(model)
        folds = training_folds(model.record, model.config.data, own)
        scores = _score_runs(model, folds, partial(_generated_days, model, ensembles), known)
        model.workdir.write_table("rmse", rmse)
    scores = _with_earlier_metrics(scores, stored_scores(model))
    model.workdir.write_table("epochs", model.history)
    model.workdir.write_table("scores", as_written(scores))
    return Results(model.history, rmse, scores, clipped, ensembles)


def _with_earlier_metrics(scores: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """A user's metrics that were not given again keep their values, as long as the runs are the same."""
    names = [name for name in own_metrics_in(stored) if name not in scores]
    if not names:
        return scores
    columns = [name for name in stored if name.removesuffix(IDEAL) in names]
    earlier = stored.drop_duplicates(ROW_KEYS)[[*ROW_KEYS, *columns]]
    joined = scores.merge(earlier, how="left", on=ROW_KEYS, indicator="-found")
    if (joined.pop("-found") == "both").all():
        return joined
    log.warning("The runs have changed, so scores.csv loses your metrics %s. Give them again.", listing(names))
    return scores


def _score_runs(
    model: StoredRuns, folds: Sequence[Fold], generated: Callable[[Fold, int], Generated], known: pd.DataFrame
) -> pd.DataFrame:
    """Each healthy run is judged on the fold that it left out."""
    train = model.config.train
    fold_of = {run.index: (train.seed + run.index) % len(folds) for run in model.healthy}

    if folds[0].own:  # a user's function may have changed since it last scored
        known = as_table([])
    known = known[list(as_table([]))].drop_duplicates(["source", "run", "fold", "pollutant"])
    is_run = known["run"].isin(fold_of) & known["epoch"].isin([train.epochs])
    is_baseline = known["source"].isin(folds[0].baselines) & known["fold"].isin(fold_of.values())
    groups = known[is_run | is_baseline].groupby(["source", "run", "fold"], dropna=False)
    kept = groups.filter(lambda rows: len(rows) == len(folds[0].references))

    def generate(fold: Fold) -> Iterator[Generated]:
        for run, number in fold_of.items():
            if number == fold.number and not kept["run"].isin([run]).any():
                yield generated(fold, run)._replace(run=run, epoch=train.epochs)

    return score([fold for fold in folds if fold.number in fold_of.values()], generate, kept.to_dict("records"))


def _generated_days(model: TrainedModel, ensembles: "Ensembles", fold: Fold, run: int) -> Generated:
    rng, rounds = np.random.default_rng(model.config.train.seed + run), [each.labels for each in fold.wanted()]
    drawn = np.concatenate([model.draw_joint(labels, rng, run) for labels in rounds], axis=1)
    days = series = [Days.undated(values, np.concatenate(rounds)) for values in drawn]
    members, dates = ensembles.scored(run)
    if members is not None:
        first = Days.on(dates, members[0, 0], model.calendar)
        series = [Days.of_members([replace(first, values=each) for each in own]) for own in members.swapaxes(0, 1)]
    return Generated(days, days, series, members, steered=True)


def _generated_samples(model: ArrayModel, fold: Fold, run: int) -> Generated:
    rng, rounds = np.random.default_rng(model.config.train.seed + run), fold.wanted()
    drawn = np.concatenate([model.draw_like(each.numbers, rng, run) for each in rounds])
    asked = Days.joined(rounds)
    samples = [Days.undated(values, asked.labels, asked.conditions) for values in np.moveaxis(drawn, 2, 0)]
    return Generated(samples, samples, samples)


def _rmse_table(model: TrainedModel) -> tuple[pd.DataFrame, float]:
    """The paper's metric by run and class, for a method that follows it; and the share of values that were clipped."""
    days, floor = model.days, model.climatology.floors[0]
    labels, profiles = np.repeat(np.unique(days.labels), RMSE_DAYS), days.profiles()
    real = class_rmse(days.values, days.labels, profiles)

    def measure(run: TrainedRun) -> tuple[list[tuple], float]:
        raw = model.sampler(run.index).days(labels, np.random.default_rng(model.config.train.seed + run.index))[0]
        by_class = class_rmse(np.maximum(raw, floor), labels, profiles)
        return [(run.index, *CLASSES[k], value, real[k]) for k, value in by_class.items()], (raw < floor).mean()

    measured = list(in_threads(measure, [run for run in model.healthy if "rmse" in run.figures]))
    table = pd.DataFrame([row for rows, _ in measured for row in rows], columns=RMSE_COLUMNS)
    return table, float(np.mean([clipped for _, clipped in measured] or 0))


class Ensembles:
    """A model's continuous series over its record's dates, drawn once for the scores and the report.

    Without covariates, a run is scored on many members of one year. The runs take the years in turn, and the report
    puts them together. With covariates, every run generates all dates, since its fold's weeks lie all over them.
    """

    def __init__(self, model: TrainedModel) -> None:
        self.model, self.dates = model, series_dates(model.days_of)
        self.obstacle: UserError | None = None  # why the model gives no series, once that is known
        self._spans = [self.dates] if model.record.covariates else _years(self.dates)
        runs = [run.index for run in model.healthy]
        self._shown_runs = [
            [run for run in runs if self._span_of(run) == span][:MEMBERS] or runs[:1]
            for span in range(len(self._spans))
        ]
        self._shown: dict[tuple[int, int], Members] = {}

    def scored(self, run: int) -> tuple[Members | None, pd.DatetimeIndex]:
        """A run's members and their dates, whatever other runs there are. None where the model gives no series."""
        span = self._span_of(run)
        return self._draw(span, run), self._spans[span]

    @cached_property
    def shown(self) -> Members | None:
        """Members over all dates."""
        years = [[(span, run) for run in runs] for span, runs in enumerate(self._shown_runs)]
        lacking = [part for parts in years for part in parts if part not in self._shown]
        if any(members is None for members in in_threads(lambda part: self._draw(*part), lacking)):
            return None
        return np.concatenate([np.concatenate([self._shown[part] for part in parts])[:MEMBERS] for parts in years], 2)

    def _span_of(self, run: int) -> int:
        return (self.model.config.train.seed + run) % len(self._spans)

    def _draw(self, span: int, run: int) -> Members | None:
        seed = (self.model.config.train.seed + run) * len(self._spans) + span
        try:
            members = np.stack(list(self.model.years(self._spans[span], MEMBERS, None, seed, run)))
        except UserError as error:
            self.obstacle = error
            return None
        if run in (runs := self._shown_runs[span]):
            self._shown[span, run] = members[: -(-MEMBERS // len(runs))].copy()
        return members


def _years(dates: pd.DatetimeIndex) -> list[pd.DatetimeIndex]:
    """Calendar years. A short one at either end goes with its neighbour."""
    counts = dates.year.value_counts()
    whole = counts.index[counts >= MIN_YEAR_DAYS]
    if whole.empty:
        return [dates]
    years = np.clip(dates.year.to_numpy(), whole.min(), whole.max())
    return [dates[years == year] for year in np.unique(years)]
