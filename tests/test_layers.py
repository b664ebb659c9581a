"""What each call loads."""

import subprocess
import sys

import numpy as np
from stations import TINY_FLAGS


def test_a_study_of_arrays_loads_nothing_of_air(tmp_path):
    np.savez(tmp_path / "data.npz", samples=np.random.default_rng(0).normal(size=(100, 4)))
    script = "import sys; from cgan_jax.main import run; run(sys.argv[1:]); print(*sys.modules)"
    study = ["study", "data.npz", "--vary=train.beta1=0.4,0.5", "--workdir=s", *TINY_FLAGS]
    done = subprocess.run([sys.executable, "-c", script, *study], cwd=tmp_path, capture_output=True, text=True)
    assert "cgan_jax.studies.comparison" in done.stdout, done.stderr
    assert "cgan_jax.air" not in done.stdout
