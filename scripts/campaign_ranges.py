"""Do the 90% ranges of `fill` hold? Usage: python scripts/campaign_ranges.py [YEAR] [FOLDER]. It resumes.

Each of Madrid's stations gets an eight-week campaign in each season, with the others as its network. The settings were
chosen on 2015 to 2018, so 2019 is the test. The figures are counted here, from the table that `fill` writes.
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cgan_jax.air.channel import Channel, daily_means
from cgan_jax.air.filling.filling import SiteFilling
from cgan_jax.air.filling.neighbours import network_of
from cgan_jax.air.readers.reading import read_stations
from cgan_jax.config import Config
from cgan_jax.output.files import write_file

STARTS = {"winter": "01-07", "spring": "04-01", "summer": "07-01", "autumn": "10-01"}
CAMPAIGN = pd.Timedelta(weeks=8) - pd.Timedelta(hours=1)


def figures(hours: np.ndarray) -> dict[str, float]:
    return {
        "mean": np.nanmean(hours),
        "days above 50": np.sum(daily_means(hours.reshape(-1, 24)) > 50),
        "hours above 200": np.sum(hours > 200),
        "99.79th percentile": np.nanquantile(hours, 0.9979),
    }


def trial(channel: Channel, stations: list[Channel], first: pd.Timestamp) -> pd.DataFrame:
    hours = channel.values.loc[first : first + CAMPAIGN]
    campaign = dataclasses.replace(channel, values=hours, measured=hours.notna())
    filling = SiteFilling(network_of(campaign, stations), Config().data)
    truth = channel.values.reindex(filling.record.hours)
    # Members get the record's own gaps, so that both are counted alike.
    members = pd.DataFrame([figures(piece["no2"].where(truth.notna().array).to_numpy()) for piece in filling.pieces()])
    ranges = members.quantile([0.05, 0.5, 0.95]).set_axis(["low", "middle", "high"]).T
    return ranges.assign(truth=figures(truth.to_numpy())).rename_axis("figure").reset_index()


def main(year: str = "2019", folder: str = "runs/campaign-ranges") -> None:
    options = Config().override({"data.pollutant": "NO2", "data.start": year, "data.end": year}).data
    stations, tables = read_stations("madrid", options), []
    for channel in stations:
        for season, start in STARTS.items():
            path = Path(folder, f"{year}-{channel.station}-{season}.csv")
            if not path.exists():
                write_file(path, trial(channel, stations, pd.Timestamp(f"{year}-{start}")).to_csv(index=False))
            tables.append(pd.read_csv(path).assign(season=season))
    table = pd.concat(tables, ignore_index=True)
    table["inside"] = 100 * table["truth"].between(table["low"], table["high"])
    table["width"] = table["high"] - table["low"]
    table["error"] = (table["middle"] - table["truth"]).abs()
    by_season = table.pivot_table("inside", "figure", "season", sort=False)
    overall = table.groupby("figure")[["inside", "width", "error", "truth"]].mean()
    print(f"{len(tables)} campaigns of {year}: per cent inside the 90% range, and the mean width, error and truth")
    print(by_season.join(overall).round(1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
