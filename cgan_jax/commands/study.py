"""Train every combination of some settings, with many seeds each, and compare them."""

import argparse

from cgan_jax.commands import compare, flags
from cgan_jax.errors import Setting, UserError

CLUSTER_SETTINGS = ("partition", "account", "qos", "gpus", "cpus", "memory_gb", "minutes", "array_size")


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    compare.add_metric(parser)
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


def run(args: argparse.Namespace) -> None:
    flags.config_of(args)  # a mistake in it is refused before the slow imports
    vary = _lists(args.vary)
    cluster = {name: getattr(args, name) for name in CLUSTER_SETTINGS if getattr(args, name) is not None}
    if cluster and not args.slurm:
        raise UserError(Setting(next(iter(cluster))), " is a setting of --slurm. Add that, or leave it out.")
    from cgan_jax.commands import progress
    from cgan_jax.evaluation.own_metrics import own_metrics
    from cgan_jax.studies.comparison import check_metric
    from cgan_jax.studies.slurm import Slurm
    from cgan_jax.studies.sweep import study

    check_metric(args.metric, own_metrics(args.metrics))
    if args.slurm and args.tensorboard:
        raise UserError("--tensorboard follows a training on this machine. With --slurm, leave it out.")
    with progress.shown(args.tensorboard) as callback:
        runs = study(
            args.files or None,
            args.config,
            vary=vary,
            workdir=args.workdir,
            overrides=flags.overrides(args),
            slurm=Slurm(**cluster) if args.slurm else None,
            progress=callback,
            overwrite=args.overwrite,
            metrics=args.metrics,
        )
    compare.show([args.workdir / name for name in runs["variant"].unique()], args.metric, args.workdir, args.overwrite)


def _lists(texts: list[str]) -> dict[str, list[str]]:
    vary = {}
    for text in texts:
        name, _, values = text.removeprefix("config.").partition("=")
        if name in vary:
            raise UserError(f"--vary names {name} twice. Give all its values in one list.")
        vary[name] = values.split(",") if values else []
    return vary
