"""`report.html` and `figures/`, from a model and its tables."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.data.anomalies import describe_spikes
from cgan_jax.data.channel import Channel, by_day
from cgan_jax.data.days import Days
from cgan_jax.data.names import pretty_unit
from cgan_jax.data.summary import describe, left_out
from cgan_jax.evaluation import figures, tables
from cgan_jax.evaluation.metrics import rank_correlations, real_rmse
from cgan_jax.evaluation.results import Results
from cgan_jax.evaluation.scores import by_pollutant
from cgan_jax.evaluation.scoring import MIN_JOINT_DAYS
from cgan_jax.evaluation.series import year_statistics
from cgan_jax.evaluation.skill import Members
from cgan_jax.evaluation.verdict import verdict
from cgan_jax.methods.plugins import unused_settings
from cgan_jax.output.drawing import Drawing, being_drawn
from cgan_jax.output.pages import render
from cgan_jax.training.model import TrainedModel

SHOWN_DAYS = 4000
MIN_SERIES_HOURS = 24 * 14
DAY_FIGURES = {
    "profiles": figures.profiles,
    "days": figures.sample_days,
    "distributions": figures.distributions,
    "closest": figures.closest_pairs,
}
# These choose a record when no file or station is given. What was read is listed in their place.
UNLISTED = ("data.source", "data.preferred_station")


class Training(NamedTuple):
    curves: bytes
    time: str
    rmse: pd.DataFrame | None
    last_epoch: pd.DataFrame


def training_part(model: TrainedModel, results: Results) -> Training:
    epochs = results.epochs[results.epochs["run"].isin([run.index for run in model.healthy])]
    unit = pretty_unit(model.record.targets[0].unit)
    titles = model.method.titles
    return Training(
        curves=figures.curves({"Median and range of the runs": epochs}, real_rmse(model.days), unit, titles),
        time=tables.computing_time(results.epochs),
        rmse=tables.rmse_table(results.rmse) if len(results.rmse) else None,
        last_epoch=tables.last_epoch_table(epochs, titles),
    )


def write_report(model: TrainedModel, results: Results) -> None:
    """One page that stands alone, and each of its figures as a file."""
    members = results.ensembles.shown()
    if members is None:
        about_series = f"This model gives no continuous series over the record's dates. {results.ensembles.obstacle}"
    else:
        about_series = model.level_in_words(results.ensembles.dates[0].year, None)
    with being_drawn(_drawings(model, results.ensembles.dates, members)) as images:
        training = training_part(model, results)
        scores = by_pollutant(results.scores)
        pollutants = [
            _facts(model, channel, days, scores[channel.column])
            for channel, days in zip(model.record.targets, model.days_of, strict=True)
        ]
        figures = dict(images) | {"curves": training.curves}

    for name, image in figures.items():
        model.workdir.write_output(model.workdir.figure(name), image)
    unlisted = {*UNLISTED, *unused_settings(model.method)}
    page = render(
        "evaluation/report.html",
        figures,
        title=model.record.title,
        description=model.description,
        pollutants=pollutants,
        first=model.record.targets[0],
        unit=pretty_unit(model.record.targets[0].unit),
        covariates=model.record.covariates is not None,
        covariate_notes=model.record.covariates.notes if model.record.covariates else (),
        folds=results.scores["fold"].nunique(),
        held_out=results.scores["held_out"].all(),
        training=training,
        rejected=[run for run in model.runs if run.diverged],
        clipped=results.clipped,
        about_series=about_series,
        members=0 if members is None else len(members),
        settings=[
            (name, value) for name, value in model.config.flat().items() if value is not None and name not in unlisted
        ],
    )
    model.workdir.write_output(model.workdir.report, page)


def _facts(model: TrainedModel, channel: Channel, days: Days, scores: pd.DataFrame) -> dict[str, Any]:
    """What the page says of one pollutant."""
    return {
        "name": channel.quantity,
        "suffix": _suffix(model, channel),
        "unit": pretty_unit(channel.unit),
        "verdict": verdict(scores),
        "cautions": [*left_out(channel), describe_spikes(channel.to_series())],
        "measured_share": channel.measured.sum() / channel.values.count(),
        "patched_share": (days.measured_hours[days.scorable] < 24).mean(),
        "scores": tables.with_meanings(tables.scores_table(scores)),
        "skill": tables.with_meanings(tables.skill_table(scores)),
        "energies": tables.class_energy_table(scores),
        "read": describe(channel, model.config.data),
    }


def _suffix(model: TrainedModel, channel: Channel) -> str:
    return f"-{channel.column}" if len(model.record.targets) > 1 else ""


def _drawings(
    model: TrainedModel, series_dates: pd.DatetimeIndex, members: Members | None
) -> Iterator[tuple[str, Drawing]]:
    """Each date of the record gets several synthetic days of its class, from all runs pooled."""
    reals = [days[days.scorable] for days in model.days_of]
    dates = pd.DatetimeIndex(np.unique(np.concatenate([real.dates for real in reals])))
    rounds = -(-SHOWN_DAYS // len(dates))
    fakes = model.draw_joint(np.tile(model.calendar.labels(dates), rounds), np.random.default_rng(0))
    measured = np.array([dates.isin(real.dates) for real in reals])

    for place, (channel, real) in enumerate(zip(model.record.targets, reals, strict=True)):
        fake, quantity, suffix = (
            fakes[place, np.tile(measured[place], rounds)],
            channel.label,
            _suffix(model, channel),
        )
        for name, draw in DAY_FIGURES.items():
            yield name + suffix, partial(draw, real, fake, quantity)
        yield "coverage" + suffix, partial(figures.coverage, channel)
        # Series know their weekday and month, so where there are any, their `variation` replaces this one.
        dated = pd.DataFrame(real.values, real.dates), pd.DataFrame(fake, np.tile(real.dates, rounds))
        others: dict[str, Drawing] = {"variation": partial(figures.variation, *dated, quantity)}
        if members is not None:
            others |= _series_drawings(model, channel, series_dates, members[:, place])
        yield from ((name + suffix, drawing) for name, drawing in others.items())

    if len(reals) > 1 and measured.all(0).sum() >= MIN_JOINT_DAYS:
        real_days = np.array([real.values[real.dates.isin(dates[measured.all(0)])] for real in reals])
        fake_days = fakes[:, np.tile(measured.all(0), rounds)]
        names = [channel.quantity for channel in model.record.targets]
        correlations = rank_correlations(real_days), rank_correlations(fake_days)
        yield "dependence", partial(figures.dependence, *correlations, names)


def _series_drawings(
    model: TrainedModel, channel: Channel, dates: pd.DatetimeIndex, days: Float[np.ndarray, "members dates 24"]
) -> dict[str, Drawing]:
    hours, quantity = channel.to_series().loc[dates[0] : dates[-1] + pd.Timedelta(hours=23)], channel.label
    if hours.count() < MIN_SERIES_HOURS:
        return {}
    members = pd.DataFrame(days.reshape(len(days), -1).T, hours.index)
    measured = members.where(hours.notna(), axis=0)  # with the record's own gaps, so that both are counted alike
    labels, threshold = model.calendar.labels(dates), float(by_day(hours).mean(axis=1).quantile(0.75))
    real = year_statistics(hours, labels, threshold)
    fakes = [year_statistics(member, labels, threshold) for _, member in measured.items()]
    fullest = str(hours.groupby(hours.index.to_period("M")).count().iloc[::-1].idxmax())
    drawings: dict[str, Drawing] = {
        "years": partial(figures.years, real, fakes, threshold, quantity),
        "month": partial(figures.month, hours.loc[fullest], members[0].loc[fullest], quantity),
        "variation": partial(figures.variation, by_day(hours), by_day(measured.mean(axis=1)), quantity),
    }
    if covariates := model.record.covariates:
        drawings["response"] = partial(figures.responses, covariates, hours, measured, quantity)
    return drawings
