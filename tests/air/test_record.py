from dataclasses import replace

from stations import channel_of, hourly

from cgan_jax.air.channel import Origin
from cgan_jax.air.record import Record


def pairs(**units):
    data = Record.of(*(channel_of(hourly(2), unit, name.replace("_", ".")) for name, unit in units.items()))
    names = [channel.quantity for channel in data.targets]
    return [(names[part], names[whole], factor) for part, whole, factor in data.parts_of_wholes]


def test_the_frame_of_several_stations_heads_each_column_differently():
    record = Record.of(*(channel_of(hourly(2), station=name) for name in ("Park", "Road")))
    assert list(record.to_frame()) == ["no2_at_park", "no2_at_road"]


def test_a_part_is_paired_with_its_nearest_whole_in_a_unit_that_compares():
    assert pairs(PM1=None, PM10=None, PM2_5=None, O3=None) == [("PM2.5", "PM10", 1), ("PM1", "PM2.5", 1)]
    assert pairs(PM1="ug/m3", PM10="mg/m3") == [("PM1", "PM10", 1000)]
    assert pairs(NOx="ppb", NO2="ug/m3", NO=None) == [("NO2", "NOx", 1.9125)]


def test_a_title_has_the_stations_name_where_it_is_known():
    record = channel_of(hourly(2), station="4")
    named = replace(record, origin=Origin(station_name="Plaza de España"))
    assert (record.title, named.title) == ("NO2 at station 4", "NO2 at Plaza de España (4)")


def test_an_earlier_workdir_keeps_its_credit_and_what_was_left_out():
    run = "Left out, 40 hours of a stuck analyser: 7 from 2019-01-01 00:00 to 2019-01-02 15:00"
    dropped = {"empty values": 9, "hours of a stuck analyser": 40}
    origin = Origin.from_stored({"layout": "Madrid, plain table", "dropped": dropped, "notes": ["Other", run]})
    assert (origin.lost, origin.stuck_runs) == ({"hours of a stuck analyser": 40}, [run])
    assert "Ayuntamiento de Madrid" in origin.credit
    assert Origin.from_stored({"layout": "UK-AIR"}).credit == ""
    assert Origin.from_stored({"synthetic": True}).credit.startswith("Synthetic")
