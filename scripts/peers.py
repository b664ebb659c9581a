"""Time SDV's generators and cgan-jax on NO2 at Madrid's station 4, and score them with the outside judge. It resumes.

    python -m venv peers && peers/bin/pip install sdv==2.0.0
    taskset -c 0 python scripts/peers.py SHARED peers/bin/python [--out=FOLDER] [--only=TEXT]

SHARED has yardstick.py and Madrid's record, neither of which is part of this project. Each peer's settings are tried
on one fold. Its defaults and its best settings are then scored once on another, as are cgan-jax's defaults. The time
is that of whole processes which train one model and sample from it.
"""

import argparse
import json
import os
import resource
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cgan_jax
from cgan_jax.output.files import write_file

TUNING_FOLD, TEST_FOLD = 1, 3
CANDIDATES: dict[str, list[dict]] = {
    "tvae": [
        {"transform": ["root"], "loss_factor": 8, "batch_size": 100, "epochs": 150},
        {"transform": ["root", "pca"]},
    ],
    "ctgan": [
        {"transform": ["root", "pca"]},
        {"transform": ["root", "pca"], "batch_size": 100, "pac": 2, "generator_lr": 1e-3, "discriminator_lr": 1e-3},
    ],
    "par": [  # an epoch is one step on all the days, so fewer days buy more steps
        {"transform": ["root"], "days": 120, "epochs": 900},
    ],
}


class Trial(NamedTuple):
    fold: int
    generator: str
    settings: dict

    @property
    def members(self) -> int:
        """The judge averages its auc over ten. Two do for tuning, and for PAR, which samples an hour at a time."""
        return 2 if self.fold == TUNING_FOLD or self.generator == "par" else 10

    @property
    def name(self) -> str:
        words = [f"{key}={value}" for key, value in self.settings.items()] or ["defaults"]
        return " ".join([f"fold{self.fold}", self.generator, *words])


def cpu_seconds(*command: object) -> float:
    """Run a command, with a cache of its own, so that nothing is compiled for it in advance."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run(list(map(str, command)), check=True, env=os.environ | {"XDG_CACHE_HOME": cache})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Contest:
    def __init__(self, shared: Path, python: Path, out: Path, only: str) -> None:
        self.python, self.out, self.only = python, out, only
        self.judge = argparse.Namespace(**runpy.run_path(str(shared / "yardstick.py")))
        self.record = out / "madrid-4.csv"
        if not self.record.exists():
            record = cgan_jax.read(shared / "madrid/record", station="4", pollutant="no2")
            write_file(self.record, record.to_series().to_csv())

    def run_peer(self, trial: Trial, folder: Path, train: pd.DataFrame, dates: pd.Index) -> tuple[list, float]:
        """A peer samples only the held-out days."""
        train.assign(**{"class": self.judge.classes(train.index)}).to_csv(folder / "days.csv", index=False)
        wanted = pd.Series(np.tile(self.judge.classes(dates), trial.members), name="class").sort_values()
        wanted.to_csv(folder / "wanted.csv", index=False)
        script = Path(__file__).with_name("peers_sdv.py")
        seconds = cpu_seconds(self.python, script, folder, trial.generator, json.dumps(trial.settings))
        days = pd.read_csv(folder / "sampled.csv").set_axis(wanted.index).sort_index().to_numpy()
        return [pd.DataFrame(member, dates) for member in np.split(days, trial.members)], seconds

    def run_own(self, trial: Trial, folder: Path, dates: pd.Index) -> tuple[list, float]:
        """cgan-jax samples every day from the first that is held out to the last, which is four times as many."""
        script = Path(__file__).with_name("peers_own.py")
        period = [f"{day:%Y-%m-%d}" for day in (dates[0], dates[-1])]
        seconds = cpu_seconds(sys.executable, script, folder, trial.generator, *period, trial.members)
        members = pd.read_csv(folder / "sampled.csv").groupby("member")
        return [self.judge.as_days(rows) for _, rows in members], seconds

    def run(self, trial: Trial, folder: Path) -> dict[str, float]:
        self.judge.split(argparse.Namespace(record=self.record, folder=folder, fold=trial.fold))
        train = self.judge.complete(self.judge.as_days(pd.read_csv(folder / "train.csv")))
        test = self.judge.as_days(pd.read_csv(folder / "test.csv")).dropna()
        if trial.generator in CANDIDATES:
            members, seconds = self.run_peer(trial, folder, train, test.index)
        else:
            members, seconds = self.run_own(trial, folder, test.index)
        return {"cpu_s": seconds} | self.judge.score_days(train, test, members)

    def scores(self, trial: Trial) -> dict[str, float]:
        """Empty for a trial that has not run and is not asked for."""
        path = self.out / f"{trial.name}.json"
        if not path.exists() and self.only in trial.name:
            with tempfile.TemporaryDirectory() as folder:
                write_file(path, json.dumps(self.run(trial, Path(folder))))
        return json.loads(path.read_text()) if path.exists() else {}


def main(contest: Contest) -> None:
    trials = []
    for peer, candidates in CANDIDATES.items():
        tuning = [Trial(TUNING_FOLD, peer, settings) for settings in candidates]
        aucs = [contest.scores(trial).get("auc", np.nan) for trial in tuning]
        trials += [*tuning, Trial(TEST_FOLD, peer, {})]
        if not np.isnan(aucs).any():
            trials.append(Trial(TEST_FOLD, peer, candidates[np.argmin(aucs)]))
    trials += [Trial(TEST_FOLD, method, {}) for method in ("gan", "hourly")]
    table = pd.DataFrame({trial.name: contest.scores(trial) for trial in trials})
    print(table.T.dropna(how="all").round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("python", type=Path, help="a Python that has sdv")
    parser.add_argument("--out", type=Path, default=Path("runs/peers"))
    parser.add_argument("--only", default="", help="the trials whose names hold this, such as 'fold3 tvae'")
    main(Contest(**vars(parser.parse_args())))
