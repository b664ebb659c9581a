import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly

import cgan_jax
from cgan_jax.air.limits.counting import assess_channel
from cgan_jax.air.limits.limits import Limit, known_limits


def steady(days, level=10.0):
    return 0 * hourly(days) + level


def judged(hours, limit, columns=("value", "outcome"), pollutant="NO2", unit="ug/m3"):
    table = assess_channel(channel_of(hours, unit, pollutant).fill_gaps(2), [Limit.parse(limit)], 1)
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
    assert judged(hours, "year:40", ["outcome"], "temperature", "°C") == [("incomplete",)]


def test_a_year_with_enough_hours_but_too_few_daily_means_meets_no_daily_limit():
    hours = steady(365)
    hours[(hours.index.day % 3 == 0) & (hours.index.hour < 7)] = np.nan
    assert judged(hours, "year:40", ["outcome"]) == [("met",)]
    assert judged(hours, "day:50:18", ["outcome"]) == [("incomplete",)]


def without(*gaps, hours_of_day=range(24)):
    hours = ozone(0)
    for first, last in gaps:
        hours[hours.index.isin(hours[f"2021-{first}" : f"2021-{last}"].index) & hours.index.hour.isin(hours_of_day)] = (
            None
        )
    return hours


@pytest.mark.parametrize(
    ("hours", "valid_for"),
    [
        (without(("07-01", "07-15")), "2008 2030 WHO own"),
        (without(("07-01", "07-20")), "2030 WHO own"),  # 89% of the summer
        (without(("07-05", "08-20")), "WHO own"),  # 74% of the summer, and 87% of the year
        (without(("06-01", "06-05"), ("07-01", "07-05")), "2030 WHO own"),  # two months under 27 days
        (without(("06-01", "07-31"), hours_of_day=[8, 19]), "2030 WHO own"),  # two with 83% of the daytime
        (without(("06-01", "07-31"), hours_of_day=[7, 20]), "2008 2030 WHO own"),
        (without(("01-01", "02-20")), "WHO own"),  # 72% of the winter
        (without(("01-01", "02-13"), ("07-01", "07-15")), "2008"),  # 76% and 92%, but 84% of the year
    ],
)
def test_each_ozone_limit_has_its_own_rule_for_a_valid_year(hours, valid_for):
    limits = [*known_limits("O3"), Limit.parse("o3:8h:120:25:3")]
    outcomes = assess_channel(channel_of(hours, pollutant="O3"), limits, 1)["outcome"]
    assert list(outcomes) == ["met" if name in valid_for else "incomplete" for name in ("2008", "2030", "WHO", "own")]


def test_a_three_year_limit_is_judged_on_the_average_and_shows_the_year_itself():
    assert judged(ozone(10, 36, 30, 11), "8h:120:25:3", ["value", "judged", "years_judged", "outcome"]) == [
        (10, 10, 1, "met"),
        (36, 23, 2, "met"),
        (30, pytest.approx(25.33, abs=0.01), 3, "met"),
        (11, pytest.approx(25.67, abs=0.01), 3, "breach"),
    ]


@pytest.mark.parametrize(
    ("counts", "half_year", "expected"),
    [
        ((35, 20), "2021", [(0, "incomplete"), (1, "met")]),
        ((20, 35), "2022", [(1, "met"), (0, "incomplete")]),
        ((40, 0), "2022", [(1, "breach"), (1, "breach")]),
        ((0, 30, 30), "2021", [(0, "incomplete"), (1, "breach"), (2, "breach")]),
    ],
)
def test_an_average_of_years_takes_in_valid_years_only(counts, half_year, expected):
    hours = ozone(*counts)
    hours[f"{half_year}-07" : f"{half_year}-12"] = np.nan
    assert judged(hours, "8h:120:25:3", ["years_judged", "outcome"]) == expected


def test_a_record_that_starts_late_in_the_year_keeps_its_months():
    hours = ozone(0)["2021-02-10":]  # 78% of the winter
    assert assess_channel(channel_of(hours, pollutant="O3"), known_limits("O3")[:1], 1)["outcome"].tolist() == ["met"]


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
    row = assess_channel(record.target, known_limits("NO2"), 1.9125).iloc[0]
    assert (row["value"], row["allowed"], row["complete"], row["outcome"]) == (323, 18, False, "breach")
