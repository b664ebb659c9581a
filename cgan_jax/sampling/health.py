"""Whether long roll-outs stay like the record."""

import numpy as np
from jaxtyping import Float

MAX_DRIFT = 0.75  # of a year's mean, in deviations of the hours
MAX_RATIO = 1.6  # of the deviation and of the mean step, either way
STUCK_HOURS, STUCK_RATIO = 14 * 24, 5  # one value for longer than this, and than so many times the record's longest
MIN_LANE_HOURS = 30 * 24

Series = Float[np.ndarray, "lanes pollutants days 24"]


def stays_like(generated: Series, real: Series) -> bool:
    """Both are scaled, and `real` is NaN where it has no value. A series that drifts or sticks fails."""
    if not np.isfinite(generated).all():
        return False
    for fake, true in zip(generated.swapaxes(0, 1), real.swapaxes(0, 1), strict=True):
        fake, true = np.where(np.isfinite(true), fake, np.nan).reshape(len(fake), -1), true.reshape(len(true), -1)
        compared = np.isfinite(true).sum(1) >= MIN_LANE_HOURS
        drifts = np.nanmean(fake[compared] - true[compared], axis=1)
        spread = np.nanstd(fake) / np.nanstd(true)
        roughness = np.nanmean(abs(np.diff(fake))) / np.nanmean(abs(np.diff(true)))
        is_alike = all(1 / MAX_RATIO < ratio < MAX_RATIO for ratio in (spread, roughness))
        sticks = _longest_standstill(fake) > max(STUCK_HOURS, STUCK_RATIO * _longest_standstill(true))
        if (abs(drifts) > MAX_DRIFT).any() or sticks or not is_alike:
            return False
    return True


def _longest_standstill(lanes: Float[np.ndarray, "lanes hours"]) -> int:
    """In hours that have a value."""
    values = lanes[np.isfinite(lanes)]
    changes = np.flatnonzero(np.diff(values, prepend=np.inf, append=np.inf))
    return int(np.diff(changes).max())
