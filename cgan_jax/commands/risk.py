"""Give the chance that a year breaks each limit value, at one station or at each of a network."""

import argparse

from cgan_jax.commands import flags, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    flags.add_limit_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax import model
    from cgan_jax.air.limits.risk import is_workdir, risk_paths
    from cgan_jax.output.files import check_replaceable

    folder, is_one_model = args.out or args.workdir, is_workdir(args.workdir)
    check_replaceable(risk_paths(folder, args.scale, args.level_of, is_one_model).values(), args.overwrite)
    risk = model.risk(
        args.workdir,
        args.members,
        level_of=args.level_of,
        scale=args.scale,
        standard=args.standard,
        limits=flags.own_limits(args),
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
