"""What a training on a record adds to the engine's scores, tables and report."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.calendar import CLASSES
from cgan_jax.air.channel import Channel, by_day
from cgan_jax.air.days import Days, scorable
from cgan_jax.air.evaluation.judge import DayJudge
from cgan_jax.air.evaluation.series import hours_of, series_dates, years_in
from cgan_jax.air.evaluation.skill import Members
from cgan_jax.air.model import Model
from cgan_jax.air.summary import credit_line, describe, remarks, shared_lines
from cgan_jax.config import load_config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.judge import MIN_JOINT_SAMPLES, Entrant, Task
from cgan_jax.evaluation.metrics import sample_rmse
from cgan_jax.evaluation.training import SHOWN_SAMPLES, dependence_figure, figure
from cgan_jax.output.tables import number
from cgan_jax.report import Figure, Report, Section, Table
from cgan_jax.threads import in_threads

MEMBERS = 16
RMSE_DAYS = 1000  # of each class, from each run
MAX_NETWORKS = 3  # pollutants whose stations are drawn together, so that the page stays under 5 MB
MIN_SERIES_HOURS = 24 * 14
CAPTIONS = {
    "profiles": "Each class's mean (line), one standard deviation (band) and range (dots), over equally many days.",
    "days": "Six days of each of the commonest classes, picked at random.",
    "distributions": "Quantiles of all hours, and the correlation between the hours of a day.",
    "closest": "Of 2,000 synthetic days, those that come closest to a real one. A copy would lie on top of it.",
    "coverage": "Coverage of the record.",
    "variation": "Means by hour, weekday and month.",
    "years": f"The record beside {MEMBERS} synthetic series over its dates: their median and 5 to 95% range.",
    "month": "One month of each. The lines should look alike, and agree only as far as any covariates explain.",
    "response": "The mean at each level of each covariate, with the series' 5 to 95% range. Covariates vary together, "
    "so a line is not the effect of one alone.",
    "stations": "Four weeks at every station. The two should look alike, and need not match. A gap is white.",
}


def series_scores(model: Model, judge: DayJudge, who: Entrant) -> Iterator[Task]:
    seed = model.config.train.seed + (who.run or 0)
    if judge.chained:
        rng = np.random.default_rng([seed, 1])
        yield from judge.chained_tasks(who, lambda labels, rng: model.draw_joint(labels, rng, who.run)[0], rng)
        return
    span = seed % len(judge.spans)
    dates = judge.spans[span]
    with contextlib.suppress(UserError):  # the report says why a model gives no series
        members = np.stack(list(model.years(dates, MEMBERS, None, seed * len(judge.spans) + span, who.run)))
        first = Days.on(dates, np.moveaxis(members[0], 0, 2), model.calendar)
        yield from judge.series_tasks(who, [first.with_samples(np.moveaxis(each, 0, 2)) for each in members])
        yield from judge.skill_tasks(who, members)


def rmse_table(model: Model) -> pd.DataFrame:
    """The paper's metric by run and class, for a method of whole days."""
    days, rows = model.climatology.channels[0], []
    labels, profiles = np.repeat(np.unique(days.labels), RMSE_DAYS), days.profiles()
    real = pd.Series(sample_rmse(days.values, profiles[days.labels])).groupby(days.labels).mean()
    for run in model.healthy if model.generates_days else ():
        raw = model.sampler(run.index).days(labels, np.random.default_rng(model.config.train.seed + run.index))[0]
        errors = sample_rmse(np.maximum(raw, model.climatology.floors[0]), profiles[labels])
        rows += [(run.index, *CLASSES[k], errors[labels == k].mean(), real[k]) for k in real.index]
    return pd.DataFrame(rows, columns=["run", "season", "day_type", "rmse", "real_rmse"])


def record_report(model: Model, shown: Sequence[int]) -> Report:
    record = model.record
    real = scorable(model.data, record)
    notes = shared_lines({channel.title: remarks(channel) for channel in record.targets})
    if any(channel.origin.synthetic for channel in record.targets):
        notes.append("The example record is itself synthetic. Here, “real” means that record.")
    sections = [_days(model, real, shown), _years(model, series_dates(real), shown), *_papers_metric(model)]
    read = [Table(pd.DataFrame(describe(record.targets[k], model.config.data), columns=["", " "])) for k in shown]
    coverage = [_figure(model, "coverage", place, record.targets[place]) for place in shown]
    sections.append(Section("What was read", [*read, *coverage, credit_line(record.targets)]))
    return Report(record.title, [], sections, notes, reading=record.notes)


def _figure(model: Model, kind: str, place: int, *data: Any) -> Figure:
    """Of one channel. The function of that name in figures.py takes the data."""
    record = model.record
    if len(record.targets) == 1:
        return figure(kind, CAPTIONS[kind], partial(_draw, kind, *data))
    caption = f"{record.targets[place].title}. {CAPTIONS[kind]}"
    return figure(f"{kind}-{record.columns[place]}", caption, partial(_draw, kind, *data))


def _draw(kind: str, *data: Any) -> bytes:
    from cgan_jax.air.evaluation import figures  # Matplotlib is slow to import, and a study does without

    return getattr(figures, kind)(*data)


def _days(model: Model, real: Days, shown: Sequence[int]) -> Section:
    """Each date of the record gets several synthetic days of its class, from all runs pooled."""
    record = model.record
    rows = np.tile(np.arange(len(real)), -(-SHOWN_SAMPLES // len(real)))
    drawn = model.draw(real.labels[rows], np.random.default_rng(0))
    fake = real[rows].with_samples(np.where(np.isnan(real.samples[rows]), np.nan, drawn))
    knows = "seasons and working days, but not one weekday from the next" if model.generates_days else "the calendar"
    parts: list[Any] = [f"The model knows {knows}. The figures pool all runs, and are in sample."]
    for place in shown:
        data = real.channel(place), fake.channel(place).values, record.targets[place].label
        parts += [_figure(model, kind, place, *data) for kind in ("profiles", "days", "distributions", "closest")]
    if len(real.names) > 1 and len(real.complete()) >= MIN_JOINT_SAMPLES:
        names = record.stations if len(record.places) == 1 else list(record.values.columns)
        parts.append(dependence_figure(real.complete().samples, fake.complete().samples, names))
    return Section("Days", parts)


def _years(model: Model, dates: pd.DatetimeIndex, shown: Sequence[int]) -> Section:
    record, run = model.record, model.healthy[0].index

    def of_one_year(year: pd.DatetimeIndex) -> Members:
        return np.stack(list(model.years(year, MEMBERS, None, year[0].year, run)))

    try:
        members = np.concatenate(list(in_threads(of_one_year, years_in(dates))), axis=2)
    except UserError as error:
        return Section("Years", [f"This model gives no continuous series over the record's dates. {error}"])
    parts: list[Any] = [f"The series are those of run {run}. {model.level_in_words(dates[0].year, None)}"]
    for places in [places for places in record.places.values() if len(places) > 1][:MAX_NETWORKS]:
        parts += _network_figures(model, places, dates, members[:, places])
    if record.is_network:
        parts.append(_levels_table(model, dates, members))
    for place in shown:
        data = _series_data(model, record.targets[place], dates, members[:, place])
        parts += [_figure(model, kind, place, *each) for kind, each in data.items()]
    return Section("Years", parts)


def _series_data(
    model: Model, channel: Channel, dates: pd.DatetimeIndex, days: Float[np.ndarray, "members dates 24"]
) -> dict[str, tuple]:
    """For each kind of figure."""
    hours, quantity = channel.to_series().reindex(hours_of(dates)), channel.label
    if hours.count() < MIN_SERIES_HOURS:
        return {}
    members = pd.DataFrame(days.reshape(len(days), -1).T, hours.index)
    measured = members.where(hours.notna(), axis=0)  # with the record's own gaps, so that both are counted alike
    fullest = str(hours.groupby(hours.index.to_period("M")).count().iloc[::-1].idxmax())
    data: dict[str, tuple] = {
        "variation": (by_day(hours), by_day(measured.mean(axis=1)), quantity),
        "years": (hours, measured, model.calendar.labels(dates), quantity),
        "month": (hours.loc[fullest], members[0].loc[fullest], quantity),
    }
    if covariates := model.record.covariates:
        data["response"] = covariates, hours, measured, quantity
    return data


def _network_figures(model: Model, places: Sequence[int], dates: pd.DatetimeIndex, members: Members) -> list[Figure]:
    """Of one pollutant: all its stations side by side, and their mean as a series."""
    channels = [model.record.targets[place] for place in places]
    real = model.record.to_frame().iloc[:, places].reindex(hours_of(dates))
    real.columns = pd.Index([channel.station for channel in channels])

    def as_table(days: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(days.reshape(len(days), -1).T, real.index, real.columns)

    def mean(table: pd.DataFrame) -> pd.Series:
        """Over the stations that were measured in each hour."""
        return table.where(real.notna()).mean(axis=1)

    city = replace(channels[0], values=mean(real), measured=real.notna().any(axis=1))
    of_mean = _series_data(model, city, dates, np.array([by_day(mean(as_table(days))) for days in members]))
    drawn = [("stations", "", (real, as_table(members[0]), city.label))]
    drawn += [(kind, "The mean of the stations. ", of_mean[kind]) for kind in ("variation", "years") if of_mean]
    return [
        figure(f"city-{kind}-{city.column}", lead + CAPTIONS[kind], partial(_draw, kind, *data))
        for kind, lead, data in drawn
    ]


def _levels_table(model: Model, dates: pd.DatetimeIndex, members: Members) -> Table:
    rows = []
    for channel, title, own in zip(model.record.targets, model.titles.values(), members.swapaxes(0, 1), strict=True):
        real = channel.to_series().reindex(hours_of(dates)).to_numpy()
        known = np.isfinite(real)
        row = {"Channel": title, "Measured": f"{known.mean():.0%}"}
        if known.any():
            real, fake = real[known], own.reshape(len(own), -1)[:, known]
            for name, statistic in (("Mean", np.mean), ("99.8th percentile", partial(np.quantile, q=0.998))):
                value = statistic(real)
                low, middle, high = (number(x, value) for x in np.quantile(statistic(fake, axis=1), [0.05, 0.5, 0.95]))
                row |= {f"{name}, real": number(value), f"{name}, synthetic": f"{middle} ({low} to {high})"}
        rows.append(row)
    caption = "The synthetic figures are the series' median and 5 to 95% range, at the hours that were measured."
    return Table(pd.DataFrame(rows).fillna("n/a"), caption)


def _papers_metric(model: Model) -> list[Section]:
    if (rmse := model.stored.read_table("rmse")).empty:
        return []
    by_class = rmse.assign(Class=rmse["season"] + " " + rmse["day_type"])
    overall = rmse.groupby("run")[["rmse", "real_rmse"]].mean().assign(Class="all classes")
    groups = pd.concat([by_class, overall]).groupby("Class", sort=False)
    table = groups["rmse"].agg(Min="min", Median="median", Mean="mean", Deviation="std", Max="max")
    table.insert(0, "Real days", groups["real_rmse"].mean())
    caption = (
        "The paper's RMSE between a day and its class's mean profile, over the runs. Lower is not better, since the "
        "mean itself would score 0. The real days' own value is the right one."
    )
    paper = load_config("configs/no2.py").override({"model.width": model.config.model.width})
    rows = table.map(number, like=rmse["real_rmse"].mean()).reset_index()
    return [Section("The paper's metric", [Table(rows, caption, printed=model.config.model == paper.model)])]
