"""A column of dates and times, however spelt, to timestamps."""

import contextlib
import datetime
import functools
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import dateutil.parser
import numpy as np
from jaxtyping import Bool, Float, Shaped

from cgan_jax.air.readers.containers.cells import Cells, combinations
from cgan_jax.air.readers.long_table import DAY
from cgan_jax.air.readers.vocabulary import OFFSETS
from cgan_jax.errors import Setting, UserError

DATE_LIKE = re.compile(
    r"(?<![A-Za-z\d])(?<!\d\.)(?<!PM[ _])"  # the number in a name, as in 'PM2.5-88101' or 'PM10 BAM 1020', starts none
    r"(?:\d{1,4}[-/.年]\d{1,2}[-/.月]\d{2,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4})|\d{4}[-/.年]\d{1,2}[-/.月]\d"
    r"|[A-Za-z]{3} \d{1,2}, \d{4}|^(?:19|20)\d\d[01]\d[0-3]\d(?:[T ]?[0-2]\d(?::?\d\d){0,2})?$",
    re.MULTILINE,
)
_TIME_STARTS = re.compile(
    r"(?:[\s,_t]+|(?<=\d{4}):)(?=\d\d?(?:[:h]\d\d|\s*[ap]\.?\s?m\b))|\s+(?=\d\d?\.\d\d(?:\.\d\d)?(?![\d.]))"
)
_TIME = re.compile(
    r"(?P<hour>\d{1,2})(?:[:h.](?P<minute>[0-5]\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<east>\d\d?):?(?P<extra>\d\d)?)?"
)
_NUMERIC_DATE = re.compile(r"\D*(\d{1,4})[-/. 年]+(\d{1,2})[-/. 月]+(\d{1,4})[.日]?")
_COMPACT = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)[t _]?([0-2]\d)(\d\d)?(\d\d)?(z?)")
_IDLE_MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?$| 12:00(:00)? ?[Aa][Mm]$|(?<=\d{8})\.0$")  # after a bare date
_IDLE_DATE = re.compile(r"^1899-12-3[01][ T]")  # before a bare time, in a spreadsheet
_TIME_OF_DAY = re.compile(r"[1-9]\d?:\d\d|:[1-5]\d:|\d ?[AaPp][Mm]")
_BARE_HOUR = re.compile(r"(\d{4}[-/]\d\d[-/]\d\d)[ t:-](\d\d?)")
_TIME_FIRST = re.compile(r"(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? +(\d+[-/.]\w+[-/.]\d+)")
_RANGE = re.compile(r"(?<=\s)((\d\d?):\d\d) *[-–] *(\d\d?):\d\d$")
_EXCEL_EPOCH = datetime.datetime(1899, 12, 30)
_UNIX_EPOCH = datetime.datetime(1970, 1, 1)
# Times as one number: its range, its unit in seconds, what it counts from, and its clock.
_COUNTS = (1e4, 1e5, DAY, _EXCEL_EPOCH, ""), (1e8, 5e9, 1, _UNIX_EPOCH, "z"), (1e11, 5e12, 1e-3, _UNIX_EPOCH, "z")
_SAMPLE = 200  # stamps, from which a column's way of writing is told


class Stamps(NamedTuple):
    time: Shaped[np.ndarray, " rows"]  # as written; NaT where it cannot be read
    offset: Float[np.ndarray, " rows"]  # minutes east of UTC; NaN where none is written
    closing: Bool[np.ndarray, " rows"]  # a midnight that ends its day, such as 24:00


def has_time_of_day(texts: Iterable[str]) -> bool:
    """Whether any of these stamps is not at midnight, on a real date."""
    stamps = (_IDLE_MIDNIGHT.sub("", text.strip()) for text in texts if not _IDLE_DATE.match(text))
    return any(map(_TIME_OF_DAY.search, stamps))


def with_century(dates: Cells, heading: str) -> Cells:
    """Six digits are a date only where the heading says in which order."""
    if not re.search(r"(?i)\byymmdd\b", heading):
        return dates
    texts = [f"{_full_year(int(t) // 10_000)}{t[-4:]:0>4}" if re.fullmatch(r"\d{3,6}", t) else t for t in dates.texts]
    return dates._replace(texts=texts)


def as_one_column(columns: list[Cells], first_month: int = 1) -> Cells:
    """A date and a time; or a year that starts with `first_month`, a month, a day, and perhaps an hour and a minute."""
    if len(columns) == 1:
        return columns[0]
    if len(columns) == 2:
        dates, times = columns
        if dates.map(bool, bool).mean() < 0.5:  # on each day's first row alone
            dates = dates.filled_down()
        dates = dates._replace(texts=[_IDLE_MIDNIGHT.sub("", text.strip("'")) for text in dates.texts])
        return _joined([dates, _times_of_day(times)], "{} {}")
    year, month, day = (column._replace(texts=[_whole(text) for text in column.texts]) for column in columns[:3])
    year = year._replace(texts=[str(_full_year(int(text))) if text.isdecimal() else text for text in year.texts])
    dates = _joined([year, month, day], "{}-{}-{}")
    if first_month > 1:
        dates = dates._replace(texts=[_in_its_calendar_year(text, first_month) for text in dates.texts])
    if len(columns) > 4:
        hour, minute = (column._replace(texts=[_whole(text) for text in column.texts]) for column in columns[3:5])
        return as_one_column([dates, _joined([hour, minute], "{}:{:0>2}")])
    return as_one_column([dates, *columns[3:]])


def _in_its_calendar_year(date: str, first_month: int) -> str:
    found = re.fullmatch(r"(\d{4})-(\d\d?)-(\d\d?)", date)
    return f"{int(found[1]) + 1}-{found[2]}-{found[3]}" if found and int(found[2]) < first_month else date


def _joined(columns: list[Cells], form: str) -> Cells:
    places, rows = combinations(columns, len(columns[0].places))
    return Cells(places, [form.format(*row) if any(row) else "" for row in rows])


def _whole(text: str) -> str:
    """Also as a spreadsheet may write it: 4.0, or 2,019."""
    return re.sub(r"[.,]0+$(?<!\d{3})|[.,\s]", "", text)


def _full_year(year: int) -> int:
    if year > 99:
        return year
    return year + (1900 if year > 68 else 2000)


def _as_number(text: str) -> float:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _times_of_day(times: Cells) -> Cells:
    """They may be bare hours, ranges such as 0-1, 0130, or fractions of a day."""
    texts = [re.sub(r"^(\d\d?) ?[-–] ?\d\d?$", r"\1", text.strip("'")) or "?" for text in times.texts]
    if 2 * sum(bool(_IDLE_DATE.match(text)) for text in texts) > len(texts):
        texts = [_IDLE_DATE.sub("", text) for text in texts]
    excels_midnight = r"^(1900-01-01|01/01/1900|1899-12-31)( 00:00(:00)?)?$"
    texts = [re.sub(excels_midnight, "24:00", text) for text in texts]
    numbers = np.array([_as_number(text.removesuffix("h")) for text in texts])
    known = numbers[times.places][np.isfinite(numbers[times.places])]
    if 2 * len(known) > len(times.places):
        if np.quantile(known, 0.9) > 24:
            minutes = numbers // 100 * 60 + numbers % 100
        else:
            minutes = numbers * (1440 if known.max() <= 1 and (known % 1).any() else 60)
        texts = [f"{minute // 60:02.0f}:{minute % 60:02.0f}" for minute in minutes.round()]
    return times._replace(texts=texts)


def parse_stamps(cells: Cells, declared: str | None, usual: str | None = None) -> Stamps:
    """A column of stamps. `declared` is the user's date order, and `usual` the network's."""
    parted = [_TIME_STARTS.split(text, 1) for text in _spelt_out([text.lower().strip("'") for text in cells.texts])]
    written, offset = np.array([_time_of_day(parts[1]) if parts[1:] else (0, math.nan) for parts in parted]).T
    seconds, closing = _without_drift(written)
    days = _parse_dates(list(dict.fromkeys(parts[0] for parts in parted)), declared, usual)
    numbered = {text: (day - _UNIX_EPOCH.date()).days for text, day in days.items()}
    dates = np.array([numbered.get(parts[0], math.nan) for parts in parted])[cells.places]
    seconds, closing = seconds[cells.places], closing[cells.places]

    # A spreadsheet shows 24:00 as 00:00 and keeps the date, so that midnight follows that date's 23:00.
    midnight = (seconds == 0) & ~np.isnan(dates)
    wrapped = midnight[1:] & (dates[1:] == dates[:-1]) & (seconds[:-1] >= DAY - 3600)
    if wrapped.sum() > 0.5 * midnight.sum():
        closing, seconds = closing | midnight, np.where(midnight, DAY, seconds)
    return Stamps((DAY * dates + seconds).astype("datetime64[s]"), offset[cells.places], closing)


@functools.lru_cache(maxsize=2**12)
def _time_of_day(text: str) -> tuple[float, float]:
    """Seconds since midnight, and minutes east of UTC."""
    start, _, last_word = text.rpartition(" ")
    if not (found := _TIME.fullmatch(start + OFFSETS[last_word] if last_word in OFFSETS else text)):
        return math.nan, math.nan
    hour, minute, second, east, extra = (
        _as_number(found[part] or "0") for part in ("hour", "minute", "second", "east", "extra")
    )
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    seconds = 3600 * hour + 60 * minute + second
    if seconds > DAY + 60 or east > 14:
        return math.nan, math.nan
    if not (found["sign"] or found["utc"]):
        return seconds, math.nan
    return seconds, (60 * east + extra) * (-1 if found["sign"] == "-" else 1)


def _without_drift(written: Float[np.ndarray, " n"]) -> tuple[Float[np.ndarray, " n"], Bool[np.ndarray, " n"]]:
    """Beside whole hours, 00:59:59 is a spreadsheet's drift, and a 23:59 in the place of midnight is 24:00."""
    seconds, closing = written.round(), written == DAY
    known = np.isfinite(written)
    near_an_hour, near_a_minute = (seconds + 60) % 3600 <= 120, (seconds + 2) % 60 <= 4
    if near_an_hour.sum() > 0.9 * known.sum() and (seconds % 3600 == 0).any():
        last_minute = np.isin(written, [DAY - 60, DAY - 1])
        if (last_minute | ~known | ((written > 0) & (written % 3600 == 0))).all():
            closing |= last_minute
        seconds = np.where(near_an_hour, (seconds / 3600).round() * 3600, seconds)
    elif near_a_minute.sum() > 0.9 * known.sum() and (seconds % 60 == 0).mean() > 0.2:
        seconds = (seconds / 60).round() * 60
    return seconds, closing


def _spelt_out(texts: list[str]) -> list[str]:
    """Ranges of hours, a bare hour, the time first, and one number: 2019013123, Unix time, a spreadsheet's days."""
    sample = [text for text in texts[:: max(1, len(texts) // _SAMPLE)] if text]
    most = len(sample) / 2
    ranges = [found for text in sample if (found := _RANGE.search(text))]
    # Otherwise the ending is an offset from UTC.
    if sum((int(found[3]) - int(found[2])) % 24 <= 1 for found in ranges) > 0.9 * len(sample):
        return [_RANGE.sub(r"\1", text) for text in texts]
    if sum(bool(_COMPACT.fullmatch(text)) for text in sample) > 0.9 * len(sample):
        compact = map(_COMPACT.fullmatch, texts)
        return ["{}-{}-{} {}:{}:{}{}".format(*found.groups("00")) if found else "" for found in compact]
    for pattern, usual in (_BARE_HOUR, r"\1 \2:00"), (_TIME_FIRST, r"\2 \1"):
        if sum(bool(pattern.fullmatch(text)) for text in sample) > most:
            return [found.expand(usual) if (found := pattern.fullmatch(text)) else text for text in texts]
    numbers = [_as_number(text) for text in sample]
    for low, high, unit, epoch, zone in _COUNTS:
        if sum(low <= number <= high for number in numbers) > most:
            step = 60 if unit == DAY else 1  # a count of days has too few digits for seconds
            seconds = [step * round(n * unit / step) if low <= n <= high else None for n in map(_as_number, texts)]
            return ["" if s is None else f"{epoch + datetime.timedelta(seconds=s)}{zone}" for s in seconds]
    return texts


def _parse_dates(texts: list[str], declared: str | None, usual: str | None) -> dict[str, datetime.date]:
    triples, dates = {}, {}
    for text in texts:
        if found := _NUMERIC_DATE.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
            triples[text] = found.groups()
        elif re.fullmatch(r"\d{5}", text):
            dates[text] = (_EXCEL_EPOCH + datetime.timedelta(days=int(text))).date()
        elif re.search("[a-z]{3}", text) and len(re.findall(r"\d+", text)) == 2:  # a month by name
            with contextlib.suppress(ValueError, OverflowError):
                dates[text] = dateutil.parser.parse(text, dayfirst=True).date()
    year_first = {text: tuple(map(int, parts)) for text, parts in triples.items() if len(parts[0]) == 4}
    year_last = {text: tuple(map(int, parts)) for text, parts in triples.items() if text not in year_first}
    order = _date_order(year_last, year_first, declared, usual)
    for text, (a, b, year) in year_last.items():
        year_first[text] = (_full_year(year), b, a) if order == "dmy" else (_full_year(year), a, b)
    for text, (year, month, day) in year_first.items():
        with contextlib.suppress(ValueError):
            dates[text] = datetime.date(year, month, day)
    return {text: date for text, date in dates.items() if 1000 < date.year < 9000}  # the others stand for no date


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
        raise UserError(Setting("date_order", declared), f" contradicts its date {proofs[proved[0]][0]}. Leave it out.")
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
        raise UserError(
            f"its date {either[0]} could be day or month first. Give ",
            Setting("date_order", "dmy"),
            " or ",
            Setting("date_order", "mdy"),
            ".",
        )
    return "dmy"
