"""The trained model, as users hold it."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from os import PathLike
from typing import Unpack

import numpy as np
import pandas as pd

from cgan_jax.errors import UserError, check_whole, listing
from cgan_jax.filling.error import with_fill_error
from cgan_jax.limits import risk
from cgan_jax.methods.gan.run import Recipe
from cgan_jax.records.calendar import CLASS_NAMES, CLASSES, DAY_TYPES, SEASONS, Calendar, period
from cgan_jax.records.days import Days
from cgan_jax.records.record import Record
from cgan_jax.sampling.generator import TrainedRun, draw_pooled
from cgan_jax.sampling.series import SeriesMaker
from cgan_jax.storage.workdir import Workdir
from cgan_jax.training.lift import devices

MAX_DAYS = 5_000_000
MAX_SPAN_DAYS = 73_050  # two centuries
HOUR_COLUMNS = [f"h{hour:02}" for hour in range(24)]
log = logging.getLogger("cgan_jax")


def load(workdir: str | PathLike[str]) -> "Model":
    """The model in a workdir that `fit` or `cgan-jax train` made."""
    model = Model(Workdir(workdir))
    if not model.runs:
        raise UserError(f"Training in {workdir} has not finished. Run the same command again to resume it.")
    if not model.finished:
        log.warning("Training in %s is unfinished, so its runs are used as they last finished.", workdir)
    return model


class Model:
    """The runs of one training, with the `record` and the `config` that they were trained on."""

    def __init__(self, workdir: Workdir) -> None:
        devices()  # before JAX's first operation, so that a later `fit` still gets every core
        self.workdir, self.config = workdir, workdir.config
        self.calendar = Calendar.of(self.config.data)
        stored = workdir.read_record()
        with workdir.reading("record.parquet"):
            self.record = Record.from_stored(*stored)
        self.runs: list[TrainedRun] = []
        for index in range(self.config.train.runs):
            if (arrays := workdir.read_run(index)) is not None:
                with workdir.reading(f"model/run-{index}.npz"):
                    self.runs.append(TrainedRun.from_arrays(index, Recipe.of(self.config), arrays))
        self._series_makers: dict[int | None, SeriesMaker] = {}

    def __repr__(self) -> str:
        return f"Model({self.record.title}, {len(self.healthy)} healthy runs, {self.workdir.path})"

    @property
    def healthy(self) -> list[TrainedRun]:
        return [run for run in self.runs if not run.diverged]

    @property
    def finished(self) -> bool:
        return [len(run.history) for run in self.runs] == [self.config.train.epochs] * self.config.train.runs

    @cached_property
    def days(self) -> Days:
        return Days.of(self.record, self.config.data)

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
        seed: int = 0,
        run: int | None = None,
    ) -> pd.DataFrame:
        """Independent `days`, as `season,day_type,h00,...,h23`, or series from `start` to `end`, as `member,date,no2`.

        Days come from all healthy runs, or from `run` alone. Values are in the record's unit, and `end` is inclusive.
        """
        return pd.concat(
            self.pieces(days, season, day_type, start, end, members, level_of, seed, run), ignore_index=True
        )

    def pieces(
        self,
        days: int | None,
        season: str | None,
        day_type: str | None,
        start: str | None,
        end: str | None,
        members: int | None,
        level_of: int | None,
        seed: int,
        run: int | None,
    ) -> Iterator[pd.DataFrame]:
        """`sample` in parts, for tables larger than memory."""
        check_whole("seed", seed, 0, 2**63 - 1)
        if days is not None and (start, end, members, level_of) == (None,) * 4:
            return self._single_days(days, season, day_type, seed, run)
        if start and end and (days, season, day_type) == (None,) * 3:
            return self._dated(start, end, 1 if members is None else members, level_of, seed, run)
        raise UserError(
            "Give either --days (with --season, --day-type), or --start and --end (with --members, --level-of)."
        )

    def risk(self, members: int = 200, **options: Unpack[risk.RiskOptions]) -> risk.Risk:
        """The chance that a year breaks each limit. `cgan_jax.limits.risk.risk_of` explains the parameters."""
        return risk.risk_of(self, members, **options)

    def draw(self, labels: np.ndarray, rng: np.random.Generator, run: int | None = None) -> np.ndarray:
        """A day for each class label, [n, 24], rounded as the record is."""
        return self._rounded(draw_pooled(self._chosen(run), self._floor, labels, rng))

    def series(
        self, dates: pd.DatetimeIndex, members: int, level_of: int | None, seed: int, run: int | None
    ) -> Iterator[np.ndarray]:
        """Each member's days, [dates, 24]."""
        self._check_classes(np.unique(self.calendar.labels(dates)))
        maker = self._series_maker(run)
        maker.levels.check_year(level_of)
        return map(self._rounded, with_fill_error(maker.members(dates, members, seed, level_of), self.record, seed))

    def level_in_words(self, first_year: int, level_of: int | None, unit: str | None = None, factor: float = 1) -> str:
        """In the record's unit, or in the `unit` to which `factor` converts it."""
        levels = self._series_maker(None).levels
        return levels.describe(first_year, level_of)

    @cached_property
    def _floor(self) -> float:
        return self.record.floor

    @cached_property
    def _decimals(self) -> int:
        return self.record.decimals

    def _rounded(self, days: np.ndarray) -> np.ndarray:
        return days.round(self._decimals) + 0.0  # adding zero turns -0 into 0

    def _series_maker(self, run: int | None) -> SeriesMaker:
        if run not in self._series_makers:
            draw = partial(draw_pooled, self._chosen(run), self._floor)
            self._series_makers[run] = SeriesMaker(self.record, self.days, self.calendar, draw)
        return self._series_makers[run]

    def _chosen(self, run: int | None) -> list[TrainedRun]:
        if not self.healthy:
            raise UserError("Every run diverged. Train in a new workdir with a lower train.learning_rate.")
        if chosen := [each for each in self.healthy if run in (None, each.index)]:
            return chosen
        problem = f"Run {run} diverged" if run in [each.index for each in self.runs] else f"There is no run {run}"
        raise UserError(f"{problem}. The healthy runs are {listing(each.index for each in self.healthy)}.")

    def _check_classes(self, labels: np.ndarray) -> None:
        if lacking := [CLASS_NAMES[label] for label in labels if not self.days.counts[label]]:
            raise UserError(
                f"The record had too few days to learn these classes: {listing(lacking)}. "
                "To generate them, or whole years, train on a record that covers them."
            )

    def _single_days(
        self, count: int, season: str | None, day_type: str | None, seed: int, run: int | None
    ) -> Iterator[pd.DataFrame]:
        check_whole("days", count, 1, MAX_DAYS)
        season, day_type = _one_of("--season", season, SEASONS), _one_of("--day-type", day_type, DAY_TYPES)
        asked = np.array([season in (None, s) and day_type in (None, d) for s, d in CLASSES])
        shares = self.calendar.shares() * asked * (self.days.counts > 0)
        if not shares.any():
            self._check_classes(np.flatnonzero(asked))
        rng = np.random.default_rng(seed)
        # Evenly spaced draws give each class its calendar share to within one day.
        spaced = (np.arange(count) + rng.random()) / count * shares.sum()
        labels = rng.permutation(np.searchsorted(shares.cumsum(), spaced, "right").clip(max=np.flatnonzero(shares)[-1]))
        for part in np.split(labels, range(50_000, count, 50_000)):
            classes = pd.DataFrame(np.array(CLASSES)[part], columns=["season", "day_type"])
            yield classes.join(pd.DataFrame(self.draw(part, rng, run), columns=HOUR_COLUMNS))

    def _dated(
        self, start: str, end: str, members: int, level_of: int | None, seed: int, run: int | None
    ) -> Iterator[pd.DataFrame]:
        dates = pd.date_range(*period(start, end, "--start and --end"), unit="s")
        if len(dates) > MAX_SPAN_DAYS:
            raise UserError(f"{start} to {end} is longer than the limit of 200 years. Ask for more members instead.")
        check_whole("members", members, 1, min(100_000, MAX_DAYS // len(dates)))
        hours = pd.date_range(dates[0], periods=24 * len(dates), freq="h", unit="s")
        for member, days in enumerate(self.series(dates, members, level_of, seed, run)):
            yield pd.DataFrame({"member": member, "date": hours, self.record.column: days.ravel()})


def _one_of(flag: str, value: str | None, choices: Sequence[str]) -> str | None:
    if value is not None and value.lower() not in choices:
        raise UserError(f"{flag} must be one of {listing(choices)}, not {value}.")
    return value and value.lower()
