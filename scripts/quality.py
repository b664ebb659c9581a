"""Score both methods with the outside judge, on every fourth week held out. It resumes.

Usage: python scripts/quality.py SHARED [--out=FOLDER] [--only=TEXT]

SHARED has yardstick.py, records.py and the real records, none of which is part of this project.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from cgan_jax.pipeline import train
from cgan_jax.training.jobs import prepare

import cgan_jax
from cgan_jax.config import load_config
from cgan_jax.output.files import write_file
from cgan_jax.output.tables import write_table

HOURLY = load_config("configs/hourly.py")
RECIPES = {"gan": load_config(), "hourly": HOURLY, "hourly-all": HOURLY.override({"data.folds": 0})}
MADRID = {"4": ["no2"], "17": ["no2"], "56": ["no2"], "18": ["o3"], "8": ["no2", "o3", "pm2.5"]}
PEERS = {"days": ("copula", "auc"), "weather": ("boosted", "r2")}


class Trial(NamedTuple):
    test: str  # the judge's command
    record: str
    method: str

    @property
    def name(self) -> str:
        return "-".join(self)


SINGLE = ("madrid-4", "madrid-17", "madrid-56", "marylebone-no2", "dongsi-pm2.5", "madrid-18")
TRIALS = [
    *(Trial("days", record, method) for method in RECIPES for record in SINGLE),
    *(Trial("years", "madrid-4", method) for method in ("gan", "hourly")),
    *(Trial("joint", record, "hourly") for record in ("dongsi-three", "madrid-8")),
    *(Trial("weather", record, "hourly") for record in ("dongsi", "marylebone", "cambridge", "madrid")),
]


def tool(*arguments: object) -> str:
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def write_records(shared: Path, folder: Path) -> None:
    def table(name: str) -> pd.DataFrame:
        return pd.read_csv(folder / f"{name}.csv", index_col="date", parse_dates=True)

    tool(shared / "records.py", folder)
    table("marylebone")[["no2"]].to_csv(folder / "marylebone-no2.csv")
    table("dongsi-three")[["pm2.5"]].to_csv(folder / "dongsi-pm2.5.csv")
    for station, pollutants in MADRID.items():
        record = cgan_jax.read(shared / "madrid/record", station=station, pollutant=pollutants)
        hours = record.to_frame() if isinstance(record, cgan_jax.Record) else record.to_series()
        hours.to_csv(folder / f"madrid-{station}.csv")
    table("madrid-4").loc[:"2018"].join(table("madrid-weather")).to_csv(folder / "madrid.csv")


def judge(trial: Trial, shared: Path, records: Path, folder: Path) -> str:
    record = records / f"{trial.record}.csv"
    whole = pd.read_csv(record, index_col="date", parse_dates=True)
    tool(shared / "yardstick.py", "split", record, folder, "--fold=3")
    source = record if trial.test == "years" else folder / "train.csv"
    if trial.test == "weather":
        weather = records / f"{trial.record}-weather.csv"
        data = cgan_jax.read(source, pollutant="no2", covariates=list(whole)[1:], covariate_file=weather)
    else:
        data = cgan_jax.read(source, pollutant=list(whole))
    config = RECIPES[trial.method]
    model = train(prepare(data, config), config, folder / "workdir")
    dates = {"start": f"{whole.index[0]:%Y-%m-%d}", "end": f"{whole.index[-1]:%Y-%m-%d}"}
    write_table(folder / "synthetic.csv", [model.sample(start=dates["start"], end=dates["end"], members=20)])
    real = record if trial.test == "years" else folder
    return tool(shared / "yardstick.py", trial.test, real, folder / "synthetic.csv", "--json")


def main(shared: Path, out: Path, only: str) -> None:
    if not (out / "records/madrid.csv").exists():
        write_records(shared, out / "records")
    rows: dict[str, dict] = {}
    for trial in (trial for trial in TRIALS if only in trial.name):
        if not (path := out / f"{trial.name}.json").exists():
            write_file(path, judge(trial, shared, out / "records", out / trial.name))
        scores = json.loads(path.read_text())
        table, row = rows.setdefault(trial.test, {}), scores["synthetic"]
        if trial.test in PEERS:
            peer, figure = PEERS[trial.test]
            row[peer] = scores[peer][figure]
        if "real" in scores:
            table[trial.record, "real"] = scores["real"]
        table[trial.record, trial.method] = row
    for test, table in rows.items():
        print(f"\n{test}\n{pd.DataFrame(table).T.astype(float).round(3).to_string()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/quality"))
    parser.add_argument("--only", default="", help="the trials whose names hold this, such as hourly or weather")
    main(**vars(parser.parse_args()))
