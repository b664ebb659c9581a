import numpy as np
import pandas as pd
import pytest

from cgan_jax.air.spikes import find_spikes, find_unshared_peaks, name_spikes


def air(planted=(), at=100, hours=8760):
    values = 40 * np.exp(0.4 * np.random.default_rng(0).standard_normal(hours))
    values[at : at + len(planted)] = planted
    return pd.Series(values, pd.date_range("2019-01-01", periods=hours, freq="h"))


@pytest.mark.parametrize("hours", [240, 8760])
@pytest.mark.parametrize("at", [0, 100])
@pytest.mark.parametrize("planted", [[54_321], [3000], [-54_321], [1e12], [54_321, 7000], [9000, 54_321, 8000]])
def test_impossible_hours_are_found(planted, at, hours):
    record = air(planted, at, hours)
    assert record[find_spikes(record)].tolist() == planted


@pytest.mark.parametrize(
    "episode",
    [
        [],
        [600],
        [2500, 700, 200, 90],
        [3000, 2000, 400],
        [400, 3000, 9000, 8000, 5000, 900],
        [4000] * 8,
        [900, 5000, *[20_000] * 12, 700],
    ],
    ids=["nothing", "plume", "fireworks", "longer fireworks", "dust storm", "sudden dust storm", "wildfire"],
)
def test_real_episodes_stay(episode):
    assert not find_spikes(air(episode)).any()


@pytest.mark.parametrize("count", [4, 48, 400])
def test_a_fault_that_lasts_is_found(count):
    planted = 54_321 + np.arange(count)
    record = air(planted)
    assert record[find_spikes(record)].tolist() == planted.tolist()


def test_a_peak_is_unshared_only_if_another_station_measured_and_was_far_lower():
    stations = pd.DataFrame({"a": air([900, 900, 900, 300]), "b": air([40, 600, np.nan, 10])})
    assert np.argwhere(find_unshared_peaks(stations)).tolist() == [[100, 0]]
    assert not find_unshared_peaks(stations[["a"]]).any(axis=None)


def test_a_spike_is_found_between_gaps_and_within_an_episode():
    record = air([np.nan] * 9 + [54_321] + [np.nan] * 9 + [2000] * 5 + [99_000] + [2000] * 5)
    assert record[find_spikes(record)].tolist() == [54_321, 99_000]


def test_a_shower_is_no_spike_though_most_hours_are_dry():
    rng = np.random.default_rng(0)
    rain = air() * 0 + (rng.random(8760) < 0.02) * rng.exponential(1, 8760)
    rain.iloc[100] = 40
    assert not find_spikes(rain).any()


def test_constant_and_empty_records():
    assert not find_spikes(air() * 0).any()
    assert not find_spikes(air() * np.nan).any()
    assert find_spikes(pd.Series([5.0] * 50 + [6, 54_321] + [5.0] * 50)).sum() == 1


def test_the_sentence_has_the_value_and_the_hour():
    record = air([54_321])
    assert "54,321 at 2019-01-05 04:00" in name_spikes(record[find_spikes(record)])
    assert name_spikes(record[:0]) == ""
