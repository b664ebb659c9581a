"""Judge a workdir again, or score another tool's synthetic data."""

import argparse
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from cgan_jax.records.record import Record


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
        show_scores(scores, model.record)
        terminal.say(f"Report: {model.workdir.report}")
    elif args.real and args.synthetic and not args.workdir:
        from cgan_jax.evaluation.outside import score_files

        record, scores = score_files(args.real, args.synthetic, args.train, flags.config_of(args).data)
        show_scores(scores, record)
    else:
        raise UserError("Give either a workdir alone, or --real and --synthetic.")


def show_scores(scores: "pd.DataFrame", record: "Record") -> None:
    from cgan_jax.evaluation.verdict import verdict
    from cgan_jax.records.names import pretty_unit
    from cgan_jax.report.score_tables import scores_table

    words = verdict(scores)
    terminal.say(f"{record.title} ({pretty_unit(record.unit)}): means over folds of whole weeks, with 95% intervals")
    terminal.show_table(scores_table(scores))
    terminal.say(words.headline, words.basis, words.copula)
