"""Columns of dates and times, however spelt, to seconds since 1970 on the clock in which they are written."""

import calendar
import contextlib
import datetime
import functools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cgan_jax.air.readers.cells import Batch, Cells, combinations
from cgan_jax.air.readers.long_table import DAY, HOUR
from cgan_jax.air.readers.vocabulary import OFFSETS, Layout
from cgan_jax.errors import UserError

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
_NUMERIC_DATE = re.compile(r"\D*(\d{1,4})[-/. 年]+(\d{1,2})[-/. 月]+(\d{1,4})[.日]?|(\d{4})(\d\d)(\d\d)(?:\.0)?")
_MONTHS = {
    name: number
    for number, name in enumerate(
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"], 1
    )
}
_IDLE_DATE = re.compile(r"^1899-12-3[01][ Tt]")  # before a bare time, in a spreadsheet
_RANGE = re.compile(r"(\d\d?):\d\d *[-–] *(\d\d?):\d\d")
# Other spellings of a stamp, and how to write each as a date and a time.
_RESPELLINGS = {
    re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)[t _]?([0-2]\d)(\d\d)?(\d\d)?(?:\.0)?(z?)"): "{} {}:{:0>2}:{:0>2}{}",
    re.compile(r"(\d{4}[-/]\d\d[-/]\d\d)[ t:-](\d\d?)"): "{} {}:00",
    re.compile(r"(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? +(\d+[-/.]\w+[-/.]\d+)"): "{1} {0}",
}
_EXCEL_EPOCH = -25569 * DAY
# Times as one number: its range, its unit in seconds, what it counts from, and its offset from UTC.
_COUNTS = (1e4, 1e5, DAY, _EXCEL_EPOCH, math.nan), (1e8, 5e9, 1, 0, 0), (1e11, 5e12, 1e-3, 0, 0)
_SAMPLE = 200  # stamps, from which a column's way of writing is told


class Times(NamedTuple):
    """The distinct stamps of some rows."""

    codes: np.ndarray  # each row's place among them
    seconds: np.ndarray  # NaN where one cannot be read
    offset: np.ndarray  # minutes east of UTC; NaN where none is written
    closing: np.ndarray  # a midnight that ends its day, such as 24:00
    are_dates: bool  # none has a time of day, not even 00:00


def has_time_of_day(texts: Iterable[str]) -> bool:
    """Whether any of these stamps is not at midnight, on a real date."""
    stamps = (re.sub(r"(?i)[ T]0?0:00(:00(\.0+)?)?$| 12:00(:00)? ?am$", "", text.strip()) for text in texts)
    return any(
        re.search(r"(?i)[1-9]\d?:\d\d|:[1-5]\d:|\d ?[ap]m", text) for text in stamps if not _IDLE_DATE.match(text)
    )


def read_times(batch: Batch, columns: Mapping[int, str], layout: Layout, order: str | None) -> Times:
    """From one column; a date and a time; or a year, a month, a day, and perhaps an hour and a minute.

    Args:
        batch: The rows.
        columns: Those of the time, with their headings.
        layout: The network's.
        order: The user's order of day and month.
    """
    first, *others = columns
    if not others and pa.types.is_timestamp(batch.table.column(first).type):
        codes, stamps = pd.factorize(batch.table.column(first).to_pandas(), use_na_sentinel=False)
        written = stamps.tz_localize(None)
        offset = (written - stamps.tz_convert(None)).total_seconds() / 60 if stamps.tz else np.full(len(stamps), np.nan)
        days, seconds = np.divmod((written - pd.Timestamp("1970-01-01")).total_seconds().to_numpy(), DAY)
        return _tidied(codes, days, seconds, np.array(offset))
    cells = [batch.cells(column) for column in columns]
    if len(cells) == 2 and cells[0].map(bool).mean() < 0.5:  # the date is on each day's first row alone
        cells[0] = cells[0].filled_down()
    cells = [each._replace(texts=[text.lower().strip("'") for text in each.texts]) for each in cells]
    if re.search(r"(?i)\byymmdd\b", columns[first]):  # six digits are a date only where the heading gives their order
        texts = [f"{_year(int(t) // 10_000)}{t[-4:]:0>4}" if t.isdecimal() else t for t in cells[0].texts]
        cells[0] = cells[0]._replace(texts=texts)
    if not others and (counted := _counted(cells[0])):
        return counted
    codes, stamps = combinations(cells, len(batch.lines))
    dates, times = _parted(stamps, layout.first_month)
    days = _days(set(dates), order, layout.date_order)
    seconds, offset = np.array(list(map(_time_of_day, _without_ranges(times)))).T
    found = _tidied(codes, np.array([days.get(date, np.nan) for date in dates]), seconds, offset)
    return found._replace(are_dates=not any(times))


def _counted(cells: Cells) -> Times | None:
    """Unix time, or a spreadsheet's count of days."""
    sample = _sample(cells.texts)
    if _respelling(sample):
        return None
    for low, high, unit, epoch, offset in _COUNTS:
        if 2 * sum(low <= _as_number(text) <= high for text in sample) > len(sample):
            numbers = np.array([_as_number(text) for text in cells.texts])
            step = 60 if unit == DAY else 1  # a count of days has too few digits for seconds
            seconds = np.where((low <= numbers) & (numbers <= high), step * (numbers * unit / step).round(), np.nan)
            return _tidied(cells.codes, *np.divmod(epoch + seconds, DAY), np.full(len(seconds), offset))
    return None


def _sample(texts: Sequence[str]) -> list[str]:
    return [text for text in texts[:: max(1, len(texts) // _SAMPLE)] if text]


def _respelling(sample: list[str]) -> re.Pattern[str] | None:
    fits = (each for each in _RESPELLINGS if sum(bool(each.fullmatch(text)) for text in sample) > 0.8 * len(sample))
    return next(fits, None)


def _parted(stamps: list[tuple[str, ...]], first_month: int) -> tuple[list[str], list[str]]:
    """The date and the time of day of each, as text."""
    if len(stamps[0]) == 1:
        texts = [text for (text,) in stamps]
        if pattern := _respelling(_sample(texts)):
            found = zip(map(pattern.fullmatch, texts), texts, strict=True)
            texts = [_RESPELLINGS[pattern].format(*match.groups("")) if match else text for match, text in found]
        parts = [_TIME_STARTS.split(text, 1) for text in texts]
        return [each[0] for each in parts], ["".join(each[1:]) for each in parts]
    if len(stamps[0]) == 2:
        return [_date_alone(date) for date, _ in stamps], _times_of_day([time for _, time in stamps])
    dates = [_from_parts(*stamp[:3], first_month) for stamp in stamps]
    if len(stamps[0]) > 4:
        return dates, [f"{_whole(stamp[3])}:{_whole(stamp[4]):0>2}" for stamp in stamps]
    return dates, _times_of_day([stamp[3] for stamp in stamps]) if stamps[0][3:] else [""] * len(stamps)


@functools.lru_cache(maxsize=2**10)
def _date_alone(text: str) -> str:
    return _TIME_STARTS.split(text, 1)[0]


@functools.lru_cache(maxsize=2**10)
def _from_parts(year: str, month: str, day: str, first_month: int) -> str:
    """A fiscal year starts with `first_month`, and its earlier months are of the next calendar year."""
    year, month, day = map(_whole, (year, month, day))
    if year.isdecimal():
        year = str(_year(int(year)) + (month.isdecimal() and int(month) < first_month))
    return f"{year}-{month}-{day}"


def _whole(text: str) -> str:
    """Also as a spreadsheet may write it: 4.0, or 2,019."""
    return re.sub(r"[.,]0+$(?<!\d{3})|[.,\s]", "", text)


def _year(year: int) -> int:
    """Two digits are of 1969 to 2068, as in POSIX."""
    return year if year > 99 else year + (1900 if year > 68 else 2000)


def _as_number(text: str) -> float:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _times_of_day(times: list[str]) -> list[str]:
    """In a column of their own they may be bare hours, ranges such as 0-1, 0130, or fractions of a day."""
    codes, distinct = pd.factorize(np.array(times, object))
    texts = [re.sub(r"^(\d\d?) ?[-–] ?\d\d?$", r"\1", text) or "?" for text in distinct]
    if 2 * sum(bool(_IDLE_DATE.match(text)) for text in texts) > len(texts):
        texts = [_IDLE_DATE.sub("", text) for text in texts]
    texts = [re.sub(r"^(1900-01-01|01/01/1900|1899-12-31)( 00:00(:00)?)?$", "24:00", text) for text in texts]  # Excel's
    numbers = np.array([_as_number(text.removesuffix("h")) for text in texts])
    known = numbers[codes][np.isfinite(numbers[codes])]
    if 2 * len(known) > len(codes):
        if np.quantile(known, 0.9) > 24:
            minutes = numbers // 100 * 60 + numbers % 100
        else:
            minutes = numbers * (1440 if known.max() <= 1 and (known % 1).any() else 60)
        texts = [f"{minute // 60:02.0f}:{minute % 60:02.0f}" for minute in minutes.round()]
    return [texts[code] for code in codes.tolist()]


def _without_ranges(times: list[str]) -> list[str]:
    """13:00-14:00 is a range if nearly all are as short. Otherwise the ending is an offset from UTC."""
    sample = _sample(list(dict.fromkeys(times)))
    lengths = [(int(found[2]) - int(found[1])) % 24 for found in map(_RANGE.fullmatch, sample) if found]
    if sum(length <= 1 for length in lengths) > 0.9 * len(sample):
        return [re.split(" *[-–]", time)[0] for time in times]
    return times


@functools.lru_cache(maxsize=2**12)
def _time_of_day(text: str) -> tuple[float, float]:
    """Seconds since midnight, and minutes east of UTC."""
    start, _, last_word = text.rpartition(" ")
    if not (found := _TIME.fullmatch(start + OFFSETS[last_word] if last_word in OFFSETS else text or "0")):
        return math.nan, math.nan
    parts = "hour", "minute", "second", "east", "extra"
    hour, minute, second, east, extra = (_as_number(found[part] or "0") for part in parts)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    seconds = HOUR * hour + 60 * minute + second
    if seconds > DAY + 60 or east > 14:
        return math.nan, math.nan
    offset = (60 * east + extra) * (-1 if found["sign"] == "-" else 1)
    return seconds, offset if found["sign"] or found["utc"] else math.nan


def _tidied(codes: np.ndarray, days: np.ndarray, written: np.ndarray, offset: np.ndarray) -> Times:
    """Undo what spreadsheets do to times of day: their drift to 00:59:59, and 24:00 shown as 23:59 or 00:00."""
    seconds, closing, known = written.round(), written == DAY, np.isfinite(written)
    near_an_hour, near_a_minute = (seconds + 60) % HOUR <= 120, (seconds + 2) % 60 <= 4
    if near_an_hour.sum() > 0.9 * known.sum() and (seconds % HOUR == 0).any():
        last_minute = (written == DAY - 60) | (written == DAY - 1)
        if (last_minute | ~known | ((written > 0) & (written % HOUR == 0))).all():
            closing |= last_minute
        seconds = np.where(near_an_hour, (seconds / HOUR).round() * HOUR, seconds)
    elif near_a_minute.sum() > 0.9 * known.sum() and (seconds % 60 == 0).mean() > 0.2:
        seconds = (seconds / 60).round() * 60
    midnight = (seconds == 0) & np.isfinite(days)
    follows_its_evening = midnight[1:] & (days[1:] == days[:-1]) & (seconds[:-1] >= DAY - HOUR)
    if follows_its_evening.sum() > 0.5 * midnight.sum():
        closing, seconds = closing | midnight, np.where(midnight, DAY, seconds)
    return Times(codes, DAY * days + seconds, offset.astype(np.float32), closing, are_dates=False)


def _days(texts: Iterable[str], declared: str | None, usual: str | None) -> dict[str, float]:
    """The days since 1970, of those that are dates."""
    days: dict[str, float] = {}
    year_first: dict[str, tuple] = {}
    year_last: dict[str, tuple] = {}
    named = {}
    for text in sorted(texts):
        numbers = re.findall(r"\d+", text)
        if found := _NUMERIC_DATE.fullmatch(text):
            parts = tuple(filter(None, found.groups()))
            (year_first if len(parts[0]) == 4 else year_last)[text] = tuple(map(int, parts))
        elif re.fullmatch(r"\d{5}", text):
            days[text] = int(text) + _EXCEL_EPOCH / DAY
        elif len(numbers) == 2 and (
            months := [_MONTHS[w] for w in re.findall(r"(?<![a-z])[a-z]{3}", text) if w in _MONTHS]
        ):
            day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
            named[text] = _year(int(year)), months[0], int(day)
    order = _date_order(year_last, year_first, declared, usual)
    for text, (a, b, last) in year_last.items():
        named[text] = (_year(last), b, a) if order == "dmy" else (_year(last), a, b)
    for text, date in (year_first | named).items():
        with contextlib.suppress(ValueError, OverflowError):
            if 1000 < date[0] < 9000:  # the others stand for no date
                days[text] = calendar.timegm(datetime.date(*date).timetuple()) / DAY
    return days


def _date_order(year_last: dict, year_first: dict, declared: str | None, usual: str | None) -> str:
    """Day or month first, decided over the whole column."""
    day_first = next((text for text, (a, b, _) in year_last.items() if b <= 12 < a <= 31), None)
    month_first = next((text for text, (a, b, _) in year_last.items() if a <= 12 < b <= 31), None)
    either = next((text for text, (a, b, _) in year_last.items() if a != b and max(a, b) <= 12), None)
    proof, proved = day_first or month_first, "dmy" if day_first else "mdy" if month_first else None
    years, firsts = {parts[2] for parts in year_last.values()}, {parts[0] for parts in year_last.values()}
    if day_first and month_first:
        raise UserError(f"it has day-first and month-first dates ({day_first}, {month_first}). Use one order.")
    if proved and declared not in (None, proved):
        raise UserError(f"`date_order={declared!r}` contradicts its date {proof}. Leave it out.")
    if proved and not either and len(year_first) > 1 and all(day <= 12 for _, _, day in year_first.values()):
        raise UserError(
            f"only its dates up to the 12th were converted, as by a spreadsheet that swaps day and month "
            f"({next(iter(year_first))} beside {proof}). Use the file as it was downloaded."
        )
    if years and max(years) <= 31 and len(years) > max(len(firsts), 12):
        raise UserError(f"its dates, such as {min(year_last)}, seem to start with the year. Write it in four digits.")
    if either and not (proved or declared or usual):
        raise UserError(
            f"its date {either} could be day or month first. Give `date_order='dmy'` or `date_order='mdy'`."
        )
    return proved or declared or usual or "dmy"
