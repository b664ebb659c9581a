"""Learn a station's hourly record, and generate days and years. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cgan_jax.analyses.effects.effect import effect as effect
    from cgan_jax.analyses.filling.filling import fill as fill
    from cgan_jax.analyses.limits.assessment import assess as assess
    from cgan_jax.analyses.limits.page import write_page as write_page
    from cgan_jax.config import Config as Config
    from cgan_jax.data.readers.reading import read as read
    from cgan_jax.data.record import Record as Record
    from cgan_jax.errors import UserError as UserError
    from cgan_jax.evaluation.outside import write_folds as write_folds
    from cgan_jax.methods.windows.method import Method as Method
    from cgan_jax.model import Model as Model
    from cgan_jax.model import load as load
    from cgan_jax.model import risk as risk
    from cgan_jax.pipeline import evaluate as evaluate
    from cgan_jax.pipeline import fit as fit
    from cgan_jax.studies.comparison import compare as compare
    from cgan_jax.studies.slurm import Slurm as Slurm
    from cgan_jax.studies.stations import fit_stations as fit_stations
    from cgan_jax.studies.sweep import study as study
    from cgan_jax.training.arrays import ArrayRuns as ArrayRuns
    from cgan_jax.training.arrays import fit_arrays as fit_arrays
    from cgan_jax.training.progress import Progress as Progress
    from cgan_jax.training.progress import TensorBoard as TensorBoard

# Imported on first use, so that `--help`, `inspect` and `assess` start without JAX.
_MODULES = {
    "ArrayRuns": "training.arrays",
    "Config": "config",
    "Method": "methods.windows.method",
    "Model": "model",
    "Progress": "training.progress",
    "Record": "data.record",
    "Slurm": "studies.slurm",
    "TensorBoard": "training.progress",
    "UserError": "errors",
    "assess": "analyses.limits.assessment",
    "compare": "studies.comparison",
    "effect": "analyses.effects.effect",
    "evaluate": "pipeline",
    "fill": "analyses.filling.filling",
    "fit": "pipeline",
    "fit_arrays": "training.arrays",
    "fit_stations": "studies.stations",
    "load": "model",
    "read": "data.readers.reading",
    "risk": "model",
    "study": "studies.sweep",
    "write_folds": "evaluation.outside",
    "write_page": "analyses.limits.page",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'cgan_jax' has no attribute '{name}'")
    return getattr(importlib.import_module(f"cgan_jax.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
