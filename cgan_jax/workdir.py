"""The folder that holds a training: its job, its runs, its tables and its locks."""

import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import pandas as pd

from cgan_jax import __version__
from cgan_jax.arrays import Arrays
from cgan_jax.config import Config
from cgan_jax.errors import UserError
from cgan_jax.migration import EARLIER_ROOT, FORMAT, migrate_run, naming_fields, stored_config
from cgan_jax.npz import read_arrays, to_npz
from cgan_jax.output.files import check_replaceable, was_written, whole_file, write_file, write_outputs
from cgan_jax.output.tables import as_csv

TABLES = ("epochs", "rmse", "scores")
GROWING = ("train.epochs", "train.runs")
FREE = ("train.chunk", "train.score_every")  # fields that may change at any time
_CHANNELS = "pollutants"  # the key of config.json under which workdirs keep their number of channels
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pandas", "scikit-learn")


class Job(NamedTuple):
    """What a workdir is for."""

    config: Config
    fingerprint: Mapping[str, Any]  # of the data
    code: Mapping[str, str]  # digests of a user's own parts
    channels: int


def saved_epochs(checkpoints: Path) -> list[int]:
    """Orbax gives a checkpoint its bare name only once it is whole."""
    return sorted(int(path.name) for path in checkpoints.glob("*") if path.name.isdigit())


def unfinished(workdir: str | PathLike[str]) -> UserError:
    return UserError(f"Training in {workdir} has not finished. Run the same command again to resume it.")


class Workdir:
    def __init__(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """`overwrite` lets its tables, report and figures be replaced even after they were changed."""
        self.path, self._overwrite = Path(path).expanduser().absolute(), overwrite

    @property
    def exists(self) -> bool:
        return (self.path / "config.json").is_file()

    @property
    def holds_arrays(self) -> bool:
        return "shape" in self.fingerprint

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def checkpoints(self, run: int) -> Path:
        return self.path / "checkpoints" / f"run-{run}"

    def latest_epoch(self, run: int) -> int:
        return max(saved_epochs(self.checkpoints(run)), default=0)

    @cached_property
    def job(self) -> Job:
        if not self.exists:
            if inside := min(self.path.glob("*/config.json"), default=None):
                raise UserError(f"{self.path} is not a workdir, but a folder of them. Give one, as {inside.parent}.")
            raise UserError(
                f"{self.path} is not a workdir: it has no config.json. Give a folder that `cgan-jax train` made."
            )
        with self.reading("config.json") as path:
            stored = json.loads(path.read_text("utf-8"))
            version, sections = stored["format"], stored["config"]
        if version not in range(1, FORMAT + 1):
            raise UserError(f"{self.path} has format {version}, and this cgan-jax reads up to {FORMAT}. Upgrade it.")
        with self.reading("config.json"):
            code = dict(stored.get("code", {}))
            return Job(stored_config(sections), dict(stored["data"]), code, int(stored.get(_CHANNELS, 1)))

    @property
    def config(self) -> Config:
        return self.job.config

    @property
    def fingerprint(self) -> Mapping[str, Any]:
        return self.job.fingerprint

    def write_job(self, job: Job) -> None:
        stored = {
            "format": FORMAT,
            "config": {section: vars(values) for section, values in vars(job.config).items()},
            "data": job.fingerprint,
            _CHANNELS: job.channels,
            "code": job.code,
            "versions": {"cgan-jax": __version__} | {name: metadata.version(name) for name in _LIBRARIES},
        }
        write_file(self.path / "config.json", json.dumps(stored, indent=2))
        self.job = job

    def continued(self, job: Job) -> Job:
        """The job as it goes on here: weights that were trained under the earlier default root keep it."""
        if job.config.model.root is None and self.has_trained and self.config.model.root == EARLIER_ROOT:
            return job._replace(config=job.config.override({"model.root": EARLIER_ROOT}))
        return job

    @property
    def has_trained(self) -> bool:
        return self.exists and (any(self.path.glob("model/**/run-*")) or any(self.path.glob("checkpoints/*/*")))

    def obstacle(self, job: Job) -> str | None:
        """Why a job cannot go on in this folder, if it cannot."""
        if not self.exists:
            taken = self.path.is_file() or any(p.name[0] != "." and p.name != "locks" for p in self.path.glob("*"))
            return "it is not empty, and not a workdir" if taken else None
        if not self.has_trained:
            return None  # nothing was trained, as after a refusal, so nothing can be lost
        old, new = self.config.flat(), self.continued(job).config.flat()
        least = self._reached() if any(new[name] < old[name] for name in GROWING) else old
        changes = [
            f"{name} was {old.get(name, 'unset')} and is now {new.get(name, 'unset')}"
            for name in old | new
            if name not in FREE
            and (new[name] < least[name] if name in GROWING else new.get(name, ...) != old.get(name, ...))
        ]
        parts = {**self.fingerprint, **job.fingerprint}
        if differing := [name for name in parts if self.fingerprint.get(name) != job.fingerprint.get(name)]:
            changes.append(f"the data differ ({', '.join(differing)})")
        if not changes and self._code_differs(job.code):
            changes.append("the code of your own model has changed")
        return "it holds another job: " + "; ".join(changes) if changes else None

    def _code_differs(self, code: Mapping[str, str]) -> bool:
        return any(self.job.code.get(name, digest) != digest for name, digest in code.items())

    def _reached(self) -> dict[str, int]:
        """How far training has come. A target that was set too high may be lowered again to this."""
        runs = epochs = 0
        for run in range(self.config.train.runs):
            history = (self.read_run(run) or {}).get("history", ())
            if reached := max(len(history), self.latest_epoch(run)):
                runs, epochs = run + 1, max(epochs, reached)
        return {"train.epochs": epochs, "train.runs": runs}

    def check(self, job: Job) -> None:
        if obstacle := self.obstacle(job):
            raise UserError(f"Cannot use {self.path}, since {obstacle}. Give another `workdir`.")

    def check_code(self, code: Mapping[str, str]) -> None:
        if self._code_differs(code):
            raise UserError(f"The code of your own model has changed since {self.path} was trained. Restore it.")

    @contextlib.contextmanager
    def claim(self, job: Job) -> Iterator[None]:
        """Hold it for a job, with that job's config written."""
        with self.lock():
            stored = Workdir(self.path)  # read anew, since another process may just have finished
            stored.check(job)
            self.write_job(stored.continued(job))
            yield

    @contextlib.contextmanager
    def lock(self, run: int | None = None) -> Iterator[None]:
        """Hold one run, or else the config and tables. The system frees a lock when its process dies."""
        path = self.path / "locks" / ("workdir" if run is None else f"run-{run}")
        with contextlib.ExitStack() as held:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(filelock.FileLock(path, blocking=False))
            except filelock.Timeout as error:
                raise UserError(
                    f"Another process is using {self.path}. Wait for it, or give another `workdir`."
                ) from error
            except OSError as error:
                raise UserError(f"Cannot write to {self.path} ({error.strerror}). Give another `workdir`.") from error
            yield

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except UserError:
            raise
        except Exception as error:  # zipfile, JSON, Arrow and pandas each have errors of their own
            way_out = "Restore it" if name == "config.json" else "Run the same training command again to remake it"
            if name.startswith("model/epoch-"):
                way_out = "Delete it to do without that epoch"
            raise UserError(f"{self.path / name} is missing or damaged. {way_out}, or use another workdir.") from error

    def write_arrays(self, data: Arrays) -> None:
        write_file(self.path / "arrays.npz", to_npz(data))
        write_file(self.path / "model" / "arrays.json", json.dumps({"title": data.title}))

    def read_arrays(self) -> Arrays:
        with self.reading("model/arrays.json") as path:
            title = str(json.loads(path.read_text("utf-8"))["title"])
        return dataclasses.replace(read_arrays(self.path / "arrays.npz"), title=title)

    def run_file(self, run: int, epoch: int | None = None) -> str:
        """Of the run as it last finished, or as it was at an earlier epoch that was kept."""
        return f"model/run-{run}.npz" if epoch is None else f"model/epoch-{epoch}/run-{run}.npz"

    @property
    def kept_epochs(self) -> list[int]:
        names = (path.name.removeprefix("epoch-") for path in self.path.glob("model/epoch-*"))
        return sorted(int(name) for name in names if name.isdigit())

    def write_run(self, run: int, arrays: Mapping[str, Any], epoch: int | None = None) -> None:
        with whole_file(self.path / self.run_file(run, epoch)) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)

    def read_run(self, run: int, epoch: int | None = None) -> dict[str, np.ndarray] | None:
        """None for a run that has not finished once, or that was not kept at that epoch."""
        with self.reading(self.run_file(run, epoch)) as path:
            if not path.exists():
                return None
            with path.open("rb") as file:
                return migrate_run(dict(np.load(file, allow_pickle=False)))

    def is_finished(self, run: int) -> bool:
        with contextlib.suppress(UserError, KeyError):  # a damaged file is made again from the checkpoint
            arrays = self.read_run(run)
            return arrays is not None and len(arrays["history"]) == self.config.train.epochs
        return False

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        self.write_output(self.path / f"{name}.csv", as_csv(table))

    def write_output(self, path: Path, content: str | bytes) -> None:
        """A table, the report or a figure. One without a digest is from format 1 or 2, which kept none."""
        write_outputs({path: content}, self._overwrite or not was_written(path))

    def check_outputs(self) -> None:
        """Refuse before training what `write_output` would refuse after it."""
        check_replaceable(filter(was_written, self._outputs), self._overwrite)

    def remove_outputs(self) -> None:
        paths = [*self._outputs, *filter(was_written, self.path.glob("figures/*.png"))]
        check_replaceable(filter(was_written, paths), self._overwrite)
        for path in paths:
            path.unlink(missing_ok=True)

    @property
    def _outputs(self) -> list[Path]:
        return [self.report, *(self.path / f"{name}.csv" for name in TABLES)]

    def read_table(self, name: str) -> pd.DataFrame:
        with self.reading(f"{name}.csv") as path:
            if not path.exists() and self.read_run(self.config.train.runs - 1):
                raise UserError(f"{self.path} has not been scored. Run `evaluate` on it first.")
            return pd.read_csv(path)


def folder_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")


def default_folder(job: Job, subject: str) -> Path:
    """Named after the job, so that the same command finds it again, and a longer one continues it."""
    fields = {name: value for name, value in naming_fields(job.config).items() if name not in GROWING + FREE}
    identity: tuple = fields, job.fingerprint
    if job.code:
        identity += (sorted(job.code.values()),)  # their keys hold versions, which should not rename it
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    name, train = folder_name(f"{subject} {digest}"), job.config.train
    usual = Workdir(Path("runs", name))
    shorter = Workdir(Path("runs", f"{name}-{train.runs}x{train.epochs}"))
    return (shorter if shorter.exists or usual.obstacle(job) else usual).path
