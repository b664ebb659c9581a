"""Tables of how each run trained: `epochs.csv` and `rmse.csv`."""

import numpy as np
import pandas as pd

from cgan_jax.evaluation.rmse import class_rmse
from cgan_jax.methods.trained import TrainedRun
from cgan_jax.records.calendar import CLASSES
from cgan_jax.sampling.model import Model
from cgan_jax.threads import in_threads

RMSE_DAYS = 1000  # of each class, from each run
RMSE_COLUMNS = ["run", "season", "day_type", "rmse", "real_rmse"]


def epochs_table(model: Model) -> pd.DataFrame:
    return model.history


def rmse_table(model: Model) -> tuple[pd.DataFrame, float]:
    """The paper's metric by run and class, for a method that follows it; and the share of values that were clipped."""
    days, floor = model.days, model.facts.floors[0]
    labels, profiles = np.repeat(np.unique(days.labels), RMSE_DAYS), days.profiles()
    real = class_rmse(days.values, days.labels, profiles)

    def measure(run: TrainedRun) -> tuple[list[tuple], float]:
        raw = model.sampler(run.index).days(labels, np.random.default_rng(model.config.train.seed + run.index))[0]
        by_class = class_rmse(np.maximum(raw, floor), labels, profiles)
        return [(run.index, *CLASSES[k], value, real[k]) for k, value in by_class.items()], (raw < floor).mean()

    measured = list(in_threads(measure, [run for run in model.healthy if "rmse" in run.figures]))
    table = pd.DataFrame([row for rows, _ in measured for row in rows], columns=RMSE_COLUMNS)
    return table, float(np.mean([clipped for _, clipped in measured] or 0))
