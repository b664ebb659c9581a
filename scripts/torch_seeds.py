"""The paper's model for 100 epochs, in JAX and in PyTorch. Usage: python scripts/torch_seeds.py [FOLDER]."""

import sys

import numpy as np
import pandas as pd
import torch
from cgan_jax.pipeline import train
from cgan_jax.training.jobs import as_record, prepare

from cgan_jax.air.calendar import CLASS_NAMES
from cgan_jax.air.days import one_hot, training_rows
from cgan_jax.benchmark.pytorch import BatchedRuns
from cgan_jax.config import load_config
from cgan_jax.evaluation.metrics import class_rmse


def main(folder: str) -> None:
    config = load_config("configs/no2.py").override({"train.epochs": 100})
    model = train(prepare(as_record(None, config), config), config, folder)
    days, labels = model.days, np.repeat(np.arange(8), 1000)
    in_jax = [model.sampler(run.index).days(labels, np.random.default_rng(run.index))[0] for run in model.runs]

    torch.manual_seed(0)
    torch.set_num_threads(1)  # products this small gain little from more
    torch.set_flush_denormal(True)
    rows = np.array([training_rows(days, config.data, seed) for seed in range(10)])
    real = days.values[rows].astype(np.float32)
    mean, deviation = real.mean((1, 2), keepdims=True), real.std((1, 2), keepdims=True)
    runs = BatchedRuns(config, (real - mean) / deviation, one_hot(days.labels[rows]), "cpu")
    for _ in range(config.train.epochs):
        runs.epoch()
    inputs = torch.cat([2 * torch.rand(10, len(labels), 64) - 1, torch.tensor(one_hot(labels)).expand(10, -1, -1)], 2)
    in_torch = runs.generator.forward(inputs)[-1].numpy() * deviation + mean

    table = pd.DataFrame({"Real days": class_rmse(days.values, days.labels, days.profiles())}).round(1)
    for name, samples in (("JAX", in_jax), ("PyTorch", in_torch)):
        rmse = pd.DataFrame([class_rmse(np.maximum(fake, 0), labels, days.profiles()) for fake in samples])
        table[name] = rmse.mean().map("{:.1f}".format) + " ± " + rmse.std().map("{:.1f}".format)
    print(table.set_axis(CLASS_NAMES).to_string())


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "runs/torch-seeds")
