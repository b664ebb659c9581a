"""How well does one model of Madrid's 24 stations do?

    python scripts/city.py quality SHARED [--fold=K] [--out=FOLDER] [--figure=FILE]
    python scripts/city.py levels

`quality` trains the default joint model without every fourth week, and has the outside judge score twenty members on
those weeks. It resumes. SHARED has yardstick.py and records.py, which are no part of this project.

`levels` is a back-test that trains nothing. From the years before 2018, and before 2019, it takes the levels that
members are steered to, and counts how often the next year's real level lies in their 5 to 95% range.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import cgan_jax
from cgan_jax.air.channel import Channel, calendar_years
from cgan_jax.air.record import Record
from cgan_jax.air.years.climatology import Climatology, member_levels
from cgan_jax.config import Config
from cgan_jax.evaluation import figures
from cgan_jax.output.files import write_file
from cgan_jax.output.tables import write_table

SETTINGS = {"data.joint": True, "data.station": "all", "data.pollutant": "no2", "data.unit": "ug/m3"}
POLLUTANTS = ("NO2", "NO", "O3", "PM10", "PM2.5", "SO2", "CO")
FIRST_YEAR, TESTED_YEARS = 2015, (2018, 2019)


def quality(shared: Path, fold: int, out: Path, figure: Path | None) -> None:
    def outside(script: str, *arguments: object) -> None:
        subprocess.run([sys.executable, shared / script, *map(str, arguments)], check=True)

    record, folder = out / "records" / "madrid-city.csv", out / f"fold-{fold}"
    if not record.exists():
        outside("records.py", record.parent)
    outside("yardstick.py", "split", record, folder, f"--fold={fold}")
    model = cgan_jax.fit(folder / "train.csv", workdir=folder / "model", overrides=SETTINGS, report=False)
    members = model.sample(start="2015-01-01", end="2019-12-31", members=20)
    write_table(folder / "members.parquet", [members], overwrite=True)
    if figure:
        real = pd.read_csv(record, index_col="date", parse_dates=True)
        first = members.query("member == 0").pivot(index="date", columns="station", values="no2").reindex_like(real)
        winter = [table.rename(columns=lambda name: name[1:]).loc["2019-01":"2019-02"] for table in (real, first)]
        write_file(figure, figures.stations(winter[0], winter[1], "NO2 (µg/m³)"))
    outside("yardstick.py", "city", folder, folder / "members.parquet")


def back_test(channels: list[Channel], year: int) -> Iterator[dict[str, object]]:
    """Of the stations that are valid in every year up to that one."""
    years = {each: calendar_years(each.values).reindex(range(FIRST_YEAR, year + 1)) for each in channels}
    channels = [each for each in channels if years[each]["valid"].eq(True).all()]
    before = Record.of(*(each.on(each.values[: str(year - 1)].index) for each in channels))
    no_weather = np.zeros((1, len(channels)))
    members = np.exp(member_levels(Climatology(before, Config()), [year], 1024, 0, None, no_weather)[:, 0])
    both = np.vstack([[years[each].loc[year, "mean"] for each in channels], members])
    city = both.mean(axis=1, keepdims=True)
    for name, values in {"city's mean": city, "station": both, "station over city": both / city}.items():
        low, high = np.quantile(values[1:], [0.05, 0.95], axis=0)
        for real, least, most in zip(values[0], low, high, strict=True):
            yield {"figure": name, "inside": least <= real <= most, "high over low": most / least}


def levels() -> None:
    record = cgan_jax.read("madrid", station="all", joint=True, pollutant=POLLUTANTS)
    rows = [
        row | {"pollutants": "NO2" if name == "NO2" else "the other six"}
        for name, places in record.places.items()
        for year in TESTED_YEARS
        for row in back_test([record.targets[place] for place in places], year)
    ]
    groups = pd.DataFrame(rows).groupby(["pollutants", "figure"])
    table = groups.agg(inside=("inside", "sum"), of=("inside", "size"), median_width=("high over low", "median"))
    print(table.round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("levels")
    scoring = commands.add_parser("quality")
    scoring.add_argument("shared", type=Path)
    scoring.add_argument("--fold", type=int, default=3, help="which week in four is held out")
    scoring.add_argument("--out", type=Path, default=Path("runs/city-quality"))
    scoring.add_argument("--figure", type=Path, help="draw four weeks of every station here")
    args = parser.parse_args()
    if args.command == "levels":
        levels()
    else:
        quality(args.shared, args.fold, args.out, args.figure)


if __name__ == "__main__":
    main()
