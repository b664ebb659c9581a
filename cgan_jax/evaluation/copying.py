"""Are synthetic samples new, or the real ones again?

Distance alone cannot tell: a sample that is shrunk or smoothed lies near many real ones. A copy lies near one of them,
and no nearer to the next than any sample does. So the measure is the distance to the nearest over that to the second.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from cgan_jax.arrays import Arrays
from cgan_jax.evaluation.metrics import ratio

CHANCE = 1e-6  # that a new sample is called a copy
MAX_COPY_RATIO = 0.5
# Nearly flat, rounded samples recur by chance. To count as copied, a sample must change in this many steps. To count
# as nearly copied, it must also lie this many of the instrument's smallest steps from the next real sample.
MIN_CHANGES, MIN_GAP = 8, 3
MAX_REFERENCE = 2000
BLOCK_PAIRS = 60_000  # distances that stay in the processor's cache

View = Callable[[np.ndarray], np.ndarray]


def outlines(samples: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n length"]:
    """Samples without their level and scale. A sample of a few values has little else, and stays as it is."""
    return _standardised(samples) if samples.shape[1] > MIN_CHANGES else samples


def steps(samples: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n steps"]:
    """A sample's fine shape, which survives in a blend of samples."""
    return outlines(np.diff(np.cbrt(samples))) if samples.shape[1] > 1 else samples


def _standardised(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)


def _shaped(samples: Arrays) -> Arrays:
    """A flat sample has no shape to copy."""
    return samples[np.ptp(samples.values, axis=1) > 0] if samples.values.shape[1] > 1 else samples


class Neighbours(NamedTuple):
    rows: Int[np.ndarray, "n 2"]  # the nearest, and the second nearest
    distances: Float[np.ndarray, "n 2"]

    @property
    def ratios(self) -> Float[np.ndarray, " n"]:
        nearest, second = self.distances.T
        return np.divide(nearest, second, out=np.ones(len(second)), where=second > 1e-9)


def neighbours(samples: Arrays, known: Arrays, view: View, other_groups: bool = False) -> Neighbours:
    """Each sample's two nearest among `known`; with `other_groups`, not of its own group."""
    points, targets = view(samples.values), view(known.values)
    centre = targets.mean(0)  # the products below lose digits far from zero
    points, targets = points - centre, targets - centre
    # The nearest target t to a point p has the greatest p·t - t·t / 2, which is one product.
    with_ones = np.column_stack([points, np.ones(len(points))])
    with_squares = np.vstack([targets.T, -(targets**2).sum(1) / 2])
    rows = np.empty((len(samples), 2), int)
    size = max(32, BLOCK_PAIRS // len(known))
    for start in range(0, len(samples), size):
        block = slice(start, start + size)
        closeness = with_ones[block] @ with_squares
        if other_groups:
            closeness[samples.groups[block, None] == known.groups] = -np.inf
        for rank in range(2):
            rows[block, rank] = closeness.argmax(1)
            closeness[np.arange(len(closeness)), rows[block, rank]] = -np.inf
    return Neighbours(rows, np.linalg.norm(points[:, None] - targets[rows], axis=2))


def copy_limit(ratios: Float[np.ndarray, " n"]) -> float:
    """The ratio that an unseen real sample falls under with probability CHANCE.

    The chance of a small ratio falls as a power of it. Hill's estimator gives the power from the lowest tenth.
    """
    ratios = np.sort(ratios[ratios > 1e-6])
    lowest = ratios[: max(10, len(ratios) // 10)]
    if len(lowest) < 10:
        return 1e-6
    inverse_power = np.mean(np.log(lowest[-1] / lowest))
    limit = lowest[-1] * (CHANCE * len(ratios) / len(lowest)) ** inverse_power
    return float(np.clip(limit, 1e-6, MAX_COPY_RATIO))


def _smallest_step(samples: Float[np.ndarray, "n length"]) -> float:
    """The instrument's resolution, as a typical sample shows it."""
    sizes = abs(np.diff(samples))
    return float(np.median(sizes.min(1, where=sizes > 0, initial=np.inf)))


class Originals:
    """Real samples that could be copied, and how near to them unseen real samples come."""

    def __init__(self, known: Arrays, unseen: Arrays, decimals: int | None) -> None:
        """A sample of `unseen` may be in `known`, since its own group is barred."""
        known = _shaped(known)
        self.known = known[np.sort(np.unique(known.values, axis=0, return_index=True)[1])]
        unseen = _shaped(unseen).at_most(MAX_REFERENCE)
        self.rounding = 0.0 if decimals is None else 0.501 * 10.0**-decimals
        self.usable = len(unseen) > 0 and len(np.unique(self.known.groups)) > 2
        if self.usable:
            self.ratios = neighbours(unseen, self.known, outlines, other_groups=True).ratios
            self.step_ratios = neighbours(unseen, self.known, steps, other_groups=True).ratios

    def measure(self, samples: Arrays) -> dict[str, float]:
        """The metrics of copying, with the number `searched` and that of `exact_copies` among them."""
        shaped = _shaped(samples)
        if not self.usable or not len(shaped):
            return {}
        near = neighbours(shaped, self.known, outlines)
        step_ratios = neighbours(shaped, self.known, steps).ratios
        scores = {
            "novelty": ratio(np.median(near.ratios), np.median(self.ratios)),
            "copied": float(np.mean(step_ratios <= np.quantile(self.step_ratios, 0.05) + 1e-9)),
        }
        if self.rounding and samples.values.shape[1] <= MIN_CHANGES:  # a few rounded values recur all the time
            return scores
        exact, nearly = self._copies(shaped, near)
        return scores | {
            "copies": (exact | nearly).sum() / len(samples),
            "exact_copies": exact.sum(),
            "searched": len(samples),
        }

    def _copies(self, samples: Arrays, near: Neighbours) -> Bool[np.ndarray, "2 n"]:
        """Which samples are a real one exactly, and which nearly, where chance would not give that sample again."""
        nearest = self.known.values[near.rows[:, 0]]
        exact = np.isclose(samples.values, nearest, rtol=1e-6, atol=self.rounding).all(1)
        nearly = near.ratios < copy_limit(self.ratios)
        if nearest.shape[1] <= MIN_CHANGES:
            return np.array([exact, nearly])
        varied = np.count_nonzero(np.diff(nearest), axis=1) >= MIN_CHANGES
        gaps = near.distances[:, 1] * np.linalg.norm(nearest - nearest.mean(1, keepdims=True), axis=1)
        apart = gaps >= MIN_GAP * _smallest_step(self.known.values)
        return np.array([exact, nearly & apart]) & varied
