"""Bring runs on different examples to common shapes, so that they train in one batch."""

from collections.abc import Sequence
from typing import Any

import jax
import joblib
import numpy as np

from cgan_jax.methods.run import Examples, Run


def pack(runs: Sequence[Run]) -> tuple[Examples, list[Any]]:
    """Each distinct set of examples once, stacked; and the runs, each with the number of its set in their place."""
    objects = {id(run.examples): run.examples for run in runs}
    digests = {identity: joblib.hash(examples) for identity, examples in objects.items()}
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


def unpack(examples: Examples, run: Run) -> Run:
    return run._replace(examples=jax.tree.map(lambda stack: stack[run.examples], examples))


def _rounded_up(size: int) -> int:
    """To one of four sizes in each doubling, so that records of like length share a compilation."""
    step = 2 ** max(0, size.bit_length() - 3)
    return -(-size // step) * step
