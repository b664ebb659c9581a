"""Training, from top to bottom: one run, its epoch, many runs at once, and the loop on the host.

A method (method.py, gan.py) knows one step of one run. Nothing else knows how runs lie on the devices.
"""

import contextlib
import functools
import math
import signal
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import joblib
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Float, Int

from cgan_jax.checkpoints import Checkpoint, Checkpoints
from cgan_jax.devices import check_memory, compiler_options, devices, run_once_options
from cgan_jax.method import Figures, Hyperparameters, Learner, Params, State

CHECKPOINT_SECONDS = 10
CHECKPOINT_SHARE = 0.02  # of the time, on a disk too slow for the interval above
RUNS, SHARED = PartitionSpec("runs"), PartitionSpec()

# 1. One run


class Run(NamedTuple):
    """A run is a value. This is all that sets one apart from another."""

    seed: np.uint32
    examples: Any  # `Examples`, which several runs may share
    rows: Int[np.ndarray, " _"]  # those that it trains on, shuffled; on a device, padded
    size: np.int32  # how many rows come before any padding
    transform: Any  # a NamedTuple of the arrays that take examples to the method's space
    rates: Hyperparameters
    place: np.int32 | None = None  # of its own examples, where those of several runs are stacked

    def take(self, rows: Any) -> Any:
        """Those rows of its examples. A stack is read where it lies, since a run's set may be too large to copy."""
        index = rows if self.place is None else (self.place, rows)
        return jax.tree.map(lambda table: table[index], self.examples)

    def rows_in(self, order: Int[Array, "steps batch"], key: Array) -> Int[Array, "steps batch"]:
        """Going round its rows from a random start uses them as evenly as their number allows."""
        offset = jax.random.randint(key, (), 0, self.size)
        return jnp.asarray(self.rows)[(order + offset) % self.size]


class Examples(Protocol):
    """A NamedTuple of arrays with a row for each example, which makes batches of them. See batches.py."""

    def draw(self, method: Any, run: Run, key: Array, shape: tuple[int, int]) -> Any:
        """What an epoch's batches are made from, stacked by step. `shape` is (steps, batch)."""

    def batch(self, method: Any, run: Run, key: Array, drawn: Any) -> Any:
        """One step's batch, from its part of `draw`."""

    def watch(self, method: Any, run: Run, weights: Params) -> Figures:
        """Further figures, which are taken after each epoch."""


class Program(NamedTuple):
    """All that is compiled in. Runs with equal programs can train together."""

    method: Learner
    steps: int
    batch_size: int
    own_optimiser: bool = False  # for which a method's options to the compiler may not be safe


def epoch_key(seed: Any, epoch: Array | int) -> Array:
    """Keys follow from the seed and the epoch alone, which makes a resume exact. Epoch 0 is the start."""
    return jax.random.fold_in(jax.random.key(seed), epoch)


def start(method: Learner, seed: Any, batch: Any, rates: Hyperparameters) -> State:
    return method.init(epoch_key(seed, 0), batch, rates)


def blank_batch(method: Learner, run: Run, rows: int) -> Any:
    """Zeros in the shapes of a batch, without noise."""

    def first(run: Run) -> Any:
        key = jax.random.key(0)
        drawn = jax.tree.map(lambda steps: steps[0], run.examples.draw(method, run, key, (1, rows)))
        return run.examples.batch(method, run, key, drawn)._replace(noise=None)

    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(first, run))


# 2. Its epoch


def epoch_inputs(program: Program, run: Run, epoch: Array) -> tuple[Array, Any]:
    """Each step's key, and what its batch is made from."""
    key = epoch_key(run.seed, epoch)
    drawn = run.examples.draw(program.method, run, key, (program.steps, program.batch_size))
    return jax.random.split(jax.random.fold_in(key, 3), program.steps), drawn


def train_epoch(program: Program, run: Run, state: State, epoch: Array) -> tuple[State, Figures]:
    """The state after epoch number `epoch`, which starts at 1, and that epoch's figures."""
    method, examples = program.method, run.examples

    def step(state: State, given: tuple[Array, Any]) -> tuple[State, Figures]:
        key, drawn = given
        state, figures = method.step(state, key, examples.batch(method, run, key, drawn), run.rates)
        return state, OrderedDict(figures)  # JAX would sort a plain dict

    state, figures = jax.lax.scan(step, state, epoch_inputs(program, run, epoch))
    return state, jax.tree.map(jnp.mean, figures) | examples.watch(method, run, state.weights)


# 3. Many runs


class Placement(NamedTuple):
    """How a batch of runs lies on the devices."""

    mesh: Mesh
    slots: int  # a multiple of the number of devices; spare slots repeat a run
    vectorised: bool

    @classmethod
    def of(cls, runs: int, batching: str = "auto") -> "Placement":
        available = devices()
        each = math.ceil(runs / len(available))
        used = available[: math.ceil(runs / each)]  # more devices would not finish sooner
        vectorised = batching == "vmap" or (batching == "auto" and used[0].platform != "cpu")
        return cls(Mesh(np.array(used), ("runs",)), each * len(used), vectorised)

    def sharding(self, spec: PartitionSpec) -> NamedSharding | None:
        return NamedSharding(self.mesh, spec) if self.mesh.size > 1 else None

    def stack(self, trees: Sequence[Any]) -> Any:
        padded = [*trees, *[trees[-1]] * (self.slots - len(trees))]
        return jax.device_put(jax.tree.map(lambda *leaves: np.stack(leaves), *padded), self.sharding(RUNS))

    def stacked_shapes(self, tree: Any) -> Any:
        """The shapes that `stack` would give, without the memory."""
        sharding = self.sharding(RUNS)
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct((self.slots, *x.shape), x.dtype, sharding=sharding), tree)

    def share(self, tree: Any) -> Any:
        return jax.device_put(tree, self.sharding(SHARED))


@functools.cache
def lifted_epoch(program: Program, placement: Placement) -> Any:
    """`train_epoch` for stacked runs and states: spread over the devices, and mapped within each."""

    @jax.default_matmul_precision("highest")  # a GPU would otherwise round float32 products to TF32
    def on_device(examples: Any, epoch: Array, runs: Run, states: State) -> Any:
        def one(given: tuple[Run, State]) -> tuple[State, Figures]:
            run, state = given
            return train_epoch(program, run._replace(examples=examples), state, epoch)

        if placement.vectorised:
            return jax.vmap(one)((runs, states))
        # One run after another, so that its weights and moments stay in the core's cache for a whole epoch.
        return jax.lax.map(one, (runs, states))

    mesh, specs = placement.mesh, (SHARED, SHARED, RUNS, RUNS)
    spread = jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=RUNS, check_vma=False)
    of_the_method = {} if program.own_optimiser else getattr(program.method, "cpu_options", {})
    options = compiler_options(mesh.devices[0].platform, of_the_method)
    return jax.jit(spread if mesh.size > 1 else on_device, donate_argnums=3, compiler_options=options)


def pack(runs: Sequence[Run]) -> tuple[Any, list[Run]]:
    """Each distinct set of examples once, stacked; and the runs, which then hold only their set's place."""
    sets = {id(run.examples): run.examples for run in runs}
    digests = {identity: joblib.hash(examples, "sha1") for identity, examples in sets.items()}
    distinct = {digests[identity]: examples for identity, examples in sets.items()}
    length = _rounded_up(max(len(examples[0]) for examples in distinct.values()))

    def stacked(*arrays: np.ndarray) -> np.ndarray:
        stack = np.zeros((_rounded_up(len(arrays)), length, *arrays[0].shape[1:]), arrays[0].dtype)
        for place, array in zip(stack, arrays, strict=False):
            place[: len(array)] = array
        return stack

    capacity = max(length, *(len(run.rows) for run in runs))

    def bare(run: Run) -> Run:
        place = list(distinct).index(digests[id(run.examples)])
        return run._replace(examples=None, rows=np.resize(run.rows, capacity), place=np.int32(place))

    return jax.tree.map(stacked, *distinct.values()), list(map(bare, runs))


def _rounded_up(size: int) -> int:
    """To one of four sizes in each doubling, so that data of like size share a compilation."""
    step = 2 ** max(0, size.bit_length() - 3)
    return -(-size // step) * step


@functools.cache
def _compiled_start() -> Any:
    return jax.jit(start, static_argnums=0, compiler_options=run_once_options())


def state_shapes(method: Learner, run: Run) -> State:
    return _compiled_start().eval_shape(method, run.seed, blank_batch(method, run, 1), run.rates)


def traced_epoch(program: Program, run: Run) -> Any:
    """The jaxpr of one run's epoch."""
    return jax.make_jaxpr(functools.partial(train_epoch, program))(run, state_shapes(program.method, run), 1)


class Trainer:
    """A batch of runs on the devices, which one compiled call takes through an epoch."""

    def __init__(
        self, program: Program, placement: Placement, runs: Sequence[Run], states: Sequence[State] = ()
    ) -> None:
        """Without `states`, the runs start afresh."""
        self._count, self._placement = len(runs), placement
        examples, bare = pack(runs)
        self._examples = placement.share(examples)
        self._runs = placement.stack(bare)
        shapes = placement.stacked_shapes(state_shapes(program.method, runs[0]))
        lowered = lifted_epoch(program, placement).lower(*self._arguments(1), shapes)
        blank = blank_batch(program.method, runs[0], 1)

        def begin(run: Run) -> State:
            return _compiled_start()(program.method, run.seed, blank, run.rates)

        with ThreadPoolExecutor(1) as pool:  # the two programs compile side by side, which saves a tenth of a short job
            first = pool.map(begin, [] if states else runs[:1])
            self._epoch = lowered.compile()
        check_memory(self._epoch, list(placement.mesh.devices))
        self._states = placement.stack(states or [*first, *map(begin, runs[1:])])
        self.figures = (*lowered.out_info[1], "seconds")

    def _arguments(self, epoch: int) -> tuple:
        return self._examples, self._placement.share(np.int32(epoch)), self._runs

    def epoch(self, number: int) -> Float[np.ndarray, "runs figures"]:
        """Train the epoch of that number, and wait for it."""
        began = time.perf_counter()
        self._states, figures = self._epoch(*self._arguments(number), self._states)
        columns = [np.asarray(column, float)[: self._count] for column in figures.values()]
        return np.column_stack([*columns, np.full(self._count, time.perf_counter() - began)])

    def states(self) -> list[State]:
        """Copies on the host."""
        stacked = jax.tree.map(np.array, self._states)
        return [jax.tree.map(lambda leaf, k=k: leaf[k, ...], stacked) for k in range(self._count)]


# 4. The loop on the host


class Reached(NamedTuple):
    """How far one run has come."""

    place: int  # among the runs that `train` was given
    figures: tuple[str, ...]
    history: Float[np.ndarray, "epochs figures"]
    weights: Params = None


def train(
    program: Program,
    placement: Placement,
    runs: Sequence[Run],
    epochs: int,
    checkpoints: Sequence[Checkpoints | None],
    after_epoch: Callable[[list[Reached]], None],
    kept_epochs: Container[int],
    keep: Callable[[list[Reached]], None],
) -> None:
    """Take the runs from their latest checkpoints to their last epoch.

    `keep` is given them with their weights, at that epoch and at the earlier `kept_epochs`.
    """
    together: dict[Any, dict[int, Checkpoint | None]] = defaultdict(dict)
    for place, (run, saved) in enumerate(zip(runs, checkpoints, strict=True)):
        past = saved.restore(state_shapes(program.method, run)) if saved and saved.epochs else None
        widths = tuple(array.shape[1:] for array in run.examples)
        together[len(past.history) if past else 0, widths][place] = past  # a damaged checkpoint sets its run back

    for (done, _), pasts in together.items():
        resumed = [past for past in pasts.values() if past]
        trainer = Trainer(program, placement, [runs[place] for place in pasts], [past.state for past in resumed])
        history = np.zeros((len(pasts), epochs, len(trainer.figures)))
        for rows, past in zip(history, resumed, strict=False):
            rows[:done] = past.history

        due = time.monotonic() + CHECKPOINT_SECONDS
        for epoch in range(done + 1, epochs + 1):
            with _signals_held() as stopping:
                history[:, epoch - 1] = trainer.epoch(epoch)
                reached = [Reached(place, trainer.figures, history[k, :epoch]) for k, place in enumerate(pasts)]
                if epoch in kept_epochs and epoch < epochs:  # before the checkpoint, so that a kill cannot lose it
                    keep(_with_weights(reached, trainer))
                if stopping or epoch == epochs or time.monotonic() > due:
                    due = _save(reached, trainer.states(), checkpoints)
            after_epoch(reached)
        keep(_with_weights([Reached(place, trainer.figures, history[k]) for k, place in enumerate(pasts)], trainer))


def _with_weights(reached: Sequence[Reached], trainer: Trainer) -> list[Reached]:
    return [each._replace(weights=state.weights) for each, state in zip(reached, trainer.states(), strict=True)]


def _save(reached: Sequence[Reached], states: Sequence[State], checkpoints: Sequence[Checkpoints | None]) -> float:
    """Returns the time at which to save again."""
    began = time.monotonic()
    for each, state in zip(reached, states, strict=True):
        if saved := checkpoints[each.place]:
            saved.save(Checkpoint(state, each.history))
    return time.monotonic() + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / CHECKPOINT_SHARE)


@contextlib.contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM wait until the block ends, and then do what they would have done."""
    caught: list[int] = []
    held = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in held}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for pending in caught[:1]:
        signal.raise_signal(pending)
