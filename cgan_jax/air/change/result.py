"""What the results of `effect` and `trend` share, and the result of either for a whole network."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.summary import credit_line, shared_lines
from cgan_jax.errors import UserError
from cgan_jax.output.files import DIGESTS, check_replaceable
from cgan_jax.output.tables import number
from cgan_jax.report import Figure, Report, Result, Section, Table

CLEAR_BY_CHANCE = 0.1  # the share of 90% intervals that miss zero where nothing changed


class StationResult(Result):
    """A change at one station, with its 90% interval."""

    NAME: ClassVar[str]  # of its command and its files
    TABLES: ClassVar[tuple[str, ...]]  # the attributes that are written as CSV
    HEADING: ClassVar[str]  # of its percentage, in a table or on an axis

    channel: Channel
    years: pd.DataFrame
    months: pd.DataFrame
    notes: list[str]
    uncounted: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        raise NotImplementedError

    @property
    def caveats(self) -> list[str]:
        raise NotImplementedError

    @property
    def direction(self) -> str:
        """Of a clear change, "fall" or "rise". Otherwise it is empty."""
        raise NotImplementedError

    @property
    def percents(self) -> tuple[float, ...]:
        """The estimate and the ends of its interval, or nothing."""
        raise NotImplementedError

    @property
    def cells(self) -> dict[str, str]:
        """What its row in a network's table has after the percentage."""
        raise NotImplementedError

    @property
    def sections(self) -> list[Section]:
        """The first has the answer."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        raise NotImplementedError

    @cached_property
    def report(self) -> Report:
        tables = {f"{self.NAME}-{name}.csv": getattr(self, name) for name in self.TABLES}
        return Report(
            title=f"{self.NAME.capitalize()}: {self.channel.title}",
            headline=[self.sentence],
            sections=[*self.sections, *_source([self.channel])],
            notes=[*self.caveats, *self.uncounted],
            reading=self.notes,
            files={f"{self.NAME}.json": self.summary(), **tables},
        )

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write its page, summary and tables, and return the page's path. `overwrite` also replaces your own files."""
        folder = Path(folder).expanduser()
        page = self.report.write(folder / f"{self.NAME}.html", overwrite)
        _remove_output(folder / f"{self.NAME}-stations.csv")  # an earlier network's
        return page

    def years_table(self, printed: bool = False) -> Table:
        rows = self.years
        columns = {
            "Year": rows["year"].astype(str),
            f"Measured ({pretty_unit(self.channel.unit)})": rows["measured"].map(number),
            "Normalised": rows["normalised"].map(number),
            "Hours used": rows["capture"].map("{:.0%}".format),
        }
        return Table(pd.DataFrame(columns), printed=printed)

    def _summary(self, numbers: dict[str, Any], *tables: str) -> dict[str, Any]:
        place = {"pollutant": self.channel.quantity, "station": self.channel.station, "unit": self.channel.unit}
        rows = {name: json.loads(getattr(self, name).to_json(orient="records")) for name in tables}
        texts = {"notes": [*self.notes, *self.uncounted], "caveats": self.caveats}
        return numbers | {"sentence": self.sentence} | place | rows | texts


R = TypeVar("R", bound=StationResult)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkResult(Result, Generic[R]):
    """The same question at each of several stations, and of their mean.

    Attributes:
        stations: Each station's own result, by its label.
        mean: That of the stations' mean. It is one series, so its interval allows for their moving together.
            It is None for stations that share too little time.
        skipped: Why each of the other stations has no result.
    """

    stations: dict[str, R]
    mean: R | None
    skipped: dict[str, UserError]
    why_no_mean: str = ""

    @property
    def sentence(self) -> str:
        """The answer for the mean, in plain words."""
        return self.mean.sentence if self.mean else self.why_no_mean

    @property
    def tally(self) -> str:
        """How many stations changed clearly, beside what chance would give."""
        directions = [each.direction for each in self.stations.values()]
        return (
            f"Stations with a clear fall: {directions.count('fall')} of {len(directions)}. With a clear rise: "
            f"{directions.count('rise')}. Where nothing changed, chance alone would give "
            f"{CLEAR_BY_CHANCE * len(directions):.1f} clear results on average, and at times many more, since stations "
            "move together."
        )

    def summary(self) -> list[dict[str, Any]]:
        """Each station's summary, and last the mean's, whose station is "all". Without a mean its figures are None."""
        stations = [each.summary() | {"station": label} for label, each in self.stations.items()]
        mean = self.mean.summary() if self.mean else dict.fromkeys(stations[0]) | {"clear": False}
        skipped = {label: str(reason) for label, reason in self.skipped.items()}
        notes = shared_lines({label: each.notes for label, each in self.stations.items()})
        return [*stations, mean | {"station": "all", "sentence": self.sentence, "skipped": skipped, "notes": notes}]

    @property
    def table(self) -> pd.DataFrame:
        """The single values of `summary`, with a row for each station and the last for the mean."""
        return _single_values(self.summary())

    @cached_property
    def report(self) -> Report:
        labelled = self.stations | ({"all": self.mean} if self.mean else {})
        first, summary = next(iter(labelled.values())), self.summary()
        files = {f"{first.NAME}.json": summary, f"{first.NAME}-stations.csv": _single_values(summary)}
        for name in first.TABLES:
            stacked = pd.concat({label: getattr(each, name) for label, each in labelled.items()}, names=["station"])
            files[f"{first.NAME}-{name}.csv"] = stacked.reset_index(level="station")

        sections = [self._each_station(first.HEADING)]
        caveats = {label: [*each.caveats, *each.uncounted] for label, each in self.stations.items()}
        if self.mean:
            figure = next(part for part in self.mean.sections[0].parts if isinstance(part, Figure))
            how = (
                "The stations are averaged first, and that one series is then tested as a station is. So its interval "
                "allows for their moving together, and does not shrink as if each were new evidence."
            )
            sections.append(Section("The stations' mean", [how, figure]))
            caveats["The mean"] = self.mean.caveats
        return Report(
            title=f"{first.NAME.capitalize()}: {first.channel.quantity} at each station",
            headline=[self.sentence, self.tally],
            sections=[*sections, *_source([each.channel for each in self.stations.values()])],
            notes=[*(f"Skipped {label}. {reason}" for label, reason in self.skipped.items()), *shared_lines(caveats)],
            reading=summary[-1]["notes"],
            files=files,
        )

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write its page, summary and tables, and return the page's path. `overwrite` also replaces your own files."""
        name = next(iter(self.stations.values())).NAME
        return self.report.write(Path(folder).expanduser() / f"{name}.html", overwrite)

    def _each_station(self, heading: str) -> Section:
        """The largest fall comes first, and the mean last."""
        ranked = sorted(self.stations.items(), key=lambda pair: pair[1].percents)
        named = [(_name(label, each.channel), each) for label, each in ranked]
        named += [("Mean of all", self.mean)] if self.mean else []
        rows = []
        for name, each in named:
            percent, low, high = [f"{value:+z.1f}" for value in each.percents] or ["n/a"] * 3
            row = {"Station": name, heading: percent, "90% interval": f"{low} to {high}", "Clear": each.direction}
            rows.append(row | each.cells)

        marks = [(name, each.percents, bool(each.direction)) for name, each in named]
        caption = "Each estimate with its 90% interval. A filled mark is a clear change."
        figure = Figure(lambda: figures().forest(marks, heading, has_mean=self.mean is not None), caption)
        return Section("Each station", [figure, Table(pd.DataFrame(rows), printed=True)])


def figures() -> ModuleType:
    """Only a figure that is looked at needs Matplotlib."""
    from cgan_jax.air.change import figures

    return figures


def pairs(rows: dict[str, str]) -> Table:
    return Table(pd.DataFrame({"Figure": list(rows), "Value": list(rows.values())}), printed=True)


def _single_values(summaries: list[dict[str, Any]]) -> pd.DataFrame:
    names = [name for name, value in summaries[0].items() if pd.api.types.is_scalar(value) and name != "sentence"]
    return pd.DataFrame(summaries)[names].set_index("station").reset_index()


def _source(channels: Sequence[Channel]) -> list[Section]:
    return [Section("Source", [credit])] if (credit := credit_line(channels)) else []


def _name(label: str, channel: Channel) -> str:
    name = channel.origin.station_name
    return f"{name} ({label})" if name and name != label else label


def _remove_output(path: Path) -> None:
    """A file of the user's stays, and so does an output that has been changed."""
    try:
        check_replaceable([path], overwrite=False)
    except UserError:
        return
    path.unlink(missing_ok=True)
    (path.parent / DIGESTS / path.name).unlink(missing_ok=True)
