"""Find the class that a `module:Name` in a config stands for, without running a stranger's code."""

import contextlib
import hashlib
import importlib
import os
import sys
from collections.abc import Iterator
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import platformdirs

from cgan_jax.config import GivenClass
from cgan_jax.errors import Setting, UserError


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
