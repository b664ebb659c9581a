"""The parts of one quantity at one station to its channel."""

import dataclasses

import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.data.calendar import period
from cgan_jax.data.channel import Channel, Origin, whole_days
from cgan_jax.data.names import POLLUTANTS
from cgan_jax.data.readers.cleaning.hours import Treatment, clean
from cgan_jax.data.readers.cleaning.timing import Declared
from cgan_jax.data.readers.containers.sources import Opened
from cgan_jax.data.readers.inventory import Inventory, Station
from cgan_jax.data.readers.parts import Log, Part, explain
from cgan_jax.errors import Setting, UserError

MAX_YEARS = 100


class NoHours(UserError):
    """A channel has rows, and no valid hour in the period."""


def treatment_of(options: DataConfig, insistent: bool = True) -> Treatment:
    declared = Declared(options.clock, options.stamp, options.unit, insistent)
    return Treatment(declared, options.timezone, period(options.start, options.end))


def make_channel(
    opened: Opened, inventory: Inventory, station: Station | None, parts: list[Part], treatment: Treatment
) -> Channel:
    options, log, pollutant = opened.options, Log(), parts[0].quantity
    hours = clean(parts, treatment._replace(is_amount=pollutant in POLLUTANTS), log)
    inventory.taken_files.update(part.file for part in parts)
    inventory.used_files.update(hours.files)
    if hours.values.empty:
        first, last = options.start, options.end
        span = f" from {first or 'the start'} to {last or 'the end'}" if first or last else ""
        raise NoHours(f"There is no valid hour of {pollutant}{span}. Check the files and the reading flags.")
    check_span(hours.values, "The record", ", or give ", Setting("start"), " and ", Setting("end"))
    label = station.label if station else options.station if inventory.request.stations else None
    if label and not station:
        log.note(f"No column names a station, so all values are taken to be of {label}.")
    values = whole_days(hours.values)
    origin = Origin(
        layout=", ".join(sorted({part.layout for part in parts})),
        stamp=hours.stamp,
        days=min(hours.days, len(values) // 24),
        stations=inventory.labels,
        pollutants=inventory.offered,
        dropped=dict(inventory.log.dropped + log.dropped),
        notes=[*log.notes, *inventory.log.notes],
        station_name=station.name if station else None,
        roles=explain(parts),
    )
    if opened.synthetic:
        label, origin = None, dataclasses.replace(origin, stamp="start", stations=[], synthetic=True)
    return Channel(values, values.notna(), pollutant, label, hours.unit, hours.clock, origin)


def check_span(hours: pd.Series | pd.DataFrame, what: str, *other_way: str | Setting) -> None:
    first, last = hours.index.min(), hours.index.max()
    if last.year - first.year >= MAX_YEARS:
        raise UserError(
            f"{what} runs from {first.date()} to {last.date()}, past the limit of {MAX_YEARS} years. "
            "Mend a mistyped date",
            *other_way,
            ".",
        )
