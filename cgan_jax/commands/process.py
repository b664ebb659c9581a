"""Settings for the command's own process. The library never makes them, since a notebook's are its user's."""

import atexit
import contextlib
import gc
import os

import platformdirs

CACHE_BYTES = 200_000_000


def tune() -> None:
    """Before JAX is imported. Whatever the user has set stays."""
    gc.set_threshold(100_000)  # importing makes many objects that last, and each collection would visit them again
    atexit.register(gc.freeze)  # and so would the last one
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX reserves three quarters of a card
    with contextlib.suppress(OSError):  # without a cache, programs are compiled each time
        folder = platformdirs.user_cache_path("cgan-jax", ensure_exists=True) / "compiled"
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ and os.access(folder.parent, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(CACHE_BYTES)
            os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
