"""The trained model, as users hold it."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.air.calendar import CLASS_NAMES, period
from cgan_jax.air.days import Days
from cgan_jax.air.record import Record
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.methods.base import Sampler, SeriesRequest
from cgan_jax.methods.calibration import Bounds
from cgan_jax.methods.climatology import Climatology
from cgan_jax.methods.fill_error import with_fill_error
from cgan_jax.methods.run import choose
from cgan_jax.training import samples
from cgan_jax.training.runs import StoredRuns
from cgan_jax.training.workdir import Workdir

if TYPE_CHECKING:
    from cgan_jax.air.readers.reading import Source

MAX_DAYS = 5_000_000
MAX_SPAN_DAYS = 73_050  # two centuries


class TrainedModel(StoredRuns):
    """The runs in a workdir, and their samples. Users hold it as a `Model`, which adds `risk`."""

    classes = CLASS_NAMES

    def __init__(self, workdir: Workdir) -> None:
        super().__init__(workdir)
        self.record = workdir.read_data()
        self.climatology = Climatology(self.record, self.config)
        self.calendar = self.climatology.calendar
        self._samplers: dict[int | None, Sampler] = {}

    def __repr__(self) -> str:
        return f"Model({self.record.title}, {len(self.healthy)} healthy runs, {self.workdir.path})"

    @property
    def description(self) -> str:
        return self.method.description

    @property
    def days_of(self) -> tuple[Days, ...]:
        return self.climatology.days

    @property
    def days(self) -> Days:
        return self.climatology.days[0]

    @property
    def last_day(self) -> pd.Timestamp:
        """Of the record. A stray row in a later year does not count."""
        return pd.Timestamp(self.climatology.span.last, unit="D")

    def sample(
        self,
        days: int | None = None,
        *,
        season: str | None = None,
        day_type: str | None = None,
        start: str | None = None,
        end: str | None = None,
        members: int | None = None,
        level_of: int | None = None,
        covariate_file: "Source | None" = None,
        seed: int = 0,
        run: int | None = None,
    ) -> pd.DataFrame:
        """Single days, or continuous series, in the record's unit.

        Args:
            days: How many single days.
            season: winter, spring, summer or autumn. Without it, all come in their calendar shares.
            day_type: working or weekend.
            start: The first day of a series, as "2030-01-01".
            end: Its last day, inclusive.
            members: How many series; one by default.
            level_of: Keep series to this year's mean.
            covariate_file: The covariates of those dates, or a scenario; a path or a DataFrame.
            seed: The same seed gives the same table.
            run: Take this run alone, even if it was rejected, and not all healthy ones.

        Returns:
            Days as `season,day_type,h00,...,h23`, or series as `member,date` and a column for each pollutant.
            A model of several stations adds the column `station`, and to single days their number as `day`.
            `attrs["notes"]` says which level and which covariates the series have.
        """
        single = {"days": days, "season": season, "day_type": day_type}
        series = {"start": start, "end": end, "members": members, "level_of": level_of}
        pieces, notes = self.table(seed, run, **single, **series, covariate_file=covariate_file)
        whole = pd.concat(pieces, ignore_index=True)
        whole.attrs["notes"] = notes
        return whole

    def table(self, seed: int, run: int | None, **asked: Any) -> samples.SampleTable:
        """`sample` in parts, for tables larger than memory."""
        check_whole("seed", seed, 0, 2**63 - 1)
        given = {name: value for name, value in asked.items() if value is not None}
        if {"days"} <= set(given) <= {"days", "season", "day_type"}:
            return samples.SampleTable(self._single_days(seed, run, **given), [])
        if {"start", "end"} <= set(given) and not {"days", "season", "day_type"} & set(given):
            return self._dated(seed, run, **given)
        if "days" in given and "covariate_file" in given:
            raise UserError(
                Setting("covariate_file"), " needs dates. Give ", Setting("start"), " and ", Setting("end"), "."
            )
        single = (Setting("days"), " (with ", Setting("season"), ", ", Setting("day_type"), ")")
        dated = (
            Setting("start"),
            " and ",
            Setting("end"),
            " (with ",
            Setting("members"),
            ", ",
            Setting("level_of"),
            ")",
        )
        raise UserError("Give either ", *single, ", or ", *dated, ".")

    def draw_joint(
        self, labels: Int[np.ndarray, " days"], rng: np.random.Generator, run: int | None = None
    ) -> Float[np.ndarray, "pollutants days 24"]:
        """A day for each class label, clipped and rounded as the record is."""
        return self._bounds.apply(self.sampler(run).days(labels, rng))

    def years(
        self, dates: pd.DatetimeIndex, members: int, level_of: int | None, seed: int, run: int | None = None
    ) -> Iterator[Float[np.ndarray, "pollutants dates 24"]]:
        """Each member's days. The record's dates have their own covariates, and others those of the record's years."""
        return self._series(SeriesRequest(dates, members, level_of, seed, self._record_covariates), run)

    @cached_property
    def _record_covariates(self) -> list[Record]:
        if (covariates := self.record.covariates) is None:
            return []
        return [covariates.with_values(covariates.values.loc[: f"{self.last_day:%Y-%m-%d}"])]

    def _series(self, request: SeriesRequest, run: int | None) -> Iterator[Float[np.ndarray, "pollutants dates 24"]]:
        self._check_classes(np.unique(self.calendar.labels(request.dates)))
        for levels in self.climatology.levels:
            levels.check_year(request.level_of)
        series = self.sampler(run).members(request)
        if any(channel.origin.neighbours for channel in self.record.targets):
            series = (
                days[None] for days in with_fill_error((days[0] for days in series), self.record.target, request.seed)
            )
        return map(self._bounds.apply, series)

    def level_in_words(self, first_year: int, level_of: int | None) -> str:
        """What `years` assumes from that year on."""
        words = self._levels_in_words(first_year, level_of)
        if self.record.covariates and first_year > self.last_day.year:
            words += " " + samples.borrowed_in_words(self.record.covariates)
        return words

    def _levels_in_words(self, first_year: int, level_of: int | None) -> str:
        sentences = [levels.describe(first_year, level_of) for levels in self.climatology.levels]
        if len(set(sentences)) == 1:
            return sentences[0]
        names = self.record.values.columns.groupby(np.array(sentences))
        return " ".join(f"{listing(names[words])}. {words}" for words in dict.fromkeys(sentences))

    def sampler(self, run: int | None) -> Sampler:
        """All healthy runs pooled, or one."""
        if run not in self._samplers:
            self._samplers[run] = self.method.sampler(self.climatology, choose(self.runs, run))
        return self._samplers[run]

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.record)

    def _check_classes(self, labels: np.ndarray) -> None:
        if lacking := [CLASS_NAMES[label] for label in labels if not self.climatology.learnt[label]]:
            raise UserError(
                f"The record had too few days to learn these classes: {listing(lacking)}. "
                "To generate them, or whole years, train on a record that covers them."
            )

    def _single_days(
        self, seed: int, run: int | None, days: int, season: str | None = None, day_type: str | None = None
    ) -> Iterator[pd.DataFrame]:
        check_whole("days", days, 1, MAX_DAYS // len(self.record.stations))
        asked = samples.classes_asked(season, day_type)
        shares = self.climatology.shares * asked
        if not shares.any():
            self._check_classes(np.flatnonzero(asked))
        return samples.day_pieces(partial(self.draw_joint, run=run), self.record, shares, days, seed)

    def _dated(
        self,
        seed: int,
        run: int | None,
        start: str,
        end: str,
        members: int = 1,
        level_of: int | None = None,
        covariate_file: "Source | None" = None,
    ) -> samples.SampleTable:
        first, last = period(start, end)
        if first is None or last is None:
            raise UserError("A series needs dates in ", Setting("start"), " and ", Setting("end"), ".")
        dates = pd.date_range(first, last, unit="s")
        if len(dates) > MAX_SPAN_DAYS:
            raise UserError(f"{start} to {end} is longer than the limit of 200 years. Ask for more members instead.")
        check_whole("members", members, 1, min(100_000, MAX_DAYS // len(dates) // len(self.record.targets)))
        self.calendar.check(dates[~dates.isin(self.record.hours)])
        weather = samples.of_dates(self.climatology, dates, covariate_file)
        series = self._series(SeriesRequest(dates, members, level_of, seed, weather.tables), run)
        follows_weather = weather.is_complete and dates[-1] <= self.last_day and level_of is None
        notes = weather.notes if follows_weather else [self._levels_in_words(first.year, level_of), *weather.notes]
        return samples.SampleTable(samples.dated_pieces(series, self.record, dates), notes)
