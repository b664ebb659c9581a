"""The command's console and its cache of compiled programs, in processes of their own."""

import os
import subprocess
import sys

import filelock
import pytest
from jax._src.compilation_cache import compress_executable, decompress_executable
from stations import hourly

PROGRAM = """
from cgan_jax import startup
startup.tune()
import jax
print(jax.jit(lambda x: 2 * x + 1)(3.0), jax.config.jax_compilation_cache_max_size)
"""


def run(cache, program=PROGRAM, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "TF_CPP"))}
    environment = inherited | {"XDG_CACHE_HOME": str(cache), "JAX_PLATFORMS": "cpu"} | settings
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)


@pytest.fixture
def entry(tmp_path):
    assert run(tmp_path, JAX_COMPILATION_CACHE_MAX_SIZE="5000000").stdout == "7.0 5000000\n"  # the user's size stays
    (path,) = tmp_path.rglob("jit_*lambda*-cache")
    return path


def test_an_entry_that_was_cut_short_is_replaced_without_a_word(tmp_path, entry):
    entry.write_bytes(entry.read_bytes()[:100])
    again = run(tmp_path)
    assert (again.stdout[:3], again.stderr) == ("7.0", "")
    assert entry.stat().st_size > 100


def test_the_loaders_false_alarm_about_the_processor_is_not_shown(tmp_path, entry):
    # As on a Xeon, the entry names a feature that the host does not list.
    entry.write_bytes(compress_executable(decompress_executable(entry.read_bytes()).replace(b"-xop", b"+xop")))
    again = run(tmp_path)
    assert (again.stdout[:3], again.stderr) == ("7.0", "")


def test_a_busy_lock_empties_nothing(tmp_path, entry):
    impatient = "import filelock; wait = filelock.FileLock.acquire\n"
    impatient += "filelock.FileLock.acquire = lambda lock, timeout: wait(lock, timeout=0)"
    with filelock.FileLock(entry.with_name(".lockfile")):
        again = run(tmp_path, impatient + PROGRAM)
    assert (again.stdout[:3], again.stderr) == ("7.0", "")
    assert entry.exists()


def test_a_program_that_cannot_be_stored_empties_nothing(tmp_path, entry):
    unstorable = """
def refuse(*_):
    raise jax.errors.JaxRuntimeError("UNIMPLEMENTED")
jax._src.compilation_cache.put_executable_and_time = refuse
print(jax.jit(lambda x: x - 1)(3.0))
"""
    again = run(tmp_path, PROGRAM + unstorable)
    assert (again.stdout[-4:], again.stderr) == ("2.0\n", "")
    assert entry.exists()


@pytest.mark.parametrize(("encoding", "unit"), [("ascii", "ug/m3"), ("cp1252", "µg/m³")])
def test_a_console_that_lacks_a_character_gets_a_stand_in(tmp_path, encoding, unit):
    hourly(30).to_frame().assign(station="Αθήνα").to_csv(tmp_path / "site.csv")
    line = [sys.executable, "-m", "cgan_jax.main", "inspect", tmp_path / "site.csv", "--unit=ug/m3"]
    shown = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": encoding}).decode(encoding)
    assert unit in shown
    assert r"\u0391\u03b8" in shown
