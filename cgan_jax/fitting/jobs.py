"""Give each job a workdir, and hold it."""

import contextlib
import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cgan_jax.config import Config
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.record import Record
from cgan_jax.methods.plugins import has_own_parts, method_of, try_method
from cgan_jax.storage.migration import naming_fields
from cgan_jax.storage.workdir import GROWING, Job, Workdir
from cgan_jax.training.devices import devices


class Claim(NamedTuple):
    workdir: Workdir
    job: Job
    record: Record


def checked_job(config: Config, record: Record) -> Job:
    """Refuse a method that does not fit the data or the protocol, before anything is written."""
    devices()  # before JAX's first operation, so that training gets every core
    method = method_of(config, pollutants=len(record.targets))
    method.check(record, config)
    if not has_own_parts(config):
        return Job.of(config, record)
    (run,) = method.runs(record, config, [0])  # whatever the first seed, so that equal code compares as equal
    return Job.of(config, record, try_method(method, run, config.train.batch_size))


@contextlib.contextmanager
def claimed(claims: Sequence[Claim]) -> Iterator[None]:
    """Hold the workdirs, with their configs and records written. If one holds another job, none is changed."""
    with contextlib.ExitStack() as locks:
        for workdir, job, _ in claims:
            workdir.check(job)
            workdir.check_outputs()
            if not workdir.exists:
                Calendar.of(job.config.data).check_region()
        for workdir, job, record in claims:
            locks.enter_context(workdir.lock())
            stored = Workdir(workdir.path)  # read anew, since another process may just have finished
            stored.check(job)
            workdir.write_job(stored.continued(job))
            workdir.write_data(record)
        yield


def folder_name(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).strip("-.")


def default_workdir(job: Job, record: Record) -> Workdir:
    """Named after the job, so that the same command finds it again, and a longer one continues it."""
    fields = naming_fields(job.config.flat())
    identity: tuple = {name: fields[name] for name in fields if name not in (*GROWING, "train.chunk")}, job.fingerprint
    if job.code:
        identity += (sorted(job.code.values()),)  # their keys hold versions, which should not rename it
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    channel, train = record.targets[0], job.config.train
    place = "example" if channel.origin.synthetic else channel.station or ""
    name = folder_name(f"{' '.join(record.columns)[:20]} {place[:30]} {digest}")
    usual = Workdir(Path("runs", name))
    shorter = Workdir(Path("runs", f"{name}-{train.runs}x{train.epochs}"))
    return shorter if shorter.exists or usual.obstacle(job) else usual
