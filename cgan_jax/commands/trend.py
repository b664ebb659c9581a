"""Say which way a record is going, with the weather and the seasons taken out."""

import argparse

from cgan_jax.commands import effect, flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="two years or more, of hours or of daily means")
    effect.add_result_flags(parser, "trend")
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.air.change.trend import trend

    effect.write_and_show(trend(args.files, config=args.config, overrides=flags.overrides(args)), "trend", args)
