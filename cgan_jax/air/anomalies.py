"""What is odd in a channel: spikes far beyond all other hours, and lasting steps, as from a new anemometer.

To find a step, a covariate's ranks are averaged by month. Three yearly harmonics and one step are fitted to those means
by least squares, with the step at each month in turn. The weather alone seldom gives the step a t statistic of 5.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.calendar import harmonics
from cgan_jax.air.record import Record
from cgan_jax.tails import spike_fence

YEAR = pd.Timedelta(days=365.25)
MONTH = YEAR / 12
HARMONICS = 3
MIN_T = 5.0
MIN_SIDE_MONTHS = 4  # on each side of a step. A shorter spell may be weather, such as a cold spring
MIN_SPELL_T = 15.0  # from which even a short spell is no weather, as with traffic in a lockdown
MIN_RANK_SHIFT = 0.03  # of ranks from 0 to 1. Without it, the least wobble of a very regular covariate would count
MIN_LINE_GAIN = 4.0  # in variances of a month: how much better a straight line must fit, for a shift to be gradual
MIN_MONTHS = 18  # in fewer, a step cannot be told from the seasons
MIN_MONTH_HOURS = 120


def describe_spikes(hours: pd.Series) -> str:
    """A sentence that names the spikes among measured hours; empty if there are none."""
    spikes = hours[hours > spike_fence(hours.dropna().to_numpy())].sort_values(ascending=False)
    if spikes.empty:
        return ""
    named = ", ".join(f"{value:g} at {hour:%Y-%m-%d %H:%M}" for hour, value in spikes.head(5).items())
    if len(spikes) > 5:
        named += f" and {len(spikes) - 5} more"
    return f"Far beyond the other hours: {named}. They count in their own year."


class Step(NamedTuple):
    covariate: str
    date: pd.Timestamp  # to within about a month
    t: float  # above zero for a step up
    is_gradual: bool  # a straight line fits clearly better than this step

    def __str__(self) -> str:
        return f"{self.covariate} shifts to another level in about {self.date + MONTH / 2:%B %Y}"


def find_steps(covariates: Record, hours: pd.DatetimeIndex) -> list[Step]:
    """The clearest step of each covariate that has one within `hours`."""
    steps = []
    for name, values in covariates.values.reindex(hours).items():
        parts = [np.sin(np.radians(values)), np.cos(np.radians(values))] if name in covariates.angles else [values]
        if found := list(filter(None, (_clearest_step(part.dropna(), hours[0]) for part in parts))):
            steps.append(max(found, key=lambda step: abs(step.t)))
    return steps


def yearly_waves(dates: pd.DatetimeIndex, count: int = HARMONICS) -> Float[np.ndarray, "dates columns"]:
    """The seasons, as columns of a regression."""
    return harmonics((dates - pd.Timestamp("2000-01-01")) / YEAR, count)


def _clearest_step(values: pd.Series, origin: pd.Timestamp) -> Step | None:
    table = pd.DataFrame({"rank": values.rank(pct=True), "date": values.index})
    months = table.groupby((values.index - origin) // MONTH).agg(
        rank=("rank", "mean"), middle=("date", "mean"), first=("date", "min"), hours=("rank", "size")
    )
    months = months[months["hours"] >= MIN_MONTH_HOURS]
    if len(months) < MIN_MONTHS:
        return None

    # With the seasons taken out of both the ranks and the shapes, each shape is a regression on one column.
    weights = np.sqrt(months[["hours"]].to_numpy())
    seasons = weights * np.column_stack([np.ones(len(months)), yearly_waves(pd.DatetimeIndex(months["middle"]))])
    from_each_month = np.tri(len(months))[:, 1:]
    columns = weights * np.column_stack([months["rank"], months.index, from_each_month])
    columns -= seasons @ np.linalg.lstsq(seasons, columns)[0]
    ranks, shapes = columns[:, :1], columns[:, 1:]  # the straight line, and then the steps

    freedom = len(months) - seasons.shape[1] - 1
    squares = (shapes**2).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # a switch from 0 to 1 leaves no residual
        shifts = (shapes * ranks).sum(axis=0) / squares
        variances = ((ranks - shapes * shifts) ** 2).sum(axis=0) / freedom
        t = shifts / np.sqrt(variances / squares)
    is_gradual = freedom * (variances - variances[0]) > MIN_LINE_GAIN * variances[0]
    at = 1 + int(np.where(np.abs(shifts) >= MIN_RANK_SHIFT, np.abs(t), 0)[1:].argmax())
    lasts = min(at, len(months) - at) >= MIN_SIDE_MONTHS
    if abs(shifts[at]) >= MIN_RANK_SHIFT and abs(t[at]) >= (MIN_T if lasts else MIN_SPELL_T):
        return Step(str(values.name), months["first"].iloc[at], float(t[at]), bool(is_gradual[at]))
    return None
