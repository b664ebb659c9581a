"""A direction of the wind is an angle, and means nothing without the speed beside it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.air.readers.cleaning import faults
from cgan_jax.air.readers.long_table import DEGREES, Segment, State
from cgan_jax.air.readers.vocabulary import says
from cgan_jax.errors import UserError

HIGHEST_SECTOR = 36  # in tens of degrees; points of the compass go to 16 or 32, and radians to 6.3
MIN_DIRECTIONS = 24  # fewer may all be of one northerly wind


def is_speed(segment: Segment) -> bool:
    return segment.is_wind_speed or says("speed", segment.quantity)


def speeds_of(direction: str, speeds: Sequence[Segment]) -> list[Segment]:
    """The segments of the speed that goes with a direction: of several, the first that names the same height."""
    names = list(dict.fromkeys(segment.quantity for segment in speeds))
    same_height = [name for name in names if re.findall(r"\d+", name) == re.findall(r"\d+", direction)]
    return [segment for segment in speeds if segment.quantity == (same_height or names)[0]]


def speeds_beside(segment: Segment, speeds: Sequence[Segment]) -> Float[np.ndarray, " cells"]:
    """The speed at each cell's time as it is written, in tables on the same clock. NaN where there is none."""
    alike = [other.cells for other in speeds if other.conventions == segment.conventions]
    if not alike:
        return np.full(len(segment.cells), np.nan, np.float32)
    cells = np.concatenate(alike)
    cells = cells[cells["state"] < State.EMPTY]
    cells = cells[(cells["value"] >= 0) & ~faults.codes(cells["value"], is_amount=True)]
    return pd.Series(cells["value"]).groupby(cells["time"]).mean().reindex(segment.cells["time"]).to_numpy()


def mean_directions(
    directions: Float[np.ndarray, " n"], speeds: Float[np.ndarray, " n"], groups: Int[np.ndarray, " n"]
) -> tuple[Float[np.ndarray, " groups"], Float[np.ndarray, " groups"]]:
    """The direction of each group's mean wind vector, which is NaN in a calm; and its mean speed.

    A reading whose speed is unknown weighs as much as the others of its group do on average.
    """
    mean_speeds = pd.Series(speeds).groupby(groups).mean().to_numpy()
    weights = np.where(np.isnan(speeds), np.nan_to_num(mean_speeds, nan=1.0)[groups], speeds)
    east, north = (np.bincount(groups, weights * part(np.radians(directions))) for part in (np.sin, np.cos))
    means = np.degrees(np.arctan2(east, north)).round(6) % 360
    return np.where(mean_speeds == 0, np.nan, means), mean_speeds


def check_degrees(segments: Sequence[Segment]) -> None:
    """Networks number their sectors differently, and 0 is north in some and a calm in others, so none is guessed."""
    values = np.concatenate([segment.cells["value"][segment.cells["state"] < State.EMPTY] for segment in segments])
    values = values[(values > 0) & (values <= 360)]
    is_stated = all(segment.unit == DEGREES for segment in segments)
    if not is_stated and len(values) >= MIN_DIRECTIONS and (values <= HIGHEST_SECTOR).mean() > 0.9:
        highest = values[values <= HIGHEST_SECTOR].max()
        raise UserError(
            f"its directions go up to only {highest:g}, so they seem to number the points of the compass. "
            "Convert them to degrees (22.5 a point, where there are 16), and write (°) in the heading."
        )
