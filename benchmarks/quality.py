"""How good are the built-in generators on weeks that they never saw? The metrics are those of `evaluate`.

    python benchmarks/quality.py default      the GAN and the baselines at Madrid's station 4, by many metrics
    python benchmarks/quality.py parts        that GAN, without some of its parts
    python benchmarks/quality.py records      the GAN and the hourly model on six records
    python benchmarks/quality.py pollutants   the hourly model of NO2, O3 and PM2.5 together
    python benchmarks/quality.py weather      the hourly model with covariates, beside boosted trees
    python benchmarks/quality.py city         one model of Madrid's 24 stations

A model has one run for each of five folds, and a cell is their mean with its 95% interval. The workdirs are kept in
`--out`, so the same command resumes. records.py lists the data.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from records import CAMBRIDGE, DONGSI, MADRID, MARYLEBONE, SPANISH_WEATHER
from scipy.stats import t

import cgan_jax

RUNS = 5
HOURLY = "configs/hourly.py"
RECORDS: dict[str, dict[str, Any]] = {
    "madrid-4": {"source": MADRID, "station": "4"},
    "madrid-17": {"source": MADRID, "station": "17"},
    "madrid-56": {"source": MADRID, "station": "56"},
    "madrid-18-o3": {"source": MADRID, "station": "18", "pollutant": "o3"},
    "marylebone": {"source": MARYLEBONE, "pollutant": "no2"},
    "dongsi-pm2.5": {"source": DONGSI, "pollutant": "pm2.5"},
}
SEVERAL: dict[str, dict[str, Any]] = {"madrid-8": {"source": MADRID, "station": "8"}, "dongsi": {"source": DONGSI}}
WITH_WEATHER: dict[str, dict[str, Any]] = {
    "dongsi": {"source": DONGSI, "covariates": "wspm,wd,temp,pres,dewp,rain"},
    "marylebone": {"source": MARYLEBONE, "covariates": "ws,wd"},
    "cambridge": {"source": CAMBRIDGE, "covariates": "ws,wd,temp", "unit": "ug/m3"},
    "madrid-4": {
        "source": MADRID,
        "station": "4",
        "end": "2018",
        "covariates": "wind_speed,wind_deg,temp,humidity,clouds_all",
        "covariate_file": SPANISH_WEATHER,
        "where": "city_name=Madrid",
    },
}
WITHOUT: dict[str, dict[str, Any]] = {
    "penalties": {"model.penalty": None},
    "whitening": {"model.whiten": False},
    "small-parts": {
        "model.calibrate": False,
        "model.loss": "bce",
        "model.root": 1,
        "model.averaging": None,
        "model.residual": False,
    },
}


def scored(flags: dict[str, Any], recipe: str | None, workdir: Path, overrides: dict | None = None) -> pd.DataFrame:
    cgan_jax.fit(cgan_jax.read(**flags), recipe, workdir=workdir, overrides={"train.runs": RUNS, **(overrides or {})})
    return pd.read_csv(workdir / "scores.csv")


def interval(values: pd.Series) -> str:
    if values.isna().all():
        return ""
    return f"{values.mean():.3f} ± {t.ppf(0.975, values.count() - 1) * values.sem():.3f}"


def summary(scores: dict[str, pd.DataFrame], metrics: str, by: tuple[str, ...] = ("source",)) -> pd.DataFrame:
    table = pd.concat(scores, names=["model", None])
    return table.groupby(["model", *by], sort=False)[metrics.split()].agg(interval)


def default(out: Path) -> pd.DataFrame:
    scores = {"gan": scored(RECORDS["madrid-4"], None, out / "madrid-4-gan")}
    return summary(scores, "auc energy bias spread correlation p99 p99.9 rmse novelty copied").T


def parts(out: Path) -> pd.DataFrame:
    scores = {"the default": scored(RECORDS["madrid-4"], None, out / "madrid-4-gan")}
    for name, overrides in WITHOUT.items():
        scores[f"no {name}"] = scored(RECORDS["madrid-4"], None, out / f"without-{name}", overrides)
    aucs = pd.DataFrame({name: rows.query("source == 'synthetic'")["auc"] for name, rows in scores.items()})
    worse = aucs.gt(aucs["the default"], axis=0).sum()
    return pd.DataFrame({"auc": aucs.apply(interval), "folds in which it is worse": worse})


def records(out: Path) -> pd.DataFrame:
    scores = {
        f"{name}-{method}": scored(flags, recipe, out / f"{name}-{method}")
        for name, flags in RECORDS.items()
        for method, recipe in {"gan": None, "hourly": HOURLY}.items()
    }
    return summary(scores, "auc bias spread p99 copied persistence midnight spells")


def pollutants(out: Path) -> pd.DataFrame:
    scores = {
        name: scored(flags | {"pollutant": "no2,o3,pm2.5"}, HOURLY, out / f"{name}-three")
        for name, flags in SEVERAL.items()
    }
    return summary(scores, "joint_auc dependence auc", by=("source", "pollutant"))


def weather(out: Path) -> pd.DataFrame:
    scores = {
        name: scored(flags | {"pollutant": "no2"}, HOURLY, out / f"{name}-weather").dropna(subset="r2")
        for name, flags in WITH_WEATHER.items()
    }
    return summary(scores, "r2 crps cover cover_day")


def days_with_a_peak(hours: pd.DataFrame, real: pd.DataFrame) -> int:
    """On which some station passes its real 99.8th percentile, in an hour that it measured."""
    is_peak = (hours > real.quantile(0.998)) & real.notna()
    return is_peak.any(axis=1).resample("D").max().sum()


def city(out: Path) -> pd.DataFrame:
    """The recipe's own two runs. Each station's scores are averaged over them, and the table spans the stations."""
    record = cgan_jax.read(MADRID, station="all", joint=True)
    model = cgan_jax.fit(record, "configs/city.py", workdir=out / "city")
    real = record.to_frame().set_axis(record.stations, axis=1)
    members = model.sample(start="2015-01-01", end="2019-12-31", members=10).groupby("member")
    tables = (rows.pivot(index="date", columns="station", values="no2").reindex_like(real) for _, rows in members)
    peaks = pd.Series([days_with_a_peak(table, real) for table in tables])
    print(f"Days with a peak somewhere: {days_with_a_peak(real, real)} real, and {interval(peaks)} synthetic")

    metrics = ["joint_auc", "dependence", "auc"]
    stations = pd.read_csv(out / "city/scores.csv").groupby(["source", "pollutant"])[metrics].mean()
    return stations.groupby("source").agg(["min", "median", "max"]).T.round(3)


if __name__ == "__main__":
    subjects = {subject.__name__: subject for subject in (default, parts, records, pollutants, weather, city)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("subject", choices=subjects)
    parser.add_argument("--out", type=Path, default=Path("runs/quality"))
    args = parser.parse_args()
    print(subjects[args.subject](args.out).to_string())
