"""A long upper tail: the root that evens it out, and where it ends. It imports only NumPy."""

from typing import Any

import numpy as np

CUBE_ROOT = 3.0
TAIL_SHARE = 0.001
TAIL_VALUES = 30  # fewer would not give the tail's scale
FENCE_SCALES = 12  # an exponential tail gets this far once in 160,000 of its values


def signed_power(x: Any, exponent: Any) -> Any:
    return x.__array_namespace__().sign(x) * abs(x) ** exponent


def root_origin(values: np.ndarray) -> float:
    """A root is steep at zero, so zeros and small negatives are moved clear of it."""
    return min(np.quantile(values, 0.001) - 0.02 * values.std(), 0.0)


def least_skewed_root(values: np.ndarray) -> float:
    """A cube root suits a long upper tail, but would give any other column a long lower one."""

    def skew(x: np.ndarray) -> float:
        centred = x - x.mean()
        return abs(np.mean(centred**2 * centred)) / x.std() ** 3  # NumPy is slow to cube

    return CUBE_ROOT if skew(np.cbrt(values - root_origin(values))) < skew(values) else 1.0


def tail_share(count: int) -> float:
    """The share of so many values that make up their upper tail."""
    return min(max(TAIL_SHARE, TAIL_VALUES / count), 0.05)


def spike_fence(values: np.ndarray, distinct: int | None = None) -> float:
    """The value above which one is no part of the tail. It rests on two quantiles, so a few values cannot move it."""
    share = tail_share(distinct or values.size)
    inner, outer = np.quantile(values, [1 - 10 * share, 1 - share])
    scale = (outer - inner) / np.log(10)  # that of an exponential tail through both
    return float(outer + FENCE_SCALES * scale) if scale > 0 else np.inf
