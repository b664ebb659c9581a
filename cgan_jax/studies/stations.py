"""`fit_stations`: a workdir for each station of a network, trained as one batch."""

import hashlib
import html
import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.readers.reading import Source, read_each_station
from cgan_jax.air.summary import shared_lines
from cgan_jax.config import load_config
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.evaluation.own_metrics import OwnMetrics, own_metrics
from cgan_jax.output.tables import number
from cgan_jax.studies.slurm import Slurm
from cgan_jax.studies.sweep import MAX_RUNS, check_is_parent, score_each, train_together
from cgan_jax.studies.variants import run_scores, seeds_of
from cgan_jax.training.chunks import remove_outdated_outputs
from cgan_jax.training.jobs import Claim, Recipe, checked_job, claimed, folder_name, prepare, recipe_for
from cgan_jax.training.progress import Callback
from cgan_jax.training.runs import StoredRuns
from cgan_jax.training.workdir import Workdir

log = logging.getLogger("cgan_jax")


class Stations(NamedTuple):
    """What `fit_stations` trained.

    Attributes:
        workdirs: Each station's workdir, by the station's label.
        runs: A row for each station and run, with its seed, its fold and any scores.
        skipped: Why each other station could not be trained.
    """

    workdirs: dict[str, Path]
    runs: pd.DataFrame
    skipped: dict[str, UserError]

    def __repr__(self) -> str:
        return f"Stations({len(self.runs):,} runs of {listing(self.workdirs, 5)}; {len(self.skipped)} skipped)"

    def _repr_html_(self) -> str:
        skipped = (html.escape(f"Skipped {station}: {error}") for station, error in self.skipped.items())
        return self.table.to_html(index=False) + "".join(f"<p>{line}</p>" for line in skipped)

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
        config: As for `fit`.
        workdir: Gets a workdir for each station.
        overrides: Fields to change. "data.station" may list some stations; by default all are taken.
        slurm: Train on a cluster, and not here.
        progress: Called with a `Progress` after every epoch that is trained here.
        report: False skips the scoring. Either way, a station gets its page from `evaluate`.
        overwrite: Also replace tables, pages and figures that were changed since they were written.
        metrics: Functions of your own, or their module:name, to score by too.

    Returns:
        `Stations`, with each station's workdir and scores.
    """
    own = own_metrics(metrics, report)
    check_is_parent(Path(workdir))
    options = load_config(config).override(overrides or {}).data
    if options.joint:
        raise UserError("`fit_stations` trains each station on its own. For one model of all, call `fit`.")
    found, skipped = read_each_station(options.source if data is None else data, options)
    claims: dict[str, Claim] = {}
    base = recipe_for(next(iter(found.values())), config, overrides) if found else load_config(config)
    if len(found) * base.train.runs > MAX_RUNS:
        raise UserError(
            f"{len(found):,} stations by {base.train.runs:,} seeds are past the limit of {MAX_RUNS:,} runs. "
            "List fewer in ",
            Setting("station"),
            ".",
        )
    for station, name in _folder_names(list(found)).items():
        settings = base.override({"data.station": station})
        try:
            record = prepare(found[station], settings)
            claims[station] = Claim(Workdir(Path(workdir, name), overwrite), checked_job(settings, record), record)
        except UserError as error:
            skipped[station] = error
    if not claims:
        label, cause = next(iter(skipped.items()))
        raise UserError(f"No station can be trained. {label}: ", *cause.args)

    log.info("%d runs: %d stations by %d seeds", len(claims) * base.train.runs, len(claims), base.train.runs)
    for line in shared_lines({station: claim.data.notes for station, claim in claims.items()}):
        log.info("%s", line)
    workdirs = [claim.workdir for claim in claims.values()]
    with claimed(list(claims.values())):
        if not report:
            remove_outdated_outputs(workdirs)
        train_together(workdirs, Path(workdir), slurm, progress)
        if report:
            tables = [run_scores(base, scores) for scores in score_each(claims.values(), own)]
        else:
            tables = [_unscored_runs(each) for each in workdirs]
    runs = pd.concat(tables, keys=list(claims)).reset_index(level=0, names="station").reset_index(drop=True)
    return Stations({station: claim.workdir.path for station, claim in claims.items()}, runs, skipped)


def _unscored_runs(workdir: Workdir) -> pd.DataFrame:
    return seeds_of(workdir.config).assign(diverged=[run.diverged for run in StoredRuns(workdir).runs])


def _folder_names(stations: list[str]) -> dict[str, str]:
    """Safe on any file system, and the same whichever other stations are trained."""
    names = {}
    for station in stations:
        plain = folder_name(station)[:40]
        digest = hashlib.sha256(station.encode()).hexdigest()[:6]
        names[station] = plain if plain == station.lower() != "slurm" else f"{plain}-{digest}".lstrip("-")
    return names
