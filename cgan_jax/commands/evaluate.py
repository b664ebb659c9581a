"""Judge a workdir again, or score another tool's synthetic data."""

import argparse
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from cgan_jax.data.channel import Channel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", nargs="?", metavar="DIR")
    parser.add_argument("--real", action="append", metavar="FILE", help="the record to compare with")
    parser.add_argument(
        "--synthetic",
        metavar="PATH",
        help="days or dated series, as `sample` writes them; beside DIR, a folder that `folds` wrote",
    )
    parser.add_argument("--train", action="append", metavar="FILE", help="what the tool trained on, if not --real")
    flags.add_overwrite_flag(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    reads_files = args.real or args.train or args.config or flags.overrides(args)
    if args.real and args.synthetic and not args.workdir:
        from cgan_jax.evaluation.outside import score_outside

        scores, channels = score_outside(args.real, args.synthetic, args.train, flags.config_of(args).data)
        show_scores(scores, *channels)
    elif reads_files or not args.workdir:
        raise UserError("Give a workdir alone, a workdir and --synthetic, or --real and --synthetic.")
    elif args.synthetic:
        from cgan_jax.evaluation.outside import score_folds

        scores, channels = score_folds(args.workdir, args.synthetic, args.overwrite)
        show_scores(scores, *channels)
        terminal.say(f"Wrote scores.csv to {args.synthetic}, which `compare` now takes.")
    else:
        from cgan_jax.output.drawing import getting_ready

        with getting_ready():
            from cgan_jax.pipeline import evaluate
            from cgan_jax.training.workdir import Workdir

        workdir = Workdir(args.workdir)
        show_scores(evaluate(args.workdir, overwrite=args.overwrite), *workdir.read_data().targets)
        terminal.say(f"Report: {workdir.report}")


def show_scores(scores: "pd.DataFrame", *channels: "Channel") -> None:
    """Each pollutant's tables and verdict. `records` give their titles and units."""
    from cgan_jax.data.names import pretty_unit
    from cgan_jax.evaluation.scores import by_pollutant, has_intervals
    from cgan_jax.evaluation.tables import scores_table, skill_table
    from cgan_jax.evaluation.verdict import verdict

    titles = {channel.column: f"{channel.title} ({pretty_unit(channel.unit)})" for channel in channels}
    for place, (pollutant, rows) in enumerate(by_pollutant(scores).items()):
        if place:
            terminal.say("")
        title = titles.get(pollutant, pollutant)
        basis = "means over folds of whole weeks, with 95% intervals"
        terminal.say(f"{title}: {basis if has_intervals(rows) else 'scores on one set of weeks, without intervals'}")
        terminal.show_table(scores_table(rows))
        if not (skill := skill_table(rows)).empty:
            terminal.say("Given the covariates:")
            terminal.show_table(skill)
        words = verdict(rows)
        terminal.say(words.headline, words.basis, *(f"{label}: {uses}" for label, uses in words.uses), *words.remarks)
