"""The commands for generative models: flags in, one call of api.py, text out. Heavy imports wait until one runs."""

import argparse
import importlib.util
import itertools
import json
import os
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import cgan_jax
from cgan_jax import flags, terminal
from cgan_jax.config import load_config
from cgan_jax.errors import UserError

ASKED = ("days", "season", "day_type", "start", "end", "members", "level_of", "covariate_file", "like")
CLUSTER_SETTINGS = ("partition", "account", "qos", "gpus", "cpus", "memory_gb", "minutes", "array_size")


def train_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="files, folders, zips, an .npz, `madrid` or `example`")
    parser.add_argument("--workdir", metavar="DIR", help="where the result goes (default: a folder under runs/)")
    parser.add_argument(
        "--network", metavar="PATH", action="append", help="first extend the record from these stations"
    )
    parser.add_argument(
        "--no-report", action="store_true", help="skip the scoring and the page, which `evaluate` can make later"
    )
    flags.add_training_flags(parser)


def train(args: argparse.Namespace) -> None:
    """Train on a record, evaluate the result, and write a report."""
    options = flags.config_of(args).data  # a mistake in it is refused before the slow imports
    from cgan_jax import api

    given = {"workdir": args.workdir, "overrides": flags.overrides(args), "metrics": args.metrics}
    given |= {"report": not args.no_report, "overwrite": args.overwrite}
    if api.are_several_stations(args.files or options.source, options):
        if args.network or not args.workdir:
            raise UserError("Several stations need a --workdir, which gets a folder for each, and take no --network.")
        with terminal.progress_shown(args.tensorboard) as progress:
            stations = cgan_jax.fit_stations(args.files or None, args.config, progress=progress, **given)
        terminal.show_report(stations.report)
        return
    with terminal.progress_shown(args.tensorboard) as progress:
        model = api.fit(args.files or None, args.config, network=args.network, progress=progress, **given)
    if args.no_report:
        terminal.say(
            *model.notes, f"Not scored. `evaluate` scores it and writes its report. Workdir: {model.workdir.path}"
        )
    else:
        terminal.show_report(model.report)
        terminal.say(f"Report: {model.workdir.report}")


def sample_flags(parser: argparse.ArgumentParser) -> None:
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
    parser.add_argument(
        "--epoch", type=int, metavar="N", help="take the runs as they were at this epoch, if it was kept"
    )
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


def sample(args: argparse.Namespace) -> None:
    """Generate single days, continuous series or arrays from a workdir."""
    from cgan_jax.output.files import check_place_for_data, check_replaceable

    check_place_for_data(args.out)
    check_replaceable([args.out], args.overwrite)
    asked = {name: getattr(args, name) for name in ASKED}
    model = cgan_jax.load(args.workdir, args.epoch)
    terminal.say(*model.write_samples(args.out, args.overwrite, args.seed, args.run, **asked))


def evaluate_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", nargs="?", metavar="DIR", help="a workdir; or else give --real and --synthetic")
    parser.add_argument("--real", action="append", metavar="FILE", help="the record to compare with")
    parser.add_argument(
        "--synthetic",
        metavar="PATH",
        help="days or dated series, as `sample` writes them; beside DIR, a folder that `folds` wrote",
    )
    parser.add_argument("--train", action="append", metavar="FILE", help="what the tool trained on, if not --real")
    flags.add_metrics_flag(parser)
    flags.add_overwrite_flag(parser)
    flags.add_config_flags(parser)


def evaluate(args: argparse.Namespace) -> None:
    """Judge a workdir again, or score another tool's synthetic data."""
    is_outside = args.real and args.synthetic and not args.workdir
    if not is_outside and (args.real or args.train or args.config or flags.overrides(args) or not args.workdir):
        raise UserError("Give a workdir alone, a workdir and --synthetic, or --real and --synthetic.")
    from cgan_jax import api

    if is_outside:
        scored = api.score_outside(args.real, args.synthetic, args.train, flags.config_of(args).data, args.metrics)
    else:
        scored = api.score_workdir(args.workdir, args.synthetic, args.overwrite, args.metrics)
    terminal.show_report(scored.report)
    if args.workdir and args.synthetic:
        terminal.say(f"Wrote scores.csv to {args.synthetic}, which `compare` now takes.")
    elif args.workdir:
        terminal.say(f"Report: {flags.path(args.workdir).absolute() / 'report.html'}")


def study_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="files, folders, zips, an .npz, `madrid` or `example`")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="FIELD=A,B",
        help="a setting and its values; several give every combination",
    )
    parser.add_argument(
        "--workdir", type=flags.path, required=True, metavar="DIR", help="gets a workdir for each variant"
    )
    _metric_flag(parser)
    slurm = parser.add_argument_group("on a cluster")
    slurm.add_argument("--slurm", action="store_true", help="submit the chunks as a job array, and wait for them")
    slurm.add_argument("--partition", metavar="NAME", help="Slurm's partition (default: the cluster's)")
    slurm.add_argument("--account", metavar="NAME", help="the account to charge")
    slurm.add_argument("--qos", metavar="NAME", help="Slurm's quality of service")
    slurm.add_argument("--memory-gb", type=int, metavar="N", help="for each job (default: 8)")
    slurm.add_argument("--array-size", type=int, metavar="N", help="the most jobs in one array (default: 1000)")
    slurm.add_argument("--gpus", type=int, metavar="N", help="for each job (default: 0)")
    slurm.add_argument("--cpus", type=int, metavar="N", help="for each job (default: 2)")
    slurm.add_argument(
        "--minutes", type=int, metavar="N", help="each job's time limit, after which it is queued again (default: 60)"
    )
    flags.add_training_flags(parser)


def study(args: argparse.Namespace) -> None:
    """Train every combination of some settings, with many seeds each, and compare them."""
    options = flags.config_of(args).data  # a mistake in it is refused before the slow imports
    vary = _lists(args.vary)
    cluster = {name: getattr(args, name) for name in CLUSTER_SETTINGS if getattr(args, name) is not None}
    if cluster and not args.slurm:
        raise UserError(f"`{next(iter(cluster))}` is a setting of --slurm. Add that, or leave it out.")
    if args.slurm and args.tensorboard:
        raise UserError("--tensorboard follows a training on this machine. With --slurm, leave it out.")
    from cgan_jax import api
    from cgan_jax.evaluation.own_metrics import own_metrics
    from cgan_jax.studies.comparison import check_metric

    rubric = api.rubric_of(api.holds_arrays(args.files or None, options))
    check_metric(args.metric, {**rubric.metrics, **own_metrics(args.metrics, rubric)})
    with terminal.progress_shown(args.tensorboard) as callback:
        runs = api.study(
            args.files or None,
            args.config,
            vary=vary,
            workdir=args.workdir,
            overrides=flags.overrides(args),
            slurm=cgan_jax.Slurm(**cluster) if args.slurm else None,
            progress=callback,
            overwrite=args.overwrite,
            metrics=args.metrics,
        )
    _show_comparison(
        [args.workdir / name for name in runs["variant"].unique()], args.metric, args.workdir, args.overwrite
    )


def _lists(texts: list[str]) -> dict[str, list[str]]:
    vary = {}
    for text in texts:
        name, _, values = text.removeprefix("config.").partition("=")
        if name in vary:
            raise UserError(f"--vary names {name} twice. Give all its values in one list.")
        vary[name] = values.split(",") if values else []
    return vary


def _metric_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric", metavar="NAME", default="auc", help="the metric that gives the verdict (default: auc)"
    )


def compare_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdirs",
        nargs="+",
        type=flags.path,
        metavar="DIR",
        help="studies, workdirs of the same record, or scored folds",
    )
    parser.add_argument(
        "--out", type=flags.path, metavar="DIR", help="for the tables and the page (default: the first DIR)"
    )
    parser.add_argument(
        "--pollutant", metavar="NAME", help="of several, the one to compare by (default: each metric's worst)"
    )
    parser.add_argument(
        "--label",
        dest="labels",
        nargs=2,
        action="append",
        default=[],
        metavar=("VARIANT", "LABEL"),
        help="a short label for a variant, given by its name or its path; may be repeated",
    )
    flags.add_overwrite_flag(parser)
    _metric_flag(parser)


def compare(args: argparse.Namespace) -> None:
    """Say whether one variant is really better than another."""
    out = args.out or args.workdirs[0]
    _show_comparison(
        args.workdirs, args.metric, out, args.overwrite, pollutant=args.pollutant, labels=dict(args.labels)
    )


def _show_comparison(workdirs: Sequence[Path], metric: str, out: Path, overwrite: bool, **options: Any) -> None:
    comparison = cgan_jax.compare(workdirs, metric, **options)
    terminal.show_report(comparison.report)
    terminal.say(f"Page: {comparison.write(out, overwrite)}, beside comparison.csv and comparison.tex")


def benchmark_flags(parser: argparse.ArgumentParser) -> None:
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


def benchmark(args: argparse.Namespace) -> None:
    """Time the paper's model in JAX beside PyTorch."""
    if not re.fullmatch(r"([1-9]\d{0,2}|1000)(,([1-9]\d{0,2}|1000))*", args.runs):
        raise UserError(f"--runs must list whole numbers from 1 to 1000, as in 1,10,100, not '{args.runs}'.")
    if importlib.util.find_spec("torch") is None:
        raise UserError("The benchmark needs PyTorch. Install the extra `torch`: in a checkout, pip install '.[torch]'")
    _check_one_cuda()
    os.environ["PYTHONSAFEPATH"] = "1"  # or the contenders' processes would run a `socket.py` of the current folder
    from cgan_jax import api
    from cgan_jax.benchmark import race, summary
    from cgan_jax.output.files import write_outputs

    config = load_config("configs/no2.py").override(flags.overrides(args))
    days = api.days_in(args.files or "example", config.data)
    result = race.benchmark(days, config, sorted({int(runs) for runs in args.runs.split(",")}))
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
