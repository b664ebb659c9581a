"""Stages after any method: correct the distribution and its tail, and keep values within what is possible."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtr, ndtri

from cgan_jax.air.anomalies import spike_fence, tail_share
from cgan_jax.air.record import PartOfWhole, Record

KNOTS = 512
UNTRUSTED_SHARE = 0.2  # of the tail's hours: the highest count only as high as the next

Roots = Float[np.ndarray, "_ length"]
Labels = Int[np.ndarray, " _"]

Days = Float[np.ndarray, "pollutants days 24"]


class QuantileMap(NamedTuple):
    knots: Float[np.ndarray, " knots"]  # quantiles of the generated values
    values: Float[np.ndarray, " knots"]  # the same quantiles of the record
    tail: Float[np.ndarray, " 2"]  # the scale of the generated tail, and of the record's

    @classmethod
    def fit(cls, real: np.ndarray, generated: np.ndarray, hours: int | None = None) -> "QuantileMap":
        """`hours` is the number of distinct hours, where `real` repeats them."""
        real = real[real <= spike_fence(real, hours)]
        reach = -ndtri(10 / generated.size)
        levels = ndtr(np.linspace(-reach, reach, KNOTS))
        ordered = np.sort(generated, axis=None)  # quantiles are found sooner so
        values = np.quantile(np.sort(real), levels)

        # The record's highest hours are too few to copy, so an exponential tail takes over.
        share = tail_share(hours or real.size)
        threshold, scale = _tail(real, share)
        in_tail = 1 - levels < share
        values[in_tail] = threshold + scale * np.log(share / (1 - levels[in_tail]))
        _, generated_scale = _tail(ordered, share)
        return cls(np.quantile(ordered, levels), values, np.array([max(generated_scale, 1e-9), scale]))

    def apply(self, generated: Float[np.ndarray, " *shape"]) -> Float[np.ndarray, " *shape"]:
        mapped = np.interp(generated, self.knots, self.values)
        beyond = generated > self.knots[-1]
        mapped[beyond] += self.tail[1] * np.log1p((generated[beyond] - self.knots[-1]) / self.tail[0])
        return mapped


def _tail(values: np.ndarray, share: float) -> tuple[float, float]:
    """The threshold of the highest share of values, and the scale of an exponential above it.

    The scale is the maximum-likelihood estimate with the very highest values censored, so their size cannot move it.
    """
    threshold, ceiling = np.quantile(values, [1 - share, 1 - share * UNTRUSTED_SHARE])
    mean_excess = (np.clip(values, threshold, ceiling) - threshold).mean() / share
    return float(threshold), float(mean_excess / (1 - UNTRUSTED_SHARE))


class Calibration(NamedTuple):
    gain: Float[np.ndarray, "classes length"]
    offset: Float[np.ndarray, "classes length"]
    knots: np.ndarray  # this and the rest are a QuantileMap
    values: np.ndarray
    tail: np.ndarray

    @classmethod
    def fit(
        cls, real: np.ndarray, roots: Roots, labels: Labels, fake_roots: Roots, fake_labels: Labels, classes: int
    ) -> "Calibration":
        """From a run's training samples with their roots, and many generated roots in the same class shares."""
        means, variances = _moments(roots, labels, classes)
        fake_means, fake_variances = _moments(fake_roots, fake_labels, classes)
        # A factor for each class times one for each hour: a factor for every pair would follow the record's noise.
        by_class = variances.mean(1, keepdims=True) / fake_variances.mean(1, keepdims=True)
        by_hour = variances[labels].mean(0) / (by_class * fake_variances)[labels].mean(0)
        gain = np.sqrt(by_class * by_hour)
        offset = means - gain * fake_means
        adjusted = fake_roots * gain[fake_labels] + offset[fake_labels]
        return cls(gain, offset, *QuantileMap.fit(real, adjusted))

    def apply(self, roots: Roots, labels: Labels) -> np.ndarray:
        """Generated roots to the record's unit."""
        adjusted = roots * self.gain[labels] + self.offset[labels]
        return QuantileMap(self.knots, self.values, self.tail).apply(adjusted)


def _moments(roots: Roots, labels: Labels, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances, [classes, length]."""
    shares = np.eye(classes)[labels]
    shares /= np.maximum(shares.sum(0), 1)
    means = shares.T @ roots
    return means, shares.T @ (roots - means[labels]) ** 2 + 1e-12


class Bounds:
    def __init__(self, record: Record) -> None:
        self._ranges = [(channel.floor, channel.ceiling) for channel in record.targets]
        self._decimals = [channel.decimals for channel in record.targets]
        measured = record.to_frame().to_numpy().T
        self._lowest = np.nanmin(measured, axis=1).clip(min=0)
        excesses = {pair: _excess(measured, pair) for pair in record.parts_of_wholes}
        self._real_excesses = {pair: np.sort(each[np.isfinite(each)]) for pair, each in excesses.items()}

    def apply(self, generated: Days) -> Days:
        columns = zip(generated, self._ranges, self._decimals, strict=True)
        days = np.stack([values.clip(*ends).round(decimals) for values, ends, decimals in columns])
        for pair in self._real_excesses:
            self._lower_part(days, pair, _excess(generated, pair).ravel())
        return days + 0.0  # turns -0 into 0

    def _lower_part(self, days: Days, pair: PartOfWhole, tie_breakers: Float[np.ndarray, " hours"]) -> None:
        """Where a part reaches its whole, its excess may be no more than that of the record's hour of the same rank.

        So a record that never breaks the order gives samples that never do, and two instruments that often disagree
        go on disagreeing. A plain clip would make the two equal in too many hours.
        """
        excess, real = _excess(days, pair).ravel(), self._real_excesses[pair]
        reached = np.flatnonzero(excess >= 0)
        worst_first = reached[np.lexsort([-tie_breakers[reached], -excess[reached]])]
        shares_above = (np.arange(len(reached)) + 0.5) / len(excess)
        allowed = real[::-1][(shares_above * len(real)).astype(int)]
        whole = pair.factor * days[pair.whole].flat[worst_first]
        highest = np.maximum(whole + allowed, np.minimum(whole, self._lowest[pair.part]))
        part, steps = days[pair.part].flat, 10 ** self._decimals[pair.part]
        part[worst_first] = np.minimum(part[worst_first], np.floor(highest * steps + 1e-6) / steps)


def _excess(values: np.ndarray, pair: PartOfWhole) -> np.ndarray:
    return values[pair.part] - pair.factor * values[pair.whole]
