"""Say whether one variant is really better than another."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from cgan_jax.commands import flags, terminal


def add_metric(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--metric", default="auc", help="the metric that gives the verdict (default: auc)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdirs",
        nargs="+",
        type=flags.path,
        metavar="DIR",
        help="studies, workdirs of the same record, or scored folds",
    )
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help="for the CSV and the page (default: the first DIR)"
    )
    parser.add_argument("--pollutant", help="of several, the one to compare by (default: each run's worst)")
    flags.add_overwrite_flag(parser)
    add_metric(parser)


def run(args: argparse.Namespace) -> None:
    show(args.workdirs, args.metric, args.out or args.workdirs[0], args.overwrite, args.pollutant)


def show(workdirs: Sequence[Path], metric: str, out: Path, overwrite: bool, pollutant: str | None = None) -> None:
    from cgan_jax.studies.comparison import compare, comparison_table, overview_table

    comparison = compare(workdirs, metric, pollutant)
    terminal.say(comparison.basis)
    terminal.show_table(overview_table(comparison.table))
    terminal.show_table(comparison_table(comparison.table, metric))
    terminal.say(*comparison.verdict, f"Page: {comparison.write(out, overwrite)}, beside comparison.csv")
