"""Say what changed after a date: against the calendar, beyond the weather, or against control stations."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal

if TYPE_CHECKING:
    from cgan_jax.air.change.result import NetworkResult, StationResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the site's record, with two years before the date")
    parser.add_argument("--since", required=True, metavar="DATE", help="the intervention's first day")
    parser.add_argument("--until", metavar="DATE", help="the last day to judge (default: the record's last)")
    parser.add_argument("--network", action="append", metavar="PATH", help="control stations, in place of --covariates")
    flags.add_seed_flag(parser)
    add_result_flags(parser, "effect")


def run(args: argparse.Namespace) -> None:
    from cgan_jax.air.change.effect import Effect
    from cgan_jax.air.change.estimate import effect

    folder = checked_folder(args, Effect)
    result = effect(
        args.files,
        args.since,
        args.until,
        network=args.network,
        config=args.config,
        overrides=flags.overrides(args),
        standard=args.standard,
        limits=flags.own_limits(args),
        seed=args.seed,
    )
    write_and_show(result, folder, args)


def add_result_flags(parser: argparse.ArgumentParser, name: str) -> None:
    """Those that `trend` has too."""
    parser.add_argument("--out", type=flags.path, metavar="DIR", help=f"for the page and tables (default: runs/{name})")
    parser.add_argument("--json", action="store_true", help="print one object, or a list for --station=all")
    flags.add_overwrite_flag(parser)
    flags.add_limit_flags(parser)
    flags.add_config_flags(parser, trains=name == "effect")


def checked_folder(args: argparse.Namespace, kind: "type[StationResult]") -> Path:
    """A file of the user's that is in the way is refused before the slow part."""
    from cgan_jax.output.files import check_replaceable

    folder = args.out or Path("runs", kind.NAME)
    check_replaceable([folder / name for name in kind.files()], args.overwrite)
    return folder


def write_and_show(result: "StationResult | NetworkResult", folder: Path, args: argparse.Namespace) -> None:
    with terminal.after_writing(lambda: result.write(folder, args.overwrite), args.out) as written:
        if args.json:
            terminal.show_json(result.summary())
        else:
            for block in result.blocks(flags.Parser().spell):
                if isinstance(block, list):
                    terminal.show_pairs(block)
                else:
                    terminal.show(block)
    if written:
        say = terminal.aside if args.json else terminal.say
        say(f"Page: {written}")
