"""Judge every station's measured years against the limit values. No training is needed."""

import argparse
from pathlib import Path

from cgan_jax.commands import flags, terminal

DEFAULT_FOLDER = Path("runs", "assessment")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or zips; or `madrid`, or `example`")
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help=f"for the page and the CSV (default: {DEFAULT_FOLDER})"
    )
    parser.add_argument("--json", action="store_true", help="print a row for each station, pollutant, year and limit")
    flags.add_overwrite_flag(parser)
    flags.add_limit_flags(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.air.limits.assessment import PAGE, TABLE, assess_source
    from cgan_jax.air.limits.choice import Choice
    from cgan_jax.output.files import check_replaceable

    folder = args.out or DEFAULT_FOLDER
    check_replaceable([folder / PAGE, folder / TABLE], args.overwrite)
    choice = Choice.of(args.standard, flags.own_limits(args))
    assessment = assess_source(args.files, flags.config_of(args).data, choice)
    with terminal.after_writing(lambda: assessment.write(folder, args.overwrite), args.out) as written:
        paths = [f"{kind.title()}: {path}" for kind, path in (written or {}).items()]
        if args.json:
            terminal.show_json(assessment.summary())
            terminal.aside(*assessment.report.remarks, *paths)
        else:
            terminal.show_report(assessment.report)
            terminal.say(*paths)
