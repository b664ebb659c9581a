"""A run once it is trained: whether it is healthy, its calibration, and samples from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jax import Array
from jaxtyping import Float, Int

from cgan_jax.calibration import Calibration
from cgan_jax.method import Method, Params
from cgan_jax.train import Run
from cgan_jax.transform import Transform

BLOCK = 512  # samples a call: one shape, so one compilation
CALIBRATION_SAMPLES = 32_768
SLASH = "%2F"  # in a name of Flax's own, as SpectralNorm has them
DIVERGED_RMSE = 10  # times the deviation of the real values

Labels = Int[np.ndarray, " rows"]
Values = Float[np.ndarray, "rows values"]
Continuous = Float[np.ndarray, "rows k"] | None  # standardised conditions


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
        return self.failed_check if self.has_finite_losses else "Its losses are not finite."

    def rejected(self, failed_check: str) -> "TrainedRun":
        return replace(self, diverged=True, failed_check=failed_check)

    def to_arrays(self) -> dict[str, np.ndarray]:
        tree = {name: value for name, value in vars(self).items() if name != "index"}
        flat = traverse_util.flatten_dict(tree | {"figures": np.array(self.figures)})
        return {"/".join(name.replace("/", SLASH) for name in path): array for path, array in flat.items()}

    @classmethod
    def from_arrays(cls, index: int, arrays: Mapping[str, np.ndarray]) -> "TrainedRun":
        flat = {tuple(name.replace(SLASH, "/") for name in path.split("/")): array for path, array in arrays.items()}
        tree = traverse_util.unflatten_dict(flat)
        plain = {name: tree[name].item() for name in ("diverged", "failed_check")}
        return cls(index, **tree | plain | {"figures": tuple(tree["figures"].tolist())})


class Sampler:
    """One run as a source of samples."""

    def __init__(self, method: Method, run: TrainedRun) -> None:
        self._method = method
        self._transform, self._weights = jax.device_put((Transform(**run.transform), run.weights))
        stored = run.calibration if self._transform.channels > 1 else {"0": run.calibration}
        self._calibrations = [Calibration(**stored[str(k)]) for k in range(len(stored)) if run.calibration]

    def draw(self, labels: Labels, rng: np.random.Generator, continuous: Continuous = None) -> Values:
        """In the unit that it was trained in, neither clipped nor rounded."""
        if not self._calibrations:
            return self.generate(labels, rng, continuous, as_roots=False)
        samples = self.generate(labels, rng, continuous, as_roots=True)
        for calibration, channel in zip(self._calibrations, _channels(self._transform), strict=True):
            samples[channel] = calibration.apply(samples[channel], labels)
        if continuous is None:
            return samples
        parts = [
            _moved(self._transform, samples[rows], labels[rows], continuous[rows], to_average=False)
            for rows in _blocks(len(labels))
        ]
        return np.concatenate(parts, dtype=float)[: len(labels)]

    def generate(self, labels: Labels, rng: np.random.Generator, continuous: Continuous, as_roots: bool) -> Values:
        blocks = _blocks(len(labels))
        keys = rng.integers(2**32, size=(len(blocks), 2), dtype=np.uint32)
        block = partial(_block, self._method, as_roots, self._transform, self._weights)
        parts = [
            block(key, labels[rows].astype(np.int32), _take(continuous, rows))
            for key, rows in zip(keys, blocks, strict=True)
        ]
        return np.concatenate(parts, dtype=float)[: len(labels)]


def draw_pooled(
    samplers: Sequence[Sampler], labels: Labels, rng: np.random.Generator, continuous: Continuous = None
) -> Values:
    """Each sample comes from a run picked at random."""
    picked = rng.integers(len(samplers), size=len(labels))
    parts = np.concatenate(
        [samplers[k].draw(labels[picked == k], rng, _take(continuous, picked == k)) for k in np.unique(picked).tolist()]
    )
    samples = np.empty_like(parts)
    samples[np.argsort(picked, kind="stable")] = parts
    return samples


def finished(method: Method, run: Run, trained: TrainedRun, calibrate: bool) -> TrainedRun:
    """Judge whether a run with finite losses is healthy, and calibrate it on its own rows."""
    real = np.asarray(run.examples.values[run.rows], float)
    deviation = np.mean([real[channel].std() for channel in _channels(run.transform)])
    ratio = trained.history[-1, trained.figures.index("rmse")] / deviation
    if ratio >= DIVERGED_RMSE:
        return trained.rejected(
            f"Its RMSE is {ratio:,.0f} times the data's standard deviation, so it needs a lower learning rate."
        )
    return replace(trained, calibration=_calibration(method, run, trained, real)) if calibrate else trained


def _calibration(method: Method, run: Run, trained: TrainedRun, real: Values) -> dict[str, Any]:
    """As it is stored: one calibration, or one for each of several channels under its number."""
    classes = len(run.transform.centre)
    members, continuous = np.hsplit(run.examples.conditions[run.rows], [classes])
    labels = members.argmax(1)
    rows = np.resize(np.arange(len(labels)), max(CALIBRATION_SAMPLES, len(labels)))
    rng = np.random.default_rng([int(run.seed), 1])
    wanted = continuous[rows] if continuous.size else None
    fake_roots = Sampler(method, trained).generate(labels[rows], rng, wanted, as_roots=True)
    if continuous.size:
        real = np.asarray(_moved(run.transform, real, labels, continuous, to_average=True), float)
        roots = np.asarray(run.transform.to_roots(real), float)
    else:
        roots = np.asarray(jax.jit(Transform.to_roots)(run.transform, run.examples.values), float)[run.rows]
    fitted = [
        Calibration.fit(real[channel], roots[channel], labels, fake_roots[channel], labels[rows], classes)._asdict()
        for channel in _channels(run.transform)
    ]
    return fitted[0] if len(fitted) == 1 else {str(number): each for number, each in enumerate(fitted)}


@partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")  # as in training
def _block(
    method: Method,
    as_roots: bool,
    transform: Transform,
    weights: Params,
    key: Array,
    labels: Array,
    continuous: Array | None,
) -> Array:
    conditions = jax.nn.one_hot(labels, len(transform.centre))
    if continuous is not None:
        conditions = jnp.hstack([conditions, continuous])
    codes = method.sample(weights, jax.random.wrap_key_data(key), conditions)
    if as_roots:
        return jnp.asarray(transform.decode_roots(codes, _average(conditions, transform)))
    return transform.decode(codes, conditions)


def _average(conditions: Array, transform: Transform) -> Array:
    """With any continuous conditions at their means. Calibrating there leaves their effect as it was learnt."""
    return conditions if transform.slope is None else conditions.at[:, len(transform.centre) :].set(0)


@partial(jax.jit, static_argnames="to_average")
@jax.default_matmul_precision("highest")
def _moved(transform: Transform, samples: Array, labels: Array, continuous: Array, to_average: bool) -> Array:
    """From their own continuous conditions to average ones, or back."""
    own = jnp.hstack([jax.nn.one_hot(labels, len(transform.centre)), continuous])
    average = _average(own, transform)
    return transform.moved(samples, own, average) if to_average else transform.moved(samples, average, own)


def _blocks(count: int) -> Int[np.ndarray, "blocks BLOCK"]:
    return np.resize(np.arange(count), (-(-count // BLOCK), BLOCK))


def _take(continuous: Continuous, rows: np.ndarray) -> Continuous:
    return None if continuous is None else continuous[rows].astype(np.float32)


def _channels(transform: Transform) -> list[tuple[slice, slice]]:
    """Where each channel lies in flat samples."""
    return [np.s_[:, first :: transform.channels] for first in range(transform.channels)]
