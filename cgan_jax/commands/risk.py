"""Give the chance that a year breaks each limit value, at one station or at each of a network."""

import argparse
from typing import TYPE_CHECKING

from cgan_jax.commands import flags, terminal, verdicts

if TYPE_CHECKING:
    from cgan_jax.analyses.limits.risk import Risk


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a workdir, or a folder with one for each station")
    parser.add_argument("--members", type=int, default=200, metavar="M", help="10 or more years (default: 200)")
    parser.add_argument(
        "--level-of", type=int, metavar="YEAR", help="take the trend's level in this year, not the latest"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="a scenario: 0.8 makes every hour 20%% lower")
    parser.add_argument("--unit", help="the record's unit, if it is unknown; no retraining is needed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help="for the page, the CSV and the figure (default: DIR)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    flags.add_overwrite_flag(parser)
    flags.add_limit_flags(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.analyses.limits import histograms
    from cgan_jax.analyses.limits.page import write_page
    from cgan_jax.analyses.limits.risk import CAVEAT, risk_in
    from cgan_jax.model import load
    from cgan_jax.output.files import check_replaceable, write_outputs
    from cgan_jax.training.workdir import Workdir

    workdir, name = Workdir(args.workdir), _file_name(args)
    page = (args.out or workdir.path) / f"{name}.html"
    figure = args.out / f"{name}.png" if args.out else workdir.figure(name)
    check_replaceable([page, page.with_suffix(".csv"), *[figure] * workdir.exists], args.overwrite)
    risk = risk_in(
        args.workdir,
        load,
        args.members,
        level_of=args.level_of,
        scale=args.scale,
        standard=args.standard,
        limits=flags.own_limits(args),
        unit=args.unit,
        seed=args.seed,
    )
    title = "; ".join(level.title for level in risk.levels)
    written: dict[str, str | None] = dict.fromkeys(["page", "table", "figure"])

    def write() -> None:
        write_page(risk, page, args.overwrite)
        written.update(page=str(page), table=str(page.with_suffix(".csv")))
        if workdir.exists:  # a network's figures are on its page
            write_outputs({figure: histograms.risk(risk, title)}, args.overwrite)
            written.update(figure=str(figure))

    failure = verdicts.try_writing(write)
    skipped = verdicts.skipped_in_words(risk, add_arguments)
    notes = [*verdicts.remark_lines(risk.remarks), *risk.notes]
    if args.json:
        facts = {"record": title, "unit": risk.unit, "level": risk.level, "scale": risk.scale, "note": CAVEAT}
        tables = {"limits": verdicts.as_json(risk.limits), "real": verdicts.as_json(risk.real)}
        terminal.show_json(facts | {"notes": notes, "skipped": skipped} | tables | written)
    else:
        _show(risk, [*notes, *verdicts.skipped_lines(skipped)])
        terminal.say(CAVEAT, *(f"{kind.title()}: {path}" for kind, path in written.items() if path))
    verdicts.after_writing(failure, args.out)


def _file_name(args: argparse.Namespace) -> str:
    """A scenario has files of its own."""
    words = ["risk"]
    if args.scale != 1:
        words.append(f"scale-{args.scale:g}")
    if args.level_of:
        words.append(f"level-of-{args.level_of}")
    return "-".join(words)


def _show(risk: "Risk", notes: list[str]) -> None:
    from cgan_jax.analyses.limits import tables
    from cgan_jax.analyses.limits.answers import WHY_CUTS_DIFFER, risk_answers
    from cgan_jax.analyses.limits.page import assumptions

    terminal.say(*assumptions(risk), verdicts.LEGEND)
    terminal.say("The cut in every hour would meet the limit in nine years out of ten.", WHY_CUTS_DIFFER, "")
    if risk.limits["station"].nunique(dropna=False) > 1:
        terminal.say("Synthetic years in breach, and the cut needed:")
        verdicts.show_tables(tables.network_risk_tables(risk.limits, risk.definitions))
    else:
        by_pollutant = zip(risk.levels, risk.limits.groupby("pollutant", sort=False), strict=True)
        verdicts.show_tables((level.title, tables.risk_table(rows)) for level, (_, rows) in by_pollutant)
        terminal.say("The record's own years, from measured hours:", verdicts.MARKS, "")
        verdicts.show_tables(tables.real_year_tables(risk.real, risk.definitions))
    if notes:
        terminal.say(*notes, "")
    terminal.say(*risk_answers(risk))
