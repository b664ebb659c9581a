"""Time each command as a whole process, in turn with another version's. Run it on a quiet machine.

Usage: python scripts/timing.py MADRID [--against=COMMAND] [--rounds=N] [--only="NAME;..."]

MADRID is a folder of Madrid's files for 2015 to 2019. COMMAND starts the other version, as in old/.venv/bin/cgan-jax.
Each round starts with an empty cache of compiled programs, and goes through the commands as a user would.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import cgan_jax
from cgan_jax.training.jobs import as_record

YEAR = "--start=2030-01-01 --end=2030-12-31 --members=1000"
JOBS = {
    "train": "train ../record.csv --unit=ug/m3 --workdir=gan",
    "evaluate": "evaluate gan",
    "sample 1,000 years": f"sample gan {YEAR} --out=years.parquet",
    "sample 1,000 years as CSV": f"sample gan {YEAR} --out=years.csv",
    "risk": "risk gan",
    "fill": "fill ../campaign.csv --network={madrid} --from=2019 --to=2019 --out=filled.parquet",
    "sample 10 days": "sample gan --days=10 --out=days.csv",
    "inspect": "inspect {madrid} --station=4",
    "assess": "assess {madrid}",
    "hourly train": "train ../record.csv --unit=ug/m3 --workdir=hourly --config=configs/hourly.py",
    "hourly sample 1,000 years": f"sample hourly {YEAR} --out=hourly.parquet",
    "hourly risk": "risk hourly",
}


def timed(program: list[str], arguments: str, folder: Path) -> dict[str, float]:
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    began = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*program, *shlex.split(arguments)], cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    return {"seconds": time.perf_counter() - began, "GB": usage.ru_maxrss / 1e6}


def main(madrid: Path, against: str | None, rounds: int, only: str | None) -> None:
    programs = {"now": [sys.executable, "-m", "cgan_jax.main"]} | ({"other": shlex.split(against)} if against else {})
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        hours = as_record(madrid, cgan_jax.Config().override({"data.station": 4})).to_frame()
        hours.to_csv(Path(scratch, "record.csv"))
        hours.loc["2019-05-06":"2019-06-30"].to_csv(Path(scratch, "campaign.csv"))
        for turn in range(rounds):
            for name, arguments in JOBS.items():
                for version, program in programs.items():
                    if not only or name in only.split(";"):
                        line = arguments.format(madrid=shlex.quote(str(madrid.absolute())))
                        figures = timed(program, line, Path(scratch, f"{version}-{turn}"))
                        rows.append({"command": name, "version": version} | figures)
                        print(rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows).pivot_table(["seconds", "GB"], "command", "version", "median", sort=False)
    if against:
        table["seconds", "ratio"] = table["seconds", "now"] / table["seconds", "other"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("madrid", type=Path)
    parser.add_argument("--against")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", help="some commands' names, separated by semicolons")
    main(**vars(parser.parse_args()))
