"""One pollutant's scores as tables of text, for the terminal and the pages alike."""

import math

import pandas as pd

from cgan_jax.data.calendar import CLASS_NAMES
from cgan_jax.evaluation.metrics import METRICS, SKILL
from cgan_jax.evaluation.scores import CLASS_ENERGIES, summarise_scores
from cgan_jax.output.tables import number

SOURCES = {"synthetic": "Synthetic", "copula": "Gaussian copula", "resampled": "Days drawn again"}
SKILL_SOURCES = {"synthetic": "Synthetic", "boosted": "Boosted trees", "clock": "Clock alone"}


def with_interval(metric: str, mean: float, low: float, high: float) -> str:
    """Three digits of a value in the record's unit, and three decimals of a ratio or a share."""
    in_unit = metric.startswith(("energy", "crps"))
    like = max(abs(mean), abs(high) if math.isfinite(high) else 0) if in_unit else max(abs(mean) / 10, 0.1)
    interval = f" ({number(low, like)} to {number(high, like)})" if math.isfinite(low) else ""
    return number(mean, like) + interval


def _by_source(scores: pd.DataFrame, names: list[str], sources: dict[str, str]) -> pd.DataFrame:
    """Without the metrics that do not apply."""
    summary = summarise_scores(scores).dropna(subset="mean")
    cells = pd.Series({key: with_interval(key[1], *estimate) for key, estimate in summary.iterrows()}).unstack(0)
    table = cells.reindex(index=names, columns=list(sources)).dropna(subset="synthetic")
    return table.astype(object).fillna("n/a").rename(columns=sources)


def _with_ideals(table: pd.DataFrame) -> pd.DataFrame:
    table.insert(0, "Ideal", [f"{METRICS[name].ideal:g}" for name in table.index])
    return table.rename_axis("Metric").reset_index()


def scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    return _with_ideals(_by_source(scores, [name for name in METRICS if name not in SKILL], SOURCES))


def skill_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Empty without covariates."""
    return _with_ideals(_by_source(scores, SKILL, SKILL_SOURCES))


def with_meanings(table: pd.DataFrame) -> pd.DataFrame:
    """For a page, where each interval goes under its mean to make room."""
    return table.map(lambda cell: cell.replace(" (", "\n(")).assign(
        Meaning=[METRICS[name].meaning for name in table["Metric"]]
    )


def class_energy_table(scores: pd.DataFrame) -> pd.DataFrame:
    table = _by_source(scores, CLASS_ENERGIES, SOURCES)
    return table.rename(index=dict(zip(CLASS_ENERGIES, CLASS_NAMES, strict=True))).rename_axis("Class").reset_index()
