"""Can `trend` be trusted? Usage: python scripts/trend_checks.py DATA [planted | quiet | instrument | forest]

DATA is as for placebos.py.
"""

import dataclasses
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from placebos import SITES, read
from scipy.stats import theilslopes
from sklearn.ensemble import RandomForestRegressor

from cgan_jax.analyses.effects.trend import Trend, trend
from cgan_jax.data.anomalies import YEAR
from cgan_jax.data.record import Record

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
    found = np.array([trend_of(record, with_slope(values, slope), weather).slope_percent for slope in SLOPES])
    errors = 100 * ((100 + found) / (100 + own.slope_percent) - 1) - SLOPES
    return {"slope": own.slope_percent, "low": own.low_percent, "high": own.high_percent, "worst": abs(errors).max()}


def quiet(record: Record, values: pd.Series, weather: pd.DataFrame) -> dict[str, float]:
    """The record's own slope is taken out, and its years are shuffled with their weather. No true slope is left."""
    level = with_slope(values, 100 * (100 / (100 + trend_of(record, values, weather).slope_percent) - 1))
    years, rng = len(values) // SHUFFLED_HOURS, np.random.default_rng(0)
    hours = values.index[: years * SHUFFLED_HOURS]
    rows = []
    for _ in range(SHUFFLES):
        order = np.arange(len(hours)).reshape(years, -1)[rng.permutation(years)].ravel()
        shuffled, its_weather = level.iloc[order].set_axis(hours), weather.iloc[order].set_axis(hours)
        row: dict[str, float] = {}
        for name, given in (("weather", its_weather), ("seasons", None)):
            found = trend_of(record, shuffled, given)
            row |= {f"{name}: zero inside": not found.clear, f"{name}: error": abs(found.slope_percent)}
            row[f"{name}: within 1.5"] = abs(found.slope_percent) <= 1.5
        rows.append(row)
    return pd.DataFrame(rows).mean().to_dict()


def instrument(record: Record, values: pd.Series, weather: pd.DataFrame) -> dict[str, object]:
    """How far the slope moves when the anemometer reads higher from the record's middle on."""
    assert record.covariates
    speed, own = record.covariates.speed, trend_of(record, values, weather)
    row: dict[str, object] = {"as it is": "used" if speed in own.names else "left out"}
    for gain in GAINS:
        factors = np.where(weather.index > weather.index.mean(), gain, 1)
        found = trend_of(record, values, weather.assign(**{str(speed): weather[speed] * factors}))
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
        print(
            check.__name__, pd.DataFrame.from_dict(rows, orient="index").round(2).to_string(), "", sep="\n", flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
