"""Can `trend` be trusted? Usage: python scripts/trend_checks.py DATA [planted | quiet | instrument | forest | city]

DATA is as for placebos.py. The settings were chosen on other pollutants and stations than these.
"""

import dataclasses
import sys
import time
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from placebos import SITES, read
from scipy.stats import theilslopes
from sklearn.ensemble import RandomForestRegressor

import cgan_jax
from cgan_jax.air.anomalies import YEAR
from cgan_jax.air.change.result import NetworkResult
from cgan_jax.air.change.trend import Trend, trend
from cgan_jax.air.record import Record

# Whole years with no known intervention.
PERIODS = {
    "Dongsi": ("2013-03", "2017-02"),
    "Marylebone": ("1998", "2002"),
    "Cambridge": ("2014-06", "2019-05"),
    "Madrid 4": ("2015", "2018"),
}
SLOPES = -10, -3, 5
SHUFFLES = 24
SHUFFLED_HOURS = 24 * 364  # whole weeks, so that weekdays keep their places
GAINS = 1.1, 1.25, 1.5, 2.0
TREES = 300  # as is usual with rmweather


def trend_of(record: Record, values: pd.Series, weather: pd.DataFrame | None) -> Trend:
    channel = dataclasses.replace(record.target, values=values, measured=values.notna())
    covariates = record.covariates.with_values(weather) if record.covariates and weather is not None else None
    result = trend(Record.of(channel, covariates=covariates))
    assert isinstance(result, Trend)
    return result


def with_slope(values: pd.Series, percent: float) -> pd.Series:
    return values * (1 + percent / 100) ** ((values.index - values.index.mean()) / YEAR).to_numpy()


def planted(record: Record, values: pd.Series, weather: pd.DataFrame) -> dict[str, float]:
    """A slope is added to the record's own."""
    own = trend_of(record, values, weather)
    worst = max(recovery_error(trend_of(record, with_slope(values, each), weather), own, each) for each in SLOPES)
    return {"slope": own.slope_percent, "low": own.low_percent, "high": own.high_percent, "worst": worst}


def without_slope(values: pd.Series, found: Trend) -> pd.Series:
    return with_slope(values, 100 * (100 / (100 + found.slope_percent) - 1))


def shuffles(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Its whole years in other orders, which leave no true slope."""
    years = len(table) // SHUFFLED_HOURS
    hours = table.index[: years * SHUFFLED_HOURS]
    for order in np.random.default_rng(0).permutation(list(permutations(range(years))))[:SHUFFLES]:
        yield table.iloc[np.arange(len(hours)).reshape(years, -1)[order].ravel()].set_axis(hours)


def of_no_slope(name: str, found: Trend) -> dict[str, float]:
    return {
        f"{name}: zero inside": not found.clear,
        f"{name}: half interval": (found.high_percent - found.low_percent) / 2,
        f"{name}: error": abs(found.slope_percent),
    }


def recovery_error(found: Trend, own: Trend, slope: float) -> float:
    return abs(100 * ((100 + found.slope_percent) / (100 + own.slope_percent) - 1) - slope)


def with_new_anemometer(record: Record, weather: pd.DataFrame, gain: float) -> pd.DataFrame:
    """It reads higher from the record's middle on."""
    assert record.covariates
    speed = str(record.covariates.speed)
    return weather.assign(**{speed: weather[speed] * np.where(weather.index > weather.index.mean(), gain, 1)})


def quiet(record: Record, values: pd.Series, weather: pd.DataFrame) -> dict[str, float]:
    """The record's own slope is taken out, and its years are shuffled with their weather. Any slope is an error."""
    rows = []
    for table in shuffles(weather.assign(level=without_slope(values, trend_of(record, values, weather)))):
        level, its_weather = table["level"], table[weather.columns]
        rows.append(
            of_no_slope("weather", trend_of(record, level, its_weather))
            | of_no_slope("new anemometer", trend_of(record, level, with_new_anemometer(record, its_weather, GAINS[0])))
            | of_no_slope("seasons", trend_of(record, level, None))
        )
    return pd.DataFrame(rows).mean().to_dict()


def instrument(record: Record, values: pd.Series, weather: pd.DataFrame) -> dict[str, object]:
    """How far the slope moves with a new anemometer."""
    assert record.covariates
    speed, own = record.covariates.speed, trend_of(record, values, weather)
    row: dict[str, object] = {"as it is": "used" if speed in own.names else "left out"}
    for gain in GAINS:
        found = trend_of(record, values, with_new_anemometer(record, weather, gain))
        row[f"x {gain}"] = f"{found.slope_percent - own.slope_percent:+.1f}{'' if speed in found.names else ' (out)'}"
    return row


def forest(record: Record, values: pd.Series, weather: pd.DataFrame) -> dict[str, float]:
    """A forest learns from the time, the calendar and the weather. All but the time is then resampled."""
    start = time.process_time()
    ours = trend_of(record, values, weather)
    our_seconds = time.process_time() - start

    start, hours, rng = time.process_time(), values.index, np.random.default_rng(0)
    table = weather[ours.names].assign(day=hours.day_of_year, weekday=hours.day_of_week, hour=hours.hour)
    table = table.fillna(table.median()).assign(time=np.arange(len(hours)))[values.notna()]
    inputs, targets, learnt = table.to_numpy(float), values.dropna().to_numpy(), rng.random(len(table)) < 0.8
    model = RandomForestRegressor(TREES, max_features="sqrt", min_samples_split=6, random_state=0)
    model.fit(inputs[learnt], targets[learnt])
    fit_seconds = time.process_time() - start
    # Only monthly means are compared, and each has 700 hours, so a few of the resamples will do.
    draws = [model.predict(np.column_stack([rng.permutation(inputs[:, :-1]), inputs[:, -1]])) for _ in range(3)]
    theirs = pd.Series(np.mean(draws, axis=0)).groupby(table.index.strftime("%Y-%m")).mean()

    both = pd.concat([ours.months.set_index("month")["normalised"], theirs], axis=1, keys=["ours", "theirs"]).dropna()
    years = (pd.to_datetime(both.index) - hours[0]) / YEAR
    return {
        "slope": ours.slope_percent,
        "forest's slope": 100 * np.expm1(theilslopes(np.log(both["theirs"]), years).slope),
        "correlation of months": both["ours"].corr(both["theirs"]),
        "mean difference, %": 100 * (both["ours"] / both["theirs"] - 1).abs().mean(),
        "CPU s": our_seconds,
        "forest's CPU s, to fit alone": fit_seconds,
    }


def city(data: str) -> pd.Series:
    """The planted and the quiet case at all of Madrid's stations at once, with only the seasons taken out."""
    record = cgan_jax.read(Path(data, "madrid/record"), pollutant="NO2", joint=True)

    def trends(table: pd.DataFrame) -> list[Trend]:
        """Each station's, and last their mean's."""
        pairs = zip(record.targets, table.items(), strict=True)
        result = trend(Record.of(*(dataclasses.replace(each, values=v, measured=v.notna()) for each, (_, v) in pairs)))
        assert isinstance(result, NetworkResult)
        return [*result.stations.values(), result.mean]

    table = record.to_frame()
    own = trends(table)
    worst = max(
        recovery_error(found, before, slope)
        for slope in SLOPES
        for found, before in zip(trends(table.apply(with_slope, percent=slope)), own, strict=True)
    )
    level = pd.DataFrame({name: without_slope(table[name], each) for name, each in zip(table, own[:-1], strict=True)})
    rows = []
    for shuffled in shuffles(level):
        *stations, mean = trends(shuffled)
        rows += [of_no_slope("stations", each) | of_no_slope("their mean", mean) for each in stations]
    return pd.DataFrame(rows).assign(**{"worst planted slope": worst}).mean()


def main(data: str, *chosen: str) -> None:
    records = {name: read(site, Path(data)) for name, site in SITES.items()}
    for check in (planted, quiet, instrument, forest):
        if chosen and check.__name__ not in chosen:
            continue
        rows = {}
        for name, record in records.items():
            assert record.covariates
            values = record.to_series().loc[slice(*PERIODS[name])]
            rows[name] = check(record, values, record.covariates.values.reindex(values.index))
        table = pd.DataFrame.from_dict(rows, orient="index").round(2)
        print(check.__name__, table.T.to_string(), "", sep="\n", flush=True)
    if not chosen or "city" in chosen:
        print("city", city(data).round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
