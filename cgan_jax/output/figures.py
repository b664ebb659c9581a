"""What all figures share."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from matplotlib import dates as mdates
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

REAL, SYNTHETIC, NEUTRAL = "#0072B2", "#D55E00", "#666666"  # distinct to colour-blind readers
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # saves measuring every tick to place the title
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "text.parse_math": False,  # a channel's name may hold a $
}
P = ParamSpec("P")


def png(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    """Draw in the house style, whatever a notebook's own style is, and without changing that."""

    @wraps(draw)
    def rendered(*args: P.args, **kwargs: P.kwargs) -> bytes:
        with style.context(["default", _STYLE]):
            figure = draw(*args, **kwargs)
            figure.set_dpi(140)
            FigureCanvasAgg(figure).print_png(file := io.BytesIO())  # `savefig` would lay it out twice
        return file.getvalue()

    return rendered


def panels(rows: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure((10, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def small_multiples(
    rows: int, columns: int, height: float, xlabel: str, ylabel: str, sharey: bool
) -> tuple[Figure, np.ndarray]:
    """Many like panels, within fixed margins. Fitting the margins would take longer than drawing them.

    Without an `xlabel`, each panel has an x axis of its own, and room for its label.
    """
    figure = Figure((10, height))
    margins = {"left": 0.075, "right": 0.99, "bottom": 0.5 / height, "top": 1 - 0.3 / height}
    spaces = {"wspace": 0.06 if sharey and xlabel else 0.24, "hspace": 0.22 if xlabel else 0.3}
    figure.supxlabel(xlabel, fontsize=9, y=0.04 / height)
    figure.supylabel(ylabel, fontsize=9, x=0.004)
    return figure, figure.subplots(
        rows, columns, squeeze=False, sharex=bool(xlabel), sharey=sharey, gridspec_kw=margins | spaces
    )


def band(axes: Any, x: Any, members: np.ndarray, colour: str, label: str | None = None, cover: float = 0.9) -> None:
    """The median of the rows of `members`, within their central range."""
    low, middle, high = np.quantile(members, [(1 - cover) / 2, 0.5, (1 + cover) / 2], axis=0)
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(x, middle, color=colour, label=label)


def date_axis(axes: Any) -> None:
    axis = axes.xaxis
    axis.set_major_formatter(mdates.ConciseDateFormatter(axis.get_major_locator()))
