"""Do the 90% intervals of `effect` and `trend` hold where nothing happened, and do planted changes come back?

    python benchmarks/change.py weather      effects by the weather, in six quarters at each of four sites
    python benchmarks/change.py calendar     effects by the calendar, in periods that start every two weeks
    python benchmarks/change.py controls     effects at each of Madrid's stations, against the others
    python benchmarks/change.py trends       planted slopes, years in other orders, and a new anemometer
    python benchmarks/change.py forest       trends beside those of a random forest
    python benchmarks/change.py steps        how often a step is found in made-up months, with and without one
    python benchmarks/change.py scaling      the CPU time for 24 and for 240 made-up stations
    python benchmarks/change.py figures      draw the manual's figures into docs/figures

records.py lists the data.
"""

import argparse
import dataclasses
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from records import DATA, MADRID
from scipy.signal import lfilter
from scipy.stats import theilslopes

import cgan_jax
from cgan_jax import Record, UserError
from cgan_jax.air.anomalies import YEAR
from cgan_jax.air.change.periods import Periods
from cgan_jax.air.change.placebos import PlaceboTest
from cgan_jax.air.change.site import network_mean
from cgan_jax.air.change.slope import Slope, find_steps

ZONE_STATION, ZONE = "35", ("2018-11-30", "2019-11-29")  # Madrid Central, and its first year
KEPT = 0.7  # of the values, by a planted cut
SLOPES = -10, -3, 5
SHUFFLES = 24
SHUFFLED_HOURS = 24 * 364  # whole weeks, so that weekdays keep their places
GAINS = 1.1, 1.25, 2.0  # of a new anemometer

effect: Any = cgan_jax.effect
trend: Any = cgan_jax.trend


class Site(NamedTuple):
    """The quarters and the years end before a known intervention: a congestion charge, a lockdown or a zone."""

    files: str
    flags: dict[str, Any]
    first_quarter: str
    years: tuple[str, str]
    quiet_until: str

    def read(self, **span: Any) -> Record:
        return cgan_jax.read(sorted(DATA.glob(self.files)), pollutant="NO2", **self.flags, **span)

    def read_years(self) -> Record:
        return self.read(start=self.years[0], end=self.years[1])


MADRID_WEATHER = {
    "covariates": "wind_speed,wind_deg,temp,humidity,clouds_all",
    "covariate_file": DATA / "weather/spain-five-cities-2015-2018.zip",
    "where": "city_name=Madrid",
}
SITES = {
    "Dongsi": Site(
        "stations/beijing-dongsi-*.csv",
        {"covariates": "wspm,wd,temp,pres,dewp,rain"},
        "2015Q2",
        ("2013-03", "2017-02"),
        "2017-02",
    ),
    "Marylebone": Site(
        "stations/openair-marylebone-*.csv", {"covariates": "ws,wd"}, "2001Q1", ("1998", "2002"), "2003-01"
    ),
    "Cambridge": Site(
        "weather/cambridge-roadside-*.csv",
        {"covariates": "ws,wd,temp", "unit": "ug/m3"},
        "2018Q1",
        ("2014-06", "2019-05"),
        "2020-02",
    ),
    "Madrid 4": Site("madrid/record", {"station": "4", **MADRID_WEATHER}, "2017Q1", ("2015", "2018"), "2018-10"),
}


def madrid(pollutant: str) -> pd.DataFrame:
    """With a column for each station."""
    record = cgan_jax.read(MADRID, pollutant=pollutant, joint=True)
    return record.values.set_axis(record.stations, axis=1)


def with_values(record: Record, values: pd.Series, weather: pd.DataFrame | None = None) -> Record:
    """Without `weather` it has no covariates."""
    channel = dataclasses.replace(record.target, values=values, measured=values.notna())
    covariates = record.covariates.with_values(weather) if record.covariates and weather is not None else None
    return Record.of(channel, covariates=covariates)


def weather_of(record: Record) -> pd.DataFrame:
    assert record.covariates
    return record.covariates.values.reindex(record.hours)


def cut(values: pd.Series, since: object) -> pd.Series:
    return values.mask(values.index >= since, KEPT * values)


def scored(quiet: Any, planted: Any) -> dict[str, float]:
    """Of an effect where nothing happened, and of the same with a planted cut."""
    days = quiet.days.set_index("date")
    alone = PlaceboTest(days, Periods(days.index, quiet.since)).change()
    return {
        "zero inside": not quiet.clear,
        "by the placebos alone": not alone.clear,
        "half interval": (quiet.high_percent - quiet.low_percent) / 2,
        "error": abs(quiet.change_percent),
        "planted: change": planted.change_percent,
        "planted: inside": planted.low_percent < 100 * (KEPT - 1) < planted.high_percent,
        "planted: clear": planted.high_percent < 0,
    }


def summed_up(rows: list[dict[str, Any]], *keys: str) -> pd.DataFrame:
    """Each group's means, and last those of all."""
    table = pd.DataFrame(rows)
    groups = pd.concat([table, table.assign(**{keys[0]: "All"})]).groupby(list(keys), sort=False)
    return groups.mean().assign(**{"median half": groups["half interval"].median(), "cases": groups.size()})


def weather() -> pd.DataFrame:
    rows = []
    for name, site in SITES.items():
        record = site.read()
        for quarter in pd.period_range(site.first_quarter, periods=6, freq="Q"):
            dates = quarter.start_time.date(), quarter.end_time.date()
            planted = with_values(record, cut(record.to_series(), quarter.start_time), weather_of(record))
            rows.append({"site": name} | scored(effect(record, *dates), effect(planted, *dates)))
    return summed_up(rows, "site")


def calendar() -> pd.DataFrame:
    records = {}
    for pollutant in ("NO2", "PM10", "O3"):
        station = cgan_jax.read(MADRID, pollutant=pollutant, station="8")
        records[f"Madrid's mean, {pollutant}"] = with_values(station, network_mean(madrid(pollutant)))
    for name in ("Dongsi", "Marylebone", "Cambridge"):
        records[name] = SITES[name].read(end=SITES[name].quiet_until)

    rows = []
    for name, record in records.items():
        values = record.to_series()
        for days in (49, 91):
            length = pd.Timedelta(days=days - 1)
            for since in pd.date_range(values.index[0] + pd.Timedelta(days=731), values.index[-1] - length, freq="14D"):
                ask = partial(effect, since=since.date(), until=(since + length).date())
                try:
                    quiet, planted = (ask(with_values(record, each)) for each in (values, cut(values, since)))
                except UserError:  # too many gaps
                    continue
                rows.append({"record": name, "days": days} | scored(quiet, planted))
    return summed_up(rows, "record", "days")


def controls() -> pd.DataFrame:
    """The zone's station is neither a site nor a control once the zone has begun."""
    stations, rows = madrid("NO2"), []
    for period in [*pd.period_range("2018Q1", "2019Q4", freq="Q"), pd.Period("2018"), pd.Period("2019")]:
        quiet = stations.drop(columns=ZONE_STATION) if period.end_time >= pd.Timestamp(ZONE[0]) else stations
        network, planted = (
            each.stack().dropna().rename_axis(["date", "station"]).reset_index(name="NO2 (ug/m3)")
            for each in (quiet, quiet.apply(cut, since=period.start_time))
        )
        dates = period.start_time.date(), period.end_time.date()
        found, with_cut = (effect(each, *dates, station="all", network=network).stations for each in (network, planted))
        sizes = pd.Series({label: np.mean(each.placebos["change_percent"] ** 2) for label, each in found.items()})
        steadiest = sizes.nsmallest(len(sizes) // 3).index
        for label in found:
            group = {"stations": "steadiest third" if label in steadiest else "others", "period": period.freqstr[0]}
            rows.append(group | scored(found[label], with_cut[label]))
    return summed_up(rows, "stations", "period")


def with_slope(values: pd.Series, factor: float) -> pd.Series:
    return values * factor ** ((values.index - values.index.mean()) / YEAR).to_numpy()


def shuffles(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Its whole years in other orders, which leave no true slope."""
    years = len(table) // SHUFFLED_HOURS
    hours = table.index[: years * SHUFFLED_HOURS]
    for order in np.random.default_rng(0).permutation(list(permutations(range(years))))[:SHUFFLES]:
        yield table.iloc[np.arange(len(hours)).reshape(years, -1)[order].ravel()].set_axis(hours)


def new_anemometer(record: Record, weather: pd.DataFrame, gain: float) -> pd.DataFrame:
    """It reads higher from the record's middle on."""
    assert record.covariates
    speed = str(record.covariates.speed)
    return weather.assign(**{speed: weather[speed] * np.where(weather.index > weather.index.mean(), gain, 1)})


def trend_checks(record: Record) -> dict[str, Any]:
    values, weather, own = record.to_series(), weather_of(record), trend(record)
    factor = 1 + own.slope_percent / 100
    row: dict[str, Any] = {"own": "{:+.1f} ({:+.1f} to {:+.1f})".format(*own.percents), "step": own.step_date}
    planted = {slope: trend(with_values(record, with_slope(values, 1 + slope / 100), weather)) for slope in SLOPES}
    errors = [abs((100 + found.slope_percent) / factor - 100 - slope) for slope, found in planted.items()]
    row["worst error of a planted slope"] = max(errors)
    for gain in GAINS:
        found = trend(with_values(record, values, new_anemometer(record, weather, gain)))
        row[f"moved by a gain of {gain}"] = found.slope_percent - own.slope_percent
        row[f"gain of {gain} found"] = len(found.names) < len(own.names)
        row[f"gain of {gain} taken for a step"] = found.step_date

    months = own.months.dropna()
    line = Slope.through(pd.Series(months["normalised"].to_numpy(), pd.PeriodIndex(months["month"], freq="M")))
    cases = []
    for table in shuffles(weather.assign(level=with_slope(values, np.exp(-line.slope)))):
        level = table.pop("level")
        given = {"weather": table, "new anemometer": new_anemometer(record, table, GAINS[0]), "seasons": None}
        for name, its_weather in given.items():
            found = trend(with_values(record, level, its_weather))
            scores = {
                "zero inside": found.low_percent <= 0 <= found.high_percent,
                "clear": found.clear,
                "half interval": (found.high_percent - found.low_percent) / 2,
                "error": abs(found.slope_percent),
                "step": found.step_date is not None,
            }
            cases.append({f"shuffled, {name}: {score}": float(value) for score, value in scores.items()})
    return row | pd.DataFrame(cases).mean().to_dict()


def trends() -> pd.DataFrame:
    return pd.DataFrame({name: trend_checks(site.read_years()) for name, site in SITES.items()})


def forest() -> pd.DataFrame:
    """As in R's rmweather, 300 trees learn from the time, the calendar and the weather. All but time is resampled."""
    from sklearn.ensemble import RandomForestRegressor

    rows = {}
    for name, site in SITES.items():
        record, rng = site.read_years(), np.random.default_rng(0)
        start, values, hours = time.process_time(), record.to_series(), record.hours
        ours = trend(record)
        our_seconds = time.process_time() - start

        table = weather_of(record)[ours.names].assign(day=hours.day_of_year, weekday=hours.day_of_week, hour=hours.hour)
        table = table.fillna(table.median()).assign(time=np.arange(len(hours)))[values.notna()]
        inputs, targets, learnt = table.to_numpy(float), values.dropna().to_numpy(), rng.random(len(table)) < 0.8
        start = time.process_time()
        model = RandomForestRegressor(300, max_features="sqrt", min_samples_split=6, random_state=0)
        model.fit(inputs[learnt], targets[learnt])
        forest_seconds = time.process_time() - start
        # Only monthly means are compared, and each has 700 hours, so a few resamples will do.
        draws = [model.predict(np.column_stack([rng.permutation(inputs[:, :-1]), inputs[:, -1]])) for _ in range(3)]
        theirs = pd.Series(np.mean(draws, axis=0)).groupby(table.index.strftime("%Y-%m")).mean()

        both = pd.DataFrame({"ours": ours.months.set_index("month")["normalised"], "theirs": theirs}).dropna()
        years = (pd.to_datetime(both.index) - hours[0]) / YEAR
        rows[name] = {
            "slope": ours.slope_percent,
            "the forest's slope": 100 * np.expm1(theilslopes(np.log(both["theirs"]), years).slope),
            "correlation of the months": both["ours"].corr(both["theirs"]),
            "CPU seconds": our_seconds,
            "the forest's, to fit alone": forest_seconds,
        }
    return pd.DataFrame(rows)


def steps() -> pd.DataFrame:
    """The share of 500 records in which one is found. Months stray by 10% from a line, with a correlation of 0.3."""
    rng, rows = np.random.default_rng(0), {}
    for years in (3, 5, 12):
        months = pd.period_range("2010-01", periods=12 * years, freq="M")
        is_later = np.arange(len(months)) >= 2 * len(months) // 3
        noise = lfilter([0.1 * np.sqrt(1 - 0.3**2)], [1, -0.3], rng.normal(size=(500, 12 + len(months))))[:, 12:]
        rows[f"{years} years"] = {
            f"step of {size:+.0%}": np.mean(
                [bool(find_steps(pd.Series(np.exp(each) * (1 + size * is_later), months))) for each in noise]
            )
            for size in (0, -0.2, -0.3, -0.5)
        }
    return pd.DataFrame(rows)


def scaling() -> pd.DataFrame:
    """From reading a file of 25 months to writing the page. Two stations only warm up the imports."""
    hours, rows = pd.date_range("2021-01-01", "2023-01-31 23:00", freq="h"), {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "network.parquet")
        questions = {
            "trend": partial(trend, covariates="ws"),
            "calendar": partial(effect, since="2023-01-02"),
            "controls": partial(effect, since="2023-01-02", network=file),
            "weather": partial(effect, since="2023-01-02", covariates="ws"),
        }
        for count in (2, 24, 240):
            wind, *own = lfilter([0.2], [1, -0.98], np.random.default_rng(0).standard_normal((1 + count, len(hours))))
            stations = {
                f"S{place}": pd.DataFrame(
                    {"no2": 30 * np.exp(0.15 * noise - 0.4 * wind), "ws": 3 * np.exp(wind / 2)}, hours
                )
                for place, noise in enumerate(own)
            }
            pd.concat(stations, names=["site", "date"]).round(1).reset_index().to_parquet(file)
            for name, ask in questions.items():
                start = time.process_time()
                result = ask(file, station="all", unit="ug/m3")
                result.write(folder)
                rows[name, count] = time.process_time() - start
                assert len(result.stations) == count, result.skipped
    return pd.Series(rows).unstack().drop(columns=2)


def figures() -> pd.DataFrame:
    """Each figure's result, and its place on that result's page."""
    drawn = {
        "trend": (trend(MADRID, station="4"), 0),
        "effect-madrid": (effect(MADRID, *ZONE, station=ZONE_STATION, network=MADRID), 1),
        "effect-network": (effect(MADRID, *ZONE, station="all", network=MADRID), 0),
        "effect-cambridge": (effect(SITES["Cambridge"].read(), "2020-05-12", "2020-08-31"), 0),
    }
    for name, (result, place) in drawn.items():
        Path(__file__).parents[1].joinpath(f"docs/figures/{name}.png").write_bytes(result.report.figures[place].png)
    return pd.DataFrame({"answer": {name: result.sentence for name, (result, _) in drawn.items()}})


if __name__ == "__main__":
    subjects = {each.__name__: each for each in (weather, calendar, controls, trends, forest, steps, scaling, figures)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("subject", choices=subjects)
    print(subjects[parser.parse_args().subject]().to_string(float_format="{:.3g}".format))
