import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of, weather

from cgan_jax.air.change.slope import Slope
from cgan_jax.air.change.trend import trend
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError

HOURS = pd.date_range("2021", "2024-12-31 23:00", freq="h", name="date", unit="s")
YEARS = np.arange(len(HOURS)) / 8766
RNG = np.random.default_rng(0)
WIND = pd.Series(3 * np.exp(0.5 * weather(len(HOURS), 0.98, RNG)), HOURS)
SEASONS = 1 + 0.3 * np.cos(2 * np.pi * YEARS)
NOISE = np.exp(0.1 * weather(len(HOURS), 0.9, RNG))


def site(slope, wind=WIND):
    return 60 * (1 + slope / 100) ** YEARS * SEASONS * NOISE * wind**-0.6


def by_weather(hours, **columns):
    covariates = Record.of_covariates(pd.DataFrame(columns), dict.fromkeys(columns), speed="ws")
    return trend(Record.of(channel_of(hours), covariates=covariates))


@pytest.mark.parametrize("slope", [-8, 0, 3])
def test_a_planted_slope_comes_back_and_the_months_have_lost_their_seasons_and_weather(slope):
    found = by_weather(site(slope), ws=WIND)
    assert found.slope_percent == pytest.approx(slope, abs=0.5)
    assert found.clear == (slope != 0)
    level = found.months["normalised"] / (1 + slope / 100) ** (np.arange(48) / 12)
    assert level.std() / level.mean() < 0.03
    assert found.months["normalised"].mean() == pytest.approx(site(slope).mean(), rel=0.02)


def test_without_covariates_the_interval_is_wider_and_the_answer_says_why():
    alone, given = trend(record_of(site(-5))), by_weather(site(-5), ws=WIND)
    assert alone.low_percent < -5 < alone.high_percent
    assert alone.high_percent - alone.low_percent > 3 * (given.high_percent - given.low_percent)
    assert "with only the seasons taken out" in alone.sentence
    assert given.seasonal_slope_percent == pytest.approx(alone.slope_percent, abs=0.05)


def test_years_that_grow_windier_are_no_trend():
    wind = WIND * 1.25**YEARS
    found = by_weather(site(0, wind), ws=wind)
    assert found.seasonal_slope_percent < -10
    assert found.slope_percent == pytest.approx(0, abs=1)
    assert "ws drifts steadily" in " ".join(found.caveats)


def test_a_new_anemometer_is_no_trend():
    found = by_weather(site(0), ws=WIND.mask(HOURS >= "2023", 1.8 * WIND))
    assert (found.names, found.slope_percent) == ([], trend(record_of(site(0))).slope_percent)
    assert "ws shifts to another level in about" in " ".join(found.caveats)


@pytest.mark.parametrize("gain", [0.9, 1.1])
def test_nor_is_one_that_differs_too_little_to_be_found(gain):
    found = by_weather(site(0), ws=WIND.mask(HOURS >= "2023", gain * WIND))
    assert found.names == ["ws"]
    assert abs(found.slope_percent) < 0.5  # taken for weather, it would make about 2% a year
    assert not found.clear


def test_days_and_covariates_that_are_missing_are_named():
    found = by_weather(site(-5), ws=WIND[:"2023"], rain=WIND[:"2021-06"])
    assert found.sentence.startswith("From January 2021 to December 2023, NO2 fell by ")
    assert "rain is known on too few" in found.left_out[0]
    assert "lack a covariate are left out: 26%" in found.left_out[1]


@pytest.mark.parametrize(("memory", "years_stray"), [(0.7, 0), (0.2, 0.05)])
def test_nine_intervals_in_ten_hold_the_slope_of_correlated_months_with_gaps(memory, years_stray):
    rng, months = np.random.default_rng(0), pd.period_range("2020-01", periods=60, freq="M")
    held = []
    for _ in range(120):
        logs = 0.1 * weather(90, memory, rng)[30:] + rng.normal(0, years_stray, 5).repeat(12)
        slope = Slope.through(pd.Series(np.exp(logs), months)[rng.random(60) < 0.9])
        held.append(abs(slope.slope) < slope.margin)
    assert 0.85 < np.mean(held) < 0.97


def test_the_needed_fall_would_just_meet_each_limit_in_2030():
    steady = pd.Series(np.repeat(np.random.default_rng(0).lognormal(3.6, 0.3, len(HOURS) // 24), 24), HOURS)
    found = trend(record_of(steady), limits="day:60:10")
    rows = found.limits.set_index("limit")["needed_fall_percent"]
    latest = steady["2024"].resample("D").mean()
    assert latest.mean() * (1 - rows["EU from 2030: year 20"] / 100) ** 6 == pytest.approx(20, rel=0.01)
    assert (latest * (1 - rows.iloc[0] / 100) ** 6).nlargest(11).min() == pytest.approx(60, rel=0.01)
    assert rows["EU 2008/50: year 40"] == 0
    assert "(10 days a year with a daily mean above 60 µg/m³) in 2030 takes a fall" in found.outlook
    assert "no forecast" in found.outlook
    assert "no clear trend was observed" in found.outlook


def test_a_trend_stands_without_the_default_limits_but_not_without_those_asked_for():
    assert "unit of NO2 is unknown" in " ".join(trend(record_of(site(0), unit=None)).summary()["notes"])
    with pytest.raises(UserError, match="unit of NO2 is unknown"):
        trend(record_of(site(0), unit=None), limits="year:30")


def test_under_two_years_are_refused():
    with pytest.raises(UserError, match=r"Only 23 months .* two years or more"):
        trend(record_of(site(0)[:"2022-11"]))


def test_stations_that_open_and_close_do_not_make_a_trend_of_the_mean():
    hours = {
        "park": site(-4),
        "road": 3 * site(-4)[:"2023-06"],
        "new": 0.5 * site(-4)["2022":],
        "brief": site(0)[:2400],
    }
    channels = [dataclasses.replace(channel_of(each), station=name) for name, each in hours.items()]
    found = trend(Record.of(*channels))
    assert found.mean.slope_percent == pytest.approx(found.stations["park"].slope_percent, abs=0.3)
    assert found.mean.months["measured"].mean() == pytest.approx(1.5 * site(-4).mean(), rel=0.01)
    assert list(found.skipped) == ["brief"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_command_reads_a_sampler_that_runs_every_third_day(tmp_path, output):
    days = hourly(1461, trend=-0.1).resample("D").mean()[::3].rename("pm10")
    days.to_csv(tmp_path / "days.csv", date_format="%Y-%m-%d")
    line = "trend", tmp_path / "days.csv", "--pollutant=pm10", "--unit=ug/m3", f"--out={tmp_path}"
    summary = json.loads(output(*line, "--json"))
    assert summary["low_percent"] < -9.5 < summary["high_percent"] < 0
    assert {row["period"] for row in summary["limits"]} == {"year"}
    assert f"<h1>{summary['sentence']}</h1>" in (tmp_path / "trend.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "trend-months.csv")) == 48
