"""The base of methods that generate a whole window at once, and its runs on a record's days or on arrays."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.air.days import Days, held_out_fold, one_hot, training_rows
from cgan_jax.air.record import Record
from cgan_jax.arrays import Arrays
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import BaseMethod, Metrics, Sampler, State
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.run import Batch, Examples, Hyperparameters, Params, Run, TrainedRun
from cgan_jax.methods.tracing import FIELD, check_shape, code_digest, traced
from cgan_jax.methods.transform import Transform, Units, fixed_root
from cgan_jax.methods.windows import sampler

WATCHED = 32  # samples of each class, after every epoch


class Method(BaseMethod):
    """A way to generate whole windows: three pure functions of a single run, `init`, `step` and `sample`.

    A method is compiled in, so it holds shapes and no arrays. Its constructor is given what it has parameters for:
    `length`, `channels`, `model` fields such as `width`, and `model.options`. With a parameter `channels`, samples
    are [batch, length, channels]. Without one they are [batch, length], with any channels laid flat.
    """

    description: ClassVar[str] = "The model knows seasons and working days, but not one weekday from the next."

    @abstractmethod
    def init(self, key: Array, batch: Batch, rates: Hyperparameters) -> State:
        """The state before training.

        Args:
            key: A random key that follows from the run's seed.
            batch: Zeros in the shapes of one example: `sample` [1, length] and `condition` [1, conditions].
            rates: The run's numbers, such as `rates.optimiser` and `rates.penalty`.

        Returns:
            A NamedTuple of arrays. Its field `weights` holds nested dicts, and is all that `sample` gets.
        """

    @abstractmethod
    def step(self, state: State, key: Array, batch: Batch, rates: Hyperparameters) -> tuple[State, Metrics]:
        """Learn from one batch.

        Args:
            state: From `init`, or from the step before.
            key: A random key of this step's own.
            batch: `sample` [batch, length] and `condition` [batch, conditions].
            rates: The run's numbers.

        Returns:
            A state of the same shapes, and scalars by name, whose means over each epoch go to `epochs.csv`.
        """

    @abstractmethod
    def sample(self, weights: Params, key: Array, condition: Float[Array, "batch conditions"]) -> Array:
        """Draw a new sample for each condition.

        Args:
            weights: The state's `weights`.
            key: A random key.
            condition: [batch, conditions], as in training.

        Returns:
            [batch, length], in the space and shape of `batch.sample`.
        """

    def watch(self, weights: Params, run: Run) -> Metrics:
        """Further metrics, taken after each epoch."""

        def generate(conditions: Array) -> Array:
            key = jax.random.key(0)  # the same noise at every epoch, so that the curve shows the weights alone
            return run.transform.decode(self.sample(weights, key, conditions), conditions)

        return {"rmse": _generated_rmse(run, generate)}

    # The rest is for the engine.

    def check(self, data: Record | Arrays, config: Config) -> None:
        if isinstance(data, Record) and (len(data.targets) > 1 or data.covariates):
            several = "several stations" if data.is_network else "several pollutants"
            wanted = "covariates" if data.covariates else several
            raise UserError(
                f"This recipe generates whole days of one pollutant, and cannot take {wanted}. Give ",
                Setting("config", "configs/hourly.py"),
                ", or no config.",
            )

    def runs(self, data: Record | Arrays, config: Config, seeds: Sequence[int]) -> list[Run]:
        if isinstance(data, Arrays):
            return runs_on_arrays(data, config, seeds)
        config = config.override({"model.root": fixed_root(data.target, config.model)})
        return runs_on_days(Days.of(data.target, config.data), config, seeds)

    def zero_batch(self, run: Run, rows: int) -> Batch:
        return _shaped(self, super().zero_batch(run, rows), run.transform)

    def draw_batches(self, run: Run, rows: Int[Array, "steps batch"], key: Array) -> Batch:
        return _shaped(self, super().draw_batches(run, rows, key), run.transform)

    def try_sampling(self, run: Run, weights: Params) -> None:
        batch, key = self.zero_batch(run, 7), jax.random.key(0)

        def zeros() -> Params:
            return jax.tree.map(jnp.zeros_like, weights)

        call = f"sample(weights, key, condition {list(batch.condition.shape)})"
        check_shape(FIELD, call, lambda: self.sample(zeros(), key, batch.condition), batch.sample.shape)
        if "rmse" not in traced(FIELD, "watch(weights, run)", lambda: dict(self.watch(zeros(), run))):
            raise UserError(Setting(FIELD), " must keep in `watch` those of `super().watch`, which judge its health.")

    def sampling_digest(self, weights: Params, transform: dict[str, Any]) -> dict[str, str]:
        conditions = Transform(**transform).conditions
        return code_digest("sampling", self.sample, weights, jax.random.key(0), jnp.zeros((7, conditions)))

    def decoded(self, weights: Params, key: Array, classes: Array, continuous: Any, trained: TrainedRun) -> Array:
        transform = Transform(**trained.transform)
        conditions = jnp.eye(len(transform.centre)).at[classes].get(mode="fill")
        if continuous is not None:
            conditions = jnp.hstack([conditions, continuous])
        with jax.default_matmul_precision("highest"):
            return transform.decode(self.sample(weights, key, conditions), conditions)

    def finisher(self, data: Record | Arrays, config: Config) -> Callable[[Run, TrainedRun], TrainedRun]:
        return partial(sampler.finish, self, calibrate=config.model.calibrate)

    def sampler(self, climatology: Climatology, runs: Sequence[TrainedRun]) -> Sampler:
        return sampler.DaySampler(self, climatology, runs)


def takes_channels(kind: type) -> bool:
    """A parameter `channels` with a default above 1 is the method's own, such as a convolution's."""
    parameter = inspect.signature(kind).parameters.get("channels")
    return parameter is not None and parameter.default in (parameter.empty, None, 1)


def _shaped(method: Method, batch: Batch, transform: Transform) -> Batch:
    """The engine keeps windows flat. A method that takes `channels` gets them on an axis of their own."""
    if not takes_channels(type(method)):
        return batch
    return batch._replace(sample=batch.sample.reshape(*batch.sample.shape[:-1], -1, transform.channels))


def runs_on_days(days: Days, config: Config, seeds: Sequence[int]) -> list[Run]:
    examples = Examples(days.values.astype(np.float32), one_hot(days.labels))
    classes = examples.conditions.shape[1]
    return [_run(examples, days.values, classes, training_rows(days, config.data, k), config, k) for k in seeds]


def runs_on_arrays(data: Arrays, config: Config, seeds: Sequence[int]) -> list[Run]:
    units, classes = Units.of(data), len(data.classes)
    samples = units.standardised(data.samples)
    conditions = np.hstack([np.eye(classes)[data.labels], units.standardised_conditions(data.conditions)])
    examples = Examples(samples.reshape(len(data), -1).astype(np.float32), conditions.astype(np.float32))
    folds = data.folds(config.data.folds or 1)

    def rows(seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(np.flatnonzero(folds != held_out_fold(config.data, seed)))

    return [_run(examples, samples, classes, rows(seed), config, seed) for seed in seeds]


def _run(examples: Examples, samples: np.ndarray, classes: int, rows: np.ndarray, config: Config, seed: int) -> Run:
    """`samples` are those of `examples` at their full precision. The transform sees the run's `rows` alone."""
    members, continuous = np.hsplit(np.asarray(examples.conditions)[rows], [classes])
    labels = members.argmax(1)
    transform = Transform.fit(samples[rows], labels, classes, config.model, continuous if continuous.size else None)
    count = len(np.unique(rows))
    rates = Hyperparameters.of(config, count, passes=count)  # the fewer the samples, the sooner they are memorised
    return Run(np.uint32(seed), examples, rows.astype(np.int32), np.int32(len(rows)), transform, rates)


def _generated_rmse(run: Run, generate: Callable[[Array], Array]) -> Array:
    """The paper's metric: the RMSE of generated samples to their class's mean, averaged over the classes present."""
    classes = len(run.transform.centre)
    members = run.examples.conditions[:, :classes]
    counts = members.sum(0)
    profiles = members.T @ run.examples.samples / jnp.maximum(counts, 1)[:, None]
    conditions = wanted = jnp.eye(classes).repeat(WATCHED, axis=0)
    if run.transform.slope is not None:
        rows = jnp.asarray(run.rows)[jnp.arange(len(wanted)) % run.size]
        conditions = jnp.hstack([wanted, jnp.asarray(run.examples.conditions)[rows, classes:]])
    errors = jnp.sqrt(jnp.square(generate(conditions) - wanted @ profiles).mean(1))
    return errors.reshape(-1, WATCHED).mean(1).mean(where=counts > 0)
