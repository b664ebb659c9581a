"""Time `inspect` on one site of a made-up national file in the US EPA's layout, beside `pandas.read_csv`.

python scripts/national_file.py [MEGABYTES]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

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


def write(path: Path, megabytes: float) -> None:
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


def measure(name: str, *arguments: str) -> tuple[float, bytes]:
    """Run Python, print what it took, and return its seconds and its output."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE)
    output = process.stdout.read() if process.stdout else b""
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed")
    print(f"{name}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB")
    return seconds, output


def main(megabytes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "hourly_42602_2023.csv"
        write(path, megabytes)
        print(f"{path.stat().st_size / 1e6:.0f} MB")
        theirs, _ = measure("pandas.read_csv", "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", str(path))
        inspect = "-m", "cgan_jax.main", "inspect", str(path), "--json"
        ours, output = measure("inspect, one site", *inspect, f"--station=06-037-{CHOSEN:04}")
        measure("inspect, listing every site", *inspect)
    if not np.isclose(json.loads(output)["mean"], values(CHOSEN).mean()):
        sys.exit("The site's mean is wrong")
    print(f"One site takes {ours / theirs:.2f} times the time of pandas")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 850)
