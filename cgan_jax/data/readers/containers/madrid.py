"""Madrid's older files, which have no header, as the table that its CSV files are."""

import re
from collections.abc import Iterator

import numpy as np

from cgan_jax.data.readers.containers.cells import Row
from cgan_jax.data.readers.containers.files import Unreadable

_HOURS = [f"{kind}{hour:02}" for hour in range(1, 25) for kind in "HV"]
_PLACE = ["PROVINCIA", "MUNICIPIO", "ESTACION", "MAGNITUD"]
_DATE = ["ANO", "MES", "DIA"]
_HEADERS = [[*_PLACE, *middle, *_DATE, *_HOURS] for middle in (["PUNTO_MUESTREO"], ["TECNICA", "PERIODO"])]
_WIDTHS = [2, 3, 3, 2, 2, 2, 2, 2, 2] + [5, 1] * 24
_DAILY = "it holds Madrid's daily means, and hourly values are needed. Download the portal's 'Datos horarios'."


def header_for(head: list[Row]) -> list[str] | None:
    """None unless these rows are Madrid's, without a header."""
    for _, cells in head:
        first = cells[0].strip()
        first = first.removesuffix(".0")
        if first != "28" and sum(map(bool, cells)) > 50:
            return None
        if re.match(r"28079\d{7}04", first) or (first == "28" and len(cells) == 70):
            raise Unreadable(_DAILY)
        width = len("\0".join(cells).rstrip("\0 ").split("\0"))
        for header in _HEADERS:
            if first == "28" and width == len(header):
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
    return np.insert(signs, cuts.ravel(), ord(",")).tobytes()


def xml_rows(text: str) -> Iterator[Row]:
    """Its flat records as rows. A parser would be slower, and would stop at the first damaged one."""
    line = 1
    for number, record in enumerate(text.split("<Dato_Horario>")):
        if number:
            yield line, re.findall(r"<\w+(?:>([^<]*)</| ?/>)", record) or ["damaged 0"]
        line += record.count("\n")
