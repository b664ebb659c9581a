"""The one way in which anything is scored: against a fold of real samples, beside baselines fitted on the others."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cgan_jax.arrays import Arrays, overlap
from cgan_jax.config import DataConfig
from cgan_jax.evaluation.baselines import BASELINES, Baseline
from cgan_jax.evaluation.copying import Originals
from cgan_jax.evaluation.metrics import Metric, dependence, joint_auc
from cgan_jax.evaluation.scores import IDEAL, ROW_KEYS, SCORING, Row, Rubric
from cgan_jax.evaluation.verdict import ARRAYS
from cgan_jax.threads import in_threads

MIN_FAKES = 1500
MAX_TESTED, MAX_IN_SAMPLE = 4000, 1000
MIN_FOLD_SAMPLES, MIN_JOINT_SAMPLES = 15, 10

Task = Callable[[], list[Row]]  # gives some of the columns of some rows


class Entrant(NamedTuple):
    """Whose samples are scored."""

    source: str  # "synthetic", or a baseline's name
    fold: int
    run: int | None = None
    epoch: int | None = None


class Split(NamedTuple):
    train: Arrays
    test: Arrays


@dataclass(frozen=True, eq=False)
class Judge:
    """The real side. Scoring is cut into tasks, which `table` runs on every core."""

    real: Arrays  # to test on, in their folds
    learnt: Arrays  # what a generator may have learnt from: all that is not in the fold that it is judged on
    folds: int  # with one, the test samples are spread evenly over all
    held_out: bool  # no generator saw its test samples
    decimals: Sequence[int | None]  # where real samples are rounded, fakes are too, or that would give them away
    own: Mapping[str, Metric]  # the user's
    _splits: dict[int, list[Split]] = field(default_factory=dict, init=False)

    rubric: ClassVar[Rubric] = ARRAYS

    @classmethod
    def of_training(cls, data: Arrays, config: DataConfig, own: Mapping[str, Metric], **more: Any) -> Self:
        """`more` are further fields, or those that differ from an array's."""
        learnt = data if config.folds else data.in_no_fold()
        fields: dict[str, Any] = {"real": data, "held_out": config.folds > 0, "decimals": decimals_of(data)}
        return cls(learnt=learnt, folds=config.folds or 1, own=own, **fields | more)

    def table(self, tasks: Iterable[Task], known: Iterable[Row] = ()) -> pd.DataFrame:
        """The rows of `scores.csv`. The caller's thread goes on generating, while the others score."""
        rows: dict[tuple, Row] = defaultdict(dict)
        ahead = 1 + len(self.real.names)  # a run's tasks, for each thread
        self.originals, self.overlaps  # noqa: B018, since threads would each make their own
        with threadpool_limits(1, "blas"):  # every core has work of its own already
            for part in chain(known, chain.from_iterable(in_threads(operator.call, tasks, ahead))):
                rows[tuple(map(part.get, ROW_KEYS))] |= part
        return self.rubric.table(rows.values())

    # What is tested

    @cached_property
    def channels(self) -> list[Arrays]:
        return self.real.channels()

    @cached_property
    def originals(self) -> list[Originals]:
        sides = zip(self.channels, self.learnt.channels(), self.decimals, strict=True)
        return [Originals(real.followed_by(learnt), real, decimals) for real, learnt, decimals in sides]

    @cached_property
    def own_groups(self) -> list[bool]:
        """Whether each channel can spare a fold. If not, every run is tested on all of it."""
        if self.folds == 1:
            return [True] * len(self.channels)
        return [all(self.is_enough(real[real.folds == fold]) for fold in range(self.folds)) for real in self.channels]

    @cached_property
    def overlaps(self) -> bool:
        """Whether samples that are held out share their values with those that are trained on."""
        train, test = self.splits(0)[0]
        return self.held_out and self.own_groups[0] and overlap(test.samples, train.samples)

    def is_enough(self, fold: Arrays) -> bool:
        return len(fold) >= MIN_FOLD_SAMPLES

    def splits(self, fold: int) -> list[Split]:
        """For each channel."""
        if fold not in self._splits:
            self._splits[fold] = [self._split(place, fold) for place in range(len(self.channels))]
        return self._splits[fold]

    def _split(self, place: int, fold: int) -> Split:
        real, learnt = self.channels[place], self.learnt.channel(place)
        train = learnt[learnt.folds != fold]
        if self.folds == 1:
            return Split(train, real.in_classes_of(train).at_most(MAX_IN_SAMPLE))
        test = real[real.folds == fold] if self.own_groups[place] else real
        return Split(train, test.in_classes_of(train).at_most(MAX_TESTED))

    def _joint_split(self, fold: int) -> Split | None:
        """The samples that have every channel, where there are several channels and enough such samples."""
        if len(self.channels) == 1:
            return None
        train = self.learnt[self.learnt.folds != fold].complete()
        in_all = np.all([np.isin(self.real.numbers, test.numbers) for _, test in self.splits(fold)], axis=0)
        test = self.real[in_all].in_classes_of(train)
        return Split(train, test) if len(test) >= MIN_JOINT_SAMPLES else None

    def generated(self, fold: int, draw: Callable[[Arrays], np.ndarray]) -> Arrays:
        """Samples like each that is tested, from a function of the labels and conditions that are wanted."""
        tested = np.concatenate([test.numbers for _, test in self.splits(fold)])
        return _drawn_like(self.real[np.isin(self.real.numbers, tested)], draw).rounded(self.decimals)

    # The tasks

    def tasks(self, who: Entrant, pool: Arrays, searched: Arrays | None = None) -> Iterator[Task]:
        """One for each channel, and one for them together. `searched` for copies is the whole pool by default."""
        for place in range(len(self.channels)):
            yield partial(self._score_alone, who, place, pool.channel(place), (searched or pool).channel(place))
        if split := self._joint_split(who.fold):
            yield partial(self.score_together, who, split, pool.complete())

    def baseline_tasks(self, fold: int) -> Iterator[Task]:
        for name, kind in BASELINES.items():
            who, rng = Entrant(name, fold), np.random.default_rng(fold)
            for place, (train, test) in enumerate(self.splits(fold)):
                pool = _drawn_by(kind(train), test, rng).rounded([self.decimals[place]])
                yield partial(self._score_alone, who, place, pool, pool)
            if split := self._joint_split(fold):
                pool = _drawn_by(kind(split.train), split.test, rng).rounded(self.decimals)
                yield partial(self.score_together, who, split, pool)

    def heading(self, who: Entrant, place: int) -> Row:
        """What a channel's row says of how it was scored."""
        own_groups = self.own_groups[place]
        ideals = {name + IDEAL: metric.ideal for name, metric in self.own.items() if not np.isnan(metric.ideal)}
        held_out = self.held_out and own_groups and not self.overlaps
        how = {"held_out": held_out, "overlap": self.overlaps, "own_groups": own_groups, "scoring": SCORING}
        return who._asdict() | {"channel": self.real.names[place]} | how | ideals

    def _score_alone(self, who: Entrant, place: int, pool: Arrays, searched: Arrays) -> list[Row]:
        train, test = self.splits(who.fold)[place]
        row = self.heading(who, place) | self.originals[place].measure(searched)
        pair = matched(test, pool)
        return [row | self.measures(train, *pair) if pair else row]

    def measures(self, train: Arrays, test: Arrays, fake: Arrays) -> Row:
        metrics = {**self.rubric.metrics, **self.own}
        return {name: metric.function(train, test, fake) for name, metric in metrics.items() if metric.function}

    def score_together(self, who: Entrant, split: Split, pool: Arrays) -> list[Row]:
        rows = [self.heading(who, place) for place in range(len(self.channels))]
        if not (pair := matched(split.test, pool)):
            return rows
        auc = joint_auc(split.train, *pair)
        return [
            row | {"dependence": error, "joint_auc": auc} for row, error in zip(rows, dependence(*pair), strict=True)
        ]


def decimals_of(data: Arrays) -> list[int | None]:
    """For each channel, if it is rounded."""

    def fits(values: np.ndarray, digits: int) -> bool:
        return np.isclose(values.round(digits), values, rtol=1e-7, atol=0).mean() > 0.95

    return [next((digits for digits in range(4) if fits(each.values, digits)), None) for each in data.channels()]


def _drawn_by(baseline: Baseline, test: Arrays, rng: np.random.Generator) -> Arrays:
    return _drawn_like(test, lambda wanted: baseline.draw(wanted, rng))


def _drawn_like(test: Arrays, draw: Callable[[Arrays], np.ndarray]) -> Arrays:
    """The classifier's round is drawn on its own, so that nothing is repeated within it. More rounds follow."""
    more = -(-MIN_FAKES // max(len(test), 1)) - 1
    rounds = [test, test[np.tile(np.arange(len(test)), more)]] if more else [test]
    return test.followed_by(*rounds[1:]).with_samples(np.concatenate([draw(each) for each in rounds]))


def matched(test: Arrays, pool: Arrays) -> tuple[Arrays, Arrays] | None:
    """Test samples, and fakes in their classes. No fake is used twice, since a repeat would give it away."""
    stock = pool.counts
    # Where a class has too few fakes, test samples are left out at random.
    places = pd.Series(np.random.default_rng(0).permutation(len(test))).groupby(test.labels).rank()
    test = test[places.to_numpy() <= stock[test.labels]]
    if len(test) < 2:
        return None
    present = test.counts > 0
    rounds = min(-(-MIN_FAKES // len(test)), (stock[present] // test.counts[present]).min())
    labels = np.tile(test.labels, rounds)
    rows = np.empty(len(labels), int)
    for label in np.unique(labels):
        rows[labels == label] = np.flatnonzero(pool.labels == label)[: (labels == label).sum()]
    return test, pool[rows]
