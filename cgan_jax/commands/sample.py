"""Generate single days or continuous series from a workdir."""

import argparse

from cgan_jax.commands import flags, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR")
    parser.add_argument(
        "--out", type=flags.path, required=True, metavar="FILE", help="a .csv, .csv.gz or .parquet file"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--run", type=int, help="take this run alone, even if it was rejected")
    flags.add_overwrite_flag(parser)
    days = parser.add_argument_group("single days")
    days.add_argument("--days", type=int, metavar="N")
    days.add_argument("--season", help="winter, spring, summer or autumn (default: all, in their calendar shares)")
    days.add_argument("--day-type", help="working or weekend")
    series = parser.add_argument_group("continuous series")
    series.add_argument("--start", metavar="DATE", help="the first day, as 2030-01-01")
    series.add_argument("--end", metavar="DATE", help="the last day, inclusive")
    series.add_argument("--members", type=int, metavar="M", help="how many series (default: 1)")
    series.add_argument("--level-of", type=int, metavar="YEAR", help="keep to the trend's level in this year")
    series.add_argument(
        "--covariate-file", action="append", metavar="PATH", help="the covariates of those dates, or a scenario"
    )


def run(args: argparse.Namespace) -> None:
    from cgan_jax.model import load
    from cgan_jax.output.files import check_replaceable
    from cgan_jax.output.tables import check_name, write_table

    check_name(args.out, args.covariate_file or [])
    check_replaceable([args.out], args.overwrite)
    model = load(args.workdir)
    asked = {
        name: getattr(args, name)
        for name in ("days", "season", "day_type", "start", "end", "members", "level_of", "covariate_file")
    }
    table = model.table(args.seed, args.run, **asked)
    rows = write_table(args.out, table.pieces, args.overwrite)
    terminal.say_written(args.out, rows, *model.record.targets)
    for note in table.notes:
        terminal.say(note)
