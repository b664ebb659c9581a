"""What a header of several rows says of each column of values, whatever the order of the rows."""

from typing import NamedTuple

from cgan_jax.readers.shapes.header import Header, is_unit, short_key
from cgan_jax.readers.vocabulary import KNOWN_HEADINGS, PLAIN, WORDS, is_longer_than_an_hour, says
from cgan_jax.records import names

_NEAR = 3  # rows above the headings, in which stations may stand without a label


class HeaderRows(NamedTuple):
    """Rows by what they give, each as its cells over the columns of values."""

    pollutants: list[list[str]]
    stations: list[list[str]]
    units: list[list[str]]
    periods: list[list[str]]


def header_rows(header: Header, places: list[int], time_column: int) -> HeaderRows:
    """A row is known by its label, such as 'Unit', or else by its cells. Any other row is a title."""
    found: dict[tuple[str, str], list[str]] = {}  # a later row replaces one with the same label
    titles = header.titles
    first_near = max(len(titles) - _NEAR, len(header.earlier_titles))
    for at, row in enumerate([*titles, *header.below]):
        cells = (row + [""] * len(header.headings))[: len(header.headings)]
        labels = [column for column in range(places[0]) if short_key(cells[column]) in KNOWN_HEADINGS]
        label, start = (short_key(cells[labels[-1]]), labels[-1] + 1) if labels else ("", places[0])
        over = spread(cells, start, places)
        is_a_row_of_labels = sum(short_key(cell) in KNOWN_HEADINGS for cell in set(cells[start:])) > 1
        is_aligned = not cells[time_column] or 2 * sum(bool(cells[place]) for place in places) > max(2, len(places))
        is_a_title = at < len(titles) and not label and (not is_aligned or not any(cells[1:]))
        if not any(over) or is_a_row_of_labels or is_a_title:
            continue
        is_bare = not cells[time_column] and not any(cells[: places[0]])
        kind = _kind(label, list(filter(None, over)), may_be_stations=is_bare and at >= first_near)
        if kind == "units" and at < len(header.earlier_titles):
            continue  # they stood over another table's columns
        if kind == "units" and at >= len(titles):
            over = [cells[place] for place in places]  # a quantity without a unit has not its neighbour's
        if kind:
            found[kind, label or str(at)] = over
    return HeaderRows(*([over for (each, _), over in found.items() if each == kind] for kind in HeaderRows._fields))


def spread(cells: list[str], start: int, places: list[int]) -> list[str]:
    """The cells at these places, where a merged one is written over its first column only."""
    full = [""] * len(cells)
    for column in range(start, len(cells)):
        full[column] = cells[column] or full[column - 1]
    return [full[place] for place in places]


def _kind(label: str, cells: list[str], may_be_stations: bool) -> str | None:
    roles = PLAIN.columns
    if label in roles["station"] or label in roles["station_code"]:
        return "stations"
    if label in roles["unit"] or any(map(is_unit, cells)):
        return "units"
    if any(names.find_pollutant(cell)[0] for cell in cells):
        return "pollutants"
    if all(map(is_period, cells)):
        return "periods"
    if may_be_stations and not label and not any(map(is_weather, cells)):
        return "stations"
    return None


def is_period(cell: str) -> bool:
    return says("hourly", cell) or is_longer_than_an_hour(cell)


def is_weather(cell: str) -> bool:
    return any(word in WORDS["weather"] for word in names.words(cell))
