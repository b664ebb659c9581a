"""`cgan-jax`: take the command from the first argument, and run it."""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import NamedTuple

from absl import app
from absl import logging as absl_logging
from absl.logging import converter

from cgan_jax import __version__
from cgan_jax.commands import GROUPS, process
from cgan_jax.commands.flags import Parser, command_word, parse, with_flagfiles
from cgan_jax.commands.inputs import inputs_of
from cgan_jax.commands.terminal import PlainFormatter, printable
from cgan_jax.errors import UserError
from cgan_jax.output.files import protecting

COMMANDS = {name: importlib.import_module(f"cgan_jax.commands.{name}") for names in GROUPS.values() for name in names}


class Invocation(NamedTuple):
    name: str
    parser: Parser
    args: argparse.Namespace
    arguments: Sequence[str]

    def run(self) -> None:
        with self.parser.spelling_flags(), protecting(inputs_of(self.parser, self.args, self.arguments)):
            COMMANDS[self.name].run(self.args)


def invocation(arguments: Sequence[str]) -> Invocation:
    rest = with_flagfiles(arguments)
    first = command_word(rest)
    name = first if first in COMMANDS else "train"
    if first in COMMANDS:
        rest.remove(name)
    parser = parser_of(name)
    with parser.spelling_flags():
        return Invocation(name, parser, parse(parser, rest), arguments)


def parser_of(name: str) -> Parser:
    parser = Parser(
        prog=f"cgan-jax {name}",
        description=COMMANDS[name].__doc__,
        epilog=_overview() if name == "train" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    COMMANDS[name].add_arguments(parser)
    if name == "train":  # which `cgan-jax` alone stands for
        parser.add_argument(
            "--version", action="version", version=f"cgan-jax {__version__}", help="show the version, and exit"
        )
    parser.usage = parser.short_usage()
    return parser


def _overview() -> str:
    lines = []
    for group, names in GROUPS.items():
        lines += [f"commands for {group}:", *(f"  {name:<10} {COMMANDS[name].__doc__}" for name in names), ""]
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
    process.tune()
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
