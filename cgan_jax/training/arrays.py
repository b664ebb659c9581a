"""Runs that were trained on arrays: in memory by `fit_arrays`, or in a workdir by `fit`."""

import logging
import numbers
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.arrays import Arrays, checked_conditions, npz_bytes, read_npz
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.plugins import check_settings_used, method_for
from cgan_jax.methods.run import Params, TrainedRun, choose
from cgan_jax.methods.transform import Units
from cgan_jax.methods.windows.sampler import RunSource, draw_pooled
from cgan_jax.output.files import write_outputs
from cgan_jax.output.tables import as_csv
from cgan_jax.threads import in_threads
from cgan_jax.training.chunks import train_in_memory
from cgan_jax.training.jobs import Recipe, checked_job, recipe_for
from cgan_jax.training.model import TrainedModel
from cgan_jax.training.progress import Callback
from cgan_jax.training.runs import Runs, StoredRuns
from cgan_jax.training.workdir import Workdir

MAX_DRAWN = 500_000_000  # values, which take 4 GB
log = logging.getLogger("cgan_jax")


class ArrayRuns(Runs):
    """Runs that were trained on arrays. Those from `fit` or `load` have `scores` too, as a `Model` does.

    Attributes:
        config: The settings that they were trained with.
        data: The `Arrays` that they learnt from.
    """

    def __init__(self, method: BaseMethod, runs: list[TrainedRun], config: Config, data: Arrays) -> None:
        self._method, self.runs, self.config, self.data = method, runs, config, data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.healthy)} healthy runs; {self.data.summary})"

    @property
    def method(self) -> BaseMethod:
        """The method that was trained. A GAN has its Flax modules as `generator` and `discriminator`."""
        return self._method

    @property
    def classes(self) -> np.ndarray:
        """The distinct labels, sorted."""
        return self.data.classes

    def sample(
        self, labels: Any = None, seed: int = 0, run: int | None = None, *, conditions: Any = None
    ) -> np.ndarray:
        """New samples, in the shape and units of those trained on. None is negative, unless some training value was.

        Args:
            labels: A label for each sample that you want. If there were no labels or conditions, how many samples.
            seed: The same seed gives the same samples.
            run: Take this run alone, even if it was rejected, and not all healthy ones.
            conditions: A row for each sample that you want, if there were conditions.
        """
        check_whole("seed", seed, 0, 2**63 - 1)
        self._check_given(conditions)
        given = None if conditions is None else self._checked_conditions(conditions)
        places = self._places(labels if labels is not None or given is None else len(given))
        if given is not None and len(given) != len(places):
            raise UserError(
                Setting("conditions"), f" has {len(given):,} rows, and {len(places):,} samples are asked for."
            )
        return self._draw(places, given, np.random.default_rng(seed), run).reshape(-1, *self.data.shape)

    def draw_like(
        self, rows: Int[np.ndarray, " n"], rng: np.random.Generator, run: int | None = None
    ) -> Float[np.ndarray, "n length channels"]:
        """A new sample with the label and conditions of each of these rows of the data."""
        conditions = self.data.conditions[rows] if self.data.conditions.size else None
        return self._draw(self.data.labels[rows], conditions, rng, run)

    def apply(self, params: Params, key: Array, classes: Any = None, run: int = 0, *, conditions: Any = None) -> Array:
        """Samples in the data's units, before calibration and clipping. It may be jitted and differentiated.

        Args:
            params: One of `params`, or variables like it.
            key: A JAX random key.
            classes: Each sample's place in `classes`, as whole numbers. One out of range gives NaN.
            run: The run whose transform brings the output to the data's units. Under `jit` it is static.
            conditions: [rows, k], if there were conditions. With one class, they are enough.
        """
        self._check_given(conditions)
        if conditions is not None:
            conditions = self._units.standardised_conditions(jnp.asarray(conditions).reshape(len(conditions), -1))
            if classes is None and len(self.classes) == 1:
                classes = np.zeros(len(conditions), int)
        return self._units.restored(self._decoded(params, key, classes, conditions, run)).reshape(-1, *self.data.shape)

    @cached_property
    def _units(self) -> Units:
        return Units.of(self.data)

    def _draw(
        self, places: np.ndarray, given: np.ndarray | None, rng: np.random.Generator, run: int | None
    ) -> np.ndarray:
        method: Any = self.method
        sources = [RunSource(method, each) for each in choose(self.runs, run)]
        continuous = None if given is None else self._units.standardised_conditions(given)
        return np.maximum(self._units.restored(draw_pooled(sources, places, rng, continuous)), self._units.floor)

    def _places(self, labels: Any) -> Int[np.ndarray, " n"]:
        """Among the classes."""
        if isinstance(labels, numbers.Integral) and len(self.classes) == 1:
            check_whole("labels", labels, 1, MAX_DRAWN // self.data.samples[0].size)
            return np.zeros(int(labels), int)
        labels = np.asarray(labels)
        if labels.ndim != 1 or not len(labels):
            if len(self.classes) == 1:
                raise UserError("Say how many samples you want, as in sample(100).")
            raise UserError(Setting("labels"), " must be a list with a label for each sample that you want.")
        places = pd.Index(self.classes).get_indexer(labels)
        if (places < 0).any():
            raise UserError(f"The label {labels[places < 0][0]} was not trained on. Use {listing(self.classes, 10)}.")
        return places

    def _check_given(self, conditions: Any) -> None:
        if conditions is None and self.data.conditions.size:
            raise UserError("These runs were trained with ", Setting("conditions"), ". Give a row for each sample.")
        if conditions is not None and not self.data.conditions.size:
            raise UserError("These runs were trained without ", Setting("conditions"), ". Leave them out.")

    def _checked_conditions(self, conditions: Any) -> Float[np.ndarray, "n k"]:
        given, known = checked_conditions(conditions), self.data.conditions
        if given.shape[1] != known.shape[1]:
            raise UserError(Setting("conditions"), f" must be [n, {known.shape[1]}], not {list(given.shape)}.")
        margin = 0.1 * np.ptp(known, axis=0)
        if beyond := ((given < known.min(0) - margin) | (given > known.max(0) + margin)).any(1).sum():
            log.warning("%d rows of conditions lie well outside those trained on. Do not trust their samples.", beyond)
        return given


class ArrayModel(StoredRuns, ArrayRuns):
    """`ArrayRuns` in a workdir, which also have `scores`."""

    def __init__(self, workdir: Workdir) -> None:
        super().__init__(workdir)
        self.data = workdir.read_arrays()

    def write_samples(
        self, out: Path, count: int | None, like: Path | None, seed: int, run: int | None, overwrite: bool
    ) -> dict[str, np.ndarray]:
        """Write new samples beside their labels and conditions: those of the file `like`, or else of the data."""
        if out.suffix.lower() not in (".npz", ".csv"):
            raise UserError(Setting("out"), f" must end in .npz or .csv for arrays, and {out.name} does not.")
        check_whole("seed", seed, 0, 2**63 - 1)
        wanted = _wanted_in(like) if like else self._wanted(count, seed)
        number = None if wanted else count or len(self.data)
        samples = self.sample(wanted.get("labels", number), seed, run, conditions=wanted.get("conditions"))
        arrays = {"samples": samples} | wanted
        write_outputs({out: npz_bytes(arrays) if out.suffix.lower() == ".npz" else as_csv(_table(arrays))}, overwrite)
        return arrays

    def _wanted(self, count: int | None, seed: int) -> dict[str, np.ndarray]:
        """The labels and conditions of every row, or of so many rows in a random order."""
        data, rows = self.data, np.arange(len(self.data))
        if count is not None:
            check_whole("samples", count, 1, MAX_DRAWN // data.samples[0].size)
            rows = np.resize(np.random.default_rng([seed, 1]).permutation(rows), count)
        wanted = {"labels": data.classes[data.labels[rows]]} if len(data.classes) > 1 else {}
        return wanted | ({"conditions": data.conditions[rows]} if data.conditions.size else {})


def _wanted_in(path: Path) -> dict[str, np.ndarray]:
    wanted = {name: array for name, array in read_npz(path).items() if name in ("labels", "conditions")}
    if not wanted:
        raise UserError(
            f"{path} has no `labels` and no `conditions`. For a number of samples, give ", Setting("samples"), "."
        )
    return wanted


def _table(arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each sample: `label`, `condition_0`, ..., and then `t0`, ... or with channels `t0_c0`, `t0_c1`, ..."""
    samples = arrays["samples"]
    headings = ["t" + "_c".join(map(str, place)) for place in np.ndindex(samples.shape[1:])]
    parts = [pd.DataFrame(samples.reshape(len(samples), -1), columns=headings)]
    if "conditions" in arrays:
        parts.insert(0, pd.DataFrame(arrays["conditions"]).add_prefix("condition_"))
    if "labels" in arrays:
        parts.insert(0, pd.DataFrame({"label": arrays["labels"]}))
    return pd.concat(parts, axis=1)


def model_in(workdir: Workdir) -> TrainedModel | ArrayModel:
    return ArrayModel(workdir) if workdir.holds_arrays else TrainedModel(workdir)


def fit_arrays(
    samples: Any,
    labels: Any = None,
    config: Recipe = None,
    *,
    conditions: Any = None,
    overrides: Mapping[str, Any] | None = None,
    progress: Callback | None = None,
) -> ArrayRuns:
    """Train `train.runs` seeds on all the samples. Nothing is held out, and nothing is written; for that, use `fit`.

    Args:
        samples: Finite numbers, [n, length] or [n, length, channels].
        labels: Each sample's class, as numbers or names. Without them there is one class, 0.
        config: A recipe, such as "configs/no2.py". Its `data` section does not apply.
        conditions: Numbers that each sample depends on, [n, k].
        overrides: Fields to change, as in `{"train.runs": 10, "model.generator": MyGenerator}`.
        progress: Called with a `Progress` after every epoch.

    Returns:
        `ArrayRuns`, whose `sample` gives arrays of the same shape.
    """
    data = Arrays.of(samples, labels, conditions)
    settings = recipe_for(data, config, overrides)
    settings = settings.override({"data.folds": 0})
    checked_job(settings, data)
    check_settings_used(data, settings)
    method, first = method_for(data, settings), settings.train.seed
    runs = method.runs(data, settings, range(first, first + settings.train.runs))
    trained = train_in_memory(method, runs, settings.train, progress)
    finish = method.finisher(data, settings)
    finished = list(in_threads(lambda each: finish(runs[each.index], each), trained))
    for each in finished:
        if each.diverged:
            log.warning("Run %d is left out. %s", each.index, each.fault)
    return ArrayRuns(method, finished, settings, data)
