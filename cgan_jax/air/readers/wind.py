"""A direction of the wind is an angle, and means nothing without the speed beside it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cgan_jax.air.readers import faults
from cgan_jax.air.readers.long_table import DEGREES, Segment, Values
from cgan_jax.errors import UserError

HIGHEST_SECTOR = 36  # in tens of degrees; points of the compass go to 16 or 32, and radians to 6.3
MIN_DIRECTIONS = 24  # fewer may all be of one northerly wind


def speeds_of(direction: str, segments: Sequence[Segment]) -> list[Segment]:
    """The segments of the speed that goes with a direction: of several, the first that names the same height."""
    speeds = [segment for segment in segments if segment.table.layout.is_speed(segment.quantity)]
    names = list(dict.fromkeys(segment.quantity for segment in speeds))
    same_height = [name for name in names if re.findall(r"\d+", name) == re.findall(r"\d+", direction)]
    return [segment for segment in speeds if segment.quantity == (same_height or names)[0]]


def speeds_beside(segment: Segment, speeds: Sequence[Segment]) -> np.ndarray:
    """The speed at each time as it is written, in tables on the same clock. NaN where there is none."""
    if not (
        alike := [
            other.values.take(other.values.measured) for other in speeds if other.timing[:3] == segment.timing[:3]
        ]
    ):
        return np.full(len(segment.values.time), np.nan, np.float32)
    own = Values.joined(alike)
    own = own.take((own.value >= 0) & ~faults.codes(own.value, is_amount=True))
    return pd.Series(own.value).groupby(own.time).mean().reindex(segment.values.time).to_numpy()


def mean_directions(directions: np.ndarray, speeds: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
    values = np.concatenate([segment.values.value[segment.values.measured] for segment in segments])
    values = values[(values > 0) & (values <= 360)]
    is_stated = all(segment.unit == DEGREES for segment in segments)
    if not is_stated and len(values) >= MIN_DIRECTIONS and (values <= HIGHEST_SECTOR).mean() > 0.9:
        raise UserError(
            f"its directions go up to only {values[values <= HIGHEST_SECTOR].max():g}, so they seem to number the "
            "points of the compass. Convert them to degrees (22.5 a point, where there are 16), and write (°) in the "
            "heading."
        )
