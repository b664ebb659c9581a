"""A sheet, wide or long, to a channel for each station and quantity."""

import functools
import re
from collections.abc import Iterator

import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.readers.channel import Channel, Log, Wanted
from cgan_jax.readers.files import Unreadable
from cgan_jax.readers.flags import valid_rows
from cgan_jax.readers.numbers import parse_numbers
from cgan_jax.readers.sheet import Sheet
from cgan_jax.readers.stamps import parse_stamps
from cgan_jax.readers.time_columns import conventions, find_times
from cgan_jax.readers.value_columns import companion, find_quantities, is_twin, value_columns
from cgan_jax.records import names


def channels(file: str, sheet: Sheet, options: DataConfig, wanted: Wanted, log: Log) -> Iterator[Channel]:
    layout = sheet.layout
    if (period := sheet.first(layout.period)) is not None:
        sheet = sheet._replace(body=sheet.body[sheet.body[period].str.lower() == "hour"])
        if sheet.body.empty:
            raise Unreadable("it holds daily means or other periods, and hourly values are needed. Export hourly data.")
    times = find_times(sheet, options.time_column)
    stamps = functools.cache(lambda: _stamps(times.text, options.date_order, layout.date_order))
    columns = find_quantities(sheet, times.columns, options.value_column)
    every = sorted({*columns, *value_columns(sheet)})
    for column, quantities in columns.items():
        stations = _stations(sheet, column)
        groups = sheet.body.groupby([_one_spelling(quantities), stations["main"]], sort=False)
        for (quantity, station), rows in groups:
            pollutant = names.pollutant_name(layout.pollutant_codes.get(quantity, quantity))
            if len(columns) > 1 and is_twin(sheet, column):
                pollutant = quantity
            elif options.value_column and sheet.headings[column] == quantity and pollutant not in names.POLLUTANTS:
                pollutant = names.pollutant_name(options.pollutant or pollutant)  # the user says what it holds
            if quantity and wanted(tuple(filter(None, stations.loc[rows.index[0]])), pollutant):
                cells = stamps().loc[rows.index].join(_values(sheet, rows, column, every, quantity, options, log))
                _check_one_series(sheet, rows, cells)
                clock, stamp = conventions(sheet, times.columns, rows)
                yield Channel(layout.name, station or None, pollutant, cells.assign(file=file), clock, stamp)


def _stamps(text: pd.Series, declared: str | None, usual: str | None) -> pd.DataFrame:
    stamps = parse_stamps(text, declared, usual)
    if (unread := stamps["time"].isna()).mean() > 0.5:
        raise UserError(f"its times cannot be read, such as '{text[unread].iloc[0][:40]}'. Write 2019-01-31 23:00.")
    return stamps


def _check_one_series(sheet: Sheet, rows: pd.DataFrame, cells: pd.DataFrame) -> None:
    """Where most times have several values, name the column that tells them apart."""
    distinct = cells.dropna(subset=["time", "value"]).drop_duplicates(["time", "value"])
    if distinct.duplicated("time").mean() > 0.25:
        for column, labels in rows.loc[distinct.index].items():
            few = labels.nunique() < len(labels) / 24
            if few and distinct.assign(label=labels).duplicated(["time", "label"]).mean() < 0.01:
                raise UserError(
                    f"its times repeat for each {sheet.headings[column] or 'label'} ({listing(labels.unique(), 8)}). "
                    "Keep the rows of one; or if they are stations or pollutants, head that column so."
                )


def _one_spelling(cells: pd.Series) -> pd.Series:
    """Names that differ only in case, accents or punctuation take the commonest spelling."""
    spellings: dict[str, str] = {}
    return cells.map({text: spellings.setdefault(names.key(text), text) for text in cells.value_counts().index})


def _stations(sheet: Sheet, column: int) -> pd.DataFrame:
    """Each row's station, its main name first."""
    if found := [c for c in sheet.find(sheet.layout.station) if (sheet.body[c] != "").any()]:
        stations = sheet.body[found].copy()
        main = _one_spelling(stations[found[0]])
        main = main.mask(main == "").ffill().bfill()  # merged cells leave it on the first row only
        if pattern := sheet.layout.station_pattern:
            main = main.map({text: (re.findall(pattern, text.upper()) or [text])[0] for text in main.unique()})
        for wider in reversed(sheet.find(sheet.layout.station_prefix)):
            main = sheet.body[wider] + "-" + main
        stations.insert(0, "main", main)
        return stations
    # UK-AIR names each site above its first column.
    above = [row for row in sheet.titles if names.key(row[0]) == "sitename"]
    above = above or [row for row in sheet.titles[-1:] if sheet.layout.statuses and not "".join(row[:2]).strip()]
    sites = [cell.strip() for cell in above[-1][1 : column + 1] if cell.strip()] if above else []
    return pd.DataFrame({"main": sites[-1] if sites else ""}, sheet.body.index)


def _values(
    sheet: Sheet, rows: pd.DataFrame, column: int, every: list[int], quantity: str, options: DataConfig, log: Log
) -> pd.DataFrame:
    layout = sheet.layout
    values, unreadable = parse_numbers(rows[column])
    if unreadable.sum() > values.count():
        example = rows[column][unreadable].iloc[0][:40]
        raise UserError(
            f"the values of {quantity} are not numbers, such as '{example}'. Keep only the number in a cell."
        )
    stated = names.unit_in_heading(quantity) or names.concentration_unit(sheet.headings[column])
    titles = " ".join(" ".join(row) for row in sheet.titles if "unit" in " ".join(row).lower())
    unit = stated or (names.concentration_unit(titles) if len(every) == 1 else None) or ""
    cells = pd.DataFrame({"value": values, "unreadable": unreadable, "unit": unit, "valid": True})
    if (at := companion(sheet, column, layout.flag, every)) is not None:
        cells["valid"], unknown = valid_rows(rows[at], sheet.headings[at], values.notna(), layout)
        doubt = f"column {sheet.headings[at]} has flags whose meaning is unknown ({listing(unknown, 8)})"
        if unknown and not options.value_column:
            raise UserError(
                f"its {doubt}. Write V for valid and N for invalid, or name the values with --value-column to keep "
                "those rows."
            )
        if unknown:
            log.notes.append(f"The {doubt}. Those rows are kept.")
        cells["unit"] = rows[at].map({text: names.concentration_unit(text) or unit for text in rows[at].unique()})
    if not stated and (at := companion(sheet, column, layout.unit, every)) is not None:
        cells["unit"] = rows[at].map({text: names.unit_name(text) or unit for text in rows[at].unique()})
    return cells
