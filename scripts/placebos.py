"""Does `effect` find nothing where nothing happened? Usage: python scripts/placebos.py DATA [FOLDER]. It resumes.

DATA holds the files that SITES names; docs/evidence.md says where they are from. Every quarter is a training of its own
on the time before it. The interval's method was settled on other sites than these.
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.change.estimate import effect
from cgan_jax.air.readers.reading import read_record
from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.output.files import write_file

PLANTED = 0.7
FIGURES = ["change_percent", "low_percent", "high_percent"]


class Site(NamedTuple):
    files: str
    flags: dict[str, str]
    first_quarter: str
    last_quarter: str


SITES = {
    "Dongsi": Site("stations/beijing-dongsi-*.csv", {"covariates": "wspm,wd,temp,pres,dewp,rain"}, "2015Q2", "2016Q3"),
    # London's congestion charge began in February 2003.
    "Marylebone": Site("stations/openair-marylebone-*.csv", {"covariates": "ws,wd"}, "2001Q1", "2002Q2"),
    "Cambridge": Site("weather/cambridge-roadside-*.csv", {"covariates": "ws,wd,temp"}, "2018Q1", "2019Q2"),
    # The low-emission zone began in November 2018.
    "Madrid 4": Site(
        "madrid/record",
        {
            "station": "4",
            "covariates": "wind_speed,wind_deg,temp,humidity,clouds_all",
            "covariate_file": "{data}/weather/spain-five-cities-2015-2018.zip",
            "where": "city_name=Madrid",
        },
        "2017Q1",
        "2018Q2",
    ),
}


def read(site: Site, data: Path) -> Record:
    flags = {f"data.{name}": value.format(data=data) for name, value in site.flags.items()}
    return read_record(sorted(data.glob(site.files)), Config().override({"data.pollutant": "NO2"} | flags).data)


def trial(record: Record, quarter: pd.Period, factor: float) -> dict[str, Any]:
    """The effect in a quarter whose values are multiplied by `factor`."""
    channel, since = record.target, quarter.start_time
    values = channel.values.mask(channel.values.index >= since, factor * channel.values)
    changed = Record.of(dataclasses.replace(channel, values=values), covariates=record.covariates)
    result = effect(changed, since.date(), quarter.end_time.date())
    return {name: getattr(result, name) for name in FIGURES}


def main(data: str, folder: str = "runs/placebos") -> None:
    rows = []
    for name, site in SITES.items():
        record, quarters = read(site, Path(data)), pd.period_range(site.first_quarter, site.last_quarter, freq="Q")
        for quarter, factor in [*((each, 1.0) for each in quarters), (quarters[-1], PLANTED)]:
            path = Path(folder, f"{name}-{quarter}-{factor}.json")
            if not path.exists():
                write_file(path, json.dumps(trial(record, quarter, factor)))
            rows.append({"site": name, "quarter": quarter, "factor": factor} | json.loads(path.read_text()))
    table = pd.DataFrame(rows)
    table["inside"] = (table["low_percent"] <= 0) & (table["high_percent"] >= 0)
    table["half"] = (table["high_percent"] - table["low_percent"]) / 2
    table["error"] = table["change_percent"].abs()
    placebos = table[table["factor"] == 1]
    summary = (
        pd.concat([placebos, placebos.assign(site="All")])
        .groupby("site", sort=False)
        .agg(
            quarters=("inside", "size"),
            zero_inside=("inside", "sum"),
            median_half_interval=("half", "median"),
            mean_error=("error", "mean"),
        )
    )
    print(summary.round(1).to_string(), f"\n\nWith a planted cut of {1 - PLANTED:.0%}:")
    print(
        table.loc[table["factor"] == PLANTED, ["site", "quarter", *FIGURES]].to_string(index=False, float_format="%.1f")
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
