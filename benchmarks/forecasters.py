"""Does synthetic data help to forecast tomorrow's 24 hours from a short record?

    python benchmarks/forecasters.py [--out=FOLDER]

A record is a site's last 56, 122 or 365 days before six months of test. A forecaster learns from it alone, and then
with each kind of added data. The same command resumes. records.py lists the data.
"""

import argparse
import functools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from records import CAMBRIDGE, DINGLING, DONGSI, MADRID, MARYLEBONE
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import cgan_jax
from cgan_jax.output.files import write_file


class Site(NamedTuple):
    city: str
    station: str
    test_start: str


CITIES: dict[str, dict[str, Any]] = {
    "Madrid": {"source": MADRID, "pollutant": "no2", "joint": True},
    "Beijing": {"source": [DONGSI, DINGLING], "pollutant": "pm2.5", "joint": True},
    "London": {"source": MARYLEBONE, "pollutant": "no2"},
    "Cambridge": {"source": CAMBRIDGE, "pollutant": "no2"},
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
CELL = ["length", "forecaster", "training"]


@functools.cache
def read_city(name: str) -> dict[str, pd.Series]:
    """Each station's measured hours. A city's only station goes by its name in SITES."""
    channels = cgan_jax.read(**CITIES[name]).targets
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


def generated(record: pd.Series, config: str | None, workdir: Path) -> list[pd.Series]:
    """Series of the record's own dates."""
    model = cgan_jax.fit(record, config, workdir=workdir, overrides=OVERRIDES, report=False)
    first, last = model.record.hours[[0, -1]]
    return members_of(model.sample(start=f"{first:%Y-%m-%d}", end=f"{last:%Y-%m-%d}", members=MEMBERS))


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
        sets["fill"] = [record, *members_of(filling.table())]
    return sets


def forecast_errors(sets: dict[str, list[pd.Series]], test: pd.Series) -> list[dict[str, Any]]:
    """The mean absolute error of each forecaster after each training set, in the record's unit."""
    scale = Scale(sets["Real alone"][0])
    examples = {name: scale.examples(series) for name, series in sets.items()}
    test_inputs, _ = scale.examples([test])
    tomorrow = day_pairs(test)[0][:, 24:]
    rows = []
    for forecaster, (estimator, grid) in FORECASTERS.items():
        # Chosen on the real record alone, so that added data cannot win merely by mending a poor setting.
        search = GridSearchCV(estimator, grid, cv=KFold(4), scoring="neg_mean_absolute_error")
        chosen = search.fit(*examples["Real alone"]).best_estimator_
        for name, (inputs, targets) in examples.items():
            forecast = scale.concentrations(chosen.fit(inputs, targets).predict(test_inputs))
            error = np.abs(forecast - tomorrow).mean()
            rows.append({"forecaster": forecaster, "training": name, "error": error})
    return rows


def trial(site: Site, length: str, folder: Path) -> pd.DataFrame:
    """One record's errors. They are kept in the folder, and worked out only once."""
    path = folder / f"{site.city}-{site.station}-{RECORD_DAYS[length]}.csv"
    if not path.exists():
        stations, start = read_city(site.city), pd.Timestamp(site.test_start)
        past = {name: hours.loc[: start - HOUR] for name, hours in stations.items()}
        test = stations[site.station].loc[start : start + pd.DateOffset(months=TEST_MONTHS) - HOUR]
        sets = training_sets(site, RECORD_DAYS[length], past, path.with_suffix(""))
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            write_file(path, pd.DataFrame(forecast_errors(sets, test)).to_csv(index=False))
    return pd.read_csv(path).assign(city=site.city, station=site.station, length=length)


def change(log_ratios: pd.Series) -> str:
    """In per cent, with Student's 95% interval, where each value is one observation."""
    mean, half = log_ratios.mean(), stats.t.ppf(0.975, len(log_ratios) - 1) * log_ratios.sem()
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*100 * np.expm1([mean, mean - half, mean + half]))


def report(trials: pd.DataFrame) -> None:
    logs = np.log(trials.set_index(["city", "station", *CELL])["error"])
    alone = logs.xs("Real alone", level="training")
    changes = logs.unstack().drop(columns="Real alone").sub(alone, axis=0).stack().dropna()
    tables = {
        "Change in the error against the real record alone, %": changes,
        "The same, with each city as one observation": changes.groupby(["city", *CELL]).mean(),
        "Against ridge regression on the real record alone": logs.sub(alone.xs("Ridge", level="forecaster")),
    }
    for title, log_ratios in tables.items():
        cells = log_ratios.groupby(CELL).agg(change).unstack().reindex(list(RECORD_DAYS), level="length")
        print(f"\n{title}\n{cells.to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/forecasters"))
    out = parser.parse_args().out
    report(pd.concat(trial(site, length, out) for site in SITES for length in RECORD_DAYS))
