"""Weather, traffic and other hourly quantities that a record is conditioned on."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd


@dataclass(frozen=True, eq=False)
class Covariates:
    """`values` has a column for each covariate and every hour of whole days, stamped with its start.

    The hours are on the record's clock, may reach beyond its dates, and are NaN where nothing is known.
    """

    values: pd.DataFrame
    units: dict[str, str | None]
    angles: list[str]  # the columns that are directions, in degrees
    speed: str | None = None  # the column that is the wind's speed
    notes: tuple[str, ...] = ()  # what the user should know, such as that the clocks were taken as written

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """Those that have any value."""
        return self.values.dropna(how="all").index.normalize().unique()

    def without_calms(self) -> pd.DataFrame:
        """The values with no direction in a calm, for which files write 0. The model weights directions by speed."""
        if not self.speed or not (blows := self.values[self.speed] != 0).any():
            return self.values
        return self.values.assign(**{name: self.values[name].where(blows) for name in self.angles})
