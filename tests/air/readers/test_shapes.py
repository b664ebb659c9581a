"""Every shape of table gives the same hours, or a message that names the cause."""

import gc

import numpy as np
import pandas as pd
import pytest
from air.readers.tables import CLEAN, HOUR, HOURS, across, days, lines

import cgan_jax
from cgan_jax.air.names import to_micrograms
from cgan_jax.air.readers import files
from cgan_jax.air.readers.cells import Batch
from cgan_jax.air.readers.reading import read_files, read_network
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

ONE_TO_24 = range(1, 25)
H01 = across("H{:02}", ONE_TO_24)
PARK = {"station": "Park"}
NO2_AT_PARK = {"station": "Park", "pollutant": "no2"}


def comma(value):
    return str(value).replace(".", ",")


def block(station, shift):
    titles = f"Station,{station}\nUnit,parts per billion (ppb)\nRemarks,-999 for missing data.\n\n"
    return titles + days(
        f"Pollutant,Date,{H01}", lambda d, vs: f"Nitrogen Dioxide,{d:%F},{across('{}', np.add(vs, shift))},"
    )


SHAPES = {
    "a row a day": (days(f"date,pollutant,{H01}", lambda d, vs: f"{d:%F},NO2,{across('{}', vs)}"), {}),
    "a row a day, from 0": (
        days(f"date,{across('{}', range(24))}", lambda d, vs: f"{d:%F},{across('{}', vs)}"),
        {"pollutant": "no2"},
    ),
    "a row a day, in times of day": (
        days(
            f"Fecha;{across('{:02}:00', ONE_TO_24, ';')}", lambda d, vs: f"{d:%d/%m/%Y};{comma(across('{}', vs, ';'))}"
        ),
        {"pollutant": "no2"},
    ),
    "a row a day, by the twelve-hour clock": (
        days(
            "date,parameter," + ",".join(f"{time:%I %p}" for time in HOURS.index[:24]),
            lambda d, vs: f"{d:%F},NO2,{across('{}', vs)}",
        ),
        {},
    ),
    "numbered stations below the pollutant": (
        lines("date,NO2,NO2\nStation,7,8", lambda t, v: f"{t},1,{v}"),
        {"station": 8},
    ),
    "a row a day, in Catalan": (
        days(
            f"CODI EOI,NOM ESTACIO,DATA,MAGNITUD,CONTAMINANT,UNITATS,{across('{:02}h', ONE_TO_24)},ALTITUD",
            lambda d, vs: f"08019043,Park,{d:%d/%m/%Y},8,NO2,µg/m3,{across('{}', vs)},26",
        ),
        {"station": "8019043"},
    ),
    "a row a day, in Chinese": (
        days(
            f"測站,日期,測項,{across('{:02}', range(24))}", lambda d, vs: f"三重,{d:%Y/%m/%d},NO2,{across('{}', vs)}"
        ).encode("big5"),
        {"encoding": "big5", "station": "三重"},
    ),
    "a row a day, under a title": (
        "Hourly NO2 at the park\n"
        + days(f"Year,Month,Day,{H01}", lambda d, vs: f"{d.year},{d.month},{d.day},{across('{}', vs)}"),
        {},
    ),
    "a row a day, in blocks": (block("Road", 1) + "\n" + block("Park", 0) + block("Hill", 2), PARK),
    "a column a station": (lines("date,Road,Park", lambda t, v: f"{t},1,{v}"), NO2_AT_PARK),
    "a column a numbered station": (lines("date,4,8", lambda t, v: f"{t},1,{v}"), {"station": 8, "pollutant": "no2"}),
    "a column a station, under a title": (
        "Stickstoffdioxid [µg/m³] 1h-MW\n" + lines("Zeitpunkt;Road;Park", lambda t, v: f"{t:%d.%m.%Y %H:%M};1;{v}"),
        PARK,
    ),
    "a column a station, the pollutant in a column": (
        lines("date,hour,type,Road,Park", lambda t, v: f"{t:%Y%m%d,%H},NO2_24h,1,2\n{t:%Y%m%d,%H},NO2,1,{v}"),
        PARK,
    ),
    "stations after the pollutant": (lines("date,NO2_Road,NO2_Park,O3_Park", lambda t, v: f"{t},1,{v},2"), PARK),
    "stations before the pollutant": (
        lines("Date,ROAD NO2 1h average [pphm],PARK NO2 1h average [pphm]", lambda t, v: f"{t},1,{v}"),
        PARK,
    ),
    "labelled rows": (
        lines(
            "Nr,1,2\nKod stacji,Road,Park\nWskaźnik,NO2,NO2\nCzas uśredniania,1g,1g\nJednostka,ug/m3,ug/m3\n"
            "Kod stanowiska,Road-NO2-1g,Park-NO2-1g",
            lambda t, v: f'{t + HOUR},1,"{comma(v)}"',
        ),
        PARK,
    ),
    "labelled rows in German": (
        lines(
            "Station;Road;Park\nMesskomponente;Stickstoffdioxid;Stickstoffdioxid\nEinheit;µg/m³;µg/m³\n"
            "Messzeit;Stundenwerte;Stundenwerte",
            lambda t, v: f"{t:%d.%m.%Y %H:%M};1;{v}",
        ),
        PARK,
    ),
    "rows with merged stations, and a footer": (
        lines(
            "Report Type: MultiStation\nDate & Time,Road,,Park,\n,O3,NO2,O3,NO2\n,ppb,ppb,ppb,ppb",
            lambda t, v: f"{t},1,2,3,{v}",
        )
        + "Minimum,1,2,3,4\nMinDate,01/03/2021,01/03/2021,01/03/2021,01/03/2021\nNum,480,480,480,480\n",
        PARK,
    ),
    "rows in another order": (
        lines(",ppb,ppb,ppb\n,8h,1h,1h\n,NO2,NO2,NO2\ndate,Park,Park,Road", lambda t, v: f"{t},1,{v},2"),
        PARK,
    ),
    "stations beside a start and an end": (
        lines(
            "Datum export;20210401;;;StationsCode;Road;Park\n"
            "Bron;RIVM;;;Meetprincipe;Chemiluminescentie;Chemiluminescentie\n"
            "Component;Bep.periode;Eenheid;Begindatumtijd;Einddatumtijd;Road;Park",
            lambda t, v: f"NO2;uur;µg/m³;{t:%Y%m%d %H:%M};{t + HOUR:%Y%m%d %H:%M};1;{v}",
        ),
        PARK,
    ),
    "a logger's four rows": (
        lines(
            '"TOA5","Park"\n"TIMESTAMP","RECORD","NO2"\n"TS","RN","ppb"\n"","","Avg"',
            lambda t, v: f'"{t}",{t.hour},{v}',
        ),
        {},
    ),
    "a line break in a heading": (lines('date,"O3\n(ppb)","NO2\n(ppb)"', lambda t, v: f"{t},1,{v}"), {}),
    "a line break in a cell": (lines("date,no2,note", lambda t, v: f'{t},{v},"zero\nchecked"'), {}),
    "a stray quotation mark twice": (lines("date,no2,note", lambda t, v: f'{t},{v},2" pipe'), {}),
    "stacked blocks of columns": (
        "Station,Park\n"
        + lines("From Date,To Date,PM10,O3", lambda t, v: f"{t},{t + HOUR},1,2")
        + "\nPrescribed Standards,,0-80\nRemarks,,\n"
        + lines("From Date,To Date,NO2", lambda t, v: f"{t},{t + HOUR},{v}"),
        PARK,
    ),
    "joined files whose columns swap": (
        lines("date,no,no2", lambda t, v: f"{t},1,{v}", HOURS[:240])
        + lines("date,no2,no", lambda t, v: f"{t},{v},1", HOURS[240:]),
        {},
    ),
    "joined files whose stations swap": (
        lines(",Road,Park\n,NO2,NO2", lambda t, v: f"{t},1,{v}", HOURS[:240])
        + lines(",Park,Road\n,NO2,NO2", lambda t, v: f"{t},{v},1", HOURS[240:]),
        PARK,
    ),
    "a report's name, which is no averaging": ("Report,Daily export\n" + CLEAN.replace("no2", "NO2 hour mean"), {}),
    "a verdict beside other flags": (
        lines("date;no2;code qualité;validité", lambda t, v: f"{t};{v};{'AR'[t.hour == 3]};1"),
        {},
    ),
    "a total under the stations": (lines("site,date,no2", lambda t, v: f"Park,{t},{v}") + "Total,,9000\n", {}),
    "days from 01:00 to 00:00": (lines("date,no2", lambda t, v: f"{t + HOUR},{v}"), {}),
    "a rolling mean beside the hours": (
        lines("date,NO2 (24h rolling mean),NO2 AQI,Mean NO2 concentration", lambda t, v: f"{t},1,2,{v}"),
        {},
    ),
    "durations in a column": (
        lines("date,no2,duration", lambda t, v: f"{t},{v},1 HOUR\n{t},1,8-HR RUN AVG BEGIN HOUR"),
        {},
    ),
    "daily rows known by their end": (
        lines("date,date_end,no2", lambda t, v: f"{t},{t + HOUR},{v}") + "2021-03-01,2021-03-02,1\n",
        {},
    ),
    "one of two instruments": (
        lines("date,POC,no2", lambda t, v: f"{t},1,1\n{t},3,{v}"),
        {"where": "poc=3.0"},
    ),
    "a row a day, whose date has an idle midnight": (
        days(f"date,pollutant,{H01}", lambda d, vs: f"{d:%m/%d/%Y} 12:00:00 AM,NO2,{across('{}', vs)}"),
        {},
    ),
    "a row a day, with long headings": (
        days(
            f"sitename,itemengname,monitordate,{across('MonitorValue{:02}', range(24))}",
            lambda d, vs: f"Park,NO2,{d:%F},{across('{}', vs)}",
        ),
        PARK,
    ),
    "a row a day, in a fiscal year": (
        days(
            f"測定年度,測定局コード,測定項目コード,測定月,測定日,{across('{:02}h', ONE_TO_24)}",
            lambda d, vs: f"2020,7,NO2 ,{d.month:2},{d.day:2},{across('{}', vs)}",
        ).encode("cp932"),
        {"encoding": "cp932"},
    ),
    "one station number in two provinces": (
        days(
            f"PROVINCIA,MUNICIPIO,ESTACION,MAGNITUD,PUNTO_MUESTREO,ANNO,MES,DIA,{H01}",
            lambda d, vs: "\n".join(
                f"{n},22,1,8,0{n}022001_8_8,{d:%Y,%m,%d},{across('{}', np.add(vs, n - 1))}" for n in (1, 2)
            ),
        ),
        {"station": "1022001"},
    ),
    "blocks with the station in a sentence": (
        "Station: Road  Type: 1 Hr.\n"
        + lines("date,no2", lambda t, v: f"{t},1")
        + "Station: Park Type: 1 Hr.\n"
        + CLEAN,
        PARK,
    ),
    "the time before the date": (lines("date,no2", lambda t, v: f"{t.hour + 1:02}:00 {t:%d/%m/%Y},{v}"), {}),
    "the hour after a colon, in Korean": (
        lines("날짜,오존,이산화질소", lambda t, v: f"{t:%F}:{t.hour + 1:02},1,{v}"),
        {},
    ),
    "ranges of bare hours": (lines("date,hour,no2", lambda t, v: f"{t:%F},{t.hour}-{t.hour + 1},{v}"), {}),
    "times with a spreadsheet's idle date": (lines("date,time,no2", lambda t, v: f"{t:%F},1899-12-31 {t:%T},{v}"), {}),
    "raw hours beside a smoothed value": (
        lines("UTC,Parameter,Value,RawConcentration,AQI", lambda t, v: f"{t},NO2,1,{v},2"),
        {},
    ),
    "titles about other means": (
        "NO2 limit: 25 as a 24-hour mean\nLast 48 hours\nCO and O3 are 8-hour means\nThe index uses running means\n"
        + CLEAN
        + "Highest 8-hour mean\n8-hour mean,3\n",
        {},
    ),
    "other lines between the readings": (
        lines("date,no2,o3", lambda t, v: f"{t},{v},1\nwifi lost, code 3\n{t + HOUR / 360},,"),
        {},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_reads_the_same(read, shape):
    content, flags = SHAPES[shape]
    pd.testing.assert_series_equal(read(content, **flags).to_series(), HOURS)


@pytest.mark.parametrize(
    "shape", ["a row a day, in blocks", "a column a station, the pollutant in a column", "labelled rows"]
)
def test_the_size_of_the_pieces_changes_nothing(read, monkeypatch, shape):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2000)
    content, flags = SHAPES[shape]
    pd.testing.assert_series_equal(read(content, **flags).to_series(), HOURS)


def test_a_dataframe_with_a_header_of_two_rows():
    frame = pd.concat({("Road", "NO2"): HOURS + 1, ("Park", "NO2"): HOURS, ("Park", "O3"): HOURS + 2}, axis=1)
    assert cgan_jax.read(frame, station="Park").to_series().equals(HOURS)


@pytest.mark.parametrize("headings", ["H{0:02},V{0:02}", "H{0:02},Flag_H{0:02}"])
def test_a_flag_beside_each_hour_is_followed(read, headings):
    text = days(
        "date,pollutant," + across(headings, ONE_TO_24),
        lambda d, vs: f"{d:%F},NO2," + ",".join(f"{v},{'VN'[hour == 3]}" for hour, v in enumerate(vs)),
    )
    assert read(text).to_series().equals(HOURS.mask(HOURS.index.hour == 3))


def test_a_column_a_station_serves_as_a_network(saved_as):
    path = saved_as(SHAPES["a column a station"][0])
    records = read_network(path, "NO2", DataConfig(pollutant="no2"))
    assert [(r.station, r.values.iloc[0]) for r in records] == [("Park", HOURS.iloc[0]), ("Road", 1)]


def test_a_files_name_tells_the_pollutant_of_its_stations(saved_as):
    for name, value in (("2021NO2.csv", "{}"), ("2021O3.csv", "1")):
        path = saved_as(lines("date,Road,Park", lambda t, v, value=value: f"{t},1,{value.format(v)}"), name)
    assert cgan_jax.read(path.parent, **NO2_AT_PARK).to_series().equals(HOURS)
    with pytest.raises(UserError, match="no no2"):
        cgan_jax.read(path, **NO2_AT_PARK)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (CLEAN.replace("no2", "NO2 8h max"), {"pollutant": "no2"}, "no no2"),
        ("Type: Running Avg 8 Hr.\n" + CLEAN, {}, "more than an hour"),
        (CLEAN + "NO2 values are 24-hour means\n", {}, "more than an hour"),
        ("Hourly AQI for NO2\n" + SHAPES["a column a station"][0], PARK, "an index"),
        (lines("Datum,O3,Auswertung", lambda t, v: f"{t},{v},Acht-Stunden-Mittelwert"), {}, "other periods"),
        (lines("date,Road NO2,Park O3", lambda t, v: f"{t},{v},1"), NO2_AT_PARK, "no no2 at station Park"),
        (lines("date,slot,no2", lambda t, v: f"{t:%F},{t.hour},{v}"), {}, "24 rows for each date.*time_column"),
        (SHAPES["a row a day, in Chinese"][0], {}, "garbled.*encoding"),
        (SHAPES["a row a day, in a fiscal year"][0], {}, "garbled.*encoding"),
        (CLEAN.replace("no2", "NO2 running annual mean"), {}, "more than an hour"),
        (CLEAN.replace("no2", "NO2 (AQI)"), {"unit": "ug/m3"}, "an index"),
        (lines("date,no2,unit", lambda t, v: f"{t},{v},AQI"), {}, "an index"),
        (lines("date,no2,duration", lambda t, v: f"{t},{v},24 HOUR"), {}, "other periods"),
        (lines("start,end,no2", lambda t, v: f"{t},{t + 8 * HOUR},{v}"), {}, "other periods"),
        (lines("date,no2", lambda t, v: f"{t},{'' if t.hour else v}"), {}, "daily values"),
        (lines("date,parameter,value", lambda t, v: f"{t},Silicon PM2.5 LC,{v}"), {"pollutant": "pm25"}, "no pm25"),
        (CLEAN.replace("no2", "pm1.0"), {"pollutant": "pm10"}, "no pm10.*PM1"),
        (lines("date,ws,wd,temp", lambda t, v: f"{t},1,2,3"), {"pollutant": "no2"}, "no no2"),
        (lines("date,POC,no2", lambda t, v: f"{t},1,1\n{t},3,{v}"), {}, "where='POC=1'"),
        (lines("date,POC,no2", lambda t, v: f"{t},1,{v}"), {"where": "POC=2"}, "No row has POC=2.*one of 1"),
        (CLEAN, {"where": "POC=2"}, "no table has"),
        (CLEAN, {"where": "POC"}, "COLUMN=VALUE"),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (lines("date,no2,Calidad", lambda t, v: f"{t},{v},{1 + (t.hour == 3)}"), {}, "where='Calidad=1'"),
        (lines("date,no2,status,qc", lambda t, v: f"{t},{v},OK,{'*' * (t.hour == 3)}"), {}, "column qc"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_is_not_an_hourly_concentration_or_is_in_doubt_is_refused(read, content, flags, cause):
    with pytest.raises(UserError, match=cause):
        read(content, **flags)


@pytest.mark.parametrize(
    "headings",
    [
        ("pm2_5_atm", "pm2_5_cf_1"),
        ("NO2 (ppb)", "NO2 (ug/m3)"),
        ("PM1.0", "PM10"),
        ("PM10", "Volatile PM10"),
        ("1,3-butadiene", "cars"),
    ],
)
def test_any_name_that_an_error_offers_works(read, headings):
    text = lines("date," + across('"{}"', headings), lambda t, v: f"{t},{v},{v + 1}")
    with pytest.raises(UserError) as refusal:
        read(text, pollutant="nothing")
    offered = str(refusal.value).rpartition(": ")[2].removesuffix(".").split(", ")
    assert sorted(read(text, pollutant=name).target.values.iloc[0] - HOURS.iloc[0] for name in offered) == [0, 1]


def test_an_inferred_stamp_is_said_and_can_be_overruled(read):
    text = SHAPES["days from 01:00 to 00:00"][0]
    assert (read(text).origin.stamp, len(read(text).origin.notes)) == ("end", 1)
    assert read(text, stamp="start").to_series().dropna().equals(HOURS.shift(freq="h"))


@pytest.mark.parametrize(
    ("title", "footer", "clock"),
    [
        ("MEZ/CET\n", "", "UTC+01:00"),
        ("", "\nAll times are in EST\n", "UTC-05:00"),
        ("", "Times are local (CET or CEST).\n", "Europe/Berlin"),
        ("", "Note: times are UTC+8,\n", "UTC+08:00"),
        ("Times are UTC+1h\n", "", "UTC+01:00"),
        ("Times are UTC\N{MINUS SIGN}5\n", "", "UTC-05:00"),
        ("Times are GMT \N{EN DASH} 3:30 hours\n", "", "UTC-03:30"),
        ("Times are UTC\n- 5 stations were closed\n", "", "UTC"),
        ("Exported 1 May 2021 10:15 CET\n", "", None),
    ],
)
def test_the_clock_is_read_from_a_title_or_a_footer(read, title, footer, clock):
    assert read(title + CLEAN + footer).clock == clock


def test_a_report_type_tells_the_end_of_the_hour(read):
    text = "Report Type: TimeEnding\n" + lines("date,no2", lambda t, v: f"{t + HOUR},{v}", HOURS[3:-3])
    assert read(text).to_series().dropna().equals(HOURS[3:-3])


ALL_BUT_CO = "All pollutant units are µg/m3 except CO which is in 10µg/m3\n" + lines(
    "date,CO,NO2", lambda t, v: f"{t},{v},{v}"
)


@pytest.mark.parametrize(
    ("content", "pollutant", "factor"),
    [
        (CLEAN.replace("no2", "CO (10 µg/m3)"), "co", 10),
        (lines("date,CO,unit", lambda t, v: f"{t},{v},0.1PPM"), "co", 116.44),
        (CLEAN.replace("no2", "PM 10 µg/m3"), "pm10", 1),
        (ALL_BUT_CO, "co", 10),
        (ALL_BUT_CO, "no2", 1),
        (CLEAN + "Units: ppb\n", "no2", 1.9125),
        ("Unit,ppb\n" + CLEAN + "Values measured in mg/m3\n" + CLEAN.replace("no2", "co"), "co", 1000),
        (lines("date,id_station,id_parameter,value,unit", lambda t, v: f"{t},Park,NO2,{v},1"), "no2", 1.9125),
    ],
    ids=lambda value: "" if isinstance(value, str) and len(value) > 9 else value,
)
def test_the_unit_keeps_its_scale_wherever_it_is_written(read, content, pollutant, factor):
    record = read(content, pollutant=pollutant)
    assert to_micrograms(record.unit, record.pollutant) == pytest.approx(factor)


def test_a_units_code_is_no_unit(read):
    assert read(lines("date,no2,unit", lambda t, v: f"{t},{v},1"), unit="ppb").unit == "ppb"


@pytest.mark.parametrize("fillers", [("Down", "Calib", "<Samp"), (9997, 9998, 9999)])
def test_a_long_outage_written_in_words_or_codes_leaves_the_other_hours(read, fillers):
    record = read(lines("date,no2", lambda t, v: f"{t},{v if t.day > 13 else fillers[t.hour % 3]}"))
    assert record.to_series().dropna().equals(HOURS["2021-03-14":])
    assert sum(record.origin.dropped.values()) == 13 * 24


def test_each_unreadable_hour_of_a_row_is_counted(read):
    text = days(f"date,pollutant,{H01}", lambda d, vs: f"{d:%F},NO2,7#,8*,{across('{}', vs[2:])}")
    assert read(text).origin.dropped == {"unreadable times or values": 40}


def test_the_epas_local_time_is_standard_time_all_year(read):
    text = lines(
        "State Code,County Code,Site Num,Parameter Name,Date Local,Time Local,Date GMT,Time GMT,"
        "Sample Measurement,Qualifier",
        lambda t, v: f"06,037,0002,NO2,{t:%F,%H:%M},{t + 8 * HOUR:%F,%H:%M},{v},{'IT' * (t.day == 3)}",
    )
    record = read(text, timezone="UTC")
    assert record.to_series().dropna().equals(HOURS.shift(8, freq="h"))
    assert record.origin.notes == ["Values that carry a qualifier are kept: 24."]
    with pytest.raises(UserError, match="its clock is UTC-08:00"):
        read(text, clock="America/Los_Angeles")


@pytest.mark.parametrize(("separator", "marked"), [(",", '"1,250"'), (";", "1.250")])
def test_a_mark_among_whole_numbers_parts_thousands(read, separator, marked):
    text = lines(
        f"date{separator}pm10", lambda t, v: f"{t}{separator}{marked if t.hour == 3 and t.day == 3 else int(v)}"
    )
    assert read(text).target.values.max() == 1250


def test_values_below_a_limit_are_counted(read):
    record = read(lines("date,no2", lambda t, v: f"{t},{'<2' if t.hour == 3 else v}"))
    assert (record.target.values.min(), record.origin.notes[0][-24:]) == (1, " half of that limit: 20.")


def test_a_change_of_unit_outside_the_period_is_no_obstacle(read):
    text = lines("date,no2,unit", lambda t, v: f"{t},{v},{'ppb' if t.day > 9 else 'ug/m3'}")
    record = read(text, start="2021-03-10")
    assert (record.unit, record.to_series().equals(HOURS["2021-03-10":])) == ("ppb", True)


def test_a_code_joins_a_stations_spellings_across_files(saved_as):
    header = "date,station id,station,no2"
    saved_as(lines(header, lambda t, v: f"{t},7,Old Park,{v}\n{t},8,Road,1", HOURS[:240]), "a.csv")
    path = saved_as(lines(header, lambda t, v: f"{t},007,New Park,{v}", HOURS[240:]), "b.csv")
    for station in ("7", "Old Park", "new park"):
        assert cgan_jax.read(path.parent, station=station).to_series().equals(HOURS)


def test_a_copy_with_fewer_decimals_is_no_conflict(saved_as):
    saved_as(CLEAN, "a.csv")
    path = saved_as(lines("date,no2", lambda t, v: f"{t},{v:.0f}"), "b.csv")
    assert cgan_jax.read(path.parent, station="Park").to_series().equals(HOURS)


@pytest.mark.parametrize("steps", [(80, 80), (145, 145), (80, 120)])
def test_readings_at_odd_steps_lose_no_hour(read, steps):
    first, second = (
        pd.date_range(f"2021-03-0{2 * k + 1}", f"2021-03-0{2 * k + 3}", freq=f"{s}s", inclusive="left")
        for k, s in enumerate(steps)
    )
    times = first.append(second).delete(slice(None, None, 50))
    readings = pd.Series(np.arange(len(times)) % 17.0, times, name="pm10")
    np.testing.assert_allclose(read(readings.to_csv()).target.values, readings.resample("h").mean())


def test_everything_is_read_though_one_station_cannot_be(saved_as):
    rows = lines("date,site,no2,o3,ws", lambda t, v: f"{t},10,{v},{v + 1},1\n{t},9,{v + 2},x{v},1")
    saved_as("date,no2,no2\n" + "not a time,1\n" * 9, "broken.csv")
    path = saved_as(rows, "network.csv")
    records, refused = read_files([path, path.with_name("broken.csv")], DataConfig()).channels()
    found = [(r.station, r.quantity, r.values.iloc[0] - HOURS.iloc[0]) for r in records]
    assert found == [("9", "NO2", 2), ("10", "NO2", 0), ("10", "O3", 1)]
    assert list(map(str, refused)) == ["O3 at 9", str(path.with_name("broken.csv"))]
    records, refused = read_files(path, DataConfig(station="10,11", pollutant="o3,ws,so2")).channels()
    assert ([r.quantity for r in records], list(map(str, refused))) == (["O3", "ws"], ["so2", "11"])


def test_a_column_that_cannot_tell_its_decimal_mark_asks(read):
    text = lines("date;cars", lambda t, v: f"{t};{comma(f'{v:.3f}')}")
    with pytest.raises(UserError, match="decimal='comma'"):
        read(text)
    assert [read(text, decimal=mark).target.values.iloc[0] / HOURS.iloc[0] for mark in ("comma", "point")] == [1, 1000]


def test_rows_are_freed_without_the_garbage_collector(tmp_path):
    """The commands seldom collect, so a cycle would keep every batch of a large file."""
    path = tmp_path / "hours.csv"
    path.write_text(lines("date,no2,unit", lambda time, value: f"{time},{value},ppb"))
    gc.collect()
    gc.disable()
    try:
        assert cgan_jax.read(path).unit == "ppb"
        assert not any(type(each) is Batch for each in gc.get_objects())
    finally:
        gc.enable()


def test_a_sheet_that_cannot_be_read_is_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        HOURS.to_excel(book, sheet_name="hours")
        pd.DataFrame({"when": ["soon", "later"], "no2": [1, 2]}).to_excel(book, sheet_name="more", index=False)
    record = cgan_jax.read(tmp_path / "book.xlsx")
    assert record.to_series().equals(HOURS)
    assert any("was not read" in note for note in record.origin.notes)


def test_epa_codes_that_lost_their_zeros_stay_apart(read):
    text = lines(
        "State Code,County Code,Site Num,Parameter Name,Date Local,Time Local,Sample Measurement",
        lambda t, v: f"6,1,11,NO2,{t:%F,%H:%M},{v}\n6,11,1,NO2,{t:%F,%H:%M},{v + 1}",
    )
    assert read(text, station="06-001-0011").to_series().equals(HOURS)
