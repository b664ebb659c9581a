"""All that one training learns from: a station's pollutants, and its covariates."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.records.covariates import Covariates
from cgan_jax.records.names import to_micrograms
from cgan_jax.records.record import Record, digest

MAX_POLLUTANTS = 12
# What each pollutant is a part of, the nearest first. A whole is listed before its own parts.
WHOLES = {"NO2": ["NOx"], "NO": ["NOx"], "PM2.5": ["PM10"], "PM1": ["PM2.5", "PM10"]}


class PartOfWhole(NamedTuple):
    """Two places among a record's pollutants, of which the first cannot truly exceed the second."""

    part: int
    whole: int
    factor: float  # takes the whole to the part's unit


@dataclass(frozen=True, eq=False, repr=False)
class JointRecord:
    """One station's pollutants on the same hours, each with its own unit and gaps."""

    records: tuple[Record, ...]
    covariates: Covariates | None = None

    @classmethod
    def of(cls, *records: Record, covariates: Covariates | None = None) -> "JointRecord":
        """Brings the records to the hours from the earliest of them to the latest."""
        first = min(record.values.index[0] for record in records)
        last = max(record.values.index[-1] for record in records)
        hours = pd.date_range(first, last, freq="h", name="date", unit="s")
        aligned = (
            dataclasses.replace(
                record, values=record.values.reindex(hours), measured=record.measured.reindex(hours, fill_value=False)
            )
            for record in records
        )
        return cls(tuple(aligned), covariates)

    def __repr__(self) -> str:
        return f"JointRecord({self.title}, {self.records[0].period})"

    @property
    def title(self) -> str:
        *others, last = self.records
        return f"{', '.join(record.pollutant for record in others)} and {last.title}" if others else last.title

    @property
    def hours(self) -> pd.DatetimeIndex:
        return self.records[0].values.index

    @property
    def columns(self) -> list[str]:
        return [record.column for record in self.records]

    @property
    def notes(self) -> list[str]:
        """What the reader had to say."""
        notes = [note for record in self.records for note in record.origin.notes]
        return list(dict.fromkeys([*notes, *(self.covariates.notes if self.covariates else ())]))

    @property
    def parts_of_wholes(self) -> list[PartOfWhole]:
        """Each known part with its nearest whole, where the record has both in units that can be compared."""
        places = {record.pollutant: place for place, record in enumerate(self.records)}
        pairs = []
        for name, wholes in WHOLES.items():
            whole = next((places[each] for each in wholes if each in places), None)
            if name not in places or whole is None:
                continue
            if factor := _unit_factor(self.records[whole], self.records[places[name]]):
                pairs.append(PartOfWhole(places[name], whole, factor))
        return pairs

    def fingerprint(self) -> dict[str, Any]:
        """Equal for the same hours, whatever files they came from. For one pollutant alone it is that record's."""
        prints = [record.fingerprint() for record in self.records]
        joined = {name: ", ".join(str(each[name]) for each in prints) for name in ("pollutant", "unit", "hours")}
        covariates = (
            {"covariates": digest(*(column for _, column in self.covariates.values.items()))} if self.covariates else {}
        )
        return prints[0] | (joined if prints[1:] else {}) | covariates

    def to_frame(self) -> pd.DataFrame:
        """The measured values, with a column for each pollutant."""
        return pd.concat([record.to_series() for record in self.records], axis=1)


def _unit_factor(source: Record, target: Record) -> float | None:
    if source.unit == target.unit:
        return 1.0
    given, wanted = (to_micrograms(record.unit or "", record.pollutant) for record in (source, target))
    return given / wanted if given and wanted else None
