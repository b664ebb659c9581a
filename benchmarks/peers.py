"""SDV's generators beside cgan-jax's on NO2 at Madrid's station 4, all scored by `evaluate` on the same weeks.

    python -m venv peers && peers/bin/pip install sdv==2.0.0
    taskset -c 0 python benchmarks/peers.py peers/bin/python [--only=NAME,...] [--out=FOLDER]

Each trains once on the first fold's train.csv, as `cgan-jax folds` writes it. The time is that of whole processes
which train and sample, with nothing compiled in advance. The same command resumes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from records import MADRID

import cgan_jax
from cgan_jax.air.calendar import CLASS_NAMES, HOUR_COLUMNS, Calendar
from cgan_jax.air.channel import by_day

OWN = {"gan": "configs/default.py", "hourly": "configs/hourly.py"}
QUICKER_CTGAN = {"batch_size": 100, "pac": 2, "generator_lr": 1e-3, "discriminator_lr": 1e-3}
PEERS = {
    "tvae-tuned": ("tvae", {"transform": ["root", "pca"]}),
    # An epoch of PAR is one step on all its days, so fewer days buy more steps.
    "par-tuned": ("par", {"transform": ["root"], "days": 120, "epochs": 900}),
    "ctgan-tuned": ("ctgan", {"transform": ["root", "pca"], **QUICKER_CTGAN}),
    "tvae": ("tvae", {}),
    "par": ("par", {}),
    "ctgan": ("ctgan", {}),
}
DAYS_PER_TEST_DAY = 2


def cpu_seconds(scratch: Path, *command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"XDG_CACHE_HOME": str(scratch)}
    subprocess.run(list(map(str, command)), check=True, env=environment, stdout=sys.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def days_in(table: Path) -> pd.DataFrame:
    """A row for each date that has any hour: its 24 hours, and its class."""
    hours = cgan_jax.read(table).target.fill_gaps(2).values
    days = by_day(hours).set_axis(HOUR_COLUMNS, axis=1).dropna(how="all")
    return days.assign(label=[CLASS_NAMES[label] for label in Calendar().labels(days.index)])


def run_own(name: str, fold: Path, scratch: Path) -> float:
    command = sys.executable, "-m", "cgan_jax.main"
    one_run = f"--config={OWN[name]}", "--config.train.runs=1", "--config.data.folds=0", "--no-report"
    days = DAYS_PER_TEST_DAY * len(days_in(fold / "test.csv"))
    training = cpu_seconds(scratch, *command, "train", fold / "train.csv", *one_run, f"--workdir={scratch}/model")
    sampling = cpu_seconds(scratch, *command, "sample", scratch / "model", f"--days={days}", f"--out={fold}/days.csv")
    return training + sampling


def run_peer(name: str, fold: Path, scratch: Path, python: Path) -> float:
    """A peer learns from the complete days, and is asked for days of the test's classes."""
    model, settings = PEERS[name]
    wanted = days_in(fold / "test.csv")["label"].repeat(DAYS_PER_TEST_DAY).sort_values().reset_index(drop=True)
    wanted.to_csv(scratch / "wanted.csv", index=False)
    days_in(fold / "train.csv").dropna().to_csv(scratch / "days.csv", index=False)
    script = Path(__file__).with_name("peers_sdv.py")
    seconds = cpu_seconds(scratch, python, script, scratch, model, json.dumps(settings))
    classes = wanted.str.split(expand=True).set_axis(["season", "day_type"], axis=1)
    classes.join(pd.read_csv(scratch / "sampled.csv")).to_csv(fold / "days.csv", index=False)
    return seconds


def main(python: Path, only: list[str], out: Path) -> None:
    workdir = out / "folds"  # it only supplies the folds, so it is hardly trained
    untrained = {"train.runs": 1, "train.epochs": 1}
    cgan_jax.fit(cgan_jax.read(MADRID, station="4"), workdir=workdir, overrides=untrained, report=False)
    rows = {}
    for name in only:
        folder, timing = cgan_jax.write_folds(workdir, out / name), out / f"{name}.seconds"
        if not timing.exists():
            with tempfile.TemporaryDirectory() as scratch:
                where = folder / "fold-0", Path(scratch)
                timing.write_text(str(run_own(name, *where) if name in OWN else run_peer(name, *where, python)))
        scores = cgan_jax.evaluate(workdir, synthetic=folder).set_index("source")[["auc", "spread", "correlation"]]
        rows[name] = {**scores.loc["synthetic"], "CPU seconds": float(timing.read_text())}
        rows |= scores.drop("synthetic").to_dict("index")
    print(pd.DataFrame(rows).T.sort_values("auc").round(3).to_string(na_rep=""))


if __name__ == "__main__":
    names = [*OWN, *PEERS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", type=Path, help="a Python that has sdv")
    parser.add_argument("--only", type=lambda text: text.split(","), default=names, help=", ".join(names))
    parser.add_argument("--out", type=Path, default=Path("runs/peers"))
    main(**vars(parser.parse_args()))
