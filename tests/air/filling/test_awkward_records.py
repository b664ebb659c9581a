"""Spikes, a choice of stations, stray dates, parts of a whole and directions."""

import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of, weather

import cgan_jax
from cgan_jax.errors import UserError

TRUTH = pd.DataFrame({name: hourly(90, site=site) for site, name in enumerate("abc")})
GAP = slice("2021-02-10", "2021-02-14")
CITY = TRUTH.assign(a=TRUTH["a"].drop(TRUTH.loc[GAP].index))


def fill(table, **settings):
    return cgan_jax.fill(table, **{"pollutant": "no2", "unit": "ug/m3", "members": 20} | settings)


def at_a(filling):
    """[hours, members]"""
    table = filling.table()
    table = table[table["station"] == "a"] if "station" in table else table
    return table.pivot(index="date", columns="member", values="no2")


def error(filling):
    return (at_a(filling).median(axis=1) - TRUTH["a"])[GAP].abs().mean()


def with_value(table, hour, station, value):
    table = table.copy()
    table.loc[pd.Timestamp(hour), station] = value
    return table.sort_index()


@pytest.fixture(scope="module")
def city():
    return fill(CITY)


@pytest.mark.parametrize(("hour", "station"), [("2021-02-12 12:00", "b"), ("2021-02-09 23:00", "a")])
def test_a_spike_stays_in_its_own_hour_and_is_named(city, hour, station):
    filling = fill(with_value(CITY, hour, station, 54_321))
    assert error(filling) == pytest.approx(error(city), rel=0.1)
    high = filling.table().query("no2 > 1000")
    assert high[["date", "station", "no2"]].drop_duplicates().to_numpy().tolist() == [
        [pd.Timestamp(hour), station, 54_321]
    ]
    assert high["measured"].all()
    assert filling.check["rmse"].max() < 1.2 * city.check["rmse"].max()
    assert f"54,321 at {hour}" in filling.report.text()


@pytest.mark.parametrize(("value", "hours"), [(1200, 1), (4000, 6), (54_321, 30)])
def test_a_neighbours_smaller_or_longer_fault_does_not_reach_the_gap(city, value, hours):
    given = CITY.copy()
    given.loc[pd.date_range("2021-02-12", periods=hours, freq="h"), "b"] = value + np.arange(hours)
    filling = fill(given)
    assert error(filling) == pytest.approx(error(city), rel=0.15)
    assert at_a(filling).max(axis=None) < 1.2 * at_a(city).max(axis=None)
    assert f"{value:,} at 2021-02-12 00:00" in filling.report.text()


def test_a_spike_at_a_campaign_or_at_its_neighbour_does_not_move_its_other_hours():
    def mean(table):
        site = table["a"][:"2021-01-31"].rename("no2")
        return at_a(cgan_jax.fill(record_of(site), table[["b", "c"]], members=20))["2021-02":].mean(axis=None)

    spiked = with_value(with_value(TRUTH, "2021-01-10", "a", 54_321), "2021-03-10", "b", 87_654)
    assert mean(spiked) == pytest.approx(mean(TRUTH), rel=0.01)


def test_a_chosen_station_is_written_alone_and_the_others_inform_it(city):
    chosen = fill(CITY, station="a")
    assert list(chosen.table()) == ["member", "date", "measured", "no2"]
    assert chosen.years["station"].tolist() == chosen.check["station"].tolist() == ["a"]
    assert error(chosen) == pytest.approx(error(city), rel=0.05)
    assert error(chosen) < 0.5 * error(fill(CITY["a"].rename("no2")))
    assert fill(CITY, station="c,a").stations == ["a", "c"]


def test_a_station_is_chosen_by_its_other_name_and_informed_by_other_files(tmp_path, city):
    for code, name in enumerate("abc", 1):
        table = CITY[name].rename("no2").to_frame().assign(station_code=code, station_name=f"Road {name}")
        table.to_csv(tmp_path / f"{name}.csv")
    chosen = fill(tmp_path, station="Road a")
    assert error(chosen) == pytest.approx(error(city), rel=0.05)
    assert "b.csv" not in chosen.report.page()


def test_stations_that_cannot_inform_are_named_and_refuse_nothing(monkeypatch):
    monkeypatch.setattr("cgan_jax.air.filling.neighbours.MAX_CHANNELS", 2)
    table = CITY.assign(c=hourly(90, seed=1), brief=TRUTH["c"][:100], ppb=TRUTH["c"]).rename_axis(columns="station")
    table = table.stack().rename("no2").reset_index()
    table["unit"] = np.where(table["station"] == "ppb", "ppb", "ug/m3")
    chosen = cgan_jax.fill(table, station="a")
    assert chosen.record.stations == ["a", "b"]
    assert "NO2 at brief, NO2 at c, NO2 at ppb." in chosen.omitted[0]


@pytest.mark.parametrize("stray", ["2011-01-01", "2020-01-01", "2020-09-01", "2024-12-31"])
def test_a_stray_date_gives_no_figure_and_moves_no_other_hour(city, stray):
    filling = fill(with_value(CITY, stray, "b", 40))
    pd.testing.assert_frame_equal(at_a(filling).dropna(), at_a(city))
    assert filling.table()["no2"].count() == city.table()["no2"].count() + 20
    assert set(filling.years["year"]) == {2021, int(stray[:4])}
    assert filling.years["mean"].isna().all()
    assert filling.exceedances.empty
    assert f"NO2 at b: a stray date, {stray}" in filling.omitted[0]


def test_a_stray_date_does_not_extend_its_station_over_the_years_of_another():
    table = pd.DataFrame({"old": hourly(1095), "new": hourly(1095, site=1)["2023":]})
    years = fill(with_value(table, "2021-01-05", "new", 40), members=1).years.dropna(subset="mean")
    assert years.query("station == 'new'")["year"].tolist() == [2023]


def test_a_year_in_which_no_station_measured_the_pollutant_stays_empty():
    both = pd.DataFrame({"no2": hourly(1095), "pm10": hourly(1095, site=1)})
    both.loc["2022", "no2"] = both.loc["2023-05":"2023-06", "no2"] = np.nan
    filling = fill(both, pollutant="no2,pm10", members=1)
    for table in filling.years.dropna(subset="mean"), filling.exceedances:
        assert set(table.query("pollutant == 'NO2'")["year"]) == {2021, 2023}
    hours = filling.table().set_index("date")["no2"]
    assert set(hours.index[hours.isna()].year) == {2022}
    assert "no station measured NO2 between 2021-12-31 and 2023-01-01" in filling.omitted[0]


def test_a_stray_date_at_a_campaign_gives_no_figure_for_the_years_between():
    site = with_value(TRUTH[["a"]][:"2021-01-31"], "2017-06-01", "a", 40)["a"].rename("no2")
    filling = cgan_jax.fill(site, TRUTH[["b", "c"]], members=2)
    assert filling.years["year"].tolist() == [2021, 2017]
    assert filling.table().query("member == 0")["no2"].count() == len(TRUTH) + 1


def particles(noise=0.0):
    rng, table = np.random.default_rng(0), pd.DataFrame({"pm10": hourly(120)})
    for whole, part in ("pm10", "pm2.5"), ("pm2.5", "pm1"):
        table[part] = table[whole] / (1 + np.exp(-1.4 - 0.9 * weather(len(table), 0.95, rng)))
    table *= np.exp(noise * rng.standard_normal(table.shape))
    return table.round(1).mask((rng.random((120, 3)) < 0.2).repeat(24, axis=0))


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_part_exceeds_its_whole_as_seldom_as_in_the_record(noise):
    given = particles(noise)
    table = fill(given, pollutant="pm1,pm2.5,pm10").table()
    for whole, part in ("pm10", "pm2.5"), ("pm2.5", "pm1"):
        real = (given[part] - given[whole]).dropna()
        filled = (table[part] - table[whole])[~(table[f"{part}_measured"] & table[f"{whole}_measured"])].dropna()
        assert (filled > 0).mean() == pytest.approx((real > 0).mean(), rel=0.3, abs=0.001)
        assert (filled == 0).mean() < (real == 0).mean() + 0.01
    for name in given:
        assert table[name][table[f"{name}_measured"]].tolist() == 20 * given[name].dropna().tolist()


def north_wind():
    return pd.Series(25 * weather(len(TRUTH), 0.95, np.random.default_rng(0)) % 360, TRUTH.index).round()


@pytest.mark.parametrize("heading", ["wd", "Wind direction (deg)", "Windrichtung", "vane (°)", "rumbo"])
def test_a_direction_is_refused(heading):
    with pytest.raises(UserError, match="A direction is not filled"):
        cgan_jax.fill(north_wind().rename(heading))


def test_a_direction_is_left_out_by_name_beside_a_pollutant_and_is_not_extended():
    filling = cgan_jax.fill(pd.DataFrame({"no2": CITY["a"], "wd": north_wind()}), pollutant="no2,wd", members=1)
    assert list(filling.table()) == ["member", "date", "measured", "no2"]
    assert "would be south: wd" in filling.omitted[0]
    with pytest.raises(UserError, match="A direction is not filled"):
        cgan_jax.fill(north_wind()[:720].rename("wd"), (north_wind() + 5).rename("wd") % 360)


def test_the_readers_notes_are_all_on_the_page_and_take_two_lines_in_the_terminal(tmp_path, output, caplog):
    table = CITY.rename_axis(columns="station").stack().rename("NO2 (ug/m3)").reset_index().dropna()
    for count, name in enumerate("abc", 1):
        table.loc[table.index[table["station"] == name][50 : 50 + count], "NO2 (ug/m3)"] = -999
    table.to_csv(tmp_path / "city.csv", index=False)
    said = output("fill", tmp_path / "city.csv", f"--out={tmp_path}/filled.csv", "--members=1")
    assert said.count("Left out in reading") == 1
    assert "more notes on the input" in said
    assert not caplog.text
    assert (tmp_path / "filled.csv.html").read_text("utf-8").count("Left out in reading") == 3
