"""What a user may give to be read: paths, a table in memory, the example, or Madrid's record to download."""

import csv
import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.data.calendar import period
from cgan_jax.errors import UserError

MIRROR = Path(__file__).with_name("madrid_mirror.tsv")
TIMEOUT_SECONDS = 6
RETRIES = 2  # for each file
log = logging.getLogger("cgan_jax")

EXAMPLE = Path(__file__).with_name("example.csv.gz")

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | pd.Series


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


class Opened(NamedTuple):
    tables: list[Path] | pd.DataFrame
    options: DataConfig  # with what is known about a built-in record
    synthetic: bool = False
    given: tuple[Path, ...] = ()  # the user's own paths, without those of a built-in record


def open_source(source: Source, options: DataConfig) -> Opened:
    period(options.start, options.end)  # refuse a mistyped date before the slow part
    if isinstance(source, pd.Series):
        return Opened(source.to_frame(source.name or options.pollutant or "value"), options)
    if isinstance(source, pd.DataFrame):
        return Opened(source, options)
    names = list(source) if isinstance(source, Iterable) and not isinstance(source, str | Mapping) else [source]
    if not all(isinstance(name, str | PathLike) for name in names):
        raise UserError("Give paths, one Series, or one DataFrame. Several stations go in columns date, site and no2.")
    if "" in names:  # as a path it would be the current folder
        raise UserError("One of the file names is empty.")
    if "example" in names:
        if len(names) > 1:
            raise UserError("The example record is synthetic, and cannot be mixed with other files. Give it alone.")
        known = dataclasses.replace(options, unit=options.unit or "ug/m3", clock=options.clock or "Europe/Madrid")
        return Opened([EXAMPLE], known, synthetic=True)
    if "madrid" in names:
        options = dataclasses.replace(options, preferred_station="4")
        if set(names) == {"madrid"} and not options.start and not options.end:  # the paper's years cut no other file
            options = dataclasses.replace(options, start="2015", end="2019")
    given = tuple(Path(name).expanduser() for name in names if name != "madrid")  # type: ignore[arg-type]
    return Opened([*(madrid_files() if "madrid" in names else ()), *given], options, given=given)
