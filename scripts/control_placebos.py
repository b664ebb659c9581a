"""Does the interval by control stations hold? Usage: python scripts/control_placebos.py MADRID [FOLDER]. It resumes.

Each of Madrid's stations is asked for its effect against all the others, in periods with no known intervention. The
rule by which the other stations widen the interval was chosen on periods within 2017, which are not scored here.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.change import PlaceboTest
from cgan_jax.air.change.estimate import change_by_calendar, control_tests
from cgan_jax.air.change.expectations import ControlPool, EffectQuestion, by_network
from cgan_jax.air.change.periods import Dates
from cgan_jax.air.channel import Channel
from cgan_jax.air.readers.reading import read_stations
from cgan_jax.config import DataConfig
from cgan_jax.output.files import write_file

ZONE_STATION, ZONE_BEGAN = "35", "2018-11-30"  # Madrid Central. From then on, this station is neither site nor control
QUARTERS = [
    (str(each.start_time.date()), str(each.end_time.date())) for each in pd.period_range("2018Q1", "2019Q4", freq="Q")
]
SPANS = {"year": [("2018-01-01", "2018-12-31"), ("2019-01-01", "2019-12-31")], "quarter": QUARTERS}
MEMBERS = 6  # only their mean is used, over thousands of hours


def trial(site: Channel, pool: ControlPool, dates: Dates) -> dict[str, object]:
    """`effect` without its tables, with the interval from the placebo dates alone and with the stations too."""
    question = EffectQuestion.of(site, None, dates)
    expectation = by_network(question, pool, Calendar(), seed=0, count=MEMBERS)
    measured, expected, periods = question.measured, expectation.mean, question.periods
    controls = control_tests(expectation.controls, np.isfinite(measured + expected), periods)
    alone = PlaceboTest(measured, expected, periods).change()
    full = PlaceboTest(measured, expected, periods, list(controls.values())).change()
    assert expectation.controls
    return {
        "station": site.station,
        "held_by_dates_alone": not alone.clear,
        "half_by_dates_alone": (alone.high_percent - alone.low_percent) / 2,
        "held": not full.clear,
        "half": (full.high_percent - full.low_percent) / 2,
        "controls_steady": not change_by_calendar(expectation.controls.mean.to_numpy(), periods, Calendar()).clear,
    }


def period_table(channels: list[Channel], since: str, until: str) -> pd.DataFrame:
    quiet = [channel for channel in channels if channel.station != ZONE_STATION or until < ZONE_BEGAN]
    pool = ControlPool(quiet)
    return pd.DataFrame([trial(channel, pool, Dates.parse(since, until)) for channel in quiet])


def main(madrid: str, folder: str = "runs/control-placebos") -> None:
    channels = read_stations(madrid, DataConfig(pollutant="NO2"))
    tables = []
    for length, spans in SPANS.items():
        for since, until in spans:
            path = Path(folder, f"{since}-{until}.csv")
            if not path.exists():
                write_file(path, period_table(channels, since, until).to_csv(index=False))
            table = pd.read_csv(path).assign(length=length, stations="all")
            narrowest = table.nsmallest(len(table) // 3, "half_by_dates_alone").assign(stations="narrowest third")
            tables += [table, narrowest]
    summary = (
        pd.concat(tables)
        .groupby(["length", "stations"])
        .agg(
            cases=("held", "size"),
            held_by_dates_alone=("held_by_dates_alone", "sum"),
            median_half_by_dates_alone=("half_by_dates_alone", "median"),
            held=("held", "sum"),
            median_half=("half", "median"),
            controls_steady=("controls_steady", "mean"),
        )
    )
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
