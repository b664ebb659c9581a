"""A limit value, the built-in ones, and how hours are counted against one."""

import csv
import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from cgan_jax.air.channel import MIN_DAY_HOURS, daily_means
from cgan_jax.air.names import concentration_unit, pollutant_name, pretty_unit, to_micrograms
from cgan_jax.errors import UserError

PERIODS = {"hour": 8760, "8h": 365, "day": 365, "year": 1}  # and how many averages a year has of each
FORCES = ("limit", "target", "guideline")  # in law: to be met, to be met where possible, and advice
MICROGRAMS = "ug/m3"
MAX_YEARS = 5
MIN_8H_HOURS = 6
_TEXT = re.compile(
    r"(?:(?P<pollutant>[^:]+):)??(?P<period>hour|8h|day|year)[:,]"
    r"(?P<level>\d{1,9}(?:\.\d{1,9})?)(?P<unit>[^\d:,.][^:,]*)?"
    r"(?:[:,](?P<allowed>\d{1,4})(?::(?P<years>\d))?)?",
    re.IGNORECASE,
)

Days = Float[np.ndarray, "days 24"]  # NaN where nothing was measured
Averages = Float[np.ndarray, "days averages"]  # 24 a day or one, NaN where too few hours were measured


class Limit(NamedTuple):
    """A level that averages over a period may exceed only so often.

    Its methods take hours in µg/m³, and give concentrations in its own `unit`.
    """

    standard: str
    period: str  # a key of PERIODS
    level: float
    allowed: int  # exceedances a year
    decimals: int  # the level's precision, as it was written
    years: int = 1  # that are averaged before the limit is judged
    unit: str | None = None
    pollutant: str | None = None
    called: str = "given limit"  # in a sentence, after "the"
    source: str = ""
    force: str = "limit"  # one of FORCES
    validity: str = "year"  # what a year needs to be judged: a key of `counting.RULES`
    since: int = 0  # the first year in which it is in force

    @classmethod
    def parse(cls, text: str, standard: str = "own") -> "Limit":
        """From [POLLUTANT:]PERIOD:LEVEL[UNIT][:TIMES_ALLOWED[:YEARS]], such as day:50:18 or o3:8h:120:25:3."""
        found = _TEXT.fullmatch(re.sub(r"\s*([:,])\s*", r"\1", str(text).strip()))
        unit = concentration_unit(found["unit"] or "") if found else None
        if not found or (found["unit"] and not unit):
            raise UserError(
                f"The limit {text} is not PERIOD:LEVEL[:TIMES_ALLOWED], as in hour:200:18, 8h:120:25, day:50:18 or "
                "year:40. `day` is the mean of 24 hours, and `8h` the day's highest 8-hour mean."
            )
        limit = cls(
            standard,
            found["period"].lower(),
            float(found["level"]),
            int(found["allowed"] or 0),
            decimals=len(found["level"].partition(".")[2]),
            years=int(found["years"] or 1),
            unit=unit,
            pollutant=pollutant_name(found["pollutant"]) if found["pollutant"] else None,
        )
        limit._check(text)
        return limit

    def _check(self, text: str) -> None:
        averages_a_year = PERIODS[self.period]
        if self.allowed >= averages_a_year:
            raise UserError(
                f"The limit {text} could never be broken: a year has {averages_a_year:,} of that period, and it allows "
                f"{self.allowed:,} to be above. Allow fewer, and write decimals with a point."
            )
        if not 1 <= self.years <= MAX_YEARS:
            raise UserError(f"The limit {text} must be averaged over 1 to {MAX_YEARS} years, not {self.years}.")

    def __str__(self) -> str:
        """Short, for a table: "day 50 (18)"."""
        words = [self.period, self._written_level]
        if self.unit not in (None, MICROGRAMS):
            words.append(pretty_unit(self.unit))
        terms = [] if self.period == "year" else [str(self.allowed)]
        if self.years > 1:
            terms.append(f"{self.years} years")
        if terms:
            words.append(f"({', '.join(terms)})")
        return " ".join(words)

    @property
    def label(self) -> str:
        """What tells it from the pollutant's other limits."""
        return f"{self.standard}: {self}"

    @property
    def amount(self) -> str:
        return f"{self._written_level} {pretty_unit(self.unit or MICROGRAMS)}"

    @property
    def needs_hours(self) -> bool:
        """Whether daily means cannot be held against it."""
        return self.period in ("hour", "8h")

    @property
    def counted(self) -> str:
        """What a year's count is of."""
        return "hours" if self.period == "hour" else "days"

    @property
    def condition(self) -> str:
        """What makes one of those count."""
        mean = {"8h": "with an 8-hour mean ", "day": "with a daily mean "}.get(self.period, "")
        return f"{mean}above {self.amount}"

    @property
    def wording(self) -> str:
        """What it allows, in plain words: "18 days a year with a daily mean above 50 µg/m³"."""
        if self.period == "year":
            text = f"a yearly mean of {self.amount}"
        elif self.allowed == 1:
            text = f"1 {self.counted.removesuffix('s')} a year {self.condition}"
        else:
            text = f"{self.allowed or 'no'} {self.counted} a year {self.condition}"
        return f"{text}, averaged over {self.years} years" if self.years > 1 else text

    @property
    def _written_level(self) -> str:
        return f"{self.level:.{self.decimals}f}"

    @property
    def threshold(self) -> float:
        """The least value that, rounded half up to the level's precision, is strictly greater than the level."""
        return self.level + (0.5 - 1e-9) * 10.0**-self.decimals

    def averages(self, days: Days) -> Averages:
        """What is compared with the level, for consecutive days. For a yearly mean, the hours that make it."""
        days = days / (to_micrograms(self.unit or MICROGRAMS, self.pollutant or "") or 1.0)
        if self.period == "day":
            return daily_means(days)[:, None]
        if self.period == "8h":
            return highest_8h_means(days)[:, None]
        return days

    def statistic(self, days: Days) -> float:
        """A year's count of exceedances, or its mean."""
        return self.value(self.averages(days))

    def value(self, year: Averages) -> float:
        """As `statistic`, from the year's averages."""
        return float(np.nanmean(year) if self.period == "year" else np.sum(year >= self.threshold))

    def deciding_value(self, years: Sequence[Averages]) -> float:
        """The concentration on which these years, judged together, turn: they are in breach if it reaches `threshold`.

        For a count it is the highest average that is not allowed for. It scales with the hours, and so gives the cut.
        """
        if self.period == "year":
            return float(np.mean([np.nanmean(year) for year in years]))
        averages = np.concatenate([year[np.isfinite(year)] for year in years])
        # The mean count is rounded half up as well, so 25 a year allows 76 in three years.
        allowed = self.allowed * len(years) + (len(years) - 1) // 2
        return float(np.partition(averages, -1 - allowed)[-1 - allowed]) if allowed < len(averages) else -np.inf

    def cut(self, deciding_value: float) -> int:
        """The least whole percentage by which every hour must fall for the limit to be met."""
        if deciding_value < self.threshold:
            return 0
        return math.floor(100 * (1 - self.threshold / deciding_value)) + 1

    def columns(self) -> dict[str, object]:
        """How a table's row names it."""
        fields = {name: getattr(self, name) for name in ("standard", "period", "level", "unit", "allowed", "years")}
        return {"limit": self.label} | fields


def highest_8h_means(days: Days) -> Float[np.ndarray, " days"]:
    """Each day's highest running 8-hour mean, as Annex XI of Directive 2008/50 defines it.

    A mean belongs to the day on which it ends and needs 6 of its hours. A day needs 18 of its 24 means.
    """
    hours = np.concatenate([np.full(7, np.nan), days.ravel()])
    known = np.isfinite(hours)
    window = np.ones(8)
    totals = np.convolve(np.where(known, hours, 0), window, "valid").reshape(-1, 24)
    counts = np.convolve(known, window, "valid").reshape(-1, 24)
    valid = counts >= MIN_8H_HOURS
    highest = np.where(valid, totals / np.maximum(counts, 1), -np.inf).max(axis=1)
    return np.where(valid.sum(axis=1) >= MIN_DAY_HOURS, highest, np.nan)


@cache
def built_in_limits() -> tuple[Limit, ...]:
    """Those of `limits.csv`, which also says where each value was read."""
    rows = csv.DictReader(Path(__file__).with_name("limits.csv").read_text("utf-8").splitlines())
    text = "{pollutant}:{period}:{level}{unit}:{allowed}:{years}"
    limits = []
    for row in rows:
        limit = Limit.parse(text.format(**row), row["standard"])
        limit = limit._replace(called=row["called"], source=row["source"], validity=row["validity"])
        limits.append(limit._replace(force=row["force"], since=int(row["since"] or 0)))
    return tuple(limits)


def known_limits(pollutant: str) -> list[Limit]:
    """The built-in limits of one pollutant."""
    return [limit for limit in built_in_limits() if limit.pollutant == pollutant]
