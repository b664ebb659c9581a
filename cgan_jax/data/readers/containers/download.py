"""The paper's record: from the user's folder, or downloaded once."""

import csv
import logging
import os
from pathlib import Path

from cgan_jax.errors import UserError

MIRROR = Path(__file__).with_name("madrid_mirror.tsv")
TIMEOUT_SECONDS = 6
RETRIES = 2  # for each file
log = logging.getLogger("cgan_jax")


def madrid_files() -> list[Path]:
    if not (folder := os.environ.get("CGAN_JAX_DATA")):
        return download(MIRROR)
    if not Path(folder).expanduser().exists():
        raise UserError(
            f"CGAN_JAX_DATA is {folder}, which does not exist. Point it at a folder of Madrid's hourly files."
        )
    return [Path(folder).expanduser()]


def download(mirror: Path) -> list[Path]:
    """The files that `mirror` lists, from the cache where they are there already."""
    import pooch  # slow to import, and seldom needed

    pooch.get_logger().setLevel("ERROR")
    entries = list(csv.DictReader(mirror.read_text().splitlines(), delimiter="\t"))
    store = pooch.create(
        pooch.os_cache("cgan-jax"),
        base_url="",
        registry={entry["name"]: entry["sha256"] for entry in entries},
        urls={entry["name"]: entry["url"] for entry in entries},
        retry_if_failed=RETRIES,
    )
    files = []
    for number, name in enumerate(store.registry, 1):
        if not (store.abspath / name).exists():
            log.info("Downloading Madrid's %s (%d of %d)", name, number, len(entries))
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        try:
            files.append(Path(store.fetch(name, downloader=downloader)))
        except (OSError, ValueError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
            raise UserError(
                f"Madrid's {name} could not be downloaded ({cause}). Put the 2015 to 2019 files of "
                "'Calidad del aire. Datos horarios' from datos.madrid.es in a folder, and set CGAN_JAX_DATA to it.\n"
                "Or give `example` in place of `madrid`, for the synthetic example record."
            ) from error
    return files
