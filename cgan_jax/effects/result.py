"""The answer, and the one piece of code that makes it from either kind of expectation."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.effects import tables
from cgan_jax.effects.change import Change, Ledger
from cgan_jax.effects.sources import Expectation
from cgan_jax.effects.timeline import Timeline
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.limits.choice import Applied
from cgan_jax.records.record import Record
from cgan_jax.report import effect_words

MIN_EXPLAINED = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Change):
    """A `Change` from `since` to `until`, the last day that was compared, with all that it rests on."""

    record: Record
    since: pd.Timestamp
    until: pd.Timestamp
    method: str  # "covariates" or "network"
    names: list[str]  # of the covariates or the control stations
    explained: float  # their share of the changes from day to day, in quarters that were left out
    hours: int  # that were compared in the period
    days: pd.DataFrame
    placebos: pd.DataFrame
    exceedances: pd.DataFrame
    years: pd.DataFrame
    months: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        return f"Effect({self.sentence})"

    @property
    def sentence(self) -> str:
        """The answer in plain words."""
        return effect_words.sentence(self)

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        place = {name: getattr(self.record, name) for name in ("pollutant", "station", "unit")}
        period = {"since": str(self.since.date()), "until": str(self.until.date()), "hours": self.hours}
        figures = {name: getattr(self, name) for name in (*Change.__annotations__, "clear", "sentence")}
        basis = {
            "method": self.method,
            "names": self.names,
            "explained": self.explained,
            "placebos": len(self.placebos),
        }
        rows = {
            name: json.loads(getattr(self, name).to_json(orient="records"))
            for name in ("exceedances", "years", "months")
        }
        return figures | place | period | basis | rows | {"notes": self.notes, "caveats": effect_words.caveats(self)}

    def write(self, folder: str | PathLike[str]) -> None:
        """Write `effect.html` and its tables into `folder`. Only such files as these are replaced."""
        from cgan_jax.report.effect_page import write_effect  # only a page needs matplotlib

        write_effect(self, Path(folder).expanduser())


def answer(record: Record, timeline: Timeline, expectation: Expectation, counted: Applied, notes: list[str]) -> Effect:
    """Compare a record with what was expected of it, in the hours that have both."""
    measured = record.to_series().reindex(timeline.hours).to_numpy()
    compared = np.isfinite(measured + expectation.members[0])
    measured, members = np.where(compared, measured, np.nan), np.where(compared, expectation.members, np.nan)
    hours = pd.DataFrame({"measured": measured, "expected": members.mean(axis=0)}, timeline.hours)
    explained = tables.explained_share(hours.iloc[timeline.learnt])
    _check_explained(explained, expectation)

    ledger = Ledger(measured, members.mean(axis=0), timeline)
    years, months = tables.normalised(hours, timeline.learnt)
    # From here on, what is expected stands at the level of the year before the date.
    hours["expected"] *= ledger.level
    after = hours.iloc[timeline.after]
    error, placebos = ledger.error(ledger.days), ledger.placebos(ledger.days)
    in_limits_unit = counted.factor * measured, counted.factor * ledger.level * members
    return Effect(
        **vars(Change.of(after["measured"].mean(), after["expected"].mean(), error)),
        record=record,
        since=timeline.since,
        until=timeline.since + pd.Timedelta(days=ledger.days - 1),
        method=expectation.method,
        names=expectation.names,
        explained=explained,
        hours=int(after["measured"].count()),
        days=tables.by_date(hours, ledger),
        placebos=placebos.assign(change_percent=100 * (placebos["ratio"] - 1)).drop(columns="ratio"),
        exceedances=tables.avoided(*in_limits_unit, ledger, error, counted.limits),
        years=years,
        months=months,
        notes=notes,
    )


def _check_explained(share: float, expectation: Expectation) -> None:
    if share < MIN_EXPLAINED:
        what = "The covariates" if expectation.method == "covariates" else "The control stations"
        raise UserError(
            f"{what} ({listing(expectation.names, most=8)}) explain next to nothing: {share:.0%} of the changes from "
            f"day to day, where {MIN_EXPLAINED:.0%} is needed. Check their dates, or give others with ",
            Setting(expectation.method),
            ".",
        )
