"""Flags that several commands share."""

import argparse
import ast
import contextlib
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from absl.flags import FLAGS, Error, argparse_flags

from cgan_jax.config import FIELDS, OPTION, Config, load_config
from cgan_jax.errors import SETTING, Setting, UserError, suggestion

_BORDER = "--flagfile-border"  # stands before and after the flags that a flagfile gave
_REPEATABLE = ("data.where", "data.covariate_file")
_LISTS = ("data.pollutant", "data.station", "data.covariates")  # of names, with commas between them
_SPELLINGS = {"start": "from", "end": "to"}
_KEYWORDS = (
    "since",
    "until",
    "network",
    "standard",
    "limit",
    "limits",
    "members",
    "level_of",
    "scale",
    "out",
    "overwrite",
)
READING_GROUP = "reading files"
LIMITS_GROUP = "limits (default: EU 2008/50, EU from 2030 and WHO 2021)"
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
            raise UserError(respelled(error.worded(self.spell))) from error

    def spell(self, setting: Setting) -> str:
        """The flag by which this command takes a setting. One that only another command takes is spelt as there."""
        flags = READING_FLAGS | {each.dest: each.option_strings[0] for each in self._actions if each.option_strings}
        if _is_setting(setting.name):
            flag = READING_FLAGS.get(setting.name, f"--config.{setting.name}")
        else:
            flag = flags.get(setting.name) or flags.get(f"data.{setting.name}") or "--" + setting.name.replace("_", "-")
        if setting.value is None or setting.value is True:
            return flag
        return f"{flag}={shlex.quote(str(setting.value))}"


def respelled(text: str) -> str:
    """Messages name settings as Python takes them, as in `standard='who'`. A command shows --standard=who."""

    def as_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if not (_is_setting(name) or f"data.{name}" in READING_FLAGS or name in _KEYWORDS):
            return match[0]
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value or "None")
        return Parser().spell(Setting(name, value))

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


def add_limit_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(LIMITS_GROUP)
    group.add_argument("--standard", metavar="NAME", help="only this one; a part of its name will do, as 2030 or who")
    group.add_argument(
        "--limits",
        action="append",
        default=[],
        type=path,
        metavar="FILE",
        help="your own table in their place, with the columns pollutant, period, level, unit and allowed",
    )
    group.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="TEXT",
        help="add a limit such as day:50:18. In full it is [POLLUTANT:]PERIOD:LEVEL[UNIT] "
        "and then [:TIMES_ALLOWED[:YEARS]], where the period is hour, 8h, day or year",
    )


def own_limits(args: argparse.Namespace) -> list[Path | str]:
    return [*args.limits, *args.limit]
