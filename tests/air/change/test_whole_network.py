import json

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of

from cgan_jax.air.change.estimate import effect
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError

SINCE, DAYS = "2023-03-01", 860
HOURS = {f"S{site}": hourly(DAYS, site=site) for site in range(3)}


def cut(hours, factor):
    return hours.mask(hours.index >= SINCE, factor * hours)


def table_of(stations):
    return pd.concat(stations, names=["site"]).reset_index()


def network_of(stations):
    return Record.of(*(channel_of(hours, station=name) for name, hours in stations.items()))


def test_by_the_calendar_alone_a_cut_and_the_days_it_avoided_are_found():
    site = HOURS["S0"]
    found = effect(record_of(cut(site, 0.5)), SINCE)
    assert found.low_percent < -50 < found.high_percent < -30
    assert "lower than expected from the time of year" in found.sentence
    days_above = [(hours[SINCE:].resample("D").mean() >= 25.5).sum() for hours in (site, cut(site, 0.5))]
    row = found.exceedances.query("period == 'day' and level == 25").iloc[0]
    assert 0 < row["low"] <= days_above[0] - days_above[1] <= row["high"]


def test_stations_that_move_together_give_a_mean_that_is_no_surer_than_one_of_them():
    found = effect(network_of({name: cut(hours, 0.6) for name, hours in HOURS.items()}), SINCE)
    widths = found.table.set_index("station").eval("high_percent - low_percent")
    assert widths["all"] == pytest.approx(widths.drop("all").mean(), rel=0.05)
    assert found.mean.measured == pytest.approx(np.mean([each.measured for each in found.stations.values()]))
    assert "clear fall: 3 of 3" in found.tally


def test_a_dirty_station_that_stops_is_no_fall_of_the_mean():
    road = 4 * HOURS["S1"]
    whole = effect(network_of({"S0": HOURS["S0"], "road": road}), SINCE)
    stopped = effect(network_of({"S0": HOURS["S0"], "road": road[:"2023-03-15"]}), SINCE)
    assert stopped.mean.change_percent == pytest.approx(whole.mean.change_percent, abs=2)


def test_listed_stations_have_their_mean_compared_with_the_controls_outside_them():
    table = table_of(HOURS | {name: cut(HOURS[name], 0.7) for name in ("S0", "S1")})
    found = effect(table, SINCE, station="S0,S1", network=table)
    assert found.mean.names == ["S2"]
    assert found.mean.change_percent == pytest.approx(-30, abs=2)


def test_stations_that_are_their_own_network_give_what_a_copy_of_it_gives(tmp_path):
    file, copy = tmp_path / "city.csv", tmp_path / "copy.csv"
    for path in (file, copy):
        table_of(HOURS | {"new": hourly(DAYS, site=3)["2022-06":]}).to_csv(path, index=False)
    own, copied = (effect(file, SINCE, station="all", network=network) for network in (file, copy))
    pd.testing.assert_frame_equal(own.table, copied.table)


def test_a_network_in_which_no_station_can_answer_or_whose_units_differ_is_refused():
    with pytest.raises(UserError, match=r"No station can answer\. S0: The record starts"):
        effect(network_of(HOURS), "2022-01-01")
    with pytest.raises(UserError, match="differ in unit"):
        effect(Record.of(channel_of(HOURS["S0"], station="A"), channel_of(HOURS["S1"], "ppb", station="B")), SINCE)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_command_leaves_each_station_out_of_its_own_controls_and_names_those_skipped(tmp_path, output):
    stations = HOURS | {"S0": cut(HOURS["S0"], 0.7), "=<b>new": hourly(DAYS, site=3)["2022-06":]}
    table_of(stations).to_csv(file := tmp_path / "city.csv", index=False)
    line = "effect", file, "--station=all", f"--network={file}", f"--since={SINCE}", f"--out={tmp_path}", "--json"
    rows = {row["station"]: row for row in json.loads(output(*line))}
    assert list(rows) == ["S0", "S1", "S2", "all"]
    assert sorted(rows["S0"]["names"]) == ["=<b>new", "S1", "S2"]
    assert rows["S0"]["change_percent"] == pytest.approx(-30, abs=3)
    assert rows["all"]["method"] == "calendar"
    assert "two years are needed" in rows["all"]["skipped"]["=<b>new"]
    page = (tmp_path / "effect.html").read_text("utf-8")
    assert "chance alone would give 0.3 clear results" in page
    assert "Skipped =&lt;b&gt;new." in page
    assert list(pd.read_csv(tmp_path / "effect-stations.csv")["station"]) == list(rows)
