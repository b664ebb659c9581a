"""From a config to its method: find a user's classes, and build them with the settings that they name."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import os
import pkgutil
import sys
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, TypeVar

import flax.linen as nn
import jax
import msgspec
import platformdirs

from cgan_jax.config import BUILT_IN_METHODS, FIELDS, OPTION, PARTS, Config, GivenClass, recipes
from cgan_jax.errors import UserError, listing
from cgan_jax.gan import LOSSES, Discriminator, Generator
from cgan_jax.method import Hyperparameters, Learner, Method, OwnOptimiser, takes_channels

Base = TypeVar("Base")
RESERVED = ("parent", "name", "train", "judged_shape")  # parameters that are no options
PLAIN_TYPES = {kind.__name__: kind for kind in (bool, int, float, str)}


def find_part(field: str, name: str, stored_in: Path | None) -> Any:
    """Import a part from the installed modules or the current folder.

    Args:
        field: The config field, for messages.
        name: Its value.
        stored_in: The workdir whose config gave the name; None if the user gave it just now.
    """
    if isinstance(name, GivenClass):
        return name.kind
    module, _, attributes = name.partition(":")
    package = module.partition(".")[0]
    try:
        with current_folder_searched():
            source = _source_of(package)
            if stored_in is None:
                _remember(source)
            elif module not in sys.modules:
                _check_trusted(name, source, stored_in)
            return reduce(getattr, attributes.split("."), importlib.import_module(module))
    except UserError:
        raise
    except Exception as error:  # the user's module may raise anything
        if module.endswith(".py"):
            meant = f"{module.removesuffix('.py')}:{attributes}"
            raise UserError(f"`{field}` takes a module's name, without .py. Write {meant}.") from error
        raise UserError(
            f"`{field}` is {name}, which cannot be imported ({type(error).__name__}: {error}). Its module must be in "
            "the current folder or on PYTHONPATH; in a notebook, define the class first."
        ) from error


@contextlib.contextmanager
def current_folder_searched() -> Iterator[None]:
    before = list(sys.path)
    sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = before


def _source_of(package: str) -> Path | None:
    """The file or folder that an import would run."""
    if (spec := PathFinder.find_spec(package)) is None:
        return None
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).absolute()


def _marker(source: Path) -> Path:
    return platformdirs.user_cache_path("cgan-jax") / "own-modules" / hashlib.sha256(bytes(source)).hexdigest()


def _remember(source: Path | None) -> None:
    """A module of the current folder that the user has named is the user's own from then on."""
    if source and source.parent == Path.cwd():
        with contextlib.suppress(OSError):  # PYTHONPATH is then the way
            _marker(source).parent.mkdir(parents=True, exist_ok=True)
            _marker(source).touch()


def _check_trusted(name: str, source: Path | None, workdir: Path) -> None:
    package, *submodules = name.partition(":")[0].split(".")
    if package in sys.stdlib_module_names or "__main__" in submodules:  # importing some of these starts a program
        raise UserError(f"{workdir} names {name}, which is no model. It was not imported.")
    if source is None:
        return
    declared = [Path(folder).resolve() for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    is_stray = source.parent == Path.cwd() and source.parent not in declared and not _marker(source).exists()
    if is_stray or source.parent.resolve().is_relative_to(workdir.resolve()):
        raise UserError(
            f"{workdir} needs {name}, and {source} may have come with it, so it was not run. "
            "If you trust it, put it in a folder outside the workdir, and set PYTHONPATH to that folder."
        )


def has_own_parts(config: Config) -> bool:
    return any(":" in config.flat()[part] for part in PARTS)


def with_room_for(values: int, config: Config) -> Config:
    """A residual generator takes an input for each of a sample's values, so a long sample gets more noise."""
    if config.model.residual and "latent" in _parameters(method_class(config.model.method)):
        return config.override({"model.latent": max(config.model.latent, values)})
    return config


def build_method(config: Config, length: int, channels: int, stored_in: Path | None = None) -> Learner:
    """Build a config's method.

    Args:
        config: Its `model` section says what to build.
        length: The number of steps in a sample.
        channels: The number of values at each step.
        stored_in: The workdir that the config was read from, if the user did not give it.
    """
    model = config.model
    kind = method_class(model.method, stored_in)
    settings = {name: value for name, value in vars(model).items() if name != "options"}
    steps = length
    if issubclass(kind, Method) and not takes_channels(kind):
        length *= channels
    else:
        settings["channels"] = channels
    settings |= {
        "length": length,
        "generator": Generator(model.width, model.residual, length),
        "discriminator": Discriminator(model.width),
        "loss": LOSSES.get(model.loss),
    }
    kinds = {"method": kind}
    for part in ("generator", "discriminator", "loss"):
        if ":" not in (name := getattr(model, part)):
            continue
        if part not in _parameters(kind):
            raise UserError(f"The method {model.method} has no use for `model.{part}`. Leave it out.")
        if part == "loss":
            settings[part] = _own_loss(name, stored_in)
        else:
            settings[part] = _subclass(part, name, stored_in, nn.Module, "a flax.linen.Module")
        if isinstance(settings[part], type):
            kinds[part] = settings[part]
    options = _options(config, kinds, taken={*settings, *RESERVED})
    for part in sorted(kinds.keys() - {"method"}):
        sizes: dict[str, Any] = {} if part == "loss" else {"width": model.width, "length": length, "train": False}
        if part != "loss" and takes_channels(kinds[part]) and "channels" not in options[part]:
            sizes |= {"length": steps, "channels": channels}
            if part == "discriminator":
                settings["judged_shape"] = steps, channels
        settings[part] = _build(part, kinds[part], sizes | options[part])
    return _build("method", kind, settings | options["method"])


def rates_of(config: Config, rows: int, passes: float) -> Hyperparameters:
    """The learning rate has halved after `train.decay` times `passes` passes over the rows."""
    model, train = config.model, config.train
    both = train.learning_rate, train.discriminator_learning_rate or train.learning_rate
    own = (
        None if train.optimiser == "adam" else OwnOptimiser(find_part("train.optimiser", train.optimiser, None), *both)
    )
    rates = Hyperparameters(
        train.learning_rate,
        train.beta1,
        train.beta2,
        model.penalty,
        model.averaging,
        decay_steps=train.decay and train.decay * (passes * rows) / train.batch_size,
        discriminator_learning_rate=both[1],
        own_optimiser=own,
    )
    return jax.tree.map(float, rates)


def method_class(name: str, stored_in: Path | None = None) -> type[Learner]:
    if name in BUILT_IN_METHODS:
        return pkgutil.resolve_name(BUILT_IN_METHODS[name])
    base: Any = Learner
    kind = _subclass("method", name, stored_in, base, "cgan_jax.Method or SeriesMethod")
    if missing := sorted(kind.__abstractmethods__):
        raise UserError(f"`model.method` is {kind.__name__}, which must define {listing(missing)}.")
    return kind


def _parameters(kind: type) -> Mapping[str, inspect.Parameter]:
    named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return {name: each for name, each in inspect.signature(kind).parameters.items() if each.kind in named}


def _options(config: Config, kinds: Mapping[str, type], taken: set[str]) -> dict[str, dict[str, Any]]:
    """For each part, the options that its constructor names. `taken` are the parameters that are no options."""
    known = {name for kind in kinds.values() for name in _parameters(kind)} - taken
    for name in config.model.options.keys() - known:
        if f"model.{name}" in FIELDS:
            raise UserError(f"`{OPTION}{name}` is a field already. Give `model.{name}`.")
        way_out = f"Its options are {listing(sorted(known))}." if known else "It has none, so leave it out."
        raise UserError(f"The method {config.model.method} does not take `{OPTION}{name}`. {way_out}")
    return {
        part: {
            name: _as_annotated(value, _parameters(kind)[name])
            for name, value in config.model.options.items()
            if name in _parameters(kind)
        }
        for part, kind in kinds.items()
    }


def _as_annotated(value: Any, parameter: inspect.Parameter) -> Any:
    """An option as the plain type that its parameter declares, if it declares one."""
    annotation = getattr(parameter.annotation, "__name__", parameter.annotation)  # it may be text
    kind = PLAIN_TYPES.get(str(annotation))
    if kind is None or (value is None and parameter.default is None):
        return value
    try:
        return str(value) if kind is str else msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"`{OPTION}{parameter.name}` must be of the type {annotation}, not {value!r}.") from error


def _subclass(part: str, name: str, stored_in: Path | None, base: type[Base], words: str) -> type[Base]:
    found = find_part(f"model.{part}", name, stored_in)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"`model.{part}` must be a subclass of {words}, and {name} is not.")
    return found


def _own_loss(name: str, stored_in: Path | None) -> Any:
    found = find_part("model.loss", name, stored_in)
    if not all(callable(getattr(found, side, None)) for side in ("discriminator", "generator")):
        raise UserError(
            "`model.loss` must be a class with the functions discriminator(real, fake) and generator(real, fake); "
            f"{name} is not."
        )
    return found


def _build(part: str, kind: type, settings: dict[str, Any]) -> Any:
    """An instance with those settings that its constructor names."""
    wanted = _parameters(kind)
    try:
        instance = _shared_instance(kind, **{name: value for name, value in settings.items() if name in wanted})
        hash(instance)  # it is compiled in
    except TypeError as error:
        raise UserError(
            f"`model.{part}` is {kind.__name__}, which cannot be built ({error}). Keep it hashable, and give each of "
            f"its fields a default, or a value as {OPTION}NAME."
        ) from error
    return instance


@functools.lru_cache(maxsize=None, typed=True)
def _shared_instance(kind: type, **settings: Any) -> Any:
    """Equal settings give the very same instance, so that they share its compilations."""
    return kind(**settings)


def unused_by(method: Learner, config: Config) -> set[str]:
    """The fields that have no bearing on a method."""
    used = {*_parameters(type(method)), "method", "root", "whiten", "penalty", "averaging", "calibrate"}
    if type(getattr(method, "generator", None)) is Generator:
        used |= {"width", "residual"}
    if "generator" in used or "discriminator" in used:
        used |= {"width"}
    unused = {name for name in FIELDS if name.startswith("model.") and name.removeprefix("model.") not in used}
    return unused if config.train.optimiser == "adam" else unused | {"train.decay", "train.beta1", "train.beta2"}


def check_used(config: Config, unused: Collection[str]) -> None:
    """Refuse a setting that would be ignored. A whole recipe may be given, whatever it says of such settings."""
    given = config.flat()
    unused = [name for name in unused if (name, given[name]) != ("train.decay", None)]  # which asks for nothing
    changes = [[name for name in sorted(unused) if given[name] != recipe.flat()[name]] for recipe in recipes()]
    if changed := min(changes, key=len):
        raise no_use_for(changed[0], config)


def no_use_for(field: str, config: Config) -> UserError:
    if field in ("train.decay", "train.beta1", "train.beta2"):
        return UserError(f"`{field}` is a setting of the built-in Adam. With `train.optimiser`, leave it out.")
    return UserError(f"The method {config.model.method} on these data has no use for `{field}`. Leave it out.")
