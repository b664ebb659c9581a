"""Madrid's hourly files: a row is one station, magnitude and day, with 24 pairs of value and flag."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError
from cgan_jax.readers.cells import Row
from cgan_jax.readers.channel import Channel, Log, Wanted
from cgan_jax.readers.files import Unreadable
from cgan_jax.readers.numbers import parse_numbers
from cgan_jax.records.names import key

LAYOUT = "Madrid"
MAGNITUDES = {1: "SO2", 6: "CO", 7: "NO", 8: "NO2", 9: "PM2.5", 10: "PM10", 12: "NOx", 14: "O3", 20: "toluene"}
MAGNITUDES |= {
    30: "benzene",
    35: "ethylbenzene",
    42: "total hydrocarbons",
    43: "methane",
    44: "non-methane hydrocarbons",
}
IN_MILLIGRAMS = {6, 42, 43, 44}
_COLUMNS = ["provincia", "municipio", "estacion", "magnitud", "puntomuestreo", "ano", "mes", "dia"]
_COLUMNS += [f"{kind}{hour:02}" for hour in range(1, 25) for kind in "hv"]
_FIXED_WIDTH = re.compile(r"28079(\d{3})(\d\d)\d\d(0[24])(\d\d)(\d\d)(\d\d)((?:[-\d. ]{5}[A-Za-z]){24})\s*")
_DAILY = "it holds Madrid's daily means, and hourly values are needed. Download the portal's 'Datos horarios'."


def recognises(head: list[Row]) -> bool:
    return any(
        re.match(r"28079\d{15}", cells[0])
        or (len(cells) > 50 and (cells[0].strip() == "28" or "magnitud" in map(key, cells)))
        for _, cells in head
    )


def _is_daily(cells: list[str]) -> bool:
    return bool(re.match(r"28079\d{7}04", cells[0])) or (len(cells) == 70 and cells[5] == "04")


def _split(cells: list[str]) -> tuple[int, int, Sequence[int | str], list[str] | str]:
    """A row's station, magnitude, date and hours. Raises ValueError if it is damaged."""
    if found := _FIXED_WIDTH.fullmatch(cells[0]):
        station, magnitude, _, year, month, day, hours = found.groups()
        return int(station), int(magnitude), (("19" if year > "68" else "20") + year, month, day), hours
    while len(cells) > 56 and not cells[-1].strip():
        cells = cells[:-1]
    # Comma text has a technique and a period where CSV and XML have a sampling point.
    if len(cells) not in (56, 57) or not "".join(cells[-47::2]).replace(" ", "").isalpha():
        raise ValueError
    return _whole(cells[2]), _whole(cells[3]), [*map(_whole, cells[-51:-48])], cells[-48:]


@functools.cache
def _whole(text: str) -> int:
    """Also as a spreadsheet may write it: 4.0, or 2,019."""
    return int(re.sub(r"[.,]0$|[.,\s]", "", text))


def _in_usual_order(rows: Iterable[Row]) -> Iterator[Row]:
    """Under a header, columns are taken by name."""
    pick, width = None, 0
    for line, cells in rows:
        if len(cells) > 50 and not cells[2].isdigit() and "magnitud" in map(key, cells):
            names = [key(cell) for cell in cells]
            if "d01" in names:
                raise Unreadable(_DAILY)
            if missing := [name.upper() for name in _COLUMNS if name not in names]:
                raise UserError(f"it lacks Madrid's column {missing[0]}. Use the file as it was downloaded.")
            pick, width = itemgetter(*map(names.index, _COLUMNS)), len(names)
        else:
            yield line, list(pick(cells)) if pick and len(cells) == width else cells


class Collector:
    """Gathers the rows of many monthly files, so that each station is cleaned once."""

    def __init__(self, wanted: Wanted, log: Log) -> None:
        self.wanted = functools.cache(lambda station, magnitude: wanted((str(station),), _name(magnitude)))
        self.log = log
        self.days: dict[tuple[int, int], list[tuple[str, int, str, str]]] = defaultdict(list)

    def add(self, file: str, rows: Iterable[Row]) -> None:
        started, damaged = False, []
        for line, cells in _in_usual_order(rows):
            try:
                station, magnitude, date, hours = _split(cells)
            except ValueError:
                if not started and _is_daily(cells):
                    raise Unreadable(_DAILY) from None
                if started or cells[0].startswith("28"):  # not a title
                    damaged.append(f"{file} line {line}")
                continue
            started = True
            if self.wanted(station, magnitude):
                if isinstance(hours, str):
                    hours = [part for i in range(0, 144, 6) for part in (hours[i : i + 5], hours[i + 5])]
                self.days[station, magnitude].append((file, line, "{}-{}-{}".format(*date), "\0".join(hours)))
        self.log.name("damaged lines", damaged)

    def channels(self) -> Iterator[Channel]:
        for (station, magnitude), days in self.days.items():
            files, lines, dates, hours = zip(*days, strict=True)
            pairs = pd.Series("\0".join(hours).split("\0"), dtype="str")
            values, unreadable = parse_numbers(pairs[::2])
            midnights = pd.to_datetime(list(dates), format="%Y-%m-%d", errors="coerce").to_numpy("datetime64[s]")
            cells = pd.DataFrame(
                {
                    "file": pd.Categorical(files).repeat(24),
                    "time": (midnights[:, None] + np.arange(24) * np.timedelta64(1, "h")).ravel(),
                    "offset": np.nan,
                    "closing": False,
                    "value": values.to_numpy(),
                    "unreadable": unreadable.to_numpy(),
                    "unit": "mg/m3" if magnitude in IN_MILLIGRAMS else "ug/m3" if magnitude in MAGNITUDES else "",
                    "valid": pairs[1::2].str.strip().isin(["V", "v"]).to_numpy(),
                },
                np.repeat(lines, 24),
            )
            yield Channel(LAYOUT, str(station), _name(magnitude), cells, "Europe/Madrid", "start")


def _name(magnitude: int) -> str:
    return MAGNITUDES.get(magnitude, f"magnitude {magnitude}")
