"""Which hours are learnt from, and which are filled."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.channel import MIN_DAY_HOURS
from cgan_jax.air.filling.autoregression import Mask
from cgan_jax.air.filling.neighbours import MIN_DAYS
from cgan_jax.air.record import Record
from cgan_jax.air.spikes import without_peaks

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
        strays = np.column_stack([_strays(hours, column) for column in measured.T])
        kept = measured & ~strays
        wanted = np.logical_or.accumulate(kept) & np.logical_or.accumulate(kept[::-1])[::-1]
        if extends:
            wanted |= kept.any(axis=1, keepdims=True)
        wanted &= ~measured
        wanted[:, count:] = False

        notes = [
            f"{channel.title}: a stray date, {hours[stray][0].date()}, is far from the rest. The gap to it stays empty."
            for channel, stray in zip(record.targets, strays.T, strict=True)
            if stray.any()
        ]
        for quantity, places in record.places.items():
            for before, after in _silences(hours[kept[:, places].any(axis=1)]):
                wanted[np.ix_((hours > before) & (hours < after), places)] = False
                notes.append(f"Left empty: no station measured {quantity} between {before.date()} and {after.date()}.")

        channels, named = without_peaks(record)
        first, last = hours[kept.any(axis=1)][[0, -1]]
        days = hours.slice_indexer(first.normalize(), last.replace(hour=23))
        return cls(Record(tuple(channel.on(hours[days]) for channel in channels)), wanted[days], notes + named)


def _silences(measured: pd.DatetimeIndex) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    """The measured hours on either side of each long gap that touches a year with next to nothing measured."""
    (places,) = np.nonzero(np.diff(measured) > np.timedelta64(LONG_GAP_HOURS, "h"))
    return [
        (before, after)
        for before, after in zip(measured[places], measured[places + 1], strict=True)
        if any(np.sum(measured.year == year) < MIN_YEAR_HOURS for year in range(before.year, after.year + 1))
    ]


def _strays(hours: pd.DatetimeIndex, measured: np.ndarray) -> np.ndarray:
    """The few measured hours beyond a silence, as from a mistyped year."""
    strays = np.zeros_like(measured)
    for before, after in _silences(hours[measured]):
        for beyond in measured & (hours <= before), measured & (hours >= after):
            if beyond.sum() < MIN_YEAR_HOURS / 2:
                strays |= beyond
    return strays
