"""What the metrics work on: labelled samples of one length, such as days of 24 hours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.records.calendar import week_numbers
from cgan_jax.records.days import Days

# Whole weeks and whole years, and more days than any series has: members that lie this far apart never meet.
MEMBER_DAYS = 10_227 * 100


@dataclass(frozen=True)
class Samples:
    """`numbers` count days. Samples without dates are numbered as they come, so seven in a row make a week."""

    values: Float[np.ndarray, "n length"]
    labels: Int[np.ndarray, " n"]
    numbers: Int[np.ndarray, " n"]
    dated: bool = False

    @classmethod
    def undated(cls, values: Float[np.ndarray, "n length"], labels: Int[np.ndarray, " n"]) -> "Samples":
        return cls(values, labels, np.arange(len(values)))

    @classmethod
    def of_days(cls, days: Days) -> "Samples":
        return cls(days.values, days.labels, day_numbers(days.dates), dated=True)

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.numbers for part in parts]),
            all(part.dated for part in parts),
        )

    @classmethod
    def of_members(cls, members: Sequence["Samples"]) -> "Samples":
        """Several dated series as one set, in which no member's day follows another member's."""
        return cls.joined([replace(each, numbers=each.numbers + k * MEMBER_DAYS) for k, each in enumerate(members)])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(self.values[rows], self.labels[rows], self.numbers[rows], self.dated)

    @property
    def weeks(self) -> Int[np.ndarray, " n"]:
        return self.numbers // 7

    def in_classes_of(self, other: "Samples") -> "Samples":
        return self[np.isin(self.labels, other.labels)]

    def at_most(self, count: int) -> "Samples":
        """Evenly spaced samples, where there are more than `count`."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).astype(int)]

    def shuffled(self, seed: int) -> "Samples":
        return self[np.random.default_rng(seed).permutation(len(self))]

    def rounded(self, decimals: int | None) -> "Samples":
        return self if decimals is None else replace(self, values=self.values.round(decimals))

    def class_means(self, labels: Int[np.ndarray, " m"]) -> Float[np.ndarray, "m length"]:
        """The mean sample of each of these classes."""
        return pd.DataFrame(self.values).groupby(self.labels).mean().reindex(labels).to_numpy()


def day_numbers(dates: pd.DatetimeIndex) -> Int[np.ndarray, " n"]:
    return 7 * week_numbers(dates) + dates.day_of_week.to_numpy()


def together(pollutants: Sequence[Samples]) -> Samples:
    """The days that every pollutant has, in the first one's order, with the pollutants' hours side by side."""
    first = pollutants[0]
    shared = first[np.isin(first.numbers, reduce(np.intersect1d, [each.numbers for each in pollutants]))]
    values = [each.values[pd.Index(each.numbers).get_indexer(shared.numbers)] for each in pollutants]
    return replace(shared, values=np.concatenate(values, axis=1))


def column_correlations(table: Float[np.ndarray, "n columns"]) -> Float[np.ndarray, "columns columns"]:
    """Pearson's, and zero for a column that never varies."""
    centred = table - table.mean(0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return scaled.T @ scaled


def ratio(fake: float, real: float) -> float:
    return float(fake / real) if real else np.nan
