"""A line through the logarithms of monthly means, with a constant for each month of the year, and any steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.linalg import null_space
from scipy.special import softmax, stdtr, stdtrit

MEMORIES = np.exp(-1 / np.geomspace(1, 12, 5))  # of the residuals' slow part, which fades in 1 to 12 months
SLOW_SHARES = np.arange(0.05, 1, 0.1)  # of their variance
STEP_SIDE_MONTHS = 6
STEP_SIGNIFICANCE = 0.02
MIN_BEND_GAIN = 4.0  # in variances of a month: how much better a bend must fit, for a change to be gradual
LEAST_MARGIN = 0.001  # a slope that rounds to 0.0% a year is never clear
ROUNDING = 1e-10  # added to a sum of squares, which is zero for a constant record


class Slope(NamedTuple):
    """Of a logarithm, by the year."""

    slope: float
    margin: float  # to either side, for a 90% interval
    memory: float  # the correlation of one month's residual with the next one's
    steps: dict[pd.Period, float]  # each one's size, the largest first

    @classmethod
    def through(cls, months: pd.Series, steps: Sequence[pd.Period] = ()) -> "Slope":
        """By least squares, with a step in each of the months `steps`.

        A residual is a month's own noise plus a slow AR(1) part, by which whole years stray together. A few years say
        little about that part, so the interval is averaged over all its memories and shares, each weighted by its
        restricted likelihood (Patterson and Thompson, 1971).
        """
        logs = np.log(months.to_numpy())
        columns = np.column_stack([_line_and_seasons(months.index), *(months.index >= step for step in steps)])
        apart = np.abs(months.index.asi8[:, None] - months.index.asi8)
        contrasts, residual_space = np.linalg.pinv(columns), null_space(columns.T)
        contrast, freedom, shares = contrasts[0], residual_space.shape[1], SLOW_SHARES[:, None]

        variances, log_likelihoods = np.empty((2, len(MEMORIES), len(SLOW_SHARES)))
        for place, memory in enumerate(MEMORIES):
            slow = memory**apart
            sizes, axes = np.linalg.eigh(residual_space.T @ slow @ residual_space)
            sizes = 1 - shares + shares * sizes
            squares = np.sum((logs @ residual_space @ axes) ** 2 / sizes, axis=1) + ROUNDING
            log_likelihoods[place] = -(np.log(sizes).sum(axis=1) + freedom * np.log(squares)) / 2
            of_slope = (1 - SLOW_SHARES) * (contrast @ contrast) + SLOW_SHARES * (contrast @ slow @ contrast)
            variances[place] = squares / freedom * of_slope

        weights, errors = softmax(log_likelihoods.ravel()), np.sqrt(variances.ravel())
        margins = np.geomspace(errors.min(), 4 * errors.max(), 200)
        margin = np.interp(0.95, stdtr(freedom, margins[:, None] / errors) @ weights, margins)
        memory = weights @ np.outer(MEMORIES, SLOW_SHARES).ravel()
        sizes = contrasts[len(contrasts) - len(steps) :] @ logs
        by_size = {steps[place]: float(sizes[place]) for place in np.argsort(-np.abs(sizes))}
        return cls(float(contrast @ logs), max(float(margin), LEAST_MARGIN), float(memory), by_size)

    def percents(self) -> list[float]:
        """The slope and the ends of its interval, in per cent a year."""
        return (100 * np.expm1(self.slope + self.margin * np.array([0, -1, 1]))).tolist()


def find_steps(months: pd.Series) -> list[pd.Period]:
    """The first months of up to two new levels: a test of the largest t statistic over all months.

    A step is added to the line and the seasons at each month in turn, and Bonferroni's correction allows for the number
    tried. Two steps hide each other, so the pair that fits best is tested first, each beside the other. A
    line that only bends has no step.
    """
    firsts = np.arange(STEP_SIDE_MONTHS, len(months) - STEP_SIDE_MONTHS + 1)
    if not len(firsts):
        return []
    columns = _line_and_seasons(months.index)
    steps = np.tri(len(months))[:, firsts]
    # With the line and the seasons taken out of both sides, each step or bend is a regression on one column.
    logs = _beside(columns, np.log(months.to_frame().to_numpy()))
    steps, bends = _beside(columns, steps), _beside(columns, steps.cumsum(axis=0))
    freedom = len(months) - columns.shape[1] - 1
    least_for_a_bend = _fits(logs, bends, freedom)[1].min()

    def is_clear(t: float, squares: float, tried: int) -> bool:
        is_gradual = squares > least_for_a_bend * (1 + MIN_BEND_GAIN / freedom)
        return not is_gradual and t > stdtrit(freedom, 1 - STEP_SIGNIFICANCE / 2 / tried)

    pairs = np.column_stack(np.triu_indices(len(firsts), STEP_SIDE_MONTHS))
    if len(pairs):
        grams, products = (steps.T @ steps)[pairs[:, :, None], pairs[:, None, :]], (steps.T @ logs)[pairs]
        pair = pairs[np.sum(products * np.linalg.solve(grams + ROUNDING * np.eye(2), products), axis=1).argmax()]
        fits = [
            _fits(_beside(steps[:, [other]], logs), _beside(steps[:, [other]], steps[:, [one]]), freedom - 1)
            for one, other in (pair, pair[::-1])
        ]
        if all(is_clear(t.item(), squares.item(), len(pairs)) for t, squares in fits):
            return list(months.index[firsts[pair]])

    t, squares = _fits(logs, steps, freedom)
    best = t.argmax()
    return [months.index[firsts[best]]] if is_clear(t[best], squares[best], len(firsts)) else []


def _fits(logs: np.ndarray, shapes: np.ndarray, freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """For a fit of each column of `shapes` alone, its |t| and the sum of squares that is left.

    The variance is widened by (1 + r) / (1 - r), for the residuals' lag-one correlation r.
    """
    norms = np.sum(shapes**2, axis=0) + ROUNDING
    sizes = np.sum(shapes * logs, axis=0) / norms
    residuals = logs - shapes * sizes
    squares = np.sum(residuals**2, axis=0) + ROUNDING
    memory = np.maximum(np.sum(residuals[1:] * residuals[:-1], axis=0) / squares, 0)
    return np.abs(sizes) / np.sqrt(squares / freedom / norms * (1 + memory) / (1 - memory)), squares


def _beside(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a least-squares fit on `columns` leaves of `values`."""
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def _line_and_seasons(months: pd.PeriodIndex) -> Float[np.ndarray, "months columns"]:
    return np.column_stack([(months.asi8 - months.asi8[0]) / 12, pd.get_dummies(months.month).to_numpy(float)])
