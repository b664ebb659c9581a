"""Typed settings, with the default recipe's values. docs/reference/configuration.md explains every field."""

import contextlib
import dataclasses
import runpy
import sys
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from cgan_jax.errors import UserError, listing, suggestion

BUILT_IN_METHODS = {"gan": "cgan_jax.gan:Gan", "hourly": "cgan_jax:Hourly"}
JUDGING_FOLDS = 5  # where no run holds any out: for another tool's data, and for baselines that need some
NO_FOLD = -1  # of a sample that no run holds out, and of a run that holds none out
OPTION = "model.options."  # and the name of a parameter of the method's constructor


def whole(low: int, high: int) -> msgspec.Meta:
    return msgspec.Meta(ge=low, le=high, description=f"a whole number from {low:,} to {high:,}")


def number(low: float, high: float) -> msgspec.Meta:
    return msgspec.Meta(ge=low, le=high, description=f"a number from {low:,} to {high:,}")


def part(*built_in: str) -> msgspec.Meta:
    """A built-in name, or a class or function of the user's."""
    return msgspec.Meta(
        pattern=rf"^({'|'.join(built_in)}|\w+(\.\w+)*:[\w.<>]+)\Z",
        description=f"one of {listing(built_in)}, or your own as module:Name",
    )


def flag(metavar: str, meaning: str, comma_list: bool = False) -> Any:
    """A field that is also a flag of every command that reads files."""
    return dataclasses.field(default=None, metadata={"metavar": metavar, "help": meaning, "comma_list": comma_list})


class GivenClass(str):
    """A class or function that was passed itself, as from a notebook. It is stored and compared as `module:Name`."""

    kind: Any

    @classmethod
    def of(cls, kind: Any) -> "GivenClass":
        name = cls(f"{kind.__module__}:{kind.__qualname__}")
        name.kind = kind
        return name


@dataclass(frozen=True)
class DataConfig:
    pollutant: str | None = flag("NAME", "the pollutants or columns to take; NO2 by default", comma_list=True)
    station: str | None = flag("NAME", "the station to take, by code or name; some commands take a list, or all")
    start: str | None = flag("DATE", "the first day to take: 2015, 2015-03 or 2015-03-21")
    end: str | None = flag("DATE", "the last day to take, inclusive")
    unit: str | None = flag("UNIT", "the unit, where the file gives none; never converts")
    clock: str | None = flag("ZONE", "the file's clock, where it gives none: UTC, UTC+1 or Europe/Madrid")
    stamp: Literal["start", "end"] | None = flag("start|end", "whether a time marks the start of its hour or the end")
    date_order: Literal["dmy", "mdy"] | None = flag("dmy|mdy", "day or month first, where the dates cannot tell")
    time_column: str | None = flag("NAME", "the column of times, or two as DATE,TIME")
    value_column: str | None = flag("NAME", "the column of values")
    timezone: str | None = flag("ZONE", "move the record to this clock, such as Europe/London")
    holidays: str | None = flag("CODE", "count this country's or region's holidays as non-working, such as ES-MD")
    hemisphere: Literal["north", "south"] | None = flag("north|south", "south puts winter in June to August")
    decimal: Literal["point", "comma"] | None = flag("point|comma", "the decimal mark, where 3,401 could be either")
    where: tuple[str, ...] | None = flag("COLUMN=V1,V2", "keep only the rows with these values; may be repeated")
    encoding: str | None = flag("NAME", "the files' encoding, where it is not recognised, such as gbk")
    covariates: str | None = flag("NAMES", "columns to condition on, such as ws,wd,temp", comma_list=True)
    covariate_file: str | tuple[str, ...] | None = flag("PATH", "a file or folder with the covariates; may be repeated")
    joint: bool = False  # one record of all the stations chosen
    source: str = "example"
    preferred_station: str | None = None
    fill_hours: Annotated[int, whole(0, 12)] = 2
    season_start: Annotated[int, whole(1, 28)] = 1
    folds: Annotated[int, whole(0, 20)] = 5
    fold: Annotated[int, whole(0, 19)] | None = None  # that every run leaves out; by default they take turns
    days_per_class: Annotated[int, whole(1, 100_000)] | None = None
    min_days: Annotated[int, whole(14, 100_000)] = 100

    @property
    def fold_count(self) -> int:
        return self.folds or JUDGING_FOLDS

    def judged_fold(self, seed: int) -> int:
        """Runs that hold nothing out are all judged on the same data."""
        if self.fold is not None:
            return self.fold
        return seed % self.folds if self.folds else 0

    def held_out_fold(self, seed: int) -> int:
        return self.judged_fold(seed) if self.folds else NO_FOLD

    @property
    def all_stations(self) -> bool:
        return (self.station or "").lower() == "all"

    @property
    def covariate_files(self) -> tuple[str, ...]:
        """The field holds one path as plain text, and several as a tuple."""
        return (self.covariate_file,) if isinstance(self.covariate_file, str) else self.covariate_file or ()


@dataclass(frozen=True)
class ModelConfig:
    root: Annotated[float, number(1, 10)] | None = None  # None chooses it for each column
    whiten: bool = True
    noise: Literal["normal", "uniform"] = "normal"
    latent: Annotated[int, whole(1, 2048)] = 32
    width: Annotated[int, whole(1, 2048)] = 128
    residual: bool = True
    loss: Annotated[str, part("relativistic", "bce")] = "relativistic"
    penalty: Annotated[float, number(0, 1e6)] | None = 2.0
    averaging: Annotated[float, number(0, 0.999999)] | None = 0.999
    calibrate: bool = True
    method: Annotated[str, part(*BUILT_IN_METHODS)] = "gan"
    generator: Annotated[str, part("perceptron")] = "perceptron"
    discriminator: Annotated[str, part("perceptron")] = "perceptron"
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)  # for the method's constructor


@dataclass(frozen=True)
class TrainConfig:
    runs: Annotated[int, whole(1, 10_000)] = 10
    seed: Annotated[int, whole(0, 2**31 - 1)] = 0
    epochs: Annotated[int, whole(1, 1_000_000)] = 80
    steps: Annotated[int, whole(1, 10_000)] = 250
    batch_size: Annotated[int, whole(1, 1024)] = 32
    learning_rate: Annotated[float, number(1e-30, 1e30)] = 1e-3
    discriminator_learning_rate: Annotated[float, number(1e-30, 1e30)] | None = None  # None takes the generator's
    optimiser: Annotated[str, part("adam")] = "adam"
    decay: Annotated[float, number(1e-6, 1e6)] | None = 0.5
    beta1: Annotated[float, number(0, 0.999999)] = 0.5
    beta2: Annotated[float, number(0, 0.999999)] = 0.99
    score_every: Annotated[int, whole(1, 1_000_000)] | None = None  # keep every so many epochs, and score them
    batching: Literal["auto", "map", "vmap"] = "auto"
    chunk: Annotated[int, whole(1, 10_000)] | None = None


@dataclass(frozen=True)
class Config:
    """All settings of a training. `Config()` is the default recipe, and docs/reference/configuration.md has each field.

    Attributes:
        data: Which hours are read, the calendar, and the folds.
        model: The method and its shape.
        train: The seeds, the length of the training, and the optimiser.
    """

    data: DataConfig = dataclasses.field(default_factory=DataConfig)
    model: ModelConfig = dataclasses.field(default_factory=ModelConfig)
    train: TrainConfig = dataclasses.field(default_factory=TrainConfig)

    def __post_init__(self) -> None:
        if not isinstance(self.model.options, Mapping):
            raise UserError(f"`{OPTION}NAME` sets one option, and `model.options` takes a dict of them.")
        fields = {name: _plain(name, value) for name, value in self.flat().items()}
        for name, value in fields.items():
            _check(name, value)
        vars(self).update(_sections(fields))
        if self.data.folds == 1:
            raise UserError("`data.folds=1` would hold every week out. Use 2 or more, or 0 to hold nothing out.")
        if self.data.fold is not None and self.data.fold >= self.data.folds:
            raise UserError(f"`data.fold` counts from 0, and must be below `data.folds`, which is {self.data.folds}.")

    def flat(self) -> dict[str, Any]:
        """Every field, and every option that is set, under its dotted name."""
        fields = {name: getattr(getattr(self, name.partition(".")[0]), field.name) for name, field in FIELDS.items()}
        return fields | {f"{OPTION}{name}": self.model.options[name] for name in sorted(self.model.options, key=str)}

    def override(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with some fields replaced. An unknown field or an unfit value raises `UserError`.

        Args:
            changes: Values by dotted name, as in `{"train.epochs": 50}`. Text is converted to the field's type.
        """
        fields = self.flat()
        for name, value in changes.items():
            if name in FIELDS:
                fields[name] = _parse(name, value)
            elif name.startswith(OPTION):
                fields[name] = _literal(value) if isinstance(value, str) else value
            elif name == "model.options" and isinstance(value, Mapping):
                fields |= {f"{OPTION}{option}": each for option, each in value.items()}
            else:
                raise UserError(f"The config has no field {name}.{_hint(name)}")
        return Config(**_sections(fields))


Recipe: TypeAlias = Config | str | Path | None
Overrides: TypeAlias = Mapping[str, Any] | None

SECTIONS = typing.get_type_hints(Config)
FIELDS: dict[str, dataclasses.Field[Any]] = {
    f"{section}.{field.name}": field
    for section, kind in SECTIONS.items()
    for field in dataclasses.fields(kind)
    if field.name != "options"
}
# These only say which data are read. The calendar's two flags also change what is learnt from them.
READING_FIELDS = frozenset(
    {name for name, field in FIELDS.items() if "help" in field.metadata} - {"data.holidays", "data.hemisphere"}
    | {"data.joint", "data.source", "data.preferred_station"}
)
PARTS = ("model.method", "model.generator", "model.discriminator", "model.loss", "train.optimiser")


def _sections(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `Config.flat`."""
    sections: dict[str, dict[str, Any]] = {"data": {}, "model": {"options": {}}, "train": {}}
    for name, value in fields.items():
        if name.startswith(OPTION):
            sections["model"]["options"][name.removeprefix(OPTION)] = value
        else:
            sections[name.partition(".")[0]][FIELDS[name].name] = value
    return {section: SECTIONS[section](**values) for section, values in sections.items()}


def _hint(name: str) -> str:
    own = f" A setting of your own method is {OPTION}NAME." if name.startswith("model.") else ""
    return (suggestion(name, FIELDS) or " docs/reference/configuration.md lists the fields.") + own


def _plain(name: str, value: Any) -> Any:
    """A value as it can be stored: NumPy's scalars as Python's, a class as its name, a list as one text or a tuple."""
    if getattr(value, "shape", None) == ():
        return value.item()
    if hasattr(value, "__qualname__") and name in PARTS:
        return GivenClass.of(value)
    if not isinstance(value, list | tuple):
        return value
    if name.startswith(OPTION):
        return tuple(_plain(name, each) for each in value)
    if FIELDS[name].metadata.get("comma_list"):
        return ",".join(map(str, value))
    if name == "data.covariate_file":
        paths = tuple(dict.fromkeys(map(str, value)))
        return paths if len(paths) > 1 else next(iter(paths), None)
    return tuple(map(str, value))


def _literal(text: str) -> Any:
    """What a command line means by it: a number, true, false, none, or else the text."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text.strip().lower(), text)


def _parse(name: str, value: Any) -> Any:
    """The first reading of a value that fits its field."""
    value = _plain(name, value)
    if value is None or isinstance(value, GivenClass | tuple):
        return value
    text = str(value).strip()
    readings = [None] if text.lower() == "none" else []
    for reading in (*readings, text, text.lower(), _literal(text), [text]):
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(reading, FIELDS[name].type, strict=False)
    return value  # _check says what was expected


def _check(name: str, value: Any) -> None:
    try:
        if name.startswith(OPTION):
            _check_option(value)
        else:
            msgspec.convert(str(value) if isinstance(value, str) else value, FIELDS[name].type)
    except msgspec.ValidationError as error:
        wanted = _in_words(FIELDS[name].type) if name in FIELDS else "a number, text, true, false or a list of those"
        raise UserError(f"`{name}` must be {wanted}, not {str(value)[:80]!r}.") from error


def _check_option(value: Any) -> None:
    """It is stored as JSON, and compiled in."""
    if isinstance(value, tuple):
        for each in value:
            _check_option(each)
    elif value != value:  # NaN would never compare as the same job
        raise msgspec.ValidationError
    else:
        msgspec.convert(value, bool | int | float | str | None)


def _in_words(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return arguments[1].description
    if origin is Literal:
        return f"one of {listing(arguments)}"
    if type(None) in arguments:
        return _in_words(arguments[0])
    return "true or false" if hint is bool else "text"


def recipes() -> list[Config]:
    """Those that ship with the package, the default first."""
    return [load_config(path) for path in sorted(_packaged().glob("[!_]*.py"))]


def _packaged() -> Path:
    """The recipes' folder. A wheel has it inside the package, and a clone beside it."""
    package = Path(__file__).resolve().parent
    return package / "configs" if (package / "configs" / "default.py").is_file() else package.parent / "configs"


def load_config(config: Config | str | Path | None = None) -> Config:
    """The config of a Python file with a `get_config()`. A path that exists wins over the packaged copy."""
    if isinstance(config, Config):
        return config
    if not isinstance(config, str | PathLike | None):
        raise UserError("`config` is a Config or a path. Give single fields in `overrides`.")
    packaged = _packaged()
    path = packaged / "default.py" if config is None else Path(config).expanduser()
    if not path.is_file() and path.parent in (Path("configs"), Path()):
        path = packaged / path.name
    if not path.is_file():
        known = sorted(f"configs/{each.name}" for each in packaged.glob("[!_]*.py"))
        raise UserError(f"There is no config file {config}. The package has {listing(known)}.")
    try:
        loaded = runpy.run_path(str(path), run_name=_module_name(path))["get_config"]()
    except UserError as error:
        raise UserError(f"In {config}: {error}") from error
    except Exception as error:
        raise UserError(f"{config} must define get_config(), and gave {type(error).__name__}: {error}") from error
    if not isinstance(loaded, Config):
        raise UserError(f"get_config() in {config} must return a cgan_jax.config.Config.")
    return loaded


def _module_name(path: Path) -> str:
    """The name under which a file is imported, so that a config can name its own class as f"{__name__}:Mine"."""
    file = path.resolve().with_suffix("")
    for folder in (Path(each).resolve() for each in (".", *sys.path)):
        if file.parent.is_relative_to(folder) and all(map(str.isidentifier, file.relative_to(folder).parts)):
            return ".".join(file.relative_to(folder).parts)
    return file.name
