"""Judge a workdir again, or score another tool's synthetic data."""

import argparse

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", nargs="?", metavar="DIR")
    parser.add_argument("--real", action="append", metavar="FILE", help="the record to compare with")
    parser.add_argument("--synthetic", metavar="FILE", help="days or dated series, in the layouts that `sample` writes")
    parser.add_argument("--train", action="append", metavar="FILE", help="what the tool trained on, if not --real")
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    if args.workdir and not (args.real or args.synthetic or args.train or args.config or flags.overrides(args)):
        from cgan_jax.pipeline import evaluate
        from cgan_jax.sampling.model import load

        scores, model = evaluate(args.workdir), load(args.workdir)
        terminal.show_scores(scores, model.record)
        terminal.say(f"Report: {model.workdir.report}")
    elif args.real and args.synthetic and not args.workdir:
        from cgan_jax.evaluation.outside import score_files

        record, scores = score_files(args.real, args.synthetic, args.train, flags.config_of(args).data)
        terminal.show_scores(scores, record)
    else:
        raise UserError("Give either a workdir alone, or --real and --synthetic.")
