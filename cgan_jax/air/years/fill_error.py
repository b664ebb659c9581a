"""Carry a filling's uncertainty into the series of a model that was trained on it.

The model learnt one filling. Other plausible ones have other quantiles, and each member is moved to those of one of
them. So the error of the highest hours is larger than that of the mean, as it is in truth.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from cgan_jax.air.channel import Channel, Origin

SHARES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 0.998)
ALTERNATIVES = 100
ERROR_STREAM = 5


class FillError(NamedTuple):
    quantiles: Float[np.ndarray, " knots"]  # of the filling that was trained on
    shifts: Float[np.ndarray, "alternatives knots"]  # from those to each other filling's

    @classmethod
    def between(cls, central: Float[np.ndarray, " hours"], others: Iterable[np.ndarray]) -> "FillError":
        quantiles = np.nanquantile(central, SHARES)
        return cls(quantiles, np.array([np.nanquantile(other, SHARES) - quantiles for other in others]))

    @classmethod
    def of(cls, origin: Origin) -> "FillError":
        if origin.fill_error:
            return cls(*(np.array(origin.fill_error[name]) for name in cls._fields))
        # A workdir of format 1 knows only the error of the level, which scales all values alike.
        draws = np.random.default_rng(0).permutation(ndtri((np.arange(ALTERNATIVES) + 0.5) / ALTERNATIVES))
        ends = np.array([-1e9, 0, 1e9])
        return cls(ends, np.outer(np.expm1(origin.level_error * draws), ends))

    def to_stored(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in self._asdict().items()}


def with_fill_error(members: Iterable[np.ndarray], channel: Channel, seed: int) -> Iterator[np.ndarray]:
    """Each member's days, [dates, 24], as another plausible filling would have made them.

    A member's error depends on the seed and its own number alone.
    """
    error, floor = FillError.of(channel.origin), channel.floor
    # Neighbouring alternatives cover the range evenly, so they are taken in turn.
    first = int(np.random.default_rng([seed, ERROR_STREAM]).integers(len(error.shifts)))
    for number, days in enumerate(members, start=first):
        shifts = error.shifts[number % len(error.shifts)]
        yield np.maximum(days + np.interp(days, error.quantiles, shifts), floor)
