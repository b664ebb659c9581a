"""The one interface through which everything after training asks for days or for series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.data.record import Record
from cgan_jax.methods.protocol import Method
from cgan_jax.methods.run import Run
from cgan_jax.methods.trained import TrainedRun
from cgan_jax.sampling.facts import Facts


class SeriesRequest(NamedTuple):
    dates: pd.DatetimeIndex
    members: int
    level_of: int | None
    seed: int
    covariates: Sequence[Record]  # the first that has a day gives it; other days take the record's own years'


class Sampler(Protocol):
    """Some runs, pooled. Values are in the record's unit, and neither clipped nor rounded."""

    def __init__(self, method: Method, facts: Facts, runs: Sequence[TrainedRun]) -> None: ...

    @staticmethod
    def finish(method: Method, facts: Facts, run: Run, trained: TrainedRun) -> TrainedRun:
        """Judge whether a run that has just been trained is healthy, and calibrate it."""

    def days(self, labels: Int[np.ndarray, " days"], rng: np.random.Generator) -> Float[np.ndarray, "_ days 24"]:
        """A day of each pollutant for each class label."""

    def members(self, request: SeriesRequest) -> Iterator[Float[np.ndarray, "pollutants dates 24"]]:
        """Continuous series. A member is the same however many are asked for."""
