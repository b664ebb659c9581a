"""`fit_stations`: a workdir for each station of a network, trained as one batch."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from cgan_jax.air.evaluation.judge import DAYS
from cgan_jax.air.model import Model
from cgan_jax.air.prepare import prepare, settings_for
from cgan_jax.air.readers.reading import Source, read_files
from cgan_jax.air.summary import shared_lines
from cgan_jax.config import Recipe, load_config
from cgan_jax.errors import UserError
from cgan_jax.evaluation.own_metrics import OwnMetrics, own_metrics
from cgan_jax.evaluation.training import write_scores
from cgan_jax.jobs import run_jobs
from cgan_jax.output.tables import number
from cgan_jax.progress import Callback
from cgan_jax.report import Report, Result, Section, Table
from cgan_jax.studies.slurm import Slurm
from cgan_jax.studies.sweep import MAX_RUNS, check_is_parent
from cgan_jax.studies.variants import run_scores, seeds_of
from cgan_jax.workdir import Workdir, folder_name

log = logging.getLogger("cgan_jax")


@dataclass(frozen=True, repr=False)
class Stations(Result):
    """What `fit_stations` trained.

    Attributes:
        workdirs: Each station's workdir, by the station's label.
        runs: A row for each station and run, with its seed, its fold and any scores.
        skipped: Why each other station could not be trained.
    """

    workdirs: dict[str, Path]
    runs: pd.DataFrame
    skipped: dict[str, UserError]

    @property
    def report(self) -> Report:
        headline = "`cgan-jax risk` on their folder gives one table for all, and `cgan-jax evaluate` a station's page."
        skipped = [f"Skipped {station}: {error}" for station, error in self.skipped.items()]
        return Report("Stations", [headline], [Section("Stations", [Table(self.table, printed=True)])], skipped)

    @property
    def table(self) -> pd.DataFrame:
        """As it is printed: the means over each station's healthy runs."""
        stations = self.runs.groupby("station", sort=False)
        columns = {
            "Folder": pd.Series({station: folder.name for station, folder in self.workdirs.items()}),
            "Runs": stations["run"].nunique(),
            "Diverged": stations["diverged"].sum(),
        }
        scores = stations[self.runs.columns.intersection(["auc", "spread", "p99"])].mean().map(number, like=0.5)
        return pd.DataFrame(columns).join(scores).rename_axis("Station").reset_index()


def fit_stations(
    data: Source | None = None,
    config: Recipe = None,
    *,
    workdir: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    slurm: Slurm | None = None,
    progress: Callback | None = None,
    report: bool = True,
    overwrite: bool = False,
    metrics: OwnMetrics = (),
) -> Stations:
    """Train and score each station on its own record. The same call resumes, and one that cannot be trained is skipped.

    Args:
        data: Files or a DataFrame with several stations.
        config: A `Config`, or a path such as "configs/no2.py".
        workdir: Gets a workdir for each station.
        overrides: Fields to change. "data.station" may list some stations; by default all are taken.
        slurm: Train on a cluster, without calls of `progress`.
        progress: Called with a `Progress` after every epoch.
        report: False skips the scoring. Either way, a station gets its page from `evaluate`.
        overwrite: Also replace files that cgan-jax did not write, or that were changed since.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        `Stations`.
    """
    own = own_metrics(metrics, DAYS, report)
    check_is_parent(Path(workdir))
    options = load_config(config).override(overrides or {}).data
    if options.joint:
        raise UserError("`fit_stations` trains each station on its own. For one model of all, call `fit`.")
    found, skipped = read_files(options.source if data is None else data, options).records()
    models: dict[str, Model] = {}
    base = settings_for(next(iter(found.values())), config, overrides) if found else load_config(config)
    if len(found) * base.train.runs > MAX_RUNS:
        raise UserError(
            f"{len(found):,} stations by {base.train.runs:,} seeds are past the limit of {MAX_RUNS:,} runs. List fewer "
            "in `station`."
        )
    for station, name in _folder_names(list(found)).items():
        settings = base.override({"data.station": station})
        try:
            model = Model(settings, prepare(found[station], settings.data), Workdir(Path(workdir, name), overwrite))
            model.check_trainable()
            models[station] = model
        except UserError as error:
            skipped[station] = error
    if not models:
        label, cause = next(iter(skipped.items()))
        raise UserError(f"No station can be trained. {label}: {cause}")

    log.info("%d runs: %d stations by %d seeds", len(models) * base.train.runs, len(models), base.train.runs)
    for line in shared_lines({station: model.record.notes for station, model in models.items()}):
        log.info("%s", line)
    scores = run_jobs(list(models.values()), progress, slurm, then=partial(write_scores, own=own) if report else None)
    if report:
        tables = [run_scores(seeds_of(base), each, DAYS) for each in scores]
    else:
        tables = [seeds_of(base).assign(diverged=[run.diverged for run in model.runs]) for model in models.values()]
    runs = pd.concat(tables, keys=list(models)).reset_index(level=0, names="station").reset_index(drop=True)
    return Stations({station: model.stored.path for station, model in models.items()}, runs, skipped)


def _folder_names(stations: list[str]) -> dict[str, str]:
    """Safe on any file system, and the same whichever other stations are trained."""
    names = {}
    for station in stations:
        plain = folder_name(station)[:40]
        digest = hashlib.sha256(station.encode()).hexdigest()[:6]
        names[station] = plain if plain == station.lower() != "slurm" else f"{plain}-{digest}".lstrip("-")
    return names
