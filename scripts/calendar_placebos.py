"""Does the interval by the calendar hold? Usage: python scripts/calendar_placebos.py DATA

DATA is as for placebos.py. A period begins every two weeks. Each is tried as it is, and with a planted cut.
"""

import sys
from pathlib import Path

import pandas as pd
from placebos import SITES, read

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.change import PlaceboTest
from cgan_jax.air.change.expectations import usual_hours
from cgan_jax.air.change.periods import MIN_DAYS_BEFORE, Dates, Periods
from cgan_jax.air.change.sites import network_mean
from cgan_jax.air.readers.reading import read_stations
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

PLANTED = 0.6
LENGTHS = 49, 91
QUIET_UNTIL = {"Dongsi": "2017-02", "Marylebone": "2003-01", "Cambridge": "2020-02"}  # the charge; the lockdown


def trials(hours: pd.Series, days: int) -> pd.DataFrame:
    rows, length = [], pd.Timedelta(days=days - 1)
    first = hours.index[0] + pd.Timedelta(days=MIN_DAYS_BEFORE + 1)
    for since in pd.date_range(first, hours.index[-1] - length, freq="14D"):
        try:
            periods = Periods.of(hours, Dates.parse(since.date(), (since + length).date()))
        except UserError:  # too many gaps
            continue
        measured = hours.reindex(periods.hours).to_numpy()
        usual = usual_hours(measured, periods, Calendar())
        cut = measured.copy()
        cut[periods.after] *= PLANTED
        quiet, planted = (PlaceboTest(each, usual, periods, has_weather=True).change() for each in (measured, cut))
        rows.append(
            {
                "zero_inside": not quiet.clear,
                "by_placebos_alone": not PlaceboTest(measured, usual, periods).change().clear,
                "half_interval": (quiet.high_percent - quiet.low_percent) / 2,
                "cut_found": planted.high_percent < 0,
            }
        )
    return pd.DataFrame(rows)


def main(data: str) -> None:
    records = {}
    for pollutant in ("NO2", "PM10", "O3"):
        stations = read_stations(Path(data, "madrid/record"), DataConfig(pollutant=pollutant))
        records[f"Madrid's mean, {pollutant}"] = network_mean([each.to_series() for each in stations])
    for name, end in QUIET_UNTIL.items():
        records[name] = read(SITES[name], Path(data)).to_series().loc[:end]
    table = pd.concat({(name, days): trials(hours, days) for name, hours in records.items() for days in LENGTHS})
    groups = table.groupby(level=[0, 1], sort=False)
    print(groups.mean().assign(periods=groups.size()).round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
