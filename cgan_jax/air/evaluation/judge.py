"""What days are scored by besides the engine's metrics: their series, their classes, their parts and their weather."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import CLASSES
from cgan_jax.air.days import Days, scorable
from cgan_jax.air.evaluation.series import MIN_YEAR_DAYS, continuity, nights, series_dates, years_in
from cgan_jax.air.evaluation.skill import REGRESSORS, HeldOutHours, Members
from cgan_jax.air.record import PartOfWhole
from cgan_jax.air.years.chain import Chain, Draw
from cgan_jax.air.years.climatology import Climatology
from cgan_jax.arrays import Arrays
from cgan_jax.errors import UserError
from cgan_jax.evaluation.baselines import BASELINES, Baseline
from cgan_jax.evaluation.judge import MAX_TESTED, Entrant, Judge, Split, Task
from cgan_jax.evaluation.metrics import METRICS, Metric, class_energy
from cgan_jax.evaluation.outside import MIN_FOLD_GROUPS
from cgan_jax.evaluation.scores import Remark, Row, Rubric, Summary
from cgan_jax.evaluation.verdict import ARRAYS, ORIGINAL, Support, within

MAX_EXTRA_BREAKS = 0.05  # the share of hours, beyond the record's own, in which a part may exceed its whole
CHAINED_DAYS = 7  # a week of each month: in 16 lanes, still several times as many nights as a fold has
MIN_GAIN = 0.05  # in R², over the clock's: a daily profile explains much, and needs no covariate


def _keeps_order(scores: Summary) -> Support:
    extra = (scores.ours["above"] - scores.ours["real_above"]).mean()
    return Support.OUTSIDE if extra > MAX_EXTRA_BREAKS else Support.INSIDE


DAYS = Rubric(
    METRICS
    | {
        "persistence": Metric(0, "Correlation of one day's mean with the next's, synthetic less real", -2, 2),
        "midnight": Metric(1, "The step at midnight against the steps beside it, synthetic over real"),
        "spells": Metric(1, "Mean length of a run of high days, synthetic over real"),
        "r2": Metric(1, "Share of the hours' variance that the members' mean explains", -math.inf, 1, main=True),
        "crps": Metric(0, "Mean error of the members as a distribution (CRPS)", main=True, has_unit=True),
        "cover": Metric(0.9, "Share of measured hours inside the members' 90% range", most=1, main=True),
        "cover_day": Metric(0.9, "Share of measured daily means inside the members' 90% range", most=1),
    },
    baselines={
        "copula": "Gaussian copula",
        "resampled": "Days drawn again",
        "boosted": "Boosted trees",
        "clock": "Clock alone",
    },
    checks={
        **ARRAYS.checks,
        "persistence": within("persistence", -0.15, 0.15),
        "midnight": within("midnight", 0.75, 1.33),
        "spells": within("spells", 0.67, 1.5),  # five years hold so few that their mean length is uncertain by a fifth
        "above": _keeps_order,
        "r2": lambda scores: Support.of(scores.gap("r2", "clock"), MIN_GAIN, math.inf),
        "cover": within("cover", 0.8, 0.97),
        "cover_day": within("cover_day", 0.8, 0.97),
    },
    uses={
        "Standing in for real days, one at a time": ["auc", "bias", "spread", "correlation", "p99"],
        "Studying daily profiles, and how much days differ": ["bias", "spread", "correlation"],
        "Studying high hours, up to the 99th percentile": ["p99"],
        "Adding new days to the record's": ["auc", *ORIGINAL],
        "Studying episodes and other runs of days": ["persistence", "midnight", "spells"],
        "Studying how pollutants or stations move together": ["dependence", "joint_auc", "above"],
        "Giving a range for hours whose covariates are known": ["r2", "cover", "cover_day"],
    },
    rivals={"copula": "auc", "boosted": "crps"},
    samples="days",
    facts={
        **{f"energy_{season}_{day_type}": float for season, day_type in CLASSES},
        "under": object,
        "above": float,
        "real_above": float,
        "chained": "boolean",
    },
    headings={"channel": "pollutant", "own_groups": "own_weeks", "searched": "days"},
    remarks=[
        *ARRAYS.remarks,
        Remark(
            "chained",
            "Persistence, midnight and spells measure how the package chains single days, and not the model. "
            "The baselines' days are chained in the same way.",
            metrics=["persistence", "midnight", "spells"],
        ),
    ],
)


@dataclass(frozen=True, eq=False)
class DayJudge(Judge):
    """Its `real` side is `Days`, or for days without dates plain `Arrays`."""

    parts: Sequence[PartOfWhole] = ()
    climatology: Climatology | None = None  # of a training
    chained: bool = False  # the runs' series are single days that the package has put in order

    rubric: ClassVar[Rubric] = DAYS

    @classmethod
    def of_record(cls, climatology: Climatology, own: Mapping[str, Metric], chained: bool) -> "DayJudge":
        record, options = climatology.record, climatology.options
        # Days rebuilt from neighbours were fitted on every measured week, so with them nothing is truly held out.
        held_out = options.folds > 0 and not record.targets[0].origin.neighbours
        return cls.of_training(
            climatology.days,
            options,
            own,
            real=scorable(climatology.days, record),
            held_out=held_out,
            decimals=[channel.decimals for channel in record.targets],
            parts=record.parts_of_wholes,
            climatology=climatology,
            chained=chained,
        )

    def is_enough(self, fold: Arrays) -> bool:
        return len(np.unique(fold.groups)) >= MIN_FOLD_GROUPS

    def measures(self, train: Arrays, test: Arrays, fake: Arrays) -> Row:
        row = super().measures(train, test, fake)
        if len(test.classes) == len(CLASSES):
            row |= {f"energy_{'_'.join(name)}": class_energy(k, train, test, fake) for k, name in enumerate(CLASSES)}
        return row

    def score_together(self, who: Entrant, split: Split, pool: Arrays) -> list[Row]:
        rows = super().score_together(who, split, pool)
        for pair in self.parts:
            above, real_above = (_above_whole(days, pair) for days in (pool, self.real.complete()))
            rows[pair.part] |= {"under": self.real.names[pair.whole], "above": above, "real_above": real_above}
        return rows

    # Series

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        assert isinstance(self.real, Days)
        return series_dates(self.real)

    @cached_property
    def hours(self) -> HeldOutHours | None:
        """With covariates."""
        if self.climatology is None or not self.climatology.record.covariates:
            return None
        return HeldOutHours(self.climatology.record, self.climatology.options, self.dates)

    @cached_property
    def spans(self) -> list[pd.DatetimeIndex]:
        """Runs take the years in turn. With covariates each takes all, since its fold's weeks lie all over them."""
        return [self.dates] if self.hours else years_in(self.dates)

    @cached_property
    def _nights(self) -> list[pd.DataFrame]:
        return [nights([days]) for days in self.channels if isinstance(days, Days)]

    def series_tasks(self, who: Entrant, members: Sequence[Days]) -> Iterator[Task]:
        """The members have every channel. Nothing is scored where the real days have no dates."""
        for place in range(len(self._nights)):
            yield partial(self._score_series, who, place, [member.channel(place) for member in members])

    def _score_series(self, who: Entrant, place: int, members: Sequence[Days]) -> list[Row]:
        real, tested = self._nights[place], self.splits(who.fold)[place].test
        fake = nights([member.in_classes_of(self.channels[place]) for member in members])
        scores = continuity(real[real.index.isin(tested.numbers)], fake)
        return [self.heading(who, place) | scores | {"chained": self.chained}]

    def chained_tasks(self, who: Entrant, draw: Draw, rng: np.random.Generator) -> Iterator[Task]:
        """A year of any generator's single days, put in order by a chain that never saw the test weeks."""
        assert self.climatology
        train: Any = self.splits(who.fold)[0].train
        calendar, dates = self.climatology.calendar, self.spans[who.fold % len(self.spans)]
        dates = dates[np.isin(calendar.labels(dates), train.labels)]
        if len(dates) >= MIN_YEAR_DAYS:
            dates = dates[dates.day <= CHAINED_DAYS]
        with contextlib.suppress(UserError):  # too few days follow another
            lanes = Chain.fit(train, self.climatology.levels[0]).series(draw, dates, calendar, 0, rng)
            first = Days.on(dates, lanes[0], calendar)
            yield from self.series_tasks(who, [first.with_samples(each).rounded(self.decimals) for each in lanes])

    def skill_tasks(self, who: Entrant, members: Members) -> Iterator[Task]:
        def score(hours: HeldOutHours, place: int) -> list[Row]:
            return [self.heading(who, place) | hours.score(members, place, who.fold)]

        if self.hours:
            yield from (partial(score, self.hours, place) for place in range(len(self.channels)))

    def baseline_tasks(self, fold: int) -> Iterator[Task]:
        yield from super().baseline_tasks(fold)
        for name, kind in BASELINES.items():
            who, rng = Entrant(name, fold), np.random.default_rng([fold, 1])
            if self.chained:
                yield from self.chained_tasks(who, partial(_days_by, kind(self.splits(fold)[0].train)), rng)
                continue
            for place, (train, _) in enumerate(self.splits(fold)[: len(self._nights)]):
                days: Any = self.channels[place].in_classes_of(train)[-MAX_TESTED:]
                days = days.with_samples(kind(train).draw(days, rng)).rounded([self.decimals[place]])
                yield partial(self._score_series, who, place, [days])
        for name in REGRESSORS if self.hours else ():
            yield from (partial(self._score_regressor, Entrant(name, fold), k) for k in range(len(self.channels)))

    def _score_regressor(self, who: Entrant, place: int) -> list[Row]:
        assert self.hours
        return [self.heading(who, place) | self.hours.score_baseline(who.source, place, who.fold)]


def _days_by(baseline: Baseline, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return baseline.draw(Arrays.unchecked(np.empty((len(labels), 0)), labels, CLASSES), rng)


def _above_whole(days: Arrays, pair: PartOfWhole) -> float:
    """The share of hours in which a part exceeds its whole."""
    return float((days.samples[:, :, pair.part] > pair.factor * days.samples[:, :, pair.whole]).mean())
