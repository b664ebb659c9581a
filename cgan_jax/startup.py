"""Settings for the command's own process. The library never makes them, since a notebook's are its user's."""

import atexit
import codecs
import contextlib
import gc
import io
import logging
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import platformdirs

CACHE_BYTES = 200_000_000
CACHE_COMPLAINT = "Error (reading|writing) persistent compilation cache"
# An entry that zlib (`error`) or XLA cannot load, or that has lost the file with the time of its last use.
DAMAGED_ENTRY = r"Error reading .*': (error|ZstdError|\w+RuntimeError): |FileNotFoundError: .*-atime"
LOOKALIKES = dict(zip("µμ²³─–—−‘’“”×·", "uu23----''\"\"x.", strict=True)) | {"±": "+/-", "≤": "<=", "≥": ">="}
log = logging.getLogger("cgan_jax")


def tune() -> None:
    """Before JAX is imported. Whatever the user has set stays."""
    gc.set_threshold(100_000)  # importing makes many objects that last, and each collection would visit them again
    atexit.register(gc.freeze)  # and so would the last one
    _print_any_text()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX reserves three quarters of a card
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with contextlib.suppress(OSError):  # without a cache, programs are compiled each time
            _cache_programs(platformdirs.user_cache_path("cgan-jax", ensure_exists=True) / "compiled")


def _print_any_text() -> None:
    """Where the console's encoding lacks a character, it gets one that looks alike, or else its escape."""

    def replace(error: Any) -> tuple[str, int]:
        lacking = error.object[error.start : error.end]
        return "".join(LOOKALIKES.get(each) or ascii(each)[1:-1] for each in lacking), error.end

    codecs.register_error("lookalike", replace)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="lookalike")


def _cache_programs(folder: Path) -> None:
    if not os.access(folder.parent, os.W_OK):
        return
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # On Xeons, XLA logs a false alarm for each program that it loads (jax-ml/jax#38445). Real failures are raised.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    show_others = warnings.showwarning

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        """JAX never mends a damaged entry, so the cache is emptied. Other troubles, such as a busy lock, pass."""
        if not re.match(CACHE_COMPLAINT, str(message)):
            return show_others(message, *details, **named)
        log.debug("%s", message)
        if not re.search(DAMAGED_ENTRY, str(message)):
            return None
        for entry in folder.glob("[!.]*"):
            with contextlib.suppress(OSError):
                entry.unlink()
        return None

    warnings.showwarning = show
