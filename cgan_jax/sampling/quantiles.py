"""Map generated values onto a record's distribution, with a tail that has no upper end."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, ndtri

from cgan_jax.data.anomalies import spike_fence, tail_share

KNOTS = 512
UNTRUSTED_SHARE = 0.2  # of the tail's hours: the highest count only as high as the next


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
