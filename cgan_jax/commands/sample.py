"""Generate single days, continuous series or arrays from a workdir."""

import argparse
from typing import TYPE_CHECKING, Any

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import Setting, UserError

if TYPE_CHECKING:
    from cgan_jax.model import Model
    from cgan_jax.training.arrays import ArrayModel

OF_RECORDS = ("days", "season", "day_type", "start", "end", "members", "level_of", "covariate_file")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a workdir that `train` made")
    parser.add_argument(
        "--out",
        type=flags.path,
        required=True,
        metavar="FILE",
        help="a .csv, .csv.gz or .parquet file; for arrays, .npz or .csv",
    )
    flags.add_seed_flag(parser)
    parser.add_argument("--run", type=int, metavar="K", help="take this run alone, even if it was rejected")
    flags.add_overwrite_flag(parser)
    days = parser.add_argument_group("single days")
    days.add_argument("--days", type=int, metavar="N", help="how many")
    days.add_argument(
        "--season", metavar="NAME", help="winter, spring, summer or autumn (default: all, in their calendar shares)"
    )
    days.add_argument("--day-type", metavar="NAME", help="working or weekend")
    series = parser.add_argument_group("continuous series")
    series.add_argument("--start", metavar="DATE", help="the first day, as 2030-01-01")
    series.add_argument("--end", metavar="DATE", help="the last day, inclusive")
    series.add_argument("--members", type=int, metavar="M", help="how many series (default: 1)")
    series.add_argument("--level-of", type=int, metavar="YEAR", help="keep to this year's mean")
    series.add_argument(
        "--covariate-file", action="append", metavar="PATH", help="the covariates of those dates, or a scenario"
    )
    arrays = parser.add_argument_group("arrays (default: a sample for the label and conditions of each one trained on)")
    arrays.add_argument("--samples", dest="days", type=int, metavar="N", help="how many; the same as --days")
    arrays.add_argument(
        "--like", type=flags.path, metavar="FILE", help="an .npz with the `labels` or `conditions` to generate for"
    )


def run(args: argparse.Namespace) -> None:
    from cgan_jax.model import load
    from cgan_jax.output.files import check_place_for_data, check_replaceable

    check_place_for_data(args.out)
    check_replaceable([args.out], args.overwrite)
    model: Any = load(args.workdir)
    (_sample_arrays if model.workdir.holds_arrays else _sample_hours)(model, args)


def _sample_hours(model: "Model", args: argparse.Namespace) -> None:
    from cgan_jax.output.tables import check_name, write_table

    if args.like:
        raise UserError(Setting("like"), " is for a model of arrays, and this one is of a record. Leave it out.")
    check_name(args.out)
    table = model.table(args.seed, args.run, **{name: getattr(args, name) for name in OF_RECORDS})
    rows = write_table(args.out, table.pieces, args.overwrite)
    terminal.say_written(args.out, rows, *model.record.targets)
    for note in table.notes:
        terminal.say(note)


def _sample_arrays(model: "ArrayModel", args: argparse.Namespace) -> None:
    if dated := [name for name in OF_RECORDS[1:] if getattr(args, name) is not None]:
        raise UserError(Setting(dated[0]), " needs dates, which arrays lack. Give --samples=N or --like=FILE.")
    if args.like and args.days is not None:
        raise UserError("--like gives the number of samples. Leave out --samples.")
    written = model.write_samples(args.out, args.days, args.like, args.seed, args.run, args.overwrite)
    shapes = (f"{name} {list(array.shape)}" for name, array in written.items())
    terminal.say(f"Wrote {args.out}: {', '.join(shapes)}.")
    if "conditions" in written and not args.like:
        terminal.say("The conditions are real ones, from the training data.")
