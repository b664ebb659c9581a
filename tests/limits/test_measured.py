import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of

import cgan_jax
from cgan_jax.limits.limits import Limit, known_limits
from cgan_jax.limits.measured import assess_record


def steady(days, level=10.0):
    return 0 * hourly(days) + level


def judged(hours, limit, columns=("value", "outcome"), pollutant="NO2"):
    table = assess_record(record_of(hours, pollutant=pollutant).fill_gaps(2), [Limit.parse(limit)], 1)
    return list(table[list(columns)].itertuples(index=False, name=None))


def ozone(*counts):
    """A year from 2021 on for each count of May and June afternoons at 150."""
    hours = steady(365 * len(counts), 50.0)
    for year, count in enumerate(counts, 2021):
        for day in pd.date_range(f"{year}-05-01", periods=count):
            hours[day + pd.Timedelta(hours=10) : day + pd.Timedelta(hours=17)] = 150
    return hours


def test_real_years_count_measured_hours_and_an_incomplete_one_never_complies():
    hours = steady(1095)
    hours["2021-01-01 01:00":"2021-01-01 05:00"] = [300, np.nan, 300, 300, 10]
    hours["2022-01-01 01:00":"2022-01-01 04:00"] = 300
    hours["2023-11":] = np.nan
    assert judged(hours, "hour:200:3") == [(3, "met"), (4, "breach"), (0, "incomplete")]


@pytest.mark.parametrize(("limit", "count"), [("hour:200:{}", 96), ("day:50:{}", 4), ("8h:200:{}", 4)])
def test_a_count_that_is_already_over_is_a_breach(limit, count):
    hours = steady(30)
    hours["2021-01-10":"2021-01-13"] = 210
    assert judged(hours, limit.format(count - 1)) == [(count, "breach")]
    assert judged(hours, limit.format(count)) == [(count, "incomplete")]


def test_a_mean_that_no_missing_hours_could_bring_down_is_a_breach():
    assert judged(steady(146, 110.0), "year:40", ["value", "outcome", "reduction_percent"]) == [(110, "breach", 8)]
    assert judged(steady(146, 100.0), "year:40") == [(100, "incomplete")]


def test_missing_hours_can_bring_down_the_mean_of_what_may_be_negative():
    hours = steady(146, 120.0)
    hours.iloc[::20] = -1
    assert judged(hours, "year:40", ["outcome"], pollutant="temperature") == [("incomplete",)]


def test_a_year_with_enough_hours_but_too_few_daily_means_meets_no_daily_limit():
    hours = steady(365)
    hours[(hours.index.day % 3 == 0) & (hours.index.hour < 7)] = np.nan
    assert judged(hours, "year:40", ["outcome"]) == [("met",)]
    assert judged(hours, "day:50:18", ["outcome"]) == [("incomplete",)]


def test_ozone_without_its_summer_is_not_met():
    for gap, outcome in ((slice("2021-07-05", "2021-08-20"), "incomplete"), (slice("2021-01-05", "2021-02-20"), "met")):
        hours = ozone(0)
        hours[gap] = np.nan
        assert judged(hours, "o3:8h:120:25:3", ["outcome"], "O3") == [(outcome,)]


def test_a_three_year_limit_is_judged_on_the_average_and_shows_the_year_itself():
    assert judged(ozone(10, 36, 30, 11), "8h:120:25:3", ["value", "judged", "years_judged", "outcome"]) == [
        (10, 10, 1, "met"),
        (36, 23, 2, "met"),
        (30, pytest.approx(25.33, abs=0.01), 3, "met"),
        (11, pytest.approx(25.67, abs=0.01), 3, "breach"),
    ]


@pytest.mark.parametrize(("counts", "average"), [((0, 30, 30), 30), ((60, 20, 10), 30)])
def test_an_incomplete_year_can_only_make_the_average_worse(counts, average):
    hours = ozone(*counts)
    hours["2021-07":"2021-12"] = np.nan
    assert judged(hours, "8h:120:25:3", ["judged", "outcome"])[-1] == (average, "breach")


def test_new_years_first_8_hour_means_begin_the_evening_before():
    hours = steady(730, 0.0)
    hours["2021-12-31 17:00":"2022-01-01 00:00"] = 125
    assert judged(hours, "8h:120:0") == [(0, "met"), (1, "breach")]


@pytest.mark.parametrize("limit", ["hour:100:18", "day:50:18", "8h:70:25:3", "year:20", "year:20:0:3"])
def test_the_cut_is_the_least_that_would_have_met_the_limit(limit):
    hours = hourly(1095)
    [cut] = judged(hours, limit, ["reduction_percent"])[-1]
    outcomes = [judged(hours * (1 - percent / 100), limit, ["outcome"])[-1] for percent in (cut, cut - 1)]
    assert outcomes == [("met",), ("breach",)]


def test_marylebones_unfinished_2005_is_a_breach(shared):
    record = cgan_jax.read(shared / "stations/openair-marylebone-1998-2005.csv", pollutant="no2", start="2005")
    row = assess_record(record, known_limits("NO2"), 1.9125).iloc[0]
    assert (row["value"], row["allowed"], row["complete"], row["outcome"]) == (323, 18, False, "breach")
