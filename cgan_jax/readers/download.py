"""The paper's record: from the user's folder, or downloaded once."""

import csv
import os
from pathlib import Path

from cgan_jax.errors import UserError

MIRROR = Path(__file__).with_name("madrid_mirror.tsv")
TIMEOUT_SECONDS = 6


def madrid_files() -> list[Path]:
    if not (folder := os.environ.get("CGAN_JAX_DATA")):
        return download(MIRROR)
    if not Path(folder).expanduser().exists():
        raise UserError(
            f"CGAN_JAX_DATA is {folder}, which does not exist. Point it at a folder of Madrid's hourly files."
        )
    return [Path(folder).expanduser()]


def download(mirror: Path) -> list[Path]:
    import pooch  # slow to import, and seldom needed

    pooch.get_logger().setLevel("ERROR")
    cache, files = pooch.os_cache("cgan-jax"), []
    for entry in csv.DictReader(mirror.read_text().splitlines(), delimiter="\t"):
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
        try:
            files.append(
                Path(pooch.retrieve(entry["url"], entry["sha256"], entry["name"], cache, downloader=downloader))
            )
        except (OSError, ValueError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
            raise UserError(
                f"Madrid's {entry['name']} could not be downloaded ({cause}). Put the 2015 to 2019 files of "
                "'Calidad del aire. Datos horarios' from datos.madrid.es in a folder, and set CGAN_JAX_DATA to it.\n"
                "Or run on the synthetic example record: cgan-jax train example --config=configs/no2.py"
            ) from error
    return files
