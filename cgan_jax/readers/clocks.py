"""Clocks: their names, and moving readings from one to another."""

import datetime
import functools
import re
import zoneinfo

import pandas as pd

from cgan_jax.errors import UserError, listing, suggestion

LOCAL = "local time with daylight saving"


def clock_name(text: str) -> str:
    """'UTC', 'UTC+01:00' or a zone such as 'Europe/Madrid'."""
    if found := re.fullmatch(r"(?:utc|gmt|z)? ?(?:([+-])(\d\d?):?([0-5]\d)?)?", text.strip().lower()):
        minutes = 60 * int(found[2] or 0) + int(found[3] or 0)
        if minutes <= 14 * 60:
            return fixed_clock(-minutes if found[1] == "-" else minutes)
    if (zone := _zones().get(text.strip().lower())) is None:
        hint = suggestion(text, _zones().values()) or " Write UTC, UTC+1 or a zone such as Europe/Madrid."
        raise UserError(f"There is no clock {text}.{hint}")
    return zone


@functools.cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in zoneinfo.available_timezones()}


def fixed_clock(minutes: float) -> str:
    return str(datetime.timezone(datetime.timedelta(minutes=minutes)))


def _zone(clock: str) -> datetime.tzinfo:
    if clock.startswith("UTC"):
        return datetime.datetime.strptime(clock[3:] or "Z", "%z").tzinfo or datetime.UTC
    return zoneinfo.ZoneInfo(clock)


def offsets_on(clock: str, times: pd.Series) -> pd.Series:
    """Minutes east of UTC. The first of two equal times in autumn is summer time; a skipped time has none."""
    local = times.dt.tz_localize(_zone(clock), ambiguous=~times.duplicated().to_numpy(), nonexistent="NaT")
    return (times - local.dt.tz_convert(None)).dt.total_seconds() / 60


def instants(readings: pd.DataFrame) -> pd.Series:
    return readings["time"] - pd.to_timedelta(readings["offset"], "min")


def moved_to(clock: str, readings: pd.DataFrame) -> pd.DataFrame:
    utc = instants(readings)
    times = utc.dt.tz_localize("UTC").dt.tz_convert(_zone(clock)).dt.tz_localize(None)
    return readings.assign(time=times, offset=(times - utc).dt.total_seconds() / 60)


def common_clock(clocks: set[str | None]) -> str | None:
    """The one clock of several files. Two fixed offsets an hour apart are one place's winter and summer."""
    fixed = [_zone(clock).utcoffset(None) for clock in clocks if clock and clock.startswith("UTC")]
    hour_apart = len(fixed) == 2 and abs(fixed[0] - fixed[1]).seconds == 3600  # type: ignore[operator]
    if len(clocks) == 1:
        return next(iter(clocks))
    if len(fixed) + (LOCAL in clocks) == len(clocks) and LOCAL in clocks and (hour_apart or len(fixed) == 1):
        return LOCAL
    raise UserError(
        f"The files are on different clocks ({listing(sorted(clock or 'unknown' for clock in clocks))}). "
        "Declare an unknown one with --clock, and bring them to one with --timezone."
    )
