"""What sampling takes from the real record. Each fact is worked out once, for all runs."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.config import Config
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.channel import by_day
from cgan_jax.data.days import Days, days_of, held_out_fold
from cgan_jax.data.record import Record
from cgan_jax.methods.hourly.dates import Span
from cgan_jax.methods.hourly.examples import record_span
from cgan_jax.sampling.chain import Chain
from cgan_jax.sampling.levels import Levels


class Facts:
    def __init__(self, record: Record, config: Config) -> None:
        self.record, self.config, self.calendar = record, config, Calendar.of(config.data)

    @cached_property
    def days(self) -> tuple[Days, ...]:
        return days_of(self.record, self.config.data)

    @cached_property
    def span(self) -> Span:
        """The record's dates, less stray rows in other years."""
        return record_span(self.record)

    @cached_property
    def learnt(self) -> np.ndarray:
        """For each class, whether every pollutant had days enough."""
        return np.all([days.counts > 0 for days in self.days], axis=0)

    @cached_property
    def shares(self) -> Float[np.ndarray, " classes"]:
        """Each learnt class's share of the calendar; zero for the others."""
        return self.calendar.shares() * self.learnt

    @cached_property
    def floors(self) -> list[float]:
        return [channel.floor for channel in self.record.targets]

    @cached_property
    def levels(self) -> list[Levels]:
        means = [float(np.average(days.profiles().mean(1), weights=self.shares)) for days in self.days]
        return list(map(Levels.of, self.record.targets, means))

    @cached_property
    def correlation(self) -> Float[np.ndarray, "pollutants pollutants"]:
        """Of the pollutants' daily means, less their classes'."""
        means = pd.concat([by_day(channel.values).mean(axis=1) for channel in self.record.targets], axis=1)
        anomalies = means - means.groupby(self.calendar.labels(means.index)).transform("mean")
        return anomalies.corr().fillna(0).to_numpy()

    def chain(self, runs: Iterable[int]) -> Chain:
        """Fitted on the days that any of these runs trained on, so that a run's series never saw its test weeks."""
        days, levels = self.days[0], self.levels[0]
        held_out = [held_out_fold(self.config.data, self.config.train.seed + run) for run in runs]
        days = days[np.any([days.folds != fold for fold in held_out], axis=0)]
        return Chain.fit(days, days.dates.year.map({year: levels.at(year) for year in set(days.dates.year)}).to_numpy())
