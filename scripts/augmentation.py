"""Does synthetic data help a forecaster? Usage: python scripts/augmentation.py DATA [FOLDER]. It resumes.

DATA holds the files that CITIES names. docs/evidence.md says where they are from, and explains the experiment.
"""

import functools
import io
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import cgan_jax
from cgan_jax.air.readers.reading import read_network
from cgan_jax.config import DataConfig
from cgan_jax.output.files import write_file


class City(NamedTuple):
    files: str
    pollutant: str


class Site(NamedTuple):
    city: str
    station: str
    test_start: str


CITIES = {
    "Madrid": City("madrid/record", "no2"),
    "Beijing": City("stations/beijing-*.csv", "pm2.5"),
    "London": City("stations/openair-marylebone-*.csv", "no2"),
    "Cambridge": City("weather/cambridge-roadside-2014-2019.csv", "no2"),
}
# No two sites of a city share a test day. Records end with a season, so that none has only a few days of one.
SITES = (
    Site("Madrid", "4", "2016-12-01"),
    Site("London", "Marylebone", "2001-09-01"),
    Site("Beijing", "Dongsi", "2015-06-01"),
    Site("Madrid", "17", "2017-06-01"),
    Site("Cambridge", "Roadside", "2018-03-01"),
    Site("Madrid", "35", "2018-03-01"),
    Site("Beijing", "Dingling", "2015-12-01"),
    Site("Madrid", "56", "2018-09-01"),
)
RECORD_DAYS = {"Eight weeks": 56, "Four months": 122, "A year": 365}
TEST_MONTHS = 6
HOURLY = "configs/hourly.py"
MEMBERS = 20
MIN_DAY_HOURS = 21
JITTER = 0.2  # of the standard deviation of the record's square roots
OVERRIDES = {"train.runs": 1, "data.folds": 0, "data.min_days": 14}
HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)

# Each with the settings among which cross-validation chooses.
FORECASTERS = {
    "Ridge": (Ridge(), {"alpha": [1, 3, 10, 30, 100, 300, 1000]}),
    "Trees": (ExtraTreesRegressor(40, max_features=1 / 3, random_state=0), {"min_samples_leaf": [3, 10]}),
    "Perceptron": (
        MLPRegressor(hidden_layer_sizes=[32], solver="lbfgs", max_iter=100, random_state=0),
        {"alpha": [1, 3, 10, 30]},
    ),
}
LABELS = {
    "Jitter": "With jitter",
    "GAN": "With the GAN",
    "Hourly": "With the hourly method",
    "Hourly, --network": "Hourly, with --network",
    "fill": "With fill, and no generator",
    "Full record": "The full real record",
}
CELL = ["length", "forecaster", "training"]


@functools.cache
def read_city(name: str, data: Path) -> dict[str, pd.Series]:
    """Each station's measured hours. A city's only station goes by its name in SITES."""
    files, pollutant = CITIES[name]
    channels = read_network(sorted(data.glob(files)), pollutant, DataConfig())
    if len(channels) == 1:
        return {site.station: channels[0].to_series() for site in SITES if site.city == name}
    return {str(channel.station): channel.to_series() for channel in channels}


def day_pairs(hours: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each whole day that a whole day follows: [today's 24 hours, tomorrow's 24 hours], and today's weekday."""
    days = hours.groupby([hours.index.normalize(), hours.index.hour]).first().unstack()
    days = days.dropna(thresh=MIN_DAY_HOURS)
    days = days.interpolate(axis=1, limit_direction="both").asfreq("D")  # within the day, so tomorrow stays unknown
    pairs = pd.concat([days, days.shift(-1)], axis=1).dropna()
    return pairs.to_numpy().clip(min=0), pairs.index.dayofweek.to_numpy()


class Scale:
    """Square roots, standardised by the short record's own mean and deviation."""

    def __init__(self, record: pd.Series) -> None:
        roots = np.sqrt(record.clip(lower=0))
        self.mean, self.deviation = roots.mean(), roots.std()

    def examples(self, series: Sequence[pd.Series]) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the targets of all these series."""
        pairs, weekdays = map(np.concatenate, zip(*map(day_pairs, series), strict=True))
        scaled = (np.sqrt(pairs) - self.mean) / self.deviation
        is_friday_to_sunday = weekdays[:, None] == [4, 5, 6]
        inputs = np.hstack([scaled[:, :24], is_friday_to_sunday])
        return inputs.astype(np.float32), scaled[:, 24:].astype(np.float32)

    def concentrations(self, scaled: np.ndarray) -> np.ndarray:
        return np.maximum(self.mean + self.deviation * scaled, 0) ** 2


def jittered(record: pd.Series) -> list[pd.Series]:
    roots, rng = np.sqrt(record.clip(lower=0)), np.random.default_rng(0)
    noise = rng.normal(0, JITTER * roots.std(), (MEMBERS, len(roots)))
    return [(roots + each).clip(lower=0) ** 2 for each in noise]


def members_of(table: pd.DataFrame) -> list[pd.Series]:
    return [member.set_index("date").iloc[:, -1] for _, member in table.groupby("member")]


def generated(
    record: pd.Series, config: str | None, workdir: Path, network: pd.DataFrame | None = None
) -> list[pd.Series]:
    """Series of the dates that the generator learnt from: the record's, or with a network the network's."""
    model = cgan_jax.fit(record, config, workdir=workdir, overrides=OVERRIDES, network=network, report=False)
    first, last = model.record.hours[[0, -1]]
    members = MEMBERS if network is None else network_members(network)
    return members_of(model.sample(start=f"{first:%Y-%m-%d}", end=f"{last:%Y-%m-%d}", members=members))


def network_members(network: pd.DataFrame) -> int:
    """As many series of the network's period as make about MEMBERS years."""
    return round(MEMBERS * 365 * DAY / (network["date"].max() - network["date"].min()))


def training_sets(site: Site, days: int, past: dict[str, pd.Series], folder: Path) -> dict[str, list[pd.Series]]:
    """What a forecaster may learn from. `past` has the city's stations up to the test's start, and no later hour."""
    record = past[site.station].loc[pd.Timestamp(site.test_start) - days * DAY :]
    sets = {
        "Real alone": [record],
        "Jitter": [record, *jittered(record)],
        "GAN": [record, *generated(record, None, folder / "gan")],
        "Hourly": [record, *generated(record, HOURLY, folder / "hourly")],
        "Full record": [past[site.station]],
    }
    if others := [hours.reset_index().assign(station=name) for name, hours in past.items() if name != site.station]:
        network = pd.concat(others)
        filling = cgan_jax.fill(record, network, members=network_members(network), unit="ug/m3")
        sets["Hourly, --network"] = [record, *generated(record, HOURLY, folder / "network", network)]
        sets["fill"] = [record, *members_of(filling.table())]
    return sets


def forecast_errors(sets: dict[str, list[pd.Series]], test: pd.Series) -> list[dict[str, Any]]:
    """The mean absolute error of each forecaster after each training set, in the record's unit."""
    scale = Scale(sets["Real alone"][0])
    examples = {name: scale.examples(series) for name, series in sets.items()}
    test_inputs, _ = scale.examples([test])
    today, tomorrow = np.hsplit(day_pairs(test)[0], 2)
    persistence = np.abs(today - tomorrow).mean()
    rows = []
    for forecaster, (estimator, grid) in FORECASTERS.items():
        # Chosen on the real record alone, so that added data cannot win merely by mending a poor setting.
        search = GridSearchCV(estimator, grid, cv=KFold(4), scoring="neg_mean_absolute_error")
        chosen = search.fit(*examples["Real alone"]).best_estimator_
        for name, (inputs, targets) in examples.items():
            forecast = scale.concentrations(chosen.fit(inputs, targets).predict(test_inputs))
            error = np.abs(forecast - tomorrow).mean()
            rows.append({"forecaster": forecaster, "training": name, "error": error, "persistence": persistence})
    return rows


def trial(site: Site, length: str, data: Path, folder: Path) -> pd.DataFrame:
    """One record's errors. They are kept in the folder, and worked out only once."""
    path = folder / f"{site.city}-{site.station}-{RECORD_DAYS[length]}.csv"
    if not path.exists():
        stations, start = read_city(site.city, data), pd.Timestamp(site.test_start)
        past = {name: hours.loc[: start - HOUR] for name, hours in stations.items()}
        test = stations[site.station].loc[start : start + pd.DateOffset(months=TEST_MONTHS) - HOUR]
        sets = training_sets(site, RECORD_DAYS[length], past, path.with_suffix(""))
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            write_file(path, pd.DataFrame(forecast_errors(sets, test)).to_csv(index=False))
    return pd.read_csv(path).assign(city=site.city, station=site.station, length=length)


def summarise(log_ratios: pd.Series, by: list[str]) -> pd.DataFrame:
    """The mean change in per cent with Student's 95% interval, where each value is one observation."""
    groups = log_ratios.dropna().groupby(by, sort=False)
    mean, count = groups.mean(), groups.count()
    half = stats.t.ppf(0.975, count - 1) * groups.sem()
    percent = 100 * np.expm1(pd.DataFrame({"change": mean, "low": mean - half, "high": mean + half}))
    return percent.assign(better=groups.agg(lambda each: (each < 0).sum()), count=count)


def print_table(title: str, log_ratios: pd.Series) -> None:
    """A row for each length and forecaster, and a column for each training set."""
    summary = summarise(log_ratios, CELL)
    cell = "{change:+.1f} ({low:+.1f} to {high:+.1f}) {better:.0f}/{count:.0f}"
    cells = summary.apply(lambda row: cell.format(**row), axis=1).unstack()
    print(f"\n{title}\n{cells.reindex(list(RECORD_DAYS), level=0).to_string()}")


def draw(log_ratios: pd.Series) -> bytes:
    summary = summarise(log_ratios, CELL)
    figure = Figure(figsize=(10, 5.4), layout="constrained")
    panels = figure.subplots(1, len(RECORD_DAYS), sharex=True, sharey=True)
    for panel, length in zip(panels, RECORD_DAYS, strict=True):
        for place, (forecaster, marker) in enumerate(zip(FORECASTERS, "os^", strict=True)):
            rows = summary.loc[length, forecaster].loc[list(LABELS)]
            heights = np.arange(len(rows)) + 0.22 * (place - 1)
            panel.hlines(heights, rows["low"], rows["high"], color=f"C{place}")
            panel.plot(rows["change"], heights, marker, color=f"C{place}", markersize=5, label=forecaster)
        panel.axvline(0, color="black", linewidth=0.8)
        panel.grid(axis="x", alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_title(f"{length} of real data")
    counts = summary["count"].groupby("training").max()
    panels[0].set_yticks(range(len(LABELS)), [f"{label}\n({counts[name]} sites)" for name, label in LABELS.items()])
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    figure.supxlabel("Change in the error of tomorrow's forecast, %, with 95% intervals. Left is better.", size=11)
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()


def report(table: pd.DataFrame, folder: Path) -> None:
    logs = np.log(table.set_index(["city", "station", *CELL])[["error", "persistence"]])

    def against(training: str, *others: str) -> pd.Series:
        wide = logs["error"].unstack()
        return wide[list(others)].sub(wide[training], axis=0).stack().dropna()

    changes = against("Real alone", *LABELS)
    print_table("Change in error against real data alone, %; its interval; and the sites that gained", changes)
    print_table("The same, with each city as one observation", changes.groupby(["city", *CELL]).mean())
    with_network = changes.unstack().dropna().stack()
    print_table("The same, at the sites that have a network", with_network)
    print_table("Against jitter", against("Jitter", "GAN", "Hourly"))
    print_table("Against the filled record", against("fill", "Hourly, --network"))
    ridge = logs["error"].xs(("Ridge", "Real alone"), level=("forecaster", "training"))
    print_table("Against ridge on real data alone", logs["error"].sub(ridge))
    print_table("Against repeating today", logs["error"] - logs["persistence"])
    write_file(folder / "augmentation.png", draw(changes))


def main(data: str, folder: str = "runs/augmentation") -> None:
    trials = [trial(site, length, Path(data), Path(folder)) for site in SITES for length in RECORD_DAYS]
    report(pd.concat(trials), Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
