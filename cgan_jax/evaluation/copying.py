"""Are synthetic days new, or the real ones again?

Distance alone cannot tell: a day that is shrunk or smoothed lies near many real days. A copy lies near one of them,
and no nearer to the next than any day does. So the measure is the distance to the nearest over that to the second.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from cgan_jax.air.days import Days
from cgan_jax.evaluation.metrics import ratio

CHANCE = 1e-6  # that a new day is called a copy
MAX_COPY_RATIO = 0.5
# Days near a detection limit recur by chance. To count as copied, a day must change in this many hours. To count as
# nearly copied, it must also lie this many of the instrument's smallest steps from the next real day.
MIN_CHANGES, MIN_GAP = 8, 3
MAX_REFERENCE_DAYS = 2000
BLOCK_PAIRS = 60_000  # distances that stay in the processor's cache

View = Callable[[np.ndarray], np.ndarray]


def outlines(days: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n length"]:
    """Days without their level and scale. A sample of a few values has little else, and stays as it is."""
    return _standardised(days) if days.shape[1] > MIN_CHANGES else days


def steps(days: Float[np.ndarray, "n length"]) -> Float[np.ndarray, "n steps"]:
    """A day's fine shape, which survives in a blend of days."""
    return outlines(np.diff(np.cbrt(days))) if days.shape[1] > 1 else days


def _standardised(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)


def _shaped(days: Days) -> Days:
    """A flat day has no shape to copy."""
    return days[np.ptp(days.values, axis=1) > 0] if days.values.shape[1] > 1 else days


class Neighbours(NamedTuple):
    rows: Int[np.ndarray, "n 2"]  # the nearest, and the second nearest
    distances: Float[np.ndarray, "n 2"]

    @property
    def ratios(self) -> Float[np.ndarray, " n"]:
        nearest, second = self.distances.T
        return np.divide(nearest, second, out=np.ones(len(second)), where=second > 1e-9)


def neighbours(days: Days, known: Days, view: View, other_weeks: bool = False) -> Neighbours:
    """Each day's two nearest among `known`; with `other_weeks`, not of its own week."""
    points, targets = view(days.values), view(known.values)
    centre = targets.mean(0)  # the products below lose digits far from zero
    points, targets = points - centre, targets - centre
    # The nearest target t to a point p has the greatest p·t - t·t / 2, which is one product.
    with_ones = np.column_stack([points, np.ones(len(points))])
    with_squares = np.vstack([targets.T, -(targets**2).sum(1) / 2])
    rows = np.empty((len(days), 2), int)
    size = max(32, BLOCK_PAIRS // len(known))
    for start in range(0, len(days), size):
        block = slice(start, start + size)
        closeness = with_ones[block] @ with_squares
        if other_weeks:
            closeness[days.weeks[block, None] == known.weeks] = -np.inf
        for rank in range(2):
            rows[block, rank] = closeness.argmax(1)
            closeness[np.arange(len(closeness)), rows[block, rank]] = -np.inf
    return Neighbours(rows, np.linalg.norm(points[:, None] - targets[rows], axis=2))


def copy_limit(ratios: Float[np.ndarray, " n"]) -> float:
    """The ratio that an unseen real day falls under with probability CHANCE.

    The chance of a small ratio falls as a power of it. Hill's estimator gives the power from the lowest tenth.
    """
    ratios = np.sort(ratios[ratios > 1e-6])
    lowest = ratios[: max(10, len(ratios) // 10)]
    if len(lowest) < 10:
        return 1e-6
    inverse_power = np.mean(np.log(lowest[-1] / lowest))
    limit = lowest[-1] * (CHANCE * len(ratios) / len(lowest)) ** inverse_power
    return float(np.clip(limit, 1e-6, MAX_COPY_RATIO))


def _smallest_step(days: Float[np.ndarray, "n length"]) -> float:
    """The instrument's resolution, as a typical day shows it."""
    sizes = abs(np.diff(days))
    return float(np.median(sizes.min(1, where=sizes > 0, initial=np.inf)))


class Originals:
    """Real days that could be copied, and how near to them unseen real days come."""

    def __init__(self, known: Days, unseen: Days, decimals: int | None) -> None:
        """A day of `unseen` may be in `known`, since its own week is barred."""
        known = _shaped(known)
        self.known = known[np.sort(np.unique(known.values, axis=0, return_index=True)[1])]
        unseen = _shaped(unseen).at_most(MAX_REFERENCE_DAYS)
        self.rounding = 0.0 if decimals is None else 0.501 * 10.0**-decimals
        self.usable = len(unseen) > 0 and len(np.unique(self.known.weeks)) > 2
        if self.usable:
            self.ratios = neighbours(unseen, self.known, outlines, other_weeks=True).ratios
            self.step_ratios = neighbours(unseen, self.known, steps, other_weeks=True).ratios

    def measure(self, days: Days) -> dict[str, float]:
        """The metrics of copying, with the number of `days` and of `exact_copies` among them."""
        shaped = _shaped(days)
        if not self.usable or not len(shaped):
            return {}
        near = neighbours(shaped, self.known, outlines)
        step_ratios = neighbours(shaped, self.known, steps).ratios
        scores = {
            "novelty": ratio(np.median(near.ratios), np.median(self.ratios)),
            "copied": float(np.mean(step_ratios <= np.quantile(self.step_ratios, 0.05) + 1e-9)),
        }
        if self.rounding and days.values.shape[1] <= MIN_CHANGES:  # a few rounded values recur all the time
            return scores
        exact, nearly = self._copies(shaped, near)
        return scores | {"copies": (exact | nearly).sum() / len(days), "exact_copies": exact.sum(), "days": len(days)}

    def _copies(self, days: Days, near: Neighbours) -> Bool[np.ndarray, "2 n"]:
        """Which days are a real one exactly, and which nearly, where chance would not give that day again."""
        nearest = self.known.values[near.rows[:, 0]]
        exact = np.isclose(days.values, nearest, rtol=1e-6, atol=self.rounding).all(1)
        nearly = near.ratios < copy_limit(self.ratios)
        if nearest.shape[1] <= MIN_CHANGES:
            return np.array([exact, nearly])
        varied = np.count_nonzero(np.diff(nearest), axis=1) >= MIN_CHANGES
        gaps = near.distances[:, 1] * np.linalg.norm(nearest - nearest.mean(1, keepdims=True), axis=1)
        apart = gaps >= MIN_GAP * _smallest_step(self.known.values)
        return np.array([exact, nearly & apart]) & varied
