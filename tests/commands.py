"""The real commands, in a process of their own."""

import subprocess
import sys


def command(*arguments, cwd=None, python=()):
    line = [sys.executable, *python, "-m", "cgan_jax.main", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd)
