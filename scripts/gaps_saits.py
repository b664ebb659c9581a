"""PyPOTS' SAITS on the AQI-36 benchmark, for a few minutes of one core. It needs pypots, and not cgan-jax.

    python scripts/gaps_saits.py pm25_missing.txt pm25_ground.txt [SECONDS]

Like `fill` in gaps.py, it learns from every value that is not hidden. Its size was set for the time, and not tuned.
"""

import sys
import time

import numpy as np
import pandas as pd
import torch
from pypots.imputation import SAITS

MONTHS = (3, 6, 9, 12)
WINDOW, STRIDE = 36, 4  # hours


def main(given_path: str, truth_path: str, seconds: str = "180") -> None:
    missing, truth = (pd.read_csv(path, index_col=0, parse_dates=True) for path in (given_path, truth_path))
    truth = truth.fillna(missing)
    hidden = (missing.isna() & truth.notna()).to_numpy() & truth.index.month.isin(MONTHS)[:, None]
    given = truth.mask(hidden).to_numpy(np.float32)
    centre, scale = np.nanmean(given, axis=0), np.nanstd(given, axis=0)
    starts = np.r_[np.arange(0, len(given) - WINDOW, STRIDE), len(given) - WINDOW]
    hours = starts[:, None] + np.arange(WINDOW)
    windows = {"X": ((given - centre) / scale)[hours]}

    torch.set_num_threads(1)
    torch.manual_seed(0)
    sizes = {"n_layers": 2, "d_model": 64, "n_heads": 4, "d_k": 16, "d_v": 16, "d_ffn": 128}
    model = SAITS(WINDOW, given.shape[1], **sizes, epochs=1, device="cpu", verbose=False)
    began, epochs = time.process_time(), 0
    while time.process_time() - began < float(seconds):
        model.fit(windows)
        epochs += 1

    totals = np.zeros(given.shape)
    np.add.at(totals, hours, model.impute(windows))
    filled = centre + scale * totals / np.bincount(hours.ravel())[:, None]
    error = np.abs(filled - truth.to_numpy())[hidden].mean()
    print(f"{hidden.sum():,} values: MAE {error:.2f} after {epochs} epochs, {time.process_time() - began:.0f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
