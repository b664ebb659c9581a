"""Continuous dated series: chained days, steered to each year's level."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import qmc

from cgan_jax.records.calendar import Calendar
from cgan_jax.records.days import Days
from cgan_jax.records.record import Record
from cgan_jax.sampling.chain import Chain, Past, new_pool
from cgan_jax.sampling.levels import Levels

PILOT_YEARS, PILOT_POOLS, PILOT_REACH = 96, 8, 0.7
WARM_UP_DAYS = 10
MEMBER_STREAM, PILOT_STREAM, LEVEL_STREAM = 2, 3, 4


def even_normals(count: int, years: int, rng: np.random.Generator) -> np.ndarray:
    """Normal draws, [count, years], that cover their range evenly. A larger `count` only adds rows.

    Independent draws would leave the 5 to 95% range of a few hundred members to the luck of the seed.
    """
    shares = qmc.Sobol(years, rng=rng).random_base2(int(count - 1).bit_length())[:count]
    return ndtri(shares + 2.0**-31)  # the middle of each of Sobol's cells, so never 0


class SeriesMaker:
    def __init__(
        self,
        record: Record,
        days: Days,
        calendar: Calendar,
        draw: Callable[[np.ndarray, np.random.Generator], np.ndarray],
    ) -> None:
        self.calendar, self.draw, self.present = calendar, draw, days.counts > 0
        shares = calendar.shares() * self.present
        self.levels = Levels.of(record, float(shares @ days.profiles().mean(1) / shares.sum()))
        self.chain = Chain.fit(days, np.array([self.levels.at(year) for year in days.dates.year]))

    @cached_property
    def _response(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Trial years show which shift gives which level, and how much years differ by the chain's weather alone."""
        rng = np.random.default_rng([0, PILOT_STREAM])
        dates = pd.date_range("2001", "2001-12-31")
        dates = dates[self.present[self.calendar.labels(dates)]]
        labels = self.calendar.labels(dates)
        pools = [new_pool(self.draw, labels, rng) for _ in range(PILOT_POOLS)]
        shifts = PILOT_REACH * ndtri((np.arange(PILOT_YEARS) + 0.5) / PILOT_YEARS)
        past = Past.blank()
        means = [
            self.chain.follow(past, pools[k % PILOT_POOLS], dates, labels, s, rng).mean() for k, s in enumerate(shifts)
        ]
        excess = np.array(means) - self.levels.base
        levels = np.log(np.maximum(excess, 1e-3 * np.exp(self.levels.overall)))
        curve = np.polynomial.Polynomial.fit(shifts, levels, 3)(shifts)
        return np.maximum.accumulate(curve), shifts, float(np.std(levels - curve, ddof=4))

    def members(self, dates: pd.DatetimeIndex, count: int, seed: int, level_of: int | None) -> Iterator[np.ndarray]:
        """Each member's days, [dates, 24]. A member depends on the seed and its own number alone."""
        levels, (curve, shifts, weather) = self.levels, self._response
        years = [(year, part, self.calendar.labels(part)) for year, part in dates.groupby(dates.year).items()]
        for member, draws in enumerate(even_normals(count, len(years), np.random.default_rng([seed, LEVEL_STREAM]))):
            rng, past, series = np.random.default_rng([seed, MEMBER_STREAM, member]), Past.blank(), []
            for (year, part, labels), draw in zip(years, draws, strict=True):
                level = levels.targets(year, level_of, weather, draw)
                shift, pool = float(np.interp(level, curve, shifts)), new_pool(self.draw, labels, rng)
                if past.last_hour is None:
                    self.chain.follow(
                        past, pool, part[:1].repeat(WARM_UP_DAYS), labels[:1].repeat(WARM_UP_DAYS), shift, rng
                    )
                series.append(self.chain.follow(past, pool, part, labels, shift, rng))
            yield np.concatenate(series)
