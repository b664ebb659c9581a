"""Judge any generator's days on one fold of the real ones, beside the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from cgan_jax.evaluation.baselines import BASELINES
from cgan_jax.evaluation.copying import Originals
from cgan_jax.evaluation.dependence import above_whole, by_pollutant, dependence
from cgan_jax.evaluation.likeness import Trial, class_energies, likeness
from cgan_jax.evaluation.samples import Samples, together
from cgan_jax.evaluation.scores import CLASS_ENERGIES, SCORING, Row
from cgan_jax.evaluation.series import continuity, nights
from cgan_jax.records.days import JUDGING_FOLDS, Days
from cgan_jax.records.joint import JointRecord, PartOfWhole

MIN_FAKES = 1500
MAX_TEST_DAYS = 4000  # a fold of fifty years
MIN_FOLD_WEEKS = 3
MIN_JOINT_DAYS = 10
NEVER = -1  # the fold of a day that every generator may have seen


@dataclass(frozen=True)
class Reference:
    """The real side of one pollutant: the `days` to test on, and those that a generator may have `learnt` from."""

    name: str
    part_of: PartOfWhole | None
    decimals: int | None
    days: Samples
    folds: Int[np.ndarray, " days"]
    learnt: Samples
    learnt_folds: Int[np.ndarray, " learnt"]

    @cached_property
    def originals(self) -> Originals:
        return Originals(Samples.joined([self.days, self.learnt]), self.days, self.decimals)

    @cached_property
    def nights(self) -> pd.DataFrame:
        return nights(self.days)


class Entry(NamedTuple):
    """What a generator gives of one pollutant."""

    pool: Samples  # each test day takes the first unused ones of its class
    searched: Samples  # for copies
    nights: pd.DataFrame


class Judge:
    """Splits the real days into `parts`, and scores a generator on each."""

    def __init__(self, references: Sequence[Reference], parts: int, held_out: bool, calendar: bool = True) -> None:
        """`held_out` says that no generator saw its test days; `calendar`, that labels are the eight classes."""
        self.references, self.parts, self.calendar = references, parts, calendar
        weeks = [len(np.unique(each.days.weeks[each.folds == fold])) for each in references for fold in range(parts)]
        self._own_weeks = np.reshape(weeks, (-1, parts)).min(1) >= MIN_FOLD_WEEKS
        self._held_out = held_out

    @classmethod
    def of_training(cls, data: JointRecord, days_of: Sequence[Days], folds: int) -> "Judge":
        """With the folds that a training's runs left out. With `folds` of 0 they left out none."""
        references, pairs = [], {pair.part: pair for pair in data.parts_of_wholes}
        for place, (record, days) in enumerate(zip(data.records, days_of, strict=True)):
            tested = days[days.scorable]
            learnt_folds = days.folds if folds else np.full(len(days), NEVER)
            parts = Samples.of_days(tested), tested.folds, Samples.of_days(days), learnt_folds
            references.append(Reference(record.column, pairs.get(place), record.decimals, *parts))
        # Days rebuilt from neighbours were fitted on every measured week, so with them nothing is truly held out.
        return cls(references, folds or JUDGING_FOLDS, held_out=folds > 0 and not days_of[0].rebuilt)

    def splits(self, fold: int) -> list[tuple[Samples, Samples]]:
        """Each pollutant's training and test days. A short campaign cannot spare a fold, and is tested whole."""
        splits = []
        for reference, own_weeks in zip(self.references, self._own_weeks, strict=True):
            train = reference.learnt[reference.learnt_folds != fold]
            test = reference.days[reference.folds == fold] if own_weeks else reference.days
            splits.append((train, test.in_classes_of(train).at_most(MAX_TEST_DAYS)))
        return splits

    def wanted(self, fold: int) -> list[Int[np.ndarray, " n"]]:
        """The classes of the days to generate: a day for each date that is tested, and then more rounds of them."""
        tests = [test for _, test in self.splits(fold)]
        _, firsts = np.unique(np.concatenate([test.numbers for test in tests]), return_index=True)
        return _rounds(np.concatenate([test.labels for test in tests])[firsts])

    def score(self, entries: Sequence[Entry], fold: int) -> list[Row]:
        """A row for each pollutant. Days of the same number in the entries' pools were generated together."""
        return self._rows(entries, together([entry.pool for entry in entries]), fold)

    def baseline(self, name: str, fold: int) -> list[Row]:
        """The rows of one of BASELINES, fitted on the fold's training days."""
        rng, splits, entries = np.random.default_rng(fold), self.splits(fold), []

        def pool_for(train: Samples, test: Samples) -> Samples:
            # The classifier's round is drawn on its own, so that no day is repeated within it.
            rounds = _rounds(test.labels)
            values = np.concatenate([BASELINES[name](train, labels, rng) for labels in rounds])
            return Samples.undated(values, np.concatenate(rounds))

        for reference, (train, test) in zip(self.references, splits, strict=True):
            pool = pool_for(train, test).rounded(reference.decimals)
            dates = reference.days.in_classes_of(train)[-MAX_TEST_DAYS:]
            series = replace(dates, values=BASELINES[name](train, dates.labels, rng)).rounded(reference.decimals)
            entries.append(Entry(pool, pool, nights(series)))
        joint = self._joint_split(fold)
        joint_pool = self._rounded_together(pool_for(*joint)) if joint else None
        return [{"source": name} | row for row in self._rows(entries, joint_pool, fold)]

    def facts(self, fold: int) -> list[Row]:
        """What every row of a fold and pollutant says of how it was scored."""
        return [
            {"fold": fold, "pollutant": reference.name, "scoring": SCORING}
            | {"held_out": self._held_out and own_weeks, "own_weeks": own_weeks}
            for reference, own_weeks in zip(self.references, self._own_weeks.tolist(), strict=True)
        ]

    def _rows(self, entries: Sequence[Entry], joint_pool: Samples | None, fold: int) -> list[Row]:
        rows = self.facts(fold)
        for row, reference, (train, test), entry in zip(rows, self.references, self.splits(fold), entries, strict=True):
            row |= reference.originals.measure(entry.searched)
            row |= continuity(reference.nights[reference.nights.index.isin(test.numbers)], entry.nights)
            if trial := matched(train, test, entry.pool):
                row |= likeness(trial) | self._energies(trial)
        if joint_pool and (joint := self._joint_split(fold)) and (trial := matched(*joint, joint_pool)):
            count = len(self.references)
            real = by_pollutant(together([reference.days for reference in self.references]).values, count)
            fake = by_pollutant(joint_pool.values, count)
            for row, reference, moves in zip(rows, self.references, dependence(trial, count), strict=True):
                row |= moves
                if pair := reference.part_of:
                    row["under"] = self.references[pair.whole].name
                    row |= {"above": above_whole(fake, pair), "real_above": above_whole(real, pair)}
        return rows

    def _energies(self, trial: Trial) -> Row:
        by_class = class_energies(trial)
        named = {CLASS_ENERGIES[label]: value for label, value in by_class.items()} if self.calendar else {}
        return named | {"energy": np.mean(list(by_class.values()) or np.nan)}

    def _joint_split(self, fold: int) -> tuple[Samples, Samples] | None:
        """The days that have every pollutant, where there are several pollutants and enough such days."""
        if len(self.references) == 1:
            return None
        train, test = (together(days) for days in zip(*self.splits(fold), strict=True))
        test = test.in_classes_of(train)
        return (train, test) if len(test) >= MIN_JOINT_DAYS else None

    def _rounded_together(self, pool: Samples) -> Samples:
        parts = zip(by_pollutant(pool.values, len(self.references)), self.references, strict=True)
        return together([replace(pool, values=values).rounded(reference.decimals) for values, reference in parts])


def _rounds(labels: Int[np.ndarray, " n"]) -> list[Int[np.ndarray, " m"]]:
    more = -(-MIN_FAKES // max(len(labels), 1)) - 1
    return [labels, np.tile(labels, more)] if more else [labels]


def matched(train: Samples, test: Samples, pool: Samples) -> Trial | None:
    """Fakes in the test days' classes. None is used twice, since a repeat would give it away."""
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
    return Trial(train, test, pool[rows])
