"""`report.html` and `figures/`, from a model and its tables."""

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.results import Results
from cgan_jax.evaluation.verdict import verdict
from cgan_jax.evaluation.years import year_statistics
from cgan_jax.records.names import pretty_unit
from cgan_jax.records.record import by_day
from cgan_jax.records.summary import describe
from cgan_jax.report import day_figures, score_tables, series_figures
from cgan_jax.report.style import render
from cgan_jax.report.training import training_part
from cgan_jax.sampling.model import Model
from cgan_jax.storage.files import write_file

MEMBERS = 20
MAX_SERIES_DAYS = 3653  # the latest ten years


def write_report(model: Model, results: Results) -> None:
    record, unit = model.record, pretty_unit(model.record.unit)
    quantity = f"{record.pollutant} ({unit})"
    real = model.days[model.days.scorable]
    fake = model.draw(np.tile(real.labels, -(-4000 // len(real))), np.random.default_rng(0))
    training = training_part(model, results)
    figures = {
        "profiles": day_figures.profiles(real, fake, quantity),
        "days": day_figures.sample_days(real, fake, quantity),
        "distributions": day_figures.distributions(real, fake, quantity),
        "closest": day_figures.closest_pairs(real, fake, quantity),
        "curves": training.curves,
        "coverage": series_figures.coverage(record),
    }
    dated = pd.DataFrame(fake, np.resize(real.dates, len(fake)))
    try:
        series, dated, about_series = _series_figures(model, quantity)
        figures |= series
    except UserError as error:
        about_series = f"This model gives no continuous series over the record's dates. {error}"
    measured = pd.DataFrame(real.values, real.dates)
    figures["variation"] = day_figures.variation(measured, dated[dated.index.isin(real.dates)], quantity)

    for name, image in figures.items():
        write_file(model.workdir.figure(name), image)
    page = render(
        "report.html",
        figures,
        record=record,
        unit=unit,
        measured_share=record.measured.sum() / record.values.count(),
        patched_share=(real.measured_hours < 24).mean(),
        verdict=verdict(results.scores),
        scores=score_tables.scores_table(results.scores).assign(
            Meaning=[metric.meaning for metric in METRICS.values()]
        ),
        folds=results.scores["fold"].nunique(),
        energies=score_tables.class_energy_table(results.scores),
        training=training,
        diverged=[run.index for run in model.runs if run.diverged],
        clipped=results.clipped,
        about_series=about_series,
        members=MEMBERS,
        read=describe(record, model.config.data),
        settings=[(name, value) for name, value in model.config.flat().items() if value is not None],
    )
    write_file(model.workdir.report, page)


def _series_figures(model: Model, quantity: str) -> tuple[dict[str, bytes], pd.DataFrame, str]:
    """The figures, the members' days by date, and their level in words."""
    hours = model.record.to_series().dropna()
    dates = pd.date_range(hours.index[0].normalize(), hours.index[-1], unit="s")[-MAX_SERIES_DAYS:]
    hours = model.record.to_series().loc[dates[0] : dates[-1] + pd.Timedelta(hours=23)]
    # Members get the record's own gaps, so that both are counted alike.
    members = [pd.Series(days.ravel(), hours.index) for days in model.series(dates, MEMBERS, None, 0, None)]
    labels, threshold = model.calendar.labels(dates), float(by_day(hours).mean(axis=1).quantile(0.75))
    real, *fakes = (year_statistics(each.where(hours.notna()), labels, threshold) for each in (hours, *members))
    fullest = str(hours.groupby(hours.index.to_period("M")).count().iloc[::-1].idxmax())
    figures = {
        "years": series_figures.years(real, fakes, threshold, quantity),
        "month": series_figures.month(hours.loc[fullest], members[0].loc[fullest], quantity),
    }
    level = model.level_in_words(dates[0].year, None)
    return figures, pd.concat([by_day(member) for member in members]), level
