"""A model's continuous series over its record's dates, drawn once for the scores and the report.

Without covariates, a run is scored on many members of one year. The runs take the years in turn, and the report puts
them together. With covariates, every run generates all dates, since its fold's weeks lie all over them.
"""

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.evaluation.examination import Members
from cgan_jax.sampling.model import Model

MEMBERS = 16
MIN_YEAR_DAYS = 300


class Ensembles:
    def __init__(self, model: Model, dates: pd.DatetimeIndex) -> None:
        self.model, self.dates = model, dates
        self.obstacle: UserError | None = None  # why the model gives no series, once that is known
        self._spans = [dates] if model.data.covariates else _years(dates)
        runs = [run.index for run in model.healthy]
        self._shown_runs = [
            [run for run in runs if self._span_of(run) == span][:MEMBERS] or runs[:1]
            for span in range(len(self._spans))
        ]
        self._shown: dict[tuple[int, int], Members] = {}

    def scored(self, run: int) -> tuple[Members, pd.DatetimeIndex] | None:
        """A run's members and their dates, whatever other runs there are. None where the model gives no series."""
        span = self._span_of(run)
        members = self._draw(span, run)
        return None if members is None else (members, self._spans[span])

    def shown(self) -> Members | None:
        """Members over all dates."""
        parts = []
        for span, runs in enumerate(self._shown_runs):
            if any((span, run) not in self._shown and self._draw(span, run) is None for run in runs):
                return None
            parts.append(np.concatenate([self._shown[span, run] for run in runs])[:MEMBERS])
        return np.concatenate(parts, axis=2)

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
