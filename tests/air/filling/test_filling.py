import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of

import cgan_jax
from cgan_jax.errors import UserError

TRUTH = hourly(730, site=0)
CAMPAIGN = TRUTH["2022-03-01":"2022-04-25"].mask(lambda hours: np.isin(hours.index.hour, [3, 4]))


def network(sites=range(1, 6), seed=0, **columns):
    frames = [hourly(730, seed, site=site).reset_index().assign(site=f"S{site}", **columns) for site in sites]
    table = pd.concat(frames, ignore_index=True)
    return table[
        (np.random.default_rng(0).random(len(table)) > 0.05) & (table["date"].dt.date.astype(str) != "2021-06-01")
    ]


NETWORK = network(range(6), unit="ug/m3")  # with the site itself, under a name that its own file does not give


@pytest.fixture(scope="module")
def filling():
    return cgan_jax.fill(record_of(CAMPAIGN), NETWORK, members=60)


@pytest.fixture(scope="module")
def members(filling):
    return filling.table().pivot(index="date", columns="member", values="no2")


def test_the_site_is_never_its_own_neighbour(filling):
    assert sorted(filling.neighbours) == ["S1", "S2", "S3", "S4", "S5"]


def test_measured_hours_are_unchanged_and_marked_and_uncovered_ones_stay_empty(filling, members):
    table = filling.table()
    assert list(table) == ["member", "date", "measured", "no2"]
    assert list(table[table["measured"]]["no2"]) == 60 * list(CAMPAIGN.dropna())
    assert {str(day) for day in members.index[members[0].isna()].date} == {"2021-06-01"}


def test_the_ninety_percent_range_holds_the_truth_and_the_self_check_agrees(filling, members):
    hidden = members.drop(CAMPAIGN.index).dropna()
    low, high = np.quantile(hidden, [0.05, 0.95], axis=1, method="weibull")  # unbiased for few members
    inside = TRUTH[hidden.index].between(low, high)
    assert 0.85 < inside.mean() < 0.96
    assert 0.85 < inside.between_time("03:00", "04:00").mean() < 0.96  # hours that the campaign never measured
    assert np.mean(high - low) < TRUTH.std()
    assert 0.83 < filling.check.coverage < 0.96


def test_filled_hours_are_as_rough_as_real_ones_and_join_without_a_jump(members):
    steps, real = members.diff().abs().mean(axis=1), TRUTH.diff().abs()
    assert steps.mean() == pytest.approx(real.mean(), rel=0.1)
    assert steps.at_time("00:00").mean() == pytest.approx(real.at_time("00:00").mean(), rel=0.15)
    edges = CAMPAIGN.index[np.isin(CAMPAIGN.index.hour, [3, 5])]
    assert steps[edges].mean() == pytest.approx(real[edges].mean(), rel=0.2)


def test_the_campaigns_year_comes_first_and_beside_the_usual_scaling(filling):
    first, second = filling.years.to_dict("records")
    assert (first["year"], second["year"]) == (2022, 2021)
    assert first["low"] < TRUTH["2022"].mean() < first["high"]
    assert (second["high"] - second["low"]) / second["mean"] > (first["high"] - first["low"]) / first["mean"]
    others = NETWORK.query("site != 'S0'").pivot(index="date", columns="site", values="no2").loc["2022"]
    ratio = (others.mean() / others.reindex(CAMPAIGN.dropna().index).mean()).mean()
    assert first["usual_scaling"] == pytest.approx(CAMPAIGN.mean() * ratio)


def test_exceedances_are_those_of_the_members_and_their_range_holds_the_truth(filling, members):
    rows = filling.exceedances.query("year == 2022 and standard == 'EU from 2030'").set_index("period")
    days = members.loc["2022"].resample("D").mean()
    assert rows.loc["day", "count"] == pytest.approx((days >= 50.5).sum().median(), rel=0.03)
    assert rows.loc["day", "measured"] == (CAMPAIGN.resample("D").mean() >= 50.5).sum()
    assert rows.loc["day", "low"] < (TRUTH["2022"].resample("D").mean() >= 50.5).sum() < rows.loc["day", "high"]
    assert rows.loc["hour", "deciding_low"] < TRUTH["2022"].nlargest(4).min() < rows.loc["hour", "deciding_high"]


def test_exceedances_are_counted_in_the_limits_unit_and_not_without_one():
    stations = network([1, 2])[lambda table: table["date"] >= "2022"]
    in_ppb = cgan_jax.fill(record_of(CAMPAIGN, "ppb"), stations, standard="2008", limits="hour:100")
    assert list(in_ppb.exceedances["measured"]) == [(level <= 1.9125 * CAMPAIGN).sum() for level in (200.5, 100.5)]
    assert in_ppb.years["mean"][0] == pytest.approx(TRUTH["2022"].mean(), rel=0.06)
    assert cgan_jax.fill(record_of(CAMPAIGN, None), stations).exceedances.empty
    with pytest.raises(UserError, match="unit of NO2 is unknown"):
        cgan_jax.fill(record_of(CAMPAIGN, None), stations, limits="hour:100")


def test_the_self_check_names_the_seasons_that_it_never_saw(filling):
    assert filling.check.unseen_seasons == ("winter", "summer", "autumn")
    every_season = TRUTH["2022"][lambda hours: hours.index.day < 8]
    assert cgan_jax.fill(record_of(every_season), network([1, 2])).check.unseen_seasons == ()


def test_one_neighbour_is_enough():
    years = cgan_jax.fill(record_of(CAMPAIGN), network([1])).years
    assert years["low"][0] < TRUTH["2022"].mean() < years["high"][0]


def test_the_range_widens_where_most_neighbours_are_absent():
    table = network(range(1, 9))
    thinned = cgan_jax.fill(record_of(CAMPAIGN), table[(table["date"] >= "2022") | (table["site"] == "S1")], members=60)
    members = thinned.table().pivot(index="date", columns="member", values="no2").loc["2021"].dropna()
    low, high = np.quantile(members, [0.05, 0.95], axis=1, method="weibull")
    assert 0.87 < TRUTH[members.index].between(low, high).mean() < 0.96


def test_a_stuck_neighbour_is_named_and_does_no_harm(caplog):
    table = network([1, 2, 3])
    stuck = (table["date"] < "2022") & (table["site"] == "S2")
    years = cgan_jax.fill(record_of(CAMPAIGN), table.assign(no2=table["no2"].mask(stuck, 0))).years
    pd.testing.assert_frame_equal(years, cgan_jax.fill(record_of(CAMPAIGN), table[~stuck]).years)
    assert years["low"][1] < TRUTH["2021"].mean() < years["high"][1]
    assert "S2: Left out" in caplog.text


def test_a_year_that_the_network_leaves_open_is_less_sure_or_has_no_mean():
    table = network([1, 2])
    whole, most, part = (
        cgan_jax.fill(record_of(CAMPAIGN), table[table["date"].between("2022", end)]).years.iloc[0]
        for end in ("2023", "2022-11-15", "2022-09")
    )
    assert most["high"] - most["low"] > 1.3 * (whole["high"] - whole["low"])
    assert most["low"] < TRUTH["2022"].mean() < most["high"]
    assert part[["mean", "low", "high"]].isna().all()


def test_files_that_the_network_skips_are_named(tmp_path, caplog):
    hourly(730, site=1).to_csv(tmp_path / "good.csv")
    hourly(730, site=2).rename("o3").to_csv(tmp_path / "ozone.csv")
    (tmp_path / "notes.txt").write_text("Calibrated in May")
    cgan_jax.fill(record_of(CAMPAIGN), tmp_path)
    assert "ozone.csv" in caplog.text
    assert "notes.txt" in caplog.text


def test_a_network_may_have_a_column_for_each_station():
    stations = pd.DataFrame({"S1": hourly(730, site=1), "S2": hourly(730, site=2)})
    assert sorted(cgan_jax.fill(record_of(CAMPAIGN), stations).neighbours) == ["S1", "S2"]


@pytest.mark.parametrize("stations", [[TRUTH, TRUTH], [record_of(TRUTH)], {"S1": TRUTH}])
def test_a_network_of_another_shape_is_told_the_right_one(stations):
    with pytest.raises(UserError, match="date, site and no2"):
        cgan_jax.fill(record_of(CAMPAIGN), stations)


@pytest.mark.parametrize(
    ("site", "stations", "message"),
    [
        (CAMPAIGN[:240], {}, "three weeks"),
        (CAMPAIGN, {"seed": 1}, "The neighbours explain"),
        (CAMPAIGN, {"unit": "ppb"}, "differ in unit"),
        (TRUTH.shift(1)["2022-03"], {}, "clocks disagree"),
        (CAMPAIGN, {"sites": [0]}, "no station but the site"),
    ],
)
def test_a_network_that_cannot_help_is_refused(site, stations, message):
    with pytest.raises(UserError, match=message):
        cgan_jax.fill(record_of(site), network(**{"sites": [1, 2]} | stations))


def test_another_pollutant_is_refused():
    with pytest.raises(UserError, match="In the network: There is no NO2"):
        cgan_jax.fill(record_of(CAMPAIGN), network([1]).rename(columns={"no2": "o3"}))


def test_a_year_with_scattered_gaps_has_a_mean_and_no_counts():
    gappy = NETWORK[(NETWORK["date"].dt.year == 2022) | (NETWORK["date"].dt.day < 20)]
    filling = cgan_jax.fill(record_of(CAMPAIGN), gappy, members=20)
    assert filling.years["mean"].notna().all()
    assert set(filling.exceedances["year"]) == {2022}


def test_a_campaigns_report_leads_with_its_yearly_mean(filling):
    year = filling.years.iloc[0]
    assert filling.report.text().startswith(
        f"The mean of 2022 is {year['mean']:.1f} (µg/m³; 90% interval {year['low']:.1f} to {year['high']:.1f})."
    )
