"""What runs in each contender's own process. Libraries are imported there, so that start-up can be timed."""

import itertools
import os
import re
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cgan_jax.arrays import Arrays
from cgan_jax.config import Config


class Setup(NamedTuple):
    contender: str
    config: Config
    data: Arrays
    seeds: range
    threads: int
    device: str  # PyTorch's


class Ready(NamedTuple):
    epoch: Callable[[], object]  # returns once the device has finished
    multiply: Callable[[int], Callable[[], object]]  # sets up a square product of a size
    peak_bytes: Callable[[], int]  # of the memory in which it trains: a GPU's own, or else the host's
    facts: dict[str, Any]


def _jax(setup: Setup) -> Ready:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the card
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # compilation is timed too
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES", "0"):
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[0]  # one card, as PyTorch has
    import jax

    from cgan_jax.batches import runs_on
    from cgan_jax.devices import devices, local_chunk
    from cgan_jax.plugins import build_method
    from cgan_jax.train import Placement, Program, Trainer

    size, settings = local_chunk(len(setup.seeds)), setup.config.train
    program = Program(build_method(setup.config, *setup.data.samples.shape[1:]), settings.steps, settings.batch_size)
    start, trainers = time.perf_counter(), []
    for first in setup.seeds[::size]:
        runs = runs_on(setup.data, setup.config, setup.seeds[first : first + size])
        trainers.append(Trainer(program, Placement.of(size), runs))

    def multiply(size: int) -> Callable[[], object]:
        matrix = jax.numpy.ones((size, size))
        return lambda: jax.numpy.dot(matrix, matrix, precision="highest").block_until_ready()

    device = devices()[0]
    facts = {"compile_seconds": time.perf_counter() - start, "platform": device.platform, "device": device.device_kind}
    numbers = itertools.count(1)

    def epoch() -> object:
        number = next(numbers)
        return [trainer.epoch(number) for trainer in trainers]

    def peak_bytes() -> int:
        return (device.memory_stats() or {}).get("peak_bytes_in_use") or _peak_host_bytes()

    return Ready(epoch, multiply, peak_bytes, facts)


def _torch(setup: Setup) -> Ready:
    import torch

    from cgan_jax.benchmark.pytorch import BatchedRuns, PlainRun, runs_a_batch

    torch.set_num_threads(setup.threads)
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)  # as XLA does; Adam's moments would slow PyTorch down otherwise
    rows = np.array([setup.data.training_rows(setup.config.data, seed) for seed in setup.seeds])
    samples = setup.data.values[rows].astype(np.float32)
    conditions = np.eye(len(setup.data.classes), dtype=np.float32)[setup.data.labels[rows]]
    samples = (samples - samples.mean((1, 2), keepdims=True)) / samples.std((1, 2), keepdims=True)
    models: list[Any]
    if setup.contender == "torch_plain":
        models = [PlainRun(setup.config, samples[0], conditions[0], setup.device)]
    else:
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // runs_a_batch(setup.device)))
        models = [BatchedRuns(setup.config, samples[part], conditions[part], setup.device) for part in parts]

    def multiply(size: int) -> Callable[[], object]:
        matrix = torch.ones(size, size, device=setup.device)
        return lambda: (matrix @ matrix)[0, 0].item()

    peak_bytes = _peak_host_bytes if setup.device == "cpu" else torch.cuda.max_memory_allocated
    return Ready(lambda: [model.epoch() for model in models], multiply, peak_bytes, {"compile_seconds": 0.0})


def _peak_flops(ready: Ready, size: int) -> float:
    product, best = ready.multiply(size), np.inf
    for _ in range(6):
        start = time.perf_counter()
        product()
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best


def _peak_host_bytes() -> int:
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def serve(setup: Setup, parent: Connection) -> None:
    """Get ready, then answer the parent's orders until it hangs up."""
    try:
        ready = (_jax if setup.contender == "jax" else _torch)(setup)
    except Exception as error:
        parent.send(error)
        return
    answers: dict[str, Callable[[], object]] = {
        "epoch": lambda: ready.epoch() and None,
        "memory": ready.peak_bytes,
        "peak": lambda: _peak_flops(ready, 2048 if setup.device == "cpu" else 8192),
    }
    parent.send(ready.facts)
    for order in iter(parent.recv, None):
        parent.send(answers[order]())
