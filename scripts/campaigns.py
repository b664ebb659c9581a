"""How near does a short campaign come to its year? Usage: python scripts/campaigns.py [FOLDER]. It resumes."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cgan_jax.air.channel import Channel, by_day, daily_means
from cgan_jax.air.filling.filling import SiteFilling
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.readers.reading import read_stations
from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.output.files import write_file
from cgan_jax.pipeline import train
from cgan_jax.training.jobs import prepare

YEAR, STATIONS, WEEKS = "2018", ("4", "17", "35", "40", "50", "57"), (4, 8, 26)
CONFIG = Config().override(
    {"train.runs": 2, "train.epochs": 20, "data.folds": 0, "data.min_days": 14}
    | {"data.pollutant": "NO2", "data.start": YEAR, "data.end": YEAR}
)


def figures(days: np.ndarray) -> dict[str, float]:
    """The mean, and the days above 50 µg/m³ scaled to a year."""
    count = Limit.parse("day:50").statistic(days) * 365 / np.isfinite(daily_means(days)).sum()
    return {"mean": float(np.nanmean(days)), "days>50": count}


def trial(channel: Channel, network: pd.DataFrame, weeks: int, folder: Path) -> pd.DataFrame:
    # The stations' campaigns start at even intervals, so that together they cover the seasons.
    first = 168 * round(STATIONS.index(str(channel.station)) * (52 - weeks) / (len(STATIONS) - 1))
    hours = channel.values.iloc[first : first + 168 * weeks]
    campaign = dataclasses.replace(channel, values=hours, measured=hours.notna())
    filling, measured = SiteFilling.of(campaign, network, CONFIG.data), by_day(hours).to_numpy()

    def generated(source: Record, name: str) -> np.ndarray:
        return train(source, CONFIG, folder / name).sample(days=20_000).iloc[:, 2:].to_numpy()

    estimates = {
        "The real days alone": measured,
        "GAN on those days": generated(prepare(Record.of(campaign), CONFIG), "alone"),
        "Usual scaling": measured * filling.years["usual_scaling"][0] / hours.mean(),
        "Extended record": filling.table()["no2"].to_numpy().reshape(-1, 24),
        "GAN on the extended record": generated(Record.of(filling.extended().fill_gaps(2)), "extended"),
    }
    truth = figures(by_day(channel.values).to_numpy())
    rows = [{"method": method} | figures(days) for method, days in estimates.items()]
    return pd.DataFrame(rows).assign(weeks=weeks, true_mean=truth["mean"], true_days=truth["days>50"])


def main(folder: Path) -> None:
    channels, tables = read_stations("madrid", CONFIG.data), []
    network = pd.concat([channel.to_series().reset_index().assign(station=channel.station) for channel in channels])
    for channel in (channel for channel in channels if channel.station in STATIONS):
        for weeks in WEEKS:
            if not (path := folder / f"{channel.station}-{weeks}.csv").exists():
                write_file(path, trial(channel, network, weeks, path.with_suffix("")).to_csv(index=False))
            tables.append(pd.read_csv(path))
    table = pd.concat(tables)
    table["error of the mean, %"] = 100 * (table["mean"] / table["true_mean"] - 1).abs()
    table["error of days>50"] = (table["days>50"] - table["true_days"]).abs()
    errors = table.pivot_table(list(table.columns[-2:]), "method", "weeks", ["mean", "max"], sort=False)
    print(errors.round(1).to_string(), f"\nThe true counts average {table['true_days'].mean():.0f} days.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/campaigns"))
