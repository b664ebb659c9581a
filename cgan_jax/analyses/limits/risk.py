"""The chance that a year like the record's breaks each limit, at one station or at each of a network."""

import logging
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.analyses.limits.choice import Applied, Choice, OwnLimits
from cgan_jax.analyses.limits.counting import Tally, assess_channel, identity, summarise_members, tally_member
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.data.channel import Channel
from cgan_jax.data.names import pretty_unit
from cgan_jax.data.record import Record
from cgan_jax.data.summary import remarks
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.training.workdir import Workdir

MIN_MEMBERS, MAX_MEMBERS = 10, 13_661  # five million days
MAX_SCALE = 10
CAVEAT = "These are years like those of the record, not a forecast."
log = logging.getLogger("cgan_jax")


class Level(NamedTuple):
    """What one record's synthetic years assume."""

    title: str
    assumption: str  # a sentence: which year's level, or that there is no trend
    mean: float  # of the members, before any scaling
    unit: str

    def __str__(self) -> str:
        figure = np.format_float_positional(self.mean, 3, unique=False, fractional=False).rstrip(".")
        return f"{self.assumption} The years' mean is {figure} ({pretty_unit(self.unit)})."


@dataclass(frozen=True)
class Risk:
    limits: pd.DataFrame  # a row for each station, pollutant and limit
    real: pd.DataFrame  # the same for each real year
    members: pd.DataFrame  # each synthetic year's count or mean, with a column for each row of `limits`
    levels: list[Level]
    scale: float
    definitions: list[Limit]  # of the limits in the tables
    notes: list[str]  # on what was not judged
    remarks: dict[str, list[str]]  # by record: the hours that were left out, and spikes
    credit: str
    skipped: dict[str, UserError] = field(default_factory=dict)  # what could not be judged, and why

    @property
    def unit(self) -> str:
        """That of `level`, and of every limit that names no other."""
        return self.levels[0].unit

    @property
    def level(self) -> str:
        """The level that the years assume, in words; a line for each record if there are several."""
        if len(self.levels) == 1:
            return str(self.levels[0])
        return "\n".join(f"{level.title}. {level}" for level in self.levels)


class RiskOptions(TypedDict, total=False):
    level_of: int | None
    scale: float
    standard: str | None
    limits: OwnLimits
    unit: str | None
    seed: int


class YearSource(Protocol):
    """What `risk_of` needs of a trained model."""

    @property
    def record(self) -> Record: ...

    @property
    def last_day(self) -> pd.Timestamp: ...

    def years(
        self, dates: pd.DatetimeIndex, members: int, level_of: int | None, seed: int
    ) -> Iterator[Float[np.ndarray, "pollutants dates 24"]]: ...

    def level_in_words(self, first_year: int, level_of: int | None) -> str: ...


@dataclass(frozen=True)
class Question:
    """What is asked of each model. `risk_of` explains the fields."""

    members: int
    choice: Choice
    level_of: int | None = None
    scale: float = 1.0
    unit: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, members: int, standard: str | None = None, limits: OwnLimits = None, **others: Any) -> "Question":
        if unknown := set(others) - set(RiskOptions.__annotations__):
            raise UserError(f"`risk` has no option {min(unknown)}. It takes {listing(RiskOptions.__annotations__)}.")
        return cls(members, Choice.of(standard, limits), **others)

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, 2**63 - 1)
        check_whole("members", self.members, MIN_MEMBERS, MAX_MEMBERS)
        if not isinstance(self.scale, numbers.Real) or not 0 < float(self.scale) <= MAX_SCALE:
            advice = f" must be above 0 and at most {MAX_SCALE}, not {self.scale}. For 20% lower, give 0.8."
            raise UserError(Setting("scale"), advice)


def risk_of(model: YearSource, members: int, **options: Unpack[RiskOptions]) -> Risk:
    """The chance that a year breaks each limit of each of the model's pollutants.

    Args:
        model: A trained model.
        members: How many synthetic years to judge.
        level_of: The year whose level on the record's trend they take. The default is the latest.
        scale: A scenario: 0.8 makes every hour 20% lower.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        unit: The record's unit, if it is unknown.
        seed: The same seed gives the same years.
    """
    question = Question.of(members, **options)
    return _together(_ask(model, question), question)


def risk_in(
    folder: str | PathLike[str], load: Callable[[Path], YearSource], members: int, **options: Unpack[RiskOptions]
) -> Risk:
    """`risk_of` a workdir, or of every workdir in a folder. There, one that cannot be used is `skipped`."""
    root = Workdir(folder)
    children = [] if root.exists else [path.parent for path in root.path.glob("*/config.json")]
    if not children:
        return risk_of(load(root.path), members, **options)

    question = Question.of(members, **options)
    parts: list[_Part] = []
    skipped: dict[str, UserError] = {}
    for number, path in enumerate(sorted(children, key=_natural_order), 1):
        log.info("%s (%d of %d)", path.name, number, len(children))
        try:
            parts += [_told_apart(part, parts, path.name) for part in _ask(load(path), question)]
        except UserError as error:
            skipped[path.name] = error
    if not parts:
        name, cause = next(iter(skipped.items()))
        raise UserError(f"No workdir in {root.path} can be used. In {name}: ", *cause.args)
    question.choice.check(part.channel.quantity for part in parts)
    return replace(_together(parts, question), skipped=skipped)


class _Part(NamedTuple):
    """One pollutant of one model. Without limits, it has no tallies."""

    channel: Channel
    applied: Applied | None
    assumption: str
    tallies: list[Tally]


def _ask(model: YearSource, question: Question) -> list[_Part]:
    choice, channels = question.choice, model.record.targets
    choice.check(channel.quantity for channel in channels)
    first_year = model.last_day.year + 1
    parts = []
    for channel in channels:
        applied = choice.applied_to(channel, question.unit) if choice.covers(channel.quantity) else None
        parts.append(_Part(channel, applied, "", []))

    # A limit that is averaged over three years needs three of each member.
    span = max(limit.years for part in parts if part.applied for limit in part.applied.limits)
    dates = pd.date_range(f"{first_year}-01-01", f"{first_year + span - 1}-12-31")
    new_years = np.flatnonzero(dates.is_year_start)[1:]
    for member in model.years(dates, question.members, question.level_of, question.seed):
        for part, days in zip(parts, member, strict=True):
            if part.applied:
                limits, factor = part.applied.limits, part.applied.factor
                part.tallies.append(tally_member(factor * days, new_years, limits, question.scale))
    assumption = model.level_in_words(first_year, question.level_of)
    return [part._replace(assumption=assumption) for part in parts]


def _together(parts: Sequence[_Part], question: Question) -> Risk:
    summaries, real, levels, definitions = [], [], [], []
    members: dict[str, np.ndarray] = {}
    judged = [(part, part.applied) for part in parts if part.applied]
    for (channel, _, assumption, tallies), (limits, factor, unit, _) in judged:
        summary, values = summarise_members(tallies, limits, question.scale)
        summaries += [identity(channel) | row for row in summary]
        real.append(assess_channel(channel, limits, factor))
        levels.append(Level(channel.title, assumption, float(np.mean([each.mean for each in tallies])), unit))
        definitions += limits
        prefix = f"{channel.title}, " if len(judged) > 1 else ""
        members |= {prefix + limit.label: column for limit, column in zip(limits, values.T, strict=True)}
    return Risk(
        limits=pd.DataFrame(summaries),
        real=pd.concat(real, ignore_index=True),
        members=pd.DataFrame(members),
        levels=levels,
        scale=question.scale,
        definitions=question.choice.in_order(definitions),
        notes=question.choice.notes(part.channel.quantity for part in parts),
        remarks={part.channel.title: found for part, _ in judged if (found := remarks(part.channel))},
        credit=max(part.channel.origin.credit for part in parts),
    )


def _told_apart(part: _Part, others: Iterable[_Part], folder_name: str) -> _Part:
    """A record that names no station, or one that another workdir has too, goes by its folder's name."""
    channel = part.channel
    if channel.station and all(other.channel.title != channel.title for other in others):
        return part
    origin = replace(channel.origin, station_name=None, synthetic=False)
    return part._replace(channel=replace(channel, station=folder_name, origin=origin))


def _natural_order(path: Path) -> str:
    """Station 8 before station 11."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)
