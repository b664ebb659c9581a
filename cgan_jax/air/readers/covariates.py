"""Weather and other covariates, from a record's own files or from another, on the record's clock."""

import dataclasses
import re
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from cgan_jax.air.channel import Channel, whole_days
from cgan_jax.air.names import POLLUTANTS, plain, pretty_unit
from cgan_jax.air.readers import choosing, clocks
from cgan_jax.air.readers.choosing import scan
from cgan_jax.air.readers.cleaning import wind
from cgan_jax.air.readers.cleaning.hours import Treatment, check_span, clean
from cgan_jax.air.readers.cleaning.timing import Declared, says_its_clock
from cgan_jax.air.readers.containers.files import Source, open_source
from cgan_jax.air.readers.inventory import Inventory, Request, Station
from cgan_jax.air.readers.long_table import DEGREES, Log, Segment
from cgan_jax.air.readers.vocabulary import says
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing


def read_covariates(source: Source, like: Record, channel: Channel, options: DataConfig) -> Record:
    """The covariates of a training from another file or DataFrame, as for other dates or a scenario.

    Args:
        source: Where they are.
        like: Those of the training, which give the columns and their units.
        channel: One of the training's, whose clock they are brought to.
        options: The training's. Its conditions on rows hold where the file has their columns.
    """
    names = tuple(like.values.columns)
    clock = f"'time ({channel.clock})'" if channel.clock not in (None, clocks.LOCAL) else "'time', with no clock"
    way_out = (
        "The file is read with the training's flags, so write it as a plain table of one place: "
        f"times as 2030-01-31 23:00 under the heading {clock}, decimal points, and UTF-8."
    )
    with choosing.out_of_reach(vars(options).keys() - {"covariate_file"}, way_out):
        found = _read_like(source, names, channel, options)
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
    return like.with_values(found.values, notes)


def _read_like(source: Source, names: tuple[str, ...], channel: Channel, options: DataConfig) -> Record:
    inventory = scan_file(source, names, options)
    choosing.note_filters(inventory)
    lacking = [name for name in names if name not in inventory.having]
    if lacking:
        raise UserError(
            Setting("covariate_file"),
            f" lacks {listing(lacking)}. Give it every covariate of the training, also those that do not change.",
        )
    return from_file(inventory, file_segments(inventory, names, channel.station), channel, options)


def _unit_key(unit: str) -> str:
    """°C, ºC, degC and Celsius are one; so are m/s and m s-1."""
    text = re.sub(r"deg(rees?)?|[°\s]|^o(?=[cf]$)|(?<=c)elsius|(?<=f)ahrenheit|(?<=k)elvin", "", plain(unit))
    return re.sub(r"\.?([sh])-1$", r"/\1", text)


@choosing.beside_the_record()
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


class CovariateSegments(NamedTuple):
    segments: dict[str, list[Segment]]  # by covariate
    speeds: list[Segment]  # every speed of the wind at their places, whether it was asked for or not

    @property
    def every(self) -> list[Segment]:
        return [segment for segments in self.segments.values() for segment in segments]

    @property
    def lack_a_clock(self) -> bool:
        """A daily value needs none: it holds for its date on the record's clock."""
        return not all(segment.is_daily or says_its_clock(segment) for segment in self.every)


def own_segments(
    inventory: Inventory, names: tuple[str, ...], station: Station | None, held: Mapping[str, list[Segment]]
) -> CovariateSegments:
    """The covariates among the record's own files. Those that a file holds as a site of its own come first."""
    if station not in inventory.quantities and all(name in held for name in names):
        speeds = [segment for segments in held.values() for segment in segments if wind.is_speed(segment)]
        return CovariateSegments({name: held[name] for name in names}, speeds)
    segments = {name: choosing.segments_of(inventory, name, station, None) for name in names}
    return CovariateSegments(segments, _speeds(inventory, {station}))


@choosing.beside_the_record()
def file_segments(
    inventory: Inventory, names: tuple[str, ...], station: str | None, column: str = ""
) -> CovariateSegments:
    """Each covariate's segments. Of several places, that of the record's name is taken.

    Args:
        inventory: Of the covariates' files.
        names: The covariates.
        station: The record's.
        column: The heading under which the record's files name that station, if they do.
    """
    segments, taken = {}, set()
    for name in names:
        places: list[Station] = list(filter(None, inventory.having.get(name, ())))
        places = [place for place in places if place.is_called(station)] or places
        if len(places) > 1:
            raise _several_places(inventory, places, station if column == inventory.station_heading else None)
        segments[name] = choosing.segments_of(inventory, name, *places, None)
        taken.update(places)
    return CovariateSegments(segments, _speeds(inventory, {*taken}))


def _several_places(inventory: Inventory, places: list[Station], also_kept: str | None) -> UserError:
    """A condition holds for the record's rows too, so where they have the column, it must keep their station."""
    labels = choosing.distinct_labels(places)
    problem = f"The covariates are of several places ({listing(labels, 12)}). "
    if not inventory.station_heading:
        return UserError(problem, "Give files of one place only.")
    kept = ",".join(filter(None, [labels[0], also_kept]))
    return UserError(problem, "Choose one, as in ", Setting("where", f"{inventory.station_heading}={kept}"), ".")


def _speeds(inventory: Inventory, places: set[Station | None]) -> list[Segment]:
    there = (segments for key, segments in inventory.segments.items() if key.station in {*places, None})
    return [segment for segments in there for segment in segments if wind.is_speed(segment)]


@choosing.beside_the_record()
def from_file(inventory: Inventory, wanted: CovariateSegments, channel: Channel, options: DataConfig) -> Record:
    """With both clocks known, convert; with one, ask; with neither, take the times as written and say so."""
    declared = Declared(options.clock, options.stamp, insistent=False)
    is_unknown = wanted.lack_a_clock
    if is_unknown and not options.clock and channel.clock:
        raise UserError(
            f"The record is on {channel.clock}, and the covariates' clock is unknown. Declare it, as in ",
            Setting("clock", "UTC"),
            ", or in the heading of their times, as in 'time (UTC)'.",
        )
    has_hours = not all(segment.is_daily for segment in wanted.every)
    if has_hours and not is_unknown and channel.clock in (None, clocks.LOCAL):
        raise UserError(
            "The covariates give their clock, and the record names none. Declare the record's, as in ",
            Setting("clock", "Europe/Madrid"),
            ".",
        )
    files = {segment.file for segment in wanted.every}
    notes = [*inventory.log.notes, *choosing.other_files(inventory, files, "the covariates")]
    if options.stamp and not all(segment.conventions.stamp for segment in wanted.every):
        notes.append(
            f"Covariates that do not say so themselves are taken to mark the {options.stamp} of each hour too."
        )
    if has_hours and channel.clock is None:
        notes.append("Neither the record nor the covariates give a clock, so both are taken as written.")
    elif is_unknown:
        notes.append(f"The covariates give no clock, and are taken to be on the declared one, {options.clock}.")
    return assembled(inventory, wanted, Treatment(declared, timezone=channel.clock), notes)


def assembled(inventory: Inventory, wanted: CovariateSegments, treatment: Treatment, notes: list[str]) -> Record:
    """Clean each covariate, and set them side by side."""
    speed = next((name for name, own in wanted.segments.items() if says("speed", name) or wind.is_speed(own[0])), None)
    treatment = treatment._replace(is_covariate=True, keeps_calms=speed is not None, takes_days=True)
    columns, units, angles = {}, {}, []
    for name, own in wanted.segments.items():
        is_angle = says("direction", name) or (own[0].unit == DEGREES and "temp" not in name.lower())
        is_amount = own[0].quantity in POLLUTANTS
        its = treatment._replace(is_amount=is_amount, is_angle=is_angle, may_stick=is_amount)
        log = Log()
        try:
            if is_angle:
                wind.check_degrees(own)
                its = its._replace(speeds=wind.speeds_of(own[0].quantity, wanted.speeds))
            hours = clean(own, its, log)
        except UserError as error:
            raise UserError(f"In the covariate {name}: ", *error.args) from error
        if hours.values.empty:
            raise UserError(f"The covariate {name} has no valid hour. Leave it out of ", Setting("covariates"), ".")
        inventory.taken_files.update(segment.file for segment in [*own, *its.speeds])
        inventory.used_files.update(hours.files, (segment.file for segment in its.speeds))
        columns[name] = hours.values % 360 if is_angle else hours.values
        units[name] = DEGREES if is_angle else hours.unit
        if is_angle:
            angles.append(name)
        notes = notes + log.notes
        notes += [f"Left out of {name}, {why}: {n:,}" for why, n in log.lost.items()]
    values = pd.concat(columns, axis=1, sort=True)
    check_span(values, "The table of covariates")
    return Record.of_covariates(whole_days(values), units, angles, speed, tuple(dict.fromkeys(notes)))
