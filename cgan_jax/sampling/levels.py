"""A trend is not weather: each year's level, and how far real years stray from it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from cgan_jax.errors import UserError
from cgan_jax.records.record import Record, by_day, calendar_years

MIN_YEARS = 3
BANDWIDTH_YEARS = 3.0  # nearly a straight line through five years, and a curve through twenty
# A few years cannot show their own scatter, so that of later years leans on a typical one: this share of the daily
# means' relative deviation, with the weight of so many years.
TYPICAL_SCATTER, TYPICAL_WEIGHT = 0.15, 3


@dataclass(frozen=True)
class Levels:
    """Levels are logarithms of a yearly mean above `base`, which is 0 for a concentration."""

    base: float
    trend: pd.Series  # by year; empty with under three valid years
    overall: float
    scatter: float  # of real years about the trend
    later_scatter: float  # of a year yet to come, which includes the trend's own error
    last_year: int

    @classmethod
    def of(cls, record: Record, overall_mean: float) -> "Levels":
        hours = record.values if record.origin.neighbours else record.to_series()
        years = calendar_years(hours).query("valid")["mean"]
        base = 0.0 if record.floor == 0 and min([overall_mean, *years]) > 0 else float(hours.min())
        overall, last_year = float(np.log(overall_mean - base)), hours.index[-1].year
        if len(years) < MIN_YEARS:
            return cls(base, pd.Series(dtype=float), overall, 0.0, 0.0, last_year)

        levels, smoother = np.log(years.to_numpy() - base), _local_linear(years.index.to_numpy(float))
        trend = smoother @ levels
        squares, freedom = np.sum((levels - trend) ** 2), np.sum((np.eye(len(years)) - smoother) ** 2)
        typical = TYPICAL_SCATTER * by_day(hours).mean(axis=1).std() / (overall_mean - base)
        pooled = (squares + TYPICAL_WEIGHT * typical**2) / (freedom + TYPICAL_WEIGHT)
        widen = stdtrit(freedom + TYPICAL_WEIGHT, 0.95) / ndtri(0.95)  # Student's range, without its wild tails
        # Later years are held at the latest level, so one more year of the trend is an error too.
        step = (trend[-1] - trend[-2]) / (years.index[-1] - years.index[-2])
        later = math.hypot(widen * np.sqrt(pooled * (1 + np.sum(smoother[-1] ** 2))), step)
        scatter = np.sqrt(squares / max(freedom, 0.5))
        return cls(base, pd.Series(trend, years.index), overall, float(scatter), later, last_year)

    def at(self, year: int) -> float:
        """Flat before the first valid year and after the last."""
        return float(np.interp(year, self.trend.index, self.trend)) if len(self.trend) else self.overall

    def mean_at(self, year: int) -> float:
        return self.base + float(np.exp(self.at(year)))

    def check_year(self, year: int | None) -> None:
        if year is not None and self.trend.empty:
            raise UserError(
                f"--level-of needs a trend, and so {MIN_YEARS} years with 85% of their hours. Leave it out."
            )
        if year is not None and not self.trend.index[0] <= year <= self.trend.index[-1]:
            raise UserError(
                f"--level-of must be a year from {self.trend.index[0]} to {self.trend.index[-1]}, not {year}."
            )

    def describe(self, unit: str, level_of: int | None, first_year: int, factor: float = 1.0) -> str:
        """`factor` converts the record's values to `unit`."""
        if self.trend.empty:
            return (
                f"Level: the record's mean with each season at its share of a year, {factor * self.mean_at(0):.3g} "
                f"({unit}). With under {MIN_YEARS} valid years the variation between years is unknown, and real years "
                "will differ more than these."
            )
        year = level_of or int(self.trend.index[-1])
        level = f"that of {year} on the record's trend, a yearly mean of {factor * self.mean_at(year):.3g} ({unit})"
        if level_of or first_year >= year:
            return f"Level: {level}."
        return f"Level: the record's trend; from {year} on, {level}."


def _local_linear(years: np.ndarray) -> np.ndarray:
    """The matrix that takes yearly levels to their locally weighted straight-line fit."""
    rows = []
    for year in years:
        weight = np.exp(-0.25 * ((years - year) / BANDWIDTH_YEARS) ** 2)
        rows.append(np.linalg.pinv(np.column_stack([weight, weight * (years - year)]))[0] * weight)
    return np.array(rows)
