"""Draw figures on every core. Threads would not do, since Matplotlib holds Python's lock."""

import contextlib
import gc
import importlib
import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

import loky

MAX_HELPERS = 3  # processes beside the caller's
IDLE_SECONDS = 300  # after which they end

Drawing = Callable[[], bytes]


@contextlib.contextmanager
def being_drawn(drawings: Iterable[tuple[str, Drawing]]) -> Iterator[Iterator[tuple[str, bytes]]]:
    """Gives the images by name. Helpers draw them from the first on, and the caller from the last, once it asks."""
    helpers = start_helpers()
    if helpers is None:
        yield ((name, drawing()) for name, drawing in drawings)
        return

    def by_a_helper(drawing: Drawing) -> bytes:
        return helpers.submit(drawing).result()

    queue = ThreadPoolExecutor(_count())  # unlike the helpers' own, it takes nothing ahead that could not be cancelled
    try:
        queued = [(name, drawing, queue.submit(by_a_helper, drawing)) for name, drawing in drawings]
        yield ((name, drawing() if image.cancel() else image.result()) for name, drawing, image in reversed(queued))
    finally:
        queue.shutdown(cancel_futures=True)


def start_helpers() -> Executor | None:
    """Call it early, while a core is free, and they have made their imports in time. One core has no helper."""
    if not _count():
        return None
    with _ignoring_interrupts():
        helpers = loky.get_reusable_executor(_count(), timeout=IDLE_SECONDS, env={"OPENBLAS_NUM_THREADS": "1"})
        for _ in range(_count()):
            helpers.submit(_import_figures)
    return helpers


def _import_figures() -> None:
    importlib.import_module("cgan_jax.evaluation.figures")
    gc.freeze()  # or each collection would visit all that was imported, and so would the one that delays the exit


def _count() -> int:
    if multiprocessing.parent_process():  # a pool's worker may have no children, or would wait for them to end
        return 0
    return min(loky.cpu_count() - 1, MAX_HELPERS)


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
