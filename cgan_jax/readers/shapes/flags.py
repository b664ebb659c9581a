"""Which columns flag a column of values, and what their flags mean."""

import functools
import re
from collections import defaultdict

from cgan_jax.readers.shapes.header import Header
from cgan_jax.readers.shapes.numbers import is_missing
from cgan_jax.readers.vocabulary import WORDS, Layout
from cgan_jax.records import names

_FILLERS = {"code", "name", "of", "measure", "de", "mesure", "control", "level", "indicator"}
_MEANINGS = dict.fromkeys(WORDS["valid"], True) | dict.fromkeys(WORDS["invalid"], False) | {"": True}
_ANSWERS = dict.fromkeys(WORDS["yes"], True) | dict.fromkeys(WORDS["no"], False)


def is_valid(flag: str, heading: str, layout: Layout) -> bool | None:
    """Whether a flag lets its value count; None where its meaning is not known."""
    word = flag.split(" ")[0]  # UK-AIR writes the unit after it
    if layout.statuses:
        return layout.statuses.get(names.key(word), layout.statuses["*"])
    # Under "valid" or "flagged" these are answers; under "flag", yes could mean either.
    answer = _ANSWERS.get(names.key(word))
    if re.fullmatch(r"-?\d+([.,]\d+)?", word):
        answer = float(word.replace(",", ".")) > 0
    said = {*names.words(heading), names.key(heading)}
    if answer is not None and said & set(WORDS["yes_is_bad"]):
        return not answer
    if answer is not None and said & set(WORDS["yes_is_good"]):
        return answer
    if answer is None and word and not names.key(word) and not word.startswith("-"):
        return None  # a sign, such as * or #
    return _MEANINGS.get(names.key(word), True if is_missing(word) else None)


def is_a_verdict(heading: str) -> bool:
    """Whether a column says outright which values count, so that other flags only comment."""
    return any(word in WORDS["yes_is_good"] for word in names.words(heading))


def with_role(header: Header, role: str) -> dict[int, str]:
    """The columns that a role's name heads, as 'QC code' or 'NO2_unit', each with the rest of its heading."""
    role_names = tuple(header.layout.columns[role])
    stems = {column: _stem(heading, role_names) for column, heading in enumerate(header.headings)}
    stems |= dict.fromkeys(header.columns(role), "")
    return {column: stem for column, stem in stems.items() if stem is not None}


@functools.lru_cache(maxsize=2**14)
def _stem(heading: str, role_names: tuple[str, ...]) -> str | None:
    words = [word for word in names.words(names.without_brackets(heading)) if word not in _FILLERS]
    others = [word for word in words if word not in role_names]
    is_a_units_code = "unit" in role_names and "code" in names.words(heading)
    if others == words or is_a_units_code or "measured" in words or words[:2] == ["air", "quality"]:
        return None
    stem = " ".join(others)
    if words[-1] in role_names or names.find_pollutant(stem)[0] or (words[0] in role_names and len(others) == 1):
        return stem
    return None


def companions(header: Header, role: str, values: list[int]) -> dict[int, list[int]]:
    """Each value's flag or unit columns: those named after it, or else the table's own, or the one beside it."""
    owners = {_owner_key(header.headings[column]): column for column in reversed(values)}
    own: dict[int, list[int]] = defaultdict(list)
    shared: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for column, stem in with_role(header, role).items():
        if column in values:
            continue
        if stem and _owner_key(stem) in owners:
            own[owners[_owner_key(stem)]].append(column)
        elif not names.find_pollutant(stem)[0] or len(values) == 1:
            shared[tuple(names.words(header.headings[column]))].append(column)

    def beside(column: int, alike: list[int]) -> list[int]:
        if len(alike) == 1:
            return alike
        side = 1 if alike[0] > values[0] else -1
        return [other for other in (column + side, column + 2 * side) if other in alike][:1]

    return {
        column: own.get(column) or [other for alike in shared.values() for other in beside(column, alike)]
        for column in values
    }


def _owner_key(heading: str) -> str:
    return names.key(names.pollutant_name(heading))
