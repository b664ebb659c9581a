"""Values are of one station only where the files, their names or the user say so."""

import json

import pandas as pd
import pytest
from air.readers.tables import HOURS, lines

import cgan_jax
from cgan_jax.air.readers.reading import read_files, read_network
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

FIRST, SECOND = HOURS[:240], HOURS[240:]


def in_turn(header, first, second):
    """Two series that share no hour, so that no conflict shows if they are joined."""
    return lines(f"date,{header},no2", lambda t, v: f"{t},{first if t < SECOND.index[0] else second},{v}")


def stations_in(source, **flags):
    channels, refused = read_files(source, DataConfig(**flags)).channels()
    assert not refused
    return {channel.station: int(channel.measured.sum()) for channel in channels}


@pytest.mark.parametrize("heading", ["station", "site_id"])
@pytest.mark.parametrize("codes", [("1-12", "11-2"), ("1.1", "1.10"), ("A-1", "A1"), ("1_12", "112"), ("+5", "-5")])
def test_codes_that_differ_in_their_punctuation_are_two_stations(read, saved_as, heading, codes):
    text = in_turn(heading, *codes)
    assert stations_in(saved_as(text)) == dict.fromkeys(codes, 240)
    for code, hours in zip(codes, [FIRST, SECOND], strict=True):
        assert read(text, station=code).to_series().equals(hours)


def test_a_code_is_not_taken_for_another_that_parts_its_digits_elsewhere(read):
    with pytest.raises(UserError, match="There is no station 1-12"):
        read(in_turn("station", "11-2", "11-2"), station="1-12")


def test_a_name_may_be_typed_without_its_punctuation_and_a_number_without_its_zeros(read):
    assert read(in_turn("station", "St. Mary's", "Road"), station="st marys").to_series().equals(FIRST)
    record = read(in_turn("station", "007", "7"))
    assert record.to_series().equals(HOURS)
    assert record.notes == ["The names 007, 7 are taken for one station."]


def test_a_sites_number_is_unique_only_within_its_county(saved_as):
    text = in_turn("State Code,County Code,Site Num", "99,001,0007", "99,003,0007")
    assert stations_in(saved_as(text)) == {"99-001-0007": 240, "99-003-0007": 240}


@pytest.mark.parametrize("region", ["city", "Province", "County Code", "network", "latitude"])
def test_namesakes_in_two_regions_are_never_joined(read, region):
    text = in_turn(f"{region},station", "1,Centre", "2,Centre")
    with pytest.raises(UserError, match=f"column {region} may name several stations"):
        read(text)
    assert read(text, where=f"{region}=2").to_series().equals(SECOND)


def test_coordinates_that_were_only_corrected_are_one_place(read):
    assert read(in_turn("lat,lon", "40.42,-3.71", "40.4239,-3.7123")).to_series().equals(HOURS)


def test_a_long_table_asks_which_of_its_numbers_are_the_values(read):
    text = lines("date,site,parameter,samples,level", lambda t, v: f"{t},Park,NO2,4,{v}")
    with pytest.raises(UserError, match="`value_column`: samples, level"):
        read(text)
    assert read(text, value_column="level").to_series().equals(HOURS)


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, hours in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            hours.to_csv(tmp_path / "in" / name)
        return tmp_path / "in"

    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("road-2015.csv", "road-2016.csv"),
        ("2015/road.csv", "2016/road.csv.gz"),
        ("St. Mary Jan 2020.csv", "St. Mary February 2020.csv"),
        ("export.csv", "export (1).csv"),
        ("road_20150101T0000.csv", "road_20160101T0000.csv"),
    ],
)
def test_files_whose_names_differ_only_in_numbers_or_dates_are_joined_and_named(folder, names):
    path = folder(dict(zip(names, [HOURS[:250], SECOND], strict=True)))
    record = cgan_jax.read(path)
    assert (record.station, record.to_series().equals(HOURS)) == (None, True)
    assert all(name in record.notes[0] for name in names)
    assert [channel.measured.sum() for channel in read_network(path, "NO2", DataConfig())] == [480]


@pytest.mark.parametrize(
    "files",
    [
        {"road.csv": FIRST, "park.csv": SECOND},
        {"road/2015.csv": FIRST, "park/2016.csv": SECOND},
        {"site-a.csv": FIRST, "site-b.csv": SECOND},
        {"Spring Street.csv": FIRST, "Winter Street.csv": SECOND},
        {"NO0110A.csv": FIRST, "CO0110A.csv": SECOND},
        {"site-1.csv": HOURS, "site-2.csv": HOURS[:30] + 1},
    ],
    ids=["names", "folders", "letters", "seasons", "countries", "overlap"],
)
def test_other_files_are_stations_of_their_own(folder, files):
    path = folder(files)
    with pytest.raises(UserError, match=r"name no station.*`station='NAME'`"):
        cgan_jax.read(path)
    assert stations_in(path) == {str(path / name): len(hours) for name, hours in files.items()}
    for name, hours in files.items():
        assert cgan_jax.read(path, station=str(path / name)).to_series().dropna().equals(hours)


def test_a_name_for_the_station_joins_them(folder):
    record = cgan_jax.read(folder({"old.csv": FIRST, "new.csv": SECOND}), station="Park")
    assert (record.station, record.to_series().equals(HOURS)) == ("Park", True)
    assert all(text in record.notes[0] for text in ("old.csv", "new.csv", "Park"))


def test_numbered_sites_with_a_file_a_year_are_joined_by_site(folder):
    files = {f"site{n}-{year}.csv": hours + n for n in (1, 2) for year, hours in [(2020, FIRST), (2021, SECOND)]}
    assert list(stations_in(folder(files)).values()) == [480, 480]


@pytest.mark.parametrize(("sheets", "count"), [(["Road", "Park"], 2), (["Sheet1", "Sheet2"], 1), (["Mar", "Apr"], 1)])
def test_sheets_follow_the_same_rule(tmp_path, sheets, count):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for sheet, hours in zip(sheets, [FIRST, SECOND], strict=True):
            hours.to_excel(book, sheet_name=sheet)
    assert len(stations_in(tmp_path / "book.xlsx")) == count


def test_inspect_lists_such_files_and_says_how_to_join_them(output, folder):
    path = folder({"road.csv": FIRST, "park.csv": SECOND})
    assert len(json.loads(output("inspect", path, "--json"))["stations"]) == 2
    assert "--station=NAME" in output("inspect", path)


def in_two_columns(first, second):
    return lines(f"date,{first},{second}", lambda t, v: f"{t},{v}," if t < SECOND.index[0] else f"{t},,{v}")


@pytest.mark.parametrize("headings", [("Checked", "Unchecked"), ("NO2 old", "NO2 new")])
def test_columns_that_never_share_a_row_are_no_stations_until_the_user_says(read, saved_as, headings):
    text = in_two_columns(*headings)
    for flags in {}, {"station": "all"}:
        with pytest.raises(UserError, match="never have a value in the same row"):
            stations_in(saved_as(text), pollutant="no2", **flags)
    assert read(text, pollutant="no2", station="Park").to_series().equals(HOURS)
    assert read(text, pollutant="no2", value_column=headings[0]).to_series().equals(FIRST)
    assert stations_in(saved_as(f"Station,A,B\n{text}"), pollutant="no2") == {"A": 240, "B": 240}


def test_versions_and_summaries_of_a_series_are_no_stations(read, saved_as):
    with pytest.raises(UserError, match="versions of one series"):
        read(lines("date,raw,corrected", lambda t, v: f"{t},{v},{v + 1}"), pollutant="no2")
    alone = read(lines("date,Registros validados,Registros preliminares", lambda t, v: f"{t},{v},"), pollutant="no2")
    assert (alone.station, alone.to_series().equals(HOURS)) == (None, True)
    assert read(lines("date,value,quota", lambda t, v: f"{t},{v},100"), pollutant="no2").to_series().equals(HOURS)
    text = lines("date,Road,Park,Mean,Mast (°C)", lambda t, v: f"{t},{v},{v + 2},{v + 1},5")
    assert list(stations_in(saved_as(text), pollutant="no2")) == ["Park", "Road"]
