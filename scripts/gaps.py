"""How well does `fill` estimate hours that are hidden from it?

    python scripts/gaps.py pm25_missing.txt pm25_ground.txt --pollutant=pm2.5 --months=3,6,9,12

Both tables have a time and a column for each station. The values that TRUTH has and GIVEN lacks are scored. With
--months only those of these months are hidden, as in the AQI-36 benchmark.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import cgan_jax
from cgan_jax.air.filling.filling import Filling
from cgan_jax.output.files import write_file
from cgan_jax.output.pages import REAL, SYNTHETIC, band, date_axis, panels, png
from cgan_jax.output.tables import write_table

SHARES = np.linspace(0.05, 0.95, 19)
TOGETHER = 4  # stations that are hidden in the same hour make an area
WEEK = 168


def split(given_path: Path, truth_path: Path, months: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table to fill, and the values that are hidden from it."""
    given, truth = (pd.read_csv(path, index_col=0, parse_dates=True) for path in (given_path, truth_path))
    hidden = truth.where(given.isna())
    if months:
        hidden[~hidden.index.month.isin([int(month) for month in months.split(",")])] = np.nan
    return given.fillna(truth).mask(hidden.notna()).rename_axis("date"), hidden


def inside(members: np.ndarray, truth: np.ndarray) -> float:
    """The share of true values whose rank among the members is in the middle 90%. Ties are broken at random."""
    below, tied = (members < truth).sum(axis=0), (members == truth).sum(axis=0)
    rank = (below + np.random.default_rng(1).uniform(0, tied + 1)) / (len(members) + 1)
    return float(np.mean((rank > 0.05) & (rank < 0.95)))


def inside_of_sums(members: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """`inside` for the sums over each group, and the number of groups."""
    sums = pd.DataFrame(np.vstack([truth, members]).T).groupby(groups).sum().to_numpy().T
    return inside(sums[1:], sums[0]) if len(groups) else np.nan, sums.shape[1]


def scores(members: np.ndarray, given: pd.DataFrame, hidden: pd.DataFrame) -> dict[str, float]:
    """`members` has a column for each hidden value. An empty one is counted, and not scored."""
    asked, filled = hidden.notna().to_numpy(), np.isfinite(members[0])
    hours, stations = (places[filled] for places in np.nonzero(asked))
    members, truth = members[:, filled], hidden.to_numpy()[hours, stations]
    errors = truth - np.quantile(members, SHARES, axis=0)
    pinball = errors * (SHARES[:, None] - (errors < 0))
    lines = given.interpolate(limit_direction="both").to_numpy()[hours, stations]

    in_area = asked.sum(axis=1)[hours] >= TOGETHER
    area, days = inside_of_sums(members[:, in_area], truth[in_area], hours[in_area] // 24)
    gap = given.notna().cumsum().to_numpy()[hours, stations] * given.shape[1] + stations
    is_long = np.bincount(gap)[gap] >= WEEK
    long, long_gaps = inside_of_sums(members[:, is_long], truth[is_long], gap[is_long])
    return {
        "values": len(truth),
        "left empty": np.sum(~filled),
        "MAE of straight lines": np.abs(truth - lines).mean(),
        "MAE of the median": np.abs(truth - np.median(members, axis=0)).mean(),
        "CRPS over the mean value": 2 * pinball.mean() / truth.mean(),
        "in the 90% range: hours": inside(members, truth),
        f"an area's sum, on {days} days": area,
        f"the mean of {long_gaps} gaps of a week or more": long,
        "highest filled": members.max(),
        "highest given": given.max(axis=None),
    }


@png
def picture(filling: Filling, hidden: pd.DataFrame) -> Figure:
    """The three stations with the most hidden values, each in its week that is nearest to half hidden."""
    figure, axes = panels(3, 1, height=5.6)
    for panel, name in zip(axes[:, 0], hidden.count().nlargest(3).index, strict=True):
        place = filling.stations.index(name)
        channel, truth = filling.channels[place], hidden[name].reindex(filling.record.hours)
        end = (truth.notna().rolling(WEEK).sum() * channel.measured.rolling(WEEK).sum()).argmax() + 1
        week = slice(end - WEEK, end)
        band(panel, truth.index[week], filling.members_of(place)[:, week], SYNTHETIC, "Filled, with the 90% range")
        panel.plot(channel.values.iloc[week], color=REAL, label="Given")
        panel.plot(truth.iloc[week], ".", color="black", markersize=3, label="Hidden")
        panel.set(title=channel.title, ylabel=channel.label, xmargin=0)
        date_axis(panel)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("given", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--pollutant", required=True)
    parser.add_argument("--months", help="as 3,6,9,12")
    parser.add_argument("--members", type=int, default=100)
    parser.add_argument("--out", type=Path, help="also write the filled table")
    parser.add_argument("--figure", type=Path, help="draw three stations' weeks")
    args = parser.parse_args()

    given, hidden = split(args.given, args.truth, args.months)
    filling = cgan_jax.fill(given, members=args.members, pollutant=args.pollutant, unit="ug/m3")
    hours, stations = np.nonzero(hidden.notna().to_numpy())
    rows = pd.Index(filling.stations).get_indexer(hidden.columns)[stations] * len(filling.record.hours)
    rows += filling.record.hours.get_indexer(hidden.index)[hours]
    members = np.array([piece[filling.channels[0].column].to_numpy()[rows] for piece in filling.pieces()])
    for name, value in scores(members, given, hidden).items():
        print(f"{name:45}{value:.5g}")
    if args.figure:
        write_file(args.figure, picture(filling, hidden))
    if args.out:
        write_table(args.out, filling.pieces())


if __name__ == "__main__":
    main()
