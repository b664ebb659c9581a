import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import cgan_jax
from cgan_jax.air.channel import calendar_years
from cgan_jax.air.days import days_of
from cgan_jax.air.readers.reading import read_files
from cgan_jax.air.summary import summarise
from cgan_jax.config import DataConfig, load_config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.metrics import sample_rmse


@pytest.fixture(scope="module")
def madrid(shared):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGAN_JAX_DATA", str(shared / "madrid/record"))
        return cgan_jax.read("madrid")


def figures(record):
    s = summarise(record.target, DataConfig())
    return s["days"], s["complete_days"], s["valid_hours"], round(s["mean"], 3), s["max"]


def test_madrids_five_years(madrid):
    assert figures(madrid) == (1825, 1715, 43600, 45.746, 283)
    hours = madrid.to_series()
    assert str(hours.idxmax()) == "2017-10-26 20:00:00"
    assert list(calendar_years(hours)["mean"].round(1)) == [50.9, 45.6, 49.4, 42.9, 39.8]
    assert list((hours > 200).groupby(hours.index.year).sum()) == [12, 6, 7, 2, 1]
    assert (madrid.station, madrid.unit, madrid.clock) == ("4", "ug/m3", "Europe/Madrid")


def test_the_papers_classes_and_its_balanced_draw(madrid):
    options = load_config("configs/no2.py").data
    days = days_of(madrid, options)
    assert list(days.counts) == [129, 296, 125, 302, 130, 302, 127, 304]
    assert list(days.profiles().mean(1).round(2)) == [44.63, 53.10, 32.83, 41.48, 34.13, 43.36, 46.90, 54.97]
    rmse = sample_rmse(days.values, days.profiles()[days.labels])
    assert [rmse[days.labels == k].mean().round(2) for k in range(8)] == [
        22.94,
        24.53,
        17.83,
        19.14,
        21.09,
        21.37,
        22.71,
        24.68,
    ]
    rows = days.training_rows(options, seed=0)
    assert list(days[rows].counts) == [420] * 8
    assert all(np.ptp(np.bincount(rows)[days.labels == label]) == 1 for label in range(8))
    assert sorted(rows) != sorted(days.training_rows(options, seed=1))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("record/Anio201712.zip", (365, 341, 8725, 49.428, 283)),
        ("layouts/Anio2013.zip", (365, 355, 8742, 45.683, 232)),
        ("layouts/abr_mo19.txt", (30, 30, 720, 36.017, 135)),
        ("layouts/ene_mo24.csv", (31, 28, 738, 33.408, 93)),
    ],
)
def test_each_of_madrids_layouts(shared, name, expected):
    record = cgan_jax.read(shared / "madrid" / name, station="28079004")
    assert figures(record) == expected
    assert any("ago_mo13.txt line 1421" in note for note in record.origin.notes) == ("2013" in name)


def test_xml_comma_text_and_csv_agree(shared, tmp_path):
    with zipfile.ZipFile(shared / "madrid/record/Anio201712.zip") as archive:
        files = [archive.extract(f"oct17.{suffix}", tmp_path) for suffix in ("xml", "txt", "csv")]
    xml, text, csv = (cgan_jax.read(file, station=4, pollutant="co") for file in files)
    assert xml.fingerprint() == text.fingerprint() == csv.fingerprint()
    assert xml.unit == "mg/m3"
    assert xml.target.measured.sum() > 700


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("calidad-aire-diario-2019.csv", {}, "daily means"),
        ("ene_mo24.csv", {}, "several stations.*4, 8, 11, 16"),
        ("ene_mo24.csv", {"station": 5}, "no station 5.*4, 8, 11"),
        ("ene_mo24.csv", {"station": 4, "pollutant": "o3"}, "no o3 at station 4.*NO2"),
    ],
)
def test_refusals_list_what_is_there(shared, name, flags, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.read(shared / "madrid/layouts" / name, **flags)


CLOCKS = {"UTC+01 fixed": "UTC+01:00", "UTC": "UTC", "local with DST": "America/Toronto"}


@pytest.mark.parametrize("network", ["eea", "ukair", "laqn", "openaq", "openair", "beijing"])
def test_every_networks_export(shared, network):
    entries = json.loads((shared / "stations/expected.json").read_text("utf-8"))
    for name in (names := [name for name in entries if name.startswith(network + "-")]):
        expected, path = entries[name], shared / "stations" / name
        if "refuse" in expected:
            with pytest.raises(UserError, match="daily values"):
                cgan_jax.read(path)
            continue
        found = summarise(cgan_jax.read(path).target, DataConfig())
        for field in ("pollutant", "valid_hours", "complete_days"):
            assert found[field] == expected[field], name
        for field in ("first_hour", "max_hour"):
            assert found[field] == expected[field].replace("T", " "), name
        assert round(found["mean"], 3) == expected["mean"]
        assert found["max"] == pytest.approx(expected["max"])
        assert found["station"] == (None if "marylebone" in name else expected["station"])  # those files name none
        if network in ("openair", "beijing"):  # nor do these name a unit or a clock
            assert (found["unit"], found["clock"], found["stamp"]) == (None, None, None)
        else:
            assert (found["unit"], found["clock"]) == (expected["unit"], CLOCKS[expected["clock"]])
            assert found["stamp"] == {"hour beginning": "start", "hour ending": "end"}[expected["stamp"]]
        if "complete_days_utc" in expected:
            in_utc = summarise(cgan_jax.read(path, timezone="UTC").target, DataConfig())
            assert in_utc["complete_days"] == expected["complete_days_utc"]
            assert round(in_utc["mean"], 6) == expected["mean_6_decimals"]
    assert len(names) == {"eea": 3, "laqn": 3, "openair": 1}.get(network, 2)


def test_uk_airs_particles_are_found_under_their_long_names(shared):
    record = cgan_jax.read(shared / "stations/ukair-flat-marylebone-2023-01.csv", pollutant="pm10")
    assert (record.pollutant, record.unit, record.target.values.iloc[0]) == ("PM10", "ug/m3", 11.594)


def test_madrids_columns_are_taken_by_name(shared):
    path = shared / "madrid/layouts/ene_mo24.csv"
    shuffled = pd.read_csv(path, sep=";").iloc[:, ::-1].astype({"ESTACION": float}).assign(note="x")
    assert cgan_jax.read(shuffled, station=4).fingerprint() == cgan_jax.read(path, station=4).fingerprint()


def test_a_nightly_calibration_leaves_usable_days(shared):
    found = summarise(cgan_jax.read(shared / "stations/openaq-toronto-downtown-2025.csv").target, DataConfig())
    assert found["complete_days"] == 0
    assert found["usable_days"] == found["usable_days_with_filled_hours"] > 20


@pytest.mark.parametrize("folder", ["shapes", "awkward", "troubles"])
def test_other_shapes_and_awkward_files(shared, output, folder):
    entries = json.loads((shared / folder / "expected.json").read_text("utf-8"))
    for name, expected in entries.items():
        arguments = ["inspect", shared / folder / name, "--json", *expected.get("flags", [])]
        if "pollutant" in expected:
            arguments.append(f"--pollutant={expected['pollutant']}")
        if expected.get("refuse") or (expected.get("or_refuse") and not name.startswith("like-")):
            with pytest.raises(UserError, match=r"more than an hour|an index|flags whose meaning|Several columns"):
                output(*arguments)
            continue
        found = json.loads(output(*arguments))
        assert found["max_hour"] == expected["max_hour"].replace("T", " "), name
        for field in ("valid_hours", "mean", "max"):
            assert found[field] == pytest.approx(expected[field], abs=1e-6), name
        assert found["unit"] == expected.get("unit", found["unit"]), name
        for covariate, facts in expected.get("covariates", {}).items():
            own = found["covariates"][covariate]
            assert facts.get("min_at_least", -np.inf) <= own["min"] <= own["max"] <= facts["max_at_most"], name
            assert all(own[field] == facts[field] for field in facts.keys() & own.keys()), name
    assert len(entries) >= 6


def test_madrids_slow_pollutants_keep_their_runs_and_its_ozone_its_rounded_months(shared):
    options = DataConfig(pollutant="so2,co,benzene,o3")
    records, refused = read_files(shared / "madrid/record", options).channels()
    assert (len(records), refused) == (40, {})
    assert not any("hours of a stuck analyser" in record.origin.dropped for record in records)
    ozone = next(record for record in records if (record.station, record.quantity) == ("8", "O3"))
    assert (ozone.origin.station_name, ozone.measured["2017"].mean() > 0.95) == ("Escuelas Aguirre", True)


@pytest.mark.parametrize(
    ("name", "flags", "first", "value"),
    [
        ("open-meteo-new-york-wind.csv", {"covariates": "wind_direction_100m"}, "2025-09-01 05:00", 203),
        ("open-meteo-new-york-imperial.csv", {"covariates": "temperature_2m"}, "2024-01-01 04:00", 34.9),
        ("meteostat-hourly.csv", {"covariates": "wdir", "clock": "UTC"}, "2024-11-01 00:00", 230),
        (
            "spain-five-cities-2015-2018.zip",
            {"covariates": "temp", "where": "city_name=Valencia"},
            "2014-12-31 23:00",
            270.475,
        ),
    ],
)
def test_weather_services_exports_as_downloaded(shared, name, flags, first, value):
    record = shared / "stations/ukair-flat-marylebone-2023-01.csv"
    hours = cgan_jax.read(record, covariate_file=shared / "weather" / name, **flags).covariates.values.dropna()
    assert (hours.index[0], hours.iloc[0, 0]) == (pd.Timestamp(first), value)
