"""The answer in sentences: who is above which limit, and by how much."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.analyses.limits.assessment import Assessment
from cgan_jax.analyses.limits.counting import BREACH, INCOMPLETE
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.analyses.limits.risk import Risk
from cgan_jax.analyses.limits.tables import (
    WHOLE_YEAR,
    average_text,
    by_standard,
    capture_text,
    ended_before,
    figure_text,
    ranking_year,
    rows_of,
    with_places,
)
from cgan_jax.errors import listing

LIKELY, POSSIBLE = 0.5, 0.1  # chances of a breach
WHY_CUTS_DIFFER = (
    "A measured year's cut, as in an assessment, is for that year's own level and weather. The cut for simulated "
    "years starts from the level that they assume and must hold in bad weather too, so it is often larger."
)


class Answer(NamedTuple):
    sentence: str
    detail: str = ""
    limit: Limit | None = None  # that the sentence is about, if it is about one

    def __str__(self) -> str:
        return f"{self.sentence} {self.detail}".strip()


class _Finding(NamedTuple):
    """An answer about one pollutant and standard, with what makes it weigh more than another."""

    weight: tuple[float, ...]
    answer: Answer


def assessment_answers(assessment: Assessment) -> list[Answer]:
    """An answer for each pollutant and standard that was missed, the weightiest first; then the rest in one."""
    table = with_places(assessment.table)
    findings = []
    met: dict[int, list[Limit]] = {}
    unjudged: list[Limit] = []
    for limits in by_standard(assessment.definitions):
        rows = rows_of(table, limits)
        year = ranking_year(rows)
        latest = rows[rows["year"] == year]
        # A later year, though incomplete, may be in breach already. An average of years would only repeat itself.
        later = rows[(rows["year"] > year) & (rows["complete"] | (rows["years"] == 1))]
        missed_years = sorted(set(pd.concat([latest, later]).query(f"outcome == '{BREACH}'")["year"]))
        findings += [_missed(rows, limits, each, is_main=each == year) for each in missed_years]
        findings += _missed_before_closing(rows, limits[0], year)
        if year in missed_years:
            continue
        if (latest["outcome"] != INCOMPLETE).groupby(latest["limit"]).any().all():
            met.setdefault(year, []).extend(limits)
        else:
            unjudged += limits

    answers = _by_weight(findings)
    if unjudged:
        sentence = f"There are too few measurements to judge {_names(unjudged)}."
        answers.append(Answer(sentence, "That is not the same as a pass."))
    is_alone = table["place"].nunique() == 1
    subject = table["place"].iloc[0] if is_alone else "Every station that can be judged"
    for year in sorted(met, reverse=True):
        rows = pd.concat(rows_of(table, limits) for limits in by_standard(met[year]))
        details = [*_partly_measured(rows, year, is_alone), *_not_judged(rows, year)]
        answers.append(Answer(f"{subject} met {_names(met[year])} in {year}.", " ".join(details)))
    return answers


def _missed(all_years: pd.DataFrame, limits: Sequence[Limit], year: int, is_main: bool) -> _Finding:
    rows = all_years[all_years["year"] == year]
    breaches = rows[rows["outcome"] == BREACH]
    limit = _telling_limit(breaches, limits)
    above = rows_of(breaches, [limit])
    worst = above.loc[above["reduction_percent"].idxmax()]
    what = f"above the {limit.called} for {limit.pollutant} in {year}"
    details = [f"It allows {limit.wording}."]
    if all_years["place"].nunique() == 1:
        sentence = f"{worst['place']} was {what}."
        details += [_measured(worst, limit), f"Meeting it needed a cut of {_cut(worst)}."]
        for other in limits:
            if other != limit and len(row := rows_of(breaches, [other])):
                details.append(f"The limit of {other.wording} was missed too. {_measured(row.iloc[0], other)}")
        details += _partly_measured(above, year, is_alone=True)
    else:
        verb = "was" if len(above) == 1 else "were"
        sentence = f"{len(above)} of {_stations(rows['place'].nunique())} {verb} {what}."
        details += _other_limits(breaches, limit, len(above))
        details.append(f"{worst['place']} was furthest above, and needed a cut of {_cut(worst)}.")
        details += _partly_measured(rows_of(rows, [limit]), year, is_alone=False)
        details += _not_judged(rows_of(all_years, [limit]), year)
    weight = (_is_binding(limit), is_main, len(above), worst["reduction_percent"])
    return _Finding(weight, Answer(sentence, " ".join(details), limit))


def _partly_measured(rows: pd.DataFrame, year: int, is_alone: bool) -> list[str]:
    """Which of the year's outcomes rest on only a part of it."""
    judged = rows[(rows["year"] == year) & (rows["outcome"] != INCOMPLETE)]
    captures = judged[judged["capture"] < WHOLE_YEAR].groupby("place")["capture"].min().sort_values()
    if captures.empty:
        return []
    if is_alone:
        return [f"Only {capture_text(captures.iloc[0])} of the hours of {year} were measured."]
    places = listing((f"{capture_text(capture)} at {place}" for place, capture in captures.items()), most=3)
    return [f"Only a part of {year} was measured: {places}."]


def _not_judged(rows: pd.DataFrame, year: int) -> list[str]:
    """How many of these rows' stations lack an outcome in the year, for one limit or more."""
    outcomes = rows[rows["year"] == year]
    incomplete = outcomes.loc[outcomes["outcome"] == INCOMPLETE, "place"]
    places = set(incomplete) | (set(rows["place"]) - set(outcomes["place"]))
    return [f"Too few measurements in {year} to judge: {_stations(len(places))}."] if places else []


def _missed_before_closing(rows: pd.DataFrame, limit: Limit, year: int) -> list[_Finding]:
    """A station that has no place in the year's ranking is not thereby in the clear."""
    breaches = ended_before(rows, year).query(f"outcome == '{BREACH}'").drop_duplicates("place")
    if breaches.empty:
        return []
    names = listing(f"{row.place} in {row.year}" for row in breaches.itertuples())
    missed = f"the {limit.called}s for {limit.pollutant}"
    sentence = f"Records that end before {year} missed {missed} in their last year: {names}."
    return [_Finding((_is_binding(limit), False, len(breaches)), Answer(sentence))]


def _measured(row: Any, limit: Limit) -> str:
    if limit.years > 1:
        years = "the one valid year" if row["years_judged"] == 1 else f"{row['years_judged']} valid years"
        return f"The average of {years} was {average_text(row['judged'], limit.period)}."
    figure = figure_text(row["value"], limit.period)
    return f"The mean was {figure}." if limit.period == "year" else f"The count was {figure}."


def _cut(row: Any) -> str:
    percent = f"{row['reduction_percent']}%"
    if row["years"] > 1 and not row["complete"]:
        return f"{percent}, judged on earlier years alone"
    return percent if row["complete"] else f"at least {percent}, from the part of the year that was measured"


def risk_answers(risk: Risk) -> list[Answer]:
    """An answer for each pollutant and standard that needs a cut, the weightiest first; then the rest in one."""
    table = with_places(risk.limits)
    scenario = _scenario(risk.scale)
    findings, safe = [], []
    for limits in by_standard(risk.definitions):
        rows = rows_of(table, limits)
        if (rows["probability"] > POSSIBLE).any():
            findings.append(_at_risk(rows, limits, scenario))
        else:
            safe += limits
    answers = _by_weight(findings)
    if safe:
        subject = "Every station" if table["place"].nunique() > 1 else table["place"].iloc[0]
        answers.append(Answer(f"{subject} meets {_names(safe)} in at least nine simulated years out of ten{scenario}."))
    return answers


def _scenario(scale: float) -> str:
    """The end of a sentence: ", with every hour 20% lower"."""
    if scale == 1:
        return ""
    return f", with every hour {100 * abs(scale - 1):.4g}% {'lower' if scale < 1 else 'higher'}"


def _at_risk(rows: pd.DataFrame, limits: Sequence[Limit], scenario: str) -> _Finding:
    likely = rows[rows["probability"] > LIKELY]
    limit = _telling_limit(likely if len(likely) else rows[rows["probability"] > POSSIBLE], limits)
    rows = rows_of(rows, [limit])
    worst = rows.sort_values(["reduction_percent", "probability"]).iloc[-1]
    count = int((rows["probability"] > LIKELY).sum())
    what = f"above the {limit.called} for {limit.pollutant}"
    details = [f"It allows {limit.wording}."]
    if len(rows) == 1:
        share = f"all {worst['members']}" if worst["probability"] == 1 else f"{worst['breaches']} of {worst['members']}"
        sentence = f"{worst['place']} is {what} in {share} simulated years{scenario}."
    else:
        possible = int((rows["probability"] > POSSIBLE).sum())
        chance = "more likely than not to be" if count else "at risk of being"
        named = count or possible
        sentence = f"{named} of {_stations(len(rows))} {'is' if named == 1 else 'are'} {chance} {what}{scenario}."
        details += _other_limits(likely, limit, count)
        if possible > named:
            details.append(f"The chance is more than one in ten at {_stations(possible)}.")
        elif not count:
            details.append("The chance there is between one in ten and one in two.")
    if worst["reduction_percent"]:
        where = f" at {worst['place']}, the furthest above," if len(rows) > 1 else ""
        cut = f"{worst['reduction_percent']}% from the unscaled level" if scenario else f"{worst['reduction_percent']}%"
        details.append(f"A cut of {cut}{where} would meet it in nine years out of ten.")
    weight = (_is_binding(limit), count, worst["reduction_percent"])
    return _Finding(weight, Answer(sentence, " ".join(details), limit))


def _other_limits(missed: pd.DataFrame, limit: Limit, count: int) -> list[str]:
    """A station may meet the limit that a sentence is about, and miss another."""
    anywhere = missed["place"].nunique()
    if anywhere <= count:
        return []
    return [f"Counting the standard's other limits for {limit.pollutant}, that makes {anywhere} stations."]


def _telling_limit(missed: pd.DataFrame, limits: Sequence[Limit]) -> Limit:
    """Of the limits that were missed, the yearly mean, which people know best; or else the most widely missed."""
    counts = missed["limit"].value_counts()
    candidates = [limit for limit in limits if limit.label in counts]
    return max(candidates, key=lambda limit: (limit.period == "year", counts[limit.label]))


def _is_binding(limit: Limit) -> bool:
    return limit.force != "guideline"


def _by_weight(findings: Sequence[_Finding]) -> list[Answer]:
    return [finding.answer for finding in sorted(findings, key=lambda finding: finding.weight, reverse=True)]


def _stations(count: int) -> str:
    return "1 station" if count == 1 else f"{count} stations"


def _names(limits: Sequence[Limit]) -> str:
    """As in "the EU limits for SO2 and CO, and the WHO guidelines for CO"."""
    pollutants: dict[str, list[str]] = {}
    for limit in limits:
        pollutants.setdefault(limit.called, []).append(str(limit.pollutant))
    phrases = []
    for called, names in pollutants.items():
        noun = f"{called}s" if len(names) > 1 else called
        phrases.append(f"the {noun} for {_joined(list(dict.fromkeys(names)), ' and ')}")
    return _joined(phrases, ", and ")


def _joined(words: Sequence[str], last: str) -> str:
    return last.join(filter(None, [", ".join(words[:-1]), words[-1]]))
