"""The model as users hold it: the engine's trained runs, joined with the analysis of limit values."""

import logging
from os import PathLike
from typing import Any, Unpack

from cgan_jax.analyses.limits.risk import Risk
from cgan_jax.analyses.limits.simulation import RiskOptions, risk_in, risk_of
from cgan_jax.training.arrays import ArrayModel
from cgan_jax.training.model import TrainedModel
from cgan_jax.training.workdir import Workdir, unfinished

log = logging.getLogger("cgan_jax")


class Model(TrainedModel):
    """The runs of one training.

    Attributes:
        config: The settings that they were trained with.
        record: The hours that they learnt from.
        classes: The names of the classes of day.
    """

    def risk(self, members: int = 200, **options: Unpack[RiskOptions]) -> Risk:
        """The chance that a year breaks each limit. `analyses.limits.simulation.risk_of` explains the parameters."""
        return risk_of(self, members, **options)


def load(workdir: str | PathLike[str]) -> Model | Any:
    """The model in a workdir: a `Model`, or for arrays an `ArrayRuns`. No code that came with the workdir is run.

    Args:
        workdir: A folder that `fit` or `cgan-jax train` made, or a variant of a study.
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
    """`Model.risk` for a workdir, or for each in a folder. One that cannot be used is named in `.skipped`."""
    return risk_in(folder, lambda path: _usable(Model(Workdir(path)), path), members, **options)
