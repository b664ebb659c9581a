"""A finished run, as plain arrays. Reading one needs none of its method's code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from flax import traverse_util
from jaxtyping import Float

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.methods.run import Params


@dataclass(frozen=True)
class TrainedRun:
    index: int
    history: Float[np.ndarray, "epochs figures"]
    figures: tuple[str, ...]
    weights: Params
    transform: dict[str, np.ndarray]
    diverged: bool
    calibration: dict[str, Any] = field(default_factory=dict)

    def to_arrays(self) -> dict[str, np.ndarray]:
        tree = {name: value for name, value in vars(self).items() if name != "index"}
        return traverse_util.flatten_dict(tree | {"figures": np.array(self.figures)}, sep="/")

    @classmethod
    def from_arrays(cls, index: int, arrays: Mapping[str, np.ndarray]) -> "TrainedRun":
        tree = traverse_util.unflatten_dict(dict(arrays), sep="/")
        return cls(index, **tree | {"figures": tuple(tree["figures"].tolist()), "diverged": bool(tree["diverged"])})


def history_table(runs: Sequence[TrainedRun]) -> pd.DataFrame:
    """`run,epoch`, then each figure."""
    tables = {run.index: pd.DataFrame(run.history, range(1, len(run.history) + 1), list(run.figures)) for run in runs}
    return pd.concat(tables, names=["run", "epoch"]).reset_index()


def choose(runs: Sequence[TrainedRun], index: int | None) -> list[TrainedRun]:
    """All healthy runs, or the one with that number."""
    healthy = [run for run in runs if not run.diverged]
    if not healthy:
        raise UserError("Every run diverged. Train anew with a lower ", Setting("train.learning_rate"), ".")
    if chosen := [run for run in healthy if index in (None, run.index)]:
        return chosen
    problem = f"Run {index} diverged" if index in [run.index for run in runs] else f"There is no run {index}"
    raise UserError(f"{problem}. The healthy runs are {listing(run.index for run in healthy)}.")
