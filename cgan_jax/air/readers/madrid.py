"""Madrid's record: where its files come from, and its forms without a header, brought to that of its CSV files."""

import csv
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cgan_jax.air.readers.cells import Row, filled_width
from cgan_jax.air.readers.files import Unreadable
from cgan_jax.errors import UserError

MIRROR = Path(__file__).with_name("madrid_mirror.tsv")
TIMEOUT_SECONDS = 6
RETRIES = 2  # for each file
log = logging.getLogger("cgan_jax")

_HOURS = [f"{kind}{hour:02}" for hour in range(1, 25) for kind in "HV"]
_HEADERS = [
    ["PROVINCIA", "MUNICIPIO", "ESTACION", "MAGNITUD", *middle, "ANO", "MES", "DIA", *_HOURS]
    for middle in (["PUNTO_MUESTREO"], ["TECNICA", "PERIODO"])
]
_WIDTHS = [2, 3, 3, 2, 2, 2, 2, 2, 2] + [5, 1] * 24


def paths() -> list[Path]:
    if not (folder := os.environ.get("CGAN_JAX_DATA")):
        return download(MIRROR)
    if not Path(folder).expanduser().exists():
        raise UserError(f"CGAN_JAX_DATA is {folder}, which does not exist. Point it at Madrid's hourly files.")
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


def headings(head: list[Row]) -> list[str] | None:
    """None unless these rows are Madrid's, without a header."""
    for _, cells in head:
        first = cells[0].strip().removesuffix(".0")
        if first != "28" and sum(map(bool, cells)) > 50:
            return None
        if re.match(r"28079\d{7}04", first) or (first == "28" and len(cells) == 70):
            raise Unreadable("it holds Madrid's daily means, a row a month. Download the portal's 'Datos horarios'.")
        for header in _HEADERS if first == "28" else ():
            if len(header) == filled_width(cells):
                return header
    return None


def is_fixed_width(text: bytes) -> bool:
    return bool(re.search(rb"(?m)^28079\d{15}", text[:5000]))


def with_commas(text: bytes) -> bytes:
    """Lines of fixed width as comma text. A damaged one stays as it is."""
    signs = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(signs == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    is_letter = signs >= ord("A")
    # In a whole line, the only letters are the 24 flags, each in its place.
    starts = starts[(ends - starts >= sum(_WIDTHS)) & (np.add.reduceat(is_letter, starts, dtype=np.int16) == 24)]
    cuts = starts[:, None] + np.cumsum(_WIDTHS[:-1])
    cuts = cuts[is_letter[cuts[:, -47::2]].all(axis=1)]
    is_old = np.ones(len(signs) + cuts.size, bool)  # `np.insert` would sort the cuts
    is_old[cuts.ravel() + np.arange(cuts.size)] = False
    parted = np.full(len(is_old), ord(","), np.uint8)
    parted[is_old] = signs
    return parted.tobytes()


def xml_rows(text: str) -> Iterator[Row]:
    """Its flat records as rows. A parser would be slower, and would stop at the first damaged one."""
    line = 1
    for number, record in enumerate(text.split("<Dato_Horario>")):
        if number:
            yield line, re.findall(r"<\w+(?:>([^<]*)</| ?/>)", record) or ["damaged 0"]
        line += record.count("\n")
