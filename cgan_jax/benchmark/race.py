"""Start the contenders, let them take turns, and gather the timings."""

import contextlib
import logging
import multiprocessing
import platform
import re
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from cgan_jax.arrays import Arrays
from cgan_jax.benchmark.contenders import Setup, serve
from cgan_jax.config import Config
from cgan_jax.errors import UserError, count_of

MIN_ROUNDS, MAX_ROUNDS, ROUNDS_SECONDS = 3, 15, 10
REST_SECONDS = 0.05  # lets the last contender's threads stop spinning
log = logging.getLogger("cgan_jax")


class Contender:
    """One process, or one for each core."""

    def __init__(self, setups: Sequence[Setup], stack: contextlib.ExitStack) -> None:
        context, start = multiprocessing.get_context("spawn"), time.perf_counter()
        self.name, self.pipes, self.seconds = setups[0].contender, [], list[float]()
        for setup in setups:
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(setup, theirs), daemon=True)
            process.start()
            theirs.close()
            stack.callback(process.kill)
            self.pipes.append(ours)
        self.facts = self._answers()[0]
        self.ready_seconds = time.perf_counter() - start
        self.warm_up_seconds = self.time_epoch()

    def _answers(self) -> list[Any]:
        try:
            answers = [pipe.recv() for pipe in self.pipes]
        except EOFError as error:
            raise UserError(
                f"The process of {self.name} died, perhaps for lack of memory. Try fewer `runs`."
            ) from error
        if failures := [answer for answer in answers if isinstance(answer, Exception)]:
            raise UserError(
                f"{self.name} could not start ({failures[0]}). PyTorch must support the device that JAX uses."
            )
        return answers

    def ask(self, order: str) -> list[Any]:
        for pipe in self.pipes:
            pipe.send(order)
        return self._answers()

    def time_epoch(self) -> float:
        time.sleep(REST_SECONDS)
        start = time.perf_counter()
        self.ask("epoch")
        return time.perf_counter() - start


def benchmark(samples: Arrays, config: Config, counts: Sequence[int]) -> dict[str, Any]:
    rows, peaks, cores = [], [], joblib.cpu_count()
    for runs in counts:
        log.info("Timing %s", count_of(runs, "run"))
        with contextlib.ExitStack() as stack:
            contenders = _start(Setup("jax", config, samples, range(runs), cores, "cpu"), stack)
            deadline = time.monotonic() + ROUNDS_SECONDS
            while (done := len(contenders[0].seconds)) < MIN_ROUNDS or (
                done < MAX_ROUNDS and time.monotonic() < deadline
            ):
                for contender in contenders[done % 3 :] + contenders[: done % 3]:
                    contender.seconds.append(contender.time_epoch())
            rows += [_timings(contender, runs, config) for contender in contenders]
            peaks += [contender.ask("peak")[0] for contender in contenders[:2]]
    for row in rows:
        ours = next(other for other in rows if other["runs"] == row["runs"])
        row["over_jax"] = row["seconds_per_epoch"] / ours["seconds_per_epoch"]
        row["over_jax_whole_study"] = row["study_seconds"] / ours["study_seconds"]
        row["share_of_peak"] = step_flops(config) / (row["ms_per_run_step"] / 1000) / max(peaks)
    facts = contenders[0].facts
    return {
        "record": samples.title,
        "hardware": {
            "processor": _processor(),
            "cores": cores,
            "platform": facts["platform"],
            "device": facts["device"],
        },
        "versions": {"python": platform.python_version()} | {name: metadata.version(name) for name in ("jax", "torch")},
        "matrix_precision": "float32 (highest; no TF32)",
        "peak_gflops": max(peaks) / 1e9,
        "mflop_per_step": step_flops(config) / 1e6,
        "study_epochs": config.train.epochs,
        "results": rows,
    }


def _start(setup: Setup, stack: contextlib.ExitStack) -> list[Contender]:
    """JAX first, since PyTorch follows it to its device."""
    ours = Contender([setup], stack)
    setup = setup._replace(device="cpu" if ours.facts["platform"] == "cpu" else "cuda")
    plain = Contender([setup._replace(contender="torch_plain", seeds=range(1))], stack)
    processes = min(setup.threads, len(setup.seeds)) if setup.device == "cpu" else 1
    share = setup._replace(contender="torch_fastest", threads=setup.threads // processes)
    return [ours, plain, Contender([share._replace(seeds=setup.seeds[k::processes]) for k in range(processes)], stack)]


def _timings(contender: Contender, runs: int, config: Config) -> dict[str, Any]:
    scaled = runs if contender.name == "torch_plain" else 1
    seconds = scaled * np.array(contender.seconds)
    median, per_step = float(np.median(seconds)), 1000 / runs / config.train.steps
    first_epoch_extra = max(0.0, contender.warm_up_seconds - median / scaled)
    return {
        "contender": contender.name,
        "runs": runs,
        "scaled_from_one_run": scaled > 1,
        "rounds": len(seconds),
        "seconds_per_epoch": median,
        "seconds_per_epoch_range": [seconds.min(), seconds.max()],
        "ms_per_run_step": median * per_step,
        "ms_per_run_step_range": [seconds.min() * per_step, seconds.max() * per_step],
        "startup_seconds": contender.ready_seconds - contender.facts["compile_seconds"] + first_epoch_extra,
        "compile_seconds": contender.facts["compile_seconds"],
        "study_seconds": contender.ready_seconds + first_epoch_extra + config.train.epochs * median,
        "peak_memory_mb": sum(contender.ask("memory")) / 2**20,
    }


def step_flops(config: Config) -> int:
    """The matrix products that one run's step cannot do without."""
    width, classes = config.model.width, 8
    into_generator, into_discriminator = (config.model.latent + classes) * width, (24 + classes) * width
    generator, discriminator = into_generator + width * (width + 24), into_discriminator + width * (width + 1)
    # A network that learns costs three passes, less the gradient of its inputs. The last term carries the fakes back.
    passes = (3 * generator - into_generator) + 2 * (3 * discriminator - into_discriminator) + 2 * discriminator
    return 2 * config.train.batch_size * passes


def _processor() -> str:
    with contextlib.suppress(OSError, IndexError):
        return re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return platform.processor() or platform.machine()
