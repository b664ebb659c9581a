"""The runs of one config on one set of arrays: what they start from, and what users take from them."""

import contextlib
import copy
import logging
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float, Int

from cgan_jax import dry_run, plugins
from cgan_jax.arrays import Arrays, checked_conditions
from cgan_jax.batches import runs_on
from cgan_jax.config import FIELDS, Config
from cgan_jax.errors import UserError, check_whole, count_of, listing
from cgan_jax.method import Method, Params
from cgan_jax.migration import migrate_checkpoint
from cgan_jax.output.tables import number
from cgan_jax.sampling import Sampler, TrainedRun, draw_pooled, finished
from cgan_jax.train import Run
from cgan_jax.transform import Transform, Units
from cgan_jax.workdir import Job, Workdir

if TYPE_CHECKING:
    from cgan_jax.evaluation.judge import Entrant, Judge, Task
    from cgan_jax.evaluation.metrics import Metric
    from cgan_jax.evaluation.scores import Rubric
    from cgan_jax.report import Report

MAX_DRAWN = 500_000_000  # values, which take 4 GB
log = logging.getLogger("cgan_jax")


class ArrayRuns:
    """Runs that were trained on arrays, as `fit_arrays`, `fit` and `load` give them.

    Attributes:
        config: The settings that they were trained with.
        data: The `Arrays` that they learnt from.
    """

    def __init__(self, config: Config, data: Arrays, workdir: Workdir | None = None) -> None:
        """jobs.py trains them. Without a workdir they stay in memory."""
        self.config, self.data, self.workdir = config, data, workdir
        self.is_stored_config = False  # then the code that it names was not chosen by the user
        self._epoch: int | None = None  # an earlier one, at which its runs are taken
        self._in_memory: dict[tuple[int, int | None], TrainedRun] = {}

    @classmethod
    def load(cls, workdir: Workdir) -> Self:
        model = cls(workdir.config, cls.read_data(workdir), workdir)
        model.is_stored_config = True
        return model

    def __repr__(self) -> str:
        return f"ArrayRuns({len(self.healthy)} healthy runs; {self.data.summary})"

    # What users take from them

    def sample(
        self, labels: Any = None, seed: int = 0, run: int | None = None, *, conditions: Any = None
    ) -> np.ndarray:
        """New samples, in the shape and units of those trained on. None is negative, unless some training value was.

        Args:
            labels: A label for each sample that you want. If there were no labels or conditions, how many samples.
            seed: The same seed gives the same result.
            run: Take this run alone, even if it was rejected, and not all healthy ones.
            conditions: A row for each sample that you want, if there were conditions.
        """
        check_whole("seed", seed, 0, 2**63 - 1)
        self._check_given(conditions)
        given = None if conditions is None else self._checked_conditions(conditions)
        places = self._places(labels if labels is not None or given is None else len(given))
        if given is not None and len(given) != len(places):
            raise UserError(f"`conditions` has {len(given):,} rows, and {len(places):,} samples are asked for.")
        return self.draw(places, np.random.default_rng(seed), run, given).reshape(-1, *self.data.shape)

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
        if not isinstance(self.method, Method):
            raise UserError("This model generates a step at a time, so it has no function of classes. Use `sample`.")
        if run not in range(len(self.runs)):
            raise UserError(f"`run` must be from 0 to {len(self.runs) - 1}, not {run}.")
        if classes is None and conditions is not None and len(self.classes) == 1:
            classes = np.zeros(len(conditions), int)
        places: Any = classes if isinstance(classes, Array) else np.asarray(classes)
        if not jnp.issubdtype(places.dtype, jnp.integer):
            raise UserError("`classes` must be whole numbers: each class's place, and not its name.")
        given = jnp.eye(len(self.classes)).at[places].get(mode="fill")
        if conditions is not None:
            continuous = jnp.asarray(conditions).reshape(len(conditions), -1)
            given = jnp.hstack([given, self.units.standardised_conditions(continuous)])
        with jax.default_matmul_precision("highest"):
            samples = Transform(**self.runs[run].transform).decode(self.method.sample(params, key, given), given)
        return self.units.restored(samples).reshape(-1, *self.data.shape)

    @property
    def classes(self) -> Any:
        """The distinct labels, sorted."""
        return self.data.classes

    @property
    def params(self) -> list[Params]:
        """Each run's Flax variables: those that samples come from, so the averaged ones where there are any."""
        return [run.weights for run in self.runs]

    @cached_property
    def method(self) -> Any:
        """The method that was trained. A GAN has its Flax modules as `generator` and `discriminator`."""
        stored_in = self.stored.path if self.is_stored_config else None
        _, length, channels = self.data.samples.shape
        method = plugins.build_method(self.config, length, channels, stored_in)
        if stored_in and plugins.has_own_parts(self.config) and self.runs:
            self.stored.check_code(self.try_sampling(method, self.runs[0].weights, self.runs[0].transform))
        return method

    @property
    def history(self) -> pd.DataFrame:
        """A row for each run and epoch, with the columns of `epochs.csv`."""
        tables = {
            run.index: pd.DataFrame(run.history, range(1, len(run.history) + 1), list(run.figures)) for run in self.runs
        }
        return pd.concat(tables, names=["run", "epoch"]).reset_index()

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`: each run's and each baseline's metrics. Only a workdir has them."""
        scores = self.stored.read_table("scores")
        return scores if self._epoch is None else scores[~(scores["epoch"] > self._epoch)]

    @property
    def notes(self) -> list[str]:
        """Which runs are left out, and how long the training took."""
        seconds = self.history.drop_duplicates(["epoch", "seconds"])["seconds"]  # a chunk's runs share each epoch's
        runs, epochs = count_of(len(self.runs), "run"), count_of(self.config.train.epochs, "epoch")
        time = (
            f"{runs} of {epochs} trained in {number(seconds.sum())} s, without compilation; "
            f"the median epoch took {number(seconds.median())} s."
        )
        return [*(f"Run {run.index} is left out. {run.fault}" for run in self.runs if run.diverged), time]

    @cached_property
    def report(self) -> "Report":
        """What `report.html` shows."""
        from cgan_jax.evaluation.training import training_report

        if self._epoch:
            raise UserError("The report is of the last epoch, and draws the earlier ones. Load without `epoch`.")
        return training_report(self)

    # The runs

    @cached_property
    def runs(self) -> list[TrainedRun]:
        """Those that have finished once."""
        found = (self._run(index, self._epoch) for index in range(self.config.train.runs))
        return [run for run in found if run]

    @property
    def healthy(self) -> list[TrainedRun]:
        """The runs that neither diverged nor were rejected."""
        return [run for run in self.runs if not run.diverged]

    @property
    def finished(self) -> bool:
        return [len(run.history) for run in self.runs] == [self.config.train.epochs] * self.config.train.runs

    @property
    def stored(self) -> Workdir:
        if self.workdir is None:
            raise UserError("`fit_arrays` saves and scores nothing. For that, give the arrays to `fit`.")
        return self.workdir

    @property
    def kept_epochs(self) -> list[int]:
        """Those before the last, at which `train.score_every` kept the runs."""
        kept = self.workdir.kept_epochs if self.workdir else {epoch for _, epoch in self._in_memory if epoch}
        return sorted(epoch for epoch in kept if epoch < self.config.train.epochs)

    def at_epoch(self, epoch: int) -> Self:
        """The model as it was at one of `kept_epochs`: the same as one that was trained for that long."""
        if epoch == self.config.train.epochs:
            return self
        if epoch not in self.kept_epochs:
            known = listing([*self.kept_epochs, self.config.train.epochs])
            raise UserError(
                f"`epoch` must be one of {known}, not {epoch}. "
                "`train.score_every` keeps an epoch only as the training passes it."
            )
        earlier = copy.copy(self)
        earlier.config, earlier._epoch = self.config.override({"train.epochs": epoch}), epoch
        earlier.forget_runs()
        return earlier

    def keeps(self, epoch: int) -> bool:
        every = self.config.train.score_every
        return every is not None and epoch % every == 0

    def keep(self, run: TrainedRun) -> None:
        """A run that has finished, or has reached an epoch that is kept."""
        epoch = len(run.history)
        self._store(run, epoch if epoch < self.config.train.epochs else None)
        self.forget_runs()

    def keep_earlier_end(self, index: int) -> None:
        """Before a run trains on. The epoch at which it last finished may be one to keep."""
        with contextlib.suppress(UserError):  # it is damaged, and is about to be made again
            if (run := self._run(index, None)) and self.keeps(len(run.history)):
                self._store(run, len(run.history))

    def _store(self, run: TrainedRun, epoch: int | None) -> None:
        if self.workdir:
            self.workdir.write_run(run.index, run.to_arrays(), epoch)
        else:
            self._in_memory[run.index, epoch] = run

    def forget_runs(self) -> None:
        """They are read again when they are needed."""
        vars(self).pop("runs", None)
        vars(self).pop("report", None)

    def _run(self, index: int, epoch: int | None) -> TrainedRun | None:
        if self.workdir is None:
            return self._in_memory.get((index, epoch))
        if (arrays := self.workdir.read_run(index, epoch)) is None:
            return None
        with self.workdir.reading(self.workdir.run_file(index, epoch)):
            return TrainedRun.from_arrays(index, self.migrated(arrays))

    def chosen(self, index: int | None) -> list[TrainedRun]:
        """All healthy runs; or the one with that number, even if it was rejected."""
        if index is None:
            self.check_healthy()
            return self.healthy
        run = next((run for run in self.runs if run.index == index), None)
        if run is None:
            raise UserError(f"There is no run {index}. The runs are {listing(run.index for run in self.runs)}.")
        if not run.has_finite_losses:
            if not (others := listing(run.index for run in self.runs if run.has_finite_losses)):
                self.check_healthy()
            raise UserError(f"Run {index} diverged. Choose from {others}.")
        if run.diverged:
            log.warning("Run %d was rejected. %s", index, run.fault)
        return [run]

    def check_healthy(self) -> None:
        if self.healthy:
            return
        rejected = next((run for run in self.runs if run.has_finite_losses), None)
        if rejected is None:
            raise UserError(
                "Every run diverged: the losses are not finite. Train anew with a lower `train.learning_rate`."
            )
        raise UserError(
            f"No run gives samples like the data. Run {rejected.index}: {rejected.fault} "
            f"To look at its samples, give `run={rejected.index}` to `sample`."
        )

    @cached_property
    def job(self) -> Job:
        """What a workdir of these runs is for. A method that does not fit is refused here, before any training."""
        self.check_trainable()
        code: dict[str, str] = {}
        if plugins.has_own_parts(self.config):
            (run,) = self.start([0])  # whatever the first seed, so that equal code compares as equal
            weights, code = dry_run.try_training(self.method, run, self.config.train.batch_size)
            code |= self.try_sampling(self.method, weights, run.transform._asdict())
        return Job(self.config, self.fingerprint(), code, self.data.samples.shape[2])

    # The doors: all that a subclass overrides, to train on data that are more than arrays.

    @property
    def name(self) -> str:
        """Begins the name of a workdir that the user has not named."""
        return Path(self.data.title).stem[:50]

    @property
    def about(self) -> list[str]:
        """What the data are, and then anything that the user should know before training."""
        return [f"{self.data.title}, {self.data.summary}", *self.data.notes]

    def fingerprint(self) -> dict[str, Any]:
        return self.data.fingerprint()

    def write_data(self) -> None:
        self.stored.write_arrays(self.data)

    @staticmethod
    def read_data(workdir: Workdir) -> Any:
        return workdir.read_arrays().dealt(workdir.config.data.fold_count)

    def migrated(self, arrays: dict[str, Any]) -> dict[str, Any]:
        """A stored run's or checkpoint's arrays, under the names that they have today."""
        return migrate_checkpoint(arrays)

    def check_trainable(self) -> None:
        if not isinstance(self.method, Method):
            raise UserError(f"The method {self.config.model.method} needs dates, which arrays lack. Use a `Method`.")
        if self.config.data.folds:
            self.data.check_folds(self.config.data.folds)

    def check_settings(self) -> None:
        """Refuse a setting that would be ignored. A training that an earlier release began is not asked."""
        plugins.check_used(self.config, self.unused_settings())

    def unused_settings(self) -> set[str]:
        reading = {name for name in FIELDS if name.startswith("data.")} - {"data.source", "data.folds", "data.fold"}
        return plugins.unused_by(self.method, self.config) | reading

    @cached_property
    def units(self) -> Units:
        return Units.of(self.data)

    def start(self, seeds: Sequence[int]) -> list[Run]:
        """A run for each seed."""
        samples, conditions = self.data.samples, self.data.conditions
        standardised = replace(
            self.data,
            samples=self.units.standardised(samples),
            conditions=self.units.standardised_conditions(conditions),
        )
        return runs_on(standardised, self.config, seeds)

    def finish(self, run: Run, trained: TrainedRun) -> TrainedRun:
        """Judge whether a run with finite losses is healthy, and calibrate it."""
        return finished(self.method, run, trained, self.config.model.calibrate)

    def try_sampling(self, method: Any, weights: Params, transform: dict[str, Any]) -> dict[str, str]:
        """Refuse code that cannot generate, and give its digest. `weights` may be shapes alone."""
        return dry_run.try_sampling(method, weights, Transform(**transform))

    def draw(
        self, labels: Int[np.ndarray, " n"], rng: np.random.Generator, run: int | None = None, conditions: Any = None
    ) -> Float[np.ndarray, "n length channels"]:
        """A sample for each place among the classes, from one run or from all healthy ones."""
        samplers = [Sampler(self.method, each) for each in self.chosen(run)]
        continuous = self.units.standardised_conditions(conditions) if self.data.conditions.size else None
        return np.maximum(self.units.restored(draw_pooled(samplers, labels, rng, continuous)), self.units.floor)

    def write_samples(self, out: Path, overwrite: bool, seed: int, run: int | None, **asked: Any) -> list[str]:
        """What the command `sample` does. Returns the lines to print."""
        from cgan_jax.sample_files import write_samples

        return write_samples(self, out, overwrite, seed, run, **asked)

    @property
    def rubric(self) -> "Rubric":
        from cgan_jax.evaluation.verdict import ARRAYS

        return ARRAYS

    def judge(self, own: Mapping[str, "Metric"]) -> "Judge":
        """What scores these runs, by the built-in metrics and the user's `own`."""
        from cgan_jax.evaluation.judge import Judge

        return Judge.of_training(self.data, self.config.data, own)

    def further_scores(self, judge: Any, who: "Entrant") -> Iterator["Task"]:
        """What is scored of a run besides its samples."""
        return iter(())

    def further_tables(self) -> dict[str, pd.DataFrame]:
        """Written beside `scores.csv`, by name."""
        return {}

    def data_report(self, shown: Sequence[int]) -> "Report":
        """The report's title, and its sections and notes on the data. `shown` are the channels to draw."""
        from cgan_jax.evaluation.training import samples_report

        return samples_report(self, shown)

    @property
    def titles(self) -> dict[str, str]:
        """Of the channels, by their names."""
        return {}

    # Checks of what `sample` and `apply` are given

    def _places(self, labels: Any) -> Int[np.ndarray, " n"]:
        """Among the classes."""
        if isinstance(labels, numbers.Integral) and len(self.classes) == 1:
            check_whole("labels", labels, 1, MAX_DRAWN // self.data.samples[0].size)
            return np.zeros(int(labels), int)
        labels = np.asarray(labels)
        if labels.ndim != 1 or not len(labels):
            if len(self.classes) == 1:
                raise UserError("Say how many samples you want, as in sample(100).")
            raise UserError("`labels` must be a list with a label for each sample that you want.")
        places = pd.Index(self.classes).get_indexer(labels)
        if (places < 0).any():
            raise UserError(f"The label {labels[places < 0][0]} was not trained on. Use {listing(self.classes, 10)}.")
        return places

    def _check_given(self, conditions: Any) -> None:
        if conditions is None and self.data.conditions.size:
            raise UserError("These runs were trained with `conditions`. Give a row for each sample.")
        if conditions is not None and not self.data.conditions.size:
            raise UserError("These runs were trained without `conditions`. Leave them out.")

    def _checked_conditions(self, conditions: Any) -> Float[np.ndarray, "n k"]:
        given, known = checked_conditions(conditions), self.data.conditions
        if given.shape[1] != known.shape[1]:
            raise UserError(f"`conditions` must be [n, {known.shape[1]}], not {list(given.shape)}.")
        margin = 0.1 * np.ptp(known, axis=0)
        if beyond := ((given < known.min(0) - margin) | (given > known.max(0) + margin)).any(1).sum():
            log.warning("%d rows of conditions lie well outside those trained on. Do not trust their samples.", beyond)
        return given
