"""Settle when a segment's readings began: their step, the end of it that the times mark, and their clock."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from cgan_jax.air.readers import clocks
from cgan_jax.air.readers.containers.files import Unreadable, blaming
from cgan_jax.air.readers.long_table import DAY, HOUR, Log, Segment, State
from cgan_jax.errors import Setting, UserError


class Declared(NamedTuple):
    """What the user says of files. Unless it is `insistent`, it only stands in where a file says nothing."""

    clock: str | None = None
    stamp: str | None = None
    unit: str | None = None
    insistent: bool = True


def steps(cells: np.ndarray) -> Int[np.ndarray, " n"]:
    """The seconds that each reading stands for. Lines without a value, as a logger writes them, do not set it."""
    times = cells["time"].astype(np.int64)
    measured = times[cells["state"] < State.EMPTY]
    step = _usual_gap(measured if len(measured) >= 10 else times)
    if HOUR < step < DAY:  # perhaps an hourly record with many gaps
        step = _usual_gap(times)
    if step == DAY and np.median(np.unique(times, return_counts=True)[1]) == 24:
        raise Unreadable(
            "it has 24 rows for each date, and no known column of hours. Name both, as in ",
            Setting("time_column", "DATE,HOUR"),
            ".",
        )
    if step == DAY:
        raise Unreadable(
            "it holds daily values that are not known to be means, and hourly or finer ones are needed. If they are "
            "means, `assess` and `trend` take them under a heading such as 'PM10 daily mean'."
        )
    if step > HOUR:
        spacing = f"values {step / HOUR:g} hours apart"
        raise Unreadable(
            f"it holds {spacing}, and hourly or finer ones are needed. Export hourly data with the time of day."
        )
    if not (times % HOUR).any():
        return np.full(len(times), HOUR)
    # A logger's step may change. A day whose gaps are nearly all alike has its own.
    distinct = np.unique(measured)
    gaps, days = pd.Series(np.diff(distinct)), distinct[1:] // DAY
    by_day = gaps.groupby(days)
    alike = (gaps / by_day.transform("median")).between(0.9, 1.1).groupby(days).agg(["mean", "size"])
    own = by_day.median()[(alike["mean"] > 0.8) & (alike["size"] >= 20)]
    own = own[~own.between(0.9 * step, 1.1 * step)].map(_whole_hour)
    return own.reindex(times // DAY, fill_value=step).to_numpy(int)


def _usual_gap(times: Int[np.ndarray, " n"]) -> int:
    gaps = np.diff(np.sort(times))
    gaps = gaps[gaps > 0]
    if not len(gaps) or 2 * (gaps == HOUR).sum() > len(gaps):
        return HOUR
    rounded, counts = np.unique((gaps / 10).round(), return_counts=True)
    return _whole_hour(np.median(gaps[(gaps / 10).round() == rounded[counts.argmax()]]))


def _whole_hour(gap: float) -> int:
    return HOUR if 0.9 * HOUR < gap < 1.1 * HOUR else round(gap)


def stamps(segments: list[Segment], segment_steps: list[np.ndarray], declared: Declared, log: Log) -> list[str | None]:
    """Whether each segment's times mark the 'start' or the 'end' of their step; None if nothing tells."""
    found = []
    for segment in segments:
        with blaming(segment.file):
            found.append(_stated_stamp(segment, declared))
    unknown = [at for at, stamp in enumerate(found) if stamp is None]
    opens_late = {at for at in unknown if segments[at].midnights.first == segment_steps[at][0]}
    closes_at_midnight = {at for at in unknown if segments[at].midnights.last == 0}
    if opens_late & closes_at_midnight:
        log.note("The days run from after midnight to midnight, so the times are taken as the end of each hour.")
        for at in opens_late | closes_at_midnight:
            found[at] = "end"
    if {"end", None} <= set(found):
        raise UserError(
            "Some files stamp the end of each hour, and others do not say. If all do, give ",
            Setting("stamp", "end"),
            "; if not, write each as a plain record first, with `inspect`.",
        )
    return found


def _stated_stamp(segment: Segment, declared: Declared) -> str | None:
    """Only the end of a period is ever written 24:00."""
    stated = segment.conventions.stamp or ("end" if segment.midnights.closing > 0.9 else None)
    if segment.midnights.closing and not (stated or declared.stamp):
        raise UserError(
            "it writes midnight both as 00:00 and as 24:00, so its times could mark either end of the hour. Give ",
            Setting("stamp", "start"),
            " or ",
            Setting("stamp", "end"),
            ".",
        )
    if stated and declared.insistent and declared.stamp not in (None, stated):
        raise UserError(
            f"its times mark the {stated} of each hour, so ",
            Setting("stamp", declared.stamp),
            " is wrong. Leave it out.",
        )
    return stated or declared.stamp


def says_its_clock(segment: Segment) -> bool:
    said = segment.conventions
    return bool(said.stated_clock or said.implied_clock or np.isfinite(segment.cells["offset"]).any())


def clock_of(segment: Segment, declared: Declared) -> str | None:
    """Offsets in the stamps outrank what the file states, that the user's word, and that what is only implied."""
    cells, said = segment.cells, segment.conventions
    users = declared.clock and clocks.clock_name(declared.clock)
    stated = said.stated_clock
    if (has_offset := np.isfinite(cells["offset"])).any():
        times, offsets = cells["time"][has_offset], cells["offset"][has_offset]
        utc = clocks.in_utc(times, offsets)
        fitting = (c for c in (users, stated, said.implied_clock) if c and (clocks.shown_on(c, utc) == times).all())
        stated = next(fitting, clocks.LOCAL if np.ptp(offsets) else clocks.fixed_clock(float(offsets[0])))
    if not declared.insistent:
        return stated or said.implied_clock or users
    if stated and users not in (None, stated):
        raise UserError(
            f"its clock is {stated}, not {users}. ",
            Setting("clock"),
            " only declares; ",
            Setting("timezone"),
            " converts.",
        )
    return stated or users or said.implied_clock


def at_dates(segment: Segment, declared: Declared, log: Log) -> np.ndarray:
    """Daily cells with the start of their day. A day is the file's own, and is never moved to another clock."""
    [stamp] = stamps([segment], [np.array([HOUR])], declared._replace(insistent=False), log)
    cells = segment.cells.copy()
    cells["time"] = (cells["time"] - np.timedelta64(12 if stamp == "end" else 0, "h")).astype("M8[D]")
    return cells


def at_starts(cells: np.ndarray, step: Int[np.ndarray, " n"], stamp: str | None, clock: str | None) -> np.ndarray:
    """The cells with the time at which each began. Those that may be told apart only by their offset get one."""
    has_offsets = np.isfinite(cells["offset"]).any()
    cells = cells.copy()
    if has_offsets:
        cells["offset"] = pd.Series(cells["offset"]).ffill().bfill()
    if stamp == "end":
        ends = cells["time"].astype(np.int64)
        if (ends // 60 % 60 == 59).all():
            ends = -(-ends // HOUR) * HOUR
        cells["time"] = ends - step
        if has_offsets and np.ptp(cells["offset"]):
            # An hour that ends as the clocks change began under the old offset, which the stamp before it shows.
            starts = clocks.in_utc(cells["time"], cells["offset"])
            shown = pd.Series(cells["offset"], starts + step.astype("m8[s]")).groupby(level=0).first()
            before = shown.reindex(starts).to_numpy()
            cells["offset"] = np.where(np.isnan(before), cells["offset"], before)
            cells["time"] = clocks.in_utc(starts, -cells["offset"])
    if clock and not has_offsets:
        cells["offset"] = clocks.offsets_on(clock, cells["time"])
    return cells
