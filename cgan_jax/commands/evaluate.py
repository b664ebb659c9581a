"""Judge a workdir again, or score another tool's synthetic data."""

import argparse
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from cgan_jax.air.channel import Channel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", nargs="?", metavar="DIR", help="a workdir; or else give --real and --synthetic")
    parser.add_argument("--real", action="append", metavar="FILE", help="the record to compare with")
    parser.add_argument(
        "--synthetic",
        metavar="PATH",
        help="days or dated series, as `sample` writes them; beside DIR, a folder that `folds` wrote",
    )
    parser.add_argument("--train", action="append", metavar="FILE", help="what the tool trained on, if not --real")
    flags.add_metrics_flag(parser)
    flags.add_overwrite_flag(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    reads_files = args.real or args.train or args.config or flags.overrides(args)
    if args.real and args.synthetic and not args.workdir:
        from cgan_jax.evaluation.outside import score_outside
        from cgan_jax.evaluation.own_metrics import own_metrics

        options, own = flags.config_of(args).data, own_metrics(args.metrics)
        scores, channels = score_outside(args.real, args.synthetic, args.train, options, own)
        show_scores(scores, *channels)
    elif reads_files or not args.workdir:
        raise UserError("Give a workdir alone, a workdir and --synthetic, or --real and --synthetic.")
    elif args.synthetic:
        from cgan_jax.evaluation.outside import score_folds
        from cgan_jax.evaluation.own_metrics import own_metrics

        scores, channels = score_folds(args.workdir, args.synthetic, args.overwrite, own_metrics(args.metrics))
        show_scores(scores, *channels)
        terminal.say(f"Wrote scores.csv to {args.synthetic}, which `compare` now takes.")
    else:
        from cgan_jax.pipeline import evaluate
        from cgan_jax.training.workdir import Workdir

        workdir = Workdir(args.workdir)
        scores = evaluate(args.workdir, overwrite=args.overwrite, metrics=args.metrics)
        show_scores(scores, *(() if workdir.holds_arrays else workdir.read_data().targets))
        terminal.say(f"Report: {workdir.report}")


def show_scores(scores: "pd.DataFrame", *channels: "Channel") -> None:
    from cgan_jax.evaluation.scores import from_written
    from cgan_jax.evaluation.tables import summary

    terminal.show(*summary(from_written(scores), channels))
