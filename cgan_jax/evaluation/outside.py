"""Score another tool's synthetic data as the product scores its own."""

import dataclasses
from functools import partial

import numpy as np

from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError
from cgan_jax.evaluation.baselines import BASELINES
from cgan_jax.evaluation.inputs import MIN_DAYS, Data, Given, check_shape, in_common_classes, real_side, synthetic_side
from cgan_jax.evaluation.judge import MIN_FOLD_WEEKS, NEVER, Entry, Judge, Reference
from cgan_jax.evaluation.parallel import score_all
from cgan_jax.evaluation.samples import Samples
from cgan_jax.evaluation.scores import Row, Scored
from cgan_jax.evaluation.series import nights
from cgan_jax.records.days import JUDGING_FOLDS
from cgan_jax.records.joint import WHOLES, JointRecord, PartOfWhole
from cgan_jax.records.names import pollutant_name

MAX_SHARED_SAMPLES = 0.01  # without dates, a few equal samples may be chance


def score_outside(real: Data, synthetic: Data, train: Data | None, options: DataConfig) -> Scored:
    """Score synthetic data against real ones.

    Args:
        real: Files, a record or a DataFrame of hours; a table of days; an array [samples, length], or (array, labels).
        synthetic: The same. Hours may have any number of members, and are also scored as a series.
        train: What the tool learnt from. Without it, the tool is taken to have seen `real`.
        options: How to read the files, the calendar, and the number of folds.
    """
    if options.covariates:
        raise UserError(
            "Skill is scored on a workdir's folds: write them out with `folds`, or leave ",
            Setting("covariates"),
            " out.",
        )
    given = real_side(real, "real", options)
    pollutants = ",".join(record.pollutant for record in given.records) or options.pollutant
    whole_period = dataclasses.replace(options, start=None, end=None, pollutant=pollutants)
    sides = {
        "real": given,
        "synthetic": synthetic_side(synthetic, given.records, whole_period),
        "train": given if train is None else real_side(train, "train", whole_period),
    }
    for setting, side in sides.items():
        check_shape(side, given, setting)
    tested, fakes, learnt = in_common_classes(list(sides.values()))
    judge = _judge(tested, fakes, None if train is None else learnt, options.folds)

    series = [nights(fake.in_classes_of(days)) for fake, days in zip(fakes.samples, tested.samples, strict=True)]

    def score(fold: int) -> list[Row]:
        # Each fold searches its own share for copies, so that every day is counted once.
        entries = [
            Entry(fake.shuffled(fold).rounded(reference.decimals), fake[fold :: judge.parts], its_nights)
            for fake, reference, its_nights in zip(fakes.samples, judge.references, series, strict=True)
        ]
        return [{"source": "synthetic"} | row for row in judge.score(entries, fold)]

    jobs = [partial(score, fold) for fold in range(judge.parts)]
    jobs += [partial(judge.baseline, name, fold) for name in BASELINES for fold in range(judge.parts)]
    return Scored(score_all(jobs), given.records)


def _judge(real: Given, fakes: Given, learnt: Given | None, folds: int) -> Judge:
    known = (learnt or real).samples
    tested = [
        days.in_classes_of(fake).in_classes_of(train)
        for days, fake, train in zip(real.samples, fakes.samples, known, strict=True)
    ]
    usable = [fake.in_classes_of(days) for fake, days in zip(fakes.samples, tested, strict=True)]
    if min(map(len, tested + usable)) < MIN_DAYS:
        raise UserError(
            f"Scoring needs {MIN_DAYS} complete days on each side, in classes that they share. "
            f"There are {min(map(len, tested))} such real days and {min(map(len, usable))} synthetic ones."
        )
    weeks = np.unique(np.concatenate([days.weeks for days in tested]))
    # Folds that shared their weeks would agree, and pass that off as a narrow interval.
    parts = min(folds or JUDGING_FOLDS, len(weeks) // MIN_FOLD_WEEKS)

    references, pairs = [], {pair.part: pair for pair in _parts_of_wholes(real)}
    for place, (name, days, train) in enumerate(zip(real.names, tested, known, strict=True)):
        decimals = real.records[place].decimals if real.records else _decimals(days)
        dealt = np.searchsorted(weeks, days.weeks) % parts
        references.append(Reference(name, pairs.get(place), decimals, days, dealt, train, np.full(len(train), NEVER)))
    held_out = learnt is not None and not any(map(_overlap, tested, known))
    return Judge(references, parts, held_out, real.calendar)


def _parts_of_wholes(real: Given) -> list[PartOfWhole]:
    """A table of days states no units, so its pollutants are compared as they stand."""
    if real.records:
        return JointRecord(real.records).parts_of_wholes
    places = {pollutant_name(name): place for place, name in enumerate(real.names)}
    wholes = {part: [places[whole] for whole in WHOLES.get(part, []) if whole in places] for part in places}
    return [PartOfWhole(places[part], found[0], 1.0) for part, found in wholes.items() if found]


def _decimals(days: Samples) -> int | None:
    """Where real samples are rounded, fakes are too, or their digits alone would give them away."""
    exact = (np.isclose(days.values.round(digits), days.values, rtol=1e-7, atol=0).mean() > 0.95 for digits in range(4))
    return next((digits for digits, fits in enumerate(exact) if fits), None)


def _overlap(days: Samples, train: Samples) -> bool:
    if days.dated and train.dated:
        return bool(np.isin(days.numbers, train.numbers).any())
    seen = {sample.tobytes() for sample in train.values}
    return sum(sample.tobytes() in seen for sample in days.values) > MAX_SHARED_SAMPLES * len(days)
