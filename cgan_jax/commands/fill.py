"""Fill a site's missing hours from neighbouring stations."""

import argparse

from cgan_jax.commands import flags, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the site's record")
    parser.add_argument("--network", required=True, action="append", metavar="PATH", help="the neighbours' files")
    parser.add_argument(
        "--out", required=True, type=flags.path, metavar="FILE", help="the table; its figure goes to FILE.png"
    )
    parser.add_argument("--members", type=int, default=100, metavar="M", help="how many fillings (default: 100)")
    parser.add_argument("--seed", type=int, default=0)
    flags.add_overwrite_flag(parser)
    flags.add_limit_flags(parser)
    flags.add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.analyses.filling import report
    from cgan_jax.analyses.filling.filling import Filling
    from cgan_jax.analyses.limits.choice import Choice
    from cgan_jax.data.calendar import Calendar
    from cgan_jax.data.readers.reading import read_channel
    from cgan_jax.data.summary import left_out
    from cgan_jax.output.files import check_replaceable, write_outputs
    from cgan_jax.output.tables import check_name, write_table

    options = flags.config_of(args).data
    Calendar.of(options).check_region()
    choice = Choice.of(args.standard, flags.own_limits(args))
    check_name(args.out, [*args.files, *args.network])
    figure = args.out.with_name(args.out.name + ".png")
    check_replaceable([args.out, figure], args.overwrite)
    filling = Filling(read_channel(args.files, options), args.network, options, args.members, args.seed, choice)
    terminal.say_written(args.out, write_table(args.out, filling.pieces(), args.overwrite), filling.site)
    terminal.say(*left_out(filling.site), *report.check_in_words(filling))
    terminal.show_table(report.filled_years_table(filling.years))
    terminal.say(
        "A year that lacks two months on end gets no mean, and one with under 85% of its hours no counts.",
        "The usual scaling needs measured hours in the year, and neighbours with 85% of theirs.",
    )
    if len(filling.exceedances):
        terminal.show_table(report.exceedances_table(filling.exceedances))
        terminal.say(report.ABOUT_EXCEEDANCES)
    add_arguments(parser := flags.Parser())
    for reason in filling.counted.omitted:
        terminal.say(reason.worded(parser.spell))
    write_outputs({figure: report.filling_figure(filling)}, args.overwrite)
    terminal.say(f"Figure: {figure}")
