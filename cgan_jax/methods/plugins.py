"""From a config to its method: find a user's classes, build them, and try them before any training."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import os
import sys
from collections.abc import Iterator
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import platformdirs

from cgan_jax.config import FIELDS, Config, GivenClass
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.methods.base import BaseMethod
from cgan_jax.methods.gan.method import Gan
from cgan_jax.methods.gan.networks import LOSSES, Discriminator, Generator
from cgan_jax.methods.hourly.method import Hourly
from cgan_jax.methods.run import Batch, Params, Run
from cgan_jax.methods.series.method import SeriesMethod
from cgan_jax.methods.tracing import check_shape, code_digest, traced
from cgan_jax.methods.windows.method import Method

METHODS: dict[str, type[BaseMethod]] = {"gan": Gan, "hourly": Hourly}
Base = TypeVar("Base")
PARTS = ("method", "generator", "discriminator", "loss")

FIELD = "model.method"
RESERVED = {"run", "epoch", "seconds", "rmse"}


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
        with _current_folder_searched():
            source = _source_of(package)
            if stored_in is None:
                _remember(source)
            elif module not in sys.modules:
                _check_trusted(name, source, stored_in)
            return reduce(getattr, attributes.split("."), importlib.import_module(module))
    except UserError:
        raise
    except Exception as error:  # the user's module may raise anything
        raise UserError(
            Setting(field),
            f" is {name}, which cannot be imported ({type(error).__name__}: {error}). "
            "Its module must be in the current folder or on PYTHONPATH; in a notebook, define the class first.",
        ) from error


@contextlib.contextmanager
def _current_folder_searched() -> Iterator[None]:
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
    return any(":" in getattr(config.model, part) for part in PARTS)


def method_of(config: Config, length: int = 24, pollutants: int = 1, stored_in: Path | None = None) -> BaseMethod:
    """Build a config's method.

    Args:
        config: Its `model` section says what to build.
        length: The number of values in a sample.
        pollutants: How many the record has.
        stored_in: The workdir that the config was read from, if the user did not give it.
    """
    model = config.model
    settings = vars(model) | {"length": length, "pollutants": pollutants, "channels": pollutants}
    settings |= {
        "generator": Generator(model.width, model.residual, length),
        "discriminator": Discriminator(model.width),
        "loss": LOSSES.get(model.loss),
    }
    for part in ("generator", "discriminator"):
        if ":" in (name := getattr(model, part)):
            network = _subclass(part, name, stored_in, nn.Module, "a flax.linen.Module")
            settings[part] = _build(part, network, {"width": model.width})
    if ":" in model.loss:
        settings["loss"] = _own_loss(model.loss, stored_in)
    kind = METHODS.get(model.method) or _subclass("method", model.method, stored_in, Method, "a cgan_jax.Method")  # type: ignore[type-abstract]
    if missing := sorted(kind.__abstractmethods__):
        raise UserError(Setting("model.method"), f" is {kind.__name__}, which must define {listing(missing)}.")
    for part in PARTS[1:]:
        if ":" in getattr(model, part) and part not in inspect.signature(kind).parameters:
            raise UserError(f"The method {model.method} has no use for ", Setting(f"model.{part}"), ". Leave it out.")
    return _build("method", kind, settings)


def series_method_of(config: Config) -> SeriesMethod:
    """For a task that follows covariates hour by hour."""
    if isinstance(method := method_of(config), SeriesMethod):
        return method
    raise UserError("Covariates need a method of series. Give ", Setting("config", SeriesMethod.recipe), ", or none.")


def _subclass(part: str, name: str, stored_in: Path | None, base: type[Base], words: str) -> type[Base]:
    found = find_part(f"model.{part}", name, stored_in)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(Setting(f"model.{part}"), f" must be a subclass of {words}, and {name} is not.")
    return found


def _own_loss(name: str, stored_in: Path | None) -> Any:
    found = find_part("model.loss", name, stored_in)
    if not all(callable(getattr(found, side, None)) for side in ("discriminator", "generator")):
        raise UserError(
            Setting("model.loss"),
            f" must be a class with the functions discriminator(real, fake) and generator(real, fake); {name} is not.",
        )
    return _build("loss", found, {}) if isinstance(found, type) else found


def _build(part: str, kind: type, settings: dict[str, Any]) -> Any:
    """An instance with those settings that its constructor names."""
    wanted = inspect.signature(kind).parameters
    try:
        instance = _shared_instance(kind, **{name: value for name, value in settings.items() if name in wanted})
        hash(instance)  # it is compiled in
    except TypeError as error:
        raise UserError(
            Setting(f"model.{part}"),
            f" is {kind.__name__}, which cannot be built ({error}). Give its fields defaults, and keep it hashable.",
        ) from error
    return instance


@functools.cache
def _shared_instance(kind: type, **settings: Any) -> Any:
    """Equal settings give the very same instance, so that they share its compilations."""
    return kind(**settings)


def unused_settings(method: BaseMethod) -> set[str]:
    """The fields of the config's `model` that have no bearing on a method."""
    used = set(inspect.signature(type(method)).parameters) | {"method", "root", "averaging", "calibrate"}
    if "generator" in used:
        used |= {"width", "residual"}
    if isinstance(method, Method):
        used |= {"whiten", "penalty"}
    return {name for name in FIELDS if name.startswith("model.") and name.removeprefix("model.") not in used}


def zero_batch(run: Run, rows: int) -> Batch:
    samples, conditions = run.examples
    return Batch(jnp.zeros((rows, samples.shape[1])), jnp.zeros((rows, conditions.shape[1])))


def try_method(method: Any, run: Run, batch_size: int) -> dict[str, str]:
    """Refuse a wrong signature or shape. Returns digests of the code, by which a later change of it is noticed."""
    key, batch = jax.random.key(0), zero_batch(run, batch_size)

    def init() -> Any:
        return method.init(key, zero_batch(run, 1), run.rates)

    def step() -> Any:
        return method.step(init(), key, batch._replace(noise=method.draw_noise(key, (batch_size,))), run.rates)

    def sample() -> Any:
        return method.sample(init().weights, key, batch.condition)

    state = traced(FIELD, "init(key, batch, rates)", init)
    weights = getattr(state, "weights", None)
    if not (isinstance(weights, dict) and jax.tree.leaves(weights) and _is_plain(weights)):
        raise UserError(Setting(FIELD), " must give a state whose `weights` are nested dicts of arrays, as in Flax.")
    if unfit := {str(leaf.dtype) for leaf in jax.tree.leaves(state) if not _can_be_stored(leaf.dtype)}:
        raise UserError(
            Setting(FIELD),
            f" keeps {min(unfit)} in its state. Keep float32 and whole numbers; each step is given its own key.",
        )
    _check_step(state, traced(FIELD, "step(state, key, batch, rates)", step))
    check_shape(FIELD, f"sample(weights, key, condition {list(batch.condition.shape)})", sample, batch.sample.shape)
    if "rmse" not in traced(FIELD, "watch(weights, run)", lambda: dict(method.watch(init().weights, run))):
        raise UserError(Setting(FIELD), " must keep in `watch` the figures of `super().watch`, which judge its health.")
    return code_digest("training", step) | sampling_digest(method, weights, batch.condition.shape[1])


def sampling_digest(method: Any, weights: Params, conditions: int) -> dict[str, str]:
    return code_digest("sampling", method.sample, weights, jax.random.key(0), jnp.zeros((7, conditions)))


def _can_be_stored(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _is_plain(tree: Any) -> bool:
    if isinstance(tree, dict):
        return all(isinstance(name, str) and "/" not in name and _is_plain(part) for name, part in tree.items())
    return hasattr(tree, "shape")


def _check_step(state: Any, result: Any) -> None:
    def layout(tree: Any) -> Any:
        return jax.tree.structure(tree), [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(tree)]

    if type(result) is not tuple or len(result) != 2 or layout(result[0]) != layout(state):
        raise UserError(Setting(FIELD), " must return from `step` a state like that of `init`, and a dict of figures.")
    figures = result[1]
    if not isinstance(figures, dict) or not all(getattr(value, "shape", None) == () for value in figures.values()):
        raise UserError(Setting(FIELD), " must return its figures from `step` as a dict of single numbers.")
    if taken := RESERVED & set(figures):
        raise UserError(Setting(FIELD), f" calls a figure {min(taken)}, which epochs.csv has already. Rename it.")
