"""A finished run, as plain arrays. Reading one needs none of its method's code."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from flax import traverse_util
from jaxtyping import Float

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.methods.run import Params

log = logging.getLogger("cgan_jax")


@dataclass(frozen=True)
class TrainedRun:
    index: int
    history: Float[np.ndarray, "epochs figures"]
    figures: tuple[str, ...]
    weights: Params
    transform: dict[str, np.ndarray]
    diverged: bool  # for any reason: it is left out of summaries and of pooled samples
    calibration: dict[str, Any] = field(default_factory=dict)
    failed_check: str = ""  # how its samples differ from the data, if it was rejected for that

    @property
    def has_finite_losses(self) -> bool:
        return bool(np.isfinite(self.history[-1]).all())

    @property
    def fault(self) -> str:
        """A sentence that says why the run is left out; empty for a healthy one."""
        if not self.has_finite_losses:
            return "Its losses are not finite."
        return self.failed_check

    def rejected(self, failed_check: str) -> "TrainedRun":
        return replace(self, diverged=True, failed_check=failed_check)

    def to_arrays(self) -> dict[str, np.ndarray]:
        tree = {name: value for name, value in vars(self).items() if name != "index"}
        return traverse_util.flatten_dict(tree | {"figures": np.array(self.figures)}, sep="/")

    @classmethod
    def from_arrays(cls, index: int, arrays: Mapping[str, np.ndarray]) -> "TrainedRun":
        tree = traverse_util.unflatten_dict(dict(arrays), sep="/")
        plain = {name: tree[name].item() for name in ("diverged", "failed_check")}
        return cls(index, **tree | plain | {"figures": tuple(tree["figures"].tolist())})


def history_table(runs: Sequence[TrainedRun]) -> pd.DataFrame:
    """`run,epoch`, then each figure."""
    tables = {run.index: pd.DataFrame(run.history, range(1, len(run.history) + 1), list(run.figures)) for run in runs}
    return pd.concat(tables, names=["run", "epoch"]).reset_index()


def choose(runs: Sequence[TrainedRun], index: int | None) -> list[TrainedRun]:
    """All healthy runs; or the one with that number, even if it was rejected."""
    if index is None:
        if healthy := [run for run in runs if not run.diverged]:
            return healthy
        raise none_healthy(runs)
    run = next((run for run in runs if run.index == index), None)
    if run is None:
        raise UserError(f"There is no run {index}. The runs are {listing(run.index for run in runs)}.")
    if not run.has_finite_losses:
        others = listing(run.index for run in runs if run.has_finite_losses)
        raise UserError(f"Run {index} diverged. Choose from {others}.") if others else none_healthy(runs)
    if run.diverged:
        log.warning("Run %d was rejected. %s", index, run.fault)
    return [run]


def none_healthy(runs: Sequence[TrainedRun]) -> UserError:
    rejected = next((run for run in runs if run.has_finite_losses), None)
    if rejected is None:
        return UserError(
            "Every run diverged: the losses are not finite. Train anew with a lower ",
            Setting("train.learning_rate"),
            ".",
        )
    return UserError(
        f"No run gives samples like the data. Run {rejected.index}: {rejected.fault} To look at its samples, give ",
        Setting("run", rejected.index),
        " to `sample`.",
    )
