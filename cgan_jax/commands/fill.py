"""Fill the gaps of all stations together, or a site's missing hours from a network."""

import argparse

from cgan_jax.commands import flags, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    flags.add_limit_flags(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.air.calendar import Calendar
    from cgan_jax.air.filling.filling import check_writable, filling_of
    from cgan_jax.air.limits.choice import Choice

    options = flags.config_of(args).data
    Calendar.of(options).check_region()
    choice = Choice.of(args.standard, flags.own_limits(args))
    check_writable(args.out, args.overwrite)
    filling = filling_of(args.files, args.network, options, args.members, args.seed, choice)
    page = filling.write(args.out.parent, args.overwrite, table=args.out.name)

    terminal.say_written(args.out, filling.members * filling.rows_a_member, *filling.channels)
    terminal.show_report(filling.report)
    terminal.say(f"The gaps, yearly means and exceedances are on the page {page}, and in tables beside it.")
