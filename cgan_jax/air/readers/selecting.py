"""Keep the rows of a table that were asked for, before anything in them is converted."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgan_jax.air import names
from cgan_jax.air.readers.body import Piece
from cgan_jax.air.readers.cells import Batch, Cells, Grid, Row, as_table, combinations
from cgan_jax.air.readers.labels import Label
from cgan_jax.air.readers.long_table import DAILY_ADVICE, Names
from cgan_jax.air.readers.plan import KEY_COLUMNS, STATION_ROLES, Plan
from cgan_jax.air.readers.vocabulary import Layout, is_a_daily_mean, is_longer_than_an_hour, says
from cgan_jax.air.readers.wanted import Wanted, is_heading, means
from cgan_jax.errors import listing

FEW_ROWS = 1000  # which are held as they are


class Quantity(NamedTuple):
    name: str  # the pollutant, or else the heading
    heading: str
    unit: str | None = None
    is_daily: bool = False  # by its heading
    objection: str = ""  # why it is not taken for the pollutant
    has_rivals: bool = False  # so it can be had only by its heading

    def objection_as(self, name: str) -> str:
        return "" if self.has_rivals and is_heading(name, self.heading) else self.objection


class Quantities(frozenset[Quantity]):
    def has(self, name: str, usable: bool = False) -> bool:
        """Whether a name stands for one of them; or, with `usable`, for one that has no objection."""
        return any(means(name, each.name, each.heading) and not (usable and each.objection_as(name)) for each in self)

    @functools.cached_property
    def choices(self) -> list[str]:
        """The names by which they can be had."""
        return sorted({x.heading if x.has_rivals else x.name for x in self if x.has_rivals or not x.objection})


class Offer(NamedTuple):
    """A quantity at a station, in one column of values."""

    column: int  # its place in `Plan.values`
    station: Names | None
    quantity: Quantity


class Selection(NamedTuple):
    """Rows that name the same station and quantity are one group, which is decided on once."""

    rows: Batch  # with the first and the last of each batch, which show how the days run
    groups: np.ndarray  # of each row; -1 for one that fails a condition
    offers: list[list[Offer]]  # of each group, at the stations that may have been asked for
    stations: list[Names | None]  # all
    seen: dict[str, set[str]]  # the texts in the column of each condition
    total: int  # the rows of values, kept or not
    unfit: int  # of those, how many fail a condition
    nameless: list[int]  # the lines that name no quantity
    remarks: list[Row]
    below: Iterator[Grid]


def select(pieces: Iterable[Piece], plan: Plan, wanted: Wanted) -> Selection:
    known: dict[tuple[str, ...], int] = {}
    seen: dict[str, set[str]] = defaultdict(set)
    everyone: dict[Names | None, bool] = {}  # with whether it may have been asked for
    offers: list[list[Offer]] = []
    kept, groups, is_wanted, remarks, nameless = [], [], [], [], []
    count, unfit, above = 0, 0, ""
    stations, pollutant = plan.columns(*STATION_ROLES), plan.columns("pollutant")
    quantities = _quantities([column.label for column in plan.values])
    station_of = functools.cache(lambda texts: _station(dict(zip(stations, texts, strict=True)), plan))
    for piece in pieces:
        batch = piece.values
        remarks += piece.remarks
        if not len(batch.lines):
            continue
        fits = np.ones(len(batch.lines), bool)
        for name, columns in plan.conditions.items():
            seen[name].update((cells := batch.cells(*columns)).texts)
            if len(columns) == 1:
                fits &= cells.map(functools.partial(wanted.meets, name))
        keys = [batch.cells(column) for column in stations + pollutant]
        if stations:  # merged cells leave the station on its first row only
            keys[0] = keys[0].filled_down(above)
            above = keys[0].texts[keys[0].codes[-1]]
        if pollutant:
            nameless += batch.lines[fits & ~keys[-1].map(bool)].tolist()

        codes, distinct = combinations([Cells(cells.codes[fits], cells.texts) for cells in keys], int(fits.sum()))
        for texts in distinct:
            if texts not in known and fits.any():
                known[texts] = len(offers)
                station = station_of(texts[: len(stations)])
                written = texts[-1] if pollutant else ""
                own = list(_offers(station, written, plan, quantities)) if everyone.get(station, True) else []
                everyone |= {at: wanted.may_be_at(at) for _, at, _ in own if at not in everyone}
                offers.append([offer for offer in own if everyone[offer.station]])
                is_wanted.append(any(_is_wanted(offer.quantity, plan.header.layout, wanted) for offer in offers[-1]))
        group = np.full(len(fits), -1, np.int32)
        group[fits] = np.array([known.get(texts, -1) for texts in distinct], int)[codes]
        keep = np.array([*is_wanted, False])[group]
        keep[[0, -1]] = True
        kept.append(batch.where(keep))
        if len(kept) > 1 or keep.sum() > FEW_ROWS:
            kept[-2:] = [_compact(each, plan, wanted) for each in kept[-2:]]
        groups.append(group[keep])
        count, unfit = count + len(fits), unfit + int((~fits).sum())
    table = pa.concat_tables([batch.table for batch in kept], promote_options="permissive")
    rows = Batch(table, np.concatenate([batch.lines for batch in kept]))
    return Selection(
        rows, np.concatenate(groups), offers, [*everyone], seen, count, unfit, nameless, remarks, piece.below
    )


def _is_wanted(quantity: Quantity, layout: Layout, wanted: Wanted) -> bool:
    """A speed of the wind weights its directions, whether or not it is asked for."""
    return wanted.takes(quantity.name, quantity.heading) or bool(wanted.covariates and layout.is_speed(quantity.name))


def _compact(batch: Batch, plan: Plan, wanted: Wanted) -> Batch:
    """A national file's rows fit in memory only as codes. Columns that nobody uses may yet explain a repeated time."""
    elsewhere = {
        column.places[0]
        for column in (plan.values[KEY_COLUMNS:] if wanted.stations and not plan.columns(*STATION_ROLES) else ())
        if column.label.station and not wanted.names_station(column.label.station)
    }
    varying = set(plan.columns("value", "time", "end", "utc"))

    def compact(at: int, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if at in elsewhere:
            return pa.nulls(len(cells))
        if not pa.types.is_string(cells.type):
            return cells
        return cells.dictionary_encode() if at in varying else pc.run_end_encode(cells)

    return Batch(as_table([compact(*each) for each in enumerate(batch.table.columns)]), batch.lines.astype(np.int32))


def _station(cells: Mapping[int, str], plan: Plan) -> Names | None:
    by_role: dict[str, list[str]] = defaultdict(list)
    for column, text in cells.items():
        by_role[plan.roles[column].name] += [text] if text else []
    prefix, codes, written, hints = (by_role[role] for role in STATION_ROLES)
    if not (codes or written or hints):
        return None
    layout, pieces = plan.header.layout, [*prefix, codes[0]] if codes else []
    code = "-".join(map(str.zfill, pieces, layout.code_widths) if len(pieces) == len(layout.code_widths) else pieces)
    if code and layout.station_pattern:
        code = next(iter(re.findall(layout.station_pattern, code.upper())), code)
    name = layout.station_names.get(names.station_key(code)) or next(iter(written[1:]), "")
    in_titles = map(names.without_brackets, plan.values[0].label.station)
    return Names(next(iter(written), code) or hints[0], code, name, (*codes, *written, *hints, *in_titles))


@functools.lru_cache(maxsize=2**14)
def _station_in_header(spellings: tuple[str, ...]) -> Names:
    longest = max(spellings, key=len)
    return Names(spellings[0], name=longest if longest != spellings[0] else "", others=spellings)


def _offers(station: Names | None, written: str, plan: Plan, quantities: list[Quantity]) -> Iterator[Offer]:
    """What a group of rows holds. `written` is its cell in the column of pollutants, which may be a network's code."""
    codes, code, unit = plan.header.layout.pollutant_codes, written.removesuffix(".0").lstrip("0"), ""
    if codes and code.isdecimal():
        written, unit = (text.format(code) for text in codes.get(code, codes["*"]))
    for at, (column, quantity) in enumerate(zip(plan.values, quantities, strict=True)):
        label = column.label
        if label.quantity or written:
            place = station or (_station_in_header(label.station) if label.station else None)
            own = quantity if label.quantity else _in_a_row(written, label.period, label.unit or unit or None)
            yield Offer(at, place, own)


def objection_to(description: str) -> str:
    """A rolling mean or an index is not its pollutant's hourly concentration."""
    if is_a_daily_mean(description):
        return f"'{description[:120]}' is a mean over more than an hour. {DAILY_ADVICE}"
    if says("index", description) or is_longer_than_an_hour(description):
        what = "an index" if says("index", description) else "a mean over more than an hour"
        return f"'{description[:120]}' is {what}, and hourly concentrations are needed. Export those."
    return ""


def _quantity(heading: str, period: str, unit: str | None) -> Quantity:
    if not (pollutant := names.find_pollutant(heading)[0]):
        return Quantity(names.without_brackets(heading), heading, unit)
    description = " ".join(dict.fromkeys([heading, period.strip()])).strip()
    is_daily = is_a_daily_mean(description)
    return Quantity(pollutant, heading, unit, is_daily, "" if is_daily else objection_to(description))


@functools.lru_cache(maxsize=2**12)
def _in_a_row(text: str, period: str, unit: str | None) -> Quantity:
    """Here a longer name, such as 'Sulfate PM2.5', is another quantity, since no station's name is part of it."""
    quantity = _quantity(text, period, names.unit_in_heading(text) or unit)
    return (
        quantity if quantity.objection or is_a_daily_mean(text) else quantity._replace(name=names.pollutant_name(text))
    )


def _quantities(labels: list[Label]) -> list[Quantity]:
    """Of several columns for one pollutant at a station, the plainly named one is it; or else the user must choose."""
    quantities = [_quantity(label.quantity, label.period, label.unit) for label in labels]
    rivals = defaultdict(list)
    for at, (label, quantity) in enumerate(zip(labels, quantities, strict=True)):
        if not (quantity.objection or quantity.is_daily):
            rivals[label.station, quantity.name].append(at)
    for (_, name), places in rivals.items():
        if len(headings := list(dict.fromkeys(quantities[at].heading for at in places))) > 1:
            # NO2_1 is only the first of several.
            plain = [x for x in headings if names.pollutant_name(x) == name and not re.search(r"[ _.-]1$", x)]
            objection = f"Several columns hold {name}. Choose one with `pollutant`: {listing(headings)}."
            for at in filter(lambda at: plain != [quantities[at].heading], places):
                quantities[at] = quantities[at]._replace(objection=objection, has_rivals=True)
    return quantities
