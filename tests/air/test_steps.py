import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, weather

import cgan_jax
from cgan_jax.air.anomalies import find_steps
from cgan_jax.air.prepare import prepare
from cgan_jax.air.record import Record
from cgan_jax.config import load_config

SITE = hourly(1095)
HOURS = SITE.index
LATER = HOURS >= "2022-07"


def wind(seed=0):
    seasons = 0.3 * np.cos(2 * np.pi * HOURS.day_of_year / 365)
    return pd.Series(3 * np.exp(seasons + 0.5 * weather(len(HOURS), 0.95, np.random.default_rng(seed))), HOURS)


def covariates(**columns):
    angles, speed = [name for name in columns if name == "wd"], "ws" if "ws" in columns else None
    return Record.of_covariates(pd.DataFrame(columns, HOURS), dict.fromkeys(columns), angles, speed)


def test_weather_with_seasons_has_no_step():
    assert find_steps(covariates(**{f"ws{seed}": wind(seed) for seed in range(20)}), HOURS) == []


@pytest.mark.parametrize("factor", [1.8, 0.5])
def test_a_new_anemometer_is_found_with_its_month_and_direction(factor):
    given = covariates(ws=wind().mask(LATER, factor * wind()), temp=wind(1))
    (step,) = find_steps(given, HOURS)
    assert str(step) == "ws shifts to another level in about July 2022"
    assert (step.t > 0) == (factor > 1)
    rest = given.with_values(given.values.drop(columns=step.covariate))
    assert (list(rest.values), list(rest.units), rest.speed) == (["temp"], ["temp"], None)


def test_a_turned_vane_is_a_step_and_another_way_to_write_the_same_direction_is_not():
    directions = pd.Series(np.random.default_rng(0).normal(0, 60, len(HOURS)), HOURS)
    assert find_steps(covariates(wd=directions.mask(LATER, directions % 360)), HOURS) == []
    assert len(find_steps(covariates(wd=directions.mask(LATER, directions + 90)), HOURS)) == 1


@pytest.mark.filterwarnings("error")
def test_constant_regular_empty_and_short_covariates_have_no_step_and_a_switch_has():
    columns = {"one": 1.0, "weekend": 1.0 * (HOURS.day_of_week > 4), "none": np.nan, "closed": 1.0 * LATER}
    short = wind().mask(LATER, 3 * wind())["2022"]
    assert [step.covariate for step in find_steps(covariates(**columns, short=short), HOURS)] == ["closed"]


def test_a_cold_spring_at_the_end_is_no_step_but_the_same_shift_for_a_year_is():
    temp = 4 * np.log(wind())
    spring, year = (covariates(temp=temp - 3 * (first <= HOURS)) for first in ("2023-03", "2022-06"))
    assert find_steps(spring, HOURS[HOURS < "2023-06"]) == []
    assert len(find_steps(year, HOURS[HOURS < "2023-06"])) == 1


def test_training_names_a_step_once_and_keeps_the_covariate():
    data = Record.of(channel_of(SITE), covariates=covariates(ws=wind().mask(LATER, 1.8 * wind())))
    config = load_config("configs/hourly.py")
    prepared = prepare(prepare(data, config.data), config.data)
    (note,) = prepared.notes
    assert note.startswith("ws shifts to another level in about July 2022.")
    assert prepared.covariates.values.equals(data.covariates.values)


def test_dongsis_weather_has_no_step_until_its_wind_speed_is_scaled(shared):
    path = shared / "stations/beijing-dongsi-2013-2017.csv"
    real = cgan_jax.read(path, pollutant="NO2", covariates="wspm,wd,temp,pres,dewp,rain", end="2016-07-30")
    assert find_steps(real.covariates, real.hours) == []
    values = real.covariates.values.copy()
    values.loc["2016":, real.covariates.speed] *= 1.8
    (step,) = find_steps(real.covariates.with_values(values), real.hours)
    assert step.covariate == real.covariates.speed
    assert abs(step.date - pd.Timestamp("2016-01-01")).days < 16
