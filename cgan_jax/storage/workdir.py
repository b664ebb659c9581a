"""The stored format: paths, version, whole-file writes and locks. docs/workdir.md describes it."""

import contextlib
import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd

from cgan_jax.config import FIELDS, Config
from cgan_jax.errors import UserError
from cgan_jax.storage.files import whole_file, write_file
from cgan_jax.storage.migration import FORMAT, migrate_fields

GROWING = ("train.epochs", "train.runs")
_LIBRARIES = ("cgan-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pandas", "scikit-learn")


def latest_epoch(checkpoints: Path) -> int:
    """Orbax gives a checkpoint its bare name only once it is whole."""
    return max((int(path.name) for path in checkpoints.glob("*") if path.name.isdigit()), default=0)


class Workdir:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    @property
    def exists(self) -> bool:
        return (self.path / "config.json").is_file()

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def checkpoints(self, run: int) -> Path:
        return self.path / "checkpoints" / f"run-{run}"

    def figure(self, name: str) -> Path:
        return self.path / "figures" / f"{name}.png"

    @cached_property
    def _stored(self) -> dict[str, Any]:
        if not self.exists:
            raise UserError(f"{self.path} is not a workdir: it has no config.json. Give a folder that `train` made.")
        with self.reading("config.json") as path:
            stored = json.loads(path.read_text("utf-8"))
            version, fields = stored["format"], stored["config"].items()
        if version not in range(1, FORMAT + 1):
            raise UserError(f"{self.path} has format {version}, and this cgan-jax reads format {FORMAT}. Upgrade it.")
        with self.reading("config.json"):
            flat = {f"{section}.{name}": value for section, values in fields for name, value in values.items()}
            flat = migrate_fields(flat, version)
            if set(flat) != set(FIELDS):  # a missing field must not take today's default
                raise LookupError
            return {"config": Config().override(flat), "data": dict(stored["data"])}

    @property
    def config(self) -> Config:
        return self._stored["config"]

    @property
    def fingerprint(self) -> dict[str, Any]:
        return self._stored["data"]

    def obstacle(self, config: Config, fingerprint: Mapping[str, Any]) -> str | None:
        """Why this job cannot go on in this folder, if it cannot."""
        if not self.exists:
            taken = self.path.is_file() or any(p.name[0] != "." and p.name != "locks" for p in self.path.glob("*"))
            return "it is not empty, and not a workdir" if taken else None
        old, new = self.config.flat(), config.flat()
        least = self._reached() if any(new[name] < old[name] for name in GROWING) else old
        changes = [
            f"{name} was {old[name]} and is now {new[name]}"
            for name in new
            if name != "train.chunk" and (new[name] < least[name] if name in GROWING else new[name] != old[name])
        ]
        if differing := [name for name, value in fingerprint.items() if self.fingerprint.get(name) != value]:
            changes.append(f"the data differ ({', '.join(differing)})")
        return "it holds another job: " + "; ".join(changes) if changes else None

    def _reached(self) -> dict[str, int]:
        """How far training has come. A target that was set too high may be lowered again to this."""
        runs = epochs = 0
        for run in range(self.config.train.runs):
            history = (self.read_run(run) or {}).get("history", ())
            if reached := max(len(history), latest_epoch(self.checkpoints(run))):
                runs, epochs = run + 1, max(epochs, reached)
        return {"train.epochs": epochs, "train.runs": runs}

    def check(self, config: Config, fingerprint: Mapping[str, Any]) -> None:
        if obstacle := self.obstacle(config, fingerprint):
            raise UserError(f"Cannot use {self.path}, since {obstacle}. Give another --workdir.")

    def write_config(self, config: Config, fingerprint: Mapping[str, Any]) -> None:
        stored = {
            "format": FORMAT,
            "config": {section: vars(values) for section, values in vars(config).items()},
            "data": fingerprint,
            "versions": {name: metadata.version(name) for name in _LIBRARIES},
        }
        write_file(self.path / "config.json", json.dumps(stored, indent=2))
        self._stored = {"config": config, "data": dict(fingerprint)}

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
                    f"Another process is using {self.path}. Wait for it, or give another --workdir."
                ) from error
            except OSError as error:
                raise UserError(f"Cannot write to {self.path} ({error.strerror}). Give another --workdir.") from error
            yield

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, zipfile.BadZipFile) as error:
            way_out = "Restore it" if name == "config.json" else "Run the same training command again to remake it"
            raise UserError(f"{self.path / name} is missing or damaged. {way_out}, or use another workdir.") from error

    def write_record(self, table: pd.DataFrame, facts: Mapping[str, Any]) -> None:
        write_file(self.path / "record.parquet", table.to_parquet(index=False))
        write_file(self.path / "model" / "record.json", json.dumps(facts, indent=2))

    def read_record(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        with self.reading("record.parquet") as path:
            table = pd.read_parquet(path)
        with self.reading("model/record.json") as path:
            return table, json.loads(path.read_text("utf-8"))

    def write_run(self, run: int, arrays: Mapping[str, Any]) -> None:
        with whole_file(self.path / "model" / f"run-{run}.npz") as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_run(self, run: int) -> dict[str, np.ndarray] | None:
        """None for a run that has not finished once."""
        with self.reading(f"model/run-{run}.npz") as path:
            if not path.exists():
                return None
            with path.open("rb") as file:
                return dict(np.load(file, allow_pickle=False))

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        write_file(self.path / f"{name}.csv", table.to_csv(index=False, lineterminator="\n"))

    def read_table(self, name: str, columns: Iterable[str]) -> pd.DataFrame:
        with self.reading(f"{name}.csv") as path:
            return pd.read_csv(path)[list(columns)]
