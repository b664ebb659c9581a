"""The model as users hold it: the engine's trained runs, joined with the analysis of limit values."""

import logging
from os import PathLike
from typing import Any, Unpack

from cgan_jax.air.limits.risk import Risk
from cgan_jax.air.limits.simulation import RiskOptions, risk_in, risk_of
from cgan_jax.training.arrays import ArrayModel
from cgan_jax.training.model import TrainedModel
from cgan_jax.training.workdir import Workdir, unfinished

log = logging.getLogger("cgan_jax")


class Model(TrainedModel):
    """The runs of one training on a record, as `fit` and `load` give them.

    Attributes:
        config: The settings that they were trained with.
        record: The hours that they learnt from.
        classes: The names of the classes of day, such as "winter working".
    """

    def risk(self, members: int = 200, **options: Unpack[RiskOptions]) -> Risk:
        """The chance that a year breaks each limit, as a `Risk`. It takes the options of `cgan_jax.risk`."""
        return risk_of(self, members, **options)


def load(workdir: str | PathLike[str]) -> Model | Any:
    """Open a trained model. No code that came with the workdir is run.

    Args:
        workdir: A folder that `fit` or `cgan-jax train` made, or a variant of a study.

    Returns:
        A `Model`, or for arrays an `ArrayRuns`.
    """
    return _usable(open_model(Workdir(workdir)), workdir)


def open_model(workdir: Workdir) -> Model | Any:
    return ArrayModel(workdir) if workdir.holds_arrays else Model(workdir)


def _usable(model: Model, workdir: str | PathLike[str]) -> Model:
    if not model.runs:
        raise unfinished(workdir)
    if not model.finished:
        log.warning("Training in %s is unfinished, so its runs are used as they last finished.", workdir)
    return model


def risk(folder: str | PathLike[str], members: int = 200, **options: Unpack[RiskOptions]) -> Risk:
    """The chance that a year breaks each limit: the share of a model's synthetic years that do.

    Args:
        folder: A workdir, or a folder with one for each station.
        members: How many synthetic years to judge.
        level_of: The year whose mean they take. The default is the mean of the latest twelve months.
        scale: A scenario: 0.8 makes every hour 20% lower.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        unit: The record's unit, if it is unknown.
        seed: The same seed gives the same years.

    Returns:
        A `Risk`. A workdir of the folder that cannot be used is named in its `skipped`.
    """
    return risk_in(folder, lambda path: _usable(Model(Workdir(path)), path), members, **options)
