"""Score another tool's data as the product scores its own: as they are, or in a contest on a workdir's folds."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.channel import Channel
from cgan_jax.air.days import JUDGING_FOLDS, Days, hour_folds
from cgan_jax.air.names import pollutant_name
from cgan_jax.air.record import WHOLES, PartOfWhole, Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError
from cgan_jax.evaluation.inputs import (
    MIN_DAYS,
    Data,
    Dataset,
    check_like_real,
    in_common_classes,
    real_side,
    synthetic_side,
)
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.scores import as_written
from cgan_jax.evaluation.scoring import (
    MIN_FOLD_WEEKS,
    NO_METRICS,
    Fold,
    Generated,
    Reference,
    all_seen,
    decimals_of,
    score,
    training_folds,
)
from cgan_jax.output.files import write_file, write_outputs
from cgan_jax.output.tables import as_csv, covariate_table, write_table
from cgan_jax.training.workdir import Workdir

MAX_SHARED_SAMPLES = 0.01  # without dates, a few equal samples may be chance
PARTS = ("train", "test", "covariates")


class Scored(NamedTuple):
    scores: pd.DataFrame  # rows as in `scores.csv`
    channels: tuple[Channel, ...]  # none where the real data have no dates


def score_outside(
    real: Data, synthetic: Data, train: Data | None, options: DataConfig, own: Mapping[str, Metric] = NO_METRICS
) -> Scored:
    """Score synthetic data against real ones.

    Args:
        real: Files, a record or a DataFrame of hours; a table of days; or arrays, as inputs.py takes them.
        synthetic: The same. Hours may have any number of members, and are also scored as a series.
        train: What the tool learnt from. Without it, the tool is taken to have seen `real`.
        options: How to read the files, the calendar, and the number of folds.
        own: The user's metrics.
    """
    if options.covariates:
        raise UserError(
            "Skill is scored on a workdir's folds: write them out with `folds`, or leave ",
            Setting("covariates"),
            " out.",
        )
    Calendar.of(options).check_region()
    given = real_side(real, "real", options)
    pollutants = ",".join(channel.quantity for channel in given.channels) or options.pollutant
    whole_period = replace(options, start=None, end=None, pollutant=pollutants)
    sides = {
        "real": given,
        "synthetic": synthetic_side(synthetic, given.channels, whole_period),
        "train": given if train is None else real_side(train, "train", whole_period),
    }
    for setting, side in sides.items():
        check_like_real(side.days, given.days, setting)
    tested, fakes, learnt = in_common_classes(list(sides.values()))
    folds = _folds(tested, fakes, None if train is None else learnt, options.folds, own)

    def generate(fold: Fold) -> Iterator[Generated]:
        # Each fold searches its own share for copies, so that every day is counted once.
        shares = [fake[fold.number :: fold.count] for fake in fakes.days]
        yield Generated([fake.shuffled(fold.number) for fake in fakes.days], shares, fakes.days)

    return Scored(score(folds, generate), given.channels)


def _folds(real: Dataset, fakes: Dataset, learnt: Dataset | None, most: int, own: Mapping[str, Metric]) -> list[Fold]:
    known = (learnt or real).days
    tested = [
        days.in_classes_of(fake).in_classes_of(train)
        for days, fake, train in zip(real.days, fakes.days, known, strict=True)
    ]
    usable = [fake.in_classes_of(days) for fake, days in zip(fakes.days, tested, strict=True)]
    if min(map(len, tested + usable)) < MIN_DAYS:
        raise UserError(
            f"Scoring needs {MIN_DAYS} complete days or samples on each side, in classes that they share. "
            f"The real side has {min(map(len, tested))}, and the synthetic side {min(map(len, usable))}."
        )
    weeks = np.unique(np.concatenate([days.weeks for days in tested]))
    # Folds that shared their weeks would agree, and pass that off as a narrow interval.
    length = len(weeks) if tested[0].dated else -(-min(map(len, tested)) // 7)
    count = min(most or JUDGING_FOLDS, length // MIN_FOLD_WEEKS, len(weeks))

    references, pairs = [], {pair.part: pair for pair in _parts_of_wholes(real)}
    for place, (name, days, train) in enumerate(zip(real.names, tested, known, strict=True)):
        decimals = real.channels[place].decimals if real.channels else decimals_of(days)
        dealt = replace(days, folds=np.searchsorted(weeks, days.weeks) % count)
        references.append(Reference(name, pairs.get(place), decimals, dealt, all_seen(train)))
    held_out = learnt is not None and not any(map(_overlap, tested, known))
    return [Fold(number, count, references, held_out, own, real.calendar, real.of_arrays) for number in range(count)]


def _parts_of_wholes(real: Dataset) -> list[PartOfWhole]:
    """A table of days states no units, so its pollutants are compared as they stand."""
    if real.channels:
        return Record(real.channels).parts_of_wholes
    places = {pollutant_name(name): place for place, name in enumerate(real.names)}
    wholes = {part: [places[whole] for whole in WHOLES.get(part, []) if whole in places] for part in places}
    return [PartOfWhole(places[part], found[0], 1.0) for part, found in wholes.items() if found]


def _overlap(days: Days, train: Days) -> bool:
    if days.dated and train.dated:
        return bool(np.isin(days.numbers, train.numbers).any())
    seen = {sample.tobytes() for sample in train.values}
    return sum(sample.tobytes() in seen for sample in days.values) > MAX_SHARED_SAMPLES * len(days)


class FoldsFolder:
    """`folds.json`, and for each fold `fold-K/` with a table for each of PARTS. Any other file there is a run."""

    def __init__(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        self.path, self._overwrite = Path(path).expanduser().absolute(), overwrite
        self.scores = self.path / "scores.csv"
        self._facts = self.path / "folds.json"

    @property
    def exists(self) -> bool:
        return self._facts.is_file()

    def read_facts(self) -> dict[str, Any]:
        """The number of `folds`, and the fingerprint of the `data`."""
        try:
            facts = json.loads(self._facts.read_text("utf-8"))
            return {"folds": int(facts["folds"]), "data": dict(facts["data"])}
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(f"{self._facts} is missing or damaged. Give a folder that `folds` wrote.") from error

    def claim(self, facts: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but these same folds."""
        is_free = not self.path.is_file() and not any(self.path.glob("*"))
        if not is_free and not (self.exists and self.read_facts() == facts):
            raise UserError(f"{self.path} holds something else. Give a new folder as ", Setting("out"), ".")
        write_file(self._facts, json.dumps(facts, indent=2))

    def write_part(self, fold: int, part: str, table: pd.DataFrame) -> None:
        write_table(self.path / f"fold-{fold}" / f"{part}.csv", [table], self._overwrite)

    def runs(self, fold: int) -> list[Path]:
        ours = {f"{part}.csv" for part in PARTS}
        files = sorted(self.path.glob(f"fold-{fold}/[!.]*"))
        return [path for path in files if path.is_file() and path.name not in ours]

    def write_scores(self, scores: pd.DataFrame) -> None:
        write_outputs({self.scores: as_csv(as_written(scores))}, self._overwrite)


def write_folds(workdir: str | PathLike[str], out: str | PathLike[str], overwrite: bool = False) -> Path:
    """Write the weeks that a workdir's runs trained on and were tested on, for another tool to train on.

    Args:
        workdir: Of a training that held weeks out.
        out: A new folder. It gets `fold-K/train.csv` and `fold-K/test.csv` for each fold, with the measured hours and
            any covariates, and then also `fold-K/covariates.csv` with the covariates of every hour.
        overwrite: Also replace tables that were changed since they were written.

    Returns:
        The folder. The tool's output goes beside the tables, and `evaluate(workdir, synthetic=folder)` scores it.
    """
    stored, folder = Workdir(workdir), FoldsFolder(out, overwrite)
    record, config = stored.read_data(), stored.config.data
    if not config.folds:
        raise UserError(f"{stored.path} held no weeks out. Train with ", Setting("data.folds", 5), ".")
    if record.is_network:
        raise UserError(f"{stored.path} holds several stations, and folds are of one. Give one station's workdir.")
    folder.claim(_identity(stored))
    pollutants, covariates = record.to_frame(), covariate_table(record)
    is_measured, folds = pollutants.notna().any(axis=1), hour_folds(record, config)
    table = pollutants.join(covariates)
    for fold in range(config.folds):
        folder.write_part(fold, "train", table[is_measured & (folds != fold)].reset_index())
        folder.write_part(fold, "test", table[is_measured & (folds == fold)].reset_index())
        if record.covariates:
            folder.write_part(fold, "covariates", covariates.reset_index())
    return folder.path


def score_folds(
    workdir: str | PathLike[str],
    synthetic: str | PathLike[str],
    overwrite: bool = False,
    own: Mapping[str, Metric] = NO_METRICS,
) -> Scored:
    """Score each file that a tool left in a folder of folds as one run, and write the folder's `scores.csv`."""
    stored, folder = Workdir(workdir), FoldsFolder(synthetic, overwrite)
    if not folder.exists:
        raise UserError(
            "Beside a workdir, ",
            Setting("synthetic"),
            " is a folder that `folds` wrote. To score a single file, give ",
            Setting("real"),
            " in place of the workdir.",
        )
    if folder.read_facts() != _identity(stored):
        raise UserError(f"{folder.path} has other folds than {stored.path}. Give the workdir that wrote them.")
    files = [(fold, path) for fold in range(stored.config.data.folds) for path in folder.runs(fold)]
    if not files:
        raise UserError(f"{folder.path} has no output yet. Put the tool's file for each fold beside its train.csv.")
    record, config = stored.read_data(), stored.config.data

    def generate(fold: Fold) -> Iterator[Generated]:
        for run, (number, path) in enumerate(files):
            if number == fold.number:
                yield _read_run(path, fold, record.targets, config)._replace(run=run)

    scores = score([fold for fold in training_folds(record, config, own) if folder.runs(fold.number)], generate)
    folder.write_scores(scores)
    return Scored(scores, record.targets)


def _identity(workdir: Workdir) -> dict[str, Any]:
    return {"folds": workdir.config.data.folds, "data": workdir.fingerprint}


def _read_run(path: Path, fold: Fold, channels: tuple[Channel, ...], config: DataConfig) -> Generated:
    """Runs are compared only on equal terms, so a file must have a day for each of the fold's, in its class."""
    tests = [test for _, test in fold.splits]
    try:
        fakes = synthetic_side(path, channels, config)
        check_like_real(fakes.days, tests, "synthetic")
    except UserError as error:
        raise UserError(f"In {path}: ", *error.args) from error
    if not fakes.calendar:
        raise UserError(f"{path} has neither dates nor the columns season and day_type, which the contest needs.")
    for fake, test in zip(fakes.days, tests, strict=True):
        if (fake.counts < test.counts).any():
            raise UserError(
                f"{path} has fewer days of some class than its fold's test.csv. Generate over the record's dates."
            )
    members = None
    if fold.hours and fakes.members:
        tables = [member.to_frame().reindex(fold.hours.index) for member in fakes.members]
        members = np.array([table.to_numpy().T.reshape(len(tests), -1, 24) for table in tables])
    days = [fake.shuffled(fold.number) for fake in fakes.days]
    return Generated(days, days, fakes.days, members)
