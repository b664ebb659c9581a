"""Impossible hours, such as 54,321 among values near 40, which no model should learn from."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d, median_filter

from cgan_jax.air.channel import Channel
from cgan_jax.air.record import Record
from cgan_jax.errors import listing

FACTOR = 20
WINDOW = 7  # values, so up to three in a row can be spikes
LASTING_FACTOR = 100  # from which any number in a row can be
UNSHARED_FACTOR = 5
MIN_TAIL = 10  # values above the percentile, so that a short record's spikes do not set it


def find_spikes(hours: pd.Series) -> pd.Series:
    """Which values fail a spike test, which compares each with a running median, as Hampel's filter does.

    A value's size is its distance from the record's median. A spike's size is over 20 times each of these:

    - the record's 99th percentile of sizes, so that it is far beyond what the site usually sees;
    - the median of the seven sizes around it, so that an episode such as a dust storm stays. This is not asked of
      sizes over 100 times that percentile;
    - the three sizes before its run and the three after, so that a peak that builds up or dies away stays.

    Missing values are passed over, and are no spikes.
    """
    values = hours.dropna()
    sizes = (values - values.median()).abs()
    usual = max(_high_percentile(sizes), abs(values.median())) or np.inf
    around = np.maximum(usual, median_filter(sizes, WINDOW, mode="constant"))
    stands_out = sizes > np.minimum(FACTOR * around, LASTING_FACTOR * usual)
    beside = pd.Series(maximum_filter1d(sizes.mask(stands_out, 0), WINDOW), sizes.index)[stands_out]
    beside_run = beside.groupby((~stands_out).cumsum()[stands_out]).transform("max")
    return (sizes[stands_out] > FACTOR * beside_run).reindex(hours.index, fill_value=False)


def find_unshared_peaks(stations: pd.DataFrame) -> pd.DataFrame:
    """Which concentrations fail a buddy check, by being five times their own 99th percentile and every other station's.

    Such a peak may be a true plume, but says nothing of the air elsewhere. An hour that no other measured has none.
    """
    if stations.shape[1] < 2:
        return stations > np.inf
    second_highest = -np.sort(-stations.to_numpy())[:, [1]]  # NaN is sorted last
    return stations > UNSHARED_FACTOR * np.maximum(second_highest, stations.quantile(0.99).to_numpy())


def name_spikes(spikes: pd.Series, reason: str = "lying impossibly far from the hours around") -> str:
    """A sentence on these values, as `hours[find_spikes(hours)]` gives them. It is empty if there are none."""
    if spikes.empty:
        return ""
    named = listing((f"{value:,.6g} at {hour:%Y-%m-%d %H:%M}" for hour, value in spikes.items()), most=5)
    return f"Not learnt from, for {reason}: {named}."


def without_spikes(channel: Channel) -> Channel:
    return _without(channel, find_spikes(channel.values))


def _without(channel: Channel, hours: pd.Series) -> Channel:
    return dataclasses.replace(channel, values=channel.values.mask(hours), measured=channel.measured & ~hours)


def without_peaks(record: Record) -> tuple[list[Channel], list[str]]:
    """The channels without their spikes and the peaks that no other station shares; and a note on each."""
    channels, notes = [without_spikes(channel) for channel in record.targets], []
    for places in record.places.values():
        unshared = find_unshared_peaks(pd.DataFrame({place: channels[place].values for place in places}))
        for place, peaks in unshared.items():
            given, peaks = record.targets[place], peaks & channels[place].is_pollutant
            spikes = name_spikes(given.values[given.measured & ~channels[place].measured])
            local = name_spikes(given.values[peaks], "lying far above every other station")
            notes += [f"{given.title}: {each} These still count in their own year." for each in (spikes, local) if each]
            channels[place] = _without(channels[place], peaks)
    return channels, notes


def _high_percentile(sizes: pd.Series) -> float:
    """Of those above zero, since rain or a pollutant at its detection limit is at its median in most hours."""
    ordered = np.sort(sizes[sizes > 0])[::-1]
    if len(ordered):  # or a fault that lasts for days would set it
        ordered = ordered[ordered < LASTING_FACTOR * ordered[len(ordered) // 10]]
    place = max(MIN_TAIL, len(ordered) // 100)
    return ordered[place] if place < len(ordered) else 0.0
