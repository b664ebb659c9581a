"""A column of text to numbers."""

import functools
import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from cgan_jax.air.readers.containers.cells import Cells
from cgan_jax.air.readers.vocabulary import WORDS
from cgan_jax.errors import Setting, UserError

_MISSING = {"", *WORDS["missing"]}
_COMPASS = {point: 22.5 * place for place, point in enumerate(WORDS["compass"])}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # with decimals, or in thousands
_PACKED = re.compile(r"[+-]0\d+,\d+|0\d{3,},\d+")  # as NOAA writes 11.6 °C with the quality 1: +0116,1
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_remembered = functools.lru_cache(maxsize=2**12)  # a network's channels share their numbers


class Numbers(NamedTuple):
    values: Float[np.ndarray, " rows"]
    unreadable: Bool[np.ndarray, " rows"]  # neither a number nor a word for 'missing'
    below_limit: Bool[np.ndarray, " rows"]  # such as <2, which is read as 2
    is_compass: bool


class Marks(NamedTuple):
    """What is known of a file's decimal mark."""

    declared: str | None = None
    elsewhere: str | None = None  # that of the other columns
    separator: str = ""
    packed: str | None = None  # a cell in which the comma seems to be no decimal mark at all


def marks_of(rows: list[list[str]], declared: str | None, separator: str) -> Marks:
    """From a table's first rows, and the user's 'comma' or 'point'."""
    top = sorted({cell.strip() for cells in rows[:30] for cell in cells[:30] if "." in cell or "," in cell})
    elsewhere = decimal_mark([cell for cell in top if cell.count(".") < 2])
    packed = next(filter(_PACKED.fullmatch, top), None)
    return Marks({"comma": ",", "point": "."}.get(declared or ""), elsewhere, separator, packed)


@_remembered
def _tidy(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", text).lower()).replace("−", "-").removeprefix("<")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_tidy(text)))


def is_missing(text: str) -> bool:
    return _tidy(text) in _MISSING


def read_numbers(cells: Cells, marks: Marks) -> Numbers:
    """Points of the compass are read as degrees, where the column has more of them than of numbers."""
    texts = [_tidy(text) for text in cells.texts]
    mark = decimal_mark(texts) or marks.declared or _likely_mark(texts, marks)
    if mark == "," != marks.declared and (packed := next(filter(_PACKED.fullmatch, texts), marks.packed)):
        raise UserError(
            f"its cells, such as '{packed}', seem to pack a value and a code. Keep only the number, in its unit, in a "
            "cell; or, if the comma marks decimals, give ",
            Setting("decimal", "comma"),
            ".",
        )
    values = np.array([_number(text, mark) for text in texts])
    is_compass = sum(text in _COMPASS for text in texts) > max(1, int(np.isfinite(values).sum()))
    if is_compass:
        values = np.array([_COMPASS.get(text, np.nan) for text in texts])
    unreadable = np.isnan(values) & np.array([text not in _MISSING for text in texts], bool)
    below_limit = cells.map(lambda text: text.startswith("<"), bool)
    return Numbers(values[cells.places], unreadable[cells.places], below_limit, bool(is_compass))


@_remembered
def _number(text: str, mark: str) -> float:
    if mark == "," or "," in text:
        if _GROUPED[mark].fullmatch(text):
            text = text.replace("." if mark == "," else ",", "")
        text = text.replace(",", ".")
    try:
        value = float(text)
    except ValueError:
        return math.nan
    return value if math.isfinite(value) and "_" not in text else math.nan


def decimal_mark(texts: list[str]) -> str | None:
    """That of most of the numbers which can only be read in one way; None if there is none."""
    marked = (text for text in texts if ("." in text or "," in text) and _NUMBER.fullmatch(text))
    commas = []
    for text in marked:
        if not _EITHER.fullmatch(text):
            last = "," if text.rfind(",") > text.rfind(".") else "."
            commas.append((last == ",") == (text.count(last) == 1))  # a mark that recurs parts thousands
            if len(commas) == 1000:
                break
    if not commas:
        return None
    return "," if 2 * sum(commas) > len(commas) else "."


def _likely_mark(texts: list[str], marks: Marks) -> str:
    """The decimal mark of a column whose only marked numbers look like 1,250."""
    either = [text for text in texts if _EITHER.fullmatch(text)]
    if not either:
        return "."
    mark, other = (",", ".") if "," in either[0] else (".", ",")
    if marks.elsewhere:
        return marks.elsewhere
    whole = [int(text) for text in texts if text.isdecimal() and text.strip("09")]
    if max(whole, default=0) >= 1000:  # thousands are written without a mark
        return mark
    lowest = min(abs(_number(text, other)) for text in either)
    continues_the_whole_numbers = len(whole) >= 3 and lowest <= 20 * max(whole)
    if continues_the_whole_numbers and (mark == "," or marks.separator == ";"):
        return other
    if mark == "." and not (continues_the_whole_numbers and max(whole) >= 500 and marks.separator):
        return mark
    raise UserError(
        f"its value {either[0]} could have decimals or a thousands separator. Give its decimal mark with ",
        Setting("decimal", "comma"),
        " or ",
        Setting("decimal", "point"),
        ".",
    )
