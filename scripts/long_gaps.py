"""Does the 90% range of the mean of a gap of some weeks hold? Usage: python scripts/long_gaps.py POLLUTANT FROM TO

Gaps of one, two and four weeks are planted at every station of Madrid, in the years from FROM to TO. The stations
are filled together, and then each alone. The settings were chosen on 2015 to 2017.
"""

import dataclasses
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from gaps import WEEK, inside

import cgan_jax
from cgan_jax.air.channel import Channel
from cgan_jax.air.record import Record

WEEKS = 1, 2, 4
SLOT = 13 * WEEK  # each station has one gap in every so many hours


def with_gaps(channel: Channel, rng: np.random.Generator) -> tuple[Channel, list[slice]]:
    values, gaps = channel.values.copy(), []
    for slot in range(0, len(values) - SLOT + 1, SLOT):
        length = WEEK * rng.choice(WEEKS)
        start = slot + rng.integers(SLOT - length - WEEK)
        gaps.append(slice(start, start + length))
        values.iloc[gaps[-1]] = np.nan
    return dataclasses.replace(channel, values=values, measured=values.notna()), gaps


def means(channel: Channel, gaps: list[slice], members: np.ndarray) -> Iterator[list[float]]:
    """For each gap that was nearly all measured: its weeks, its true mean, and each member's."""
    for hours in gaps:
        truth = channel.values.to_numpy()[hours]
        if (known := np.isfinite(truth + members[0, hours])).mean() > 0.9:
            yield [len(truth) // WEEK, truth[known].mean(), *members[:, hours][:, known].mean(axis=1)]


def scores(table: np.ndarray) -> dict[str, float]:
    truth, members = table[:, 1], table[:, 2:].T
    low, middle, high = np.quantile(members, [0.05, 0.5, 0.95], axis=0)
    width, error = np.mean(high - low), np.abs(middle - truth).mean()
    return {"gaps": len(truth), "inside": inside(members, truth), "width": width, "error": error}


def main(pollutant: str, first: str, last: str) -> None:
    channels = cgan_jax.read("madrid", pollutant=pollutant, start=first, end=last, joint=True).targets
    rng = np.random.default_rng(1)
    given, gaps = zip(*(with_gaps(channel, rng) for channel in channels), strict=True)
    together = map(cgan_jax.fill(Record(given)).members_of, range(len(given)))
    alone = (cgan_jax.fill(Record((channel,))).members_of(0) for channel in given)
    for name, members in ("together", together), ("alone", alone):
        table = np.array([row for rows in map(means, channels, gaps, members) for row in rows])
        rows = {str(weeks): scores(table[table[:, 0] == weeks]) for weeks in WEEKS} | {"all": scores(table)}
        print(name, pd.DataFrame(rows).T.rename_axis("weeks").round(2).to_string(), "", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
