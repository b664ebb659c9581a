"""Carry a filling's uncertainty into the series of a model that was trained on it."""

from collections.abc import Iterable, Iterator

import numpy as np

from cgan_jax.records.record import Record

ERROR_STREAM = 5


def with_fill_error(members: Iterable[np.ndarray], record: Record, seed: int) -> Iterator[np.ndarray]:
    """Each member's days, [dates, 24], as another plausible filling would have made them.

    A member's error depends on the seed and its own number alone. A record that was all measured has none.
    """
    for number, days in enumerate(members):
        draw = np.random.default_rng([seed, ERROR_STREAM, number]).standard_normal()
        yield days * np.exp(record.origin.level_error * draw)
