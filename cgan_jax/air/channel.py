"""One quantity at one station, hour by hour: a column of a record."""

import dataclasses
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.air.names import POLLUTANTS, concentration_unit, key, pretty_unit

MIN_CAPTURE = 0.85  # of a year's hours, for the year to be assessed
MIN_DAY_HOURS = 18
OUTSIDE = "values outside the period"  # a reason in `Origin.dropped`
SATURATED_SHARE = 0.005  # of the hours: so many at the very highest value mark the end of a scale
_MADRID = "Origen de los datos: Ayuntamiento de Madrid (datos.madrid.es), CC BY 4.0."
_SHARE = re.compile(r"^(rh|hr|rhum)(2m)?$|relhum|humid|humedad|umidit|feuchte|cloudcover")
_DIRECTION = re.compile(r"^(wd|wdir)$|winddir")


@dataclass(frozen=True)
class Origin:
    """Where a channel came from, and what was left out on the way."""

    layout: str = "plain table"
    stamp: str | None = None
    days: int = 0  # that have a row in the files
    stations: list[str] = field(default_factory=list)
    pollutants: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)  # how many values, by reason
    lost: dict[str, int] = field(default_factory=dict)  # those of them that a user could have taken for measurements
    notes: list[str] = field(default_factory=list)
    joined: str = ""  # the note, if any, on the files or the names that were taken for its one station
    stuck_runs: list[str] = field(default_factory=list)  # the notes that name one
    detection_limit: float = 0.0  # the highest that the files often give, as in <2
    credit: str = ""  # the line that the licence of the data asks for, where it is known
    synthetic: bool = False
    neighbours: list[str] = field(default_factory=list)  # the stations from which the channel was extended
    network: str = ""  # a digest of their hours
    level_error: float = 0.0  # in workdirs of format 1: the relative error of the latest year's mean
    fill_error: dict[str, Any] = field(default_factory=dict)  # in later ones: the error at each quantile
    station_name: str | None = None  # where the station's main label is a code
    roles: list[str] = field(default_factory=list)  # what each column and title was taken for

    def as_example(self) -> "Origin":
        """That of the built-in example record."""
        credit = f"Synthetic, from a model of Madrid's record. {_MADRID}"
        return dataclasses.replace(self, stamp="start", stations=[], synthetic=True, credit=credit)

    @classmethod
    def from_stored(cls, facts: dict[str, Any]) -> "Origin":
        """Workdirs of formats 1 and 2 have the credit, the losses and the stuck runs only in the wording of others."""
        origin = cls(**facts)
        if "credit" in facts:
            return origin
        harmless = ("empty values", "exact duplicates", "rounded copies", "repeated hours", "files without", OUTSIDE)
        origin = dataclasses.replace(
            origin,
            lost={reason: count for reason, count in origin.dropped.items() if not reason.startswith(harmless)},
            stuck_runs=[note for note in origin.notes if "stuck analyser" in note],
            credit=_MADRID if "Madrid" in origin.layout else "",
        )
        return origin.as_example() if origin.synthetic else origin


@dataclass(frozen=True, eq=False, repr=False)
class Channel:
    """`values` has every hour of whole days, stamped with its start. It is NaN where nothing is known."""

    values: pd.Series
    measured: pd.Series  # False where an hour is filled or missing
    quantity: str  # a pollutant's usual name, or else the column's own
    station: str | None = None
    unit: str | None = None
    clock: str | None = None
    origin: Origin = field(default_factory=Origin)
    is_covariate: bool = False  # it is given, and not learnt or judged
    is_angle: bool = False  # a direction, in degrees
    is_speed: bool = False  # the wind's
    # The days that were measured as a whole, as by a filter. All 24 of their hours hold that daily mean.
    daily: pd.DatetimeIndex = field(default_factory=lambda: pd.DatetimeIndex([]))

    def __repr__(self) -> str:
        return f"Channel({self.title}, {self.period}, {self.measured.sum():,} hours, {pretty_unit(self.unit)})"

    @property
    def title(self) -> str:
        if self.origin.synthetic:
            return f"{self.quantity}, synthetic example record"
        if not self.station:
            return self.quantity
        if (name := self.origin.station_name) and name != self.station:
            return f"{self.quantity} at {name} ({self.station})"
        return f"{self.quantity} at {'station ' * self.station.isdigit()}{self.station}"

    @property
    def label(self) -> str:
        """As on an axis."""
        return f"{self.quantity} ({pretty_unit(self.unit)})"

    @property
    def period(self) -> str:
        return f"{self.values.index[0]:%Y-%m-%d} to {self.values.index[-1]:%Y-%m-%d}"

    @property
    def column(self) -> str:
        """The values' heading in tables. It starts with a letter or digit, so no spreadsheet takes it for a formula."""
        name = re.sub(r"[^\w.]+", "_", self.quantity.lower()).strip("_.")
        return "value" if name in ("", "date", "member", "measured", "unit", "clock") else name

    @property
    def is_pollutant(self) -> bool:
        """By its name, or by its unit."""
        return self.quantity in POLLUTANTS or concentration_unit(self.unit or "") is not None

    @property
    def is_amount(self) -> bool:
        """Whether a change in per cent has a meaning. An instrument's noise may take an amount just below zero."""
        return self.is_pollutant or bool((self.values < 0).mean() < 0.01)

    @property
    def floor(self) -> float:
        """The lowest value that a sample may have. A pollutant's negative readings are noise, and others are real."""
        return 0.0 if self.is_pollutant or self.values.min() >= 0 else -np.inf

    @property
    def ceiling(self) -> float:
        """The highest value that a sample may have: the end of the quantity's scale, where it has one."""
        if self.is_pollutant:
            return np.inf
        highest = float(self.values.max())
        if (self.values == highest).sum() >= SATURATED_SHARE * self.values.count():
            return highest
        if _SHARE.search(key(self.quantity)):
            return 1.0 if highest <= 1 else max(highest, 100.0)
        if "%" in (self.unit or ""):
            return max(highest, 100.0)
        return max(highest, 360.0) if _DIRECTION.search(key(self.quantity)) else np.inf

    @property
    def decimals(self) -> int:
        """As many as nearly all measured values have, up to five significant digits of a typical one."""
        values = self.to_series().dropna().to_numpy()
        most = max(0, 4 - int(np.floor(np.log10(np.abs(values).mean() or 1))))
        exact = (np.isclose(values.round(d), values, rtol=1e-6, atol=0).mean() > 0.95 for d in range(most))
        return next((d for d, fits in enumerate(exact) if fits), most)

    def to_series(self) -> pd.Series:
        """The measured values, with NaN at every other hour."""
        return self.values.where(self.measured).rename(self.column)

    def on(self, hours: pd.DatetimeIndex) -> "Channel":
        """At these hours."""
        measured = self.measured.reindex(hours, fill_value=False)
        return dataclasses.replace(self, values=self.values.reindex(hours), measured=measured)

    def noted(self, notes: Sequence[str]) -> "Channel":
        """With more sentences on how it was read."""
        return dataclasses.replace(self, origin=dataclasses.replace(self.origin, notes=[*self.origin.notes, *notes]))

    def without_daily_means(self) -> "Channel":
        is_hourly = ~self.values.index.normalize().isin(self.daily)
        return dataclasses.replace(
            self, values=self.values.where(is_hourly), measured=self.measured & is_hourly, daily=self.daily[:0]
        )

    def as_measured(self) -> "Channel":
        """Without any filled hour."""
        values = whole_days(self.to_series().dropna())
        origin = dataclasses.replace(self.origin, neighbours=[], network="", level_error=0.0, fill_error={})
        return dataclasses.replace(self, values=values, measured=values.notna(), origin=origin)

    def fill_gaps(self, longest: int) -> "Channel":
        return dataclasses.replace(self, values=bridge(self.values, longest))

    def fingerprint(self) -> dict[str, str | None]:
        """Equal for the same hours, whatever files they came from."""
        extension = digest(self.values) if self.origin.neighbours else None
        return {
            "pollutant": self.quantity,
            "unit": self.unit,
            "hours": digest(self.to_series()),
            "network": extension,
        }

    def to_stored(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        """A table that stands by itself, and the facts that `from_stored` also needs."""
        table = pd.DataFrame(
            {self.column: self.values, "measured": self.measured, "unit": self.unit, "clock": self.clock}
        )
        facts = {"pollutant": self.quantity, "station": self.station, "unit": self.unit, "clock": self.clock}
        return table.reset_index(), facts | {"origin": dataclasses.asdict(self.origin)}

    @classmethod
    def from_stored(cls, table: pd.DataFrame, facts: dict[str, Any]) -> "Channel":
        table = table.set_index(table["date"].astype("datetime64[s]"))
        values, origin = table.iloc[:, 1], Origin.from_stored(facts["origin"])
        return cls(
            values, table["measured"], facts["pollutant"], facts["station"], facts["unit"], facts["clock"], origin
        )


def digest(*series: pd.Series) -> str:
    """Of the hours that have a value."""
    hashed = hashlib.sha256()
    for hours in series:
        known = hours.dropna()
        hashed.update(known.index.to_numpy("datetime64[s]").tobytes() + known.to_numpy(float).tobytes())
    return hashed.hexdigest()


def bridge(hours: pd.Series, longest: int) -> pd.Series:
    """Bridge each gap of up to `longest` hours with a straight line."""
    missing = hours.isna()
    length = missing.groupby((~missing).to_numpy().cumsum()).transform("sum")
    return hours.where(length > longest, hours.interpolate(limit_area="inside"))


def whole_days(hours: pd.Series | pd.DataFrame) -> Any:
    first, last = hours.index.min().normalize(), hours.index.max().normalize()
    return hours.reindex(pd.date_range(first, last + pd.Timedelta(hours=23), freq="h", name="date", unit="s"))


def by_day(hours: pd.Series) -> pd.DataFrame:
    """Whole days of hours as one row a date."""
    return pd.DataFrame(hours.to_numpy().reshape(-1, 24), hours.index[::24])


def daily_means(days: np.ndarray) -> np.ndarray:
    """[..., 24] to [...]; NaN for a day with too few hours."""
    count = np.isfinite(days).sum(-1)
    return np.where(count >= MIN_DAY_HOURS, np.nansum(days, -1) / np.maximum(count, 1), np.nan)


def calendar_years(hours: pd.Series) -> pd.DataFrame:
    """Each year's `mean`, its data `capture`, and whether that makes it `valid`."""
    years = hours.groupby(hours.index.year.rename("year")).agg(["mean", "count"])
    capture = years["count"] / [24 * pd.Timestamp(year, 12, 31).day_of_year for year in years.index]
    return years[["mean"]].assign(capture=capture, valid=capture >= MIN_CAPTURE)
