"""The report's part on training."""

from typing import NamedTuple

import pandas as pd

from cgan_jax.data.names import pretty_unit
from cgan_jax.evaluation.metrics import real_rmse
from cgan_jax.evaluation.results import Results
from cgan_jax.report import run_figures, run_tables
from cgan_jax.training.model import Model


class Training(NamedTuple):
    curves: bytes
    time: str
    rmse: pd.DataFrame | None
    last_epoch: pd.DataFrame


def training_part(model: Model, results: Results) -> Training:
    epochs = results.epochs[results.epochs["run"].isin([run.index for run in model.healthy])]
    unit = pretty_unit(model.record.targets[0].unit)
    titles = model.method.titles
    return Training(
        curves=run_figures.curves({"Median and range of the runs": epochs}, real_rmse(model.days), unit, titles),
        time=run_tables.computing_time(results.epochs),
        rmse=run_tables.rmse_table(results.rmse) if len(results.rmse) else None,
        last_epoch=run_tables.last_epoch_table(epochs, titles),
    )
