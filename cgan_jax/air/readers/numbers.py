"""Columns of cells to numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from cgan_jax.air.readers.cells import Batch
from cgan_jax.air.readers.long_table import Flag
from cgan_jax.air.readers.vocabulary import WORDS
from cgan_jax.errors import UserError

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


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_tidy(text)))


def is_missing(text: str) -> bool:
    return _tidy(text) in _MISSING


def read_numbers(
    batch: Batch, columns: Sequence[int], declared: str | None = None, beside: Sequence[str] = (), separator: str = ""
) -> tuple[np.ndarray, np.ndarray]:
    """The values and flags of some columns, one column after the other.

    Args:
        batch: The rows.
        columns: Which to read. They share a decimal mark.
        declared: The user's 'comma' or 'point'.
        beside: Some cells of the other columns, which may show the decimal mark where these do not.
        separator: That of the file's columns.
    """
    own = [batch.table.column(column) for column in columns]
    if all(pa.types.is_floating(each.type) or pa.types.is_integer(each.type) for each in own):
        values = np.concatenate([each.to_numpy() for each in own], dtype=float)
        flags = np.select([np.isnan(values), np.isinf(values)], [Flag.EMPTY, Flag.UNREADABLE], Flag.MEASURED)
        return values, flags.astype(np.int8)
    codes, written = batch.cells(*columns)
    texts = [_tidy(text) for text in written]
    stated = {"comma": ",", "point": "."}.get(declared or "")
    mark = _shown_mark(texts) or stated or _likely_mark(texts, beside, separator)
    if mark == "," != stated and (packed := next(filter(_PACKED.fullmatch, [*texts, *beside]), None)):
        raise UserError(
            f"its cells, such as '{packed}', seem to pack a value and a code. Keep only the number, in its unit, in a "
            "cell; or, if the comma marks decimals, give `decimal='comma'`."
        )
    values = np.array([_number(text, mark) for text in texts])
    flags = np.where([text.startswith("<") for text in written], Flag.BELOW_LIMIT, Flag.MEASURED).astype(np.int8)
    # Brackets are an accountant's minus only in a column that has no other, but for codes such as -999.
    in_brackets = np.array([text.startswith("(") for text in written])
    if (~in_brackets & (values < 0) & (values > -99)).any():
        values[in_brackets] = np.nan
    for at in np.flatnonzero(np.isnan(values)):
        values[at] = _COMPASS.get(texts[at], np.nan)
        flags[at] = Flag.COMPASS if texts[at] in _COMPASS else Flag.EMPTY if texts[at] in _MISSING else Flag.UNREADABLE
    return values[codes], flags[codes]


def _tidy(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    text = re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", text).lower()).replace("−", "-").removeprefix("<")
    return re.sub(r"^\(([\d.,]+)\)$", r"-\1", text)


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


def _shown_mark(texts: Sequence[str]) -> str | None:
    """That of most of the numbers which can only be read in one way; None if there is none."""
    commas = []
    for text in texts:
        if ("." in text or "," in text) and _NUMBER.fullmatch(text) and not _EITHER.fullmatch(text):
            last = "," if text.rfind(",") > text.rfind(".") else "."
            commas.append((last == ",") == (text.count(last) == 1))  # a mark that recurs parts thousands
            if len(commas) == 1000:
                break
    return None if not commas else "," if 2 * sum(commas) > len(commas) else "."


def _likely_mark(texts: list[str], beside: Sequence[str], separator: str) -> str:
    """The decimal mark of a column whose only marked numbers look like 1,250."""
    if not (either := [text for text in texts if _EITHER.fullmatch(text)]):
        return "."
    if elsewhere := _shown_mark([cell for cell in beside if cell.count(".") < 2]):  # two points make a date
        return elsewhere
    mark, other = (",", ".") if "," in either[0] else (".", ",")
    whole = [int(text) for text in texts if text.isdecimal() and text.strip("09")]
    if max(whole, default=0) >= 1000:  # thousands are written without a mark
        return mark
    continues_them = len(whole) >= 3 and min(abs(_number(text, other)) for text in either) <= 20 * max(whole)
    if continues_them and (mark == "," or separator == ";"):
        return other
    if mark == "." and not (continues_them and max(whole) >= 500 and separator):
        return mark
    raise UserError(
        f"its value {either[0]} could have decimals or a thousands separator. Give its decimal mark with "
        "`decimal='comma'` or `decimal='point'`."
    )
