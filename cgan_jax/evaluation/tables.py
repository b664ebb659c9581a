"""Scores and runs as tables of text, and the summary that a terminal shows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import CLASS_NAMES
from cgan_jax.air.channel import Channel
from cgan_jax.air.names import count_of, pretty_unit
from cgan_jax.air.record import Record
from cgan_jax.evaluation.metrics import METRICS, SKILL
from cgan_jax.evaluation.scores import (
    CLASS_ENERGIES,
    by_pollutant,
    has_intervals,
    metrics_in,
    of_arrays,
    own_metrics_in,
    summarise_scores,
)
from cgan_jax.evaluation.series import hours_of
from cgan_jax.evaluation.skill import Members
from cgan_jax.evaluation.verdict import Copies, Verdict, verdict, worded
from cgan_jax.output.tables import number

SOURCES = {"synthetic": "Synthetic", "copula": "Gaussian copula", "resampled": "Days drawn again"}
SKILL_SOURCES = {"synthetic": "Synthetic", "boosted": "Boosted trees", "clock": "Clock alone"}
MAX_DETAILED = 4  # more channels get a row each, and no tables or figures of their own
# One metric for each question, where a table has no room for all.
MAIN_METRICS = ["auc", "spread", "p99", "novelty", "conditioning", "persistence", "augmentation", "dependence", "crps"]

Block: TypeAlias = str | pd.DataFrame  # a sentence, or a table of text


def are_detailed(channels: int, is_network: bool) -> bool:
    """A network's stations get a row each, however few they are."""
    return channels <= MAX_DETAILED and not is_network


def summary(scores: pd.DataFrame, channels: Sequence[Channel] = ()) -> Iterator[Block]:
    """The verdict, and then the scores behind it. `channels` give the titles and units."""
    by_name, titles = by_pollutant(scores), channel_titles(channels)
    if not are_detailed(len(by_name), Record(tuple(channels)).is_network):
        verdicts = [verdict(rows) for rows in by_name.values()]
        yield f"This counts how many of the {len(by_name)} channels are good for each use. {verdicts[0].basis}"
        yield uses_table(verdicts)
        yield channels_table(scores, titles)
        return
    for name, rows in by_name.items():
        headline, *rest = verdict(rows).lines
        title = titles.get(name, name)
        yield headline if title == "value" else f"{title}: {headline}"
        yield from [*rest, ""]
    for name, rows in by_name.items():
        basis = "means over folds of whole weeks, with 95% intervals"
        basis = worded(basis if has_intervals(rows) else "scores on the same weeks, without intervals", of_arrays(rows))
        yield f"{titles.get(name, name)}: {basis}"
        yield scores_table(rows)
        if not (skill := skill_table(rows)).empty:
            yield from ["Given the covariates:", skill]


def channel_titles(channels: Sequence[Channel]) -> dict[str, str]:
    """By their names in the table of scores."""
    names = Record(tuple(channels)).columns
    return {name: f"{each.title} ({pretty_unit(each.unit)})" for name, each in zip(names, channels, strict=True)}


def with_interval(metric: str, mean: float, low: float = math.nan, high: float = math.nan) -> str:
    like = digits_like(metric, mean, high)
    interval = f" ({number(low, like)} to {number(high, like)})" if math.isfinite(low) else ""
    return number(mean, like) + interval


def digits_like(metric: str, mean: float, high: float) -> float:
    """What `number` takes to give three digits of a value with a unit, and three decimals of a ratio or a share."""
    if metric in METRICS and metric not in ("energy", "crps"):
        return max(abs(mean) / 10, 0.1)
    return max(abs(mean), abs(high) if math.isfinite(high) else 0)


def ideal_in_words(ideal: float) -> str:
    return "not stated" if math.isnan(ideal) else {math.inf: "high", -math.inf: "low"}.get(ideal, f"{ideal:g}")


def scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    """From one channel's rows, as are the next three."""
    return _with_ideals(scores, [name for name in metrics_in(scores) if name not in SKILL], SOURCES)


def skill_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Empty without covariates."""
    return _with_ideals(scores, SKILL, SKILL_SOURCES)


def class_energy_table(scores: pd.DataFrame) -> pd.DataFrame:
    table = _by_source(scores, CLASS_ENERGIES, SOURCES)
    return table.rename(index=dict(zip(CLASS_ENERGIES, CLASS_NAMES, strict=True))).rename_axis("Class").reset_index()


def with_meanings(table: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """For a page, where each interval goes under its mean to make room."""
    metrics = metrics_in(scores)
    meanings = [worded(metrics[name].meaning, of_arrays(scores)) for name in table["Metric"]]
    return table.map(lambda cell: cell.replace(" (", "\n(")).assign(Meaning=meanings)


def _by_source(scores: pd.DataFrame, names: list[str], sources: dict[str, str]) -> pd.DataFrame:
    """Without the metrics that do not apply."""
    estimates = summarise_scores(scores).dropna(subset="mean")
    cells = pd.Series({key: with_interval(key[1], *estimate) for key, estimate in estimates.iterrows()}).unstack(0)
    table = cells.reindex(index=names, columns=list(sources)).dropna(subset="synthetic")
    headings = {source: worded(heading, of_arrays(scores)) for source, heading in sources.items()}
    return table.astype(object).fillna("n/a").rename(columns=headings)


def _with_ideals(scores: pd.DataFrame, names: list[str], sources: dict[str, str]) -> pd.DataFrame:
    table, metrics = _by_source(scores, names, sources), metrics_in(scores)
    table.insert(0, "Ideal", [ideal_in_words(metrics[name].ideal) for name in table.index])
    return table.rename_axis("Metric").reset_index()


def channels_table(scores: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """A row for each channel, with the main metrics' means. The first has its interval."""
    ours = scores[scores["source"] == "synthetic"]
    names = [name for name in [*MAIN_METRICS, *own_metrics_in(scores)] if ours[name].notna().any()]
    rows = []
    for channel, own in by_pollutant(ours).items():
        estimates = summarise_scores(own).loc["synthetic"]
        cells = {name: with_interval(name, estimates.loc[name, "mean"]) for name in names}
        cells["auc"] = with_interval("auc", *estimates.loc["auc"])
        copies = f"{Copies.of(own).found:,}" if own["copies"].notna().any() else "n/a"
        rows.append({"Channel": titles.get(channel, channel), **cells, "Copies": copies})
    return pd.DataFrame(rows)


def levels_table(record: Record, dates: pd.DatetimeIndex, members: Members) -> pd.DataFrame:
    """A row for each channel: its measured hours, and the members at those same hours."""
    rows, hours = [], hours_of(dates)
    for channel, own in zip(record.targets, members.swapaxes(0, 1), strict=True):
        real = channel.to_series().reindex(hours).to_numpy()
        known = np.isfinite(real)
        row = {"Channel": f"{channel.title} ({pretty_unit(channel.unit)})", "Measured": f"{known.mean():.0%}"}
        if known.any():
            real, fake = real[known], own.reshape(len(own), -1)[:, known]
            for name, statistic in (("Mean", np.mean), ("99.8th percentile", partial(np.quantile, q=0.998))):
                value = statistic(real)
                low, middle, high = (number(x, value) for x in np.quantile(statistic(fake, axis=1), [0.05, 0.5, 0.95]))
                row |= {f"{name}, real": number(value), f"{name}, synthetic": f"{middle} ({low} to {high})"}
        rows.append(row)
    return pd.DataFrame(rows).fillna("n/a")


def uses_table(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """For each use, the number of channels with each answer."""
    answers = ["Good", "Not shown either way", "Not good"]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for each in verdicts:
        for answer, uses in zip(answers, (each.good_for, each.not_shown, each.not_for), strict=True):
            for use in uses:
                counts[use][answer] += 1
    rows = [[use[0].upper() + use[1:], *(str(found[answer]) for answer in answers)] for use, found in counts.items()]
    return pd.DataFrame(rows, columns=["Use", *answers])


def rmse_table(rmse: pd.DataFrame) -> pd.DataFrame:
    by_class = rmse.assign(Class=rmse["season"] + " " + rmse["day_type"])
    overall = rmse.groupby("run")[["rmse", "real_rmse"]].mean().assign(Class="all classes")
    groups = pd.concat([by_class, overall]).groupby("Class", sort=False)
    table = groups["rmse"].agg(Min="min", Median="median", Mean="mean", Deviation="std", Max="max")
    table.insert(0, "Real days", groups["real_rmse"].mean())
    return table.map(number, like=rmse["real_rmse"].mean()).reset_index()


def last_epoch_table(epochs: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    last = epochs[epochs["epoch"] == epochs["epoch"].max()].drop(columns=["run", "epoch", "seconds"])
    table = last.agg(["min", "median", "mean", "std", "max"]).T.map(number)
    table = table.set_axis(["Min", "Median", "Mean", "Deviation", "Max"], axis=1)
    return table.rename(index=titles).rename_axis("In the last epoch").reset_index()


def computing_time(epochs: pd.DataFrame) -> str:
    # Runs that trained together share each epoch's time, which counts once.
    seconds = epochs.drop_duplicates(["epoch", "seconds"])["seconds"]
    runs, length = count_of(epochs["run"].nunique(), "run"), count_of(epochs["epoch"].max(), "epoch")
    return (
        f"{runs} of {length} trained in {number(seconds.sum())} s, "
        f"without compilation; the median epoch took {number(seconds.median())} s."
    )
