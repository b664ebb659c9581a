"""Made-up stations with known properties, and short ways to train on them."""

import jax
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cgan_jax.air.channel import Channel
from cgan_jax.air.model import Model
from cgan_jax.air.prepare import prepare
from cgan_jax.air.record import Record
from cgan_jax.config import load_config
from cgan_jax.jobs import run_jobs
from cgan_jax.workdir import Workdir

TINY = {"model.width": 16, "train.steps": 20, "train.epochs": 3, "train.runs": 2}
TINY_FLAGS = [f"--config.{name}={value}" for name, value in TINY.items()]


def weather(hours, memory, rng):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(hours))


def hourly(days=730, seed=0, start="2021-01-01", trend=0.0, site=0):
    """Log-normal hours with rush hours, quiet weekends, a winter peak and episodes. Sites of one seed share weather."""
    index = pd.date_range(start, periods=24 * days, freq="h", name="date", unit="s")
    rng, own = np.random.default_rng(seed), np.random.default_rng([seed, site + 1])
    level = (
        0.35 * weather(len(index), 0.985, rng)
        + 0.2 * weather(len(index), 0.8, rng)
        + 0.12 * weather(len(index), 0.7, own)
    )
    level += 0.35 * np.cos((index.hour - 8) * np.pi / 6) + 0.4 * (index.day_of_week < 5)
    level += 0.25 * np.cos(2 * np.pi * index.day_of_year / 365) + trend * np.arange(len(index)) / 8766
    return pd.Series(np.round((30 + 3 * site) * np.exp(level)), index, name="no2")


def channel_of(hours, unit="ug/m3", pollutant="NO2", station=None):
    return Channel(hours, hours.notna(), pollutant, station, unit)


def record_of(*arguments, **facts):
    return Record.of(channel_of(*arguments, **facts))


def trained(folder, hours, overrides=(), config=None, **facts):
    settings = load_config(config).override(TINY | dict(overrides))
    return train(record_of(hours, **facts), settings, folder)


def untrained(record, config, folder=None):
    return Model(config, prepare(record, config.data), folder and Workdir(folder))


def train(record, config, folder):
    run_jobs([model := untrained(record, config, folder)])
    return model


def same_runs(a, b):
    """On a CPU, weights and calibration bit for bit. On a GPU, rounding depends on the batch."""
    pairs = [(x.to_arrays(), y.to_arrays()) for x, y in zip(a, b, strict=True)]
    on_cpu = jax.default_backend() == "cpu"

    def same(name, x, y):
        if name == "history":  # its last column is time, and under jax 0.7 a watched mean's last bit may differ
            return x.shape == y.shape and np.allclose(x[:, :-1], y[:, :-1], rtol=5e-7 if on_cpu else 1e-3, atol=0)
        return np.array_equal(x, y) if on_cpu or x.dtype.kind != "f" else np.allclose(x, y, rtol=1e-2, atol=1e-3)

    return bool(pairs) and all(same(name, x[name], y[name]) for x, y in pairs for name in x)
