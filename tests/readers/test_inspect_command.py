import json
import re

from commands import command

import cgan_jax


def test_inspect_starts_without_jax_and_its_table_reads_back(tmp_path):
    done = command("inspect", "example", "--json", f"--out={tmp_path}/record.csv", python=["-X", "importtime"])
    assert not re.search(r"\| +jax$", done.stderr, re.MULTILINE)
    assert json.loads(done.stdout)["synthetic"]
    assert cgan_jax.read(tmp_path / "record.csv").to_series().equals(cgan_jax.read("example").to_series())
    assert not re.search(r"\| +(jax|pandas)$", command("--help", python=["-X", "importtime"]).stderr, re.MULTILINE)
