"""`cgan-jax`: take the command from the first argument, and run it.

To read the training, open train.py, which has it from one run to many. The GAN's update is `Gan.step` in gan.py.
The way there is commands.py (flags), api.py (data) and jobs.py (workdirs).
"""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import app
from absl import logging as absl_logging
from absl.logging import converter

from cgan_jax import __version__, startup
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, printable
from cgan_jax.flags import Parser, command_word, inputs_of, parse, with_flagfiles
from cgan_jax.output.files import protecting
from cgan_jax.terminal import PlainFormatter

GROUPS = {
    "generative models": ("train", "sample", "evaluate", "study", "compare", "folds", "benchmark"),
    "a monitoring network": ("inspect", "assess", "risk", "fill", "trend", "effect"),
}
# Each command's module has a function of its name, and NAME_flags to add its flags.
MODULES = dict.fromkeys(GROUPS["generative models"], "cgan_jax.commands")
MODULES |= dict.fromkeys(["folds", *GROUPS["a monitoring network"]], "cgan_jax.air.commands")
MODULES |= {"inspect": "cgan_jax.air.inspection"}


class Invocation(NamedTuple):
    name: str
    parser: Parser
    args: argparse.Namespace
    arguments: Sequence[str]

    def run(self) -> None:
        with self.parser.spelling_flags(), protecting(inputs_of(self.parser, self.args, self.arguments, _is_data)):
            _function(self.name)(self.args)


def _function(command: str, suffix: str = "") -> Any:
    return getattr(importlib.import_module(MODULES[command]), command + suffix)


def _is_data(path: Path, options: DataConfig) -> bool:
    from cgan_jax import api  # the help starts sooner without it

    return api.is_data(path, options)


def invocation(arguments: Sequence[str]) -> Invocation:
    rest = with_flagfiles(arguments)
    first = command_word(rest)
    name = first if first in MODULES else "train"
    if first in MODULES:
        rest.remove(name)
    parser = parser_of(name)
    if name == "train" and any(word.startswith(("-h", "--help")) for word in rest):
        parser.epilog = overview()
    with parser.spelling_flags():
        return Invocation(name, parser, parse(parser, rest), arguments)


def parser_of(name: str) -> Parser:
    parser = Parser(
        prog=f"cgan-jax {name}",
        description=_function(name).__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _function(name, "_flags")(parser)
    if name == "train":  # which `cgan-jax` alone stands for
        parser.add_argument(
            "--version", action="version", version=f"cgan-jax {__version__}", help="show the version, and exit"
        )
    parser.usage = parser.short_usage()
    return parser


def overview() -> str:
    lines = []
    for group, names in GROUPS.items():
        lines += [f"commands for {group}:", *(f"  {name:<10} {_function(name).__doc__}" for name in names), ""]
    return "\n".join([*lines, "train is the default, and each command has its own --help."])


def run(arguments: Sequence[str]) -> None:
    invocation(arguments).run()


def _under_absl(asked: Invocation) -> None:
    if absl_logging.get_verbosity() <= absl_logging.INFO:  # the libraries' chatter is for --verbosity=1
        logging.getLogger("cgan_jax").setLevel(converter.absl_to_standard(absl_logging.get_verbosity()))
        absl_logging.set_verbosity(min(absl_logging.get_verbosity(), absl_logging.WARNING))
        absl_logging.get_absl_handler().setFormatter(PlainFormatter())
    asked.run()
    sys.stdout.flush()


def main() -> None:
    startup.tune()
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        app.run(_under_absl, flags_parser=lambda argv: invocation(argv[1:]))
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except UserError as error:
        logging.getLogger("cgan_jax").debug("The refusal came from here", exc_info=True)
        print(f"cgan-jax: {printable(error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as interrupt:
        print("cgan-jax: stopped. The same command resumes a training.", file=sys.stderr)
        sys.exit(128 + next(iter(interrupt.args), signal.SIGINT))


def _interrupt(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)


if __name__ == "__main__":
    main()
