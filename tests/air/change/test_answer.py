"""The one piece of code that turns an expectation into the answer, on expectations that are known."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, weather

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.change import PlaceboTest
from cgan_jax.air.change.estimate import change_by_calendar, estimate
from cgan_jax.air.change.expectations import EffectQuestion, Expectation
from cgan_jax.air.change.periods import UNLEARNT, Dates, Periods
from cgan_jax.air.filling.years import counted_limits
from cgan_jax.air.limits.choice import Choice

SINCE = "2024-01-01"
TRUTH = hourly(1095 + 366)


def effect_of(measured, expected, until=None):
    question = EffectQuestion.of(channel_of(measured), None, Dates.parse(SINCE, until))
    members = np.tile(expected[question.periods.hours], (20, 1))
    expectation = Expectation(members[0], members, "covariates", ["ws"])
    return estimate(question, expectation, counted_limits(question.channel, Choice.of()), [])


def drifting(seed, size=0.06):
    """A site that strays from what is expected of it for months at a time."""
    return TRUTH * np.exp(size * np.repeat(weather(len(TRUTH) // 24, 0.985, np.random.default_rng(seed)), 24))


def test_a_known_cut_is_found_whatever_the_expectations_own_level():
    measured = TRUTH.mask(TRUTH.index >= SINCE, 0.7 * TRUTH)
    effect = effect_of(measured, 1.25 * TRUTH)
    assert effect.expected == pytest.approx(TRUTH["2024"].mean())
    assert effect.change == pytest.approx(-0.3 * TRUTH["2024"].mean())
    assert [effect.low_percent, effect.change_percent, effect.high_percent] == pytest.approx([-30] * 3)
    assert effect.days["running"].iloc[-1] == pytest.approx(-0.3 * TRUTH["2024"].sum() / 24)

    days_above = [(hours["2024"].resample("D").mean() >= 50.5).sum() for hours in (TRUTH, measured)]
    row = effect.exceedances.query("period == 'day' and level == 50").iloc[0]
    assert list(row[["expected", "measured", "avoided"]]) == [*days_above, days_above[0] - days_above[1]]

    usual = TRUTH[:"2023"].groupby(lambda hour: hour.month).mean()
    assert list(effect.years["normalised"]) == pytest.approx(usual.mean() * np.array([1, 1, 1, 0.7]))
    assert effect.months.set_index("month").loc["2024-07", "normalised"] == pytest.approx(0.7 * usual.mean())


def test_hours_that_are_missing_on_either_side_are_compared_on_neither():
    measured = TRUTH.mask((TRUTH.index >= SINCE) & (TRUTH.index.hour == 8))
    effect = effect_of(measured, TRUTH.mask(TRUTH.index.hour == 20))
    assert effect.hours == 22 * 366
    assert effect.change_percent == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("days", [21, 91, 366])
def test_nine_intervals_in_ten_hold_zero_at_sites_that_only_drift(days):
    periods = Periods(TRUTH.index, pd.Timestamp(SINCE))
    inside = []
    for seed in range(150):
        site = drifting(seed)
        test = PlaceboTest(site.to_numpy(), TRUTH.to_numpy(), periods)
        change = np.log(site[SINCE:][: 24 * days].sum() / TRUTH[SINCE:][: 24 * days].sum() / test.level)
        inside.append(abs(change) < test.error(days).quantile(0.95))
    assert 0.85 < np.mean(inside) < 0.98


def test_a_period_that_is_mostly_a_gap_is_as_unsure_as_its_few_days_and_says_so():
    noisy = TRUTH * np.repeat(np.random.default_rng(0).lognormal(0, 0.1, len(TRUTH) // 24), 24)
    whole = effect_of(noisy, TRUTH, until="2024-06")
    last_days = effect_of(noisy.mask((TRUTH.index >= SINCE) & (TRUTH.index < "2024-06-19")), TRUTH, until="2024-06")
    assert last_days.high - last_days.low > 2 * (whole.high - whole.low)
    assert last_days.sentence.startswith("From 19 June 2024 to 30 June 2024")
    assert "Only 7% of the hours" in " ".join(last_days.summary()["caveats"])


def test_a_trend_that_was_under_way_is_no_effect_even_over_a_period_longer_than_any_placebo():
    falling = TRUTH * np.exp(-0.05 * np.arange(len(TRUTH)) / 8766)
    effect = effect_of(falling["2022":], TRUTH)
    assert effect.change_percent == pytest.approx(-5, abs=0.5)
    assert "no clear change" in effect.sentence
    assert "stretched" in " ".join(effect.summary()["caveats"])


def test_the_sentence_gives_the_direction_and_the_interval():
    effect = effect_of(drifting(0).mask(TRUTH.index >= SINCE, 1.5 * drifting(0)), TRUTH, until="2024-03")
    assert effect.sentence == (
        f"From 1 January 2024 to 31 March 2024, NO2 was {effect.change_percent:.0f}% higher than expected from the "
        f"conditions (ws), with a 90% interval of {effect.low_percent:.0f} to {effect.high_percent:.0f}%."
    )
    assert (effect.placebos["start"] + pd.Timedelta(days=91)).max() == pd.Timestamp(SINCE)


def test_four_years_are_learnt_in_whole_quarters_and_every_fold_has_every_season():
    hours = pd.date_range("2015", "2022-12-31 23:00", freq="h")
    folds = pd.Series(Periods(hours, pd.Timestamp("2021-03-10")).folds(), hours)
    learnt = folds[folds != UNLEARNT]
    assert (str(learnt.index[0]), str(learnt.index[-1])) == ("2017-03-10 00:00:00", "2021-03-09 23:00:00")
    assert learnt.diff().ne(0).sum() == 16
    assert learnt.groupby(learnt.index.month).nunique().min() == 3


def test_by_the_calendar_a_cut_is_told_from_the_seasons_and_the_weekdays():
    hours = TRUTH.index[: 24 * (1095 + 45)]
    seasons = 1 + 0.5 * np.cos(2 * np.pi * hours.day_of_year / 365.25)
    usual = pd.Series(40 * seasons * np.where(hours.day_of_week < 5, 1.2, 0.5), hours)
    cut = usual.mask(hours >= SINCE, 0.6 * usual)
    change = change_by_calendar(cut.to_numpy(), Periods(hours, pd.Timestamp(SINCE)), Calendar())
    assert [change.low_percent, change.high_percent] == pytest.approx([-40, -40], abs=1)


def test_a_notebook_shows_the_answer_with_the_users_text_as_text():
    effect = dataclasses.replace(effect_of(drifting(0), TRUTH), names=["<i>ws"])
    assert repr(effect) == f"Effect({effect.sentence})"
    assert "(&lt;i&gt;ws), with a 90% interval" in effect._repr_html_()
    assert "<i>" not in effect._repr_html_()
