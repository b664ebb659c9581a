import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgan_jax.air.limits.limits import Limit, built_in_limits, highest_8h_means, known_limits
from cgan_jax.errors import UserError


def test_values_are_rounded_last_and_must_be_strictly_greater():
    day = np.array([[200, 200.4, 200.5, 201] + [0] * 20])
    assert Limit.parse("hour:200:18").statistic(day) == 2
    assert Limit.parse("hour:200.0").statistic(day) == 3
    assert Limit.parse("day:50").statistic(np.array([[50.5] * 13 + [50.4] * 11])) == 0  # rounding hours first gives 1


def test_a_daily_mean_needs_eighteen_hours():
    days = np.full((2, 24), 99.0)
    days[0, 18:] = days[1, 17:] = np.nan
    assert Limit.parse("day:50").statistic(days) == 1


def test_an_8_hour_mean_belongs_to_the_day_on_which_it_ends():
    hours = np.zeros(72)
    hours[17:25] = 160  # from 17:00 to 01:00
    assert highest_8h_means(hours.reshape(3, 24)).tolist() == [140, 160, 0]


@given(st.integers(0, 1000), st.sampled_from([0, 0.1, 0.25]))
def test_8_hour_means_need_6_hours_and_a_day_needs_18_of_them(seed, missing):
    rng = np.random.default_rng(seed)
    hours = pd.Series(rng.gamma(3, 30, 480), pd.date_range("2020", periods=480, freq="h"))
    hours[rng.random(480) < missing] = np.nan
    means = hours.rolling(8, min_periods=6).mean().resample("D")
    expected = means.max().where(means.count() >= 18)
    np.testing.assert_allclose(highest_8h_means(hours.to_numpy().reshape(-1, 24)), expected)


def test_carbon_monoxide_is_rounded_in_milligrams():
    limit = known_limits("CO")[0]
    assert [limit.statistic(np.full((1, 24), micrograms)) for micrograms in (10_400.0, 10_500.0)] == [0, 1]


@pytest.mark.parametrize(
    ("text", "wording"),
    [
        ("Day: 50 :18", "18 days a year with a daily mean above 50 µg/m³"),
        ("hour,200,1", "1 hour a year above 200 µg/m³"),
        ("pm25:year:9.0:0:3", "a yearly mean of 9.0 µg/m³, averaged over 3 years"),
        ("co:8h:10mg/m3", "no days a year with an 8-hour mean above 10 mg/m³"),
    ],
)
def test_a_limit_is_read_from_text_and_put_in_words(text, wording):
    assert Limit.parse(text).wording == wording


@pytest.mark.parametrize("text", ["week:5", "day", "day:-1", "day:50kg", "year:3,4", "day:50:365", "day:50:1:9"])
def test_a_limit_that_is_malformed_or_cannot_be_broken_is_refused(text):
    with pytest.raises(UserError, match=text):
        Limit.parse(text)


def test_the_directive_of_2008_is_complete_and_every_limit_has_its_source():
    old = {f"{each.pollutant} {each}" for each in built_in_limits() if each.standard == "EU 2008/50"}
    assert old >= {
        "SO2 hour 350 (24)",
        "SO2 day 125 (3)",
        "benzene year 5",
        "CO 8h 10 mg/m³ (0)",
        "O3 8h 120 (25, 3 years)",
    }
    assert all(each.source for each in built_in_limits())
