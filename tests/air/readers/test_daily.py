"""Daily means: who takes them, which day each is of, and what must not pass for one."""

import json

import pandas as pd
import pytest
from air.readers.tables import CLEAN, HOURS

from cgan_jax.air.readers.reading import read_files, read_record
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

MEANS = pd.Series([10.0 + day * 7 % 23 for day in range(20)], pd.date_range("2021-03-01", periods=20, unit="s"))
DAY, HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)


def table(heading, row, means=MEANS):
    return "\n".join([heading, *(row(date, mean) for date, mean in means.items())]) + "\n"


DAILY = {
    "dates alone": table("date,pm10", lambda d, v: f"{d:%Y-%m-%d},{v}"),
    "a damaged date": table("date,pm10", lambda d, v: f"{d:%Y-%m-%d},{v}") + "2021-13-45,3\n",
    "midnights": table("date,pm10", lambda d, v: f"{d},{v}"),
    "a heading": table("date,PM10 daily mean (ug/m3)", lambda d, v: f"{d + 9 * HOUR},{v}"),
    "a title": table("PM10 values are 24-hour means\ndate,pm10", lambda d, v: f"{d},{v}"),
    "a duration": table("date,pm10,duration", lambda d, v: f"{d},{v},24 HOUR"),
    "end times in UTC": table("date,date_end,pm10", lambda d, v: f"{d - HOUR},{d + DAY - HOUR},{v}"),
    "stamped 24:00": table("date,pm10", lambda d, v: f"{d:%Y-%m-%d} 24:00,{v}"),
    "among hourly rows": pd.DataFrame({"no2": HOURS, "pm10": MEANS}).rename_axis("date").to_csv(),
}


@pytest.mark.parametrize("text", DAILY.values(), ids=DAILY)
def test_a_daily_mean_holds_for_its_own_day_and_only_where_days_are_taken(saved_as, text):
    channel = read_files(saved_as(text), DataConfig(pollutant="pm10"), takes_days=True).record().target
    assert list(channel.daily) == list(MEANS.index)
    assert channel.values.dropna().tolist() == MEANS.repeat(24).tolist()
    with pytest.raises(UserError, match="`assess`, `trend` and `effect` take daily means"):
        read_record(saved_as(text), DataConfig(pollutant="pm10"))


NO_DAILY_MEANS = {
    "the day's peak": table("date,PM10 peak", lambda d, v: f"{d},{v}"),
    "maxima by the title": table("Daily maximum values\ndate,pm10", lambda d, v: f"{d},{v}"),
    "maxima by a column": table("date,pm10,duration", lambda d, v: f"{d},{v},dymax"),
    "8-hour means": table("date,PM10 daily 8h mean", lambda d, v: f"{d},{v}"),
    "a reading at noon": table("date,pm10", lambda d, v: f"{d + 12 * HOUR},{v}"),
    "weeks": table("date,pm10", lambda d, v: f"{d + 6 * (d - MEANS.index[0])},{v}"),
    "rolling means": table("date,PM10 24h", lambda t, v: f"{t},{v}", HOURS),
    "what is left of rolling means": table("date,PM10 24h", lambda t, v: f"{t},{'' if t.hour else v}", HOURS[:48]),
    "rolling means by a column": table("date,pm10,duration", lambda t, v: f"{t},{v},24 HOUR", HOURS),
}


@pytest.mark.parametrize("text", NO_DAILY_MEANS.values(), ids=NO_DAILY_MEANS)
def test_other_values_do_not_pass_for_daily_means(saved_as, text):
    with pytest.raises(UserError, match="hourly"):
        read_files(saved_as(text), DataConfig(pollutant="pm10"), takes_days=True).record()


def test_a_day_that_has_hours_keeps_them(saved_as):
    daily = table("date,no2", lambda d, v: f"{d + 15 * DAY:%Y-%m-%d},{v}")
    channel = (
        read_files([saved_as(CLEAN), saved_as(daily, "filters")], DataConfig(station="Park"), takes_days=True)
        .record()
        .target
    )
    assert channel.values.tolist() == [*HOURS, *MEANS.iloc[5:].repeat(24)]
    assert channel.origin.lost == {"daily means of days that have hours": 5}


def test_a_filter_and_the_analyser_that_replaced_it_may_share_a_column(saved_as):
    before = MEANS.shift(-28, "D")
    path = saved_as(table("date,no2", lambda t, v: f"{t},{v}", pd.concat([before, HOURS])))
    assert list(read_files(path, DataConfig(), takes_days=True).record().target.daily) == list(before.index)
    hourly = read_record(path, DataConfig()).target
    assert (hourly.values.tolist(), hourly.origin.lost) == (HOURS.tolist(), {"means over more than an hour": 20})


@pytest.mark.parametrize("flags", [{}, {"clock": "Europe/Madrid", "timezone": "Europe/Madrid"}])
def test_a_daily_covariate_holds_for_its_whole_day(read, saved_as, flags):
    traffic = saved_as(table("date,cars", lambda d, v: f"{d:%Y-%m-%d},{v}"), "traffic")
    record = read(CLEAN, covariates="cars", covariate_file=traffic, **flags)
    assert record.covariates.values["cars"].tolist() == MEANS.repeat(24).tolist()


def test_inspect_shows_daily_means_and_says_that_a_timezone_does_not_move_them(output, saved_as):
    arguments = "inspect", saved_as(DAILY["dates alone"]), "--clock=UTC", "--timezone=UTC+8"
    found = json.loads(output(*arguments, "--json"))
    assert (found["daily_means"], found["valid_hours"], found["mean"]) == (20, 0, MEANS.mean())
    assert "--timezone does not move them" in " ".join(output(*arguments).split())
