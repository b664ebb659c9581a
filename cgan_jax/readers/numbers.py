"""A column of text to numbers."""

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nodata", "nd", "missing", "-", "--", "---", ".", "?", "*"]


def parse_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    places, _ = cells.factorize()
    values, unreadable = _parse_distinct(cells.drop_duplicates())
    return values.iloc[places].set_axis(cells.index), unreadable.iloc[places].set_axis(cells.index)


def _parse_distinct(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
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
