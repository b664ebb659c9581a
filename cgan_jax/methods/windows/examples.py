"""Runs on labelled samples of one length: a record's days, or any arrays."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.config import Config
from cgan_jax.data.days import Days, one_hot, training_rows
from cgan_jax.data.record import Record
from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.run import Examples, Hyperparameters, Run
from cgan_jax.methods.transform import Transform

WATCHED = 32  # samples of each class, after every epoch


def check_days_suffice(record: Record) -> None:
    if len(record.targets) > 1 or record.covariates:
        wanted = "covariates" if record.covariates else "several pollutants"
        raise UserError(
            f"This recipe generates whole days of one pollutant, and cannot take {wanted}. Give ",
            Setting("config", "configs/hourly.py"),
            ", or no config.",
        )


def runs_on_days(days: Days, config: Config, seeds: Sequence[int]) -> list[Run]:
    examples = Examples(days.values.astype(np.float32), one_hot(days.labels))
    return [labelled_run(examples, days.values, training_rows(days, config.data, seed), config, seed) for seed in seeds]


def labelled_run(
    examples: Examples,
    samples: Float[np.ndarray, "rows length"],
    rows: Int[np.ndarray, " _"],
    config: Config,
    seed: int,
) -> Run:
    """`samples` are those of `examples` at their full precision. The transform sees the run's `rows` alone."""
    conditions = np.asarray(examples.conditions)
    transform = Transform.fit(samples[rows], conditions[rows].argmax(1), conditions.shape[1], config.model)
    count = len(np.unique(rows))
    rates = Hyperparameters.of(config, count, passes=count)  # the fewer the samples, the sooner they are memorised
    return Run(np.uint32(seed), examples, rows.astype(np.int32), np.int32(len(rows)), transform, rates)


def generated_rmse(examples: Examples, generate: Callable[[Array], Array]) -> Array:
    """The paper's metric: the RMSE of generated samples to their class's mean, averaged over the classes present."""
    counts = examples.conditions.sum(0)
    profiles = examples.conditions.T @ examples.samples / jnp.maximum(counts, 1)[:, None]
    conditions = jnp.eye(len(counts)).repeat(WATCHED, axis=0)
    errors = jnp.sqrt(jnp.square(generate(conditions) - conditions @ profiles).mean(1))
    return errors.reshape(-1, WATCHED).mean(1).mean(where=counts > 0)
