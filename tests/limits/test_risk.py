import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stations import hourly, record_of

import cgan_jax
from cgan_jax.errors import UserError
from cgan_jax.limits import risk
from cgan_jax.limits.limits import Limit


def test_values_are_rounded_last_and_must_be_strictly_greater():
    day = np.array([[200, 200.4, 200.5, 201] + [0] * 20])
    assert Limit.parse("hour:200:18").statistic(day) == 2
    assert Limit.parse("hour:200.0").statistic(day) == 3
    assert Limit.parse("day:50").statistic(np.array([[50.5] * 13 + [50.4] * 11])) == 0  # rounding hours first gives 1


def test_a_daily_mean_needs_eighteen_hours():
    days = np.full((2, 24), 99.0)
    days[0, 18:] = days[1, 17:] = np.nan
    assert Limit.parse("day:50").statistic(days) == 1


def test_real_years_count_measured_hours_and_an_incomplete_one_never_complies():
    hours = 0 * hourly(1095) + 10
    hours["2021-01-01 01:00":"2021-01-01 05:00"] = [300, np.nan, 300, 300, 10]
    hours["2022-01-01 01:00":"2022-01-01 04:00"] = 300
    hours["2023-11":] = np.nan
    table = risk.assess_record(record_of(hours).fill_gaps(2), [Limit.parse("hour:200:3")], 1)
    assert list(zip(table["value"], table["outcome"], strict=True)) == [(3, "met"), (4, "breach"), (0, "incomplete")]


def test_madrids_real_years(shared):
    record = cgan_jax.read(shared / "madrid/record", station=4)
    table = risk.assess_record(record, risk.limits_for("NO2", []), 1).groupby("limit")
    assert list(table.get_group("EU 2008/50: hour 200 (18)")["value"]) == [12, 6, 7, 2, 1]
    assert list(table.get_group("EU 2008/50: year 40")["outcome"]) == ["breach"] * 4 + ["met"]


@given(st.integers(0, 1000), st.sampled_from(["hour:200:3", "day:50:18", "year:20"]))
def test_the_stated_cut_is_the_least_that_meets_the_limit_nine_years_in_ten(seed, text):
    years = np.random.default_rng(seed).lognormal(4, 0.6, (20, 60, 24)) * np.linspace(0.8, 1.2, 20)[:, None, None]
    cut = risk.assess_members(years, [Limit.parse(text)], 1)[0]["reduction_percent"][0]
    met, short = (
        risk.assess_members(years, [Limit.parse(text)], 1 - p / 100)[0]["breaches"][0] for p in (cut, cut - 1)
    )
    assert met <= 2 < short


def test_no_certainty_is_printed():
    words = [risk.chance_in_words(count, 1000) for count in (0, 1, 500, 999, 1000)]
    assert words == ["none of 1000", "1 of 1000", "500 of 1000 (50%)", "999 of 1000", "all of 1000"]


def test_units_are_converted_or_asked_for():
    hours = pd.Series([1.0])
    assert risk.conversion(record_of(hours, "ppm"), None) == (1912.5, "ug/m3")
    assert risk.conversion(record_of(hours, None), "PPB") == (1.9125, "ug/m3")
    for record, declared in (
        (record_of(hours, None), None),
        (record_of(hours), "ppb"),
        (record_of(hours, "ppb", "PM10"), None),
    ):
        with pytest.raises(UserError, match="--unit"):
            risk.conversion(record, declared)
