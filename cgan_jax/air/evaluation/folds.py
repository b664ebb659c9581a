"""A contest on a workdir's folds: write them out for another tool, and score what it leaves there."""

import json
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.air.days import hour_folds
from cgan_jax.air.evaluation.judge import DAYS, DayJudge
from cgan_jax.air.evaluation.outside import synthetic_side
from cgan_jax.air.record import Record, covariate_table
from cgan_jax.air.stored import stored_record
from cgan_jax.air.years.climatology import Climatology
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError
from cgan_jax.evaluation.judge import Entrant, Task
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.outside import check_like_real, in_common_classes, shuffled
from cgan_jax.evaluation.verdict import Scored, scores_report
from cgan_jax.output.files import write_file, write_outputs
from cgan_jax.output.tables import as_csv, write_table
from cgan_jax.studies.variants import FACTS, read_facts
from cgan_jax.workdir import Workdir

PARTS = ("train", "test", "covariates")


class FoldsFolder:
    """`folds.json`, and for each fold `fold-K/` with a table for each of PARTS. Any other file there is a run."""

    def __init__(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        self.path, self._overwrite = Path(path).expanduser().absolute(), overwrite
        self.scores = self.path / "scores.csv"
        self._facts = self.path / FACTS

    @property
    def exists(self) -> bool:
        return self._facts.is_file()

    def claim(self, facts: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but these same folds."""
        is_free = not self.path.is_file() and not any(self.path.glob("*"))
        if not is_free and not (self.exists and read_facts(self.path) == facts):
            raise UserError(f"{self.path} holds something else. Give a new folder as `out`.")
        write_file(self._facts, json.dumps(facts, indent=2))

    def write_part(self, fold: int, part: str, table: pd.DataFrame) -> None:
        write_table(self.path / f"fold-{fold}" / f"{part}.csv", [table], self._overwrite)

    def runs(self, fold: int) -> list[Path]:
        ours = {f"{part}.csv" for part in PARTS}
        files = sorted(self.path.glob(f"fold-{fold}/[!.]*"))
        return [path for path in files if path.is_file() and path.name not in ours]

    def write_scores(self, scores: pd.DataFrame) -> None:
        write_outputs({self.scores: as_csv(DAYS.written(scores))}, self._overwrite)


def write_folds(workdir: str | PathLike[str], out: str | PathLike[str], overwrite: bool = False) -> Path:
    """Write the weeks that a workdir's runs trained on and were tested on, for another tool to train on.

    Args:
        workdir: Of a training that held weeks out.
        out: A new folder. It gets `fold-K/train.csv`, `test.csv` and any `covariates.csv` for each fold.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.

    Returns:
        The folder, for `evaluate(workdir, synthetic=folder)`.
    """
    stored, folder = Workdir(workdir), FoldsFolder(out, overwrite)
    record, config = stored_record(stored), stored.config.data
    if not config.folds:
        raise UserError(f"{stored.path} held no weeks out. Train with `data.folds=5`.")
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
    overwrite: bool,
    own: Mapping[str, Metric],
) -> Scored:
    """Score each file that a tool left in a folder of folds as one run, and write the folder's `scores.csv`."""
    stored, folder = Workdir(workdir), FoldsFolder(synthetic, overwrite)
    if not folder.exists:
        raise UserError(
            "Beside a workdir, `synthetic` is a folder that `folds` wrote. To score a single file, give `real` in "
            "place of the workdir."
        )
    if read_facts(folder.path) != _identity(stored):
        raise UserError(f"{folder.path} has other folds than {stored.path}. Give the workdir that wrote them.")
    files = [(fold, path) for fold in range(stored.config.data.folds) for path in folder.runs(fold)]
    if not files:
        raise UserError(f"{folder.path} has no output yet. Put the tool's file for each fold beside its train.csv.")
    record, config = stored_record(stored), stored.config.data

    judge = DayJudge.of_record(Climatology(record, config), own, chained=False)

    def tasks() -> Iterator[Task]:
        for fold in sorted({fold for fold, _ in files}):
            yield from judge.baseline_tasks(fold)
        for run, (fold, path) in enumerate(files):
            yield from _run_tasks(judge, Entrant("synthetic", fold, run), path, record, config)

    scores = judge.table(tasks())
    folder.write_scores(scores)
    return Scored(DAYS.written(scores), scores_report(scores, DAYS, record.title, record.titles, config.folds))


def _identity(workdir: Workdir) -> dict[str, Any]:
    return {"folds": workdir.config.data.folds, "data": workdir.fingerprint}


def _run_tasks(judge: DayJudge, who: Entrant, path: Path, record: Record, config: DataConfig) -> Iterator[Task]:
    """Runs are compared only on equal terms, so a file must have a day for each of the fold's, in its class."""
    try:
        side = synthetic_side(path, record, config)
        check_like_real(side.days, judge.real, "synthetic")
    except UserError as error:
        raise UserError(f"In {path}: {error}") from error
    real, fakes = in_common_classes([judge.real, side.days])
    if len(real.classes) != len(judge.real.classes):
        raise UserError(f"{path} has neither dates nor the columns season and day_type, which the contest needs.")
    for fake, (_, test) in zip(fakes.channels(), judge.splits(who.fold), strict=True):
        if (fake.counts < test.counts).any():
            raise UserError(
                f"{path} has fewer days of some class than its fold's test.csv. Generate over the record's dates."
            )
    yield from judge.tasks(who, shuffled(fakes, who.fold))
    if side.members:
        yield from judge.series_tasks(who, side.members)
    if side.members and judge.hours:
        tables = [member.to_frame().reindex(judge.hours.index) for member in side.records]
        members = np.array([table.to_numpy().T.reshape(len(record.targets), -1, 24) for table in tables])
        yield from judge.skill_tasks(who, members)
