"""Samples for class labels from finished runs, calibrated: a record's days, or any arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.methods.protocol import Method
from cgan_jax.methods.run import Params, Run
from cgan_jax.methods.trained import TrainedRun
from cgan_jax.methods.transform import Transform
from cgan_jax.sampling.calibration import Calibration

BLOCK = 512  # samples a call: one shape, so one compilation
CALIBRATION_SAMPLES = 32_768
DIVERGED_RMSE = 10  # times the deviation of the real values

Labels = Int[np.ndarray, " rows"]
Samples = Float[np.ndarray, "rows length"]


@partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")  # as in training
def _block(method: Method, as_roots: bool, transform: Transform, weights: Params, key: Array, labels: Array) -> Array:
    conditions = jax.nn.one_hot(labels, len(transform.centre))
    codes = method.sample(weights, jax.random.wrap_key_data(key), conditions)
    return jax.numpy.asarray((transform.decode_roots if as_roots else transform.decode)(codes, conditions))


class RunSource:
    """One run as a source of samples."""

    def __init__(self, method: Method, run: TrainedRun) -> None:
        self._method = method
        self._transform, self._weights = jax.device_put((Transform(**run.transform), run.weights))
        self._calibration = Calibration(**run.calibration) if run.calibration else None

    def generate(self, labels: Labels, rng: np.random.Generator, as_roots: bool) -> Samples:
        parts = np.resize(labels, (-(-len(labels) // BLOCK), BLOCK)).astype(np.int32)
        keys = rng.integers(2**32, size=(len(parts), 2), dtype=np.uint32)
        block = partial(_block, self._method, as_roots, self._transform, self._weights)
        return np.concatenate(list(map(block, keys, parts)), dtype=float)[: len(labels)]

    def draw(self, labels: Labels, rng: np.random.Generator) -> Samples:
        """In the record's unit, neither clipped nor rounded."""
        if self._calibration is None:
            return self.generate(labels, rng, as_roots=False)
        return self._calibration.apply(self.generate(labels, rng, as_roots=True), labels)


def draw_pooled(sources: Sequence[RunSource], labels: Labels, rng: np.random.Generator) -> Samples:
    """Each sample comes from a run picked at random."""
    picked = rng.integers(len(sources), size=len(labels))
    parts = np.concatenate([sources[k].draw(labels[picked == k], rng) for k in np.unique(picked)])
    samples = np.empty_like(parts)
    samples[np.argsort(picked, kind="stable")] = parts
    return samples


def finish(method: Method, run: Run, trained: TrainedRun, calibrate: bool) -> TrainedRun:
    """Judge whether a run is healthy, and calibrate it on its own rows."""
    real = np.asarray(run.examples.samples[run.rows], float)
    if trained.diverged:
        return trained
    if (ratio := trained.history[-1, trained.figures.index("rmse")] / real.std()) >= DIVERGED_RMSE:
        return trained.rejected(
            f"Its RMSE is {ratio:,.0f} times the data's standard deviation, so it needs a lower learning rate."
        )
    if not calibrate:
        return trained
    labels, classes = np.argmax(run.examples.conditions[run.rows], axis=1), run.examples.conditions.shape[1]
    fake_labels = np.resize(labels, max(CALIBRATION_SAMPLES, len(labels)))
    rng = np.random.default_rng([int(run.seed), 1])
    fake_roots = RunSource(method, trained).generate(fake_labels, rng, as_roots=True)
    roots = np.asarray(jax.jit(Transform.to_roots)(run.transform, run.examples.samples), float)[run.rows]
    calibration = Calibration.fit(real, roots, labels, fake_roots, fake_labels, classes)
    return replace(trained, calibration=calibration._asdict())
