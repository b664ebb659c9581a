"""How a filling shows itself: in words, as tables, and on a page."""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cgan_jax.air.channel import Channel
from cgan_jax.air.filling.years import Members
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.record import Record
from cgan_jax.air.summary import credit_line, left_out
from cgan_jax.output.pages import NEUTRAL, REAL, SYNTHETIC, band, date_axis, png, render
from cgan_jax.output.tables import as_csv, number

ABOUT_YEARS = "A year that lacks two months on end gets no mean, and one with under 85% of its hours no counts."
ABOUT_SCALING = "The usual scaling needs measured hours in the year, and neighbours with 85% of theirs."
ABOUT_EXCEEDANCES = (
    "A limit shows its period, level and (times allowed). Counts are of measured and filled hours together.\n"
    "The deciding value is the highest that is not allowed for: with 18 hours allowed, the 99.79th percentile."
)
SUFFIXES = (".html", ".png", ".check.csv", ".years.csv", ".exceedances.csv")
WEEK_HOURS, FORTNIGHT_HOURS = 168, 336


def paths_beside(table: Path) -> list[Path]:
    """Of the page, its figure, and its three tables."""
    return [table.with_name(table.name + suffix) for suffix in SUFFIXES]


@dataclass(frozen=True)
class Report:
    """The tables are those of `Filling`, and `filled` has a column for each of the `channels`."""

    channels: Sequence[Channel]
    opening: str
    notes: Sequence[str]
    filled: np.ndarray
    members_of: Callable[[int], Members]
    checks: pd.DataFrame
    years: pd.DataFrame
    exceedances: pd.DataFrame

    def blocks(self) -> list[str | pd.DataFrame]:
        """Sentences and tables for a terminal. Many channels' exceedances are too long for it."""
        blocks: list[str | pd.DataFrame] = [*self._left_out(), *self._check_in_words()]
        if self._are_several:
            blocks.append(self._checks_table())
        blocks += [self._years_table(), *self._about_years()]
        if len(self.exceedances) and not self._are_several:
            blocks += [self._exceedances_table(), ABOUT_EXCEEDANCES]
        return blocks

    def summary_html(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in [*self._check_in_words(), *self.notes])
        return lines + self._years_table().to_html(index=False, max_rows=30)

    def files(self, table: Path) -> dict[Path, str | bytes]:
        hours = _gaps_figure(self) if self._are_several else _channel_figure(self)
        figures = {"hours": hours} | ({"map": _map_figure(self)} if self._are_several else {})
        page = render(
            "air/filling/filling.html",
            figures,
            title=Record(tuple(self.channels)).title,
            verdict=self._check_in_words(),
            checks=self._checks_table(),
            years=self._years_table(),
            about_years=self._about_years(),
            exceedances=self._exceedances_table(),
            about_exceedances=ABOUT_EXCEEDANCES,
            notes=[*self.notes, *self._left_out()],
            credit=credit_line(self.channels),
        )
        tables = map(as_csv, (self.checks.assign(unseen_seasons=self._unseen), self.years, self.exceedances))
        return dict(zip(paths_beside(table), [page, hours, *tables], strict=True))

    @property
    def _are_several(self) -> bool:
        return len(self.channels) > 1

    @property
    def _unseen(self) -> pd.Series:
        return self.checks["unseen_seasons"].map(", ".join)

    def _left_out(self) -> list[str]:
        return [
            f"{channel.title}: {line}" if self._are_several else line
            for channel in self.channels
            for line in left_out(channel)
        ]

    def _check_in_words(self) -> list[str]:
        """How far the filling was tested, and for which seasons."""
        hours = self.checks["hours"]
        if self._are_several:
            coverage = np.average(self.checks["coverage"], weights=hours)
            tested = (
                f"Of {hours.sum():,} measured hours that were hidden as a check, {coverage:.0%} fell in the 90% range."
            )
            return [self.opening, tested]
        (check,) = self.checks.itertuples()
        lines = [
            self.opening,
            f"On {check.hours:,} measured hours that were hidden: RMSE {number(check.rmse)}, "
            f"bias {number(check.bias, check.rmse)}; {check.coverage:.0%} fell in the 90% range, which was "
            f"{number(check.width)} wide.",
        ]
        if not check.unseen_seasons:
            return lines
        *others, last = check.unseen_seasons
        unseen = f"{', '.join(others)} or {last}" if others else last
        lines.append(f"That check says nothing of {unseen}, in which the site was not measured for two weeks.")
        if math.isfinite(check.error_elsewhere):
            lines.append(
                f"Neighbours that were fitted on the same hours had {check.error_elsewhere:.1f} times the error in "
                "their other hours. The ranges below allow for that, but not for a change at the site itself."
            )
        else:
            lines.append("With too few neighbours to learn the error there, the ranges below assume a typical one.")
        return lines

    def _about_years(self) -> list[str]:
        return [ABOUT_YEARS, ABOUT_SCALING] if "usual_scaling" in self.years else [ABOUT_YEARS]

    def _named(self, rows: pd.DataFrame, columns: dict[str, pd.Series]) -> pd.DataFrame:
        """The columns, after the station and the pollutant where there are several."""
        names = {}
        if len({channel.station for channel in self.channels}) > 1:
            names["Station"] = rows["station"].fillna("site")
        if len({channel.quantity for channel in self.channels}) > 1:
            names["Pollutant"] = rows["pollutant"]
        return pd.DataFrame(names | columns)

    def _checks_table(self) -> pd.DataFrame:
        rows = self.checks
        columns = {
            "Unit": pd.Series([pretty_unit(channel.unit) for channel in self.channels]),
            "Hours filled": pd.Series(self.filled.sum(axis=0)).map("{:,}".format),
            "Hours hidden": rows["hours"].map("{:,}".format),
            "RMSE": rows["rmse"].map(number),
            "Bias": rows["bias"].combine(rows["rmse"], number),
            "In the 90% range": rows["coverage"].map("{:.0%}".format),
            "Its width": rows["width"].map(number),
        }
        return self._named(rows, columns | ({"Seasons not checked": self._unseen} if any(self._unseen) else {}))

    def _years_table(self) -> pd.DataFrame:
        rows = self.years
        units = {channel.quantity: pretty_unit(channel.unit) for channel in self.channels}
        interval = rows["low"].map(number) + " to " + rows["high"].map(number)
        columns = {
            "Year": rows["year"].astype(str),
            "Unit": rows["pollutant"].map(units) if "pollutant" in rows else pretty_unit(self.channels[0].unit),
            "Mean": rows["mean"].map(number),
            "90% interval": interval.mask(rows["mean"].isna(), "incomplete"),
            **({"Usual scaling": rows["usual_scaling"].map(number)} if "usual_scaling" in rows else {}),
            "Mean as measured": rows["measured_mean"].map(number),
            "Hours measured": rows["measured_share"].map("{:.0%}".format),
            "Measured or filled": rows["covered_share"].map("{:.0%}".format),
        }
        return self._named(rows, columns)

    def _exceedances_table(self) -> pd.DataFrame:
        rows, count = self.exceedances, "{:,}".format
        if rows.empty:
            return rows
        columns = {
            "Year": rows["year"].astype(str),
            "Limit": rows["limit"],
            "Times above": rows["count"].map(count),
            "90% range": rows["low"].map(count) + " to " + rows["high"].map(count),
            "Measured": rows["measured"].map(count),
            "Deciding value": rows["deciding_low"].map(number) + " to " + rows["deciding_high"].map(number),
            "Unit": rows["unit"].map(pretty_unit),
            "Fillings in breach": rows["chance"].fillna("needs several years"),
        }
        return self._named(rows, columns)


@png
def _channel_figure(report: Report) -> Figure:
    """Weekly means, yearly means, and a fortnight of hours."""
    figure = Figure((10, 5.6))
    figure.subplots_adjust(left=0.075, right=0.98, bottom=0.13, top=0.95, hspace=0.35, wspace=0.3)
    axes = figure.subplot_mosaic([["weeks", "weeks", "years"], ["join", "join", "join"]])
    (channel,), members = report.channels, report.members_of(0)
    _weeks(axes["weeks"], channel.values, members)
    axes["weeks"].set(title=f"{channel.title}: weekly means", ylabel=channel.label)
    _years(axes["years"], report.years.sort_values("year"))
    _join(axes["join"], channel.values, members, FORTNIGHT_HOURS)
    axes["join"].set(title="Where measured and filled hours meet", ylabel=channel.label)
    handles = [handle for name in ("weeks", "years") for handle in axes[name].get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="lower center", ncols=3)
    return figure


@png
def _gaps_figure(report: Report) -> Figure:
    """A week of hours for each channel. Its margins are fixed, since fitting them would take longer than drawing."""
    columns = 3 if len(report.channels) > 6 else 1
    rows = math.ceil(len(report.channels) / columns)
    height = 1.45 * rows + 0.6
    figure = Figure((10, height))
    margins = {"left": 0.07, "right": 0.98, "bottom": 0.7 / height, "top": 1 - 0.3 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.75, wspace=0.22, **margins)
    for place, channel in enumerate(report.channels):
        axes = figure.add_subplot(grid[place])
        _join(axes, channel.values, report.members_of(place), WEEK_HOURS)
        axes.set(title=_short(channel.title), ylabel=pretty_unit(channel.unit))
        axes.yaxis.set_major_locator(MaxNLocator(3))
    figure.legend(*axes.get_legend_handles_labels(), loc="lower center", ncols=2)
    return figure


@png
def _map_figure(report: Report) -> Figure:
    """A row for each channel, and a stripe for each day: by its share of filled hours, or white if it is empty."""
    hours, count = report.channels[0].values.index, len(report.channels)
    filled = report.filled.T.reshape(count, -1, 24).mean(axis=2)
    measured = np.array([channel.measured for channel in report.channels]).reshape(count, -1, 24).any(axis=2)
    figure = Figure((10, 0.9 + 0.17 * max(count, 6)), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(
        np.where(measured | (filled > 0), 24 * filled, np.nan),
        LinearSegmentedColormap.from_list("filled", ["#DCEAF3", SYNTHETIC]),
        vmin=0,
        vmax=24,
        aspect="auto",
        interpolation="nearest",
        extent=(date2num(hours[0]), date2num(hours[-1]), count - 0.5, -0.5),
    )
    axes.set_yticks(range(count), [_short(channel.title) for channel in report.channels])
    axes.xaxis_date()
    date_axis(axes)
    figure.colorbar(image, label="Hours filled in the day", ticks=[0, 12, 24], pad=0.01)
    return figure


def _short(title: str) -> str:
    return title if len(title) <= 42 else title[:41] + "…"


def _weeks(axes: Axes, site: pd.Series, members: Members) -> None:
    weekly = pd.DataFrame(members.T, site.index).resample("W").mean()
    band(axes, weekly.index, weekly.to_numpy().T, SYNTHETIC, "Filled, with the 90% range")
    measured = site.resample("W")
    axes.plot(measured.mean().where(measured.count() > WEEK_HOURS / 2), ".", color=REAL, label="Measured")
    date_axis(axes)


def _years(axes: Axes, table: pd.DataFrame) -> None:
    axes.vlines(table["year"], table["low"], table["high"], color=SYNTHETIC)
    axes.plot(table["year"], table["mean"], "o", color=SYNTHETIC)
    if "usual_scaling" in table and table["usual_scaling"].count():
        axes.plot(table["year"], table["usual_scaling"], "x", color=NEUTRAL, label="Usual scaling")
    axes.set(title="Yearly mean and 90% interval", xlim=(table["year"].min() - 0.6, table["year"].max() + 0.6))
    axes.yaxis.set_visible(bool(table["mean"].count()))
    for year in table["year"][table["mean"].isna()]:
        axes.text(year, 0.5, "incomplete", rotation=90, transform=axes.get_xaxis_transform())
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _join(axes: Axes, site: pd.Series, members: Members, length: int) -> None:
    """The stretch of so many hours in which measured and filled ones are most evenly mixed."""
    measured_hours = site.notna().rolling(length, min_periods=1).sum()
    filled_hours = (site.isna() & np.isfinite(members[0])).rolling(length, min_periods=1).sum()
    mixed = (measured_hours * (filled_hours + 0.5)).to_numpy()
    best = np.flatnonzero(mixed == mixed.max())
    first_run = best[best - best[0] == np.arange(len(best))]  # whose middle centres a short gap
    end = max(length, int(first_run[len(first_run) // 2]) + 1)
    around = slice(end - length, end)
    band(axes, site.index[around], members[:, around], SYNTHETIC, "Filled, with the 90% range")
    axes.plot(site.iloc[around], color=REAL, label="Measured")
    axes.margins(x=0)
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=length // 40))
    date_axis(axes)
