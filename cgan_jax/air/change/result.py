"""What the results of `effect` and `trend` share, and the result of either for a whole network."""

import html
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.summary import credit_line, shared_lines
from cgan_jax.errors import Setting, UserError
from cgan_jax.output.files import write_outputs
from cgan_jax.output.tables import as_csv, number

CLEAR_BY_CHANCE = 0.1  # the share of 90% intervals that miss zero where nothing changed

Block: TypeAlias = str | pd.DataFrame | list[tuple[str, str]]  # a line, a table, or numbers with their labels
Spelling: TypeAlias = Callable[[Setting], str]


class StationResult(ABC):
    """A change in per cent at one station, with its 90% interval."""

    NAME: ClassVar[str]  # of its command and its files
    TABLES: ClassVar[tuple[str, ...]]  # the attributes that are written as CSV
    HEADING: ClassVar[str]  # of its percentage, in a table or on an axis

    channel: Channel
    low_percent: float
    high_percent: float
    left_out: tuple[str, ...]
    uncounted: tuple[UserError, ...]
    years: pd.DataFrame
    months: pd.DataFrame
    notes: list[str]

    @property
    @abstractmethod
    def percent(self) -> float:
        """What `low_percent` to `high_percent` is the interval of."""

    @property
    @abstractmethod
    def sentence(self) -> str:
        """The answer in plain words."""

    @property
    @abstractmethod
    def caveats(self) -> list[str]: ...

    @property
    @abstractmethod
    def key_numbers(self) -> list[tuple[str, str]]: ...

    @property
    @abstractmethod
    def normalised_name(self) -> str: ...

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""

    @abstractmethod
    def limits_table(self) -> pd.DataFrame: ...

    @abstractmethod
    def cells(self) -> dict[str, str]:
        """What its row in a network's table has after the percentage."""

    @abstractmethod
    def picture(self) -> tuple[bytes, str]:
        """The figure that shows the answer, and its caption."""

    @abstractmethod
    def page(self) -> str: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.sentence})"

    def _repr_html_(self) -> str:
        numbers = pd.Series(dict(self.key_numbers)).to_frame().to_html(header=False)
        return _paragraphs(self.sentence, *self.caveats, *self.notes) + numbers

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write its page, summary and tables, and return the page's path. `overwrite` also replaces your own files."""
        tables = {name: getattr(self, name) for name in self.TABLES}
        return _write(Path(folder), self.NAME, self.page(), self.summary(), tables, overwrite)

    @classmethod
    def files(cls) -> list[str]:
        """All that `write` may write, for one station or a network."""
        tables = [f"{cls.NAME}-{table}.csv" for table in (*cls.TABLES, "stations")]
        return [f"{cls.NAME}.html", f"{cls.NAME}.json", *tables]

    def blocks(self, spell: Spelling = str) -> list[Block]:
        """As a terminal shows it. The answer comes last, where it stays in view."""
        tables = [table for table in (self.normalised_table(self.years), self.limits_table()) if len(table)]
        reasons = [reason.worded(spell) for reason in self.uncounted]
        return [*tables, self.key_numbers, "", *reasons, *self.notes, *self.caveats, "", self.sentence]

    def normalised_table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Of the years or of the months."""
        columns = {
            rows.columns[0].capitalize(): rows.iloc[:, 0].astype(str),
            f"Measured ({pretty_unit(self.channel.unit)})": rows["measured"].map(number),
            self.normalised_name: rows["normalised"].map(number),
            "Hours compared": rows["capture"].map("{:.0%}".format),
        }
        return pd.DataFrame(columns)

    def _summary(self, numbers: dict[str, Any], *tables: str) -> dict[str, Any]:
        place = {"pollutant": self.channel.quantity, "station": self.channel.station, "unit": self.channel.unit}
        rows = {name: json.loads(getattr(self, name).to_json(orient="records")) for name in tables}
        texts = {"notes": [*self.notes, *map(str, self.uncounted)], "caveats": self.caveats}
        return numbers | {"sentence": self.sentence} | place | rows | texts


R = TypeVar("R", bound=StationResult)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkResult(Generic[R]):
    """The same question at each of several stations, and of their mean.

    Attributes:
        stations: Each station's own result, by its label.
        mean: That of the stations' mean. It is one series, so its interval allows for their moving together.
        skipped: Why each of the other stations has no result.
    """

    stations: dict[str, R]
    mean: R
    skipped: dict[str, UserError]

    def __repr__(self) -> str:
        return f"NetworkResult({self.sentence} {self.tally})"

    def _repr_html_(self) -> str:
        lines = _paragraphs(self.sentence, self.tally, *self.caveats, *self.skipped_lines())
        return lines + self.text_table().to_html(index=False)

    @property
    def sentence(self) -> str:
        """The answer for the mean, in plain words."""
        return self.mean.sentence

    @property
    def tally(self) -> str:
        """How many stations changed clearly, beside what chance would give."""
        count = len(self.stations)
        falls = sum(each.high_percent < 0 for each in self.stations.values())
        rises = sum(each.low_percent > 0 for each in self.stations.values())
        return (
            f"Stations with a clear fall: {falls} of {count}. With a clear rise: {rises}. Where nothing changed, "
            f"chance alone would give {CLEAR_BY_CHANCE * count:.1f} clear results on average, and at times many more, "
            "since stations move together."
        )

    @property
    def caveats(self) -> list[str]:
        """Those of the stations. Any that only the mean has come first."""
        own = {label: each.caveats for label, each in self.stations.items()}
        said = {line for lines in own.values() for line in lines}
        return [*(f"The mean: {line}" for line in self.mean.caveats if line not in said), *shared_lines(own)]

    def notes(self, spell: Spelling = str) -> list[str]:
        own = {
            label: [*each.notes, *(reason.worded(spell) for reason in each.uncounted)]
            for label, each in self.stations.items()
        }
        return shared_lines(own)

    def skipped_lines(self, spell: Spelling = str) -> list[str]:
        return [f"Skipped {label}. {reason.worded(spell)}" for label, reason in self.skipped.items()]

    def summary(self) -> list[dict[str, Any]]:
        """Each station's summary, and last the mean's, whose station is "all"."""
        *stations, mean = (each.summary() | {"station": label} for label, each in self._labelled)
        return [*stations, mean | {"skipped": {label: str(reason) for label, reason in self.skipped.items()}}]

    @property
    def table(self) -> pd.DataFrame:
        """The single values of `summary`, with a row for each station and the last for the mean."""
        rows = [
            {name: value for name, value in each.items() if pd.api.types.is_scalar(value)} for each in self.summary()
        ]
        return pd.DataFrame(rows).drop(columns="sentence").set_index("station").reset_index()

    def text_table(self) -> pd.DataFrame:
        rows = [
            {
                "Station": name,
                each.HEADING: f"{each.percent:+.1f}",
                "90% interval": f"{each.low_percent:+.1f} to {each.high_percent:+.1f}",
                "Clear": "fall" if each.high_percent < 0 else "rise" if each.low_percent > 0 else "",
            }
            | each.cells()
            for name, each in self._ranked
        ]
        return pd.DataFrame(rows).fillna("")

    def blocks(self, spell: Spelling = str) -> list[Block]:
        """As a terminal shows it. The answer comes last, where it stays in view."""
        remarks = [*self.notes(spell), *self.caveats]
        return [*remarks, self.text_table(), *self.skipped_lines(spell), self.tally, "", self.sentence]

    def page(self) -> str:
        from cgan_jax.air.change import figures  # only a page needs matplotlib
        from cgan_jax.output.pages import render

        rows = [(name, each.percent, each.low_percent, each.high_percent) for name, each in self._ranked]
        picture, caption = self.mean.picture()
        drawn = {"forest": figures.forest(rows, self.mean.HEADING), "mean": picture}
        credit = credit_line(each.channel for each in self.stations.values())
        return render("air/change/network.html", drawn, result=self, caption=caption, credit=credit)

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write its page, summary and tables, and return the page's path. `overwrite` also replaces your own files."""
        labels, results = zip(*self._labelled, strict=True)
        tables = {"stations": self.table}
        for name in self.mean.TABLES:
            stacked = pd.concat([getattr(each, name) for each in results], keys=labels, names=["station"])
            tables[name] = stacked.reset_index(level="station")
        return _write(Path(folder), self.mean.NAME, self.page(), self.summary(), tables, overwrite)

    @property
    def _labelled(self) -> list[tuple[str, R]]:
        return [*self.stations.items(), ("all", self.mean)]

    @property
    def _ranked(self) -> list[tuple[str, R]]:
        """By name, with the largest fall first and the mean last."""
        ranked = sorted(self.stations.items(), key=lambda pair: pair[1].percent)
        return [*((_name(label, each.channel), each) for label, each in ranked), ("Mean of all", self.mean)]


def long_date(date: pd.Timestamp) -> str:
    return f"{date.day} {date:%B %Y}"


def _name(label: str, channel: Channel) -> str:
    name = channel.origin.station_name
    return f"{name} ({label})" if name and name != label else label


def _paragraphs(answer: str, *lines: str) -> str:
    return f"<p><b>{html.escape(answer)}</b></p>" + "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def _write(
    folder: Path, name: str, page: str, summary: Any, tables: Mapping[str, pd.DataFrame], overwrite: bool
) -> Path:
    contents = {f"{name}.html": page, f"{name}.json": json.dumps(summary, indent=2)}
    contents |= {f"{name}-{table}.csv": as_csv(rows, "%.6g") for table, rows in tables.items()}
    write_outputs({folder.expanduser() / file: content for file, content in contents.items()}, overwrite)
    return folder.expanduser() / f"{name}.html"
