"""What a command line gives to be read, so that no output takes its place."""

import argparse
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cgan_jax.commands import flags
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError
from cgan_jax.output.files import Inputs

READ = ("FILE", "PATH")  # how the help shows an argument that is read; a DIR is a workdir, or takes outputs


def inputs_of(parser: argparse.ArgumentParser, args: argparse.Namespace, arguments: Iterable[str]) -> Inputs:
    """Those of any command: its arguments, its flagfiles, and what its config names."""
    names: list[str | Path] = [*_flagfiles(arguments)]
    for action in parser._actions:
        if action.metavar in READ and action.dest != "out" and (given := getattr(args, action.dest, None)):
            names += given if isinstance(given, list) else [given]
    options = flags.config_of(args).data if "config" in args else DataConfig()
    names += [options.source, *options.covariate_files]
    if "madrid" in names and (folder := os.environ.get("CGAN_JAX_DATA")):
        names.append(folder)
    return Inputs([Path(name).expanduser() for name in names], is_data=lambda path: _is_data(path, options))


def _flagfiles(arguments: Iterable[str]) -> Iterator[str]:
    """With those that they name in turn."""
    found, texts = set(), ["\n".join(arguments)]
    while texts:
        for name in re.findall(r"(?m)^--?flagfile[=\n](.+)", texts.pop()):
            path = Path(name.strip()).expanduser()
            if path not in found and path.is_file():
                found.add(path)
                texts.append(path.read_text("utf-8", errors="replace"))
                yield str(path)


def _is_data(path: Path, options: DataConfig) -> bool:
    """Whether the reader would take a file that it finds in a folder."""
    from cgan_jax.air.readers.containers.files import Unreadable
    from cgan_jax.air.readers.reading import read_everything

    try:
        read_everything([path], options)
    except UserError as error:
        return not isinstance(error, Unreadable)
    return True
