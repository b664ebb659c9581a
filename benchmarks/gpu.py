"""Check the built-in methods on a GPU, and time changes that might make training faster there.

    python benchmarks/gpu.py [--tiny] RESULTS.jsonl

Each trial is a process, and appends a line to the results. Trials start in waves, the most important first. Those of
a wave compile side by side, and are then timed one at a time. CONTRIBUTING.md explains the results.
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import joblib
from jax import Array

Line = dict[str, Any]

BUDGET_SECONDS = 450  # for everything
PREPARING_SECONDS, TIMING_SECONDS = 110, 50  # for a wave
SIZES, TINY_SIZES = (10, 1, 100, 1000), (4,)  # runs at once, the most important first
RECIPES = ("no2", "default", "hourly", "city")
LEAST_GAIN, MOST_LOSS = 1.05, 0.98  # a winner gains 5% at some size, and loses no more than 2% at any


# The candidates


class Candidate(NamedTuple):
    options: Mapping[str, Any] = {}  # XLA's
    interceptors: Sequence[Callable[..., Any]] = ()  # Flax's, so that the model is not written a second time

    def tracing(self) -> contextlib.ExitStack:
        """The context in which its program is traced."""
        stack = contextlib.ExitStack()
        for interceptor in self.interceptors:
            stack.enter_context(nn.intercept_methods(interceptor))
        return stack


@jax.custom_vjp
def product(x: Array, weights: Array) -> Array:
    """`x @ weights`, whose gradient XLA fuses into Adam's update, and so never writes to memory."""
    return x @ weights


def product_backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    """The weights' gradient is a sum of outer products. XLA fuses a sum of 16 of them, but not one of 32."""
    x, weights = saved
    outer = x[:, :, None] * slope[:, None, :]  # sliced only afterwards, or each slice is a kernel of its own
    first, *others = (outer[row : row + 16].sum(0) for row in range(0, len(x), 16))
    return slope @ weights.T, sum(others, first)


product.defvjp(lambda x, weights: (product(x, weights), (x, weights)), product_backward)


def dense_by_outer_products(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    layer = context.module
    if not isinstance(layer, nn.Dense) or context.method_name != "__call__" or layer.is_initializing():
        return call(*args, **kwargs)
    return product(*args, layer.get_variable("params", "kernel")) + layer.get_variable("params", "bias")


# XLA's own list, and WHILE. An option replaces the list, and cannot add to it.
IN_GRAPH = "CONDITIONAL,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,DYNAMIC_SLICE_FUSION,FUSION,WHILE"
GRAPHED: dict[str, Any] = {"xla_gpu_enable_command_buffer": IN_GRAPH}
CANDIDATES = {
    "outer_products": Candidate(interceptors=[dense_by_outer_products]),
    "concurrent": Candidate({"xla_gpu_command_buffer_scheduling_mode": "CONCURRENT"}),
    "concurrent_regions": Candidate({"xla_gpu_command_buffer_scheduling_mode": "CONCURRENT_REGIONS"}),
    "loop_in_graph": Candidate(GRAPHED | {"xla_gpu_command_buffer_unroll_loops": False}),
    "unrolled_graph": Candidate(GRAPHED | {"xla_gpu_command_buffer_unroll_loops": True}),
}


def combined(names: Sequence[str]) -> Candidate:
    """Where two set the same option, the later one holds. No names give the baseline."""
    parts = [CANDIDATES[name] for name in names]
    options = {option: value for part in parts for option, value in part.options.items()}
    return Candidate(options, [interceptor for part in parts for interceptor in part.interceptors])


def winners(lines: Sequence[Line]) -> list[str]:
    """The accurate candidates that gain enough and lose little at the sizes timed, with the best last."""
    gains = {}
    for name in CANDIDATES:
        own = [line for line in lines if line.get("candidates") == [name]]
        speeds = [line["speed"] for line in own if "speed" in line]
        is_accurate = any(line["trial"] == "accuracy" and line["status"] == "ok" for line in own)
        has_failed = any(line["status"] == "failed" for line in own)
        if is_accurate and not has_failed and speeds and max(speeds) >= LEAST_GAIN and min(speeds) >= MOST_LOSS:
            gains[name] = max(speeds)
    return sorted(gains, key=gains.__getitem__)


def verdict(lines: Sequence[Line]) -> str:
    """The winners, and how many times as fast as PyTorch the package is without them and with them."""
    best = winners(lines)
    rival = {line["runs"]: line["speed"] for line in lines if line["trial"] == "rival" and "speed" in line}
    gains = {line["runs"]: line["speed"] for line in lines if line.get("candidates") == best and "speed" in line}
    rows = [f"Winners at the sizes that were timed: {', '.join(best) or 'none'}"]
    for runs in sorted(rival):
        improved = f", and {gains[runs] / rival[runs]:.2f} with the winners" if runs in gains else ""
        rows.append(f"{runs:>5} runs: {1 / rival[runs]:.2f} times as fast as PyTorch{improved}")
    return "\n".join(rows)


# The order of the trials


def run_all(session: "Session", sizes: Sequence[int]) -> None:
    def trials(kind: str, groups: Sequence[list[str]], counts: Sequence[int]) -> list[Line]:
        return [{"trial": kind, "candidates": names, "runs": runs} for runs in counts for names in groups]

    alone = [[name] for name in CANDIDATES]
    checks = [{"trial": "method", "name": name} for name in RECIPES]
    session.wave([*checks, *({"trial": "rival", "runs": runs} for runs in sizes)])
    session.wave([*trials("speed", alone, sizes[:2]), *trials("accuracy", alone, sizes[:1])])
    session.wave([*trials("speed", alone, sizes[2:]), {"trial": "chunks", "runs": max(sizes)}])
    # A CPU's winners mean nothing, so it tries the candidates that ran.
    ran = [line["candidates"][0] for line in session.lines if line["trial"] == "speed" and line["status"] == "ok"]
    best = sorted(ran) if session.tiny else winners(session.lines)
    if len(best) > 1:
        session.wave([*trials("speed", [best], sizes), *trials("accuracy", [best], sizes[:1])])
    session.wave(trials("profile", [[], best] if best else [[]], sorted({sizes[0], max(sizes)})))


class Session:
    """Runs trials within the budget, and keeps their lines."""

    def __init__(self, results: Path, folder: Path, tiny: bool) -> None:
        self.results, self.folder, self.tiny = results, folder, tiny
        self.lines: list[Line] = []
        self.deadline = time.monotonic() + BUDGET_SECONDS
        self.environment = os.environ | {
            "JAX_PLATFORMS": "cpu" if tiny else "cuda,cpu",  # without a card it fails, and never times the CPU instead
            "JAX_NUM_CPU_DEVICES": "1",
            "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # the trials share the card
            # They also share the compiled baseline and the tuning of its products, so a candidate differs in one thing.
            "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "OPENBLAS_NUM_THREADS": "1",
        }

    def wave(self, trials: Sequence[Line]) -> None:
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            for finished in as_completed(pool.submit(self.run, trial) for trial in trials):
                line = finished.result()
                self.lines.append(line)
                with self.results.open("a") as file:
                    print(json.dumps(line), file=file)
                print(describe(line), flush=True)

    def run(self, trial: Line) -> Line:
        began = time.monotonic()
        if self.deadline - began < 10:
            return trial | {"status": "unfinished", "reason": "The budget was spent before it began."}
        limit = min(PREPARING_SECONDS + TIMING_SECONDS, self.deadline - began)
        preparing = int(limit * PREPARING_SECONDS / (PREPARING_SECONDS + TIMING_SECONDS))
        with tempfile.TemporaryDirectory(dir=self.folder) as own, Path(own, "log").open("w+") as log:
            answer = Path(own, "answer")
            order = {"trial": trial, "turn": str(self.folder / "turn"), "tiny": self.tiny, "seconds": preparing}
            command = [sys.executable, __file__, str(answer), "--order", json.dumps(order)]
            try:
                code = subprocess.run(command, stdout=log, stderr=log, env=self.environment, timeout=limit).returncode
            except subprocess.TimeoutExpired:
                code = -signal.SIGALRM
            if answer.exists():
                outcome = json.loads(answer.read_text())
            elif code == -signal.SIGALRM:
                outcome = {"status": "unfinished", "reason": "It ran past its time limit."}
            else:
                outcome = {"status": "failed", "reason": f"Its process ended with code {code}."}
            if outcome["status"] == "failed":
                outcome["log"] = Path(log.name).read_text(errors="replace")[-3000:]
        return trial | outcome | {"wall_seconds": round(time.monotonic() - began, 1)}


def describe(line: Line) -> str:
    subject = line.get("name") or "+".join(line.get("candidates", []))
    runs = f"{line['runs']} runs" if "runs" in line else ""
    figures = [f"{name} {value:.4g}" for name, value in line.items() if name.endswith(("speed", "_error"))]
    kernels = [f"{row['kernel']} {row['microseconds']:.1f} us" for row in line.get("kernels", [])[:3]]
    detail = line.get("reason", "")[:200] or ", ".join(figures + kernels)
    return f"{line['status']:<10} {line['trial']:<8} {subject:<18} {runs:>9}  {detail}"


# Within a trial's process


def carry_out(trial: Line, turn: str, tiny: bool, seconds: int) -> Line:
    """The alarm ends a trial that is not prepared in time, even inside the compiler, and so frees the others."""
    signal.alarm(seconds)
    with Path(turn).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            from gpu_trials import Trials

            candidate = combined(trial.get("candidates", []))
            if trial["trial"] == "rival" and not find_spec("torch"):
                return {"status": "skipped", "reason": "PyTorch is not installed."}
            if not is_known(candidate.options):
                return {"status": "skipped", "reason": f"The compiler of jax {jax.__version__} lacks its option."}
            trials, runs = Trials(lock, tiny), trial.get("runs", 0)
            figures = {
                "method": lambda: trials.method(trial["name"]),
                "rival": lambda: trials.rival(Candidate(), runs),
                "speed": lambda: trials.speed(candidate, Candidate(), runs),
                "accuracy": lambda: trials.accuracy(candidate, Candidate(), runs),
                "chunks": lambda: trials.chunks(Candidate(), runs),
                "profile": lambda: trials.profile(candidate, runs),
            }[trial["trial"]]()
        except Exception as error:
            traceback.print_exc()
            return {"status": "failed", "reason": f"{type(error).__name__}: {error}"[:1000]}
    status = "ok" if figures.pop("passed", True) else "failed"
    return {"status": status, "device": jax.devices()[0].device_kind, "jax": jax.__version__} | figures


def is_known(options: Mapping[str, Any]) -> bool:
    lowered = jax.jit(lambda: 0).lower()
    try:
        lowered.compile(dict(options))
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="the file to which each trial appends a line of JSON")
    parser.add_argument("--tiny", action="store_true", help="try the script itself, with small models on the CPU")
    parser.add_argument("--order", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.order:
        args.results.write_text(json.dumps(carry_out(**args.order)))
        return 0
    try:
        args.results.touch()
    except OSError as error:
        parser.error(f"cannot write {args.results}: {error.strerror}")
    with tempfile.TemporaryDirectory() as folder:
        session = Session(args.results, Path(folder), args.tiny)
        probe = [sys.executable, "-c", "import jax; jax.devices('gpu')"]  # so that this process leaves the card alone
        if not args.tiny and subprocess.run(probe, env=session.environment, capture_output=True).returncode:
            parser.error("JAX finds no GPU. Install the extra `cuda13`, or give --tiny to try the script on the CPU.")
        run_all(session, TINY_SIZES if args.tiny else SIZES)
    statuses = [line["status"] for line in session.lines]
    print(", ".join(f"{statuses.count(status)} {status}" for status in ("ok", "skipped", "unfinished", "failed")))
    if not args.tiny:
        print(verdict(session.lines))
    return int("failed" in statuses or "unfinished" in statuses or "ok" not in statuses)


if __name__ == "__main__":
    sys.exit(main())
