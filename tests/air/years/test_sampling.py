import numpy as np
import pandas as pd
import pytest
from stations import hourly, trained

from cgan_jax.air.evaluation.series import year_statistics
from cgan_jax.air.years.climatology import even_normals
from cgan_jax.errors import UserError

HOURS = hourly(1826, start="2015-01-01", trend=-0.08)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("model"), HOURS, {"train.epochs": 10, "train.steps": 200})


def test_days_have_the_records_spread_and_calendar_shares(model):
    table = model.sample(days=20_000)
    assert list(table) == ["season", "day_type", *(f"h{hour:02}" for hour in range(24))]
    assert (table["day_type"] == "working").mean() == pytest.approx(5 / 7, abs=0.001)
    days = table.iloc[:, 2:].to_numpy()
    np.testing.assert_allclose(days.std(0), model.data.values.std(0), rtol=0.08)
    np.testing.assert_allclose(np.quantile(days, [0.01, 0.5, 0.999]), HOURS.quantile([0.01, 0.5, 0.999]), rtol=0.08)
    assert days.max() < 2 * HOURS.max()


def test_a_class_a_seed_and_a_run_can_be_chosen(model):
    table = model.sample(days=3000, season="Winter", day_type="working", seed=1)
    assert set(zip(table["season"], table["day_type"], strict=True)) == {("winter", "working")}
    np.testing.assert_allclose(table.iloc[:, 2:].mean(), model.data.profiles()[1], rtol=0.06)
    assert model.sample(days=9, seed=1).equals(model.sample(days=9, seed=1))
    assert len({model.sample(days=9, **how).to_csv() for how in ({}, {"seed": 1}, {"run": 0}, {"run": 1})}) == 4


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "either `days`"),
        ({"days": 5, "start": "2030"}, "either `days`"),
        ({"days": 0}, "`days` must be"),
        ({"days": 10**9}, "`days` must be"),
        ({"days": 5, "season": "monsoon"}, "one of winter"),
        ({"days": 5, "run": 7}, "no run 7"),
        ({"start": "2030-02-30", "end": "2031"}, "not a date"),
        ({"start": "01/02/2030", "end": "2031"}, "not a date"),
        ({"start": "2031", "end": "2030"}, "comes before"),
        ({"start": "2030", "end": "2030", "members": 10**6}, "`members` must be"),
        ({"start": "2030", "end": "2030", "level_of": 1990}, "from 2015 to 2019"),
    ],
)
def test_impossible_requests_are_refused(model, asked, message):
    with pytest.raises(UserError, match=message):
        model.sample(**asked)


def test_series_persist_and_cross_midnight_as_the_record_does(model):
    table = model.sample(start="2015-01-01", end="2019-12-31", members=6)
    labels, threshold = model.data.labels, np.quantile(model.data.values.mean(1), 0.75)
    real = year_statistics(HOURS, labels, threshold)
    fakes = [year_statistics(rows.set_index("date")["no2"], labels, threshold) for _, rows in table.groupby("member")]
    np.testing.assert_allclose(np.mean([f.persistence[:3] for f in fakes], 0), real.persistence[:3], atol=0.07)
    assert np.mean([f.midnight for f in fakes]) == pytest.approx(real.midnight, rel=0.15)
    trend = np.exp(model.climatology.levels[0].trend)
    np.testing.assert_allclose(np.mean([f.means for f in fakes], 0), trend, rtol=0.08)
    assert len(np.unique(table["no2"].to_numpy().reshape(-1, 24), axis=0)) == 6 * 1826


def test_a_member_is_the_same_however_many_are_asked_for(model):
    few, many = (model.sample(start="2032-02-27", end="2032-03-01", members=count) for count in (4, 9))
    assert few.equals(many[: len(few)])
    assert list(few.query("member == 3")["date"]) == list(pd.date_range("2032-02-27", "2032-03-01 23:00", freq="h"))


def test_later_years_stay_at_the_latest_level_or_the_one_asked_for(model):
    for level_of in (None, 2015):
        mean = model.sample(start="2060", end="2060", members=40, level_of=level_of)["no2"].mean()
        assert mean == pytest.approx(HOURS[str(level_of or 2019)].mean(), rel=0.05)
    assert HOURS["2015"].mean() > 1.2 * HOURS["2019"].mean()


def test_risk_counts_the_very_years_that_sample_gives(model):
    risk = model.risk(20, scale=0.8, limits=["day:60:10"])
    days = 0.8 * model.sample(start="2020", end="2020", members=20)["no2"].to_numpy().reshape(20, -1, 24)
    counts = (np.floor(days.mean(2) + 0.5 + 1e-9) > 60).sum(1)
    row = risk.limits.iloc[-1]
    assert (row["expected"], row["breaches"]) == (counts.mean(), (counts > 10).sum())
    assert len(risk.limits) == 8


@pytest.mark.parametrize(
    "hours",
    [
        1e-3 * hourly(400),
        hourly(400).clip(lower=30),
        (hourly(400) - 25).clip(lower=-2),
        (hourly(400) - 45).clip(lower=0),
    ],
    ids=["ppm", "detection limit", "small negatives", "mostly zeros"],
)
def test_awkward_records_need_no_tuning(tmp_path, hours):
    days = trained(tmp_path, hours).sample(days=3000).iloc[:, 2:].to_numpy()
    real = hours.clip(lower=0)
    assert days.min() >= 0
    assert (days.mean(), days.std()) == pytest.approx((real.mean(), real.std()), rel=0.12)
    assert (days == real.min()).mean() == pytest.approx((real == real.min()).mean(), abs=0.04)


def test_a_class_that_the_record_lacks_is_refused_and_the_others_are_not(tmp_path):
    model = trained(tmp_path, hourly(150))
    assert set(model.sample(days=100)["season"]) == {"winter", "spring"}
    assert len(model.sample(start="2030-01", end="2030-03")) == 90 * 24
    for asked in ({"days": 1, "season": "summer"}, {"start": "2030", "end": "2030"}):
        with pytest.raises(UserError, match="too few days to learn these classes: summer"):
            model.sample(**asked)


@pytest.mark.parametrize("seed", range(5))
def test_a_hundred_members_cover_the_range_of_yearly_levels_with_any_seed(seed):
    draws = even_normals(100, 3, np.random.default_rng(seed))
    np.testing.assert_allclose(np.quantile(draws, [0.05, 0.5, 0.95], axis=0).T, [[-1.645, 0, 1.645]] * 3, atol=0.25)
    assert abs(np.corrcoef(draws.T) - np.eye(3)).max() < 0.2
