"""A run is a value: a seed, its examples and rows, its transform and its rates."""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.config import Config

Params = Any  # nested dicts of arrays, as Flax has them
AnyArray = Array | np.ndarray


class Rates(NamedTuple):
    """The settings that are only numbers, so may differ within a batch. None leaves a term out of the program."""

    learning_rate: float
    beta1: float
    beta2: float
    penalty: float | None
    averaging: float | None
    decay_steps: float | None

    @classmethod
    def of(cls, config: Config, rows: int, passes: float) -> "Rates":
        """The learning rate has halved after `train.decay` times `passes` passes over the rows."""
        model, train = config.model, config.train
        decay_steps = train.decay and train.decay * (passes * rows) / train.batch_size
        rates = cls(train.learning_rate, train.beta1, train.beta2, model.penalty, model.averaging, decay_steps)
        return jax.tree.map(float, rates)

    def rate_at(self, count: Any) -> Any:
        if self.decay_steps is None:
            return self.learning_rate
        # Its sum is finite, so a longer training settles down instead of learning the examples by heart.
        return self.learning_rate / (1 + (count / self.decay_steps) ** 2)

    @property
    def optimiser(self) -> optax.GradientTransformation:
        """Adam, with the config's learning rate, decay and betas."""
        return optax.adam(self.learning_rate if self.decay_steps is None else self.rate_at, self.beta1, self.beta2)

    def averaged(self, average: Params, latest: Params, count: Array) -> Params:
        """The running average of weights after step number `count`, which starts at 1."""
        if self.averaging is None:
            return latest
        # Early on the average is shorter, or a brief training would sample from the initial weights.
        share = jax.numpy.maximum(1 - self.averaging, 10 / (9 + count))
        return optax.incremental_update(latest, average, share)


class Examples(NamedTuple):
    """What runs learn from, in the record's unit."""

    samples: Float[AnyArray, "rows length"]
    conditions: Float[AnyArray, "rows conditions"]


class Batch(NamedTuple):
    """One step's examples. The samples are transformed, to a mean near 0 and a deviation near 1."""

    sample: Float[Array, "batch length"]
    condition: Float[Array, "batch conditions"]
    noise: Any = None  # from `Method.draw_noise`


class Run(NamedTuple):
    """All that sets one run apart from another."""

    seed: np.uint32
    examples: Examples
    rows: Int[np.ndarray, " _"]  # the examples that it trains on, shuffled; on a device, padded
    size: np.int32  # how many rows come before any padding
    transform: Any  # arrays in a NamedTuple, with `encode(samples, conditions)` and `decode(codes, conditions)`
    rates: Rates
