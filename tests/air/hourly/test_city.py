"""One model of several stations."""

import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly

import cgan_jax
from cgan_jax.air.hourly.network import HourInputs, MixtureNoise, Network, initial_weights
from cgan_jax.air.hourly.past import FEATURES
from cgan_jax.air.prepare import prepare, settings_for
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology, member_levels
from cgan_jax.config import Config, load_config
from cgan_jax.errors import UserError
from cgan_jax.main import run

STATIONS = ["A/1", "B", "C <b>"]
SMALL = {"model.width": 16, "train.steps": 100, "train.epochs": 3, "train.runs": 1, "train.batch_size": 64}


def table_of(sites):
    return pd.concat(sites, names=["site"]).reset_index()


def network(days=380):
    return {name: hourly(days, site=site) for site, name in enumerate(STATIONS)}


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """Three stations with NO2, of which one also has O3, and a fourth that has only just opened."""
    folder, sites = tmp_path_factory.mktemp("city"), network() | {"New": hourly(30, site=9)}
    table = table_of(sites)
    table.loc[table["site"] == "B", "o3"] = hourly(380, seed=1).to_numpy()
    table.to_csv(folder / "city.csv", index=False)
    flags = ["--station=all", "--joint", "--pollutant=no2,o3", "--unit=ug/m3", f"--workdir={folder / 'model'}"]
    run(["train", str(folder / "city.csv"), *flags, *(f"--config.{name}={value}" for name, value in SMALL.items())])
    return cgan_jax.load(folder / "model")


def test_members_have_a_row_for_each_station_and_move_together(city):
    table = city.sample(start="2030-01-01", end="2030-06-30", members=2)
    assert list(table) == ["member", "date", "station", "no2", "o3"]
    assert table["no2"].notna().all()
    assert table["o3"].notna().equals(table["station"] == "B")
    wide = table.pivot(index=["member", "date"], columns="station", values="no2")
    assert list(wide) == STATIONS
    assert wide.mean().is_monotonic_increasing  # as the sites are made
    steps = [np.log(wide.loc[member]).diff(168) for member in (0, 1)]  # without the calendar, which all share
    assert steps[0]["A/1"].corr(steps[0]["B"]) > 0.7 > 0.3 > steps[0]["A/1"].corr(steps[1]["B"])


def test_single_days_are_numbered_so_that_their_stations_can_be_joined(city):
    days = city.sample(days=5)
    assert list(days)[:5] == ["day", "season", "day_type", "station", "no2_h00"]
    assert days[["day", "station"]].values.tolist() == [[day, name] for day in range(5) for name in STATIONS]
    assert days["o3_h00"].notna().equals(days["station"] == "B")


def test_the_report_is_of_the_city_and_names_the_station_that_was_left_out(city):
    page = city.workdir.report.read_text("utf-8")
    assert "The mean of the stations." in page
    assert "Left out, NO2 at New: The record has 30 usable days" in page
    assert page.count("<td>NO2 at C &lt;b&gt; (µg/m³)</td>") == 1  # its levels
    assert set(city.scores["pollutant"]) == {"no2_at_a_1", "no2_at_b", "o3_at_b", "no2_at_c_b"}


def test_risk_gives_the_chance_that_any_station_breaks_a_limit(city):
    level = city.record.values.filter(like="NO2")[-8760:].mean().max()
    risk = city.risk(16, limits=[f"no2:year:{level:.1f}"], standard="2008")
    own = risk.limits[risk.limits["limit"].str.contains(f"{level:.1f}".removesuffix(".0"))].set_index("station")
    means = risk.members.filter(like=own["limit"].iloc[0]).iloc[:, :3].round(1)  # as limits are judged
    assert 0 < own.loc["any", "breaches"] == (means > own.loc["any", "level"]).any(axis=1).sum() < 16


def test_another_tool_cannot_be_given_a_citys_folds(city, tmp_path):
    with pytest.raises(UserError, match="several stations"):
        cgan_jax.write_folds(city.workdir.path, tmp_path / "folds")


def test_a_list_of_stations_is_read_as_one_record_and_gets_the_citys_recipe():
    record = cgan_jax.read(table_of(network(20)), station="A/1,B", joint=True)
    assert record.stations == ["A/1", "B"]
    assert settings_for(record, None, None) == load_config("configs/city.py")


def test_a_file_of_covariates_serves_all_stations(tmp_path):
    hourly(20, seed=3).rename("temp").to_csv(tmp_path / "weather.csv")
    record = cgan_jax.read(
        table_of(network(20)), joint=True, covariates="temp", covariate_file=tmp_path / "weather.csv"
    )
    assert (record.stations, list(record.covariates.values)) == (STATIONS, ["temp"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"station": "B,D"}, "no station D"),
        ({"station": "B"}, "needs several"),
        ({"covariates": "t"}, "same covariates"),
    ],
)
def test_what_cannot_be_one_record_is_refused(flags, words):
    with pytest.raises(UserError, match=words):
        cgan_jax.read(table_of(network(20)), joint=True, **flags)


def test_stations_in_different_units_are_refused():
    table = table_of(network(20))
    with pytest.raises(UserError, match="differ in their unit"):
        cgan_jax.read(table.assign(unit=np.where(table["site"] == "B", "ppb", "ug/m3")), joint=True)


def test_a_station_that_lacks_a_season_is_left_out_unless_it_was_listed():
    sites = network() | {"Summer": hourly(120, start="2021-05-01")}
    record = Record.of(*(channel_of(hours, station=name) for name, hours in sites.items()))
    assert prepare(record, Config().data).stations == STATIONS
    with pytest.raises(UserError, match="Summer: It has too few days of winter"):
        prepare(record, Config().override({"data.station": ",".join(sites)}).data)


def test_more_than_64_channels_are_refused():
    channel = channel_of(hourly(110))
    record = Record.of(*(dataclasses.replace(channel, station=str(number)) for number in range(65)))
    with pytest.raises(UserError, match="up to 64 channels"):
        prepare(record, Config().data)


def test_the_program_does_not_grow_with_the_channels():
    def operations(channels):
        values = jax.numpy.zeros((2, channels))
        inputs = HourInputs(values, np.zeros((2, channels, FEATURES)), np.zeros((2, 3)))

        def both(key):
            weights = initial_weights(key, 8, channels, 3)
            drawn = Network.of(weights).draw(inputs, MixtureNoise.draw(key, values.shape))
            return drawn, jax.grad(lambda each: Network.of(each).loss(inputs, *[values] * 4))(weights)

        return len(jax.make_jaxpr(both)(jax.random.key(0)).eqns)

    assert operations(64) == operations(3)


def test_later_years_stray_together_as_the_city_does_and_apart_as_its_stations_do():
    rng, base = np.random.default_rng(0), hourly(4 * 365 + 1)
    own = rng.normal(0, 0.05, (12, 4))
    sites = [base * np.exp(levels[base.index.year - 2021]) * rng.uniform(0.9, 1.1, len(base)) for levels in own]
    record = Record.of(*(channel_of(hours, station=str(number)) for number, hours in enumerate(sites)))
    mean = Record.of(channel_of(sum(sites) / len(sites)))
    city, alone = (
        member_levels(Climatology(each, Config().data), [2030], 256, 0, None, np.zeros((1, len(each.targets))))[:, 0]
        for each in (record, mean)
    )
    assert city.mean(1).std() == pytest.approx(alone.std(), rel=0.05)
    assert (city - city.mean(1, keepdims=True)).std(0).mean() == pytest.approx(np.diff(own).std(), rel=0.15)
