"""What is asked of a cluster. `sbatch` is a script that keeps each request."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from cgan_jax import ArrayRuns, Config
from cgan_jax.errors import UserError
from cgan_jax.studies import slurm
from cgan_jax.workdir import Workdir


def test_jobs_ask_for_their_memory_account_and_qos_in_arrays_under_the_limit(tmp_path, monkeypatch):
    for name, script in {"sbatch": 'cat "$1" >> "$0.log"; echo "Submitted batch job $$"', "srun": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "_wait", lambda jobs: None)
    model = ArrayRuns(Config(), None, Workdir(tmp_path / "variant"))
    monkeypatch.setattr(slurm, "_is_finished", lambda chunk: True)
    chunks = [slurm.Chunk([(model, 0)], 1, 1)] * 5
    slurm.Slurm(gpus=1, memory_gb=12, account="air", qos="long", array_size=3).train(chunks)
    asked = (tmp_path / "sbatch.log").read_text()
    for line in ("--mem=12GB", "--account=air", "--qos=long", "--gpus-per-node=1"):
        assert asked.count(f"#SBATCH {line}\n") == 2
    assert "--array=0-2" in asked
    assert "--array=0-1" in asked


def test_a_job_that_was_given_a_gpu_and_finds_none_refuses(monkeypatch):
    monkeypatch.setattr(slurm, "devices", lambda: [type("Device", (), {"platform": "cpu"})])
    with pytest.raises(UserError, match="given a GPU, and JAX finds none"):
        raise slurm._ChunkJob(needs_gpu=True)(None)


def test_chunks_are_sized_for_the_jobs_devices():
    assert (slurm.Slurm(cpus=4).chunk_size(640), slurm.Slurm(gpus=1).chunk_size(512)) == (64, 256)


class QueuedJob:
    """It goes through some states, one a second, and stays in the last."""

    job_id = "1"
    paths = SimpleNamespace(result_pickle=Path("absent"))

    def __init__(self, clock, *states):
        self.clock, self.states = clock, states

    @property
    def state(self):
        return self.states[min(self.clock.now, len(self.states) - 1)]

    def done(self):
        return self.state == "COMPLETED"  # as submitit has it

    def get_info(self, mode):
        return {"State": self.state}


class Clock:
    now = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 10_000, "it waits without end"


@pytest.mark.parametrize(
    ("states", "seconds"),
    [(["RUNNING", "PREEMPTED"], 121), (["PREEMPTED"] * 30 + ["PENDING"] * 500 + ["COMPLETED"], 530)],
    ids=["cancelled", "queued again"],
)
def test_a_preempted_job_is_waited_for_only_if_it_is_queued_again(monkeypatch, states, seconds):
    monkeypatch.setattr(slurm, "time", clock := Clock())
    slurm._wait([QueuedJob(clock, *states)])
    assert clock.now == seconds
