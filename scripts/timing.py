"""Time each command as a whole process, in turn with another version's. Run it on a quiet machine.

Usage: python scripts/timing.py MADRID [--against=PYTHON] [--twins] [--only=JOB,...] [--rounds=N] [--folder=DIR]

MADRID is a folder of Madrid's files for 2015 to 2019. PYTHON runs release 77ba31f, as in old/.venv/bin/python.
Each round starts with an empty cache of compiled programs, and goes through the jobs as a user would.
"""

import argparse
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Job(NamedTuple):
    command: str  # one with {station} is run for each of the network's stations
    twin: str = ""  # the same work in Python, after `from cgan_jax import ...`
    needs: str | None = None  # the job whose workdir it reads
    is_new: bool = False  # the release lacks it


SIX = "no2,o3,pm10,pm2.5,so2,co"
TWELVE = f"{SIX},no,nox,pm1,benzene,toluene,nh3"
THIRTY = ",".join(f"x{k}" for k in range(30))
YEARS = "--start=2030-01-01 --end=2030-12-31 --members=1000"
YEARS_TWIN = "sample(start='2030-01-01', end='2030-12-31', members=1000).to_parquet('twin.parquet')"
SITE, SITE_TWIN = "../record.csv --unit=ug/m3", "read('../record.csv', unit='ug/m3')"
WEATHER = "../weather.csv --unit=ug/m3 --covariates=ws,wd,temp"
WEATHER_TWIN = "'../weather.csv', unit='ug/m3', covariates='ws,wd,temp'"
NO2, NO2_TWIN = "--pollutant=no2 --unit=ug/m3", "pollutant='no2', unit='ug/m3'"
JOBS = {
    "help": Job("--help"),
    "inspect-small": Job("inspect ../campaign.csv", "read('../campaign.csv')"),
    "inspect": Job("inspect ../madrid --station=4", "read('../madrid', station='4')"),
    "assess-small": Job(f"assess {SITE} --out=site", f"assess({SITE_TWIN}).write('site')"),
    "assess": Job("assess ../madrid --out=network", "assess('../madrid').write('network')"),
    "train-small": Job(
        f"train {SITE} --from=2019-07-01 --config.train.runs=2 --config.train.epochs=2 --workdir=small",
        "fit(read('../record.csv', unit='ug/m3', start='2019-07-01'), "
        "overrides={'train.runs': 2, 'train.epochs': 2}, workdir='small')",
    ),
    "train": Job(f"train {SITE} --workdir=gan", f"fit({SITE_TWIN}, workdir='gan')"),
    "paper": Job(f"train {SITE} --config=configs/no2.py --config.train.epochs=30 --workdir=paper"),
    "evaluate": Job("evaluate gan", "evaluate('gan')", "train"),
    "sample-small": Job("sample gan --days=10 --out=days.csv", "load('gan').sample(10).to_csv('days.csv')", "train"),
    "sample": Job(f"sample gan {YEARS} --out=years.parquet", f"load('gan').{YEARS_TWIN}", "train"),
    "sample-csv": Job(f"sample gan {YEARS} --out=years.csv", "", "train"),
    "risk": Job("risk gan", "risk('gan').write('gan')", "train"),
    "folds": Job("folds gan --out=folds", "write_folds('gan', 'folds')", "train"),
    "evaluate-outside": Job(
        "evaluate --real=../record.csv --synthetic=../site-8.csv",
        "evaluate(real='../record.csv', synthetic='../site-8.csv')",
    ),
    "study": Job(
        f"study {SITE} --vary=train.learning_rate=5e-4,1e-3 --config.train.runs=3 --config.train.epochs=5 --workdir=s",
        f"study({SITE_TWIN}, vary={{'train.learning_rate': [5e-4, 1e-3]}}, workdir='s', "
        "overrides={'train.runs': 3, 'train.epochs': 5}); compare('s').write('s')",
    ),
    "compare": Job("compare s", "compare('s').write('s')", "study"),
    "hourly": Job(
        f"train {SITE} --config=configs/hourly.py --workdir=hourly",
        f"fit({SITE_TWIN}, 'configs/hourly.py', workdir='hourly')",
    ),
    "hourly-sample": Job(f"sample hourly {YEARS} --out=hourly.parquet", f"load('hourly').{YEARS_TWIN}", "hourly"),
    "hourly-risk": Job("risk hourly", "risk('hourly').write('hourly')", "hourly"),
    "six": Job(
        f"train ../madrid --station=8 --pollutant={SIX} --config.train.runs=4 --workdir=six",
        f"fit(read('../madrid', station='8', pollutant='{SIX}'), overrides={{'train.runs': 4}}, workdir='six')",
    ),
    "twelve": Job(
        f"train ../many.csv --unit=ug/m3 --pollutant={TWELVE} --covariates={THIRTY} "
        "--config.train.runs=1 --config.train.epochs=2 --workdir=twelve",
        f"fit(read('../many.csv', unit='ug/m3', pollutant='{TWELVE}', covariates='{THIRTY}'), "
        "overrides={'train.runs': 1, 'train.epochs': 2}, workdir='twelve')",
    ),
    "effect-weather": Job(
        f"effect {WEATHER} --since=2019-03-01 --until=2019-05-31 --out=by-weather",
        f"effect({WEATHER_TWIN}, since='2019-03-01', until='2019-05-31').write('by-weather')",
    ),
    "effect-controls": Job(
        "effect ../madrid --station=35 --network=../madrid --since=2018-11-30 --until=2019-11-29 --out=by-controls",
        "effect('../madrid', '2018-11-30', '2019-11-29', station='35', network='../madrid').write('by-controls')",
    ),
    "trend": Job(f"trend {WEATHER} --out=trend", f"trend({WEATHER_TWIN}).write('trend')", is_new=True),
    "fill-campaign": Job(
        "fill ../campaign.csv --network=../madrid --from=2019 --to=2019 --out=filled.parquet",
        "fill('../campaign.csv', '../madrid', start='2019', end='2019').write('filled')",
    ),
    "fill-each": Job(f"fill ../site-{{station}}.csv --network=../network.csv {NO2} --out=site-{{station}}.parquet"),
    "fill-network": Job(
        f"fill ../network.csv {NO2} --out=network.parquet",
        f"fill('../network.csv', {NO2_TWIN}).write('network-filled')",
        is_new=True,
    ),
    "city": Job(
        "train ../madrid --station=all --joint --workdir=city",
        "fit('../madrid', overrides={'data.station': 'all', 'data.joint': True}, workdir='city')",
        is_new=True,
    ),
}
# What a new job is held against: the release's fills of one station after another, and one station's training.
YARDSTICKS = {"fill-network": ("fill-each", "release"), "city": ("train", "command")}


def write_inputs(folder: Path) -> None:
    import numpy as np
    import pandas as pd
    from scipy.signal import lfilter

    import cgan_jax

    rng = np.random.default_rng(0)

    def wandering(*shape: int) -> np.ndarray:
        """Standard normal values that last about a day, along the first axis."""
        return lfilter([0.28], [1, -0.96], rng.normal(size=shape), axis=0)

    city = cgan_jax.read(folder / "madrid", station="all", joint=True).to_frame()
    city.columns = [f"s{k}" for k in range(city.shape[1])]
    hours = cgan_jax.read(folder / "madrid", station="4").to_frame()
    hours.to_csv(folder / "record.csv")
    hours.loc["2019-05-06":"2019-06-30"].to_csv(folder / "campaign.csv")

    polluted = np.log1p(hours["no2"].interpolate(limit_direction="both")) - 3.5
    wind = np.exp(1 - 0.4 * polluted + 0.4 * wandering(len(hours)))
    weather = hours.assign(ws=wind, wd=120 * wandering(len(hours)) % 360, temp=15 + 7 * wandering(len(hours)))
    weather.round(1).to_csv(folder / "weather.csv")

    year = pd.date_range("2019-01-01", periods=8760, freq="h", name="date")
    covariates = wandering(len(year), 30)
    pollutants = np.exp(3 + 0.3 * covariates[:, :12] + 0.3 * wandering(len(year), 1) + 0.3 * wandering(len(year), 12))
    many = pd.DataFrame(np.hstack([pollutants, covariates]), year, f"{TWELVE},{THIRTY}".split(","))
    many.round(2).to_csv(folder / "many.csv")

    for length, count in [(4, 3000), (24, 1200), (168, 120)]:  # outages, which take about 6% of the hours
        for start, station in rng.integers(city.shape, size=(count, 2)):
            city.iloc[start : start + length, station] = np.nan
    for place, station in enumerate(city):
        city[station].rename("no2").to_csv(folder / f"site-{place}.csv")
    city.to_csv(folder / "network.csv")


def arguments_of(job: Job, version: str) -> list[list[str]]:
    """Python's arguments, for each process of the job."""
    if version == "twin":
        called = set(re.findall(r"(?<![.\w])(\w+)\(", job.twin))  # the package imports each name's module on demand
        return [["-c", f"from cgan_jax import {', '.join(called)}; {job.twin}"]] if job.twin else []
    if version == "release" and job.is_new:
        return []
    is_yardstick = "{station}" in job.command
    if is_yardstick and version != "release":
        return []
    stations = range(24 if is_yardstick else 1)
    return [["-m", "cgan_jax.main", *shlex.split(job.command.format(station=station))] for station in stations]


def timed(commands: list[list[str]], folder: Path, name: str) -> dict[str, float]:
    """The CPU seconds include those of child processes, and the memory is that of the largest process."""
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    log, began, cpu, peak = folder / f"{name}.log", time.perf_counter(), 0.0, 0
    for command in commands:
        with log.open("w") as file:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            print(f"{shlex.join(command)} failed:\n{log.read_text()}", file=sys.stderr)
            return {}
        cpu += usage.ru_utime + usage.ru_stime
        peak = max(peak, usage.ru_maxrss)
    return {"seconds": round(time.perf_counter() - began, 2), "CPU": round(cpu, 2), "GB": round(peak / 1e6, 2)}


def summary(rows: list[dict]) -> str:
    import pandas as pd

    table = pd.DataFrame(rows).pivot_table(["seconds", "CPU", "GB"], "job", "version", "median", sort=False)
    seconds = table["seconds"]
    if "release" in seconds:
        table["ratio", ""] = seconds["command"] / seconds["release"]
    lines = [table.round(2).to_string(na_rep="")]
    for name, (other, version) in YARDSTICKS.items():
        if {name, other} <= set(seconds.index) and version in seconds:
            lines.append(f"{name} over {other} ({version}): {seconds['command'][name] / seconds[version][other]:.2f}")
    return "\n".join(lines)


def main(madrid: Path, against: str | None, twins: bool, only: list[str], rounds: int, folder: Path) -> None:
    pythons = {"command": [sys.executable]}
    if against:
        pythons["release"] = shlex.split(against)
    if twins:
        pythons["twin"] = [sys.executable]
    (folder / "madrid").symlink_to(madrid.absolute())
    # A child's peak memory is never below its parent's size, so this process imports nothing large until the end.
    writer = multiprocessing.Process(target=write_inputs, args=[folder])
    writer.start()
    writer.join()
    chosen = [name for name in JOBS if name in only or any(JOBS[other].needs == name for other in only)]
    rows = []
    for turn in range(rounds):
        for name in chosen:
            for version, python in pythons.items():
                if commands := [python + arguments for arguments in arguments_of(JOBS[name], version)]:
                    rows.append({"job": name, "version": version} | timed(commands, folder / f"{version}-{turn}", name))
                    print(*rows[-1].values(), file=sys.stderr)
    print(summary(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("madrid", type=Path)
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--twins", action="store_true", help="also time the same work from Python")
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="a new folder, in which the inputs, logs and results are kept")
    args = parser.parse_args()
    if unknown := set(args.only) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        if args.folder:
            args.folder.mkdir()
        main(args.madrid, args.against, args.twins, args.only, args.rounds, (args.folder or Path(scratch)).absolute())
