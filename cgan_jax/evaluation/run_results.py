"""Tables of how each run trained: `epochs.csv` and `rmse.csv`."""

import numpy as np
import pandas as pd

from cgan_jax.evaluation.rmse import class_rmse
from cgan_jax.records.calendar import CLASSES
from cgan_jax.sampling.model import Model

RMSE_DAYS = 1000  # of each class, from each run


def epochs_table(model: Model) -> pd.DataFrame:
    return model.history


def rmse_table(model: Model) -> tuple[pd.DataFrame, float]:
    days, floor, rows, clipped = model.days, model.record.floor, [], []
    labels, profiles = np.repeat(np.unique(days.labels), RMSE_DAYS), days.profiles()
    real = class_rmse(days.values, days.labels, profiles)
    for run in model.healthy:
        raw = model.sampler(run.index).days(labels, np.random.default_rng(model.config.train.seed + run.index))[0]
        clipped.append((raw < floor).mean())
        for label, value in class_rmse(np.maximum(raw, floor), labels, profiles).items():
            rows.append((run.index, *CLASSES[label], value, real[label]))
    return pd.DataFrame(rows, columns=["run", "season", "day_type", "rmse", "real_rmse"]), float(np.mean(clipped or 0))
