"""Which limits apply to a channel, and in which unit its hours meet them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple, TypeAlias

import pandas as pd

from cgan_jax.air.channel import Channel
from cgan_jax.air.limits.limits import MICROGRAMS, Limit, built_in_limits, known_limits
from cgan_jax.air.names import POLLUTANTS, declared_unit, key, pretty_unit, to_micrograms
from cgan_jax.errors import UserError, listing

OwnLimit: TypeAlias = str | PathLike[str] | pd.DataFrame  # a text such as "day:50:18", or a table
OwnLimits: TypeAlias = OwnLimit | Sequence[OwnLimit] | None
# Even the cleanest air holds more µg/m³ than this. A lower figure is in a unit a thousand times as large.
LEAST_MICROGRAMS = {"CO": 40, "O3": 0.5}


class Applied(NamedTuple):
    """A channel's limits. Its values times `factor` are in `unit`, which is µg/m³ wherever they can be."""

    limits: list[Limit]
    factor: float
    unit: str
    omitted: tuple[str, ...] = ()  # what is not counted, and why


@dataclass(frozen=True)
class Choice:
    """The limits that the user asked for, of all pollutants."""

    limits: tuple[Limit, ...]

    @classmethod
    def of(cls, standard: str | None = None, own: OwnLimits = None) -> "Choice":
        """All built-in standards, or a table in their place, or one `standard`; and any limits given as text."""
        if own is None or isinstance(own, str | PathLike | pd.DataFrame):
            own = [] if own is None else [own]
        added = [Limit.parse(each) for each in own if isinstance(each, str) and _is_limit_text(each)]
        tabled = [limit for each in own if not _is_limit_text(each) for limit in _read_table(each)]
        if standard is None:
            return cls((*(tabled or built_in_limits()), *added))
        if chosen := _of_standard(standard, tabled):
            return cls((*chosen, *added))
        if chosen := _of_standard(standard, built_in_limits()):
            return cls((*chosen, *tabled, *added))
        names = _standards([*built_in_limits(), *tabled])
        raise UserError(f"There is no standard {standard}. Choose one with `standard`: {listing(names)}.")

    def covers(self, pollutant: str) -> bool:
        return any(_is_for(limit, pollutant) for limit in self.limits)

    def check(self, pollutants: Iterable[str]) -> None:
        """Refuse a choice that would judge nothing, or that would hold one level against different pollutants."""
        pollutants = list(dict.fromkeys(pollutants))
        if not any(map(self.covers, pollutants)):
            # No example has a number, since a limit copied from here would be another pollutant's.
            raise UserError(
                f"No chosen standard has a limit for {listing(pollutants)}. Give your law's own with "
                "`limit='PERIOD:LEVEL:TIMES_ALLOWED'`, where the period is hour, 8h (the day's highest 8-hour mean), "
                "day or year."
            )
        if len(pollutants) > 1 and any(limit.pollutant is None for limit in self.limits):
            raise UserError(
                f"There are several pollutants: {listing(pollutants)}. Say which one a limit is for, as in "
                "`limit='POLLUTANT:PERIOD:LEVEL:TIMES_ALLOWED'`."
            )

    def applied_to(self, channel: Channel, declared: str | None = None) -> Applied:
        factor, unit = conversion(channel, declared)
        limits = [_in_full(limit, channel.quantity, unit) for limit in self.limits if _is_for(limit, channel.quantity)]
        return Applied(list({limit.label: limit for limit in limits}.values()), factor, unit)

    def in_order(self, limits: Iterable[Limit]) -> list[Limit]:
        """Applied limits once each, with their pollutants in the order in which they were chosen."""
        order = [key(limit.pollutant or "") for limit in self.limits]

        def place(limit: Limit) -> int:
            name = key(limit.pollutant or "")
            return order.index(name) if name in order else len(order)

        return sorted(dict.fromkeys(limits), key=place)

    def notes(self, pollutants: Iterable[str]) -> list[str]:
        """What was not judged, and own limits that look like a standard's but are not."""
        pollutants, notes = list(dict.fromkeys(pollutants)), []
        if uncovered := [name for name in pollutants if not self.covers(name)]:
            notes.append(f"Not judged, since no chosen standard has a limit for them: {listing(uncovered)}.")
        own = [limit for limit in self.limits if limit not in built_in_limits()]
        unused = {limit.pollutant: None for limit in own if not any(_is_for(limit, name) for name in pollutants)}
        if unused:
            notes.append(f"Your limits for {listing(unused)} were not used, since no record has that name.")
        for name in pollutants:
            levels = {limit.level for limit in known_limits(name) if limit.period == "8h"}
            if any(_is_for(limit, name) and limit.period == "day" and limit.level in levels for limit in own):
                notes.append(
                    f"Your limit for {name} is on the mean of 24 hours. The standards set that level for the day's "
                    "highest 8-hour mean, which is exceeded far more often: its period is 8h."
                )
        return notes


def conversion(channel: Channel, declared: str | None) -> tuple[float, str]:
    """The factor from the channel's unit to µg/m³, and that unit; for a quantity such as noise, 1 and its own unit."""
    declared = declared_unit(declared)
    if channel.unit and declared not in (None, channel.unit):
        raise UserError(
            f"The record is in {pretty_unit(channel.unit)}, not {declared}. `unit` declares and never converts."
        )
    if not (unit := channel.unit or declared):
        raise UserError(
            f"The unit of {channel.quantity} is unknown. Look it up in the data's source and give it with "
            "`unit`: ug/m3, mg/m3, ppb or ppm."
        )
    if (factor := to_micrograms(unit, channel.quantity)) is not None:
        _check_plausible(channel, unit, factor)
        return factor, MICROGRAMS
    if channel.quantity in POLLUTANTS:
        raise UserError(f"{channel.quantity} in {unit} cannot be converted to µg/m³. Check `unit`.")
    return 1.0, unit


def _check_plausible(channel: Channel, unit: str, factor: float) -> None:
    """One unit declared for a whole file is often wrong for its CO, which would then meet every limit."""
    least = LEAST_MICROGRAMS.get(channel.quantity)
    if least and factor * channel.values.quantile(0.99) < least:
        raise UserError(
            f"{channel.quantity} is too low to be in {pretty_unit(unit)}. "
            "It is probably in mg/m3 or ppm: read it by itself with "
            f"`pollutant={channel.quantity!r}` and the right `unit`."
        )


def _in_full(limit: Limit, pollutant: str, unit: str) -> Limit:
    """With its pollutant and unit, for hours that are in `unit`."""
    if limit.unit is None and limit.level < LEAST_MICROGRAMS.get(pollutant, 0):
        raise UserError(
            f"The limit {limit} for {pollutant} names no unit, and is too low to be in µg/m³. "
            f"Write its level as {limit.level:g}mg/m3 or {limit.level:g}ppm."
        )
    limit_unit = limit.unit or unit
    convertible = unit == MICROGRAMS and to_micrograms(limit_unit, pollutant) is not None
    if limit_unit != unit and not convertible:
        raise UserError(f"{pollutant} cannot be converted to the unit of the limit {limit}. Write it in {unit}.")
    return limit._replace(pollutant=pollutant, unit=limit_unit)


def _is_for(limit: Limit, pollutant: str) -> bool:
    return limit.pollutant is None or key(limit.pollutant) == key(pollutant)


def _is_limit_text(own: OwnLimit) -> bool:
    """As opposed to a table, or a file's name with its suffix."""
    return isinstance(own, str) and not re.search(r"\.[a-z]{2,7}$", own, re.IGNORECASE)


def _read_table(table: OwnLimit) -> list[Limit]:
    from cgan_jax.air.limits.own_table import read_limits  # a model loads without the readers' libraries

    return read_limits(table)


def _standards(limits: Iterable[Limit]) -> list[str]:
    return list(dict.fromkeys(limit.standard for limit in limits))


def _of_standard(typed: str, limits: Sequence[Limit]) -> list[Limit]:
    """The limits of the one standard that has this name, or else has all its words: "who", "eu2030"."""
    names = _standards(limits)
    found = [name for name in names if key(name) == key(str(typed))]
    found = found or [name for name in names if _words(str(typed)) <= _words(name)]
    if len(found) > 1:
        raise UserError(f"{typed} could be {' or '.join(found)}. Choose one with `standard`.")
    return [limit for limit in limits if limit.standard in found]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", name.casefold()))
