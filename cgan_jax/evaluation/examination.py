"""All that is asked of one run on a training's folds, whether the run is the product's or another tool's."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.config import DataConfig
from cgan_jax.evaluation.baselines import BASELINES
from cgan_jax.evaluation.judge import Entry, Judge
from cgan_jax.evaluation.samples import Samples, day_numbers
from cgan_jax.evaluation.scores import Row
from cgan_jax.evaluation.series import nights
from cgan_jax.evaluation.skill import REGRESSORS, clock_predictors, predictors, regression_skill, skill
from cgan_jax.records.calendar import Calendar
from cgan_jax.records.days import Days, days_of, hour_folds
from cgan_jax.records.joint import JointRecord

MAX_SERIES_DAYS = 3653
MAX_GAP = pd.Timedelta(days=2 * 366)

Members = Float[np.ndarray, "members pollutants dates 24"]


class Output(NamedTuple):
    """What one run generated."""

    days: Sequence[Samples]  # of each pollutant
    series: Sequence[Samples]  # of each pollutant; without dates, they are not scored as series
    members: Members | None  # with covariates, over the examination's dates


class Examination:
    """`dates` are those over which series are drawn."""

    def __init__(self, data: JointRecord, config: DataConfig) -> None:
        self.data, self.config = data, config
        days = days_of(data, config)
        self.judge = Judge.of_training(data, days, config.folds)
        self.dates = series_dates(days)
        self.baselines = [*BASELINES, *REGRESSORS] if data.covariates else list(BASELINES)
        self._dated = np.asarray(data.hours.normalize().isin(self.dates))
        self._folds = hour_folds(data, config)

    def as_series(self, members: Members, dates: pd.DatetimeIndex) -> list[Samples]:
        labels, numbers = Calendar.of(self.config).labels(dates), day_numbers(dates)
        return [
            Samples.of_members([Samples(days, labels, numbers, dated=True) for days in pollutant])
            for pollutant in members.swapaxes(0, 1)
        ]

    def score(self, output: Output, fold: int, run: int, epoch: int | None) -> list[Row]:
        """A row for each pollutant, of a run that left out `fold`."""
        entries = [
            Entry(days.rounded(real.decimals), days, nights(series.in_classes_of(real.days)))
            for days, series, real in zip(output.days, output.series, self.judge.references, strict=True)
        ]
        rows = [{"source": "synthetic", "run": run, "epoch": epoch} | row for row in self.judge.score(entries, fold)]
        if self.data.covariates and output.members is not None:
            for row, record, members in zip(rows, self.data.records, output.members.swapaxes(0, 1), strict=True):
                truth = record.to_series().where(self._scored(fold))[self._dated]
                row |= skill(members, truth.to_numpy().reshape(-1, 24))
        return rows

    def baseline(self, name: str, fold: int) -> list[Row]:
        """A row for each pollutant, of one of `baselines`."""
        if name in BASELINES:
            return self.judge.baseline(name, fold)
        learnt, scored = self._folds != fold, self._scored(fold)
        return [
            {"source": name}
            | row
            | regression_skill(REGRESSORS[name], self._predictors[name], record.to_series(), learnt, scored)
            for row, record in zip(self.judge.facts(fold), self.data.records, strict=True)
        ]

    def _scored(self, fold: int) -> Bool[np.ndarray, " hours"]:
        return self._dated & (self._folds == fold)

    @cached_property
    def _predictors(self) -> dict[str, Float[np.ndarray, "hours predictors"]]:
        assert self.data.covariates
        clock = clock_predictors(Calendar.of(self.config), self.data.hours)
        return {"boosted": predictors(self.data.covariates, self.data.hours), "clock": clock}


def series_dates(pollutants: Sequence[Days]) -> pd.DatetimeIndex:
    """The latest ten years of the fullest stretch of measured days, so that a stray date cannot draw them away."""
    known = pd.Series(np.unique(np.concatenate([days.dates[days.scorable] for days in pollutants])))
    stretches = (known.diff() > MAX_GAP).cumsum()
    fullest = known[stretches == stretches.mode().iloc[-1]]
    return pd.date_range(fullest.iloc[0], fullest.iloc[-1], unit="s")[-MAX_SERIES_DAYS:]
