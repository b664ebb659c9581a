from pathlib import Path

from stations import hourly, record_of

from cgan_jax.config import Config
from cgan_jax.fitting.jobs import default_workdir
from cgan_jax.records.joint import JointRecord
from cgan_jax.storage.workdir import Job


def folder(days=10, **overrides):
    data = JointRecord.of(record_of(hourly(days), station="../.."))
    return default_workdir(Job.of(Config().override(overrides), data), data).path


def test_different_jobs_get_different_default_folders_and_a_longer_one_the_same():
    paths = [folder(), folder(11), folder(**{"train.seed": 1}), folder(**{"model.generator": "mine:Conv"})]
    assert len(set(paths)) == 4
    assert {path.parent for path in paths} == {Path("runs").absolute()}
    assert folder(**{"train.epochs": 999}) == paths[0]
