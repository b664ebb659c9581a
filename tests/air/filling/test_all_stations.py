"""`fill` with no network."""

import numpy as np
import pandas as pd
import pytest
from stations import hourly, weather

import cgan_jax
from cgan_jax.errors import UserError

SHARED = np.exp(0.2 * weather(8760, 0.95, np.random.default_rng(5)))  # by the first three stations alone
TRUTH = pd.DataFrame({f"S{site}": (hourly(365, site=site) * SHARED ** (site < 3)).round() for site in range(6)})


def with_gaps():
    day, hour = TRUTH.index.day_of_year, TRUTH.index.hour
    given = TRUTH.mask(np.random.default_rng(0).random(TRUTH.shape) < 0.02)
    given.iloc[[0, -1]] = TRUTH.iloc[[0, -1]]
    given.loc[day % 4 == 2, ["S0", "S1", "S2"]] = np.nan
    given.loc[(day % 20 == 3) & (hour < 6)] = np.nan
    given.loc["2021-09-01":"2021-10-26", "S3"] = np.nan
    given.loc[:"2021-02-28", "S5"] = np.nan
    return given


GIVEN = with_gaps()


def fill(table, **settings):
    return cgan_jax.fill(table, **{"pollutant": "no2", "unit": "ug/m3", "members": 2} | settings)


def inside(members, truth):
    low, high = np.quantile(members, [0.05, 0.95], axis=0, method="weibull")
    return np.mean((low <= truth) & (truth <= high))


@pytest.fixture(scope="module")
def filling():
    return fill(GIVEN, members=100)


@pytest.fixture(scope="module")
def members(filling):
    """[members, hours, stations]"""
    return filling.table()["no2"].to_numpy().reshape(100, 6, -1).transpose(0, 2, 1)


def test_measured_hours_stay_and_only_those_outside_a_stations_span_are_empty(filling):
    member = next(filling.pieces())
    assert list(member) == ["member", "date", "station", "measured", "no2"]
    values, measured = (member.pivot(index="date", columns="station", values=name) for name in ("no2", "measured"))
    np.testing.assert_array_equal(values.where(measured), GIVEN)
    np.testing.assert_array_equal(values.isna(), GIVEN.ffill().isna())


def test_the_median_beats_straight_lines_and_the_ranges_hold_for_hours_and_for_an_area(filling, members):
    gaps, truth = (GIVEN.isna() & GIVEN.ffill().notna()).to_numpy(), TRUTH.to_numpy()
    error = np.abs(np.median(members[:, gaps], axis=0) - truth[gaps]).mean()
    assert error < 0.5 * np.abs(GIVEN.interpolate() - TRUTH).to_numpy()[gaps].mean()
    assert 0.86 < inside(members[:, gaps], truth[gaps]) < 0.95
    assert filling.check["coverage"].between(0.84, 0.96).all()

    area = members[:, TRUTH.index.day_of_year % 4 == 2, :3]
    true_area = truth[TRUTH.index.day_of_year % 4 == 2, :3].sum(axis=1)
    assert 0.85 < inside(area.sum(axis=2), true_area) < 0.96
    apart = sum(np.roll(area[..., station], 2 * station, axis=0) for station in range(3))  # of different members
    assert inside(apart, true_area) < 0.82


def test_a_lone_stations_range_for_a_fortnights_mean_allows_for_spells_of_weather():
    truth = hourly(16 * 365)
    truth *= np.exp(0.3 * weather(len(truth), 0.995, np.random.default_rng(1)))
    hidden = np.arange(len(truth)) // 336 % 4 == 2
    members = fill(truth.mask(hidden)).members_of(0)[:, hidden].reshape(100, -1, 336)
    # The autoregression and the seasons' curve alone would hold about six in ten.
    assert inside(members.mean(axis=2), truth[hidden].to_numpy().reshape(-1, 336).mean(axis=1)) > 0.78


def test_a_long_gap_drifts_so_its_mean_is_less_sure_than_its_days_alone_make_it(filling, members):
    gap = TRUTH.index.slice_indexer("2021-09-01", "2021-10-26")
    days = members[:, gap, 3].reshape(100, -1, 24).mean(axis=2)
    assert days.mean(axis=1).std() > 1.3 * np.sqrt(days.var(axis=0).sum()) / days.shape[1]
    assert inside(days.mean(axis=1), TRUTH["S3"].iloc[gap].mean())
    assert filling.check.set_index("station")["error_elsewhere"].dropna().index.tolist() == ["S3"]


def test_every_station_has_the_years_and_exceedances_of_its_members(filling, members):
    years = filling.years.set_index("station")
    np.testing.assert_allclose(years["mean"], members.mean(axis=(0, 1)))  # none for S5, which lacks two months
    days = filling.exceedances.query("standard == 'EU from 2030' and period == 'day'").set_index("station")
    assert list(days.index) == ["S0", "S1", "S2", "S3", "S4"]  # S5 has under 85% of the year
    counts = (members[..., :5].reshape(100, 365, 24, 5).mean(axis=2) >= 50.5).sum(axis=1)
    np.testing.assert_array_equal(days["high"], np.sort(counts, axis=0)[94])


def test_a_gap_beside_the_highest_value_is_not_filled_higher():
    hours = hourly(60).astype(float)
    hours.iloc[700:712] = [300, 600, 900, 999, *[np.nan] * 4, 998, 900, 600, 300]
    filled = fill(hours, members=100).table().query("not measured")["no2"]
    assert filled.max() == 999
    assert filled.median() > 500


def test_a_lone_station_learns_from_its_other_pollutant():
    both = pd.DataFrame({"no2": hourly(90), "pm10": hourly(90, site=1)})
    gaps = both.index.day % 5 == 2
    given = both.assign(no2=both["no2"].mask(gaps))
    alone, together = (fill(given, pollutant=names, members=20).table() for names in (None, "no2,pm10"))
    assert list(alone) == ["member", "date", "measured", "no2"]
    assert list(together) == ["member", "date", "measured", "no2", "pm10", "no2_measured", "pm10_measured"]
    assert together["pm10_measured"].all()
    errors = [(each.groupby("date")["no2"].median() - both["no2"])[gaps].abs().mean() for each in (alone, together)]
    assert errors[1] < 0.75 * errors[0]


def test_a_member_depends_on_the_seed_and_its_number_alone():
    few, many, other = (fill(GIVEN[:480].iloc[:, :2], **each).table() for each in ({}, {"members": 103}, {"seed": 1}))
    pd.testing.assert_frame_equal(few, many[: len(few)])
    assert not few.equals(other)
    assert many.groupby("member")["no2"].sum().nunique() > 80


def test_a_record_with_no_gap_or_with_a_copied_station_comes_back_as_it_is():
    whole = fill(TRUTH[:480].iloc[:, :2].assign(copy=TRUTH["S0"]))
    assert whole.table()["measured"].all()
    assert whole.check.set_index("station").loc["copy", "rmse"] < whole.check.set_index("station").loc["S1", "rmse"]


def test_what_cannot_be_filled_is_named(caplog):
    assert fill(GIVEN[:480].iloc[:, :2].assign(brief=TRUTH["S4"][:100])).stations == ["S0", "S1"]
    assert "under 10 days with 18 measured hours: NO2 at brief" in caplog.text
    with pytest.raises(UserError, match="needs 10 days"):
        fill(GIVEN[:100])


@pytest.mark.parametrize(("limit", "way_out"), [("MAX_CHANNELS", "`station`"), ("MAX_GIGABYTES", "`start`")])
def test_too_large_a_network_is_refused_with_a_way_out(monkeypatch, limit, way_out):
    monkeypatch.setattr(f"cgan_jax.air.filling.neighbours.{limit}", 0)
    with pytest.raises(UserError, match=way_out):
        fill(GIVEN[:480])


def test_the_command_keeps_stations_names_as_text_in_the_table_and_on_the_page(tmp_path, output):
    names = ['Elm Road,"north"', "=1+1", "<b>Mill</b>"]
    table = GIVEN[:720].iloc[:, 2:5].set_axis(names, axis=1).rename_axis(columns="site").stack().rename("no2")
    table.to_csv(tmp_path / "city.csv")
    said = output("fill", tmp_path / "city.csv", f"--out={tmp_path}/filled.csv", "--members=2", "--unit=ug/m3")
    assert "Wrote 4,320 rows" in said
    for name in ("filled.csv", "filled.csv.check.csv", "filled.csv.years.csv"):
        assert set(pd.read_csv(tmp_path / name)["station"]) == {names[0], "'=1+1", names[2]}
    assert pd.read_csv(tmp_path / "filled.csv", parse_dates=["date"])["date"].nunique() == 720
    assert "&lt;b&gt;Mill" in (tmp_path / "filled.csv.html").read_text("utf-8")


def test_a_filling_shows_itself_briefly(filling):
    assert "hours are filled in 2021-01-01 to 2021-12-31" in repr(filling).splitlines()[0]
    assert "90% interval" in filling._repr_html_()


def test_the_ranges_hold_where_many_stations_have_few_days():
    truth = pd.DataFrame({f"S{site}": hourly(20, site=site) for site in range(30)})
    gaps = (np.random.default_rng(0).random((80, 30)) < 0.1).repeat(6, axis=0)
    gaps[:6] = gaps[-6:] = False
    filled = (
        fill(truth.mask(gaps), members=100).table().pivot(index="member", columns=["station", "date"], values="no2")
    )
    members = filled[list(truth)].to_numpy()
    assert 0.86 < inside(members[:, gaps.T.ravel()], truth.to_numpy().T[gaps.T]) < 0.95
