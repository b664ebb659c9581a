"""Weather and other covariates, from a record's own files or from others, on the record's clock."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cgan_jax.air.channel import Channel, whole_days
from cgan_jax.air.names import POLLUTANTS, plain, pretty_unit
from cgan_jax.air.readers import clocks, missing, wind
from cgan_jax.air.readers.hours import Treatment, check_span, clean
from cgan_jax.air.readers.long_table import DAY, DEGREES, Segment, first_few
from cgan_jax.air.readers.scanning import Contents, scan
from cgan_jax.air.readers.sources import Source, open_source
from cgan_jax.air.readers.stations import called, named_stations
from cgan_jax.air.readers.timing import Declared, says_its_clock
from cgan_jax.air.readers.vocabulary import says
from cgan_jax.air.readers.wanted import Wanted, candidates, meant
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing


class Weather(NamedTuple):
    """The covariates' own files."""

    contents: Contents
    names: tuple[str, ...]
    segments: list[Segment]

    @classmethod
    @missing.beside_the_record()
    def read(cls, source: Source, typed: str, options: DataConfig) -> "Weather":
        """The record's columns say nothing of another file's. Its order of dates is taken only where one is needed."""
        own = replace(options, time_column=None, value_column=None, date_order=None, pollutant=None)
        contents = scan(open_source(source, own).tables, Wanted(own, (), candidates(typed)))
        for error in contents.refused.values():
            raise error
        everywhere = set(contents.stations)
        names = meant(typed, contents.quantities(everywhere).has)
        segments = contents.segments(names, everywhere)
        if any(each.failure and "date_order" in each.failure.settings for each in segments):
            contents = replace(contents, wanted=Wanted(replace(own, date_order=options.date_order), (), names))
            segments = contents.segments(names, everywhere)
        return cls(contents, names, segments)

    def at(self, station: str | None, heading: str = "") -> "Weather":
        """Of several places, that of the record's station is taken. `heading` is that of the record's column for it."""
        named = named_stations(filter(None, self.contents.stations))
        segments: list[Segment] = []
        for name in dict.fromkeys([*self.names, *(segment.name for segment in self.segments)]):
            if not (own := [segment for segment in self.segments if segment.name == name]):
                choices = self.contents.quantities(set(self.contents.stations)).choices
                raise UserError(f"There is no {name}. {missing.choice('covariates', choices)}")
            places = list(dict.fromkeys(named[segment.station] for segment in own if segment.station))
            if name not in self.names:  # a speed that only weights the directions of its own place
                places = [named[segment.station] for segment in segments if segment.station]
            elif len(places := (station and called(places, station)) or places) > 1:
                labels = sorted(str(place.label) for place in places)
                column = next((table.station_heading for table in self.contents.tables if table.station_heading), "")
                # A condition holds for the record's rows too, and must keep their station.
                condition = f"{column}={labels[0]},{station}" if column == heading else f"{column}={labels[0]}"
                way_out = f"Choose one, as in `where={condition!r}`." if column else "Give files of one place only."
                raise UserError(f"The covariates are of several places ({listing(labels, 12)}). {way_out}")
            segments += [segment for segment in own if not segment.station or named[segment.station] in places]
        return self._replace(segments=segments)

    @property
    def hourly(self) -> list[Segment]:
        """A daily value needs no clock: it holds for its date on the record's."""
        return [each for each in self.segments if each.name in self.names and (each.values.step != DAY).any()]

    @property
    def lacks_a_clock(self) -> bool:
        return not all(map(says_its_clock, self.hourly))

    @missing.beside_the_record()
    def beside(self, channel: Channel) -> Record:
        """With both clocks known, convert; with one, ask; with neither, take the times as written and say so."""
        options, notes = self.contents.wanted.options, list(self.contents.log.notes)
        if self.lacks_a_clock and not options.clock and channel.clock:
            raise UserError(
                f"The record is on {channel.clock}, and the covariates' clock is unknown. Declare it, as in "
                "`clock='UTC'`, or in the heading of their times, as in 'time (UTC)'."
            )
        if self.hourly and not self.lacks_a_clock and channel.clock in (None, clocks.LOCAL):
            raise UserError(
                "The covariates give their clock, and the record names none. Declare the record's, as in "
                "`clock='Europe/Madrid'`."
            )
        if idle := sorted({table.file for table in self.contents.tables} - {each.table.file for each in self.segments}):
            notes.append(f"Left out, files without the covariates: {first_few(idle, 10)}.")
        if options.stamp and not all(segment.timing.stamp for segment in self.hourly):
            notes.append(f"Covariates that do not say so are taken to mark the {options.stamp} of each hour too.")
        if self.hourly and channel.clock is None:
            notes.append("Neither the record nor the covariates give a clock, so both are taken as written.")
        elif self.lacks_a_clock:
            notes.append(f"The covariates give no clock, and are taken to be on the declared one, {options.clock}.")
        declared = Declared(options.clock, options.stamp, insistent=False)
        return side_by_side(self.segments, self.names, Treatment(declared, timezone=channel.clock), notes)


def side_by_side(segments: Sequence[Segment], names: Sequence[str], treatment: Treatment, notes: list[str]) -> Record:
    """Clean each covariate. The segments may have a speed of the wind that was not asked for, to weight directions."""
    by_name = {name: [segment for segment in segments if segment.name == name] for name in names}
    speed = next((name for name, own in by_name.items() if says("speed", name) or wind.speeds_of(name, own)), None)
    treatment = treatment._replace(takes_days=True, is_covariate=True, keeps_calms=speed is not None)
    columns, units, angles = {}, {}, []
    for name, own in by_name.items():
        is_angle = says("direction", name) or (own[0].unit == DEGREES and "temp" not in name.lower())
        speeds = wind.speeds_of(own[0].quantity, segments) if is_angle else []
        try:
            if is_angle:
                wind.check_degrees(own)
            hours = clean(
                own, treatment._replace(is_amount=own[0].quantity in POLLUTANTS, is_angle=is_angle, speeds=speeds)
            )
        except UserError as error:
            raise UserError(f"In the covariate {name}: {error}") from error
        if hours.values.empty:
            raise UserError(f"The covariate {name} has no valid hour. Leave it out of `covariates`.")
        columns[name], units[name] = (hours.values % 360, DEGREES) if is_angle else (hours.values, hours.unit)
        angles += [name] if is_angle else []
        notes = [*notes, *hours.log.notes, *(f"Left out of {name}, {why}: {n:,}." for why, n in hours.log.lost.items())]
    values = pd.concat(columns, axis=1, sort=True)
    check_span(values, "The table of covariates")
    return Record.of_covariates(whole_days(values), units, angles, speed, tuple(dict.fromkeys(notes)))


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
    with missing.out_of_reach(vars(options).keys() - {"covariate_file"}, way_out):
        weather = Weather.read(source, ",".join(names), options)
        notes = missing.unmet_conditions(weather.contents, strict=False)
        if lacking := [name for name in names if all(segment.name != name for segment in weather.segments)]:
            raise UserError(
                f"`covariate_file` lacks {listing(lacking)}. Give it every covariate of the training, also those that "
                "do not change."
            )
        found = weather.at(channel.station).beside(channel)
    for name, before, now in ((name, like.units[name], found.units[name]) for name in names):
        if before and now and _unit_key(before) != _unit_key(now):
            raise UserError(
                f"{name} is in {pretty_unit(now)} here, and was in {pretty_unit(before)} in training. Convert it."
            )
        if bool(before) != bool(now):
            notes.append(
                f"Only one of the two files gives the unit of {name}; both are taken to be in {before or now}."
            )
    return like.with_values(found.values, [*found.notes, *notes])


def _unit_key(unit: str) -> str:
    """°C, ºC, degC and Celsius are one; so are m/s and m s-1."""
    text = re.sub(r"deg(rees?)?|[°\s]|^o(?=[cf]$)|(?<=c)elsius|(?<=f)ahrenheit|(?<=k)elvin", "", plain(unit))
    return re.sub(r"\.?([sh])-1$", r"/\1", text)
