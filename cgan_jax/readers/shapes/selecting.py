"""Drop the rows of a table that nobody asked for, before anything in them is parsed."""

import functools
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.readers.containers.cells import Batch, Cells, combinations
from cgan_jax.readers.inventory import Channel, Inventory, Names, Quantity, Station
from cgan_jax.readers.shapes.labels import STATION_ROLES, Label
from cgan_jax.readers.shapes.sheets import Sheet
from cgan_jax.readers.shapes.value_columns import Values
from cgan_jax.readers.vocabulary import is_longer_than_an_hour, says
from cgan_jax.records import names


class Wanted(NamedTuple):
    """A channel in one column of values."""

    column: int  # its place in `Values.columns`
    channel: Channel
    quantity: str
    unit: str | None


class Selection:
    """Rows that name the same station and quantity are one group, which is decided on once."""

    def __init__(self, sheet: Sheet, values: Values, inventory: Inventory) -> None:
        self.values, self.inventory, self.header = values, inventory, sheet.header
        self.groups: dict[tuple[str, ...], int] = {}
        self.wanted: dict[Wanted, list[int]] = defaultdict(list)  # with its groups
        self.answered = {c for name in inventory.request.filters for c in self.header.matching(name)[:1]}
        self._kept: list[bool] = []
        self._roles = {
            role: [column for column in self.header.columns(role) if column not in sheet.time_columns]
            for role in STATION_ROLES
        }
        self._above = {column: "" for columns in self._roles.values() for column in columns}
        self._labels = [column.label for column in values.columns]
        self._stations = [
            inventory.stations.find(_names(label.station)) if label.station and not self._above else None
            for label in self._labels
        ]
        self._quantities = quantities_of(self._labels)
        if self._above:
            inventory.station_heading = self.header.headings[next(iter(self._above))]

    def select(self, batch: Batch) -> tuple[Batch, Int[np.ndarray, " rows"]]:
        """The wanted rows, and each one's group. The first and last stay too, since they show how the days run."""
        keys = [self._station_cells(batch, column) for column in self._above]
        keys += [batch.cells(self.values.pollutant)] if self.values.pollutant is not None else []
        fits = self._fits(batch)
        rows = np.flatnonzero(fits)
        places, distinct = combinations([cells._replace(places=cells.places[rows]) for cells in keys], len(rows))
        new = [texts for texts in dict.fromkeys(distinct) if texts not in self.groups and len(rows)]
        # Stations come first, so that each has all its spellings.
        count = len(self._above)
        stations = {texts: self._station(texts) for texts in dict.fromkeys(texts[:count] for texts in new)}
        for texts in new:
            self._decide(texts, stations[texts[:count]])
        groups = np.full(len(fits), -1)
        if len(rows):
            groups[rows] = np.array([self.groups[texts] for texts in distinct])[places]
        keep = np.array([*self._kept, False])[groups]
        keep[[0, -1]] = True
        return batch.where(keep), groups[keep]

    def _station_cells(self, batch: Batch, column: int) -> Cells:
        cells = batch.cells(column)
        # Merged cells leave the station on its first row only. An empty name beside a code is just unknown.
        if column == next(iter(self._above)) or len(self._above) == 1:
            cells = cells.filled_down(self._above[column])
            self._above[column] = cells.text(-1)
        return cells

    def _fits(self, batch: Batch) -> Bool[np.ndarray, " rows"]:
        """Which rows have the values that `where` asks for."""
        fits = np.ones(len(batch.lines), bool)
        for name, text in self.inventory.request.filters.items():
            for column in self.header.matching(name)[:1]:
                cells, values = batch.cells(column), {_comparable(value) for value in [text, *text.split(",")]}
                fitting = np.array([_comparable(cell) in values for cell in cells.texts], bool)[cells.places]
                self.inventory.filtered[name].update(cells.texts[:100])
                found = {_comparable(cell) for cell in cells.texts}
                self.inventory.matched[name].update(v for v in [text, *text.split(",")] if _comparable(v) in found)
                if fitting.any():
                    self.inventory.fitted.add(name)
                fits &= fitting
                self.inventory.log.note(f"Only rows with {name}={text} are read.")
        return fits

    def _station(self, texts: tuple[str, ...]) -> Station | None:
        cells = dict(zip(self._above, texts, strict=True))
        prefix, codes, written, hints = (
            [cells[column] for column in columns if cells[column]] for columns in self._roles.values()
        )
        if not (codes or written or hints):
            return None
        layout = self.header.layout
        pieces = [*prefix, codes[0]] if codes else []
        if len(pieces) == len(layout.code_widths):
            pieces = list(map(str.zfill, pieces, layout.code_widths))
        code = "-".join(pieces)
        if code and layout.station_pattern:
            code = next(iter(re.findall(layout.station_pattern, code.upper())), code)
        main = next(iter(written), code) or hints[0]
        name = layout.station_names.get(names.station_key(code)) or next(iter(written[1:]), "")
        in_titles = map(names.without_brackets, self._labels[0].station)
        return self.inventory.stations.find(Names(main, code, name, (*codes, *written, *hints, *in_titles)))

    def _decide(self, texts: tuple[str, ...], station: Station | None) -> None:
        group = self.groups[texts] = len(self.groups)
        self._kept.append(False)
        written, unit = self._coded(texts[-1]) if self.values.pollutant is not None else ("", None)
        for at, label in enumerate(self._labels):
            if not (label.quantity or written):
                continue
            quantity = self._quantities[at] if label.quantity else quantity_in_a_row(written, label.period)
            for channel in self.inventory.offer(station or self._stations[at], quantity):
                stated = label.unit if label.quantity else names.unit_in_heading(written) or label.unit or unit
                self.wanted[Wanted(at, channel, quantity.name, stated)].append(group)
                self._kept[group] = True

    def _coded(self, text: str) -> tuple[str, str | None]:
        """A quantity that the network writes as a number, and its unit."""
        codes, code = self.header.layout.pollutant_codes, text.removesuffix(".0").lstrip("0")
        if not codes or not code.isdecimal():
            return text, None
        quantity, unit = codes.get(code, codes["*"])
        return quantity.format(code), unit or None


def _names(spellings: tuple[str, ...]) -> Names:
    longest = max(spellings, key=len)
    return Names(spellings[0], name=longest if longest != spellings[0] else "", others=spellings)


def _comparable(text: str) -> str:
    """Without case, and without a number's idle zeros."""
    return re.sub(r"^0+(?=\d)|(?<=\d)[.,]0*$", "", text.strip().casefold())


def quantity_of(heading: str, period: str = "") -> Quantity:
    pollutant, _ = names.find_pollutant(heading)
    if not pollutant:
        return Quantity(names.without_brackets(heading), heading)
    return Quantity(pollutant, heading, objection_to(" ".join(dict.fromkeys([heading, period.strip()])).strip()))


def objection_to(description: str) -> UserError | None:
    """A rolling mean, a daily sample or an index is not its pollutant's hourly concentration."""
    if says("index", description):
        what = "an index"
    elif is_longer_than_an_hour(description):
        what = "a mean over more than an hour"
    else:
        return None
    return UserError(f"'{description[:120]}' is {what}, and hourly concentrations are needed. Export those.")


@functools.lru_cache(maxsize=2**12)
def quantity_in_a_row(text: str, period: str) -> Quantity:
    """Here a longer name, such as 'Sulfate PM2.5', is another quantity, since no station's name is part of it."""
    quantity = quantity_of(text, period)
    return quantity if quantity.objection else quantity._replace(name=names.pollutant_name(text))


def quantities_of(labels: list[Label]) -> list[Quantity]:
    """Of several columns for one pollutant at a station, the plainly named one is it; or else the user must choose."""
    quantities = [quantity_of(label.quantity, label.period) for label in labels]
    rivals: dict[tuple[tuple[str, ...], str], dict[str, None]] = defaultdict(dict)
    for label, quantity in zip(labels, quantities, strict=True):
        if not quantity.objection:
            rivals[label.station, quantity.name][quantity.heading] = None
    for at, (label, quantity) in enumerate(zip(labels, quantities, strict=True)):
        headings = list(rivals[label.station, quantity.name])
        plain = [heading for heading in headings if names.pollutant_name(heading) == quantity.name]
        if len(headings) > 1 and not quantity.objection and plain != [quantity.heading]:
            objection = UserError(
                f"Several columns hold {quantity.name}. Choose one with ",
                Setting("pollutant"),
                f": {listing(headings)}.",
            )
            quantities[at] = quantity._replace(objection=objection, by_heading=True)
    return quantities
