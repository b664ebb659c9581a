"""Say whether one variant is really better than another."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cgan_jax.commands import flags, terminal


def add_metric(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric", metavar="NAME", default="auc", help="the metric that gives the verdict (default: auc)"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdirs",
        nargs="+",
        type=flags.path,
        metavar="DIR",
        help="studies, workdirs of the same record, or scored folds",
    )
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help="for the tables and the page (default: the first DIR)"
    )
    parser.add_argument(
        "--pollutant", metavar="NAME", help="of several, the one to compare by (default: each run's worst)"
    )
    parser.add_argument(
        "--label",
        dest="labels",
        nargs=2,
        action="append",
        default=[],
        metavar=("VARIANT", "LABEL"),
        help="a short label for a variant, given by its name or its path; may be repeated",
    )
    flags.add_overwrite_flag(parser)
    add_metric(parser)


def run(args: argparse.Namespace) -> None:
    out = args.out or args.workdirs[0]
    show(args.workdirs, args.metric, out, args.overwrite, pollutant=args.pollutant, labels=dict(args.labels))


def show(workdirs: Sequence[Path], metric: str, out: Path, overwrite: bool, **options: Any) -> None:
    from cgan_jax.studies.comparison import compare

    comparison = compare(workdirs, metric, **options)
    terminal.show(*comparison.summary())
    terminal.say(f"Page: {comparison.write(out, overwrite)}, beside comparison.csv and comparison.tex")
