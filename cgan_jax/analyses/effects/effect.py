"""`effect`: read a record, generate what a period would have been, and compare."""

import html
import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from cgan_jax.analyses.effects import words
from cgan_jax.analyses.effects.estimate import Estimate, estimate
from cgan_jax.analyses.effects.expectations import by_covariates, by_network, learnt_part
from cgan_jax.analyses.effects.periods import Dates, Periods
from cgan_jax.analyses.filling.neighbours import neighbour_table, network_of, read_network
from cgan_jax.analyses.filling.years import counted_limits
from cgan_jax.analyses.limits.choice import Choice, OwnLimits
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.channel import Channel
from cgan_jax.data.readers.reading import ReadingFlags, Source, as_options
from cgan_jax.data.record import Record
from cgan_jax.data.summary import remarks
from cgan_jax.errors import Setting, UserError, check_whole
from cgan_jax.training.jobs import Data, Recipe, read_with_recipe

log = logging.getLogger("cgan_jax")


class Effect(Estimate):
    """What `effect` returns: an estimate that can say, show and write itself."""

    def __repr__(self) -> str:
        return f"Effect({self.sentence})"

    def _repr_html_(self) -> str:
        lines = [f"<b>{html.escape(self.sentence)}</b>", *map(html.escape, [*words.caveats(self), *self.notes])]
        numbers = pd.Series(dict(words.key_numbers(self))).to_frame().to_html(header=False)
        return "".join(f"<p>{line}</p>" for line in lines) + numbers

    @property
    def sentence(self) -> str:
        """The answer in plain words."""
        return words.sentence(self)

    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return words.summary(self)

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write `effect.html` and its tables into `folder`. `overwrite` lets them replace files of your own."""
        from cgan_jax.analyses.effects import page  # only a page needs matplotlib

        page.write(self, Path(folder).expanduser(), overwrite)


def effect(
    data: Data,
    since: object,
    until: object = None,
    *,
    network: Source | None = None,
    config: Recipe = None,
    overrides: Mapping[str, Any] | None = None,
    standard: str | None = None,
    limits: OwnLimits = None,
    seed: int = 0,
    **flags: Unpack[ReadingFlags],
) -> Effect:
    """What changed from a date on, beyond what the covariates or the control stations account for.

    Args:
        data: A record of one pollutant, or what `read` takes. It needs two years before `since`.
        since: The intervention's first day, such as "2020-03-23". Nothing from then on is learnt from.
        until: The last day to judge. By default, the record's last.
        network: Control stations, as for `fill`. Give either these or `covariates`.
        config: The recipe of the generator that covariates need; the hourly one by default.
        overrides: Changes to its fields, as in `{"data.holidays": "GB-ENG"}`.
        standard: Count exceedances of this standard alone.
        limits: Further limits such as "day:50:18", or a table of them.
        seed: Of the members. The same seed gives the same answer.
        **flags: The reading flags, among them `covariates` and `covariate_file`.

    Returns:
        The change with its 90% interval, its tables, and `write(folder)` for its page.
    """
    check_whole("seed", seed, 0, 2**63 - 1)
    dates, choice = Dates.parse(since, until), Choice.of(standard, limits)
    as_options(flags)  # refuses an unknown keyword in its own words
    overrides = {**(overrides or {}), **{f"data.{name}": value for name, value in flags.items()}}
    record, settings = read_with_recipe(data, config, overrides)
    channel = _one_amount(record)
    if (record.covariates is None) == (network is None):
        raise UserError(
            "Give one thing to compare with: either the weather, as in ",
            Setting("covariates", "ws,wd,temp"),
            ", or control stations with ",
            Setting("network"),
            ".",
        )
    periods = Periods.of(channel.to_series(), dates)
    calendar = Calendar.of(settings.data)
    calendar.check_region()
    calendar.check(periods.hours)
    counted, notes = counted_limits(channel, choice), remarks(channel)

    log.info("%s. Learning from the time before %s", channel.title, periods.since.date())
    for note in channel.origin.notes:
        log.info("%s", note)
    if record.covariates is not None:
        expectation = by_covariates(channel, record.covariates, periods, settings, seed)
        notes += record.covariates.notes
    else:
        controls = read_network(channel, network, settings.data)
        stations = neighbour_table(network_of(learnt_part(channel, periods), controls))
        expectation = by_network(channel, stations, periods, calendar, seed)
    return Effect(**vars(estimate(channel, periods, expectation, counted, notes)))


def _one_amount(record: Record) -> Channel:
    if len(record.targets) > 1:
        raise UserError("An effect is of one pollutant at a time. Give ", Setting("pollutant"), " a single name.")
    channel = record.target.as_measured()
    if not channel.is_amount or channel.values.mean() <= 0:
        raise UserError(
            f"{channel.quantity} is not an amount above zero, so it has no change in per cent. Check ",
            Setting("pollutant"),
            ".",
        )
    return channel
