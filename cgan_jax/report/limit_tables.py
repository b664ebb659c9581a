"""Limit values as tables of text."""

import math

import pandas as pd

from cgan_jax.report.numbers import number


def risk_table(limits: pd.DataFrame) -> pd.DataFrame:
    def line(row: pd.Series) -> dict[str, str]:
        yearly = row["period"] == "year"
        low, high = (number(row[end]) if yearly else f"{row[end]:.0f}" for end in ("low", "high"))
        return {
            "Limit": row["limit"],
            "Expected": f"mean {number(row['expected'])}" if yearly else f"{row['expected']:.1f} {row['period']}s",
            "5 to 95%": f"{low} to {high}",
            "Years in breach": row["chance"],
            "Cut needed": f"{row['reduction_percent']}%" if row["reduction_percent"] else "none",
        }

    return pd.DataFrame([line(row) for _, row in limits.iterrows()])


def real_years_table(real: pd.DataFrame) -> pd.DataFrame:
    table: dict[int, dict[str, str]] = {}
    for row in real.itertuples():
        capture = f"{math.floor(1000 * row.capture) / 10:g}%" + " incomplete" * (row.outcome == "incomplete")
        line = table.setdefault(row.year, {"Data capture": capture})
        line[row.limit] = (number(row.value) if row.period == "year" else f"{row.value:.0f}") + "*" * (
            row.outcome == "breach"
        )
    return pd.DataFrame(table).rename_axis("Year").reset_index()
