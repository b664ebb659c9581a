import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stations import channel_of, hourly, record_of

from cgan_jax import UserError
from cgan_jax.air.channel import whole_days
from cgan_jax.air.years.climatology import Climatology, member_levels
from cgan_jax.air.years.levels import Levels
from cgan_jax.config import Config

HOURS = hourly(1826, start="2015-01-01", trend=-0.08)


def with_means(*means):
    """Hours from 2015 on, whose years have these means."""
    hours = HOURS[: str(2014 + len(means))]
    return hours / hours.groupby(hours.index.year).transform("mean") * np.array(means)[hours.index.year - 2015]


def members(hours, year, level_of=None):
    """The yearly means that a thousand members are steered to."""
    climatology = Climatology(record_of(hours), Config().data)
    return np.exp(member_levels(climatology, [year], 1024, 0, level_of, np.zeros((1, 1))).ravel())


@pytest.mark.parametrize("means", [(44, 43, 47, 45, 35), (20, 21, 20, 19, 38), (50, 30)])
def test_later_years_stand_at_the_last_year_and_not_at_a_level_that_the_station_has_left(means):
    assert members(with_means(*means), 2030).mean() == pytest.approx(means[-1], rel=2e-3)


def test_the_latest_twelve_months_need_not_be_a_calendar_year():
    hours = HOURS[:"2019-08"]
    assert members(hours, 2020).mean() == pytest.approx(hours["2018-09":].mean(), rel=2e-3)
    assert "from September 2018 to August 2019." in Levels.of(channel_of(hours), 40).describe(2020, None)


def test_an_outage_in_the_latest_months_is_made_up_from_the_year_before():
    hours = HOURS.copy()
    hours["2019-01":"2019-04"] = np.nan
    expected = pd.concat([HOURS["2018-01":"2018-04"], HOURS["2019-05":]]).mean()
    assert members(hours, 2020).mean() == pytest.approx(expected, rel=2e-3)


def test_level_of_takes_that_years_own_mean():
    hours = with_means(44, 30, 47, 45, 35)
    assert members(hours, 2030, level_of=2016).mean() == pytest.approx(30, rel=2e-3)
    assert members(hours[:"2016"], 2030, level_of=2015).mean() == pytest.approx(44)
    with pytest.raises(UserError, match="from 2015 to 2019"):
        Levels.of(channel_of(hours), 40).check_year(2020)


def test_later_years_have_students_range_of_the_changes_from_year_to_year():
    low, high = np.quantile(members(with_means(40, 44, 40, 44, 40), 2020), [0.05, 0.95])
    assert np.log(high / low) == pytest.approx(2 * stats.t(4).ppf(0.95) * np.log(1.1), rel=0.01)


def test_within_the_record_a_trend_is_not_counted_as_scatter_and_an_incomplete_year_not_at_all():
    hours = with_means(*50 * 0.9 ** np.arange(5))
    hours["2017"] = np.resize([500, np.nan], 8760)
    np.testing.assert_allclose(members(hours, 2017), 50 * 0.9**2)
    assert "too few hours" in Levels.of(channel_of(hours), 40).describe(2030, 2017)
    assert "unknown" in Levels.of(channel_of(hours[:"2017"]), 40).describe(2030, None)


@pytest.mark.parametrize(("stray", "year"), [("2020-01-01", 2020), ("2081-05-05", 2030), ("1991-05-05", 2000)])
def test_a_stray_hour_leaves_other_years_alone(stray, year):
    with_stray = whole_days(pd.concat([HOURS, pd.Series({pd.Timestamp(stray): 40.0})]))
    np.testing.assert_allclose(members(with_stray, year), members(HOURS, year), rtol=1e-4)
