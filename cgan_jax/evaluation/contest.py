"""A fair contest: another tool trains on a workdir's folds, and is scored as the workdir's runs are."""

from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cgan_jax.errors import Setting, UserError
from cgan_jax.evaluation.examination import Examination, Output
from cgan_jax.evaluation.inputs import Given, check_shape, synthetic_side
from cgan_jax.evaluation.parallel import Work, score_all
from cgan_jax.evaluation.scores import Scored
from cgan_jax.records.days import hour_folds
from cgan_jax.storage.folds import FoldsFolder
from cgan_jax.storage.workdir import Workdir


def write_folds(workdir: str | PathLike[str], out: str | PathLike[str]) -> Path:
    """Write the weeks that a workdir's runs trained on and were tested on, for another tool to train on.

    Args:
        workdir: Of a training that held weeks out.
        out: A new folder. It gets `fold-K/train.csv` and `fold-K/test.csv` for each fold, with the measured hours and
            any covariates, and then also `fold-K/covariates.csv` with the covariates of every hour.

    Returns:
        The folder. The tool's output goes beside the tables, and `evaluate(workdir, synthetic=folder)` scores it.
    """
    stored, folder = Workdir(workdir), FoldsFolder(out)
    data, config = stored.read_data(), stored.config.data
    if not config.folds:
        raise UserError(f"{stored.path} held no weeks out. Train with ", Setting("data.folds", 5), ".")
    folder.claim(_facts(stored))
    table = data.to_frame()
    is_measured, folds = table.notna().any(axis=1), hour_folds(data, config)
    if data.covariates:
        covariates = data.covariates.values.reindex(data.hours)
        # As for pollutants: a heading that starts with a letter or digit, and needs no quoting.
        covariates.columns = covariates.columns.str.replace(r"[^\w.]+", "_", regex=True).str.strip("_.")
        table = table.join(covariates)
    for fold in range(config.folds):
        folder.write_part(fold, "train", table[is_measured & (folds != fold)].reset_index())
        folder.write_part(fold, "test", table[is_measured & (folds == fold)].reset_index())
        if data.covariates:
            folder.write_part(fold, "covariates", covariates.reset_index())
    return folder.path


def score_folds(workdir: str | PathLike[str], synthetic: str | PathLike[str]) -> Scored:
    """Score each file that a tool left in a folder of folds as one run, and write the folder's `scores.csv`."""
    stored, folder = Workdir(workdir), FoldsFolder(synthetic)
    if not folder.exists:
        raise UserError(
            "Beside a workdir, ",
            Setting("synthetic"),
            " is a folder that `folds` wrote. To score a single file, give ",
            Setting("real"),
            " in place of the workdir.",
        )
    if folder.read_facts() != _facts(stored):
        raise UserError(f"{folder.path} has other folds than {stored.path}. Give the workdir that wrote them.")
    files = [(fold, path) for fold in range(stored.config.data.folds) for path in folder.runs(fold)]
    if not files:
        raise UserError(f"{folder.path} has no output yet. Put the tool's file for each fold beside its train.csv.")
    exam = Examination(stored.read_data(), stored.config.data)

    def jobs() -> Iterator[Work]:
        for run, (fold, path) in enumerate(files):
            yield partial(exam.score, _output(path, exam, fold), fold, run, None)
        for fold in sorted({fold for fold, _ in files}):
            yield from (partial(exam.baseline, name, fold) for name in exam.baselines)

    scores = score_all(jobs())
    folder.write_scores(scores)
    return Scored(scores, exam.data.records)


def _facts(workdir: Workdir) -> dict[str, Any]:
    return {"folds": workdir.config.data.folds, "data": workdir.fingerprint}


def _output(path: Path, exam: Examination, fold: int) -> Output:
    """Runs are compared only on equal terms, so a file must have a day for each of the fold's, in its class."""
    tests = [test for _, test in exam.judge.splits(fold)]
    try:
        fakes = synthetic_side(path, exam.data.records, exam.config)
        check_shape(fakes, Given(tests, exam.data.columns), "synthetic")
    except UserError as error:
        raise UserError(f"In {path}: ", *error.args) from error
    if not fakes.calendar:
        raise UserError(f"{path} has neither dates nor the columns season and day_type, which the contest needs.")
    for fake, test in zip(fakes.samples, tests, strict=True):
        if (np.bincount(fake.labels, minlength=8) < np.bincount(test.labels, minlength=8)).any():
            raise UserError(
                f"{path} has fewer days of some class than its fold's test.csv. Generate over the record's dates."
            )
    members = None
    if exam.data.covariates and fakes.members:
        hours = exam.data.hours[exam.data.hours.normalize().isin(exam.dates)]
        members = np.array(
            [member.to_frame().reindex(hours).to_numpy().T.reshape(len(tests), -1, 24) for member in fakes.members]
        )
    return Output([fake.shuffled(fold) for fake in fakes.samples], fakes.samples, members)
