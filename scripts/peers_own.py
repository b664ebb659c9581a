"""Train one run of a built-in method at its defaults, and sample from it. peers.py runs it, to time a whole process.

Usage: python scripts/peers_own.py FOLDER gan|hourly START END MEMBERS
"""

import sys
from pathlib import Path

import cgan_jax
from cgan_jax.output.tables import write_table

CONFIGS = {"gan": None, "hourly": "configs/hourly.py"}


def main(folder: Path, method: str, start: str, end: str, members: str) -> None:
    record = cgan_jax.read(folder / "train.csv", pollutant="no2")
    model = cgan_jax.fit(record, CONFIGS[method], workdir=folder / "workdir", overrides={"train.runs": 1}, report=False)
    write_table(folder / "sampled.csv", [model.sample(start=start, end=end, members=int(members))])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
