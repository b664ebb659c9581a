"""Give the chance that a year breaks each limit value."""

import argparse
import json
from pathlib import Path

from cgan_jax.commands import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR")
    parser.add_argument("--members", type=int, default=200, metavar="M", help="10 or more years (default: 200)")
    parser.add_argument(
        "--level-of", type=int, metavar="YEAR", help="take the trend's level in this year, not the latest"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="a scenario: 0.8 makes every hour 20%% lower")
    parser.add_argument("--limit", action="append", default=[], help="add PERIOD:LEVEL[:TIMES_ALLOWED], as day:50:18")
    parser.add_argument("--unit", help="the record's unit, if it is unknown")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the figure (default: the workdir's figures/)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    from cgan_jax.limits.risk import CAVEAT
    from cgan_jax.records.names import pretty_unit
    from cgan_jax.report import limit_figures, limit_tables
    from cgan_jax.sampling.model import load
    from cgan_jax.storage.files import write_file

    model = load(args.workdir)
    risk = model.risk(
        args.members, level_of=args.level_of, scale=args.scale, limits=args.limit, unit=args.unit, seed=args.seed
    )
    scenario = f"-scale-{args.scale:g}" * (args.scale != 1) + f"-level-of-{args.level_of}" * bool(args.level_of)
    figure = model.workdir.figure(f"risk{scenario}")
    figure = args.out / figure.name if args.out else figure
    write_file(figure, limit_figures.risk(risk, model.record.title))
    if args.json:
        facts = {
            "record": model.record.title,
            "unit": risk.unit,
            "level": risk.level,
            "scale": risk.scale,
            "note": CAVEAT,
        }
        rows = {name: json.loads(getattr(risk, name).to_json(orient="records")) for name in ("limits", "real")}
        terminal.show_json(facts | rows | {"figure": str(figure)})
        return
    terminal.say(f"{model.record.title}; limits in {pretty_unit(risk.unit)}, with the exceedances allowed in brackets.")
    terminal.say(risk.level + f" Every hour is scaled by {risk.scale:g}." * (risk.scale != 1))
    terminal.show_table(limit_tables.risk_table(risk.limits))
    terminal.say("The cut is from the unscaled level, and would meet the limit in nine years out of ten.", "")
    terminal.say("The record's own years, from measured hours (* in breach):")
    terminal.show_table(limit_tables.real_years_table(risk.real))
    terminal.say(CAVEAT, f"Figure: {figure}")
