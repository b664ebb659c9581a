"""A table as people save it gives the clean table's result, or a message that names the cause."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from air.readers.tables import CLEAN, HOUR, HOURS, lines

import cgan_jax
from cgan_jax.air.readers import files
from cgan_jax.errors import UserError


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(**members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(write)


SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lines("date,no2", lambda t, v: f'{t},"{str(v).replace(".", ",")}"'),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows encoding": CLEAN.replace("no2", "NO2 (µg/m³)").encode("cp1252"),
    "titles and empty rows": "My station\nDate,2024-01-01\n\n" + CLEAN.replace("\n", "\n,\n\n") + "End\n",
    "a row of units": CLEAN.replace("no2\n", "no2\n,ppb\n"),
    "case and spaces": CLEAN.replace("date,no2", " DATE , Nitrogen Dioxide ").replace(":00,", ":00 , "),
    "unnamed time": CLEAN.replace("date", ""),
    "newest first": "\n".join(["date,no2", *CLEAN.splitlines()[:0:-1]]),
    "joined to itself": CLEAN + CLEAN,
    "beside NO and NOx": lines("date,NO,NOx as NO2,NO2", lambda t, v: f"{t},1,2,{v}"),
    "long": lines("site,pollutant,date,value", lambda t, v: f"A,NO2,{t},{v}\nA,O3,{t},1"),
    "four columns": lines("Year,Month,Day,Hour,NO2", lambda t, v: f"{t.year},{t.month},{t.day},{t.hour},{v}"),
    "hours 1 to 24": lines("date,hour,no2", lambda t, v: f"{t.date()},{t.hour + 1},{v}"),
    "24:00": lines("Date,Time,no2", lambda t, v: f"{t:%d/%m/%Y},{t.hour + 1}:00,{v}"),
    "24:00 shown as 00:00": lines("Date,Time,no2", lambda t, v: f"{t:%d/%m/%Y},{(t.hour + 1) % 24}:00,{v}"),
    "an end column": lines("End date,no2", lambda t, v: f"{t + HOUR},{v}"),
    "a spreadsheet's serial days": lines(
        "date,no2", lambda t, v: f"{(t - pd.Timestamp('1899-12-30')) / (24 * HOUR):.6f},{v}"
    ),
    "Unix time": lines("timestamp,no2", lambda t, v: f"{t.timestamp():.0f},{v}"),
    "quarter hours": lines("date,no2", lambda t, v: "\n".join(f"{t + k * HOUR / 4},{v + k - 1.5}" for k in range(4))),
    "ranges of hours": lines("date,time,no2", lambda t, v: f"{t.date()},{t.hour:02}:00-{t.hour + 1:02}:00,{v}"),
    "days that close with 23:59": lines(
        "date,no2", lambda t, v: f"{min(t + HOUR, t.ceil('h').normalize() + 23.99 * HOUR):%F %H:%M},{v}"
    ),
    "a spreadsheet's drift": lines("date,no2", lambda t, v: f"{t - pd.Timedelta(seconds=int(t.day > 3))},{v}"),
    "drift in milliseconds": lines("date,no2", lambda t, v: f"{t - pd.Timedelta(milliseconds=5 * (t.day > 3))},{v}"),
    "ranges beside the date": lines("date,no2", lambda t, v: f"{t:%F %H:%M}-{t + HOUR:%H:%M},{v}"),
    "the date once a day": lines("date,time,no2", lambda t, v: f"{'' if t.hour else t.date()},{t:%H:%M},{v}"),
    "a zone by name": lines("date,no2", lambda t, v: f"{t} CET,{v}"),
    "a title that names a clock": "Time zone,UTC\n\n" + CLEAN,
    "a site before the pollutant": CLEAN.replace("no2", "Park Road: Nitrogen Dioxide (ug/m3)"),
    "long, in German": lines("Datum;Schadstoff;Messwert", lambda t, v: f"{t};Stickstoffdioxid;{v}\n{t};Ozon;1"),
    "an end column in French": lines("Date de fin,no2", lambda t, v: f"{t + HOUR},{v}"),
    "an end in the title": "Times are GMT; end of period\n" + lines("date,no2", lambda t, v: f"{t + HOUR},{v}"),
    "one station, two spellings": lines(
        "date,Station Code,no2", lambda t, v: f"{t},{'PARK' if t.hour else 'Park '},{v}"
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip with a readme": zipped(data=CLEAN, readme="About these data"),
    "two files": zipped(
        part1="\n".join(CLEAN.splitlines()[:200]), part2="date,no2\n" + "\n".join(CLEAN.splitlines()[150:])
    ),
    "Excel": saved(lambda file: HOURS.to_frame().to_excel(file, startrow=2, engine="openpyxl")),
    "Parquet": saved(HOURS.to_frame().to_parquet),
}
for spelling in (
    *("%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H.%M", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S.000Z"),
    *("%d-%b-%y %H:%M", '"%B %d, %Y %I %p"', "%a %d %b %Y %H:%M:%S", "%Y%m%d%H", "%Y-%m-%d %H"),
):
    SAME[spelling] = lines("date,no2", lambda t, v, spelling=spelling: f"{t:{spelling}},{v}")


@pytest.mark.parametrize("way", SAME)
def test_a_file_saved_another_way_reads_the_same(read, way):
    pd.testing.assert_series_equal(read(SAME[way]).to_series(), HOURS)


def test_a_series_and_a_dataframe_read_the_same():
    for table in (HOURS, HOURS.reset_index(), HOURS.to_frame().tz_localize("UTC")):
        pd.testing.assert_series_equal(cgan_jax.read(table).to_series(), HOURS)


FEW_DAYS = "\n".join(SAME["%d/%m/%Y %H:%M"].splitlines()[:121])
REFUSED = {
    "it is empty": b"",
    "neither text": bytes(range(256)) * 20 + bytes(100),
    "web page": "<!DOCTYPE html><html><body>Not found</body></html>",
    "header and no rows": "date,no2\n",
    "no header": CLEAN.partition("\n")[2],
    "cannot be opened": SAME["gzip"][:300],
    "daily values": HOURS.resample("D").mean().to_csv(),
    "date_order='dmy'": FEW_DAYS,
    "day-first and month-first": SAME["%d/%m/%Y %H:%M"] + "03/25/2021 00:00,1\n",
    "swaps day and month": lines("date,no2", lambda t, v: f"{t:{'%Y-%d-%m' if t.day < 13 else '%d/%m/%Y'} %H:%M},{v}"),
    "separate the columns with semicolons": CLEAN.replace(".", ","),
    "thousands separator": lines("date,cars", lambda t, v: f'{t},"{int(v * 15) + 1000:,}"'),
    "several quantities.*O3, PM10": lines("date,pm10,o3", lambda t, v: f"{t},{v},{v}"),
    "several stations.*A, B": lines("date,site,no2", lambda t, v: f"{t},A,{v}\n{t},B,1"),
    "several stations.*a, b": lines("date,sensor_id,no2", lambda t, v: f"{t},{'ab'[t.day > 9]},{v}"),
    "repeat for each height": lines("date,height,no2", lambda t, v: f"{t},low,{v}\n{t},high,1"),
    "both as 00:00 and as 24:00": CLEAN.replace("03-05 00:00", "03-04 24:00"),
    "mixed units": lines("date,no2,unit", lambda t, v: f"{t},{v},{'ppb' if t.day > 9 else 'ug/m3'}"),
    "conflicting values": CLEAN + CLEAN.replace(".25", ".5"),
    "meaning is unknown": lines("date,no2,flag", lambda t, v: f"{t},{v},{t.day % 2}"),
    "flags whose meaning": lines("date,no2,flag", lambda t, v: f"{t},{v},{t.day == 3}"),
    "give `stamp='end'`": zipped(y2021=SAME["24:00"], y2022=CLEAN.replace("2021", "2022")),
    "limit of 100 years": CLEAN + "1021-03-01 00:00:00,5\n",
    "archives deep": gzip.compress(gzip.compress(gzip.compress(SAME["gzip"]))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(read, cause):
    with pytest.raises(UserError, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize("packed", [SAME["gzip"], zipped(data=CLEAN)], ids=["gzip", "zip"])
def test_the_size_limit_is_on_the_unpacked_bytes(read, monkeypatch, packed):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2 * len(packed))
    with pytest.raises(UserError, match="unpacks past the limit"):
        read(packed)


def test_flags_declare_what_the_file_leaves_unsaid(read):
    assert read(FEW_DAYS, date_order="dmy").to_series().equals(HOURS[:120])
    assert read(CLEAN, stamp="end").to_series()["2021-02-28 23:00"] == HOURS.iloc[0]
    assert (read(CLEAN).unit, read(CLEAN, unit="µg m-3").unit) == (None, "ug/m3")
    assert read(CLEAN, start="2021-03-02", end="2021-03-03").to_series().equals(HOURS[24:72])
    odd = lines("a,when,cars (1/h),b", lambda t, v: f"{t - HOUR},{t},{v},1")
    record = read(odd, time_column="when", value_column="cars (1/h)")
    assert (record.pollutant, record.unit, list(record.target.values)) == ("cars", "1/h", list(HOURS))


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (SAME["a row of units"], {"unit": "ug/m3"}),
        (SAME["24:00"], {"stamp": "start"}),
        (SAME["24:00"], {"date_order": "mdy"}),
        (SAME["Unix time"], {"clock": "Europe/Madrid"}),
        (CLEAN, {"timezone": "Europe/Madrid"}),
    ],
    ids=["unit", "stamp", "date order", "clock", "timezone"],
)
def test_a_flag_is_refused_where_the_file_says_otherwise(read, content, flags):
    with pytest.raises(UserError, match="`" + next(iter(flags))):
        read(content, **flags)


def test_codes_and_damage_are_dropped_and_counted_but_small_negatives_stay(read):
    rows = CLEAN.splitlines()
    for line, cell in enumerate(["-999", "-200", "9999", "NA", "No data", "-0.5", "oops", '"7', "1,2"], 1):
        rows[line] = f"{HOURS.index[line - 1]},{cell}"
    record = read("\n".join([*rows[:-1], f"{HOURS.index[9]},1", rows[-1][:12]]))
    assert list(record.target.values[:11].dropna()) == [-0.5, 7, HOURS.iloc[10]]
    assert sorted(record.origin.dropped.values()) == [1, 1, 2, 2, 3]
    assert all(place in str(record.origin.notes) for place in ("line 8", "line 10", "2021-03-01 09:00"))


def test_what_is_kept_in_doubt_is_named(read):
    codes = read(lines("date,no2", lambda t, v: f"{t},{-1 if t.hour == 3 else v}"))
    assert codes.origin.dropped == {"codes for missing values (-1)": 20}
    assert not read(lines("date,no2", lambda t, v: f"{t},{-t.day / 10 if t.hour == 3 else v}")).origin.notes
    assert read(lines("date,cars", lambda t, v: f"{t},{-500 if t.hour == 3 else v}")).target.values.min() > 0
    flags = read(lines("date,no2,flag", lambda t, v: f"{t},{v},{t.day % 2}"), value_column="no2")
    assert flags.target.measured.all()
    assert "unknown: '1' on 240 values, '0' on 240" in flags.origin.notes[0]


def test_yes_under_invalid_means_invalid(read):
    record = read(lines("date,no2,invalid", lambda t, v: f"{t},{v},{t.hour == 3}"))
    assert record.to_series().equals(HOURS.mask(HOURS.index.hour == 3))


@pytest.mark.parametrize(
    "heading",
    ["status", "Status Flag", "NO2 Validity Flag", "Validation", "no2_qa", "QC code", "QC Name", "flag_no2", "Validez"],
)
def test_a_flagged_value_is_dropped_however_plausible(read, heading):
    record = read(lines(f"date,no2,{heading}", lambda t, v: f"{t},{v},{'Invalid' if t.hour == 3 else 'Valid'}"))
    assert record.to_series().equals(HOURS.mask(HOURS.index.hour == 3))


def test_each_column_keeps_its_own_unit_and_flag(read):
    text = lines("date,CO,status,unit,NO2,status,unit", lambda t, v: f"{t},1,V,mg/m3,{v},{'VI'[t.hour == 3]},ppb")
    backwards = "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines())
    for record in (read(text), read(backwards), cgan_jax.read(pd.read_csv(io.StringIO(text)))):
        assert (record.unit, record.target.measured.sum()) == ("ppb", 23 * 20)
    twins = read(lines("date,NO2 (ppb),NO2 (ug/m3)", lambda t, v: f"{t},1,{v}"), pollutant="NO2 (ug/m3)")
    assert (twins.pollutant, twins.unit, twins.target.values.iloc[0]) == ("NO2", "ug/m3", HOURS.iloc[0])
    assert read(CLEAN.replace("no2", "value"), value_column="value", pollutant="pm10").pollutant == "PM10"


@pytest.mark.parametrize(("words", "unit"), [("Parts per billion", "ppb"), ("Micrograms/cubic meter (LC)", "ug/m3")])
def test_a_unit_in_words_is_understood(read, words, unit):
    assert read(lines("date,no2,Units of Measure", lambda t, v: f"{t},{v},{words}")).unit == unit


def test_an_aqs_site_is_known_by_its_state_and_county_too(read):
    text = lines(
        "State Code,County Code,Site Num,Parameter Name,Date Local,Time Local,Sample Measurement,Qualifier",
        lambda t, v: f"06,037,0002,NO2,{t:%F,%H:%M},{v},{'IT' * (t.day == 3)}\n06,001,0002,NO2,{t:%F,%H:%M},1,",
    )
    assert read(text, station="06-037-0002").to_series().equals(HOURS)
    with pytest.raises(UserError, match="06-001-0002, 06-037-0002"):
        read(text, station="0002")


def test_a_calendar_flag_is_refused_where_it_would_be_lost(read):
    with pytest.raises(UserError, match="set in `fit`"):
        read(CLEAN, holidays="ES")


def test_an_hour_needs_three_quarters_of_its_values(read):
    quarters = pd.Series(np.arange(96.0), pd.date_range("2021-01-01", periods=96, freq="15min"), name="no2")
    values = read(quarters.drop(quarters.index[[0, 4, 5]]).to_csv()).target.values
    np.testing.assert_array_equal(values[:3], [2, np.nan, 9.5])


@pytest.mark.parametrize("day", ["2021-03-28", "2021-10-31"])
def test_clock_changes_lose_one_hour_and_shift_none(read, day):
    utc = pd.Series(
        np.arange(96.0), pd.date_range(pd.Timestamp(day) - 24 * HOUR, periods=96, freq="h", tz="UTC"), name="no2"
    )
    local = utc.tz_convert("Europe/Madrid")
    expected = local.tz_localize(None).groupby(level=0).first().to_dict()
    for record in (
        read(local.to_csv()),
        read(local.tz_localize(None).to_csv()),
        read(local.shift(freq="h").to_csv(), stamp="end"),
        read(utc.to_csv(), timezone="Europe/Madrid"),
        read(utc.tz_localize(None).to_csv(), clock="GMT", timezone="europe/madrid"),
    ):
        assert record.target.values.dropna().to_dict() == expected
    back = read(local.tz_localize(None).to_csv(), clock="Europe/Madrid", timezone="UTC")
    assert back.target.values.dropna().to_dict() == utc.tz_localize(None).to_dict()


def test_uk_air_names_each_site_above_its_columns(read):
    titles = 'Data supplied by UK-AIR\nAll Data GMT hour ending\n,,"Site A",,"Site B",\n'
    body = lines(
        "Date,Time,Nitrogen dioxide,Status,Nitrogen dioxide,Status",
        lambda t, v: f"{t:%d-%m-%Y},{t.hour + 1:02}:00,1,V ugm-3,{v},{'S' if t.hour == 5 else 'N'} ugm-3",
    )
    record = read(titles + body, station="site b")
    assert record.to_series().equals(HOURS.mask(HOURS.index.hour == 5))
    assert (record.station, record.unit, record.clock) == ("Site B", "ug/m3", "UTC")


@pytest.mark.parametrize("unit", ["ppb,ug/m3", "ppb ug/m3", "ppb; °C"])
def test_a_list_of_units_is_refused_and_not_taken_for_its_first(unit):
    table = pd.DataFrame({"no2": np.arange(48.0), "pm10": 9.0}, pd.date_range("2021", periods=48, freq="h"))
    with pytest.raises(UserError, match="one unit for all pollutants"):
        cgan_jax.read(table, pollutant="no2,pm10", unit=unit)
    assert cgan_jax.read(table, pollutant="no2", unit="0,1 ppm").unit == "0.1 ppm"


@pytest.mark.parametrize("spelling", ["%d-%b-%y %H:%M", "%d %B %y %H:%M", "%d/%m/%y %H:%M", '"%b %d, %y %H:%M"'])
@pytest.mark.parametrize("year", [1969, 1975, 2030])
def test_a_year_in_two_digits_has_one_century_however_the_month_is_written(read, spelling, year):
    assert read(lines("date,no2", lambda t, v: f"{t.replace(year=year):{spelling}},{v}")).period[:4] == str(year)


def test_times_with_an_offset_are_not_guessed_to_end_their_hour(read):
    record = read(lines("date,no2", lambda t, v: f"{t + HOUR:%FT%H:%M}+01:00,{v}"), timezone="UTC")
    assert (record.origin.stamp, record.to_series().equals(HOURS)) == (None, True)


def test_brackets_are_an_accountants_minus_unless_the_column_has_another(read):
    def temperatures(minus):
        return lines("date,no2,temp", lambda t, v: f"{t},{v},{['(0.5)', minus, v][min(t.hour, 2)]}")

    assert read(temperatures("(2)"), covariates="temp").covariates.values["temp"].iloc[:2].tolist() == [-0.5, -2]
    assert "Left out of temp, unreadable times or values: 20." in read(temperatures("-2"), covariates="temp").notes


def test_a_tables_numbers_are_not_guessed_at_again():
    numbers = pd.Series(np.resize([600, 1.25, 700, 1.125, 800, 0.1], len(HOURS)), HOURS.index, name="cars")
    for kind in "float64", "float32", "Float64":
        assert cgan_jax.read(numbers.astype(kind)).to_series().tolist() == numbers.tolist()
