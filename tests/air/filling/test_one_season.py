"""A campaign in clean weeks must not pretend to know the winter."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from stations import hourly, record_of

import cgan_jax
from cgan_jax.air.channel import Origin, by_day
from cgan_jax.air.filling.filling import is_same_extension
from cgan_jax.air.years.fill_error import with_fill_error

SUMMER = slice("2021-06-01", "2021-07-26")


def network_table(stations):
    return pd.concat(hours.reset_index().assign(site=f"S{number}") for number, hours in enumerate(stations))


def bent(site, power):
    """A station that follows the others in clean hours, and rises more or less steeply in episodes."""
    hours, shared = hourly(365, site=site), hourly(365, site=20)
    return (hours * np.maximum(shared / shared.quantile(0.9), 1) ** power).round()


@pytest.fixture(scope="module")
def steep():
    neighbours = [bent(site, power) for site, power in enumerate([-0.5, 0.5, -0.4, 0.4, -0.6, 0.6], start=1)]
    truth = bent(0, 0.4)
    return truth, cgan_jax.fill(record_of(truth[SUMMER]), network_table(neighbours))


def test_the_range_of_the_highest_hours_allows_for_a_slope_that_only_episodes_show(steep):
    truth, filling = steep
    highest = filling.table().groupby("member")["no2"].quantile(0.9979)
    assert highest.quantile(0.05) < truth.quantile(0.9979) < highest.quantile(0.95)


def test_a_streets_own_share_is_not_scaled_with_the_networks_winter():
    winter = 1 + 0.5 * np.cos(2 * np.pi * hourly(365).index.day_of_year.to_numpy() / 365)
    neighbours = [(hourly(365, site=site) * winter).round() for site in range(1, 5)]
    weather_alone = hourly(365) / hourly(365).rolling(24 * 28, center=True, min_periods=1).mean()
    street = (hourly(365) * winter + 40 * weather_alone).round()
    year = cgan_jax.fill(record_of(street[SUMMER]), network_table(neighbours)).years.iloc[0]
    assert year["usual_scaling"] > 1.5 * street.mean()
    assert year["mean"] == pytest.approx(street.mean(), rel=0.2)
    assert year["low"] < street.mean() < year["high"]


def test_a_models_members_stray_as_far_as_the_fillings_in_the_mean_and_in_the_highest_hours(steep):
    filling = steep[1]
    record = filling.extended()
    stored = Origin(**json.loads(json.dumps(dataclasses.asdict(record.origin))))
    years = [by_day(record.values).to_numpy()] * 100
    moved = np.array(list(with_fill_error(years, dataclasses.replace(record, origin=stored), seed=0)))
    fillings = filling.table()["no2"].to_numpy().reshape(100, -1)
    for figure in (np.mean, lambda hours, axis: np.quantile(hours, 0.9979, axis=axis)):
        ranges = [np.quantile(figure(each.reshape(100, -1), axis=1), [0.05, 0.95]) for each in (moved, fillings)]
        assert np.ptp(ranges[0]) == pytest.approx(np.ptp(ranges[1]), rel=0.2)
        assert np.mean(ranges[0]) == pytest.approx(np.mean(ranges[1]), rel=0.05)


def test_a_record_of_format_1_has_only_the_error_of_its_level():
    record, days = record_of(hourly(30)).target, by_day(hourly(30)).to_numpy()
    old = dataclasses.replace(record, origin=Origin(neighbours=["S1"], level_error=0.1))
    factors = np.log(np.array(list(with_fill_error([days] * 100, old, seed=0))) / days).reshape(100, -1)
    assert np.ptp(factors, axis=1).max() < 1e-6
    assert factors[:, 0].std() == pytest.approx(0.1, rel=0.03)


def test_may_and_june_at_madrids_busiest_street_give_a_range_that_holds_its_year(shared):
    year = sorted((shared / "madrid/record").glob("*_mo19.csv"))
    spring = [path for path in year if path.name[:3] in ("may", "jun")]
    campaign = cgan_jax.read(spring, pollutant="no2", station=56, start="2019-05-06")
    mean = cgan_jax.fill(campaign, year).years.iloc[0]
    assert mean["low"] < 53.4 < mean["high"]


def test_a_stored_extension_is_only_taken_for_the_same_network():
    def extended(*sites, days=60):
        network = network_table([hourly(days, site=site) for site in sites])
        return cgan_jax.fill(record_of(hourly(days)[:720]), network).extended()

    new = extended(1, 2)
    assert is_same_extension(dataclasses.replace(new, values=new.values + 1), new)
    assert not is_same_extension(extended(1, 3), new)  # under the same names
    of_format_2 = dataclasses.replace(new, origin=dataclasses.replace(new.origin, network=""))
    assert is_same_extension(of_format_2, new)
    assert not is_same_extension(of_format_2, extended(1, 2, days=70))
