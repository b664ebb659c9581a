"""Limit values, and how an assessment counts against them."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cgan_jax.errors import UserError
from cgan_jax.records.record import daily_means


class Limit(NamedTuple):
    standard: str
    period: str  # hour, day or year
    level: float
    allowed: int  # exceedances a year
    decimals: int  # the level's precision, as it was written

    @classmethod
    def parse(cls, text: str, standard: str = "own") -> "Limit":
        """From PERIOD:LEVEL[:ALLOWED], such as day:50:18."""
        found = re.fullmatch(
            r"(hour|day|year)[:,](\d{1,9}(?:\.(\d{1,9}))?)(?:[:,](\d{1,4}))?", str(text).lower().replace(" ", "")
        )
        if not found or (found[1] == "year" and int(found[4] or 0)):
            raise UserError(
                f"The limit {text} is not PERIOD:LEVEL[:TIMES_ALLOWED], as in hour:200:18, day:50:18 or year:40."
            )
        return cls(standard, found[1], float(found[2]), int(found[4] or 0), len(found[3] or ""))

    def __str__(self) -> str:
        return f"{self.period} {self.level:.{self.decimals}f}" + (f" ({self.allowed})" if self.period != "year" else "")

    @property
    def threshold(self) -> float:
        """The least value that, rounded half up to the level's precision, is strictly greater than the level."""
        return self.level + (0.5 - 1e-9) * 10.0**-self.decimals

    def _averages(self, days: np.ndarray) -> np.ndarray:
        averages = daily_means(days) if self.period == "day" else days.ravel()
        averages = averages[np.isfinite(averages)]
        return averages.mean(keepdims=True) if self.period == "year" else averages

    def statistic(self, days: np.ndarray) -> float:
        """A year's count of exceedances, or its mean. `days` is [n, 24], with NaN where nothing was measured."""
        averages = self._averages(days)
        return float(averages[0] if self.period == "year" else np.sum(averages >= self.threshold))

    def deciding_value(self, days: np.ndarray) -> float:
        """The highest average that is not allowed for. The year is in breach if this one exceeds the level."""
        averages = np.sort(self._averages(days))
        return float(averages[-1 - self.allowed]) if self.allowed < len(averages) else -np.inf


def known_limits(pollutant: str) -> list[Limit]:
    """In µg/m³."""
    rows = csv.DictReader(Path(__file__).with_name("limits.csv").read_text().splitlines())
    return [
        Limit.parse("{period}:{level}:{allowed}".format(**r), r["standard"])
        for r in rows
        if r["pollutant"] == pollutant
    ]
