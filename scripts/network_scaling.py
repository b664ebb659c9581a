"""How does CPU time grow with the stations? Usage: python scripts/network_scaling.py [QUESTION...]

The stations are made up, and share their weather. Each question is timed from reading the file to writing the page.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cgan_jax.air.change.estimate import effect
from cgan_jax.air.change.trend import trend

COUNTS = 2, 24, 240  # the first only warms up the imports
HOURS = pd.date_range("2021-01-01", "2023-01-31 23:00", freq="h")
SINCE = "2023-01-02"
TINY = {"model.width": 16, "train.epochs": 1, "train.steps": 300, "train.batch_size": 64, "model.averaging": 0.95}


def write_network(count: int, file: Path) -> None:
    rng = np.random.default_rng(0)
    wind, *own = lfilter([0.2], [1, -0.98], rng.standard_normal((1 + count, len(HOURS))))
    stations = {
        f"S{place}": pd.DataFrame({"no2": 30 * np.exp(0.15 * noise - 0.4 * wind), "ws": 3 * np.exp(wind / 2)}, HOURS)
        for place, noise in enumerate(own)
    }
    pd.concat(stations, names=["site", "date"]).round(1).reset_index().to_parquet(file)


def main(*chosen: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "network.parquet")
        questions: dict[str, Any] = {
            "trend": partial(trend, covariates="ws"),
            "calendar": partial(effect, since=SINCE),
            "controls": partial(effect, since=SINCE, network=file),
            "weather": partial(effect, since=SINCE, covariates="ws", overrides=TINY),
        }
        for name in chosen or questions:
            seconds = []
            for count in COUNTS:
                write_network(count, file)
                start = time.process_time()
                result = questions[name](file, station="all", unit="ug/m3")
                result.write(folder)
                seconds.append(time.process_time() - start)
                assert len(result.stations) == count, result.skipped
                print(f"{name}, {count} stations: {seconds[-1]:.1f} s", flush=True)
            print(f"{name}: {seconds[2] / seconds[1]:.1f} times", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
