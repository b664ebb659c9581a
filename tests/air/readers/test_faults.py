import numpy as np
import pytest
from stations import hourly

import cgan_jax
from cgan_jax.air.readers.reading import read_files
from cgan_jax.air.summary import describe, left_out
from cgan_jax.config import DataConfig

HOURS = hourly(365)


@pytest.mark.parametrize(("value", "hours"), [(2, 744), (40, 48), (0, 100), (500, 20), (-1, 744), (985, 72)])
def test_a_stuck_run_is_left_out_and_counted(value, hours):
    stuck = HOURS.copy()
    stuck.iloc[2400 : 2400 + hours] = value
    record = cgan_jax.read(stuck)
    assert not record.target.measured.iloc[2400 : 2400 + hours].any()
    assert record.target.measured.sum() >= len(HOURS) - hours - 1  # the hour beside it may have the value by chance
    assert f"{len(HOURS) - record.target.measured.sum()}" in left_out(record)[0]


def test_runs_that_recur_or_pause_for_calibrations_are_each_named():
    stuck = HOURS.mask(HOURS.index.month.isin([3, 7]), 2.0).mask(HOURS.index.hour == 1)
    assert left_out(cgan_jax.read(stuck))[1:] == [
        f"Left out, 713 hours of a stuck analyser: 2 from 2021-{month}-01 00:00 to 2021-{month}-31 23:00."
        for month in ("03", "07")
    ]


def test_runs_at_a_detection_limit_stay():
    floored = HOURS.clip(lower=70)
    assert (floored == 70).rolling(100).min().max() == 1
    record = cgan_jax.read(floored)
    assert record.target.measured.all()
    assert left_out(record) == []


def test_one_long_run_in_a_month_of_a_coarse_quantity_stays():
    coarse = (HOURS[:720] / 40).round().rename("so2")
    coarse.iloc[300:420] = 1
    assert cgan_jax.read(coarse).target.measured.all()


def test_a_dry_month_is_no_stuck_gauge():
    rain = HOURS.mask(HOURS.index.month == 7, 0.0).rename("rain")
    assert cgan_jax.read(rain).target.measured.all()


@pytest.mark.parametrize(("scale", "code"), [(0.001, 9.999), (0.001, -0.999), (1, 9999), (1, 985), (1000, 999999)])
def test_a_code_is_one_in_any_unit(scale, code):
    coded = HOURS * scale
    coded.iloc[[5, 500]] = code
    assert list(np.flatnonzero(~cgan_jax.read(coded).target.measured)) == [5, 500]


def test_spikes_stay_and_are_named():
    spiked = HOURS.copy()
    spiked.iloc[5] = 3000
    assert "3000 at 2021-01-01 05:00" in dict(describe(cgan_jax.read(spiked).target, DataConfig()))["Spikes"]


@pytest.mark.parametrize("step", ["h", "D"])
def test_short_outages_written_as_zero_are_left_out_and_named(step):
    values = HOURS.resample(step).mean()
    is_out = np.random.default_rng(0).random(len(values)) < 0.1
    channel = read_files(values.mask(is_out, 0), DataConfig(), takes_days=True).record().target
    assert channel.values.mean() == pytest.approx(values[~is_out].mean())
    assert f"of exactly 0, taken for outages: {is_out.sum()}" in left_out(channel)[0]


@pytest.mark.parametrize(
    "values",
    [(HOURS / 7.3 - 3).clip(lower=0), (HOURS / 40).round(), HOURS.mask(HOURS < 20, 0), HOURS - 20],
    ids=["cut off at zero", "coarse", "zero below a detection limit", "noise about zero"],
)
def test_zeros_that_the_air_comes_down_to_stay(values):
    assert (values == 0).sum() > 50
    assert cgan_jax.read(values).target.measured.all()


def test_a_few_stray_hours_of_zero_stay():
    assert cgan_jax.read(HOURS.mask(np.arange(len(HOURS)) % 300 == 0, 0)).target.measured.all()


def test_a_run_below_a_detection_limit_is_no_stuck_analyser_and_counts_as_half_of_it():
    written = HOURS.astype(str).mask(HOURS.index.month == 7, "<5")
    channel = cgan_jax.read(written).target
    assert channel.measured.all()
    assert (channel.values["2021-07"].mean(), channel.origin.detection_limit) == (2.5, 5)
