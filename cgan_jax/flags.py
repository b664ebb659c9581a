"""The command line: its parser, the flags that commands share, and the files that they name."""

import argparse
import ast
import contextlib
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from absl.flags import FLAGS, Error, argparse_flags

from cgan_jax.config import FIELDS, OPTION, Config, DataConfig, load_config
from cgan_jax.errors import SETTING, UserError, suggestion
from cgan_jax.output.files import Inputs

_BORDER = "--flagfile-border"  # stands before and after the flags that a flagfile gave
_REPEATABLE = ("data.where", "data.covariate_file")
_LISTS = ("data.pollutant", "data.station", "data.covariates")  # of names, with commas between them
_SPELLINGS = {"start": "from", "end": "to"}
# A message may name these in a command that does not take them.
_KEYWORDS = "since until network standard limit limits members level_of scale out overwrite joint synthetic".split()  # noqa: SIM905
READ = ("FILE", "PATH")  # how the help shows an argument that is read; a DIR is a workdir, or takes outputs
READING_GROUP = "reading files"
READING_FLAGS = {
    name: "--" + _SPELLINGS.get(field.name, field.name).replace("_", "-")
    for name, field in FIELDS.items()
    if "help" in field.metadata
}


def path(text: str) -> Path:
    """A shell leaves the ~ of --out=~/x as it is."""
    return Path(text).expanduser()


def _is_setting(name: str) -> bool:
    return name in FIELDS or name.startswith(OPTION)


class _Store(argparse.Action):
    """A flag that is given twice never loses a value: lists are joined, and any other must repeat itself."""

    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        before = getattr(args, self.dest, None)
        if flag and self.dest in parser.given and value != before:
            if isinstance(value, list):
                value = [*(before or ()), *value]
            elif self.dest in _LISTS:
                value = f"{before},{value}"
            else:
                raise UserError(f"{flag} takes one value, and is given as both {before} and {value}. Keep one.")
        if flag:
            parser.given.add(self.dest)
        setattr(args, self.dest, value)


class _Border(argparse.Action):
    """A flagfile holds defaults, so as in absl, what comes after it overrides it, and it overrides what came before."""

    def __call__(self, parser: Any, *_: Any) -> None:
        parser.given.clear()


class Parser(argparse_flags.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.given: set[str] = set()
        for usual in (None, "store"):
            self.register("action", usual, _Store)
        self.add_argument(_BORDER, action=_Border, nargs=0, default=argparse.SUPPRESS, help=argparse.SUPPRESS)

    def short_usage(self) -> str:
        """Only what must be given. The usual line lists every flag, and fills half a screen."""
        forms: dict[Any, str] = {"+": "{}...", "*": "[{}...]", "?": "[{}]", None: "{}"}
        words = [forms[each.nargs].format(each.metavar) for each in self._actions if not each.option_strings]
        flags = [each for each in self._actions if each.option_strings and each.required]
        return " ".join([self.prog, *words, *(f"{each.option_strings[0]}={each.metavar}" for each in flags), "[flags]"])

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    @contextlib.contextmanager
    def spelling_flags(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(respelled(str(error), self._actions)) from error


def respelled(text: str, actions: Sequence[argparse.Action] = ()) -> str:
    """Messages name settings as Python takes them, as in `standard='who'`. A command shows --standard=who."""
    known = {name: "--" + name.replace("_", "-") for name in _KEYWORDS}
    known |= {name.removeprefix("data."): flag for name, flag in READING_FLAGS.items()}
    known |= {each.dest: each.option_strings[0] for each in reversed(actions) if each.option_strings}

    def as_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        flag = READING_FLAGS.get(name, f"--config.{name}") if _is_setting(name) else known.get(name)
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value or "None")
        if flag is None:
            return match[0]
        return flag if value is None or value is True else f"{flag}={shlex.quote(str(value))}"

    return SETTING.sub(as_flag, text)


def add_config_flags(parser: argparse.ArgumentParser, trains: bool = False) -> None:
    """The config and the reading flags, which are fields of it. The help of a command that trains shows one field."""
    meaning = "a recipe, such as configs/no2.py for the paper's" if trains else "a recipe, for its `data` settings"
    parser.add_argument("--config", metavar="FILE", help=meaning)
    for name in FIELDS:
        shown = "override this or any other field; docs/reference/configuration.md lists them"
        parser.add_argument(
            f"--config.{name}",
            dest=name,
            action="append" if name in _REPEATABLE else "store",
            metavar="N",
            help=shown if trains and name == "train.epochs" else argparse.SUPPRESS,
        )
    add_reading_flags(parser)


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    reading = parser.add_argument_group(READING_GROUP)
    for name, flag in READING_FLAGS.items():
        action = "append" if name in _REPEATABLE else "store"
        about = FIELDS[name].metadata
        reading.add_argument(flag, dest=name, action=action, metavar=about["metavar"], help=about["help"])


def add_seed_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "the same seed gives the same result (default: 0)"
    parser.add_argument("--seed", type=int, default=0, metavar="N", help=meaning)


def add_metrics_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--add-metric",
        dest="metrics",
        action="append",
        default=[],
        metavar="MODULE:NAME",
        help="also score by this function of your own; may be repeated",
    )


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that cgan-jax did not write, or that were changed"
    )


def add_training_flags(parser: argparse.ArgumentParser) -> None:
    """Those of both `train` and `study`."""
    meaning = "one model of all the stations chosen, which move together as the real ones do"
    parser.add_argument("--joint", dest="data.joint", action="store_const", const=True, help=meaning)
    add_metrics_flag(parser)
    add_overwrite_flag(parser)
    parser.add_argument("--tensorboard", metavar="DIR", help="write each seed's curves there as it trains")
    add_config_flags(parser, trains=True)


def overrides(args: argparse.Namespace) -> dict[str, object]:
    given = {name: value for name, value in vars(args).items() if _is_setting(name) and value is not None}
    # A repeatable flag that is given once may be `none`, which switches its field off.
    return {name: value[0] if isinstance(value, list) and len(value) == 1 else value for name, value in given.items()}


def config_of(args: argparse.Namespace) -> Config:
    return load_config(args.config).override(overrides(args))


def with_flagfiles(arguments: Sequence[str]) -> list[str]:
    """The arguments with each flagfile's flags in its place."""
    marked, words = [], iter(arguments)
    for word in words:
        if word in ("--flagfile", "-flagfile"):
            word = f"{word}={next(words, '')}"
        marked += [_BORDER, word, _BORDER] if word.startswith(("--flagfile=", "-flagfile=")) else [word]
    try:
        return FLAGS.read_flags_from_files(marked)
    except (Error, UnicodeError) as error:
        raise UserError(f"Cannot read the --flagfile ({error}). It is text, with a flag on each line.") from error


def command_word(arguments: Sequence[str]) -> str | None:
    """The first argument but for absl's own flags, such as --verbosity=1, which may come before the command."""
    own = (word for word in arguments if word != _BORDER)
    return next((word for word in own if word.lstrip("-").partition("=")[0] not in FLAGS), None)


def parse(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    if any(action.dest == "config" for action in parser._actions):  # only the user's method knows its options
        for flag in {word.partition("=")[0] for word in arguments if word.startswith(f"--config.{OPTION}")}:
            parser.add_argument(flag, dest=flag.removeprefix("--config."), help=argparse.SUPPRESS)
    args, unknown = parser.parse_known_intermixed_args(arguments)
    FLAGS.mark_as_parsed()  # since Python 3.12.8, that call goes round the method in which absl does so
    for word in unknown:
        flag = word.partition("=")[0]
        if flag.startswith("--config.") and "config" in args:
            Config().override({flag.removeprefix("--config."): None})  # raises, with the nearest field
        known = [option for action in parser._actions for option in action.option_strings if option != _BORDER]
        raise UserError(f"`{parser.prog}` does not take {flag}.{suggestion(flag, known) or ' See its --help.'}")
    return args


def inputs_of(
    parser: argparse.ArgumentParser,
    args: argparse.Namespace,
    arguments: Iterable[str],
    is_data: Callable[[Path, DataConfig], bool],
) -> Inputs:
    """What a command line gives to be read, so that no output takes its place."""
    names: list[str | Path] = [*_flagfiles(arguments)]
    for action in parser._actions:
        if action.metavar in READ and action.dest != "out" and (given := getattr(args, action.dest, None)):
            names += given if isinstance(given, list) else [given]
    options = config_of(args).data if "config" in args else DataConfig()
    names += [options.source, *options.covariate_files]
    if "madrid" in names and (folder := os.environ.get("CGAN_JAX_DATA")):
        names.append(folder)
    return Inputs([Path(name).expanduser() for name in names], is_data=lambda path: is_data(path, options))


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
