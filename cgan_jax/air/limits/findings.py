"""The report of an assessment. Its sentences, tables and charts all take the stations' order from `ranked`."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from cgan_jax.air.limits import report
from cgan_jax.air.limits.counting import BREACH, INCOMPLETE, MET
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.limits.report import ABOUT_LABELS, ABOUT_MARKS, Answer, capture_text, cut_text, year_text
from cgan_jax.errors import count_of, listing
from cgan_jax.report import Figure, Section, Table

ABOUT_CUTS = "The cut is how much lower every hour would have had to be, for the limit to be met."
ABOUT_MEASURED = (
    "These are measurements, not a forecast. A limit that is not yet in force is held against the years that are "
    "shown, as if nothing changed until then."
)


class Findings:
    def __init__(self, table: pd.DataFrame, limits: Sequence[Limit], without_hours: Sequence[Limit]) -> None:
        """Daily means left the limits `without_hours` unjudged somewhere."""
        self.standings = report.by_standing(limits, ranking_year(table))
        self.rows = report.by_limit(table, [limit for standing in self.standings for limit in standing])
        self.places = {place for rows in self.rows.values() for place in rows["place"]}
        self.without_hours = {(limit.pollutant, limit.standard) for limit in without_hours}
        self.years: dict[Limit, int] = {}  # in which each is judged
        for standard in report.by_standard(limits):
            self.years |= dict.fromkeys(standard, ranking_year(self._rows_of(standard)))

    def _rows_of(self, limits: Sequence[Limit]) -> pd.DataFrame:
        return pd.concat([self.rows[limit] for limit in limits])

    def answers(self) -> Iterator[Answer]:
        """For the law in force, and then for the rest: what was missed, what cannot be judged, and what was met."""
        for standing in self.standings:
            missed: list[tuple[tuple, Answer]] = []
            unjudged: list[Limit] = []
            met: dict[int, list[Limit]] = {}
            for limits in report.by_standard(standing):
                rows, year = self._rows_of(limits), self.years[limits[0]]
                missed += self._breaches(rows, limits, year)
                outcomes = rows[rows["year"] == year].groupby("limit")["outcome"].agg(set)
                if any(BREACH in each for each in outcomes):
                    continue
                if outcomes.empty or any(each == {INCOMPLETE} for each in outcomes):
                    unjudged += limits
                else:
                    met.setdefault(year, []).extend(limits)
            yield from (answer for _, answer in sorted(missed, key=lambda pair: pair[0], reverse=True))
            if unjudged:
                sentence = f"There are too few measurements to judge {report.names_of(unjudged)}."
                yield Answer(sentence, "That is not the same as a pass.")
            yield from (self._met(met[year], year) for year in sorted(met, reverse=True))

    def _breaches(self, rows: pd.DataFrame, limits: Sequence[Limit], year: int) -> Iterator[tuple[tuple, Answer]]:
        """With weights. A later year is told if it adds a station, and an earlier one if it was a station's last."""
        breaches = rows[rows["outcome"] == BREACH]
        is_limit = limits[0].force == "limit"
        told: set[str] = set()
        for number, missed in breaches[breaches["year"] >= year].groupby("year"):
            if places := set(missed["place"]) - told:
                weight = (number == year, is_limit, len(places), missed["reduction_percent"].max())
                yield weight, self._missed(missed, report.telling_limit(missed, limits), number)
                told |= places
        last_years = breaches["place"].map(rows.groupby("place")["year"].max())
        ended = breaches[(breaches["year"] == last_years) & (last_years < year)].drop_duplicates("place")
        if len(ended):
            names = listing(f"{row.place} in {row.year}" for row in ended.itertuples())
            sentence = f"Records that end before {year} missed {report.names_of(limits)} in their last year: {names}."
            yield (False, is_limit, len(ended)), Answer(sentence)

    def _missed(self, missed: pd.DataFrame, limit: Limit, year: int) -> Answer:
        """`missed` are the year's breaches of all the limits of its standard."""
        rows = ranked(self.rows[limit], year)
        worst, above = rows.iloc[0], (rows["outcome"] == BREACH).sum()
        cut = cut_text(worst["reduction_percent"], worst["complete"])
        details = [f"It allows {limit.wording}."]
        if len(self.places) == 1:
            subject = f"{worst['place']} was"
            details.append(f"Meeting it needed a cut of {cut}.")
        else:
            subject = f"{above} of {count_of(len(rows), 'station')} {'was' if above == 1 else 'were'}"
            details.append(f"{worst['place']} was furthest above, and needed a cut of {cut}.")
        hardest = missed[missed["place"] == worst["place"]].nlargest(1, "reduction_percent").iloc[0]
        if hardest["reduction_percent"] > worst["reduction_percent"]:
            larger = cut_text(hardest["reduction_percent"], hardest["complete"])
            details.append(f"To meet that standard's other limits too, it needed {larger}.")
        if (anywhere := missed["place"].nunique()) > above:
            details.append(f"Counting the other limits for {limit.pollutant}, that makes {anywhere} stations.")
        sentence = f"{subject} above the {limit.called} for {limit.pollutant} in {year}."
        return Answer(sentence, " ".join([*details, *self._doubts([limit], year)]), limit)

    def _met(self, limits: Sequence[Limit], year: int) -> Answer:
        subject = min(self.places) if len(self.places) == 1 else "Every station that can be judged"
        is_partial = any((limit.pollutant, limit.standard) in self.without_hours for limit in limits)
        how_far = ", as far as daily means can show" if is_partial else ""
        sentence = f"{subject} met {report.names_of(limits)} in {year}{how_far}."
        return Answer(sentence, " ".join(self._doubts(limits, year)))

    def _doubts(self, limits: Sequence[Limit], year: int) -> Iterator[str]:
        """Which of the year's outcomes rest on a part of it, and how many stations have none."""
        rows = self._rows_of(limits)
        latest = rows[rows["year"] == year]
        is_judged = latest["outcome"] != INCOMPLETE
        partly = latest[is_judged & (latest["capture"] < report.WHOLE_YEAR)].sort_values("capture")
        if shares := [f"{capture_text(row.capture)} at {row.place}" for row in partly.itertuples()]:
            yield f"Only a part of {year} was measured: {listing(dict.fromkeys(shares), most=3)}."
        if unjudged := set(latest["place"][~is_judged]) | (set(rows["place"]) - set(latest["place"])):
            yield f"Too few measurements in {year} to judge: {count_of(len(unjudged), 'station')}."

    def sections(self, answers: Sequence[Answer]) -> list[Section]:
        leading = report.leading_limits(answers, list(self.rows))
        sections = [Section("Every limit", [self._summary()])]
        if len(self.places) == 1:
            charts = [self._chart(limit) for limit in leading]
            sections.append(Section("Year by year", [*charts, *report.one_stations_years(self.rows)]))
        else:
            for limit in leading:
                title = f"{limit.pollutant} against the {limit.called} in {self.years[limit]}"
                rows = self._stations(limit, self.rows[limit].query(f"year == {self.years[limit]}"))
                sections.append(Section(title, [self._chart(limit), Table(rows, report.heading(limit), printed=True)]))
            for pollutant in dict.fromkeys(limit.pollutant for limit in self.years):
                parts: list[str | Table] = []
                for limit in [limit for limit in self.rows if limit.pollutant == pollutant]:
                    parts += [report.heading(limit), Table(self._stations(limit, self.rows[limit]))]
                sections.append(Section(f"{pollutant}, year by year", [ABOUT_MARKS, *parts]))
        return [*sections, report.how_to_read(list(self.rows), ABOUT_MEASURED)]

    def _summary(self) -> Table:
        lines = []
        for limit, all_years in self.rows.items():
            rows = ranked(all_years, self.years[limit])
            line = {"Limit": f"{limit.pollutant}, {limit.label}", "Year": str(self.years[limit])}
            if len(self.places) > 1:
                line["Above"] = f"{(rows['outcome'] == BREACH).sum()} of {len(rows)}"
                line["Not judged"] = str((rows["outcome"] == INCOMPLETE).sum())
                line["Highest"] = rows["place"].iloc[0] if _figures(rows).any() else ""
            for worst in rows[:1].itertuples():
                line |= {"Figure": year_text(worst), "Cut": cut_text(worst.reduction_percent, worst.complete)}
            lines.append(line)
        return Table(pd.DataFrame(lines).fillna(""), f"{ABOUT_LABELS}\n{ABOUT_MARKS}\n{ABOUT_CUTS}", printed=True)

    def _stations(self, limit: Limit, rows: pd.DataFrame) -> pd.DataFrame:
        year = self.years[limit]
        latest = list(ranked(rows, year).itertuples())
        columns = report.years_by_station(rows)
        columns[f"Cut for {year}"] = {row.place: cut_text(row.reduction_percent, row.complete) for row in latest}
        columns[f"Capture in {year}"] = {row.place: capture_text(row.capture) for row in latest}
        return report.station_table(columns, [row.place for row in latest])

    def _chart(self, limit: Limit) -> Figure:
        rows = self.rows[limit]
        if len(self.places) == 1:
            rows, caption = rows.assign(place=rows["year"].astype(str)), report.heading(limit)
        else:
            rows, caption = ranked(rows, self.years[limit]), f"The stations in {self.years[limit]}, the highest first."
        return Figure(partial(_draw, limit, rows.assign(figure=_figures(rows))), caption)


def _draw(limit: Limit, rows: pd.DataFrame) -> bytes:
    from cgan_jax.air.limits import figures  # Matplotlib is slow to import

    return figures.measured(limit, rows)


def ranking_year(rows: pd.DataFrame) -> int:
    """The latest year that is complete at half of its stations, or at any; failing that, the fullest."""
    complete_share = rows["complete"].groupby(rows["year"]).mean()
    for enough in (complete_share >= 0.5, complete_share > 0):
        if enough.any():
            return int(enough[enough].index[-1])
    return int(rows.groupby("year")["capture"].sum().idxmax())


def ranked(rows: pd.DataFrame, year: int) -> pd.DataFrame:
    """One limit's stations in a year: those above it first and those not judged last, each by their mean or count."""
    rows = rows[rows["year"] == year]
    keys = rows.assign(outcome=rows["outcome"].map({BREACH: 2, MET: 1, INCOMPLETE: 0}), figure=_figures(rows))
    return rows.loc[keys.sort_values(["outcome", "figure", "reduction_percent"], ascending=False).index]


def _figures(rows: pd.DataFrame) -> pd.Series:
    """The year's own, or the average of years where the limit is judged on that."""
    return rows["judged"].where(rows["years"] > 1).fillna(rows["value"])
