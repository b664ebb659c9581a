"""The one way in which anything is scored: `score(folds, generate)`, beside baselines fitted on the same days."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cgan_jax.air.days import JUDGING_FOLDS, NO_FOLD, Days, days_of, together
from cgan_jax.air.record import PartOfWhole, Record
from cgan_jax.arrays import Arrays
from cgan_jax.config import DataConfig
from cgan_jax.evaluation.augmentation import NextDayForecaster, at_level_of
from cgan_jax.evaluation.baselines import BASELINES, Baseline
from cgan_jax.evaluation.copying import Originals
from cgan_jax.evaluation.metrics import METRICS, Metric, above_whole, apart, class_energies, dependence
from cgan_jax.evaluation.scores import CLASS_ENERGIES, IDEAL, ROW_KEYS, SCORING, Row, as_table
from cgan_jax.evaluation.series import continuity, nights, series_dates
from cgan_jax.evaluation.skill import REGRESSORS, HeldOutHours, Members
from cgan_jax.threads import in_threads

MIN_FAKES = 1500
MAX_TEST_DAYS = 4000  # a fold of fifty years
MIN_FOLD_WEEKS, MIN_FOLD_SAMPLES = 3, 15  # the second holds without dates
MAX_ADDED_DAYS = 20_000  # to a forecaster's training
MIN_JOINT_DAYS = 10
NO_METRICS: Mapping[str, Metric] = MappingProxyType({})

Task = Callable[[], list[Row]]  # gives some of the columns of some rows


@dataclass(frozen=True)
class Reference:
    """The real side of one pollutant: the `days` to test on, and those that a generator may have `learnt` from."""

    name: str
    part_of: PartOfWhole | None
    decimals: int | None
    days: Days
    learnt: Days

    @cached_property
    def originals(self) -> Originals:
        return Originals(Days.joined([self.days, self.learnt]), self.days, self.decimals)

    @cached_property
    def nights(self) -> pd.DataFrame:
        return nights(self.days)


class Generated(NamedTuple):
    """What one run gives for one fold. The first three have an item for each pollutant."""

    days: Sequence[Days]  # those of one number were generated together
    searched: Sequence[Days]  # for copies
    series: Sequence[Days]  # dated members, or any days without dates where there are none
    members: Members | None = None  # with covariates, over the fold's `hours`
    run: int | None = None
    epoch: int | None = None
    steered: bool = False  # the series were brought to a level that all weeks gave


def score(
    folds: Sequence["Fold"], generate: Callable[["Fold"], Iterable[Generated]], known: Sequence[Row] = ()
) -> pd.DataFrame:
    """The rows of `scores.csv`. Scoring runs on every core, while the caller's thread goes on generating.

    Args:
        folds: Those to score on.
        generate: Gives the output of each run that left out a fold.
        known: Rows that still hold. They are kept, and their baselines are not fitted again.
    """
    fitted = {(row["source"], row["fold"]) for row in known}

    def tasks() -> Iterator[Task]:
        for fold in folds:
            for name in fold.baselines:
                if (name, fold.number) not in fitted:
                    yield from fold.baseline_tasks(name)
            for generated in generate(fold):
                yield from fold.run_tasks(generated)

    rows: dict[tuple, Row] = defaultdict(dict)
    ahead = 1 + max((len(fold.references) for fold in folds), default=1)  # a run's tasks, for each thread
    with threadpool_limits(1, "blas"):  # every core has work of its own already
        for part in chain.from_iterable(in_threads(operator.call, tasks(), ahead)):
            rows[tuple(map(part.get, ROW_KEYS))] |= part
    return as_table([*known, *rows.values()])


def training_folds(record: Record, config: DataConfig, own: Mapping[str, Metric] = NO_METRICS) -> list["Fold"]:
    """The folds that a training's runs left out. If they left out none, they are still judged a fold at a time."""
    pollutants, pairs = days_of(record, config), {pair.part: pair for pair in record.parts_of_wholes}
    references = []
    for place, (channel, days) in enumerate(zip(record.targets, pollutants, strict=True)):
        name, learnt = record.columns[place], days if config.folds else all_seen(days)
        references.append(Reference(name, pairs.get(place), channel.decimals, days[days.scorable], learnt))
    # Days rebuilt from neighbours were fitted on every measured week, so with them nothing is truly held out.
    held_out = config.folds > 0 and not pollutants[0].rebuilt
    hours = HeldOutHours(record, config, series_dates(pollutants)) if record.covariates else None
    count = config.folds or JUDGING_FOLDS
    return [Fold(number, count, references, held_out, own, hours=hours) for number in range(count)]


def array_folds(data: Arrays, config: DataConfig, own: Mapping[str, Metric]) -> list["Fold"]:
    """As `training_folds`. A sample's number is its row."""
    count, held_out = config.folds or JUDGING_FOLDS, config.folds > 0
    folds, references = data.folds(count), []
    for name, values in zip(channel_names(data.samples.shape[2]), np.moveaxis(data.samples, 2, 0), strict=True):
        samples = replace(Days.undated(values, data.labels, data.conditions, data.groups), folds=folds)
        learnt = samples if held_out else all_seen(samples)
        references.append(Reference(name, None, decimals_of(samples), samples, learnt))
    return [Fold(number, count, references, held_out, own, calendar=False, of_arrays=True) for number in range(count)]


def channel_names(count: int) -> list[str]:
    return ["value"] if count == 1 else [f"channel_{place}" for place in range(count)]


def all_seen(days: Days) -> Days:
    return replace(days, folds=np.full(len(days), NO_FOLD))


def decimals_of(days: Days) -> int | None:
    """Where real samples are rounded, fakes are too, or their digits alone would give them away."""
    exact = (np.isclose(days.values.round(digits), days.values, rtol=1e-7, atol=0).mean() > 0.95 for digits in range(4))
    return next((digits for digits, fits in enumerate(exact) if fits), None)


@dataclass(frozen=True)
class Fold:
    """One of `count` splits of the real days into training and test weeks. Scoring gives a row for each pollutant."""

    number: int
    count: int
    references: Sequence[Reference]
    held_out: bool  # no generator saw its test days
    own: Mapping[str, Metric]  # the user's metrics
    calendar: bool = True  # the labels are the eight classes
    of_arrays: bool = False
    hours: HeldOutHours | None = None  # with covariates

    @property
    def baselines(self) -> list[str]:
        return [*BASELINES, *REGRESSORS] if self.hours else list(BASELINES)

    @cached_property
    def splits(self) -> list[tuple[Days, Days]]:
        """Each pollutant's training and test days. A short campaign cannot spare a fold, and is tested whole."""
        splits = []
        for reference in self.references:
            days, train = reference.days, reference.learnt[reference.learnt.folds != self.number]
            test = days[days.folds == self.number] if self._has_own_weeks(days) else days
            splits.append((train, test.in_classes_of(train).at_most(MAX_TEST_DAYS)))
        return splits

    def wanted(self) -> list[Days]:
        """The days to generate ones like: one for each date that is tested, and then more rounds of them."""
        tests = Days.joined([test for _, test in self.splits])
        return _rounds(tests[np.unique(tests.numbers, return_index=True)[1]])

    def run_tasks(self, generated: Generated) -> Iterator[Task]:
        pools = self._rounded(generated.days)
        return self._tasks("synthetic", generated._replace(days=pools), together(pools))

    def baseline_tasks(self, name: str) -> Iterator[Task]:
        if name in REGRESSORS:
            return (partial(self._score_regressor, name, place) for place in range(len(self.references)))
        rng = np.random.default_rng(self.number)

        def pool_for(baseline: Baseline, test: Days) -> Days:
            rounds = _rounds(test)  # the classifier's is drawn on its own, so that no day is repeated within it
            wanted = Days.joined(rounds)
            values = np.concatenate([baseline.draw(each, rng) for each in rounds])
            return Days.undated(values, wanted.labels, wanted.conditions)

        pools, series, joint_pool = [], [], None
        for reference, (train, test) in zip(self.references, self.splits, strict=True):
            baseline = BASELINES[name](train)
            pools.append(pool_for(baseline, test).rounded(reference.decimals))
            days = reference.days.in_classes_of(train)[-MAX_TEST_DAYS:]
            series.append(replace(days, values=baseline.draw(days, rng)).rounded(reference.decimals))
        if self._joint_split:
            train, test = self._joint_split
            pool = pool_for(BASELINES[name](train), test)
            pollutants = [replace(pool, values=values) for values in apart(pool.values, len(self.references))]
            joint_pool = together(self._rounded(pollutants))
        return self._tasks(name, Generated(pools, pools, series), joint_pool)

    def _tasks(self, source: str, generated: Generated, joint_pool: Days | None) -> Iterator[Task]:
        """A task for each pollutant, so that even a single run keeps every core busy, and one for them together."""
        which = {"run": generated.run, "epoch": generated.epoch}
        headings = [self._heading(source, reference) | which for reference in self.references]
        for place, heading in enumerate(headings):
            yield partial(self._score_alone, heading, generated, place)
        if joint_pool and self._joint_split:
            yield partial(self._score_together, headings, *self._joint_split, joint_pool)

    def _score_regressor(self, name: str, place: int) -> list[Row]:
        assert self.hours
        return [self._heading(name, self.references[place]) | self.hours.score_baseline(name, place, self.number)]

    def _score_alone(self, heading: Row, generated: Generated, place: int) -> list[Row]:
        reference, (train, test) = self.references[place], self.splits[place]
        row = heading | reference.originals.measure(generated.searched[place])
        if (series := generated.series[place]).dated and test.dated:
            real_nights = reference.nights[reference.nights.index.isin(test.numbers)]
            row |= continuity(real_nights, nights(series.in_classes_of(reference.days)))
            if row["held_out"] and train.dated:  # in sample, copies of the test days would pass for help
                added = series.in_classes_of(train)[:MAX_ADDED_DAYS]
                added = at_level_of(train, added) if generated.steered else added
                row["augmentation"] = self._forecasters[place].augmentation(added)
        if pair := matched(test, generated.days[place]):
            row |= self._single_days(train, *pair)
        if self.hours and generated.members is not None:
            row |= self.hours.score(generated.members, place, self.number)
        return [row]

    def _score_together(self, headings: Sequence[Row], train: Days, test: Days, pool: Days) -> list[Row]:
        if not (pair := matched(test, pool)):
            return []
        parts = zip(headings, dependence(train, *pair, len(headings)), self._orders(pool), strict=True)
        return [heading | links | order for heading, links, order in parts]

    def _heading(self, source: str, reference: Reference) -> Row:
        """What a pollutant's row says of how it was scored."""
        own_weeks = self._has_own_weeks(reference.days)
        ideals = {name + IDEAL: metric.ideal for name, metric in self.own.items() if not np.isnan(metric.ideal)}
        row = {"source": source, "fold": self.number, "pollutant": reference.name, "scoring": SCORING} | ideals
        return row | {"held_out": self.held_out and own_weeks, "own_weeks": own_weeks, "of_arrays": self.of_arrays}

    def _single_days(self, train: Days, test: Days, fake: Days) -> Row:
        metrics = METRICS | dict(self.own)
        row = {name: metric.function(train, test, fake) for name, metric in metrics.items() if metric.function}
        energies = class_energies(test, fake)
        if self.calendar:
            row |= {CLASS_ENERGIES[label]: energy for label, energy in energies.items()}
        return row | {"energy": np.mean(list(energies.values()) or np.nan)}

    def _orders(self, joint_pool: Days) -> list[Row]:
        """How often each known part exceeds its whole."""
        if not any(reference.part_of for reference in self.references):
            return [{} for _ in self.references]
        real_days = together([reference.days for reference in self.references])
        real, fake = (apart(days.values, len(self.references)) for days in (real_days, joint_pool))

        def order(pair: PartOfWhole) -> Row:
            whole = self.references[pair.whole].name
            return {"under": whole, "above": above_whole(fake, pair), "real_above": above_whole(real, pair)}

        return [order(reference.part_of) if reference.part_of else {} for reference in self.references]

    @cached_property
    def _forecasters(self) -> list[NextDayForecaster]:
        return [NextDayForecaster(train, test) for train, test in self.splits]

    @cached_property
    def _joint_split(self) -> tuple[Days, Days] | None:
        """The days that have every pollutant, where there are several pollutants and enough such days."""
        if len(self.references) == 1:
            return None
        train, test = (together(days) for days in zip(*self.splits, strict=True))
        test = test.in_classes_of(train)
        return (train, test) if len(test) >= MIN_JOINT_DAYS else None

    def _has_own_weeks(self, days: Days) -> bool:
        if not days.dated:  # a user's groups may be few and large
            return all((days.folds == fold).sum() >= MIN_FOLD_SAMPLES for fold in range(self.count))
        return all(len(np.unique(days.weeks[days.folds == fold])) >= MIN_FOLD_WEEKS for fold in range(self.count))

    def _rounded(self, pollutants: Sequence[Days]) -> list[Days]:
        """As the record is, or their digits alone would give them away."""
        return [days.rounded(real.decimals) for days, real in zip(pollutants, self.references, strict=True)]


def _rounds(days: Days) -> list[Days]:
    more = -(-MIN_FAKES // max(len(days), 1)) - 1
    return [days, days[np.tile(np.arange(len(days)), more)]] if more else [days]


def matched(test: Days, pool: Days) -> tuple[Days, Days] | None:
    """Test days, and fakes in their classes. No fake is used twice, since a repeat would give it away."""
    stock = pd.Series(pool.labels).value_counts()
    # Where a class has too few fakes, test days are left out at random.
    places = pd.Series(np.random.default_rng(0).permutation(len(test))).groupby(test.labels).rank()
    test = test[places.to_numpy() <= stock.reindex(test.labels, fill_value=0).to_numpy()]
    if len(test) < 2:
        return None
    rounds = min(-(-MIN_FAKES // len(test)), int((stock // pd.Series(test.labels).value_counts()).min()))
    labels = np.tile(test.labels, rounds)
    rows = np.empty(len(labels), int)
    for label in np.unique(labels):
        rows[labels == label] = np.flatnonzero(pool.labels == label)[: (labels == label).sum()]
    return test, pool[rows]
