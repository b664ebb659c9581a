"""Say what changed after a date: against the calendar, beyond the weather, or against control stations."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal
from cgan_jax.config import FIELDS

if TYPE_CHECKING:
    from cgan_jax.air.change.result import NetworkResult, StationResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the site's record, with two years before the date")
    parser.add_argument("--since", required=True, metavar="DATE", help="the intervention's first day")
    parser.add_argument("--until", metavar="DATE", help="the last day to judge (default: the record's last)")
    parser.add_argument("--network", action="append", metavar="PATH", help="control stations")
    add_result_flags(parser, "effect")
    flags.add_limit_flags(parser)
    flags.add_reading_flags(parser)
    for name in FIELDS:
        if name.startswith("data."):  # such as the holidays
            parser.add_argument(f"--config.{name}", dest=name, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.air.change.estimate import effect

    result = effect(
        args.files,
        args.since,
        args.until,
        network=args.network,
        overrides=flags.overrides(args),
        standard=args.standard,
        limits=flags.own_limits(args),
    )
    write_and_show(result, "effect", args)


def add_result_flags(parser: argparse.ArgumentParser, name: str) -> None:
    """Those that `trend` has too."""
    parser.add_argument("--out", type=flags.path, metavar="DIR", help=f"for the page and tables (default: runs/{name})")
    parser.add_argument("--json", action="store_true", help="print one object, or a list for --station=all")
    flags.add_overwrite_flag(parser)


def write_and_show(result: "StationResult | NetworkResult", name: str, args: argparse.Namespace) -> None:
    from cgan_jax.output.files import check_replaceable

    folder = args.out or Path("runs", name)
    check_replaceable([folder / file for file in (f"{name}.html", *result.report.files)], args.overwrite)
    with terminal.after_writing(lambda: result.write(folder, args.overwrite), args.out) as written:
        if args.json:
            terminal.show_json(result.summary())
        else:
            terminal.show_report(result.report)
    if written:
        say = terminal.aside if args.json else terminal.say
        say(f"Page: {written}")
