"""Chunks as Slurm job arrays, through submitit."""

import datetime
import logging
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cgan_jax.devices import devices, even_chunk
from cgan_jax.errors import UserError, check_whole, listing
from cgan_jax.jobs import Chunk, train_chunks
from cgan_jax.plugins import current_folder_searched
from cgan_jax.workdir import Workdir

MAX_REQUEUES = 100
# submitit takes any state that it does not know, such as SUSPENDED, for an end.
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "DEADLINE")
REQUEUE_SECONDS = 120  # a pre-empted job that is not back in the queue by then was cancelled
ENDED_LOCALLY = ("FINISHED", "INTERRUPTED")
log = logging.getLogger("cgan_jax")


def _packed(chunk: Chunk) -> bytes:
    """Without the data, which a job reads from the workdirs. A config may hold a notebook's classes."""
    import cloudpickle  # which comes with submitit

    runs = [(type(model), model.config, model.stored.path, number) for model, number in chunk.runs]
    return cloudpickle.dumps(chunk._replace(runs=runs))  # type: ignore[arg-type]


def _unpacked(packed: bytes) -> Chunk:
    with current_folder_searched():
        chunk = pickle.loads(packed)
    kinds = {path: (kind, config, Workdir(path)) for kind, config, path, _ in chunk.runs}
    models = {path: kind(config, kind.read_data(workdir), workdir) for path, (kind, config, workdir) in kinds.items()}
    return chunk._replace(runs=[(models[path], number) for *_, path, number in chunk.runs])


@dataclass(frozen=True)
class _ChunkJob:
    needs_gpu: bool

    def __call__(self, chunk: bytes) -> UserError | None:
        """A refusal is returned, so that the waiting command can show it whole."""
        try:
            if self.needs_gpu and devices()[0].platform == "cpu":
                raise UserError(
                    "The job was given a GPU, and JAX finds none. Install the extra `cuda13`, or leave out `gpus`."
                )
            train_chunks([_unpacked(chunk)])
        except UserError as error:
            return error
        return None

    def checkpoint(self, chunk: bytes) -> Any:
        """What submitit queues again on pre-emption or timeout: the same call, which resumes by itself."""
        import submitit

        return submitit.helpers.DelayedSubmission(self, chunk)


@dataclass(frozen=True)
class Slurm:
    """How to ask a cluster for jobs. Each trains one chunk of runs.

    Attributes:
        partition, account, qos: Slurm's; the cluster's defaults if they are not given.
        gpus, cpus, memory_gb: For each job.
        minutes: A job's time limit, after which it is queued again.
        array_size: The most jobs in one array. Slurm's MaxArraySize is 1001 unless a site changes it.
        cluster: submitit's name for it; "local" runs the jobs as processes on this machine.
    """

    partition: str | None = None
    gpus: int = 0
    cpus: int = 2
    minutes: int = 60
    cluster: str = "slurm"
    memory_gb: int = 8
    account: str | None = None
    qos: str | None = None
    array_size: int = 1000

    def __post_init__(self) -> None:
        check_whole("gpus", self.gpus, 0, 64)
        check_whole("cpus", self.cpus, 1, 1024)
        check_whole("minutes", self.minutes, 1, 100_000)
        check_whole("memory_gb", self.memory_gb, 1, 100_000)
        check_whole("array_size", self.array_size, 1, 4_000_000)

    def chunk_size(self, runs: int) -> int:
        """For a job's devices, which need not be like those of the machine that submits it."""
        return even_chunk(runs, self.gpus or self.cpus, on_cpu=not self.gpus)

    def train(self, chunks: Sequence[Chunk]) -> None:
        """Submit the chunks, and wait for all of them. The logs go beside their workdirs."""
        if not chunks:
            return
        logs = chunks[0].runs[0][0].stored.path.parent / "slurm"
        jobs: list[Any] = []
        try:
            for first in range(0, len(chunks), self.array_size):
                jobs += self._submit(chunks[first : first + self.array_size], logs)
            log.info("Submitted %d jobs, from %s; their logs are in %s", len(jobs), jobs[0].job_id, logs)
            _wait(jobs)
        except (KeyboardInterrupt, UserError):
            for job in jobs:
                if not _has_ended(job):
                    job.cancel(check=False)
            raise
        for model, _ in (run for chunk in chunks for run in chunk.runs):
            model.forget_runs()
        failed = [(job, chunk) for job, chunk in zip(jobs, chunks, strict=True) if not _is_finished(chunk)]
        if failed:
            names = listing((f"job {job.job_id} ({_in_words(chunk)})" for job, chunk in failed), 10)
            raise UserError(
                f"Failed: {names}. See the logs in {logs}; the same command repeats only these.{_refusal(failed[0][0])}"
            )

    def _submit(self, chunks: Sequence[Chunk], logs: Path) -> list[Any]:
        try:
            import submitit
        except ImportError as error:
            raise UserError("`slurm` needs the extra `slurm`. In a checkout: pip install '.[slurm]'") from error
        wishes = {
            "name": "cgan-jax",
            "timeout_min": self.minutes,
            "cpus_per_task": self.cpus,
            "gpus_per_node": self.gpus,
            "mem_gb": self.memory_gb,
            f"{self.cluster}_setup": ["export PYTHONSAFEPATH=1"],  # or a random.py of the current folder would run
            "slurm_partition": self.partition,
            "slurm_account": self.account,
            "slurm_qos": self.qos,
            "slurm_signal_delay_s": 15,  # checkpoints are written as it goes, so a short warning is enough
        }
        try:
            executor = submitit.AutoExecutor(logs, self.cluster, slurm_max_num_timeout=MAX_REQUEUES)
            executor.update_parameters(**{name: wish for name, wish in wishes.items() if wish})
            return executor.map_array(_ChunkJob(needs_gpu=self.gpus > 0), list(map(_packed, chunks)))
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(
                f"Slurm did not take the jobs ({cause}). On a login node, check `partition`, `account`, `qos`, "
                "`gpus`, `memory_gb` and `array_size`."
            ) from error


def _has_ended(job: Any) -> bool:
    return job.done() and (job.paths.result_pickle.exists() or job.state.startswith(ENDED + ENDED_LOCALLY))


def _wait(jobs: Sequence[Any]) -> None:
    waiting, began = list(jobs), time.monotonic()
    preempted: dict[str, float] = {}  # since when, by job

    def is_abandoned(job: Any) -> bool:
        if job.state != "PREEMPTED":
            preempted.pop(job.job_id, None)
            return False
        waited = time.monotonic() - preempted.setdefault(job.job_id, time.monotonic())
        return waited >= REQUEUE_SECONDS and job.get_info(mode="force").get("State") == "PREEMPTED"

    while waiting:
        time.sleep(1)
        left = [job for job in waiting if not (_has_ended(job) or is_abandoned(job))]
        if len(left) < len(waiting):
            ended = len(jobs) - len(left)
            to_go = datetime.timedelta(seconds=round((time.monotonic() - began) * len(left) / ended))
            log.info("%d of %d jobs ended; about %s left", ended, len(jobs), to_go)
        waiting = left


def _is_finished(chunk: Chunk) -> bool:
    return all(model.stored.is_finished(number) for model, number in chunk.runs)


def _in_words(chunk: Chunk) -> str:
    model, number = chunk.runs[0]
    more = f" and {len(chunk.runs) - 1} more" if chunk.runs[1:] else ""
    return f"{model.stored.path.name[:24]} run {number}{more}"


def _refusal(job: Any) -> str:
    """The job's own message, if it ended with one."""
    has_result = job.paths.result_pickle.exists() and job.exception() is None
    return f"\n{error}" if has_result and (error := job.result()) else ""
