import numpy as np
import pandas as pd
import pytest
from stations import channel_of, hourly, record_of, weather

from cgan_jax.air.change.estimate import effect
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError

SINCE, DAYS = "2023-01-01", 800
SITE = hourly(DAYS)
AFTER = SITE.index >= SINCE
WIND = 100 / (5 + hourly(DAYS, site=1))


def by_weather(site, network=None, **columns):
    covariates = Record.of_covariates(pd.DataFrame(columns), dict.fromkeys(columns), angles=[])
    return effect(Record.of(channel_of(site), covariates=covariates), SINCE, network=network)


@pytest.fixture(scope="module")
def found():
    return by_weather(SITE.mask(AFTER, 0.7 * SITE), ws=WIND)


def test_a_planted_cut_is_found(found):
    assert found.change_percent == pytest.approx(-30, abs=6)
    assert found.high_percent < -15


def test_nothing_after_the_date_reaches_the_fit(found):
    """Both the site and the wind are changed."""
    later = SITE.index >= pd.Timestamp(SINCE) + pd.Timedelta(days=7)
    noise = np.random.default_rng(0).integers(1, 400, len(SITE))
    other = by_weather(SITE.mask(AFTER, noise), ws=WIND.mask(later, WIND.shift(24 * 365)))
    pd.testing.assert_frame_equal(other.placebos, found.placebos, check_exact=True)
    mine, theirs = (each.days.set_index("date")["expected"] for each in (found, other))
    pd.testing.assert_series_equal(mine[:"2023-01-06"], theirs[:"2023-01-06"], check_exact=True)
    assert theirs["2023-01-09":].corr(mine["2023-01-09":]) < 0.8


def test_a_new_anemometer_and_traffic_that_the_intervention_cut_are_left_out_and_named(found):
    traffic = (
        1000
        + 500 * (SITE.index.day_of_week < 5)
        + pd.Series(np.random.default_rng(0).normal(0, 200, len(SITE)), SITE.index)
    )
    stepped = {"gusts": WIND.mask(SITE.index >= "2022-07", 3 * WIND), "traffic": traffic.mask(AFTER, 0.7 * traffic)}
    other = by_weather(SITE.mask(AFTER, 0.7 * SITE), ws=WIND, **stepped)
    assert (other.names, other.change_percent) == (["ws"], found.change_percent)
    caveats = " ".join(other.summary()["caveats"])
    assert "gusts shifts to another level in about July 2022, and is left out" in caveats
    assert "traffic shifts to another level in about January 2023, and is left out" in caveats


def test_the_sentence_credits_only_what_was_used(found):
    other = by_weather(SITE.mask(AFTER, 0.7 * SITE), ws=WIND, temp=WIND.mask(AFTER))
    assert other.sentence == found.sentence
    assert other.left_out == ("temp is known on too few of the days, and is left out.",)


def test_weather_and_control_stations_together_explain_more_than_either():
    local = np.exp(0.3 * weather(len(SITE), 0.95, np.random.default_rng(5)))
    site, breeze = local * SITE.mask(AFTER, 0.7 * SITE), pd.Series(3 / local, SITE.index)
    network = hourly(DAYS, site=2).reset_index()
    both = by_weather(site, network, ws=breeze)
    alone = by_weather(site, ws=breeze), effect(record_of(site), SINCE, network=network)
    assert both.explained > 0.9 > max(each.explained for each in alone)
    assert both.change_percent == pytest.approx(-30, abs=3)
    assert "from the conditions (ws) and 1 control station" in both.sentence


def test_a_networks_mean_does_not_credit_a_covariate_that_a_station_lost():
    table = pd.DataFrame({"no2": SITE, "ws": WIND, "temp": hourly(DAYS, site=2)})
    moved = table.assign(no2=hourly(DAYS, site=3), ws=WIND.mask(SITE.index >= "2022-07", 3 * WIND))
    stations = pd.concat({"a": table, "b": moved}, names=["site"]).reset_index()
    found = effect(stations, SINCE, station="all", covariates="ws,temp")
    assert found.stations["a"].names == ["ws", "temp"]
    assert "from the conditions (temp)" in found.sentence
    assert found.mean.left_out == ("ws is left out, as it is at b.",)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"ws": 100 / (5 + hourly(DAYS, seed=1))}, r"\(ws\) explain next to nothing"),
        ({"ws": WIND.mask(SITE.index >= "2022-07", 3 * WIND)}, "No covariate is left .* July 2022"),
        ({"ws": WIND.mask(AFTER)}, "No covariate is left .* ws is known on too few of the days"),
    ],
)
def test_covariates_that_cannot_answer_are_refused(columns, message):
    with pytest.raises(UserError, match=message):
        by_weather(SITE, **columns)


def test_in_a_network_a_station_gets_what_it_gets_alone_and_the_mean_has_the_mean_change(found):
    sites = {"cut": SITE.mask(AFTER, 0.7 * SITE), "quiet": SITE}
    covariates = Record.of_covariates(WIND.to_frame("ws"), {"ws": None})
    network = Record.of(*(channel_of(hours, station=name) for name, hours in sites.items()), covariates=covariates)
    result = effect(network, SINCE)
    assert result.stations["cut"].change_percent == pytest.approx(found.change_percent, abs=0.5)
    assert result.mean.change_percent == pytest.approx(result.table["change_percent"][:2].mean(), abs=0.01)
