"""Samples as the tables that users get, in pieces, so that a table may be larger than memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.data.calendar import CLASSES, DAY_TYPES, HOUR_COLUMNS, SEASONS
from cgan_jax.errors import Setting, UserError, listing

PIECE_DAYS = 50_000


class Table(NamedTuple):
    pieces: Iterator[pd.DataFrame]
    notes: list[str]  # what was assumed


def classes_asked(season: str | None, day_type: str | None) -> np.ndarray:
    season, day_type = _one_of("season", season, SEASONS), _one_of("day_type", day_type, DAY_TYPES)
    return np.array([season in (None, its_season) and day_type in (None, its_type) for its_season, its_type in CLASSES])


def _one_of(setting: str, value: str | None, choices: Sequence[str]) -> str | None:
    if value is not None and str(value).lower() not in choices:
        raise UserError(Setting(setting), f" must be one of {listing(choices)}, not {value}.")
    return value and value.lower()


def day_pieces(
    draw: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    columns: Sequence[str],
    shares: np.ndarray,
    count: int,
    seed: int,
) -> Iterator[pd.DataFrame]:
    """`season,day_type,h00,...`. With several pollutants the hours are headed `no2_h00` and so on."""
    rng = np.random.default_rng(seed)
    # Evenly spaced draws give each class its share to within one day.
    spaced = (np.arange(count) + rng.random()) / count * shares.sum()
    labels = np.searchsorted(shares.cumsum(), spaced, "right").clip(max=np.flatnonzero(shares)[-1])
    headings = [f"{column}_{hour}" for column in columns for hour in HOUR_COLUMNS] if columns[1:] else HOUR_COLUMNS
    for part in np.split(rng.permutation(labels), range(PIECE_DAYS, count, PIECE_DAYS)):
        classes = pd.DataFrame(np.array(CLASSES)[part], columns=["season", "day_type"])
        yield classes.join(pd.DataFrame(np.hstack(list(draw(part, rng))), columns=headings))


def dated_pieces(
    members: Iterable[np.ndarray], columns: Sequence[str], dates: pd.DatetimeIndex
) -> Iterator[pd.DataFrame]:
    """`member,date`, and a column for each pollutant."""
    hours = pd.date_range(dates[0], periods=24 * len(dates), freq="h", unit="s").to_numpy()
    members, together, done = iter(members), max(1, PIECE_DAYS // 10 // len(dates)), 0
    while some := list(islice(members, together)):
        places = {"member": np.arange(done, done + len(some)).repeat(len(hours)), "date": np.tile(hours, len(some))}
        values = np.stack(some, axis=1).reshape(len(columns), -1)
        yield pd.DataFrame(places | dict(zip(columns, values, strict=True)), copy=False)
        done += len(some)
