"""Time each command and its Python twin as whole processes, in turn with another checkout's. Use a quiet machine.

    python benchmarks/speed.py [--against=CHECKOUT] [--only=JOB,...] [--no-twins] [--rounds=N]

Both checkouts run on this Python, each ahead of any PYTHONPATH. A round starts with an empty cache of compiled
programs, and goes through the jobs as a user would. The large record is five years of NO2 at Madrid's station 56, the
small one is its last half-year, and the network has 24 stations. The weather and the arrays are made up.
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

from records import MADRID


class Job(NamedTuple):
    command: str  # after `cgan-jax`; empty for what only Python does
    twin: str  # the same work by the package's functions
    needs: str | None = None  # the job whose workdir it reads


BRIEFLY, BRIEFLY_TWIN = "--config.train.runs=2 --config.train.epochs=2", "{'train.runs': 2, 'train.epochs': 2}"
YEARS = "--start=2030-01-01 --end=2030-12-31 --members=1000"
YEARS_TWIN = "sample(start='2030-01-01', end='2030-12-31', members=1000)"
JOBS = {
    "inspect-small": Job("inspect small.csv", "read('small.csv')"),
    "inspect": Job("inspect city/ --station=56", "read('city/', station='56')"),
    "assess-small": Job("assess large.csv --unit=ug/m3", "assess('large.csv', unit='ug/m3').write('assessed')"),
    "assess": Job("assess city/ --out=network", "assess('city/').write('network')"),
    "fit-arrays": Job("", "import numpy; fit_arrays(numpy.load('arrays.npy'), overrides={'train.epochs': 1})"),
    "train-small": Job(
        f"train small.csv {BRIEFLY} --workdir=small", f"fit('small.csv', overrides={BRIEFLY_TWIN}, workdir='small')"
    ),
    "train": Job("train large.csv --unit=ug/m3 --workdir=gan", "fit(read('large.csv', unit='ug/m3'), workdir='gan')"),
    "paper": Job(
        "train large.csv --config=configs/no2.py --config.train.epochs=30 --workdir=paper",
        "fit('large.csv', 'configs/no2.py', overrides={'train.epochs': 30}, workdir='paper')",
    ),
    "hourly": Job(
        "train large.csv --config=configs/hourly.py --workdir=hourly",
        "fit('large.csv', 'configs/hourly.py', workdir='hourly')",
    ),
    "city": Job(
        "train city/ --station=all --joint --config.train.epochs=8 --workdir=joint",
        "fit('city/', overrides={'data.station': 'all', 'data.joint': True, 'train.epochs': 8}, workdir='joint')",
    ),
    "evaluate-small": Job(
        "evaluate --real=large.csv --synthetic=other.csv", "evaluate(real='large.csv', synthetic='other.csv')"
    ),
    "evaluate": Job("evaluate gan", "evaluate('gan')", "train"),
    "sample-small": Job("sample gan --days=10 --out=days.csv", "load('gan').sample(10).to_csv('days.csv')", "train"),
    "sample": Job(f"sample gan {YEARS} --out=a.parquet", f"load('gan').{YEARS_TWIN}.to_parquet('a.parquet')", "train"),
    "sample-hourly": Job(
        f"sample hourly {YEARS} --out=b.parquet", f"load('hourly').{YEARS_TWIN}.to_parquet('b.parquet')", "hourly"
    ),
    "risk-small": Job("risk gan --members=10 --out=few", "risk('gan', 10).write('few')", "train"),
    "risk": Job("risk gan", "risk('gan').write('gan')", "train"),
    "folds": Job("folds gan --out=folds", "write_folds('gan', 'folds')", "train"),
    "study": Job(
        "study large.csv --vary=train.beta1=0,0.5 --config.train.runs=3 --config.train.epochs=5 --workdir=study",
        "study('large.csv', vary={'train.beta1': [0, 0.5]}, overrides={'train.runs': 3, 'train.epochs': 5}, "
        "workdir='study'); compare('study').write('study')",
    ),
    "compare": Job("compare study", "compare('study').write('study')", "study"),
    "fill-small": Job(
        "fill small.csv --unit=ug/m3 --network=city/ --from=2019 --to=2019 --out=site.parquet",
        "fill('small.csv', 'city/', unit='ug/m3', start='2019', end='2019').write('site')",
    ),
    "fill": Job("fill city/ --out=city.parquet", "fill('city/').write('filled')"),
    "trend-small": Job(
        "trend weather.csv --covariates=ws,wd,temp", "trend('weather.csv', covariates='ws,wd,temp').write('trend')"
    ),
    "trend": Job("trend city/ --station=all --out=trends", "trend('city/', station='all').write('trends')"),
    "effect-weather": Job(
        "effect weather.csv --covariates=ws,wd,temp --since=2019-10-01 --out=by-weather",
        "effect('weather.csv', '2019-10-01', covariates='ws,wd,temp').write('by-weather')",
    ),
    "effect-controls": Job(
        "effect city/ --station=56 --network=city/ --since=2019-01-01 --out=by-controls",
        "effect('city/', '2019-01-01', station='56', network='city/').write('by-controls')",
    ),
}


def write_inputs(folder: Path) -> None:
    import numpy as np
    from scipy.signal import lfilter

    import cgan_jax
    from cgan_jax.air.readers import madrid

    (folder / "city").mkdir()
    for path in MADRID.iterdir() if isinstance(MADRID, Path) else madrid.paths():
        (folder / "city" / path.name).symlink_to(path)
    rng = np.random.default_rng(0)
    hours = cgan_jax.read(MADRID, station="56").to_frame()
    hours.to_csv(folder / "large.csv")
    hours.loc["2019-07":].to_csv(folder / "small.csv")
    cgan_jax.read(MADRID, station="17").to_frame().to_csv(folder / "other.csv")
    np.save(folder / "arrays.npy", rng.gamma(2, size=(2000, 32)).cumsum(1))

    # Standard normal values that last about a day.
    gusts, turns, warmth = lfilter([0.28], [1, -0.96], rng.normal(size=(3, len(hours))))
    polluted = np.log1p(hours["no2"].interpolate(limit_direction="both")) - 3.5
    weather = hours.assign(ws=np.exp(1 - 0.4 * polluted + 0.4 * gusts), wd=120 * turns % 360, temp=15 + 7 * warmth)
    weather.round(1).to_csv(folder / "weather.csv")


def arguments_of(job: Job, way: str) -> list[str]:
    """Python's."""
    if way == "command":
        return ["-m", "cgan_jax.main", *shlex.split(job.command)]
    called = set(re.findall(r"(?<![.\w])(\w+)\(", job.twin))  # the package imports each name's module on demand
    return ["-c", f"from cgan_jax import {', '.join(called)}; {job.twin}"]


def timed(arguments: list[str], checkout: Path, folder: Path, inputs: Path) -> dict[str, float]:
    """The CPU seconds include those of child processes, and the memory is that of the largest process."""
    if not folder.exists():
        folder.mkdir()
        for path in [*inputs.iterdir(), checkout / "configs"]:
            (folder / path.name).symlink_to(path)
    paths = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "XDG_CACHE_HOME": str(folder / "cache")}
    log, began = folder / "log", time.perf_counter()
    with log.open("w") as file:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=file, stderr=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        print(f"{shlex.join(arguments)} failed for {checkout}:\n{log.read_text()}", file=sys.stderr)
        return {}
    return {"s": time.perf_counter() - began, "CPU s": usage.ru_utime + usage.ru_stime, "GB": usage.ru_maxrss / 1e6}


def summary(rows: list[dict]) -> str:
    """Medians over the rounds."""
    import pandas as pd

    medians = pd.DataFrame(rows).groupby(["checkout", "job", "way"], sort=False)[["s", "CPU s", "GB"]].median()
    table = medians.loc["this"]
    if "other" in medians.index:
        table = table.join((table / medians.loc["other"]).add_suffix(" over the other's"))
    return table.round(2).to_string()


def main(against: Path | None, only: list[str], no_twins: bool, rounds: int, scratch: Path) -> None:
    checkouts = {"this": Path(__file__).resolve().parents[1]} | ({"other": against.resolve()} if against else {})
    chosen = [name for name in JOBS if name in only or any(JOBS[other].needs == name for other in only)]
    inputs = scratch / "inputs"
    inputs.mkdir()
    # A child's peak memory is never below its parent's size, so this process imports nothing large until the end.
    writer = multiprocessing.Process(target=write_inputs, args=[inputs])
    writer.start()
    writer.join()
    if writer.exitcode:
        sys.exit("The inputs could not be written.")
    rows = []
    for turn in range(rounds):
        for name in chosen:
            job = JOBS[name]
            for way in ["twin"] if not job.command else ["command"] if no_twins else ["command", "twin"]:
                for version, checkout in checkouts.items():
                    figures = timed(arguments_of(job, way), checkout, scratch / f"{version}-{way}-{turn}", inputs)
                    rows.append({"checkout": version, "job": name, "way": way} | figures)
                    print(name, way, version, *(f"{v:.2f} {unit}" for unit, v in figures.items()), file=sys.stderr)
    print(summary(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--no-twins", action="store_true", help="skip the twin of each job that has a command")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.only) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(args), scratch=Path(folder))
