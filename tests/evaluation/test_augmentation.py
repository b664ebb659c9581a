from dataclasses import replace

import numpy as np
import pytest
from stations import channel_of, hourly

from cgan_jax.air.days import Days
from cgan_jax.config import DataConfig
from cgan_jax.evaluation.augmentation import NextDayForecaster, at_level_of


def days_of(count, seed, start="2021-01-01"):
    return Days.of(channel_of(hourly(count, seed, start)), DataConfig())


TEST = days_of(1460, 99, "2030-01-01")
TEST = TEST[TEST.labels < 4]
SHORT = [days_of(120, seed) for seed in range(5)]
FAITHFUL = Days.of_members([days_of(120, seed) for seed in range(10, 26)])


def augmentation(train, test, synthetic):
    return NextDayForecaster(train, test).augmentation(synthetic)


def gain(synthetic_for):
    return np.mean([augmentation(train, TEST, synthetic_for(train)) for train in SHORT])


def test_the_true_process_helps_a_short_record():
    assert gain(lambda train: FAITHFUL) < 0.97


def test_copies_bring_no_gain():
    assert gain(lambda train: Days.of_members([train] * 16)) == pytest.approx(1.005, abs=0.015)


@pytest.mark.parametrize("spoilt", [FAITHFUL.shuffled(0).values, 3 * FAITHFUL.values])
def test_days_out_of_order_or_too_high_do_harm(spoilt):
    assert gain(lambda train: replace(FAITHFUL, values=spoilt)) > 1.02


def test_what_a_generator_gives_on_the_test_dates_is_never_learnt():
    knowing = Days.of_members([Days.joined([FAITHFUL[: len(SHORT[0])], TEST])] * 2)
    assert augmentation(SHORT[0], TEST, knowing) == pytest.approx(augmentation(SHORT[0], TEST, FAITHFUL[:120]))


def test_a_level_that_came_from_all_weeks_is_forgotten():
    told = replace(FAITHFUL, values=1.2 * FAITHFUL.values)
    np.testing.assert_allclose(at_level_of(SHORT[0], told).values, at_level_of(SHORT[0], FAITHFUL).values)
    assert at_level_of(SHORT[0], told).values.mean() == pytest.approx(SHORT[0].values.mean())


def test_the_error_is_the_noise_that_the_day_before_cannot_explain():
    values = np.random.default_rng(0).normal(0, 2, (1460, 24)).cumsum(0)
    walk = replace(days_of(1460, 0), values=values)
    train, test = walk[walk.folds > 0], walk[walk.folds == 0]
    forecaster = NextDayForecaster(train, test)
    helped = forecaster.error * forecaster.augmentation(train)
    assert (forecaster.error, helped) == pytest.approx((2, 2), rel=0.04)


def test_days_without_dates_have_no_next_day():
    assert np.isnan(augmentation(SHORT[0], TEST, Days.undated(FAITHFUL.values, FAITHFUL.labels)))
