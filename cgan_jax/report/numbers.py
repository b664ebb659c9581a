"""Numbers as they are printed."""

import math


def number(value: float, like: float | None = None) -> str:
    """Three significant digits of `like`, or of the value itself."""
    if not math.isfinite(value):
        return "n/a"
    size = abs(like if like is not None and math.isfinite(like) else value) or 1
    return f"{value:,.{max(0, 2 - math.floor(math.log10(size)))}f}"
