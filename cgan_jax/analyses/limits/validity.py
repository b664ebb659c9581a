"""How much of a year must have been measured for it to be judged. Each limit names one of `RULES`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from cgan_jax.data.channel import MIN_CAPTURE

SUMMER_MONTHS = range(4, 10)
DAYTIME = slice(8, 20)  # the hours from 08:00 to 20:00


class Coverage(NamedTuple):
    """What is known of each day of one whole calendar year."""

    hours: Bool[np.ndarray, "days 24"]  # that were measured
    averages: Bool[np.ndarray, "days averages"]  # of the limit's period, that had enough hours
    months: Int[np.ndarray, " days"]

    def during(self, days: Bool[np.ndarray, " days"]) -> "Coverage":
        return Coverage(self.hours[days], self.averages[days], self.months[days])

    def summer_and_winter(self) -> tuple["Coverage", "Coverage"]:
        is_summer = np.isin(self.months, SUMMER_MONTHS)
        return self.during(is_summer), self.during(~is_summer)


class Rule(NamedTuple):
    is_met: Callable[[Coverage], bool]
    needs: str  # in a sentence, after "a year needs"


def _enough_overall(period: Coverage) -> bool:
    return bool(min(period.hours.mean(), period.averages.mean()) >= MIN_CAPTURE)


def _enough_in_each_season(year: Coverage) -> bool:
    return all(map(_enough_overall, year.summer_and_winter()))


def _enough_for_ozone_2008(year: Coverage) -> bool:
    """Directive 2008/50: the data capture of Annex I, and the criteria of Annex VII for a year's count."""
    summer, winter = year.summer_and_winter()
    months = [year.during(year.months == month) for month in SUMMER_MONTHS]
    valid_months = sum(month.averages.sum() >= 27 and month.hours[:, DAYTIME].mean() >= 0.9 for month in months)
    return bool(summer.hours.mean() >= 0.9 and winter.hours.mean() >= 0.75 and valid_months >= 5)


RULES = {
    "year": Rule(
        _enough_overall, f"{MIN_CAPTURE:.0%} of its hours, and of its daily values where the limit is on those"
    ),
    "seasons": Rule(
        _enough_in_each_season,
        f"{MIN_CAPTURE:.0%} of its hours and daily values both in April to September and in the other months",
    ),
    "ozone-2008": Rule(
        _enough_for_ozone_2008,
        "90% of the hours of April to September and 75% of the others; and five of those six summer months each need "
        "27 daily values and 90% of the hours from 08:00 to 20:00",
    ),
}
