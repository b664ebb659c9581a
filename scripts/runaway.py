"""Does any of 1,000 years of the hourly method run away? It resumes.

Usage: python scripts/runaway.py SHARED [FOLDER]

It takes each record of a year or more in SHARED, and made-up awkward ones. Nothing steers the years, since that could
hide a fault: the figures are of each run's roll-outs as they are, 16 years at a stretch.
"""

import dataclasses
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cgan_jax.pipeline import train
from cgan_jax.training.jobs import Data, as_record, prepare

import cgan_jax
from cgan_jax.air.hourly.conditions import day_features
from cgan_jax.air.hourly.rollout import LANES, RollOut
from cgan_jax.config import load_config
from cgan_jax.output.files import write_file
from cgan_jax.threads import in_threads

CONFIG = load_config("configs/hourly.py").override({"train.runs": 4})
YEARS = 16  # of each lane: 4 runs of 16 lanes give 1,024 years
BEIJING = "no2,o3,pm2.5,pm10,so2,co"
FILES = {
    "Madrid 4": ("madrid/record", {"station": 4}),
    "Madrid 8": ("madrid/record", {"station": 8, "pollutant": "no2,o3,pm2.5,so2"}),
    "Dongsi": ("stations/beijing-dongsi-2013-2017.csv", {"pollutant": BEIJING}),
    "Dingling": ("stations/beijing-dingling-2013-2017.csv", {"pollutant": "no2,o3,pm2.5"}),
    "Marylebone": ("stations/openair-marylebone-1998-2005.csv", {}),
    "ES1525A": ("stations/eea-csv-ES1525A-pm25-2020.csv", {}),
    "LU0101A": ("stations/eea-parquet-LU0101A-pm10-2013-2022.parquet", {}),
    "Bloomsbury": ("stations/laqn-hourly-BL0-2018.csv", {}),
    "Dundee": ("stations/ukair-selector-dundee-mains-loan-2024.csv", {}),
    "Paris 18": ("shapes/airparif-nox-2024.csv", {"station": "PA18"}),
    "Merced": ("shapes/mexico-city-2024NO2.xls", {"station": "MER", "pollutant": "no2"}),
    "Muenster": ("shapes/uba-muenster-2022-2023.csv", {}),
    "Cambridge": ("weather/cambridge-roadside-2019-2022.csv", {"pollutant": "no2", "covariates": "ws,wd,temp"}),
}
CHANGES: dict[str, Callable[[pd.Series], pd.Series]] = {
    "two thirds zeros": lambda hours: (hours - hours.quantile(2 / 3)).clip(lower=0),
    "steps of 0.1": lambda hours: (hours / 150).round(1),
    "small negatives": lambda hours: hours - 14,
    "a lockdown year": lambda hours: hours.mask(hours.index.year == 2018, (hours * 0.35).round()),
    "100 days": lambda hours: hours[: 100 * 24],
}


def changed_example(change: Callable[[pd.Series], pd.Series]) -> cgan_jax.Record:
    (channel,) = as_record("example", CONFIG).targets
    values = change(channel.values)
    return cgan_jax.Record.of(dataclasses.replace(channel, values=values, measured=values.notna()))


def trial(data: Data, folder: Path) -> pd.DataFrame:
    model = train(prepare(as_record(data, CONFIG), CONFIG), CONFIG, folder)
    method, span = model.method, model.climatology.span
    assert isinstance(method, cgan_jax.SeriesMethod)
    days = span.wrapped(span.first + np.arange(365 * YEARS))[:, None]

    def roll(run: int) -> np.ndarray:
        roll_out, rng = RollOut(method, model.climatology, model.runs[run]), np.random.default_rng(run)
        values = roll_out.in_units(roll_out.scaled(day_features(model.climatology, days), days.repeat(LANES, 1), rng))
        years = values.reshape(LANES, len(model.record.targets), YEARS, -1)
        return np.stack([years.mean(3), years.max(3)])

    means, highest = np.concatenate(list(in_threads(roll, range(len(model.runs)))), axis=1)
    real = model.record.to_frame().clip(lower=0)
    # Each year beside the same stretch of the record, which may hold a trend or a lockdown.
    daily = (
        real.resample("D").mean().to_numpy()[days[:, 0] - model.record.hours[:1].to_numpy("datetime64[D]").astype(int)]
    )
    ratios = means / np.nanmean(daily.reshape(YEARS, 365, -1), axis=1).T
    columns = {
        "healthy runs": len(model.healthy),
        "lowest year": ratios.min((0, 2)),
        "highest year": ratios.max((0, 2)),
        "highest hour": highest.max((0, 2)) / real.max(),
    }
    return pd.DataFrame(columns).rename_axis("pollutant").reset_index()


def main(shared: Path, folder: Path) -> None:
    records: dict[str, Callable[[], Data]] = {}
    records |= {name: partial(cgan_jax.read, shared / file, **flags) for name, (file, flags) in FILES.items()}  # type: ignore[arg-type]
    records |= {name: partial(changed_example, change) for name, change in CHANGES.items()}
    tables = {}
    for name, read in records.items():
        if not (path := folder / f"{name}.csv").exists():
            write_file(path, trial(read(), folder / name).to_csv(index=False))
        tables[name] = pd.read_csv(path, index_col="pollutant")
    print("Yearly means and the highest hour, over the record's own:")
    print(pd.concat(tables).round(2).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else "runs/runaway"))
