"""Score trained runs, and write their tables and their report."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.arrays import DIGEST, Arrays
from cgan_jax.errors import UserError, listing
from cgan_jax.evaluation.judge import Entrant, Judge, Task
from cgan_jax.evaluation.metrics import Metric, rank_correlations, sample_rmse
from cgan_jax.evaluation.scores import IDEAL, ROW_KEYS, SCORING, Row, Summary, by_channel, last_epoch
from cgan_jax.evaluation.verdict import MAX_DETAILED, least_real, scores_report
from cgan_jax.method import Method
from cgan_jax.model import ArrayRuns
from cgan_jax.report import Figure, Report, Section, Table

SHOWN_SAMPLES = 1500
OF_THE_RUNS = "Median and range of the runs"
UNLISTED = ("data.source", "data.preferred_station")  # they choose the data when none are given
log = logging.getLogger("cgan_jax")


def write_scores(models: Sequence[ArrayRuns], own: Mapping[str, Metric], anew: bool = False) -> list[pd.DataFrame]:
    """Write each model's tables, and return its scores. Scores that still hold are kept, unless `anew`."""
    log.info("Evaluating")
    tables = []
    baselines: dict[Any, list[Row]] = {}  # models with the same data share them
    for model in models:
        scores = stored = stored_scores(model)
        if anew or own or not _is_whole(stored, model):  # a user's function may have changed since it last scored
            scores = _with_earlier_metrics(_score(model, model.judge(own), baselines), stored, model)
        for name, table in {"epochs": model.history, **model.further_tables()}.items():
            model.stored.write_table(name, table)
        model.stored.write_table("scores", model.rubric.written(scores))
        tables.append(scores)
        model.forget_runs()
    return tables


def stored_scores(model: ArrayRuns) -> pd.DataFrame:
    """The rows of `scores.csv`, or none if it is missing or damaged."""
    with contextlib.suppress(UserError), model.stored.reading("scores.csv") as path:
        return model.rubric.read(path)
    return model.rubric.table([])


def _stages(model: ArrayRuns) -> Iterator[ArrayRuns]:
    """The model at each epoch that is scored. A run that ends as unhealthy is left out at the earlier ones too."""
    healthy = {run.index for run in model.healthy}
    for earlier in map(model.at_epoch, model.kept_epochs):
        earlier.runs = [run for run in earlier.runs if run.index in healthy]
        yield earlier
    yield model


def _entrants(stage: ArrayRuns) -> list[Entrant]:
    """Each healthy run is judged on the fold that it left out."""
    data, train = stage.config.data, stage.config.train
    return [
        Entrant("synthetic", data.judged_fold(train.seed + run.index), run.index, train.epochs) for run in stage.healthy
    ]


def _is_whole(scores: pd.DataFrame, model: ArrayRuns) -> bool:
    """Whether they are today's scores of these very runs. The last baseline's rows come last in the file."""
    entrants, channels = [who for stage in _stages(model) for who in _entrants(stage)], len(model.data.names)
    ours = scores[scores["source"] == "synthetic"]
    found = sorted(map(Entrant._make, ours[list(Entrant._fields)].itertuples(index=False)))
    baselines = scores[scores["source"] != "synthetic"].groupby("source").size()
    rows_of_one = channels * len({each.fold for each in entrants})
    is_complete = found == sorted(entrants * channels) and "copula" in baselines and (baselines == rows_of_one).all()
    return bool(is_complete and (scores["scoring"] == SCORING).all())


def _score(model: ArrayRuns, judge: Judge, baselines: dict[Any, list[Row]]) -> pd.DataFrame:
    terms = model.config.data, model.stored.fingerprint[DIGEST], isinstance(model.method, Method)
    folds = sorted({who.fold for who in _entrants(model)})
    known = [row for fold in folds for row in baselines.get((terms, fold), [])]

    def draw(stage: ArrayRuns, run: int | None, rng: np.random.Generator, wanted: Arrays) -> np.ndarray:
        return stage.draw(wanted.labels, rng, run, wanted.conditions)

    def tasks() -> Iterator[Task]:
        for fold in folds:
            if (terms, fold) not in baselines:
                yield from judge.baseline_tasks(fold)
        for stage in _stages(model):
            for who in _entrants(stage):
                rng = np.random.default_rng(model.config.train.seed + (who.run or 0))
                yield from judge.tasks(who, judge.generated(who.fold, partial(draw, stage, who.run, rng)))
                yield from stage.further_scores(judge, who)

    scores = judge.table(tasks(), known)
    for fold, rows in scores[scores["source"] != "synthetic"].groupby("fold"):
        baselines[terms, fold] = rows.to_dict("records")
    return scores


def _with_earlier_metrics(scores: pd.DataFrame, stored: pd.DataFrame, model: ArrayRuns) -> pd.DataFrame:
    """A user's metrics that were not given again keep their values, as long as the runs are the same."""
    names = [name for name in model.rubric.own_metrics_in(stored) if name not in scores]
    if not names:
        return scores
    columns = [name for name in stored if name.removesuffix(IDEAL) in names]
    earlier = stored.drop_duplicates(ROW_KEYS)[[*ROW_KEYS, *columns]]
    joined = scores.merge(earlier, how="left", on=ROW_KEYS, indicator="-found")
    if (joined.pop("-found") == "both").all():
        return joined
    log.warning("The runs have changed, so scores.csv loses your metrics %s. Give them again.", listing(names))
    return scores


def write_report(model: ArrayRuns) -> None:
    """One page that stands alone, and each of its figures as a file."""
    model.check_healthy()
    for figure in model.report.figures:
        model.stored.write_output(model.stored.path / str(figure.file), figure.png)
    model.stored.write_output(model.stored.report, model.report.page())


def training_report(model: ArrayRuns) -> Report:
    """Of many channels, it draws the one that is least like the real one."""
    model.stored.read_table("scores")  # which refuses a workdir that was not scored
    scores, names = stored_scores(model), model.data.names
    shown = list(range(len(names)))
    if len(names) > MAX_DETAILED:
        channels = {name: Summary(rows, model.rubric) for name, rows in by_channel(last_epoch(scores)).items()}
        shown = [names.index(least_real(channels))]
    of_data = model.data_report(shown)
    of_scores = scores_report(scores, model.rubric, of_data.title, model.titles, model.config.data.folds)
    return replace(
        of_data,
        headline=[*of_scores.headline, *of_data.headline],
        sections=[of_scores.sections[0], *of_data.sections, *of_scores.sections[1:], _training(model, scores)],
        notes=[*of_scores.notes, *of_data.notes, *_epochs_not_kept(model), *model.notes],
    )


def _epochs_not_kept(model: ArrayRuns) -> list[str]:
    lacking = set(filter(model.keeps, range(1, model.config.train.epochs))) - set(model.kept_epochs)
    passed = f"The epochs up to {max(lacking, default=0)} were trained before `train.score_every` was set."
    return [f"{passed} To score them too, train in a new workdir."] if lacking else []


def figure(name: str, caption: str, draw: Any) -> Figure:
    return Figure(draw, caption, f"figures/{name}.png")


def _training(model: ArrayRuns, scores: pd.DataFrame) -> Section:
    from cgan_jax.evaluation import figures  # Matplotlib is slow to import, and a study does without

    epochs = model.history[model.history["run"].isin([run.index for run in model.healthy])]
    curves = partial(figures.curves, {OF_THE_RUNS: epochs}, _real_rmse(model))
    unlisted = {*UNLISTED, *model.unused_settings()}
    settings = [(name, str(value)) for name, value in model.config.flat().items() if value is not None]
    listed = pd.DataFrame([each for each in settings if each[0] not in unlisted], columns=["Setting", "Value"])
    caption = "The method's own figures after each epoch, before calibration. A lower loss is not a better generator."
    scored = figures.over_training({OF_THE_RUNS: scores}, model.rubric.metrics_in(scores), "figures/scores")
    return Section("Training", [*scored, figure("curves", caption, curves), Table(listed)])


def _real_rmse(model: ArrayRuns) -> float:
    """What the `rmse` of `epochs.csv` comes to for a faithful generator, in the units that the runs see."""
    real = model.data.with_samples(model.units.standardised(model.data.samples)).complete()
    return pd.Series(sample_rmse(real.values, real.profiles()[real.labels])).groupby(real.labels).mean().mean()


def samples_report(model: ArrayRuns, shown: Sequence[int]) -> Report:
    """The `data_report` of plain arrays."""
    from cgan_jax.evaluation import figures

    rng = np.random.default_rng(0)
    real = model.data[rng.permutation(len(model.data))[:SHOWN_SAMPLES]]
    fake = model.draw(real.labels, rng, None, real.conditions)
    parts: list[Any] = [f"The data are {model.data.summary}. The figures pool all runs, and are in sample."]
    for place in shown:
        name = real.names[place]
        caption = (
            f"{name.capitalize()}. Above, real samples picked at random, and a synthetic one for the label and "
            "conditions of each. Below, the median and the 5 to 95% range at each position, and all values' quantiles."
        )
        draw = partial(figures.samples, real.samples[:, :, place], fake[:, :, place])
        parts.append(figure(f"samples-{name}" if len(real.names) > 1 else "samples", caption, draw))
    if len(real.names) > 1:
        parts.append(dependence_figure(real.samples, fake, real.names))
    return Report(model.data.title, [], [Section("Samples", parts)])


def dependence_figure(real: np.ndarray, fake: np.ndarray, names: Sequence[str]) -> Figure:
    from cgan_jax.evaluation import figures

    draw = partial(figures.dependence, rank_correlations(real), rank_correlations(fake), names)
    return figure("dependence", "Rank correlations between the channels: of their means, and of their steps.", draw)
