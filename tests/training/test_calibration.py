import numpy as np
import pytest
from stations import hourly

from cgan_jax.air.anomalies import describe_spikes
from cgan_jax.calibration import QuantileMap

HOURS = hourly(1095)
GENERATED = np.random.default_rng(0).standard_normal(500_000)


def high_values(real):
    return np.quantile(QuantileMap.fit(np.asarray(real), GENERATED).apply(GENERATED), [0.9979, 0.9999])


def with_hours(values):
    hours = HOURS.copy()
    hours.iloc[1000 : 1000 + len(values)] = values
    return hours


@pytest.mark.parametrize("spikes", [[3000, 2000], [5000] * 20])
def test_spikes_cannot_move_the_tail(spikes):
    np.testing.assert_allclose(high_values(with_hours(spikes)), high_values(HOURS), rtol=0.001)


def test_the_size_of_the_highest_hours_does_not_matter():
    low, high = (with_hours([factor * HOURS.max()] * 2) for factor in (1.0, 1.5))
    np.testing.assert_array_equal(high_values(high), high_values(low))


def test_spikes_are_named_and_a_records_own_peaks_are_not():
    assert "3000 at 2021-02-11 16:00, 2000 at 2021-02-11 17:00." in describe_spikes(with_hours([3000, 2000]))
    assert describe_spikes(HOURS) == ""


def test_an_exponential_tail_is_recovered():
    real = np.random.default_rng(0).exponential(10, 1_000_000)
    np.testing.assert_allclose(high_values(real), -10 * np.log([0.0021, 0.0001]), rtol=0.03)


def test_the_tail_has_no_upper_end_but_grows_slowly():
    high, absurd = QuantileMap.fit(HOURS.to_numpy(), GENERATED).apply(np.array([6.0, 60.0]))
    assert HOURS.max() < high < absurd < 2 * HOURS.max()
