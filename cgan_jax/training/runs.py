"""What a researcher takes from finished runs: their curves, their parameters, and a function that applies them."""

from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float

from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.run import Params, TrainedRun, history_table
from cgan_jax.methods.transform import Transform
from cgan_jax.methods.windows.method import Method


class Runs(ABC):
    runs: list[TrainedRun]

    @property
    @abstractmethod
    def method(self) -> BaseMethod:
        """The method that was trained. A GAN has its Flax modules as `generator` and `discriminator`."""

    @property
    def healthy(self) -> list[TrainedRun]:
        return [run for run in self.runs if not run.diverged]

    @property
    def history(self) -> pd.DataFrame:
        """A row for each run and epoch, with the columns of `epochs.csv`."""
        return history_table(self.runs)

    @property
    def params(self) -> list[Params]:
        """Each run's Flax variables: those that samples come from, so the averaged ones where there are any."""
        return [run.weights for run in self.runs]

    def apply(self, params: Params, key: Array, classes: ArrayLike, run: int = 0) -> Float[Array, "rows length"]:
        """Samples in the data's unit, before calibration, clipping and rounding. It may be jitted and differentiated.

        Args:
            params: One of `params`, or variables like it.
            key: A JAX random key.
            classes: Each sample's place in `classes`, as whole numbers. One out of range gives NaN.
            run: The run whose transform brings the output to the data's unit. Under `jit` it is static.
        """
        if not isinstance(self.method, Method):
            raise UserError("This model generates an hour at a time, so it has no function of classes. Use `sample`.")
        if run not in range(len(self.runs)):
            raise UserError(Setting("run"), f" must be from 0 to {len(self.runs) - 1}, not {run}.")
        transform = Transform(**self.runs[run].transform)
        places = classes if isinstance(classes, Array) else np.asarray(classes)
        if not jnp.issubdtype(places.dtype, jnp.integer):
            raise UserError(Setting("classes"), " must be whole numbers: each class's place, and not its name.")
        conditions = jnp.eye(len(transform.centre)).at[places].get(mode="fill")
        with jax.default_matmul_precision("highest"):
            return self._in_units(transform.decode(self.method.sample(params, key, conditions), conditions))

    def _in_units(self, samples: Array) -> Array:
        """From the unit that the runs were trained in to the data's."""
        return samples
