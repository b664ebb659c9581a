"""The slope through monthly means, and the two doubts in its interval: years that stray, and new instruments."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.linalg import null_space
from scipy.special import softmax, stdtr

MEMORIES = np.exp(-1 / np.geomspace(1, 12, 5))  # of the residuals' slow part, which fades in 1 to 12 months
SLOW_SHARES = np.arange(0.05, 1, 0.1)  # of their variance

# Before a record is seen. Anemometers wear, and are moved and replaced, far more than other instruments.
SPEED_STEP_CHANCE, STEP_CHANCE, DRIFT_CHANCE = 0.98, 0.25, 0.01
STEP_SIZES = 2 * np.tan(np.pi * np.linspace(-0.5, 0.5, 402)[1:-1])  # Cauchy's quantiles, in a month's deviations
WEATHER_MEMORY, AIR_MEMORIES = 0.2, (0.2, 0.5, 0.8)  # correlations from one month to the next


class Slope(NamedTuple):
    """Of a logarithm, by the year."""

    slope: float
    margin: float  # to either side, for a 90% interval
    memory: float  # the correlation of one month's residual with the next one's

    @classmethod
    def through(cls, months: pd.Series, other_error: float = 0.0) -> "Slope":
        """The least-squares slope of the logarithm of monthly means, with a constant for each month of the year.

        A residual is a month's own noise plus a slow AR(1) part, by which whole years stray together. A few years say
        little about that part, so the interval is averaged over all its memories and shares, each weighted by its
        restricted likelihood. `other_error` is a standard error of the slope that the months cannot show.
        """
        logs, columns, apart = np.log(months.to_numpy()), _line_and_seasons(months.index), _apart(months.index)
        contrast, residual_space = np.linalg.pinv(columns)[0], null_space(columns.T)
        freedom, shares = residual_space.shape[1], SLOW_SHARES[:, None]

        variances, log_likelihoods = np.empty((2, len(MEMORIES), len(SLOW_SHARES)))
        for place, memory in enumerate(MEMORIES):
            slow = memory**apart
            sizes, axes = np.linalg.eigh(residual_space.T @ slow @ residual_space)
            sizes = 1 - shares + shares * sizes
            squares = np.sum((logs @ residual_space @ axes) ** 2 / sizes, axis=1) + 1e-24
            log_likelihoods[place] = -(np.log(sizes).sum(axis=1) + freedom * np.log(squares)) / 2
            of_slope = (1 - SLOW_SHARES) * (contrast @ contrast) + SLOW_SHARES * (contrast @ slow @ contrast)
            variances[place] = squares / freedom * of_slope

        weights, errors = softmax(log_likelihoods.ravel()), np.sqrt(variances.ravel() + other_error**2)
        margins = np.geomspace(errors.min(), 4 * errors.max(), 200)
        margin = np.interp(0.95, stdtr(freedom, margins[:, None] / errors) @ weights, margins)
        return cls(float(contrast @ logs), float(margin), float(weights @ np.outer(MEMORIES, SLOW_SHARES).ravel()))

    def percents(self) -> list[float]:
        """The slope and the ends of its interval, in per cent a year."""
        return (100 * np.expm1(self.slope + self.margin * np.array([0, -1, 1]))).tolist()


class InstrumentChange(NamedTuple):
    """What a covariate's effect may owe to a new instrument, too slight to be sure of."""

    shift: Float[np.ndarray, " months"]  # its expected size in each month, as a logarithm
    slope_error: float  # the standard error that is left in a slope, once `shift` is taken out

    @classmethod
    def weigh(cls, effect: pd.Series, normalised: pd.Series, is_speed: bool) -> "InstrumentChange":
        """Average over a step of any size in any month, a steady drift and no change, by Bayes' rule.

        Both series are logarithms by month. A new instrument puts a step in the covariate's `effect`. The air does
        not follow it, so the `normalised` series has the opposite step. A drift is taken for weather.
        """
        columns, apart = _line_and_seasons(effect.index), _apart(effect.index)
        steps, line = np.tri(len(effect))[:, 1:], columns[:, :1] / columns[-1, 0]
        shapes = np.column_stack([steps, line, np.zeros_like(line)])
        sizes = STEP_SIZES * (effect - effect.groupby(effect.index.month).transform("mean")).std()
        of_effect = _log_likelihoods(effect.to_numpy(), columns[:, 1:], WEATHER_MEMORY**apart, shapes, sizes)
        of_air = [_log_likelihoods(-normalised.to_numpy(), columns, rho**apart, shapes, sizes) for rho in AIR_MEMORIES]

        of_step, count = SPEED_STEP_CHANCE if is_speed else STEP_CHANCE, steps.shape[1]
        chances = np.array([*[of_step / count] * count, DRIFT_CHANCE, 1 - of_step - DRIFT_CHANCE])
        weights = softmax(of_effect + np.array(of_air) + np.log(chances)[:, None]).sum(axis=0)[:count]
        slopes = np.outer(np.linalg.pinv(columns)[0] @ steps, sizes)
        variance = np.sum(weights * slopes**2) - np.sum(weights * slopes) ** 2
        return cls(steps @ (weights @ sizes), float(np.sqrt(max(variance, 0))))


def _log_likelihoods(
    values: Float[np.ndarray, " months"],
    columns: Float[np.ndarray, "months columns"],
    correlations: Float[np.ndarray, "months months"],
    shapes: Float[np.ndarray, "months shapes"],
    sizes: Float[np.ndarray, " sizes"],
) -> Float[np.ndarray, "shapes sizes"]:
    """That `values` hold a shape of some size besides the `columns`, whatever the variance of their noise."""
    space = null_space(columns.T)
    root = np.linalg.cholesky(space.T @ correlations @ space)
    values, shapes = (np.linalg.solve(root, space.T @ each) for each in (values, shapes))
    squares = values @ values - 2 * np.outer(values @ shapes, sizes) + np.outer(np.sum(shapes**2, axis=0), sizes**2)
    return -np.log(np.diag(root)).sum() - len(values) / 2 * np.log(np.maximum(squares, 1e-24))


def _line_and_seasons(months: pd.PeriodIndex) -> Float[np.ndarray, "months columns"]:
    return np.column_stack([(months.asi8 - months.asi8[0]) / 12, pd.get_dummies(months.month).to_numpy(float)])


def _apart(months: pd.PeriodIndex) -> Float[np.ndarray, "months months"]:
    return np.abs(months.asi8[:, None] - months.asi8)
