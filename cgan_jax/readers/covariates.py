"""Weather and other covariates, from a record's own files or from another, on the record's clock."""

import dataclasses
import re

import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.readers import choosing, clocks
from cgan_jax.readers.cleaning.hours import Treatment, clean
from cgan_jax.readers.cleaning.making import check_span
from cgan_jax.readers.cleaning.timing import Declared, says_its_clock
from cgan_jax.readers.containers.sources import Source, open_source
from cgan_jax.readers.inventory import Inventory, Station, in_order
from cgan_jax.readers.parts import DEGREES, Log, Part
from cgan_jax.readers.request import Request
from cgan_jax.readers.scanning import scan
from cgan_jax.readers.vocabulary import says
from cgan_jax.records.covariates import Covariates
from cgan_jax.records.names import POLLUTANTS, plain, pretty_unit
from cgan_jax.records.record import Record, whole_days
from cgan_jax.records.summary import HARMLESS


def read_covariates(source: Source, like: Covariates, record: Record, options: DataConfig) -> Covariates:
    """The covariates of a training from another file or DataFrame, as for other dates or a scenario.

    Args:
        source: Where they are.
        like: Those of the training, which give the columns and their units.
        record: The training's record, whose clock they are brought to.
        options: The training's. Its conditions on rows hold where the file has their columns.
    """
    names = tuple(like.values.columns)
    inventory = scan_file(source, names, options)
    choosing.check_filters(inventory, must_apply=False)
    lacking = [name for name in names if name not in inventory.having]
    if lacking and len(lacking) < len(names):
        raise UserError(
            Setting("covariate_file"),
            f" lacks {listing(lacking)}. Give it every covariate of the training, also those that do not change.",
        )
    found = from_file(file_parts(inventory, names, record.station), inventory.log, record, options)
    notes = list(found.notes)
    for name in names:
        before, now = like.units[name], found.units[name]
        if before and now and _unit_key(before) != _unit_key(now):
            raise UserError(
                f"{name} is in {pretty_unit(now)} here, and was in {pretty_unit(before)} in training. Convert it."
            )
        if bool(before) != bool(now):
            notes.append(
                f"Only one of the two files gives the unit of {name}; both are taken to be in {before or now}."
            )
    return dataclasses.replace(like, values=found.values, notes=tuple(notes))


def _unit_key(unit: str) -> str:
    """°C, ºC, degC and Celsius are one; so are m/s and m s-1."""
    text = re.sub(r"deg(rees?)?|[°\s]|^o(?=[cf]$)|(?<=c)elsius|(?<=f)ahrenheit|(?<=k)elvin", "", plain(unit))
    return re.sub(r"\.?([sh])-1$", r"/\1", text)


def scan_file(source: Source, names: tuple[str, ...], options: DataConfig) -> Inventory:
    """What is said of the record's columns and station does not hold for another file."""
    own = dataclasses.replace(options, time_column=None, value_column=None, date_order=None, pollutant=None)
    opened = open_source(source, own)
    inventory = scan(opened.tables, Request(own, pollutants=(), covariates=names))
    if any("date_order" in error.settings for error in inventory.refused_files.values()):
        own = dataclasses.replace(own, date_order=options.date_order)
        inventory = scan(opened.tables, Request(own, pollutants=(), covariates=names))
    choosing.check_files(inventory)
    return inventory


def file_parts(inventory: Inventory, names: tuple[str, ...], station: str | None) -> dict[str, list[Part]]:
    """Each covariate's parts. Of several places, that of the record's name is taken."""
    parts = {}
    for name in names:
        places: list[Station] = list(filter(None, inventory.having.get(name, ())))
        places = [place for place in places if place.is_called(station)] or places
        if len(places) > 1:
            labels = in_order({place.label for place in places})
            raise UserError(
                f"The covariates are of several places ({listing(labels, 12)}). Choose one, as in ",
                Setting("where", f"{inventory.station_heading or 'COLUMN'}={labels[0]}"),
                ".",
            )
        parts[name] = choosing.parts_of(inventory, name, *places, None)
    return parts


def lacks_a_clock(parts: dict[str, list[Part]]) -> bool:
    return not all(says_its_clock(part) for each in parts.values() for part in each)


def from_file(parts: dict[str, list[Part]], scanned: Log, record: Record, options: DataConfig) -> Covariates:
    """With both clocks known, convert; with one, ask; with neither, take the times as written and say so."""
    declared = Declared(options.clock, options.stamp, insistent=False)
    is_unknown = lacks_a_clock(parts)
    if is_unknown and not options.clock and record.clock:
        raise UserError(
            f"The record is on {record.clock}, and the covariates' clock is unknown. Declare it, as in ",
            Setting("clock", "UTC"),
            ", or in the heading of their times, as in 'time (UTC)'.",
        )
    if not is_unknown and record.clock in (None, clocks.LOCAL):
        raise UserError(
            "The covariates give their clock, and the record names none. Declare the record's, as in ",
            Setting("clock", "Europe/Madrid"),
            ".",
        )
    notes = list(scanned.notes)
    if options.stamp and not all(part.conventions.stamp for each in parts.values() for part in each):
        notes.append(
            f"Covariates that do not say so themselves are taken to mark the {options.stamp} of each hour too."
        )
    if record.clock is None:
        notes.append("Neither the record nor the covariates give a clock, so both are taken as written.")
    elif is_unknown:
        notes.append(f"The covariates give no clock, and are taken to be on the declared one, {options.clock}.")
    return assembled(parts, Treatment(declared, timezone=record.clock), notes)


def assembled(parts: dict[str, list[Part]], treatment: Treatment, notes: list[str]) -> Covariates:
    """Clean each covariate, and set them side by side."""
    columns, units, angles = {}, {}, []
    for name, own in parts.items():
        is_angle = says("direction", name) or (own[0].unit == DEGREES and "temp" not in name.lower())
        is_amount = own[0].quantity in POLLUTANTS
        log = Log()
        try:
            hours = clean(own, treatment._replace(is_amount=is_amount, is_angle=is_angle, may_stick=is_amount), log)
        except UserError as error:
            raise UserError(f"In the covariate {name}: ", *error.args) from error
        if hours.values.empty:
            raise UserError(f"The covariate {name} has no valid hour. Leave it out of ", Setting("covariates"), ".")
        columns[name] = hours.values % 360 if is_angle else hours.values
        units[name] = DEGREES if is_angle else hours.unit
        if is_angle:
            angles.append(name)
        notes = notes + log.notes
        notes += [f"Left out of {name}, {why}: {n:,}" for why, n in log.dropped.items() if not why.startswith(HARMLESS)]
    values = pd.concat(columns, axis=1, sort=True)
    check_span(values, "The table of covariates")
    speed = next((name for name in parts if says("speed", name)), None)
    return Covariates(whole_days(values), units, angles, speed, tuple(dict.fromkeys(notes)))
