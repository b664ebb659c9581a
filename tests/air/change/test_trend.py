import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of, weather

from cgan_jax.air.change.slope import Slope, find_steps
from cgan_jax.air.change.trend import trend
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError

HOURS = pd.date_range("2021", "2024-12-31 23:00", freq="h", name="date", unit="s")
DAYS = pd.date_range("2010", "2021-12-31", name="date")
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


def daily(slope):
    years = np.arange(len(DAYS)) / 365.25
    noise = 0.15 * weather(len(DAYS), 0.4, np.random.default_rng(3))
    return pd.Series(30 * (1 + slope / 100) ** years * np.exp(0.3 * np.cos(2 * np.pi * years) + noise), DAYS)


def of_days(means):
    return trend(means.reset_index(name="PM10 (ug/m3)"))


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


def test_days_and_covariates_that_are_missing_are_named():
    found = by_weather(site(-5), ws=WIND[:"2023"], rain=WIND[:"2021-06"])
    assert found.sentence.startswith("From January 2021 to December 2023, NO2 fell by ")
    assert "rain is known on too few" in found.left_out[0]
    assert found.left_out[1] == "Left out, for lacking a covariate: 366 of 1,461 measured days."


@pytest.mark.parametrize(("memory", "years_stray"), [(0.7, 0), (0.2, 0.05)])
def test_nine_intervals_in_ten_hold_the_slope_of_correlated_months_with_gaps(memory, years_stray):
    rng, months = np.random.default_rng(0), pd.period_range("2020-01", periods=60, freq="M")
    held = []
    for _ in range(120):
        logs = 0.1 * weather(90, memory, rng)[30:] + rng.normal(0, years_stray, 5).repeat(12)
        slope = Slope.through(pd.Series(np.exp(logs), months)[rng.random(60) < 0.9])
        held.append(abs(slope.slope) < slope.margin)
    assert 0.85 < np.mean(held) < 0.97


@pytest.mark.parametrize(
    "steps", [{"2018-01": 90}, {"2012-07": -45}, {"2013-01": 80, "2018-01": 60}, {"2017-01": 90, "2020-01": -40}]
)
@pytest.mark.parametrize("slope", [0, -4])
def test_steps_lead_the_answer_and_the_slope_beside_them_is_the_true_one(steps, slope):
    means = daily(slope)
    for month, size in steps.items():
        means[month:] *= 1 + size / 100
    found = of_days(means)
    assert found.steps == pytest.approx(steps, abs=10)
    assert (found.step_date, found.clear) == (next(iter(steps)), False)
    assert found.slope_percent == pytest.approx(slope, abs=0.6)
    assert found.sentence.startswith(f"A step of {found.step_percent:+.0f}% in about ")
    assert found.report.figures[0].png != dataclasses.replace(found, steps={}).report.figures[0].png


def test_a_steady_fall_and_one_that_sets_in_late_have_no_step_and_no_word_of_one():
    for means in daily(-4), daily(0) * 0.9 ** np.maximum(np.arange(len(DAYS)) / 365 - 6, 0):
        found = of_days(means)
        assert (found.step_date, found.step_percent, found.clear) == (None, None, True)
        assert "step" not in found.report.text()


def test_correlated_months_seldom_have_a_step_by_chance():
    rng, months = np.random.default_rng(0), pd.period_range("2020-01", periods=60, freq="M")
    found = [bool(find_steps(pd.Series(np.exp(0.1 * weather(90, 0.3, rng)[30:]), months))) for _ in range(200)]
    assert np.mean(found) < 0.08


def test_marylebone_roads_no2_steps_up_in_2003_and_madrids_mean_has_no_step_up_to_2019(shared):
    found = trend(shared / "stations/openair-marylebone-1998-2005.csv", pollutant="no2", covariates="ws,wd")
    assert found.step_date in ("2003-01", "2003-02")
    assert found.step_percent == pytest.approx(33, abs=5)
    city = trend(shared / "networks/madrid-no2.csv.gz", station="all", pollutant="no2")
    assert (city.mean.step_date, city.mean.slope_percent) == (None, pytest.approx(-3.6, abs=0.4))


@pytest.mark.parametrize(("early", "late"), [(6, 1), (1, 12), (6, 3)])
def test_every_year_counts_when_a_sampler_changes_its_turns(early, late):
    found = of_days(daily(-4)[np.arange(len(DAYS)) % np.where(DAYS.year < 2015, early, late) == 0])
    assert found.years["normalised"].count() == 12
    assert found.months["normalised"].count() == 144
    assert found.low_percent < -4 < found.high_percent < -3


def test_years_whose_days_have_too_few_hours_are_named():
    found = trend(record_of(site(0).where((HOURS.year > 2021) | (HOURS.hour % 3 == 0))))
    assert "Most days of 2021 have under 18 hours, and are left out." in found.report.text()


def test_outages_written_as_zero_are_no_trend_and_are_named():
    is_out = (DAYS.year < 2015) & (np.random.default_rng(1).random(len(DAYS)) < 0.25)
    found = of_days(daily(0).mask(is_out, 0))
    assert found.slope_percent == of_days(daily(0)[~is_out]).slope_percent
    assert f"exactly 0, taken for outages: {is_out.sum()}" in " ".join(found.summary()["notes"])


def test_days_of_zero_are_outages_even_where_single_hours_are_truly_zero():
    hours = (site(0) / 30 * np.random.default_rng(1).exponential(2, len(HOURS))).round()
    is_out = (HOURS.year > 2022) & (HOURS.day % 5 == 0)
    found = trend(record_of(hours.mask(is_out, 0)))
    assert found.slope_percent == trend(record_of(hours.mask(is_out))).slope_percent
    assert "days of exactly 0, taken for outages: 2023-01-05" in found.left_out[0]


@pytest.mark.parametrize(("level", "slope", "limits"), [(1.5, 0, (5, 1)), (3, 0, (1, 4)), (8, -5, (5, 1))])
def test_a_new_detection_limit_is_no_trend_and_a_true_fall_through_it_is_found(level, slope, limits):
    means, limit = (daily(slope) * level / 30).round(1), pd.Series(np.where(DAYS.year < 2016, *limits), DAYS)
    found = of_days(means.astype(str).where(means >= limit, "<" + limit.astype(str)))
    assert (found.direction, found.step_date) == ("fall" if slope else "", None)
    assert f"highest detection limit, {max(limits)}," in found.left_out[0]


def test_a_constant_record_has_no_trend_and_no_step():
    found = trend(record_of(pd.Series(20.1, HOURS)))
    assert (found.clear, found.step_date, found.slope_percent) == (False, None, pytest.approx(0, abs=1e-6))


def test_months_below_zero_have_no_trend_in_per_cent():
    with pytest.raises(UserError, match="12 months have no mean above zero"):
        trend(record_of(site(0).mask(HOURS.year == 2024, -0.1)))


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


@pytest.mark.parametrize("last", ["2022-12", "2023-01"])
def test_stations_that_share_too_little_time_have_their_own_trends_and_no_mean(last, tmp_path):
    hours = site(-10, wind=pd.Series(1, HOURS))
    old, new = channel_of(3 * hours[:last], station="old"), channel_of(hours["2023":], station="new")
    found = trend(Record.of(old, new))
    assert [each.slope_percent for each in found.stations.values()] == pytest.approx([-10, -10], abs=2)
    assert found.mean is None
    assert found.sentence.startswith("The stations have no mean series.")
    found.write(tmp_path)
    assert json.loads((tmp_path / "trend.json").read_text())[-1]["slope_percent"] is None


@pytest.mark.parametrize("is_edited", [False, True])
def test_one_station_takes_away_an_earlier_networks_table_unless_the_user_changed_it(is_edited, tmp_path):
    found = trend(Record.of(channel_of(site(0), station="a"), channel_of(site(-4), station="b")))
    found.write(tmp_path)
    if is_edited:
        (tmp_path / "trend-stations.csv").write_text("mine")
    found.stations["a"].write(tmp_path)
    assert (tmp_path / "trend-stations.csv").exists() == is_edited


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_command_reads_a_sampler_that_runs_every_third_day(tmp_path, output):
    days = hourly(1461, trend=-0.1).resample("D").mean()[::3].rename("pm10")
    days.to_csv(tmp_path / "days.csv", date_format="%Y-%m-%d")
    line = "trend", tmp_path / "days.csv", "--pollutant=pm10", "--unit=ug/m3", f"--out={tmp_path}"
    summary = json.loads(output(*line, "--json"))
    assert summary["low_percent"] < -9.5 < summary["high_percent"] < 0
    assert "limits" not in summary
    assert f"<p>{summary['sentence']}</p>" in (tmp_path / "trend.html").read_text("utf-8")
    assert len(pd.read_csv(tmp_path / "trend-months.csv")) == 48
