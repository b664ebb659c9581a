"""The machine's devices: their memory, the compiler's options for them, and how many runs train at once."""

import contextlib
import ctypes
import functools
import math
import os
from collections.abc import Mapping
from platform import libc_ver
from typing import Any

import jax
import joblib
import psutil

CPU_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,  # weights are then updated in place, not copied each step
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",  # every core has a run of its own already
    "xla_cpu_prefer_vector_width": 512,  # where the processor has such vectors
}

CPU_CHUNK, ACCELERATOR_CHUNK = 16, 256  # runs on each device at once


@functools.cache
def devices() -> list[Any]:
    """The machine's accelerators, or one CPU device for each core that this process may use."""
    cores = joblib.cpu_count()  # heeds a scheduler's affinity mask and a container's quota
    with contextlib.suppress(RuntimeError):  # a notebook may have started JAX already, and keeps what it has
        if jax.config.jax_num_cpu_devices < 0:  # type: ignore[attr-defined, unused-ignore]
            jax.config.update("jax_num_cpu_devices", cores)
    # XLA's own thread pool does not heed the quota. The variable must not outlive this: a cluster job would inherit it.
    if "PJRT_NPROC" in os.environ:
        return jax.local_devices()
    os.environ["PJRT_NPROC"] = str(cores)
    try:
        return jax.local_devices()
    finally:
        del os.environ["PJRT_NPROC"]


def compiler_options(platform: str, of_the_method: Mapping[str, Any]) -> dict[str, Any]:
    """Those that this version of XLA accepts. A method's are taken all or none, since one may rely on another."""
    if platform != "cpu":
        return {}
    groups = [*({name: value} for name, value in CPU_OPTIONS.items()), of_the_method]
    return {name: value for group in groups if group and _accepted(**group) for name, value in group.items()}


@functools.cache
def _accepted(**options: Any) -> bool:
    try:
        jax.jit(lambda: None).lower().compile(options)
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return True


def memory_bytes(used: list[Any]) -> float:
    """What these devices can hold together. It is infinite where their allocator does not say."""
    if used[0].platform == "cpu":
        return psutil.virtual_memory().total
    return sum((device.memory_stats() or {}).get("bytes_limit") or math.inf for device in used)


def release_freed_memory() -> None:
    """Linux's allocator would keep what the compiler's threads have freed, where no other thread can use it."""
    if libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def even_chunk(runs: int, device_count: int, on_cpu: bool) -> int:
    """A size that fills every device and leaves few slots spare in the last chunk."""
    rounds = math.ceil(runs / device_count)
    most = CPU_CHUNK if on_cpu else ACCELERATOR_CHUNK
    if rounds <= most:
        return runs
    each = min(range(most, most // 2, -1), key=lambda size: -rounds % size)
    return each * device_count


def local_chunk(runs: int) -> int:
    return even_chunk(runs, len(devices()), devices()[0].platform == "cpu")
