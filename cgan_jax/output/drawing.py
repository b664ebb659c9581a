"""Draw figures on every core. Threads would not do, since Matplotlib holds Python's lock."""

import contextlib
import importlib
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator

import joblib

MAX_PROCESSES = 4

Drawing = Callable[[], bytes]


@contextlib.contextmanager
def being_drawn(drawings: Iterable[tuple[str, Drawing]]) -> Iterator[Iterator[tuple[str, bytes]]]:
    """Gives the images by name. Other processes draw them while the caller goes on."""
    calls = [joblib.delayed(_drawn)(name, drawing) for name, drawing in drawings]
    parallel = joblib.Parallel(_processes(), return_as="generator", batch_size=1, max_nbytes=None)
    with _ignoring_interrupts():
        images = parallel(calls)
    try:
        yield images
    finally:
        with warnings.catch_warnings(action="ignore"):  # that figures were left undrawn
            images.close()


@contextlib.contextmanager
def getting_ready() -> Iterator[None]:
    """Start the processes while the caller keeps only one core busy, as in importing JAX. They wait for figures."""
    with being_drawn([("", _import_figures)] * _processes()) as started:
        yield
        list(started)


def _import_figures() -> bytes:
    importlib.import_module("cgan_jax.evaluation.figures")
    return b""


def _processes() -> int:
    return min(joblib.cpu_count(), MAX_PROCESSES)


def _drawn(name: str, drawing: Drawing) -> tuple[str, bytes]:
    return name, drawing()


@contextlib.contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Processes that start meanwhile inherit this. On Ctrl-C their parent stops them, and they print no traceback."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():  # then it is not ours to set
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
