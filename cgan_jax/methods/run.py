"""A run is a value: a seed, its examples, its transform and its hyperparameters; and what it is once trained."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
import pandas as pd
from flax import traverse_util
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError, listing

Params = Any  # nested dicts of arrays, as Flax has them
AnyArray = Array | np.ndarray
# XLA's options for a program of many small operations: it compiles in half the time, and runs no slower.
QUICKLY_COMPILED = {"xla_backend_optimization_level": 1}

log = logging.getLogger("cgan_jax")


class Hyperparameters(NamedTuple):
    """The settings that are only numbers, which a method gets as `rates`. They may differ within a batch of runs.

    Attributes:
        learning_rate: `train.learning_rate`, before any decay.
        beta1: `train.beta1`, Adam's memory of the gradients.
        beta2: `train.beta2`, its memory of their squares.
        penalty: `model.penalty`, the weight of a gradient penalty; None for none.
        averaging: `model.averaging`, the memory of the weights' running average; None for none.
        decay_steps: The number of steps after which the learning rate has halved; None if it is constant.
    """

    learning_rate: float
    beta1: float
    beta2: float
    penalty: float | None
    averaging: float | None
    decay_steps: float | None

    @classmethod
    def of(cls, config: Config, rows: int, passes: float) -> "Hyperparameters":
        """The learning rate has halved after `train.decay` times `passes` passes over the rows."""
        model, train = config.model, config.train
        decay_steps = train.decay and train.decay * (passes * rows) / train.batch_size
        rates = cls(train.learning_rate, train.beta1, train.beta2, model.penalty, model.averaging, decay_steps)
        return jax.tree.map(float, rates)

    def rate_at(self, count: Any) -> Any:
        """The learning rate after `count` steps."""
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
    """What runs learn from, in the data's unit."""

    samples: Float[AnyArray, "rows length"]
    conditions: Float[AnyArray, "rows conditions"]

    def at(self, rows: Int[Array, " *shape"]) -> "Examples":
        return Examples(jax.numpy.asarray(self.samples)[rows], jax.numpy.asarray(self.conditions)[rows])


class Batch(NamedTuple):
    """One step's examples, for a method of windows.

    Attributes:
        sample: [batch, length], or [batch, length, channels] for a method that takes `channels`. It is transformed,
            to a mean near 0 and a deviation near 1.
        condition: [batch, conditions]: the class, one-hot, and then any continuous conditions, standardised.
        noise: From `Method.draw_noise`, if the method has one.
    """

    sample: Array
    condition: Array
    noise: Any = None


class Run(NamedTuple):
    """All that sets one run apart from another."""

    seed: np.uint32
    examples: Examples
    rows: Int[np.ndarray, " _"]  # the examples that it trains on, shuffled; on a device, padded
    size: np.int32  # how many rows come before any padding
    transform: Any  # arrays in a NamedTuple, with `encode(samples, conditions)` and `decode(codes, conditions)`
    rates: Hyperparameters


@dataclass(frozen=True)
class TrainedRun:
    index: int
    history: Float[np.ndarray, "epochs figures"]
    figures: tuple[str, ...]
    weights: Params
    transform: dict[str, np.ndarray]
    diverged: bool  # for any reason: it is left out of summaries and of pooled samples
    calibration: dict[str, Any] = field(default_factory=dict)
    failed_check: str = ""  # how its samples differ from the data, if it was rejected for that

    @property
    def has_finite_losses(self) -> bool:
        return bool(np.isfinite(self.history[-1]).all())

    @property
    def fault(self) -> str:
        """A sentence that says why the run is left out; empty for a healthy one."""
        if not self.has_finite_losses:
            return "Its losses are not finite."
        return self.failed_check

    def rejected(self, failed_check: str) -> "TrainedRun":
        return replace(self, diverged=True, failed_check=failed_check)

    def to_arrays(self) -> dict[str, np.ndarray]:
        tree = {name: value for name, value in vars(self).items() if name != "index"}
        return traverse_util.flatten_dict(tree | {"figures": np.array(self.figures)}, sep="/")

    @classmethod
    def from_arrays(cls, index: int, arrays: Mapping[str, np.ndarray]) -> "TrainedRun":
        tree = traverse_util.unflatten_dict(dict(arrays), sep="/")
        plain = {name: tree[name].item() for name in ("diverged", "failed_check")}
        return cls(index, **tree | plain | {"figures": tuple(tree["figures"].tolist())})


def history_table(runs: Sequence[TrainedRun]) -> pd.DataFrame:
    """`run,epoch`, then each figure."""
    tables = {run.index: pd.DataFrame(run.history, range(1, len(run.history) + 1), list(run.figures)) for run in runs}
    return pd.concat(tables, names=["run", "epoch"]).reset_index()


def choose(runs: Sequence[TrainedRun], index: int | None) -> list[TrainedRun]:
    """All healthy runs; or the one with that number, even if it was rejected."""
    if index is None:
        if healthy := [run for run in runs if not run.diverged]:
            return healthy
        raise none_healthy(runs)
    run = next((run for run in runs if run.index == index), None)
    if run is None:
        raise UserError(f"There is no run {index}. The runs are {listing(run.index for run in runs)}.")
    if not run.has_finite_losses:
        others = listing(run.index for run in runs if run.has_finite_losses)
        raise UserError(f"Run {index} diverged. Choose from {others}.") if others else none_healthy(runs)
    if run.diverged:
        log.warning("Run %d was rejected. %s", index, run.fault)
    return [run]


def none_healthy(runs: Sequence[TrainedRun]) -> UserError:
    rejected = next((run for run in runs if run.has_finite_losses), None)
    if rejected is None:
        return UserError(
            "Every run diverged: the losses are not finite. Train anew with a lower ",
            Setting("train.learning_rate"),
            ".",
        )
    return UserError(
        f"No run gives samples like the data. Run {rejected.index}: {rejected.fault} To look at its samples, give ",
        Setting("run", rejected.index),
        " to `sample`.",
    )
