"""A folder of folds: a workdir's weeks for another tool to train on, and that tool's output and scores."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.errors import Setting, UserError
from cgan_jax.output.files import write_file, write_outputs
from cgan_jax.output.tables import write_table

PARTS = ("train", "test", "covariates")


class FoldsFolder:
    """`folds.json`, and for each fold `fold-K/` with a table for each of PARTS. Any other file there is a run."""

    def __init__(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        self.path, self._overwrite = Path(path).expanduser().absolute(), overwrite
        self.scores = self.path / "scores.csv"
        self._facts = self.path / "folds.json"

    @property
    def exists(self) -> bool:
        return self._facts.is_file()

    def read_facts(self) -> dict[str, Any]:
        """The number of `folds`, and the fingerprint of the `data`."""
        try:
            facts = json.loads(self._facts.read_text("utf-8"))
            return {"folds": int(facts["folds"]), "data": dict(facts["data"])}
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(f"{self._facts} is missing or damaged. Give a folder that `folds` wrote.") from error

    def claim(self, facts: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but these same folds."""
        is_free = not self.path.is_file() and not any(self.path.glob("*"))
        if not is_free and not (self.exists and self.read_facts() == facts):
            raise UserError(f"{self.path} holds something else. Give a new folder as ", Setting("out"), ".")
        write_file(self._facts, json.dumps(facts, indent=2))

    def write_part(self, fold: int, part: str, table: pd.DataFrame) -> None:
        write_table(self.path / f"fold-{fold}" / f"{part}.csv", [table], self._overwrite)

    def runs(self, fold: int) -> list[Path]:
        ours = {f"{part}.csv" for part in PARTS}
        files = sorted(self.path.glob(f"fold-{fold}/[!.]*"))
        return [path for path in files if path.is_file() and path.name not in ours]

    def write_scores(self, scores: pd.DataFrame) -> None:
        write_outputs({self.scores: scores.to_csv(index=False, lineterminator="\n")}, self._overwrite)
