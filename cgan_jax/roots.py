"""The root that evens out a long upper tail. It takes NumPy's arrays and JAX's, and imports only NumPy."""

from typing import Any

import numpy as np

CUBE_ROOT = 3.0


def signed_power(x: Any, exponent: Any) -> Any:
    return x.__array_namespace__().sign(x) * abs(x) ** exponent


def root_origin(values: np.ndarray) -> float:
    """A root is steep at zero, so zeros and small negatives are moved clear of it."""
    return min(np.quantile(values, 0.001) - 0.02 * values.std(), 0.0)


def least_skewed_root(values: np.ndarray) -> float:
    """A cube root suits a long upper tail, but would give any other column a long lower one."""

    def skew(x: np.ndarray) -> float:
        return abs(np.mean((x - x.mean()) ** 3)) / x.std() ** 3

    return CUBE_ROOT if skew(np.cbrt(values - root_origin(values))) < skew(values) else 1.0
