"""`risk`: a model's synthetic years against the limits, at one station or at each of a network."""

import logging
import numbers
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.channel import Channel
from cgan_jax.air.limits.choice import Applied, Choice, OwnLimits
from cgan_jax.air.limits.counting import assess_channel, chances, identity, member_figures
from cgan_jax.air.limits.report import ANY
from cgan_jax.air.limits.risk import AssumedLevel, Risk, is_workdir
from cgan_jax.air.record import Record
from cgan_jax.errors import UserError, check_whole, listing

MIN_MEMBERS, MAX_MEMBERS = 10, 13_661  # five million days
MAX_SCALE = 10
log = logging.getLogger("cgan_jax")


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
class RiskQuestion:
    """What is asked of each model. `cgan_jax.risk` explains the fields."""

    members: int
    choice: Choice
    level_of: int | None = None
    scale: float = 1.0
    unit: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, members: int, standard: str | None = None, limits: OwnLimits = None, **others: Any) -> "RiskQuestion":
        if unknown := set(others) - set(RiskOptions.__annotations__):
            raise UserError(f"`risk` has no option {min(unknown)}. It takes {listing(RiskOptions.__annotations__)}.")
        return cls(members, Choice.of(standard, limits), **others)

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, 2**63 - 1)
        check_whole("members", self.members, MIN_MEMBERS, MAX_MEMBERS)
        if not isinstance(self.scale, numbers.Real) or not 0 < float(self.scale) <= MAX_SCALE:
            raise UserError(
                f"`scale` must be above 0 and at most {MAX_SCALE}, not {self.scale}. For 20% lower, give 0.8."
            )


def risk_of(model: YearSource, members: int, **options: Unpack[RiskOptions]) -> Risk:
    """The chance that a year breaks each limit of the model's pollutants. `cgan_jax.risk` explains the options."""
    question = RiskQuestion.of(members, **options)
    return _as_risk(_simulate(model, question), [channel.quantity for channel in model.record.targets], question)


def risk_in(
    folder: str | PathLike[str], load: Callable[[Path], YearSource], members: int, **options: Unpack[RiskOptions]
) -> Risk:
    """`risk_of` a workdir, or of every workdir in a folder. There, one that cannot be used is `skipped`."""
    root = Path(folder).expanduser()
    children = [] if is_workdir(root) else [path.parent for path in root.glob("*/config.json")]
    if not children:
        return risk_of(load(root), members, **options)

    question = RiskQuestion.of(members, **options)
    simulated: list[_Simulated] = []
    pollutants, skipped = [], {}
    for number, path in enumerate(sorted(children, key=_natural_order), 1):
        log.info("%s (%d of %d)", path.name, number, len(children))
        try:
            model = load(path)
            simulated += [_told_apart(each, model.record, simulated, path.name) for each in _simulate(model, question)]
            pollutants += [channel.quantity for channel in model.record.targets]
        except UserError as error:
            skipped[path.name] = error
    if not simulated:
        name, cause = next(iter(skipped.items()))
        raise UserError(f"No workdir in {root} can be used. In {name}: {cause}")
    question.choice.check(pollutants)
    return _as_risk(simulated, pollutants, question, skipped)


class _Simulated(NamedTuple):
    """One channel of one model, and what is kept of its members."""

    channel: Channel
    applied: Applied
    level: AssumedLevel
    figures: Float[np.ndarray, "members limits 2"]  # as `member_figures` gives them
    zone: str  # the station of the rows that it shares with the model's other stations


def _simulate(model: YearSource, question: RiskQuestion) -> list[_Simulated]:
    """The channels that have limits."""
    choice, channels = question.choice, model.record.targets
    choice.check(channel.quantity for channel in channels)
    applied = {
        place: choice.applied_to(channel, question.unit)
        for place, channel in enumerate(channels)
        if choice.covers(channel.quantity)
    }
    # A limit that is averaged over three years needs three of each member.
    first_year, span = model.last_day.year + 1, max(limit.years for each in applied.values() for limit in each.limits)
    dates = pd.date_range(f"{first_year}-01-01", f"{first_year + span - 1}-12-31")
    new_years = np.flatnonzero(dates.is_year_start)[1:]
    means, figures = defaultdict(list), defaultdict(list)
    for member in model.years(dates, question.members, question.level_of, question.seed):
        for place, its in applied.items():
            days = its.factor * member[place]
            means[place].append(float(np.split(days, new_years)[0].mean()))
            figures[place].append(member_figures(days, new_years, its.limits, question.scale))
    assumption = model.level_in_words(first_year, question.level_of)
    simulated = []
    for place, its in applied.items():
        level = AssumedLevel(channels[place].title, assumption, float(np.mean(means[place])), its.unit)
        simulated.append(_Simulated(channels[place], its, level, np.array(figures[place]), ANY))
    return simulated


def _as_risk(
    simulated: Sequence[_Simulated],
    pollutants: Sequence[str],
    question: RiskQuestion,
    skipped: dict[str, UserError] | None = None,
) -> Risk:
    """`pollutants` are all that the models have. Only a folder of workdirs has `skipped`."""
    rows, members = [], {}
    by_zone = defaultdict(list)
    for channel, applied, _, figures, zone in simulated:
        prefix = f"{channel.title}, " if len(simulated) > 1 else ""
        for limit, its_figures in zip(applied.limits, figures.swapaxes(0, 1), strict=True):
            rows.append(identity(channel) | chances(limit, its_figures, question.scale))
            members[prefix + limit.label] = its_figures[:, 0]
            by_zone[zone, limit].append(its_figures)
    first_zone = len(rows)
    # A zone is in breach if any of its stations is. Only one model's members share their weather, and so can tell.
    for (zone, limit), stations in by_zone.items():
        if len(stations) > 1:
            worst = np.max(stations, axis=0)
            names = {"station": zone, "station_name": None, "pollutant": limit.pollutant}
            rows.append(names | chances(limit, worst, question.scale))
            members[f"{limit.pollutant} at {zone} station, {limit.label}"] = worst[:, 0]
    real = [assess_channel(each.channel, each.applied.limits, each.applied.factor) for each in simulated]
    return Risk(
        limits=pd.DataFrame(rows),
        first_zone=first_zone,
        real=pd.concat(real, ignore_index=True),
        members=pd.DataFrame(members),
        levels=[each.level for each in simulated],
        scale=question.scale,
        level_of=question.level_of,
        is_of_one_model=skipped is None,
        definitions=question.choice.in_order(limit for each in simulated for limit in each.applied.limits),
        notes=question.choice.notes(pollutants),
        channels=[each.channel for each in simulated],
        skipped=skipped or {},
    )


def _told_apart(one: _Simulated, record: Record, others: Sequence[_Simulated], folder: str) -> _Simulated:
    """A channel that names no station, or one that another workdir has too, goes by its folder's name."""
    channel = one.channel
    if not channel.station or any(other.channel.title == channel.title for other in others):
        station = folder if record.station == channel.station else f"{channel.station} in {folder}"
        channel = replace(channel, station=station, origin=replace(channel.origin, station_name=None, synthetic=False))
    return one._replace(channel=channel, level=one.level._replace(title=channel.title), zone=f"{ANY} in {folder}")


def _natural_order(path: Path) -> str:
    """Station 8 before station 11."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)
