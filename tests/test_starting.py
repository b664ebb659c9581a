"""The first command works however the package is installed, and whatever lies around it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from stations import TINY_FLAGS, hourly

import cgan_jax

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd, **environment):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Its recipe differs from that of any installed copy."""
    folder = tmp_path_factory.mktemp("clone")
    for name in ("cgan_jax", "configs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    recipe = folder / "configs/no2.py"
    recipe.write_text(recipe.read_text("utf-8").replace("epochs=2000", "epochs=1234"), "utf-8")
    return folder


def papers_epochs(cwd, package):
    code = "from cgan_jax.config import load_config; load_config(); print(load_config('configs/no2.py').train.epochs)"
    return int(python("-c", code, cwd=cwd, PYTHONPATH=str(package)))


def test_a_clone_finds_its_own_recipes_from_its_root_and_from_elsewhere(clone, tmp_path):
    assert papers_epochs(clone, "") == papers_epochs(tmp_path, clone) == 1234


def test_a_wheel_has_every_file_and_finds_its_own_recipes(clone, tmp_path):
    python("-c", f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})", cwd=clone)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    files = [path for path in (clone / "cgan_jax").rglob("*.*") if path.suffix != ".pyc"]
    assert [path for path in files if not (tmp_path / "site" / path.relative_to(clone)).exists()] == []
    assert papers_epochs(tmp_path, tmp_path / "site") == 1234


UNINSTALLED = """
import sys, psutil
from importlib import metadata
installed = metadata.distribution
metadata.distribution = lambda name: installed(name.replace("cgan", "absent"))
from cgan_jax.main import run
run(sys.argv[1:])
assert not psutil.Process().children()
"""


def test_a_training_needs_no_installation_starts_no_process_and_runs_no_file_of_the_folder(tmp_path):
    hourly(400).to_csv(tmp_path / "site.csv")
    (tmp_path / "random.py").write_text("open('ran', 'w')")
    # With -P, as with the installed command, Python itself does not search the current folder.
    python("-P", "-c", UNINSTALLED, "site.csv", *TINY_FLAGS, "--workdir=w", cwd=tmp_path, PYTHONPATH=str(ROOT))
    assert f'"cgan-jax": "{cgan_jax.__version__}"' in (tmp_path / "w/config.json").read_text()
    assert (tmp_path / "w/report.html").exists()
    assert not (tmp_path / "ran").exists()
