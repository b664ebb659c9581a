"""Write new arrays to a file, beside their labels and conditions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.arrays import Arrays
from cgan_jax.errors import UserError, check_whole
from cgan_jax.model import MAX_DRAWN, ArrayRuns
from cgan_jax.npz import npz_bytes, read_npz
from cgan_jax.output.files import write_outputs
from cgan_jax.output.tables import as_csv


def write_samples(model: ArrayRuns, out: Path, overwrite: bool, seed: int, run: int | None, **asked: Any) -> list[str]:
    """For the labels and conditions of the file `like`, or else of the data. Returns what to tell the user."""
    count, like = asked.pop("days", None), asked.pop("like", None)
    if dated := [name for name, value in asked.items() if value is not None]:
        raise UserError(f"`{dated[0]}` needs dates, which arrays lack. Give --samples=N or --like=FILE.")
    if like and count is not None:
        raise UserError("--like gives the number of samples. Leave out --samples.")
    if out.suffix.lower() not in (".npz", ".csv"):
        raise UserError(f"`out` must end in .npz or .csv for arrays, and {out.name} does not.")
    check_whole("seed", seed, 0, 2**63 - 1)
    wanted = _wanted_in(like) if like else _wanted(model.data, count, seed)
    number = None if wanted else count or len(model.data)
    arrays = {"samples": model.sample(wanted.get("labels", number), seed, run, conditions=wanted.get("conditions"))}
    arrays |= wanted
    write_outputs({out: npz_bytes(arrays) if out.suffix.lower() == ".npz" else as_csv(_table(arrays))}, overwrite)
    lines = [f"Wrote {out}: {', '.join(f'{name} {list(array.shape)}' for name, array in arrays.items())}."]
    if "conditions" in arrays and not like:
        lines.append("The conditions are real ones, from the training data.")
    return lines


def _wanted(data: Arrays, count: int | None, seed: int) -> dict[str, np.ndarray]:
    """The labels and conditions of every row, or of so many rows in a random order."""
    rows = np.arange(len(data))
    if count is not None:
        check_whole("samples", count, 1, MAX_DRAWN // data.samples[0].size)
        rows = np.resize(np.random.default_rng([seed, 1]).permutation(rows), count)
    wanted = {"labels": data.classes[data.labels[rows]]} if len(data.classes) > 1 else {}
    return wanted | ({"conditions": data.conditions[rows]} if data.conditions.size else {})


def _wanted_in(path: Path) -> dict[str, np.ndarray]:
    wanted = {name: array for name, array in read_npz(path).items() if name in ("labels", "conditions")}
    if not wanted:
        raise UserError(f"{path} has no `labels` and no `conditions`. For a number of samples, give --samples.")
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
