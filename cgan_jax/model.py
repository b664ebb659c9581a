"""The model as users hold it: the engine's trained runs, joined with the analysis of limit values."""

import logging
from os import PathLike
from typing import Unpack

from cgan_jax.analyses.limits.risk import Risk, RiskOptions, risk_in, risk_of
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
        """The chance that a year breaks each limit. `cgan_jax.analyses.limits.risk.risk_of` explains the parameters."""
        return risk_of(self, members, **options)


def load(workdir: str | PathLike[str]) -> Model:
    """The model in a workdir. No code that came with the workdir is run.

    Args:
        workdir: A folder that `fit` or `cgan-jax train` made, or a variant of a study.
    """
    model = Model(Workdir(workdir))
    if not model.runs:
        raise unfinished(workdir)
    if not model.finished:
        log.warning("Training in %s is unfinished, so its runs are used as they last finished.", workdir)
    return model


def risk(folder: str | PathLike[str], members: int = 200, **options: Unpack[RiskOptions]) -> Risk:
    """`Model.risk` for a workdir, or for each in a folder. One that cannot be used is named in `.skipped`."""
    return risk_in(folder, load, members, **options)
