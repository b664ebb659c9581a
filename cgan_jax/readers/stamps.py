"""A column of dates and times, however spelt, to timestamps."""

import contextlib
import datetime
import re

import dateutil.parser
import numpy as np
import pandas as pd

from cgan_jax.errors import UserError

DATE_LIKE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3} \d{1,2}, \d{4}"
)
_STAMP = re.compile(
    r"^(?P<date>.*?)(?:(?:[\s,_t]+|(?<=\d{4}):)(?P<hour>\d{1,2})"
    r"(?:(?:[:h]|(?<=\s\d\d)\.|(?<=\s\d)\.)(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))?|(?=\s*[ap]\.?m))"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<east>\d\d?):?(?P<extra>\d\d)?)?)?$"
)
_NUMERIC_DATE = re.compile(r"\D*(\d{1,4})[-/. ]+(\d{1,2})[-/. ]+(\d{1,4})\.?")
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t _]?([0-2]\d)(\d\d)?(\d\d)?(z?)$"
_RANGE = r"(?<=\s)((\d\d?):\d\d) *[-–] *(\d\d?):\d\d$"
_ZONES = {"wet": "+00", "west": "+01", "bst": "+01", "cet": "+01", "cest": "+02", "eet": "+02", "eest": "+03"}
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")


def join_date_and_time(dates: pd.Series, times: pd.Series) -> pd.Series:
    """Two columns as one. The time may be a bare hour or 0130, and the date may stand on each day's first row alone."""
    if (dates == "").mean() > 0.5:
        dates = dates.mask(dates == "").ffill().fillna("")
    dates = dates.str.replace(r"[ T]0?0:00(:00)?$", "", regex=True)
    times = times.str.replace(r"^(1900-01-01|01/01/1900|1899-12-31)( 00:00(:00)?)?$", "24:00", regex=True)  # from Excel
    numbers = pd.to_numeric(times, errors="coerce")
    if numbers.notna().mean() > 0.5:
        minutes = numbers * (1440 if numbers.max() <= 1 else 60)
        minutes = (numbers // 100 * 60 + numbers % 100 if numbers.quantile(0.9) > 24 else minutes).round()
        times = minutes.map(lambda m: f"{m // 60:02.0f}:{m % 60:02.0f}")
    return dates + " " + times.mask(times == "", "?")


def parse_stamps(cells: pd.Series, declared: str | None, usual: str | None = None) -> pd.DataFrame:
    """`time` as written, its `offset` from UTC in minutes, and whether it is a `closing` midnight, such as 24:00.

    `declared` is the user's date order, and `usual` the network's. What cannot be read is NaT.
    """
    # A long table repeats each stamp for every station and pollutant, so each distinct one is taken apart once.
    codes, distinct = cells.factorize()
    parts = _spell_out(pd.Series(distinct).str.lower()).str.extract(_STAMP)
    numeric = ["hour", "minute", "second", "east", "extra"]
    parts = parts.astype(dict.fromkeys(numeric, float)).iloc[codes].set_axis(cells.index)
    hour, minute, second, east, extra = (parts[name].fillna(0) for name in numeric)
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * (parts["half"] == "p"))
    written = 3600 * hour + 60 * minute + second
    seconds, closing, last_minute = written.round(), written == 86400, written.isin([86340, 86399])
    near = (seconds + 60) % 3600 <= 120
    if near.mean() > 0.9 and (seconds % 3600 == 0).any():
        # Beside whole hours, 00:59:59 is a spreadsheet's drift, and a 23:59 in the place of midnight is 24:00.
        closing |= last_minute & ((written > 0) & (written % 3600 == 0) | last_minute).all()
        seconds = seconds.mask(near, (seconds / 3600).round() * 3600)
    elif (seconds % 60 == 0).mean() > 0.2:
        seconds = (seconds / 60).round() * 60
    seconds = seconds.where((seconds <= 86400) & (minute < 60) & (east <= 14))

    texts = parts["date"].fillna("")
    dates = pd.to_datetime(texts.map(_parse_dates(list(texts.unique()), declared, usual))).astype("datetime64[s]")
    # A spreadsheet shows 24:00 as 00:00 and keeps the date, so that midnight follows that date's 23:00.
    wrapped = (seconds == 0) & (dates == dates.shift()) & (seconds.shift() >= 23 * 3600)
    if wrapped.sum() > 0.5 * (seconds == 0).sum():
        closing, seconds = closing | (seconds == 0), seconds.mask(seconds == 0, 86400)

    offset = (60 * east + extra) * np.where(parts["sign"] == "-", -1, 1)
    offset = offset.where(parts["sign"].notna() | parts["utc"].notna())
    return pd.DataFrame({"time": dates + pd.to_timedelta(seconds, "s"), "offset": offset, "closing": closing})


def _spell_out(cells: pd.Series) -> pd.Series:
    """Ranges of hours, zones by name, and times as one number: 2019013123, Unix time, a spreadsheet's count of days."""
    hours = cells.str.extract(_RANGE)[[1, 2]].astype(float)
    if ((hours[2] - hours[1]) % 24 <= 1).mean() > 0.9:  # otherwise the ending is an offset from UTC
        cells = cells.str.replace(_RANGE, r"\1", regex=True)
    cells = cells.str.replace(rf" ({'|'.join(_ZONES)})$", lambda found: _ZONES[found[1]], regex=True)
    if cells.str.fullmatch(_COMPACT).mean() > 0.9:
        cells = cells.str.replace(_COMPACT, lambda m: "{}-{}-{} {}:{}:{}{}".format(*m.groups("00")), regex=True)
    cells = cells.str.replace(r"^(\d{4}-\d\d-\d\d[ t]\d\d)$", r"\1:00", regex=True)
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    for low, high, unit, origin, zone in (
        (1e4, 1e5, "D", _EXCEL_EPOCH, ""),
        (1e8, 5e9, "s", "unix", "z"),
        (1e11, 5e12, "ms", "unix", "z"),
    ):
        if (fits := numbers.between(low, high)).mean() > 0.5:
            times = pd.to_datetime(numbers.where(fits), unit=unit, origin=origin).dt.round("min")
            return times.dt.strftime("%Y-%m-%d %H:%M" + zone).fillna("")
    return cells


def _parse_dates(texts: list[str], declared: str | None, usual: str | None) -> dict[str, datetime.date]:
    triples, dates = {}, {}
    for text in texts:
        if found := _NUMERIC_DATE.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
            triples[text] = found.groups()
        elif re.fullmatch(r"\d{5}", text):
            dates[text] = (_EXCEL_EPOCH + pd.Timedelta(days=int(text))).date()
        elif re.search("[a-z]{3}", text) and len(re.findall(r"\d+", text)) == 2:  # a month by name
            with contextlib.suppress(ValueError, OverflowError):
                dates[text] = dateutil.parser.parse(text, dayfirst=True).date()
    year_first = {text: tuple(map(int, parts)) for text, parts in triples.items() if len(parts[0]) == 4}
    year_last = {text: tuple(map(int, parts)) for text, parts in triples.items() if text not in year_first}
    order = _date_order(year_last, year_first, declared, usual)
    for text, (a, b, year) in year_last.items():
        year += 0 if year > 99 else 1900 if year > 68 else 2000
        year_first[text] = (year, b, a) if order == "dmy" else (year, a, b)
    for text, (year, month, day) in year_first.items():
        with contextlib.suppress(ValueError):
            dates[text] = datetime.date(year, month, day)
    return dates


def _date_order(year_last: dict, year_first: dict, declared: str | None, usual: str | None) -> str:
    """Day or month first, decided over the whole column."""
    proofs = {"dmy": [t for t, (a, b, _) in year_last.items() if b <= 12 < a <= 31]}
    proofs["mdy"] = [t for t, (a, b, _) in year_last.items() if a <= 12 < b <= 31]
    proved = [order for order, texts in proofs.items() if texts]
    either = [text for text, (a, b, _) in year_last.items() if a != b and max(a, b) <= 12]
    years, firsts = {parts[2] for parts in year_last.values()}, {parts[0] for parts in year_last.values()}
    if len(proved) == 2:
        raise UserError(
            f"it has day-first and month-first dates ({proofs['dmy'][0]}, {proofs['mdy'][0]}). Use one order."
        )
    if proved and declared not in (None, *proved):
        raise UserError(f"--date-order={declared} contradicts its date {proofs[proved[0]][0]}. Leave the flag out.")
    if proved and not either and len(year_first) > 1 and all(day <= 12 for _, _, day in year_first.values()):
        raise UserError(
            f"only its dates up to the 12th were converted, as by a spreadsheet that swaps day and month "
            f"({next(iter(year_first))} beside {proofs[proved[0]][0]}). Use the file as it was downloaded."
        )
    if years and max(years) <= 31 and len(years) > max(len(firsts), 12):
        raise UserError(
            f"its dates, such as {next(iter(year_last))}, seem to start with the year. Write it in four digits."
        )
    if order := next(iter(proved), None) or declared or usual:
        return order
    if either:
        raise UserError(f"its date {either[0]} could be day or month first. Give --date-order=dmy or --date-order=mdy.")
    return "dmy"
