"""`report.html` and `figures/`, from a model and its tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.anomalies import describe_spikes
from cgan_jax.air.channel import Channel, by_day
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.record import Record
from cgan_jax.air.summary import describe, left_out
from cgan_jax.evaluation import figures, tables
from cgan_jax.evaluation.metrics import rank_correlations, real_rmse
from cgan_jax.evaluation.results import Ensembles, Results
from cgan_jax.evaluation.scores import by_pollutant
from cgan_jax.evaluation.scoring import MIN_JOINT_DAYS, channel_names
from cgan_jax.evaluation.series import hours_of
from cgan_jax.evaluation.skill import Members
from cgan_jax.evaluation.verdict import verdict
from cgan_jax.methods.plugins import unused_settings
from cgan_jax.output.pages import render
from cgan_jax.training.arrays import ArrayModel
from cgan_jax.training.model import TrainedModel
from cgan_jax.training.runs import StoredRuns

SHOWN_DAYS = 1500
MAX_NETWORKS = 3  # pollutants whose stations are drawn together, so that the page stays under 5 MB
MIN_SERIES_HOURS = 24 * 14
DAY_FIGURES = {
    "profiles": figures.profiles,
    "days": figures.sample_days,
    "distributions": figures.distributions,
    "closest": figures.closest_pairs,
}
# These choose a record when no file or station is given. What was read is listed in their place.
UNLISTED = ("data.source", "data.preferred_station")

Facts = dict[str, Any]  # for a template
Drawing = Callable[[], bytes]


def write_report(model: TrainedModel | ArrayModel, results: Results) -> None:
    """One page that stands alone, and each of its figures as a file. Of many channels it shows the worst in full."""
    if isinstance(model, ArrayModel):
        _write_of_arrays(model, results)
    else:
        assert results.ensembles
        _write_of_record(model, results, results.ensembles)


def _write_of_arrays(model: ArrayModel, results: Results) -> None:
    data, scores, rng = model.data, by_pollutant(results.scores), np.random.default_rng(0)
    names, rows = channel_names(data.samples.shape[2]), rng.permutation(len(data))[:SHOWN_DAYS]
    real, fake = (np.moveaxis(samples, 2, 0) for samples in (data.samples[rows], model.draw_like(rows, rng)))
    images, channels = {}, []
    for place in _shown(results.scores, names):
        suffix, own = _suffix(names, place), scores[names[place]]
        images["samples" + suffix] = figures.array_samples(real[place], fake[place])
        table = tables.with_meanings(tables.scores_table(own), own)
        words = {"verdict": verdict(own), "cautions": data.notes, "neighbours": 0}
        channels.append({"name": names[place], "suffix": suffix, "scores": table} | words)
    if len(names) > 1:
        images["dependence"] = figures.dependence(rank_correlations(real), rank_correlations(fake), names)
    unlisted = [name for name in model.config.flat() if name.startswith("data.") and name != "data.folds"]
    facts = {"title": data.title, "about": data.summary, "pollutants": channels}
    _write(model, "arrays.html", images.items(), facts | _of_any_model(model, results, {}, None, unlisted))


def _write_of_record(model: TrainedModel, results: Results, ensembles: Ensembles) -> None:
    record, scores = model.record, by_pollutant(results.scores)
    shown = _shown(results.scores, record.columns, record.is_network)
    images = [(name, draw()) for name, draw in dict(_drawings(model, shown, ensembles)).items()]
    members = ensembles.shown
    if members is None:
        about_series = f"This model gives no continuous series over the record's dates. {ensembles.obstacle}"
    else:
        about_series = model.level_in_words(ensembles.dates[0].year, None)
    # The methods watch the paper's metric on the first target.
    paper = real_rmse(model.days_of[0]), pretty_unit(record.targets[0].unit)
    others = [channel for place, channel in enumerate(record.targets) if place not in shown]
    facts = {
        "title": record.title,
        "description": model.description,
        "pollutants": [_facts(model, place, scores[record.columns[place]]) for place in shown],
        "other_channels": [(each.title, describe(each, model.config.data), _cautions(each)) for each in others],
        "is_example": any(channel.origin.synthetic for channel in record.targets),
        "covariates": record.covariates is not None,
        "covariate_notes": record.covariates.notes if record.covariates else (),
        "clipped": results.clipped,
        "about_series": about_series,
        "members": 0 if members is None else len(members),
        "network": _network_facts(record, ensembles.dates, members) if record.is_network else None,
    }
    facts |= _of_any_model(model, results, tables.channel_titles(record.targets), paper, UNLISTED, record.is_network)
    _write(model, "report.html", images, facts)


def _shown(scores: pd.DataFrame, names: Sequence[str], is_network: bool = False) -> list[int]:
    """The places of the channels that get tables and figures of their own."""
    if tables.are_detailed(len(names), is_network):
        return list(range(len(names)))
    aucs = scores[scores["source"] == "synthetic"].groupby("pollutant")["auc"].mean()
    return [int(aucs[list(names)].fillna(0).argmax())]


def _of_any_model(
    model: StoredRuns,
    results: Results,
    titles: Mapping[str, str],
    paper: tuple[float, str] | None,
    unlisted: Iterable[str],
    is_network: bool = False,
) -> Facts:
    """What verdict.html and training.html need."""
    scores, by_channel = results.scores, by_pollutant(results.scores)
    epochs = results.epochs[results.epochs["run"].isin([run.index for run in model.healthy])]
    overview = None
    if not tables.are_detailed(len(by_channel), is_network):
        uses = tables.uses_table([verdict(rows) for rows in by_channel.values()])
        overview = {"uses": uses, "channels": tables.channels_table(scores, titles)}
    unlisted = {*unlisted, *unused_settings(model.method)}
    settings = model.config.flat().items()
    return {
        "several": len(by_channel) > 1,
        "overview": overview,
        "rejected": [run for run in model.runs if run.diverged],
        "folds": scores["fold"].nunique(),
        "held_out": scores["held_out"].all(),
        "training": {
            "curves": figures.curves({"Median and range of the runs": epochs}, model.method.titles, paper),
            "time": tables.computing_time(results.epochs),
            "last_epoch": tables.last_epoch_table(epochs, model.method.titles),
            "rmse": tables.rmse_table(results.rmse) if len(results.rmse) else None,
            "unit": paper and paper[1],
        },
        "settings": [(name, value) for name, value in settings if value is not None and name not in unlisted],
    }


def _write(model: StoredRuns, template: str, drawn: Iterable[tuple[str, bytes]], facts: Facts) -> None:
    images = dict(drawn) | {"curves": facts["training"]["curves"]}
    for name, image in images.items():
        model.workdir.write_output(model.workdir.figure(name), image)
    model.workdir.write_output(model.workdir.report, render(f"evaluation/{template}", images, **facts))


def _facts(model: TrainedModel, place: int, scores: pd.DataFrame) -> Facts:
    """What the page says of one of a record's targets."""
    channel, days = model.record.targets[place], model.days_of[place]
    return {
        "name": model.record.values.columns[place],
        "suffix": _suffix(model.record.columns, place),
        "unit": pretty_unit(channel.unit),
        "verdict": verdict(scores),
        "cautions": _cautions(channel),
        "neighbours": len(channel.origin.neighbours),
        "measured_share": channel.measured.sum() / channel.values.count(),
        "patched_share": (days.measured_hours[days.scorable] < 24).mean(),
        "scores": tables.with_meanings(tables.scores_table(scores), scores),
        "skill": tables.with_meanings(tables.skill_table(scores), scores),
        "energies": tables.class_energy_table(scores),
        "read": describe(channel, model.config.data),
    }


def _network_facts(record: Record, dates: pd.DatetimeIndex, members: Members | None) -> Facts:
    """What the page says of the stations together."""
    return {
        "pollutants": [(name, f"-{record.targets[place].column}") for name, (place, *_) in _networks(record).items()],
        "stations": None if members is None else tables.levels_table(record, dates, members),
        "left_out": [note for note in record.notes if note.startswith("Left out")],
    }


def _networks(record: Record) -> dict[str, list[int]]:
    """The first few pollutants that have several stations."""
    return dict([(name, places) for name, places in record.places.items() if len(places) > 1][:MAX_NETWORKS])


def _cautions(channel: Channel) -> list[str]:
    return [caution for caution in (*left_out(channel), describe_spikes(channel.to_series())) if caution]


def _suffix(names: Sequence[str], place: int) -> str:
    """Ends the names of a channel's figures."""
    return f"-{names[place]}" if len(names) > 1 else ""


def _drawings(model: TrainedModel, shown: Sequence[int], ensembles: Ensembles) -> Iterator[tuple[str, Drawing]]:
    """Each date of the record gets several synthetic days of its class, from all runs pooled."""
    record = model.record
    reals = [days[days.scorable] for days in model.days_of]
    dates = pd.DatetimeIndex(np.unique(np.concatenate([real.dates for real in reals])))
    rounds = -(-SHOWN_DAYS // len(dates))
    fakes = model.draw_joint(np.tile(model.calendar.labels(dates), rounds), np.random.default_rng(0))
    measured = np.array([dates.isin(real.dates) for real in reals])
    own_fakes = {place: fakes[place, np.tile(measured[place], rounds)] for place in shown}

    for place in shown:
        channel, suffix = record.targets[place], _suffix(record.columns, place)
        for name, draw in DAY_FIGURES.items():
            yield name + suffix, partial(draw, reals[place], own_fakes[place], channel.label)
        yield "coverage" + suffix, partial(figures.coverage, channel)

    if len(reals) > 1 and measured.all(0).sum() >= MIN_JOINT_DAYS:
        real_days = np.array([real.values[real.dates.isin(dates[measured.all(0)])] for real in reals])
        fake_days = fakes[:, np.tile(measured.all(0), rounds)]
        names = record.stations if len(record.places) == 1 else list(record.values.columns)
        correlations = rank_correlations(real_days), rank_correlations(fake_days)
        yield "dependence", partial(figures.dependence, *correlations, names)

    members = ensembles.shown
    for place in shown:
        channel, real = record.targets[place], reals[place]
        # Series know their weekday and month, so where there are any, their `variation` replaces this one.
        dated = pd.DataFrame(real.values, real.dates), pd.DataFrame(own_fakes[place], np.tile(real.dates, rounds))
        drawings: dict[str, Drawing] = {"variation": partial(figures.variation, *dated, channel.label)}
        if members is not None:
            drawings |= _series_drawings(model, channel, ensembles.dates, members[:, place])
        yield from ((name + _suffix(record.columns, place), drawing) for name, drawing in drawings.items())

    if members is not None:
        for places in _networks(record).values():
            yield from _network_drawings(model, places, ensembles.dates, members[:, places]).items()


def _network_drawings(
    model: TrainedModel, places: Sequence[int], dates: pd.DatetimeIndex, members: Members
) -> dict[str, Drawing]:
    """Of one pollutant: the mean of its stations as a series, and all of them side by side."""
    channels = [model.record.targets[place] for place in places]
    real = model.record.to_frame().iloc[:, places].reindex(hours_of(dates))
    real.columns = pd.Index([channel.station for channel in channels])

    def as_table(days: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(days.reshape(len(days), -1).T, real.index, real.columns)

    def mean(table: pd.DataFrame) -> pd.Series:
        """Over the stations that were measured in each hour."""
        return table.where(real.notna()).mean(axis=1)

    city = replace(channels[0], values=mean(real), measured=real.notna().any(axis=1))
    means = np.array([by_day(mean(as_table(days))) for days in members])
    drawings = _series_drawings(model, city, dates, means)
    drawings = {name: drawings[name] for name in ("variation", "years") if name in drawings}
    drawings["stations"] = partial(figures.stations, real, as_table(members[0]), city.label)
    return {f"city-{name}-{city.column}": drawing for name, drawing in drawings.items()}


def _series_drawings(
    model: TrainedModel, channel: Channel, dates: pd.DatetimeIndex, days: Float[np.ndarray, "members dates 24"]
) -> dict[str, Drawing]:
    hours, quantity = channel.to_series().loc[dates[0] : dates[-1] + pd.Timedelta(hours=23)], channel.label
    if hours.count() < MIN_SERIES_HOURS:
        return {}
    members = pd.DataFrame(days.reshape(len(days), -1).T, hours.index)
    measured = members.where(hours.notna(), axis=0)  # with the record's own gaps, so that both are counted alike
    fullest = str(hours.groupby(hours.index.to_period("M")).count().iloc[::-1].idxmax())
    drawings: dict[str, Drawing] = {
        "years": partial(figures.years, hours, measured, model.calendar.labels(dates), quantity),
        "month": partial(figures.month, hours.loc[fullest], members[0].loc[fullest], quantity),
        "variation": partial(figures.variation, by_day(hours), by_day(measured.mean(axis=1)), quantity),
    }
    if covariates := model.record.covariates:
        drawings["response"] = partial(figures.responses, covariates, hours, measured, quantity)
    return drawings
