"""What tables call things, and each network's layout, from `vocabulary.toml`."""

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cgan_jax.air.names import key, plain, words

_DATA = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))
WORDS: dict[str, list[str]] = {kind: text.split() for kind, text in _DATA["words"].items()}
PATTERNS: dict[str, re.Pattern[str]] = {kind: re.compile(pattern) for kind, pattern in _DATA["patterns"].items()}
CLOCKS: dict[str, str] = _DATA["clocks"]
OFFSETS: dict[str, str] = {name: offset for offset, names in _DATA["offsets"].items() for name in names.split()}
_MEANINGS = dict.fromkeys(WORDS["valid"], True) | dict.fromkeys(WORDS["invalid"], False) | {"": True}
_ANSWERS = dict.fromkeys(WORDS["yes"], True) | dict.fromkeys(WORDS["no"], False)


class Layout(NamedTuple):
    """A network's table. `vocabulary.toml` explains the fields."""

    name: str
    columns: Mapping[str, list[str]] = {}
    marks: str = ""
    sign: str = ""
    statuses: Mapping[str, bool] = {}
    pollutant_codes: Mapping[str, list[str]] = {}
    unit_codes: Mapping[str, str] = {}
    station_pattern: str = ""  # the station's code within a longer identifier
    code_widths: Sequence[int] = ()  # of the parts of a station's code, whose zeros a spreadsheet drops
    station_names: Mapping[str, str] = {}
    clock: str | None = None
    stamp: str | None = None
    date_order: str | None = None
    credit: str = ""  # the line that the licence of the data asks for
    first_month: int = 1
    quantities: Mapping[str, str] = {}

    def calls(self, heading: str, kind: str) -> bool:
        """Whether this network means a quantity of some kind, such as 'direction', by a heading."""
        return kind in self.quantities and bool(re.fullmatch(self.quantities[kind], plain(heading)))

    def is_speed(self, heading: str) -> bool:
        """The wind's."""
        return self.calls(heading, "speed") or says("speed", heading)


def _layout(entry: dict[str, Any]) -> Layout:
    columns = {
        role: [*map(key, names.split())] for role, names in (_DATA["columns"] | entry.get("columns", {})).items()
    }
    codes = _DATA["pollutant_codes"].get(entry.get("pollutant_codes"), {})
    marks = " ".join(map(key, entry.get("marks", "").split()))
    return Layout(**entry)._replace(marks=marks, columns=columns, pollutant_codes=codes)


LAYOUTS = [_layout(entry) for entry in _DATA["layouts"]]
PLAIN = LAYOUTS[-1]
KNOWN_HEADINGS = {name for names in PLAIN.columns.values() for name in names}


@functools.lru_cache(maxsize=2**15)
def says(kind: str, text: str) -> bool:
    """Whether one of PATTERNS is found in the text."""
    return bool(PATTERNS[kind].search(plain(text)))


@functools.lru_cache(maxsize=2**12)
def is_longer_than_an_hour(averaging: str) -> bool:
    return says("rolling", averaging) or says("longer_period", averaging)


@functools.lru_cache(maxsize=2**12)
def is_a_daily_mean(averaging: str) -> bool:
    """And neither a rolling mean, the day's highest, nor an index."""
    rest, days = PATTERNS["one_day"].subn(" ", plain(averaging))
    return days > 0 and not (is_longer_than_an_hour(rest) or says("statistic", averaging) or says("index", rest))


def flag_means(flag: str, heading: str, layout: Layout) -> bool | None:
    """Whether a flag lets its value count; None where its meaning is not known."""
    word = flag.split(" ")[0]  # UK-AIR writes the unit after it
    if layout.statuses:
        return layout.statuses.get(key(word), layout.statuses["*"])
    # Under "valid" or "flagged" these are answers; under "flag", yes could mean either.
    answer = _ANSWERS.get(key(word))
    if re.fullmatch(r"-?\d+([.,]\d+)?", word):
        answer = float(word.replace(",", ".")) > 0
    said = {*words(heading), key(heading)}
    if answer is not None and said & set(WORDS["yes_is_bad"]):
        return not answer
    if answer is not None and said & set(WORDS["yes_is_good"]):
        return answer
    if answer is None and word and not key(word) and not word.startswith("-"):
        return None  # a sign, such as * or #
    return _MEANINGS.get(key(word), True if word.lower() in WORDS["missing"] else None)
