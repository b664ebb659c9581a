import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from stations import hourly, record_of

from cgan_jax import UserError, assess, write_page

MARKUP = '=cmd|<script>alert("x")</script> & $1'


def steady(level, days=730, station=None, pollutant="NO2"):
    return record_of(0 * hourly(days) + level, station=station, pollutant=pollutant)


def sentences(*records, **options):
    return [answer.sentence for answer in assess(records, **options).answers]


def page_of(result):
    return BeautifulSoup(result.report.page(), "html.parser")


def cells(table):
    return [[cell.text for cell in row("td")] for row in table("tr")[1:]]


def test_the_page_opens_with_the_answer_and_ranks_the_stations():
    levels = {"Park": 12, "Road": 45, "Square": 30, "Closed": 15}
    page = page_of(assess([steady(level, 500 if name == "Closed" else 730, name) for name, level in levels.items()]))
    assert re.fullmatch(
        r"1 of 4 stations was above the EU limit for NO2 in 2022\..*Road was furthest above.* 11%.*judge: 1 station\.",
        page.p.text,
    )
    summary, ranking, *_, last = map(cells, page("table"))
    assert summary[1] == ["NO2, EU 2008/50: year 40", "2022", "1 of 4", "1", "Road", "45.0*", "11%"]
    assert [row[0] for row in ranking] == ["Road", "Square", "Park", "Closed"]
    assert last[-1] == ["Closed", "15.0*", "15.0†?", "unknown", "36.9%"]
    assert [image["src"][:14] for image in page("img")] == ["data:image/png"]


def test_the_law_in_force_leads_however_many_miss_a_later_one():
    records = [steady(45, 365, "Road"), steady(25, 365, "Square"), steady(25, 365, "Park")]
    records += [steady(130, 365, name, "O3") for name in ("Square", "Park")]
    assert [re.sub(".* the | in .*", "", sentence) for sentence in sentences(*records)] == [
        "EU limit for NO2",
        "EU target value for O3",
        "2030 limit for NO2",
        "2030 target value for O3",
        "WHO guideline for NO2",
        "WHO guideline for O3",
    ]


@pytest.mark.parametrize(
    ("year", "first"), [("2029", "A met the EU limits for NO2 in 2029."), ("2030", "A was above the 2030 limit")]
)
def test_a_limit_leads_from_the_year_in_which_it_comes_into_force(year, first):
    assert sentences(record_of(0 * hourly(365, start=year) + 30, station="A"))[0].startswith(first)


def test_a_users_table_says_from_which_year_a_limit_is_in_force():
    limits = pd.DataFrame(
        {"pollutant": "NO2", "period": "year", "level": [9, 40], "standard": ["Next", "Now"], "since": [2040, 2000]}
    )
    assert "Now limit" in sentences(steady(45), limits=limits)[0]


def test_the_station_that_is_named_as_furthest_above_is_first_in_every_table():
    often, high = 0 * hourly(365) + 10, 0 * hourly(365) + 10
    often.iloc[:100], high.iloc[:30] = 210, 400  # the second needs the larger cut
    result = assess([record_of(high, station="High"), record_of(often, station="Often")], standard="2008")
    assert "Often was furthest above, and needed a cut of 5%" in result.answers[0].detail
    summary, ranking, years, _ = map(cells, page_of(result)("table"))
    assert [summary[0][4], ranking[0][0], years[0][0]] == ["Often"] * 3


def test_a_cut_that_meets_only_the_yearly_limit_is_not_passed_off_as_enough():
    hours = 0 * hourly(365) + 45
    assert "other limits" not in assess(record_of(hours), standard="2008").answers[0].detail
    hours.iloc[:30] = 400
    detail = assess(record_of(hours), standard="2008").answers[0].detail
    assert "a cut of 13%. To meet that standard's other limits too, it needed 50%." in detail


def test_of_two_stations_with_the_same_count_the_one_that_needs_the_larger_cut_is_furthest_above():
    near, far = 0 * hourly(365) + 10, 0 * hourly(365) + 10
    near.iloc[:30], far.iloc[:30] = 210, 400
    for records in permutations([record_of(near, station="Near"), record_of(far, station="Wide")]):
        assert "Wide was furthest above" in assess(list(records), standard="2008").answers[0].detail


@pytest.mark.parametrize(("level", "days", "share"), [(90, 304, "83.2%"), (45, 320, "87.6%"), (10, 320, "87.6%")])
@pytest.mark.parametrize("others", [[], [steady(10, 730, "Whole")]])
def test_a_part_of_a_year_does_not_look_like_a_whole_one(level, days, share, others):
    result = assess([steady(level, 365 + days, "Short"), *others], standard="2008")
    assert share in result.report.text()
    means = [cell.rstrip("*") for cell in result.report.tables[-1].rows.to_numpy().ravel() if f"{level}.0" in cell]
    assert means[:2] == [f"{level}.0", f"{level}.0†"]


def test_a_guideline_ranks_below_a_limit_whatever_it_is_called():
    columns = {"level": [10, 40], "standard": ["Advice", "City guideline"], "force": ["guideline", "limit"]}
    limits = pd.DataFrame({"pollutant": "NO2", "period": "year", "called": ["aim", "old guideline"], **columns})
    assert "old guideline" in sentences(steady(45), limits=limits)[0]


def test_an_unfinished_year_is_no_all_clear_and_hides_no_breach():
    assert sentences(steady(5, 100), standard="2008") == [
        "There are too few measurements to judge the EU limits for NO2."
    ]
    hours = 0 * hourly(400) + 10
    hours["2022-01-10"] = 300
    assert sentences(record_of(hours, station="A"), standard="2008") == [
        "A was above the EU limit for NO2 in 2022.",
        "A met the EU limits for NO2 in 2021.",
    ]


def test_the_start_of_a_new_year_does_not_repeat_a_finding():
    assert sentences(steady(300, 400, "A"), standard="2008") == ["A was above the EU limit for NO2 in 2021."]
    record = steady(130, 370, "A", "O3")
    assert sentences(record, standard="2008") == ["A was above the EU target value for O3 in 2021."]


def test_an_all_clear_says_how_many_stations_it_leaves_out():
    [answer] = assess([steady(5, 365, "A"), steady(5, 100, "B")], standard="2008").answers
    assert answer.detail == "Too few measurements in 2021 to judge: 1 station."


def test_a_station_whose_record_has_ended_is_not_lost_from_the_answer():
    assert sentences(steady(90, 365, "Old"), steady(5, 730, "New"), standard="2008") == [
        "Records that end before 2022 missed the EU limits for NO2 in their last year: Old in 2021.",
        "Every station that can be judged met the EU limits for NO2 in 2022.",
    ]


def test_a_station_that_misses_only_another_limit_is_counted_too():
    hours = 0 * hourly(365) + 10
    hours["2021-01-10"] = 300
    answer = assess([steady(45, 365, "A"), record_of(hours, station="B")], standard="2008").answers[0]
    assert re.match(r"1 of 2 stations was above .* that makes 2 stations", str(answer))


def test_users_text_stays_text_in_the_page_and_the_table(tmp_path):
    limits = pd.DataFrame({"pollutant": ["NO2"], "period": "year", "level": 9, "standard": MARKUP, "source": MARKUP})
    write_page(assess([steady(45, 365, MARKUP), steady(5, 365, "B")], limits=limits), tmp_path / "page.html")
    page = BeautifulSoup((tmp_path / "page.html").read_text("utf-8"), "html.parser")
    assert not page.script
    assert cells(page("table")[1])[0][0] == MARKUP
    table = pd.read_csv(tmp_path / "page.csv")
    assert not np.any(table.map(lambda cell: str(cell).startswith("=")))
    assert table["station"][0] == f"'{MARKUP}"


@pytest.mark.parametrize("name", ["page.html", "page.csv"])
def test_only_its_own_files_are_replaced(tmp_path, name):
    result = assess(steady(45, 30))
    write_page(result, tmp_path / "page.html")
    write_page(result, tmp_path / "page.html")
    (tmp_path / name).write_text("station,year\nmine,2020\n")
    with pytest.raises(UserError, match=name):
        write_page(result, tmp_path / "page.html")
    assert "mine" in (tmp_path / name).read_text()


def test_a_summer_gap_does_not_hide_the_breach_of_the_last_complete_year():
    hours = 0 * hourly(730) + 30
    hours["2021-06":"2021-07"] = 150
    hours["2022-06-20":"2022-08-05"] = np.nan  # 87% of the year is left, but too little of its summer
    first, *_ = sentences(record_of(hours, pollutant="O3"), limits=["8h:120:3"], standard="2008")
    assert "above" in first
    assert "2021" in first
