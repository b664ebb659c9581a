"""A finished run as a source of days, and its stored arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np
from flax import traverse_util
from jax import Array

from cgan_jax.methods.gan.run import Params, Recipe, generate_roots
from cgan_jax.methods.gan.transform import Transform
from cgan_jax.records.days import Days, one_hot
from cgan_jax.sampling.calibration import Calibration

BLOCK = 512  # days a call: one shape, so one compilation
CALIBRATION_DAYS = 32_768


@partial(jax.jit, static_argnums=0)
def _block(recipe: Recipe, transform: Transform, weights: Params, key: Array, conditions: Array) -> tuple[Array, Array]:
    roots = generate_roots(recipe, transform, weights, jax.random.wrap_key_data(key), conditions)
    return roots, transform.from_roots(roots)


@dataclass(frozen=True)
class TrainedRun:
    index: int
    recipe: Recipe
    history: np.ndarray  # [epochs, HISTORY]
    diverged: bool
    weights: Params
    transform: Transform
    calibration: Calibration | None = None

    def _generate(self, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        conditions = one_hot(np.resize(labels, (-(-len(labels) // BLOCK), BLOCK)))
        keys = rng.integers(2**32, size=(len(conditions), 2), dtype=np.uint32)
        blocks = [
            _block(self.recipe, self.transform, self.weights, *pair) for pair in zip(keys, conditions, strict=True)
        ]
        roots, days = (np.concatenate(part, dtype=float)[: len(labels)] for part in zip(*blocks, strict=True))
        return roots, days

    def draw(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A day for each label, in the record's unit, neither clipped nor rounded."""
        roots, days = self._generate(labels, rng)
        return days if self.calibration is None else self.calibration.apply(roots, labels)

    def calibrated(self, train: Days, seed: int) -> "TrainedRun":
        labels = np.resize(train.labels, max(CALIBRATION_DAYS, len(train)))
        fake_roots, _ = self._generate(labels, np.random.default_rng([seed, 1]))
        roots = np.asarray(self.transform.to_roots(train.values), float)
        fitted = Calibration.fit(train.values, roots, train.labels, fake_roots, labels, len(train.counts))
        return replace(self, calibration=fitted)

    def to_arrays(self) -> dict[str, np.ndarray]:
        tree = {"history": self.history, "diverged": self.diverged, "weights": self.weights}
        tree |= {
            "transform": self.transform._asdict(),
            "calibration": self.calibration._asdict() if self.calibration else {},
        }
        return traverse_util.flatten_dict(tree, sep="/")

    @classmethod
    def from_arrays(cls, index: int, recipe: Recipe, arrays: Mapping[str, np.ndarray]) -> "TrainedRun":
        tree = traverse_util.unflatten_dict(dict(arrays), sep="/")
        calibration = Calibration(**tree["calibration"]) if "calibration" in tree else None
        transform = Transform(**tree["transform"])
        return cls(index, recipe, tree["history"], bool(tree["diverged"]), tree["weights"], transform, calibration)


def draw_pooled(runs: Sequence[TrainedRun], floor: float, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each day comes from a run picked at random, and is clipped at `floor`."""
    days, picked = np.empty((len(labels), 24)), rng.integers(len(runs), size=len(labels))
    for k in np.unique(picked):
        days[picked == k] = runs[k].draw(labels[picked == k], rng)
    return np.maximum(days, floor)
