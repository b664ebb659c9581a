"""From an expectation to the answer: the regression, the placebo test, and `effect` by the calendar."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import GammaRegressor
from stations import hourly, record_of, weather

from cgan_jax.air.change.estimate import effect
from cgan_jax.air.change.periods import Periods
from cgan_jax.air.change.placebos import PlaceboTest
from cgan_jax.air.change.regression import LEAST_SHARE, fit

SINCE = "2024-01-01"
SITE = hourly(1095 + 366)
AFTER = SITE.index >= SINCE
MEANS = SITE.resample("D").mean()


def change_of(measured, expected):
    days = pd.DataFrame({"measured": measured, "expected": expected, "hours": 24 * measured.notna()})
    return PlaceboTest(days, Periods(days.index, pd.Timestamp(SINCE))).change()


@pytest.fixture(scope="module")
def quiet():
    return effect(record_of(SITE), SINCE, "2024-06")


@pytest.mark.parametrize("wildest", [1, 10_000])
def test_the_fit_is_scikit_learns_gamma_regression(wildest):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(300, 5))
    measured = rng.gamma(4, 10 * np.exp(columns @ [0.5, -0.3, 0, 0.1, 0]))
    measured[:3] *= wildest
    oracle = GammaRegressor(alpha=1 / 200, fit_intercept=False, tol=1e-9)
    oracle.fit(columns[:200], np.maximum(measured[:200] / measured[:200].mean(), LEAST_SHARE))
    assert fit(columns, measured, np.arange(300) < 200) == pytest.approx(oracle.coef_, abs=1e-3)


def test_a_known_cut_is_found_whatever_the_expectations_own_level():
    found = change_of(MEANS.mask(MEANS.index >= SINCE, 0.7 * MEANS), 1.25 * MEANS)
    assert found.expected == pytest.approx(MEANS["2024"].mean())
    assert found.change == pytest.approx(-0.3 * MEANS["2024"].mean())
    assert [found.low_percent, found.change_percent, found.high_percent] == pytest.approx([-30] * 3, abs=1e-3)


@pytest.mark.parametrize("days", [21, 91, 366])
def test_nine_intervals_in_ten_hold_zero_at_sites_that_only_drift(days):
    means, rng = MEANS.iloc[: 1095 + days], np.random.default_rng(0)
    clear = [change_of(means * np.exp(0.06 * weather(len(means), 0.985, rng)), means).clear for _ in range(150)]
    assert 0.02 < np.mean(clear) < 0.15


def test_no_day_is_expected_by_a_fit_that_saw_it(quiet):
    other = effect(record_of(SITE.mask(SITE.index.normalize() == "2022-02-10", 5 * SITE)), SINCE, "2024-06")
    moved = (other.days["expected"] / quiet.days["expected"]).set_axis(quiet.days["date"])
    assert moved["2022-01-05":"2022-03-25"].std() < 1e-9  # all are scaled alike, to the year before the date
    assert moved["2021-01-05":"2021-03-25"].std() > 1e-3


def test_a_cut_is_told_from_the_seasons_and_the_weekdays_in_every_table():
    hours = SITE.index
    usual = 40 * np.exp(0.5 * np.cos(2 * np.pi * hours.day_of_year / 365.25)) * np.where(hours.day_of_week < 5, 1, 0.5)
    usual = pd.Series(usual, hours)
    found = effect(record_of(usual.mask(AFTER, 0.6 * usual)), SINCE)
    assert [found.low_percent, found.high_percent] == pytest.approx([-40, -40], abs=0.5)
    assert found.days["running"].iloc[-1] == pytest.approx(-0.4 * usual["2024"].sum() / 24, rel=0.01)
    assert list(found.years["normalised"]) == pytest.approx(usual.mean() * np.array([1, 1, 1, 0.6]), rel=0.01)


def test_exceedances_are_counted_in_the_measured_hours_with_the_change_undone():
    cut = SITE.mask(AFTER, 0.6 * SITE)
    found = effect(record_of(cut), SINCE, "2024-06")
    means = cut["2024-01":"2024-06"].resample("D").mean()
    percents = 0, found.change_percent, found.high_percent, found.low_percent
    measured, expected, least, most = ((means / (1 + each / 100) >= 50.5).sum() for each in percents)
    row = found.exceedances.query("period == 'day' and level == 50").iloc[0]
    assert list(row[["measured", "expected", "low", "high"]]) == [measured, expected, least - measured, most - measured]
    assert 0 < row["low"] < row["avoided"] < row["high"]


def test_a_period_that_is_mostly_a_gap_is_as_unsure_as_its_few_days_and_says_so(quiet):
    last_days = effect(record_of(SITE.mask(AFTER & (SITE.index < "2024-06-19"))), SINCE, "2024-06")
    ratios = [(100 + each.high_percent) / (100 + each.change_percent) - 1 for each in (quiet, last_days)]
    assert ratios[1] > 2 * ratios[0]
    assert last_days.sentence.startswith("From 19 June 2024 to 30 June 2024")
    assert "Only 7% of the period" in " ".join(last_days.summary()["caveats"])


def test_a_trend_that_was_under_way_is_no_effect_even_over_a_period_longer_than_any_placebo():
    found = effect(record_of(pd.Series(40 * np.exp(-0.05 * np.arange(len(SITE)) / 8766), SITE.index)["2022":]), SINCE)
    assert found.change_percent < -2
    assert "no clear change" in found.sentence
    assert "stretched" in " ".join(found.summary()["caveats"])


def test_the_sentence_gives_the_direction_and_the_interval():
    found = effect(record_of(SITE.mask(AFTER, 2 * SITE)), SINCE, "2024-03")
    assert found.sentence == (
        f"From 1 January 2024 to 31 March 2024, NO2 was {found.change_percent:.0f}% higher than expected from the "
        f"time of year, with a 90% interval of {found.low_percent:.0f} to {found.high_percent:.0f}%."
    )
    assert (found.placebos["start"] + pd.Timedelta(days=91)).max() == pd.Timestamp(SINCE)


@pytest.mark.parametrize(("first", "hours"), [("2023-06-05 12:00", 1), ("2021-06-05", 48), ("2024-03-05 12:00", 6)])
def test_impossible_hours_are_named_and_change_nothing(quiet, first, hours):
    is_wild = SITE.index.isin(pd.date_range(first, periods=hours, freq="h"))
    found = effect(record_of(SITE.mask(is_wild, 154_321)), SINCE, "2024-06")
    assert found.percents == pytest.approx(quiet.percents, abs=0.5)
    assert f"154,321 at {first}" in found.report.text()


def test_an_impossible_daily_mean_is_named_and_changes_nothing(quiet):
    found = effect(MEANS.mask(MEANS.index == "2023-06-05", 6543).reset_index(), SINCE, "2024-06")
    assert found.percents == pytest.approx(quiet.percents, abs=0.5)
    assert "impossibly far from the others: 2023-06-05" in found.left_out[0]


def test_a_mean_below_zero_has_its_change_in_the_unit_and_no_percentage(quiet):
    noise = np.random.default_rng(0).normal(-0.1, 0.5, len(SITE))
    found = effect(record_of((SITE / 40).mask(AFTER, noise)), SINCE, "2024-06")
    assert found.change == pytest.approx(found.measured - quiet.expected / 40)
    assert found.low < found.change < found.high < 0
    assert [found.summary()[f"{name}_percent"] for name in ("change", "low", "high")] == [None] * 3
    assert f"was {-found.change:.2f} µg/m³ lower than expected" in found.report.page()


def test_a_constant_record_has_no_clear_change():
    found = effect(record_of(pd.Series(20.1, SITE.index)), SINCE)
    assert not found.clear
    assert "no clear change in NO2: 0% against" in found.sentence


def test_a_notebook_shows_the_answer_with_the_users_text_as_text(quiet):
    found = dataclasses.replace(quiet, covariates=["<i>ws"])
    assert repr(found).startswith(found.sentence)
    assert "(&lt;i&gt;ws), with a 90% interval" in found._repr_html_()
    assert "<i>" not in found._repr_html_()
