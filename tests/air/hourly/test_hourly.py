"""The hour-by-hour method, on simulated processes whose answers are known."""

import dataclasses
import shutil
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from stations import channel_of, hourly, record_of, same_runs, train, weather

import cgan_jax
from cgan_jax.air.days import hour_folds
from cgan_jax.air.hourly.conditions import WeatherYears, quick_uniform
from cgan_jax.air.hourly.examples import Hours
from cgan_jax.air.hourly.health import failed_check
from cgan_jax.air.hourly.network import Mixture, MixtureNoise
from cgan_jax.air.hourly.products import product
from cgan_jax.air.model import Model
from cgan_jax.air.prepare import settings_for
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology, dates_of, day_numbers
from cgan_jax.config import load_config
from cgan_jax.errors import UserError
from cgan_jax.train import Run
from cgan_jax.workdir import Workdir

SMALL = {"model.width": 32, "train.runs": 2, "train.epochs": 5, "train.batch_size": 128}
CONFIG = load_config("configs/hourly.py").override(SMALL)
HOURS = hourly(730).index


def trained(folder, data, **overrides):
    config = CONFIG.override(overrides)
    return train(data, config, folder)


def pair():
    """Two log-normal autoregressions, with memories 0.9 and 0.7, whose innovations correlate by -0.6."""
    shocks = np.random.default_rng(0).multivariate_normal([0, 0], [[1, -0.6], [-0.6, 1]], len(HOURS)).T
    a, b = (lfilter([np.sqrt(1 - memory**2)], [1, -memory], x) for memory, x in zip((0.9, 0.7), shocks, strict=True))
    table = pd.DataFrame({"no2": np.round(60 * np.exp(0.4 * a)), "co": np.round(np.exp(0.3 * b), 2)}, HOURS)
    table.loc[HOURS.day_of_week == 2, "no2"] *= 2
    table.loc["2021-03":"2021-07", "co"] = np.nan
    return table


PAIR = pair()


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joint")
    PAIR.rename(columns={"no2": "NO2 (ug/m3)", "co": "CO (mg/m3)"}).to_csv(folder / "pair.csv")
    return cgan_jax.fit(folder / "pair.csv", workdir=folder / "w", overrides=SMALL | {"data.pollutant": "no2,co"})


def test_it_recovers_an_autoregression_of_two_series_and_a_weekday(joint):
    table = joint.sample(start="2021", end="2022", members=8)
    assert list(table) == ["member", "date", "no2", "co"]
    wednesday = table["date"].dt.day_of_week == 2
    assert table["no2"][wednesday].median() / table["no2"][~wednesday].median() == pytest.approx(2, rel=0.1)
    logs = np.log(table[["no2", "co"]]).where(table["date"].dt.day_of_week > 3)
    assert list(logs.std()) == pytest.approx([0.4, 0.3], rel=0.08)
    assert [logs[name].autocorr() for name in logs] == pytest.approx([0.9, 0.7], abs=0.03)
    shocks = logs - logs.shift() * [0.9, 0.7]
    assert shocks["no2"].corr(shocks["co"]) == pytest.approx(-0.6, abs=0.04)
    assert (table["no2"].round().equals(table["no2"]), table["co"].round(1).equals(table["co"])) == (True, False)


def test_days_risk_and_the_report_have_every_pollutant(joint):
    days = joint.sample(days=300, season="summer", day_type="weekend")
    assert (list(days)[2], list(days)[-1], set(days["season"])) == ("no2_h00", "co_h23", {"summer"})
    assert days.filter(like="no2").median(axis=None) == pytest.approx(60, rel=0.1)
    assert not days.duplicated().any()
    assert set(joint.risk(10).limits["pollutant"]) == {"NO2", "CO"}
    assert (joint.workdir.path / "figures/dependence.png").exists()


def test_a_member_is_the_same_however_many_are_asked_for(joint):
    few, many = (joint.sample(start="2030-02-27", end="2030-03-01", members=count, seed=4) for count in (5, 70))
    assert few.equals(many[: len(few)])
    assert not many.drop(columns="date").groupby("member").sum().duplicated().any()


def test_a_resumed_training_ends_as_an_unbroken_one(joint, tmp_path):
    trained(tmp_path, joint.record, **{"train.epochs": 2})
    assert same_runs(trained(tmp_path, joint.record).runs, joint.runs)


def test_a_run_sees_nothing_of_its_held_out_weeks_and_an_hour_with_one_pollutant_teaches():
    def run_on(table):
        data = Record.of(*(channel_of(table[name], pollutant=name) for name in table))
        return Model(CONFIG, data).start([3])[0], hour_folds(data, CONFIG.data) == 3

    run, held_out = run_on(PAIR)
    other, _ = run_on(PAIR.mul(np.where(held_out, 5, 1), axis=0))
    jax.tree.map(np.testing.assert_array_equal, run, other)
    assert not held_out[run.rows].any()
    assert np.isin(np.flatnonzero(PAIR["co"].isna() & ~held_out), run.rows).mean() > 0.95


def test_a_gans_config_and_too_little_overlap_are_refused(tmp_path):
    apart = Record.of(channel_of(PAIR["no2"][:"2021"]), channel_of(PAIR["co"]["2021-12-20":], pollutant="CO"))
    with pytest.raises(UserError, match=r"cannot take several pollutants.*configs/hourly\.py"):
        cgan_jax.fit(apart, "configs/default.py", workdir=tmp_path)
    with pytest.raises(UserError, match="NO2 and CO share 12 days"):
        cgan_jax.fit(apart, workdir=tmp_path)


def test_the_mixture_agrees_with_scipy():
    weights, centres, scales = np.array([[0.1, 0.2, 0.3, 0.4], [-1, 0, 0.5, 3], [0.1, 0.5, 1, 0.2]])
    mixture = Mixture(np.log(weights)[:, None], centres[:, None], scales[:, None])

    def cdf(x):
        return stats.logistic.cdf(np.asarray(x)[:, None], centres, scales) @ weights

    lower, upper = np.array([-30, -1, 0.499, 8]), np.array([-2, 1, 0.5, 9])
    np.testing.assert_allclose(mixture.log_probability(lower, upper), np.log(cdf(upper) - cdf(lower)), atol=1e-3)
    assert stats.kstest(mixture.draw(MixtureNoise.draw(jax.random.key(0), (20_000, 1)))[0], cdf).statistic < 0.012


def test_the_mixtures_likelihood_and_its_slope_are_right_far_out_in_a_tail():
    def log_probability(centre):
        mixture = Mixture(np.zeros((4, 1)), jax.numpy.full((4, 1), centre), np.full((4, 1), 0.01))
        return mixture.log_probability(np.array([50]), np.array([50.01]))[0]

    assert jax.jit(jax.value_and_grad(log_probability))(0.0) == pytest.approx((np.log(1 - np.exp(-1)) - 5000, 100))


def test_the_quick_product_has_the_plain_ones_value_and_slopes():
    weights, x = (np.random.default_rng(0).normal(size=shape) for shape in ((2, 8, 3), (2, 3, 5)))

    def cubed(function):
        return jax.jit(jax.value_and_grad(lambda *operands: (function(*operands) ** 3).sum(), (0, 1)))(weights, x)

    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4), cubed(product), cubed(jax.numpy.matmul))


def test_quick_noise_is_uniform_and_unrelated_between_places_keys_and_streams():
    keys = jax.random.split(jax.random.key(0))  # as each step's are
    noise = np.array([quick_uniform(key, (20_000,), stream) for key in keys for stream in (0, 1, 2)])
    assert stats.kstest(noise.ravel(), "uniform").statistic < 0.005
    shifted = np.vstack([np.roll(noise, places, axis=1) for places in (0, 1, 2, 19, 256)])
    assert abs(np.corrcoef(shifted) - np.eye(len(shifted))).max() < 0.03


def test_an_epoch_takes_each_row_once_and_mixes_its_batches_anew():
    run, method = Run(0, None, np.arange(50 * 32), 50 * 32, None, None), cgan_jax.Hourly(8, 1)
    draw = jax.jit(lambda seed: Hours.draw(None, method, run, jax.random.key(seed), (50, 32))[0])
    first, second = np.array(draw(0)), np.array(draw(1))
    assert sorted(first.ravel()) == list(range(50 * 32))
    assert np.isin(second, first[0]).sum(1).max() < 6


def real_and_sound():
    """Four years of two columns each, from one process."""
    return weather(2 * 8 * 8760, 0.9, np.random.default_rng(0)).reshape(2, 4, 2, 365, 24)


def test_a_series_that_drifts_or_sticks_is_not_healthy_and_its_column_and_check_are_named():
    real, sound = real_and_sound()
    faulty = {check: sound.copy() for check in ("level", "movement", "spread", "roughness")}
    faulty["level"][2, 1, 180:] += 3
    faulty["movement"][2, 1, 180:] = 0
    faulty["spread"][:, 1] /= 2
    faulty["roughness"][:, 1] = np.random.default_rng(0).permuted(sound[:, 1], axis=1)
    assert failed_check(sound, real, ["NO2", "CO"]) == ""
    for check, series in faulty.items():
        assert failed_check(series, real, ["NO2", "CO"]).startswith(f"CO fails the check of its {check}")


def test_a_sound_series_need_not_repeat_a_rare_excursion_nor_step_when_the_record_does():
    real, sound = real_and_sound()
    real[0, 0, 100:150] -= 15
    real[:2, 1] += 4
    sound[1:3, 1] += 1.5
    sound[0, 1] += 4
    deviations = real.std((0, 2, 3), keepdims=True)
    assert failed_check(sound / deviations, real / deviations, ["a", "b"]) == ""


def test_a_run_with_a_good_loss_and_a_runaway_series_is_left_out_but_can_be_looked_at(joint, tmp_path, caplog):
    run = joint.start([0])[0]
    weights = jax.tree.map(np.copy, joint.runs[0].weights)
    weights["params"]["bias"][0, 4:8] += 2
    planted = dataclasses.replace(joint.runs[0], weights=weights, calibration={})
    rejected = joint.finish(run, planted)
    copy = Workdir(shutil.copytree(joint.workdir.path, tmp_path / "copy"))
    for number in range(2):
        copy.write_run(number, rejected.to_arrays())
    model, dates = cgan_jax.load(copy.path), {"start": "2030-01-01", "end": "2030-01-02"}
    with pytest.raises(UserError, match=r"Run 0: NO2 fails the check of its level.*`run=0`") as refusal:
        model.sample(**dates)
    assert "diverged" not in str(refusal.value)
    assert model.sample(**dates, run=0)["no2"].count() == 48
    assert "Run 0 was rejected. NO2 fails" in caplog.text


def test_only_a_column_that_is_no_pollutant_has_its_root_chosen_and_the_users_root_wins():
    even = np.log(PAIR["no2"] / 60)
    columns = {"O3": even, "cars": PAIR["no2"], "temp": even, "load": -PAIR["no2"]}
    records = [channel_of(hours, None, name) for name, hours in columns.items()]
    for root, expected in ((None, [3, 3, 1, 1]), (2, [2, 2, 2, 2])):
        config, gan = (each.override({"model.root": root}) for each in (CONFIG, load_config()))
        (run,) = Model(config, Record.of(*records)).start([0])
        assert list(run.transform.root) == expected
        assert [Model(gan, Record.of(each)).start([0])[0].transform.root for each in records] == expected


def test_later_years_keep_to_the_latest_level_or_the_one_asked_for(tmp_path):
    hours = hourly(1461, start="2016", trend=-0.15)
    model = trained(tmp_path, record_of(hours))
    levels = model.climatology.levels[0]
    for level_of in (None, 2016):
        means = model.sample(start="2060", end="2060", members=32, level_of=level_of).groupby("member")["no2"].mean()
        assert means.mean() == pytest.approx(hours[str(level_of or 2019)].mean(), rel=0.04)
        assert np.log(means).std() == pytest.approx(levels.outer_scatter, rel=0.25)


def windy():
    """NO2 follows traffic, and doubles in a north wind."""
    rng = np.random.default_rng(1)
    east, north, traffic, rest = (weather(len(HOURS) + 2400, memory, rng) for memory in (0.97, 0.97, 0.95, 0.8))
    table = pd.DataFrame({"wd": np.degrees(np.arctan2(east, north)) % 360, "cars": 1000 * np.exp(0.3 * traffic)})
    table["no2"] = np.round(table["cars"] / 20 * 2 ** (np.cos(np.radians(table["wd"])) / 2) * np.exp(0.1 * rest))
    return table.set_axis(pd.date_range(HOURS[0], periods=len(table), freq="h", name="date", unit="s"))


WINDY = windy()


@pytest.fixture(scope="module")
def conditioned(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("windy"), cgan_jax.read(WINDY[:"2022"], covariates="wd,cars", unit="ug/m3"))


def members_of(model, covariates):
    table = model.sample(start="2023-01", end="2023-03", members=32, covariate_file=covariates)
    return table.pivot(index="date", columns="member", values="no2")


def test_members_foresee_unseen_hours_from_their_covariates_with_an_honest_range(conditioned):
    members = members_of(conditioned, WINDY[["wd", "cars"]])
    truth = WINDY["no2"][members.index]
    assert members.mean(axis=1).corr(truth) > 0.93
    assert 0.85 < truth.between(*np.quantile(members, [0.05, 0.95], axis=1, method="weibull")).mean() < 0.99


def test_a_changed_file_is_a_scenario_and_one_far_outside_the_learnt_range_is_refused(conditioned):
    usual, quieter = (members_of(conditioned, WINDY[["wd"]].assign(cars=k * WINDY["cars"])) for k in (1, 0.7))
    assert quieter.mean(axis=None) / usual.mean(axis=None) == pytest.approx(0.7, abs=0.05)
    with pytest.raises(UserError, match="outside the range that was learnt, most of all in cars"):
        members_of(conditioned, WINDY[["wd"]].assign(cars=4 * WINDY["cars"]))


def test_hours_without_covariates_get_a_wider_range(conditioned):
    gappy = WINDY[["wd", "cars"]].copy()
    gappy[(gappy.index.month == 2) & (gappy.index.hour > 1)] = np.nan  # one value a day would be a daily mean
    spread = np.log(members_of(conditioned, gappy)).std(axis=1)
    assert spread["2023-02"].mean() > 1.8 * spread["2023-01"].mean()


def test_days_that_a_file_leaves_empty_keep_the_records_own_covariates(conditioned):
    gappy = WINDY[["wd", "cars"]].drop(WINDY.loc["2022-02"].index)
    table = conditioned.sample(start="2022-01", end="2022-03", members=16, covariate_file=gappy)
    assert table.groupby("date")["no2"].mean()["2022-02"].corr(WINDY["no2"]) > 0.93
    assert "The file gives 62 of them." in table.attrs["notes"]
    with pytest.raises(UserError, match="lacks wd"):
        members_of(conditioned, WINDY[["cars"]])


def test_other_dates_get_the_records_years_even_after_a_stray_row(tmp_path):
    stray = WINDY[:1].set_axis(pd.DatetimeIndex(["2031-05-05"], name="date"))
    conditioned = trained(
        tmp_path, cgan_jax.read(pd.concat([WINDY[:"2022"], stray]), covariates="wd,cars", unit="ug/m3")
    )
    table = conditioned.sample(start="2030", end="2030", members=4)
    assert "record's own years" in table.attrs["notes"][-1]
    # Both are the Tuesdays nearest to Tuesday, 8 January 2030.
    years = [WINDY["no2"][first:].to_numpy()[: 24 * 350] for first in ("2021-01-05", "2022-01-11")]
    likeness = np.corrcoef(table["no2"].to_numpy().reshape(4, -1)[:, 24 * 7 : 24 * 357], years)[:4, 4:]
    assert likeness.max(1).min() > 0.8
    assert set(likeness.argmax(1)) == {0, 1}
    assert "record's own years" in conditioned.risk(10).level


@pytest.mark.parametrize("runs", [1, 2, 4, 5, 9, 10])
@pytest.mark.parametrize("years", [2, 3, 5])
def test_all_members_and_each_runs_borrow_the_records_years_evenly(runs, years):
    data = Record.of(channel_of(hourly(365 * years, start="2021")))
    borrowed = WeatherYears(Climatology(data, CONFIG.data)).turns(np.arange(runs * years), runs) % years
    assert sorted(borrowed[:years]) == list(range(years))
    assert all(sorted(borrowed[run::runs]) == list(range(years)) for run in range(runs))


def test_a_weekly_cycle_that_comes_from_traffic_stays_in_years_beyond_the_record(tmp_path):
    table = WINDY[:"2022"].mul(np.where(HOURS.day_of_week < 5, 1, 0.3), axis=0).assign(wd=WINDY["wd"])
    model = trained(tmp_path, cgan_jax.read(table.round(), covariates="wd,cars", unit="ug/m3"))
    series = model.sample(start="2032", end="2032", members=4)
    weekend, working = series.groupby(series["date"].dt.day_of_week < 5)["no2"].mean()
    assert weekend / working == pytest.approx(0.3, abs=0.04)


def lenders(record_days, holidays=None):
    """The days of 2030 and 2031, once for each of three turns, and the record's days that lend them covariates."""
    data = Record.of(channel_of(hourly(record_days, start="2017-02-10")))
    climatology, days = (
        Climatology(data, CONFIG.override({"data.holidays": holidays}).data),
        pd.date_range("2030", "2031-12-31"),
    )
    lent = dates_of(WeatherYears(climatology).borrowed(day_numbers(days)[:, None], np.arange(3)).ravel())
    assert lent.isin(data.hours).all()
    return climatology.calendar, days.repeat(3), lent


@pytest.mark.parametrize("record_days", [120, 365, 1000])
def test_borrowed_covariates_keep_the_weekday(record_days):
    _, days, lent = lenders(record_days)
    assert (lent.day_of_week == days.day_of_week).all()


def test_holidays_borrow_from_days_off_and_lend_to_no_working_day():
    calendar, days, lent = lenders(1000, "ES-MD")
    assert (calendar.labels(lent) % 2 == calendar.labels(days) % 2).all()
    assert 0.9 < (lent.day_of_week == days.day_of_week).mean() < 1
    assert abs((lent.day_of_year - days.day_of_year + 182) % 365 - 182).to_numpy().max() <= 10


def test_the_hourly_method_brings_its_own_recipe_unless_one_is_given():
    record, asked = record_of(hourly(100)), {"model.method": "hourly"}
    assert settings_for(record, None, asked) == load_config("configs/hourly.py")
    assert settings_for(record, "configs/default.py", asked) == load_config().override(asked)
