import numpy as np
import pandas as pd
import pytest
import scoringrules

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.evaluation import skill
from cgan_jax.air.evaluation.figures import binned_means
from cgan_jax.air.record import Record

RNG = np.random.default_rng(0)
SIGNAL = RNG.normal(0, np.sqrt(3), (400, 24))
TRUTH, *MEMBERS = SIGNAL + RNG.normal(size=(17, 400, 24))


def test_the_true_distribution_gets_the_known_scores():
    expected = {"r2": 0.75, "crps": 1 / np.sqrt(np.pi), "cover": 0.9, "cover_day": 0.9}
    assert skill.skill(np.array(MEMBERS), TRUTH) == pytest.approx(expected, abs=0.025)


def test_members_that_are_too_narrow_or_blind_to_the_covariates_are_caught():
    narrow = skill.skill((np.array(MEMBERS) + SIGNAL) / 2, TRUTH)
    assert max(narrow["cover"], narrow["cover_day"]) < 0.75
    blind = skill.skill(RNG.permuted(MEMBERS, axis=1), TRUTH)
    assert (blind["r2"], blind["crps"]) == pytest.approx((0, 2 / np.sqrt(np.pi)), abs=0.04)


def test_crps_agrees_with_scoringrules():
    members, truth = np.array(MEMBERS)[:, 0], TRUTH[0]
    expected = scoringrules.crps_ensemble(truth, members.T, estimator="fair").mean()
    assert skill.crps(members, truth) == pytest.approx(expected)


def test_boosted_trees_learn_from_an_angle_and_never_from_the_scored_hours():
    hours = pd.date_range("2021-01-04", periods=24 * 210, freq="h")
    wind = pd.DataFrame({"wd": RNG.uniform(0, 360, len(hours)), "empty": np.nan}, hours)
    inputs = skill.predictors(Record.of_covariates(wind, dict.fromkeys(wind), ["wd"]), hours)
    noise = pd.Series(RNG.normal(size=len(hours)), hours)
    scored = np.arange(len(hours)) // 168 % 3 == 0
    trees, windy = skill.regressor("boosted", len(hours)), noise + np.sqrt(18) * np.cos(np.radians(wind["wd"]))
    scores = skill.regression_skill(trees, inputs, windy, ~scored, scored)
    assert (scores["r2"], scores["cover"]) == pytest.approx((0.9, 0.9), abs=0.03)
    assert skill.regression_skill(trees, inputs, noise, ~scored, scored)["r2"] < 0


def test_the_clock_explains_what_the_true_profile_and_seasons_do():
    hours = pd.date_range("2021-01-04", periods=24 * 364, freq="h")
    rush, winter = np.cos(hours.hour * np.pi / 6), np.cos(2 * np.pi * hours.day_of_year / 365)
    known = np.array(rush * (hours.day_of_week < 5) + winter)
    measured = pd.Series(known / known.std() + RNG.normal(size=len(hours)), hours)
    inputs, scored = skill.clock_predictors(Calendar(), hours), np.arange(len(hours)) // 168 % 3 == 0
    scores = skill.regression_skill(skill.regressor("clock", len(hours)), inputs, measured, ~scored, scored)
    assert scores["r2"] == pytest.approx(0.5, abs=0.03)


def test_responses_join_the_sectors_round_north_and_keep_a_dry_hour_apart():
    values = pd.DataFrame({"no2": np.repeat([10.0, 20, 60], 100)})
    assert binned_means(pd.Series(np.repeat([355.0, 5, 90], 100)), values, True)["no2"].to_dict() == {0: 15, 90: 60}
    assert binned_means(pd.Series(np.repeat([0.0, 0, 2], 100)), values, False)["no2"].to_dict() == {0: 15, 2: 60}
