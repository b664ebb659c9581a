"""A batch of runs on the devices, brought to common shapes and advanced by one compiled call an epoch."""

import functools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import joblib
import numpy as np
from jax import Array
from jaxtyping import Float

from cgan_jax.errors import Setting, UserError
from cgan_jax.methods.base import State
from cgan_jax.methods.run import QUICKLY_COMPILED, Examples, Run
from cgan_jax.training.devices import memory_bytes
from cgan_jax.training.epoch import Program, start, train_epoch
from cgan_jax.training.lift import Placement, unstack

_start = jax.jit(start, static_argnums=0, compiler_options=QUICKLY_COMPILED)


def pack(runs: Sequence[Run]) -> tuple[Examples, list[Any]]:
    """Each distinct set of examples once, stacked; and the runs, each with the number of its set in their place."""
    objects = {id(run.examples): run.examples for run in runs}
    digests = {identity: joblib.hash(examples, "sha1") for identity, examples in objects.items()}
    distinct = {digests[identity]: examples for identity, examples in objects.items()}
    length = _rounded_up(max(len(examples.samples) for examples in distinct.values()))

    def stacked(*arrays: np.ndarray) -> np.ndarray:
        stack = np.zeros((_rounded_up(len(arrays)), length, arrays[0].shape[1]), arrays[0].dtype)
        for place, array in zip(stack, arrays, strict=False):
            place[: len(array)] = array
        return stack

    capacity = max(length, *(len(run.rows) for run in runs))
    numbers = [list(distinct).index(digests[id(run.examples)]) for run in runs]
    packed = [
        run._replace(examples=np.int32(number), rows=np.resize(run.rows, capacity))  # type: ignore[arg-type]
        for run, number in zip(runs, numbers, strict=True)
    ]
    return jax.tree.map(stacked, *distinct.values()), packed


class Unpacked(NamedTuple):
    """Stands in for one set of packed examples. A method that takes only some rows `at` a time never copies it."""

    stack: Examples
    number: Any

    @property
    def samples(self) -> Array:
        return self.stack.samples[self.number]

    @property
    def conditions(self) -> Array:
        return self.stack.conditions[self.number]

    def at(self, rows: Array) -> Examples:
        return jax.tree.map(lambda stack: stack[self.number, rows], self.stack)


def _rounded_up(size: int) -> int:
    """To one of four sizes in each doubling, so that records of like length share a compilation."""
    step = 2 ** max(0, size.bit_length() - 3)
    return -(-size // step) * step


def _bare(run: Run) -> Run:
    """Only the examples' widths matter at the start, so records of any length share its compilation."""
    return run._replace(examples=jax.tree.map(lambda array: array[:1], run.examples), rows=run.rows[:1])


def state_shapes(program: Program, run: Run) -> State:
    return _start.eval_shape(program, _bare(run))


@functools.cache
def lifted_epoch(program: Program, placement: Placement) -> Any:
    def one_epoch(shared: tuple[Examples, Array], run: Run, state: State) -> Any:
        examples, epoch = shared
        own = run._replace(examples=Unpacked(examples, run.examples))  # type: ignore[arg-type]
        return train_epoch(program, own, state, epoch)

    return placement.lift(one_epoch, program.method.cpu_options)


class Trainer:
    """`figures` names the columns of what `epoch` returns; the last is its time in seconds."""

    def __init__(
        self, program: Program, placement: Placement, runs: Sequence[Run], states: Sequence[State] | None = None
    ) -> None:
        """Without `states`, the runs start afresh."""
        self._count, self._placement = len(runs), placement
        shapes = placement.stacked_shapes(state_shapes(program, runs[0]))
        examples, packed = pack(runs)
        self._examples, self._runs = placement.share(examples), placement.stack(packed)
        lowered = lifted_epoch(program, placement).lower(self._shared(1), self._runs, shapes)
        self._epoch = lowered.compile()
        self._check_memory()
        self._states = placement.stack(states or [_start(program, _bare(run)) for run in runs])
        self.figures = (*lowered.out_info[1], "seconds")

    def _shared(self, epoch: int) -> tuple[Examples, Array]:
        return self._examples, self._placement.share(np.int32(epoch))

    def _check_memory(self) -> None:
        used, sizes = list(self._placement.mesh.devices), self._epoch.memory_analysis()
        needed, limit = len(used) * (sizes.argument_size_in_bytes + sizes.temp_size_in_bytes), memory_bytes(used)
        if needed > limit:
            raise UserError(
                f"An epoch with these settings needs {needed / 1e9:,.0f} GB, and there are {limit / 1e9:,.0f}. Lower ",
                *(Setting("train.steps"), " (with more epochs), ", Setting("train.batch_size")),
                *(", ", Setting("train.chunk"), " or the model's size."),
            )

    def epoch(self, number: int) -> Float[np.ndarray, "runs figures"]:
        """Train the epoch of that number, which starts at 1, and wait for it."""
        began = time.perf_counter()
        self._states, figures = self._epoch(self._shared(number), self._runs, self._states)
        columns = [np.asarray(column, float)[: self._count] for column in figures.values()]
        return np.column_stack([*columns, np.full(self._count, time.perf_counter() - began)])

    def states(self) -> list[State]:
        return unstack(self._states, self._count)
