"""Wind, airport reports and the conventions of weather services."""

import json

import numpy as np
import pandas as pd
import pytest
from air.readers.tables import CLEAN, HOUR, HOURS, lines

from cgan_jax.errors import UserError

MINUTE = HOUR / 60


def half_hours(header, first, second):
    return lines(f"date,no2,{header}", lambda t, v: f"{t},{v},{first}\n{t + HOUR / 2},{v},{second}")


@pytest.mark.parametrize("covariates", ["ws,wd", "wd"])
def test_directions_are_weighted_by_speed_whether_or_not_it_is_asked_for(read, covariates):
    found = read(half_hours("ws,wd", "3,90", "4,180"), covariates=covariates).covariates.values
    np.testing.assert_allclose(found["wd"], np.degrees(np.arctan2(3, -4)))
    assert list(found) == covariates.split(",")


def test_an_airport_archives_direction_is_an_angle(read):
    found = read(half_hours("sknt,drct", "3,90", "4,180"), covariates="drct").covariates.values
    np.testing.assert_allclose(found, np.degrees(np.arctan2(3, -4)))


def test_a_direction_takes_the_speed_at_its_own_height(read):
    text = half_hours("wind_speed_10m,wind_speed_100m,wind_direction_100m", "9,0,0", "1,5,200")
    np.testing.assert_allclose(read(text, covariates="wind_direction_100m").covariates.values, 200)


def test_calms_do_not_turn_a_south_wind_and_a_calm_hour_has_no_direction(read):
    def rows(time, value):
        last = "0,0" if time.hour == 3 else "0.5,175"
        return "\n".join(f"{time + 20 * n * MINUTE},{value},{wind}" for n, wind in enumerate(["0,0", "0,0", last]))

    covariates = read(lines("date,no2,ws,wd", rows), covariates="ws,wd").covariates
    np.testing.assert_allclose(covariates.values["wd"], np.where(HOURS.index.hour == 3, np.nan, 175))
    assert "Left out of wd, calm hours, which have no direction: 20." in covariates.notes


@pytest.mark.parametrize("covariates", ["ws,wd", "wd"])
def test_an_hourly_calm_is_not_shown_as_north(output, saved_as, covariates):
    text = lines("date,no2,ws,wd", lambda t, v: f"{t},{v},{'2,180' if t.hour else '0,0'}")
    shown = json.loads(output("inspect", saved_as(text), f"--covariates={covariates}", "--json"))["covariates"]["wd"]
    assert (shown["min"], shown["valid_hours"]) == (180, 460)


def test_hourly_wind_with_its_speed_is_stored_as_written_so_that_a_workdir_trains_on(read):
    text = lines("date,no2,ws,wd", lambda t, v: f"{t},{v},{'2,180' if t.hour else '0,0'}")
    assert read(text, covariates="ws,wd").covariates.values["wd"].notna().all()


def test_a_missing_speed_does_not_weigh(read):
    text = lines("date,no2,ws,wd", lambda t, v: f"{t},{v},{-999 if t.hour else ''},80\n{t + HOUR / 2},{v},2,100")
    np.testing.assert_allclose(read(text, covariates="wd").covariates.values["wd"], 90)


@pytest.mark.parametrize("sectors", [16, 37])
def test_directions_that_number_sectors_are_not_taken_for_degrees(read, sectors):
    text = lines("date,no2,wd", lambda t, v: f"{t},{v},{(24 * t.day + t.hour) % sectors}")
    with pytest.raises(UserError, match=f"up to only {sectors - 1}.*Convert"):
        read(text, covariates="wd")
    assert read(text.replace("wd", "wd (°)"), covariates="wd").covariates.values["wd"].max() == sectors - 1


def airport(time, _):
    special = f"{time + 20 * MINUTE},10,0.1,350\n" if time.hour % 4 == 0 else ""
    return f"{special}{time + 53 * MINUTE},14,0.3,30"


def test_an_airports_special_reports_join_their_hour_but_not_its_rain(read, saved_as):
    weather = saved_as(lines("date,temp,precip,wd (°)", airport), "airport")
    found = read(CLEAN, covariates="temp,precip,wd", covariate_file=weather).covariates
    special = HOURS.index.hour % 4 == 0
    expected = {"temp": np.where(special, 12.0, 14), "precip": 0.3, "wd": np.where(special, 10.0, 30)}
    pd.testing.assert_frame_equal(found.values, pd.DataFrame(expected, HOURS.index))
    assert any("120 hours have special reports" in note for note in found.notes)


@pytest.mark.parametrize(
    "text",
    [lines("date,no2,a,b", airport), lines("date,temp", lambda t, v: f"{t + (-1) ** t.hour * MINUTE / 30},{v}")],
    ids=["a pollutant's hourly means", "a clock that jitters"],
)
def test_other_readings_that_share_an_hour_still_conflict(read, text):
    with pytest.raises(UserError, match="conflicting values"):
        read(text)


def test_open_meteos_rain_fell_in_the_hour_before_its_stamp(read, saved_as):
    table = lines("time,temperature_2m (°C),rain (mm)", lambda t, v: f"{t:%Y-%m-%dT%H:%M},{v},{v}")
    weather = saved_as(f"latitude,longitude,utc_offset_seconds,timezone\n40.7,-74,0,GMT\n\n{table}", "weather")
    found = read(CLEAN, covariates="temperature_2m,rain", covariate_file=weather, clock="UTC").covariates.values
    assert found["temperature_2m"].dropna().equals(HOURS)
    assert found["rain"].dropna().equals(HOURS.shift(-1, freq="h"))


def test_a_declared_clock_overrules_a_title_and_says_so(read):
    record = read("All times are UTC+2\n" + CLEAN, clock="UTC")
    assert record.clock == "UTC"
    assert any("UTC+02:00" in note for note in record.origin.notes)


@pytest.mark.parametrize(
    ("header", "row", "moved", "unmoved"),
    [
        ("STATIONS_ID;MESS_DATUM;{}", "1;{:%Y%m%d%H};{}", ["R1", "SD_SO", "F", "D"], ["TT_TU", "P"]),
        ("valid_time;latitude;longitude;{}", "{};48;11;{}", ["tp", "strd", "sshf", "e", "avg_tprate"], ["t2m", "sp"]),
    ],
    ids=["DWD", "ERA5"],
)
def test_sums_and_means_of_the_hour_before_their_stamp_are_moved_there(read, saved_as, header, row, moved, unmoved):
    for name in moved + unmoved:
        weather = saved_as(lines(header.format(name), row.format), "weather")
        found = read(CLEAN, covariates=name, covariate_file=weather, clock="UTC").covariates.values[name].dropna()
        assert found.equals(HOURS.shift(-(name in moved), freq="h")), name


def test_a_wind_that_is_the_record_itself_stays_as_written_and_says_so(read):
    text = lines("STATIONS_ID;MESS_DATUM;F", lambda t, v: f"1;{t:%Y%m%d%H};{v}")
    assert read(text, pollutant="F").to_series().tolist() == HOURS.tolist()
    assert "give `stamp='end'`" in read(text, pollutant="F").notes[0]
    assert read(text, pollutant="F", stamp="end").to_series().first_valid_index() == HOURS.index[0] - HOUR
