"""Does next year fall within `risk`'s 5 to 95% range? Usage: python scripts/backtest.py [FOLDER]. It resumes."""

import dataclasses
import sys
from pathlib import Path

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.limits.counting import assess_channel
from cgan_jax.air.limits.limits import known_limits
from cgan_jax.air.readers.reading import read_stations
from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.output.files import write_file
from cgan_jax.pipeline import train
from cgan_jax.training.jobs import prepare

CONFIG = Config().override({"train.runs": 2, "train.epochs": 40, "data.pollutant": "NO2"})
FIGURES = {
    "EU 2008/50: year 40": "mean",
    "EU from 2030: day 50 (18)": "days>50",
    "EU 2008/50: hour 200 (18)": "hours>200",
}


def trial(channel: Channel, year: int, folder: Path) -> pd.DataFrame:
    hours = channel.values[: str(year - 1)]
    before = dataclasses.replace(channel, values=hours, measured=hours.notna())
    predicted = (
        train(prepare(Record.of(before), CONFIG), CONFIG, folder).risk(100).limits[["limit", "expected", "low", "high"]]
    )
    real = assess_channel(channel, known_limits("NO2"), 1).query(f"year == {year} and outcome != 'incomplete'")
    return predicted.merge(real[["limit", "year", "value"]]).assign(station=channel.station)


def main(folder: Path) -> None:
    tables = []
    # Every other station. The width of the range was chosen on the twelve between them.
    for channel in read_stations("madrid", CONFIG.data)[::2]:
        for year in (2018, 2019):
            if not (path := folder / f"{channel.station}-{year}.csv").exists():
                write_file(path, trial(channel, year, path.with_suffix("")).to_csv(index=False))
            tables.append(pd.read_csv(path))
    table = pd.concat(tables).assign(figure=lambda t: t["limit"].map(FIGURES)).dropna(subset="figure")
    table = table.assign(below=table["value"] < table["low"], above=table["value"] > table["high"])
    table = table.assign(inside=~table["below"] & ~table["above"], width=table["high"] - table["low"])
    counts = {name: (name, "sum") for name in ("inside", "below", "above")}
    print(table.groupby(["figure", "year"]).agg(**counts, median_width=("width", "median")).round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/backtest"))
