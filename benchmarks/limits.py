"""The evidence for `assess` and `risk`.

    python benchmarks/limits.py levels     # does next year's mean fall in the range of the levels? It trains nothing
    python benchmarks/limits.py years      # do its mean and counts fall in the range of `risk`? Short trainings
    python benchmarks/limits.py ozone      # synthetic days of high ozone, beside the real ones
    python benchmarks/limits.py scaling    # the CPU time of `assess` for 24 and for 240 made-up stations

records.py says where Madrid's record comes from.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from records import MADRID

import cgan_jax
from cgan_jax.air.channel import Channel, calendar_years
from cgan_jax.air.years.climatology import Climatology, member_levels

POLLUTANTS = ("NO2", "NO", "O3", "PM10", "PM2.5", "SO2", "CO")
FIRST_YEAR, TESTED_YEARS = 2015, (2018, 2019)
SHORT_TRAINING = {"train.runs": 2, "train.epochs": 40}
FIGURES = {
    "EU 2008/50: year 40": "yearly mean",
    "EU from 2030: day 50 (18)": "days above 50",
    "EU 2008/50: hour 200 (18)": "hours above 200",
}


def before(year: int, *channels: Channel) -> cgan_jax.Record:
    return cgan_jax.Record.of(*(each.on(each.values[: str(year - 1)].index) for each in channels))


def level_trials(channels: list[Channel], year: int) -> Iterator[tuple[str, float, np.ndarray]]:
    """The real mean and the members' means, for the stations that are valid in every year up to that one."""

    def members(*stations: Channel) -> np.ndarray:
        climatology = Climatology(before(year, *stations), cgan_jax.Config().data)
        return np.exp(member_levels(climatology, [year], 1024, 0, None, np.zeros((1, len(stations))))[:, 0])

    years = {each: calendar_years(each.values).reindex(range(FIRST_YEAR, year + 1)) for each in channels}
    channels = [each for each in channels if years[each]["valid"].eq(True).all()]
    real, city = np.array([years[each].loc[year, "mean"] for each in channels]), members(*channels)
    yield "the city's mean", real.mean(), city.mean(axis=1)
    for place, channel in enumerate(channels):
        yield "a station alone", real[place], members(channel)[:, 0]
        yield "a station in the city", real[place], city[:, place]
        yield "a station over the city", real[place] / real.mean(), city[:, place] / city.mean(axis=1)


def levels() -> pd.DataFrame:
    record = cgan_jax.read(MADRID, station="all", joint=True, pollutant=POLLUTANTS)
    rows = []
    for name, places in record.places.items():
        for year in TESTED_YEARS:
            for figure, real, members in level_trials([record.targets[place] for place in places], year):
                low, high = np.quantile(members, [0.05, 0.95])
                rows.append(("NO2" if name == "NO2" else "six others", figure, low <= real <= high, high / low))
    groups = pd.DataFrame(rows, columns=["pollutant", "figure", "inside", "ratio"]).groupby(["pollutant", "figure"])
    return groups.agg(inside=("inside", "sum"), of=("inside", "size"), high_over_low=("ratio", "median"))


def years() -> pd.DataFrame:
    record = cgan_jax.read(MADRID, station="all", joint=True, pollutant="NO2")
    trials = []
    for channel in record.targets[::2]:
        real = cgan_jax.assess(cgan_jax.Record.of(channel)).table.query("outcome != 'incomplete'")
        for year in TESTED_YEARS:
            with tempfile.TemporaryDirectory() as folder:
                model = cgan_jax.fit(before(year, channel), workdir=folder, overrides=SHORT_TRAINING, report=False)
                ranges = model.risk(100).limits[["limit", "low", "high"]]
            trials.append(ranges.merge(real[real["year"] == year]))
    table = pd.concat(trials, ignore_index=True)
    table = table.eval("below = value < low\nabove = value > high\ninside = ~below & ~above\nwidth = high - low")
    groups = table.groupby([table["limit"].map(FIGURES), "year"])
    return groups[["inside", "below", "above"]].sum().assign(median_width=groups["width"].median())


def ozone() -> pd.DataFrame:
    record = cgan_jax.read(MADRID, station="8", pollutant="O3")
    rows = {}
    for name, config in {"GAN": None, "hourly": "configs/hourly.py"}.items():
        with tempfile.TemporaryDirectory() as folder:
            risk = cgan_jax.fit(record, config, workdir=folder, report=False).risk(standard="2008")
        rows[name] = risk.limits.loc[0, ["expected", "low", "high", "breaches", "members"]]
    print("Real days above 120:", risk.real["value"].tolist())
    return pd.DataFrame(rows).T


def write_network(path: Path, stations: int) -> None:
    """Two years of NO2 in one long table. Every fourth station has daily means."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2021-01-01", "2022-12-31 23:00", freq="h", name="date")
    sites = {}
    for place in range(stations):
        hours = pd.Series(rng.lognormal(2.5 + rng.random(), 0.7, len(dates)), dates)
        sites[f"S{place}"] = hours if place % 4 else hours.resample("D").mean()
    pd.concat(sites, names=["site"]).round(1).rename("NO2 (ug/m3)").reset_index().to_parquet(path)


def scaling() -> pd.DataFrame:
    seconds = {}
    for stations in (2, 24, 240):  # the first takes the imports
        with tempfile.TemporaryDirectory() as folder:
            write_network(path := Path(folder, "network.parquet"), stations)
            start = time.process_time()
            assessment = cgan_jax.assess(path)
            assessment.write(folder)
            repr(assessment)
            seconds[stations] = time.process_time() - start
    return pd.Series(seconds).rename_axis("stations").to_frame("CPU seconds")[1:]


if __name__ == "__main__":
    subjects = {subject.__name__: subject for subject in (levels, years, ozone, scaling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("subject", choices=subjects)
    print(subjects[parser.parse_args().subject]().round(2).to_string())
