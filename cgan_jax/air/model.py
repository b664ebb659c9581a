"""The runs of one config on a record: the engine's `ArrayRuns`, with dates and units."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax import plugins
from cgan_jax.air import samples
from cgan_jax.air.bounds import Bounds
from cgan_jax.air.calendar import CLASS_NAMES, period
from cgan_jax.air.days import Days, fixed_root
from cgan_jax.air.hourly import health, migration, series
from cgan_jax.air.hourly.examples import Scaling
from cgan_jax.air.hourly.sampler import SeriesSampler
from cgan_jax.air.record import Record
from cgan_jax.air.stored import store_record, stored_record
from cgan_jax.air.years.climatology import Climatology, SeriesRequest
from cgan_jax.air.years.fill_error import with_fill_error
from cgan_jax.air.years.sampler import DaySampler
from cgan_jax.batches import runs_on
from cgan_jax.config import Config
from cgan_jax.errors import UserError, check_whole, count_of, listing
from cgan_jax.method import Method, Params
from cgan_jax.model import ArrayRuns
from cgan_jax.output.tables import check_name, write_table
from cgan_jax.sampling import TrainedRun
from cgan_jax.train import Run
from cgan_jax.transform import Units
from cgan_jax.workdir import Workdir

if TYPE_CHECKING:
    from cgan_jax.air.limits.risk import Risk
    from cgan_jax.air.limits.simulation import RiskOptions
    from cgan_jax.air.readers.reading import Source
    from cgan_jax.evaluation.judge import Entrant, Judge, Task
    from cgan_jax.evaluation.metrics import Metric
    from cgan_jax.evaluation.scores import Rubric
    from cgan_jax.report import Report

MAX_DAYS = 5_000_000
MAX_SPAN_DAYS = 73_050  # two centuries


class Model(ArrayRuns):
    """The runs of one training on a record, as `fit` and `load` give them. It extends `ArrayRuns`.

    Attributes:
        config: The settings that they were trained with.
        record: The hours that they learnt from.
        classes: The names of the classes of day, such as "winter working".
    """

    data: Days

    def __init__(self, config: Config, record: Record, workdir: Workdir | None = None) -> None:
        self.record, self.climatology = record, Climatology(record, config.data)
        self.calendar = self.climatology.calendar
        super().__init__(config, self.climatology.days, workdir)

    def __repr__(self) -> str:
        return f"Model({self.record.title}, {len(self.healthy)} healthy runs, {self.stored.path})"

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes of day, such as "winter working"."""
        return CLASS_NAMES

    @property
    def last_day(self) -> pd.Timestamp:
        """Of the record. A stray row in a later year does not count."""
        return pd.Timestamp(self.climatology.span.last, unit="D")

    def sample(  # type: ignore[override]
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
            seed: The same seed gives the same result.
            run: Take this run alone, even if it was rejected, and not all healthy ones.

        Returns:
            A table, as in docs/reference/workdir.md. Its `attrs["notes"]` name the series' level and covariates.
        """
        single = {"days": days, "season": season, "day_type": day_type}
        dated = {"start": start, "end": end, "members": members, "level_of": level_of}
        pieces, notes = self.table(seed, run, **single, **dated, covariate_file=covariate_file)
        whole = pd.concat(pieces, ignore_index=True)
        whole.attrs["notes"] = notes
        return whole

    def risk(self, members: int = 200, **options: "Unpack[RiskOptions]") -> "Risk":
        """The chance that a year breaks each limit, as a `Risk`. It takes the options of `cgan_jax.risk`."""
        from cgan_jax.air.limits.simulation import risk_of

        return risk_of(self, members, **options)

    def table(self, seed: int, run: int | None, **asked: Any) -> samples.SampleTable:
        """`sample` in parts, for tables larger than memory."""
        check_whole("seed", seed, 0, 2**63 - 1)
        given = {name: value for name, value in asked.items() if value is not None}
        if {"days"} <= set(given) <= {"days", "season", "day_type"}:
            return samples.SampleTable(self._single_days(seed, run, **given), [])
        if {"start", "end"} <= set(given) and not {"days", "season", "day_type"} & set(given):
            return self._dated(seed, run, **given)
        if "days" in given and "covariate_file" in given:
            raise UserError("`covariate_file` needs dates. Give `start` and `end`.")
        raise UserError(
            "Give either `days` (with `season`, `day_type`), or `start` and `end` (with `members`, `level_of`)."
        )

    def draw_joint(
        self, labels: Int[np.ndarray, " days"], rng: np.random.Generator, run: int | None = None
    ) -> Float[np.ndarray, "pollutants days 24"]:
        """A day for each class label, clipped and rounded as the record is."""
        return self.bounds.apply(self.sampler(run).days(labels, rng))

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
        members = self.sampler(run).members(request)
        if any(channel.origin.neighbours for channel in self.record.targets):
            varied = with_fill_error((days[0] for days in members), self.record.target, request.seed)
            members = (days[None] for days in varied)
        return map(self.bounds.apply, members)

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

    def sampler(self, run: int | None) -> DaySampler | SeriesSampler:
        """All healthy runs pooled, or one. Their values are neither clipped nor rounded."""
        if run not in self._samplers:
            if self.generates_days:
                self._samplers[run] = DaySampler(
                    self.method, self.climatology, self.chosen(run), self.config.train.seed
                )
            else:
                self._samplers[run] = SeriesSampler(self.method, self.climatology, self.chosen(run))
        return self._samplers[run]

    @cached_property
    def _samplers(self) -> dict[int | None, DaySampler | SeriesSampler]:
        return {}

    def forget_runs(self) -> None:
        super().forget_runs()
        vars(self).pop("_samplers", None)

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds(self.record)

    @property
    def generates_days(self) -> bool:
        """Whole days, which are chained into series; and not an hour at a time."""
        return isinstance(self.method, Method)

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
            raise UserError("A series needs dates in `start` and `end`.")
        dates = pd.date_range(first, last, unit="s")
        if len(dates) > MAX_SPAN_DAYS:
            raise UserError(f"{start} to {end} is longer than the limit of 200 years. Ask for more members instead.")
        check_whole("members", members, 1, min(100_000, MAX_DAYS // len(dates) // len(self.record.targets)))
        self.calendar.check(dates[~dates.isin(self.record.hours)])
        weather = samples.of_dates(self.climatology, dates, covariate_file)
        drawn = self._series(SeriesRequest(dates, members, level_of, seed, weather.tables), run)
        follows_weather = weather.is_complete and dates[-1] <= self.last_day and level_of is None
        notes = weather.notes if follows_weather else [self._levels_in_words(first.year, level_of), *weather.notes]
        return samples.SampleTable(samples.dated_pieces(drawn, self.record, dates), notes)

    # The doors of `ArrayRuns`

    @property
    def name(self) -> str:
        if self.record.is_network:
            return self.record.title[-50:]
        channel = self.record.targets[0]
        place = "example" if channel.origin.synthetic else channel.station or ""
        return f"{' '.join(self.record.columns)[:20]} {place[:30]}"

    @property
    def about(self) -> list[str]:
        return [f"{self.record.title}, {self.record.period}", *self.record.notes]

    def fingerprint(self) -> dict[str, Any]:
        return self.record.fingerprint()

    def write_data(self) -> None:
        store_record(self.stored, self.record)

    @staticmethod
    def read_data(workdir: Workdir) -> Record:
        return stored_record(workdir)

    def migrated(self, arrays: dict[str, Any]) -> dict[str, Any]:
        return migration.migrated(arrays) if self.config.model.method == "hourly" else super().migrated(arrays)

    def check_trainable(self) -> None:
        record = self.record
        if not issubclass(plugins.method_class(self.config.model.method), Method):
            series.check_fits(self.method, record)
        elif record.covariates or len(record.targets) > 1:
            wanted = (
                "covariates" if record.covariates else f"several {'station' if record.is_network else 'pollutant'}s"
            )
            raise UserError(
                f"This recipe generates whole days of one pollutant, and cannot take {wanted}. "
                "Give `config='configs/hourly.py'`, or no config."
            )

    def check_settings(self) -> None:
        super().check_settings()
        self.calendar.check_region()

    def unused_settings(self) -> set[str]:
        unused = plugins.unused_by(self.method, self.config)
        if self.config.model.method == "hourly":
            unused |= {"model.penalty", "train.discriminator_learning_rate", "train.optimiser"}
        return unused if self.generates_days else unused | {"data.days_per_class", "model.whiten"}

    @cached_property
    def units(self) -> Units:
        return Units.unchanged(self.data)

    def start(self, seeds: Sequence[int]) -> list[Run]:
        if not self.generates_days:
            return series.runs_of_series(self.method, self.climatology, self.config, seeds)
        root = fixed_root(self.record.target, self.config.model)
        return runs_on(self.data, self.config.override({"model.root": root}), seeds)

    def finish(self, run: Run, trained: TrainedRun) -> TrainedRun:
        if self.generates_days:
            return super().finish(run, trained)
        return health.finish(self.method, self.climatology, run, trained, self.config.model.calibrate)

    def try_sampling(self, method: Any, weights: Params, transform: dict[str, Any]) -> dict[str, str]:
        if isinstance(method, Method):
            return super().try_sampling(method, weights, transform)
        return series.try_next_hour(method, weights, Scaling(**transform))

    def draw(
        self, labels: Int[np.ndarray, " n"], rng: np.random.Generator, run: int | None = None, conditions: Any = None
    ) -> Float[np.ndarray, "n 24 channels"]:
        return np.moveaxis(self.draw_joint(labels, rng, run), 0, 2)

    def write_samples(self, out: Path, overwrite: bool, seed: int, run: int | None, **asked: Any) -> list[str]:
        if asked.pop("like", None):
            raise UserError("`like` is for a model of arrays, and this one is of a record. Leave it out.")
        check_name(out)
        table = self.table(seed, run, **asked)
        rows = write_table(out, table.pieces, overwrite)
        return [f"Wrote {count_of(rows, 'row')} to {out}: {self.record.in_brief}.", *table.notes]

    # Scoring is slow to import, and sampling does without.

    @property
    def rubric(self) -> "Rubric":
        from cgan_jax.air.evaluation.judge import DAYS

        return DAYS

    def judge(self, own: Mapping[str, "Metric"]) -> "Judge":
        from cgan_jax.air.evaluation.judge import DayJudge

        return DayJudge.of_record(self.climatology, own, chained=self.generates_days)

    def further_scores(self, judge: Any, who: "Entrant") -> Iterator["Task"]:
        from cgan_jax.air.evaluation.training import series_scores

        return series_scores(self, judge, who)

    def further_tables(self) -> dict[str, pd.DataFrame]:
        from cgan_jax.air.evaluation.training import rmse_table

        return {"rmse": rmse_table(self)}

    def data_report(self, shown: Sequence[int]) -> "Report":
        from cgan_jax.air.evaluation.training import record_report

        return record_report(self, shown)

    @property
    def titles(self) -> dict[str, str]:
        return self.record.titles
