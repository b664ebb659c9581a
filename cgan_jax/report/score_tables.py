"""Scores as tables of text, for the terminal and the pages alike."""

import math

import pandas as pd

from cgan_jax.evaluation.metrics import METRICS
from cgan_jax.evaluation.scores import CLASS_ENERGIES, summarise_scores
from cgan_jax.records.calendar import CLASS_NAMES
from cgan_jax.report.numbers import number

SOURCES = {"synthetic": "Synthetic", "copula": "Gaussian copula", "resampled": "Days drawn again"}


def _with_margin(row: pd.Series) -> str:
    like = max(abs(row["mean"]), row["margin"]) if math.isfinite(row["margin"]) else row["mean"]
    like = like if row.name[1].startswith("energy") else max(like, 0.1)
    return number(row["mean"], like) + (f" ± {number(row['margin'], like)}" if math.isfinite(row["margin"]) else "")


def _by_source(scores: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    cells = summarise_scores(scores).apply(_with_margin, axis=1).unstack("source")
    return cells.reindex(index=names, columns=list(SOURCES)).fillna("n/a").rename(columns=SOURCES)


def scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    table = _by_source(scores, list(METRICS))
    table.insert(0, "Ideal", [f"{metric.ideal:g}" for metric in METRICS.values()])
    return table.rename_axis("Metric").reset_index()


def class_energy_table(scores: pd.DataFrame) -> pd.DataFrame:
    return _by_source(scores, CLASS_ENERGIES).set_axis(CLASS_NAMES).rename_axis("Class").reset_index()
