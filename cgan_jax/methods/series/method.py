"""The base of methods that generate a series, each hour from a memory of the hours before."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.air.days import held_out_fold, hour_folds
from cgan_jax.air.record import Record
from cgan_jax.arrays import Arrays
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import BaseMethod, Metrics, Sampler, State
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.run import Hyperparameters, Params, Run, TrainedRun
from cgan_jax.methods.series import examples, health
from cgan_jax.methods.series.conditions import disturbed, quick_uniform
from cgan_jax.methods.series.examples import PastFeatures, Scaling, Stretches
from cgan_jax.methods.series.rollout import LANES, Memory
from cgan_jax.methods.series.sampler import SeriesSampler
from cgan_jax.methods.tracing import FIELD, code_digest, layout, traced
from cgan_jax.threads import in_threads

MAX_STRETCH = 8760


class SeriesMethod(BaseMethod):
    """Four pure functions of a single run: `init` and `step` learn, and `start` and `next_hour` generate.

    A method is compiled in, so it holds shapes and no arrays; make it a frozen dataclass. Its constructor is given
    `channels`, the number of columns to generate, and any `model` field or option for which it has a parameter.
    docs/guides/own-series-method.md has an example.
    """

    stretch: int = 48  # the hours in each of a batch's stretches

    recipe: ClassVar[str] = "configs/hourly.py"
    ignores: ClassVar[frozenset[str]] = frozenset({"data.days_per_class", "model.whiten"})
    description: ClassVar[str] = "The model generates hour by hour, and knows each weekday and the time of year."

    @abstractmethod
    def init(self, key: Array, batch: Stretches, rates: Hyperparameters) -> State:
        """The state before training.

        Args:
            key: A random key that follows from the run's seed.
            batch: Zeros in the shapes of one stretch, such as `values` [1, stretch, channels].
            rates: The run's numbers, such as `rates.optimiser`.

        Returns:
            A NamedTuple of arrays. Its field `weights` holds nested dicts, and is all that generating gets.
        """

    @abstractmethod
    def step(self, state: State, key: Array, batch: Stretches, rates: Hyperparameters) -> tuple[State, Metrics]:
        """Learn from one batch.

        Args:
            state: From `init`, or from the step before.
            key: A random key of this step's own.
            batch: Its `values` and `known` are [batch, stretch, channels].
            rates: The run's numbers.

        Returns:
            A state of the same shapes, and scalars by name, whose means over each epoch go to `epochs.csv`.
        """

    @abstractmethod
    def start(self, weights: Params, lanes: int) -> Memory:
        """The memory before the first hour of `lanes` independent series.

        Returns:
            Arrays in any tree, such as a hidden state of the shape [lanes, width].
        """

    @abstractmethod
    def next_hour(
        self, weights: Params, memory: Memory, key: Any, condition: Float[Array, "lanes conditions"], scaling: Scaling
    ) -> tuple[Memory, Float[Array, "lanes channels"]]:
        """Draw one hour of each series.

        Args:
            weights: The state's `weights`.
            memory: From `start`, or from the hour before.
            key: A random key of this hour's own, or its part of `hour_noise`.
            condition: [lanes, conditions]: the hour's calendar, and then its covariates.
            scaling: Converts between scaled values and the record's units.

        Returns:
            A memory of the same shapes, and the values [lanes, channels], scaled as `batch.values` is.
        """

    def hour_noise(self, key: Array, hours: int, lanes: int) -> Any:
        """Optional: what `next_hour` gets as `key`, stacked for so many hours. One large draw of noise is quicker."""
        return jax.random.split(key, hours)

    def past_features(self, values: Float[np.ndarray, "hours channels"]) -> PastFeatures:
        """Optional: fixed features of each hour's past, from all of a run's scaled values, which are NaN in gaps."""
        return PastFeatures(np.zeros((len(values), 0)), np.isfinite(values))

    # The rest is for the engine.

    def check(self, data: Record | Arrays, config: Config) -> None:
        if isinstance(data, Arrays):
            raise UserError("A method of series needs a record of hours, and arrays have no dates. Use a `Method`.")
        if type(self.stretch) is not int or not 1 <= self.stretch <= MAX_STRETCH:
            raise UserError(
                Setting(FIELD), f" has a `stretch` of {self.stretch!r}. Give whole hours, from 1 to {MAX_STRETCH:,}."
            )
        examples.check_overlap(data)

    def runs(self, record: Record, config: Config, seeds: Sequence[int]) -> list[Run]:
        climatology, folds = Climatology(record, config), hour_folds(record, config.data)
        held_out = [held_out_fold(config.data, seed) for seed in seeds]
        distinct = sorted(set(held_out))
        made = in_threads(lambda fold: examples.examples_of(climatology, folds != fold, self.past_features), distinct)
        without = dict(zip(distinct, made, strict=True))
        return [examples.run_on(*without[fold], config, seed) for fold, seed in zip(held_out, seeds, strict=True)]

    def zero_batch(self, run: Run, rows: int) -> Stretches:
        shapes = jax.eval_shape(lambda: examples.stretches_ending_at(run, jnp.zeros(rows, int), self.stretch))
        return jax.tree.map(jnp.zeros_like, shapes)

    def draw_order(self, key: Array, steps: int, batch_size: int) -> Array:
        """Each place in the batch goes round its own share of the shuffled rows from a random start, with no sort."""
        starts = (steps * quick_uniform(key, (batch_size,))).astype(int)
        return steps * jnp.arange(batch_size) + (jnp.arange(steps)[:, None] + starts) % steps

    def draw_batches(self, run: Run, rows: Array, key: Array) -> Any:
        """Only the stretches' ends, since a whole epoch's stretches may not fit in memory."""
        return rows, self.draw_noise(key, rows.shape)

    def step_on(self, state: State, key: Array, drawn: Any, run: Run) -> tuple[State, Metrics]:
        rows, noise = drawn
        batch = examples.stretches_ending_at(run, rows, self.stretch)
        batch = batch._replace(condition=disturbed(batch.condition, key), noise=noise)
        return self.step(state, key, batch, run.rates)

    def try_sampling(self, run: Run, weights: Params) -> None:
        def blank() -> Params:
            return jax.tree.map(jnp.zeros_like, weights)

        memory = traced(FIELD, "start(weights, lanes)", lambda: self.start(blank(), LANES))
        traced(FIELD, "hour_noise(key, hours, lanes)", self._first_noise)
        call = f"next_hour(weights, memory, key, condition {[LANES, run.transform.conditions]}, scaling)"
        result = traced(FIELD, call, lambda: self._first_hour(blank(), run.transform))
        if type(result) is not tuple or len(result) != 2 or layout(result[0]) != layout(memory):
            raise UserError(
                Setting(FIELD),
                " must return from `next_hour` a memory with the shapes and types that `start` gives, and the values.",
            )
        wanted, found = [LANES, len(run.transform.mean)], list(getattr(result[1], "shape", ()))
        if found != wanted:
            raise UserError(
                Setting(FIELD), f" gives values of the shape {found} from `next_hour`, and must give {wanted}."
            )

    def sampling_digest(self, weights: Params, transform: dict[str, Any]) -> dict[str, str]:
        return code_digest("sampling", self._first_hour, weights, Scaling(**transform))

    def _first_noise(self) -> Any:
        """Cut as a roll-out cuts it, so that noise for another number of hours is refused."""
        noise = self.hour_noise(jax.random.key(0), 1, LANES)
        return jax.tree.map(lambda array: array.squeeze(0), noise)

    def _first_hour(self, weights: Params, scaling: Scaling) -> tuple[Memory, Array]:
        memory, scaling = jax.tree.map(jnp.asarray, (self.start(weights, LANES), scaling))
        return self.next_hour(weights, memory, self._first_noise(), jnp.zeros((LANES, scaling.conditions)), scaling)

    def finisher(self, data: Record, config: Config) -> Callable[[Run, TrainedRun], TrainedRun]:
        return partial(health.finish, self, Climatology(data, config))

    def sampler(self, climatology: Climatology, runs: Sequence[TrainedRun]) -> Sampler:
        return SeriesSampler(self, climatology, runs)
