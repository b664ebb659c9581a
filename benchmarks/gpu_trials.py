"""What one trial of gpu.py does, in a process of its own. Each gives its figures, with `passed` if it is a check."""

import fcntl
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
from gpu_workload import Workload, networks, pytorch_epoch, recipe
from scipy.signal import lfilter

import cgan_jax

if TYPE_CHECKING:
    from gpu import Candidate

Figures = dict[str, Any]
Epoch = Callable[[], object]  # it returns once the device has finished

PAPER, CLASSES = "configs/no2.py", 8
TINY = {"model.width": 16, "train.steps": 20}
MIN_ROUNDS, MAX_ROUNDS, ROUNDS_SECONDS = 3, 25, 1.0
CHECKED_STEPS = 20
# As shares of the distance that the weights move. In float32 a unit near the ReLU's kink may fall on its other side.
TOLERANCES = {"float32_error": 1e-2, "float64_error": 1e-9}


class Trials:
    def __init__(self, turn: IO[str], tiny: bool) -> None:
        """`turn` is the file that all trials lock: together while they prepare, and alone while one is timed."""
        self._turn, self._changes = turn, TINY if tiny else {}
        self._paper = recipe(PAPER, self._changes)
        labels = np.arange(self._paper.train.steps * self._paper.train.batch_size) % CLASSES
        self._days = np.random.default_rng(0).standard_normal((len(labels), 24))
        self._conditions = np.eye(CLASSES)[labels]
        self._data = cgan_jax.Arrays.of(self._days, labels)

    def method(self, name: str) -> Figures:
        """A recipe trains, resumes to the weights of an unbroken training, and samples."""
        record = made_up_record(name)

        def fit(workdir: Path, epochs: int, progress: Any = None) -> Any:
            overrides = self._changes | {"train.runs": 2, "train.epochs": epochs, "train.batching": "vmap"}
            options = {"workdir": workdir, "overrides": overrides, "progress": progress, "report": False}
            return cgan_jax.fit(record, f"configs/{name}.py", **options)

        with tempfile.TemporaryDirectory(dir=Path(self._turn.name).parent) as folder:
            unbroken = fit(Path(folder, "unbroken"), epochs=8)
            fit(Path(folder, "resumed"), epochs=6)
            reports: list[Any] = []
            fit(Path(folder, "resumed"), epochs=8, progress=reports.append)
            resumed = cgan_jax.load(Path(folder, "resumed"))
            days = resumed.sample(days=50).filter(regex=r"^h\d\d$")
            series = resumed.sample(start="2030-01-01", end="2030-01-14")["no2"]
            ours, theirs = _flat(resumed.params), _flat(unbroken.params)
        error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        samples_vary = all(np.isfinite(each).all() and each.std() > 0 for each in (days.to_numpy(), series.to_numpy()))
        passed = len(reports) == 2 and error < 1e-3 and samples_vary
        return {"passed": passed, "epochs_after_resuming": len(reports), "resume_error": error}

    def accuracy(self, candidate: "Candidate", baseline: "Candidate", runs: int) -> Figures:
        """The candidate's weights after 20 steps, in float32 and in float64, against the baseline's in float64."""
        workload = Workload(self._data, self._paper.override({"train.steps": CHECKED_STEPS}), runs)
        states = workload.start()
        start = _flat(networks(_first(states)))
        with baseline.tracing():
            exact = _flat(networks(workload.first_run_in_float64(states, baseline.options)))
        with candidate.tracing():
            double = workload.first_run_in_float64(states, candidate.options)
        single, _ = _compiled(workload, candidate, states)(*workload.inputs, states)
        errors = {
            name: float(np.linalg.norm(_flat(networks(state)) - exact) / np.linalg.norm(exact - start))
            for name, state in {"float32_error": _first(single), "float64_error": double}.items()
        }
        return {"passed": all(errors[name] < TOLERANCES[name] for name in errors)} | errors

    def rival(self, baseline: "Candidate", runs: int) -> Figures:
        """The fastest PyTorch. Its `speed` is below 1 where JAX is the faster."""
        pytorch = pytorch_epoch(self._paper, self._days, self._conditions, runs)
        (ours,) = self._epochs(runs, baseline)
        return self._in_turn(ours, pytorch)

    def speed(self, candidate: "Candidate", baseline: "Candidate", runs: int) -> Figures:
        return self._in_turn(*self._epochs(runs, baseline, candidate))

    def chunks(self, baseline: "Candidate", runs: int) -> Figures:
        """The same runs as four chunks, which is what a GPU with less memory does."""
        (whole,), (quarter,) = self._epochs(runs, baseline), self._epochs(runs // 4, baseline)
        return self._in_turn(whole, lambda: [quarter() for _ in range(4)])

    def profile(self, candidate: "Candidate", runs: int) -> Figures:
        """Each kernel's calls and microseconds in an average step, the slowest first."""
        (epoch,) = self._epochs(runs, candidate)
        epoch()
        self._wait_for_the_device()
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                epoch()
            trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
        events = [(plane.name, event) for plane in trace.planes for line in plane.lines for event in line.events]
        if jax.default_backend() == "cpu":
            kernels = [event for _, event in events if "hlo_op" in dict(event.stats)]
        else:
            kernels = [event for plane, event in events if plane.startswith("/device:")]
        calls, nanoseconds = Counter(kernel.name for kernel in kernels), Counter[str]()
        for kernel in kernels:
            nanoseconds[kernel.name] += int(kernel.duration_ns)
        steps = self._paper.train.steps
        rows = [
            {"kernel": name, "calls": calls[name] / steps, "microseconds": total / 1000 / steps}
            for name, total in nanoseconds.most_common()
        ]
        return {"passed": bool(rows), "kernels": rows}

    def _epochs(self, runs: int, *candidates: "Candidate") -> list[Epoch]:
        """They advance the same runs, so that these are in memory only once."""
        workload = Workload(self._data, self._paper, runs)
        states = workload.start()

        def advance(program: Any) -> None:
            nonlocal states
            states, figures = program(*workload.inputs, states)
            if not all(np.isfinite(column).all() for column in jax.device_get(figures).values()):
                raise FloatingPointError("The losses are not finite.")

        programs = [_compiled(workload, candidate, states) for candidate in candidates]
        return [lambda program=program: advance(program) for program in programs]  # type: ignore[misc]

    def _in_turn(self, baseline: Epoch, other: Epoch) -> Figures:
        """`speed` is the baseline's time over the other's: the median of the rounds, and their quartiles."""
        baseline(), other()  # the first call records the CUDA graphs
        self._wait_for_the_device()
        rounds: list[tuple[float, float]] = []
        while len(rounds) < MIN_ROUNDS or (len(rounds) < MAX_ROUNDS and np.sum(rounds) < ROUNDS_SECONDS):
            rounds.append((_seconds(baseline), _seconds(other)))
        before, after = np.transpose(rounds)
        low, speed, high = np.percentile(before / after, [25, 50, 75]).tolist()
        seconds = {"baseline_seconds": np.median(before).item(), "seconds": np.median(after).item()}
        return {"speed": speed, "speed_quartiles": [low, high], "rounds": len(rounds)} | seconds

    def _wait_for_the_device(self) -> None:
        signal.alarm(0)  # it is prepared, so a neighbour that is slow must not end it
        fcntl.flock(self._turn, fcntl.LOCK_UN)
        fcntl.flock(self._turn, fcntl.LOCK_EX)


def made_up_record(recipe_name: str) -> Any:
    if recipe_name == "city":
        return cgan_jax.read(made_up_hours(stations=3), station="all", joint=True)
    return cgan_jax.read(made_up_hours(stations=1))


def made_up_hours(stations: int) -> pd.DataFrame:
    """400 days of log-normal NO2, with rush hours and weather that the stations share."""
    dates, rng = pd.date_range("2021-01-01", periods=24 * 400, freq="h"), np.random.default_rng(0)
    level = 3.5 + 0.3 * np.cos(np.arange(len(dates)) * np.pi / 6)
    level += lfilter([0.1], [1, -0.95], rng.standard_normal(len(dates)))
    return pd.concat(
        pd.DataFrame({"date": dates, "station": f"site{number}", "no2": rng.lognormal(level, 0.1).round(1)})
        for number in range(stations)
    )


def _compiled(workload: Workload, candidate: "Candidate", states: Any) -> Any:
    with candidate.tracing():
        lowered = jax.jit(workload.epoch(), donate_argnums=len(workload.inputs)).lower(*workload.inputs, states)
    return lowered.compile(dict(candidate.options))


def _seconds(epoch: Epoch) -> float:
    began = time.perf_counter()
    epoch()
    return time.perf_counter() - began


def _first(states: Any) -> Any:
    return jax.tree.map(lambda array: np.array(array)[0], states)


def _flat(tree: Any) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=np.float64)
