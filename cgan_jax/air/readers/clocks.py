"""Clocks: their names, and moving readings from one to another."""

import datetime
import functools
import re
import zoneinfo

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError, listing, suggestion

LOCAL = "local time with daylight saving"
_OFFSET = re.compile(r"(?:utc|gmt|z)? ?(?:([+-]) ?(\d\d?):?([0-5]\d)?)?")
_HOURS = r"(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d)|(?P<fraction>\.\d\d?))?(?![\d/]|[-.]\d)"
_AN_OFFSET = re.compile(rf"(?P<sign> *[+-] *){_HOURS}(?: ?h(?:ours?|rs?)?\b)?(?P<rest>.*)")
_NO_OFFSET = re.compile(r" *- *(?:\d+[-/.]\d+[-/.]\d|\d+[ -]?(?:h|min)[a-z]* (?:mean|av|value|data))")


def clock_in_words(text: str, before: str = "") -> str | None:
    """The clock that some text names after the pattern `before`. None where there is none, or it is in doubt."""
    text = re.sub(r"[\u2010-\u2015\u2212]", "-", " ".join(text.lower().split()))
    # A row of offsets, as 'UTC_OFFSET 8 8', names a clock if all are the same.
    text = re.sub(r"(?:utc|gmt)[ _]?offset[ :=]+(([+-]?)([\d:.]+))(?: \1)*$", lambda m: f"utc{m[2] or '+'}{m[3]}", text)
    for found in re.finditer(rf"{before}(?:(?:utc|gmt)(?![a-z]|.?offset)|([a-z]+/[a-z_]+(?:/[a-z_]+)?))", text):
        if clock := _name(found[1]) if found[1] else _after_utc(text[found.end() :]):
            return clock
    return None


def _after_utc(text: str) -> str | None:
    """A dash before a date or an averaging time is no minus. Between spaces and before words, it is in doubt."""
    if not re.match(r" *[+-] *\d", text) or (text.startswith(" ") and _NO_OFFSET.match(text)):
        return "UTC"
    if not (found := _AN_OFFSET.match(text)) or ("- " in found["sign"] and re.match(r"[ -]*\w", found["rest"])):
        return None
    minutes = 60 * float(found["hours"] + (found["fraction"] or "")) + int(found["minutes"] or 0)
    if minutes > 14 * 60 or minutes % 15:
        return None
    return fixed_clock(-minutes if "-" in found["sign"] else minutes)


def clock_name(text: str) -> str:
    """'UTC', 'UTC+01:00' or a zone such as 'Europe/Madrid'."""
    if (name := _name(text)) is None:
        hint = suggestion(text, _zones().values()) or " Write UTC, UTC+1 or a zone such as Europe/Madrid."
        raise UserError(f"There is no clock {text}.{hint}")
    return name


def is_clock(text: str) -> bool:
    """Whether a file's text names a clock beyond doubt, which an abbreviation such as CET does not."""
    return bool(re.match(r"(?i)utc|gmt|\w+/", text)) and _name(text) is not None


def _name(text: str) -> str | None:
    if found := _OFFSET.fullmatch(text.strip().lower()):
        minutes = 60 * int(found[2] or 0) + int(found[3] or 0)
        if minutes <= 14 * 60:
            return fixed_clock(-minutes if found[1] == "-" else minutes)
    return _zones().get(text.strip().lower())


@functools.cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in zoneinfo.available_timezones()}


def fixed_clock(minutes: float) -> str:
    return str(datetime.timezone(datetime.timedelta(minutes=minutes)))


def _zone(clock: str) -> datetime.tzinfo:
    if clock.startswith("UTC"):
        return datetime.datetime.strptime(clock[3:] or "Z", "%z").tzinfo or datetime.UTC
    return zoneinfo.ZoneInfo(clock)


def offsets_on(clock: str, times: np.ndarray) -> np.ndarray:
    """Minutes east of UTC. The first of two equal times in autumn is summer time; a skipped time has none."""
    index = pd.DatetimeIndex(times.astype("M8[s]"))
    utc = index.tz_localize(_zone(clock), ambiguous=~index.duplicated(), nonexistent="NaT").tz_convert(None)
    return np.asarray((index - utc).total_seconds() / 60)


def in_utc(times: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return times - (60 * offsets.astype(float)).astype(np.int64)


def shown_on(clock: str, utc: np.ndarray) -> np.ndarray:
    """What a clock shows at these instants. All times here are seconds since 1970."""
    shown = pd.DatetimeIndex(utc.astype("M8[s]"), tz="UTC").tz_convert(_zone(clock)).tz_localize(None)
    return shown.to_numpy("M8[s]").astype(np.int64)


def common_clock(clocks: set[str | None]) -> str | None:
    """The one clock of several files. Beside LOCAL, fixed offsets an hour apart are one place's winter and summer."""
    if len(clocks) == 1:
        return next(iter(clocks))
    fixed = [_zone(clock).utcoffset(None) for clock in clocks if clock and clock.startswith("UTC")]
    hour_apart = len(fixed) == 2 and abs(fixed[0] - fixed[1]).seconds == 3600  # type: ignore[operator]
    if LOCAL in clocks and len(fixed) + 1 == len(clocks) and (hour_apart or len(fixed) == 1):
        return LOCAL
    raise UserError(
        f"The files are on different clocks ({listing(sorted(clock or 'unknown' for clock in clocks))}). "
        "Declare an unknown one with `clock`, and bring them to one with `timezone`."
    )
