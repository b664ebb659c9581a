"""What a researcher takes from finished runs: their curves, their parameters, and a function that applies them."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.plugins import has_own_parts, method_of
from cgan_jax.methods.run import Params, TrainedRun, history_table
from cgan_jax.training.workdir import Workdir


class Runs(ABC):
    config: Config
    runs: list[TrainedRun]

    @property
    @abstractmethod
    def method(self) -> BaseMethod:
        """The method that was trained. A GAN has its Flax modules as `generator` and `discriminator`."""

    @property
    def healthy(self) -> list[TrainedRun]:
        """The runs that neither diverged nor were rejected."""
        return [run for run in self.runs if not run.diverged]

    @property
    def history(self) -> pd.DataFrame:
        """A row for each run and epoch, with the columns of `epochs.csv`."""
        return history_table(self.runs)

    @property
    def params(self) -> list[Params]:
        """Each run's Flax variables: those that samples come from, so the averaged ones where there are any."""
        return [run.weights for run in self.runs]

    def apply(self, params: Params, key: Array, classes: Any, run: int = 0) -> Array:
        """Samples in the data's unit, before calibration, clipping and rounding. It may be jitted and differentiated.

        Args:
            params: One of `params`, or variables like it.
            key: A JAX random key.
            classes: Each sample's place in `classes`, as whole numbers. One out of range gives NaN.
            run: The run whose transform brings the output to the data's unit. Under `jit` it is static.
        """
        return self._decoded(params, key, classes, None, run)

    def _decoded(self, params: Params, key: Array, classes: Any, continuous: Any, run: int) -> Array:
        if run not in range(len(self.runs)):
            raise UserError(Setting("run"), f" must be from 0 to {len(self.runs) - 1}, not {run}.")
        places: Any = classes if isinstance(classes, Array) else np.asarray(classes)
        if not jnp.issubdtype(places.dtype, jnp.integer):
            raise UserError(Setting("classes"), " must be whole numbers: each class's place, and not its name.")
        return self.method.decoded(params, key, places, continuous, self.runs[run])


class StoredRuns(Runs):
    """The runs that have finished in a workdir."""

    def __init__(self, workdir: Workdir) -> None:
        self.workdir, self.config = workdir, workdir.config
        self.runs = []
        for index in range(self.config.train.runs):
            if (arrays := workdir.read_run(index)) is not None:
                with workdir.reading(f"model/run-{index}.npz"):
                    self.runs.append(TrainedRun.from_arrays(index, arrays))

    @cached_property
    def method(self) -> BaseMethod:
        """The method that was trained. A GAN has its Flax modules as `generator` and `discriminator`."""
        method = stored_method(self.workdir)
        if has_own_parts(self.config):
            self.workdir.check_code(method.sampling_digest(self.runs[0].weights, self.runs[0].transform))
        return method

    @property
    def finished(self) -> bool:
        """Whether every run has reached its last epoch."""
        return [len(run.history) for run in self.runs] == [self.config.train.epochs] * self.config.train.runs

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`: each run's and each baseline's metrics."""
        return self.workdir.read_table("scores")


def stored_method(workdir: Workdir) -> BaseMethod:
    return method_of(workdir.config, workdir.job.length, workdir.job.pollutants, stored_in=workdir.path)
