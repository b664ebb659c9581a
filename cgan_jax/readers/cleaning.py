"""The one path from any network's channels to hourly values."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.readers import clocks, faults
from cgan_jax.readers.channel import Channel, Log
from cgan_jax.readers.files import Unreadable
from cgan_jax.records.names import POLLUTANTS, pretty_unit, unit_name
from cgan_jax.records.summary import STUCK

HOUR = pd.Timedelta(hours=1)
MAX_CONFLICTS = 0.1  # above this share, the files are probably two different series


class Readings(NamedTuple):
    """A channel's valid values, each stamped with the start of its period."""

    rows: pd.DataFrame  # `time`, `offset`, `step`, `value`
    layout: str
    units: set[str | None]
    clock: str | None
    stamp: str | None
    dates: np.ndarray  # every date that has a row, valid or not


def valid_readings(channel: Channel, options: DataConfig, log: Log) -> Readings:
    cells = channel.cells
    damaged = cells["time"].isna() | (cells["unreadable"] & cells["valid"])
    places = cells["file"][damaged & (cells["value"].notna() | cells["unreadable"])].items()
    log.name("unreadable times or values", list(dict.fromkeys(f"{file} line {line}" for line, file in places)))
    cells = cells[cells["time"].notna()]

    step, stamp = _step(cells["time"]), _stamp(channel, options.stamp)
    rows, clock = _on_clock(cells, channel.clock, options.clock)
    if stamp == "end":
        rows = _to_starts(rows, step)
    if rows["offset"].isna().all() and clock:
        rows = rows.assign(offset=clocks.offsets_on(clock, rows["time"]))

    dates = np.unique(rows["time"].to_numpy("datetime64[D]"))
    log.drop("values flagged invalid", (~rows["valid"]).sum())
    rows = rows[rows["valid"]]
    log.drop("empty values", (rows["value"].isna() & ~rows["unreadable"]).sum())
    rows = rows[rows["value"].notna()]

    declared = unit_name(options.unit or "")
    units = {unit or None for unit in rows["unit"].unique()}
    if declared and (stated := units - {None, declared}):
        raise UserError(
            f"it gives the unit {listing(stated)}, not {declared}. --unit declares a unit and never converts."
        )
    units = {declared} if declared else units - {None} or units
    return Readings(rows[["time", "offset", "value"]].assign(step=step), channel.layout, units, clock, stamp, dates)


def _step(times: pd.Series) -> pd.Timedelta:
    gaps = times.drop_duplicates().sort_values().diff().dropna().dt.round("10s")
    step = gaps.mode().min() if len(gaps) else HOUR
    if step > 1.1 * HOUR:
        spacing = "daily values" if step == 24 * HOUR else f"values {step / HOUR:g} hours apart"
        raise Unreadable(
            f"it holds {spacing}, and hourly or finer ones are needed. Export hourly data with the time of day."
        )
    return HOUR if step > 0.9 * HOUR else max(step, pd.Timedelta(seconds=1))


def _stamp(channel: Channel, declared: str | None) -> str | None:
    """Only the end of a period is ever written 24:00."""
    times = channel.cells["time"]
    closing = channel.cells["closing"][times == times.dt.normalize()]
    stated = channel.stamp or ("end" if closing.mean() > 0.9 else None)
    if closing.any() and not (stated or declared):
        raise UserError(
            f"it writes midnight both as 00:00 and as 24:00 (line {closing.idxmax()}), so its times could mark either "
            "end of the hour. Give --stamp=start or --stamp=end."
        )
    if stated and declared not in (None, stated):
        raise UserError(
            f"its times mark the {stated} of each hour, so --stamp={declared} is wrong. Leave the flag out."
        )
    return stated or declared


def _on_clock(cells: pd.DataFrame, stated: str | None, declared: str | None) -> tuple[pd.DataFrame, str | None]:
    """Offsets in the stamps outrank what is usual for the network."""
    declared = declared and clocks.clock_name(declared)
    if len(offsets := cells["offset"].dropna().unique()):
        cells = cells.assign(offset=cells["offset"].ffill().bfill())
        fitting = [c for c in (declared, stated) if c and clocks.moved_to(c, cells)["time"].eq(cells["time"]).all()]
        stated = next(iter(fitting), clocks.fixed_clock(offsets[0]) if len(offsets) == 1 else clocks.LOCAL)
    if stated and declared not in (None, stated):
        raise UserError(f"its clock is {stated}, not {declared}. --clock only declares; --timezone converts.")
    return cells, stated or declared


def _to_starts(rows: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    ends = rows["time"].dt.ceil(step) if rows["time"].dt.minute.eq(59).all() else rows["time"]
    rows = rows.assign(time=ends - step)
    if rows["offset"].nunique() < 2:
        return rows
    # An hour that ends as the clocks change began under the old offset, which the stamp before it shows.
    starts = clocks.instants(rows)
    shown = pd.Series(rows["offset"].to_numpy(), starts + step).groupby(level=0).first()
    offset = starts.map(shown).fillna(rows["offset"])
    return rows.assign(time=starts + pd.to_timedelta(offset, "min"), offset=offset)


def one_unit(parts: list[Readings]) -> str | None:
    units = set().union(*(part.units for part in parts))
    if len(units) > 1:
        way_out = (
            "Declare the missing one with --unit" if None in units else "Convert them to one, or give only one's files"
        )
        raise UserError(f"The values are in mixed units ({listing(sorted(map(pretty_unit, units)))}). {way_out}.")
    return next(iter(units), None)


def hourly_values(
    parts: list[Readings], pollutant: str, timezone: str | None, log: Log
) -> tuple[pd.Series, str | None]:
    """One value an hour, and the clock of those hours."""
    if {"end", None} <= {part.stamp for part in parts}:
        raise UserError(
            "Some files stamp the end of each hour, and others do not say. If all do, give --stamp=end; "
            "if not, write each as a plain record first with `inspect --out`."
        )
    rows = pd.concat([part.rows for part in parts], ignore_index=True)
    if not timezone:
        clock = clocks.common_clock({part.clock for part in parts})
    elif any(part.clock is None for part in parts):
        raise UserError(
            "--timezone converts, and this file's own clock is unknown. Declare it first, as in --clock=UTC."
        )
    else:
        clock = clocks.clock_name(timezone)
        log.drop("times that the clock skips", rows["offset"].isna().sum())
        rows = clocks.moved_to(clock, rows.dropna(subset="offset"))

    codes = faults.codes(rows["value"].to_numpy(), pollutant in POLLUTANTS)
    log.drop(
        f"codes for missing values ({listing([f'{v:g}' for v in sorted(set(rows['value'][codes]))], 5)})", codes.sum()
    )
    rows = _without_second_autumn_hour(rows[~codes], log)

    if (off_the_hour := (rows["step"] == HOUR) & rows["time"].dt.minute.between(1, 58)).any():
        log.notes.append(
            f"{off_the_hour.sum():,} hours start off the hour, and count for the hour in which they start."
        )
    rows = rows.assign(time=rows["time"].mask(rows["step"] == HOUR, rows["time"].dt.floor("h")))
    rows = _without_repeats(rows, ["time", "step"], log)
    hours = rows.groupby([rows["time"].dt.floor("h"), "step"])["value"].agg(["mean", "size"]).reset_index()
    covered = hours["size"] * hours["step"] >= 0.75 * HOUR
    log.drop("hours with under three quarters of their values", (~covered).sum())
    hours = _without_repeats(hours[covered].rename(columns={"mean": "value"}), ["time"], log)
    return _without_stuck_runs(hours.set_index("time")["value"].sort_index(), pollutant, log), clock


def _without_stuck_runs(hours: pd.Series, pollutant: str, log: Log) -> pd.Series:
    runs = [hours.iloc[run.start : run.start + run.length] for run in faults.stuck_runs(hours.to_numpy())]
    runs = [run for run in runs if pollutant in POLLUTANTS or run.iloc[0] > 0]
    for run in runs:
        log.drop(STUCK, len(run))
        first, last = run.index[0], run.index[-1]
        log.notes.append(f"Left out, {len(run):,} {STUCK}: {run.iloc[0]:g} from {first:%F %H:%M} to {last:%F %H:%M}")
        hours = hours.drop(run.index)
    return hours


def _without_second_autumn_hour(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """A day has 24 hours, so the hour that repeats when the clocks go back keeps its first values."""
    twice = rows[rows.duplicated("time", keep=False)]
    time = twice["time"].dt
    # Without offsets it is known by its shape: a single repeated hour early on a Sunday in spring or autumn.
    alone = time.hour.groupby(time.normalize()).transform("nunique") == 1
    likely = (
        twice["offset"].isna() & alone & (time.day_of_week == 6) & (time.hour <= 3) & time.month.isin([3, 4, 9, 10, 11])
    )
    later = (twice["offset"] < twice.groupby("time")["offset"].transform("max")) | (likely & twice.duplicated("time"))
    log.drop("repeated hours at a clock change", later.sum())
    return rows.drop(twice.index[later])


def _without_repeats(rows: pd.DataFrame, keys: list[str], log: Log) -> pd.DataFrame:
    distinct = rows.drop_duplicates([*keys, "value"])
    log.drop("exact duplicates", len(rows) - len(distinct))
    conflicts = distinct.duplicated(keys, keep=False)
    times = [str(time) for time in distinct["time"][conflicts].drop_duplicates().sort_values()]
    if len(times) > max(24, MAX_CONFLICTS * len(distinct)):
        raise UserError(
            f"{len(times):,} times have conflicting values, the first {times[0]}. "
            "The files seem to mix stations, instruments or versions: give only one."
        )
    log.name("times with conflicting values", times)
    return distinct[~conflicts]
