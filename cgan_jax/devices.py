"""The machine's devices: their memory, the compiler's options for them, and how many runs train at once."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import joblib
import psutil

from cgan_jax.errors import UserError

CPU_OPTIONS = {
    "xla_cpu_copy_insertion_use_region_analysis": True,  # weights are then updated in place, not copied each step
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",  # every core has a run of its own already
    "xla_cpu_prefer_vector_width": 512,  # where the processor has such vectors
}
# For a program of many small operations: it compiles in half the time, and runs no slower.
QUICKLY_COMPILED = {"xla_backend_optimization_level": 1}
# Adam's divisions and root become refined reciprocals. An infinity on the way may then give NaN.
FINITE_MATHS = {
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_division": False,
    "xla_cpu_fast_math_honor_infs": False,
    "xla_cpu_fast_math_honor_nans": True,
    "xla_cpu_fast_math_honor_functions": True,
}

CPU_CHUNK, ACCELERATOR_CHUNK = 16, 256  # runs on each device at once
LARGEST_CHUNK = 1024  # on an accelerator that is known to have the memory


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


def run_once_options() -> dict[str, Any]:
    """For a program that takes far longer to compile than to run. XLA's older emitters halve that time."""
    older = {"xla_cpu_use_fusion_emitters": False}
    return QUICKLY_COMPILED | (older if _accepted(**older) else {})


@functools.cache
def _accepted(**options: Any) -> bool:
    try:
        jax.jit(lambda: None).lower().compile(options)
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return True


def laid_out(x: jax.Array) -> jax.Array:
    """`x` itself. On a CPU it is written to memory as it is, and not folded into the operations that read it."""
    return jax.lax.platform_dependent(x, cpu=jax.lax.optimization_barrier, default=lambda x: x)


def check_memory(compiled: Any, used: list[Any]) -> None:
    sizes = compiled.memory_analysis()
    needed, limit = len(used) * (sizes.argument_size_in_bytes + sizes.temp_size_in_bytes), memory_bytes(used)
    if needed > limit:
        raise UserError(
            f"An epoch with these settings needs {needed / 1e9:,.0f} GB, and there are {limit / 1e9:,.0f}. Lower "
            "`train.steps` (with more epochs), `train.batch_size`, `train.chunk` or the model's size."
        )


def memory_bytes(used: list[Any]) -> float:
    """What these devices can hold together. It is infinite where their allocator does not say."""
    if used[0].platform == "cpu":
        return psutil.virtual_memory().total
    return sum((device.memory_stats() or {}).get("bytes_limit") or math.inf for device in used)


def even_chunk(runs: int, device_count: int, on_cpu: bool, room: float = 0) -> int:
    """A size that fills every device and leaves few slots spare in the last chunk. A device holds `room` runs."""
    rounds = math.ceil(runs / device_count)
    most = CPU_CHUNK if on_cpu else int(min(max(room, ACCELERATOR_CHUNK), LARGEST_CHUNK))
    if rounds <= most:
        return runs
    each = min(range(most, most // 2, -1), key=lambda size: -rounds % size)
    return each * device_count


def local_chunk(runs: int, trace: Callable[[], Any] | None = None) -> int:
    """`trace` gives the jaxpr of one run's epoch. It is called only where a larger chunk might help."""
    count, on_cpu = len(devices()), devices()[0].platform == "cpu"
    memory = memory_bytes(devices()[:1])
    if trace is None or on_cpu or runs <= count * ACCELERATOR_CHUNK or math.isinf(memory):
        return even_chunk(runs, count, on_cpu)
    return even_chunk(runs, count, on_cpu, room=memory / _bytes_made(trace()))


def _bytes_made(program: Any) -> int:
    """Of all arrays that a jaxpr makes, as if none were fused or freed: a bound that needs no compilation."""
    total = 0
    for equation in program.eqns:
        arrays = [each.aval for each in equation.outvars if hasattr(each.aval, "dtype")]
        inner = [each for each in jax.tree.leaves(equation.params) if hasattr(each, "eqns")]
        total += sum(array.size * array.dtype.itemsize for array in arrays) + sum(map(_bytes_made, inner))
    return total


def allow_open_files(count: int) -> None:
    """Each run of a chunk holds a lock, and a process may often open only 1,024 files until it asks for more."""
    with contextlib.suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < 2 * count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft + count if hard < 0 else min(soft + count, hard), hard))
