import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, trained

from cgan_jax.air.bounds import Bounds
from cgan_jax.air.record import Record

HOURS = hourly(200)
WAVE = np.log(HOURS) - np.log(HOURS).mean()


def noise(deviation, seed):
    return np.random.default_rng(seed).normal(0, deviation, len(HOURS))


def made_possible(real, generated):
    data = Record.of(*(channel_of(hours.round(), pollutant=name) for name, hours in real.items()))
    days = Bounds(data).apply(np.reshape(generated, (len(real), -1, 24)))
    return pd.DataFrame(days.reshape(len(real), -1).T, HOURS.index, list(real))


def test_parts_that_never_reach_their_wholes_in_the_record_never_do_in_samples_and_other_hours_stay():
    real = {"PM1": HOURS, "PM10": HOURS + 6, "PM2.5": HOURS + 3, "O3": HOURS - 1}
    generated = np.round([hours + 10 + noise(2, seed) for seed, hours in enumerate(real.values())])
    made = made_possible(real, generated)
    assert (generated[0] > generated[2]).mean() > 0.05
    assert (made["PM1"] < made["PM2.5"]).all()
    assert (made["PM2.5"] < made["PM10"]).all()
    in_order = (generated[0] < generated[2]) & (generated[2] < generated[1])
    assert np.array_equal(made[in_order].T, generated[:, in_order])
    assert np.array_equal(made[["PM10", "O3"]].T, generated[[1, 3]])


def test_instruments_that_disagree_in_the_record_do_so_as_often_in_samples():
    real = {"PM2.5": (HOURS + 20 + noise(3, 0)).round(), "PM10": HOURS + 25}
    made = made_possible(real, [HOURS + 20 + noise(8, 1), HOURS + 25])
    assert (made["PM2.5"] > made["PM10"]).mean() == pytest.approx((real["PM2.5"] > real["PM10"]).mean(), abs=0.002)


@pytest.mark.parametrize(
    ("name", "unit", "hours", "ends"),
    [
        ("NO2", None, HOURS - 15, (0, np.inf)),
        ("black carbon", "ng/m3", HOURS - 15, (0, np.inf)),
        ("cars", None, HOURS, (0, np.inf)),
        ("temperature", "°C", WAVE - WAVE.quantile(0.001), (-np.inf, np.inf)),
        ("Relative Humidity", None, 60 + 20 * WAVE, (0, 100)),
        ("RH", None, 0.6 + 0.2 * WAVE, (0, 1)),
        ("load", "%", 60 + 20 * WAVE, (0, 100)),
        ("wd", None, 180 + 50 * WAVE, (0, 360)),
        ("oktas", None, (5 + 4 * WAVE).round().clip(0, 8), (0, 8)),
    ],
)
def test_each_kind_of_quantity_has_its_bounds(name, unit, hours, ends):
    record = channel_of(hours, unit, name)
    assert (record.floor, record.ceiling) == ends


def test_samples_have_a_temperatures_rare_frost_and_no_humidity_above_saturation(tmp_path):
    temperature = (10 * (WAVE - WAVE.quantile(0.009))).round(1)
    days = trained(tmp_path / "t", temperature, unit="°C", pollutant="temp").sample(days=2000).iloc[:, 2:]
    assert (days < 0).mean(axis=None) == pytest.approx(0.009, abs=0.004)
    humidity = (100 / (1 + np.exp(-1 - 3 * WAVE))).round(1)
    series = trained(tmp_path / "h", humidity, unit="%", pollutant="rh").sample(
        start="2030-02", end="2030-04", members=20
    )
    assert 99 < series["rh"].max() <= 100
