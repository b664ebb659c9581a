"""How many runs train at once."""

import math

from cgan_jax.training.devices import devices

CPU_CHUNK, ACCELERATOR_CHUNK = 16, 256  # runs on each device at once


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
