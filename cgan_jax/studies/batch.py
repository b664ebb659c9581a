"""Train and score many workdirs as one batch."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.evaluation.metrics import Metric
from cgan_jax.evaluation.results import stored_scores, write_results
from cgan_jax.studies.slurm import Slurm
from cgan_jax.training.arrays import model_in
from cgan_jax.training.chunks import plan, train_chunks
from cgan_jax.training.devices import local_chunk
from cgan_jax.training.jobs import Claim, claimed
from cgan_jax.training.progress import Callback
from cgan_jax.training.workdir import Workdir

MAX_RUNS = 20_000
log = logging.getLogger("cgan_jax")


def check_is_parent(folder: Path) -> None:
    if Workdir(folder).exists:
        raise UserError(f"{folder} is the workdir of one training. Give these trainings a folder of their own.")


def train_and_score(
    claims: Sequence[Claim],
    folder: Path,
    slurm: Slurm | None,
    progress: Callback | None,
    own: Mapping[str, Metric],
) -> list[pd.DataFrame]:
    """Train what the workdirs still lack, and return each one's scores."""
    with claimed(claims):
        chunks = plan([claim.workdir for claim in claims], slurm.chunk_size if slurm else local_chunk)
        log.info("%d runs to train, in %d chunks", sum(len(chunk.runs) for chunk in chunks), len(chunks))
        if shared := sum(len(twins) for chunk in chunks for twins in chunk.twins.values()):
            log.info("%d more runs differ from those only in how they sample, and share their training", shared)
        if slurm:
            slurm.train(chunks, folder.expanduser() / "slurm")
        else:
            train_chunks(chunks, progress)
        log.info("Evaluating")
        tables = []
        baselines: dict[tuple, pd.DataFrame] = {}  # workdirs with the same days share them
        for workdir, job, _ in claims:
            model = model_in(workdir)
            days = job.config.data, job.fingerprint["hours"]
            scores = write_results(model, pd.concat([stored_scores(model), baselines.get(days)]), own).scores
            baselines[days] = scores[scores["source"] != "synthetic"]
            tables.append(scores)
        return tables
