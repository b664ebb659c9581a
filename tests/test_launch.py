"""Which build of JAX the launcher installs. `nvidia-smi` and `pip` are scripts that play their parts."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def launch(folder, driver, capabilities):
    for name in ("launch.sh", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    scripts = {
        "nvidia-smi": f'case "$1" in *driver*) echo {driver};; *) printf "%s\\n" {capabilities};; esac',
        "pip": 'echo "$@"',
        "cgan-jax": "",
    }
    programs = folder / ".venv" / "bin"
    programs.mkdir(parents=True, exist_ok=True)
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run([folder / "launch.sh"], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("driver", "capabilities", "extra"),
    [
        ("580.65.06", "9.0", "cuda13"),
        ("580.65.06", "7.5", "cuda13"),
        ("590.1", "12.0", "cuda13"),
        ("580.65.06", "6.0", "cuda12"),
        ("580.65.06", "10.0 7.0", "cuda12"),
        ("550.54", "9.0", "cuda12"),
        ("470.1", "unknown", "cuda12"),
    ],
)
def test_the_build_suits_the_driver_and_the_oldest_card(tmp_path, driver, capabilities, extra):
    assert f"[{extra}]" in launch(tmp_path, driver, capabilities).stderr


def test_one_cuda_is_not_installed_over_the_other(tmp_path):
    launch(tmp_path, "580.65.06", "9.0")
    refused = launch(tmp_path, "580.65.06", "7.0")
    assert refused.returncode == 2
    assert "needs CUDA 12" in refused.stderr


def allows(requirements, name, version):
    return all(version in each.specifier for each in map(Requirement, requirements) if each.name == name)


def test_the_bounds_shut_out_versions_that_are_known_to_fail():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert not allows(project["dependencies"], "flax", "0.11.2")  # Colab's, which fails on Colab's jax
    assert not allows(project["optional-dependencies"]["cuda12"], "nvidia-cudnn-cu12", "9.11.0.98")  # on a P100
