"""The time and memory of reading: Madrid's 24 stations, and a made-up national file in the US EPA's layout.

    python benchmarks/reading.py [--megabytes=850] [--against=FOLDER]

`--against` names a checkout of another version, whose commands then run in turn with this one's.
records.py says where Madrid's record comes from.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from records import MADRID

HEADER = (
    "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Datum,Parameter Name,Date Local,Time Local,"
    "Date GMT,Time GMT,Sample Measurement,Units of Measure,MDL,Uncertainty,Qualifier,Method Type,Method Code,"
    "Method Name,State Name,County Name,Date of Last Change"
)
METHOD = '"FRM","074","INSTRUMENTAL - CHEMILUMINESCENCE","California","Los Angeles","2024-03-11"'
HOURS = pd.date_range("2023", periods=8760, freq="h")
CHOSEN = 7


def values(site: int) -> np.ndarray:
    return np.random.default_rng(site).lognormal(2, 0.7, len(HOURS)).round(1)


def write_national_file(path: Path, megabytes: float) -> None:
    form = '"%Y-%m-%d","%H:%M"'
    stamps = HOURS.strftime(form) + "," + (HOURS + pd.Timedelta(hours=8)).strftime(form)
    with path.open("w") as file:
        file.write(",".join(f'"{heading}"' for heading in HEADER.split(",")) + "\n")
        site = 0
        while file.tell() < megabytes * 1e6 or site <= CHOSEN:
            start = f'"06","037","{site:04}","42602",1,34.1365,-117.92391,"WGS84","Nitrogen dioxide (NO2)"'
            rows = zip(stamps, values(site), strict=True)
            file.writelines(f'{start},{stamp},{v},"Parts per billion",0.1,"","",{METHOD}\n' for stamp, v in rows)
            site += 1


def measure(job: str, checkout: Path, *arguments: str) -> bytes:
    """Run Python in a checkout, print what it took, and return its output."""
    start = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, cwd=checkout, env=environment)
    output = process.stdout.read() if process.stdout else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{job} failed in {checkout}")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{job}, {checkout.name}: {seconds:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1e3:.0f} MB", flush=True)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=850)
    parser.add_argument("--against", type=Path, action="append", default=[])
    args = parser.parse_args()
    checkouts = [Path(__file__).resolve().parents[1], *(folder.resolve() for folder in args.against)]
    madrid = str(MADRID)

    with tempfile.TemporaryDirectory() as folder:
        national = Path(folder) / "hourly_42602_2023.csv"
        write_national_file(national, args.megabytes)
        measure("pandas.read_csv", checkouts[0], "-c", f"import pandas; pandas.read_csv({str(national)!r})")
        jobs = {
            "Madrid, one station": [madrid, "--station=4"],
            "Madrid, NO2 at 24 stations": [madrid, "--station=all", "--pollutant=no2"],
            "Madrid, every pollutant at 24 stations": [madrid, "--station=all"],
            "National file, one site": [str(national), f"--station=06-037-{CHOSEN:04}"],
            "National file, every site": [str(national)],
        }
        for job, arguments in jobs.items():
            for checkout in checkouts:
                found = json.loads(measure(job, checkout, "-m", "cgan_jax.main", "inspect", "--json", *arguments))
                if job == "National file, one site" and not np.isclose(found["mean"], values(CHOSEN).mean()):
                    sys.exit("The site's mean is wrong")


if __name__ == "__main__":
    main()
