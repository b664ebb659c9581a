"""`fit_arrays`: many seeds on any labelled samples, with no dates and no files."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from cgan_jax.config import Config, load_config
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.methods.plugins import has_own_parts, method_of, try_method
from cgan_jax.methods.run import Examples, TrainedRun, choose
from cgan_jax.methods.windows import sampler
from cgan_jax.methods.windows.examples import labelled_run
from cgan_jax.methods.windows.method import Method
from cgan_jax.threads import in_threads
from cgan_jax.training.chunks import train_in_memory
from cgan_jax.training.devices import devices
from cgan_jax.training.progress import Callback
from cgan_jax.training.runs import Runs

MAX_LENGTH = MAX_CLASSES = 1024
MIN_SAMPLES = 16
MAX_SCALE_RATIO = 30  # whitening would take a narrower column for a stuck one
MAX_OFFSET = 100  # deviations from zero
log = logging.getLogger("cgan_jax")


class Columns(NamedTuple):
    """What takes the columns to one scale, where they lack one. Networks work in float32, and pool the columns."""

    offset: Float[np.ndarray, " length"]
    scale: Float[np.ndarray, " length"]  # 0 for a constant
    floor: Float[np.ndarray, " length"]

    @classmethod
    def of(cls, values: Float[np.ndarray, "n length"]) -> "Columns":
        deviations = np.where(np.ptp(values, axis=0) > 0, values.std(0), 0)
        narrowest = deviations.min(where=deviations > 0, initial=np.inf)
        if values.std() > MAX_SCALE_RATIO * narrowest or abs(values.mean()) > MAX_OFFSET * values.std():
            return cls(values.mean(0), deviations, np.where(values.min(0) >= 0, 0, -np.inf))
        ones = np.ones(values.shape[1])
        return cls(0 * ones, ones, ones * (0 if values.min() >= 0 else -np.inf))

    def standardised(self, values: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n length"]:
        return (values - self.offset) / np.where(self.scale > 0, self.scale, np.inf)

    def restored(self, values: Any) -> Any:
        return values * self.scale + self.offset


class ArrayRuns(Runs):
    """Runs that were trained on arrays.

    Attributes:
        config: The settings that they were trained with.
        classes: The distinct labels, sorted.
    """

    def __init__(
        self, method: Method, runs: list[TrainedRun], config: Config, classes: np.ndarray, columns: Columns
    ) -> None:
        self._method, self.runs, self.config, self.classes, self._columns = method, runs, config, classes, columns

    def __repr__(self) -> str:
        return f"ArrayRuns({len(self.healthy)} healthy runs, {len(self.classes)} classes)"

    @property
    def method(self) -> Method:
        return self._method

    def sample(self, labels: ArrayLike, seed: int = 0, run: int | None = None) -> Float[np.ndarray, "labels length"]:
        """A new sample for each label. None is negative, unless some training value was.

        Args:
            labels: Labels like those trained on. If there were none, give zeros.
            seed: The same seed gives the same samples.
            run: Take this run alone, even if it was rejected, and not all healthy ones.
        """
        check_whole("seed", seed, 0, 2**63 - 1)
        labels = np.asarray(labels)
        if labels.ndim != 1 or not len(labels):
            raise UserError(Setting("labels"), " must be a list with a label for each sample that you want.")
        places = pd.Index(self.classes).get_indexer(labels)
        if (places < 0).any():
            raise UserError(f"The label {labels[places < 0][0]} was not trained on. Use {listing(self.classes, 10)}.")
        sources = [sampler.RunSource(self.method, each) for each in choose(self.runs, run)]
        samples = sampler.draw_pooled(sources, places, np.random.default_rng(seed))
        return np.maximum(self._columns.restored(samples), self._columns.floor)

    def _in_units(self, samples: Array) -> Array:
        return self._columns.restored(samples)


def fit_arrays(
    samples: ArrayLike,
    labels: ArrayLike | None = None,
    config: Config | str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    progress: Callback | None = None,
) -> ArrayRuns:
    """Train `train.runs` seeds on all the samples. Nothing is held out, and nothing is written.

    Args:
        samples: Finite numbers, [n, length].
        labels: Each sample's class, as numbers or names. Without them there is one class, 0.
        config: A recipe, such as "configs/no2.py". Its `data` section does not apply.
        overrides: Fields to change, as in `{"train.runs": 10, "model.generator": MyGenerator}`.
        progress: Called with a `Progress` after every epoch.
    """
    values, places, classes = _checked(samples, labels)
    length, settings = values.shape[1], load_config(config)
    if settings.model.residual:  # it takes an input for each value
        settings = settings.override({"model.latent": max(settings.model.latent, length)})
    settings = settings.override(overrides or {})
    devices()
    method = method_of(settings, length)
    if not isinstance(method, Method):
        raise UserError(
            "The method ", Setting("model.method", settings.model.method), " needs a dated record. Use `fit`."
        )

    columns = Columns.of(values)
    values = columns.standardised(values)
    examples = Examples(values.astype(np.float32), np.eye(len(classes), dtype=np.float32)[places])
    seeds = range(settings.train.seed, settings.train.seed + settings.train.runs)
    runs = [
        labelled_run(examples, values, np.random.default_rng(s).permutation(len(values)), settings, s) for s in seeds
    ]
    if has_own_parts(settings):
        try_method(method, runs[0], settings.train.batch_size)
    trained = train_in_memory(method, runs, settings.train, progress)

    def finish(each: TrainedRun) -> TrainedRun:
        return sampler.finish(method, runs[each.index], each, settings.model.calibrate)

    finished = list(in_threads(finish, trained))
    for each in finished:
        if each.diverged:
            log.warning("Run %d is left out. %s", each.index, each.fault)
    return ArrayRuns(method, finished, settings, classes, columns)


def _checked(samples: ArrayLike, labels: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples as floats, each one's place among the classes, and the classes."""
    try:
        values = np.asarray(samples, float)
    except (TypeError, ValueError) as error:
        raise UserError(Setting("samples"), " must be numbers, in rows of one length.") from error
    if values.ndim != 2 or len(values) < MIN_SAMPLES or not 1 <= values.shape[1] <= MAX_LENGTH:
        raise UserError(
            Setting("samples"),
            f" must be [n, length], with n from {MIN_SAMPLES} and a length up to {MAX_LENGTH}, "
            f"not {list(values.shape)}.",
        )
    if not np.isfinite(values).all():
        raise UserError(Setting("samples"), " has values that are missing or infinite. Fill them, or drop those rows.")
    if not np.ptp(values):
        raise UserError(f"Every value is {values[0, 0]:g}, so there is nothing to learn.")
    labels = np.zeros(len(values), int) if labels is None else np.asarray(labels)
    if labels.shape != (len(values),) or pd.isna(labels).any():
        raise UserError(
            Setting("labels"), f" must have one label for each of the {len(values):,} samples, none missing."
        )
    places, classes = pd.factorize(labels, sort=True)
    if len(classes) > min(MAX_CLASSES, len(values) // 2):
        raise UserError(
            Setting("labels"),
            f" has {len(classes):,} classes for {len(values):,} samples. There may be {MAX_CLASSES:,}, "
            "with several samples each. Put a continuous label into bins.",
        )
    return values, places, classes
