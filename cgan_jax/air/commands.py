"""The commands for a monitoring network: flags in, one call, text out. Heavy imports wait until a command runs."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from cgan_jax import flags, terminal
from cgan_jax.config import FIELDS
from cgan_jax.errors import count_of

if TYPE_CHECKING:
    from cgan_jax.air.change.result import NetworkResult, StationResult

ASSESSMENT = Path("runs", "assessment")
LIMITS_GROUP = "limits (default: EU 2008/50, EU from 2030 and WHO 2021)"


def assess_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or zips; or `madrid`, or `example`")
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help=f"for the page and the CSV (default: {ASSESSMENT})"
    )
    parser.add_argument("--json", action="store_true", help="print a row for each station, pollutant, year and limit")
    flags.add_overwrite_flag(parser)
    _limit_flags(parser)
    flags.add_config_flags(parser)


def assess(args: argparse.Namespace) -> None:
    """Judge every station's measured years against the limit values. No training is needed."""
    from cgan_jax.air.limits.assessment import PAGE, TABLE, assess_source
    from cgan_jax.air.limits.choice import Choice
    from cgan_jax.output.files import check_replaceable

    folder = args.out or ASSESSMENT
    check_replaceable([folder / PAGE, folder / TABLE], args.overwrite)
    choice = Choice.of(args.standard, _own_limits(args))
    assessment = assess_source(args.files, flags.config_of(args).data, choice)
    with terminal.after_writing(lambda: assessment.write(folder, args.overwrite), args.out) as written:
        paths = [f"{kind.title()}: {path}" for kind, path in (written or {}).items()]
        if args.json:
            terminal.show_json(assessment.summary())
            terminal.aside(*assessment.report.remarks, *paths)
        else:
            terminal.show_report(assessment.report)
            terminal.say(*paths)


def risk_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a workdir, or a folder with one for each station")
    parser.add_argument("--members", type=int, default=200, metavar="M", help="10 or more years (default: 200)")
    parser.add_argument(
        "--level-of", type=int, metavar="YEAR", help="take this year's mean, not that of the latest twelve months"
    )
    parser.add_argument(
        "--scale", type=float, default=1.0, metavar="X", help="a scenario: 0.8 makes every hour 20%% lower"
    )
    parser.add_argument("--unit", help="the record's unit, if it is unknown; no retraining is needed")
    flags.add_seed_flag(parser)
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help="for the page, the CSV and the figure (default: DIR)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    flags.add_overwrite_flag(parser)
    _limit_flags(parser)


def risk(args: argparse.Namespace) -> None:
    """Give the chance that a year breaks each limit value, at one station or at each of a network."""
    from cgan_jax import api
    from cgan_jax.air.limits.risk import is_workdir, risk_paths
    from cgan_jax.output.files import check_replaceable

    folder, is_one_model = args.out or args.workdir, is_workdir(args.workdir)
    check_replaceable(risk_paths(folder, args.scale, args.level_of, is_one_model).values(), args.overwrite)
    risk = api.risk(
        args.workdir,
        args.members,
        level_of=args.level_of,
        scale=args.scale,
        standard=args.standard,
        limits=_own_limits(args),
        unit=args.unit,
        seed=args.seed,
    )
    with terminal.after_writing(lambda: risk.write(folder, args.overwrite), args.out) as written:
        paths = {kind: str(path) for kind, path in (written or {}).items()}
        if args.json:
            skipped = {name: flags.respelled(str(error)) for name, error in risk.skipped.items()}
            terminal.show_json(
                risk.summary() | {"skipped": skipped, "page": None, "table": None, "figure": None} | paths
            )
        else:
            terminal.show_report(risk.report)
            terminal.say(*(f"{kind.title()}: {path}" for kind, path in paths.items()))


def fill_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="one station or many; with --network, the site")
    parser.add_argument(
        "--network",
        action="append",
        metavar="PATH",
        help="neighbours' files, over whose whole period the site is filled",
    )
    parser.add_argument(
        "--out", required=True, type=flags.path, metavar="FILE", help="the table; its page goes to FILE.html"
    )
    parser.add_argument("--members", type=int, default=100, metavar="M", help="how many fillings (default: 100)")
    flags.add_seed_flag(parser)
    flags.add_overwrite_flag(parser)
    _limit_flags(parser)
    flags.add_config_flags(parser)


def fill(args: argparse.Namespace) -> None:
    """Fill the gaps of all stations together, or a site's missing hours from a network."""
    from cgan_jax.air.calendar import Calendar
    from cgan_jax.air.filling.filling import check_writable, filling_of
    from cgan_jax.air.limits.choice import Choice
    from cgan_jax.air.record import Record

    options = flags.config_of(args).data
    Calendar.of(options).check_region()
    choice = Choice.of(args.standard, _own_limits(args))
    check_writable(args.out, args.overwrite)
    filling = filling_of(args.files, args.network, options, args.members, args.seed, choice)
    page = filling.write(args.out.parent, args.overwrite, table=args.out.name)

    rows = count_of(filling.members * filling.rows_a_member, "row")
    terminal.say(f"Wrote {rows} to {args.out}: {Record(tuple(filling.channels)).in_brief}.")
    terminal.show_report(filling.report)
    terminal.say(f"The gaps, yearly means and exceedances are on the page {page}, and in tables beside it.")


def trend_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="two years or more, of hours or of daily means")
    _result_flags(parser, "trend")
    flags.add_config_flags(parser)


def trend(args: argparse.Namespace) -> None:
    """Say which way a record is going, with the weather and the seasons taken out."""
    from cgan_jax.air.change.trend import trend

    _write_and_show(trend(args.files, config=args.config, overrides=flags.overrides(args)), "trend", args)


def effect_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the site's record, with two years before the date")
    parser.add_argument("--since", required=True, metavar="DATE", help="the intervention's first day")
    parser.add_argument("--until", metavar="DATE", help="the last day to judge (default: the record's last)")
    parser.add_argument("--network", action="append", metavar="PATH", help="control stations")
    _result_flags(parser, "effect")
    _limit_flags(parser)
    flags.add_reading_flags(parser)
    for name in FIELDS:
        if name.startswith("data."):  # such as the holidays
            parser.add_argument(f"--config.{name}", dest=name, help=argparse.SUPPRESS)


def effect(args: argparse.Namespace) -> None:
    """Say what changed after a date: against the calendar, beyond the weather, or against control stations."""
    from cgan_jax.air.change.estimate import effect

    result = effect(
        args.files,
        args.since,
        args.until,
        network=args.network,
        overrides=flags.overrides(args),
        standard=args.standard,
        limits=_own_limits(args),
    )
    _write_and_show(result, "effect", args)


def _result_flags(parser: argparse.ArgumentParser, name: str) -> None:
    """Of `trend` and `effect`."""
    parser.add_argument("--out", type=flags.path, metavar="DIR", help=f"for the page and tables (default: runs/{name})")
    parser.add_argument("--json", action="store_true", help="print one object, or a list for --station=all")
    flags.add_overwrite_flag(parser)


def _write_and_show(result: "StationResult | NetworkResult", name: str, args: argparse.Namespace) -> None:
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


def folds_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a workdir that `train` made")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder, best named after the tool")
    flags.add_overwrite_flag(parser)


def folds(args: argparse.Namespace) -> None:
    """Write out a workdir's folds, for another tool to train on the same weeks."""
    from cgan_jax.air.evaluation.folds import write_folds

    folder = write_folds(args.workdir, args.out, args.overwrite)
    workdir, out = shlex.quote(args.workdir), shlex.quote(args.out)
    terminal.say(
        f"Wrote the folds to {folder}. Train the tool on each fold-K/train.csv, and put its output beside that file.",
        f"Then: cgan-jax evaluate {workdir} --synthetic={out} && cgan-jax compare {workdir} {out}",
    )


def _limit_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(LIMITS_GROUP)
    group.add_argument("--standard", metavar="NAME", help="only this one; a part of its name will do, as 2030 or who")
    group.add_argument(
        "--limits",
        action="append",
        default=[],
        type=flags.path,
        metavar="FILE",
        help="your own table in their place, with the columns pollutant, period, level, unit and allowed",
    )
    group.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="TEXT",
        help="add a limit such as day:50:18. In full it is [POLLUTANT:]PERIOD:LEVEL[UNIT] "
        "and then [:TIMES_ALLOWED[:YEARS]], where the period is hour, 8h, day or year",
    )


def _own_limits(args: argparse.Namespace) -> list[Path | str]:
    return [*args.limits, *args.limit]
