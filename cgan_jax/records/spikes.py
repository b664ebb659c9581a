"""Single hours that lie far beyond all that the rest of a record makes plausible."""

import numpy as np
import pandas as pd

TAIL_SHARE = 0.001
TAIL_HOURS = 30  # fewer would not give the tail's scale
FENCE_SCALES = 12  # an exponential tail gets this far once in 160,000 of its hours


def tail_share(hours: int) -> float:
    """The share of a record's highest hours that make up its tail."""
    return min(max(TAIL_SHARE, TAIL_HOURS / hours), 0.05)


def spike_fence(values: np.ndarray, hours: int | None = None) -> float:
    """The value above which an hour is a spike. It rests on two quantiles, so a few hours cannot move it.

    `hours` is the number of distinct hours, where `values` repeats them.
    """
    share = tail_share(hours or values.size)
    inner, outer = np.quantile(values, [1 - 10 * share, 1 - share])
    scale = (outer - inner) / np.log(10)  # that of an exponential tail through both
    return float(outer + FENCE_SCALES * scale) if scale > 0 else np.inf


def describe_spikes(hours: pd.Series) -> str:
    """A sentence that names the spikes among measured hours; empty if there are none."""
    spikes = hours[hours > spike_fence(hours.dropna().to_numpy())].sort_values(ascending=False)
    if spikes.empty:
        return ""
    named = ", ".join(f"{value:g} at {hour:%Y-%m-%d %H:%M}" for hour, value in spikes.head(5).items())
    if len(spikes) > 5:
        named += f" and {len(spikes) - 5} more"
    return f"Far beyond the other hours: {named}. They count in their own year."
