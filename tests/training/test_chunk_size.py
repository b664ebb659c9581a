"""How many runs go together on a GPU, which is played by an object that only states its memory."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from stations import hourly, record_of, untrained

from cgan_jax import devices
from cgan_jax.config import load_config
from cgan_jax.jobs import plan

H100 = 63e9  # the three quarters of its memory that JAX takes


@pytest.mark.parametrize(
    ("recipe", "changes", "memory", "sizes"),
    [
        ("no2", {}, H100, [1000]),
        ("hourly", {}, H100, [1000]),
        ("no2", {}, 3e9, [250] * 4),  # a thousand take 3.8 GB
        ("no2", {"model.width": 2048}, H100, [250] * 4),  # their weights and moments alone take 104 GB
        ("no2", {}, None, [250] * 4),
    ],
)
def test_a_thousand_runs_go_as_one_chunk_where_they_fit(recipe, changes, memory, sizes, monkeypatch):
    card = SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": memory})
    config = load_config(f"configs/{recipe}.py").override({"train.runs": 1000} | changes)
    model = untrained(record_of(hourly(400)), config)
    monkeypatch.setattr(devices, "devices", lambda: [card])
    assert [len(chunk.runs) for chunk in plan([model])] == sizes


def test_a_chunk_may_hold_more_locks_than_the_usual_limit_on_open_files():
    script = """
import os, resource
from cgan_jax.devices import allow_open_files
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 500))
allow_open_files(200)
held = [open(os.devnull) for _ in range(200)]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
