"""Train on a record, evaluate the result, and write a report."""

import argparse

from cgan_jax.commands import evaluate, flags, terminal
from cgan_jax.config import Config, load_config
from cgan_jax.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="files, folders, zips, an .npz, `madrid` or `example`")
    parser.add_argument("--workdir", metavar="DIR", help="where the result goes (default: a folder under runs/)")
    parser.add_argument(
        "--network", metavar="PATH", action="append", help="first extend the record from these stations"
    )
    parser.add_argument(
        "--no-report", action="store_true", help="skip the scoring and the page, which `evaluate` can make later"
    )
    flags.add_training_flags(parser)


def run(args: argparse.Namespace) -> None:
    options = flags.config_of(args).data  # a mistake in it is refused before the slow imports
    is_list = "," in (options.station or "")
    if not options.joint and (options.all_stations or (is_list and not _is_one_station(args))):
        _train_stations(args)
    else:
        _train_one(args)


def _is_one_station(args: argparse.Namespace) -> bool:
    """A name may hold a comma."""
    from cgan_jax.air.readers.reading import read_everything

    options = flags.config_of(args).data
    record, refused = read_everything(args.files or options.source, options)
    return len({channel.station for channel in record.channels}) == 1 and not refused


def _train_stations(args: argparse.Namespace) -> None:
    if args.network or not args.workdir:
        raise UserError("Several stations need a --workdir, which gets a folder for each, and take no --network.")
    from cgan_jax.commands import progress
    from cgan_jax.studies.stations import fit_stations

    with progress.shown(args.tensorboard) as callback:
        trained = fit_stations(
            args.files or None,
            args.config,
            workdir=args.workdir,
            overrides=flags.overrides(args),
            progress=callback,
            report=not args.no_report,
            overwrite=args.overwrite,
            metrics=args.metrics,
        )
    terminal.show_table(trained.table)
    for label, error in trained.skipped.items():
        terminal.say(f"Skipped {label}: {error.worded(flags.Parser().spell)}")
    terminal.say(f"`risk {args.workdir}` gives one table for all, and `evaluate` on a station's folder its report.")


def _train_one(args: argparse.Namespace) -> None:
    from cgan_jax.commands import progress
    from cgan_jax.evaluation import tables
    from cgan_jax.evaluation.results import stored_scores
    from cgan_jax.pipeline import fit

    with progress.shown(args.tensorboard) as callback:
        model = fit(
            args.files or None,
            args.config,
            workdir=args.workdir,
            overrides=flags.overrides(args),
            network=args.network,
            progress=callback,
            report=not args.no_report,
            overwrite=args.overwrite,
            metrics=args.metrics,
        )
    if not args.no_report:
        channels = () if model.workdir.holds_arrays else model.record.targets
        evaluate.show_scores(stored_scores(model), *channels)
        terminal.say("")
        if channels and _is_the_papers(model.config):
            terminal.say("The paper's RMSE to each class's mean profile, over runs. The real days' own is right.")
            terminal.show_table(tables.rmse_table(model.workdir.read_table("rmse")))
    terminal.say(tables.computing_time(model.history))
    for run in model.runs:
        if run.diverged:
            terminal.say(f"Run {run.index} is left out. {run.fault}")
    if args.no_report:
        terminal.say(f"Not scored. `evaluate` scores it and writes its report. Workdir: {model.workdir.path}")
    else:
        terminal.say(f"Report: {model.workdir.report}")


def _is_the_papers(config: Config) -> bool:
    """The paper's model, at any width."""
    paper = load_config("configs/no2.py").override({"model.width": config.model.width})
    return config.model == paper.model
