"""From a config to its method."""

import functools
import inspect
from pathlib import Path
from typing import Any, TypeVar

import flax.linen as nn

from cgan_jax.config import FIELDS, Config
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.methods.gan.losses import LOSSES
from cgan_jax.methods.gan.method import Gan
from cgan_jax.methods.gan.networks import Discriminator, Generator
from cgan_jax.methods.hourly.method import Hourly
from cgan_jax.methods.parts import find_part
from cgan_jax.methods.protocol import Method

METHODS: dict[str, type[Method]] = {"gan": Gan, "hourly": Hourly}
Base = TypeVar("Base")
PARTS = ("method", "generator", "discriminator", "loss")


def has_own_parts(config: Config) -> bool:
    return any(":" in getattr(config.model, part) for part in PARTS)


def method_of(config: Config, length: int = 24, pollutants: int = 1, stored_in: Path | None = None) -> Method:
    """Build a config's method.

    Args:
        config: Its `model` section says what to build.
        length: The number of values in a sample.
        pollutants: How many the record has.
        stored_in: The workdir that the config was read from, if the user did not give it.
    """
    model = config.model
    settings = vars(model) | {"length": length, "pollutants": pollutants}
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
    if kind.span != "day" and kind is not Hourly:
        raise UserError(Setting("model.method"), f" is {kind.__name__}, whose samples must be whole days. Drop `span`.")
    for part in PARTS[1:]:
        if ":" in getattr(model, part) and part not in inspect.signature(kind).parameters:
            raise UserError(f"The method {model.method} has no use for ", Setting(f"model.{part}"), ". Leave it out.")
    return _build("method", kind, settings)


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


def unused_settings(method: Method) -> set[str]:
    """The fields of the config's `model` that have no bearing on a method."""
    used = set(inspect.signature(type(method)).parameters) | {"method", "root", "averaging", "calibrate"}
    if "generator" in used:
        used |= {"width", "residual"}
    if method.span == "day":
        used |= {"whiten", "penalty"}
    return {name for name in FIELDS if name.startswith("model.") and name.removeprefix("model.") not in used}
