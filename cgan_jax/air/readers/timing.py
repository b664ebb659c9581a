"""Settle when a segment's values began: the end of their step that the times mark, and their clock."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.readers import clocks
from cgan_jax.air.readers.files import blamed
from cgan_jax.air.readers.long_table import DAY, HOUR, Log, Segment, Values
from cgan_jax.errors import UserError


class Declared(NamedTuple):
    """What the user says of files. Unless it is `insistent`, it only stands in where a file says nothing."""

    clock: str | None = None
    stamp: str | None = None
    unit: str | None = None
    insistent: bool = True


def stamps(segments: Sequence[Segment], declared: Declared, log: Log) -> list[str | None]:
    """Whether each segment's times mark the 'start' or the 'end' of their step; None if nothing tells."""
    found = [_stated_stamp(segment, declared) for segment in segments]
    # With an offset, days from 01:00 to 00:00 may as well be whole days of another clock.
    unknown = [at for at, each in enumerate(segments) if not (found[at] or np.nan_to_num(each.values.offset).any())]
    opens_late = {at for at in unknown if segments[at].timing.first == min(segments[at].values.step[0], HOUR)}
    closes_at_midnight = {at for at in unknown if segments[at].timing.last == 0}
    if opens_late & closes_at_midnight:
        log.notes.append(
            "The days run from after midnight to midnight, so the times are taken as the end of each hour."
        )
        found = ["end" if at in opens_late | closes_at_midnight else stamp for at, stamp in enumerate(found)]
    if {"end", None} <= set(found):
        raise UserError(
            "Some files stamp the end of each hour, and others do not say. If all do, give `stamp='end'`; if not, "
            "write each as a plain record first, with `inspect`."
        )
    return found


def _stated_stamp(segment: Segment, declared: Declared) -> str | None:
    """Only the end of a period is ever written 24:00."""
    stated = segment.timing.stamp or ("end" if segment.timing.closing > 0.9 else None)
    if segment.timing.closing and not (stated or declared.stamp):
        problem = "it writes midnight both as 00:00 and as 24:00, so its times could mark either end of the hour."
        raise blamed(segment.table.file, UserError(f"{problem} Give `stamp='start'` or `stamp='end'`."))
    if stated and declared.insistent and declared.stamp not in (None, stated):
        problem = f"its times mark the {stated} of each hour, so `stamp={declared.stamp!r}` is wrong."
        raise blamed(segment.table.file, UserError(f"{problem} Leave it out."))
    return stated or declared.stamp


def says_its_clock(segment: Segment) -> bool:
    return bool(segment.timing.stated_clock or segment.timing.implied_clock or np.isfinite(segment.values.offset).any())


def clock_of(segment: Segment, declared: Declared, log: Log) -> str | None:
    """Offsets in the stamps outrank what the file states, that the user's word, and that what is only implied."""
    stated, implied, *_ = segment.timing
    users = declared.clock and clocks.clock_name(declared.clock)
    if (has_offset := np.isfinite(segment.values.offset)).any():
        times, offsets = segment.values.time[has_offset], segment.values.offset[has_offset]
        utc = clocks.in_utc(times, offsets)
        fitting = (each for each in (users, stated, implied) if each and (clocks.shown_on(each, utc) == times).all())
        stated = next(fitting, clocks.LOCAL if np.ptp(offsets) else clocks.fixed_clock(float(offsets[0])))
    if not declared.insistent:
        return stated or implied or users
    if stated and users not in (None, stated):
        problem = f"its clock is {stated}, not {users}. `clock` only declares; `timezone` converts."
        raise blamed(segment.table.file, UserError(problem))
    if implied and users not in (None, implied):
        log.notes.append(f"A title or the network suggests the clock {implied}, and {users} is taken in its place.")
    return stated or users or implied


def at_dates(segment: Segment, declared: Declared, log: Log) -> Values:
    """Daily values at the start of their day. A day is the file's own, and is never moved to another clock."""
    [stamp] = stamps([segment], declared._replace(insistent=False), log)
    return segment.values._replace(time=(segment.values.time - (DAY // 2 if stamp == "end" else 0)) // DAY * DAY)


def at_starts(values: Values, stamp: str | None, clock: str | None, converts: bool) -> Values:
    """The values at the time at which each began. They get offsets if they are to be converted, or if times repeat."""
    time, offset = values.time, values.offset
    if has_offsets := np.isfinite(offset).any():
        offset = pd.Series(offset).ffill().bfill().to_numpy()
    if stamp == "end":
        time = (-(-time // HOUR) * HOUR if (time // 60 % 60 == 59).all() else time) - values.step
        if has_offsets and np.ptp(offset):
            # An hour that ends as the clocks change began under the old offset, which the stamp before it shows.
            starts = clocks.in_utc(time, offset)
            before = pd.Series(offset, starts + values.step).groupby(level=0).first().reindex(starts).to_numpy()
            offset = np.where(np.isnan(before), offset, before)
            time = clocks.in_utc(starts, -offset)
    if clock and not has_offsets and (converts or (np.diff(time) <= 0).any()):
        offset = clocks.offsets_on(clock, time)
    return values._replace(time=time, offset=offset)


def converted(values: Values, clock: str, log: Log) -> Values:
    exists = np.isfinite(values.offset)
    log.drop("times that the clock skips", (~exists & values.measured).sum())
    values = values.take(exists)
    utc = clocks.in_utc(values.time, values.offset)
    shown = clocks.shown_on(clock, utc)
    return values._replace(time=shown, offset=(shown - utc) / 60)
