"""What training, sampling and studies know of a way to learn. docs/extending.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import jax
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.config import Config
from cgan_jax.data.days import Days
from cgan_jax.data.record import Record
from cgan_jax.methods.facts import Facts
from cgan_jax.methods.run import Batch, Params, Rates, Run, TrainedRun
from cgan_jax.methods.transform import fixed_root
from cgan_jax.methods.windows import examples

State = Any  # a NamedTuple of arrays, with the `weights` that `sample` takes
Figures = dict[str, Array]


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


class Method(ABC):
    """Three pure functions of a single run: `init`, `step` and `sample`. The rest has defaults.

    A method is compiled in, so it holds shapes and no arrays. Its constructor is given `length`, the number of values
    in a sample, and any `model` field of the config, such as `width` or `latent`, for which it has a parameter.
    """

    span: ClassVar[Literal["day", "hour"]] = "day"  # what one sample is
    description: ClassVar[str] = "The model knows seasons and working days, but not one weekday from the next."
    titles: ClassVar[dict[str, str]] = {}  # of its figures, for the report

    @abstractmethod
    def init(self, key: Array, batch: Batch, rates: Rates) -> State:
        """The state before training.

        Args:
            key: A random key that follows from the run's seed.
            batch: Zeros in the shapes of one example.
            rates: The run's numbers, such as `rates.optimiser` and `rates.penalty`.
        """

    @abstractmethod
    def step(self, state: State, key: Array, batch: Batch, rates: Rates) -> tuple[State, Figures]:
        """Learn from one batch.

        Returns:
            The new state, and scalars by name. Their means over each epoch become columns of `epochs.csv`.
        """

    @abstractmethod
    def sample(
        self, weights: Params, key: Array, condition: Float[Array, "batch conditions"]
    ) -> Float[Array, "batch length"]:
        """A new sample for each condition, in the space of `batch.sample`. `weights` is `state.weights`."""

    def draw_noise(self, key: Array, shape: tuple[int, ...]) -> Any:
        """`batch.noise` for all of an epoch's steps, whose `shape` is (steps, batch). One large draw is quicker."""
        return None

    @property
    def stays_finite(self) -> bool:
        """Whether a sound run never meets an infinity, even on the way. A CPU may then divide faster."""
        return False

    def check(self, record: Record, config: Config) -> None:
        """Refuse data that the method cannot learn."""
        examples.check_days_suffice(record)

    def runs(self, record: Record, config: Config, seeds: Sequence[int]) -> list[Run]:
        """A run for each seed."""
        channel = record.target
        config = config.override({"model.root": fixed_root(channel, config.model)})
        return examples.runs_on_days(Days.of(channel, config.data), config, seeds)

    def watch(self, weights: Params, run: Run) -> Figures:
        """Further figures, taken after each epoch."""

        def generate(conditions: Array) -> Array:
            key = jax.random.key(0)  # the same noise at every epoch, so that the curve shows the weights alone
            return run.transform.decode(self.sample(weights, key, conditions), conditions)

        return {"rmse": examples.generated_rmse(run.examples, generate)}
