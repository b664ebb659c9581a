"""`cgan-jax`: take the command from the first argument, and run it."""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence

from cgan_jax.commands import NAMES
from cgan_jax.commands.flags import Parser, parse
from cgan_jax.commands.terminal import printable
from cgan_jax.errors import UserError

COMMANDS = {name: importlib.import_module(f"cgan_jax.commands.{name}") for name in NAMES}


def run(arguments: Sequence[str]) -> None:
    name, rest = (arguments[0], arguments[1:]) if arguments and arguments[0] in COMMANDS else ("train", arguments)
    overview = "commands (train is the default; each has its own --help):\n" + "\n".join(
        f"  {each:<10} {module.__doc__}" for each, module in COMMANDS.items()
    )
    parser = Parser(
        f"cgan-jax {name}",
        description=COMMANDS[name].__doc__,
        epilog=overview if name == "train" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    COMMANDS[name].add_arguments(parser)
    try:
        COMMANDS[name].run(parse(parser, rest))
    except UserError as error:
        raise UserError(error.worded(parser.spell)) from error


def main() -> None:
    log = logging.getLogger("cgan_jax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except UserError as error:
        print(f"cgan-jax: {printable(error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as interrupt:
        print("cgan-jax: stopped. The same command resumes a training.", file=sys.stderr)
        sys.exit(128 + next(iter(interrupt.args), signal.SIGINT))


def _interrupt(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)


if __name__ == "__main__":
    main()
