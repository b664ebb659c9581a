"""Drop the rows of a table that nobody asked for, before anything in them is parsed."""

import functools
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from cgan_jax.air import names
from cgan_jax.air.readers.containers.cells import Cells, RowBatch, combinations
from cgan_jax.air.readers.inventory import ChannelKey, Inventory, Quantity, Station, StationNames
from cgan_jax.air.readers.long_table import DAILY_ADVICE
from cgan_jax.air.readers.shapes.labels import Label
from cgan_jax.air.readers.shapes.plan import STATION_ROLES, Plan
from cgan_jax.air.readers.vocabulary import Layout, is_a_daily_mean, is_longer_than_an_hour, says
from cgan_jax.errors import Setting, UserError, listing

UNFIT = "failing a condition"


class Wanted(NamedTuple):
    """A channel in one column of values."""

    column: int  # its place in `Plan.values`
    key: ChannelKey
    quantity: str
    unit: str | None
    is_copy: bool  # the same cells are wanted under another name too, and are counted there
    is_daily: bool  # by its heading


class Selection:
    """Rows that name the same station and quantity are one group, which is decided on once."""

    def __init__(self, plan: Plan, layout: Layout, inventory: Inventory) -> None:
        self.plan, self.layout, self.inventory = plan, layout, inventory
        self.groups: dict[tuple[str, ...], int] = {}
        self.wanted: dict[Wanted, list[int]] = defaultdict(list)  # with its groups
        self.fates: Counter[str] = Counter()  # of the table's values
        self.nameless: list[int] = []  # the lines that name no quantity
        self._taken: list[int] = []  # for each group, how many columns of values are wanted
        self._pollutant = plan.columns("pollutant")
        self._roles = {role: plan.columns(role) for role in STATION_ROLES}
        self._above = {column: "" for columns in self._roles.values() for column in columns}
        self._labels = [column.label for column in plan.values]
        self._stations = [
            inventory.stations.find(_names(label.station)) if label.station and not self._above else None
            for label in self._labels
        ]
        self._quantities = quantities_of(self._labels)
        if self._above:
            inventory.station_heading = plan.roles[next(iter(self._above))].text

    def select(self, batch: RowBatch) -> tuple[RowBatch, Int[np.ndarray, " rows"]]:
        """The wanted rows, and each one's group. The first and last stay too, since they show how the days run."""
        keys = [self._station_cells(batch, column) for column in self._above]
        keys += map(batch.cells, self._pollutant)
        fits = np.ones(len(batch.lines), bool)
        for name, columns in self.plan.conditions.items():
            if len(columns) == 1:
                fits &= self.fits(name, batch.cells(*columns))
        if self._pollutant and "" in keys[-1].texts:
            self.nameless += batch.lines[fits & ~keys[-1].map(bool, bool)].tolist()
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
        taken = np.array([*self._taken, 0])[groups]
        width = len(self.plan.values[0].places)
        self.fates[UNFIT] += (len(fits) - len(rows)) * len(self._labels) * width
        self.fates["not asked for"] += (len(rows) * len(self._labels) - int(taken.sum())) * width
        keep = taken > 0
        keep[[0, -1]] = True
        return batch.where(keep), groups[keep]

    def _station_cells(self, batch: RowBatch, column: int) -> Cells:
        cells = batch.cells(column)
        # Merged cells leave the station on its first row only. An empty name beside a code is just unknown.
        if column == next(iter(self._above)) or len(self._above) == 1:
            cells = cells.filled_down(self._above[column])
            self._above[column] = cells.text(-1)
        return cells

    def fits(self, name: str, cells: Cells) -> Bool[np.ndarray, " rows"]:
        """Which cells have a value that a condition of `where` asks for. The inventory learns which values matched."""
        text, written = self.inventory.request.filters[name], [_comparable(cell) for cell in cells.texts]
        matched = [value for value in [text, *text.split(",")] if _comparable(value) in written]
        self.inventory.filtered[name].update(cells.texts[:100])
        self.inventory.matched[name].update(matched)
        self.inventory.log.note(f"Only rows with {name}={text} are read.")
        wanted = set(map(_comparable, matched))
        return np.array([cell in wanted for cell in written], bool)[cells.places]

    def _station(self, texts: tuple[str, ...]) -> Station | None:
        cells = dict(zip(self._above, texts, strict=True))
        prefix, codes, written, hints = (
            [cells[column] for column in columns if cells[column]] for columns in self._roles.values()
        )
        if not (codes or written or hints):
            return None
        layout = self.layout
        pieces = [*prefix, codes[0]] if codes else []
        if len(pieces) == len(layout.code_widths):
            pieces = list(map(str.zfill, pieces, layout.code_widths))
        code = "-".join(pieces)
        if code and layout.station_pattern:
            code = next(iter(re.findall(layout.station_pattern, code.upper())), code)
        main = next(iter(written), code) or hints[0]
        name = layout.station_names.get(names.station_key(code)) or next(iter(written[1:]), "")
        in_titles = map(names.without_brackets, self._labels[0].station)
        return self.inventory.stations.find(StationNames(main, code, name, (*codes, *written, *hints, *in_titles)))

    def _decide(self, texts: tuple[str, ...], station: Station | None) -> None:
        group = self.groups[texts] = len(self.groups)
        self._taken.append(0)
        written, unit = self._coded(texts[-1]) if self._pollutant else ("", None)
        for at, label in enumerate(self._labels):
            if not (label.quantity or written):
                continue
            quantity = self._quantities[at] if label.quantity else quantity_in_a_row(written, label.period)
            keys = self.inventory.offer(station or self._stations[at], quantity)
            self._taken[group] += bool(keys)
            for key in keys:
                stated = label.unit if label.quantity else names.unit_in_heading(written) or label.unit or unit
                wanted = Wanted(at, key, quantity.name, stated, key != keys[0], quantity.is_daily)
                self.wanted[wanted].append(group)

    def _coded(self, text: str) -> tuple[str, str | None]:
        """A quantity that the network writes as a number, and its unit."""
        codes, code = self.layout.pollutant_codes, text.removesuffix(".0").lstrip("0")
        if not codes or not code.isdecimal():
            return text, None
        quantity, unit = codes.get(code, codes["*"])
        return quantity.format(code), unit or None


def _names(spellings: tuple[str, ...]) -> StationNames:
    longest = max(spellings, key=len)
    return StationNames(spellings[0], name=longest if longest != spellings[0] else "", others=spellings)


def _comparable(text: str) -> str:
    """Without case, and without a number's idle zeros."""
    return re.sub(r"^0+(?=\d)|(?<=\d)[.,]0*$", "", text.strip().casefold())


def quantity_of(heading: str, period: str = "") -> Quantity:
    pollutant, _ = names.find_pollutant(heading)
    if not pollutant:
        return Quantity(names.without_brackets(heading), heading)
    description = " ".join(dict.fromkeys([heading, period.strip()])).strip()
    return Quantity(pollutant, heading, objection_to(description), is_daily=is_a_daily_mean(description))


def objection_to(description: str) -> UserError | None:
    """A rolling mean, a daily sample or an index is not its pollutant's hourly concentration."""
    if is_a_daily_mean(description):
        return UserError(f"'{description[:120]}' is a mean over more than an hour. {DAILY_ADVICE}")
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
    is_named_by_its_period = quantity.objection and (not quantity.is_daily or is_a_daily_mean(text))
    return quantity if is_named_by_its_period else quantity._replace(name=names.pollutant_name(text))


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
        plain = [heading for heading in plain if not re.search(r"[ _.-]1$", heading)]  # only the first of several
        if len(headings) > 1 and not quantity.objection and plain != [quantity.heading]:
            objection = UserError(
                f"Several columns hold {quantity.name}. Choose one with ",
                Setting("pollutant"),
                f": {listing(headings)}.",
            )
            quantities[at] = quantity._replace(objection=objection, by_heading=True)
    return quantities
