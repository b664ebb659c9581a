import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from stations import channel_of, hourly

from cgan_jax.air.channel import whole_days
from cgan_jax.methods.levels import Levels

HOURS = hourly(1826, start="2015-01-01", trend=-0.08)
DRAWS = ndtri((np.arange(1000) + 0.5) / 1000)


def test_a_trend_is_not_counted_as_scatter_and_an_incomplete_year_not_at_all():
    hours = pd.Series(50 * 0.9 ** (HOURS.index.year - 2015), HOURS.index)
    hours["2017"] = np.resize([500, np.nan], 8760)
    levels = Levels.of(channel_of(hours), 40)
    assert [levels.mean_at(year) for year in (2017, 2030)] == pytest.approx([50 * 0.9**2, 50 * 0.9**4])
    assert levels.scatter == pytest.approx(0, abs=1e-9)
    assert "flat before 2015" in levels.describe(2010, None)
    assert "unknown" in Levels.of(channel_of(hours[:"2017"]), 40).describe(2030, None)


@pytest.mark.parametrize(("stray", "year"), [("2020-01-01", 2020), ("2081-05-05", 2030), ("1991-05-05", 2000)])
def test_a_stray_hour_leaves_the_spread_of_other_years_alone(stray, year):
    with_stray = whole_days(pd.concat([HOURS, pd.Series({pd.Timestamp(stray): 40.0})]))
    clean, found = (Levels.of(channel_of(hours), 40).targets(year, None, 0, DRAWS) for hours in (HOURS, with_stray))
    np.testing.assert_allclose(found, clean, atol=1e-4)
    assert found.std() > 0.08  # a year of the trend at least


def test_members_means_average_out_at_the_trends_level():
    levels = Levels.of(channel_of(HOURS), 40)
    assert np.exp(levels.targets(2030, None, 0, DRAWS)).mean() == pytest.approx(levels.mean_at(2019), rel=2e-4)


def test_strong_seasons_do_not_widen_the_scatter_of_later_years():
    seasons = 30 * (1 + np.cos(np.pi * (HOURS.index.month - 1) / 6))
    plain, seasonal = (Levels.of(channel_of(hours), 70) for hours in (HOURS + 30, HOURS + seasons))
    assert seasonal.outer_scatter == pytest.approx(plain.outer_scatter, rel=0.01)
