"""Train runs without a workdir."""

from collections.abc import Sequence

from cgan_jax.config import TrainConfig
from cgan_jax.methods.base import Method
from cgan_jax.methods.run import Run, TrainedRun
from cgan_jax.training import loop
from cgan_jax.training.epoch import Program
from cgan_jax.training.lift import Placement
from cgan_jax.training.plan import local_chunk
from cgan_jax.training.progress import Callback, Tally


def train_in_memory(
    method: Method, runs: Sequence[Run], settings: TrainConfig, progress: Callback | None = None
) -> list[TrainedRun]:
    """The runs after their last epoch, not yet calibrated."""
    size = min(settings.chunk or local_chunk(len(runs)), len(runs))
    program, placement = Program(method, settings.steps, settings.batch_size), Placement.of(size, settings.batching)
    entries = [loop.Entry(run, number) for number, run in enumerate(runs)]
    tally, trained = Tally(len(runs) * settings.epochs, progress), []
    for first in range(0, len(runs), size):
        trained += loop.train(program, placement, entries[first : first + size], settings.epochs, tally)
    return trained
