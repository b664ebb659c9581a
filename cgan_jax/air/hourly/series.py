"""What a method of series is, and the runs of one on a record."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.air.days import hour_folds
from cgan_jax.air.hourly.examples import PastFeatures, Scaling, check_overlap, examples_of, run_on
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology
from cgan_jax.config import Config
from cgan_jax.dry_run import FIELD, code_digest, layout, traced
from cgan_jax.errors import UserError
from cgan_jax.method import Learner, Params
from cgan_jax.threads import in_threads
from cgan_jax.train import Run

MAX_STRETCH = 8760
LANES = 16  # series that are generated side by side

Memory = Any  # arrays in any tree


class SeriesMethod(Learner):
    """Four pure functions of a single run: `init` and `step` learn, and `start` and `next_hour` generate.

    A method is compiled in, so it holds shapes and no arrays; make it a frozen dataclass. Its constructor is given
    `channels`, the number of columns to generate, and any `model` field or option for which it has a parameter.
    docs/guides/own-series-method.md has an example.
    """

    stretch: int = 48  # the hours in each of a batch's stretches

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


def check_fits(method: SeriesMethod, record: Record) -> None:
    if type(method.stretch) is not int or not 1 <= method.stretch <= MAX_STRETCH:
        raise UserError(f"`{FIELD}` has a stretch of {method.stretch!r}. Give whole hours, from 1 to {MAX_STRETCH:,}.")
    check_overlap(record)


def runs_of_series(method: SeriesMethod, climatology: Climatology, config: Config, seeds: Sequence[int]) -> list[Run]:
    """Runs that leave out the same fold share their examples."""
    folds = hour_folds(climatology.record, config.data)
    held_out = sorted({config.data.held_out_fold(seed) for seed in seeds})
    made = in_threads(lambda fold: examples_of(climatology, config, folds != fold, method.past_features), held_out)
    without = dict(zip(held_out, made, strict=True))
    return [run_on(*without[config.data.held_out_fold(seed)], config, seed) for seed in seeds]


def try_next_hour(method: SeriesMethod, weights: Params, scaling: Scaling) -> dict[str, str]:
    """Refuse a wrong signature or shape in the functions that generate. Returns their digest."""

    def blank() -> Params:
        return jax.tree.map(jnp.zeros_like, weights)

    def first_noise() -> Any:
        """Cut as a roll-out cuts it, so that noise for another number of hours is refused."""
        return jax.tree.map(lambda array: array.squeeze(0), method.hour_noise(jax.random.key(0), 1, LANES))

    def _first_hour(weights: Params, scaling: Scaling) -> tuple[Memory, Array]:
        memory, scaling = jax.tree.map(jnp.asarray, (method.start(weights, LANES), scaling))
        return method.next_hour(weights, memory, first_noise(), jnp.zeros((LANES, scaling.conditions)), scaling)

    memory = traced(FIELD, "start(weights, lanes)", lambda: method.start(blank(), LANES))
    traced(FIELD, "hour_noise(key, hours, lanes)", first_noise)
    call = f"next_hour(weights, memory, key, condition {[LANES, scaling.conditions]}, scaling)"
    result = traced(FIELD, call, lambda: _first_hour(blank(), scaling))
    if type(result) is not tuple or len(result) != 2 or layout(result[0]) != layout(memory):
        raise UserError(
            f"`{FIELD}` must return from `next_hour()` a memory with the shapes and types that its "
            "start(weights, lanes) gives, and the values."
        )
    wanted, found = [LANES, len(scaling.mean)], list(getattr(result[1], "shape", ()))
    if found != wanted:
        raise UserError(f"`{FIELD}` gives values of the shape {found} from `next_hour()`, and must give {wanted}.")
    return code_digest("sampling", _first_hour, weights, scaling)
