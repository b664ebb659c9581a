"""How well does `fill` estimate hours that are hidden from it, and do its 90% ranges hold?

    python benchmarks/gaps.py aqi36                    the published benchmark
    python benchmarks/gaps.py weeks [--figure=PNG]     gaps of one, two and four weeks in Madrid's NO2 of 2018 and 2019
    python benchmarks/gaps.py campaigns                eight weeks in each season of 2019, at each of Madrid's stations

records.py lists the data.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from records import DATA, MADRID

import cgan_jax
from cgan_jax.air.channel import daily_means
from cgan_jax.air.filling.filling import Filling
from cgan_jax.output.figures import REAL, SYNTHETIC, band, date_axis, panels, png

WEEK = 168
TEST_MONTHS = 3, 6, 9, 12  # of AQI-36
SHARES = np.linspace(0.05, 0.95, 19)  # the quantiles by which AQI-36's papers work out the CRPS
AREA = 4  # stations that are hidden in the same hour
SLOT = 13 * WEEK  # each station gets one gap in every so many hours
CAMPAIGN_STARTS = "2019-01-07", "2019-04-01", "2019-07-01", "2019-10-01"
NO2: dict[str, Any] = {"pollutant": "no2", "unit": "ug/m3"}


def madrid(first: str, last: str) -> pd.DataFrame:
    """NO2, with a column for each station."""
    record = cgan_jax.read(MADRID, pollutant="no2", start=first, end=last, joint=True)
    return record.values.set_axis([f"Station {station}" for station in record.stations], axis=1)


def hidden_members(filling: Filling, hidden: pd.DataFrame) -> np.ndarray:
    """[members, values], at each value that `hidden` has. Its columns are the filling's stations, in their order."""
    asked = hidden.reindex(filling.record.hours).notna().to_numpy().T
    return np.hstack([filling.members_of(place)[:, hours] for place, hours in enumerate(asked)])


def inside(members: np.ndarray, truth: np.ndarray) -> float:
    """The share of true values whose rank among the members is in the middle 90%. Ties are broken at random."""
    below, tied = (members < truth).sum(axis=0), (members == truth).sum(axis=0)
    rank = (below + np.random.default_rng(1).uniform(0, tied + 1)) / (len(members) + 1)
    return float(np.mean((rank > 0.05) & (rank < 0.95)))


def scores(members: np.ndarray, given: pd.DataFrame, hidden: pd.DataFrame) -> dict[str, float]:
    """`members` is as `hidden_members` gives it. A value that is left empty is counted, and not scored."""
    is_filled = np.isfinite(members[0])
    stations, hours = (places[is_filled] for places in np.nonzero(hidden.notna().to_numpy().T))
    members, truth = members[:, is_filled], hidden.to_numpy()[hours, stations]
    errors = truth - np.quantile(members, SHARES, axis=0)
    pinball = errors * (SHARES[:, None] - (errors < 0))
    lines = given.interpolate(limit_direction="both").to_numpy()[hours, stations]
    found = {
        "hidden values": len(truth),
        "left empty": np.sum(~is_filled),
        "MAE of straight lines": np.abs(truth - lines).mean(),
        "MAE of the median": np.abs(truth - np.median(members, axis=0)).mean(),
        "CRPS over the mean value": 2 * pinball.mean() / truth.mean(),
        "hours inside the range": inside(members, truth),
    }

    gap = given.notna().cumsum().to_numpy()[hours, stations] * given.shape[1] + stations
    groups = {
        "days' sums over an area": pd.Series(hours // 24).where(np.bincount(hours)[hours] >= AREA),
        "means of gaps of about a week or more": pd.Series(gap).where(np.bincount(gap)[gap] > 0.9 * WEEK),
    }
    for name, group in groups.items():
        sums = pd.DataFrame(np.vstack([truth, members]).T).groupby(group).sum().to_numpy().T
        found[name] = sums.shape[1]
        found[f"{name}, inside the range"] = inside(sums[1:], sums[0]) if sums.size else np.nan
    return found


def aqi36() -> pd.DataFrame:
    """Only the test months' values are hidden, so all others are learnt from."""
    folder = DATA / "networks"
    missing, ground = (
        pd.read_csv(folder / f"aqi36-{name}.csv", index_col=0, parse_dates=True) for name in ("missing", "ground")
    )
    hidden = ground.where(missing.isna())
    hidden[~hidden.index.month.isin(TEST_MONTHS)] = np.nan
    given = missing.fillna(ground).mask(hidden.notna()).rename_axis("date")
    filling = cgan_jax.fill(given, pollutant="pm2.5", unit="ug/m3")
    stations = filling.stations
    return pd.DataFrame({"AQI-36": scores(hidden_members(filling, hidden), given[stations], hidden[stations])})


def weeks(figure: Path | None) -> pd.DataFrame:
    """The stations are filled together, and then each alone."""
    truth, rng = madrid("2018", "2019"), np.random.default_rng(1)
    given = truth.copy()
    for station in range(truth.shape[1]):
        for slot in range(0, len(truth) - SLOT + 1, SLOT):
            length = WEEK * rng.choice([1, 2, 4])
            start = slot + rng.integers(SLOT - length - WEEK)
            given.iloc[start : start + length, station] = np.nan
    filling = cgan_jax.fill(given, **NO2)
    given, hidden = given[filling.stations], truth.where(given.isna())[filling.stations]
    if figure:
        figure.write_bytes(picture(filling, hidden))
    alone = [hidden_members(cgan_jax.fill(given[name].rename("no2"), **NO2), hidden[[name]]) for name in given]
    members = {"together": hidden_members(filling, hidden), "each alone": np.hstack(alone)}
    return pd.DataFrame({name: scores(each, given, hidden) for name, each in members.items()})


@png
def picture(filling: Filling, hidden: pd.DataFrame) -> Figure:
    """The first three stations, each in the week around the start of its first gap."""
    figure, axes = panels(3, 1, height=5.6)
    for place, panel in enumerate(axes[:, 0]):
        channel, truth = filling.channels[place], hidden.iloc[:, place]
        start = max(0, truth.notna().argmax() - WEEK // 3)
        week = slice(start, start + WEEK)
        band(panel, truth.index[week], filling.members_of(place)[:, week], SYNTHETIC, "Filled, with the 90% range")
        panel.plot(channel.values.iloc[week], color=REAL, label="Given")
        panel.plot(truth.iloc[week], ".", color="black", markersize=3, label="Hidden")
        panel.set(title=channel.title, ylabel=channel.label, xmargin=0)
        date_axis(panel)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def figures_of_year(hours: np.ndarray) -> dict[str, float]:
    return {
        "mean": np.nanmean(hours),
        "days above 50": np.sum(daily_means(hours.reshape(-1, 24)) > 50),
        "hours above 200": np.sum(hours > 200),
        "99.79th percentile": np.nanquantile(hours, 0.9979),
    }


def campaign(truth: pd.Series, network: pd.DataFrame, start: str) -> pd.DataFrame:
    """A row for each figure of the year. Members get the record's own gaps, so that both are counted alike."""
    measured = truth[start:].iloc[: 8 * WEEK].rename("no2")
    filling = cgan_jax.fill(measured, network, **NO2)
    members = np.where(truth.notna(), filling.members_of(0), np.nan)
    figures = pd.DataFrame(map(figures_of_year, members))
    low, middle, high = (figures.quantile(share) for share in (0.05, 0.5, 0.95))
    true = pd.Series(figures_of_year(truth.to_numpy()))
    columns = {"inside": true.between(low, high), "width": high - low, "error": (middle - true).abs(), "truth": true}
    columns["error of the weeks alone"] = pd.Series({"mean": abs(measured.mean() - true["mean"])})
    columns["error of usual scaling"] = pd.Series({"mean": abs(filling.years["usual_scaling"][0] - true["mean"])})
    return pd.DataFrame(columns, true.index).assign(start=start)


def campaigns() -> pd.DataFrame:
    """The other stations are each campaign's network."""
    year = madrid("2019", "2019")
    trials = pd.concat(
        campaign(year[name], year.drop(columns=name), start) for name in year for start in CAMPAIGN_STARTS
    )
    trials = trials.rename_axis("figure")
    by_season = trials.pivot_table("inside", "figure", "start").add_prefix("inside, from ")
    return trials.drop(columns="start").groupby("figure", sort=False).mean().join(by_season).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=["aqi36", "weeks", "campaigns"])
    parser.add_argument("--figure", type=Path, help="with `weeks`, draw three stations' hidden hours")
    args = parser.parse_args()
    if args.trial == "aqi36" and not (DATA / "networks").is_dir():
        parser.error("set CGAN_JAX_DATA to the folder that has the benchmark's files. records.py says which.")
    trials = {"aqi36": aqi36, "weeks": lambda: weeks(args.figure), "campaigns": campaigns}
    print(trials[args.trial]().to_string(float_format="{:.5g}".format))
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
