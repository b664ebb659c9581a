"""Typed settings. Each default is that of the default recipe; docs/configuration.md explains every field."""

import dataclasses
import math
import numbers
import re
import runpy
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from cgan_jax.errors import Setting, UserError, listing, suggestion

PART_NAME = re.compile(r"\w+(\.\w+)*:[\w.<>]+")


def bounded(default: Any, low: float, high: float) -> Any:
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def flag(meaning: str, comma_list: bool = False) -> Any:
    """A field that is also a flag of every command that reads files."""
    return dataclasses.field(default=None, metadata={"help": meaning, "comma_list": comma_list})


def part(*built_in: str) -> Any:
    """A field that takes a built-in name, the first by default, or a class of the user's."""
    return dataclasses.field(default=built_in[0], metadata={"built_in": built_in})


class GivenClass(str):
    """A class that was passed itself, as from a notebook. It is stored and compared as its `module:Name`."""

    kind: type

    @classmethod
    def of(cls, kind: type) -> "GivenClass":
        name = cls(f"{kind.__module__}:{kind.__qualname__}")
        name.kind = kind
        return name


@dataclass(frozen=True)
class DataConfig:
    pollutant: str | None = flag("the pollutant or column to take, or several; NO2 by default", comma_list=True)
    station: str | None = flag("the station to take, by code or name")
    start: str | None = flag("the first day to take: 2015, 2015-03 or 2015-03-21")
    end: str | None = flag("the last day to take, inclusive")
    unit: str | None = flag("the unit, where the file gives none; never converts")
    clock: str | None = flag("the file's clock, where it gives none: UTC, UTC+1 or Europe/Madrid")
    stamp: Literal["start", "end"] | None = flag("whether a time marks the start of its hour or the end")
    date_order: Literal["dmy", "mdy"] | None = flag("day or month first, where the dates cannot tell")
    time_column: str | None = flag("the column of times, or two as DATE,TIME")
    value_column: str | None = flag("the column of values")
    timezone: str | None = flag("move the record to this clock, such as Europe/London")
    holidays: str | None = flag("count this country's or region's holidays as non-working, such as ES-MD")
    hemisphere: Literal["north", "south"] | None = flag("south puts winter in June to August")
    decimal: Literal["point", "comma"] | None = flag("the decimal mark, where the numbers cannot tell, as in 3,401")
    where: tuple[str, ...] | None = flag("keep only the rows with these values, as COLUMN=V1,V2; may be repeated")
    encoding: str | None = flag("the files' encoding, where it is not recognised, such as gbk")
    covariates: str | None = flag("columns to condition on, such as ws,wd,temp", comma_list=True)
    covariate_file: str | tuple[str, ...] | None = flag("a file or folder that has the covariates; may be repeated")
    source: str = "example"
    preferred_station: str | None = None
    fill_hours: int = bounded(2, 0, 12)
    season_start: int = bounded(1, 1, 28)
    folds: int = bounded(5, 0, 20)
    days_per_class: int | None = bounded(None, 1, 100_000)
    min_days: int = bounded(100, 14, 100_000)

    @property
    def all_stations(self) -> bool:
        return (self.station or "").lower() == "all"

    @property
    def covariate_files(self) -> tuple[str, ...]:
        """The field holds one path as plain text, and several as a tuple."""
        return (self.covariate_file,) if isinstance(self.covariate_file, str) else self.covariate_file or ()


@dataclass(frozen=True)
class ModelConfig:
    root: float | None = bounded(None, 1, 10)  # None chooses it for each column
    whiten: bool = True
    noise: Literal["normal", "uniform"] = "normal"
    latent: int = bounded(32, 1, 1024)
    width: int = bounded(128, 1, 2048)
    residual: bool = True
    loss: str = part("relativistic", "bce")
    penalty: float | None = bounded(2.0, 0, 1e6)
    averaging: float | None = bounded(0.999, 0, 0.999999)
    calibrate: bool = True
    method: str = part("gan", "hourly")
    generator: str = part("perceptron")
    discriminator: str = part("perceptron")


@dataclass(frozen=True)
class TrainConfig:
    runs: int = bounded(10, 1, 10_000)
    seed: int = bounded(0, 0, 2**31 - 1)
    epochs: int = bounded(80, 1, 1_000_000)
    steps: int = bounded(250, 1, 10_000)
    batch_size: int = bounded(32, 1, 1024)
    learning_rate: float = bounded(1e-3, 1e-30, 1e30)
    decay: float | None = bounded(0.5, 1e-6, 1e6)
    beta1: float = bounded(0.5, 0, 0.999999)
    beta2: float = bounded(0.99, 0, 0.999999)
    batching: Literal["auto", "map", "vmap"] = "auto"
    chunk: int | None = bounded(None, 1, 10_000)


@dataclass(frozen=True)
class Config:
    """All settings of a training, in three sections."""

    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()

    def __post_init__(self) -> None:
        for section in SECTIONS:
            given = getattr(self, section)
            plain = {field: _plain(f"{section}.{field}", value) for field, value in vars(given).items()}
            object.__setattr__(self, section, dataclasses.replace(given, **plain))
        for name, value in self.flat().items():
            _check(name, value)
        if self.data.folds == 1:
            raise UserError(
                Setting("data.folds", 1), " would hold every week out. Use 2 or more, or 0 to hold nothing out."
            )

    def flat(self) -> dict[str, Any]:
        """Every field under its dotted name."""
        return {
            f"{section}.{field}": value for section in SECTIONS for field, value in vars(getattr(self, section)).items()
        }

    def override(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with some fields replaced.

        Args:
            changes: Values by dotted name, as in `{"train.epochs": 50}`. Text is converted to the field's type.
        """
        sections = {section: getattr(self, section) for section in SECTIONS}
        for name, value in changes.items():
            if name not in FIELDS:
                hint = suggestion(name, FIELDS) or " docs/configuration.md lists the fields."
                raise UserError(f"The config has no field {name}.{hint}")
            section, field = name.split(".")
            sections[section] = dataclasses.replace(sections[section], **{field: _parse(name, value)})
        return Config(**sections)


SECTIONS = typing.get_type_hints(Config)
FIELDS: dict[str, dataclasses.Field[Any]] = {
    f"{section}.{field.name}": field for section, kind in SECTIONS.items() for field in dataclasses.fields(kind)
}


def _allowed(name: str) -> tuple[type, tuple[str, ...], bool]:
    """A field's type, its choices if it has any, and whether it may be None."""
    hint: Any = FIELDS[name].type
    optional = type(None) in typing.get_args(hint)
    kind = typing.get_args(hint)[0] if optional else hint
    if typing.get_origin(kind) is Literal:
        return str, typing.get_args(kind), optional
    return typing.get_origin(kind) or kind, FIELDS[name].metadata.get("built_in", ()), optional


def _plain(name: str, value: Any) -> Any:
    """A value as it can be stored: NumPy's scalars as Python's, a class as its name, a list as one text."""
    metadata = FIELDS[name].metadata
    if isinstance(value, type) and "built_in" in metadata:
        return GivenClass.of(value)
    if isinstance(value, list | tuple) and metadata.get("comma_list"):
        return ",".join(map(str, value))
    if isinstance(value, list | tuple) and name == "data.covariate_file":
        paths = tuple(dict.fromkeys(map(str, value)))
        return paths if len(paths) > 1 else next(iter(paths), None)
    if getattr(value, "shape", None) == ():
        return value.item()
    return value


def _parse(name: str, value: Any) -> Any:
    kind, choices, optional = _allowed(name)
    value = _plain(name, value)
    text = str(value).strip()
    if value is None or (optional and text.lower() == "none"):
        return None
    if isinstance(value, GivenClass) or (isinstance(value, tuple) and name == "data.covariate_file"):
        return value
    if kind is tuple:
        return tuple(map(str, value)) if isinstance(value, list | tuple) else (text,)
    if text.lower() in choices:
        return text.lower()
    if kind is int and isinstance(value, numbers.Real) and float(value).is_integer():
        return int(float(value))
    try:
        return {"true": True, "false": False, "1": True, "0": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        return value  # _check says what was expected


def _check(name: str, value: Any) -> None:
    kind, choices, optional = _allowed(name)
    low, high = FIELDS[name].metadata.get("range", (-math.inf, math.inf))
    if "built_in" in FIELDS[name].metadata:
        fits = value in choices or (isinstance(value, str) and bool(PART_NAME.fullmatch(value)))
        expected = f"one of {listing(choices)}, or a class of your own as module:Name"
    elif name == "data.covariate_file":
        fits, expected = isinstance(value, str | tuple), "a path, or a list of paths"
    elif choices:
        fits, expected = value in choices, f"one of {listing(choices)}"
    elif kind in (int, float):
        fits = type(value) in (int, kind) and low <= value <= high
        expected = f"{'a whole number' if kind is int else 'a number'} from {low:,} to {high:,}"
    else:
        fits, expected = isinstance(value, kind), "true or false" if kind is bool else "text"
    if not fits and not (optional and value is None):
        raise UserError(Setting(name), f" must be {expected}, not {str(value)[:80]!r}.")


def load_config(config: Config | str | Path | None = None) -> Config:
    """The config of a Python file with a `get_config()`. A path that exists wins over the packaged copy."""
    if isinstance(config, Config):
        return config
    if not isinstance(config, str | PathLike | None):
        raise UserError(Setting("config"), " is a Config or a path. Give single fields in ", Setting("overrides"), ".")
    packaged = Path(str(resources.files("cgan_jax.configs")))
    path = packaged / "default.py" if config is None else Path(config).expanduser()
    if not path.is_file() and path.parent in (Path("configs"), Path()):
        path = packaged / path.name
    if not path.is_file():
        known = sorted(f"configs/{each.name}" for each in packaged.glob("[!_]*.py"))
        raise UserError(f"There is no config file {config}. The package has {listing(known)}.")
    try:
        loaded = runpy.run_path(str(path))["get_config"]()
    except UserError as error:
        raise UserError(f"In {config}: ", *error.args) from error
    except Exception as error:
        raise UserError(f"{config} must define get_config(), and gave {type(error).__name__}: {error}") from error
    if not isinstance(loaded, Config):
        raise UserError(f"get_config() in {config} must return a cgan_jax.config.Config.")
    return loaded
