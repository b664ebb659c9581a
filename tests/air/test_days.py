import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stations import channel_of, hourly, record_of

from cgan_jax.air.calendar import CLASS_NAMES, Calendar
from cgan_jax.air.days import check_trainable, days_of
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

DAYS = days_of(record_of(hourly(400)), DataConfig())


@pytest.mark.parametrize(
    ("calendar", "date", "name"),
    [
        (Calendar(), "2019-12-02", "winter working"),
        (Calendar(season_start=21), "2019-12-20", "autumn working"),
        (Calendar(season_start=21), "2019-12-21", "winter weekend"),
        (Calendar(season_start=21), "2019-01-02", "winter working"),
        (Calendar(southern=True), "2019-07-01", "winter working"),
        (Calendar(region="ES"), "2019-05-02", "spring working"),
        (Calendar(region="es-md"), "2019-05-02", "spring weekend"),
        (Calendar(region="DE-augsburg"), "2019-08-08", "summer weekend"),  # the peace festival
        (Calendar(region="DE-Bayern"), "2019-08-08", "summer working"),
        (Calendar(region="SA"), "2019-10-04", "autumn weekend"),  # a Friday
        (Calendar(region="SA"), "2019-10-06", "autumn working"),  # a Sunday
    ],
)
def test_the_class_of_a_date(calendar, date, name):
    assert CLASS_NAMES[calendar.labels(pd.DatetimeIndex([date]))[0]] == name


@pytest.mark.parametrize(
    ("region", "message"), [("ES", "from 2008 to 2100, and not in 2007"), ("ES-Nowhere", "ES-MD"), ("XX", "ISO")]
)
def test_holidays_that_are_not_known_are_refused(region, message):
    with pytest.raises(UserError, match=message):
        Calendar(region=region).check(pd.date_range("2007-12-01", "2008-02-01"))


def test_the_classes_shares_come_from_years_whose_holidays_are_known():
    calendar = Calendar(region="ES")
    labels = calendar.labels(pd.date_range("2008", "2035-12-31"))
    np.testing.assert_allclose(calendar.shares(), np.bincount(labels) / len(labels))


def test_only_short_gaps_are_filled_and_never_count_as_measured():
    hours = pd.Series(np.arange(48.0), hourly(2).index)
    gappy = hours.mask(hours.isin([0, 5, 6, 23, 30, 31, 32]))
    record = channel_of(gappy).fill_gaps(2)
    assert record.values.equals(hours.mask(hours.isin([0, 30, 31, 32])))
    assert record.to_series().equals(gappy)
    assert channel_of(gappy).fill_gaps(0).values.equals(gappy)


@given(st.integers(0, 2**31))
def test_a_run_trains_on_every_week_but_those_of_its_fold(seed):
    rows = DAYS.training_rows(DataConfig(), seed)
    held_out = np.setdiff1d(np.arange(len(DAYS)), rows)
    assert set(DAYS.folds[held_out]) == {seed % 5}
    assert not set(DAYS.weeks[rows]) & set(DAYS.weeks[held_out])
    assert len(rows) + len(held_out) == 400


@pytest.mark.parametrize(
    ("hours", "options", "message"),
    [
        (hourly(59), DataConfig(), "59 usable days, and training needs 100"),
        (hourly(150), DataConfig(days_per_class=420), "too few of: summer weekend, summer working, autumn"),
        (0 * hourly(150) + 2, DataConfig(), "nothing to learn"),
    ],
)
def test_a_record_that_cannot_be_trained_on_says_why(hours, options, message):
    with pytest.raises(UserError, match=message):
        check_trainable(days_of(record_of(hours), options), options)
