"""PyPOTS' SAITS on the AQI-36 benchmark, on one core. It needs pypots, and not cgan-jax.

    python scripts/gaps_saits.py pm25_missing.txt pm25_ground.txt [--tune] [--width=64 ...]

Like `fill` in gaps.py, it learns from every value that is not hidden. With --tune, the gaps of the other eight months
are hidden too, and only they are scored. The defaults were chosen in that way, with a third of the epochs or fewer.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pypots.imputation import SAITS

TEST_MONTHS = (3, 6, 9, 12)
WINDOWS_AN_EPOCH = 2048
HEADS = 4


class OutageSAITS(SAITS):
    """PyPOTS trains on scattered missing values, but real ones come in runs. This hides real runs instead."""

    patterns: torch.Tensor  # [windows, hours, stations], 1 where measured

    def _assemble_input_for_training(self, data: list) -> dict:
        batch = super()._assemble_input_for_training(data)
        measured = batch["missing_mask"] + batch["indicating_mask"]
        shown = measured * self.patterns[torch.randint(len(self.patterns), (len(measured),))]
        return batch | {"X": batch["X_ori"] * shown, "missing_mask": shown, "indicating_mask": measured - shown}


def impute(given: np.ndarray, outages: np.ndarray, args: argparse.Namespace) -> np.ndarray:
    """Train on `given`, [hours, stations], and average the estimates of all the windows that hold each hour."""
    roots = given ** (1 / args.root)
    centre, scale = np.nanmean(roots, axis=0), np.nanstd(roots, axis=0)
    hours = np.arange(len(given) - args.window + 1)[:, None] + np.arange(args.window)
    windows = ((roots - centre) / scale)[hours]

    model = (OutageSAITS if args.masks == "outages" else SAITS)(
        n_steps=args.window,
        n_features=given.shape[1],
        n_layers=args.layers,
        d_model=args.width,
        n_heads=HEADS,
        d_k=args.width // HEADS,
        d_v=args.width // HEADS,
        d_ffn=2 * args.width,
        ORT_weight=args.reconstruction,
        epochs=1,
        device="cpu",
        verbose=False,
    )
    model.patterns = torch.tensor(~outages).float().unfold(0, args.window, 1).transpose(1, 2)
    rng = np.random.default_rng(0)
    for epoch in range(args.epochs):
        model.optimizer.torch_optimizer.param_groups[0]["lr"] = args.rate * (1 - epoch / args.epochs)
        model.fit({"X": rng.choice(windows, WINDOWS_AN_EPOCH, replace=False)})

    totals = np.zeros(given.shape)
    np.add.at(totals, hours, model.impute({"X": windows}))
    means = totals / np.bincount(hours.ravel())[:, None]
    return np.maximum(centre + scale * means, 0) ** args.root


def main(args: argparse.Namespace) -> None:
    missing, truth = (pd.read_csv(path, index_col=0, parse_dates=True) for path in (args.given, args.truth))
    truth = truth.fillna(missing)
    is_test = truth.index.month.isin(TEST_MONTHS)
    gaps = (missing.isna() & truth.notna()).to_numpy()
    scored = gaps & (~is_test if args.tune else is_test)[:, None]
    given = missing if args.tune else truth.mask(scored)

    torch.set_num_threads(1)
    torch.manual_seed(0)
    estimates = {
        "straight lines": given.interpolate(limit_direction="both").to_numpy(),
        "SAITS": impute(given.to_numpy(np.float32), missing[~is_test].isna().to_numpy(), args),
    }
    for name, filled in estimates.items():
        print(f"MAE of {name}: {np.abs(filled - truth.to_numpy())[scored].mean():.2f}")
    print(f"{scored.sum():,} values, {time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("given", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--masks", choices=["scattered", "outages"], default="outages", help="what training hides")
    parser.add_argument("--root", type=int, default=2, help="1 leaves the values as they are")
    parser.add_argument("--window", type=int, default=12, help="hours")
    parser.add_argument("--layers", type=int, default=1)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--rate", type=float, default=0.003, help="the learning rate, which falls to zero")
    parser.add_argument("--reconstruction", type=float, default=1, help="the weight of the values that are shown")
    parser.add_argument("--epochs", type=int, default=90, help=f"of {WINDOWS_AN_EPOCH} windows")
    main(parser.parse_args())
