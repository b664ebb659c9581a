import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    # Test workers share the cores, and threads that spin while they wait would starve each other.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")
    # A worker and the commands that it starts would otherwise compile the same programs again and again.
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ.update(JAX_COMPILATION_CACHE_DIR=cache.name, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
    os.environ.update(XDG_CACHE_HOME=cache.name)
    from cgan_jax.devices import devices

    devices()  # before any test touches JAX, so that runs spread over the cores as they do for users


def pytest_collection_modifyitems(items):
    """The reader's tests are short and come last, so that the workers end together."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/air/readers/"))


@pytest.fixture(scope="session")
def shared():
    """The real records, which are read in place and never committed."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "madrid").is_dir():
        pytest.skip("the real records are not in ../shared")
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CGAN_JAX_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture
def output(capsys):
    from cgan_jax.main import run

    def output(*arguments):
        run([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return output
