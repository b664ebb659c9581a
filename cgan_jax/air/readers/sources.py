"""What a user may give to be read: paths, a table in memory, the example, or Madrid's record."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from cgan_jax.air.calendar import period
from cgan_jax.air.readers import madrid
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

EXAMPLE = Path(__file__).with_name("example.csv.gz")
Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | pd.Series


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
    return Opened([*(madrid.paths() if "madrid" in names else ()), *given], options, given=given)
