"""Which hours are learnt from, and which are filled."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.channel import MIN_DAY_HOURS
from cgan_jax.air.filling.autoregression import Mask
from cgan_jax.air.filling.neighbours import MIN_DAYS, without_spikes
from cgan_jax.air.record import Record
from cgan_jax.air.spikes import name_spikes

LONG_GAP_HOURS = 24 * 35
MIN_YEAR_HOURS = MIN_DAYS * MIN_DAY_HOURS


class Gaps(NamedTuple):
    learnt: Record  # without spikes, and without stray dates at either end
    wanted: Mask  # at its hours
    notes: list[str]

    @classmethod
    def of(cls, record: Record, count: int, extends: bool) -> "Gaps":
        """The missing hours between the first and the last of each of the first `count` channels.

        If the record `extends` them, so are those beyond, wherever another channel measured.
        """
        hours, measured = record.hours, record.measured.to_numpy()
        wanted = np.logical_or.accumulate(measured) & np.logical_or.accumulate(measured[::-1])[::-1]
        if extends:
            wanted |= measured.any(axis=1, keepdims=True)
        wanted &= ~measured
        wanted[:, count:] = False

        notes = []
        for quantity, places in record.places.items():
            for before, after in _silences(hours[measured[:, places].any(axis=1)]):
                wanted[np.ix_((hours > before) & (hours < after), places)] = False
                notes.append(f"Left empty: no station measured {quantity} between {before.date()} and {after.date()}.")

        channels = [without_spikes(channel) for channel in record.targets]
        for channel, learnt in zip(record.targets, channels, strict=True):
            if named := name_spikes(channel.values[channel.measured & ~learnt.measured]):
                notes.append(f"{channel.title}: {named} Measured hours still count in their own year.")
        span = _without_strays(hours, measured.any(axis=1))
        return cls(Record(tuple(channel.on(hours[span]) for channel in channels)), wanted[span], notes)


def _silences(measured: pd.DatetimeIndex) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    """The measured hours on either side of each long gap that touches a year with next to nothing measured."""
    counts = measured.year.value_counts()
    (places,) = np.nonzero(np.diff(measured) > np.timedelta64(LONG_GAP_HOURS, "h"))
    return [
        (before, after)
        for before, after in zip(measured[places], measured[places + 1], strict=True)
        if any(counts.get(year, 0) < MIN_YEAR_HOURS for year in range(before.year, after.year + 1))
    ]


def _without_strays(hours: pd.DatetimeIndex, measured: np.ndarray) -> slice:
    """The whole days, less a few stray hours beyond a silence. To fit through it would be slow, and gain nothing."""
    first, last = hours[0], hours[-1]
    for before, after in _silences(hours[measured]):
        if measured[hours <= before].sum() < MIN_YEAR_HOURS / 2:
            first = after.normalize()
        elif measured[hours >= after].sum() < MIN_YEAR_HOURS / 2:
            last = min(last, before.replace(hour=23))
    return hours.slice_indexer(first, last)
