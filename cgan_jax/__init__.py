"""A conditional GAN that learns a station's hourly record, and generates days and years. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cgan_jax.config import Config
    from cgan_jax.errors import UserError
    from cgan_jax.filling.filling import fill
    from cgan_jax.pipeline import evaluate, fit
    from cgan_jax.readers.reading import read
    from cgan_jax.records.record import Record
    from cgan_jax.sampling.model import Model, load
    from cgan_jax.studies.comparison import compare
    from cgan_jax.studies.sweep import study

__all__ = ["Config", "Model", "Record", "UserError", "compare", "evaluate", "fill", "fit", "load", "read", "study"]

# Imported on first use, so that `--help` and `inspect` start without JAX.
_MODULES = {
    "Config": "config",
    "Model": "sampling.model",
    "Record": "records.record",
    "UserError": "errors",
    "compare": "studies.comparison",
    "evaluate": "pipeline",
    "fill": "filling.filling",
    "fit": "pipeline",
    "load": "sampling.model",
    "read": "readers.reading",
    "study": "studies.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'cgan_jax' has no attribute '{name}'")
    return getattr(importlib.import_module(f"cgan_jax.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
