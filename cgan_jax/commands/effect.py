"""Say what changed after a date, beyond the weather or against control stations."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal, verdicts

if TYPE_CHECKING:
    from cgan_jax.analyses.effects.effect import Effect

DEFAULT_FOLDER = Path("runs", "effect")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the site's record, with two years before the date")
    parser.add_argument("--since", required=True, metavar="DATE", help="the intervention's first day")
    parser.add_argument("--until", metavar="DATE", help="the last day to judge (default: the record's last)")
    parser.add_argument("--network", action="append", metavar="PATH", help="control stations, in place of --covariates")
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help=f"for the page and tables (default: {DEFAULT_FOLDER})"
    )
    parser.add_argument("--json", action="store_true", help="print the result as one object")
    parser.add_argument("--seed", type=int, default=0)
    flags.add_overwrite_flag(parser)
    flags.add_limit_flags(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.analyses.effects.effect import FILES, PAGE
    from cgan_jax.analyses.effects.estimate import effect
    from cgan_jax.output.files import check_replaceable

    folder = args.out or DEFAULT_FOLDER
    check_replaceable([folder / name for name in FILES], args.overwrite)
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
    failure = verdicts.try_writing(lambda: result.write(folder, args.overwrite))
    if args.json:
        terminal.show_json(result.summary())
    else:
        _show(result)
    verdicts.after_writing(failure, args.out)
    if not failure:
        say = verdicts.aside if args.json else terminal.say
        say(f"Page: {folder / PAGE}")


def _show(effect: "Effect") -> None:
    """The answer comes last, where a terminal leaves it in view."""
    terminal.show_table(effect.normalised_table(effect.years))
    if len(effect.exceedances):
        terminal.show_table(effect.avoided_table())
    add_arguments(parser := flags.Parser())
    for reason in effect.uncounted:
        terminal.say(reason.worded(parser.spell), "")
    terminal.show_pairs(effect.key_numbers)
    terminal.say("", *effect.notes, *effect.caveats, "", effect.sentence)
