"""What training, sampling and studies know of a way to learn. docs/guides/own-method.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.errors import UserError
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.run import Batch, Hyperparameters, Params, Run, TrainedRun

State = Any  # a NamedTuple of arrays, with the `weights` that `sample` takes
Metrics = dict[str, Array]


class SeriesRequest(NamedTuple):
    dates: pd.DatetimeIndex
    members: int
    level_of: int | None
    seed: int
    covariates: Sequence[Record]  # the first that has a day gives it; other days take the record's own years'


class Sampler(Protocol):
    """Some runs, pooled. Values are in the record's unit, and neither clipped nor rounded."""

    def days(self, labels: Int[np.ndarray, " days"], rng: np.random.Generator) -> Float[np.ndarray, "_ days 24"]:
        """A day of each pollutant for each class label."""

    def members(self, request: SeriesRequest) -> Iterator[Float[np.ndarray, "pollutants dates 24"]]:
        """Continuous series. A member is the same however many are asked for."""


class BaseMethod(ABC):
    """What the two bases share: `Method` for whole windows, and `SeriesMethod` for the next hour of a series."""

    recipe: ClassVar[str] = "configs/default.py"  # the settings that it gets where no config is given
    ignores: ClassVar[frozenset[str]] = frozenset()  # the config's fields that have no bearing on it
    description: ClassVar[str]  # for the report
    titles: ClassVar[dict[str, str]] = {}  # of its figures, for the report

    @abstractmethod
    def init(self, key: Array, batch: Any, rates: Hyperparameters) -> State:
        """The state before training."""

    @abstractmethod
    def step(self, state: State, key: Array, batch: Any, rates: Hyperparameters) -> tuple[State, Metrics]:
        """Learn from one batch."""

    def draw_noise(self, key: Array, shape: tuple[int, ...]) -> Any:
        """`batch.noise` for all of an epoch's steps, whose `shape` is (steps, batch). One large draw is quicker."""
        return None

    @property
    def cpu_options(self) -> dict[str, Any]:
        """Options with which XLA compiles its training for a CPU."""
        return {}

    def watch(self, weights: Params, run: Run) -> Metrics:
        """Further figures, taken after each epoch."""
        return {}

    # The rest is for the engine. Each base defines it, and a method need not.

    def zero_batch(self, run: Run, rows: int) -> Any:
        """A batch of zeros."""
        return Batch(*(jnp.zeros((rows, *array.shape[1:])) for array in run.examples))

    def draw_order(self, key: Array, steps: int, batch_size: int) -> Int[Array, "steps batch"]:
        """The numbers from 0 to an epoch's size, each once."""
        return jax.random.permutation(key, steps * batch_size).reshape(steps, batch_size)

    def draw_batches(self, run: Run, rows: Int[Array, "steps batch"], key: Array) -> Any:
        """What `step_on` is given at each of an epoch's steps, stacked."""
        conditions = jnp.asarray(run.examples.conditions)
        samples = run.transform.encode(run.examples.samples, conditions)
        return Batch(samples[rows], conditions[rows], self.draw_noise(key, rows.shape))

    def step_on(self, state: State, key: Array, drawn: Any, run: Run) -> tuple[State, Metrics]:
        """`step`, on one of `draw_batches`."""
        return self.step(state, key, drawn, run.rates)

    @abstractmethod
    def try_sampling(self, run: Run, weights: Params) -> None:
        """Refuse a wrong signature or shape in the functions that generate. `weights` may be shapes alone."""

    @abstractmethod
    def sampling_digest(self, weights: Params, transform: dict[str, Any]) -> dict[str, str]:
        """A digest of the code that generates, by which a later change of it is noticed."""

    def decoded(self, weights: Params, key: Array, classes: Array, continuous: Any, trained: TrainedRun) -> Array:
        """Samples as a function that may be jitted and differentiated, where the method has one."""
        raise UserError("This model generates an hour at a time, so it has no function of classes. Use `sample`.")

    @abstractmethod
    def check(self, data: Any, config: Config) -> None:
        """Refuse data that the method cannot learn."""

    @abstractmethod
    def runs(self, data: Any, config: Config, seeds: Sequence[int]) -> list[Run]:
        """A run for each seed."""

    @abstractmethod
    def finisher(self, data: Any, config: Config) -> Callable[[Run, TrainedRun], TrainedRun]:
        """What judges whether a run that has just been trained on `data` is healthy, and calibrates it."""

    @abstractmethod
    def sampler(self, climatology: Climatology, runs: Sequence[TrainedRun]) -> Sampler:
        """These runs, pooled."""
