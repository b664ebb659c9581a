"""Write out a workdir's folds, for another tool to train on the same weeks."""

import argparse
import shlex

from cgan_jax.commands import flags, terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a workdir that `train` made")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder, best named after the tool")
    flags.add_overwrite_flag(parser)


def run(args: argparse.Namespace) -> None:
    from cgan_jax.evaluation.outside import write_folds

    folder = write_folds(args.workdir, args.out, args.overwrite)
    workdir, out = shlex.quote(args.workdir), shlex.quote(args.out)
    terminal.say(
        f"Wrote the folds to {folder}. Train the tool on each fold-K/train.csv, and put its output beside that file.",
        f"Then: cgan-jax evaluate {workdir} --synthetic={out} && cgan-jax compare {workdir} {out}",
    )
