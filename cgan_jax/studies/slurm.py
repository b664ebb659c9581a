"""Chunks as a Slurm job array, through submitit."""

import datetime
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cgan_jax.errors import UserError, check_whole, listing
from cgan_jax.training.chunks import Chunk, is_finished, train_chunk

MAX_REQUEUES = 100
log = logging.getLogger("cgan_jax")


class _ChunkJob:
    def __call__(self, chunk: Chunk) -> None:
        train_chunk(chunk)

    def checkpoint(self, chunk: Chunk) -> Any:
        """What submitit queues again on pre-emption or timeout: the same call, which resumes by itself."""
        import submitit

        return submitit.helpers.DelayedSubmission(self, chunk)


@dataclass(frozen=True)
class Slurm:
    partition: str | None = None
    gpus: int = 0
    cpus: int = 2
    minutes: int = 60
    cluster: str = "slurm"  # submitit's name; "local" runs the jobs as processes on this machine

    def __post_init__(self) -> None:
        check_whole("gpus", self.gpus, 0, 64)
        check_whole("cpus", self.cpus, 1, 1024)
        check_whole("minutes", self.minutes, 1, 100_000)

    def train(self, chunks: Sequence[Chunk], logs: Path) -> None:
        """Submit the chunks, and wait for all of them."""
        if not chunks:
            return
        jobs, start = self._submit(chunks, logs), time.monotonic()
        log.info("Submitted %d jobs, from %s; their logs are in %s", len(jobs), jobs[0].job_id, logs)
        try:
            waiting = list(jobs)
            while waiting:
                time.sleep(1)
                if len(left := [job for job in waiting if not job.done()]) < len(waiting):
                    seconds = round((time.monotonic() - start) * len(left) / (len(jobs) - len(left)))
                    log.info(
                        "%d of %d jobs ended; about %s left",
                        len(jobs) - len(left),
                        len(jobs),
                        datetime.timedelta(0, seconds),
                    )
                waiting = left
        except KeyboardInterrupt:
            for job in waiting:
                job.cancel(check=False)
            raise
        failed = [
            f"job {job.job_id} ({listing((f'{task.workdir.path.name} run {task.run}' for task in chunk.tasks), 3)})"
            for job, chunk in zip(jobs, chunks, strict=True)
            if not all(map(is_finished, chunk.tasks))
        ]
        if failed:
            raise UserError(
                f"Failed: {'; '.join(failed)}.\nSee the logs in {logs}. The same command repeats only these."
            )

    def _submit(self, chunks: Sequence[Chunk], logs: Path) -> list[Any]:
        try:
            import submitit
        except ImportError as error:
            raise UserError("--slurm needs the extra `slurm`. In a checkout: pip install '.[slurm]'") from error
        try:
            executor = submitit.AutoExecutor(logs, self.cluster, slurm_max_num_timeout=MAX_REQUEUES)
            executor.update_parameters(name="cgan-jax", timeout_min=self.minutes, cpus_per_task=self.cpus)
            # Checkpoints are written as it goes, so a short warning before the time limit is enough.
            executor.update_parameters(slurm_partition=self.partition, slurm_signal_delay_s=15)
            if self.gpus:
                executor.update_parameters(gpus_per_node=self.gpus)
            return executor.map_array(_ChunkJob(), chunks)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(
                f"Slurm did not take the jobs ({cause}). Check --partition and --gpus, on a login node."
            ) from error
