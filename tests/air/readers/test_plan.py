"""Every column and title gets one role, and every line and value is accounted for."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from air.readers.tables import CLEAN, HOUR, HOURS, across, days, lines

import cgan_jax
from cgan_jax.air.names import unit_in_heading
from cgan_jax.air.readers import files
from cgan_jax.air.readers.long_table import MAX_NOTES, Log, explain
from cgan_jax.air.readers.reading import read_files, read_network, read_record
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

FIRST, SECOND = HOURS[:240], HOURS[240:]


def segments_in(path, *names, **flags):
    contents = read_files(path, DataConfig(**flags)).contents
    stations = {each for each in contents.stations if not each or flags.get("station") in (None, each.main)}
    return contents.segments(names or ["NO2"], stations)


def test_the_plan_states_the_role_of_every_column_and_title(saved_as):
    header = "Air report\nTimes are UTC+1\nNo,date,site,lat,NO2,status,PM10,remark\n,,,,ppb,,ug/m3,"
    text = lines(header, lambda t, v: f"{t.day * 24 + t.hour},{t},Park,40.4,{v},V,1,fine") + "Hour ending\n"
    (segment,) = segments_in(saved_as(text))
    assert [tuple(role) for role in segment.table.roles] == [
        ("No", "not used", "it counts the rows"),
        ("date", "time", "by its heading or cells"),
        ("site", "station", "by its heading"),
        ("lat", "not used", "it describes the site or the instrument"),
        ("NO2", "value", "it holds numbers or names a pollutant"),
        ("status", "flag", "by its heading"),
        ("PM10", "value", "it holds numbers or names a pollutant"),
        ("remark", "not used", "it holds no numbers"),
        ("line 1 'Air report'", "not used", "it says nothing that is known"),
        ("line 2 'Times are UTC+1'", "clock", "UTC+01:00"),
        ("line 4 'ppb ug/m3'", "units", "one for each column"),
        ("line 485 'Hour ending'", "stamp", "end"),
    ]
    assert explain([segment])[-2:] == [
        "485 lines: 480 of values, 4 of titles and header, 1 of the footer",
        "960 values: 480 read, 480 not asked for",
    ]


JUNK = ["", "NA", "Calib", "7#", "-999"]
STAMPS = pd.date_range("2021-03-01", periods=24 * 12, freq="h")


def generated(seed):
    """A table of some shape with planted junk: its rows, what is planted in them, and Park's good hours of NO2."""
    rng = np.random.default_rng(seed)
    shape, planted, good = seed % 3, Counter(), {}

    def cell(time, is_wanted):
        value = round(rng.uniform(5, 90), 2)
        text, flag = rng.choice(JUNK) if rng.random() < 0.05 else value, "I" if rng.random() < 0.05 else "V"
        planted.update(given=1, wanted=is_wanted)
        if is_wanted and text == value and flag == "V":
            good[time] = value
        return f"{text},{flag}"

    header, times = [
        ("date,site,kit,NO2,status,O3,status", STAMPS),
        ("date,site,kit,pollutant,value,status", STAMPS),
        ("date,site,kit,pollutant," + across("H{0:02},V{0:02}", range(1, 25)), STAMPS[::24]),
    ][shape]
    rows = ["A report"] * int(rng.integers(3)) + [header]
    for time in times:
        for site, kit in ("Park", "new"), ("Park", "old"), ("Road", "new"):
            start, is_wanted, before = f"{time},{site},{kit}", (site, kit) == ("Park", "new"), planted["given"]
            for name in ("NO2", "O3") if shape else ():
                hours = range(24 if shape == 2 else 1)
                cells = [cell(time + hour * HOUR, is_wanted and name == "NO2") for hour in hours]
                rows.append(",".join([start, name, *cells]))
            if not shape:
                rows.append(f"{start},{cell(time, is_wanted)},{cell(time, False)}")
            planted["unfit"] += (planted["given"] - before) * (kit == "old")
        if time != times[-1] and rng.random() < 6 / len(times):
            damage = [f"{time},Park", "power lost", f"{time}" + ",1" * 60]
            rows.append(rng.choice([*damage, header, header.replace("date", "Time")] if seed % 2 else damage))
            planted["damaged"] += rows[-1] in damage
    return rows + ["End of the report"] * int(rng.integers(3)), planted, pd.Series(good)


@pytest.mark.parametrize("seed", range(12))
def test_values_used_and_values_dropped_add_up_to_those_given(saved_as, monkeypatch, seed):
    if seed >= 6:
        monkeypatch.setattr(files, "BLOCK_BYTES", 4000)
    rows, planted, good = generated(seed)
    path = saved_as("\n".join(rows) + "\n")
    accounts = [segment.table for segment in segments_in(path, station="Park", where=("kit=new",))]
    kinds = sum((account.lines for account in accounts), Counter())
    fates = sum((account.values for account in accounts), Counter())
    assert (kinds.total(), kinds["damaged"]) == (len(rows), planted["damaged"])
    assert fates.total() == planted["given"]
    assert (fates["read"], fates["failing a condition"]) == (planted["wanted"], planted["unfit"])

    record = cgan_jax.read(path, station="Park", where="kit=new")
    dropped = Counter(record.origin.dropped)
    assert record.target.values.dropna().to_dict() == good.to_dict()
    assert dropped.pop("damaged lines", 0) == planted["damaged"]
    assert len(good) + dropped.total() == planted["wanted"]


def test_rows_and_tables_that_give_nothing_are_named(read):
    merged = lines("date,pollutant,value", lambda t, v: f"{t},{'' if t.hour == 3 else 'NO2'},{v}")
    assert read(merged).origin.dropped == {"rows that name no quantity": 20}
    assert re.search("was asked for: .* line 482", str(read(CLEAN + CLEAN.replace("no2", "o3")).origin.notes))
    rolling = "NO2 is an 8-hour mean\n" + lines("date,no2", lambda t, v: f"{t},{v}", SECOND)
    record = read(lines("date,no2", lambda t, v: f"{t},{v}", FIRST) + rolling)
    assert (record.target.measured.sum(), "Left out, 240 values of NO2" in str(record.origin.notes)) == (240, True)


def stacked(first, second):
    return lines(first, lambda t, v: f"{t},{v},1", FIRST) + lines(second, lambda t, v: f"{t},1,{v}", SECOND)


@pytest.mark.parametrize("time", ["Date", "Fecha", "Tijdstip", "Period 1", "Means of 60 min at 3 m", ""])
def test_a_stacked_table_is_seen_however_it_heads_its_time(read, time):
    assert read(stacked("date,NO2,PM10", f"{time},PM10,NO2")).to_series().equals(HOURS)
    assert (
        read(stacked("date,Park,Road", f"{time},Road,Park"), pollutant="no2", station="Park").to_series().equals(HOURS)
    )


def interrupted(header, line):
    rest = ",1" * (header.count(",") - 1)
    return lines(header, lambda t, v: f"{t},{v}{rest}", FIRST) + lines(line, lambda t, v: f"{t},{v}{rest}", SECOND)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("date,NO2,PM10", "Tijdstip,fijnstof,gas"),
        ("date,NO2,PM10", ",fijnstof,gas"),
        ("date,NO2", "Tijdstip,fijnstof"),
        ("date,NO2 (ug/m3)", ",ppb"),
        ("date,NO2", "Ozone"),
        ("date,NO2", "Station: Road"),
        ("date,NO2", "Times are UTC+1"),
    ],
)
def test_a_line_that_may_change_the_values_below_it_is_a_question(read, header, line):
    with pytest.raises(UserError, match=r"line 242, .* may change what the values below it are.*calls the time date"):
        read(interrupted(header, line))


def test_a_header_below_such_a_line_settles_it(read):
    assert read(interrupted("date,NO2", "Tijdstip,fijnstof\ndate,PM10")).to_series().equals(FIRST)


@pytest.mark.parametrize("line", ["Power failure", "No data available", "Station: Park", ",-"])
def test_a_line_that_says_nothing_new_is_passed_over(read, line):
    record = read("Station: Park\n" + interrupted("date,NO2", line))
    assert record.to_series().equals(HOURS)
    assert record.origin.dropped == {"damaged lines": 1}


def two_blocks(first, second):
    return lines(first, lambda t, v: f"{t},{v}", FIRST) + lines(second, lambda t, v: f"{t},{v}", SECOND)


@pytest.mark.parametrize("name", ["Road", "elm road,", '"Elm Road, north"', "ES0118A", "Site 2", "東四"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("date,NO2", "{}"),
        ("Park\ndate,NO2", "{}\ndate,NO2"),
        ("date,NO2\nPark", "date,NO2\n{}"),
        ("Station: Park\ndate,NO2", "{}\ndate,NO2"),
    ],
)
def test_a_bare_name_between_two_blocks_never_joins_them(read, first, second, name):
    with pytest.raises(UserError, match=r"line 24\d, .* may name another station"):
        read(two_blocks(first, second.format(name)))


def test_blocks_are_read_once_their_stations_are_named_or_their_titles_are_dates(read):
    named = two_blocks("Station: Park\ndate,NO2", "Kerbside\nStation: Road\ndate,NO2")
    assert read(named, station="Road").to_series().equals(SECOND)
    assert read(two_blocks("date,NO2\n,Avg", "date,NO2\n,Avg")).to_series().equals(HOURS)
    for second in "Week 11", "March 2021", "Page 2", "Exported by Envista", "Park":
        assert read(two_blocks("Park\ndate,NO2", f"{second}\ndate,NO2")).to_series().equals(HOURS)


@pytest.mark.parametrize(("heading", "texts"), [("name", ["Park", "Road"]), ("Sampling place", "ab"), ("id", "48")])
def test_a_column_that_may_name_stations_never_joins_those_that_measured_in_turn(read, saved_as, heading, texts):
    first, second = (
        lines(f"date,{heading},NO2", lambda t, v, text=text: f"{t},{text},{v}", hours)
        for text, hours in zip(texts, [FIRST, SECOND], strict=True)
    )
    one_file = first + second.partition("\n")[2]
    for source in saved_as(one_file, "both"), [saved_as(first, "1"), saved_as(second, "2")]:
        with pytest.raises(UserError, match=f"column {heading} may name several stations"):
            cgan_jax.read(source)
    assert read(first).to_series().equals(FIRST)
    assert read(one_file, where=f"{heading}={','.join(texts)}").to_series().equals(HOURS)
    assert read(one_file.replace(heading, "station"), station=texts[1]).to_series().equals(SECOND)


@pytest.mark.parametrize("space", ["", " "])
@pytest.mark.parametrize("name", ["Elm Road, north", 'Elm Road, "north"'])
def test_a_quoted_name_stays_as_it_is_written(read, space, name):
    quoted = name.replace('"', '""')
    assert read(lines("date,site,NO2", lambda t, v: f'{t},{space}"{quoted}",{v}')).station == name


def test_one_pass_gives_the_site_and_the_network_as_two_would(saved_as):
    files = [
        saved_as(lines("date,site,NO2", lambda t, v, name=name: f"{t},{name},{v + len(name)}"), name)
        for name in ("Park", "Bridge")
    ]
    options = DataConfig(station="Bridge")
    both = read_files(files, DataConfig())
    site, alone = both.at("Bridge").record(), read_record(files, options)
    assert (site.fingerprint(), site.station, site.notes) == (alone.fingerprint(), "Bridge", alone.notes)
    network = [(each.station, each.values.mean(), each.origin.notes) for each in both.usable()]
    assert network == [(x.station, x.values.mean(), x.origin.notes) for x in read_network(files, "NO2", options)]
    with pytest.raises(UserError, match="There is no station Road"):
        both.at("Road").record()


def test_notes_beyond_those_shown_are_counted():
    log = Log.joined(Log(notes=[f"Note {number}"]) for number in [*range(MAX_NOTES + 3), 0])
    assert (len(log.notes), log.notes[-1][:28]) == (MAX_NOTES + 1, "Further notes, not shown: 3.")


def test_the_column_that_tells_series_apart_is_sought_among_labels_first(read):
    def rows(day, values):
        return f"{day:%F},{across('{}', values)},Park\n{day:%F},{across('{}', np.add(values, 100))},Road"

    with pytest.raises(UserError, match="repeat for each place"):
        read(days(f"date,{across('{}', range(24))},place", rows))


def test_a_column_without_a_heading_is_not_proposed_as_a_condition(read):
    text = lines("date;NO2;", lambda t, v: f"{t};{v};Park\n{t};{v + 9};Road")
    with pytest.raises(UserError, match=r"each label in column 3\. Give that a heading"):
        read(text)
    assert read(text.replace("NO2;", "NO2;kind"), where="kind=Park").to_series().equals(HOURS)


@pytest.mark.parametrize("heading", ["PM2.5-10", "PM10-2.5"])
def test_coarse_particles_are_not_taken_for_fine_ones(read, heading):
    with pytest.raises(UserError, match="There is no"):
        read(lines(f"date,{heading}", lambda t, v: f"{t},{v}"), pollutant="pm2.5")


def test_the_first_of_two_tables_is_never_taken_for_titles(read):
    text = stacked("date,NO2,PM10", "Date,PM10,NO2").splitlines(keepends=True)
    with pytest.raises(UserError, match="values from line 1, and no header above"):
        read("".join(text[200:]))
    in_seconds = [f"{pd.Timestamp(row[:19]).timestamp():.0f}{row[19:]}" if row[0] == "2" else row for row in text]
    assert read("".join([text[0], *in_seconds[217:]])).to_series().equals(HOURS[216:])


def test_a_footer_that_looks_like_a_header_is_still_read(read):
    assert read(CLEAN + "Pollutant,NO2\nUnits: ppb\n").unit == "ppb"


def test_numbered_sensors_are_a_question_and_no_2_alone_is_no2(read):
    twins = lines("date,NO_1,NO_2,NO2_1,NO2_2", lambda t, v: f"{t},1,{v + 2},{v},{v + 1}")
    with pytest.raises(UserError, match=r"Several columns hold NO2.*: NO2_1, NO2_2\."):
        read(twins)
    with pytest.raises(UserError, match="'NO sensor 2'"):
        read(twins, pollutant="NO_2")
    for shift, name in enumerate(["NO2_1", "NO2_2", "NO sensor 2"]):
        assert read(twins, pollutant=name).to_series().tolist() == (HOURS + shift).tolist()
    assert read(lines("date,NO_2,NO2_1", lambda t, v: f"{t},1,{v}")).to_series().equals(HOURS)
    assert read(lines("date,NO,NO_2,O_3", lambda t, v: f"{t},1,{v},2")).to_series().equals(HOURS)
    with pytest.raises(UserError, match="no no2"):
        read(lines("date,NO_1,NO_2", lambda t, v: f"{t},1,{v}"), pollutant="no2")


@pytest.mark.parametrize("second", ["status", "Status", "status.1"])
def test_a_condition_follows_each_pollutants_own_flag(read, second):
    text = lines(f"date,PM10,status,NO2,{second}", lambda t, v: f"{t},{v},{'RP'[t.day > 5]},{v},{'RP'[t.day > 9]}")
    assert [r.target.measured.sum() for r in read(text, pollutant="pm10,no2", where="status=R").records] == [120, 216]


def test_a_condition_on_two_columns_of_one_name_is_a_question(read):
    with pytest.raises(UserError, match="2 of its columns are called kit"):
        read(lines("date,kit,PM10,kit,NO2", lambda t, v: f"{t},a,1,b,{v}"), where="kit=a")


def test_advice_on_unknown_flags_counts_each_and_proposes_no_list_that_keeps_all(read):
    text = lines("date,no2,qc", lambda t, v: f"{t},{v},{'Invalid' if t.day == 1 else t.day < 5}")
    with pytest.raises(UserError, match=r"'False' on 384 values, 'True' on 72 .*if only 'False' is.*'qc=False'"):
        read(text)
    assert read(text, where="qc=False,True").target.measured.sum() == 19 * 24


def test_openairs_ratified_and_provisional_hours_both_count(read):
    text = lines("site,code,date,no2,no2_qc", lambda t, v: f"Park,P1,{t},{v},{str(t.day < 5).upper()}")
    assert read(text).to_series().equals(HOURS)
    assert read(text, where="no2_qc=TRUE").target.measured.sum() == 96


@pytest.mark.parametrize(
    ("title", "clock"),
    [
        ("Times are GMT - 1 hour means", "UTC"),
        ("Times are GMT - 15 minute averages", "UTC"),
        ("GMT - 01/01/2019", "UTC"),
        ("Data GMT - 2019-01-01 onwards", "UTC"),
        ("Times are GMT - 3 sites", None),
        ("Times are GMT - 5 (winter)", "UTC-05:00"),
        ("Times are UTC+5.5", "UTC+05:30"),
        ("UTC_OFFSET,8", "UTC+08:00"),
        ("UTC offset: -3.5", "UTC-03:30"),
        ("UTC_OFFSET,8,9", None),
        ("UTC_OFFSET,unknown", None),
        ("Times are UTC\nTimes are UTC+1", None),
    ],
)
def test_a_titles_clock_is_exact_or_unknown_and_can_be_overruled(read, title, clock):
    assert read(f"{title}\n{CLEAN}").clock == clock
    assert read(f"{title}\n{CLEAN}", clock="Europe/Madrid").clock == "Europe/Madrid"


def test_a_clock_in_the_times_heading_binds(read):
    with pytest.raises(UserError, match="its clock is UTC"):
        read(CLEAN.replace("date", "date (UTC)"), clock="Europe/Madrid")


def test_only_a_unit_in_brackets_is_a_unit():
    for unit in "°C", "F", "m/s", "km/h", "W/m²", "m s**-1", "%", "hPa", "inch", "°", "1/h", "degrees C", "0.1 mm":
        assert unit_in_heading(f"reading ({unit}) [2 m above gnd]") == unit
    for remark in "10 m", "roof", "wmo code", "sfc", "2":
        assert unit_in_heading(f"reading ({remark})") is None


def test_a_value_packed_with_its_code_is_no_decimal(read):
    text = lines("DATE,TMP,SLP", lambda t, v: f'{t},"+{v:04.0f},1","{10000 + v:.0f},1"')
    for name in "TMP", "SLP":
        with pytest.raises(UserError, match="pack a value and a code"):
            read(text, pollutant=name)
    assert read(text, pollutant="TMP", decimal="comma").target.values.iloc[0] == round(HOURS.iloc[0]) + 0.1


@pytest.mark.parametrize("header", ["UTC,Parameter,Unit,Value,AQI", "UTC,Parameter,Unit,Value,FullAQSCode"])
def test_airnows_smoothed_value_is_never_taken_for_hours(read, header):
    with pytest.raises(UserError, match="mean over several hours"):
        read(lines(header, lambda t, v: f"{t},PM2.5,UG/M3,{v},50"))


def test_the_eeas_sampling_points_in_spain_are_one_station(saved_as):
    points = ("ES/SP_28079004_8_8", 8), ("ES/SP_28079004_14_6", 7), ("ES/SP_08019043_8_8", 8)
    text = lines(
        "Samplingpoint,Pollutant,Start,Value,Validity",
        lambda t, v: "\n".join(f"{point},{code},{t},{v},1" for point, code in points),
    )
    found = [(r.station, r.quantity) for r in read_files(saved_as(text), DataConfig()).channels()[0]]
    assert found == [("08019043", "NO2"), ("28079004", "NO2"), ("28079004", "O3")]


def test_stations_are_read_from_a_row_whose_label_is_on_the_right(read):
    text = lines("Road,Park,Station\nNO2,NO2,Pollutant", lambda t, v: f"1,{v},{t}")
    assert read(text, station="Park").to_series().equals(HOURS)


SAME = {
    "a parameter code": (lines("date,Param,Value", lambda t, v: f"{t},PM2.5-88101,{v}"), "pm2.5"),
    "a code in a heading": (lines("date,NO2,PM2.5-88101", lambda t, v: f"{t},1,{v}"), "pm2.5"),
    "a code after a space": (lines("date,NO2,PM 2.5-88101", lambda t, v: f"{t},1,{v}"), "pm2.5"),
    "an instrument in a heading": (lines("date,PM10 BAM 1020", lambda t, v: f"{t},{v}"), "pm10"),
    "ERA5": (lines("valid_time,t2m,latitude,longitude", lambda t, v: f"{t},{v},48,11"), "t2m"),
    "spaces": (lines("Year Month Day Hour NO2", lambda t, v: f"{t:%Y %m %d %H} {v}"), "no2"),
    "aligned": (lines("The date and hour\n date  O3 (ppb)  NO2 (ppb)", lambda t, v: f" {t} {1:8} {v:8}"), "no2"),
    "spaces, with a date and a time": (lines("Date Time O3 NO2", lambda t, v: f"{t} 1 {v}"), "no2"),
    "SINCA": (
        lines("FECHA (YYMMDD);HORA (HHMM);;", lambda t, v: f"{t:%y%m%d;%H%M};{str(v).replace('.', ',')};"),
        "no2",
    ),
}


@pytest.mark.parametrize("way", SAME)
def test_other_services_tables_read_the_same(read, way):
    text, name = SAME[way]
    assert read(text, pollutant=name).target.values.to_dict() == HOURS.to_dict()


def test_rows_of_another_width_are_refused_with_advice_that_fits(read):
    with pytest.raises(UserError, match=r"Give every column a heading[^.]*\.$"):
        read(lines("date;no2", lambda t, v: f"{t};{v};1"))
    with pytest.raises(UserError, match="semicolons"):
        read(lines("date,no2,", lambda t, v: f"{t},{str(v).replace('.', ',')}"))
    with pytest.raises(UserError, match="every column a heading"):
        read(lines("date PM10 NO2 ppb", lambda t, v: f"{t} 1 {v}"))


def test_meteoblues_offset_and_units_are_in_rows_of_their_own(read):
    header = "UNIT;;;;°C;km/h\nUTC_OFFSET;;;;-5;-5\nYear;Month;Day;Hour;Temperature [2 m above gnd];Wind [10 m]"
    record = read(lines(header, lambda t, v: f"{t:%Y;%m;%d;%H};{v};1"), pollutant="Temperature")
    assert (record.unit, record.clock) == ("°C", "UTC-05:00")


def test_a_weather_services_layout_says_what_its_headings_do_not(saved_as):
    dwd = lines("STATIONS_ID;MESS_DATUM;F;D;eor", lambda t, v: f"1;{t:%Y%m%d%H};2;{v};eor")
    assert [(each.name, each.unit) for each in segments_in(saved_as(dwd), "D")] == [("F", None), ("D", "°")]
    meteostat = lines("year,month,day,hour,temp,temp_source", lambda t, v: f"{t:%Y,%m,%d,%H},{v},metar")
    assert cgan_jax.read(saved_as(meteostat)).clock == "UTC"


def test_open_meteos_rain_fell_in_the_hour_before_its_stamp(read, saved_as):
    header = "latitude,utc_offset_seconds\n40.4,0\n\ntime,temperature_2m (°C),rain (mm)"
    weather = saved_as(lines(header, lambda t, v: f"{t:%FT%H:%M},{v},{v}"), "weather.csv")
    found = read(CLEAN, clock="UTC", covariates="temperature_2m,rain", covariate_file=weather).covariates.values
    assert found["temperature_2m"].dropna().to_dict() == HOURS.to_dict()
    assert found["rain"].dropna().to_dict() == HOURS.shift(-1, freq="h").to_dict()
