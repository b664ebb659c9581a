"""Several pollutants, and covariates from the record's files or another."""

import json

import numpy as np
import pandas as pd
import pytest
from air.readers.tables import CLEAN, HOUR, HOURS, lines

import cgan_jax
from cgan_jax.air.readers.covariates import read_covariates
from cgan_jax.air.readers.reading import read_files
from cgan_jax.config import Config, DataConfig
from cgan_jax.errors import UserError

WIDE = lines(
    "date,NO2 (ppb),CO (mg/m3),Temp (°C),wind,rain",
    lambda t, v: f"{t},{'' if t.day == 2 else v},{v / 100},{-v / 10},{['N', 'SSW'][t.hour % 2]},0",
)
TEMPERATURE = lines("time,temp (°C)", lambda t, v: f"{t},{v}")
IN_UTC = TEMPERATURE.replace("time", "time (UTC)")


def test_each_pollutant_has_its_own_unit_and_gaps(read):
    no2, co = read(WIDE, pollutant=["no2", "co"]).records
    assert [(r.pollutant, r.unit, r.target.measured.sum()) for r in (no2, co)] == [
        ("NO2", "ppb", 456),
        ("CO", "mg/m3", 480),
    ]


def test_pollutants_may_lie_in_several_files(saved_as):
    ozone = lines("date,o3", lambda t, v: f"{t + 24 * HOUR},{v}")
    frame = cgan_jax.read(
        [saved_as(CLEAN, "park-no2.csv"), saved_as(ozone, "park-o3.csv")], pollutant="o3,no2"
    ).to_frame()
    assert (list(frame), len(frame), len(frame.dropna())) == (["o3", "no2"], 21 * 24, 19 * 24)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"pollutant": "no2,o3"}, "no o3"),
        ({"pollutant": "no2,co,nitrogen dioxide"}, "NO2 twice"),
        ({"pollutant": ",".join(f"p{n}" for n in range(13))}, "up to 12"),
        ({"covariates": "temp,snow"}, "no snow.*Temp"),
        ({"covariates": "no2"}, "its own covariate"),
        ({"covariate_file": "weather.csv"}, "Name the columns"),
    ],
)
def test_names_that_cannot_be_had_are_refused(read, flags, cause):
    with pytest.raises(UserError, match=cause):
        read(WIDE, **flags)


def test_covariates_keep_negatives_dry_weeks_and_hours_without_the_pollutant(read):
    covariates = read(WIDE, covariates="temp,wind,rain").covariates
    expected = pd.DataFrame({"temp": -HOURS / 10, "wind": HOURS.index.hour % 2 * 202.5, "rain": 0.0})
    pd.testing.assert_frame_equal(covariates.values, expected)
    assert (covariates.units["temp"], covariates.angles) == ("°C", ["wind"])


def test_directions_are_averaged_as_vectors(read):
    text = lines("date,no2,wd,ws", lambda t, v: f"{t},{v},350,1.5\n{t + HOUR / 2},{v},30,1.5")
    covariates = read(text, covariates="ws,wd").covariates
    np.testing.assert_allclose(covariates.values, [[1.5, 10]] * len(HOURS))
    assert (covariates.angles, covariates.speed) == (["wd"], "ws")


@pytest.mark.parametrize(
    ("record", "weather", "clock", "shift"),
    [
        (CLEAN, TEMPERATURE, None, 0),
        (CLEAN, IN_UTC, "UTC+2", 2),
        (CLEAN.replace("date", "date (UTC+1)"), IN_UTC, None, 1),
        (CLEAN.replace("date", "date (UTC+1)"), TEMPERATURE, "UTC", 1),
        ("MEZ\n" + CLEAN, TEMPERATURE, "UTC", 1),
        (CLEAN, "latitude,utc_offset_seconds,timezone\n40.7,-14400,America/New_York\n\n" + TEMPERATURE, "UTC-5", -1),
    ],
    ids=["neither", "the record's declared", "both", "the weather's declared", "beside an implied one", "Open-Meteo"],
)
def test_a_file_of_covariates_is_brought_to_the_records_clock(read, saved_as, record, weather, clock, shift):
    data = read(record, covariates="temp", covariate_file=saved_as(weather, "weather"), clock=clock, end="2021-03-05")
    assert data.covariates.values["temp"].dropna().equals(HOURS.shift(shift, freq="h"))
    assert data.records[0].to_series().equals(HOURS[:120])
    assert any("as written" in note for note in data.covariates.notes) == (shift == 0)


@pytest.mark.parametrize(
    ("record", "weather"),
    [(CLEAN, IN_UTC), (CLEAN.replace("date", "date (UTC)"), TEMPERATURE)],
    ids=["record", "weather"],
)
def test_with_one_clock_unknown_it_is_asked_for(read, saved_as, record, weather):
    with pytest.raises(UserError, match=r"Declare.*clock="):
        read(record, covariates="temp", covariate_file=saved_as(weather, "weather"))


def test_where_picks_a_city_and_leaves_the_record_alone(read, saved_as):
    weather = saved_as(lines("date,city_name,temp", lambda t, v: f"{t},Bilbao,1\n{t}, Madrid,{v}"), "weather")
    with pytest.raises(UserError, match="where='city_name=Bilbao'"):
        read(CLEAN, covariates="temp", covariate_file=weather)
    data = read(CLEAN, covariates="temp", covariate_file=weather, where="city_name=madrid")
    assert data.covariates.values["temp"].equals(HOURS)


def test_a_scenario_must_be_in_the_trainings_units(read, saved_as):
    data = read(WIDE, covariates="temp")
    arguments = data.covariates, data.targets[0], DataConfig(covariates="temp", end="2021-03-02")
    assert read_covariates(HOURS.rename("TEMP [degC]").to_frame(), *arguments).values["temp"].equals(HOURS)
    assert not any("unit" in note for note in read_covariates(HOURS.rename("temp (ºC)").to_frame(), *arguments).notes)
    with pytest.raises(UserError, match="°F here, and was in °C"):
        read_covariates(saved_as(TEMPERATURE.replace("°C", "°F")), *arguments)


def test_inspect_shows_and_writes_them_all(output, saved_as, tmp_path):
    arguments = "inspect", saved_as(WIDE), "--pollutant=no2,co", "--covariates=temp"
    summary = json.loads(output(*arguments, "--json", f"--out={tmp_path}/out.csv"))
    assert [record["valid_hours"] for record in summary["records"]] == [456, 480]
    assert summary["covariates"]["temp"]["coverage"] == 1
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["date", "no2", "co", "temp"]
    assert all(label in output(*arguments) for label in ("NO2", "mg/m³", "Covariate temp"))


def test_a_synthetic_table_is_read_as_it_is():
    stuck = HOURS.mask(HOURS.index.day > 10, 9999.0)
    table = pd.concat([pd.DataFrame({"member": member, "no2": stuck, "o3": HOURS}) for member in range(2)])
    channels = read_files(table, DataConfig(pollutant="no2,o3"), use="synthetic").usable()
    assert [channel.values.mean() for channel in channels] == [stuck.mean(), HOURS.mean()] * 2


def test_a_declared_decimal_mark_does_not_reach_a_column_that_shows_its_own(read, saved_as):
    weather = saved_as(lines("date,ws", lambda t, v: f"{t},{['1.234', '1.23'][t.hour % 2]}"), "weather")
    data = read(CLEAN, covariates="ws", covariate_file=weather, decimal="comma")
    assert set(data.covariates.values["ws"]) == {1.234, 1.23}


def test_damaged_lines_of_the_covariates_file_and_a_borrowed_stamp_are_named(read, saved_as):
    weather = saved_as(TEMPERATURE.replace("2021-03-10 04:00:00,", "2021-03-10 04:00:00,1,2,"), "weather")
    notes = " ".join(read(CLEAN, covariates="temp", covariate_file=weather, stamp="end").covariates.notes)
    assert "damaged" in notes
    assert "the end of each hour" in notes


def test_every_file_of_covariates_is_used(output, read, saved_as):
    weeks = [
        saved_as(lines("time,temp", lambda t, v: f"{t},{v}", hours), name)
        for name, hours in {"early": HOURS[:240], "late": HOURS[240:]}.items()
    ]
    assert read(CLEAN, covariates="temp", covariate_file=weeks).covariates.values["temp"].equals(HOURS)
    flags = [f"--covariate-file={week}" for week in weeks]
    summary = json.loads(output("inspect", saved_as(CLEAN), "--covariates=temp", *flags, "--json"))
    assert summary["covariates"]["temp"]["coverage"] == 1


@pytest.mark.parametrize(("given", "stored"), [("a", "a"), (["a"], "a"), (["a", "b", "a"], ("a", "b")), ([], None)])
def test_one_file_of_covariates_is_stored_as_text_so_that_workdirs_keep_their_names(given, stored):
    assert Config().override({"data.covariate_file": given}).data.covariate_file == stored
    assert Config(DataConfig(covariate_file=given)).data.covariate_file == stored
