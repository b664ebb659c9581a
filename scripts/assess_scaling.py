"""The CPU time that `assess` takes to read, judge and write made-up networks of 24 and of 240 stations.

python scripts/assess_scaling.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cgan_jax

HOURS = pd.date_range("2021-01-01", "2022-12-31 23:00", freq="h", name="date")


def write_network(path: Path, stations: int) -> None:
    """Two years of NO2 in one long table. Every fourth station has daily means."""
    rng = np.random.default_rng(0)
    sites = {}
    for place in range(stations):
        hours = pd.Series(rng.lognormal(2.5 + rng.random(), 0.7, len(HOURS)), HOURS)
        sites[f"S{place}"] = hours if place % 4 else hours.resample("D").mean()
    pd.concat(sites, names=["site"]).round(1).rename("NO2 (ug/m3)").reset_index().to_parquet(path)


def cpu_seconds(stations: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_network(path := Path(folder, "network.parquet"), stations)
        start = time.process_time()
        assessment = cgan_jax.assess(path)
        assessment.write(folder)
        assessment.text()
        return time.process_time() - start


if __name__ == "__main__":
    cpu_seconds(2)  # so that neither figure holds the imports
    few, many = cpu_seconds(24), cpu_seconds(240)
    print(f"24 stations: {few:.1f} s; 240 stations: {many:.1f} s; {many / few:.1f} times as much")
