"""A column of text to numbers, and the numbers that only stand for 'missing'."""

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nodata", "nd", "missing", "-", "--", "---", ".", "?", "*"]
NEGATIVE_SENTINELS = [-99, -99.9, -99.99, -200, -999, -999.9, -999.99, -9900, -9999, -9999.9, -9999.99, -32768, -99999]
POSITIVE_SENTINELS = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 32767, 65535, 99999, 99999.9, 999999]


def parse_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The values, and which cells hold something that is neither a number nor a word for 'missing'."""
    text = cells.str.normalize("NFKC").str.lower().str.replace(r"[\s'’]", "", regex=True).str.replace("−", "-")
    text = text.str.removeprefix("<")  # below the detection limit: read as the limit
    decimal = _decimal_mark(text[text.str.fullmatch(r"[+-]?[\d.,]+") & text.str.contains(r"\d")])
    other = "." if decimal == "," else ","
    grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{decimal}\d*)?")
    text = text.mask(grouped, text.str.replace(other, "")).str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").astype(float)
    values = values.where(np.isfinite(values))
    return values, values.isna() & ~text.isin(MISSING)


def _decimal_mark(numbers: pd.Series) -> str:
    """Decided over the whole column, since 1,234 alone could be either."""
    marked = numbers[numbers.str.contains("[.,]")]
    certain = marked[~marked.str.fullmatch(r"[+-]?[1-9]\d{0,2}([.,]\d{3})")]
    if len(certain):
        repeated = certain.str.fullmatch(r"[^.]*,[^.]*,[^.]*|[^,]*\.[^,]*\.[^,]*")  # 1,234,567
        return "," if (certain.str.contains(r",\d*$") ^ repeated).mean() > 0.5 else "."
    whole = pd.to_numeric(numbers.drop(marked.index), errors="coerce")
    if len(marked) and whole.between(500, 998).any():
        raise UserError(
            f"the value {marked.iloc[0]} on line {marked.index[0]} could have decimals or a thousands separator. "
            "Save the numbers without thousands separators."
        )
    return "," if marked.str.contains(",").any() else "."


def sentinels(values: pd.Series, is_concentration: bool) -> pd.Series:
    """Codes such as -999. A 999 is one only far above the other values; small negatives are measurements."""
    certain, possible = values.isin(NEGATIVE_SENTINELS) | (values.abs() > 1e30), values.isin(POSITIVE_SENTINELS)
    others = values[~certain & ~possible]
    found = certain | (possible & (values > 2 * others.quantile(0.999)))
    far_below = values < -others[others > 0].quantile(0.99)
    return found | (far_below & (is_concentration or values == lone_negative(others)))


def lone_negative(values: pd.Series) -> float | None:
    """A negative value that is commoner than all other negatives and zeros together, which noise would not be."""
    counts = values[values < 0].value_counts()
    if counts.empty or counts.iloc[0] < 5:
        return None
    return counts.index[0] if 2 * counts.iloc[0] > (values <= 0).sum() else None
