"""Which columns of a sheet hold the time, and what the sheet says about its clock."""

import re
from typing import NamedTuple

import pandas as pd

from cgan_jax.errors import UserError, listing
from cgan_jax.readers.clocks import clock_name
from cgan_jax.readers.sheet import Sheet
from cgan_jax.readers.stamps import DATE_LIKE, join_date_and_time
from cgan_jax.records import names

_CALENDAR_PARTS = "year ano", "month mes", "day dia", "hour hr hora", "minute min"
_END_WORDS = {"end", "ending", "endtime", "enddate", "to", "fin", "bis", "ende", "hasta", "einddatumtijd"}
_START_WORDS = {"start", "begin", "beginning", "starttime", "startdate", "from"}


class Times(NamedTuple):
    columns: list[int]
    text: pd.Series


def find_times(sheet: Sheet, named: str | None) -> Times:
    body, top = sheet.body, sheet.body.head(200)
    parts = [column for spellings in _CALENDAR_PARTS if (column := sheet.first(spellings)) is not None]
    dated = [column for column in body if top[column].str.contains(DATE_LIKE).mean() > 0.5]
    known = sheet.find(sheet.layout.time)
    if named:
        columns = [sheet.named(name) for name in ([named] if named in sheet.headings else named.split(","))]
    elif not dated and all(sheet.find(spellings) for spellings in _CALENDAR_PARTS[:4]):
        columns = parts
    elif choices := [column for column in known if column in dated] or (dated if len(dated) == 1 else known):
        # A column with the time of day wins over a bare date. Failing that, the time has a column of its own.
        timed = [c for c in choices if top[c].str.contains(r"[1-9]\d?:\d\d|:[1-5]\d:|\d ?[AaPp][Mm]").any()]
        hours = [c for c in sheet.find(sheet.layout.hour) if c != choices[0]]
        hours += [c for c in body if top[c].str.fullmatch(r"\d\d?:\d\d(:\d\d)?").mean() > 0.5]
        columns = timed[:1] if timed and dated else [choices[0], *hours[:1]]
    else:
        raise UserError(
            f"it is unclear which column holds the time. Give --time-column, one of {listing(sheet.headings)}."
        )

    texts = [body[column] for column in columns]
    if len(texts) >= 4:
        year, month, day, *clock = (text.str.removesuffix(".0") for text in texts)
        texts = [year + "-" + month + "-" + day, clock[0] + ":" + clock[1].str.zfill(2) if clock[1:] else clock[0]]
    return Times(columns, texts[0] if len(texts) == 1 else join_date_and_time(*texts[:2]))


def conventions(sheet: Sheet, time_columns: list[int], rows: pd.DataFrame) -> tuple[str | None, str | None]:
    """The clock and the stamp, as far as the network, the time's heading or the titles tell."""
    heading = " ".join(sheet.headings[column] for column in time_columns)
    words, titles = set(names.words(heading)), " ".join(cell for row in sheet.titles for cell in row).lower()
    clock, stamp, offset = sheet.layout.clock, sheet.layout.stamp, r"(?:utc|gmt)(?: ?[+-]\d\d?(?::?\d\d)?)?"
    in_titles = re.search(rf"\b(?:times?|data|clock|(?:time)?zone)(?: are| is| in)*:? +({offset})", titles)
    if found := re.search(f"({offset})", heading.lower()) or in_titles:
        clock = clock_name(found[1])
    elif (zone := sheet.first(sheet.layout.zone)) is not None and re.match("(?i)utc|gmt|.+/", rows[zone].iloc[0]):
        clock = clock_name(rows[zone].iloc[0])
    if words & _END_WORDS or re.search("(hour|period|time)[ -]ending|end of (the |each )?(hour|period)", titles):
        stamp = stamp or "end"
    elif words & _START_WORDS or re.search("(hour|period|time)[ -]beginning", titles):
        stamp = stamp or "start"
    return clock, stamp
