"""Time the paper's model in JAX beside PyTorch."""

import argparse
import importlib.util
import itertools
import json
import os
import re
from importlib import metadata
from pathlib import Path

from cgan_jax.commands import flags, terminal
from cgan_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the record to train on (default: example)")
    parser.add_argument(
        "--runs", default="1,10,100", metavar="N,N", help="the numbers of runs to time (default: 1,10,100)"
    )
    parser.add_argument(
        "--out",
        type=flags.path,
        default=Path("benchmark"),
        metavar="DIR",
        help="for the JSON and the plot (default: benchmark)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    flags.add_reading_flags(parser)


def run(args: argparse.Namespace) -> None:
    if not re.fullmatch(r"([1-9]\d{0,2}|1000)(,([1-9]\d{0,2}|1000))*", args.runs):
        raise UserError(f"--runs must list whole numbers from 1 to 1000, as in 1,10,100, not '{args.runs}'.")
    if importlib.util.find_spec("torch") is None:
        raise UserError("The benchmark needs PyTorch. Install the extra `torch`: in a checkout, pip install '.[torch]'")
    _check_one_cuda()
    os.environ["PYTHONSAFEPATH"] = "1"  # or the contenders' processes would run a `socket.py` of the current folder
    from cgan_jax.config import load_config
    from cgan_jax.output.files import write_outputs
    from cgan_jax.studies.benchmark import race, summary

    config = load_config("configs/no2.py").override(flags.overrides(args))
    result = race.benchmark(args.files or "example", config, sorted({int(runs) for runs in args.runs.split(",")}))
    # A benchmark takes minutes, so an earlier one is kept.
    number = next(k for k in itertools.count(1) if not any(args.out.glob(f"benchmark-{k}.*")))
    times, plot = args.out / f"benchmark-{number}.json", args.out / f"benchmark-{number}.png"
    write_outputs({times: json.dumps(result, indent=2), plot: summary.plot(result)}, overwrite=False)
    if args.json:
        terminal.show_json(result)
        return
    terminal.show_pairs(summary.setting(result))
    for table in summary.tables(result):
        terminal.show_table(table)
    terminal.say(*summary.notes(result), f"Wrote {times} and {plot}")


def _check_one_cuda() -> None:
    installed = {each.name.replace("_", "-") for each in metadata.distributions()}
    if {"nvidia-cudnn-cu12", "nvidia-cudnn-cu13"} <= installed:
        raise UserError(
            "CUDA 12 and 13 are both installed, and overwrite each other's files. "
            "In a new environment, install the pair that agree: pip install '.[cuda13,torch]'"
        )
