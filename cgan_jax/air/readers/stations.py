"""The one rule by which values are of the same station, or of different ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from cgan_jax.air.names import POLLUTANTS, plain, station_key
from cgan_jax.air.readers.header import short_key
from cgan_jax.air.readers.long_table import DAY, Names, Segment, first_few
from cgan_jax.air.readers.vocabulary import PLAIN, WORDS
from cgan_jax.air.readers.wanted import comparable
from cgan_jax.errors import UserError, listing

MAX_OVERLAP = 0.1  # the share of a file's hours for which another file of its station may have other values
MAX_DEGREES = 0.05  # by which one station's coordinates may differ, as when they are rounded or corrected
_DATE_WORDS = rf"(?<![a-z])(?:{'|'.join(WORDS['in_a_files_name'])})(?![a-z])"
_POLLUTANTS = (
    rf"(?<![a-z])(?:{'|'.join(re.escape(name.lower()) for name in [*POLLUTANTS, 'pm25', 'ozone'])})(?![a-z\d])"
)
_SUFFIXES = r"\.(?:csv|tsv|txt|dat|xml|xls[xmb]?|ods|parquet|zip|gz)(?![a-z\d])"
# What may differ between the names of one station's files: any number; or, if that joins too much, only a date.
_NUMBERS = r"\d+", r"(?<!\d)(?:19|20)\d\d(?:[-_. ]?\d\d){0,2}(?!\d)"


class Station(NamedTuple):
    label: str
    name: str | None = None  # in words, beside a label that is a code
    spellings: frozenset[str] = frozenset()
    note: str = ""  # on what was joined to make it
    is_of_files: bool = False  # which name no station

    @property
    def order(self) -> str:
        """Station 9 comes before 10."""
        return self.label.zfill(12) if self.label.isdigit() else self.label


def by_station(
    segments: Sequence[Segment], pollutants: Sequence[str], named: Mapping[Names, Station], typed: Sequence[str]
) -> dict[Station, list[Segment]]:
    """The stations that have some pollutants, in their order. A file with covariates alone and no station serves all.

    Args:
        segments: Of the named stations that were asked for, and of the files that name none.
        pollutants: As they were asked for.
        named: Every station that the files name.
        typed: The stations that the user asked for.
    """
    files = _unnamed_stations([segment for segment in segments if not segment.station and segment.name in pollutants])
    picked = [station for name in typed for station in called(files.values(), name)]
    if files and len(typed) == 1 and not picked and len(meant := called(named.values(), typed[0])) < 2:
        note = f"No column names a station in {first_few(list(files), 12)}, so all is taken to be of {typed[0]}."
        station = (meant[0] if meant else Station(typed[0], spellings=frozenset(typed)))._replace(note=note)
        files, named = dict.fromkeys(files, station), dict.fromkeys(named, station)
    found: dict[Station | None, list[Segment]] = defaultdict(list)
    for segment in segments:
        found[named[segment.station] if segment.station else files.get(segment.table.source)].append(segment)
    return {
        station: found[station] + found[None]
        for station in sorted(filter(None, found), key=lambda station: station.order)
        if any(segment.name in pollutants for segment in found[station])
        and not (typed and station.is_of_files and station not in picked)
    }


def named_stations(every: Iterable[Names]) -> dict[Names, Station]:
    """Codes that differ are different stations, and one code joins its spellings. Without a code, the name is it."""
    every, groups = list(every), defaultdict(list)
    codes_of = defaultdict(set)
    for names in filter(lambda names: names.code, every):
        codes_of[comparable(names.main)].add(comparable(names.code))
    for names in every:
        key = comparable(names.code or names.main)
        groups[min(codes_of[key]) if not names.code and len(codes_of[key]) == 1 else key].append(names)
    found: dict[Names, Station] = {}
    for group in groups.values():
        mains = list({names.main.casefold(): names.main for names in group}.values())
        # A garbled accent takes more letters than a good one.
        label = group[0].main if group[0].main.isascii() else min(mains, key=len)
        name = next((names.name for names in group if names.name), None)
        if len(codes_of[comparable(label)]) > 1 and group[0].code:  # namesakes go by their codes
            label, name = group[0].code, label
        note = f"The names {listing(mains, 5)} are taken for one station." if mains[1:] else ""
        spellings = frozenset().union(*(names.spellings for names in group))
        found |= dict.fromkeys(group, Station(label, name, spellings, note))
    return found


def called(stations: Iterable[Station], typed: str) -> list[Station]:
    """Those that a user may mean: by the label, by another spelling, or else without the punctuation."""

    def loosely(spelling: str) -> bool:
        parts_numbers = re.search(r"\d\W\d", typed) and re.findall(r"\d+", typed) != re.findall(r"\d+", spelling)
        return station_key(spelling) == station_key(typed) and not parts_numbers

    tests: list[Callable[[Station], bool]] = [
        lambda station: comparable(station.label) == comparable(typed),
        lambda station: comparable(typed) in map(comparable, station.spellings),
        lambda station: any(map(loosely, station.spellings)),
    ]
    stations = list(dict.fromkeys(stations))
    return next(filter(None, (list(filter(test, stations)) for test in tests)), [])


def check_one_place(segments: Sequence[Segment]) -> None:
    """Stations that measured in turn have no time in common, so no conflict would show that they are mixed."""
    by_heading: dict[str, dict[str, str]] = defaultdict(dict)
    for heading, text in sorted({place for segment in segments for place in segment.places}):
        by_heading[heading].setdefault(comparable(plain(text)), text)
    for heading, texts in ((heading, list(own.values())) for heading, own in by_heading.items() if len(own) > 1):
        if short_key(heading) in PLAIN.columns["coordinate"]:
            degrees = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce")
            if not degrees.max() - degrees.min() > MAX_DEGREES:
                continue
        rename = "" if segments[0].station else " If so, head it 'station'."
        raise UserError(
            f"The column {heading} may name several stations ({listing(texts, 8)}).{rename} To take some rows as one "
            f"series, list them, as in `where={f'{heading}={texts[0]}'!r}`."
        )


def _unnamed_stations(segments: Sequence[Segment]) -> dict[str, Station]:
    """The station of each file or sheet that names none. Its label is the path of its first."""
    by_source = defaultdict(list)
    for segment in segments:
        by_source[segment.table.source].append(segment)

    def parted(sources: list[str], numbers: Sequence[str]) -> list[list[str]]:
        if not numbers:
            return [[source] for source in sources]
        alike = defaultdict(list)
        for source in sources:
            alike[_stem(source, numbers[0])].append(source)
        overlaps = (len(own) > 1 and _overlap([by_source[source] for source in own]) for own in alike.values())
        groups = zip(alike.values(), overlaps, strict=True)
        return [group for own, overlap in groups for group in (parted(own, numbers[1:]) if overlap else [own])]

    found: dict[str, Station] = {}
    for group in parted(list(by_source), _NUMBERS):
        note = f"Joined as one station, since their names differ only in numbers or dates: {first_few(group, 12)}."
        spellings = frozenset([*group, *(PurePath(source).name for source in group)])
        found |= dict.fromkeys(group, Station(group[0], None, spellings, note if group[1:] else "", True))
    return found


def _stem(source: str, numbers: str) -> str:
    """A path without its suffixes, pollutants, dates and punctuation. A folder's name counts, as in road/2019.csv."""
    text = plain(source)
    for pattern in _SUFFIXES, _POLLUTANTS, _DATE_WORDS, numbers:
        text = re.sub(pattern, " ", text)
    parts = (re.sub(r"[\W_]", "", part) for part in re.split(r"[/\\]", text))
    return "/".join(dict.fromkeys(filter(None, parts)))  # an archive repeats its file's name


def _overlap(sources: list[list[Segment]]) -> bool:
    """Whether some file has other values than the others for more than a few of its times."""
    tables = [
        pd.DataFrame({"source": at, "name": segment.name, "daily": step == DAY, "time": time, "value": value})
        for at, segments in enumerate(sources)
        for segment in segments
        for time, _, step, value, *_ in [segment.values.take(segment.values.measured)]
    ]
    table = pd.concat(tables, ignore_index=True).drop_duplicates(["source", "name", "daily", "time"])
    by_time = table.groupby(["name", "daily", "time"])["value"]
    differs = by_time.transform("max") > by_time.transform("min")
    return bool(differs.groupby(table["source"]).mean().max() > MAX_OVERLAP)
